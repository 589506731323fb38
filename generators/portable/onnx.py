"""An ONNX graph in float64, of standard operators. Each input and output has one value for each row."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from mm2nn.generators.portable.graph import FALSE, TRUE, Node
from mm2nn.generators.portable.listing import Listing, Output, case_folds
from mm2nn.ir.columns import BLANKS, Numbers
from mm2nn.ir.estimators import LEAF
from mm2nn.ir.expressions import claim_name
from mm2nn.ir.functions import expand, spellings

OPSET, IR_VERSION = 20, 9  # the first with regular expressions and the joining of strings
OPERATORS = spellings("onnx")


def render(listing: Listing) -> bytes:
    """The model as an ONNX file."""
    graph = _Graph(listing)
    for node in listing.nodes:
        graph.values[node] = graph.emit(node)
    for output in listing.outputs:
        graph.nodes.append(helper.make_node("Expand", [graph.output(output), graph.rows], [output.name]))
    inputs = [_port(name, given.is_number, given.field.column) for name, given in listing.inputs.items()]
    outputs = [_port(output.name, output.number is not None, "") for output in listing.outputs]
    model = helper.make_model(
        helper.make_graph(graph.nodes, listing.word, inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="mm2nn",
        doc_string=f'{listing.origin}. A gap is NaN in a number, and "" in a text.',
    )
    return bytes(model.SerializeToString())


def _port(name: str, is_number: bool, column: str) -> Any:
    return helper.make_tensor_value_info(
        name, TensorProto.DOUBLE if is_number else TensorProto.STRING, ["rows"], column
    )


class _Graph:
    def __init__(self, listing: Listing) -> None:
        self.listing = listing
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.taken = {*listing.inputs, *(output.name for output in listing.outputs)}
        self.folds = case_folds(level for given in listing.inputs.values() for level in given.codes)
        self.values: dict[Node, str] = {}
        self.rows = self.add("Shape", next(iter(listing.inputs))) if listing.inputs else self.constant([1])

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = claim_name(operator.lower(), self.taken)
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def constant(self, value: Any) -> str:
        name = claim_name("constant", self.taken)
        self.constants.append(
            numpy_helper.from_array(np.array(value, object if isinstance(value, str) else None), name)
        )
        return name

    def value(self, node: Node) -> str:
        return self.constant(node is TRUE) if node in (TRUE, FALSE) else self.values[node]

    def emit(self, node: Node) -> str:
        add, constant, given = self.add, self.constant, [self.value(argument) for argument in node.arguments]
        if node.table is not None:
            emit_table = {"rbf": self.rbf, "trees": self.trees}.get(node.op)
            return emit_table(given[0], node.table) if emit_table else self.dense(given[0], node.table, node.detail)
        match node.op:
            case "number":
                return constant(node.detail)
            case "raw":
                return str(node.detail)
            case "present":
                return add("Less", add("Abs", node.detail), constant(np.inf))
            case "is":
                field, wanted = self.listing.code(node)
                levels = [level for level, code in field.codes.items() if code == wanted]
                return add("RegexFullMatch", field.field.name, pattern=self.pattern(levels))
            case "and" | "or":
                return reduce(lambda left, right: add(OPERATORS[node.op], left, right), given)
            case "vector":
                across = constant([1])
                return add("Concat", *(add("Unsqueeze", add("Expand", x, self.rows), across) for x in given), axis=1)
            case "item":
                return add("Gather", *given, constant(node.detail), axis=1)
        return expand(OPERATORS[node.op], given, add, constant)

    def pattern(self, levels: Sequence[str]) -> str:
        """Matches the levels in any case, and between any blanks."""

        def any_of(letters: Sequence[str]) -> str:
            return "[" + "".join(f"\\x{{{ord(letter):x}}}" for letter in letters) + "]"

        def spell(level: str) -> str:
            if longer := next(((big, small) for big, small in self.folds if len(small) > 1 and small in level), None):
                either = f"(?:{any_of(longer[0])}|{''.join(map(any_of, longer[1]))})"
                return either.join(map(spell, level.split(longer[1])))
            return "".join(any_of([each, *(big for big, small in self.folds if small == each)]) for each in level)

        return f"{any_of(BLANKS)}*(?:{'|'.join(map(spell, levels)) if levels else '$a'}){any_of(BLANKS)}*"

    def dense(self, vector: str, table: Numbers, activation: str) -> str:
        add, constant = self.add, self.constant
        sums = add("Gemm", vector, constant(table[:, 1:].T), constant(table[:, 0]))
        if activation == "logistic":
            half = constant(0.5)
            return add("Add", half, add("Mul", half, add("Tanh", add("Mul", half, sums))))
        if activation == "rectifier":
            return add("Max", sums, constant(0.0))
        return add("Tanh", sums) if activation == "tanh" else sums

    def rbf(self, vector: str, centres: Numbers) -> str:
        add, constant = self.add, self.constant
        near = add("Gemm", vector, constant(2 * centres.T), constant(-(centres**2).sum(axis=1)))
        return add("Exp", add("Sub", near, add("ReduceSumSquare", vector, constant([1]))))

    def trees(self, vector: str, table: Numbers) -> str:
        """All trees go down one split at a time, and a leaf leads to itself."""
        add, constant = self.add, self.constant
        feature, _, left, right = np.where([True, False, True, True], table, 0).astype(np.int64).T
        leaf, own = feature == LEAF, np.arange(len(table))
        reached = np.append(0, np.unique(left[leaf])[:-1])
        at = add("Expand", constant(reached[None]), add("Concat", self.rows, constant([len(reached)]), axis=0))
        numbers = constant(table[:, 1])
        if not leaf.all():
            features, *sides = map(constant, (feature.clip(0), np.where(leaf, own, left), np.where(leaf, own, right)))
        while len(reached := reached[~leaf[reached]]):
            tested = add("GatherElements", vector, add("Gather", features, at), axis=1)
            goes_left = add("LessOrEqual", tested, add("Gather", numbers, at))
            at = add("Where", goes_left, *(add("Gather", side, at) for side in sides))
            reached = np.union1d(left[reached], right[reached])
        return add("ReduceSum", add("Gather", numbers, at), constant([1]))

    def output(self, output: Output) -> str:
        add, constant = self.add, self.constant
        if output.number:
            return add("Where", self.value(output.known), self.value(output.number), constant(np.nan))
        text = nothing = constant("")
        for holds, phrase in output.phrases:
            longer = constant(phrase)
            if output.joins:
                after = add("StringConcat", text, constant(f" {phrase}"))
                longer = add("Where", add("Equal", text, nothing), longer, after)
            text = add("Where", self.value(holds), longer, text)
        return add("Where", self.value(output.known), text, nothing)
