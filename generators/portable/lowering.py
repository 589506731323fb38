"""A program as a graph in which every value comes with a truth that says whether it is known.

A PLC may halt on 1 / 0 and a workbook has no NaN, so an operation that could fail is given harmless arguments.
"""

import math
import sys
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from mm2nn.data.cells.numbers import marker_values
from mm2nn.generators.portable import texts
from mm2nn.generators.portable.graph import FALSE, TRUE, Graph, Node
from mm2nn.generators.portable.texts import Level, Text, unsupported
from mm2nn.ir.columns import Numbers
from mm2nn.ir.estimators import LEAF, Forest, Kernel, Linear, Network
from mm2nn.ir.expressions import Call, Constant, Expression, Reference
from mm2nn.ir.functions import FUNCTIONS, LARGEST_EXPONENT, expand
from mm2nn.ir.program import Define, Estimate, Field, Program

HUGE = 1e307  # a workbook takes no constant that is much larger


@dataclass(frozen=True)
class Value:
    node: Node  # of no meaning where the value is not known
    known: Node = TRUE


class Lowering:
    def __init__(self, program: Program) -> None:
        self.graph = Graph()
        self.values = {field.name: self.field(field) for field in program.fields}
        for step in program.steps:
            if isinstance(step, Define):
                self.values[step.name] = self.lowered(step.expression)
            else:
                self.values.update(zip(step.gives, self.estimates(step), strict=True))

    def field(self, field: Field) -> Value | Text:
        g = self.graph
        if field.kind == "category":
            return Text(((TRUE, Level(field)),), g.negated(g.make("is", detail=(field.name, ""))))
        raw, markers = g.make("raw", detail=field.name), filter(math.isfinite, marker_values(field.missing).tolist())
        known = g.all(g.make("present", detail=field.name), *(g.make("notEqual", raw, each) for each in markers))
        return Value(g.select(known, raw, 0), known)

    def lowered(self, expression: Expression) -> Value | Text:
        match expression:
            case Reference(name):
                return self.values[name]
            case Constant(value):
                return texts.constant(value) if isinstance(value, str) else Value(self.graph.node(value))
            case Call("lessOrEqual", (Call("abs", (number,)), Constant(sys.float_info.max))):
                return Value(TRUE, self.lowered(number).known)
            case Call(function, arguments):
                return self.called(function, [self.lowered(argument) for argument in arguments])

    def called(self, function: str, given: list[Value | Text]) -> Value | Text:
        g = self.graph
        known = g.all(*(each.known for each in given))
        nodes = [each.node for each in given if isinstance(each, Value)]
        words = [each for each in given if isinstance(each, Text)]
        match function:
            case "isMissing":
                return Value(g.negated(known))
            case "if":
                # With no third argument, the second stands in for it as a value that is not known.
                known = g.all(
                    given[0].known, g.select(nodes[0], given[1].known, given[2].known if given[2:] else FALSE)
                )
                if words:
                    return texts.chosen(g, nodes[0] if words[1:] else TRUE, words[0], words[-1], known)
                return Value(g.select(nodes[0], nodes[1], nodes[-1]), known)
            case "and":
                holds = g.all(*(g.any(g.negated(each.known), node) for each, node in zip(given, nodes, strict=True)))
                return Value(holds, g.any(known, g.negated(holds)))
            case "or":
                holds = g.any(*(g.all(each.known, node) for each, node in zip(given, nodes, strict=True)))
                return Value(holds, g.any(known, holds))
            case "not":
                return Value(g.negated(nodes[0]), known)
            case "isIn" | "equal" | "notEqual" if words or nodes[0].is_truth or function == "isIn":
                if words:
                    same = g.any(*(texts.equal(g, words[0], other) for other in words[1:]))
                elif nodes[0].is_truth:
                    same = g.select(nodes[0], nodes[1], g.negated(nodes[1]))
                else:
                    same = g.any(*(g.make("equal", nodes[0], other) for other in nodes[1:]))
                return Value(g.negated(same) if function == "notEqual" else same, known)
            case "concat":
                return texts.concatenated(words, known)
            case "lowercase":
                return texts.lowercase(words[0])
            case "trimBlanks":
                return texts.trimmed(words[0])
            case "likeliest":
                largest, result = reduce(partial(g.make, "max"), nodes), words[-1]
                for node, level in reversed([*zip(nodes[:-1], words, strict=False)]):
                    result = texts.chosen(g, g.make("equal", node, largest), level, result, known)
                return Text(result.phrases, known)
        if words or nodes[0].is_truth:
            raise unsupported(f"uses {function} on texts or conditions")
        node, defined = self.arithmetic(function, nodes)
        return Value(node, g.all(known, defined))

    def arithmetic(self, name: str, nodes: list[Node]) -> tuple[Node, Node]:
        """The result, and where there is one."""
        if name not in FUNCTIONS:
            raise unsupported(f"uses the function {name}")
        if name == "pow":
            return self.power(*nodes)
        g, function, defined = self.graph, FUNCTIONS[name], TRUE
        if function.domain:
            defined = g.all(*(g.make(test, nodes[-1], limit) for test, limit in function.domain.items()))
            nodes = [*nodes[:-1], g.select(defined, nodes[-1], 1)]
        if function.pairwise:
            return reduce(partial(g.make, name), nodes), defined
        return expand(function.portable or name, nodes, g.make, g.node), defined

    def power(self, base: Node, exponent: Node) -> tuple[Node, Node]:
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

    def estimates(self, step: Estimate) -> list[Value]:
        g = self.graph
        if not step.needs:
            return [Value(g.node(np.asarray(value).item())) for value in step.run({}, 1)]
        given = [value for name in step.needs if isinstance(value := self.values[name], Value)]
        features = [g.select(each.node, 1, 0) if each.node.is_truth else each.node for each in given]
        vector, known, softmax = g.make("vector", *features), g.all(*(each.known for each in given)), False
        match step.estimator:
            case Network(layers):
                for layer in layers:
                    vector = g.make("vector", *self.shares(vector)) if softmax else vector
                    softmax = layer.activation == "softmax"
                    table = np.column_stack([layer.biases, layer.weights.T])
                    vector = g.tabled("dense", vector, table, "identity" if softmax else layer.activation)
            case Linear(weights, intercept):
                vector = g.tabled("dense", vector, np.append(intercept, weights)[None], "identity")
            case Kernel(centres, weights):
                vector = g.tabled("dense", g.tabled("bells", vector, centres), np.append(0, weights)[None], "identity")
            case Forest() as forest:
                if known is not TRUE and any(np.any(tree.gap_goes_left) for tree in forest.trees):
                    raise unsupported("has trees with their own rules for gaps")
                filled = (g.select(each.known, node, HUGE) for each, node in zip(given, features, strict=True))
                vector, known = g.tabled("trees", g.make("vector", *filled), _rows_of(forest)), TRUE
        return [Value(node, known) for node in (self.shares(vector) if softmax else self.items(vector))]

    def items(self, vector: Node) -> list[Node]:
        return [self.graph.make("item", vector, detail=place) for place in range(vector.size)]

    def shares(self, logits: Node) -> list[Node]:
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
