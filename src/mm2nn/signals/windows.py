"""Cuts a recording into windows of one length and one sample rate."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy  # which loads `signal` only when a window is resampled

from mm2nn.ir.columns import Array, Numbers
from mm2nn.signals.resampling import interpolate_gaps, interval

SAME_RATE = 0.02  # the share by which two clocks may differ
BREAK = 20  # a step this many times the usual one
FASTEST = 1_000  # times the rate
MOST_EMPTY = 0.01  # of a window's samples
SLOW, EMPTY = "the signal is sampled too slowly", "the signal has too many empty samples"
COARSE = "the times are too coarse for a window; give the rate in their place"


@dataclass(frozen=True, eq=False)
class Window:
    """A range of samples, with its values on the even grid."""

    first: int
    last: int
    following: int  # the sample at which the next window starts
    values: Array | None  # samples × channels
    fault: str = ""  # why there are none; empty if it is only that the recording breaks off


@dataclass(frozen=True)
class Windowing:
    """The length, hop and sample rate of the windows."""

    length: int
    hop: int
    rate: float  # samples a second

    def cut(self, seconds: Numbers, values: Array, *, final: bool = True) -> Iterator[Window]:
        """A faster signal is resampled. A slower one is refused, since it lacks the high frequencies.

        Unless the recording is `final`, this stops at the first window that later samples could change.
        """
        first, count = 0, len(seconds)
        while first < count:
            spans = (np.array([self.length, self.hop]) - 0.01) / self.rate
            ends = seconds.searchsorted(seconds[first] + spans).clip(first + 1, first + spans * self.rate * FASTEST)
            end, following = map(int, ends)
            if not final and max(end, following, first + self.length) >= count:
                return
            window = self._window(seconds, values, first, end, following)
            yield window
            first = window.following

    def _window(self, seconds: Numbers, values: Array, first: int, end: int, following: int) -> Window:
        span, steps = self.length / self.rate, np.diff(seconds[first:end])
        if (steps == 0).any() and not 0 < interval(seconds[first : end + 1]) <= SAME_RATE * span:
            is_whole = end < len(seconds) or end - first >= self.length
            return Window(first, end - 1, end, None, COARSE * is_whole)
        step = max(interval(seconds[first:end]), 1 / self.rate)
        if len(breaks := np.flatnonzero(steps > BREAK * step)):
            return Window(first, first + int(breaks[-1]), first + int(breaks[-1]) + 1, None)
        if steps.sum() + 2.5 * step < span:
            return Window(first, end - 1, end, None)
        if end - first < (1 - SAME_RATE) * self.length - 1:
            return Window(first, end - 1, following, None, SLOW)
        if end - first <= (1 + SAME_RATE) * self.length + 1:
            end = first + self.length
        if end > len(seconds) or np.diff(seconds[first:end]).max() > BREAK * step:
            return Window(first, first, first + 1, None)
        if (whole := _filled(values[first:end])) is None:
            return Window(first, end - 1, following, None, EMPTY)
        fitted = whole if len(whole) == self.length else scipy.signal.resample(whole, self.length)
        return Window(first, end - 1, following, np.asarray(fitted, np.float32))


def rate_of(seconds: Numbers) -> float:
    """Samples a second, breaks aside. Stamps may be coarser than the samples."""
    steps = np.diff(seconds)
    steps = steps[(steps >= 0) & (steps <= BREAK * interval(seconds))]
    return float(len(steps) / steps.sum()) if steps.sum() else 0.0


def _filled(values: Array) -> Array | None:
    known = np.isfinite(values)
    if known.all():
        return values
    if known.mean(axis=0).min() < 1 - MOST_EMPTY:
        return None
    return np.column_stack([interpolate_gaps(channel) for channel in values.T])
