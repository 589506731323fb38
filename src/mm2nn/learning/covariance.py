"""A Gaussian process's kernel, and the one that makes some rows likeliest."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri

from mm2nn.ir.columns import Indices, Numbers
from mm2nn.ir.estimators import rbf_kernel

ONE_BLOCK_ROWS = 250
QUICK, USUAL, THOROUGH = (120, 4, 16), (150, 5, 25), (230, 8, 25)  # rows in a block, blocks, and steps of the search
USUAL_NOISE, LEAST_NOISE = 0.1, 1e-5
USUAL_PARTS = (0.3, 1.0), (0.5, 0.2), (0.1, 2.0)  # height and squared sharpness of the plane and the two bells
# Prior spreads of logarithms. The parts share most of a feature's relevance, so that few rows can tell it.
NOISE_SPREAD, HEIGHT_SPREAD, WIDTH_SPREAD, SHARED_SPREAD, OWN_SPREAD = 2.0, 1.5, 0.8, 1.0, 0.6
DROWNING = 1e-3  # noise over the heights of the bells
FARTHEST = 5.0  # in those spreads


@dataclass(frozen=True, eq=False)
class Covariance:
    """The sum of a plane, a broad bell and a narrow one, each with a sharpness for each feature; and noise."""

    noise: float
    parts: Numbers  # a row for each: its height, and then its sharpnesses
    surprise: float = 0.0  # the negative logarithm of the rows' likelihood, for each row

    @classmethod
    def initial(cls, features: int) -> "Covariance":
        return cls(
            USUAL_NOISE, np.array([[high, *[np.sqrt(sharp / features)] * features] for high, sharp in USUAL_PARTS])
        )

    @property
    def plane(self) -> Numbers:
        """The variance of the slope by each feature."""
        return np.asarray(self.parts[0, 0] * self.parts[0, 1:] ** 2)

    @property
    def bells(self) -> list[tuple[float, Numbers]]:
        return [(float(bell[0]), bell[1:]) for bell in self.parts[1:]]

    @property
    def enough_precision(self) -> type:
        """`exp` is four times as quick in float32, whose rounding is harmless where added noise drowns it."""
        return np.float32 if self.noise > DROWNING * self.parts[1:, 0].sum() else np.float64

    def __call__(self, points: Numbers, centres: Numbers, precision: type = np.float64) -> Numbers:
        total = (points * self.plane) @ centres.T
        for height, sharp in self.bells:
            total += height * rbf_kernel(points * sharp, centres * sharp, precision)
        return total


def likeliest_covariance(
    x: Numbers, y: Numbers, random: np.random.Generator, effort: tuple[int, int, int] = USUAL, freedom: float = 1.0
) -> Covariance:
    """The mode of the posterior of the kernel's heights, sharpnesses and noise, over blocks of rows.

    With less `freedom`, the features are held to be more alike in their relevance.
    """
    from scipy.optimize import minimize

    size, most, steps = effort
    blocks, usual = [(x[rows], y[rows]) for rows in _blocks(x, size, most, random)], Covariance.initial(x.shape[1])
    rows, width = sum(len(block) for _, block in blocks), x.shape[1]
    own, widths = (
        np.append(HEIGHT_SPREAD, np.full(width, freedom * OWN_SPREAD)),
        np.array([0, WIDTH_SPREAD, WIDTH_SPREAD]),
    )
    ends = np.cumsum([1, usual.parts.size, len(widths)])

    def covariance_at(departures: Numbers) -> Covariance:
        """Each departure is standard normal under the prior."""
        noise, of_own, of_widths, shared = np.split(departures, ends)
        logarithms = of_own.reshape(usual.parts.shape) * own
        logarithms[:, 1:] += (of_widths * widths)[:, None] + shared * freedom * SHARED_SPREAD
        return Covariance(USUAL_NOISE * np.exp(noise[0] * NOISE_SPREAD) + LEAST_NOISE, usual.parts * np.exp(logarithms))

    def cost(departures: Numbers) -> tuple[float, Numbers]:
        covariance = covariance_at(departures)
        surprise, by_noise, by_parts = map(sum, zip(*(_surprise(covariance, *block) for block in blocks), strict=True))
        by_sharps = np.asarray(by_parts)[:, 1:]
        slopes = [by_noise * NOISE_SPREAD], (by_parts * own).ravel(), by_sharps.sum(axis=1) * widths
        slope = np.concatenate([*slopes, by_sharps.sum(axis=0) * freedom * SHARED_SPREAD])
        return float(surprise + departures @ departures / 2) / rows, (slope + departures) / rows

    start, options = np.zeros(ends[-1] + width), {"maxfun": steps, "ftol": 2e-4}
    bounds = [(-FARTHEST, FARTHEST)] * len(start)
    found = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    likeliest = covariance_at(found.x)
    return Covariance(likeliest.noise, likeliest.parts, float(found.fun))


def _blocks(x: Numbers, size: int, most: int, random: np.random.Generator) -> list[Indices]:
    """The cost is cubic in a block's rows. Neighbourhoods show the narrow bell, and one scattered block the broad."""
    shuffled = random.permutation(len(x))
    if len(x) <= ONE_BLOCK_ROWS:
        return [shuffled]
    blocks, rest = [shuffled[:size]], shuffled[size:]
    while len(rest) and len(blocks) < most:
        nearest = np.argsort(((x[rest] - x[rest[0]]) ** 2).sum(axis=1), kind="stable")
        blocks.append(rest[nearest[:size]])
        rest = rest[np.sort(nearest[size:])]
    return blocks


def _surprise(covariance: Covariance, x: Numbers, y: Numbers) -> tuple[float, float, Numbers]:
    """The negative logarithm of the likelihood, and its slopes by the logarithms of the noise and the parts."""
    scaled = [x * sharp for _, sharp in covariance.bells]
    heights = covariance.parts[1:, 0].tolist()
    bells = [height * rbf_kernel(z, z, covariance.enough_precision) for height, z in zip(heights, scaled, strict=True)]
    matrix = (x * covariance.plane) @ x.T
    matrix += bells[0] + bells[1]
    matrix.flat[:: len(x) + 1] += covariance.noise
    factor = dpotrf(matrix.T, lower=True, overwrite_a=True)[0]
    volume = np.log(factor.diagonal()).sum()
    half = dpotri(factor, lower=True, overwrite_c=True)[0]
    inverse = half + half.T
    inverse.flat[:: len(x) + 1] /= 2
    weights = inverse @ y
    inverse -= np.outer(weights, weights)
    by_plane = covariance.plane * (x * (inverse @ x)).sum(axis=0)
    slopes = [np.append(by_plane.sum() / 2, by_plane)]
    for bell, z in zip(bells, scaled, strict=True):
        weighted = (bell * inverse) @ np.column_stack([z, np.ones(len(z))])
        sums = weighted[:, -1]
        slopes.append(np.append(sums.sum() / 2, 2 * ((z * weighted[:, :-1]).sum(axis=0) - sums @ z**2)))
    return float(y @ weights / 2 + volume), inverse.trace() * (covariance.noise - LEAST_NOISE) / 2, np.array(slopes)
