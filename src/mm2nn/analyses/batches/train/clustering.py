"""Clusters of batches: k-means on their features, and a hierarchy of their curves under dynamic time warping."""

import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.cluster.hierarchy import linkage
from sklearn.utils.extmath import randomized_svd

from mm2nn.analyses.batches.runtime.detectors import FEWEST_CALIBRATING
from mm2nn.analyses.batches.runtime.model import Clusters
from mm2nn.analyses.batches.train.norms import FEWEST_TO_CENTRE
from mm2nn.ir.columns import Array, Indices, Mask, Numbers
from mm2nn.learning.clustering import separate_clusters

MOST_CLUSTERS, MOST_COMPONENTS = 12, 10
FEWEST_PEERS = 8
COMPACT = 2.0  # times as far from a kind's centre as its own batches must all others lie
WARPED_POINTS = 60


def cluster_batches(values: Numbers, is_marked: Mask, seed: int) -> tuple[Clusters, Indices, Numbers]:
    """The clusters, each batch's cluster, and its components. Marked batches may add clusters, and change none."""
    clusters, points = _k_means(values, seed)
    if is_marked.any() and (~is_marked).sum() >= FEWEST_CALIBRATING:
        unmarked, labels = _k_means(values[~is_marked], seed)[0], clusters.distances(values).argmin(axis=1)
        members = np.eye(len(unmarked.centres))[unmarked.distances(values[~is_marked]).argmin(axis=1)].T
        centres = members @ points[~is_marked] / members.sum(axis=1, keepdims=True).clip(min=1)
        centres = np.vstack([centres, *_marked_kinds(points, labels, is_marked)])
        clusters = replace(clusters, centres=centres, unmarked=unmarked)
    labels = clusters.distances(values).argmin(axis=1)
    return replace(clusters, has_peers=_ordinary(labels, is_marked)), labels, points


def _marked_kinds(points: Numbers, labels: Indices, is_marked: Mask) -> Iterator[Numbers]:
    """Their centres. k-means may shatter a kind that varies more than the others, so the splinters are tried as one."""
    marks = np.bincount(labels, is_marked)
    is_apart, is_large = 2 * marks > np.bincount(labels), marks >= FEWEST_TO_CENTRE
    yield from (points[labels == label].mean(axis=0) for label in np.flatnonzero(is_apart & is_large))
    if len(splinters := points[is_marked & (is_apart & ~is_large)[labels]]) >= FEWEST_TO_CENTRE:
        centre = splinters.mean(axis=0)
        own, others = (np.linalg.norm(one - centre, axis=1) for one in (splinters, points[~is_marked]))
        if COMPACT * own.max() < others.min():
            yield centre


def _k_means(values: Numbers, seed: int) -> tuple[Clusters, Numbers]:
    """The most clusters that all lie clearly apart, largest first; and each batch's components."""
    with warnings.catch_warnings(action="ignore"):
        low, high = np.nan_to_num(np.nanquantile(values[:: len(values) // 2_000 + 1], [0.03, 0.97], axis=0))
        mean, scale = (np.nan_to_num(of(values.clip(low, high), axis=0)) for of in (np.nanmean, np.nanstd))
    empty = np.empty(0)
    clusters = Clusters(
        low, high, mean, np.where(scale > 1e-9 * np.abs(mean), scale, np.inf), empty, empty, np.zeros(1, np.intp)
    )
    scaled = clusters.scaled(values)
    count = min(max(len(values) // 10, 2), MOST_COMPONENTS, *scaled.shape)
    components = randomized_svd(scaled, count, random_state=seed)[2]
    points = scaled @ components.T
    centres = separate_clusters(points, min(MOST_CLUSTERS, len(values) // 5), seed)
    return replace(clusters, components=components, centres=centres), points


def _ordinary(labels: Indices, is_marked: Mask) -> Indices:
    """A product is common, is made in campaigns, or was marked as normal. Any other may be a fault that recurs."""
    sizes = np.bincount(labels)
    in_a_row = np.bincount(labels[1:][labels[1:] == labels[:-1]], minlength=len(sizes))
    ordinary = (sizes >= FEWEST_PEERS) & ((sizes >= sizes.max() / 4) | (in_a_row >= 0.7 * sizes))
    vouched = np.bincount(labels, is_marked) >= FEWEST_TO_CENTRE
    return np.flatnonzero(ordinary | vouched | (sizes == sizes.max()))


def dtw_linkage(curves: list[Array]) -> Numbers:
    """The average linkage of batches, each samples × sensors, with all sensors warped together."""
    from dtaidistance import dtw_ndim

    with warnings.catch_warnings(action="ignore"):
        mean, scale = (of(np.concatenate(curves), axis=0) for of in (np.nanmean, np.nanstd))
        scaled = [np.nan_to_num((one - mean) / scale, posinf=0, neginf=0).astype(float, order="C") for one in curves]
    distances = dtw_ndim.distance_matrix(scaled, window=WARPED_POINTS // 5, compact=True, use_c=True, parallel=False)
    tree: Numbers = linkage(np.asarray(distances), "average")
    return tree
