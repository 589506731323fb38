"""The lab's correction of a soft sensor: a bias update over several horizons, perhaps after a refit on a window."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import exp

import numpy as np

from mm2nn.data.splits import blocks
from mm2nn.ir.columns import Numbers
from mm2nn.ir.expressions import Constant, Expression, Reference, call, sum_terms
from mm2nn.ir.program import Define, Program, Stateful, Step
from mm2nn.ir.stateful import MOST_TICKS, NEVER, Residuals
from mm2nn.learning.cross_validation import cross_predict
from mm2nn.learning.dynamics.course import LEAST_PATIENCE, Log, usual_wait
from mm2nn.learning.dynamics.refit import Refit, Sums

HORIZONS = (0.3, 1, 3, 10, 30, 100)  # in the usual time between two lab values
WILD = 3.0  # ranges of the metric
LATEST = 5_000  # ticks, at which a value that is overdue is still taken
WORTH_SIGNED_WEIGHTS, WORTH_A_REFIT = 0.97, 0.9  # shares of the squared error
# Places of two horizons, the slowest first. Where both means stand far from the correction, the process has jumped.
# The quick pair tells a large jump soon. A slower one is steadier, and so tells what is left of it.
PAIRS = ((4, 5), (3, 4), (2, 3))
FAR = 2.5  # times their usual distance
WINDOWS, PENALTIES, REFIT_FROM = (4, 5), (0.03, 0.3), 60  # places of horizons; shares of a window; lab values
ONE, AGE, _REFITTED, CORRECTION = "lab.one", "lab.sums.0", "lab.refitted", "lab.correction"


@dataclass(frozen=True, eq=False)
class Reports:
    """The lab's values in the order of their samples."""

    clock: Numbers  # ticks
    residuals: Numbers
    regressors: Numbers  # a row for each that a refit may use

    @property
    def advance(self) -> Numbers:
        return np.diff(self.clock, prepend=self.clock[:1] - NEVER)


@dataclass(frozen=True)
class Correction:
    """A weighted sum of exponentially weighted means of the residuals. Each fades out when values stop coming."""

    residuals: Residuals
    spacing: float  # the usual ticks between two lab values
    weights: tuple[float, ...] = ()
    leeways: tuple[float, ...] = ()  # how far it may stand from each pair of means
    refit: Refit | None = None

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
    def is_autoregressive(self) -> bool:
        return min(self.weights, default=0) < 0

    def delayed(self, ticks: int) -> "Correction":
        """As if each value came so much later."""
        delay = min(self.residuals.delay + ticks, MOST_TICKS - 1)
        horizon = min(self.residuals.horizon + ticks, MOST_TICKS)
        return replace(self, residuals=replace(self.residuals, delay=delay, horizon=horizon))

    def __call__(self, reports: Reports) -> Numbers:
        """What is left of each residual, after a correction by those that were known by then."""
        return np.asarray(reports.residuals - self._run(reports, [CORRECTION])[0])

    def fit(self, reports: Reports) -> "Correction":
        """With a refit, if the reports have regressors and it gains much."""
        plain, x = self._weighed(reports), reports.regressors
        if not len(x) or len(reports.clock) < REFIT_FROM:
            return plain
        centres, scales = tuple(x.mean(axis=1).tolist()), tuple((one or 1.0) for one in x.std(axis=1).tolist())
        refits = (Refit(centres, scales, at, share * HORIZONS[at]) for at, share in product(WINDOWS, PENALTIES))
        return min(
            (plain, *(replace(self, refit=refit)._weighed(reports) for refit in refits)),
            key=lambda one: np.mean(one(reports) ** 2) * (1 if one.refit else WORTH_A_REFIT),
        )

    def steps(self, inputs: Sequence[str], regressors: Sequence[str]) -> list[Step]:
        """They give `CORRECTION` and `AGE`. `inputs` name all that `Residuals` takes but the factor."""

        def summing(name: str, factor: str, horizons: slice) -> Stateful:
            operator = replace(self.residuals, time_constants=self.residuals.time_constants[horizons])
            return Stateful(tuple(f"{name}.{place}" for place in range(operator.width)), operator, (*inputs, factor))

        steps: list[Step] = [Define(ONE, Constant(1.0)), plain := summing("lab.sums", ONE, slice(None))]
        sums = Sums.of(plain)
        more, refitted, sums = self.refit.steps(regressors, sums, summing) if self.refit else ([], Constant(0.0), sums)
        steps += [*more, Define(_REFITTED, refitted)]
        for name, total, weight, constant in zip(self._means, *sums, self.residuals.time_constants, strict=True):
            fading = exp(-min(max(4, 10 * self.spacing / constant), 20))  # the sum of weights at which it counts half
            steps.append(Define(name, call("/", total, call("+", weight, fading))))
        return [*steps, Define(CORRECTION, call("+", Reference(_REFITTED), self._bias()))] if self.weights else steps

    @property
    def _means(self) -> list[str]:
        return [f"lab.mean.{place}" for place in range(len(self.residuals.time_constants))]

    def _bias(self) -> Expression:
        means = list(map(Reference, self._means))
        bias = sum_terms([call("*", mean, weight) for mean, weight in zip(means, self.weights, strict=True)])
        for pair, leeway in zip(PAIRS, self.leeways, strict=True):
            low, high = (call(end, *(means[place] for place in pair)) for end in ("min", "max"))
            bias = call("min", call("max", bias, call("-", low, leeway)), call("+", high, leeway))
        return bias

    def _run(self, reports: Reports, names: Sequence[str]) -> Numbers:
        rows, regressors = len(reports.clock), {f"x{k}": x for k, x in enumerate(reports.regressors)}
        given = {"none": np.zeros(rows), "residuals": reports.residuals, "advance": reports.advance}
        program = Program((), tuple(self.steps(["none", "residuals", "none", "advance"], list(regressors))))
        found = program.run(given | regressors, rows)
        return np.array([np.broadcast_to(np.asarray(found[name]), rows) for name in names])

    def _weighed(self, reports: Reports) -> "Correction":
        """Weights of one sign make a bias filter. Signed ones, an autoregression, must do better on held-out rows."""
        refitted, *means = self._run(reports, [_REFITTED, *self._means])
        x, y, folds = np.column_stack(means), reports.residuals - refitted, blocks(np.arange(len(refitted)), 4)

        def error(fitter: Callable[[Numbers, Numbers], Numbers]) -> float:
            return float(((y - cross_predict(lambda s: x[s.test] @ fitter(x[s.train], y[s.train]), folds)) ** 2).mean())

        is_signed = len(y) > 200 and error(_autoregression) < WORTH_SIGNED_WEIGHTS * error(_bias_filter)
        weights = (_autoregression if is_signed else _bias_filter)(x, y)
        usual = (np.sqrt(np.mean((x[:, pair] - (x @ weights)[:, None]) ** 2)) for pair in PAIRS)
        return replace(self, weights=tuple(weights.tolist()), leeways=tuple(FAR * float(one) for one in usual))


def _bias_filter(x: Numbers, y: Numbers) -> Numbers:
    """The weights add up to 1 at most. They lean towards that, since a new drift may be larger than any so far."""
    from scipy.optimize import nnls

    pull = np.sqrt(3) * y.std()
    found = nnls(np.vstack([x, np.full(x.shape[1], pull)]), np.append(y, pull))[0]
    return np.asarray(found / max(found.sum(), 1))


def _autoregression(x: Numbers, y: Numbers) -> Numbers:
    return np.asarray(np.linalg.solve(x.T @ x + (y.var() or 1) * np.eye(x.shape[1]), x.T @ y), float)
