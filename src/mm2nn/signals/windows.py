"""Cuts a recording into windows of one length and one sample rate."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.signal import resample

from mm2nn.core.columns import Array, Numbers
from mm2nn.signals.sampling import interval

SAME_RATE = 0.02  # the share by which two clocks may differ
BREAK = 20  # a step this many times the usual one
MOST_EMPTY = 0.01  # of a window's samples
SLOW, EMPTY = "the signal is sampled too slowly", "the signal has too many empty samples"


@dataclass(frozen=True, eq=False)
class Window:
    first: int
    last: int
    following: int  # the sample at which the next window starts
    values: Array | None  # samples × channels
    fault: str = ""  # why there are none; empty if it is only that the recording breaks off


@dataclass(frozen=True)
class Windowing:
    length: int
    hop: int
    rate: float  # samples a second

    def cut(self, seconds: Numbers, values: Array, *, final: bool = True) -> Iterator[Window]:
        """A faster signal is resampled. A slower one is refused, since it lacks the high frequencies.

        Unless the recording is `final`, this stops at the first window that later samples could change.
        """
        first, count, tick = 0, len(seconds), 1 / self.rate
        while first < count:
            spans = (np.array([self.length, self.hop]) - 0.25) * tick
            end, following = np.maximum(seconds.searchsorted(seconds[first] + spans), first + 1).tolist()
            if not final and max(end, following, first + self.length) >= count:
                return
            steps = np.diff(seconds[first : end + 1])
            breaks = np.flatnonzero(steps[: end - first - 1] > BREAK * max(interval(seconds[first:end]), tick))
            reach = seconds[end - 1] - seconds[first] + 2 * max(interval(seconds[first:end]), tick)
            if len(breaks) or reach < self.length * tick:
                following = first + int(breaks[-1]) + 1 if len(breaks) else end
                yield Window(first, following - 1, following, None)
            elif end - first < (1 - SAME_RATE) * self.length:
                yield Window(first, end - 1, following, None, SLOW)
            else:
                end = first + self.length if end - first <= (1 + SAME_RATE) * self.length else end
                if end > count:
                    return
                whole = _filled(values[first:end])
                yield Window(
                    first, end - 1, following, *((None, EMPTY) if whole is None else (self._fitted(whole), ""))
                )
            first = following

    def _fitted(self, values: Array) -> Array:
        return np.asarray(values if len(values) == self.length else resample(values, self.length), np.float32)


def rate_of(seconds: Numbers) -> float:
    """Samples a second, breaks aside. Stamps may be coarser than the samples."""
    steps = np.diff(seconds)
    steps = steps[(steps >= 0) & (steps <= BREAK * interval(seconds))]
    return float(len(steps) / steps.sum()) if steps.sum() else 0.0


def _filled(values: Array) -> Array | None:
    known, places = np.isfinite(values), np.arange(len(values))
    if known.all():
        return values
    if known.mean(axis=0).min() < 1 - MOST_EMPTY:
        return None
    return np.column_stack([np.interp(places, places[k], one[k]) for one, k in zip(values.T, known.T, strict=True)])
