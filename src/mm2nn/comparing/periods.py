"""The rows of one side of a comparison, with what was measured and what the model predicts."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from mm2nn.common.errors import InputError
from mm2nn.comparing.baseline import Baseline, measured_values
from mm2nn.comparing.wild import Far, far_inputs, far_metric, find_error_codes
from mm2nn.data import Dataset, Times
from mm2nn.ir.columns import Array, Indices, Mask, Numbers, from_table, take_rows, to_table
from mm2nn.ir.predictor import OK, STATUS, Predictor
from mm2nn.scoring.explanation import core_columns, showing_core
from mm2nn.scoring.log_files import run_recordings
from mm2nn.scoring.log_schema import LogSchema
from mm2nn.scoring.response import Response, players_of
from mm2nn.scoring.shapley import Columns
from mm2nn.signals.log_order import order_log

WILD = "a wild reading"


class Choice(NamedTuple):
    """The rows of a data set that make a period, and how many others of that period the reading left out."""

    rows: Mask
    left_out: Counter[str]


@dataclass(frozen=True, eq=False)
class Period:
    """The rows that have both a measured value and a prediction, in the order of time where that is known."""

    label: str
    dataset: Dataset
    inputs: Columns  # the fields of the response
    measured: Numbers  # rows × outputs
    predicted: Numbers
    status: Array
    widths: Numbers  # of the predictions' intervals; 1 where there are none
    declined: Counter[str]  # the status of each row that has a measured value but no prediction
    far: list[tuple[Far, str]]  # each with where its first row stands

    def __len__(self) -> int:
        return len(self.measured)

    @property
    def input_table(self) -> pd.DataFrame:
        return to_table(self.inputs, pd.RangeIndex(len(self)))

    @property
    def flagged(self) -> Counter[str]:
        """The status of each row that lies outside what the model saw."""
        return Counter(self.status[self.status != OK].tolist())

    @property
    def dates(self) -> Times | None:
        times = self.dataset.times
        return times if times and times.notation == "dates" else None


def make_periods(
    predictor: Predictor, baseline: Baseline, dataset: Dataset, choices: list[Choice], labels: list[str]
) -> list[Period]:
    """Raises InputError for one that has no row to compare."""
    response, metric, count = Response.of(predictor), predictor.metric, len(dataset.table)
    inputs, outputs = _run(predictor, dataset)
    status, (lower, upper) = outputs[STATUS], (outputs.get(name) for name in metric.bounds)
    widths = np.ones(count) if lower is None or upper is None else upper - lower
    measured, predicted = measured_values(metric, dataset.table), response(inputs, count)
    is_measured, is_predicted = np.isfinite(measured[:, 0]), np.isfinite(predicted[:, 0])
    ranks = dataset.order if dataset.order is not None else dataset.times.seconds if dataset.times else np.arange(count)
    dataset = replace(dataset, groups=None) if predictor.parts else dataset

    def far_among(rows: Indices) -> Iterator[Far]:
        sound = measured[rows]
        if not metric.levels:
            behind = (
                one.name for one in dataset.query.variables.reduced_to([metric.name]).fields if one.kind == "number"
            )
            found = [
                one
                for name in behind
                if name not in inputs
                for one in find_error_codes(name, dataset.table[name].to_numpy()[rows])
            ]
            values = np.where(np.isin(np.arange(len(rows)), list(_wild(found))), np.nan, sound[:, 0])
            found += far_metric(metric.name, values, baseline.measured[:, 0], predicted[rows, 0])
            sound[list(_wild(found))] = np.median(sound)
            yield from found
        for name, (field, *_) in players_of(predictor, baseline.units).items():
            if isinstance(column := inputs.get(field), np.ndarray) and field in baseline.inputs:
                yield from far_inputs(name, column[rows], baseline.inputs[field].to_numpy(np.float64), sound)

    def period(choice: Choice, label: str) -> Period:
        own = choice.rows
        declined = Counter(status[own & is_measured & ~is_predicted].tolist())
        if not len(rows := np.flatnonzero(own & is_measured & is_predicted)):
            cause = f"has a value of {metric.name}" if own.any() else "meets this condition"
            cause = f"gets a prediction: {declined.most_common(1)[0][0]}" if declined else cause
            raise InputError(f"{label}: no row {cause}")
        far = [(one, f"row {dataset.origin['row'].iloc[rows[one.rows[0]]]}") for one in far_among(rows)]
        wild = _wild(one for one, _ in far)
        if not len(rows := np.delete(rows, list(wild))):
            raise InputError(f"{label}: each row has {WILD}")
        rows = rows[np.argsort(ranks[rows], kind="stable")]
        lost = Counter({f"{metric.name} is empty": int((own & ~is_measured).sum()), WILD: len(wild)})
        taken = {name: take_rows(column, rows) for name, column in inputs.items()}
        kept = replace(dataset.only(rows, ""), left_out=choice.left_out + lost)
        return Period(label, kept, taken, measured[rows], predicted[rows], status[rows], widths[rows], declined, far)

    return list(map(period, choices, labels))


def _wild(found: Iterable[Far]) -> set[int]:
    return {int(row) for one in found if one.is_wild for row in one.rows}


def _run(predictor: Predictor, dataset: Dataset) -> tuple[Columns, dict[str, Array]]:
    """The fields of the response, and the outputs.

    A soft sensor is not told the lab's values, since it would follow the very change that is sought.
    """
    table, schema = dataset.table, LogSchema.of(predictor)
    fields = schema.value_fields(predictor) if schema else predictor.program.fields
    columns = from_table(table[[field.name for field in fields]])
    if not schema:
        arrays = predictor.run(columns, len(table))
        return {field.name: columns[field.name] for field in Response.of(predictor).fields}, arrays
    assert dataset.times
    files: Indices = np.asarray(dataset.origin["file"].cat.codes, np.intp)
    batches = None if dataset.batches is None else np.asarray(dataset.batches.codes, np.intp)
    recordings = order_log(seconds := dataset.times.seconds, files, batches)
    columns |= {
        field.name: np.full(len(table), np.nan) for field in fields if field.optional and field.kind == "number"
    }
    arrays = run_recordings(showing_core(predictor), schema, columns, {}, seconds, recordings)
    terms = core_columns(predictor, arrays)
    return {field.name: terms[field.name] for field in Response.of(predictor).fields if not field.optional}, arrays
