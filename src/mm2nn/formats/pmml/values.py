"""PMML's data types and conversions, a target's levels, and the treatment of missing, invalid and outlying inputs."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from mm2nn.formats.pmml.dialect import DATA_TYPES, TYPES
from mm2nn.formats.pmml.functions import text_to_number
from mm2nn.formats.pmml.markup import Element, as_number, attribute, children, fault, tag, words
from mm2nn.formats.pmml.scope import Scope
from mm2nn.ir.expressions import Constant, Expression
from mm2nn.ir.functions import Type

_TESTS = [f"{{*}}{name}" for name in ("NormDiscrete", "CategoricalPredictor", "SimplePredicate", "SimpleSetPredicate")]
_TRUTHS = {"true": 1.0, "false": 0.0}
_INFINITIES = {"INF": math.inf, "-INF": -math.inf, "Infinity": math.inf, "-Infinity": -math.inf}


def ir_type(element: Element, name: str) -> Type:
    """Our type for one of PMML's data types."""
    if name not in TYPES:
        raise fault(element, f'dataType="{name}" on <{tag(element)}> is not supported')
    return TYPES[name]


def data_type(value: Expression, scope: Scope) -> str:
    """PMML's data type of a value."""
    return scope.builder.declared.get(value) or DATA_TYPES[scope.type(value)]


def parse_number(element: Element, text: str, of_type: str) -> float:
    """A constant's number, rounded as its data type would have it."""
    if text.lower() in _TRUTHS:
        return _TRUTHS[text.lower()]
    value = _INFINITIES.get(text) or as_number(element, text)
    return float(np.float32(value)) if of_type == "float" and abs(value) < 3.4e38 else value


def literal(element: Element, text: str, of_type: str | None, scope: Scope) -> Expression:
    """With no type, a text that reads as a number is one."""
    of_type = of_type or ("double" if math.isfinite(text_to_number(text)) else "string")
    kind = ir_type(element, of_type)
    if kind == "text":
        return Constant(text)
    if text == "NaN":
        return scope.gap(element, kind)
    value = Constant(parse_number(element, text, of_type))
    return scope.apply(element, "numberToTruth", value) if kind == "truth" else value


def literal_like(element: Element, text: str, value: Expression, scope: Scope) -> Expression:
    """A constant in the data type of another value."""
    return literal(element, text, data_type(value, scope), scope)


def cast(element: Element, value: Expression, to: str | None, scope: Scope) -> Expression:
    """The value in another data type, or as it is for None."""
    found = data_type(value, scope)
    if to is None or to == found:
        return value
    wanted = ir_type(element, to)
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
        return scope.apply(element, "*", value, 1) if value in scope.builder.declared else value
    return mark_type(scope.apply(element, "single" if to == "float" else "truncate", value), to, scope)


def mark_type(value: Expression, of_type: str, scope: Scope) -> Expression:
    """Notes that a number is a float or an integer, and returns it."""
    if of_type in ("float", "integer") and not isinstance(value, Constant):
        scope.builder.declared[value] = of_type
    return value


def fill_gaps(element: Element, value: Expression, key: str, scope: Scope) -> Expression:
    """With gaps filled by an attribute, if the element has it."""
    if (text := element.get(key)) is None:
        return value
    filled = scope.apply(element, "firstPresent", value, literal_like(element, text, value, scope))
    return mark_type(filled, data_type(value, scope), scope)


def place_among(element: Element, value: Expression, texts: Iterable[str], scope: Scope) -> Expression:
    """The value's place among these constants, or -1."""
    of_type = data_type(value, scope)
    if of_type == "string":
        return scope.apply(element, "place", value, *texts)
    number = cast(element, value, "double", scope) if of_type == "boolean" else value
    return scope.apply(element, "place", number, *(parse_number(element, text, of_type) for text in texts))


def is_among(element: Element, value: Expression, texts: Iterable[str], scope: Scope) -> Expression:
    """Whether the value is one of these constants."""
    return scope.apply(element, "greaterOrEqual", place_among(element, value, texts, scope), 0)


def indicator(element: Element, value: Expression, scope: Scope) -> Expression:
    """1 where the value is the element's `value`, and else 0."""
    same = scope.apply(element, "equal", value, literal_like(element, attribute(element, "value"), value, scope))
    return scope.apply(element, "truthToNumber", same)


def in_interval(interval: Element, value: Expression, scope: Scope) -> Expression:
    """Whether the value lies in an `Interval`."""
    closure = attribute(interval, "closure")
    sides = (
        ("leftMargin", "-INF", "greaterOrEqual" if closure.startswith("closed") else "greaterThan"),
        ("rightMargin", "INF", "lessOrEqual" if closure.endswith("Closed") else "lessThan"),
    )
    tests = (
        scope.apply(interval, test, value, literal_like(interval, interval.get(key, end), value, scope))
        for key, end, test in sides
    )
    return scope.apply(interval, "and", *tests)


def field_values(field: Element, of_property: str) -> tuple[str, ...]:
    """A field's values that are listed as valid, invalid or missing."""
    values = (each for each in children(field, "Value") if each.get("property", "valid") == of_property)
    return tuple(attribute(each, "value") for each in values)


def level_names(found: Iterable[str], scope: Scope) -> dict[str, str]:
    """For each spelling of a class, that of the data dictionary, and in its order. A numeric class 1 is also 1.0."""
    target = scope.builder.dictionary.get(scope.targets[0]) if scope.targets else None
    known = field_values(target, "valid") if target is not None else ()
    if target is not None:
        scope.builder.spend(target, cells=len(known))
    names = dict(zip(known, known, strict=True))
    is_text = target is None or target.get("dataType") == "string"
    by_number = {} if is_text else {text_to_number(level): level for level in known}
    spelled = {text: names.get(text) or by_number.get(text_to_number(text), text) for text in dict.fromkeys(found)}
    if target is not None and is_text:
        _refuse_respelt(((target, text) for text in spelled), target)
    order = {level: place for place, level in enumerate(known)}
    return dict(sorted(spelled.items(), key=lambda pair: order.get(pair[1], len(order))))


