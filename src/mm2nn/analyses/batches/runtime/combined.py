"""The default detector, which judges the features and the whole course; and the band of a batch that still runs."""

from dataclasses import dataclass

import numpy as np

from mm2nn.analyses.batches.runtime.detectors import BatchFeatures, MaxZScoreDetector, PcaDetector
from mm2nn.analyses.batches.runtime.totals import Totals
from mm2nn.analyses.batches.runtime.trajectory import GoldenBand, stretches
from mm2nn.ir.columns import Array, Numbers, level_key
from mm2nn.signals.features import FeatureLayout
from mm2nn.signals.runs import Run

PARTS = ("limits", "pca", "band", "course", "totals")
ROUNDING = 1e-9
MOST_IN_A_PCA = 4.0  # standard deviations


def for_pca(deviations: Numbers) -> Numbers:
    """A row for each batch. A PCA is for many small deviations together; a single large one is left to the limits."""
    return deviations.reshape(len(deviations), -1).clip(-MOST_IN_A_PCA, MOST_IN_A_PCA)


@dataclass(frozen=True, eq=False)
class CombinedDetector:
    """The farthest feature, their PCA, the farthest stretch of the band, a batch-wise PCA of that, and the totals."""

    of_features: PcaDetector
    band: GoldenBand
    of_course: PcaDetector  # after Nomikos and MacGregor (1994)
    totals: Totals
    limits: Numbers  # of the parts

    def scores(self, batches: BatchFeatures) -> Numbers:
        return np.asarray(self.parts(batches).max(axis=1))

    def parts(self, batches: BatchFeatures) -> Numbers:
        """Batches × `PARTS`, each 1 at its limit."""
        off = self.band.compare(batches.series, batches.groups, batches.layout).deviations
        parts = (
            MaxZScoreDetector().scores(batches),
            self.of_features.score(for_pca(batches.deviations), batches.groups),
            np.abs(off).max(axis=(1, 2)),
            self.of_course.score(for_pca(off[:, : batches.series.shape[1]]), batches.groups),
            self.totals.scores(batches),
        )
        return np.asarray(np.column_stack(parts) / self.limits)


@dataclass(frozen=True, eq=False)
class RunningBand:
    """A band by the clock of each phase, since nobody knows yet how long that will last."""

    band: GoldenBand
    seconds: Numbers  # groups × phases: that the points of each span
    limit: float

    def series(self, run: Run, group: int, layout: FeatureLayout) -> tuple[Array, Numbers]:
        """The points that are over; and for each, the number of samples that it took to know it."""
        series = np.full((len(layout.phases), layout.points, len(layout.sensors)), np.nan)
        known = np.full(series.shape[:2], np.inf)
        for place, (phase, seconds) in enumerate(zip(layout.phases, self.seconds[group], strict=True)):
            rows = run.phases.get(level_key(phase), np.zeros(0, np.intp))
            if len(rows := rows[rows < len(run.seconds) - 1]) and seconds > 0:  # the last sample has no length yet
                marks, ends = np.arange(layout.points + 1) * seconds / layout.points, run.lengths[rows].cumsum()
                last = ends.searchsorted(marks[1:] * (1 - ROUNDING))
                count = int((last < len(rows)).sum())
                series[place, :count] = run.means_between(rows, marks[: count + 1], causal=True)
                known[place, :count] = rows[last[:count]] + 2
        known = np.hstack([known, np.full((len(known), delay := self.band.alignment.delay), np.inf)])[:, delay:]
        return series.reshape(-1, len(layout.sensors)), known.ravel()

    def wait(self, run: Run, layout: FeatureLayout) -> float:
        """The seconds after the last sample in which no point of its phase can be over, in any group."""
        for place, phase in enumerate(layout.phases):
            rows = run.phases.get(level_key(phase), np.zeros(0, np.intp))
            if len(rows) and rows[-1] == len(run.seconds) - 1:
                marks = np.outer(self.seconds[:, place], np.arange(1, layout.points + 1)) / layout.points
                left = marks * (1 - ROUNDING) - run.lengths[rows[:-1]].sum()
                return float(left.min(where=left > 0, initial=np.inf))
        return np.inf

    def scores(self, run: Run, group: int, layout: FeatureLayout) -> Numbers:
        """After each sample, the highest so far."""
        series, known = self.series(run, group, layout)
        sizes = np.abs(self.band.compare(series[None], np.array([group]), layout).deviations[0]).max(axis=1)
        after, scores = known[stretches(len(layout.phases), layout.points)[:, 1] - 1], np.zeros(len(run.seconds))
        np.maximum.at(scores, after[after < np.inf].astype(np.intp) - 1, sizes[after < np.inf])
        return np.maximum.accumulate(scores) / self.limit
