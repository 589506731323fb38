"""The polynomial of a designed experiment as a learner."""

from dataclasses import dataclass, field
from functools import partial, reduce
from itertools import product

import numpy as np
import pandas as pd

from mm2nn.ir.columns import Numbers
from mm2nn.ir.estimators import Linear
from mm2nn.ir.expressions import Expression, Reference, call, sum_terms
from mm2nn.ir.program import Define, Estimate, Step
from mm2nn.learning.experiments.design import Design, Factor
from mm2nn.learning.experiments.regression import Regression
from mm2nn.learning.experiments.selection import Selection
from mm2nn.learning.plan import Trained
from mm2nn.learning.preparation import Feature, Preparation
from mm2nn.learning.rows import Rows


@dataclass(frozen=True, eq=False)
class Effects:
    """The chosen terms, which are fitted already."""

    design: Design
    table: pd.DataFrame  # the runs
    regression: Regression
    selection: Selection
    name: str = "effects"
    held_out: Numbers = field(default_factory=lambda: np.zeros((0, 1)))  # it competes with nothing

    def train(self, rows: Rows, preparation: Preparation, random: np.random.Generator) -> "TrainedEffects":
        factors, fitted = [self.design.factors[name] for name in preparation.inputs], self.regression
        coded = {
            factor.name: [Define(f"{factor.name}.coded.{k}", one) for k, one in enumerate(_coded(factor))]
            for factor in factors
        }
        parts = (one for term in fitted.terms for one in product(*(coded[name] for name in term)))
        columns = [Define(f"term.{k}", _multiply(own)) for k, own in enumerate(parts)]
        intercept, *weights = fitted.coefficients[: len(columns) + 1].tolist()
        total = Estimate(("surface",), Linear(np.array(weights), intercept), tuple(one.name for one in columns))
        steps: tuple[Step, ...] = (*(step for own in coded.values() for step in own), *columns, total)
        return TrainedEffects(tuple(one for factor in factors for one in _features(factor)), steps, total.gives, self)


@dataclass(frozen=True, eq=False)
class TrainedEffects(Trained):
    """The polynomial, with the analysis that it came from."""

    effects: Effects


def _features(factor: Factor) -> list[Feature]:
    return [Feature(factor.name, "level", level) for level in factor.levels] or [Feature(factor.name, "raw")]


def _coded(factor: Factor) -> list[Expression]:
    given = [Reference(feature.name) for feature in _features(factor)]
    if not factor.levels:
        return [call("/", call("-", given[0], factor.centre), factor.half_range)]
    return [
        sum_terms([call("*", flag, weight) for flag, weight in zip(given, weights, strict=True) if weight])
        for weights in factor.contrasts.T.tolist()
    ]


def _multiply(steps: tuple[Define, ...]) -> Expression:
    factors: list[Expression] = [Reference(step.name) for step in steps]
    return reduce(partial(call, "*"), factors)
