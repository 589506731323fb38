"""From shapes to clusters that new cycles can be assigned to, by Ward's method or a Kohonen map."""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward
from scipy.spatial.distance import cdist, pdist

from mm2nn.analyses.cycles.runtime.model import nearest
from mm2nn.analyses.cycles.train.ward import FEWEST, Hierarchy, build_hierarchy
from mm2nn.ir.columns import Indices, Mask, Numbers

SIDE, STEPS = 7, 8_000
REFINEMENTS = 10
WIDER = 1.5  # than the distance within which 99% of a cluster lies


@dataclass(frozen=True, eq=False)
class KohonenMap:
    """A self-organising map, with its nodes grouped into clusters."""

    nodes: Numbers  # a shape for each, row by row
    node_of: Indices  # each training shape's
    labels: Indices  # each training shape's cluster


def fit_kohonen_map(shapes: Numbers, clusters: int, seed: int) -> KohonenMap:
    """Trains a self-organising map, and clusters its nodes."""
    from minisom import MiniSom

    rates = {"sigma": 2.5, "sigma_decay_function": "linear_decay_to_one", "learning_rate": 0.3}
    som = MiniSom(SIDE, SIDE, shapes.shape[1], random_seed=seed, **rates)
    som.random_weights_init(shapes)
    som.train(shapes, STEPS, random_order=True)
    nodes = som.get_weights().reshape(SIDE * SIDE, -1)
    node_of = cdist(shapes, nodes).argmin(axis=1)
    # Each node stands in the merge for its own shapes, and at their mean: its neighbours have pulled it aside.
    used, own = np.unique(node_of, return_inverse=True)
    means = np.array([shapes[own == place].mean(axis=0) for place in range(len(used))])
    labels = fcluster(ward(pdist(means)), clusters, "maxclust") - 1 if len(used) > 1 else np.zeros(1, np.intp)
    return KohonenMap(nodes, node_of, labels[own])


@dataclass(frozen=True, eq=False)
class Clustering:
    """The clusters, and each training shape's place in them."""

    centres: Numbers  # the largest cluster first
    radii: Numbers
    labels: Indices
    distances: Numbers
    suggested: int
    agreement: float  # the adjusted Rand index between the two methods
    hierarchy: Hierarchy
    map: KohonenMap


def cluster_shapes(
    shapes: Numbers, count: int | None, method: str, seed: int, marked: Mask | None = None
) -> Clustering:
    """Clusters the shapes. With no `count`, the hierarchy suggests one."""
    from sklearn.metrics import adjusted_rand_score

    tree = build_hierarchy(shapes, np.random.default_rng(seed))
    sample, suggested = shapes[tree.rows].astype(np.float64), tree.suggested()
    by_ward = tree.cut(count) if count else suggested
    som = fit_kohonen_map(sample, int(by_ward.max()) + 1, seed)
    found = {"ward": _refine(shapes, sample, by_ward), "kohonen": _refine(shapes, sample, som.labels)}
    labels, distances = nearest(shapes, centres := with_marked(shapes, found[method], marked))
    radii = find_radii(labels, distances, len(centres))
    agreement = adjusted_rand_score(*(nearest(shapes, one)[0] for one in found.values()))
    return Clustering(centres, radii, labels, distances, int(suggested.max()) + 1, float(agreement), tree, som)


def find_centres(shapes: Numbers, count: int | None, method: str, seed: int) -> Numbers:
    """Those that `cluster_shapes` gives, without the work of the second method."""
    tree = build_hierarchy(shapes, np.random.default_rng(seed))
    sample, labels = shapes[tree.rows].astype(np.float64), tree.cut(count) if count else tree.suggested()
    if method == "kohonen":
        labels = fit_kohonen_map(sample, int(labels.max()) + 1, seed).labels
    return _refine(shapes, sample, labels)


def with_marked(shapes: Numbers, centres: Numbers, marked: Mask | None) -> Numbers:
    """Shapes that are marked as normal, and like each other but like no cluster, get one of their own."""
    if marked is None or not marked.any():
        return centres
    labels, distances = nearest(shapes, centres)
    radii = find_radii(labels[~marked], distances[~marked], len(centres))
    if len(unknown := shapes[marked & (distances > radii[labels])]) < FEWEST:
        return centres
    centre = np.median(unknown, axis=0)[None]
    alike = unknown[nearest(unknown, centre)[1] <= radii.max()]
    return np.vstack([centres, alike.mean(axis=0)]) if len(alike) >= FEWEST else centres


def find_radii(labels: Indices, distances: Numbers, count: int) -> Numbers:
    """A cluster of a few shapes lies closer around its centre than new ones will, so it gets the common reach."""
    reach = [_reach(distances[labels == label]) for label in range(count)]
    return np.asarray(WIDER * np.maximum(reach, max(float(np.quantile(distances, 0.9)), 1e-3)))


def _reach(distances: Numbers) -> float:
    """Strays among the training shapes must not widen it."""
    most, nearly_all = np.quantile(distances, [0.75, 0.99]) if len(distances) else (0, 0)
    return float(min(nearly_all, 2.5 * most))


def _refine(shapes: Numbers, sample: Numbers, labels: Indices) -> Numbers:
    """Each shape goes to the nearest centre, as a new one will, and the centres follow."""
    centres = np.array([sample[labels == label].mean(axis=0) for label in np.unique(labels[labels >= 0])])
    shapes = np.vstack([sample, shapes[:: len(shapes) // 50_000 + 1]]) if len(sample) < len(shapes) else sample
    for _ in range(REFINEMENTS):
        labels = nearest(shapes, centres)[0]
        centres = np.array([shapes[labels == label].mean(axis=0) for label in np.unique(labels)])
    return np.asarray(centres[np.argsort(-np.unique(labels, return_counts=True)[1], kind="stable")])
