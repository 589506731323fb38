"""A forgiving walk of the textX grammar: the part that each word plays, and what may come next.

textX stops at the first error and tells only which terminals it tried. This walk goes on, and knows the way to each.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeAlias

from arpeggio import And, Match, OneOrMore, Optional, OrderedChoice, ZeroOrMore

from mm2nn.editing.choices import OFFERED
from mm2nn.editing.scanner import first_token
from mm2nn.language import grammar
from mm2nn.language.grammar import Peg

Slots: TypeAlias = tuple[str, ...]  # the grammar's assignments that lead to a word, as in "Predict.metric"

_WRAPPERS = ("Name", "Text", "Unit", "Signed")
_BLANK = re.compile(r"(?:[\s\u200b\ufeff]+|//[^\n]*|/\*[\s\S]*?(?:\*/|\Z))*+")
_WORD = re.compile(r"(?<!\\)\b[A-Za-z]+")


@dataclass(frozen=True)
class Part:
    """The role of a token in the grammar."""

    terminal: str  # such as NAME, TEXT or UNIT; or the keyword or sign itself
    slots: Slots
    rule: str
    owner: int  # where its statement, member or setting starts

    @property
    def slot(self) -> str:
        return self.slots[-1] if self.slots else ""

    @property
    def offers(self) -> str:
        """The name of its list of choices."""
        return OFFERED.get(self.slot, "")

    @property
    def is_key(self) -> bool:
        """Whether it begins what `group by` and its like take, where a text or a number is a column."""
        return self.slots[-2:] == ("Expression.first", "Term.atom") and OFFERED.get(self.slots[-3]) in ("key", "column")

    @property
    def is_declaring(self) -> bool:
        return self.slot.endswith(".name") and self.slot != "Model.name"

    @property
    def is_keyword(self) -> bool:
        return self.terminal.isalpha() and not self.terminal.isupper()


@dataclass(eq=False)
class Mark:
    """A token's role, and its place in the text."""

    part: Part
    start: int
    end: int
    reach: int = 0  # the end of the smallest construct that begins with it


def marks(text: str) -> list[Mark]:
    """Each token that fits the grammar, in order."""
    return _Walk(text, to_cursor=False).run().marks


def find_expected(text: str) -> list[Part]:
    """What may follow this beginning of a model."""
    return list(dict.fromkeys(_Walk(text, to_cursor=True).run().expected))


def _keywords(terminal: Peg) -> list[str]:
    """The keywords that one of the grammar's terminals can match."""
    return [] if terminal.rule_name in ("NAME", "SIGNED", "UNSIGNED") else _WORD.findall(terminal.to_match)


class _Arrived(Exception):
    """At the cursor. To skip anything from here on would be to guess."""


