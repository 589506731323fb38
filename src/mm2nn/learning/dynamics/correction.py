"""The bias update: the residuals that the lab has reported, averaged over several horizons, correct the model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import exp

import numpy as np

from mm2nn.data.splits import blocks
from mm2nn.ir.columns import Numbers
from mm2nn.ir.expressions import Expression, Reference, call, sum_terms
from mm2nn.ir.stateful import MOST_TICKS, NEVER, Residuals
from mm2nn.learning.cross_validation import cross_predict
from mm2nn.learning.dynamics.course import LEAST_PATIENCE, Log, usual_wait

HORIZONS = (0.3, 1, 3, 10, 30, 100)  # in the usual time between two lab values
WILD = 3.0  # ranges of the metric
LATEST = 5_000  # ticks, at which a value that is overdue is still taken
WORTH_SIGNED_WEIGHTS = 0.97
RECENT = (2, 3)  # places of two horizons. Where both means stand far from the correction, the process has jumped.
FAR = 2.5  # times their usual distance


@dataclass(frozen=True)
class Correction:
    """A weighted sum of exponentially weighted means of the residuals. Each fades out when values stop coming."""

    residuals: Residuals
    spacing: float  # the usual ticks between two lab values
    weights: tuple[float, ...] = ()
    leeway: float = 0.0  # how far it may stand from the recent means

    @classmethod
    def unfitted(cls, log: Log, clock: Numbers, values: Numbers) -> "Correction":
        """For lab values at these ticks."""
        waits, delay = np.diff(clock), log.reported_after
        waits = waits[(waits > 0) & (waits < NEVER)]
        spacing = float(np.median(waits)) if len(waits) else 1.0
        horizon = min(delay + int(np.clip(max(3 * delay, 3 * spacing), 100, LATEST)), MOST_TICKS)
        constants = (
            *(spacing * one for one in HORIZONS),
            *(one * delay for one in (10, 100) if one * delay > 300 * spacing),
        )
        patience = min(max(usual_wait(log.clock), LEAST_PATIENCE), horizon)
        return cls(Residuals(constants, delay, horizon, patience, WILD * float(np.ptp(values))), spacing)

    @property
    def fading(self) -> Numbers:
        """For each mean, the sum of weights at which it counts half."""
        return np.array([exp(-min(max(4, 10 * self.spacing / one), 20)) for one in self.residuals.time_constants])

    @property
    def is_autoregressive(self) -> bool:
        return min(self.weights, default=0) < 0

    def delayed(self, ticks: int) -> "Correction":
        """As if each value came so much later."""
        delay, horizon = (
            min(one + ticks, MOST_TICKS - k) for k, one in ((1, self.residuals.delay), (0, self.residuals.horizon))
        )
        return replace(self, residuals=replace(self.residuals, delay=delay, horizon=horizon))

    def means(self, clock: Numbers, residuals: Numbers) -> Numbers:
        """For each lab value, the means of those before it that were known by then."""
        sums, weights = np.hsplit(summed_residuals(self.residuals, clock, residuals)[:, 1:], 2)
        return np.asarray(sums / (weights + self.fading))

    def __call__(self, clock: Numbers, residuals: Numbers) -> Numbers:
        """What is left of the residuals."""
        means = self.means(clock, residuals)
        low, high = np.sort(means[:, RECENT]).T
        return np.asarray(residuals - np.clip(means @ self.weights, low - self.leeway, high + self.leeway))

    def fit(self, clock: Numbers, residuals: Numbers) -> "Correction":
        """Weights of one sign make a bias filter. Signed ones, an autoregression, must do better on held-out rows."""
        x, folds = self.means(clock, residuals), blocks(np.arange(len(residuals)), 4)

        def error(fitter: Callable[[Numbers, Numbers], Numbers]) -> float:
            guesses = cross_predict(lambda s: x[s.test] @ fitter(x[s.train], residuals[s.train]), folds)
            return float(((residuals - guesses) ** 2).mean())

        is_signed = len(residuals) > 200 and error(_autoregression) < WORTH_SIGNED_WEIGHTS * error(_bias_filter)
        weights = (_autoregression if is_signed else _bias_filter)(x, residuals)
        usual = np.sqrt(np.mean((x[:, RECENT] - (x @ weights)[:, None]) ** 2))
        return replace(self, weights=tuple(weights.tolist()), leeway=FAR * float(usual))

    def expression(self, outputs: tuple[str, ...]) -> Expression:
        """The correction, from the names of the outputs of `residuals`."""
        count, named = len(self.weights), list(map(Reference, outputs[1:]))
        parts = zip(named[:count], named[count:], self.fading.tolist(), strict=True)
        means = [call("/", total, call("+", weight, fading)) for total, weight, fading in parts]
        usual = sum_terms([call("*", mean, weight) for mean, weight in zip(means, self.weights, strict=True)])
        low, high = (call(end, *(means[place] for place in RECENT)) for end in ("min", "max"))
        return call("min", call("max", usual, call("-", low, self.leeway)), call("+", high, self.leeway))


def summed_residuals(operator: Residuals, clock: Numbers, residuals: Numbers) -> Numbers:
    """The operator's outputs at each of the rows that have a residual."""
    zeros = np.zeros(len(residuals))
    return operator.run(operator.initial(), zeros, residuals, zeros, np.diff(clock, prepend=clock[:1] - NEVER))


def _bias_filter(x: Numbers, y: Numbers) -> Numbers:
    """The weights add up to 1 at most. They lean towards that, since a new drift may be larger than any so far."""
    from scipy.optimize import nnls

    pull = np.sqrt(3) * y.std()
    found = nnls(np.vstack([x, np.full(x.shape[1], pull)]), np.append(y, pull))[0]
    return np.asarray(found / max(found.sum(), 1))


def _autoregression(x: Numbers, y: Numbers) -> Numbers:
    return np.asarray(np.linalg.solve(x.T @ x + (y.var() or 1) * np.eye(x.shape[1]), x.T @ y), float)
