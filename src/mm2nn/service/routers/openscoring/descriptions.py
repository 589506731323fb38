"""What Openscoring's callers are told of a model."""

import re
from collections.abc import Sequence
from typing import Any

from pydantic import Field

from mm2nn.results.summary import TrainingInput
from mm2nn.service.messages import Cell, StrictModel
from mm2nn.service.served import ServedModel

CLUSTERING = re.compile(rb"<(?:\w+:)?ClusteringModel\b")


class ModelResponse(StrictModel):
    """A model's description."""

    id: str
    miningFunction: str
    summary: str
    properties: dict[str, Cell]
    fields: dict[str, list[dict[str, Any]]] = Field({}, alias="schema")


class BatchModelResponse(StrictModel):
    """The descriptions of all models."""

    responses: list[ModelResponse]


def describe_briefly(served: ServedModel) -> dict[str, object]:
    """A model's description, without its fields."""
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


def describe_model(served: ServedModel) -> dict[str, object]:
    """A model's description, with its input, target and output fields."""

    def values(name: str) -> list[str]:
        seen = served.summary.training_inputs.get(name, TrainingInput())
        return seen.levels if seen.low is None else [f"[{seen.low}, {seen.high}]"]

    target, metric = served.target, served.metric
    schema = {
        "inputFields": [_field(name, each.kind == "number", values(each.name)) for name, each in served.inputs.items()],
        "targetFields": [_field(target, served.numeric[served.outputs[0]], metric.levels)],
        "outputFields": [_field(name, numeric) for name, numeric in served.numeric.items() if name != target],
    }
    return {**describe_briefly(served), "schema": schema}


def _field(name: str, numeric: bool, values: Sequence[str] = ()) -> dict[str, object]:
    data_type, op_type = ("double", "continuous") if numeric else ("string", "categorical")
    return {"id": name, "dataType": data_type, "opType": op_type, **({"values": values} if values else {})}
