"""Adam on mini-batches: many cheap steps, taken for several networks at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mm2nn.ir.columns import Indices, Numbers
from mm2nn.learning.domain import UNBOUNDED, Domain
from mm2nn.learning.network.passes import Passes, with_ones
from mm2nn.learning.network.structure import Structure

PEAK_RATE = 0.02
BOLDER = 1.5  # times that, on principal axes
WARM_UP = 0.1  # share of the steps; the rate then falls to nothing
MOMENTUM, MEMORY = 0.9, 0.99
STEPS_AT_ONCE = 64
NEGLIGIBLE = 1e-12
MOST_AXES, AXES_ROWS = 1_000, 10_000


def batch_size(rows: int) -> int:
    """Rows in a mini-batch."""
    return min(rows, 64 if rows < 2_000 else 128 if rows < 50_000 else 512)


def schedule(steps: int) -> Numbers:
    """The learning rate of each step: a linear warm-up, then a linear decay to zero."""
    progress = (np.arange(steps) + 0.5) / steps
    peak = PEAK_RATE * min(1, (2_000 / steps) ** 0.5)
    rates: Numbers = peak * np.minimum(progress / WARM_UP, (1 - progress) / (1 - WARM_UP))
    return rates


def centre(structure: Structure, x: NDArray[Any]) -> NDArray[np.float32]:
    """Centred features speed up learning. The shift ends up in the first layer's biases, so they must exist."""
    return np.asarray(x.mean(axis=0, dtype=np.float64) * structure.edges[0][-1].all(), np.float32)


def can_turn(structure: Structure) -> bool:
    """Whether the first layer may read any mixture of the features: it has every edge, and none with a sign.

    A classifier may not: it would separate its classes along faint axes, which do not hold on another machine.
    """
    is_free = not structure.directions and "softmax" not in structure.activations
    return is_free and len(structure.features) <= MOST_AXES and bool(structure.edges[0].all())


def adam(
    structure: Structure,
    x: NDArray[Any],
    y: Numbers,
    subsets: Sequence[Indices],
    penalty: float,
    steps: int,
    random: np.random.Generator,
    censoring: Domain = UNBOUNDED,
    batch: int | None = None,
) -> list[Numbers]:
    """Weights of one network for each subset of the rows.

    Adam scales each weight's steps alone, so it is far quicker on the features' principal axes than on the features.
    """
    batch, shift = batch or batch_size(min(map(len, subsets))), centre(structure, x)
    inputs, targets = with_ones(x), y.astype(np.float32)
    inputs[:, :-1] -= shift
    if is_turned := can_turn(structure):
        sample = inputs[:: len(x) // AXES_ROWS + 1, :-1]
        axes = np.linalg.eigh(sample.T @ sample)[1]
        inputs[:, :-1] = inputs[:, :-1] @ axes
    weights = np.array([structure.initial(random) for _ in subsets], np.float32)
    gradient, momentum, energy, scratch = (np.zeros_like(weights) for _ in range(4))
    # The gradient is summed over the batch, not averaged: Adam is blind to its scale.
    decay = np.array([structure.decay(penalty * batch / len(subset)) for subset in subsets], np.float32)
    passes, slopes = Passes(structure, weights, batch), structure.layers(gradient)
    absent, floor = np.flatnonzero(~structure.present), np.float32(1e-7 * batch)
    least, most = structure.bounds
    rates = schedule(steps) * np.sqrt(1 - MEMORY ** np.arange(1, steps + 1)) * (1 - MOMENTUM) / np.sqrt(1 - MEMORY)
    rates *= BOLDER**is_turned

    for start in range(0, steps, STEPS_AT_ONCE):
        drawn = np.stack([random.choice(subset, (STEPS_AT_ONCE, batch)) for subset in subsets], axis=1)
        batches = zip(drawn, targets.take(drawn, axis=0).mT, rates[start:][:STEPS_AT_ONCE].tolist(), strict=False)
        for rows, measured, rate in batches:
            errors = passes.forward(inputs.take(rows, axis=0).mT)
            if censoring.is_bounded:
                np.copyto(errors, measured, where=censoring.is_censored(errors, measured))
            errors -= measured  # the slope of half the squared error or, under a softmax, of the cross-entropy
            for given, delta, slope in zip(passes.given, passes.backward(errors), slopes, strict=True):
                np.matmul(given, delta.mT, out=slope)
            gradient += np.multiply(decay, weights, out=scratch)
            if len(absent):
                gradient[:, absent] = 0
            momentum *= MOMENTUM
            momentum += gradient
            energy *= MEMORY
            energy += np.square(gradient, out=scratch)
            np.sqrt(energy, out=scratch)
            scratch += floor
            np.divide(momentum, scratch, out=scratch)
            scratch *= rate
            weights -= scratch
            if structure.directions:
                np.minimum(np.maximum(weights, least, out=weights), most, out=weights)
        # Weights of idle neurons decay towards subnormal numbers, on which processors crawl.
        for values in (weights, momentum, energy):
            values *= np.abs(values) > (NEGLIGIBLE**2 if values is energy else NEGLIGIBLE)

    if is_turned:
        passes.layers[0][:, :-1] = axes @ passes.layers[0][:, :-1]
    passes.layers[0][:, -1] -= shift @ passes.layers[0][:, :-1]
    return list(weights.astype(np.float64))
