"""The whole document: its fields, its metric and its one model."""

import json
from pathlib import Path

from mm2nn.core.expressions import Reference
from mm2nn.core.predictor import Metric, Predictor
from mm2nn.core.program import Define, Field, Program
from mm2nn.scoring.pmml.dialect import MODELS
from mm2nn.scoring.pmml.markup import Element, attribute, child, children, extensions, fault, parse, within
from mm2nn.scoring.pmml.models import compile_model
from mm2nn.scoring.pmml.scope import Scope
from mm2nn.scoring.pmml.verification import verify


def read(path: Path) -> Predictor:
    """Raises InputError for markup that is not understood, or verification rows that do not hold."""
    root = parse(Path(path))
    model = child(root, MODELS)
    fields, metric = _schema(root, model)
    scope = Scope(
        visible={field.column: field.name for field in fields},
        types={field.name: "number" if field.kind == "number" else "text" for field in fields},
        taken={field.name for field in fields} | {_own_name(each) for each in model.iter("{*}OutputField")},
    )
    finals = {
        field: step
        for field, step in compile_model(model, scope).outputs.items()
        if field.get("isFinalResult") != "false"
    }
    outputs = {attribute(field, "name"): _own_name(field) for field in finals}
    names = [*(field.name for field in fields), *outputs.values()]
    if len(set(names)) < len(names):
        raise fault(model, "two of the model's inputs and outputs have the same name")
    if metric.predicted not in outputs.values():
        raise fault(model, f'the model has no output "{metric.predicted}"')
    steps = (*scope.steps, *(Define(_own_name(field), Reference(step)) for field, step in finals.items()))
    program = Program(fields, Program(fields, steps).reduced_to(outputs.values()).steps)
    predictor = Predictor(metric, program, tuple(outputs.values()), _reading(child(root, "Header")))
    for verification in children(model, "ModelVerification"):
        verify(verification, predictor, outputs)
    return predictor


def _schema(root: Element, model: Element) -> tuple[tuple[Field, ...], Metric]:
    dictionary = {attribute(each, "name"): each for each in within(root, "DataDictionary", "DataField")}
    inputs: list[Element] = []
    targets: list[Element] = []
    for field in children(child(model, "MiningSchema"), "MiningField"):
        name = attribute(field, "name")
        if name not in dictionary:
            raise fault(field, f'the data dictionary has no field "{name}"')
        (targets if field.get("usageType") == "target" else inputs).append(dictionary[name])
    if len(targets) != 1:
        raise fault(model, "the model must have one target")
    return tuple(map(_field, inputs)), _metric(targets[0])


def _own_name(field: Element) -> str:
    return extensions(field).get("name", attribute(field, "name"))


def _values(field: Element, of_property: str) -> tuple[str, ...]:
    values = (each for each in children(field, "Value") if each.get("property", "valid") == of_property)
    return tuple(attribute(each, "value") for each in values)


def _field(element: Element) -> Field:
    facts = extensions(element)
    if _values(element, "valid"):
        raise fault(element, "a list of valid values on an input is not supported")
    position = facts.get("position")
    if position is not None and not (position.isdecimal() and len(position) < 10 and int(position)):
        raise fault(element, f'"{position}" is not the position of a column')
    return Field(
        name=_own_name(element),
        column=attribute(element, "name"),
        kind="number" if attribute(element, "dataType") == "double" else "category",
        unit=facts.get("unit", ""),
        missing=tuple(filter(None, _values(element, "missing"))),
        position=int(position) if position else None,
    )


def _metric(element: Element) -> Metric:
    facts = extensions(element)
    column = facts.get("column", attribute(element, "name"))
    return Metric(_own_name(element), column, facts.get("unit", ""), _values(element, "valid"))


def _reading(header: Element) -> dict[str, str]:
    try:
        settings = json.loads(extensions(header).get("reading", "{}"))
    except (ValueError, RecursionError):
        settings = None
    if not isinstance(settings, dict) or not all(isinstance(value, str) for value in settings.values()):
        raise fault(header, "the settings for reading data are damaged")
    return settings
