"""Detectors as they are stored and run. Each is a dataclass of arrays, and gives a score above 0 to a batch."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from mm2nn.ir.columns import Array, Indices, Numbers
from mm2nn.ir.estimators import LEAF, Forest, Tree
from mm2nn.ir.packed_estimators import PackedForest
from mm2nn.signals.features import FeatureLayout
from mm2nn.signals.runs import Run

DETECTORS = {  # for each literal of the meta-model's Detector: its class in runtime/, and what fits it in train/
    "combined": ("combined:CombinedDetector", "combined:fit_combined"),
    "limits": ("detectors:MaxZScoreDetector", "detectors:fit_max_z_score"),
    "pca": ("detectors:PcaDetector", "detectors:fit_pca_of_features"),
    "forest": ("detectors:IsolationForestDetector", "detectors:fit_isolation_forest"),
    "forecast": ("arima:ForecastDetector", "residuals:fit_forecasts"),
    "lstm": ("autoencoder:AutoencoderDetector", "residuals:fit_autoencoder"),
}


@dataclass(frozen=True, eq=False)
class BatchFeatures:
    """What every detector is given of the batches."""

    deviations: Numbers  # batches × features: standard deviations from the peers, and 0 where unknown
    series: Array  # batches × (phases × points) × sensors, in the sensors' units, with NaN where there is none
    groups: Indices  # each batch's peer group
    layout: FeatureLayout
    runs: Callable[[], Iterable[tuple[int, Run]]]  # each batch's place and raw samples, in any order
    values: Numbers  # batches × features, in their own units
    resolution: Numbers | float = 0  # of each sensor

    @property
    def seconds(self) -> Numbers:
        """Batches × phases: their durations."""
        return self.values[:, [one.statistic == "duration" for one in self.layout.features]]

    def only(self, rows: Indices) -> "BatchFeatures":
        def runs() -> Iterable[tuple[int, Run]]:
            places = {row: place for place, row in enumerate(rows.tolist())}
            return ((places[row], run) for row, run in self.runs() if row in places)

        own = {name: getattr(self, name)[rows] for name in ("deviations", "series", "groups", "values")}
        return replace(self, runs=runs, **own)


class Detector(Protocol):
    """Gives each batch an anomaly score; the larger, the odder."""

    def scores(self, batches: BatchFeatures) -> Numbers: ...


@dataclass(frozen=True, eq=False)
class MaxZScoreDetector:
    """The feature that lies farthest out."""

    def scores(self, batches: BatchFeatures) -> Numbers:
        farthest: Numbers = np.abs(batches.deviations).max(axis=1)
        return farthest


@dataclass(frozen=True, eq=False)
class PcaDetector:
    """Hotelling's T² within the principal components, and Q, the squared distance from them."""

    components: Numbers
    variances: Numbers
    limits: Numbers  # of T² and Q: for each peer group, or one pair for all

    def parts(self, deviations: Numbers) -> Numbers:
        within = (deviations @ self.components.T) ** 2
        beyond = np.einsum("ij,ij->i", deviations, deviations) - within.sum(axis=1)
        return np.column_stack([(within / self.variances).sum(axis=1), beyond.clip(min=0)])

    def score(self, deviations: Numbers, groups: Indices) -> Numbers:
        limits = np.atleast_2d(self.limits).take(groups, axis=0, mode="clip")
        return np.asarray((self.parts(deviations) / limits).max(axis=1))

    def scores(self, batches: BatchFeatures) -> Numbers:
        return self.score(batches.deviations, batches.groups)


@dataclass(frozen=True, eq=False)
class IsolationForestDetector:
    """An isolation forest. A leaf's value is the expected length of the path to it, as a share of the usual one."""

    trees: tuple[Tree, ...]

    @cached_property
    def _forest(self) -> PackedForest:
        return PackedForest(Forest(self.trees))

    def score(self, deviations: Numbers) -> Numbers:
        """The trees were grown on single precision."""
        return np.asarray(2 ** -(self._forest(deviations.astype(np.float32))[:, 0] / len(self.trees)))

    def scores(self, batches: BatchFeatures) -> Numbers:
        return self.score(batches.deviations)


def migrate_isolation_forest(
    roots: Indices, features: Indices, cuts: Numbers, children: Indices, depths: Numbers
) -> IsolationForestDetector:
    """From format 1, which held the nodes of all trees in one list, with each leaf as its own child."""
    features = np.where(children[:, 0] == np.arange(len(children)), LEAF, features)
    parts = zip(roots, *(np.split(part, roots[1:]) for part in (features, cuts, children, depths)), strict=True)
    trees = (Tree(feature, cut, to[:, 0] - root, to[:, 1] - root, depth) for root, feature, cut, to, depth in parts)
    return IsolationForestDetector(tuple(trees))
