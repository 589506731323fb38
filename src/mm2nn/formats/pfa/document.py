"""The whole document. Anything that is not understood is refused, since skipping it could change a result."""

import json
from pathlib import Path

from mm2nn.common.errors import Fault, InputError, Position
from mm2nn.formats import read_file
from mm2nn.formats.pfa.action import (
    ActionReader,
    CellReader,
    PfaError,
    expect_list,
    expect_members,
    expect_object,
    expect_text,
    expect_texts,
    unexpected,
)
from mm2nn.formats.pfa.dialect import LIBRARY, NUMBER_OR_NULL, TEXT_OR_NULL, Json, needed_functions, nullable, record
from mm2nn.ir.history import check_state
from mm2nn.ir.predictor import STATUS, Metric, Predictor
from mm2nn.ir.program import Field, Program

_FACTS = ("metric", "fields", "outputs", "reading")
_REMARKS = {"name", "doc", "version"}  # they cannot change a result
_PARTS = "method metadata input output action fcns cells"


def read(path: Path) -> Predictor:
    """Raises InputError for a document that is damaged, or is not of the kind that mm2nn writes."""
    path = Path(path)
    try:
        return _predictor(_parse(path))
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply to be a model") from error
    except PfaError as error:
        raise InputError(f"{path}: {error}") from error


def _parse(path: Path) -> Json:
    try:
        return json.loads(read_file(path))
    except json.JSONDecodeError as error:
        message = f"this is not a PFA document in JSON, or it is damaged: {error.msg}"
        raise InputError(Fault(message, Position(str(path), error.lineno, error.colno))) from error
    except ValueError as error:
        raise PfaError("this is not a PFA document in JSON, or it is damaged") from error


def _predictor(document: Json) -> Predictor:
    facts = _facts(document)
    for part in sorted((document.keys() - _REMARKS) ^ set(_PARTS.split())):
        raise PfaError(f'"{part}" is {"not supported" if part in document else "absent"}')
    expect_text(document.get("name", ""))
    if document["method"] != "map":
        raise unexpected(document["method"], 'the method "map"')
    metric, outputs = _metric(facts["metric"]), expect_texts(facts["outputs"])
    fields = tuple(map(_field, expect_list(facts["fields"])))
    names = [*(field.name for field in fields), *outputs]
    if len(set(names)) < len(names):
        raise PfaError("two of the model's inputs and outputs have the same name")
    for name in {metric.predicted, STATUS}.difference(outputs):
        raise PfaError(f'the model has no output "{name}"')
    action = _action(document, fields, outputs)
    _check_functions(expect_object(document["fcns"]), document["action"])
    reading = {key: expect_text(value) for key, value in expect_object(facts["reading"]).items()}
    try:
        check_state(program := Program(fields, tuple(action.steps)))
    except ValueError as error:
        raise PfaError(str(error)) from None
    return Predictor(metric, program, outputs, reading)


def _facts(document: Json) -> dict[str, Json]:
    match document:
        case {"metadata": {"application": str(application)} as metadata} if application.startswith("mm2nn "):
            try:
                return {key: json.loads(metadata[key]) for key in _FACTS}
            except (KeyError, TypeError, ValueError) as error:
                raise PfaError(f"the metadata is damaged: it needs {', '.join(_FACTS)}, as JSON in texts") from error
    raise PfaError("mm2nn scores only the PFA documents that it wrote, and this is not one")


def _metric(facts: Json) -> Metric:
    name, column, unit, levels = expect_members(facts, "name column unit levels")
    return Metric(expect_text(name), expect_text(column), expect_text(unit), expect_texts(levels))


def _field(facts: Json) -> Field:
    facts = {"optional": False, **facts} if isinstance(facts, dict) else facts
    name, column, kind, unit, missing, position, optional = expect_members(
        facts, "name column kind unit missing position optional"
    )
    if kind not in ("number", "category"):
        raise unexpected(kind, '"number" or "category"')
    if position is not None and not (type(position) is int and 0 < position < 10**9):
        raise unexpected(position, "the position of a column")
    return Field(
        expect_text(name),
        expect_text(column),
        kind,
        expect_text(unit),
        expect_texts(missing),
        position,
        optional is True,
    )


def _action(document: Json, fields: tuple[Field, ...], outputs: tuple[str, ...]) -> ActionReader:
    code = expect_list(document["action"])
    if len(code) <= len(fields):
        raise PfaError("the action is too short to read its inputs and give a result")
    action = ActionReader(CellReader(expect_object(document["cells"])), [*(field.name for field in fields), *outputs])
    inputs = _record(document["input"], "Input", len(fields))
    for statement, field, (avro_name, of) in zip(code, fields, inputs.items(), strict=False):
        action.field(statement, field, avro_name)
        if of != nullable(action.types[field.name]):
            raise unexpected(of, f'the type of a {field.kind} for "{field.column}"')
    for statement in code[len(fields) : -1]:
        action.let(statement)
    declared = _record(document["output"], "Output", len(outputs))
    results, of = expect_members(code[-1], "new type")
    if of != "Output" or expect_object(results).keys() != declared.keys():
        raise unexpected(code[-1], "the action to end with a new Output")
    for name, (avro_name, of) in zip(outputs, declared.items(), strict=True):
        if of != nullable(action.output(name, results[avro_name])):
            raise unexpected(of, f'the type of its step for the output "{name}"')
    return action


def _record(schema: Json, name: str, count: int) -> dict[str, Json]:
    """The type of each field."""
    pairs = (expect_members(field, "name type") for field in expect_list(expect_members(schema, "type name fields")[2]))
    types = {expect_text(key): of for key, of in pairs if of in (NUMBER_OR_NULL, TEXT_OR_NULL)}
    if schema != record(name, **types) or len(types) != count:
        raise PfaError(f"the {name.lower()} record does not match the metadata")
    return types


def _check_functions(functions: dict[str, Json], code: Json) -> None:
    """The core's functions run in place of the document's, so those must be the ones that were written."""
    for name in {**needed_functions(code), **functions}:
        if name not in functions:
            raise PfaError(f'the function "{name}" is absent')
        if name not in LIBRARY or functions[name] != LIBRARY[name]:
            raise PfaError(f'the function "{name}" is not as mm2nn writes it; steps and cells may be edited, fcns not')
