"""How often unseen cycles are flagged, and how small a change of them would be."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from mm2nn.analyses.cycles.dataset import CycleSet
from mm2nn.analyses.cycles.job import CyclesJob
from mm2nn.analyses.cycles.runtime.model import Cluster, assign_cycles, nearest
from mm2nn.analyses.cycles.summary import Detection
from mm2nn.analyses.cycles.train.clustering import find_centres, find_radii, with_marked
from mm2nn.analyses.cycles.train.sizes import find_limits
from mm2nn.data.splits import interleaved_folds
from mm2nn.ir.columns import Array, Indices, Numbers
from mm2nn.ir.predictor import OK
from mm2nn.signals.resampling import standardise

FOLDS, BLOCKS = 4, 20  # neighbours are alike, so they are held out together
MOST_LEARNED, MOST_TESTED, MOST_CHANGED = 1_500, 5_000, 200  # cycles of a fold
FOUND = 0.9  # of the changed cycles
CHANGES = (0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7, 1, 1.5, 2, 4, 9)
BUMP = 0.1  # its width at half its height, as a share of the cycle


@dataclass(frozen=True, eq=False)
class _Fold:
    """Held-out cycles, and the clusters that the others gave."""

    clusters: list[Cluster]
    shapes: Numbers
    sizes: Mapping[str, Numbers]

    def flagged(self, most: int, bump: float = 0, **factors: float) -> Array:
        """The bump is a share of the amplitude. It lies at another place in each cycle, and points up or down."""
        rows = _thinned(np.arange(len(self.shapes)), most)
        shapes, random = self.shapes[rows].astype(np.float64), np.random.default_rng(0)
        offsets = np.linspace(0, 1, shapes.shape[1]) - random.uniform(BUMP, 1 - BUMP, (len(rows), 1))
        heights = bump * np.ptp(shapes, axis=1) * random.choice([-1, 1], len(rows))
        changed = standardise(shapes + heights[:, None] * 0.5 ** (2 * offsets / BUMP) ** 2)
        sizes = {name: values[rows] * factors.get(name, 1) for name, values in self.sizes.items()}
        flagged = assign_cycles(self.clusters, changed, sizes).statuses != OK
        return np.asarray(flagged[np.isfinite(sum((sizes[name] for name in factors), np.zeros(len(rows))))])


def validate(job: CyclesJob, found: CycleSet) -> Detection:
    """Clusters and limits are found anew without each fold."""
    shapes, sizes, files, folds = found.shapes, found.sizes, found.file_numbers, list[_Fold]()
    usual, marks, marked = found.usual_sizes, found.marks, found.is_marked
    for split in interleaved_folds(np.arange(len(shapes)) * min(BLOCKS, len(shapes)) // len(shapes), FOLDS):
        known, test = _thinned(split.train, MOST_LEARNED), _thinned(split.test, MOST_TESTED)
        centres = with_marked(
            shapes[known], find_centres(shapes[known], job.clusters, job.method, job.seed), marked[known]
        )
        labels, distances = nearest(shapes[known], centres)
        radii = find_radii(labels, distances, len(centres))
        limits = find_limits(
            labels, {name: one[known] for name, one in usual.items()}, files[known], len(centres), marks[known]
        )
        clusters = [Cluster("", tuple(centres[k]), radii[k], 0, False, own) for k, own in enumerate(limits)]
        folds.append(_Fold(clusters, shapes[test], {name: values[test] for name, values in sizes.items()}))

    def is_found(**change: float) -> bool:
        flags = np.concatenate([fold.flagged(MOST_CHANGED, **change) for fold in folds])
        return bool(len(flags) and flags.mean() >= FOUND)

    def either_way(name: str) -> float | None:
        return _least(lambda change: is_found(**{name: 1 + change}) and is_found(**{name: 1 / (1 + change)}))

    flags = np.concatenate([fold.flagged(MOST_TESTED) for fold in folds])
    return Detection(
        tested=len(flags),
        false_alarms=float(flags.mean()),
        bump=_least(lambda change: is_found(bump=change)),
        amplitude=either_way("amplitude"),
        duration=either_way("duration"),
    )


def _least(is_found: Callable[[float], bool]) -> float | None:
    """From which on every larger change is found."""
    return min(takewhile(is_found, reversed(CHANGES)), default=None)


def _thinned(rows: Indices, most: int) -> Indices:
    """At random, since every so many might miss a shape that comes in turns."""
    return np.sort(np.random.default_rng(0).permutation(rows)[:most])
