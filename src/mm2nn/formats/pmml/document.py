"""The whole document: its fields, its metric, its one model, and its verification rows, which must hold."""

import json
import math
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd

from mm2nn.formats import read_file
from mm2nn.formats.pmml.dialect import EXTENDER, MODELS
from mm2nn.formats.pmml.functions import text_to_number
from mm2nn.formats.pmml.markup import (
    Element,
    as_number,
    attribute,
    cells,
    child,
    children,
    extensions,
    fault,
    number,
    parse,
    within,
)
from mm2nn.formats.pmml.models import compile_model, enter, schema
from mm2nn.formats.pmml.scope import ModelResults, ProgramBuilder, Scope, inline_steps
from mm2nn.formats.pmml.transformations import check_functions, declare
from mm2nn.formats.pmml.values import (
    admit_input,
    apply_treatments,
    check_tested_values,
    field_values,
    ir_type,
    parse_number,
)
from mm2nn.ir.expressions import Expression, Reference, claim_name
from mm2nn.ir.history import load_history
from mm2nn.ir.predictor import OK, STATUS, Metric, Predictor
from mm2nn.ir.program import Define, ExactField, Field, Program

# Other tools ask for more digits than survive a sum in another order, or in another precision.
_SLACK = {".//*[@x-mathContext='float']": 1e-5, ".//*[@dataType='float']": 1e-6, "*": 1e-10}


def read(path: Path) -> Predictor:
    """Raises InputError for markup that is not understood, or verification rows that do not hold."""
    return read_bytes(read_file(Path(path)), str(path))


def read_bytes(content: bytes, source: str = "model.pmml", shown: tuple[str, ...] = ()) -> Predictor:
    """As `read`; faults name `source` as their file. Each derived field in `shown` is an output, "NAME as seen"."""
    root = parse(content, source)
    try:
        return _compile_document(root, child(root, MODELS), shown)
    except RecursionError as error:
        raise fault(root, "the document's fields or functions are nested too deeply, or in a circle") from error


def _compile_document(root: Element, model: Element, shown: tuple[str, ...]) -> Predictor:
    builder = ProgramBuilder(
        dictionary={attribute(each, "name"): each for each in within(root, "DataDictionary", "DataField")},
        functions={
            attribute(each, "name"): each for each in within(root, "TransformationDictionary", "DefineFunction")
        },
        taken={STATUS, *(_own_name(each) for each in model.iter("{*}OutputField"))},
        own=any(each.get("name") == EXTENDER for each in within(root, "Header", "Application")),
    )
    check_functions(root, builder.functions)
    if not builder.own:
        check_tested_values(root, builder.dictionary)
    fields, scope = _inputs(root, model, builder)
    outcome = compile_model(model, inside := enter(model, scope))
    metric, results, names = (_own_results if builder.own else _foreign_results)(model, outcome, scope)
    results = {f"{name} as seen": inside.find(model, name) for name in shown if name in inside.visible} | results
    results = _with_status(model, results, fields, scope)
    if not results.keys().isdisjoint(field.name for field in fields):
        raise fault(model, "two of the model's inputs and outputs have the same name")
    steps = Program(fields, (*builder.steps, *map(Define, results, results.values()))).reduced_to(results).steps
    reading = _read_settings(child(root, "Header")) if builder.own else {}
    predictor = Predictor(metric, Program(fields, inline_steps(steps, results)), tuple(results), reading)
    for verification in children(model, "ModelVerification"):
        verify(verification, predictor, names, scope)
    if not (history := builder.own and extensions(header := child(root, "Header")).get("history")):
        return predictor
    try:
        return load_history(predictor, history)
    except ValueError as error:
        raise fault(header, f"the model's history is damaged: {error}") from None


def _inputs(root: Element, model: Element, builder: ProgramBuilder) -> tuple[tuple[Field, ...], Scope]:
    inputs, targets = schema(model)
    scope, fields = Scope(builder, ChainMap(), ChainMap(), targets), []
    shared = within(root, "TransformationDictionary", "DerivedField")
    derived = {each.get("name") for each in shared}
    for mining in inputs:
        name = attribute(mining, "name")
        if name not in builder.dictionary and name in derived:
            continue
        if name not in builder.dictionary or name in scope.visible:
            raise fault(mining, f'the data dictionary has no field "{name}", or the mining schema lists it twice')
        data = builder.dictionary[name]
        field = _field(data) if builder.own else _foreign_field(data, builder)
        if field.name in builder.types:
            raise fault(mining, "two of the model's inputs have the same name")
        builder.taken.add(field.name)
        builder.types[field.name] = field.type
        raw = Reference(field.name)
        scope.visible[name] = apply_treatments(
            mining, raw if builder.own else admit_input(mining, data, raw, scope), scope
        )
        mining.attrib.clear()  # its treatments are done, ahead of the shared derived fields
        mining.set("name", name)
        fields.append(field)
    declare(shared, scope)
    return tuple(fields), scope


