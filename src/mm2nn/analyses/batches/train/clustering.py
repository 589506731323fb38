"""Clusters of batches: k-means on their features, and a hierarchy of their curves under dynamic time warping."""

import warnings
from dataclasses import replace

import numpy as np
from scipy.cluster.hierarchy import linkage
from sklearn.utils.extmath import randomized_svd

from mm2nn.analyses.batches.runtime.model import Clusters
from mm2nn.ir.columns import Array, Indices, Mask, Numbers
from mm2nn.learning.clustering import separate_clusters

MOST_CLUSTERS, MOST_COMPONENTS = 12, 10
FEWEST_PEERS = 8
WARPED_POINTS = 60


def cluster_batches(every: Numbers, rows: Mask, seed: int) -> tuple[Clusters, Indices, Numbers]:
    """The most clusters of these rows that lie clearly apart, largest first; each batch's cluster and components."""
    values = every[rows]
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
    centres = separate_clusters(scaled @ components.T, min(MOST_CLUSTERS, len(values) // 5), seed)
    clusters = replace(clusters, components=components, centres=centres)
    labels, scaled = clusters.distances(every).argmin(axis=1), scaled if rows.all() else clusters.scaled(every)
    return replace(clusters, has_peers=_ordinary(labels[rows])), labels, scaled @ components.T


def _ordinary(labels: Indices) -> Indices:
    """A product is common, or is made in campaigns. A cluster that is neither may be a fault that recurs."""
    sizes = np.bincount(labels)
    in_a_row = np.bincount(labels[1:][labels[1:] == labels[:-1]], minlength=len(sizes))
    ordinary = (sizes >= FEWEST_PEERS) & ((sizes >= sizes.max() / 4) | (in_a_row >= 0.7 * sizes))
    return np.flatnonzero(ordinary | (sizes == sizes.max()))


def dtw_linkage(curves: list[Array]) -> Numbers:
    """The average linkage of batches, each samples × sensors, with all sensors warped together."""
    from dtaidistance import dtw_ndim

    with warnings.catch_warnings(action="ignore"):
        mean, scale = (of(np.concatenate(curves), axis=0) for of in (np.nanmean, np.nanstd))
        scaled = [np.nan_to_num((one - mean) / scale, posinf=0, neginf=0).astype(float, order="C") for one in curves]
    distances = dtw_ndim.distance_matrix(scaled, window=WARPED_POINTS // 5, compact=True, use_c=True, parallel=False)
    tree: Numbers = linkage(np.asarray(distances), "average")
    return tree
