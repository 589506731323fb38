"""PMML's data types: constants, conversions, intervals and the levels of a target."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from mm2nn.formats.pmml.dialect import DATA_TYPES
from mm2nn.formats.pmml.functions import text_to_number
from mm2nn.formats.pmml.markup import Element, as_number, attribute, children, fault, tag
from mm2nn.formats.pmml.scope import Scope
from mm2nn.ir.expressions import Constant, Expression
from mm2nn.ir.functions import Type

TYPES: dict[str, Type] = {
    "double": "number",
    "float": "number",
    "integer": "number",
    "string": "text",
    "boolean": "truth",
}
_TRUTHS = {"true": 1.0, "false": 0.0}
_INFINITIES = {"INF": math.inf, "-INF": -math.inf, "Infinity": math.inf, "-Infinity": -math.inf}


def type_named(element: Element, name: str) -> Type:
    if name not in TYPES:
        raise fault(element, f'dataType="{name}" on <{tag(element)}> is not supported')
    return TYPES[name]


def data_type(value: Expression, scope: Scope) -> str:
    return scope.plan.declared.get(value) or DATA_TYPES[scope.type(value)]


def numeric(element: Element, text: str, of_type: str) -> float:
    if text.lower() in _TRUTHS:
        return _TRUTHS[text.lower()]
    value = _INFINITIES.get(text) or as_number(element, text)
    return float(np.float32(value)) if of_type == "float" and abs(value) < 3.4e38 else value


def literal(element: Element, text: str, of_type: str | None, scope: Scope) -> Expression:
    """With no type, a text that reads as a number is one."""
    of_type = of_type or ("double" if math.isfinite(text_to_number(text)) else "string")
    kind = type_named(element, of_type)
    if kind == "text":
        return Constant(text)
    if text == "NaN":
        return scope.gap(element, kind)
    value = Constant(numeric(element, text, of_type))
    return scope.apply(element, "numberToTruth", value) if kind == "truth" else value


def like(element: Element, text: str, value: Expression, scope: Scope) -> Expression:
    return literal(element, text, data_type(value, scope), scope)


def cast(element: Element, value: Expression, to: str | None, scope: Scope) -> Expression:
    found = data_type(value, scope)
    if to is None or to == found:
        return value
    wanted = type_named(element, to)
    if wanted == "text":
        if found == "boolean":
            return scope.apply(element, "if", value, "true", "false")
        return scope.apply(element, "integerToText" if found == "integer" else "numberToText", value)
    if wanted == "truth":
        return scope.apply(element, "textToTruth" if found == "string" else "numberToTruth", value)
    if found in ("string", "boolean"):
        value = scope.apply(element, "textToNumber" if found == "string" else "truthToNumber", value)
    if to == "double":
        # A step of its own, so that constants are no longer rounded to be compared with it.
        return scope.apply(element, "*", value, 1) if value in scope.plan.declared else value
    return marked(scope.apply(element, "single" if to == "float" else "truncate", value), to, scope)


def marked(value: Expression, of_type: str, scope: Scope) -> Expression:
    if of_type in ("float", "integer") and not isinstance(value, Constant):
        scope.plan.declared[value] = of_type
    return value


def or_else(element: Element, value: Expression, key: str, scope: Scope) -> Expression:
    """With gaps filled by an attribute, if the element has it."""
    if (text := element.get(key)) is None:
        return value
    filled = scope.apply(element, "firstPresent", value, like(element, text, value, scope))
    return marked(filled, data_type(value, scope), scope)


def place_among(element: Element, value: Expression, texts: Iterable[str], scope: Scope) -> Expression:
    of_type = data_type(value, scope)
    if of_type == "string":
        return scope.apply(element, "place", value, *texts)
    number = cast(element, value, "double", scope) if of_type == "boolean" else value
    return scope.apply(element, "place", number, *(numeric(element, text, of_type) for text in texts))


def is_among(element: Element, value: Expression, texts: Iterable[str], scope: Scope) -> Expression:
    return scope.apply(element, "greaterOrEqual", place_among(element, value, texts, scope), 0)


def indicator(element: Element, value: Expression, scope: Scope) -> Expression:
    same = scope.apply(element, "equal", value, like(element, attribute(element, "value"), value, scope))
    return scope.apply(element, "truthToNumber", same)


def in_interval(interval: Element, value: Expression, scope: Scope) -> Expression:
    closure = attribute(interval, "closure")
    sides = (
        ("leftMargin", "-INF", "greaterOrEqual" if closure.startswith("closed") else "greaterThan"),
        ("rightMargin", "INF", "lessOrEqual" if closure.endswith("Closed") else "lessThan"),
    )
    tests = (
        scope.apply(interval, test, value, like(interval, interval.get(key, end), value, scope))
        for key, end, test in sides
    )
    return scope.apply(interval, "and", *tests)


def listed(field: Element, of_property: str) -> tuple[str, ...]:
    values = (each for each in children(field, "Value") if each.get("property", "valid") == of_property)
    return tuple(attribute(each, "value") for each in values)


def level_names(found: Iterable[str], scope: Scope) -> dict[str, str]:
    """For each spelling of a class, that of the data dictionary, and in its order. A numeric class 1 is also 1.0."""
    target = scope.plan.dictionary.get(scope.targets[0]) if scope.targets else None
    known = listed(target, "valid") if target is not None else ()
    if target is not None:
        scope.plan.spend(target, cells=len(known))
    names = dict(zip(known, known, strict=True))
    is_text = target is None or target.get("dataType") == "string"
    by_number = {} if is_text else {text_to_number(level): level for level in known}
    spelled = {text: names.get(text) or by_number.get(text_to_number(text), text) for text in dict.fromkeys(found)}
    order = {level: place for place, level in enumerate(known)}
    return dict(sorted(spelled.items(), key=lambda pair: order.get(pair[1], len(order))))


def likeliest(element: Element, scores: Mapping[str, Expression], scope: Scope) -> Expression:
    return scope.apply(element, "likeliest", *scores.values(), *scores)


def by_level(element: Element, pairs: Sequence[tuple[str, Expression]], scope: Scope) -> dict[str, Expression]:
    given, names = dict(pairs), level_names((text for text, _ in pairs), scope)
    if len(set(names.values())) < len(pairs):
        raise fault(element, "the model names one class twice")
    return {level: given[text] for text, level in names.items()}
