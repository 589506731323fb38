"""Trains a network model: reads its structure, and writes what was learned back into it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from mm2nn.ir.columns import Numbers
from mm2nn.ir.expressions import Call, Constant, Expression, Reference
from mm2nn.ir.program import Define, Field, Program
from mm2nn.learning.network.plan import NetworkCandidate, TrainedNetworks
from mm2nn.learning.network.structure import Structure
from mm2nn.learning.preparation import CategoryInput, Feature, NumberInput, Preparation
from mm2nn.learning.rows import Rows
from mm2nn.metamodels import as_xmi
from mm2nn.metamodels import network as net

DIRECTIONS = {"free": 0, "rises": 1, "falls": -1}


@dataclass(frozen=True, eq=False)
class Interpreter:
    """The candidate that trains whatever an instance of network.ecore describes."""

    model: net.NeuralNetworkModel
    held_out: Numbers
    keras: bool = False
    lessons: Rows | None = None
    name: str = "network"

    def train(self, rows: Rows, preparation: Preparation, random: np.random.Generator) -> TrainedNetworks:
        members, output = self.model.members, self.model.output
        structures, penalty = tuple(map(read_structure, members)), members[0].penalty
        assert penalty is not None
        read = NetworkCandidate(
            structures, output.logarithmic, penalty, self.held_out, np.nan, self.keras, self.lessons
        )
        write_back(self.model, trained := read.train(rows, preparation, random), preparation)
        return replace(trained, xmi=as_xmi(self.model))


def layers_of(network: net.Network) -> list[list[net.Neuron]]:
    """Neurons by their distance from the inputs, in file order. Bias neurons and idle inputs are in none."""
    reached: dict[net.Neuron, set[net.Neuron]] = {}
    for edge in network.edges:
        reached.setdefault(edge.source, set()).add(edge.target)
    layers: list[list[net.Neuron]] = [
        [one for one in network.neurons if isinstance(one, net.InputNeuron) and one in reached]
    ]
    placed = set(layers[0])
    while following := {target for neuron in layers[-1] for target in reached.get(neuron, ())} - placed:
        layers.append([neuron for neuron in network.neurons if neuron in following])
        placed |= following
    return layers


def activations_of(neurons: Iterable[net.Neuron]) -> set[str]:
    """Those that these neurons have. A sound layer has just one."""
    return {one.activation for one in neurons if isinstance(one, (net.HiddenNeuron, net.OutputNeuron))}


def read_structure(network: net.Network) -> Structure:
    """A member network of the model, as arrays."""
    layers = layers_of(network)
    edges = tuple(np.zeros((len(layers[k]) + 1, len(layers[k + 1])), bool) for k in range(len(layers) - 1))
    for _, depth, place in _placed_edges(network):
        edges[depth][place] = True
    inputs = [neuron for neuron in layers[0] if isinstance(neuron, net.InputNeuron)]
    features = tuple(Feature(one.variable.name, one.role, one.level or "", one.band or 0) for one in inputs)
    structure = Structure(features, edges, tuple(min(activations_of(layer)) for layer in layers[1:]))
    return structure.directed([DIRECTIONS[one.variable.direction] * (one.role != "gap") for one in inputs])


def output_levels(network: net.Network) -> tuple[str, ...]:
    """The level of each output neuron; none for a number."""
    return tuple(neuron.level for neuron in network.neurons if isinstance(neuron, net.OutputNeuron) and neuron.level)


def read_variables(model: net.NeuralNetworkModel) -> Program:
    """How the model's variables are read and derived."""
    fields = tuple(
        Field(v.name, v.column, v.kind, v.unit or "", tuple(marker.value or "" for marker in v.missing))
        for v in model.variables
        if isinstance(v, net.ColumnVariable)
    )
    derived = (Define(v.name, _expression(v.expression)) for v in model.variables if isinstance(v, net.DerivedVariable))
    return Program(fields, tuple(derived))


def write_back(model: net.NeuralNetworkModel, trained: TrainedNetworks, preparation: Preparation) -> None:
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
    model.inputs.extend([_input(given, variables[name]) for name, given in preparation.sources.items()])


def _input(given: NumberInput | CategoryInput, variable: net.Variable) -> net.Input:
    if isinstance(given, CategoryInput):
        levels = [net.Text(value=level) for level in given.levels]
        return net.Input(variable=variable, levels=levels, effects=[one for own in given.effects for one in own])
    learned = {name: getattr(given, name) for name in ("low", "high", "fill", "origin", "centre", "scale")}
    return net.Input(variable=variable, knots=list(given.knots), **learned)


def _placed_edges(network: net.Network) -> Iterator[tuple[net.Edge, int, tuple[int, int]]]:
    """Each edge with its layer's number and its place in that layer's matrix, where a bias has the last row."""
    places = {neuron: (depth, k) for depth, layer in enumerate(layers_of(network)) for k, neuron in enumerate(layer)}
    for edge in network.edges:
        depth, column = places[edge.target]
        yield edge, depth - 1, (places.get(edge.source, (0, -1))[1], column)


def _expression(node: net.Expression) -> Expression:
    if isinstance(node, net.Reference):
        return Reference(node.variable.name)
    if isinstance(node, net.Call):
        return Call(node.function, tuple(map(_expression, node.arguments)))
    assert isinstance(node, (net.Number, net.Text))
    return Constant("" if node.value is None else node.value)
