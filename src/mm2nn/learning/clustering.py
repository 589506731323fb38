"""k-means, with as many clusters as lie clearly apart."""

from collections.abc import Callable
from itertools import combinations

import numpy as np
from sklearn.cluster import KMeans

from mm2nn.ir.columns import Indices, Numbers

APART = 4.5  # standard deviations between two centres; the halves of a bell curve are 2.7 apart, of a flat one 3.5
FEWEST_FOR_A_SPREAD = 8


def separate_clusters(
    points: Numbers, most: int, seed: int, accepts: Callable[[Numbers], bool] = lambda centres: True
) -> Numbers:
    """Their centres, the largest cluster first."""
    centres = points.mean(axis=0, keepdims=True)
    for k in range(2, min(most, len(np.unique(points.round(6), axis=0))) + 1):
        means = KMeans(k, n_init=5, random_state=seed).fit(points)
        are_apart = all(_are_apart(points, means.labels_, *pair) for pair in combinations(range(k), 2))
        if are_apart and accepts(means.cluster_centers_):
            centres = means.cluster_centers_[np.argsort(-np.bincount(means.labels_), kind="stable")]
    return np.asarray(centres)


def _are_apart(points: Numbers, labels: Indices, one: int, other: int) -> bool:
    ours, theirs = points[labels == one], points[labels == other]
    line = ours.mean(axis=0) - theirs.mean(axis=0)
    if min(len(ours), len(theirs)) < FEWEST_FOR_A_SPREAD:
        ours = theirs = max(ours, theirs, key=len)
    return bool(line @ line > APART * np.sqrt(((ours @ line).var() + (theirs @ line).var()) / 2))
