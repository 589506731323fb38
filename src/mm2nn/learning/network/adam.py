"""Adam on mini-batches: many cheap steps, taken for several networks at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mm2nn.core.columns import Indices, Numbers
from mm2nn.core.estimators import ACTIVATIONS
from mm2nn.learning.network.structure import SLOPES, Structure

PEAK_RATE = 0.02
WARM_UP = 0.1  # share of the steps; the rate then falls to nothing
MOMENTUM, MEMORY = 0.9, 0.99
STEPS_AT_ONCE = 32
NEGLIGIBLE = 1e-12


def batch_size(rows: int) -> int:
    return min(rows, 64 if rows < 2_000 else 128 if rows < 50_000 else 512)


def schedule(steps: int) -> Numbers:
    progress = (np.arange(steps) + 0.5) / steps
    peak = PEAK_RATE * min(1, (2_000 / steps) ** 0.5)
    rates: Numbers = peak * np.minimum(progress / WARM_UP, (1 - progress) / (1 - WARM_UP))
    return rates


def adam(
    structure: Structure,
    x: NDArray[Any],
    y: Numbers,
    subsets: Sequence[Indices],
    penalty: float,
    steps: int,
    random: np.random.Generator,
) -> list[Numbers]:
    """Weights of one network for each subset of the rows."""
    x, targets = x.astype(np.float32, copy=False), y.astype(np.float32)
    weights = np.array([structure.initial(random) for _ in subsets], np.float32)
    gradient, momentum, energy, scratch = (np.zeros_like(weights) for _ in range(4))
    decay = np.array([structure.decay(penalty / len(subset)) for subset in subsets], np.float32)
    layers, slopes, absent = structure.layers(weights), structure.layers(gradient), np.flatnonzero(~structure.present)
    batch = batch_size(min(map(len, subsets)))
    # Centred features speed up learning. The shift ends up in the first layer's biases, so they must exist.
    shift = x.mean(axis=0, dtype=np.float64).astype(np.float32) * structure.edges[0][-1].all()
    rates = schedule(steps) * np.sqrt(1 - MEMORY ** np.arange(1, steps + 1)) * (1 - MOMENTUM) / np.sqrt(1 - MEMORY)

    for start in range(0, steps, STEPS_AT_ONCE):
        drawn = np.stack([random.choice(subset, (STEPS_AT_ONCE, batch)) for subset in subsets], axis=1)
        for rows, rate in zip(drawn, rates[start : start + STEPS_AT_ONCE].tolist(), strict=False):
            _differentiate(structure, layers, x.take(rows, axis=0) - shift, targets.take(rows, axis=0), slopes)
            gradient += np.multiply(decay, weights, out=scratch)
            gradient[:, absent] = 0
            momentum *= MOMENTUM
            momentum += gradient
            energy *= MEMORY
            energy += np.square(gradient, out=scratch)
            np.sqrt(energy, out=scratch)
            scratch += 1e-7
            np.divide(momentum, scratch, out=scratch)
            scratch *= rate
            weights -= scratch
        # Weights of idle neurons decay towards subnormal numbers, on which processors crawl.
        for values in (weights, momentum, energy):
            values[np.abs(values) < (NEGLIGIBLE**2 if values is energy else NEGLIGIBLE)] = 0

    layers[0][:, -1] -= shift @ layers[0][:, :-1]
    return list(weights.astype(np.float64))


def _differentiate(
    structure: Structure, layers: list[NDArray[Any]], x: NDArray[Any], y: NDArray[Any], slopes: list[NDArray[Any]]
) -> None:
    """Fill the slopes of half the mean squared error or, under a softmax, of the cross-entropy."""
    outputs = [x]
    for layer, activation in zip(layers, structure.activations, strict=True):
        sums = outputs[-1] @ layer[:, :-1]
        sums += layer[:, -1:]
        outputs.append(ACTIVATIONS[activation](sums))
    delta = (outputs[-1] - y) / x.shape[1]
    ones = np.ones((1, x.shape[1]), np.float32)
    for depth in reversed(range(len(layers))):
        np.matmul(outputs[depth].mT, delta, out=slopes[depth][:, :-1])
        np.matmul(ones, delta, out=slopes[depth][:, -1:])
        if depth:
            back = np.ascontiguousarray(layers[depth][:, :-1].mT)
            delta = delta * back if delta.shape[-1] == 1 else delta @ back
            delta *= SLOPES[structure.activations[depth - 1]](outputs[depth])
