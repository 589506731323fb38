"""What is done to an input before a model sees it: its type, and its missing, invalid and outlying values."""

import math

from mm2nn.formats.pmml.functions import text_to_number
from mm2nn.formats.pmml.markup import Element, attribute, children, fault
from mm2nn.formats.pmml.scope import Scope
from mm2nn.formats.pmml.values import TYPES, cast, data_type, in_interval, is_among, like, listed, marked, or_else
from mm2nn.ir.expressions import Expression


def admitted(mining: Element, data: Element, raw: Expression, scope: Scope) -> Expression:
    """A raw input in its type, with invalid values treated. A cell that is no number arrives as infinity."""
    name, of_type = attribute(data, "name"), attribute(data, "dataType")
    value = marked(raw, of_type, scope) if of_type == "integer" else cast(data, raw, of_type, scope)
    is_number = TYPES[of_type] == "number"
    if is_number and (markers := _numbers(listed(data, "missing"))):
        kept = scope.apply(data, "not", is_among(data, value, markers, scope))
        value = marked(scope.apply(data, "if", kept, value), of_type, scope)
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
        instead = like(mining, replacement, value, scope)
    return marked(scope.apply(mining, "if", invalid, instead, value), of_type, scope)


def _numbers(texts: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(text for text in texts if math.isfinite(text_to_number(text)))


def _breaches(data: Element, value: Expression, scope: Scope) -> list[Expression]:
    allowed = [in_interval(interval, value, scope) for interval in children(data, "Interval")]
    if valid := listed(data, "valid"):
        allowed.append(is_among(data, value, valid, scope))
    breaches: list[Expression] = [scope.apply(data, "not", scope.apply(data, "or", *allowed))] if allowed else []
    invalid = listed(data, "invalid")
    if invalid := _numbers(invalid) if scope.type(value) == "number" else invalid:
        breaches.append(is_among(data, value, invalid, scope))
    if data.get("dataType") == "integer":
        breaches.append(scope.apply(data, "notEqual", value, scope.apply(data, "truncate", value)))
    return breaches


def treated(mining: Element, value: Expression, scope: Scope) -> Expression:
    """With outliers and gaps treated, as each model that lists the field may ask."""
    outliers, of_type = mining.get("outliers", "asIs"), data_type(value, scope)
    for key, clip, inside in (("lowValue", "max", "greaterOrEqual"), ("highValue", "min", "lessOrEqual")):
        if outliers != "asIs" and key in mining.attrib:
            limit = like(mining, attribute(mining, key), value, scope)
            if outliers == "asExtremeValues":
                value = scope.apply(mining, clip, value, limit)
            else:
                value = scope.apply(mining, "if", scope.apply(mining, inside, value, limit), value)
            marked(value, of_type, scope)
    if mining.get("missingValueTreatment") == "returnInvalid":
        scope.refuse(mining, value, scope.apply(mining, "isMissing", value), f"{mining.get('name')} is empty")
    return or_else(mining, value, "missingValueReplacement", scope)
