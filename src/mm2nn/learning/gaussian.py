"""The `gaussian` family: the mean of a Gaussian process, on inducing points where the rows are many."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from mm2nn.core.columns import Numbers
from mm2nn.core.estimators import Kernel
from mm2nn.core.expressions import Reference, call
from mm2nn.core.program import Define, Estimate, Step
from mm2nn.learning.evidence import Covariance, likeliest_covariance
from mm2nn.learning.plan import Trained
from mm2nn.learning.preparation import Preparation
from mm2nn.learning.rows import Rows, Trial
from mm2nn.learning.target import TargetScale

MOST_CENTRES, MOST_NUMBERS = 2_000, 100_000  # the latter: centres × features
MOST_ROWS, ROWS_AT_ONCE = 30_000, 2_000
JITTER = 1e-6
NOISE_FACTORS = (1.0, 4.0, 16.0)  # the likelihood takes related rows for independent ones, and so sees too little noise


@dataclass(frozen=True, eq=False)
class TrainedGaussian(Trained):
    centres: int


@dataclass(frozen=True, eq=False)
class GaussianPlan:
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
    trial: Trial, preparation: Preparation, random: np.random.Generator, *, logarithmic: bool = False
) -> GaussianPlan:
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
        GaussianPlan(covariance, covariance.noise * factor, logarithmic, held_out[:, [place]])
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
