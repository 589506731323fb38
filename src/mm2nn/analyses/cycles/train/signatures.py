"""A cluster is named in the model file by its shape, written as a word, so the name outlives any numbering."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.preprocessing import minmax_scale

from mm2nn.analyses.cycles.job import Naming
from mm2nn.analyses.cycles.runtime.model import Cluster
from mm2nn.analyses.cycles.train.clustering import Clustering
from mm2nn.analyses.cycles.train.sizes import Limits
from mm2nn.ir.columns import Numbers
from mm2nn.signals.resampling import standardise

LETTERS = 40
SAME_SHAPE = 0.35  # root mean square difference of standardised shapes


def signature(centre: Numbers) -> str:
    """From a for the lowest value to z for the highest."""
    steps = np.rint(25 * minmax_scale(_outline(centre, LETTERS))).astype(int)
    return "".join(chr(ord("a") + step) for step in steps)


def name_clusters(names: Sequence[Naming], clustering: Clustering, limits: Sequence[Limits]) -> tuple[Cluster, ...]:
    """A cluster that the model does not name has its number."""
    found, clusters = match_signatures(names, clustering.centres), []
    for k, (centre, radius) in enumerate(zip(clustering.centres.tolist(), clustering.radii.tolist(), strict=True)):
        own = found.get(k, Naming(str(k + 1), "", bad=False))
        share = float(np.mean(clustering.labels == k))
        clusters.append(Cluster(own.name, tuple(centre), radius, share, own.bad, limits[k]))
    return tuple(clusters)


def match_signatures(names: Sequence[Naming], centres: Numbers) -> dict[int, Naming]:
    """By cluster. A name whose shape no cluster has is left out."""

    def difference(naming: Naming, centre: Numbers) -> float:
        written = standardise(np.array([ord(letter) for letter in naming.signature], float))
        return min(
            float(np.sqrt(((written - standardise(_outline(centre, len(written)))) ** 2).mean())), 2 * SAME_SHAPE
        )

    costs = np.array([[difference(naming, centre) for centre in centres] for naming in names]).reshape(
        len(names), len(centres)
    )
    pairs = zip(*linear_sum_assignment(costs), strict=True)
    return {int(cluster): names[place] for place, cluster in pairs if costs[place, cluster] <= SAME_SHAPE}


def _outline(centre: Numbers, length: int) -> Numbers:
    fine = np.interp(np.linspace(0, 1, 10 * length), np.linspace(0, 1, len(centre)), centre)
    return np.asarray(fine.reshape(length, 10).mean(axis=1))
