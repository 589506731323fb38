"""Prints a program as JSON for templates/evaluator.js. Values go by their slots, and arrays as exact bytes."""

import json
import math
from base64 import b64encode
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mm2nn.ir.estimators import LEAF, Estimator, Forest, Kernel, Layer, Linear, Network
from mm2nn.ir.expressions import Call, Constant, Expression, Reference
from mm2nn.ir.program import Define, Estimate, Program, Step


def print_program(program: Program, outputs: Sequence[str]) -> dict[str, Any]:
    """The steps, and the slots of these outputs."""
    slots = {name: slot for slot, name in enumerate(program.names())}
    return {"steps": [_step(step, slots) for step in program.steps], "outputs": [slots[name] for name in outputs]}


def pack_array(values: ArrayLike, dtype: str = "<f8") -> str:
    """An array's bytes in base64."""
    return b64encode(np.asarray(values, dtype).tobytes()).decode()


def _step(step: Step, slots: Mapping[str, int]) -> dict[str, Any]:
    slot = slots[step.gives[0]]
    if isinstance(step, Define):
        return {"slot": slot, "expression": _expression(step.expression, slots)}
    assert isinstance(step, Estimate), "the profiler shows the steady state"
    return {"slot": slot, "needs": [slots[name] for name in step.needs], "estimator": _estimator(step.estimator)}


def _expression(expression: Expression, slots: Mapping[str, int]) -> object:
    match expression:
        case Reference(name):
            return {"slot": slots[name]}
        case Constant(value):
            return value if isinstance(value, str) or math.isfinite(value) else {"number": json.dumps(value)}
        case Call(function, arguments):
            return [function, *(_expression(argument, slots) for argument in arguments)]


def _estimator(estimator: Estimator) -> dict[str, Any]:
    match estimator:
        case Linear(weights, intercept):
            return _estimator(Network((Layer(weights[:, None], np.array([intercept]), "identity"),)))
        case Network(layers):
            return {"kind": "network", "layers": list(map(_layer, layers))}
        case Kernel(centres, weights):
            return {"kind": "kernel", "centres": pack_array(centres), "weights": pack_array(weights)}
        case Forest():
            return _forest(estimator)


def _layer(layer: Layer) -> dict[str, str]:
    return {"weights": pack_array(layer.weights.T), "biases": pack_array(layer.biases), "activation": layer.activation}


def _forest(forest: Forest) -> dict[str, str]:
    """All nodes in one set of arrays. A node's number is its threshold or, at a leaf, its value."""
    trees = forest.trees
    roots = np.cumsum([0, *(len(tree.feature) for tree in trees)])[:-1]

    def pack_all(parts: Sequence[ArrayLike], dtype: str) -> str:
        return pack_array(np.concatenate([[], *parts]), dtype)

    return {
        "kind": "forest",
        "roots": pack_array(roots, "<i4"),
        "feature": pack_all([tree.feature for tree in trees], "<i4"),
        "left": pack_all([tree.left + root for tree, root in zip(trees, roots, strict=True)], "<i4"),
        "right": pack_all([tree.right + root for tree, root in zip(trees, roots, strict=True)], "<i4"),
        "number": pack_all([np.where(tree.feature == LEAF, tree.value, tree.threshold) for tree in trees], "<f8"),
        "gap_goes_left": pack_all(
            [np.zeros(len(tree.feature)) if tree.gap_goes_left is None else tree.gap_goes_left for tree in trees], "u1"
        ),
    }
