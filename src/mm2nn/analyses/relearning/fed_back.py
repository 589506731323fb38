"""The rows that the service has had feedback on, as a data set."""

from dataclasses import replace
from hashlib import sha256
from pathlib import Path

import numpy as np
import pandas as pd

from mm2nn.core import rowwise
from mm2nn.core.columns import to_table
from mm2nn.core.faults import InputError
from mm2nn.core.program import Field
from mm2nn.data import Dataset
from mm2nn.live import feedback
from mm2nn.pipeline.memory import Memory
from mm2nn.scoring import load
from mm2nn.scoring.inputs import Inputs
from mm2nn.scoring.records import Records

NOTE = "The rows are feedback to the service. `where` does not apply to them."
UNREAD = "the row does not fit this model's inputs or metric"


def fed_back(folder: Path, memory: Memory, after: int) -> tuple[Dataset, int]:
    """The rows that came after a time, and the time of the last. Their inputs are read as scoring reads them."""
    outcomes = []
    if feedback.path_of(folder).is_file():
        with feedback.opened(folder) as store:
            outcomes = store.since(after)
    predictor = replace(memory.fitted.predictor, reading=load(folder).predictor.reading)
    records, metric = Records(Inputs(predictor)), memory.task.metric
    read = [(one, row) for one in outcomes if (row := _typed(records, one, bool(metric.levels))) is not None]
    if not read:
        raise InputError(f"{folder} has no new feedback to learn from; `mm2nn serve` takes it at /feedback")
    fields = {
        field.name: rowwise.as_column([row.get(field.name, _gap(field)) for _, row in read], field.kind != "number")
        for field in memory.task.variables.fields
    }
    columns = memory.task.variables.run(fields, len(read))
    columns[metric.name] = rowwise.as_column([one.value for one, _ in read], bool(metric.levels))
    places = np.arange(len(read))
    keys = [f"row {place}" if one.group is None else f"group {one.group}" for place, (one, _) in enumerate(read)]
    dataset = Dataset(
        query=memory.query,
        table=to_table(columns, pd.RangeIndex(len(read))),
        groups=pd.factorize(np.array(keys))[0] if any(one.group is not None for one, _ in read) else None,
        order=None if memory.query.order_by is None else places,
        origin=pd.DataFrame({"file": "feedback", "row": places + 1}),
        columns=(),
        rows_read=len(outcomes),
        left_out={UNREAD: len(outcomes) - len(read)} if len(read) < len(outcomes) else {},
        digest=sha256(repr(outcomes).encode()).hexdigest(),
        notes=(NOTE,),
    )
    return dataset, outcomes[-1].received


def _typed(records: Records, outcome: feedback.Outcome, is_class: bool) -> rowwise.Row | None:
    try:
        row, refusals = records.typed(outcome.arguments)
    except InputError:
        return None
    return None if refusals or isinstance(outcome.value, str) != is_class else row


def _gap(field: Field) -> float | None:
    """For a column that only the metric is derived from."""
    return np.nan if field.kind == "number" else None
