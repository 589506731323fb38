"""A task with its rows and validation folds."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mm2nn.common.errors import InputError
from mm2nn.common.text import counted, listed, literal
from mm2nn.data import Dataset
from mm2nn.data.files import natural_key
from mm2nn.data.splits import Split
from mm2nn.ir.columns import level_key
from mm2nn.ir.predictor import Metric
from mm2nn.learning.experiments.recognition import FEWEST_RUNS, MOST_RUNS, at_set_points
from mm2nn.learning.rows import Rows
from mm2nn.pipeline.designs import as_experiment
from mm2nn.pipeline.schemes import Scheme, outer_splits, validation_groups
from mm2nn.transforms.search_state import Task

FEWEST_ROWS = 12
ROWS_PER_CLASS = 4
MANY_COLUMNS = 100
MOST_LEVELS, MOST_CLASSES = 2_000, 50  # of an input; of the metric


@dataclass(frozen=True, eq=False)
class Problem:
    """All that a validated fit needs."""

    task: Task
    dataset: Dataset  # only the rows that have the metric
    rows: Rows
    schemes: dict[Scheme, list[Split]]
    caveat: str  # on what the validation can show


def make_problem(task: Task, dataset: Dataset, *, validated: bool = True) -> Problem:
    """Raises InputError where the rows can't support the task. One that is not `validated` takes any few rows."""
    name = task.metric.name
    dataset = _with_metric(dataset, name)
    if dataset.table.shape[1] > MANY_COLUMNS:  # a copy has its numbers in one array, whose rows are taken at once
        dataset = replace(dataset, table=dataset.table.copy())
    table = dataset.table
    experiment = as_experiment(task, dataset) if len(table) >= FEWEST_RUNS else None
    if validated and len(table) < FEWEST_ROWS and not experiment:
        raise InputError(
            f"{name} has a value in {counted(len(table), 'row')}; training and validating need at least {FEWEST_ROWS}, "
            f"or {FEWEST_RUNS} runs of a designed experiment with no `using` and no stated direction"
        )
    if validated and table[name].nunique() == 1:
        raise InputError(f"{name} is {table[name].iloc[0]} in every row, so there is nothing to predict")
    for given, levels in table[task.settings()].select_dtypes("category").nunique().items():
        if levels > MOST_LEVELS:
            raise InputError(
                f"{given} has {levels:,} levels and the limit is {MOST_LEVELS:,}; is it an id or a number?"
            )

    if experiment and experiment.splits:
        return Problem(experiment.task, dataset, experiment.rows, {"runs": experiment.splits}, "")
    task, table = (experiment.task, experiment.rows.table) if experiment else (task, table)
    last, *upstream = (_keeping_moved(_with_levels(one, table), table) for one in (task, *task.upstream))
    task = replace(last, upstream=tuple(upstream))
    for metric in (one.metric for one in (task, *task.upstream) if validated):
        _check_classes(metric, int(table[metric.name].count()))
    for taken in table.columns.intersection(list(task.metric.probabilities)):
        raise InputError(f'"{taken}" is the name of an output of scoring; rename the variable')

    groups = validation_groups(table, task.settings(), dataset.groups, dataset.order)
    rows = Rows(table, task.metric, groups.codes, dataset.order)
    schemes = outer_splits(rows, dataset.groups is not None, task.seed) if validated else {}
    return Problem(task, dataset, rows, schemes, f"{groups.caveat} {_why_no_effects(task, table)}".strip())


def _why_no_effects(task: Task, table: pd.DataFrame) -> str:
    if task.design or not (task.may_be_design and task.is_stated) or task.metric.levels or task.log or task.upstream:
        return ""
    if len(table) <= MOST_RUNS or len(at_set_points(table, task.inputs)) < 2:
        return ""
    return (
        f"The inputs keep to set points, but over {MOST_RUNS} rows are not analysed as a designed experiment. "
        "For effects and an ANOVA, state the `terms`."
    )


def _keeping_moved(task: Task, table: pd.DataFrame) -> Task:
    """Only a designed experiment can show that a setting is idle."""
    moved = (name for name in task.inputs if name in task.moved and table[name].nunique() > 1)
    return task.keeping(moved, "`optimize`")


def _with_levels(task: Task, table: pd.DataFrame) -> Task:
    values = table[task.metric.name].dropna()
    if values.dtype != "category":
        return task
    levels = _levels(task.metric, values)
    if task.inspection.bad and len(set(task.inspection.is_bad(levels))) < 2:
        found = listed(map(literal, levels), most=6)
        raise InputError(f"{task.metric.name} needs rows of a `bad` level and of another; the data has {found}")
    return replace(task, metric=replace(task.metric, levels=levels))


def _levels(metric: Metric, values: "pd.Series[Any]") -> tuple[str, ...]:
    """In the order of the output neurons, where a network model gives one."""
    name, spellings = metric.name, {level_key(level): level for level in sorted(values.unique(), key=natural_key)}
    if absent := [
        level for key, level in spellings.items() if metric.levels and key not in map(level_key, metric.levels)
    ]:
        raise InputError(f'{name} has the level "{absent[0]}", for which the network has no output neuron')
    levels = tuple(spellings.get(level_key(level), level) for level in metric.levels) or tuple(spellings.values())
    if len(levels) > MOST_CLASSES:
        raise InputError(
            f"{name} has {len(levels):,} levels, and at most {MOST_CLASSES} can be predicted; is it a number?"
        )
    return levels


def _check_classes(metric: Metric, rows: int) -> None:
    if rows < (needed := ROWS_PER_CLASS * (levels := len(metric.levels))):
        raise InputError(f"{metric.name} has a value in {rows} rows; its {levels} levels need at least {needed}")


def _with_metric(dataset: Dataset, name: str) -> Dataset:
    known = np.flatnonzero(dataset.table[name].notna())
    return dataset if len(known) == len(dataset.table) else dataset.only(known, f"{name} is empty")
