"""A problem of the `predict` chain for each lab result, with a row for each batch. All share their folds."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mm2nn.common.errors import InputError
from mm2nn.data import Dataset
from mm2nn.data.splits import Split
from mm2nn.ir.columns import Indices
from mm2nn.ir.predictor import Metric
from mm2nn.ir.program import Field, Program
from mm2nn.learning.rows import Rows
from mm2nn.pipeline.problem import FEWEST_ROWS, Problem, make_problem
from mm2nn.pipeline.schemes import FEWEST_TRAINING_ROWS, Scheme, outer_splits
from mm2nn.transforms.search_state import Task

MOSTLY = 0.8  # of the tested batches must be of a product that training saw, for the product to be an input


@dataclass(frozen=True, eq=False)
class Lab:
    """Everything runs over the batches, in the order in which they were made."""

    dataset: Dataset  # its table has the lab results
    metrics: tuple[Metric, ...]
    given: pd.DataFrame  # the parameters that are categories, and the product
    product: str | None  # a column of `given`
    family: str
    seed: int

    @property
    def groups(self) -> Indices:
        return np.arange(len(self.given)) if self.dataset.groups is None else self.dataset.groups

    @property
    def products(self) -> Indices:
        return pd.factorize(self.given[self.product])[0] if self.product else np.zeros(len(self.given), np.intp)

    def folds(self) -> dict[Scheme, list[Split]]:
        """Of the batches that have any lab result."""
        table = self.dataset.table[[metric.name for metric in self.metrics]]
        tested = np.flatnonzero(table.notna().any(axis=1))
        rows = Rows(table, self.metrics[0], self.groups, self.dataset.order).take(tested)
        return {
            scheme: [Split(tested[split.train], tested[split.test]) for split in splits]
            for scheme, splits in outer_splits(rows, self.dataset.groups is not None, self.seed).items()
        }


@dataclass(frozen=True, eq=False)
class LabProblem:
    """A lab result's regression problem, and the batches that its rows stand for."""

    problem: Problem
    batches: Indices  # of its rows
    folds: Mapping[Scheme, Sequence[int]]  # for each of its splits, the place of the shared fold


def pose_problem(lab: Lab, metric: Metric, features: pd.DataFrame) -> LabProblem:
    """`features` has a row for each batch that got so far, under its number."""
    measured = lab.dataset.table[metric.name].iloc[features.index].dropna()
    if len(measured) < FEWEST_ROWS:
        raise InputError(f"{metric.name} has a value in {len(measured)} batches, and learning takes {FEWEST_ROWS}")
    batches, shared = measured.index.to_numpy(np.intp), lab.folds()
    products, planned = lab.products, next(iter(shared.values()))
    recurs = np.concatenate([np.isin(products[one.test], products[one.train]) for one in planned]).mean() >= MOSTLY
    problem = _make_problem(lab, metric, features.loc[batches], lab.product if recurs else None)

    schemes, places = dict[Scheme, list[Split]](), dict[Scheme, list[int]]()
    for scheme, splits in shared.items():
        for place, split in enumerate(splits):
            own = Split(np.flatnonzero(np.isin(batches, split.train)), np.flatnonzero(np.isin(batches, split.test)))
            if len(own.train) >= FEWEST_TRAINING_ROWS and len(own.test):
                schemes.setdefault(scheme, []).append(own)
                places.setdefault(scheme, []).append(place)
    rows = replace(problem.rows, groups=lab.groups[batches])
    return LabProblem(replace(problem, rows=rows, schemes=schemes), batches, places)


def _make_problem(lab: Lab, metric: Metric, features: pd.DataFrame, product: str | None) -> Problem:
    given = lab.given.drop(columns=[lab.product] if lab.product and not product else []).loc[features.index]
    inputs = given.join(features.dropna(axis=1, how="all"))
    inputs = inputs.replace([np.inf, -np.inf], np.nan).reset_index(drop=True)
    names = _identifiers(inputs.columns, metric)
    fields = [
        Field(name, column, "category" if inputs[column].dtype == "category" else "number")
        for column, name in names.items()
    ]
    task = Task(
        metric,
        Program(tuple(fields)),
        tuple(names.values()),
        keep=(names[product],) if product else (),
        screened=frozenset(field.name for field in fields if field.kind == "number"),
        family=lab.family,
        seed=lab.seed,
    )
    dataset = lab.dataset.only(features.index.to_numpy(np.intp), "not so far")
    table = pd.concat([inputs.rename(columns=names), dataset.table[metric.name]], axis=1)
    return make_problem(task, replace(dataset, table=table))


def _identifiers(columns: Iterable[str], metric: Metric) -> dict[str, str]:
    """Names that PFA takes, and that no output has."""
    names, taken = {}, {metric.name, metric.predicted, *metric.bounds, "status", "row"}
    for column in columns:
        name = re.sub(r"\W+|^(?=\d)", "_", column, flags=re.ASCII)
        while name in taken:
            name += "_"
        names[column] = name
        taken.add(name)
    return names
