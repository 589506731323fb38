"""Samples on an even grid, and the period in them."""

from functools import lru_cache
from itertools import pairwise

import numpy as np
import scipy  # loads its parts when they are first used, which keeps other commands quick

from mm2nn.ir.columns import Array, Numbers

FEWEST_SAMPLES = 16
LONGEST_SURVEY = 2**19  # samples
APERIODIC = 0.8  # the least difference from itself, as a share of the mean difference
NEARLY_AS_GOOD = 0.08
CLIPPED = [(share, 1 - share) for share in (0.005, 0.05)]  # quantiles


def interval(seconds: Numbers) -> float:
    """The median time between samples; 0 if time stands still."""
    steps = np.diff(seconds)
    return float(np.median(steps[steps > 0])) if (steps > 0).any() else 0.0


def oldest_first(seconds: Numbers) -> slice:
    """The slice that turns a recording round if it has the newest row first, as some exports do."""
    steps = np.diff(seconds)
    return slice(None, None, -1 if (steps < 0).sum() > (steps > 0).sum() else 1)


def split_recording(*keys: Array, seconds: Numbers | None = None, gap: float = np.inf) -> list[slice]:
    """The stretches of rows in which no key changes, and time neither falls nor jumps by more than the gap."""
    ends = [key[1:] != key[:-1] for key in keys]
    if seconds is not None:
        ends += [(steps := np.diff(seconds)) < 0, steps > gap]
    starts, count = np.flatnonzero(np.logical_or.reduce(ends)) + 1, len(keys[0] if seconds is None else seconds)
    return [slice(start, stop) for start, stop in pairwise([0, *starts.tolist(), count]) if stop > start]


def interpolate_gaps(values: Numbers) -> Numbers:
    """With a straight line through each gap."""
    known = np.flatnonzero(np.isfinite(values))
    return np.asarray(np.interp(np.arange(len(values)), known, values[known]))


def unbroken(seconds: Numbers, gap: float) -> list[slice]:
    """The stretches between gaps that are long enough to resample."""
    return [part for part in split_recording(seconds=seconds, gap=gap) if part.stop - part.start >= FEWEST_SAMPLES]


def evenly(seconds: Numbers, values: Numbers, step: float, thinning: int = 1) -> Numbers:
    """A value every `thinning` steps. What is too fast for that is filtered out, and not folded in."""
    known = ~np.isnan(values)
    grid = seconds[0] + step * np.arange(int((seconds[-1] - seconds[0]) / step + 1e-6) + 1)
    even = np.interp(grid, seconds[known], values[known]) if known.any() else np.zeros(len(grid))
    if thinning == 1:
        return np.asarray(even)
    mean, taps = even.mean(), _low_pass(thinning)
    return np.asarray(scipy.signal.resample_poly(even - mean, 1, thinning, window=taps, padtype="edge") + mean)


@lru_cache(16)
def _low_pass(thinning: int) -> Numbers:
    """The filter that `resample_poly` would design, which takes longer than using it on a few cycles."""
    return np.asarray(scipy.signal.firwin(20 * thinning + 1, 1 / thinning, window=("kaiser", 5.0)))


def period(pieces: list[Numbers]) -> float | None:
    """In samples: the first lag at which the signal differs from itself about as little as it ever does (YIN)."""
    pieces = [piece[:LONGEST_SURVEY] for piece in sorted(pieces, key=len, reverse=True)[:200]]
    lags = len(pieces[0]) * 2 // 5 if pieces else 0
    if lags < 4:
        return None
    values = np.concatenate(pieces)[:LONGEST_SURVEY:3]
    # Tight clipping tames a jam, and loose clipping spares the cycles of a machine that mostly idles.
    depth, lag = min(_first_dip(pieces, lags, limits) for limits in np.quantile(values, CLIPPED))
    return lag if depth < APERIODIC else None


def _first_dip(pieces: list[Numbers], lags: int, limits: Numbers) -> tuple[float, float]:
    sums, counts = np.zeros((2, lags))
    for piece in pieces:
        x = np.clip(piece, *limits) - limits.mean()
        energy, own = np.cumsum(x**2), min(lags, len(x))
        ahead = energy[-1] - np.append(0, energy[: own - 1])
        sums[:own] += energy[::-1][:own] + ahead - 2 * scipy.signal.correlate(x, x)[len(x) - 1 :][:own]
        counts[:own] += len(x) - np.arange(own)
    differences = np.maximum(sums / counts, 0)
    relative = np.append(1, differences[1:] / (np.cumsum(differences[1:]) / np.arange(1, lags) + 1e-300))
    dips = scipy.signal.find_peaks(-relative, prominence=0.12)[0]
    dips = dips[dips >= 4]
    if not len(dips) or not np.ptp(limits):
        return 1.0, 0.0
    best = int(dips[relative[dips] <= relative[dips].min() + NEARLY_AS_GOOD][0])
    return float(relative[best]), best + vertex(-differences[best - 1 : best + 2])


def vertex(three: Numbers) -> float:
    """How far the top of a parabola through three neighbours lies from the middle one."""
    bend = three[0] - 2 * three[1] + three[2] if len(three) == 3 else 0
    return float(np.clip((three[0] - three[2]) / (2 * bend), -0.5, 0.5)) if bend < 0 else 0.0


def standardise(shapes: Numbers) -> Numbers:
    """Each row to a mean of 0 and a spread of 1, so that neither offset nor amplitude tells two apart."""
    centred = shapes - shapes.mean(axis=-1, keepdims=True)
    return np.asarray(centred / np.maximum(centred.std(axis=-1, keepdims=True), 1e-30))
