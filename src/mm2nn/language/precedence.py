"""The flat expressions of the parse tree, shaped by the precedence of their operators."""

from collections import deque
from dataclasses import dataclass
from typing import Any

from mm2nn.language.source import Source

DEEPEST_EXPRESSION = 100
TOO_DEEP = f"an expression is at most {DEEPEST_EXPRESSION} operations deep; split it into derived variables"

_COMPARISONS = dict.fromkeys(["==", "!=", "<", "<=", ">", ">=", "in"], 4)
_INFIX = {"or": 1, "and": 2, **_COMPARISONS, "+": 5, "-": 5, "*": 6, "/": 6, "^": 8}
_PREFIX = {"not": 3, "-": 7, "+": 7}


@dataclass(frozen=True)
class Applied:
    """Operands are further such nodes, or the parse tree's numbers, texts and names."""

    operator: str
    operands: list[Any]
    offset: int


def rule(node: Any) -> str:
    """The name of a node's grammar rule."""
    return type(node).__name__


def offset(node: Any) -> int:
    """Where a node starts in the text."""
    start: int = node.offset if isinstance(node, Applied) else node._tx_position
    return start


def apply_precedence(expression: Any, source: Source, depth: int = 0) -> Any:
    """Turns a flat expression into a tree of `Applied` nodes, by precedence climbing."""
    links = deque(expression.links)

    def climb(prefixes: deque[Any], atom: Any, least: int, depth: int) -> Any:
        if depth > DEEPEST_EXPRESSION:
            raise source.refusal(offset(atom), TOO_DEEP, "too-large")
        if prefixes:
            prefix = prefixes.popleft()
            operand = climb(prefixes, atom, max(least, _PREFIX[prefix.operator]), depth + 1)
            left = Applied(prefix.operator, [operand], offset(prefix))
        else:
            left = _atom(atom, source, depth + 1)
        while links and _INFIX[operator := getattr(links[0], "operator", "in")] >= least:
            link = links.popleft()
            if operator == "in":
                left = Applied(
                    "in", [left, *(apply_precedence(one, source, depth + 1) for one in link.members)], offset(link)
                )
                left = Applied("not", [left], offset(link)) if link.negated else left
                continue
            binding = _PREFIX["-"] if operator == "^" else _INFIX[operator] + 1
            right = climb(deque(link.term.prefixes), link.term.atom, binding, depth + 1)
            if operator in ("and", "or") and isinstance(left, Applied) and left.operator == operator:
                left.operands.append(right)
            else:
                left = Applied(operator, [left, right], offset(link))
        return left

    return climb(deque(expression.first.prefixes), expression.first.atom, 0, depth)


def _atom(atom: Any, source: Source, depth: int) -> Any:
    if rule(atom) == "Group":
        return apply_precedence(atom.inner, source, depth)
    if rule(atom) == "Call":
        return Applied(
            atom.function.text, [apply_precedence(one, source, depth) for one in atom.arguments], offset(atom)
        )
    return atom
