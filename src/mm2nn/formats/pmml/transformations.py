"""Derived fields and their expressions: functions, and look-ups between points, in bins or in a table."""

import re
from collections import ChainMap
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import pairwise

from mm2nn.formats.pmml.dialect import EXPRESSIONS, ROUNDINGS
from mm2nn.formats.pmml.functions import BUILT_IN, OPERATORS, call
from mm2nn.formats.pmml.markup import Element, attribute, cells, child, children, fault, number, tag, within
from mm2nn.formats.pmml.scope import Scope
from mm2nn.formats.pmml.values import (
    cast,
    data_type,
    fill_gaps,
    in_interval,
    indicator,
    ir_type,
    literal,
    literal_like,
    mark_type,
    parse_number,
    place_among,
)
from mm2nn.ir.expressions import Constant, Expression, evaluate
from mm2nn.ir.functions import COMPARISONS, FUNCTIONS, OUTER_SPACES, expand

_OPPOSITES = {"isNotIn": "isIn", "isNotMissing": "isMissing"}
_COMPARING = {*COMPARISONS, "isIn"}
_CALLABLE = {*FUNCTIONS, *BUILT_IN, *_OPPOSITES} - {"likeliest"}


def compile_norm(element: Element, value: Expression, scope: Scope, inverse: bool = False) -> Expression:
    """`NormContinuous`: piecewise linear scaling, or its inverse."""
    points = [(number(each, "orig"), number(each, "norm")) for each in children(element, "LinearNorm")]
    points = sorted((y, x) for x, y in points) if inverse else sorted(points)
    if len(points) < 2 or any(left[0] == right[0] for left, right in pairwise(points)):
        raise fault(element, "<NormContinuous> needs two or more <LinearNorm>, at different places")
    xs, ys = zip(*points, strict=True)
    if not inverse and (outliers := element.get("outliers", "asIs")) != "asIs":
        clipped = scope.apply(element, "min", scope.apply(element, "max", value, xs[0]), xs[-1])
        inside = scope.apply(element, "equal", value, clipped)
        value = clipped if outliers == "asExtremeValues" else scope.apply(element, "if", inside, value)
    return scope.apply(element, "interpolate", value, *xs, *ys)


def compile_bins(element: Element, value: Expression, scope: Scope, of_type: str | None) -> Expression:
    """`Discretize`: the value of the first bin that holds a number."""
    bins = children(element, "DiscretizeBin")
    place: Expression = Constant(-1.0)
    for at, each in reversed(list(enumerate(bins))):
        place = scope.apply(each, "if", in_interval(child(each, "Interval"), value, scope), at, place)
    return _look_up(element, place, [attribute(each, "binValue") for each in bins], of_type, scope)


def compile_map(element: Element, scope: Scope, of_type: str | None) -> Expression:
    """`MapValues`: a look-up in an inline table."""
    rows = [cells(row) for row in within(element, "InlineTable", "row")]
    pairs = children(element, "FieldColumnPair")

    def column(name: str) -> list[str]:
        scope.builder.spend(element, cells=len(rows))
        if any(name not in row for row in rows):
            raise fault(element, f'a row of the table has no "{name}"')
        return [row[name] for row in rows]

    if not pairs:
        raise fault(element, "<MapValues> needs a <FieldColumnPair>")
    # Column by column, number the distinct beginnings of the rows, and find the one that the data has.
    keys = [0] * len(rows)
    place: Expression = Constant(0.0)
    for pair in pairs:
        value, texts = scope.find(pair, attribute(pair, "field")), column(attribute(pair, "column"))
        typed = data_type(value, scope)
        texts = texts if typed == "string" else [repr(parse_number(pair, text, typed)) for text in texts]
        codes = {text: code for code, text in enumerate(dict.fromkeys(texts))}
        keys = [key * (len(codes) + 1) + codes[text] for key, text in zip(keys, texts, strict=True)]
        numbered = {key: code for code, key in enumerate(dict.fromkeys(keys))}
        keys = [numbered[key] for key in keys]
        found = place_among(pair, value, codes, scope)
        if pair is not pairs[0]:
            key = scope.apply(pair, "+", scope.apply(pair, "*", place, len(codes) + 1), found)
            found = scope.apply(pair, "place", key, *numbered)
        place = found
    results = dict(reversed(list(zip(keys, column(attribute(element, "outputColumn")), strict=True))))
    return _look_up(element, place, [results[key] for key in sorted(results)], of_type, scope)


def _look_up(element: Element, place: Expression, texts: list[str], of_type: str | None, scope: Scope) -> Expression:
    """The text at a place; the default at -1; and at a gap, what gaps are mapped to."""
    of_type = of_type or "string"
    kind = ir_type(element, of_type)
    for key, test in (("defaultValue", ("lessThan", place, 0)), ("mapMissingTo", ("isMissing", place))):
        if key in element.attrib:
            place = scope.apply(element, "if", scope.define(element, call(*test)), len(texts), place)
            texts = [*texts, attribute(element, key)]
    if not texts:
        return scope.gap(element, kind)
    picked = scope.apply(
        element, "pick", place, *(t if kind == "text" else parse_number(element, t, of_type) for t in texts)
    )
    return cast(element, picked, of_type, scope)


