"""The rows that the service has had feedback on, as a data set."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from hashlib import sha256
from pathlib import Path

import numpy as np
import pandas as pd

from mm2nn.analyses.relearning.feedback_units import Reconciler, Unfit
from mm2nn.core import rowwise
from mm2nn.core.columns import Column, to_table
from mm2nn.core.faults import InputError
from mm2nn.core.program import Field
from mm2nn.core.wording import counted
from mm2nn.data import Dataset
from mm2nn.live import feedback
from mm2nn.live.feedback import Outcome
from mm2nn.live.signature import Signature
from mm2nn.pipeline.memory import Memory
from mm2nn.scoring import load
from mm2nn.scoring.inputs import Inputs
from mm2nn.scoring.records import Records

NOTE = "The rows are feedback to the service. `where` does not apply to them."
UNREAD = "the row does not fit this model's inputs or metric"

Read = list[tuple[Outcome, rowwise.Row]]


def fed_back(folder: Path, memory: Memory, after: int) -> tuple[Dataset, int]:
    """The rows that came after a time, in the model's units, and the time of the last.

    Their inputs are read as scoring reads them.
    """
    outcomes, signatures = [], {}
    if feedback.path_of(folder).is_file():
        with feedback.opened(folder) as store:
            outcomes = store.since(after)
            signatures = {version: store.signature(version) for version in {one.version for one in outcomes}}
    served, metric = load(folder).predictor, memory.task.metric
    inputs = Inputs(replace(memory.fitted.predictor, reading=served.reading))
    records, read, left_out, notes = Records(inputs), Read(), Counter[str](), [NOTE]
    by_version = defaultdict[str, list[Outcome]](list)
    for one in outcomes:
        by_version[one.version].append(one)
    for version, own in by_version.items():
        reconciler = Reconciler(signatures[version], Signature.of(served), memory.kept_rows.table, notes)
        typed = [(one, row) for one in own if (row := _typed(records, one, bool(metric.levels))) is not None]
        left_out[UNREAD] += len(own) - len(typed)
        try:
            read += _converted(typed, inputs, reconciler) if typed else []
        except Unfit as reason:
            left_out[str(reason)] += len(typed)
    if not read:
        causes = "; ".join(f"{counted(count, 'row')} left out: {why}" for why, count in (+left_out).items())
        raise InputError(
            f"{folder} has no new feedback to learn from; {causes or '`mm2nn serve` takes it at /feedback'}"
        )
    read.sort(key=lambda pair: pair[0].received)
    columns = memory.task.variables.run(_columns(read, memory.task.variables.fields), len(read))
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
        left_out=dict(+left_out),
        digest=sha256(repr(outcomes).encode()).hexdigest(),
        notes=tuple(dict.fromkeys(notes)),
    )
    return dataset, outcomes[-1].received


def _typed(records: Records, outcome: Outcome, is_class: bool) -> rowwise.Row | None:
    try:
        row, refusals = records.typed(outcome.arguments)
    except InputError:
        return None
    return None if refusals or isinstance(outcome.value, str) != is_class else row


def _converted(read: Read, inputs: Inputs, reconciler: Reconciler) -> Read:
    """The rows of one version, in the units of today's."""
    places, by_key = cache(inputs.places), defaultdict[tuple[Field, str], list[rowwise.Row]](list)
    for one, row in read:
        for field, place, _ in places(keys := tuple(one.arguments)):
            if field.kind == "number":
                by_key[field, keys[place]].append(row)
    for (field, key), rows in by_key.items():
        values = np.array([row[field.name] for row in rows], float)
        for row, value in zip(rows, reconciler.of_input(field, key, values).apply(values).tolist(), strict=True):
            row[field.name] = value
    predictor = inputs.predictor
    predicted = predictor.run(_columns(read, predictor.program.fields), len(read))[predictor.outputs[0]]
    if not (way := reconciler.of_metric([one for one, _ in read], predicted.tolist())).changes:
        return read
    measured = way.apply(np.array([one.value for one, _ in read], float)).tolist()
    return [
        (replace(one, measured=value, corrected=None), row) for (one, row), value in zip(read, measured, strict=True)
    ]


def _columns(read: Read, fields: Iterable[Field]) -> dict[str, Column]:
    return {
        field.name: rowwise.as_column([row.get(field.name, _gap(field)) for _, row in read], field.kind != "number")
        for field in fields
    }


def _gap(field: Field) -> float | None:
    """For a column that only the metric is derived from."""
    return np.nan if field.kind == "number" else None
