"""Fits the golden bands: one for whole batches, and one by the clock for running ones."""

import warnings
from dataclasses import replace

import numpy as np
from scipy import stats
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from mm2nn.analyses.batches.runtime.combined import RunningBand
from mm2nn.analyses.batches.runtime.detectors import BatchFeatures
from mm2nn.analyses.batches.runtime.trajectory import Alignment, GoldenBand, stretch_means, stretches
from mm2nn.analyses.batches.train.detectors import farthest_limit
from mm2nn.analyses.batches.train.norms import by_group, norms_of, quantile
from mm2nn.ir.columns import Array, Mask, Numbers

UNEQUAL, WORTH_WARPING = 0.02, 0.8  # the spread of a phase's length; the width of the band
SHIFTED = 4.0  # standard deviations: what a course may gain by coming a little early or late
EARLY_OR_LATE = {"stretched": 0.7, "warped": 0.05, "running": 2.0}  # in standard deviations of a phase's length
USUAL = 0.75  # the quantile of the batches' largest deviations that shows a sensor's long tails
INDEPENDENT = 0.5  # the share of the stretches that count as separate chances of an alarm


def fit_band(evidence: BatchFeatures) -> tuple[GoldenBand, Numbers]:
    """With each batch's deviations from the band of the others, as batches × stretches × sensors."""
    alignment = _alignment(evidence)
    way = "stretched" if alignment.references is None else "warped"
    return _band(alignment(evidence.series, evidence.groups), evidence, alignment, way)


def band_limit(deviations: Numbers, rate: float) -> float:
    """For the largest of a batch's deviations."""
    return farthest_limit(np.abs(deviations).max(axis=(1, 2)), INDEPENDENT * deviations.any(axis=0).sum(), rate)


def fit_running_band(evidence: BatchFeatures, rate: float) -> tuple[RunningBand, Mask]:
    """With the batches that it warns of at some time while they run, whose share the rate is."""
    points, groups, spans = evidence.layout.points, evidence.groups, by_group(evidence.seconds, evidence.groups)
    with np.errstate(all="ignore"):
        places = np.nan_to_num((np.arange(points) + 0.5) * (spans[groups] / evidence.seconds)[:, :, None], nan=np.inf)
    nearest = places.clip(max=points - 1).astype(np.intp) + points * np.arange(spans.shape[1])[:, None]
    series = np.take_along_axis(evidence.series, nearest.reshape(len(groups), -1, 1), axis=1)
    series[(places >= points).reshape(len(groups), -1)] = np.nan
    band, deviations = _band(series, evidence, Alignment(), "running")
    limit = band_limit(deviations, rate)
    return RunningBand(band, np.nan_to_num(spans), limit), np.asarray(np.abs(deviations).max(axis=(1, 2)) > limit)


def _band(series: Array, evidence: BatchFeatures, alignment: Alignment, way: str) -> tuple[GoldenBand, Numbers]:
    """A sensor whose batches mostly stray somewhere, as with spikes, gets a wider band for stretches of that length."""
    layout, groups, spans = (
        evidence.layout,
        evidence.groups,
        stretches(len(evidence.layout.phases), evidence.layout.points),
    )
    norms, found = norms_of(stretch_means(series, layout), groups, _floors(series, evidence, way))
    found, lengths = found.reshape(len(series), len(spans), -1), spans[:, 1] - spans[:, 0]
    tails = np.ones(found.shape[1:])
    for own in (lengths == length for length in np.unique(lengths)):
        expected = stats.norm.isf((1 - USUAL ** (1 / own.sum())) / 2)
        tails[own] = (quantile(np.abs(found[:, own]).max(axis=1), USUAL) / expected).clip(min=1)
    return GoldenBand(replace(norms, tails=tails.ravel()), alignment), found / tails


def _floors(series: Array, evidence: BatchFeatures, way: str) -> Numbers:
    """The least spread of each stretch: a sensor's rounding error, or what a shift in time does to it."""
    points, (starts, stops) = evidence.layout.points, stretches(len(evidence.layout.phases), evidence.layout.points).T
    low, high = (np.nan_to_num(by_group(series, evidence.groups, share)) for share in (0.05, 0.95))
    shifts = np.rint(1 + EARLY_OR_LATE[way] * points * _unevenness(evidence)).astype(np.intp).repeat(points)
    moves = np.zeros(low.shape)
    for shift in np.unique(shifts):
        span = maximum_filter1d(high, 2 * shift + 1, 1) - minimum_filter1d(low, 2 * shift + 1, 1)
        moves[:, shifts == shift] = (span - minimum_filter1d(high - low, 2 * shift + 1, 1))[:, shifts == shift]
    shares = (shifts[starts] / (stops - starts)).clip(max=1)[:, None]
    timing = np.maximum(moves[:, starts], moves[:, stops - 1]) * shares / SHIFTED
    swings = high.max(axis=1) - low.min(axis=1)
    rounding = np.maximum(evidence.resolution / 12**0.5, 1e-3 * np.where(swings > 0, swings, np.abs(low[:, 0])))
    return np.asarray(np.maximum(timing, rounding[:, None]).reshape(len(low), -1).clip(min=1e-12))


def _unevenness(evidence: BatchFeatures) -> Numbers:
    """The robust standard deviation of each phase's length, as a share of that."""
    with np.errstate(all="ignore"):
        lengths = evidence.seconds / by_group(evidence.seconds, evidence.groups)[evidence.groups]
    return np.asarray(np.nan_to_num(quantile(np.abs(lengths - 1).clip(max=1), 0.68)).clip(max=0.25))


def _alignment(evidence: BatchFeatures) -> Alignment:
    """Batches of unequal length are warped if that narrows the band. A sensor counts as far as it has a course."""
    series, groups, usual = evidence.series, evidence.groups, by_group(evidence.series, evidence.groups)
    if _unevenness(evidence).max() < UNEQUAL:
        return Alignment()
    with warnings.catch_warnings(action="ignore"):
        course, scatter = np.nanvar(usual, axis=1).mean(axis=0), np.nanvar(series - usual[groups], axis=(0, 1))
        weights, aligned = np.nan_to_num(np.sqrt(course) / (course + scatter)), series
        for _ in range(2):
            aligned = (found := Alignment(by_group(aligned, groups), weights))(series, groups)
        widths = [quantile(np.abs(one - by_group(one, groups)[groups]), 0.8).mean(axis=0) for one in (aligned, series)]
        is_narrower = np.nanmean(np.log(widths[0] / widths[1])[widths[0] > 0]) < np.log(WORTH_WARPING)
    return found if is_narrower else Alignment()
