"""One new batch against its peers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from mm2nn.analyses.batches.runtime.combined import CombinedDetector
from mm2nn.analyses.batches.runtime.detectors import BatchFeatures
from mm2nn.analyses.batches.runtime.model import INCOMPLETE, MOST_REASONS, TOO_FEW_PEERS, BatchModel
from mm2nn.analyses.batches.runtime.norms import NO_PEERS
from mm2nn.analyses.batches.runtime.residuals import ResidualDetector
from mm2nn.analyses.batches.runtime.trajectory import Reason, in_words
from mm2nn.common.text import counted
from mm2nn.ir.columns import Array, Mask, Numbers, level_key
from mm2nn.signals.features import VALUE, describe_phases, resample_phases
from mm2nn.signals.runs import Run

SHORT = -3.0  # standard deviations of a phase's duration

NEARLY = 0.9
OUT_OF_BAND = 2.0  # standard deviations


@dataclass(frozen=True, eq=False)
class Judgement:
    """A batch's features, cluster, anomaly scores and reasons."""

    row: Numbers  # all features, as `FeatureLayout.features`
    ended: tuple[str, ...]  # the phases that are over
    running: bool
    cluster: int  # from 1
    group: int
    score: float | None  # 1 at the threshold
    reason: str
    silent: tuple[str, ...] = ()  # sensors that its peers have readings of, and it has none
    is_fragment: bool = False

    @property
    def anomalous(self) -> bool:
        return self.score is not None and self.score > 1


def judge_batch(
    model: BatchModel, run: Run, parameters: Mapping[str, Any], running: bool | None, *, on_band: bool = True
) -> Judgement:
    """With `running` None, the batch is taken to run if it falls short of its peers' end.

    A running one is set against its band too, unless that has just been done.
    """
    row = model.layout.row(describe_phases(run, model.layout.tsfresh), parameters)
    first = _judge(model, run, row, parameters, running, on_band)
    if not model.marked or not (first.anomalous or (first.running and running is None)):
        return first
    second = _judge(model.marked, run, row, parameters, running, on_band)
    return second if model.marked.is_marked(second.group) and (first.anomalous or not second.anomalous) else first


def _judge(
    model: BatchModel, run: Run, row: Numbers, parameters: Mapping[str, Any], running: bool | None, on_band: bool
) -> Judgement:
    layout, norms, values = model.layout, model.norms, row[model.judged]
    phases, statistics = model.phases, model.statistics
    present = max(run.phases, key=lambda phase: run.phases[phase][-1], default="")
    counts, of_present = statistics == "count", phases == present

    def placed(known: Mask) -> tuple[int, int]:
        distances = model.clusters.distances((own := np.where(known, values, np.nan))[None])[0]
        if model.compare:
            group = next(iter(_possible_groups(model, parameters)), NO_PEERS)
        else:
            group = int(distances[model.clusters.has_peers].argmin())
        return int(distances.argmin()), model.nearest(own, group)

    cluster, group = placed(np.ones(len(values), bool))
    if running is None:
        usual = np.nan_to_num(norms.centres[group] if group != NO_PEERS else np.median(norms.centres, axis=0))
        later = np.arange(len(values)) >= of_present.argmax()
        is_short = (
            group != NO_PEERS and norms.deviations(values, group)[of_present & (statistics == "duration")] < SHORT
        )
        running = bool(np.any(is_short) or (counts & later & (values < np.floor(usual + 0.25))).any())
    over = np.ones(len(values), bool)
    if running:
        seen = np.isin(phases, list(run.phases)) | (statistics == VALUE)
        cluster, group = placed(seen & ~of_present if (seen & ~of_present).any() else statistics == "mean")
        to_recur = phases[counts & (values < norms.centres[group] + 2 * norms.scales[group] - 1)]
        over = seen & ~of_present & ~np.isin(phases, to_recur)
        if (possible := _possible_groups(model, parameters))[1:]:  # the first samples may not yet tell them apart
            groups = [group, *possible]
            fitting = (one for one in groups if np.abs(_so_far(model, values, one, over)).max() <= model.limit)
            group = next(fitting, group)
    ended = tuple(phase for phase in layout.phases if over[phases == level_key(phase)].all())
    if group == NO_PEERS:
        return Judgement(row, ended, running, cluster + 1, group, None, TOO_FEW_PEERS)

    deviations = norms.deviations(values, group)
    if is_fragment := not running and model.is_fragment(len(run.seconds), group):
        score, reasons = judge_fragment(model, values, group, len(run.seconds))
    elif running:
        deviations = _so_far(model, values, group, over)
        score = np.abs(deviations).max() / model.limit
        reasons = model.reasons(values, deviations, group) if score > 1 else []
        if (off_band := follow_batch(model, run, parameters)[-1] if on_band else 0) > 1 >= score:
            reasons = _explain_running(model, run, group)
        score = max(score, off_band)
    else:
        series = layout.series(resample_phases(run, layout.points))
        own = deviations[None], series[None], np.array([group])
        batches = BatchFeatures(*own, layout, lambda: [(0, run)], values[None])
        score = model.detector.scores(batches)[0] / model.threshold
        reasons = explain_anomalies(model, batches)[0] if score > 1 else []
    if unknown := [phase for phase in run.phases if phase not in phases]:
        score, reasons = max(score, 2.0), [Reason("", f"phase {unknown[0]} never occurred in training"), *reasons]
    expected = {model.features[place].sensor for place in np.flatnonzero(~np.isnan(norms.centres[group]))}
    empty = [np.isnan(column).all() for column in run.values.T]
    silent = tuple(name for name, none in zip(layout.sensors, empty, strict=True) if none and name in expected)
    reasons += [Reason("", f"no readings of {', '.join(silent)}")] if silent else []
    return Judgement(row, ended, running, cluster + 1, group, float(score), in_words(reasons), silent, is_fragment)


