"""A program as a graph in which every value comes with a truth that says whether it is known.

A PLC may halt on 1 / 0 and a workbook has no NaN, so an operation that could fail is given harmless arguments.
Texts become fixed phrases with a condition each, so that no target has to work on strings.
"""

import math
import sys
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Literal

import numpy as np

from mm2nn.common.errors import InputError
from mm2nn.data.cells.numbers import marker_values
from mm2nn.generators.portable.graph import FALSE, TRUE, Graph, Node
from mm2nn.ir.columns import Numbers
from mm2nn.ir.estimators import LEAF, Forest, Kernel, Linear, Network
from mm2nn.ir.expressions import Call, Constant, Expression, Reference
from mm2nn.ir.functions import FUNCTIONS, LARGEST_EXPONENT, expand
from mm2nn.ir.program import Define, Estimate, Field, Program, Stateful
from mm2nn.ir.row_kernels import LARGEST, MISSING, kernel_of
from mm2nn.ir.stateful import Residuals, Ticks


@dataclass(frozen=True)
class InputLevel:
    """Whatever a category input holds."""

    field: Field
    lowered: bool = False


@dataclass(frozen=True)
class GuardedText:
    """The phrases whose conditions hold, with `glue` between them. Where that is None, at most one holds."""

    phrases: tuple[tuple[Node, str | InputLevel], ...]
    known: Node = TRUE
    glue: Literal["", " "] | None = None


def unsupported(what: str) -> InputError:
    """The error for a model that does what no portable export can."""
    return InputError(f"this model {what}, which only its PMML and PFA files can do")


def _text_constant(text: str) -> GuardedText:
    return GuardedText(((TRUE, text),) if text else ())


def _choose_text(graph: Graph, condition: Node, then: GuardedText, otherwise: GuardedText, known: Node) -> GuardedText:
    glues = {then.glue, otherwise.glue} - {None}
    if len(glues) > 1:
        raise unsupported("chooses between joined texts")
    sides = (condition, then), (graph.negate(condition), otherwise)
    phrases = ((graph.all(side, holds), phrase) for side, text in sides for holds, phrase in text.phrases)
    return GuardedText(tuple(pair for pair in phrases if pair[0] is not FALSE), known, next(iter(glues), None))


def _concatenate(parts: list[GuardedText], known: Node) -> GuardedText:
    phrases = tuple(pair for part in parts for pair in part.phrases)
    if any(part.glue for part in parts) or any(isinstance(phrase, InputLevel) for _, phrase in phrases):
        raise unsupported("joins levels into a longer text")
    return GuardedText(phrases, known, "")


def _lowercase(text: GuardedText) -> GuardedText:
    phrases = ((holds, p.lower() if isinstance(p, str) else replace(p, lowered=True)) for holds, p in text.phrases)
    return replace(text, phrases=tuple(phrases))


def _trim(text: GuardedText) -> GuardedText:
    """Levels arrive trimmed. Sentences that each end in a space become sentences with a space between them."""
    if text.glue == "" and any(phrase != f"{str(phrase).strip()} " or phrase == " " for _, phrase in text.phrases):
        raise unsupported("trims a joined text")
    phrases = ((holds, phrase.strip() if isinstance(phrase, str) else phrase) for holds, phrase in text.phrases)
    return GuardedText(tuple(pair for pair in phrases if pair[1]), text.known, None if text.glue is None else " ")


def _texts_equal(graph: Graph, left: GuardedText, right: GuardedText) -> Node:
    def empty(text: GuardedText) -> Node:
        return graph.negate(graph.any(*(holds for holds, _ in text.phrases)))

    if not left.phrases or not right.phrases:
        return graph.all(empty(left), empty(right))
    if left.glue is not None or right.glue is not None:
        raise unsupported("compares joined texts")
    pairs = (graph.all(a, b, _same(graph, one, other)) for a, one in left.phrases for b, other in right.phrases)
    return graph.any(graph.all(empty(left), empty(right)), *pairs)


def _same(graph: Graph, one: str | InputLevel, other: str | InputLevel) -> Node:
    if isinstance(one, str):
        return _same(graph, other, one) if isinstance(other, InputLevel) else TRUE if one == other else FALSE
    if isinstance(other, InputLevel) or not one.lowered:
        raise unsupported(f"compares {one.field.name} with another category, or letter for letter")
    return graph.make("is", detail=(one.field.name, other))


@dataclass(frozen=True)
class GuardedValue:
    """A number or truth, with the condition under which it is no gap."""

    node: Node  # of no meaning where the value is not known
    known: Node = TRUE


