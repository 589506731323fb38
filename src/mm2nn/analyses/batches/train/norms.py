"""The centre and the scale of each feature among a batch's peers, unmoved by the odd batches among them."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from mm2nn.analyses.batches.runtime.norms import Norms
from mm2nn.analyses.batches.train.spread import MOST_FREEDOM, Spread, moderated
from mm2nn.ir.columns import Array, Indices, Mask, Numbers
from mm2nn.signals.deviates import as_normal
from mm2nn.signals.features import ENDS, STATISTICS, BatchFeature, FeatureLayout

FEWEST_TO_CENTRE, FEWEST_TO_SCALE = 4, 12
QUARTILE = 0.6745  # of the standard bell curve
USUAL = 0.75  # the quantile of the batches' scores that shows long tails, and not yet the faults
TRIM = 4.0  # robust standard deviations, past which a value has no say
MOST_TRIMMED = 0.2  # what more of the batches share is a way of working, and no fault
COLUMNS_AT_ONCE, MOST_RANKED = 512, 500
TIMING = 0.25  # of a point of the resampled course
LEAST_OF_A_SPREAD = 0.02
ADDED_REACH = 2.5  # tsfresh's many features have long tails, so they count only together


def quantile(values: Array, share: float) -> Numbers:
    """Down the first axis, without the missing values. numpy's own takes a Python call for each column."""
    ordered, place = np.sort(values, axis=0), share * ((~np.isnan(values)).sum(axis=0, keepdims=True) - 1).clip(min=0)
    low, high = (np.take_along_axis(ordered, end(place).astype(np.intp), axis=0) for end in (np.floor, np.ceil))
    return np.asarray((low + (high - low) * (place % 1))[0])


def members_of(groups: Indices) -> list[Indices]:
    """The batches of each peer group."""
    return [np.flatnonzero(groups == group) for group in range(groups.max() + 1)]


def by_group(values: Array, groups: Indices, shares: Numbers | float = 0.5) -> Numbers:
    """That quantile of each peer group."""
    each = zip(members_of(groups), np.broadcast_to(shares, groups.max() + 1).tolist(), strict=True)
    return np.array([quantile(values[rows[:MOST_RANKED]], share) for rows, share in each])


def resolutions(sensors: Sequence[str], flicker: Numbers) -> dict[str, float]:
    """A step that few batches show is no flicker of the last digit, but an event."""
    steps = (column[column > 0] for column in flicker.T)
    return {
        sensor: float(np.median(own)) if len(own) >= max(len(flicker) / 10, 3) else 0.0
        for sensor, own in zip(sensors, steps, strict=True)
    }


def fit_norms(
    values: Numbers,
    groups: Indices,
    features: Sequence[BatchFeature],
    resolution: Mapping[str, float],
    least: Numbers | float = 0,
) -> tuple[Norms, Numbers]:
    """Of these features, as `norms_of` gives them. No scale is below `least`."""
    floors = np.array([_floors(usual, features, resolution) for usual in by_group(values, groups)])
    norms, deviations = norms_of(values, groups, np.maximum(floors, least), np.array([one.sensor for one in features]))
    reach = np.array([ADDED_REACH if one.statistic.startswith("tsfresh") else np.inf for one in features])
    return replace(norms, reach=reach), deviations.clip(-reach, reach, out=deviations)


