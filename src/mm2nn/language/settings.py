"""The statements and settings of the language, as manufacturing.ecore describes them.

A class or a feature has one annotation `urn:mm2nn:language` for each grammar rule that writes it. The rule's first
attribute gives the feature's value, and any other gives the feature of its own name. Choices are the feature's
enumeration, and a default that is a plain value is its `defaultValueLiteral`. The annotation holds the rest:

    rule            the grammar rule
    example         as the manual shows it; it also fills the block in the editor's toolbox
    help            in Markdown, with links as the manual's pages write them
    label           the block's words, with each {attribute} as a field; by default, the rule's own words
    default         in words, where the default is no plain value
    unit            what an amount is converted to, or what a whole number counts
    minimum, maximum, above     the range of a number; with any of them, it must be finite
    most            how many values a list may hold, and of what, as in "8 layers"
    without         literals of the enumeration that this feature does not take
    needs           another feature, and those of its choices with which this setting makes sense
    once            a setting that gives a list may not be repeated
    clause          shared by settings that exclude each other; by default, the rule's first keywords
    check           the id of its faults; by default, bad-setting
    offers NAME     the list that the editors offer for this attribute, if the feature's type does not tell

A setting of several classes lies in a supertype of theirs. An analysis with no name of its own may have a `folder`.
An enumeration's literal may have `help` too, and a family the kind of metric that alone it `predicts`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property

from pyecore.ecore import EClass, ENamedElement, EStructuralFeature

from mm2nn.common.text import listed, literal
from mm2nn.language import grammar
from mm2nn.metamodels import features, literals, load_classes
from mm2nn.metamodels import manufacturing as mfg

ANNOTATION = "urn:mm2nn:language"


def annotations(element: ENamedElement) -> list[Mapping[str, str]]:
    """The details of each of its annotations for the language."""
    return [one.details for one in element.eAnnotations if one.source == ANNOTATION]


def detail(element: ENamedElement, key: str) -> str:
    """One detail of its annotations, or empty."""
    return next((details[key] for details in annotations(element) if key in details), "")


@dataclass(frozen=True, eq=False)
class Syntax:
    """One way to write a statement, which makes an element of `eclass`, or a setting, which sets its `feature`."""

    eclass: EClass
    feature: EStructuralFeature | None
    details: Mapping[str, str]

    @property
    def rule(self) -> str:
        """Empty for a feature that has no rule of its own, such as one in the head of a statement."""
        return self.details.get("rule", "")

    @cached_property
    def name(self) -> str:
        """What a message calls it, such as "false alarms"."""
        if self.rule:
            return " ".join(grammar.leading_keywords(self.rule)) or self.rule.lower()
        return self.details.get("clause") or (self.feature or self.eclass).name

    @property
    def clause(self) -> str:
        """An element has each clause once. Its place in the file is kept under this word."""
        return self.details.get("clause") or self.name

    @property
    def is_repeatable(self) -> bool:
        """Whether one element may have it several times."""
        return not self.feature or (self.feature.many and "once" not in self.details)

    @property
    def part_class(self) -> EClass | None:
        """The class of the element that a setting adds, if it is more than a value or an expression."""
        if not (self.feature and self.feature.is_reference and self.feature.containment):
            return None
        return None if issubclass(self.feature.eType.python_class, mfg.Expression) else self.feature.eType

    @cached_property
    def choices(self) -> dict[str, str]:
        """The words that it takes, each with its help. Empty unless its feature is an enumeration."""
        found, without = literals(self.feature) if self.feature else {}, self.details.get("without", "").split()
        return {word: detail(one, "help") for word, one in found.items() if word not in without}

    @cached_property
    def needs(self) -> tuple[str, list[str]]:
        """The feature that it depends on, if any, and the choices of that which allow it."""
        name, *choices = self.details.get("needs", "").split() or [""]
        return name, choices

    @cached_property
    def bounds(self) -> dict[str, float]:
        """Its minimum, its maximum and what it lies above, as far as they are stated."""
        return {key: float(self.details[key]) for key in ("minimum", "maximum", "above") if key in self.details}

    def allows(self, value: object) -> bool:
        """Whether one value is among its choices, or within its range."""
        if self.bounds and isinstance(value, int | float):
            low, high = self.bounds.get("minimum", -float("inf")), self.bounds.get("maximum", float("inf"))
            return low <= value <= high and self.bounds.get("above", -float("inf")) < value < float("inf")
        return not self.choices or value in self.choices

    def spell(self, value: str | float) -> str:
        """A value as a model file has it."""
        attributes = grammar.attribute_kinds(self.rule) if self.rule else {}
        if isinstance(value, str):
            return literal(value) if "Text" in attributes.values() else value
        return f"{100 * value:g}%" if "percent" in attributes else f"{value:,.10g}"

    def describe_values(self, quote: str = "") -> str:
        """Its choices or its range in words, such as "8 to 2,000". Empty if it takes any value."""
        if self.choices:
            return listed((quote + self.spell(word) + quote for word in self.choices), "or")
        ends, unit = {key: self.spell(end) for key, end in self.bounds.items()}, self.details.get("unit", "")
        if {"minimum", "maximum"} <= set(ends):
            return f"{ends['minimum']} to {ends['maximum']} {unit}".strip()
        words = {"minimum": "at least", "above": "more than", "maximum": "at most"}
        return " and ".join(f"{words[key]} {end} {unit}".strip() for key, end in ends.items())

    def describe_default(self) -> str:
        """What holds without it, in Markdown. Empty if nothing need be said."""
        if self.feature and not self.feature.is_reference and self.feature.defaultValueLiteral:
            value = self.spell(self.feature.get_default_value())
            return f"`{value}`" if self.choices else f"{value} {self.details.get('unit', '')}".strip()
        return self.details.get("default", "")

    def explain(self) -> str:
        """Its help, what it takes and what it needs, in Markdown."""
        sentences = [self.details["help"]]
        if (values := self.describe_values("`")) and list(self.bounds) != ["above"] and self.bounds != {"minimum": 0}:
            sentences.append(f"Allowed: {values}.")
        if most := self.details.get("most"):
            sentences.append(f"You can give up to {most}.")
        if needed := self.needs[1]:
            sentences.append(f"It works only with {listed((f'`{word}`' for word in needed), 'or')}.")
        return " ".join(sentences)


@cache
def syntax_of(feature: EStructuralFeature) -> list[Syntax]:
    """Each way to write this feature. The first has its range. One with no annotation has just its enumeration."""
    return [Syntax(feature.eContainingClass, feature, details) for details in annotations(feature) or [{}]]


@cache
def constrained_features(eclass: EClass) -> list[tuple[EStructuralFeature, Syntax]]:
    """Those with an annotation or an enumeration."""
    return [(one, syntax_of(one)[0]) for one in features(eclass) if annotations(one) or literals(one)]


@cache
def syntax_by_rule() -> dict[str, Syntax]:
    """Every statement and setting, by the name of its grammar rule."""
    classes = load_classes("manufacturing")
    found = [Syntax(eclass, None, details) for eclass in classes for details in annotations(eclass)]
    found += [one for eclass in classes for feature in eclass.eStructuralFeatures for one in syntax_of(feature)]
    return {one.rule: one for one in found if one.rule}
