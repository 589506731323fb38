"""The document. Its metadata holds only what PFA has no place for: the user's own names, units and markers."""

import json
from dataclasses import asdict
from importlib.metadata import version

from mm2nn.formats.pfa.dialect import Json, nullable, record, result
from mm2nn.formats.pfa.library import needed_by
from mm2nn.generators.pfa.action import Action
from mm2nn.generators.pfa.names import avro_names, legal
from mm2nn.ir.predictor import Predictor


def render(predictor: Predictor) -> bytes:
    fields, metric = predictor.program.fields, predictor.metric
    action, outputs = Action(predictor.program), avro_names(predictor.outputs)
    results = {avro: result(action.symbols[name], action.types[name]) for name, avro in outputs.items()}
    code = [*action.code, {"new": results, "type": "Output"}]
    facts = {
        "metric": asdict(metric),
        "fields": list(map(asdict, fields)),
        "outputs": predictor.outputs,
        "reading": dict(sorted(predictor.reading.items())),
    }
    document = {
        "name": legal(metric.name, set()),
        "method": "map",
        "metadata": {"application": f"mm2nn {version('mm2nn')}"} | {key: _compact(each) for key, each in facts.items()},
        "input": record("Input", **{avro: nullable(action.types[name]) for name, avro in action.inputs.items()}),
        "output": record("Output", **{avro: nullable(action.types[name]) for name, avro in outputs.items()}),
        "action": code,
        "fcns": needed_by(code),
        "cells": action.models.cells,
    }
    return f"{_laid_out(document)}\n".encode()


def _laid_out(value: Json, indent: str = "") -> str:
    """A line for each step, function and cell."""
    if len(indent) > 2 or not value or isinstance(value, str):
        return _compact(value)
    inner = indent + "  "
    if isinstance(value, dict):
        brackets, lines = "{}", [f"{_compact(key)}: {_laid_out(each, inner)}" for key, each in value.items()]
    else:
        brackets, lines = "[]", [_laid_out(each, inner) for each in value]
    return f"{brackets[0]}\n{inner}" + f",\n{inner}".join(lines) + f"\n{indent}{brackets[1]}"


def _compact(value: Json) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False)