def norms_of(values: Numbers, groups: Indices, floors: Numbers, sensors: Array) -> tuple[Norms, Numbers]:
    """Also each batch's deviations from its peers without itself, which are like those of a new batch.

    `sensors` tells which columns come from the same one.
    """
    members = members_of(groups)
    tables, deviations = np.empty((3, len(members), values.shape[1])), np.zeros(values.shape)
    with warnings.catch_warnings(action="ignore"):
        for own in (np.flatnonzero(sensors == sensor) for sensor in np.unique(sensors)):
            for part in np.array_split(own, len(own) // COLUMNS_AT_ONCE + 1):
                tables[:, :, part], deviations[:, part] = _normed(values[:, part], members, floors[:, part])
    return Norms(tables[0], tables[1], tables[2]), deviations


def _normed(values: Numbers, members: list[Indices], floors: Numbers) -> tuple[Numbers, Numbers]:
    """Each group has its own centre, and borrows some of its scale from the others."""
    kept = _trimmed(values, members, floors)
    counts = np.array([kept[rows].sum(axis=0) for rows in members])
    means = np.array([np.where(kept[rows], values[rows], 0).sum(axis=0) for rows in members]) / counts
    residuals_kept = (np.where(kept[rows], values[rows] - mean, 0) for rows, mean in zip(members, means, strict=True))
    squares, freedom = np.array([(own**2).sum(axis=0) for own in residuals_kept]), (counts - 1.0).clip(min=0)
    others = Spread(squares.sum(axis=0) - squares, freedom.sum(axis=0) - freedom)
    whole = moderated(Spread(squares, freedom), others, floors)
    means[(counts < FEWEST_TO_CENTRE - 1) | (whole.freedom < 2)] = np.nan
    deviations = np.zeros(values.shape)
    for group, rows in enumerate(members):
        own, off, peers = kept[rows], values[rows] - means[group], counts[group] - kept[rows]
        without = off * counts[group] / peers
        left = Spread((squares[group] - np.where(own, off * without, 0)).clip(min=0), freedom[group] - own)
        left = moderated(left, Spread(others.squares[group], others.freedom[group]), floors[group])
        deviations[rows] = as_normal(without / left.scale(peers, floors[group]), left.freedom.clip(max=MOST_FREEDOM))
    return np.array([means, whole.scale(counts, floors), whole.freedom.clip(max=MOST_FREEDOM)]), deviations


def _trimmed(values: Numbers, members: list[Indices], floors: Numbers) -> Mask:
    """The values that have a say."""
    residuals, kept = np.full(values.shape, np.nan), np.zeros(values.shape, bool)
    for rows in members:
        residuals[rows] = np.abs(values[rows] - quantile(values[rows], 0.5))
    pooled = _robust_scale(residuals)
    for rows, floor in zip(members, floors, strict=True):
        own = residuals[rows]
        scale = _robust_scale(own) if len(rows) >= FEWEST_TO_SCALE else np.fmax(pooled, quantile(own, 0.5) / QUARTILE)
        reach = TRIM * (1 + 8 / max(len(rows), FEWEST_TO_SCALE))  # a median of few deviations may be far too small
        kept[rows] = own <= np.fmax(reach * np.fmax(scale, floor), 2 * quantile(own, 1 - MOST_TRIMMED))
    return kept


def steepness(series: Array, groups: Indices, layout: FeatureLayout) -> Numbers:
    """Groups × features. A peak or an end on a steep part of a phase is as uncertain as the timing of its samples."""
    usual = np.nan_to_num(by_group(series, groups)).reshape(-1, len(layout.phases), layout.points, len(layout.sensors))
    slopes, found = np.abs(np.gradient(usual, axis=2)), np.zeros((len(usual), len(layout.features)))
    for statistic, places in (("minimum", usual.argmin(axis=2)), ("maximum", usual.argmax(axis=2))):
        there = np.take_along_axis(slopes, places[:, :, None], axis=2).reshape(len(usual), -1)
        found[:, [one.statistic == statistic for one in layout.features]] = TIMING * there
    end = layout.points // ENDS + 1
    for statistic, part in (("start", slopes[:, :, :end]), ("end", slopes[:, :, -end:])):
        there = part.mean(axis=2).reshape(len(usual), -1)
        found[:, [one.statistic == statistic for one in layout.features]] = TIMING * there
    return found


def _robust_scale(sizes: Numbers) -> Numbers:
    """Where most values are equal, as with a coarse sensor, the median deviation is 0 and tells nothing."""
    median, most = (quantile(sizes, share) for share in (0.5, 0.95))
    scale: Numbers = np.where(median > 1e-6 * most, median / QUARTILE, most / 1.96)
    return scale


def _floors(usual: Numbers, features: Sequence[BatchFeature], resolution: Mapping[str, float]) -> Numbers:
    """Differences below these mean nothing: a sensor's rounding error, or a small part of a swing or duration."""
    of = {
        (one.sensor, one.phase, one.statistic): value for one, value in zip(features, np.nan_to_num(usual), strict=True)
    }
    swings: dict[str, list[float]] = {}
    for (sensor, _, statistic), value in of.items():
        if statistic in ("minimum", "maximum"):
            swings.setdefault(sensor, []).append(value)

    def floor(one: BatchFeature, value: float) -> float:
        if one.statistic not in STATISTICS:
            return {"count": 0.1, "duration": 0.01 * value}.get(one.statistic, 1e-3 * abs(value))
        noise = resolution[one.sensor] / (2 if one.statistic in ("minimum", "maximum") else 12**0.5)
        swing = max(swings[one.sensor]) - min(swings[one.sensor]) or abs(swings[one.sensor][0])
        if one.statistic == "spread":  # that of a switch hardly moves while it is on about half the time, and then does
            noise = max(noise, LEAST_OF_A_SPREAD * value)
        return float(max(noise, 1e-3 * swing * (0.1 if one.statistic == "roughness" else 1)))

    return np.array([floor(one, value) for one, value in zip(features, of.values(), strict=True)]).clip(min=1e-12)
