"""A network's neurons and edges as arrays, which is the form that trainers work on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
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
    # For each layer, from the features to the output: whether a neuron rises (1) or falls (-1) with the metric's
    # stated causes, or does not depend on them (0). Empty where the model states no direction.
    directions: tuple[tuple[int, ...], ...] = ()

    @classmethod
    def dense(cls, features: tuple[Feature, ...], hidden: Sequence[int], activation: str, outputs: int) -> "Structure":
        widths = [len(features), *hidden, outputs]
        edges = tuple(np.ones((before + 1, after), bool) for before, after in pairwise(widths))
        return cls(features, edges, (activation,) * len(hidden) + ("softmax" if outputs > 1 else "identity",))

    def obeying(self, directions: Sequence[int]) -> "Structure":
        """`directed`, with every fourth hidden neuron kept clear of the features that have a direction."""
        if not any(directions) or all(directions):
            return self.directed(directions)
        edges, is_bound = [own.copy() for own in self.edges], np.array(directions, bool)
        for own in edges[:-1]:
            is_free = np.arange(own.shape[1]) % 4 == 3
            own[:-1][np.ix_(is_bound, is_free)] = False
            is_bound = ~is_free
        return replace(self, edges=tuple(edges)).directed(directions)

    def directed(self, directions: Sequence[int]) -> "Structure":
        """With an output that rises (1) or falls (-1) with each feature that has a direction, whatever the weights.

        Activations never fall, so it is enough that the edges on the way keep their signs. Rising and falling neurons
        alternate, since rectifiers of one kind bend only one way. The other features may act through both.
        """
        if not any(directions):
            return self
        layers = [np.array(directions)]
        for edges in self.edges:
            places = np.arange(edges.shape[1])
            layers.append(edges[:-1][layers[-1] != 0].any(axis=0) * (-1) ** (places + places // 4))
        return replace(self, directions=tuple(tuple(layer.tolist()) for layer in layers))

    @property
    def input_directions(self) -> dict[str, int]:
        """Of the inputs that have one."""
        pairs = zip(self.features, self.directions[0], strict=True) if self.directions else ()
        return {feature.input: direction for feature, direction in pairs if direction}

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Structure):
            return NotImplemented
        outlines = [(one.features, one.hidden, one.activations, one.directions) for one in (self, other)]
        return outlines[0] == outlines[1] and np.array_equal(self.present, other.present)

    @property
    def hidden(self) -> tuple[int, ...]:
        return tuple(edges.shape[1] for edges in self.edges[:-1])

    @property
    def present(self) -> Mask:
        return np.concatenate([edges.ravel() for edges in self.edges])

    @property
    def signs(self) -> NDArray[np.float32]:
        """1 for a weight that may not be negative, -1 for one that may not be positive, and 0 for a free one."""
        signs = [np.outer((*before, 0), after).ravel() for before, after in pairwise(self.directions)]
        return np.concatenate(signs or [np.zeros(len(self.present))]).astype(np.float32)

    @property
    def bounds(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """The least and the greatest value of each weight."""
        signs, far = self.signs, np.float32(np.inf)
        return np.where(signs > 0, 0, -far), np.where(signs < 0, 0, far)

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
        signs = self.signs
        return np.where(signs, signs * np.abs(weights), weights) * self.present

    def decay(self, penalty: float) -> NDArray[np.float64]:
        """The penalty on each weight. Biases bear little, and the output's none, so that the mean comes free."""
        decay = np.full(len(self.present), penalty, np.float64)
        *hidden, last = self.layers(decay)
        for layer in hidden:
            layer[-1] *= 0.1
        last[-1] = 0
        return decay

    def network(self, weights: NDArray[Any]) -> Network:
        """It obeys the directions even if a trainer did not."""
        layers = zip(self.layers(weights.astype(np.float64).clip(*self.bounds)), self.activations, strict=True)
        return Network(tuple(Layer(layer[:-1], layer[-1], activation) for layer, activation in layers))
