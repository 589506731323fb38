"""Predicates, over a matrix of features in which texts are numbered."""

from collections import defaultdict
from dataclasses import dataclass, field

from mm2nn.formats.pmml.dialect import PREDICATES
from mm2nn.formats.pmml.estimators import Predicate
from mm2nn.formats.pmml.markup import Element, attribute, child, children, fault, tag, words
from mm2nn.formats.pmml.scope import Scope
from mm2nn.formats.pmml.values import data_type, listed, numeric
from mm2nn.ir.expressions import Expression

ALWAYS = Predicate("True")


@dataclass
class Features:
    places: dict[Expression, tuple[int, str]] = field(default_factory=dict)  # with the data type
    codes: dict[Expression, dict[str, int]] = field(default_factory=lambda: defaultdict(dict))

    def predicate(self, element: Element, scope: Scope) -> Predicate:
        kind = tag(element)
        if kind in ("True", "False"):
            return ALWAYS if kind == "True" else Predicate(kind)
        if kind == "CompoundPredicate":
            parts = tuple(self.predicate(part, scope) for part in children(element, PREDICATES))
            if not parts:
                raise fault(element, "<CompoundPredicate> needs predicates")
            return Predicate(attribute(element, "booleanOperator"), parts=parts)
        value = scope.find(element, attribute(element, "field"))
        place, of_type = self.places.get(value) or self.places.setdefault(
            value, (len(self.places), data_type(value, scope))
        )

        def coded(text: str) -> float:
            if of_type != "string":
                return numeric(element, text, of_type)
            return self.codes[value].setdefault(text, len(self.codes[value]))

        if kind == "SimpleSetPredicate":
            return Predicate(
                attribute(element, "booleanOperator"), place, tuple(map(coded, words(child(element, "Array"))))
            )
        operator = attribute(element, "operator")
        if operator in ("isMissing", "isNotMissing"):
            return Predicate(operator, place)
        if of_type == "string" and operator not in ("equal", "notEqual"):
            return Predicate("isIn", place, tuple(map(coded, _in_order(element, operator, scope))))
        return Predicate(operator, place, coded(attribute(element, "value")))

    def needs(self, model: Element, scope: Scope) -> list[Expression]:
        return [
            scope.apply(model, "place", value, *self.codes[value]) if of_type == "string" else value
            for value, (_, of_type) in self.places.items()
        ]


def _in_order(element: Element, operator: str, scope: Scope) -> tuple[str, ...]:
    """The levels of an ordinal field that pass a comparison."""
    name, level = attribute(element, "field"), attribute(element, "value")
    source = scope.derived.get(name, scope.plan.dictionary.get(name))
    levels = listed(source, "valid") if source is not None else ()
    if level not in levels:
        raise fault(element, f'{operator} on the text "{name}" needs a list of values that holds "{level}"')
    scope.plan.spend(element, cells=len(levels))
    cut = levels.index(level) + (operator in ("lessOrEqual", "greaterThan"))
    return levels[:cut] if operator.startswith("less") else levels[cut:]


def holds(segment: Element, scope: Scope) -> Expression | None:
    """Whether a segment's predicate is true, with no gaps; None if it always is."""
    features = Features()
    predicate = features.predicate(child(segment, PREDICATES), scope)
    if predicate is ALWAYS:
        return None
    (truth,) = scope.estimate(segment, predicate, features.needs(segment, scope))
    return scope.apply(segment, "numberToTruth", scope.apply(segment, "firstPresent", truth, 0))
