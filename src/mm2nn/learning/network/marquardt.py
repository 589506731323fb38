"""Levenberg–Marquardt: a few dozen exact steps, each of a cost cubic in the weights."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mm2nn.ir.columns import Numbers
from mm2nn.learning.domain import UNBOUNDED, Domain
from mm2nn.learning.network.passes import Passes, with_ones
from mm2nn.learning.network.structure import Structure

SETTLED = 3e-4  # relative gain of a step
MOST_DAMPING = 1e10


def marquardt(
    structure: Structure,
    x: NDArray[Any],
    y: Numbers,
    penalty: float,
    steps: int,
    random: np.random.Generator,
    censoring: Domain = UNBOUNDED,
) -> tuple[Numbers, float]:
    """Weights that minimise squared error + penalty × squared weights, and that sum."""
    from scipy.linalg.lapack import dposv  # slow to import, and `check` has no use for it

    inputs, measured = np.ascontiguousarray(with_ones(x).T), y[:, 0].astype(np.float32)
    absent, decay = np.flatnonzero(~structure.present), structure.decay(penalty)
    rounded = np.empty(len(decay), np.float32)
    passes, counts = Passes(structure, rounded, len(x)), np.ones((1, len(x)), np.float32)
    # The errors ride below the Jacobian, so that one product gives both curvature and gradient.
    stacked, damped = np.empty((len(decay) + 1, len(x)), np.float32), np.empty((len(decay), len(decay)))
    jacobian, errors, diagonal = stacked[:-1], stacked[-1], damped.ravel()[:: len(decay) + 1]
    blocks = [block.transpose(1, 2, 0) for block in structure.layers(jacobian.T)]

    def loss_of(weights: Numbers) -> float:
        rounded[:] = weights
        estimates = passes.forward(inputs)[0]
        np.subtract(estimates, measured, out=errors)
        if censoring.is_bounded:
            counts[0] = ~censoring.is_censored(estimates, measured)
            np.multiply(errors, counts[0], out=errors)
        return float(errors @ errors) + float(decay @ weights**2)

    weights, damping, calm = structure.initial(random), 0.01 * len(x), 0
    loss, signs, bounds = loss_of(weights), structure.signs, structure.bounds
    for _ in range(steps):
        for given, delta, block in zip(passes.given, passes.backward(counts), blocks, strict=True):
            np.multiply(given[:, None], delta, out=block)
        jacobian[absent] = 0
        products = stacked @ stacked.T
        gradient = products[-1, :-1] + decay * weights
        if structure.directions:  # a weight that presses against its bound sits this step out
            held = np.flatnonzero((weights == 0) & (signs * gradient > 0))
            products[held] = products[:, held] = gradient[held] = 0
        while damping < MOST_DAMPING:
            damped[:] = products[:-1, :-1]
            diagonal += decay + damping
            _, step, failed = dposv(damped.T, gradient, lower=True, overwrite_a=True)
            tried = (weights - step).clip(*bounds) if structure.directions else weights - step
            tried_loss = loss if failed else loss_of(tried)
            if tried_loss < loss:
                break
            damping *= 4
        else:
            break
        calm = calm + 1 if loss - tried_loss < SETTLED * loss else 0
        weights, loss, damping = tried, tried_loss, damping / 3
        if calm == 3:
            break
    return weights, loss
