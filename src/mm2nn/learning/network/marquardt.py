"""Levenberg–Marquardt: a few dozen exact steps, each of a cost cubic in the weights."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dposv

from mm2nn.core.columns import Numbers
from mm2nn.core.estimators import ACTIVATIONS
from mm2nn.learning.network.structure import SLOPES, Structure

SETTLED = 3e-4  # relative gain of a step
MOST_DAMPING = 1e10


def marquardt(
    structure: Structure, x: NDArray[Any], y: Numbers, penalty: float, steps: int, random: np.random.Generator
) -> tuple[Numbers, float]:
    """Weights that minimise squared error + penalty × squared weights, and that sum."""
    # Rows run along the last axis, where the Jacobian's products are contiguous.
    inputs, measured = np.ascontiguousarray(x.T, np.float32), y[:, 0].astype(np.float32)
    present, decay = structure.present, structure.decay(penalty)
    jacobian = np.empty((len(present), len(x)), np.float32)
    diagonal = np.diag_indices(len(present))

    def forward(weights: Numbers) -> tuple[list[NDArray[Any]], float]:
        outputs = [inputs]
        for layer, activation in zip(structure.layers(weights.astype(np.float32)), structure.activations, strict=True):
            outputs.append(ACTIVATIONS[activation](layer[:-1].T @ outputs[-1] + layer[-1:].T))
        errors = outputs[-1][0] - measured
        return outputs, float(errors @ errors) + float(decay @ weights**2)

    weights, damping, calm = structure.initial(random), 0.01 * len(x), 0
    outputs, loss = forward(weights)
    for _ in range(steps):
        _differentiate(structure, weights, outputs, jacobian)
        jacobian[~present] = 0
        curvature = (jacobian @ jacobian.T).astype(np.float64)
        gradient = jacobian @ (outputs[-1][0] - measured) + decay * weights
        while damping < MOST_DAMPING:
            damped = curvature.copy()
            damped[diagonal] += decay + damping
            _, step, failed = dposv(damped.T, gradient, overwrite_a=True)
            tried_outputs, tried_loss = (outputs, loss) if failed else forward(weights - step)
            if tried_loss < loss:
                break
            damping *= 4
        else:
            break
        calm = calm + 1 if loss - tried_loss < SETTLED * loss else 0
        weights, outputs, loss, damping = weights - step, tried_outputs, tried_loss, damping / 3
        if calm == 3:
            break
    return weights, loss


def _differentiate(structure: Structure, weights: Numbers, outputs: list[NDArray[Any]], jacobian: NDArray[Any]) -> None:
    """Fill the Jacobian: how each weight moves the output for each row."""
    layers = structure.layers(weights.astype(np.float32))
    delta, end = np.ones_like(outputs[-1]), len(jacobian)
    for depth, layer in reversed(list(enumerate(layers))):
        block = jacobian[end - layer.size : end].reshape(*layer.shape, -1)
        np.multiply(outputs[depth][:, None], delta, out=block[:-1])
        block[-1] = delta
        end -= layer.size
        if depth:
            delta = np.dot(layer[:-1], delta) * SLOPES[structure.activations[depth - 1]](outputs[depth])
