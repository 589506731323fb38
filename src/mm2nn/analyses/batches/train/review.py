"""Puts each batch with its peers, and judges it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mm2nn.analyses.batches.dataset import BatchSet
from mm2nn.analyses.batches.job import BatchesJob
from mm2nn.analyses.batches.runtime.detectors import BatchFeatures
from mm2nn.analyses.batches.runtime.judgement import explain_anomalies, group_name
from mm2nn.analyses.batches.runtime.model import NO_PEERS, TOO_FEW_PEERS, BatchModel
from mm2nn.analyses.batches.train.clustering import cluster_batches
from mm2nn.analyses.batches.train.detectors import ALWAYS, load_fit
from mm2nn.analyses.batches.train.norms import FEWEST_TO_CENTRE, fit_norms, resolutions
from mm2nn.common.errors import InputError
from mm2nn.ir.columns import Indices, Mask, Numbers, level_key
from mm2nn.scoring.input_spec import InputSpec

LEAST_PATIENCE = 10


@dataclass(frozen=True, eq=False)
class Review:
    """The fitted model, and each training batch's cluster, peer group and verdict."""

    baseline: BatchModel
    clusters: Indices  # from 0
    components: Numbers
    groups: Indices  # places in `baseline.groups`, or NO_PEERS
    deviations: Numbers  # batches × `baseline.features`
    scores: dict[str, Numbers]  # by detector: 1 at its threshold, and NaN for a batch with too few peers
    anomalous: Mask
    reasons: list[str]

    @property
    def worst(self) -> Indices:
        """The anomalous batches, the oddest first."""
        return np.argsort(-self.scores[self.baseline.detector_name], kind="stable")[: self.anomalous.sum()]


def review_batches(job: BatchesJob, batches: BatchSet) -> Review:
    """Clusters the batches, forms peer groups, and fits the detectors."""
    layout, reader = batches.layout, batches.reader
    features = [one for one in layout.features if one.is_built_in]
    values = batches.values[:, [one.is_built_in for one in layout.features]] if job.tsfresh else batches.values
    clusters, labels, components = cluster_batches(values, job.seed)
    if job.compare:
        names, groups = _declared(job, batches.facts[job.compare])
    else:
        names = [f"cluster {cluster + 1}" for cluster in clusters.has_peers]
        groups = clusters.distances(values)[:, clusters.has_peers].argmin(axis=1)
    norms, deviations = fit_norms(values, groups, features, resolutions(layout.sensors, batches.flicker))
    every = BatchFeatures(deviations, batches.series, groups, layout, batches.runs)
    judged = np.flatnonzero(groups != NO_PEERS)
    evidence = every if len(judged) == len(groups) else every.only(judged)
    fits = {
        name: load_fit(name)(evidence, job.false_alarms, job.seed) for name in dict.fromkeys((job.detector, *ALWAYS))
    }
    scores = {name: np.full(len(groups), np.nan) for name in fits}
    for name, fit in fits.items():
        scores[name][judged] = fit.scores / fit.threshold
    assert reader.query
    parameters = tuple(dict.fromkeys(filter(None, (*job.parameters, job.compare))))
    baseline = BatchModel(
        recipe=InputSpec.of(reader.query, [*job.sensors, *parameters]),
        layout=layout,
        units=job.units | {"": "s" if reader.query.time or reader.query.rate else "samples"},
        parameters=parameters,
        compare=job.compare,
        groups=tuple(names),
        detector_name=job.detector,
        threshold=fits[job.detector].threshold,
        limit=fits["limits"].threshold,
        patience=max(2 * reader.interleaving, LEAST_PATIENCE),
        usual_samples=int(batches.timing["samples"].median()),
        longest_pause=float(batches.timing["pause"].quantile(0.95)),
        clusters=clusters,
        norms=norms,
        detector=fits[job.detector].detector,
    )
    anomalous, reasons = scores[job.detector] > 1, [TOO_FEW_PEERS if group == NO_PEERS else "" for group in groups]
    odd = np.flatnonzero(anomalous)
    for row, reason in zip(odd, explain_anomalies(baseline, every.only(odd), values[odd]), strict=True):
        reasons[row] = reason
    return Review(baseline, labels, components, groups, deviations, scores, anomalous, reasons)


def _declared(job: BatchesJob, column: "pd.Series[str]") -> tuple[list[str], Indices]:
    names = pd.Series([group_name(value) for value in column])
    keys = names.map(level_key)
    large = (keys != "") & (keys.map(keys.value_counts()) >= FEWEST_TO_CENTRE)
    if not large.any():
        raise InputError(
            f"{job.folder}: no {FEWEST_TO_CENTRE} batches share a value of {job.compare_label}; "
            "`compare by` should name a product or a campaign"
        )
    return list(names[large & ~keys.duplicated()]), pd.factorize(keys.where(large))[0]
