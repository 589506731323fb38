"""Operations that cannot fail, on numbers, truths and vectors. Each is made once, and simplified as it is made."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

from mm2nn.ir.columns import Numbers
from mm2nn.ir.functions import COMPARISONS

TRUTHS = {"true", "false", "present", "is", "and", "or", "not", *COMPARISONS}


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """Besides arithmetic and logic, `op` is one of these.

    number: the constant in `detail`. raw, present: the number input in `detail`, and whether it was given.
    is: whether a category input has a level; `detail` is both, and the level "" is a gap.
    if: the second argument if the first holds, or else the third. item: place `detail` of a vector.
    vector: its arguments side by side. The rest make a vector from a vector and a table, whose rows are:
    dense: a neuron's bias and weights; `detail` is the activation.
    rbf: a centre, for exp(-squared distance to it).
    trees: feature, threshold, next row if at most that, next row if not; or -1, value, the next tree's first row, 0.
    ticks, lag, residuals: the constants of that kernel in `ir/row_kernels.py`; `detail` is the size of its state.
    """

    op: str
    arguments: tuple["Node", ...] = ()
    detail: Any = None
    table: Numbers | None = None
    size: int = 0  # of a vector

    @property
    def is_truth(self) -> bool:
        return self.op in TRUTHS

    @property
    def rows(self) -> list[list[float]]:
        return [] if self.table is None else list(self.table.tolist())


TRUE, FALSE = Node("true"), Node("false")


class Graph:
    """A dataflow graph that shares common subexpressions, and simplifies its logic."""

    def __init__(self) -> None:
        self.nodes: dict[Hashable, Node] = {}  # each after its arguments

    def make(self, op: str, *arguments: Node | float, detail: Hashable = None) -> Node:
        nodes = tuple(map(self.node, arguments))
        if op in COMPARISONS and all(node.op == "number" for node in nodes):
            return TRUE if COMPARISONS[op](*(node.detail for node in nodes)) else FALSE
        size = len(nodes) if op == "vector" else 0
        return self.nodes.setdefault((op, nodes, detail), Node(op, nodes, detail, size=size))

    def node(self, value: Node | float) -> Node:
        return value if isinstance(value, Node) else self.make("number", detail=float(value))

    def apply_table(self, op: str, vector: Node, table: Numbers, detail: str = "") -> Node:
        node = Node(op, (vector,), detail, table, 1 if op == "trees" else len(table))
        self.nodes[node] = node
        return node

    def apply_kernel(self, op: str, vector: Node, constants: Numbers, state: int, outputs: int) -> Node:
        node = Node(op, (vector,), state, constants[None], outputs)
        self.nodes[node] = node
        return node

    def negate(self, truth: Node) -> Node:
        if truth in (TRUE, FALSE):
            return FALSE if truth is TRUE else TRUE
        if truth.op == "or" and all(term.op == "not" for term in truth.arguments):
            return self.all(*map(self.negate, truth.arguments))
        return truth.arguments[0] if truth.op == "not" else self.make("not", truth)

    def all(self, *truths: Node) -> Node:
        return self._connect("and", truths)

    def any(self, *truths: Node) -> Node:
        return self._connect("or", truths)

    def select(self, condition: Node, then: Node | float, otherwise: Node | float) -> Node:
        then, otherwise = self.node(then), self.node(otherwise)
        if condition.op == "not":
            return self.select(condition.arguments[0], otherwise, then)
        if then.op == "if" and then.arguments[0] is condition:
            then = then.arguments[1]
        if condition is TRUE or then is otherwise:
            return then
        if condition is FALSE:
            return otherwise
        if not then.is_truth:
            return self.make("if", condition, then, otherwise)
        if TRUE in (then, otherwise):
            return self.any(condition, otherwise) if then is TRUE else self.any(self.negate(condition), then)
        return self.any(self.all(condition, then), self.all(self.negate(condition), otherwise))

    def _connect(self, op: str, truths: Iterable[Node]) -> Node:
        other, neutral, decisive = ("or", TRUE, FALSE) if op == "and" else ("and", FALSE, TRUE)
        terms = dict.fromkeys(term for truth in truths for term in _terms(op, truth) if term is not neutral)

        def among(truth: Node) -> bool:
            return all(term in terms for term in _terms(op, truth))

        if decisive in terms or any(term.op == "not" and among(term.arguments[0]) for term in terms):
            return decisive
        for term in [term for term in terms if term.op == other]:
            if any(map(among, term.arguments)):
                del terms[term]
            elif len(rest := [each for each in term.arguments if not among(self.negate(each))]) < len(term.arguments):
                del terms[term]
                return self._connect(op, [*terms, self._connect(other, rest)])
        return self.make(op, *terms) if len(terms) > 1 else next(iter(terms), neutral)


def _terms(op: str, truth: Node) -> tuple[Node, ...]:
    return truth.arguments if truth.op == op else (truth,)
