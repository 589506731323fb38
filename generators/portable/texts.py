"""Texts as fixed phrases with a condition each, so that no target has to work on strings."""

from dataclasses import dataclass, replace
from typing import Literal

from mm2nn.common.errors import InputError
from mm2nn.generators.portable.graph import FALSE, TRUE, Graph, Node
from mm2nn.ir.program import Field


@dataclass(frozen=True)
class Level:
    """Whatever a category input holds."""

    field: Field
    lowered: bool = False


@dataclass(frozen=True)
class Text:
    """The phrases whose conditions hold, with `glue` between them. Where that is None, at most one holds."""

    phrases: tuple[tuple[Node, str | Level], ...]
    known: Node = TRUE
    glue: Literal["", " "] | None = None


def unsupported(what: str) -> InputError:
    return InputError(f"this model {what}, which only its PMML and PFA files can do")


def constant(text: str) -> Text:
    return Text(((TRUE, text),) if text else ())


def chosen(graph: Graph, condition: Node, then: Text, otherwise: Text, known: Node) -> Text:
    glues = {then.glue, otherwise.glue} - {None}
    if len(glues) > 1:
        raise unsupported("chooses between joined texts")
    sides = (condition, then), (graph.negated(condition), otherwise)
    phrases = ((graph.all(side, holds), phrase) for side, text in sides for holds, phrase in text.phrases)
    return Text(tuple(pair for pair in phrases if pair[0] is not FALSE), known, next(iter(glues), None))


def concatenated(parts: list[Text], known: Node) -> Text:
    phrases = tuple(pair for part in parts for pair in part.phrases)
    if any(part.glue for part in parts) or any(isinstance(phrase, Level) for _, phrase in phrases):
        raise unsupported("joins levels into a longer text")
    return Text(phrases, known, "")


def lowercase(text: Text) -> Text:
    phrases = ((holds, p.lower() if isinstance(p, str) else replace(p, lowered=True)) for holds, p in text.phrases)
    return replace(text, phrases=tuple(phrases))


def trimmed(text: Text) -> Text:
    """Levels arrive trimmed. Sentences that each end in a space become sentences with a space between them."""
    if text.glue == "" and any(phrase != f"{str(phrase).strip()} " or phrase == " " for _, phrase in text.phrases):
        raise unsupported("trims a joined text")
    phrases = ((holds, phrase.strip() if isinstance(phrase, str) else phrase) for holds, phrase in text.phrases)
    return Text(tuple(pair for pair in phrases if pair[1]), text.known, None if text.glue is None else " ")


def equal(graph: Graph, left: Text, right: Text) -> Node:
    def empty(text: Text) -> Node:
        return graph.negated(graph.any(*(holds for holds, _ in text.phrases)))

    if not left.phrases or not right.phrases:
        return graph.all(empty(left), empty(right))
    if left.glue is not None or right.glue is not None:
        raise unsupported("compares joined texts")
    pairs = (graph.all(a, b, _same(graph, one, other)) for a, one in left.phrases for b, other in right.phrases)
    return graph.any(graph.all(empty(left), empty(right)), *pairs)


def _same(graph: Graph, one: str | Level, other: str | Level) -> Node:
    if isinstance(one, str):
        return _same(graph, other, one) if isinstance(other, Level) else TRUE if one == other else FALSE
    if isinstance(other, Level) or not one.lowered:
        raise unsupported(f"compares {one.field.name} with another category, or letter for letter")
    return graph.make("is", detail=(one.field.name, other))
