"""The constraints that network.ecore names, checked in stages: each may assume those before it."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from mm2nn.common.errors import Fault
from mm2nn.ir.columns import Column, Texts
from mm2nn.ir.program import Program
from mm2nn.learning.network.interpreter import activations_of, layers_of, output_levels, read_variables
from mm2nn.metamodels import network as net
from mm2nn.metamodels import structural_faults, unknown_literals


def network_faults(model: net.NeuralNetworkModel) -> list[Fault]:
    """The faults of the first stage of checks that finds any."""
    stages = (
        (structural_faults, unknown_literals),
        (_names, _expressions, _edges, _penalties, _directions),
        (_input_neurons, _layers),
    )
    for stage in stages:
        if faults := [fault for check in stage for fault in check(model)]:
            return faults
    return []


def _names(model: net.NeuralNetworkModel) -> Iterator[Fault]:
    variables = [variable.name for variable in model.variables]
    neurons = [neuron.name for member in model.members for neuron in member.neurons]
    for name, count in Counter(variables + neurons).items():
        if count > 1:
            yield Fault(f'the name "{name}" is given {count} times', check="unique-names")
    for name in (model.name, *variables):
        if not re.fullmatch(r"\w+", name):
            yield Fault(f'the name "{name}" may hold only letters, digits and _', check="unique-names")


def _expressions(model: net.NeuralNetworkModel) -> Iterator[Fault]:
    """Tries each expression on no rows, which finds unknown functions, wrong arguments and names used too early."""
    program = read_variables(model)
    blank: dict[str, Column] = {"number": np.zeros(0), "category": Texts(np.zeros(0, np.intp), ())}
    kinds = {variable.name: variable.kind for variable in model.variables}
    columns = {field.name: blank[field.kind] for field in program.fields}
    for step in program.steps:
        (name,) = step.gives
        try:
            sound = isinstance(Program((), (step,)).run(columns, 0)[name], type(blank[kinds[name]]))
        except (LookupError, TypeError, AttributeError, ValueError):
            sound = False
        if not sound:
            yield Fault(f"the expression of {name} does not give a {kinds[name]}", check="well-formed-expression")
        columns[name] = blank[kinds[name]]


def _penalties(model: net.NeuralNetworkModel) -> Iterator[Fault]:
    penalties = {member.penalty for member in model.members}
    if len(penalties) > 1 or not all(one is None or 0 < one < 1e9 for one in penalties):
        yield Fault("all members have one penalty above 0, or none to have it tuned", check="one-penalty")


def _directions(model: net.NeuralNetworkModel) -> Iterator[Fault]:
    for variable in model.variables:
        if variable.direction != "free" and "category" in (variable.kind, model.output.variable.kind):
            message = f"{variable.name} has a direction, so both it and the metric must be numbers"
            yield Fault(message, check="role-fits-variable")


def _edges(model: net.NeuralNetworkModel) -> Iterator[Fault]:
    for member in model.members:
        neurons, seen = set(member.neurons), set()
        for edge in member.edges:
            source, target = edge.source.eClass.name, edge.target.eClass.name
            named = f"the edge from {edge.source.name} to {edge.target.name}"
            proper = "VisibleEdge" if source == "InputNeuron" or target == "OutputNeuron" else "HiddenEdge"
            ends = ("bias" if source == "BiasNeuron" else edge.source, edge.target)
            if not {edge.source, edge.target} <= neurons:
                yield Fault(f"{named} leaves its member network", check="edge-direction")
            elif source == "OutputNeuron" or target in ("InputNeuron", "BiasNeuron"):
                yield Fault(f"{named} runs backwards", check="edge-direction")
            elif edge.eClass.name != proper:
                yield Fault(f"{named} must be a {proper}", check="edge-kind")
            elif ends in seen:
                yield Fault(f"{named} repeats an earlier one", check="unique-edge")
            seen.add(ends)


def _input_neurons(model: net.NeuralNetworkModel) -> Iterator[Fault]:
    program, metric = read_variables(model), model.output.variable.name
    for neuron in (
        neuron for member in model.members for neuron in member.neurons if isinstance(neuron, net.InputNeuron)
    ):
        variable, role = neuron.variable, neuron.role
        allowed = ("level", "effect", "gap") if variable.kind == "category" else ("value", "band", "gap")
        if role not in allowed or (role == "level" and not neuron.level) or (neuron.band or 0) < 0:
            wanted = 'role="level" with a level' if "level" in allowed else 'role="value", or "band" with a band'
            yield Fault(f"{neuron.name} reads {variable.name}, so it needs {wanted}", check="role-fits-variable")
        if metric == variable.name or any(metric in step.needs for step in program.reduced_to([variable.name]).steps):
            yield Fault(f"{neuron.name} reads {metric}, which is what the network predicts", check="not-the-metric")


def _layers(model: net.NeuralNetworkModel) -> Iterator[Fault]:
    for member in model.members:
        layers = layers_of(member)
        depth = {neuron: number for number, layer in enumerate(layers) for neuron in layer}
        sources = {edge.source for edge in member.edges}
        for neuron in member.neurons:
            if isinstance(neuron, (net.HiddenNeuron, net.OutputNeuron)) and neuron not in depth:
                yield Fault(f"no input reaches {neuron.name}", check="connected")
            elif isinstance(neuron, net.HiddenNeuron) and neuron not in sources:
                yield Fault(f"no edge leaves {neuron.name}", check="connected")
        for edge in member.edges:
            if edge.source in depth and depth[edge.target] != depth[edge.source] + 1:
                problem = "does not run from one layer to the next, or another edge skips a layer"
                yield Fault(f"the edge from {edge.source.name} to {edge.target.name} {problem}", check="layered")
        for layer in layers[1:]:
            activations = activations_of(layer)
            if len(activations) > 1 or (layer is not layers[-1] and "softmax" in activations):
                problem = "needs one activation for all its neurons, and softmax only at the output"
                yield Fault(f"the layer of {layer[0].name} {problem}", check="one-activation-per-layer")
        yield from _outputs(model, member, layers[-1])


def _outputs(model: net.NeuralNetworkModel, member: net.Network, last_layer: list[net.Neuron]) -> Iterator[Fault]:
    outputs = [neuron for neuron in member.neurons if isinstance(neuron, net.OutputNeuron)]
    activations, levels = [neuron.activation for neuron in outputs], output_levels(member)
    if model.output.variable.kind == "number":
        sound, wanted = activations == ["identity"], "one output neuron, with the activation identity"
    else:
        alike = levels == output_levels(model.members[0]) and len(set(levels)) == len(outputs) > 1
        sound, wanted = alike and set(activations) == {"softmax"}, "a softmax output neuron for each level"
    if outputs != last_layer or not sound:
        message = f"a network for {model.output.variable.name} needs {wanted}, and nothing else in its last layer"
        yield Fault(message, check="output-fits-metric")
