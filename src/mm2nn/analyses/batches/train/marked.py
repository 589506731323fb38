"""Batches that were marked as normal form peer groups of their own, so that they widen no other."""

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage

from mm2nn.analyses.batches.runtime.norms import Norms
from mm2nn.analyses.batches.train.norms import FEWEST_TO_CENTRE, quantile
from mm2nn.ir.columns import Indices, Numbers

NOISE = 2.0  # standard deviations of each feature that count for nothing
ALIKE = 0.45  # two batches' distance, over the sum of theirs from the usual; for unrelated faults it is 0.7


def find_kinds(values: Numbers, groups: Indices, norms: Norms, *, are_declared: bool) -> list[Indices]:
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
    return [rows for rows in kinds if len(rows) >= FEWEST_TO_CENTRE]
