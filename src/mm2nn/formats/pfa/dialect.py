"""The types and forms that the printer writes and the reader expects."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TypeAlias

from mm2nn.ir.columns import level_key
from mm2nn.ir.functions import Type
from mm2nn.ir.program import Field

Json: TypeAlias = Any


def array(items: Json) -> Json:
    return {"type": "array", "items": items}


def record(name: str, /, **fields: Json) -> Json:
    return {"type": "record", "name": name, "fields": [{"name": key, "type": of} for key, of in fields.items()]}


NUMBERS, TEXTS = array("double"), array("string")
NUMBER_OR_NULL, TEXT_OR_NULL = ["null", "double"], ["null", "string"]
PREDEFINED = frozenset({"input", "name", "instance", "version", "metadata", "actionsStarted", "actionsFinished"})

_BRANCH = ["double", "Node"]
RECORDS = {
    "Layer": record("Layer", weights=array(NUMBERS), bias=NUMBERS),
    "Regression": record("Regression", coeff=NUMBERS, const="double"),
    "Node": record("Node", feature="int", threshold="double", **{"pass": _BRANCH, "fail": _BRANCH}),
    "Machine": record(
        "Machine",
        const="double",
        posClass=array(record("Centre", supVec=NUMBERS, coeff="double")),
        negClass=array("Centre"),
    ),
}


def cell_type(kind: str, *, first: bool) -> Json:
    """Avro defines a record once, and names it from then on."""
    of = RECORDS[kind] if first else kind
    return array(of) if kind in ("Layer", "Node") else of


def nullable(of: Type) -> Json:
    return TEXT_OR_NULL if of == "text" else NUMBER_OR_NULL


def constants(values: Sequence[str | float], of: Type) -> Json:
    return {"type": TEXTS if of == "text" else NUMBERS, "value": list(values)}


def intake(field: Field, symbol: str) -> Json:
    """The field's value in the input record, with its markers turned into gaps."""
    if field.kind == "category":
        return {"u.read_text": [f"input.{symbol}", constants(["", *map(level_key, field.missing)], "text")]}
    markers = []
    for marker in field.missing:
        with suppress(ValueError):
            markers.append(float(marker))
    return {"u.read": [f"input.{symbol}", constants([each for each in markers if math.isfinite(each)], "number")]}


def result(symbol: str, of: Type) -> Json:
    return symbol if of == "text" else {"u.result": [symbol]}
