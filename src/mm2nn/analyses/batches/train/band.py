"""Fits the golden bands: one for whole batches, and one by the clock for running ones."""

import warnings
from dataclasses import replace

import numpy as np
from scipy import stats
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from mm2nn.analyses.batches.runtime.combined import RunningBand
from mm2nn.analyses.batches.runtime.detectors import BatchFeatures
from mm2nn.analyses.batches.runtime.norms import Norms
from mm2nn.analyses.batches.runtime.trajectory import GoldenBand, stretch_means, stretches
from mm2nn.analyses.batches.runtime.warping import Aligned, Alignment, read_at
from mm2nn.analyses.batches.train.detectors import farthest_limit
from mm2nn.analyses.batches.train.norms import USUAL, by_group, norms_of, quantile
from mm2nn.ir.columns import Array, Indices, Mask, Numbers
from mm2nn.signals.features import STATISTICS

UNEQUAL, WORTH_WARPING = 0.02, 0.8  # the spread of a phase's length; the width of the band
SHIFTED = 4.0  # standard deviations: what a course may gain by coming a little early or late
EARLY_OR_LATE = {"stretched": 0.7, "warped": 0.05, "running": 2.0}  # in standard deviations of a phase's length
NEAR = 2.0  # standard deviations: readings that lie closer to the usual course hardly move the warp
LONGEST = 2.0  # standard deviations of a phase's length, for which a running batch is followed beyond the usual one
FEWEST_TRACKED, AROUND = 20, 5  # points: of a phase, and that the width of the band at a place is taken over
OUTSIDE = 0.05  # the share of the batches that lie beyond their envelope, on each side
SET_BY_ONE = ("minimum", "maximum", "spread")  # the statistics that a single reading can set
FARTHER = 2.3  # for Student's t, the excess over a bell curve at a limit is about this power of that at `USUAL`
INDEPENDENT = 0.5  # the share of the stretches that count as separate chances of an alarm


def fit_band(batches: BatchFeatures) -> tuple[GoldenBand, Numbers]:
    """With each batch's deviations from the band of the others, as batches × stretches × sensors."""
    alignment, aligned = _alignment(batches)
    way = "stretched" if alignment.references is None else "warped"
    return _band(aligned.judged, batches, alignment, _floors(aligned.judged, batches, way))


def widest_of(deviations: Numbers) -> tuple[Numbers, float]:
    """Each batch's largest deviation, and the number of chances that it had of one."""
    return np.abs(deviations).max(axis=(1, 2)), INDEPENDENT * deviations.any(axis=0).sum()


def fit_running_band(batches: BatchFeatures, rate: float, whole: Alignment | None) -> tuple[RunningBand, Mask]:
    """With the batches that it warns of at some time while they run, whose share the rate is.

    Batches of unequal length are tracked along the usual course, if that narrows the band. `whole` is the alignment
    of whole batches, where one has been fitted.
    """
    layout, groups, spans = batches.layout, batches.groups, by_group(batches.seconds, batches.groups)
    series, alignment, unevenness = _by_the_clock(batches, spans), Alignment(), _unevenness(batches)
    if unevenness.max() >= UNEQUAL and layout.points >= FEWEST_TRACKED:
        aligned, longer = whole(batches.series, groups) if whole else _alignment(batches)[1], 1 + LONGEST * unevenness
        tracking = _tracking(aligned.values, batches, longer)
        tracked = tracking(_by_the_clock(batches, spans * longer), groups)
        if _is_narrower(tracked.values - tracked.usual, series, groups):
            series, alignment, spans = tracked.judged, tracking, spans * longer
    if alignment.delay:  # it counts in widths of the band, and at any time some batches may be where that is widest
        lengths = np.diff(stretches(len(layout.phases), layout.points)).repeat(len(layout.sensors))
        floors = np.tile(lengths**-0.5, (len(spans), 1))
    else:
        floors = _floors(series, batches, "running")
    band, deviations = _band(series, batches, alignment, floors)
    widest, chances = widest_of(deviations)
    limit = farthest_limit(widest, chances, rate)
    return RunningBand(band, np.nan_to_num(spans), limit), widest > limit


