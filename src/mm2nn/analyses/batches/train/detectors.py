"""Fits each detector to batches of which some may be faulty, and sets its threshold from a false-alarm rate."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pkgutil import resolve_name
from typing import TypeAlias

import numpy as np
from scipy import stats
from sklearn.utils.extmath import randomized_svd

from mm2nn.analyses.batches.runtime.detectors import (
    DETECTORS,
    BatchFeatures,
    Detector,
    IsolationForestDetector,
    MaxZScoreDetector,
    PcaDetector,
)
from mm2nn.analyses.batches.train.norms import USUAL, by_group, quantile
from mm2nn.data.splits import interleaved_folds
from mm2nn.ir.columns import Indices, Numbers
from mm2nn.ir.estimators import LEAF, Tree
from mm2nn.learning.alarm_limits import robust_limit
from mm2nn.learning.cross_validation import cross_predict

FOLDS, TREES, MOST_COMPONENTS, MOST_FITTED = 5, 200, 10, 2_000
NEAR_ZERO = 0.5  # standard deviations
MOST_RAISED, MOST_EXCESS = 1.5, 1.15


@dataclass(frozen=True, eq=False)
class FittedDetector:
    """A detector with its held-out scores and alarm limit."""

    detector: Detector
    scores: Numbers  # of the training batches, each by a detector that has not seen it
    threshold: float
    parts: dict[str, Numbers] = field(default_factory=dict)  # the scores of those that it combines
    farthest: "FittedDetector | None" = None  # `limits`, if it is one of them


FitDetector: TypeAlias = Callable[[BatchFeatures, float, int], FittedDetector]  # with the false-alarm rate and the seed


def _bell_limit(chances: float, rate: float) -> float:
    """Šidák's: what the largest of so many bell-shaped deviations exceeds at this rate."""
    return float(stats.norm.isf((1 - (1 - rate) ** (1 / max(chances, 1))) / 2))


def excess_of(scores: Numbers, chances: float) -> float:
    """The median of these largest deviations, over that of bell-shaped ones. Long tails raise it, and faults hardly."""
    return float(max(np.median(scores) / _bell_limit(chances, 0.5), 1))


def farthest_limit(scores: Numbers, chances: float, rate: float) -> float:
    """Of the largest among so many deviations.

    Real ones have longer tails than a bell curve, which the scores show; but many faults in the history would look
    the same, so the limit rises little more than the median score does. Where that has risen, even a log-normal
    falls short.
    """
    least, excess = _bell_limit(chances, rate), excess_of(scores, chances)
    # A one-sided score is often 0, whose logarithm would raise the limit beyond any fault.
    shift = float(np.quantile(scores, 0.16) < NEAR_ZERO)
    fitted = np.clip(robust_limit(scores + shift, rate) - shift, least, MOST_RAISED * least * excess)
    return float(fitted * min(excess, MOST_EXCESS) ** 2)


def fit_max_z_score(batches: BatchFeatures, rate: float, seed: int) -> FittedDetector:
    """The feature that lies farthest out."""
    scores, varying = MaxZScoreDetector().scores(batches), batches.deviations.any(axis=0).sum()
    if batches.layout and batches.layout.tsfresh:
        varying = min(varying, sum(one.is_built_in for one in batches.layout.features))
    return FittedDetector(MaxZScoreDetector(), scores, farthest_limit(scores, varying, rate))


def fit_pca_of_features(batches: BatchFeatures, rate: float, seed: int) -> FittedDetector:
    """Of the features. It learns from the batches within the limits, so that faults don't become components."""
    found = fit_max_z_score(batches, 0.01, seed)
    plain = np.random.default_rng(seed).permutation(np.flatnonzero(found.scores <= found.threshold))
    return FittedDetector(*fit_pca(batches.deviations, batches.groups, np.sort(plain[:MOST_FITTED]), rate, seed), 1.0)


def fit_pca(
    deviations: Numbers, groups: Indices, plain: Indices, rate: float, seed: int
) -> tuple[PcaDetector, Numbers]:
    """Principal component analysis of the `plain` rows, with each row's held-out score.

    The components suit the larger groups, so a group's limits rise as far as its own scores are usually higher.
    """
    plain = plain if len(plain) >= FOLDS else np.arange(len(deviations))
    count = max(min(MOST_COMPONENTS, len(plain) // 10, deviations.shape[1] // 4), 1)

    def fitted(rows: Indices) -> PcaDetector:
        _, sizes, components = randomized_svd(deviations[rows], count, random_state=seed)
        return PcaDetector(components, (sizes**2 / len(rows)).clip(min=1e-9), np.ones(2))

    splits = interleaved_folds(np.arange(len(deviations)), FOLDS)
    parts = cross_predict(
        lambda split: fitted(np.intersect1d(plain, split.train)).parts(deviations[split.test]), splits
    )
    both = np.array([robust_limit(part, rate / 2) for part in parts.T]).clip(min=1e-6)
    # Components lean towards the rows that they were fitted to, whose T² is thus the larger. They may be scored again.
    final = fitted(plain)
    both[0] = max(both[0], robust_limit(final.parts(deviations[plain])[:, 0], rate / 2))
    each = both * (by_group(parts, groups, USUAL) / quantile(parts, USUAL).clip(min=1e-9)).clip(min=1)
    return replace(final, limits=each), (parts / each[groups]).max(axis=1)


def fit_isolation_forest(batches: BatchFeatures, rate: float, seed: int) -> FittedDetector:
    """The odd batches stay in, since a tree cuts only within the range that it has seen."""
    deviations, splits = batches.deviations, interleaved_folds(np.arange(len(batches.groups)), FOLDS)
    scores = cross_predict(
        lambda split: _grow_forest(deviations[split.train], seed).score(deviations[split.test]), splits
    )
    return FittedDetector(_grow_forest(deviations, seed), scores, robust_limit(scores, rate))


def _grow_forest(deviations: Numbers, seed: int) -> IsolationForestDetector:
    from sklearn.ensemble import IsolationForest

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
