"""The support of the training data: which combinations of inputs it did not see, though each input is in its range.

The unseen parts are regions of three kinds: a gap within one input's range, a box in the plane of two inputs, and all
that lies far off a regression of one input on others. They are plain expressions that hold no training row, so the
status, the profiler, `optimize` and every export share them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from mm2nn.ir.columns import Indices, Mask, Numbers
from mm2nn.learning.rows import Rows
from mm2nn.pipeline.support.boxes import Plane, gaps_in
from mm2nn.pipeline.support.region import Axis, Region
from mm2nn.pipeline.support.relations import relation_of

__all__ = ["Region", "unseen_regions"]

MOST_ROWS, MOST_INPUTS, MOST_REGIONS = 5_000, 60, 100
FEWEST_ROWS = 12
FOLDS, TIME_BLOCKS = 10, 30
FALSE_ALARMS = 0.015  # of held-out rows, for all regions together
PROBES, WORTH_A_REGION = 800, 4  # for each input; of those, that no earlier region holds


def unseen_regions(rows: Rows, inputs: Sequence[str], random: np.random.Generator) -> tuple[Region, ...]:
    """Those with the fewest inputs come first. Their sizes are set so that they hold hardly any held-out rows."""
    rows = rows.sample(MOST_ROWS, random)
    axes = [axis for name in inputs[:MOST_INPUTS] if (axis := Axis.of(rows.table[name]))]
    if not axes or len(rows) < FEWEST_ROWS:
        return ()
    groups = _groups(rows)
    count = int(groups.max()) + 1
    folds = (random.permutation(count) % FOLDS)[groups]
    cover = _Cover.of(axes, random)
    for axis in axes:
        for gap in gaps_in(axis, count):
            cover.add(gap, np.zeros(len(rows), bool), least=0)
    relations = [found for axis in axes if (found := relation_of(axis, axes, folds, count))]
    for region, alarms in sorted(relations, key=lambda found: -cover.gain(found[0]) / len(found[0].named) ** 0.5):
        cover.add(region, alarms)
    for plane in sorted(_planes(axes), key=lambda plane: -plane.expected_in_the_void):
        if plane.weights(cover.open_probes(plane.axes))[plane.void].sum() >= WORTH_A_REGION:
            plane, alarms = plane.calibrated(folds, count)
            while plane.is_telling and cover.add(plane.best_box(cover.open_probes(plane.axes)), alarms):
                pass
    return tuple(sorted(cover.regions, key=lambda region: len(region.named)))


def _groups(rows: Rows) -> Indices:
    """What a new row is new in: its group or, in a log, its stretch of time."""
    if rows.order is not None and len(np.unique(rows.groups)) > TIME_BLOCKS:
        return np.asarray(np.argsort(np.argsort(rows.order, kind="stable")) * TIME_BLOCKS // len(rows), np.intp)
    groups = np.unique(rows.groups, return_inverse=True)[1]
    return np.asarray(groups if groups.max() >= 2 else np.arange(len(rows)), np.intp)


def _planes(axes: Sequence[Axis]) -> Iterator[Plane]:
    return (plane for pair in combinations(axes, 2) if (plane := Plane.of(*pair)).is_telling)


@dataclass(eq=False)
class _Cover:
    """A greedy set cover of probes: training rows in which one input has another value of its range."""

    probes: dict[str, Numbers]
    is_open: Mask
    alarms: Mask  # the training rows that the regions would hold, had they been left out
    regions: list[Region]

    @classmethod
    def of(cls, axes: Sequence[Axis], random: np.random.Generator) -> "_Cover":
        rows, moved = len(axes[0].values), np.repeat([axis.name for axis in axes], PROBES)
        bases = random.integers(rows, size=len(moved))
        probes = {axis.name: axis.values[bases] for axis in axes}
        for axis in axes:
            probes[axis.name][moved == axis.name] = axis.draw(PROBES, random)
        return cls(probes, np.ones(len(moved), bool), np.zeros(rows, bool), [])

    def open_probes(self, axes: Sequence[Axis]) -> list[Numbers]:
        return [self.probes[axis.name][self.is_open] for axis in axes]

    def gain(self, region: Region) -> int:
        return int((region.holds(self.probes) & self.is_open).sum())

    def add(self, region: Region, alarms: Mask, least: int = WORTH_A_REGION) -> bool:
        alarms = self.alarms | alarms
        if len(self.regions) >= MOST_REGIONS or self.gain(region) < least or alarms.mean() > FALSE_ALARMS:
            return False
        self.regions.append(region)
        self.is_open, self.alarms = self.is_open & ~region.holds(self.probes), alarms
        return True
