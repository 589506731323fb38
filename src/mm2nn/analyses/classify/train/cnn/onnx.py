"""A convolutional network as an ONNX graph, in float32: raw windows in, the chance of each class out."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from mm2nn.ir.columns import Array
from mm2nn.ir.convolution import QUIET, Convolution, ConvolutionalNetwork, Decomposition, Pooling

OPSET, IR_VERSION = 13, 7  # old enough for the runtimes on small devices


class _Graph:
    """Nodes and their constants, in the order in which they were added."""

    def __init__(self) -> None:
        self.nodes, self.constants = list[Any](), list[Any]()

    def add(self, operator: str, *inputs: str | Any, **attributes: Any) -> str:
        """The name of its output. An input is such a name, or a constant."""
        output = "probabilities" if operator == "Softmax" else f"{operator.lower()}{len(self.nodes)}"
        names = [one if isinstance(one, str) else self._constant(np.asarray(one)) for one in inputs]
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, array: Array) -> str:
        kind, name = np.int64 if array.dtype.kind == "i" else np.float32, f"weights{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(array.astype(kind), name))
        return name


def _decomposed(graph: _Graph, values: str, decomposition: Decomposition) -> tuple[str, str]:
    add = graph.add
    swings = add("Sub", values, levels := add("ReduceMean", values, axes=[2]))
    late, early = (add("Slice", swings, [start], [end], [2]) for start, end in ((1, 2**31), (0, -1)))
    changes = add("Sub", late, add("Mul", early, decomposition.emphasis[:, None]))
    powers = (add("ReduceMean", add("Mul", one, one), axes=[2]) for one in (swings, changes))
    sizes = (add("Mul", add("Log", add("Add", one, QUIET**2)), 0.5) for one in powers)
    statistics = add("Sub", add("Flatten", add("Concat", levels, *sizes, axis=1)), decomposition.middle)
    return add("Asinh", changes), add("Asinh", add("MatMul", statistics, decomposition.whitening))


def render(network: ConvolutionalNetwork, window: int, channels: Sequence[str], classes: Sequence[str]) -> bytes:
    """The bytes of the ONNX file."""
    add = (graph := _Graph()).add
    values = add("Div", add("Sub", "windows", network.centre), network.scale)
    values = add("Transpose", values, perm=[0, 2, 1])  # ONNX wants the channels before the samples
    assert network.decomposition
    values, statistics = _decomposed(graph, values, network.decomposition)
    for layer in network.layers:
        if isinstance(layer, Convolution):
            values = add("Relu", add("Conv", values, layer.kernel.T, layer.bias, strides=[layer.stride]))
        elif isinstance(layer, Pooling):
            operator = "MaxPool" if layer.largest else "AveragePool"
            values = add(operator, values, kernel_shape=[layer.width], strides=[layer.width])
        else:
            if layer is network.first_dense:
                values = add("Concat", add("Flatten", add("Transpose", values, perm=[0, 2, 1])), statistics, axis=1)
            values = add("Gemm", values, layer.kernel, layer.bias)
            values = add("Relu" if layer.rectified else "Softmax", values)

    given = helper.make_tensor_value_info("windows", TensorProto.FLOAT, ["windows", window, len(channels)])
    found = helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, ["windows", len(classes)])
    model = helper.make_model(
        helper.make_graph(graph.nodes, "classifier", [given], [found], graph.constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="mm2nn",
    )
    facts = {"channels": list(channels), "classes": list(classes)}
    helper.set_model_props(model, {name: json.dumps(fact, ensure_ascii=False) for name, fact in facts.items()})
    return bytes(model.SerializeToString())
