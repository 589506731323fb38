"""A network's neurons and edges as arrays, which is the form that trainers work on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mm2nn.ir.columns import Mask
from mm2nn.ir.estimators import Layer, Network
from mm2nn.learning.preparation import Feature

# Each slope is written in terms of the neuron's output.
SLOPES: dict[str, Callable[[Any], Any]] = {
    "identity": np.ones_like,
    "tanh": lambda out: 1 - out * out,
    "logistic": lambda out: out * (1 - out),
    "rectifier": lambda out: out > 0,
}


@dataclass(frozen=True, eq=False)
class Structure:
    """Weights are one flat vector: layer after layer, each a matrix whose last row leaves the bias neuron."""

    features: tuple[Feature, ...]
    edges: tuple[Mask, ...]
    activations: tuple[str, ...]

    @classmethod
    def dense(cls, features: tuple[Feature, ...], hidden: Sequence[int], activation: str, outputs: int) -> "Structure":
        widths = [len(features), *hidden, outputs]
        edges = tuple(np.ones((before + 1, after), bool) for before, after in pairwise(widths))
        return cls(features, edges, (activation,) * len(hidden) + ("softmax" if outputs > 1 else "identity",))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Structure):
            return NotImplemented
        outlines = [(one.features, one.hidden, one.activations) for one in (self, other)]
        return outlines[0] == outlines[1] and np.array_equal(self.present, other.present)

    @property
    def hidden(self) -> tuple[int, ...]:
        return tuple(edges.shape[1] for edges in self.edges[:-1])

    @property
    def present(self) -> Mask:
        return np.concatenate([edges.ravel() for edges in self.edges])

    def layers(self, weights: NDArray[Any]) -> list[NDArray[Any]]:
        """Views of the flat weights, which may be stacked for several members."""
        bounds = pairwise(accumulate((edges.size for edges in self.edges), initial=0))
        parts = (weights[..., start:end] for start, end in bounds)
        return [part.reshape(*weights.shape[:-1], *edges.shape) for part, edges in zip(parts, self.edges, strict=True)]

    def initial(self, random: np.random.Generator) -> NDArray[np.float64]:
        weights = random.standard_normal(len(self.present))
        *hidden, last = layers = self.layers(weights)
        for layer in layers:
            layer[:-1] /= np.sqrt(len(layer))
        for layer in hidden:
            layer[-1] *= 0.5
        last[:-1] *= 0.3
        last[-1] = 0
        return weights * self.present

    def decay(self, penalty: float) -> NDArray[np.float64]:
        """The penalty on each weight. Biases bear little, and the output's none, so that the mean comes free."""
        decay = np.full(len(self.present), penalty, np.float64)
        *hidden, last = self.layers(decay)
        for layer in hidden:
            layer[-1] *= 0.1
        last[-1] = 0
        return decay

    def network(self, weights: NDArray[Any]) -> Network:
        layers = zip(self.layers(weights.astype(np.float64)), self.activations, strict=True)
        return Network(tuple(Layer(layer[:-1], layer[-1], activation) for layer, activation in layers))
