"""What the textual targets share: one printer of formulas, led by a table of forms."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from mm2nn.generators.portable.graph import Node
from mm2nn.generators.portable.listing import Listing


@dataclass(frozen=True)
class Speller:
    """Prints nodes as formulas. A form is a function's name, an operator between spaces, or a format.

    A format has {0}, {1}… for its arguments, or {all}; {word} for its input, and {n} for its code or place. One that
    opens with a bracket must end with the bracket that closes it.
    """

    listing: Listing
    forms: Mapping[str, str]
    names: Mapping[Node, str]
    number: Callable[[float], str] = repr

    def __call__(self, node: Node) -> str:
        return unbracketed(self._operand(node))

    def definition(self, node: Node) -> str:
        return unbracketed(self._spell(node))

    def _operand(self, node: Node) -> str:
        return self.names.get(node) or self._spell(node)

    def _spell(self, node: Node) -> str:
        if node.op == "number":
            return self.number(node.detail)
        word, n = "", node.detail
        if node.op == "is":
            given, n = self.listing.code(node)
            word = given.word
        elif node.op in ("raw", "present"):
            word = self.listing.inputs[node.detail].word
        parts = [self._operand(argument) for argument in node.arguments]
        form, listed = self.forms[node.op], ", ".join(map(unbracketed, parts))
        if form.startswith(" "):
            return f"({form.join(parts)})"
        return f"{form}({listed})" if parts and "{" not in form else form.format(*parts, all=listed, word=word, n=n)


def unbracketed(formula: str) -> str:
    """Without its outer brackets."""
    return formula[1:-1] if formula.startswith("(") else formula


def remark(text: str, *, only_ascii: bool = False) -> str:
    """A user's text in quotes, with nothing that could open or end a comment, or make a trigraph."""
    quoted = json.dumps(text, ensure_ascii=only_ascii or not text.isprintable())
    return re.sub(r"(?<=\*)(?=[/)])|(?<=[/(])(?=\*)|(?<=\?)(?=\?)", r"\\", quoted)
