"""Trains a network model: reads its structure, and writes what was learned back into it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pyecore.ecore import EObject

from mm2nn.ir.columns import Numbers
from mm2nn.ir.expressions import Call, Constant, Expression, Reference
from mm2nn.ir.program import Define, Field, Program
from mm2nn.learning.network.plan import NetworkCandidate, TrainedNetworks
from mm2nn.learning.network.structure import Structure
from mm2nn.learning.preparation import CategoryInput, Feature, NumberInput, Preparation
from mm2nn.learning.rows import Rows
from mm2nn.metamodels import as_xmi, package


@dataclass(frozen=True, eq=False)
class Interpreter:
    """The candidate that trains whatever an instance of network.ecore describes."""

    model: EObject
    held_out: Numbers
    keras: bool = False
    name: str = "network"

    def train(self, rows: Rows, preparation: Preparation, random: np.random.Generator) -> TrainedNetworks:
        members, output = self.model.members, self.model.output
        structures = tuple(map(read_structure, members))
        read = NetworkCandidate(structures, output.logarithmic, members[0].penalty, self.held_out, np.nan, self.keras)
        write_back(self.model, trained := read.train(rows, preparation, random), preparation)
        return replace(trained, xmi=as_xmi(self.model))


def kind(element: EObject) -> str:
    """The name of an element's Ecore class."""
    return str(element.eClass.name)


def literal(value: object) -> Any:
    """pyecore gives an enumeration's value as a literal, or as the text that it was set with."""
    return str(value)


def layers_of(network: EObject) -> list[list[EObject]]:
    """Neurons by their distance from the inputs, in file order. Bias neurons and idle inputs are in none."""
    reached: dict[EObject, set[EObject]] = {}
    for edge in network.edges:
        reached.setdefault(edge.source, set()).add(edge.target)
    layers = [[neuron for neuron in network.neurons if kind(neuron) == "InputNeuron" and neuron in reached]]
    placed = set(layers[0])
    while following := {target for neuron in layers[-1] for target in reached.get(neuron, ())} - placed:
        layers.append([neuron for neuron in network.neurons if neuron in following])
        placed |= following
    return layers


def read_structure(network: EObject) -> Structure:
    """A member network of the model, as arrays."""
    layers = layers_of(network)
    edges = tuple(np.zeros((len(layers[k]) + 1, len(layers[k + 1])), bool) for k in range(len(layers) - 1))
    for _, depth, place in _placed_edges(network):
        edges[depth][place] = True
    features = tuple(
        Feature(neuron.variable.name, literal(neuron.role), neuron.level or "", neuron.band or 0)
        for neuron in layers[0]
    )
    return Structure(features, edges, tuple(str(layer[0].activation) for layer in layers[1:]))


def output_levels(network: EObject) -> tuple[str, ...]:
    """The level of each output neuron; none for a number."""
    return tuple(neuron.level for neuron in network.neurons if kind(neuron) == "OutputNeuron" and neuron.level)


def read_variables(model: EObject) -> Program:
    """How the model's variables are read and derived."""
    fields = tuple(
        Field(v.name, v.column, literal(v.kind), v.unit or "", tuple(marker.value or "" for marker in v.missing))
        for v in model.variables
        if kind(v) == "ColumnVariable"
    )
    derived = (Define(v.name, _expression(v.expression)) for v in model.variables if kind(v) == "DerivedVariable")
    return Program(fields, tuple(derived))


def write_back(model: EObject, trained: TrainedNetworks, preparation: Preparation) -> None:
    """Stores the weights, and the scaling of inputs and output, in the model."""
    for member, network in zip(model.members, trained.networks, strict=True):
        member.penalty = trained.penalty
        weights = [np.vstack([layer.weights, layer.biases]) for layer in network.layers]
        for edge, depth, place in _placed_edges(member):
            edge.weight = float(weights[depth][place])

    output, scale = model.output, trained.scale
    output.logarithmic, output.origin = scale.origin is not None, scale.origin
    output.centre, output.scale, output.smearing = scale.centre, scale.scale, scale.smearing
    variables = {variable.name: variable for variable in model.variables}
    model.inputs.clear()
    model.inputs.extend([_input(given, variables[name]) for name, given in preparation.inputs.items()])


def _input(given: NumberInput | CategoryInput, variable: EObject) -> Any:
    ecore = package("network")
    if isinstance(given, CategoryInput):
        levels = [ecore.Text(value=level) for level in given.levels]
        return ecore.Input(variable=variable, levels=levels, effects=[one for own in given.effects for one in own])
    learned = {name: getattr(given, name) for name in ("low", "high", "fill", "origin", "centre", "scale")}
    return ecore.Input(variable=variable, knots=list(given.knots), **learned)


def _placed_edges(network: EObject) -> Iterator[tuple[EObject, int, tuple[int, int]]]:
    """Each edge with its layer's number and its place in that layer's matrix, where a bias has the last row."""
    places = {neuron: (depth, k) for depth, layer in enumerate(layers_of(network)) for k, neuron in enumerate(layer)}
    for edge in network.edges:
        depth, column = places[edge.target]
        yield edge, depth - 1, (places.get(edge.source, (0, -1))[1], column)


def _expression(node: EObject) -> Expression:
    if kind(node) == "Reference":
        return Reference(node.variable.name)
    if kind(node) == "Call":
        return Call(node.function, tuple(map(_expression, node.arguments)))
    return Constant("" if node.value is None else node.value)
