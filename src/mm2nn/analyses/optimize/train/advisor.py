"""Trains the models that a job needs, and sets up its search."""

from dataclasses import dataclass, replace
from typing import Any

import joblib
import numpy as np
import pandas as pd

from mm2nn.analyses.optimize.job import OptimizeJob
from mm2nn.analyses.optimize.plant import Plant
from mm2nn.analyses.optimize.space import Space
from mm2nn.analyses.optimize.train.search import Neighbours, Reach, Search
from mm2nn.data import Dataset
from mm2nn.ir.expressions import references
from mm2nn.ir.predictor import Predictor
from mm2nn.learning.experiments.recognition import at_set_points
from mm2nn.pipeline.fit import Fit
from mm2nn.pipeline.problem import FEWEST_ROWS, Problem
from mm2nn.pipeline.validation import Validation, fit_and_validate
from mm2nn.results.summary import Scores, Target
from mm2nn.transforms.obey_directions import implied_directions

SCATTER, TRIED_STARTS = 4_096, 2_000
HANDICAP = 3.0  # of a rival, whose folds lack far more runs than a design's, and which follows the best ones closely


@dataclass(frozen=True, eq=False)
class Advisor:
    """A search, with the validated models that it asks."""

    search: Search
    models: tuple[tuple[Fit, Validation], ...]
    declared: Space  # with every parameter that is not moved held
    relevant: frozenset[str]  # the variables that a model, a goal or a limit uses
    table: pd.DataFrame  # the training rows

    @property
    def directions(self) -> dict[str, dict[str, int]]:
        """By metric, 1 for each variable that it rises with and -1 for each that it falls with."""
        tasks = (fitted.task for fitted, _ in self.models)
        return {
            task.metric.name: {name: int(sign) for name, sign in implied_directions(task).items() if abs(sign) == 1}
            | dict(task.directions)
            for task in tasks
        }


def train_advisor(job: OptimizeJob, dataset: Dataset) -> Advisor:
    """Trains a model for each metric that the goals and limits name."""
    models = tuple(_train(job, one) for one in job.problems)
    used = {name for one in job.goals for name in references(one.quantity)}
    used |= set(job.specs)
    used |= {name for one in job.limits for name in references(one.condition)}
    used |= {name for fitted, _ in models for stage in (fitted, *fitted.upstream) for name in stage.preparation.inputs}
    used |= {need for step in job.formulas.reduced_to(used).steps for need in step.needs}

    if not used.isdisjoint(name for one in job.space.balanced.values() for name in references(one)):
        used |= set(job.space.balanced)

    table = _known(job, dataset, [fitted for fitted, _ in models])
    held = {**job.space.held, **{name: _typical(table[name]) for name in job.others}}
    axes = tuple(axis.within(table[axis.name]) or axis for axis in job.space.axes)
    neighbours = Neighbours(table, [*(axis.name for axis in axes), *(name for name in held if name in used)])
    if not models:  # formulas hold everywhere
        axes = job.space.axes
    space, predictors = replace(job.space, axes=axes, held=held), tuple(fitted.predictor for fitted, _ in models)
    deviations = {name: one for name, one in job.deviations.items() if name in used}
    plant = Plant(job.formulas, predictors, job.specs, deviations)
    tried = np.unique(space.points(table.iloc[:: len(table) // TRIED_STARTS + 1]), axis=0)
    starts = np.vstack([tried, space.scattered(SCATTER, np.random.default_rng(job.seed))])
    reach = Reach(table[at_set_points(table, (axis.name for axis in axes if models))])
    search = Search(plant, space, neighbours, reach, job.goals, job.limits, job.nominal, starts, job.seed)
    return Advisor(search, models, replace(job.space, held=held), frozenset(used), table)


def train_surrogates(job: OptimizeJob) -> dict[Target, Predictor]:
    """Those models alone, each under its metric and validated error."""
    found = {}
    for fitted, validation in (_train(job, one) for one in job.problems):
        metric, score = fitted.task.metric, validation.leading
        scores = Scores(r2=score.r2, rmse=score.rmse, **(score.confusion.scores() if metric.levels else {}))
        found[Target.of(metric.name, metric.unit, metric.levels, scores)] = fitted.predictor
    return found


def _train(job: OptimizeJob, problem: Problem) -> tuple[Fit, Validation]:
    """By the median error: further runs gather near the optimum, and the far corners of a design matter little."""

    def trained(one: Problem) -> tuple[Fit, Validation]:
        if (key := joblib.hash(given := (one.task, one.rows, one.schemes))) not in job.trained:
            job.trained[key] = fit_and_validate(*given)
        found: tuple[Fit, Validation] = job.trained[key]
        return found

    own = trained(problem)
    other = trained(rival) if (rival := job.rivals.get(problem.task.metric.name)) else own
    return other if np.median(other[1].planned.losses) < HANDICAP**2 * np.median(own[1].planned.losses) else own


def _known(job: OptimizeJob, dataset: Dataset, fits: list[Fit]) -> pd.DataFrame:
    """The rows that every model learned from, where there are enough of those."""
    places = [pd.MultiIndex.from_frame(one.origin) for one in (dataset, *(problem.dataset for problem in job.problems))]
    learned = np.array([places[0].isin(one) for one in places[1:] or places])
    rows = learned.all(axis=0) if learned.all(axis=0).sum() >= FEWEST_ROWS else learned.any(axis=0)
    table = dataset.table.iloc[np.flatnonzero(rows)]
    for one in (one for fitted in fits for one in fitted.outliers if one.name in table):
        table = table.assign(**{one.name: table[one.name].mask(one.side * table[one.name] >= one.side * one.limit)})
    return table


def _typical(values: "pd.Series[Any]") -> float | str:
    if values.dtype == "category":
        return str(next(iter(values.mode()), ""))
    return float(values.quantile(0.5, interpolation="nearest"))
