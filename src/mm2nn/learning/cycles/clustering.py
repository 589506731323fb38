"""From shapes to clusters that new cycles can be assigned to."""

from dataclasses import dataclass

import numpy as np

from mm2nn.core.columns import Indices, Numbers
from mm2nn.learning.cycles.kohonen import Map, kohonen
from mm2nn.learning.cycles.ward import Hierarchy, hierarchy
from mm2nn.scoring.cycles.model import nearest

REFINEMENTS = 10
WIDER = 1.5  # than the distance within which 99% of a cluster lies


@dataclass(frozen=True, eq=False)
class Clustering:
    centres: Numbers  # the largest cluster first
    radii: Numbers
    labels: Indices
    distances: Numbers
    suggested: int
    agreement: float  # the adjusted Rand index between the two methods
    hierarchy: Hierarchy
    map: Map


def clustered(shapes: Numbers, count: int | None, method: str, seed: int) -> Clustering:
    from sklearn.metrics import adjusted_rand_score

    tree = hierarchy(shapes, np.random.default_rng(seed))
    sample, suggested = shapes[tree.rows].astype(np.float64), tree.suggested()
    by_ward = tree.cut(count) if count else suggested
    som = kohonen(sample, int(by_ward.max()) + 1, seed)
    found = {"ward": _refined(shapes, sample, by_ward), "kohonen": _refined(shapes, sample, som.labels)}
    centres = found[method]
    labels, distances = nearest(shapes, centres)
    reach = [_reach(distances[labels == label]) for label in range(len(centres))]
    # A cluster of a few shapes lies closer around its centre than new ones will.
    radii = WIDER * np.maximum(reach, max(float(np.quantile(distances, 0.9)), 1e-3))
    agreement = adjusted_rand_score(*(nearest(shapes, one)[0] for one in found.values()))
    return Clustering(centres, radii, labels, distances, int(suggested.max()) + 1, float(agreement), tree, som)


def _reach(distances: Numbers) -> float:
    """Strays among the training shapes must not widen it."""
    most, nearly_all = np.quantile(distances, [0.75, 0.99]) if len(distances) else (0, 0)
    return float(min(nearly_all, 2.5 * most))


def _refined(shapes: Numbers, sample: Numbers, labels: Indices) -> Numbers:
    """Each shape goes to the nearest centre, as a new one will, and the centres follow."""
    centres = np.array([sample[labels == label].mean(axis=0) for label in np.unique(labels[labels >= 0])])
    shapes = np.vstack([sample, shapes[:: len(shapes) // 50_000 + 1]]) if len(sample) < len(shapes) else sample
    for _ in range(REFINEMENTS):
        labels = nearest(shapes, centres)[0]
        centres = np.array([shapes[labels == label].mean(axis=0) for label in np.unique(labels)])
    return np.asarray(centres[np.argsort(-np.unique(labels, return_counts=True)[1], kind="stable")])
