"""Estimators, from the calls into PFA's model library and the cells that those name."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from mm2nn.formats.pfa.dialect import Json, cell_type
from mm2nn.formats.pfa.values import Refusal, listed, members, number, place, text, unexpected, vector
from mm2nn.ir.estimators import ACTIVATIONS, LEAF, Forest, Kernel, Layer, Linear, Tree


class Cells:
    def __init__(self, cells: Mapping[str, Json]) -> None:
        self.unused = dict(cells)

    def take(self, reference: Json, kind: str) -> Json:
        """Each cell serves once, so that a model is no larger than its file."""
        name = text(*members(reference, "cell"))
        if name not in self.unused:
            raise Refusal(f'the cell "{name}" is absent, or is used twice')
        of, content = members(self.unused.pop(name), "type init")
        if of not in (cell_type(kind, first=True), cell_type(kind, first=False)):
            raise unexpected(of, f'the type {kind} for the cell "{name}"')
        return content

    def linear(self, cell: Json, width: int) -> Linear:
        weights, intercept = members(self.take(cell, "Regression"), "coeff const")
        return Linear(vector(weights, width), number(intercept))

    def forest(self, cell: Json, width: int) -> Forest:
        return Forest(tuple(_tree(root, width) for root in listed(self.take(cell, "Node"))))

    def kernel(self, cell: Json, width: int) -> tuple[Kernel, float]:
        """The kernel, and the constant that is added to it."""
        constant, positive, negative = members(self.take(cell, "Machine"), "const posClass negClass")
        pairs = [members(each, "supVec coeff") for each in listed(positive) + listed(negative)]
        if not pairs:
            raise Refusal("a kernel needs at least one support vector")
        centres = np.array([vector(centre, width) for centre, _ in pairs])
        return Kernel(centres, np.array([number(weight) for _, weight in pairs])), number(constant)

    def layers(self, cell: Json, between: Json, width: int) -> list[Layer]:
        """As `simpleLayers` runs them: the last is linear."""
        layers = []
        for layer in listed(self.take(cell, "Layer")):
            rows, biases = members(layer, "weights bias")
            if not listed(rows):
                raise Refusal("a layer needs at least one neuron")
            weights = np.array([vector(row, width) for row in rows]).T
            width = len(rows)
            layers.append(Layer(weights, vector(biases, width), activation(between)))
        if not layers:
            raise Refusal("a network needs at least one layer")
        return activated(layers, "identity")


def activation(reference: Json) -> str:
    for name in ACTIVATIONS:
        if name != "softmax" and reference == {"fcn": f"u.{name}"}:
            return name
    raise unexpected(reference, "an activation")


def activated(layers: list[Layer], last: str) -> list[Layer]:
    return [*layers[:-1], replace(layers[-1], activation=last)]


def _tree(root: Json, width: int) -> Tree:
    branches = [{"Node": root}]  # the list grows as splits are met
    rows = []
    for branch in branches:
        if isinstance(branch, dict) and "Node" in branch:
            feature, threshold, *below = members(members(branch, "Node")[0], "feature threshold pass fail")
            rows.append((place(feature, width), number(threshold), len(branches), 0.0))
            branches += below
        else:
            rows.append((LEAF, 0.0, 0, number(*members(branch, "double"))))
    features, thresholds, left, values = (np.array(column) for column in zip(*rows, strict=True))
    return Tree(features, thresholds, left, left + 1, values)
