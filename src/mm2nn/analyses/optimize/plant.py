"""What the trained models expect of given settings, and how well that meets goals and limits."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from mm2nn.ir import batch_evaluator
from mm2nn.ir.columns import Column, Mask, Numbers, Texts
from mm2nn.ir.expressions import Call, Expression, Reference, call, evaluate, references
from mm2nn.ir.predictor import OK, STATUS, Metric, Predictor
from mm2nn.ir.program import Program
from mm2nn.pipeline.intervals import LEVEL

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

    def cost(self, values: Numbers) -> Numbers:
        return np.abs(values - self.target) if self.target is not None else -values if self.maximize else values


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

    def expect(self, settings: Mapping[str, Column], rows: int) -> "Outlook":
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

    def mean(self, quantity: Expression) -> Numbers:
        """Over the chances of the levels of the categories in it."""
        cases = self._cases(quantity, ends=False)
        return np.asarray(sum(chance * self._value(quantity, columns) for chance, columns in cases))

    def span(self, quantity: Expression) -> tuple[Numbers, Numbers]:
        """Its least and greatest value at the ends of the intervals of the metrics in it."""
        values = [self._value(quantity, columns) for _, columns in self._cases(quantity, ends=True)]
        return np.min(values, axis=0), np.max(values, axis=0)

    def shortfall(self, condition: Expression, *, nominal: bool) -> Numbers:
        """0 where it holds: for the prediction, or else over the whole interval and with a chance of 90%."""
        match condition:
            case Call("and", parts):
                return np.asarray(sum(self.shortfall(part, nominal=nominal) for part in parts))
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
        return np.nan_to_num(np.maximum(missing, 0), nan=UNDEFINED)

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
            return np.broadcast_to(np.asarray(evaluate(expression, columns)), self.rows)
