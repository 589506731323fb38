"""Fits the detector that combines the features and the golden band under one rate of false alarms."""

import numpy as np

from mm2nn.analyses.batches.runtime.combined import PARTS, CombinedDetector, for_pca
from mm2nn.analyses.batches.runtime.detectors import BatchFeatures
from mm2nn.analyses.batches.train.band import fit_band, widest_of
from mm2nn.analyses.batches.train.detectors import (
    MOST_EXCESS,
    FittedDetector,
    excess_of,
    farthest_limit,
    fit_max_z_score,
    fit_pca,
)
from mm2nn.analyses.batches.train.norms import members_of
from mm2nn.analyses.batches.train.totals import fit_totals
from mm2nn.ir.columns import Indices
from mm2nn.learning.alarm_limits import share_of

MOST_FITTED, AT_ONCE = 400, 200  # batches


def fit_combined(batches: BatchFeatures, rate: float, seed: int) -> FittedDetector:
    """Each part has its share of the rate. The PCAs learn only from batches within the limits."""
    share, fitted = share_of(rate, len(PARTS)), sample_groups(batches.groups, seed)
    sample, farthest = batches.only(fitted), fit_max_z_score(batches, share, seed)
    band, off = fit_band(sample)
    widest, chances = widest_of(off)
    for_tails = min(excess_of(widest, chances), MOST_EXCESS)  # the sums of squares in a PCA have them too
    totals, short, of_totals = fit_totals(sample, share)
    bounds = np.array([farthest.threshold, for_tails, farthest_limit(widest, chances, share), for_tails, of_totals])
    plain = np.flatnonzero((farthest.scores[fitted] <= bounds[0]) & (widest <= bounds[2]))
    (of_features, in_features), (of_course, in_course) = (
        fit_pca(for_pca(deviations), sample.groups, plain, share, seed)
        for deviations in (batches.deviations[fitted], off[:, : batches.series.shape[1]])
    )
    detector = CombinedDetector(of_features, band, of_course, totals, bounds)
    parts, others = np.empty((len(batches.groups), len(PARTS))), np.setdiff1d(np.arange(len(batches.groups)), fitted)
    parts[fitted] = np.column_stack([farthest.scores[fitted], in_features, widest, in_course, short]) / bounds
    for rows in (others[start : start + AT_ONCE] for start in range(0, len(others), AT_ONCE)):
        parts[rows] = detector.parts(batches.only(rows))
    return FittedDetector(detector, parts.max(axis=1), 1.0, dict(zip(PARTS, parts.T, strict=True)), farthest)


def sample_groups(groups: Indices, seed: int) -> Indices:
    """Of a long history, some batches of each group."""
    random, most = np.random.default_rng(seed), max(MOST_FITTED // (groups.max() + 1), 60)
    return np.sort(np.concatenate([random.permutation(rows)[:most] for rows in members_of(groups)]))