def _own_results(
    model: Element, outcome: ModelResults, scope: Scope
) -> tuple[Metric, dict[str, Expression], dict[str, str]]:
    """The metric; the outputs; and the name that each of the document's has among them."""
    if len(scope.targets) != 1 or scope.targets[0] not in scope.builder.dictionary:
        raise fault(model, "the model must have one target, which the data dictionary holds")
    metric = _metric(scope.builder.dictionary[scope.targets[0]])
    finals = {name: pair for name, pair in outcome.outputs.items() if pair[0].get("isFinalResult") != "false"}
    results = {_own_name(field): value for field, value in finals.values()}
    if len(results) < len(finals):
        raise fault(model, "two of the model's outputs have the same name")
    for name in {metric.predicted, STATUS}.difference(results):
        raise fault(model, f'the model has no output "{name}"')
    return metric, results, {name: _own_name(field) for name, (field, _) in finals.items()}


def _foreign_results(
    model: Element, outcome: ModelResults, scope: Scope
) -> tuple[Metric, dict[str, Expression], dict[str, str]]:
    targets = scope.targets or ("cluster" if model.get("functionName") == "clustering" else "value",)
    if len(set(targets)) != len(outcome.predicted):
        raise fault(model, f"a model of this kind with {len(targets)} targets is not supported")
    target = scope.builder.dictionary.get(targets[0])
    if target is not None and target.get("dataType") != "boolean" and model.get("functionName") == "classification":
        listed = set(field_values(target, "valid"))
        for level in (level for level in outcome.levels if listed and level not in listed):
            raise fault(target, f'the model has the class "{level}", which is not among the values of "{targets[0]}"')
    metric = Metric(targets[0], targets[0], levels=outcome.levels)
    names = {target: f"predicted_{target}" for target in targets}
    results = dict(zip(names.values(), outcome.predicted, strict=True))
    results |= {f"probability_{level}": value for level, value in outcome.probabilities.items()}
    taken = {STATUS, *results, *scope.builder.types}
    for name, (field, value) in outcome.outputs.items():
        if field.get("isFinalResult") != "false":
            if results.get(name) == value or (name in results and field.get("feature") == "probability"):
                names[name] = name
            else:
                names[name] = claim_name(f"output_{name}" if name in taken else name, taken)
                results[names[name]] = value
    return metric, results, names


def _with_status(
    model: Element, results: dict[str, Expression], fields: tuple[Field, ...], scope: Scope
) -> dict[str, Expression]:
    """A row with no prediction has no other output, and its status says why."""
    builder = scope.builder
    if builder.own and not builder.refusals:
        return results
    used = Program(fields, tuple(builder.steps)).reduced_to(
        each.name for each in results.values() if isinstance(each, Reference)
    )
    needed = set(map(Reference, Program(fields, used.steps).names()))
    reasons = {when: reason for value, when, reason in builder.refusals if value in needed}
    lost = scope.apply(model, "isMissing", next(iter(results.values())))
    if not builder.own:
        for field in used.fields:
            empty = scope.apply(model, "isMissing", Reference(field.name))
            reasons.setdefault(scope.apply(model, "and", lost, empty), f"{field.column} is empty")
        reasons[lost] = "the model gives no result for these values"
    status = scope.apply(model, "firstReason", *reasons, *reasons.values(), OK)
    stands = scope.apply(model, "equal", status, OK)
    kept: dict[str, Expression] = {name: scope.apply(model, "if", stands, value) for name, value in results.items()}
    return kept | {STATUS: scope.apply(model, "if", stands, results[STATUS], status) if builder.own else status}


def _foreign_field(element: Element, builder: ProgramBuilder) -> Field:
    column = attribute(element, "name")
    clashes = column in builder.taken or column.startswith(("predicted_", "probability_"))
    field = ExactField(claim_name(f"input_{column}" if clashes else column, builder.taken), column)
    markers = field_values(element, "missing")
    if ir_type(element, attribute(element, "dataType")) != "number":
        return replace(field, kind="category", missing=markers)
    return replace(field, missing=tuple(text for text in markers if text and math.isnan(text_to_number(text))))


