"""The covariance of a Gaussian process, and its fit by marginal likelihood."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri

from mm2nn.core.columns import Indices, Numbers
from mm2nn.core.estimators import bells

BLOCK_ROWS, MOST_BLOCKS = 230, 8
STEPS = 25
LEAST_NOISE = 1e-5
ALIKE = 1.5  # the prior spread of the logarithms of one bell's widths


@dataclass(frozen=True, eq=False)
class Covariance:
    """The sum of a broad bell and a narrow one, each with a width for each feature, and noise."""

    logarithms: Numbers  # the noise; then for each bell its height and its inverse widths

    @classmethod
    def initial(cls, features: int) -> "Covariance":
        broad, narrow = (
            np.append(np.log(height), np.full(features, np.log(sharp / features) / 2))
            for height, sharp in ((1, 0.2), (0.1, 3))
        )
        return cls(np.concatenate([[np.log(0.1)], broad, narrow]))

    @property
    def noise(self) -> float:
        return float(np.exp(self.logarithms[0])) + LEAST_NOISE

    @property
    def bells(self) -> list[tuple[float, Numbers]]:
        return [(float(bell[0]), bell[1:]) for bell in np.exp(self.logarithms[1:]).reshape(2, -1)]

    def __call__(self, points: Numbers, centres: Numbers) -> Numbers:
        return np.asarray(sum(height * bells(points * sharp, centres * sharp) for height, sharp in self.bells))


def likeliest_covariance(x: Numbers, y: Numbers, random: np.random.Generator) -> Covariance:
    from scipy.optimize import minimize

    blocks, start = [(x[rows], y[rows]) for rows in _blocks(x, random)], Covariance.initial(x.shape[1]).logarithms
    rows = sum(len(block) for _, block in blocks)

    def cost(logarithms: Numbers) -> tuple[float, Numbers]:
        parts = [_surprise(Covariance(logarithms), *block) for block in blocks]
        surprise, slopes = (np.sum(each, axis=0) for each in zip(*parts, strict=True))
        away = (logarithms - start) / ALIKE
        return float(surprise + away @ away / 2) / rows, (slopes + away / ALIKE) / rows

    bounds = np.column_stack([start - 9, start + 5])
    found = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxfun": STEPS, "ftol": 1e-4})
    return Covariance(found.x)


def _blocks(x: Numbers, random: np.random.Generator) -> list[Indices]:
    """The cost is cubic in a block's rows. Neighbourhoods show the narrow bell, and one scattered block the broad."""
    shuffled = random.permutation(len(x))
    if len(x) <= 2 * BLOCK_ROWS:
        return [shuffled]
    blocks, rest = [shuffled[:BLOCK_ROWS]], shuffled[BLOCK_ROWS:]
    while len(rest) and len(blocks) < MOST_BLOCKS:
        nearest = np.argsort(((x[rest] - x[rest[0]]) ** 2).sum(axis=1), kind="stable")
        blocks.append(rest[nearest[:BLOCK_ROWS]])
        rest = rest[np.sort(nearest[BLOCK_ROWS:])]
    return blocks


def _surprise(covariance: Covariance, x: Numbers, y: Numbers) -> tuple[float, Numbers]:
    """The negative logarithm of the likelihood, and its slopes."""
    scaled = [x * sharp for _, sharp in covariance.bells]
    parts = [height * bells(z, z) for (height, _), z in zip(covariance.bells, scaled, strict=True)]
    matrix = parts[0] + parts[1]
    matrix.flat[:: len(x) + 1] += covariance.noise
    factor = dpotrf(matrix.T, lower=True, overwrite_a=True)[0]
    volume = np.log(factor.diagonal()).sum()
    inverse = dpotri(factor, lower=True, overwrite_c=True)[0].T
    inverse += np.triu(inverse, 1).T
    weights = inverse @ y
    inverse -= np.outer(weights, weights)
    slopes = [[inverse.trace() * (covariance.noise - LEAST_NOISE) / 2]]
    for part, z in zip(parts, scaled, strict=True):
        part *= inverse
        sums = part.sum(axis=1)
        slopes += [[sums.sum() / 2], 2 * ((z * (part @ z)).sum(axis=0) - sums @ z**2)]
    return float(y @ weights / 2 + volume), np.concatenate(slopes)