def check_functions(root: Element, defined: Iterable[str]) -> None:
    """Refuses a call to a function that is neither built in nor defined."""
    known = {*defined, *_CALLABLE, *(f"x-{name}" for name in BUILT_IN)}
    for element in root.iter("{*}Apply"):
        if attribute(element, "function") not in known:
            raise fault(element, f'the function "{element.get("function")}" is not supported')


def declare(fields: Iterable[Element], scope: Scope) -> None:
    """Derived fields may come in any order, and one of the target has no value, so each waits until it is used."""
    for field in fields:
        name = attribute(field, "name")
        if name in scope.derived.maps[0] or name in scope.visible.maps[0]:
            raise fault(field, f'the field "{name}" is defined twice')
        scope.derived[name], scope.visible[name] = field, _defer(field, scope)
        if scope.builder.own:  # ours are in order, and can form chains too long to follow back
            scope.find(field, name)


def _defer(field: Element, scope: Scope) -> Callable[[], Expression]:
    def circular() -> Expression:
        raise fault(field, f'the field "{field.get("name")}" is defined by itself')

    def compile_field() -> Expression:
        name = attribute(field, "name")
        scope.visible[name] = circular
        scope.visible[name] = value = derive(field, scope)
        return value

    return compile_field


def derive(field: Element, scope: Scope) -> Expression:
    """The value of a derived field, a transformed output or a defined function."""
    declared = field.get("dataType")
    return cast(field, _expression(child(field, EXPRESSIONS), scope, declared), declared, scope)


def derive_number(field: Element, scope: Scope) -> Expression:
    """Statistica declares the indicator of a level to be a string."""
    if field.get("dataType") == "string":
        return cast(field, _expression(child(field, EXPRESSIONS), scope), "double", scope)
    return derive(field, scope)


def _expression(element: Element, scope: Scope, hint: str | None = None) -> Expression:
    """The hint is the type for constants that state none."""
    scope.builder.spend(element, 1)
    of_type = element.get("dataType", hint)
    match tag(element):
        case "Constant" if element.get("missing") == "true" or (
            not element.text and element.get("dataType") != "string"
        ):
            return scope.gap(element, ir_type(element, of_type or "double"))
        case "Constant":
            return literal(
                element, element.text or "", of_type if "dataType" in element.attrib else _loose(hint), scope
            )
        case "Apply":
            return _apply(element, scope, hint)
        case "MapValues":
            return compile_map(element, scope, of_type)
    value = scope.find(element, attribute(element, "field"))
    match tag(element):
        case "Discretize":
            return compile_bins(element, value, scope, of_type)
        case "NormDiscrete":
            value = indicator(element, value, scope)
        case "NormContinuous":
            value = compile_norm(element, cast(element, value, "double", scope), scope)
    return fill_gaps(element, value, "mapMissingTo", scope)


def _loose(hint: str | None) -> str | None:
    return "double" if hint == "integer" else hint


def _apply(element: Element, scope: Scope, hint: str | None) -> Expression:
    function, parts = attribute(element, "function"), children(element, EXPRESSIONS)
    if function == "trimBlanks" and len(parts) == 1 and _blanks_outer_spaces(parts[0]):
        parts = children(parts[0], EXPRESSIONS)[:1]
    if function == "if" and scope.builder.own and (rounding := _spelled_rounding(element)):
        function, parts = rounding, children(parts[-1], EXPRESSIONS)
    if function in scope.builder.functions:
        arguments = [_expression(part, scope) for part in parts]
        value = _call_function(element, scope.builder.functions[function], arguments, scope)
    elif function == "if" and len(parts) in (2, 3):
        arguments = [_expression(parts[0], scope)]
        value = _choice(element, arguments[0], parts[1:], scope, hint)
    else:
        name = _OPPOSITES.get(function, function.removeprefix("x-"))
        arguments = _arguments(name, parts, scope)
        value = _built_in(element, name, arguments, scope)
        value = scope.apply(element, "not", value) if function in _OPPOSITES else value
    fails = function in OPERATORS and OPERATORS[function].partial
    fails = fails and element.get("invalidValueTreatment", "returnInvalid") == "returnInvalid"
    result = fill_gaps(element, value, "defaultValue", scope)
    if arguments and (fails or "mapMissingTo" in element.attrib):
        lacking = scope.apply(element, "or", *(scope.apply(element, "isMissing", each) for each in arguments))
        if fails:
            failed = scope.apply(element, "greaterThan", scope.apply(element, "isMissing", value), lacking)
            scope.refuse(element, value, failed, f'"{function}" on line {element.sourceline} of the model has no value')
        if (instead := element.get("mapMissingTo")) is not None:
            result = scope.apply(element, "if", lacking, literal_like(element, instead, result, scope), result)
    return result


