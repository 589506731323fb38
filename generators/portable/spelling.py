"""What the textual targets share: one printer of formulas, led by a table of forms."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from mm2nn.generators.portable.graph import Node
from mm2nn.generators.portable.listing import Listing

OPERATORS = {
    **{sign: f"({{0}} {sign} {{1}})" for sign in "+-*/"},
    "equal": "({0} == {1})",
    "notEqual": "({0} != {1})",
    "lessThan": "({0} < {1})",
    "lessOrEqual": "({0} <= {1})",
    "greaterThan": "({0} > {1})",
    "greaterOrEqual": "({0} >= {1})",
}
SINGLE_EQUALS = {"equal": "({0} = {1})", "notEqual": "({0} <> {1})"}


def functions(spell: Callable[[str], str] = str, **others: str) -> dict[str, str]:
    """Forms for the functions, under their own names or the `others`."""
    names = ("sqrt", "exp", "ln", "log10", "sin", "cos", "tan", "abs", "floor", "min", "max", "pow")
    return {name: f"{others.get(name, spell(name))}({{all}})" for name in names}


@dataclass(frozen=True)
class Speller:
    """A form has {0}, {1}… for its arguments, or {all}; {word} for its input, and {n} for its code or place.

    The forms "and" and "or" may have a separator of their own, as "and between". One that opens with a bracket must
    end with the bracket that closes it.
    """

    listing: Listing
    forms: Mapping[str, str]
    names: Mapping[Node, str]
    number: Callable[[float], str] = repr

    def __call__(self, node: Node) -> str:
        return _bare(self._nested(node))

    def definition(self, node: Node) -> str:
        return _bare(self._spelled(node))

    def _nested(self, node: Node) -> str:
        return self.names.get(node) or self._spelled(node)

    def _spelled(self, node: Node) -> str:
        if node.op == "number":
            return self.number(node.detail)
        word, n = "", node.detail
        if node.op == "is":
            given, n = self.listing.code(node)
            word = given.word
        elif node.op in ("raw", "present"):
            word = self.listing.inputs[node.detail].word
        parts = [self._nested(argument) for argument in node.arguments]
        between = self.forms.get(f"{node.op} between")
        listed = between.join(parts) if between else ", ".join(map(_bare, parts))
        return self.forms[node.op].format(*parts, all=listed, word=word, n=n)


def _bare(formula: str) -> str:
    return formula[1:-1] if formula.startswith("(") else formula


def remark(text: str, *, only_ascii: bool = False) -> str:
    """A user's text in quotes, with nothing that could open or end a comment, or make a trigraph."""
    quoted = json.dumps(text, ensure_ascii=only_ascii or not text.isprintable())
    return re.sub(r"(?<=\*)(?=[/)])|(?<=[/(])(?=\*)|(?<=\?)(?=\?)", r"\\", quoted)