class Lowering:
    """Lowers a program to a `Graph`; `values` has the result of each field and step."""

    def __init__(self, program: Program) -> None:
        self.graph = Graph()
        self.values = {field.name: self.lower_field(field) for field in program.fields}
        for step in program.steps:
            if isinstance(step, Define):
                self.values[step.name] = self.lower(step.expression)
            else:
                given = self.lower_estimates(step) if isinstance(step, Estimate) else self.lower_stateful(step)
                self.values.update(zip(step.gives, given, strict=True))

    def lower_field(self, field: Field) -> GuardedValue | GuardedText:
        g = self.graph
        if field.kind == "category":
            return GuardedText(((TRUE, InputLevel(field)),), g.negate(g.make("is", detail=(field.name, ""))))
        raw, markers = g.make("raw", detail=field.name), filter(math.isfinite, marker_values(field.missing).tolist())
        known = g.all(g.make("present", detail=field.name), *(g.make("notEqual", raw, each) for each in markers))
        return GuardedValue(g.select(known, raw, 0), known)

    def lower(self, expression: Expression) -> GuardedValue | GuardedText:
        match expression:
            case Reference(name):
                return self.values[name]
            case Constant(value):
                return _text_constant(value) if isinstance(value, str) else GuardedValue(self.graph.node(value))
            case Call("lessOrEqual", (Call("abs", (number,)), Constant(sys.float_info.max))):
                return GuardedValue(TRUE, self.lower(number).known)
            case Call(function, arguments):
                return self.lower_call(function, [self.lower(argument) for argument in arguments])

    def lower_call(self, function: str, given: list[GuardedValue | GuardedText]) -> GuardedValue | GuardedText:
        g = self.graph
        known = g.all(*(each.known for each in given))
        nodes = [each.node for each in given if isinstance(each, GuardedValue)]
        words = [each for each in given if isinstance(each, GuardedText)]
        match function:
            case "isMissing":
                return GuardedValue(g.negate(known))
            case "if":
                # With no third argument, the second stands in for it as a value that is not known.
                known = g.all(
                    given[0].known, g.select(nodes[0], given[1].known, given[2].known if given[2:] else FALSE)
                )
                if words:
                    return _choose_text(g, nodes[0] if words[1:] else TRUE, words[0], words[-1], known)
                return GuardedValue(g.select(nodes[0], nodes[1], nodes[-1]), known)
            case "and":
                holds = g.all(*(g.any(g.negate(each.known), node) for each, node in zip(given, nodes, strict=True)))
                return GuardedValue(holds, g.any(known, g.negate(holds)))
            case "or":
                holds = g.any(*(g.all(each.known, node) for each, node in zip(given, nodes, strict=True)))
                return GuardedValue(holds, g.any(known, holds))
            case "not":
                return GuardedValue(g.negate(nodes[0]), known)
            case "isIn" | "equal" | "notEqual" if words or nodes[0].is_truth or function == "isIn":
                if words:
                    same = g.any(*(_texts_equal(g, words[0], other) for other in words[1:]))
                elif nodes[0].is_truth:
                    same = g.select(nodes[0], nodes[1], g.negate(nodes[1]))
                else:
                    same = g.any(*(g.make("equal", nodes[0], other) for other in nodes[1:]))
                return GuardedValue(g.negate(same) if function == "notEqual" else same, known)
            case "concat":
                return _concatenate(words, known)
            case "lowercase":
                return _lowercase(words[0])
            case "trimBlanks":
                return _trim(words[0])
            case "likeliest":
                largest, result = reduce(partial(g.make, "max"), nodes), words[-1]
                for node, level in reversed([*zip(nodes[:-1], words, strict=False)]):
                    result = _choose_text(g, g.make("equal", node, largest), level, result, known)
                return GuardedText(result.phrases, known)
        if words or nodes[0].is_truth:
            raise unsupported(f"uses {function} on texts or conditions")
        node, defined = self.lower_arithmetic(function, nodes)
        return GuardedValue(node, g.all(known, defined))

    def lower_arithmetic(self, name: str, nodes: list[Node]) -> tuple[Node, Node]:
        """The result, and where there is one."""
        if name not in FUNCTIONS:
            raise unsupported(f"uses the function {name}")
        if name == "pow":
            return self.lower_power(*nodes)
        g, function, defined = self.graph, FUNCTIONS[name], TRUE
        if function.domain:
            defined = g.all(*(g.make(test, nodes[-1], limit) for test, limit in function.domain.items()))
            nodes = [*nodes[:-1], g.select(defined, nodes[-1], 1)]
        if function.pairwise:
            return reduce(partial(g.make, name), nodes), defined
        return expand(function.portable or name, nodes, g.make, g.node), defined

    def lower_power(self, base: Node, exponent: Node) -> tuple[Node, Node]:
        g = self.graph
        nonzero = g.make("notEqual", base, 0)
        floor = math.floor(exponent.detail) if exponent.op == "number" else g.make("floor", exponent)
        growth = g.make("*", exponent, g.make("ln", g.select(nonzero, g.make("abs", base), 1)))
        defined = g.all(
            g.any(g.make("greaterOrEqual", base, 0), g.make("equal", floor, exponent)),
            g.any(nonzero, g.make("greaterOrEqual", exponent, 0)),
            g.make("lessOrEqual", growth, LARGEST_EXPONENT),
        )
        safe = g.all(defined, g.make("notEqual", exponent, 0))  # Excel has no 0 ^ 0
        return g.make("pow", g.select(safe, base, 1), exponent), defined

    def lower_estimates(self, step: Estimate) -> list[GuardedValue]:
        g = self.graph
        if not step.needs:
            return [GuardedValue(g.node(value)) for value in step.constants()]
        given = [value for name in step.needs if isinstance(value := self.values[name], GuardedValue)]
        features = [g.select(each.node, 1, 0) if each.node.is_truth else each.node for each in given]
        vector, known, softmax = g.make("vector", *features), g.all(*(each.known for each in given)), False
        match step.estimator:
            case Network(layers):
                for layer in layers:
                    vector = g.make("vector", *self.softmax(vector)) if softmax else vector
                    softmax = layer.activation == "softmax"
                    table = np.column_stack([layer.biases, layer.weights.T])
                    vector = g.apply_table("dense", vector, table, "identity" if softmax else layer.activation)
            case Linear(weights, intercept):
                vector = g.apply_table("dense", vector, np.append(intercept, weights)[None], "identity")
            case Kernel(centres, weights):
                vector = g.apply_table(
                    "dense", g.apply_table("rbf", vector, centres), np.append(0, weights)[None], "identity"
                )
            case Forest() as forest:
                if known is not TRUE and any(np.any(tree.gap_goes_left) for tree in forest.trees):
                    raise unsupported("has trees with their own rules for gaps")
                beyond = 1 + 2 * max(float(np.abs(tree.threshold).max()) for tree in forest.trees)  # a gap goes right
                filled = (g.select(each.known, node, beyond) for each, node in zip(given, features, strict=True))
                vector, known = g.apply_table("trees", g.make("vector", *filled), _rows_of(forest)), TRUE
        return [GuardedValue(node, known) for node in (self.softmax(vector) if softmax else self.items(vector))]

    def lower_stateful(self, step: Stateful) -> list[GuardedValue]:
        g, (kernel, constants, state) = self.graph, kernel_of(step.operator)
        given = [value for name in step.needs if isinstance(value := self.values[name], GuardedValue)]
        vector = g.make("vector", *(g.select(each.known, each.node, MISSING) for each in given))
        items = self.items(g.apply_kernel(kernel, vector, np.array(constants), state, len(step.gives)))
        if isinstance(step.operator, Residuals):
            return list(map(GuardedValue, items))
        is_known = g.make("lessThan", items[-1], LARGEST)  # the last speaks for all; but a clock always advances
        always = items[:1] if isinstance(step.operator, Ticks) else []
        return [
            GuardedValue(one) if one in always else GuardedValue(g.select(is_known, one, 0), is_known) for one in items
        ]

    def items(self, vector: Node) -> list[Node]:
        return [self.graph.make("item", vector, detail=place) for place in range(vector.size)]

    def softmax(self, logits: Node) -> list[Node]:
        g, items = self.graph, self.items(logits)
        largest = reduce(partial(g.make, "max"), items)
        powers = [g.make("exp", g.make("-", item, largest)) for item in items]
        total = reduce(partial(g.make, "+"), powers)
        return [g.make("/", power, total) for power in powers]


def _rows_of(forest: Forest) -> Numbers:
    tables, start = [], 0
    for tree in forest.trees:
        end, leaf = start + len(tree.feature), tree.feature == LEAF
        splits = tree.threshold, tree.left + start, tree.right + start
        tables.append(np.column_stack([tree.feature, *map(partial(np.where, leaf), (tree.value, end, 0), splits)]))
        start = end
    return np.vstack(tables)
