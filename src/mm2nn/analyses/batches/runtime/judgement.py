"""One new batch against its peers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from mm2nn.analyses.batches.runtime.detectors import BatchFeatures
from mm2nn.analyses.batches.runtime.model import MOST_REASONS, NO_PEERS, TOO_FEW_PEERS, BatchModel
from mm2nn.analyses.batches.runtime.residuals import ResidualDetector
from mm2nn.ir.columns import Mask, Numbers, level_key
from mm2nn.signals.features import VALUE, describe_phases, resample_phases
from mm2nn.signals.runs import Run

SHORT = -3.0  # standard deviations of a phase's duration

OUT_OF_BAND = 2.0  # standard deviations


@dataclass(frozen=True, eq=False)
class Judgement:
    """A batch's features, cluster, anomaly scores and reasons."""

    row: Numbers  # all features, as `Layout.features`
    ended: tuple[str, ...]  # the phases that are over
    running: bool
    cluster: int  # from 1
    score: float | None  # 1 at the threshold
    reason: str
    silent: tuple[str, ...] = ()  # sensors that its peers have readings of, and it has none

    @property
    def anomalous(self) -> bool:
        return self.score is not None and self.score > 1


def judge_batch(baseline: BatchModel, run: Run, parameters: Mapping[str, Any], running: bool | None) -> Judgement:
    """With `running` None, the batch is taken to run if it falls short of its peers' end."""
    layout, norms = baseline.layout, baseline.norms
    row = layout.row(describe_phases(run, layout.tsfresh), parameters)
    values = row[baseline.built_in]
    phases = np.array([level_key(one.phase) if one.statistic != VALUE else None for one in baseline.features])
    statistics = np.array([one.statistic for one in baseline.features])
    present = max(run.phases, key=lambda phase: run.phases[phase][-1], default="")
    counts, of_present = statistics == "count", phases == present

    def placed(known: Mask) -> tuple[int, int]:
        distances = baseline.clusters.distances(np.where(known, values, np.nan)[None])[0]
        if not baseline.compare:
            return int(distances.argmin()), int(distances[baseline.clusters.has_peers].argmin())
        keys, key = list(map(level_key, baseline.groups)), level_key(group_name(parameters.get(baseline.compare)))
        return int(distances.argmin()), keys.index(key) if key in keys else NO_PEERS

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
    ended = tuple(phase for phase in layout.phases if over[phases == level_key(phase)].all())
    if group == NO_PEERS:
        return Judgement(row, ended, running, cluster + 1, None, TOO_FEW_PEERS)

    deviations = norms.deviations(values, group)
    if running:  # what more samples can't undo
        grown = np.isin(statistics, ("maximum", "duration", "count")) & (deviations > 0)
        deviations *= over | (~np.isnan(values) & (grown | ((statistics == "minimum") & (deviations < 0))))
        score = np.abs(deviations).max() / baseline.limit
        reasons = [baseline.reason(values, deviations, group)] if score > 1 else []
    else:
        series = layout.series(resample_phases(run, layout.points))
        evidence = BatchFeatures(deviations[None], series[None], np.array([group]), layout, lambda: [(0, run)])
        score = baseline.detector.scores(evidence)[0] / baseline.threshold
        reasons = explain_anomalies(baseline, evidence, values[None]) if score > 1 else []
    if unknown := [phase for phase in run.phases if phase not in phases]:
        score, reasons = max(score, 2.0), [f"phase {unknown[0]} never occurred in training", *reasons]
    expected = {baseline.features[place].sensor for place in np.flatnonzero(~np.isnan(norms.centres[group]))}
    empty = [np.isnan(column).all() for column in run.values.T]
    silent = tuple(name for name, none in zip(layout.sensors, empty, strict=True) if none and name in expected)
    reasons += [f"no readings of {', '.join(silent)}"] if silent else []
    return Judgement(row, ended, running, cluster + 1, float(score), "; ".join(reasons), silent)


def group_name(value: object) -> str:
    """A cell's text as the name of a peer group; empty for a missing value."""
    if isinstance(value, float):
        return "" if np.isnan(value) else f"{value:.12g}"
    return "" if value is None else str(value)


def explain_anomalies(baseline: BatchModel, evidence: BatchFeatures, values: Numbers) -> list[str]:
    """Why each of these batches is anomalous, whatever the detector. `values` are their built-in features."""
    batches = list(zip(values, evidence.deviations, evidence.groups.tolist(), strict=True))
    if not (batches and isinstance(detector := baseline.detector, ResidualDetector)):
        return [baseline.reason(*batch) for batch in batches]

    def told(found: Numbers, values: Numbers, deviations: Numbers, group: int) -> str:
        sizes, parts = np.abs(found), list[str]()
        for place in np.argsort(-sizes.max(axis=(0, 2)), kind="stable")[:MOST_REASONS]:
            if parts and sizes[:, place].max() <= baseline.threshold:
                break
            step, measure = np.unravel_index(sizes[:, place].argmax(), sizes[:, place].shape)
            sensor, phase = baseline.layout.sensors[place], baseline.layout.phases[step]
            words = detector.WORDS[measure][int(found[step, place, measure] > 0)]
            parts.append(f"{sensor} in phase {phase} {words}" if phase else f"{sensor} {words}")
            own = deviations * [(one.sensor, one.phase) == (sensor, phase) for one in baseline.features]
            if np.abs(own).max() > OUT_OF_BAND:
                parts[-1] += f", and {baseline.reason(values, own, group)}"
        return "; ".join(parts)

    return [told(found, *batch) for found, batch in zip(detector.deviations(evidence), batches, strict=True)]
