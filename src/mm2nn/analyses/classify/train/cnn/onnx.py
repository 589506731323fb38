"""A convolutional network as an ONNX graph, in float32: raw windows in, the chance of each class out."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from mm2nn.ir.convolution import Convolution, ConvolutionalNetwork, Pooling

OPSET, IR_VERSION = 13, 7  # old enough for the runtimes on small devices


def render(network: ConvolutionalNetwork, window: int, channels: Sequence[str], classes: Sequence[str]) -> bytes:
    """The bytes of the ONNX file."""
    nodes, constants = list[Any](), list[Any]()

    def then(operator: str, *arrays: Any, **attributes: Any) -> None:
        names = [f"weights{len(constants) + k}" for k in range(len(arrays))]
        constants.extend(map(numpy_helper.from_array, (np.asarray(one, np.float32) for one in arrays), names))
        before = nodes[-1].output[0] if nodes else "windows"
        after = "probabilities" if operator == "Softmax" else f"{operator.lower()}{len(nodes)}"
        nodes.append(helper.make_node(operator, [before, *names], [after], **attributes))

    then("Sub", network.centre)
    then("Div", network.scale)
    then("Transpose", perm=[0, 2, 1])  # ONNX wants the channels before the samples
    flat = False
    for layer in network.layers:
        if isinstance(layer, Convolution):
            then("Conv", layer.kernel.T, layer.bias, strides=[layer.stride])
            then("Relu")
        elif isinstance(layer, Pooling):
            then("MaxPool" if layer.largest else "AveragePool", kernel_shape=[layer.width], strides=[layer.width])
        else:
            if not flat:
                then("Transpose", perm=[0, 2, 1])
                then("Flatten")
                flat = True
            then("Gemm", layer.kernel, layer.bias)
            if layer.rectified:
                then("Relu")
    then("Softmax", axis=1)

    given = helper.make_tensor_value_info("windows", TensorProto.FLOAT, ["windows", window, len(channels)])
    found = helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, ["windows", len(classes)])
    model = helper.make_model(
        helper.make_graph(nodes, "classifier", [given], [found], constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="mm2nn",
    )
    facts = {"channels": list(channels), "classes": list(classes)}
    helper.set_model_props(model, {name: json.dumps(fact, ensure_ascii=False) for name, fact in facts.items()})
    return bytes(model.SerializeToString())
