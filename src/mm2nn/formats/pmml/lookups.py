"""The expressions that look a value up: between points, in bins, or in a table."""

from itertools import pairwise

from mm2nn.formats.pmml.functions import call
from mm2nn.formats.pmml.markup import Element, attribute, cells, child, children, fault, number, within
from mm2nn.formats.pmml.scope import Scope
from mm2nn.formats.pmml.values import cast, data_type, in_interval, numeric, place_among, type_named
from mm2nn.ir.expressions import Constant, Expression


def normalised(element: Element, value: Expression, scope: Scope, inverse: bool = False) -> Expression:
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


def binned(element: Element, value: Expression, scope: Scope, of_type: str | None) -> Expression:
    bins = children(element, "DiscretizeBin")
    place: Expression = Constant(-1.0)
    for at, each in reversed(list(enumerate(bins))):
        place = scope.apply(each, "if", in_interval(child(each, "Interval"), value, scope), at, place)
    return _looked_up(element, place, [attribute(each, "binValue") for each in bins], of_type, scope)


def mapped(element: Element, scope: Scope, of_type: str | None) -> Expression:
    rows = [cells(row) for row in within(element, "InlineTable", "row")]
    pairs = children(element, "FieldColumnPair")

    def column(name: str) -> list[str]:
        scope.plan.spend(element, cells=len(rows))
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
        texts = texts if typed == "string" else [repr(numeric(pair, text, typed)) for text in texts]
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
    return _looked_up(element, place, [results[key] for key in sorted(results)], of_type, scope)


def _looked_up(element: Element, place: Expression, texts: list[str], of_type: str | None, scope: Scope) -> Expression:
    """The text at a place; the default at -1; and at a gap, what gaps are mapped to."""
    of_type = of_type or "string"
    kind = type_named(element, of_type)
    for key, test in (("defaultValue", ("lessThan", place, 0)), ("mapMissingTo", ("isMissing", place))):
        if key in element.attrib:
            place = scope.apply(element, "if", scope.define(element, call(*test)), len(texts), place)
            texts = [*texts, attribute(element, key)]
    if not texts:
        return scope.gap(element, kind)
    picked = scope.apply(
        element, "pick", place, *(t if kind == "text" else numeric(element, t, of_type) for t in texts)
    )
    return cast(element, picked, of_type, scope)
