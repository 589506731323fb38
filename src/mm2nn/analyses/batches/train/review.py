"""Puts each batch with its peers, and judges it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from mm2nn.analyses.batches.dataset import BatchSet
from mm2nn.analyses.batches.job import BatchesJob
from mm2nn.analyses.batches.runtime.combined import CombinedDetector
from mm2nn.analyses.batches.runtime.detectors import BatchFeatures
from mm2nn.analyses.batches.runtime.judgement import explain_anomalies, group_name, judge_fragment
from mm2nn.analyses.batches.runtime.model import FRAGMENT, TOO_FEW_PEERS, BatchModel, Clusters
from mm2nn.analyses.batches.runtime.norms import NO_PEERS
from mm2nn.analyses.batches.runtime.trajectory import Reason
from mm2nn.analyses.batches.train.band import feature_tails, fit_running_band
from mm2nn.analyses.batches.train.clustering import cluster_batches
from mm2nn.analyses.batches.train.combined import sample_groups
from mm2nn.analyses.batches.train.detectors import fit_max_z_score, load_fit
from mm2nn.analyses.batches.train.marked import find_kinds
from mm2nn.analyses.batches.train.norms import FEWEST_TO_CENTRE, by_group, fit_norms, resolutions, steepness
from mm2nn.common.errors import InputError
from mm2nn.ir.columns import Indices, Mask, Numbers, level_key
from mm2nn.learning.alarm_limits import share_of
from mm2nn.scoring.input_spec import InputSpec

LEAST_PATIENCE = 10
NEAR, MOST_NEAR = 0.75, 3  # a score; batches


@dataclass(frozen=True, eq=False)
class Review:
    """The fitted model, and each training batch's cluster, peer group and verdict."""

    model: BatchModel
    clusters: Indices  # from 0
    components: Numbers
    explained: Numbers  # each one's share of the features' variance
    groups: Indices  # places in `names`, or NO_PEERS
    scores: Numbers  # 1 at the threshold, and NaN for a batch with too few peers
    parts: pd.DataFrame  # likewise, of each detector that has a say
    fragments: Indices  # the batches with too few samples to be learned from, or judged as a whole
    reasons: list[list[Reason]]
    doubts: dict[int, list[Reason]]  # of the few batches that came nearest to the threshold, the nearest first
    warned: float  # the share of the batches that may have been warned of while they ran
    later: float  # that of the later half which is normal, but lies beyond the limits of the earlier half

    @property
    def names(self) -> tuple[str, ...]:
        """Of the peer groups, those of marked batches too."""
        return (self.model.marked or self.model).groups

    @cached_property
    def anomalous(self) -> Mask:
        return self.scores > 1

    @property
    def worst(self) -> Indices:
        """The anomalous batches, the oddest first."""
        return np.argsort(-self.scores, kind="stable")[: self.anomalous.sum()]


def review_batches(job: BatchesJob, batches: BatchSet) -> Review:
    """Clusters the batches, forms peer groups, and fits the detector.

    Marked batches were picked for being odd, so they have no say in that. Their kinds are groups of a second fit.
    """
    values, is_marked = batches.values, batches.is_marked
    clustering = cluster_batches(values, ~is_marked, job.seed)
    if job.compare:
        names, groups = _declared(job, batches.facts[job.compare], is_marked)
    else:
        clusters = clustering[0]
        names = [f"cluster {cluster + 1}" for cluster in clusters.has_peers]
        groups = clusters.distances(values)[:, clusters.has_peers].argmin(axis=1)
    first = _review(job, batches, clustering, names, groups, ~is_marked)
    marked = np.flatnonzero(is_marked & (groups != NO_PEERS))
    kinds = find_kinds(values[marked], groups[marked], first.model.norms, job.seed, are_declared=bool(job.compare))
    if not kinds:
        return first
    hosts, regrouped = tuple(int(groups[marked[rows[0]]]) for rows in kinds), groups.copy()
    for number, (rows, host) in enumerate(zip(kinds, hosts, strict=True), 1):
        regrouped[marked[rows]] = len(names)
        names.append(f"{names[host]}, marked {number}" if job.compare else f"marked {number}")
    second = _review(job, batches, clustering, names, regrouped, ~is_marked | (is_of_a_kind := regrouped != groups))
    reviews = [second if one else first for one in is_of_a_kind]
    return replace(
        first,
        model=replace(first.model, marked=replace(second.model, marked_in=hosts)),
        groups=regrouped,
        scores=np.where(is_of_a_kind, second.scores, first.scores),
        parts=first.parts.mask(pd.Series(is_of_a_kind), second.parts),
        fragments=np.array([row for row, own in enumerate(reviews) if row in own.fragments], np.intp),
        reasons=[own.reasons[row] for row, own in enumerate(reviews)],
        doubts={row: reasons for row, reasons in first.doubts.items() if not is_of_a_kind[row]},
    )


