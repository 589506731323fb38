"""The whole document. Anything that is not understood is refused, since skipping it could change a result."""

import json
from pathlib import Path

from mm2nn.common.errors import Fault, InputError, Position
from mm2nn.formats import read_file
from mm2nn.formats.pfa.action import Action
from mm2nn.formats.pfa.cells import Cells
from mm2nn.formats.pfa.dialect import NUMBER_OR_NULL, TEXT_OR_NULL, Json, nullable, record
from mm2nn.formats.pfa.library import LIBRARY, needed_by
from mm2nn.formats.pfa.values import Refusal, listed, members, named, text, texts, unexpected
from mm2nn.ir.predictor import STATUS, Metric, Predictor
from mm2nn.ir.program import Field, Program

_FACTS = ("metric", "fields", "outputs", "reading")
_REMARKS = {"name", "doc", "version"}  # they cannot change a result
_PARTS = "method metadata input output action fcns cells"


def read(path: Path) -> Predictor:
    """Raises InputError for a document that is damaged, or is not of the kind that mm2nn writes."""
    path = Path(path)
    try:
        return _predictor(_parsed(path))
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply to be a model") from error
    except Refusal as error:
        raise InputError(f"{path}: {error}") from error


def _parsed(path: Path) -> Json:
    try:
        return json.loads(read_file(path))
    except json.JSONDecodeError as error:
        message = f"this is not a PFA document in JSON, or it is damaged: {error.msg}"
        raise InputError(Fault(message, Position(str(path), error.lineno, error.colno))) from error
    except ValueError as error:
        raise Refusal("this is not a PFA document in JSON, or it is damaged") from error


def _predictor(document: Json) -> Predictor:
    facts = _facts(document)
    for part in sorted((document.keys() - _REMARKS) ^ set(_PARTS.split())):
        raise Refusal(f'"{part}" is {"not supported" if part in document else "absent"}')
    text(document.get("name", ""))
    if document["method"] != "map":
        raise unexpected(document["method"], 'the method "map"')
    metric, outputs = _metric(facts["metric"]), texts(facts["outputs"])
    fields = tuple(map(_field, listed(facts["fields"])))
    names = [*(field.name for field in fields), *outputs]
    if len(set(names)) < len(names):
        raise Refusal("two of the model's inputs and outputs have the same name")
    for name in {metric.predicted, STATUS}.difference(outputs):
        raise Refusal(f'the model has no output "{name}"')
    action = _action(document, fields, outputs)
    _check_functions(named(document["fcns"]), document["action"])
    reading = {key: text(value) for key, value in named(facts["reading"]).items()}
    return Predictor(metric, Program(fields, tuple(action.steps)), outputs, reading)


def _facts(document: Json) -> dict[str, Json]:
    match document:
        case {"metadata": {"application": str(application)} as metadata} if application.startswith("mm2nn "):
            try:
                return {key: json.loads(metadata[key]) for key in _FACTS}
            except (KeyError, TypeError, ValueError) as error:
                raise Refusal(f"the metadata is damaged: it needs {', '.join(_FACTS)}, as JSON in texts") from error
    raise Refusal("mm2nn scores only the PFA documents that it wrote, and this is not one")


def _metric(facts: Json) -> Metric:
    name, column, unit, levels = members(facts, "name column unit levels")
    return Metric(text(name), text(column), text(unit), texts(levels))


def _field(facts: Json) -> Field:
    facts = {"optional": False, **facts} if isinstance(facts, dict) else facts
    name, column, kind, unit, missing, position, optional = members(
        facts, "name column kind unit missing position optional"
    )
    if kind not in ("number", "category"):
        raise unexpected(kind, '"number" or "category"')
    if position is not None and not (type(position) is int and 0 < position < 10**9):
        raise unexpected(position, "the position of a column")
    return Field(text(name), text(column), kind, text(unit), texts(missing), position, optional is True)


def _action(document: Json, fields: tuple[Field, ...], outputs: tuple[str, ...]) -> Action:
    code = listed(document["action"])
    if len(code) <= len(fields):
        raise Refusal("the action is too short to read its inputs and give a result")
    action = Action(Cells(named(document["cells"])), [*(field.name for field in fields), *outputs])
    inputs = _record(document["input"], "Input", len(fields))
    for statement, field, (avro_name, of) in zip(code, fields, inputs.items(), strict=False):
        action.field(statement, field, avro_name)
        if of != nullable(action.types[field.name]):
            raise unexpected(of, f'the type of a {field.kind} for "{field.column}"')
    for statement in code[len(fields) : -1]:
        action.let(statement)
    declared = _record(document["output"], "Output", len(outputs))
    results, of = members(code[-1], "new type")
    if of != "Output" or named(results).keys() != declared.keys():
        raise unexpected(code[-1], "the action to end with a new Output")
    for name, (avro_name, of) in zip(outputs, declared.items(), strict=True):
        if of != nullable(action.output(name, results[avro_name])):
            raise unexpected(of, f'the type of its step for the output "{name}"')
    return action


def _record(schema: Json, name: str, count: int) -> dict[str, Json]:
    """The type of each field."""
    pairs = (members(field, "name type") for field in listed(members(schema, "type name fields")[2]))
    types = {text(key): of for key, of in pairs if of in (NUMBER_OR_NULL, TEXT_OR_NULL)}
    if schema != record(name, **types) or len(types) != count:
        raise Refusal(f"the {name.lower()} record does not match the metadata")
    return types


def _check_functions(functions: dict[str, Json], code: Json) -> None:
    """The core's functions run in place of the document's, so those must be the ones that were written."""
    for name in {**needed_by(code), **functions}:
        if name not in functions:
            raise Refusal(f'the function "{name}" is absent')
        if name not in LIBRARY or functions[name] != LIBRARY[name]:
            raise Refusal(f'the function "{name}" is not as mm2nn writes it; steps and cells may be edited, fcns not')