def check_tested_values(model: Element, dictionary: Mapping[str, Element]) -> None:
    """Refuses a test for a listed value in another spelling, since it could never hold."""
    tests: dict[str, list[tuple[Element, str]]] = {
        name: [] for name, field in dictionary.items() if field.get("dataType") == "string" and len(field)
    }
    for test in model.iter(*_TESTS) if tests else ():
        if (own := tests.get(test.get("field") or test.get("name", ""))) is not None:
            texts = [text for array in children(test, "Array") for text in words(array)] or [test.get("value", "")]
            own += ((test, text) for text in texts if text)
    for name, own in tests.items():
        _refuse_respelt(own, dictionary[name])


def _refuse_respelt(uses: Iterable[tuple[Element, str]], field: Element) -> None:
    listed = {attribute(each, "value") for each in children(field, "Value")}
    by_gist = {value.strip().casefold(): value for value in field_values(field, "valid")}
    for element, text in uses:
        if text not in listed and (meant := by_gist.get(text.strip().casefold())):
            raise fault(element, f'the model has "{text}" where the values of "{field.get("name")}" have "{meant}"')


def likeliest(element: Element, scores: Mapping[str, Expression], scope: Scope) -> Expression:
    """The level with the highest score."""
    return scope.apply(element, "likeliest", *scores.values(), *scores)


def by_level(element: Element, pairs: Sequence[tuple[str, Expression]], scope: Scope) -> dict[str, Expression]:
    """Values by class, as the data dictionary spells and orders those."""
    given, names = dict(pairs), level_names((text for text, _ in pairs), scope)
    if len(set(names.values())) < len(pairs):
        raise fault(element, "the model names one class twice")
    return {level: given[text] for text, level in names.items()}


def admit_input(mining: Element, data: Element, raw: Expression, scope: Scope) -> Expression:
    """A raw input in its type, with invalid values treated. A cell that is no number arrives as infinity."""
    name, of_type = attribute(data, "name"), attribute(data, "dataType")
    value = mark_type(raw, of_type, scope) if of_type == "integer" else cast(data, raw, of_type, scope)
    is_number = TYPES[of_type] == "number"
    if is_number and (markers := _numbers(field_values(data, "missing"))):
        kept = scope.apply(data, "not", is_among(data, value, markers, scope))
        value = mark_type(scope.apply(data, "if", kept, value), of_type, scope)
    unreadable = [scope.apply(data, "isInfinite", value)] if is_number else []
    if of_type == "boolean":
        unreadable.append(
            scope.apply(data, "notEqual", *(scope.apply(data, "isMissing", each) for each in (raw, value)))
        )
    treatment = mining.get("invalidValueTreatment", "returnInvalid")
    replacement = mining.get("invalidValueReplacement", mining.get("x-invalidValueReplacement"))
    as_is = treatment == "asIs" and replacement is None
    tests = unreadable if as_is else unreadable + _breaches(data, value, scope)
    if not tests:
        return value
    invalid = scope.apply(data, "or", *tests) if len(tests) > 1 else tests[0]
    if treatment == "returnInvalid" or as_is:
        scope.refuse(mining, raw, invalid, f"{name} is not a value that the model accepts")
        return value
    invalid = scope.apply(data, "firstPresent", invalid, scope.apply(data, "numberToTruth", 0))
    if treatment == "asMissing":
        instead = scope.gap(mining, scope.type(value))
    elif replacement is None:
        raise fault(mining, "<MiningField> needs the attribute invalidValueReplacement")
    else:
        instead = literal_like(mining, replacement, value, scope)
    return mark_type(scope.apply(mining, "if", invalid, instead, value), of_type, scope)


def _numbers(texts: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(text for text in texts if math.isfinite(text_to_number(text)))


def _breaches(data: Element, value: Expression, scope: Scope) -> list[Expression]:
    allowed = [in_interval(interval, value, scope) for interval in children(data, "Interval")]
    if valid := field_values(data, "valid"):
        allowed.append(is_among(data, value, valid, scope))
    breaches: list[Expression] = [scope.apply(data, "not", scope.apply(data, "or", *allowed))] if allowed else []
    invalid = field_values(data, "invalid")
    if invalid := _numbers(invalid) if scope.type(value) == "number" else invalid:
        breaches.append(is_among(data, value, invalid, scope))
    if data.get("dataType") == "integer":
        breaches.append(scope.apply(data, "notEqual", value, scope.apply(data, "truncate", value)))
    return breaches


def apply_treatments(mining: Element, value: Expression, scope: Scope) -> Expression:
    """With outliers and gaps treated, as each model that lists the field may ask."""
    outliers, of_type = mining.get("outliers", "asIs"), data_type(value, scope)
    for key, clip, inside in (("lowValue", "max", "greaterOrEqual"), ("highValue", "min", "lessOrEqual")):
        if outliers != "asIs" and key in mining.attrib:
            limit = literal_like(mining, attribute(mining, key), value, scope)
            if outliers == "asExtremeValues":
                value = scope.apply(mining, clip, value, limit)
            else:
                value = scope.apply(mining, "if", scope.apply(mining, inside, value, limit), value)
            mark_type(value, of_type, scope)
    if mining.get("missingValueTreatment") == "returnInvalid":
        scope.refuse(mining, value, scope.apply(mining, "isMissing", value), f"{mining.get('name')} is empty")
    return fill_gaps(mining, value, "missingValueReplacement", scope)
