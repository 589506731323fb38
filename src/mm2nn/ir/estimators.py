"""Trained numeric models. Each maps a matrix of features to a matrix of estimates. Only trees take gaps."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from mm2nn.ir.columns import Indices, Mask, Numbers

LEAF = -1


def softmax(logits: Numbers) -> Numbers:
    """Probabilities from logits, along the last axis."""
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    shares: Numbers = powers / powers.sum(axis=-1, keepdims=True)
    return shares


ACTIVATIONS: dict[str, Callable[[Any], Any]] = {
    "identity": lambda sums: sums,
    "tanh": np.tanh,
    "logistic": lambda sums: 0.5 + 0.5 * np.tanh(0.5 * sums),
    "rectifier": lambda sums: np.maximum(sums, 0),
    "softmax": softmax,
}


@dataclass(frozen=True, eq=False)
class Layer:
    """A dense layer of a network."""

    weights: Numbers  # a row for each input, a column for each neuron
    biases: Numbers
    activation: str


@dataclass(frozen=True, eq=False)
class Network:
    """A multilayer perceptron. The last layer is one identity neuron, or a softmax over a category's levels."""

    layers: tuple[Layer, ...]

    def __call__(self, features: Numbers) -> Numbers:
        for layer in self.layers:
            features = ACTIVATIONS[layer.activation](features @ layer.weights + layer.biases)
        return features


@dataclass(frozen=True, eq=False)
class Linear:
    """A linear model: a weight for each feature, and an intercept."""

    weights: Numbers
    intercept: float

    def __call__(self, features: Numbers) -> Numbers:
        return (features @ self.weights + self.intercept)[:, None]


@dataclass(frozen=True, eq=False)
class Tree:
    """A decision tree as arrays over its nodes, the root first. A row goes left at or below the threshold."""

    feature: Indices  # LEAF at a leaf
    threshold: Numbers
    left: Indices
    right: Indices
    value: Numbers
    gap_goes_left: Mask | None = None  # otherwise a gap goes right

    def __call__(self, features: Numbers) -> Numbers:
        node = np.zeros(len(features), np.intp)
        moving = np.flatnonzero(self.feature[node] != LEAF)
        while len(moving):
            at = node[moving]
            tested = features[moving, self.feature[at]]
            goes_left = tested <= self.threshold[at]
            if self.gap_goes_left is not None:
                goes_left |= np.isnan(tested) & self.gap_goes_left[at]
            node[moving] = at = np.where(goes_left, self.left[at], self.right[at])
            moving = moving[self.feature[at] != LEAF]
        return self.value[node]


@dataclass(frozen=True, eq=False)
class Forest:
    """The sum of its trees."""

    trees: tuple[Tree, ...]

    def __call__(self, features: Numbers) -> Numbers:
        return sum((tree(features) for tree in self.trees), np.zeros(len(features)))[:, None]


@dataclass(frozen=True, eq=False)
class Kernel:
    """An RBF kernel model: the sum of weight × exp(-squared distance to centre), over the centres."""

    centres: Numbers
    weights: Numbers

    def __call__(self, features: Numbers) -> Numbers:
        return (rbf_kernel(features, self.centres) @ self.weights)[:, None]


def rbf_kernel(points: Numbers, centres: Numbers, precision: type = np.float64) -> Numbers:
    """The Gaussian (RBF) kernel exp(-squared distance), as points × centres. Distances are always in float64."""
    left = np.column_stack([points, (points**2).sum(axis=1), np.ones(len(points))])
    right = np.column_stack([2 * centres, -np.ones(len(centres)), -(centres**2).sum(axis=1)])
    exponents: Numbers = (left @ right.T).astype(precision, copy=False)
    # Far tails would end as subnormal numbers, on which processors crawl.
    return np.exp(np.maximum(exponents, -80, out=exponents), out=exponents)


Estimator: TypeAlias = Network | Linear | Forest | Kernel
