"""Finds a batch's few totals, which would be lost among its hundreds of features, and their norms."""

import numpy as np

from mm2nn.analyses.batches.runtime.detectors import BatchFeatures
from mm2nn.analyses.batches.runtime.totals import Totals, logarithms
from mm2nn.analyses.batches.train.detectors import farthest_limit
from mm2nn.analyses.batches.train.norms import by_group, norms_of, quantile
from mm2nn.ir.columns import Indices, Numbers

LEAST_SPREAD = 0.04  # as a share, so that a batch must lack about a seventh
NEAR_ZERO, MOSTLY = 0.1, 0.9  # of a running total's end, at its start; of the batches, in which it never falls


def fit_totals(batches: BatchFeatures, rate: float) -> tuple[Totals, Numbers, float]:
    """With each batch's score against the others, and the limit of that."""
    places = _find_totals(batches)
    values = batches.values[:, places]
    with np.errstate(all="ignore"):  # a phase of a few samples is long or short by a whole one
        floors = np.fmax(np.array(list(map(_least_step, values.T))) / by_group(values, batches.groups), LEAST_SPREAD)
    norms, deviations = norms_of(logarithms(values), batches.groups, floors, np.zeros(len(places)))
    scores = np.maximum(-deviations, 0).max(axis=1, initial=0)
    return Totals(places, norms), scores, farthest_limit(scores, len(places) / 2, rate)


def _find_totals(batches: BatchFeatures) -> Indices:
    """Each phase's duration; and of each sensor that starts near 0 and never falls, its greatest maximum."""
    features, series = batches.layout.features, batches.series
    highest = np.fmax.accumulate(series, axis=1)
    ends = highest[:, -1]
    never_falls = ~(series < highest - 1e-6 * np.abs(ends[:, None])).any(axis=1)
    counts_up = (never_falls & (np.abs(series[:, 0]) < NEAR_ZERO * ends)).mean(axis=0) >= MOSTLY
    places = [place for place, one in enumerate(features) if one.statistic == "duration"]
    for sensor in (name for name, is_total in zip(batches.layout.sensors, counts_up, strict=True) if is_total):
        own = [place for place, one in enumerate(features) if (one.sensor, one.statistic) == (sensor, "maximum")]
        places.append(own[int(np.nan_to_num(quantile(batches.values[:, own], 0.5)).argmax())])
    return np.array(places, np.intp)


def _least_step(values: Numbers) -> float:
    steps = np.diff(np.unique(values[values > 0]))
    return float(min(steps[steps > 1e-6 * values.max(initial=0, where=values > 0)], default=0))
