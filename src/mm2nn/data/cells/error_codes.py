"""The numbers that instruments and controllers write in place of a reading."""

import numpy as np

from mm2nn.ir.columns import Numbers

OVERFLOW = 1e29  # SCPI's 9.9E+37 and 9.91E+37, the largest floats and the like lie beyond; no reading does
_LIMITS = [limit - less for limit in (2**15, 2**16, 2**23, 2**24, 2**31, 2**32) for less in (0, 1)]
_NINES = [10**digits - 1 for digits in range(3, 11)]
# Scaled registers give 3276.7 and 999.9. Smaller numbers, such as 99.9, are too often readings.
_SIZES = [size / scale for size in (*_LIMITS, *_NINES) for scale in (1, 10, 100, 1000) if size / scale > 300]
_CODES = np.sort([*_SIZES, *(-size for size in _SIZES), -999.25, 2.0**63, -(2.0**63), 2.0**64])
_HABITUAL = (-999, -9999, -99999, -999.25)


def error_codes(values: Numbers) -> Numbers:
    """The distinct values that are such codes and lie far from the others: by more than their range and their size."""
    distinct = np.unique(values[np.isfinite(values)])
    large = distinct[np.abs(distinct) > 300]
    nearest = _CODES[np.searchsorted(_CODES, large - np.abs(large) * 1e-7).clip(max=len(_CODES) - 1)]
    codes = large[np.isclose(large, nearest, rtol=1e-7, atol=0) | (np.abs(large) >= OVERFLOW)]  # also in 32 bits
    others = np.setdiff1d(distinct, codes)
    if not len(others):
        return np.compress(np.abs(codes) >= OVERFLOW, codes)
    lowest, highest = others[0], others[-1]
    gap = np.maximum(lowest - codes, codes - highest)
    # Beside one other value, as in a word of all bits off or on, only the unmistakable ones count.
    far = (gap > max(highest - lowest, abs(lowest), abs(highest))) & ((len(others) > 1) | (np.abs(codes) >= OVERFLOW))
    return np.compress(far | (np.isin(codes, _HABITUAL) & (lowest > max(_HABITUAL) / 2)), codes)
