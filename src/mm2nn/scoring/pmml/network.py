"""NeuralNetwork, where each layer is fed by the one before it."""

import numpy as np

from mm2nn.core.estimators import Layer, Network
from mm2nn.scoring.pmml.markup import Element, attribute, child, children, fault, number, within
from mm2nn.scoring.pmml.scope import Outcome, Scope
from mm2nn.scoring.pmml.transformations import derive

MOST_WEIGHTS = 25_000_000  # in one layer, absent edges included


def compile_network(model: Element, scope: Scope) -> Outcome:
    inputs = within(model, "NeuralInputs", "NeuralInput")
    needs = [derive(child(each, "DerivedField"), scope) for each in inputs]
    below = _places(inputs)
    layers = []
    for layer in children(model, "NeuralLayer"):
        neurons = children(layer, "Neuron")
        if len(below) * len(neurons) > MOST_WEIGHTS:
            raise fault(layer, f"a layer may have at most {MOST_WEIGHTS:,} weights")
        weights = np.zeros((len(below), len(neurons)))
        for place, neuron in enumerate(neurons):
            for edge in children(neuron, "Con"):
                weights[_place(edge, "from", below), place] += number(edge, "weight")
        biases = np.array([number(neuron, "bias", 0) for neuron in neurons])
        layers.append(Layer(weights, biases, layer.get("activationFunction") or attribute(model, "activationFunction")))
        below = _places(neurons)
    gives = scope.estimate(model, Network(tuple(layers)), needs, len(below))
    by_target = {
        attribute(child(child(output, "DerivedField"), "FieldRef"), "field"): gives[
            _place(output, "outputNeuron", below)
        ]
        for output in within(model, "NeuralOutputs", "NeuralOutput")
    }
    if not by_target or set(by_target) != set(scope.targets):
        raise fault(model, "the network needs one <NeuralOutput> for each target")
    return Outcome(tuple(by_target[target] for target in scope.targets))


def _places(neurons: list[Element]) -> dict[str, int]:
    places: dict[str, int] = {}
    for place, neuron in enumerate(neurons):
        if places.setdefault(attribute(neuron, "id"), place) != place:
            raise fault(neuron, f'two neurons have the id "{neuron.get("id")}"')
    return places


def _place(element: Element, key: str, places: dict[str, int]) -> int:
    neuron = attribute(element, key)
    if neuron not in places:
        raise fault(element, f'the layer before has no neuron "{neuron}"')
    return places[neuron]
