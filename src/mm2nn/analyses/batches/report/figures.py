"""What the report shows of a review."""

from typing import Any

import numpy as np
import pandas as pd

from mm2nn.analyses.batches.dataset import BatchSet
from mm2nn.analyses.batches.job import BatchesJob
from mm2nn.analyses.batches.report import charts, data_overview
from mm2nn.analyses.batches.train.clustering import WARPED_POINTS, warped
from mm2nn.analyses.batches.train.review import Review
from mm2nn.common.text import titled
from mm2nn.ir.columns import Array

MOST_EXPLAINED, MOST_PEERS, MOST_SENSORS, MOST_WARPED, MOST_MAPPED = 8, 300, 24, 80, 24


def figures(job: BatchesJob, batches: BatchSet, review: Review, correlations: pd.DataFrame) -> dict[str, Any]:
    layout, anomalous = batches.layout, review.anomalous
    titles = {name: titled(name, unit) for name, unit in job.units.items()}
    shown = [titles[name] for name in layout.sensors[:MOST_SENSORS]]
    means = batches.values[:, [one.statistic == "mean" for one in layout.features]].reshape(*batches.samples.shape, -1)
    with np.errstate(invalid="ignore"):
        weights = batches.samples[:, :, None] * ~np.isnan(means)
        means = np.nansum(means * weights, axis=1) / weights.sum(axis=1)
    sample = np.sort(np.random.default_rng(job.seed).permutation(len(anomalous))[:MOST_WARPED])
    tree = warped([_in_time(batches, row) for row in sample])
    found: dict[str, Any] = {
        "scores": charts.scores(review.scores[job.detector], batches.names),
        "explained": {
            batches.names[row]: _explained(batches, review, row, titles) for row in review.worst[:MOST_EXPLAINED]
        },
        "sensors_shown": len(shown),
        "over_phases": charts.over_phases(batches.series, shown, layout.phases),
        "over_batches": charts.over_batches(dict(zip(shown, means.T, strict=False)), anomalous),
        "components": charts.components(review.components, review.clusters, anomalous),
        "dendrogram": charts.dendrogram(tree, [batches.names[row] for row in sample], review.clusters[sample]),
        "warped": len(sample),
    }
    if metrics := data_overview.numeric_metrics(job, batches):
        found["lab"] = charts.over_batches({titles[one]: batches.facts[one].to_numpy() for one in metrics}, anomalous)
    if len(mapped := _mapped(batches, correlations)) > 1:
        table = pd.DataFrame(batches.values[:: len(anomalous) // 2_000 + 1, mapped]).corr("spearman").fillna(0)
        found["heat_map"] = charts.heat_map(table.to_numpy(), [layout.features[one].name for one in mapped])
    return found


def _explained(batches: BatchSet, review: Review, row: int, titles: dict[str, str]) -> str:
    layout, baseline = batches.layout, review.baseline
    named = [baseline.features[place].sensor for place in baseline.culprits(review.deviations[row])]
    places = [layout.sensors.index(name) for name in named if name in layout.sensors]
    peers = np.flatnonzero((review.groups == review.groups[row]) & ~review.anomalous)[:MOST_PEERS]
    if not places or not len(peers):
        return ""
    names = [titles[layout.sensors[place]] for place in places]
    return charts.against_peers(
        batches.series[row][:, places], batches.series[peers][:, :, places], names, layout.phases
    )


def _in_time(batches: BatchSet, row: int) -> Array:
    """A batch's curves, with each phase given back its own length."""
    lengths = np.repeat(batches.samples[row], batches.layout.points).cumsum()
    count = np.clip(
        round(WARPED_POINTS * lengths[-1] / np.median(batches.samples.sum(axis=1) * batches.layout.points + 1)),
        2,
        3 * WARPED_POINTS,
    )
    curves: Array = batches.series[row][lengths.searchsorted((np.arange(count) + 0.5) / count * lengths[-1])]
    return curves


def _mapped(batches: BatchSet, correlations: pd.DataFrame) -> list[int]:
    """The features that go most with the lab results; without those, durations, parameters and means."""
    if len(correlations):
        return list(dict.fromkeys(correlations["spearman"].abs().sort_values(ascending=False).index))[:MOST_MAPPED]
    varies = np.fmin.reduce(batches.values) < np.fmax.reduce(batches.values)
    longest = batches.layout.phases[batches.samples.sum(axis=0).argmax()]
    plain = [
        k
        for k, one in enumerate(batches.layout.features)
        if varies[k] and one.statistic in ("duration", "value", "mean")
    ]
    return sorted(plain, key=lambda place: batches.layout.features[place].phase not in (longest, ""))[:MOST_MAPPED]
