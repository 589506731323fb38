"""Fits each detector to batches of which some may be faulty, and sets its threshold from a false-alarm rate."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import TypeAlias

import numpy as np
from scipy import stats
from sklearn.ensemble import IsolationForest
from sklearn.utils.extmath import randomized_svd

from mm2nn.analyses.batches.runtime.detectors import (
    DETECTORS,
    BatchFeatures,
    Detector,
    IsolationForestDetector,
    MaxZScoreDetector,
    PcaDetector,
)
from mm2nn.data.splits import interleaved_folds
from mm2nn.ir.columns import Indices, Numbers
from mm2nn.ir.estimators import LEAF, Tree
from mm2nn.learning.cross_validation import cross_predict

FOLDS, TREES, MOST_COMPONENTS, MOST_FITTED = 5, 200, 10, 2_000
NEAR_ZERO = 0.5  # standard deviations
TRIM = 3.0  # standard deviations of the logarithms of the scores


@dataclass(frozen=True, eq=False)
class FittedDetector:
    """A detector with its held-out scores and alarm limit."""

    detector: Detector
    scores: Numbers  # of the training batches, each by a detector that has not seen it
    threshold: float


FitDetector: TypeAlias = Callable[[BatchFeatures, float, int], FittedDetector]  # with the false-alarm rate and the seed


def threshold(scores: Numbers, rate: float) -> float:
    """What a new normal batch exceeds at this rate, by a log-normal fitted to the bulk of the scores."""
    logs = np.log(scores.clip(min=1e-9))
    low, centre = np.quantile(logs, [0.16, 0.5])
    scale, bulk = max(centre - low, stats.median_abs_deviation(logs, scale="normal")), logs
    for _ in range(3):
        bulk = logs[np.abs(logs - centre) <= TRIM * scale * (1 + 4 / len(logs)) + 1e-12]
        centre, scale = bulk.mean(), bulk.std(ddof=len(bulk) > 1)
    return float(np.exp(centre + stats.t.isf(rate, max(len(bulk) - 1, 1)) * scale * np.sqrt(1 + 1 / len(bulk))))


def limits(evidence: BatchFeatures, rate: float, seed: int) -> FittedDetector:
    """Bell-shaped features would allow Šidák's threshold. Real ones have longer tails, which the scores show."""
    scores, varying = MaxZScoreDetector().scores(evidence), max(evidence.deviations.any(axis=0).sum(), 1)
    least = stats.norm.isf((1 - (1 - rate) ** (1 / varying)) / 2)
    # A one-sided score is often 0, whose logarithm would raise the threshold beyond any fault.
    shift = float(np.quantile(scores, 0.16) < NEAR_ZERO)
    return FittedDetector(MaxZScoreDetector(), scores, max(threshold(scores + shift, rate) - shift, float(least)))


def pca(evidence: BatchFeatures, rate: float, seed: int) -> FittedDetector:
    """Principal component analysis, with Hotelling's T² and the squared prediction error."""
    deviations, plain = evidence.deviations, _plain(evidence, seed)
    count = max(min(MOST_COMPONENTS, len(plain) // 10, deviations.shape[1] // 4), 1)

    def fitted(rows: Indices) -> PcaDetector:
        _, sizes, components = randomized_svd(deviations[rows], count, random_state=seed)
        return PcaDetector(components, (sizes**2 / len(rows)).clip(min=1e-9), np.ones(2))

    splits = interleaved_folds(np.arange(len(deviations)), FOLDS)
    parts = cross_predict(
        lambda split: fitted(np.intersect1d(plain, split.train)).parts(deviations[split.test]), splits
    )
    both = np.array([threshold(part, rate / 2) for part in parts.T]).clip(min=1e-6)
    return FittedDetector(replace(fitted(plain), limits=both), (parts / both).max(axis=1), 1.0)


def forest(evidence: BatchFeatures, rate: float, seed: int) -> FittedDetector:
    """The odd batches stay in, since a tree cuts only within the range that it has seen."""
    deviations, splits = evidence.deviations, interleaved_folds(np.arange(len(evidence.groups)), FOLDS)
    scores = cross_predict(lambda split: _grown(deviations[split.train], seed).score(deviations[split.test]), splits)
    return FittedDetector(_grown(deviations, seed), scores, threshold(scores, rate))


def _plain(evidence: BatchFeatures, seed: int) -> Indices:
    """Batches within the limits, so that faults don't become components."""
    found = limits(evidence, 0.01, seed)
    plain = np.flatnonzero(found.scores <= found.threshold)
    return np.sort(np.random.default_rng(seed).permutation(plain)[:MOST_FITTED])


def _grown(deviations: Numbers, seed: int) -> IsolationForestDetector:
    def path(sizes: Numbers) -> Numbers:
        long = 2 * (np.log((sizes - 1).clip(min=1)) + np.euler_gamma) - 2 * (sizes - 1) / sizes
        return np.where(sizes > 2, long, sizes - 1)

    grown = IsolationForest(n_estimators=TREES, random_state=seed).fit(deviations)
    usual, trees = path(np.array(float(grown.max_samples_))), []
    for tree in (one.tree_ for one in grown.estimators_):
        lengths = (tree.compute_node_depths() - 1 + path(tree.n_node_samples)) / usual
        trees.append(
            Tree(tree.feature.clip(min=LEAF), tree.threshold, tree.children_left, tree.children_right, lengths)
        )
    return IsolationForestDetector(tuple(trees))


def load_fit(detector: str) -> FitDetector:
    """What fits this detector. It is imported only now, since most builds need no statsmodels, which is slow."""
    fit: FitDetector = resolve_name(f"{__package__}.{DETECTORS[detector][1]}")
    return fit


ALWAYS = ("limits", "pca", "forest")  # the report compares these; another is fitted only if it is chosen