def _review(
    job: BatchesJob,
    batches: BatchSet,
    clustering: tuple[Clusters, Indices, Numbers],
    names: list[str],
    groups: Indices,
    is_learned: Mask,
) -> Review:
    """The batches that are not learned are judged as new ones are."""
    layout, reader, (clusters, labels, components) = batches.layout, batches.reader, clustering
    values, resolution = batches.values, resolutions(layout.sensors, batches.flicker[is_learned])
    explained = components.var(axis=0) / (clusters.scaled(values).var(axis=0).sum() or 1)
    samples, peers = batches.timing["samples"].to_numpy(), np.where(is_learned, groups, NO_PEERS)
    peer_samples = by_group(samples, peers).astype(int)
    fragments = np.flatnonzero((groups != NO_PEERS) & (samples < FRAGMENT * peer_samples[groups]))
    peers[fragments] = NO_PEERS
    least = steepness(batches.series, peers, layout)
    norms, deviations = fit_norms(values, peers, layout.features, resolution, least)
    steps = np.array([*resolution.values()])
    every = BatchFeatures(deviations, batches.series, peers, layout, batches.runs, values, steps)
    judged, sample = np.flatnonzero(peers != NO_PEERS), sample_groups(peers[peers != NO_PEERS], job.seed)
    norms = replace(norms, tails=(tails := feature_tails(every.only(judged[sample]))))
    deviations /= tails[groups]
    placed = every if len(judged) == len(groups) else every.only(judged)
    fit, scores = load_fit(job.detector)(placed, job.false_alarms, job.seed), np.full(len(groups), np.nan)
    scores[judged], half = fit.scores / fit.threshold, share_of(job.false_alarms, 2)
    if len(lone := np.flatnonzero(~is_learned & (groups != NO_PEERS))):
        deviations[lone], every = norms.deviations(values[lone], groups[lone]), replace(every, groups=groups)
        scores[lone] = fit.detector.scores(every.only(lone)) / fit.threshold
    parts = pd.DataFrame(fit.parts or {job.detector: scores[judged]}, judged).reindex(range(len(groups)))
    farthest = fit.farthest or fit_max_z_score(placed, half, job.seed)
    whole = fit.detector.band.alignment if isinstance(fit.detector, CombinedDetector) else None
    running, is_warned = fit_running_band(placed.only(sample), half, whole)
    warned = float((is_warned | (farthest.scores[sample] > farthest.threshold)).mean())
    assert reader.query
    parameters = tuple(dict.fromkeys(filter(None, (*job.parameters, job.compare))))
    model = BatchModel(
        recipe=InputSpec.of(reader.query, [*job.sensors, *parameters]),
        layout=layout,
        units=job.units | {"": "s" if reader.query.time or reader.query.rate else "samples"},
        parameters=parameters,
        compare=job.compare,
        groups=tuple(names),
        detector_name=job.detector,
        threshold=fit.threshold,
        limit=farthest.threshold,
        patience=max(2 * reader.interleaving, LEAST_PATIENCE),
        usual_samples=int(batches.timing["samples"].median()),
        longest_pause=float(batches.timing["pause"].quantile(0.95)),
        clusters=clusters,
        norms=norms,
        detector=fit.detector,
        running=running,
        peer_samples=tuple(peer_samples.tolist()),
    )
    reasons = [[Reason("", TOO_FEW_PEERS)] if group == NO_PEERS else [] for group in groups]
    odd, is_later = np.flatnonzero(scores > 1), is_learned.cumsum() > is_learned.sum() // 2
    earlier = np.where(is_later[:, None], np.nan, values)
    by_earlier = replace(fit_norms(earlier, peers, layout.features, resolution, least)[0], tails=tails)
    tested = np.flatnonzero(is_later & is_learned)
    is_beyond = np.abs(by_earlier.deviations(values[tested], groups[tested])).max(axis=1) > farthest.threshold
    later = float((is_beyond & (scores[tested] <= 1)).mean())
    for row, reason in zip(odd, explain_anomalies(model, every.only(odd)), strict=True):
        reasons[row] = reason
    near = np.flatnonzero((scores > NEAR) & (scores <= 1))
    near = near[np.argsort(-scores[near], kind="stable")[:MOST_NEAR]]
    doubts = dict(zip(near.tolist(), explain_anomalies(model, every.only(near)), strict=True))
    for row in fragments:
        scores[row], reasons[row] = judge_fragment(model, values[row], groups[row], int(samples[row]))
    return Review(
        model, labels, components, explained, groups, scores, parts, fragments, reasons, doubts, warned, later
    )


def _declared(job: BatchesJob, column: "pd.Series[str]", is_marked: Mask) -> tuple[list[str], Indices]:
    names = pd.Series([group_name(value) for value in column])
    keys = names.map(level_key)
    large = (keys != "") & (keys.map(keys[~is_marked].value_counts()) >= FEWEST_TO_CENTRE)
    if not large.any():
        raise InputError(
            f"{job.folder}: no {FEWEST_TO_CENTRE} batches share a value of {job.compare_label}; "
            "`compare by` should name a product or a campaign"
        )
    return list(names[large & ~keys.duplicated()]), pd.factorize(keys.where(large))[0]