def _choice(element: Element, test: Expression, parts: list[Element], scope: Scope, hint: str | None) -> Expression:
    guards = (test, scope.apply(element, "not", test))
    stated = {
        part: _expression(part, scope.under(guard), hint)
        for part, guard in zip(parts, guards, strict=False)
        if not _is_untyped(part)
    }
    hint = next((data_type(each, scope) for each in stated.values()), hint)
    branches = [stated.get(part) or _expression(part, scope, hint) for part in parts]
    if len(kinds := {scope.type(each) for each in branches}) > 1:
        branches = [cast(element, each, "string" if "text" in kinds else "double", scope) for each in branches]
    return scope.apply(element, "if", test, *branches)


def _is_untyped(part: Element) -> bool:
    return tag(part) == "Constant" and "dataType" not in part.attrib


def _arguments(function: str, parts: list[Element], scope: Scope) -> list[Expression]:
    if function in _COMPARING and parts:
        lead = next((part for part in parts if tag(part) != "Constant"), parts[0])
        first = _expression(lead, scope)
        values = [first if part is lead else _expression(part, scope, data_type(first, scope)) for part in parts]
        if len(kinds := {scope.type(each) for each in values}) == 1 and (function, kinds) != ("isIn", {"truth"}):
            return values
        to = "string" if scope.type(first) == "text" else "double"
        return [
            literal(part, part.text, to, scope)
            if tag(part) == "Constant" and part.text
            else cast(part, each, to, scope)
            for part, each in zip(parts, values, strict=True)
        ]
    takes = OPERATORS[function].takes
    if takes in ("t", "tt", "ttt", "t+"):
        return [cast(part, _expression(part, scope, "string"), "string", scope) for part in parts]
    values = [_expression(part, scope, "boolean" if takes[0] == "b" else None) for part in parts]
    if takes[0] == "n":
        return [cast(parts[0], each, "double", scope) if scope.type(each) == "truth" else each for each in values]
    return values


def _built_in(element: Element, function: str, arguments: list[Expression], scope: Scope) -> Expression:
    texts = [each.value for each in arguments if isinstance(each, Constant) and isinstance(each.value, str)]
    if texts and len(texts) == len(arguments) and function in ("trimBlanks", "concat"):
        return Constant("".join(texts).strip() if function == "trimBlanks" else "".join(texts))
    if function in ("min", "max") and not scope.builder.own:
        function = "least" if function == "min" else "greatest"
    if function == "replace" and len(arguments) == 3 and isinstance(arguments[2], Constant):
        arguments = [
            *arguments[:2],
            Constant(re.sub(r"(?<!\\)\$(\d)", r"\\\1", str(arguments[2].value)).replace(r"\$", "$")),
        ]
    value = scope.apply(element, function, *arguments)
    if function in ("substring", "matches", "replace"):
        if not all(isinstance(each, Constant) for each in arguments[1:]):
            raise fault(element, f'"{function}" is supported only with constants after its first argument')
        try:
            evaluate(call(function, "a", *arguments[1:]), {})
        except (ValueError, OverflowError) as error:
            raise fault(element, f'these arguments of "{function}" are not supported: {error}') from error
    if function == "isIn" and not scope.builder.own:
        return scope.apply(element, "firstPresent", value, scope.apply(element, "numberToTruth", 0))
    whole = function in ("floor", "ceil", "round", "stringLength")
    return mark_type(value, "integer", scope) if whole and not scope.builder.own else value


def _call_function(element: Element, function: Element, arguments: list[Expression], scope: Scope) -> Expression:
    parameters = children(function, "ParameterField")
    if len(parameters) != len(arguments):
        raise fault(element, f'"{function.get("name")}" takes {len(parameters)} arguments, not {len(arguments)}')
    inner = replace(scope, visible=ChainMap())
    for parameter, argument in zip(parameters, arguments, strict=True):
        inner.visible[attribute(parameter, "name")] = cast(parameter, argument, parameter.get("dataType"), scope)
    return derive(function, inner)


def _spelled_rounding(element: Element) -> str | None:
    """The function that this `if` spells out, if any."""

    def outline(part: Element) -> object:
        if tag(part) == "Apply" and len(part.attrib) == 1:
            return part.get("function"), *map(outline, part)
        return (part.items(), part.text) if not len(part) else part

    def constant(number: float) -> object:
        return [("dataType", "double")], repr(number)

    if not len(element) or element[-1].get("function") != "rint" or len(element[-1]) != 1:
        return None
    found, argument = outline(element), outline(element[-1][0])
    for name in ROUNDINGS:
        if expand(FUNCTIONS[name].pmml, [argument], lambda *parts: parts, constant) == found:
            return name
    return None


def _blanks_outer_spaces(element: Element) -> bool:
    """Whether this only helps Java's `trimBlanks` to do what ours does alone."""
    texts = [part.text for part in children(element, EXPRESSIONS)]
    return element.get("function") == "replace" and texts[1:] == [OUTER_SPACES, " "]