def _by_the_clock(batches: BatchFeatures, spans: Numbers) -> Array:
    """The series with the points of each phase spread over so many seconds, as far as the phase lasted."""
    points, groups = batches.layout.points, batches.groups
    with np.errstate(all="ignore"):
        places = np.nan_to_num((np.arange(points) + 0.5) * (spans[groups] / batches.seconds)[:, :, None], nan=np.inf)
    nearest = places.clip(max=points - 1).astype(np.intp) + points * np.arange(spans.shape[1])[:, None]
    series = np.take_along_axis(batches.series, nearest.reshape(len(groups), -1, 1), axis=1)
    series[(places >= points).reshape(len(groups), -1)] = np.nan
    return series


def _band(series: Array, batches: BatchFeatures, alignment: Alignment, floors: Numbers) -> tuple[GoldenBand, Numbers]:
    """A sensor whose batches mostly stray somewhere, as with spikes, gets a wider band for stretches of that length."""
    layout, groups = batches.layout, batches.groups
    lengths = np.diff(stretches(len(layout.phases), layout.points))[:, 0]
    norms, found = _norms_of_courses(stretch_means(series, layout), groups, floors, series.shape[2])
    tails = np.ones((len(norms.centres), *found.shape[1:]))
    for own in (lengths == length for length in np.unique(lengths)):
        tails[:, own] = _tails(found[:, own], groups)[:, None]
    return GoldenBand(replace(norms, tails=tails.reshape(len(tails), -1)), alignment), found / tails[groups]


def _norms_of_courses(values: Numbers, groups: Indices, floors: Numbers, sensors: int) -> tuple[Norms, Numbers]:
    """Of batches × (stretches × sensors), with the deviations as batches × stretches × sensors."""
    norms, found = norms_of(values, groups, floors, np.arange(values.shape[1]) % sensors)
    return norms, found.reshape(len(values), -1, sensors)


def _tails(deviations: Numbers, groups: Indices) -> Numbers:
    """Groups × sensors: how much farther than a bell curve each strays, even in good batches.

    A group may be too small to show the tails that all batches have.
    """
    expected, widest = stats.norm.isf((1 - USUAL ** (1 / deviations.shape[1])) / 2), np.abs(deviations).max(axis=1)
    return np.asarray((np.maximum(by_group(widest, groups, USUAL), quantile(widest, USUAL)) / expected).clip(min=1))


def feature_tails(batches: BatchFeatures) -> Numbers:
    """Groups × features. Each has the long tails of its sensor's readings, and most so if one of those can set it."""
    series, layout, groups = batches.series, batches.layout, batches.groups
    floors = _floors(series, batches, "stretched")[:, : series[0].size]
    found = _norms_of_courses(series.reshape(len(series), -1).astype(float), groups, floors, series.shape[2])[1]
    tails, none = dict(zip(layout.sensors, _tails(found, groups).T, strict=True)), np.ones(len(floors))
    powers = dict.fromkeys(STATISTICS, 1.0) | dict.fromkeys(SET_BY_ONE, FARTHER) | {"mean": 0}
    return np.column_stack([tails.get(one.sensor, none) ** powers.get(one.statistic, 0) for one in layout.features])


def _floors(series: Array, batches: BatchFeatures, way: str) -> Numbers:
    """The least spread of each stretch: a sensor's rounding error, or what a shift in time does to it."""
    points, (starts, stops) = batches.layout.points, stretches(len(batches.layout.phases), batches.layout.points).T
    low, high = _envelope(series, batches.groups)
    shifts = np.rint(1 + EARLY_OR_LATE[way] * points * _unevenness(batches)).astype(np.intp).repeat(points)
    moves = np.zeros(low.shape)
    for shift in np.unique(shifts):
        span = maximum_filter1d(high, 2 * shift + 1, 1) - minimum_filter1d(low, 2 * shift + 1, 1)
        moves[:, shifts == shift] = (span - minimum_filter1d(high - low, 2 * shift + 1, 1))[:, shifts == shift]
    shares = (shifts[starts] / (stops - starts)).clip(max=1)[:, None]
    steepest = np.stack([moves[:, start:stop].max(axis=1) for start, stop in zip(starts, stops, strict=True)], axis=1)
    floors, sensors = steepest * shares / SHIFTED, len(batches.layout.sensors)
    floors[..., :sensors] = floors[..., :sensors].clip(_rounding(low[..., :sensors], high[..., :sensors], batches))
    floors[..., sensors:] = 1 / (stops - starts)[:, None]  # how slow a stretch is can be told only to a point
    return np.asarray(floors.reshape(len(low), -1))