def judge_fragment(model: BatchModel, values: Numbers, group: int, samples: int) -> tuple[float, list[Reason]]:
    """Its score and reasons. So few samples can show a reading that is too high or too low, and no more."""
    deviations = _so_far(model, values, group, over=False)
    score = float(np.abs(deviations).max() / model.limit)
    told = f"{INCOMPLETE}: {counted(samples, 'sample')} (usually {model.peer_samples[group]:,})"
    return score, [*(model.reasons(values, deviations, group) if score > 1 else ()), Reason("", told)]


def _so_far(model: BatchModel, values: Numbers, group: int, over: Mask | bool) -> Numbers:
    """The deviations that more samples can't undo, and those of the features that are `over`. The others are 0."""
    deviations = model.norms.deviations(values, group)
    grown = np.isin(model.statistics, ("maximum", "duration", "count")) & (deviations > 0)
    return np.asarray(deviations * (over | grown | ((model.statistics == "minimum") & (deviations < 0))))


def follow_batch(model: BatchModel, run: Run, parameters: Mapping[str, Any]) -> Numbers:
    """After each sample, the score so far on the running band; on the nearest one, unless its product is known."""
    scores = [
        own.running.scores(run, group, model.layout)
        for own in (model, model.marked)
        if own and own.running
        for group in _possible_groups(own, parameters)
        if own.is_marked(group) == bool(own.marked_in)
    ]
    return np.asarray(np.min(scores, axis=0)) if scores else np.zeros(len(run.seconds))


def _explain_running(model: BatchModel, run: Run, group: int) -> list[Reason]:
    running, layout = model.running, model.layout
    assert running
    found = running.band.compare(running.series(run, group, layout)[0][None], np.array([group]), layout)
    return found.reasons(running.limit, running.seconds[group], model.units)


def _possible_groups(model: BatchModel, parameters: Mapping[str, Any]) -> list[int]:
    key = level_key(group_name(parameters.get(model.compare)))
    named = [place for place, name in enumerate(model.groups) if not model.compare or level_key(name) == key]
    return named + model.kinds_beside(named[0]) if model.compare and named else named


def group_name(value: object) -> str:
    """A cell's text as the name of a peer group; empty for a missing value."""
    if isinstance(value, float):
        return "" if np.isnan(value) else f"{value:.12g}"
    return "" if value is None else str(value)


def explain_anomalies(model: BatchModel, batches: BatchFeatures) -> list[list[Reason]]:
    """Why each of these batches is anomalous, whatever the detector."""
    each = list(zip(batches.values, batches.deviations, batches.groups.tolist(), strict=True))
    if isinstance(detector := model.detector, CombinedDetector):
        return [_explain(model, detector, one, *batch) for one, batch in zip(batches.series, each, strict=True)]
    if not (each and isinstance(detector, ResidualDetector)):
        return [model.reasons(*batch) for batch in each]

    def told(found: Numbers, values: Numbers, deviations: Numbers, group: int) -> list[Reason]:
        sizes, parts = np.abs(found), list[Reason]()
        for place in np.argsort(-sizes.max(axis=(0, 2)), kind="stable")[:MOST_REASONS]:
            if parts and sizes[:, place].max() <= model.threshold:
                break
            step, measure = np.unravel_index(sizes[:, place].argmax(), sizes[:, place].shape)
            sensor, phase = model.layout.sensors[place], model.layout.phases[step]
            words = detector.WORDS[measure][int(found[step, place, measure] > 0)]
            text = f"{sensor} in phase {phase} {words}" if phase else f"{sensor} {words}"
            own = deviations * [(one.sensor, one.phase) == (sensor, phase) for one in model.features]
            if np.abs(own).max() > OUT_OF_BAND:
                text += f", and {in_words(model.reasons(values, own, group))}"
            parts.append(Reason(sensor, text))
        return parts

    return [told(found, *batch) for found, batch in zip(detector.deviations(batches), each, strict=True)]


def _explain(
    model: BatchModel, detector: CombinedDetector, series: Array, values: Numbers, deviations: Numbers, group: int
) -> list[Reason]:
    """A stretch says more than a feature of the same sensor. With none beyond its limit, the nearest are named."""
    of_features, _, of_band, _, of_totals = detector.limits
    short = detector.totals.shortfalls(values[None], np.array([group]))[0] / of_totals
    on_band = detector.band.compare(series[None], np.array([group]), model.layout)
    sizes = np.abs(on_band.deviations).max() / of_band, np.abs(deviations).max() / of_features, short.max(initial=0)
    nearest = min(float(max(sizes)), 1)
    cut = 1 if nearest == 1 else NEARLY * nearest
    told = on_band.reasons(cut * of_band, model.seconds(values), model.units)
    named = {one.sensor for one in told if one.sensor}
    is_left = np.array([one.sensor not in named for one in model.features]) & (np.abs(deviations) > cut * of_features)
    others = model.reasons(values, deviations * is_left, group) if is_left.any() else []
    is_timing = any(not model.features[place].sensor for place in np.flatnonzero(is_left))
    reasons = [*others, *told] if is_timing else [*told, *others]
    lacking = [detector.totals.places[one] for one in np.argsort(-short) if short[one] > cut]
    reasons = list(dict.fromkeys([*(model.reason(values, place, group) for place in lacking), *reasons]))
    return [*reasons[:MOST_REASONS], *[Reason("", "the sensors together are unlike their peers")] * (nearest < 1)]
