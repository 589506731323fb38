"""Empty boxes in the training data: along one input, or on a grid over two."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil, inf

import numpy as np
from scipy.ndimage import maximum_filter

from mm2nn.ir.columns import Indices, Mask, Numbers
from mm2nn.ir.expressions import Expression, call, join_terms
from mm2nn.pipeline.support.region import CELLS, Axis

WIDE_GAP, FEWEST_UNITS, GAP_MARGIN = 0.35, 20, 0.25  # of the range; to be sure of a gap; of the part that has rows
LEAST_RADIUS, RADIUS_MARGIN, NEAR = 3, 1.2, 0.99  # cells; times the distance that this share of new rows keep
FEW_UNITS = 6  # widens that margin, since a few groups tell little of the next
BETWEEN_SET_POINTS = 0.6  # of the widest step
SURPRISING, SURPRISING_SHARE = 3.0, 0.005  # rows that independent inputs would have put where there are none


@dataclass(frozen=True, eq=False)
class Box:
    """A range on each of one or two inputs, in which no training row lies."""

    sides: tuple[tuple[Axis, float, float], ...]  # each with its first and last value

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(axis.name for axis, _, _ in self.sides)

    @property
    def named(self) -> tuple[str, ...]:
        return self.inputs

    @property
    def condition(self) -> Expression:
        terms: list[Expression] = []
        for axis, low, high in self.sides:
            ends = [("greaterOrEqual", low)] * (low > -inf) + [("lessOrEqual", high)] * (high < inf)
            terms += [axis.among(int(low), int(high))] if axis.levels else [call(f, axis.reference, v) for f, v in ends]
        return join_terms("and", terms)

    def holds(self, values: Mapping[str, Numbers]) -> Mask:
        inside = [(low <= values[axis.name]) & (values[axis.name] <= high) for axis, low, high in self.sides]
        return np.asarray(np.all(inside, axis=0))


def gaps_in(axis: Axis, units: int) -> Iterator[Box]:
    """Wide stretches of a number's range that have no row."""
    if axis.levels or axis.has_set_points or units < FEWEST_UNITS:
        return
    shares = axis.shares(axis.distinct)
    for place in np.flatnonzero(np.diff(shares) > WIDE_GAP):
        low, high = shares[place : place + 2]
        margin = min(max(GAP_MARGIN * (1 - high + low), 1 / CELLS), (high - low) / 3)
        yield Box(((axis, float(axis.at(low + margin)), float(axis.at(high - margin))),))


@dataclass(frozen=True, eq=False)
class Plane:
    """A grid over two inputs. Its void is the cells with no row within `radius` cells."""

    axes: tuple[Axis, Axis]
    counts: Numbers
    radius: int = LEAST_RADIUS

    @classmethod
    def of(cls, first: Axis, second: Axis) -> "Plane":
        empty = cls((first, second), np.zeros(0))
        return replace(empty, counts=empty.weights([first.values, second.values]))

    def weights(self, values: Sequence[Numbers]) -> Numbers:
        """How many of these points each cell has."""
        cells, (first, second) = self._cells(values), self.axes
        counts = np.bincount(cells[cells >= 0], minlength=first.size * second.size)
        return counts.reshape(first.size, -1).astype(np.float64)

    @cached_property
    def void(self) -> Mask:
        return ~self._near(self.counts > 0, self.radius)

    @cached_property
    def expected_in_the_void(self) -> float:
        independent = np.outer(self.counts.sum(axis=1), self.counts.sum(axis=0)) / max(self.counts.sum(), 1)
        return float(independent[self.void].sum())

    @property
    def is_telling(self) -> bool:
        return self.expected_in_the_void >= max(SURPRISING, SURPRISING_SHARE * float(self.counts.sum()))

    def calibrated(self, folds: Indices, units: int) -> tuple["Plane", Mask]:
        """With the radius that held-out rows call for; and those of them that would still be in the void."""
        cells = self._cells([axis.values for axis in self.axes])
        own = np.zeros((folds.max() + 1, self.counts.size + 1))
        np.add.at(own, (folds, cells), 1)
        others = self.counts > own[:, :-1].reshape(-1, *self.counts.shape)

        def alarms(radius: int) -> Mask:
            return np.asarray(~self._near(others, radius).reshape(len(own), -1)[folds, cells] & (cells >= 0))

        allowed = (1 - NEAR) * (cells >= 0).sum()
        enough = next((radius for radius in range(1, CELLS // 2) if alarms(radius).sum() <= allowed), CELLS)
        radius = max(ceil((RADIUS_MARGIN + FEW_UNITS / units) * enough), LEAST_RADIUS)
        return replace(self, radius=radius), alarms(radius)

    def best_box(self, probes: Sequence[Numbers]) -> Box:
        """The box in the void that holds the most probes, and is the largest such."""
        worth = np.where(self.void, self.weights(probes) + 1e-4, -1e9)
        above = np.vstack([np.zeros(worth.shape[1]), worth.cumsum(axis=0)])
        tops, bottoms = np.triu_indices(len(above), 1)
        before = np.pad((above[bottoms] - above[tops]).cumsum(axis=1), ((0, 0), (1, 0)))
        gains = before - np.minimum.accumulate(before, axis=1)
        strip, end = np.unravel_index(gains.argmax(), gains.shape)
        spans = (tops[strip], bottoms[strip]), (before[strip, : end + 1].argmin(), end)
        return Box(tuple(_side(axis, int(a), int(b)) for axis, (a, b) in zip(self.axes, spans, strict=True)))

    def _cells(self, values: Sequence[Numbers]) -> Indices:
        across, up = (axis.cells(own) for axis, own in zip(self.axes, values, strict=True))
        return np.where((across < 0) | (up < 0), -1, across * self.axes[1].size + up)

    def _near(self, occupied: Mask, radius: int) -> Mask:
        sizes = [2 * _reach(axis, radius) + 1 for axis in self.axes]
        return np.asarray(maximum_filter(occupied, sizes, mode="constant", axes=(-2, -1)))


def _reach(axis: Axis, radius: int) -> int:
    if axis.levels:
        return 0
    step = np.diff(axis.shares(axis.distinct)).max() if axis.has_set_points else 0
    return max(radius, ceil(BETWEEN_SET_POINTS * step * CELLS))


def _side(axis: Axis, start: int, end: int) -> tuple[Axis, float, float]:
    if axis.levels:
        return axis, start, end - 1
    return axis, float(axis.at(start / CELLS)) if start else -inf, float(axis.at(end / CELLS)) if end < CELLS else inf
