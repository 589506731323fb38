"""Features of the levels and shapes in windows, which are arrays of windows × samples × channels.

They are quantiles: of the signal and its slope over intervals, as in QUANT (Dempster, Schmidt and Webb 2024), and of
the responses to dilated Walsh filters, which find a pattern wherever it lies.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from mm2nn.ir.columns import Array, Numbers

MOST_POINTS = 512  # a longer window is averaged down; its spectrum tells of what is lost
PARTS, MOST_OVERLAPPING = (1, 2, 4, 8, 16, 32), 8
TAPS = 8
OF_RESPONSES = (0, 10, 30, 50, 70, 90, 100)  # percentiles


class Shape(NamedTuple):
    """One feature of a channel."""

    name: str
    words: str
    is_placed: bool = False  # it is of a part of the window, which means something only if all windows start alike


def shape_features(windows: Array) -> Numbers:
    """Windows × channels × `shapes_of` their length."""
    return np.stack([values for _, values in _features(windows)], axis=2)


@cache
def shapes_of(length: int) -> tuple[Shape, ...]:
    """The features that a channel has in a window of this length."""
    return tuple(shape for shape, _ in _features(np.zeros((1, length, 1))))


def _features(windows: Array) -> Iterator[tuple[Shape, Numbers]]:
    values, length = np.ascontiguousarray(windows.transpose(0, 2, 1), np.float64), windows.shape[1]
    if length > MOST_POINTS:
        edges = np.linspace(0, length, MOST_POINTS + 1).astype(np.intp)
        values = np.add.reduceat(values, edges[:-1], axis=2) / np.diff(edges)
    yield from _over_intervals("level", values)
    yield from _over_intervals("slope", np.diff(values))
    yield from _of_patterns(values, length / values.shape[2])


def _over_intervals(what: str, values: Numbers) -> Iterator[tuple[Shape, Numbers]]:
    count = values.shape[2]
    for parts in (parts for parts in PARTS if count >= 2 * parts):
        overlaps = parts <= MOST_OVERLAPPING
        percentiles = () if count < 6 * parts or not overlaps else (0, 25, 50, 75, 100) if parts <= 2 else (0, 50, 100)
        for start in np.arange(0, parts - 0.75, 0.5 if overlaps else 1).tolist():
            part = values[..., int(start * count / parts) : int((start + 1) * count / parts)]
            low, high = round(100 * start / parts), round(100 * (start + 1) / parts)
            name, words = f"{what}_{low}_to_{high}", what + f" from {low}% to {high}% of the way" * (parts > 1)
            yield Shape(f"{name}_mean", f"mean {words}", parts > 1), part.mean(axis=2)
            for percentile, found in _quantiles(part, percentiles):
                which = {0: "lowest", 25: "low", 50: "median", 75: "high", 100: "highest"}[percentile]
                yield Shape(f"{name}_p{percentile}", f"{which} {words}", parts > 1), found


def _of_patterns(values: Numbers, samples_per_point: float) -> Iterator[tuple[Shape, Numbers]]:
    count = values.shape[2]
    sums = np.cumsum(np.pad(values - values[..., :1], ((0, 0), (0, 0), (1, 0))), axis=2)
    for step in np.unique((2 ** np.arange(0, np.log2(count / TAPS), 0.5)).astype(int)).tolist():
        means, places = (sums[..., step:] - sums[..., :-step]) / step, count - TAPS * step + 1
        responses = [means[..., tap * step :][..., : places : max(step // 4, 1)] for tap in range(TAPS)]
        for _ in range(3):  # the fast Walsh–Hadamard transform
            pairs = list(zip(responses[::2], responses[1::2], strict=True))
            responses = [a + b for a, b in pairs] + [a - b for a, b in pairs]
        words = f"fine shape over {TAPS * step * samples_per_point:,.0f} samples"
        for number, response in enumerate(responses[1:], start=1):
            name = f"pattern_{number}_step_{step}"
            yield Shape(f"{name}_positive", words), (response > 0).mean(axis=2)
            for percentile, found in _quantiles(response, OF_RESPONSES):
                yield Shape(f"{name}_p{percentile}", words), found


def _quantiles(values: Numbers, percentiles: tuple[int, ...]) -> Iterator[tuple[int, Numbers]]:
    ordered = np.sort(values) if percentiles else values
    return ((one, ordered[..., round(one / 100 * (values.shape[2] - 1))].copy()) for one in percentiles)
