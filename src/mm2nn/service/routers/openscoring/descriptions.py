"""What Openscoring's callers are told of a model."""

import re
from collections.abc import Sequence
from typing import Any

from pydantic import Field

from mm2nn.results.summary import TrainingInput
from mm2nn.service.messages import Cell, Strict
from mm2nn.service.served import Served

CLUSTERING = re.compile(rb"<(?:\w+:)?ClusteringModel\b")


class Description(Strict):
    id: str
    miningFunction: str
    summary: str
    properties: dict[str, Cell]
    fields: dict[str, list[dict[str, Any]]] = Field({}, alias="schema")


class Descriptions(Strict):
    responses: list[Description]


def brief(served: Served) -> dict[str, object]:
    function = "regression" if served.numeric[served.outputs[0]] and not served.metric.levels else "classification"
    return {
        "id": served.name,
        "miningFunction": "clustering" if CLUSTERING.search(served.document, 0, 1_000_000) else function,
        "summary": served.summary.verdict or f"Predicts {served.metric.name}",
        "properties": {
            "created.timestamp": served.loaded.isoformat(timespec="milliseconds"),
            "file.size": len(served.shared_document),
            "file.checksum": served.shared_checksum,
        },
    }


def description(served: Served) -> dict[str, object]:
    def values(name: str) -> list[str]:
        seen = served.summary.training_inputs.get(name, TrainingInput())
        return seen.levels if seen.low is None else [f"[{seen.low}, {seen.high}]"]

    target, metric = served.target, served.metric
    schema = {
        "inputFields": [_field(name, each.kind == "number", values(each.name)) for name, each in served.inputs.items()],
        "targetFields": [_field(target, served.numeric[served.outputs[0]], metric.levels)],
        "outputFields": [_field(name, numeric) for name, numeric in served.numeric.items() if name != target],
    }
    return {**brief(served), "schema": schema}


def _field(name: str, numeric: bool, values: Sequence[str] = ()) -> dict[str, object]:
    data_type, op_type = ("double", "continuous") if numeric else ("string", "categorical")
    return {"id": name, "dataType": data_type, "opType": op_type, **({"values": values} if values else {})}
