"""Statistical and FFT features of windows, which are arrays of windows × samples × channels."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.fft import rfft

from mm2nn.common.text import amount
from mm2nn.ir.columns import Array, Indices, Numbers

STATISTICS = ("mean", "log_rms", "skewness", "log_kurtosis", "log_crest")
BANDS = 32
FLOOR = 1e-10  # of a window's power, so that an empty band has a logarithm in any unit
TINY = 1e-30
SAMPLES_AT_ONCE = 2**21


def features(windows: Array) -> Numbers:
    """A row for each window: channel by channel, its statistics and then its spectrum."""
    step = max(SAMPLES_AT_ONCE // (windows.shape[1] * windows.shape[2]), 1)
    parts = (windows[start : start + step] for start in range(0, len(windows), step))
    found = np.concatenate([np.concatenate([statistics(part), spectrum(part)], axis=2) for part in parts])
    return found.reshape(len(windows), -1)


def feature_names(channels: Sequence[str], length: int) -> list[str]:
    """The features' column names, channel by channel."""
    own = [*STATISTICS, *(f"band_{number}" for number in range(1, len(band_edges(length))))]
    return [f"{channel}_{name}" for channel in channels for name in own]


def feature_words(channels: Sequence[str], length: int, rate: float | None) -> list[str]:
    """The features in the engineer's words, with each band in hertz; or with no rate, in waves to a curve."""
    edges, unit = (band_edges(length) * rate / length, "Hz") if rate else (band_edges(length), "waves a curve")
    bands = [f"power from {amount(low)} to {amount(high, unit)}" for low, high in pairwise(edges)]
    own = [*(name.removeprefix("log_").replace("rms", "RMS") for name in STATISTICS), *bands]
    return [f"{channel}'s {words}" for channel in channels for words in own]


def statistics(windows: Array) -> Numbers:
    """Windows × channels × `STATISTICS`."""
    values = np.ascontiguousarray(windows.transpose(0, 2, 1), np.float64)
    means, rms = values.mean(axis=2), values.std(axis=2) + TINY
    scaled = (values - means[..., None]) / rms[..., None]
    squares = scaled * scaled
    kurtosis, crest = (squares * squares).mean(axis=2), np.abs(scaled).max(axis=2)
    skewness = (squares * scaled).mean(axis=2)
    return np.stack([means, np.log10(rms), skewness, np.log10(kurtosis.clip(1)), np.log10(crest.clip(1))], axis=2)


def spectrum(windows: Array) -> Numbers:
    """Windows × channels × bands: the logarithm of the power in each band. The powers add up to the variance."""
    values, length = np.ascontiguousarray(windows.transpose(0, 2, 1), np.float64), windows.shape[1]
    taper = np.hanning(length + 1)[:-1]
    lines = np.abs(rfft((values - values.mean(axis=2, keepdims=True)) * taper)) ** 2 * 2 / (length * taper @ taper)
    powers = np.stack([lines[..., low:high].sum(axis=2) for low, high in pairwise(band_edges(length))], axis=2)
    return np.asarray(np.log10(powers + FLOOR * powers.sum(axis=2, keepdims=True) + TINY))


def band_edges(length: int) -> Indices:
    """In lines of the FFT, of which line k lies at k × rate / length."""
    return np.unique(np.linspace(1, length // 2 + 1, min(BANDS, length // 4) + 1).round().astype(np.intp))
