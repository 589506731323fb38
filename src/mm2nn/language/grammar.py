"""The grammar, as textX holds it. Each member of a `*=` list is a block, and its other attributes are its fields."""

from collections.abc import Iterator
from functools import cache
from itertools import takewhile
from typing import Any, TypeAlias

from arpeggio import EndOfFile, Match, OneOrMore, OrderedChoice, Sequence
from textx import TextXSyntaxError

from mm2nn.language.syntax import parser

Peg: TypeAlias = Any  # a parsing expression of Arpeggio, which textX builds on


def rule(name: str) -> Peg:
    """The parsing expression of the rule of this name."""
    return parser()[name]._tx_peg_rule


def attribute(peg: Peg) -> str | None:
    """The one that this expression assigns."""
    return getattr(peg, "_attr_name", None)


def lists_blocks(peg: Peg) -> bool:
    """Whether this is a `*=` list, whose members are statements or settings."""
    return bool(peg.rule_name == "__asgn_zeroormore")


@cache
def held_by(name: str) -> tuple[str, ...]:
    """The rules that may stand inside this one."""
    lists = filter(lists_blocks, _assignments(rule(name)))
    return tuple(dict.fromkeys(leaf.rule_name for one in lists for leaf in alternatives(one.nodes[0])))


def alternatives(peg: Peg) -> list[Peg]:
    """The rules that a choice of rules comes down to."""
    if isinstance(peg, OrderedChoice) and all(one.root and not attribute(one) for one in peg.nodes):
        return [leaf for one in peg.nodes for leaf in alternatives(one)]
    return [peg]


@cache
def assignments(name: str, assigned: str) -> list[Peg]:
    """Where a rule assigns this attribute."""
    return [one for one in _assignments(rule(name)) if attribute(one) == assigned]


@cache
def attribute_kinds(name: str) -> dict[str, str]:
    """The attributes of a rule, each with the rule of its value."""
    return {str(attribute(one)): kind_of(one) for one in _assignments(rule(name))}


def leading_keywords(name: str) -> list[str]:
    """The words that a rule begins with, such as ["false", "alarms"]."""
    words = (words_of(one) if attribute(one) else [getattr(one, "to_match", "")] for one in rule(name).nodes)
    return [found[0] for found in takewhile(lambda found: len(found) == 1 and found[0].isalpha(), words)]


def kind_of(assignment: Peg) -> str:
    """The rule of its value."""
    return str(assignment.nodes[0].rule_name)


def separator_of(assignment: Peg) -> str:
    """Empty, unless it assigns a list."""
    return str(assignment.sep.to_match.partition("|")[0]) if isinstance(assignment, OneOrMore) else ""


def words_of(assignment: Peg) -> list[str]:
    """Empty, unless its value is one of a few keywords."""
    value = assignment.nodes[0]
    choices = value.nodes if isinstance(value, OrderedChoice) else [value]
    are_words = all(isinstance(one, Match) and not one.rule_name.isupper() for one in choices)
    return [one.to_match for one in choices] if are_words else []


def parse_as(peg: Peg, text: str) -> Any:
    """Arpeggio's parse tree of the whole text, or None if the text is no such thing."""
    reader = parser()._parser_blueprint.clone()
    reader.parser_model = Sequence(nodes=[peg, EndOfFile()])
    try:
        return reader.parse(text)
    except (TextXSyntaxError, RecursionError):
        return None


def _assignments(peg: Peg) -> Iterator[Peg]:
    for part in peg.nodes:
        if attribute(part):
            yield part
        elif not part.root:
            yield from _assignments(part)
