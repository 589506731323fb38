"""The `gaussian` family: the mean of a Gaussian process, on inducing points."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from mm2nn.ir.columns import Numbers
from mm2nn.ir.estimators import Kernel, Linear
from mm2nn.ir.expressions import Reference, call, sum_terms
from mm2nn.ir.program import Define, Estimate, Step
from mm2nn.learning.covariance import QUICK, THOROUGH, USUAL, Covariance, likeliest_covariance
from mm2nn.learning.plan import Trained
from mm2nn.learning.preparation import Feature, Preparation
from mm2nn.learning.rows import InnerFolds, Rows
from mm2nn.learning.target import TargetScale

MOST_CENTRES, QUICK_CENTRES, MOST_NUMBERS = 2_000, 700, 100_000  # the last: centres × features
MOST_ROWS, ROWS_AT_ONCE = 30_000, 2_000
FREE_FROM_ROWS = 150
JITTER = 1e-6
NOISE_FACTORS = (1.0, 4.0, 16.0)  # the likelihood takes related rows for independent ones, and so sees too little noise


@dataclass(frozen=True, eq=False)
class TrainedGaussian(Trained):
    """A Gaussian process's posterior mean, on this many inducing points."""

    centres: int


@dataclass(frozen=True, eq=False)
class View:
    """The trial's rows as a Gaussian process sees them: as they are, or in logarithms, where a power law is a plane."""

    trial: InnerFolds
    preparation: Preparation
    in_logarithms: bool
    is_quick: bool  # coarser for many rows, whose finest detail a pupil could not copy anyway
    seed: int

    @property
    def most_centres(self) -> int:
        return QUICK_CENTRES if self.is_quick else MOST_CENTRES

    @property
    def features(self) -> tuple[Feature, ...]:
        return self.preparation.logarithmic_features() if self.in_logarithms else self.preparation.features()

    def scale(self, rows: Rows) -> TargetScale:
        return TargetScale.of_ratios(rows) if self.in_logarithms else TargetScale.learn(rows)

    def arrays(self, rows: Rows) -> tuple[Numbers, Numbers]:
        return self.preparation.matrix(rows.table, self.features), self.scale(rows).encode(rows.targets)

    @cached_property
    def covariance(self) -> Covariance:
        x, y = _merged(*self.arrays(self.trial.rows))
        effort = QUICK if self.is_quick else USUAL if len(x) <= QUICK_CENTRES else THOROUGH
        # With few rows, one view doubts what the other makes of them. Their blend does better than either.
        freedom = 1.0 if self.in_logarithms else min(len(x) / FREE_FROM_ROWS, 1) ** 0.5
        return likeliest_covariance(x, y, np.random.default_rng(self.seed), effort, freedom)

    @property
    def surprise(self) -> float:
        """In the metric's own unit, so that views compare."""
        scale, values = self.scale(self.trial.rows), self.trial.rows.targets
        stretch = 0 if scale.origin is None else np.log(values - scale.origin).mean()
        return float(self.covariance.surprise + np.log(scale.scale) + stretch)


@dataclass(frozen=True, eq=False)
class GaussianCandidate:
    """A view with its kernel, and a noise level, with the result of their trial."""

    view: View
    noise: float
    held_out: Numbers

    @property
    def name(self) -> str:
        return "smooth fit" + " on log scales" * self.view.in_logarithms

    def train(self, rows: Rows, preparation: Preparation, random: np.random.Generator) -> TrainedGaussian:
        rows, view = rows.sample(MOST_ROWS, random), self.view
        scale, (x, y), covariance = view.scale(rows), view.arrays(rows), view.covariance
        posterior = _Posterior(covariance, *_merged(x, y), view.most_centres, random)
        centres, weights = posterior.centres, posterior.weights(self.noise)
        if scale.origin is not None:
            sample = slice(None, None, len(x) // ROWS_AT_ONCE + 1)
            scale = scale.unbiased((covariance(x[sample], centres) @ weights)[:, None], rows.targets[sample])

        own, needs = "gaussian" + ".log" * view.in_logarithms, tuple(feature.name for feature in view.features)
        parts = [Estimate((f"{own}.plane",), Linear(covariance.plane * (weights @ centres), 0.0), needs)]
        steps = list[Step]()
        for number, (height, sharp) in enumerate(covariance.bells):
            names = tuple(f"{own}.{number}.{place}" for place in range(len(needs)))
            scaled = zip(names, needs, sharp.tolist(), strict=True)
            steps += [Define(name, call("*", Reference(need), factor)) for name, need, factor in scaled]
            parts.append(Estimate((f"{own}.{number}",), Kernel(centres * sharp, height * weights), names))
        estimate = Define(f"{own}.estimate", scale.decoded(sum_terms([Reference(part.gives[0]) for part in parts])))
        return TrainedGaussian(view.features, (*steps, *parts, estimate), estimate.gives, len(centres))


def tune_gaussian(view: View, random: np.random.Generator) -> GaussianCandidate:
    """With the noise level that does best on the held-out rows."""
    trial, covariance = view.trial, view.covariance
    (x, y), estimates = view.arrays(trial.rows), []
    for split in trial.splits:
        posterior = _Posterior(covariance, *_merged(x[split.train], y[split.train]), view.most_centres, random)
        weights = np.column_stack([posterior.weights(covariance.noise * factor) for factor in NOISE_FACTORS])
        estimates.append(covariance(x[split.test], posterior.centres) @ weights)
    held_out = view.scale(trial.rows).decode(np.concatenate(estimates))
    plans = [
        GaussianCandidate(view, covariance.noise * factor, held_out[:, [place]])
        for place, factor in enumerate(NOISE_FACTORS)
    ]
    return min(plans, key=lambda plan: trial.error(plan.held_out))


def _merged(x: Numbers, y: Numbers) -> tuple[Numbers, Numbers]:
    """Repeats of a setting count once, at their mean: they agree better than new settings will."""
    settings, setting, counts = np.unique(x, axis=0, return_inverse=True, return_counts=True)
    return settings, np.bincount(setting.ravel(), y[:, 0]) / counts


class _Posterior:
    def __init__(self, covariance: Covariance, x: Numbers, y: Numbers, most: int, random: np.random.Generator) -> None:
        most = min(most, max(MOST_NUMBERS // x.shape[1], 200))
        self.centres = x if len(x) <= most else x[random.choice(len(x), most, replace=False)]
        identity, quick = np.eye(len(self.centres)), covariance.enough_precision
        if self.centres is x:
            self._fit, self._penalty, self._target = covariance(x, x, quick), identity, y
            return
        prior = covariance(self.centres, self.centres)
        self._fit = JITTER * prior.diagonal().mean() ** 2 * identity
        self._penalty, self._target = prior, np.zeros(most)
        for start in range(0, len(x), ROWS_AT_ONCE):
            cross = covariance(x[start : start + ROWS_AT_ONCE], self.centres, quick)
            self._fit += cross.T @ cross
            self._target += y[start : start + ROWS_AT_ONCE] @ cross

    def weights(self, noise: float) -> Numbers:
        factor = cho_factor((self._fit + noise * self._penalty).T, overwrite_a=True, check_finite=False)
        return np.asarray(cho_solve(factor, self._target, check_finite=False))
