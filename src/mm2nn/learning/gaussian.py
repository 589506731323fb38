"""The `gaussian` family: a Gaussian process's kernel and marginal likelihood, and its mean on inducing points."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.linalg.lapack import dpotrf, dpotri

from mm2nn.ir.columns import Indices, Numbers
from mm2nn.ir.estimators import Kernel, rbf_kernel
from mm2nn.ir.expressions import Reference, call
from mm2nn.ir.program import Define, Estimate, Step
from mm2nn.learning.plan import Trained
from mm2nn.learning.preparation import Preparation
from mm2nn.learning.rows import InnerFolds, Rows
from mm2nn.learning.target import TargetScale

BLOCK_ROWS, MOST_BLOCKS = 230, 8
STEPS = 25
LEAST_NOISE = 1e-5
ALIKE = 1.5  # the prior spread of the logarithms of one bell's widths
MOST_CENTRES, MOST_NUMBERS = 2_000, 100_000  # the latter: centres × features
MOST_ROWS, ROWS_AT_ONCE = 30_000, 2_000
JITTER = 1e-6
NOISE_FACTORS = (1.0, 4.0, 16.0)  # the likelihood takes related rows for independent ones, and so sees too little noise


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
        return np.asarray(sum(height * rbf_kernel(points * sharp, centres * sharp) for height, sharp in self.bells))


def likeliest_covariance(x: Numbers, y: Numbers, random: np.random.Generator) -> Covariance:
    """The kernel's length scales and noise that maximise the marginal likelihood, over blocks of rows."""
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
    parts = [height * rbf_kernel(z, z) for (height, _), z in zip(covariance.bells, scaled, strict=True)]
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


@dataclass(frozen=True, eq=False)
class TrainedGaussian(Trained):
    """A Gaussian process's posterior mean, on this many inducing points."""

    centres: int


@dataclass(frozen=True, eq=False)
class GaussianCandidate:
    """A kernel and a noise level, with the result of their trial."""

    covariance: Covariance
    noise: float
    logarithmic: bool
    held_out: Numbers
    name: str = "gaussian"

    def train(self, rows: Rows, preparation: Preparation, random: np.random.Generator) -> TrainedGaussian:
        rows, features = rows.sample(MOST_ROWS, random), preparation.features()
        scale, x = TargetScale.learn(rows, logarithmic=self.logarithmic), preparation.matrix(rows.table, features)
        posterior = _Posterior(self.covariance, *_merged(x, scale.encode(rows.targets)), random)
        centres, weights = posterior.centres, posterior.weights(self.noise)
        if self.logarithmic:
            sample = slice(None, None, len(x) // ROWS_AT_ONCE + 1)
            scale = scale.unbiased((self.covariance(x[sample], centres) @ weights)[:, None], rows.targets[sample])

        steps: list[Step] = []
        for number, (height, sharp) in enumerate(self.covariance.bells):
            names = tuple(f"gaussian.{number}.{place}" for place in range(len(features)))
            scaled = zip(names, features, sharp.tolist(), strict=True)
            steps += [Define(name, call("*", Reference(feature.name), factor)) for name, feature, factor in scaled]
            steps.append(Estimate((f"gaussian.{number}",), Kernel(centres * sharp, height * weights), names))
        estimate = Define(
            "gaussian.estimate", scale.decoded(call("+", Reference("gaussian.0"), Reference("gaussian.1")))
        )
        return TrainedGaussian(features, (*steps, estimate), estimate.gives, len(centres))


def tune_gaussian(
    trial: InnerFolds, preparation: Preparation, random: np.random.Generator, *, logarithmic: bool = False
) -> GaussianCandidate:
    """Each fold learns a covariance of its own, and the plan takes their mean."""
    scale, x = (
        TargetScale.learn(trial.rows, logarithmic=logarithmic),
        preparation.matrix(trial.rows.table, preparation.features()),
    )
    y, learned, estimates = scale.encode(trial.rows.targets), [], []
    for split in trial.splits:
        settings = _merged(x[split.train], y[split.train])
        covariance = likeliest_covariance(*settings, random)
        posterior = _Posterior(covariance, *settings, random)
        weights = np.column_stack([posterior.weights(covariance.noise * factor) for factor in NOISE_FACTORS])
        estimates.append(covariance(x[split.test], posterior.centres) @ weights)
        learned.append(covariance.logarithms)
    covariance, held_out = Covariance(np.mean(learned, axis=0)), scale.decode(np.concatenate(estimates))
    plans = [
        GaussianCandidate(covariance, covariance.noise * factor, logarithmic, held_out[:, [place]])
        for place, factor in enumerate(NOISE_FACTORS)
    ]
    return min(plans, key=lambda plan: trial.error(plan.held_out))


def _merged(x: Numbers, y: Numbers) -> tuple[Numbers, Numbers]:
    """Repeats of a setting count once, at their mean: they agree better than new settings will."""
    settings, setting, counts = np.unique(x, axis=0, return_inverse=True, return_counts=True)
    return settings, np.bincount(setting.ravel(), y[:, 0]) / counts


class _Posterior:
    def __init__(self, covariance: Covariance, x: Numbers, y: Numbers, random: np.random.Generator) -> None:
        most = min(MOST_CENTRES, max(MOST_NUMBERS // x.shape[1], 200))
        self.centres = x if len(x) <= most else x[random.choice(len(x), most, replace=False)]
        prior, identity = covariance(self.centres, self.centres), np.eye(len(self.centres))
        if self.centres is x:
            self._fit, self._penalty, self._target = prior, identity, y
            return
        self._fit, self._penalty, self._target = JITTER * prior[0, 0] ** 2 * identity, prior, np.zeros(most)
        for start in range(0, len(x), ROWS_AT_ONCE):
            cross = covariance(x[start : start + ROWS_AT_ONCE], self.centres)
            self._fit += cross.T @ cross
            self._target += y[start : start + ROWS_AT_ONCE] @ cross

    def weights(self, noise: float) -> Numbers:
        factor = cho_factor((self._fit + noise * self._penalty).T, overwrite_a=True, check_finite=False)
        return np.asarray(cho_solve(factor, self._target, check_finite=False))
