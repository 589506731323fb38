"""Fills the API's description with requests that the served models answer."""

import csv
from collections.abc import Mapping
from copy import deepcopy
from io import StringIO
from typing import Any

from mm2nn.results.summary import TrainingInput
from mm2nn.scoring.soft_sensor import SoftSensor
from mm2nn.service.results import reads_recordings
from mm2nn.service.served import ServedModel
from mm2nn.service.traffic import Row

MOST_MODELS = 20


def add_examples(description: Mapping[str, Any], models: Mapping[str, ServedModel]) -> dict[str, Any]:
    """Each request that scores gets an example for each model, under its name, both for the id and for the body.

    The first is the one that is shown, so those that get a prediction go first.
    """
    filled = deepcopy(dict(description))
    of_rows_first = sorted(models.values(), key=lambda one: (reads_recordings(one.summary), one.name))
    rows = {served: _example_row(served) for served in of_rows_first[:MOST_MODELS]}
    for served in sorted(rows, key=lambda one: bool(one.refusal(one.model.predict_row(rows[one])))):
        name, row = served.name, rows[served]
        for path, body in _bodies(row).items():
            request = filled["paths"][path]["post"]
            (content,) = request["requestBody"]["content"].values()
            content.setdefault("examples", {})[name] = {"value": body}
            request["parameters"][0].setdefault("examples", {})[name] = {"value": name}
    return filled


def _example_row(served: ServedModel) -> Row:
    """Middling values where the summary has them, and else guesses. A bare document's levels are left empty."""
    row = dict[str, object]()
    for column, field in served.inputs.items():
        seen = served.summary.training_inputs.get(field.name, TrainingInput())
        row[column] = float(f"{seen.middle(1):.4g}") if field.kind == "number" else next(iter(seen.levels), "")
    if isinstance(sensor := served.model, SoftSensor):
        clock = [field.column for field in sensor.schema.clock_fields]
        row.update(zip(clock, sensor.schema.example_time.split(" ", len(clock) - 1), strict=False))
        row.update({field.column: None for field in sensor.fields if field.optional})
    return row


def _bodies(row: Row) -> dict[str, object]:
    csv.writer(table := StringIO(), lineterminator="\n").writerows([row, row.values()])
    tensors = [
        {"name": column, "datatype": "BYTES" if isinstance(value, str) else "FP64", "shape": [1], "data": [value]}
        for column, value in row.items()
    ]
    return {
        "/openscoring/model/{id}": {"arguments": row},
        "/openscoring/model/{id}/batch": {"requests": [{"arguments": row}]},
        "/openscoring/model/{id}/csv": table.getvalue(),
        "/v2/models/{name}/infer": {"inputs": tensors},
        "/explanations/{name}": {"rows": [row]},
    }
