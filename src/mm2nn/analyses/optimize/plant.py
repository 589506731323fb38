"""What the trained models expect of given settings, and how well that meets goals and limits."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from scipy.special import log_ndtr, logsumexp, ndtr, ndtri, ndtri_exp
from scipy.stats import qmc

from mm2nn.analyses.optimize.space import Space
from mm2nn.ir import batch_evaluator
from mm2nn.ir.columns import Column, Mask, Numbers, Texts, take_rows
from mm2nn.ir.expressions import Call, Expression, Reference, call, evaluate, references
from mm2nn.ir.predictor import OK, STATUS, Metric, Predictor
from mm2nn.ir.program import Program
from mm2nn.language.formulas.compiler import YIELD
from mm2nn.pipeline.conformance import DEVIATIONS, Spec
from mm2nn.pipeline.intervals import LEVEL

DRAWS, ROUNDING = 24, 1e-9
UNDEFINED = 1e3  # the shortfall of a limit that can't be worked out
_AT_MOST, _AT_LEAST = ("lessThan", "lessOrEqual"), ("greaterThan", "greaterOrEqual")


@dataclass(frozen=True)
class Goal:
    """A quantity to minimise or maximise."""

    text: str
    quantity: Expression
    unit: str = ""
    maximize: bool = False
    target: float | None = None


@dataclass(frozen=True)
class Limit:
    """A constraint that the settings must meet."""

    text: str
    condition: Expression


@dataclass(frozen=True)
class Plant:
    """The formulas and trained models that lead from settings to metrics."""

    formulas: Program  # of the variables that are computed
    predictors: tuple[Predictor, ...] = ()
    specs: Mapping[str, Spec] = field(default_factory=dict)
    tolerances: Mapping[str, float] = field(default_factory=dict)  # as standard deviations, by setting
    draws: int = DRAWS

    def expect(self, settings: Mapping[str, Column], rows: int) -> "Outlook":
        """At the settings as they stand and, if some scatter, at draws around them."""
        outlook = self._at(settings, rows)
        if not self.tolerances:
            return outlook
        repeated = {
            name: take_rows(one, np.tile(np.arange(rows), len(self._normals))) for name, one in settings.items()
        }
        for (name, deviation), normals in zip(self.tolerances.items(), self._normals.T, strict=True):
            repeated[name] = np.asarray(repeated[name]) + deviation * normals.repeat(rows)
        return replace(outlook, scattered=self._at(repeated, rows * len(self._normals)))

    @cached_property
    def _normals(self) -> Numbers:
        """Even and mirrored, with just the moments of independent normal variables."""
        count = len(self.tolerances)
        half = ndtri(qmc.LatinHypercube(count, scramble=False, rng=0).random(max(self.draws // 2, 2 * count)))
        both = np.vstack([half, -half] if count > 1 else [ndtri((np.arange(self.draws)[:, None] + 0.5) / self.draws)])
        return np.asarray(both @ np.linalg.inv(np.linalg.cholesky(both.T @ both / len(both))).T)

    def _at(self, settings: Mapping[str, Column], rows: int) -> "Outlook":
        columns, is_ok = dict(settings), np.ones(rows, bool)
        for predictor in self.predictors:
            steps = tuple(step for step in predictor.program.steps if settings.keys().isdisjoint(step.gives))
            found = batch_evaluator.run(Program((), steps).reduced_to(predictor.outputs), settings, rows)
            is_ok &= np.asarray(evaluate(call("equal", Reference(STATUS), OK), found)) == 1
            metric = predictor.metric
            own = (metric.predicted, *(metric.probabilities or metric.bounds))
            columns |= {f"{metric.name}/{name}": found[name] for name in own} | {metric.name: found[metric.predicted]}
        return Outlook(self, self.formulas.run(columns, rows), rows, is_ok)


@dataclass(frozen=True)
class Outlook:
    """The predictions for some rows of settings."""

    plant: Plant
    columns: Mapping[str, Column]
    rows: int
    is_ok: Mask  # the status, by every model
    scattered: "Outlook | None" = None  # all rows again for each draw

    def drawn(self, values: Mapping[str, Numbers], draws: int) -> "Outlook":
        """All rows again for each draw, in which some metrics and their intervals are moved to these values."""
        rows = np.tile(np.arange(self.rows), draws)
        columns = {name: take_rows(column, rows) for name, column in self.columns.items()}
        for metric in (one.metric for one in self.plant.predictors if one.metric.name in values):
            shift = values[metric.name].ravel() - np.asarray(columns[metric.name])
            for name in (metric.name, *(f"{metric.name}/{end}" for end in metric.bounds)):
                columns[name] = np.asarray(columns[name]) + shift
        return Outlook(self.plant, self.plant.formulas.run(columns, len(rows)), len(rows), self.is_ok[rows])

    def cost(self, goal: Goal) -> Numbers:
        """What the search minimises. The yield counts as a sigma level, which goes on rising near 100%."""
        if goal.maximize and goal.quantity == Reference(YIELD):
            return self._cost_of_scrap()
        values = self.mean(goal.quantity)
        if goal.target is not None:
            return np.sqrt((values - goal.target) ** 2 + self.transmitted(goal.quantity))
        return -values if goal.maximize else values

    def transmitted(self, quantity: Expression) -> Numbers:
        """The variance that the tolerances give it."""
        if not self.scattered or YIELD in references(quantity):
            return np.zeros(self.rows)
        return np.asarray(self.scattered.mean(quantity).reshape(-1, self.rows).var(axis=0))

    def deviation(self, quantity: Expression) -> Numbers:
        """Its standard deviation from part to part."""
        low, high = self.span(quantity)
        return np.asarray((high - low) / (2 * DEVIATIONS))

    def margins(self, name: str) -> Numbers:
        """For each limit of its spec, how many standard deviations a metric's mean lies within it."""
        mean, deviation = self.mean(Reference(name)), self.deviation(Reference(name))
        deviation = np.maximum(deviation, 1e-9 * np.abs(mean) + 1e-100)
        sides = zip((1, -1), self.plant.specs[name], strict=True)
        return np.array([side * (mean - limit) / deviation for side, limit in sides if limit is not None])

    @cached_property
    def _all_margins(self) -> list[Numbers]:
        return list(map(self.margins, self.plant.specs))

    def _cost_of_scrap(self) -> Numbers:
        """Where a mean is out of spec, more scatter would give more good parts; there only its distance counts."""
        log_scrap = logsumexp(log_ndtr(-np.vstack(self._all_margins)), axis=0)
        steady = replace(self, scattered=None)
        outside = np.maximum(-np.vstack(steady._all_margins), 0).sum(axis=0)
        return np.asarray(np.where(outside > 0, 3 + np.log1p(outside), ndtri_exp(np.clip(log_scrap, -1e12, -0.002))))

    def mean(self, quantity: Expression) -> Numbers:
        """Over the scatter of the settings, and the chances of the levels of the categories in it."""
        if self.scattered and YIELD not in references(quantity):
            return np.asarray(self.scattered.mean(quantity).reshape(-1, self.rows).mean(axis=0))
        cases = self._cases(quantity, ends=False)
        return np.asarray(sum(chance * self._value(quantity, columns) for chance, columns in cases))

    def span(self, quantity: Expression) -> tuple[Numbers, Numbers]:
        """Its least and greatest value at the ends of the intervals of the metrics in it, widened by the scatter."""
        if self.scattered and YIELD not in references(quantity):
            mean, added = self.mean(quantity), DEVIATIONS**2 * self.transmitted(quantity)
            low, high = (end.reshape(-1, self.rows).mean(axis=0) - mean for end in self.scattered.span(quantity))
            return mean - np.sqrt(low**2 + added), mean + np.sqrt(high**2 + added)
        values = [self._value(quantity, columns) for _, columns in self._cases(quantity, ends=True)]
        return np.min(values, axis=0), np.max(values, axis=0)

    def shortfall(self, condition: Expression, *, nominal: bool) -> Numbers:
        """0 where it holds: for the prediction, or else over the whole interval and with a chance of 90%."""
        match condition:
            case Call("and", parts):
                return np.asarray(sum(self.shortfall(part, nominal=nominal) for part in parts))
            case _ if self.scattered and not self._is_outcome(condition):
                return replace(self, scattered=None).shortfall(condition, nominal=nominal)
            case Call("equal", (left, right)) if not self._metrics(condition) and not self._is_text(left):
                ends = self._value(left, self.columns), self._value(right, self.columns)
                missing = np.abs(ends[0] - ends[1]) / (np.abs(ends).sum(axis=0) + 1e-300) - ROUNDING
            case _ if any(metric.levels for metric in self._metrics(condition)):
                missing = 1 - self._value(condition, self.columns) if nominal else LEVEL - self.mean(condition)
            case Call("or", parts):
                return np.asarray(np.min([self.shortfall(part, nominal=nominal) for part in parts], axis=0))
            case Call(function, (left, right)) if function in (*_AT_MOST, *_AT_LEAST):
                excess = call("-", *((left, right) if function in _AT_MOST else (right, left)))
                worst = self.mean(excess) if nominal else self.span(excess)[1]
                size = np.abs(self.mean(left)) + np.abs(self.mean(right)) + np.abs(worst) + 1e-300
                missing = worst / size + 1e-9 * ((worst == 0) & function.endswith("Than"))
            case _:
                missing = 1 - (self.mean(condition) if nominal else self.span(condition)[0])
        return np.asarray(np.nan_to_num(np.maximum(missing, 0), nan=UNDEFINED))

    def _is_outcome(self, expression: Expression) -> bool:
        return bool(self._metrics(expression)) or not {YIELD, *self.plant.specs}.isdisjoint(references(expression))

    def _is_text(self, expression: Expression) -> bool:
        return isinstance(evaluate(expression, self._with_yield(expression, self.columns)), Texts)

    def _with_yield(self, expression: Expression, columns: Mapping[str, Column]) -> Mapping[str, Column]:
        if YIELD not in references(expression):
            return columns
        return {**columns, YIELD: np.prod([1 - ndtr(-own).sum(axis=0) for own in self._all_margins], axis=0)}

    def _metrics(self, expression: Expression) -> list[Metric]:
        used = set(references(expression))
        used.update(need for step in self.plant.formulas.reduced_to(used).steps for need in step.needs)
        return [predictor.metric for predictor in self.plant.predictors if predictor.metric.name in used]

    def _cases(self, expression: Expression, *, ends: bool) -> Iterator[tuple[Any, Mapping[str, Column]]]:
        def outcomes(metric: Metric) -> Sequence[tuple[Any, dict[str, Column]]]:
            if ends and not metric.levels:
                return [(1, {metric.name: self.columns[f"{metric.name}/{end}"]}) for end in metric.bounds]
            if ends or not metric.levels:
                return [(1, {})]
            return [
                (self.columns[f"{metric.name}/{chance}"], {metric.name: Texts(np.zeros((), np.intp), (level,))})
                for level, chance in zip(metric.levels, metric.probabilities, strict=True)
            ]

        formulas = self.plant.formulas.reduced_to(references(expression))
        for case in product(*map(outcomes, self._metrics(expression))):
            columns, chance = dict(self.columns), 1
            for share, values in case:
                columns, chance = columns | values, chance * share
            yield chance, formulas.run(columns, self.rows)

    def _value(self, expression: Expression, columns: Mapping[str, Column]) -> Numbers:
        with np.errstate(all="ignore"):
            return np.broadcast_to(np.asarray(evaluate(expression, self._with_yield(expression, columns))), self.rows)


def allowed(space: Space, formulas: Program, limits: Sequence[Limit], points: Numbers) -> Mask:
    """Which points meet limits that need no prediction."""
    plant = Plant(formulas.reduced_to(name for limit in limits for name in references(limit.condition)))
    outlook = plant.expect(space.settings(points), len(points))
    misses = (outlook.shortfall(one.condition, nominal=True) for one in limits)
    return np.asarray(sum(misses, np.zeros(len(points))) == 0)