def _own_name(field: Element) -> str:
    return extensions(field).get("name", attribute(field, "name"))


def _field(element: Element) -> Field:
    facts = extensions(element)
    if field_values(element, "valid"):
        raise fault(element, "a list of valid values on an input is not supported")
    position = facts.get("position")
    if position is not None and not (position.isdecimal() and len(position) < 10 and int(position)):
        raise fault(element, f'"{position}" is not the position of a column')
    return Field(
        name=_own_name(element),
        column=attribute(element, "name"),
        kind="number" if attribute(element, "dataType") == "double" else "category",
        unit=facts.get("unit", ""),
        missing=tuple(filter(None, field_values(element, "missing"))),
        position=int(position) if position else None,
        optional=facts.get("optional") == "true",
    )


def _metric(element: Element) -> Metric:
    facts = extensions(element)
    column = facts.get("column", attribute(element, "name"))
    return Metric(_own_name(element), column, facts.get("unit", ""), field_values(element, "valid"))


def _read_settings(header: Element) -> dict[str, str]:
    try:
        settings = json.loads(extensions(header).get("reading", "{}"))
    except (ValueError, RecursionError):
        settings = None
    if not isinstance(settings, dict) or not all(isinstance(value, str) for value in settings.values()):
        raise fault(header, "the settings for reading data are damaged")
    return settings


def verify(verification: Element, predictor: Predictor, outputs: Mapping[str, str], scope: Scope) -> None:
    """`outputs` gives the predictor's name for each of the document's."""
    rows, own = within(verification, "InlineTable", "row"), scope.builder.own
    contents = [cells(row) for row in rows]
    fields = {
        attribute(each, "field"): each for each in within(verification, "VerificationFields", "VerificationField")
    }
    scope.builder.spend(verification, cells=len(rows) * (len(fields) + len(predictor.program.fields)))
    columns = {name: [row.get(each.get("column", name)) for row in contents] for name, each in fields.items()}
    inputs = {
        field.name: _read_column(field, rows, columns.pop(field.column, [None] * len(rows)))
        for field in predictor.program.fields
    }
    results = predictor.evaluate(pd.DataFrame(inputs, index=range(len(rows))))
    document = verification.getroottree()
    slack = 0 if own else next(slack for path, slack in _SLACK.items() if document.find(path) is not None)
    inner = {each.get("name") for each in document.iter("{*}OutputField")}
    # Beside outputs, a target's column holds what was observed and not what is predicted.
    observed = scope.targets if any(name in outputs and name in inner for name in columns) else ()
    for name, texts in columns.items():
        if not own and name in observed and name not in inner:
            continue
        if name not in outputs:
            if not own and (name in scope.builder.dictionary or name in inner):
                continue
            raise fault(fields[name], f'"{name}" is neither an input nor an output of the model')
        for row, text, result in zip(rows, texts, results[outputs[name]].tolist(), strict=True):
            if (own or text) and not _agrees(result, text, row, fields[name], slack):
                found = "nothing" if pd.isna(result) else result
                expects = f'this verification row expects {text or "nothing"} for "{name}"'
                raise fault(row, f"the model is damaged: {expects}, but the model gives {found}")


def _read_column(field: Field, rows: list[Element], cells: list[str | None]) -> "pd.Series[float] | pd.Categorical":
    texts = [
        text if text and text not in (*field.missing, *["NaN"] * (field.kind == "number")) else None for text in cells
    ]
    if field.kind == "category":
        return pd.Categorical(pd.Series(texts, dtype=object))
    return pd.Series([text and as_number(row, text) for row, text in zip(rows, texts, strict=True)], dtype=float)


def _agrees(result: str | float | None, text: str | None, row: Element, field: Element, slack: float) -> bool:
    if text is None or pd.isna(result):
        return text is None and pd.isna(result)
    if isinstance(result, str):
        return result == text or (slack > 0 and text_to_number(result) == text_to_number(text))
    expected, zero = parse_number(row, text, "double"), number(field, "zeroThreshold", 1e-16)
    allowed = max(number(field, "precision", 1e-6) * abs(expected), slack * max(abs(expected), 1))
    return max(abs(expected), abs(result)) <= zero or abs(result - expected) <= allowed
