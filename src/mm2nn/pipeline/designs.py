"""Poses a table as a designed experiment: its design, its blocks or whole plots, and the runs to leave out in turn."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mm2nn.common.errors import InputError
from mm2nn.common.text import counted
from mm2nn.data import Dataset
from mm2nn.data.splits import Split, interleaved_folds
from mm2nn.ir.columns import Indices
from mm2nn.learning.experiments.design import Design, label, with_hierarchy
from mm2nn.learning.experiments.recognition import MOST_RUNS, design_of, number_settings, recognise, set_points
from mm2nn.learning.outliers import without_outliers
from mm2nn.learning.rows import Rows
from mm2nn.pipeline.fit import outliers_of
from mm2nn.transforms.search_state import Task

STRATUM = "row.stratum"
MOST_FOLDS, MOST_INCOMPLETE = 32, 0.2
FEWEST_UNITS = 10  # settings or groups, to leave those out in place of runs
FEW_ROWS = 40


@dataclass(frozen=True, eq=False)
class Experiment:
    """A task with its design. It has no splits if the table is none, and only the terms were stated."""

    task: Task
    rows: Rows
    splits: list[Split]


def as_experiment(task: Task, dataset: Dataset) -> Experiment | None:
    """None unless the task allows it and the rows are one, or its terms are stated."""
    is_open = task.terms or (task.may_be_design and len(dataset.table) <= MOST_RUNS)
    if not is_open or task.log or dataset.table[task.metric.name].dtype == "category":
        return None
    if task.upstream:
        if task.terms:
            raise InputError(f"`terms` needs measured inputs; list those that {task.metric.name} has under `measured`")
        return None
    rows = Rows(dataset.table, task.metric, np.arange(len(dataset.table)), dataset.order)
    inputs = [name for name in task.inputs if dataset.table[name].notna().any()]
    inputs = [name for name in inputs if not task.terms or any(name in term for term in task.terms)]
    wild = [one for one in outliers_of(task, rows) if one.name != task.metric.name]
    complete = without_outliers(rows, wild).table.dropna(subset=inputs)
    derived = [name for name in inputs if set(inputs) & set(task.variables.reduced_to([name]).names()) - {name}]
    is_whole = len(complete) >= (1 - MOST_INCOMPLETE) * len(rows)
    found = recognise(complete, inputs, derived, task.settable) if is_whole else None
    design = _as_stated(task, found, complete) if task.terms else found
    if design is None:
        return None
    settings = number_settings(dataset.table, design)
    strata, are_settings = _strata(task, dataset), False
    if strata is None and FEWEST_UNITS <= settings.max() + 1 <= len(rows) / 2:
        strata, are_settings = settings, True
    units = strata if strata is not None and strata.max() + 1 >= FEWEST_UNITS else rows.groups
    if strata is not None and len(rows) <= MOST_RUNS:
        design = replace(design, strata=STRATUM)
        if not are_settings:
            is_split = any(
                pd.Series(set_points(dataset.table[name])).groupby(strata).nunique().max() == 1
                for name in design.factors
            )
            design = replace(design, strata_kind="whole plots" if is_split else "blocks")
        rows = replace(rows, table=rows.table.assign(**{STRATUM: strata.astype(np.float64)}))
    rows = replace(rows, groups=np.random.default_rng(task.seed).permutation(units.max() + 1)[units])
    splits = interleaved_folds(rows.groups, MOST_FOLDS) if found or len(rows) < FEW_ROWS else []
    return Experiment(replace(task, design=design), rows, splits)


def _as_stated(task: Task, found: Design | None, table: pd.DataFrame) -> Design:
    names = [name for name in task.inputs if any(name in term for term in task.terms)]
    for name in (name for name in names if table[name].nunique() < 2):
        raise InputError(f"{name} does not vary in the data, so it can be in no term")
    terms = sorted(with_hierarchy(tuple(sorted(term, key=names.index)) for term in task.terms), key=len)
    design = found or design_of(table, names, {})
    design = replace(design, terms=tuple(dict.fromkeys((*terms, *design.terms))), stated=tuple(terms))
    columns = design.columns(table, terms)
    if (needed := columns.matrix(terms).shape[1] + 1) > len(table):
        raise InputError(f"these terms and the noise take {needed} runs, and there are {counted(len(table), 'run')}")
    estimable = columns.estimable(terms)
    for term in (term for term in terms if term not in estimable):
        twins = (label(one) for one in terms if one != term and columns.correlation(term, one) > 0.99)
        raise InputError(f"the runs can't tell {label(term)} from {next(twins, 'the other terms')}; leave it out")
    return design


def _strata(task: Task, dataset: Dataset) -> Indices | None:
    """A whole plot is an unbroken run of rows in which the factors that are hard to change stay as they are."""
    keys = [] if dataset.groups is None else [dataset.groups]
    sequence = np.arange(len(dataset.table)) if dataset.order is None else np.argsort(dataset.order, kind="stable")
    for name in (name for name in task.inputs if name in task.hard_to_change):
        changes = np.append(0, np.cumsum(np.diff(set_points(dataset.table[name])[sequence]) != 0))
        keys.append(changes[np.argsort(sequence)])
    strata = np.unique(keys, axis=1, return_inverse=True)[1].ravel() if keys else None
    return strata if strata is not None and 1 <= strata.max() < 0.75 * len(strata) else None
