"""What `score` and `monitor` need of a `batches` result."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name

import numpy as np

from mm2nn.analyses.batches.runtime.arima import Arima
from mm2nn.analyses.batches.runtime.combined import RunningBand
from mm2nn.analyses.batches.runtime.detectors import DETECTORS, Detector, migrate_isolation_forest
from mm2nn.analyses.batches.runtime.norms import Norms
from mm2nn.analyses.batches.runtime.totals import Totals
from mm2nn.analyses.batches.runtime.trajectory import GoldenBand, Reason
from mm2nn.analyses.batches.runtime.warping import Alignment
from mm2nn.common.text import amount
from mm2nn.ir.columns import Array, Indices, Numbers, level_key
from mm2nn.ir.estimators import Tree
from mm2nn.scoring.input_spec import InputSpec, load_stored
from mm2nn.signals.features import VALUE, BatchFeature, FeatureLayout

FILE = "batches.json"
TOO_FEW_PEERS, INCOMPLETE = "too few peers", "incomplete record"
FRAGMENT = 0.1  # of the samples of its peers
MOST_REASONS = 3
WAYS = {"duration": ("short", "long")}


@dataclass(frozen=True, eq=False)
class Clusters:
    """k-means, in the principal components of the scaled features."""

    low: Numbers
    high: Numbers
    mean: Numbers
    scale: Numbers
    components: Numbers
    centres: Numbers
    has_peers: Indices  # the clusters that are peer groups, where none are declared

    def scaled(self, values: Numbers) -> Numbers:
        scaled: Numbers = np.nan_to_num((values.clip(self.low, self.high) - self.mean) / self.scale, copy=False)
        return scaled

    def distances(self, values: Numbers) -> Numbers:
        """Batches × clusters, over the features that each batch has."""
        centres, scaled = self.centres @ self.components, self.scaled(values)
        distances: Numbers = ~np.isnan(values) @ (centres**2).T - 2 * scaled @ centres.T
        return distances


@dataclass(frozen=True, eq=False)
class BatchModel:
    """The peer groups, norms, clusters and detectors that new batches are judged by."""

    recipe: InputSpec
    layout: FeatureLayout
    units: dict[str, str]  # by sensor and parameter; under "", that of time
    parameters: tuple[str, ...]  # the categories too
    compare: str  # the variable that holds the peer group; empty if clusters stand in
    groups: tuple[str, ...]
    detector_name: str
    threshold: float
    limit: float  # the threshold of `limits`, by which running batches are judged
    patience: int  # samples of other batches, after which a batch has ended
    usual_samples: int
    longest_pause: float  # seconds between two samples of a batch
    clusters: Clusters
    norms: Norms
    detector: Detector
    running: RunningBand | None = None  # a model of format 1 has none, and judges only the built-in features
    peer_samples: tuple[int, ...] = ()  # the median of each group
    marked: "BatchModel | None" = None  # the same with further groups, which are of batches marked as normal
    marked_in: tuple[int, ...] = ()  # in that one: for each further group, the group that its batches were odd in

    @cached_property
    def judged(self) -> Indices:
        return np.flatnonzero([one.is_built_in or bool(self.running) for one in self.layout.features])

    @cached_property
    def features(self) -> list[BatchFeature]:
        """Those that clusters, norms and detectors see."""
        return [self.layout.features[place] for place in self.judged]

    @cached_property
    def statistics(self) -> Array:
        """Of each feature."""
        return np.array([one.statistic for one in self.features])

    @cached_property
    def phases(self) -> Array:
        """The `level_key` of each feature's phase; None for a parameter."""
        return np.array([level_key(one.phase) if one.statistic != VALUE else None for one in self.features])

    def is_marked(self, group: int) -> bool:
        return group >= len(self.groups) - len(self.marked_in)

    def kinds_beside(self, group: int) -> list[int]:
        """The groups of marked batches that one of this group may belong to instead."""
        first = len(self.groups) - len(self.marked_in)
        return [first + place for place, own in enumerate(self.marked_in) if own == group or not self.compare]

    def nearest(self, values: Numbers, group: int) -> int:
        """This group, or the best fitting of the marked kinds that lie nearer, over the features that are known."""

        def squares(other: int) -> Numbers:
            return np.asarray(((values - self.norms.centres[other]) / self.norms.scales[group]) ** 2)

        nearer = (kind for kind in self.kinds_beside(group) if np.nansum(squares(kind) - squares(group)) < 0)
        return min(nearer, key=lambda kind: (self.norms.deviations(values, kind) ** 2).sum(), default=group)

    def is_fragment(self, samples: int, group: int) -> bool:
        return bool(self.peer_samples) and samples < FRAGMENT * self.peer_samples[group]

    def seconds(self, values: Numbers) -> Numbers:
        """The duration of each phase, from these features."""
        return values[..., self.statistics == "duration"]

    def culprits(self, deviations: Numbers) -> list[int]:
        """The features that lie farthest out, one to a sensor."""
        sizes, found = np.abs(deviations), dict[str, int]()
        for place in np.argsort(-sizes, kind="stable").tolist():
            if len(found) == MOST_REASONS or (found and sizes[place] < min(self.limit, 0.8 * sizes.max())):
                break
            found.setdefault(self.features[place].sensor, place)
        return list(found.values())

    def reasons(self, values: Numbers, deviations: Numbers, group: int) -> list[Reason]:
        return [self.reason(values, place, group) for place in self.culprits(deviations)]

    def reason(self, values: Numbers, place: int, group: int) -> Reason:
        """How one feature stands to its peers."""
        feature, centre = self.features[place], self.norms.centres[group, place]
        way = WAYS.get(feature.statistic, ("low", "high"))[int(values[place] > centre)]
        reach = 2 * self.norms.scales[group, place]
        unit = "" if feature.statistic == "count" else self.units[feature.sensor]
        if feature.statistic == "count" and not values[place]:
            return Reason(feature.sensor, f"phase {feature.phase} is absent")
        digits = int(np.clip(np.log10(abs(centre) / reach + 1) + 2, 3, 6))
        least = 0 if feature.statistic in ("spread", "roughness", "duration") else -np.inf
        low = max(centre - reach, least)
        band = " to ".join(dict.fromkeys(amount(end, digits=digits) for end in (low, centre + reach)))
        if feature.statistic == "count" or abs(values[place] - centre) < reach:  # as when it has widened that itself
            band = amount(centre, digits=digits)
        return Reason(
            feature.sensor, f"{feature.name} is {way}: {amount(values[place], unit, digits)} (usually {band})"
        )

    @classmethod
    def read(cls, folder: Path) -> "BatchModel":
        stored = (resolve_name(f"{__package__}.{name}") for name, _ in DETECTORS.values())
        detectors = *stored, Arima, Tree, RunningBand, GoldenBand, Alignment, Totals, migrate_isolation_forest
        return load_stored((folder / FILE).read_bytes(), cls, FeatureLayout, Clusters, Norms, *detectors)
