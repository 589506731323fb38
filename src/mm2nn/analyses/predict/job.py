"""A prediction task with its rows and validation folds."""

from dataclasses import dataclass, replace

import numpy as np
from pyecore.ecore import EObject

from mm2nn.analyses.job import Result
from mm2nn.core.faults import InputError
from mm2nn.data import Dataset
from mm2nn.data.splits import Split
from mm2nn.learning.rows import Rows
from mm2nn.pipeline.schemes import Scheme, outer_splits
from mm2nn.pipeline.units import validation_units
from mm2nn.transforms.draft import Task

FEWEST_ROWS = 12
MOST_LEVELS = 2_000


@dataclass(frozen=True, eq=False)
class PredictJob:
    folder: str
    task: Task
    dataset: Dataset  # only the rows that have the metric
    rows: Rows
    schemes: dict[Scheme, list[Split]]
    caveat: str  # on what the validation can show
    model: EObject  # the manufacturing or network model that asked for this
    digest: str

    def run(self) -> Result:
        from mm2nn.analyses.predict.result import result  # `check` stops short of the trainers and charts

        return result(self)


def prepared(folder: str, task: Task, dataset: Dataset, model: EObject, digest: str) -> PredictJob:
    name = task.metric.name
    dataset = _with_metric(dataset, name)
    table = dataset.table
    if len(table) < FEWEST_ROWS:
        raise InputError(
            f"{name} has a value in {len(table)} rows; training and validating need at least {FEWEST_ROWS}"
        )
    if table[name].nunique() == 1:
        raise InputError(f"{name} is {table[name].iloc[0]} in every row, so there is nothing to predict")
    for given, levels in table[list(task.inputs)].select_dtypes("category").nunique().items():
        if levels > MOST_LEVELS:
            raise InputError(
                f"{given} has {levels:,} levels and the limit is {MOST_LEVELS:,}; is it an id or a number?"
            )

    units = validation_units(table, task.inputs, dataset.groups, dataset.order)
    rows = Rows(table, task.metric, units.codes, dataset.order)
    schemes = outer_splits(rows, dataset.groups is not None, task.seed)
    return PredictJob(folder, task, dataset, rows, schemes, units.caveat, model, digest)


def _with_metric(dataset: Dataset, name: str) -> Dataset:
    known = np.flatnonzero(dataset.table[name].notna())
    if len(known) == len(dataset.table):
        return dataset
    return replace(
        dataset,
        table=dataset.table.iloc[known].reset_index(drop=True),
        origin=dataset.origin.iloc[known].reset_index(drop=True),
        groups=None if dataset.groups is None else dataset.groups[known],
        order=None if dataset.order is None else dataset.order[known],
        left_out={**dataset.left_out, f"{name} is empty": len(dataset.table) - len(known)},
    )
