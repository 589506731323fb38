"""Partial least squares for many targets and folds at once, with every number of components on the way."""

from dataclasses import dataclass

import numpy as np

from mm2nn.ir.columns import Mask, Numbers

EXHAUSTED = 1e-27  # of a component's squared length, over that of the first


@dataclass(frozen=True, eq=False)
class Paths:
    """Each has a layer for each fit, and in that a row for each number of components."""

    weights: Numbers  # fits × components × features
    estimates: Numbers  # fits × components × rows, also for the rows that a fit did not know


def fit_pls(x: Numbers, y: Numbers, known: Mask, components: int, emphasis: Numbers | float = 1.0) -> Paths:
    """A fit for each row of `y`, on its `known` rows of `x`. `emphasis` scales the variance of each fit's features.

    This is NIPALS for one target. The scores are made orthogonal in place of deflating `x`, so all fits share it.
    """
    shares = known / known.sum(axis=1, keepdims=True)
    means = (y * shares).sum(axis=1, keepdims=True)
    residuals, first = (y - means) * known, None
    scores, axes = np.zeros((len(y), components, len(x))), np.zeros((len(y), components, x.shape[1]))
    loadings = np.zeros((len(y), components, 1))
    for k in range(components):
        axis = emphasis * (residuals @ x)
        score = axis @ x.T
        score -= (score * shares).sum(axis=1, keepdims=True)
        for _ in range(2):  # once is not enough where columns are nearly alike
            overlaps = (score * known)[:, None] @ scores[:, :k].mT
            score, axis = score - (overlaps @ scores[:, :k])[:, 0], axis - (overlaps @ axes[:, :k])[:, 0]
        size = (score * score * known).sum(axis=1, keepdims=True)
        first = size if first is None else first
        length = np.sqrt(np.where(size > EXHAUSTED * first, size, np.inf))
        scores[:, k], axes[:, k] = score / length, axis / length
        loadings[:, k] = (scores[:, k] * residuals).sum(axis=1, keepdims=True)
        residuals -= loadings[:, k] * scores[:, k] * known
    return Paths((axes * loadings).cumsum(axis=1), (scores * loadings).cumsum(axis=1) + means[:, None])


def principal_axes(x: Numbers, count: int, random: np.random.Generator) -> Numbers:
    """Features × axes, of a centred matrix, the longest first. By subspace iteration, which takes linear time."""
    axes = random.standard_normal((x.shape[1], min(count + 8, *x.shape)))
    for _ in range(3):
        axes = np.linalg.qr(x.T @ np.linalg.qr(x @ axes)[0])[0]
    return np.asarray(axes @ np.linalg.svd(x @ axes, full_matrices=False)[2][:count].T)