class _Walk:
    def __init__(self, text: str, *, to_cursor: bool) -> None:
        self.text, self.to_cursor = text, to_cursor
        self.marks: list[Mark] = []
        self.expected: list[Part] = []
        self.bodies: list[tuple[Peg, int]] = []  # the open lists, each with the start of its current element
        self.is_probing = False

    def run(self) -> "_Walk":
        heading, statements = grammar.rule("Model").nodes
        with suppress(_Arrived, RecursionError):
            self.body(statements, self.match(heading, 0, (), "Model") or 0, (), "Model")
        return self

    def match(self, node: Peg, at: int, slots: Slots, rule: str) -> int | None:
        """Where the match ends. One that fails leaves no marks."""
        if isinstance(node, Match):
            return self.terminal(node, at, slots, rule)
        attribute = grammar.attribute(node)
        if attribute and rule not in _WRAPPERS:
            slots = (*slots, f"{rule}.{attribute}")
        elif node.root and not attribute:
            rule = node.rule_name
        first = len(self.marks)
        end = self.compound(node, at, slots, rule)
        if end is None or isinstance(node, And):
            del self.marks[first:]
            return end and at
        if node.root and not attribute and not isinstance(node, OrderedChoice) and len(self.marks) > first:
            self.marks[first].reach = self.marks[first].reach or end
        return end

    def compound(self, node: Peg, at: int, slots: Slots, rule: str) -> int | None:
        if isinstance(node, OrderedChoice):
            return next((end for one in node.nodes if (end := self.match(one, at, slots, rule)) is not None), None)
        if isinstance(node, Optional):
            return self.match(node.nodes[0], at, slots, rule) or at
        if isinstance(node, (ZeroOrMore, OneOrMore)):
            return self.repeated(node, at, slots, rule)
        is_braced = getattr(node.nodes[-1], "to_match", "") == "}"
        for one in node.nodes[: -2 if is_braced else None]:
            if (end := self.match(one, at, slots, rule)) is None:
                return None
            at = end
        if is_braced:
            at = self.body(node.nodes[-2], at, slots, rule)
            return self.terminal(node.nodes[-1], at, slots, rule) or at
        return at

    def repeated(self, node: Peg, at: int, slots: Slots, rule: str) -> int | None:
        end = self.match(node.nodes[0], at, slots, rule)
        if end is None:
            return None if isinstance(node, OneOrMore) else at
        while end is not None:
            at, count = end, len(self.marks)
            end = self.terminal(node.sep, at, (), rule) if node.sep else at
            end = end and self.match(node.nodes[0], end, slots, rule)
        del self.marks[count:]
        return at

    def body(self, node: Peg, at: int, slots: Slots, rule: str) -> int:
        """Skips what fits nowhere, up to the closing brace or to what belongs to a list further out."""
        element, outer = node.nodes[0], [one for one, _ in self.bodies]
        slots = (*slots, f"{rule}.{grammar.attribute(node)}")
        while not self.is_probing:
            start = self.next_word(at)
            self.bodies.append((element, start))
            end = self.match(element, start, slots, rule)
            self.bodies.pop()
            if end is not None:
                at = end
            elif self.expected:
                raise _Arrived
            elif start == len(self.text) or (
                outer and (self.text[start] == "}" or self.begins(outer, start, in_part=True))
            ):
                return at
            else:
                at = first_token(self.text, start).end
        return at

    def terminal(self, node: Peg, at: int, slots: Slots, rule: str) -> int | None:
        start = self.next_word(at)
        name = node.rule_name if node.rule_name.isupper() else node.to_match
        if self.to_cursor and start == len(self.text):
            names = [name] * name.isupper() + _keywords(node)
            self.expected += [Part(one, slots, rule, self.owner) for one in names]
            return None
        end: int | None
        if hasattr(node, "regex"):
            end = found.end() if (found := node.regex.match(self.text, start)) else None
        else:
            end = start + len(name) if self.text.startswith(name, start) else None
        if end is None or (name == "NAME" and self.is_next_element(at, start)):
            return None
        self.marks.append(Mark(Part(name, slots, rule, self.owner), start, end))
        return end

    def is_next_element(self, at: int, start: int) -> bool:
        """No word is reserved, so an unfinished line would take the first word of the next one for a name."""
        return "\n" in self.text[at:start] and self.begins([one for one, _ in self.bodies[-1:]], start)

    def begins(self, elements: list[Peg], start: int, *, in_part: bool = False) -> bool:
        """Whether the rest of the line begins with one of these."""
        if self.is_probing:
            return False
        end = self.text.find("\n", start)
        probe = _Walk(self.text[start : end if end >= 0 else None], to_cursor=in_part)
        probe.is_probing = True
        return any(probe.match(one, 0, (), "") for one in elements) or bool(probe.expected)

    def next_word(self, at: int) -> int:
        return blank.end() if (blank := _BLANK.match(self.text, at)) else at

    @property
    def owner(self) -> int:
        return self.bodies[-1][1] if self.bodies else 0
