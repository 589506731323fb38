"""Forward and backward passes into arrays that are made once: on small networks, numpy's calls cost more than sums."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mm2nn.ir.estimators import ACTIVATIONS
from mm2nn.learning.network.structure import SLOPES, Structure


def with_ones(x: NDArray[Any]) -> NDArray[np.float32]:
    """A last column stands for the bias neuron."""
    padded = np.ones((len(x), x.shape[1] + 1), np.float32)
    padded[:, :-1] = x
    return padded


class Passes:
    """Follows the weights as they change in place; they may be stacked. Rows run along the last axis."""

    def __init__(self, structure: Structure, weights: NDArray[np.float32], rows: int) -> None:
        self.layers, self._activations = structure.layers(weights), structure.activations
        padded = [np.ones((*layer.shape[:-2], layer.shape[-1] + 1, rows), np.float32) for layer in self.layers]
        self.given: list[NDArray[Any]] = [np.empty(0), *padded[:-1]]  # what each layer reads, with the bias neuron
        self._outputs = [values[..., :-1, :] for values in padded]
        self._zeros = [np.zeros_like(values) for values in self._outputs]  # quicker to compare with than a scalar
        self._deltas = [np.empty_like(values) for values in self._outputs]

    def forward(self, inputs: NDArray[Any]) -> NDArray[Any]:
        self.given[0] = inputs
        for depth, activation in enumerate(self._activations):
            sums = np.matmul(self.layers[depth].mT, self.given[depth], out=self._outputs[depth])
            if activation == "rectifier":
                np.maximum(sums, self._zeros[depth], out=sums)
            elif activation == "tanh":
                np.tanh(sums, out=sums)
            elif activation != "identity":
                sums[:] = ACTIVATIONS[activation](sums.mT).mT
        return self._outputs[-1]

    def backward(self, delta: NDArray[Any]) -> list[NDArray[Any]]:
        """A quantity's slopes by the sums of every layer, from those by the last layer's."""
        self._deltas[-1] = delta
        for depth in range(len(self.layers) - 1, 0, -1):
            product = np.multiply if delta.shape[-2] == 1 else np.matmul
            delta = product(self.layers[depth][..., :-1, :], delta, out=self._deltas[depth - 1])
            delta *= SLOPES[self._activations[depth - 1]](self._outputs[depth - 1])
        return self._deltas
