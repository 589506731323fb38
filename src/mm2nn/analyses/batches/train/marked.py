"""Sorts the batches that were marked as normal into kinds, each of which becomes a peer group."""

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.metrics import pairwise_distances_argmin
from sklearn.utils.extmath import randomized_svd

from mm2nn.analyses.batches.runtime.norms import Norms
from mm2nn.analyses.batches.train.norms import FEWEST_TO_CENTRE, quantile
from mm2nn.ir.columns import Indices, Numbers
from mm2nn.learning.clustering import APART, separate_clusters

NOISE = 2.0  # standard deviations of each feature that count for nothing
ALIKE = 0.45  # two batches' distance, over the sum of theirs from the usual; for unrelated faults it is 0.7


def find_kinds(values: Numbers, groups: Indices, norms: Norms, seed: int, *, are_declared: bool) -> list[Indices]:
    """The members of each set of these batches that is odd in the same way. Declared groups are not mixed."""
    if len(values) < FEWEST_TO_CENTRE:
        return []
    scale = quantile(norms.scales, 0.5)

    def sizes(differences: Numbers) -> Numbers:
        return np.asarray(np.linalg.norm(np.nan_to_num(np.abs(differences) / scale - NOISE).clip(min=0), axis=1))

    oddness, distances = sizes(values - norms.centres[groups]), []
    for row in range(len(values) - 1):
        later = slice(row + 1, None)
        shares = (sizes(values[later] - values[row]) + 1) / (oddness[later] + oddness[row] + 1)
        distances.append(np.where(are_declared & (groups[later] != groups[row]), len(values) ** 2, shares))
    labels = fcluster(linkage(np.concatenate(distances), "average"), ALIKE, "distance")
    kinds = (np.flatnonzero(labels == label) for label in pd.unique(labels))
    return [part for rows in kinds if len(rows) >= FEWEST_TO_CENTRE for part in _split(values / scale, rows, seed)]


def _split(values: Numbers, rows: Indices, seed: int) -> list[Indices]:
    """Two products that lie far from the usual may be odd in much the same way. The usual spread is 1 here."""
    if len(rows) < 2 * FEWEST_TO_CENTRE:
        return [rows]
    offsets = np.nan_to_num(values[rows] - quantile(values[rows], 0.5))
    scaled = (offsets - offsets.mean(axis=0)) / np.hypot(offsets.std(axis=0), 1)
    points = scaled @ randomized_svd(scaled, 2, random_state=seed)[2].T
    labels = pairwise_distances_argmin(points, separate_clusters(points, 2, seed))
    halves = labels == labels[0], labels != labels[0]
    if min(map(np.sum, halves)) < FEWEST_TO_CENTRE or not _differ(*(offsets[half] for half in halves)):
        return [rows]
    return [part for half in halves for part in _split(values, rows[half], seed)]


def _differ(one: Numbers, other: Numbers) -> bool:
    """Clearly, in some feature. A few batches often fall into two clumps of their components by chance."""
    variance = (one.var(axis=0, ddof=1) + other.var(axis=0, ddof=1)) / 2
    return bool((np.abs(one.mean(axis=0) - other.mean(axis=0)) > APART * np.sqrt(variance.clip(min=1))).any())