def _envelope(series: Array, groups: Indices) -> tuple[Numbers, Numbers]:
    """Of each group. No single batch has a part in it, or its spikes would excuse themselves and no later ones."""
    outside = (1 / (np.bincount(groups) - 1).clip(min=2)).clip(min=OUTSIDE)
    return np.nan_to_num(by_group(series, groups, outside)), np.nan_to_num(by_group(series, groups, 1 - outside))


def _rounding(low: Array, high: Array, batches: BatchFeatures) -> Numbers:
    """Groups × 1 × sensors: differences that mean nothing, in a band from low to high."""
    swings = high.max(axis=1) - low.min(axis=1)
    rounding = np.maximum(batches.resolution / 12**0.5, 1e-3 * np.where(swings > 0, swings, np.abs(low[:, 0])))
    return np.asarray(rounding[:, None].clip(min=1e-12))


def _unevenness(batches: BatchFeatures) -> Numbers:
    """The robust standard deviation of each phase's length, as a share of that."""
    with np.errstate(all="ignore"):
        lengths = batches.seconds / by_group(batches.seconds, batches.groups)[batches.groups]
    return np.asarray(np.nan_to_num(quantile(np.abs(lengths - 1).clip(max=1), 0.68)).clip(max=0.25))


def _alignment(batches: BatchFeatures) -> tuple[Alignment, Aligned]:
    """Batches of unequal length are warped if that narrows the band. The second round has the sharper reference."""
    series, groups = batches.series, batches.groups
    if _unevenness(batches).max() >= UNEQUAL:
        warping = _warping(_warping(series, batches)(series, groups).values, batches)
        if _is_narrower((aligned := warping(series, groups)).values, series, groups):
            return warping, aligned
    return Alignment(), Alignment()(series, groups)


def _warping(aligned: Array, batches: BatchFeatures) -> Alignment:
    """Onto the medians. A sensor counts in its standard deviations about them, and as far as it has a course."""
    usual, layout = by_group(aligned, batches.groups), batches.layout
    with warnings.catch_warnings(action="ignore"):
        course = np.nanmean(np.nanvar(usual, axis=1), axis=0)
        scatter = np.nanmean(quantile(np.abs(aligned - usual[batches.groups]), 0.68), axis=0) ** 2 + 1e-4 * course
        weights = np.nan_to_num(np.sqrt(course / (course + scatter) / scatter))
    return Alignment(usual.reshape(len(usual), len(layout.phases), layout.points, -1), weights / NEAR)


def _tracking(aligned: Array, batches: BatchFeatures, longer: Numbers) -> Alignment:
    """For running batches, whose points span so many times the usual length of each phase."""
    whole, points = _warping(aligned, batches), batches.layout.points
    assert whole.references is not None
    low, high = _envelope(aligned, batches.groups)
    span = maximum_filter1d(high, AROUND, 1) - minimum_filter1d(low, AROUND, 1)
    widths = np.maximum(span / SHIFTED, _rounding(low, high, batches)).reshape(whole.references.shape)
    places = ((np.arange(points) + 0.5) * longer[:, None] - 0.5).clip(0, points - 1)[None]
    return Alignment(read_at(whole.references, places), whole.weights, read_at(widths, places))


def _is_narrower(one: Array, other: Array, groups: Indices) -> bool:
    with warnings.catch_warnings(action="ignore"):
        ours, theirs = (
            np.nanmean(quantile(np.abs(x - by_group(x, groups)[groups]), 0.8), axis=0) for x in (one, other)
        )
        return bool(np.nanmean(np.log(ours / theirs)[ours > 0]) < np.log(WORTH_WARPING))
