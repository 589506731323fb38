"""NeuralNetwork."""

import numpy as np

from mm2nn.formats.pmml.dialect import EXPRESSIONS
from mm2nn.formats.pmml.estimators import Neurons, Shares
from mm2nn.formats.pmml.lookups import normalised
from mm2nn.formats.pmml.markup import Element, attribute, child, children, fault, number, tag, within
from mm2nn.formats.pmml.scope import Outcome, Scope
from mm2nn.formats.pmml.transformations import derive_number
from mm2nn.formats.pmml.values import by_level, likeliest
from mm2nn.ir.estimators import ACTIVATIONS, Layer, Network
from mm2nn.ir.expressions import Expression


def compile_network(model: Element, scope: Scope) -> Outcome:
    neurons = _neurons(model, scope)
    outputs = within(model, "NeuralOutputs", "NeuralOutput")
    if not outputs:
        raise fault(model, "the network needs a <NeuralOutput>")
    ids = [_known(output, "outputNeuron", neurons) for output in outputs]
    traced = [
        _traced(child(output, "DerivedField"), neurons[id_], scope) for output, id_ in zip(outputs, ids, strict=True)
    ]
    if attribute(model, "functionName") == "regression":
        by_target = {attribute(source, "field"): value for source, value in traced if tag(source) != "NormDiscrete"}
        if len(by_target) != len(outputs) or (scope.targets and set(by_target) != set(scope.targets)):
            raise fault(model, "the network needs one <NeuralOutput> for each target")
        return Outcome(tuple(by_target[target] for target in scope.targets or by_target))
    if len({source.get("field") for source, _ in traced}) > 1:
        raise fault(model, "a network that classifies more than one target is not supported")
    shares = by_level(model, [(attribute(source, "value"), value) for source, value in traced], scope)
    entity = scope.apply(model, "likeliest", *(value for _, value in traced), *ids)
    return Outcome((likeliest(model, shares, scope),), tuple(shares), shares, entity=entity)


def _traced(field: Element, value: Expression, scope: Scope) -> tuple[Element, Expression]:
    """Follows an output back to the expression that names the target, and undoes the scaling on the way."""
    source = child(field, EXPRESSIONS)
    if tag(source) not in ("FieldRef", "NormContinuous", "NormDiscrete"):
        raise fault(source, f"<{tag(source)}> in <NeuralOutput> is not supported")
    if tag(source) == "NormContinuous":
        value = normalised(source, value, scope, inverse=True)
    name = attribute(source, "field")
    if tag(source) != "NormDiscrete" and name not in scope.targets and name in scope.derived:
        return _traced(scope.derived[name], value, scope)
    return source, value


def _neurons(model: Element, scope: Scope) -> dict[str, Expression]:
    """The value of each neuron. A run of plain layers, each fed by the one before, is one `Network`."""
    values: dict[str, Expression] = {}
    inputs = within(model, "NeuralInputs", "NeuralInput")
    below = _add(inputs, [derive_number(child(each, "DerivedField"), scope) for each in inputs], values)
    run: tuple[Layer, ...] = ()
    needs: list[Expression] = []
    for layer in children(model, "NeuralLayer"):
        neurons = children(layer, "Neuron")
        edges = [
            [(_known(edge, "from", values), number(edge, "weight")) for edge in children(each, "Con")]
            for each in neurons
        ]
        sources = dict.fromkeys([*below, *(source for each in edges for source, _ in each)])
        if not neurons:
            raise fault(layer, "<NeuralLayer> needs a <Neuron>")
        scope.plan.spend(layer, len(run), len(sources) * len(neurons))
        places = {source: place for place, source in enumerate(sources)}
        weights, biases = np.zeros((len(places), len(neurons))), np.array([number(each, "bias", 0) for each in neurons])
        for place, each in enumerate(edges):
            for source, weight in each:
                weights[places[source], place] += weight
        activation = layer.get("activationFunction") or attribute(model, "activationFunction")
        if not run or len(sources) > len(below):
            run, needs = (), [values[source] for source in sources]
        if activation in ACTIVATIONS:
            run += (Layer(weights, biases, activation),)
            gives = scope.estimate(layer, Network(run), needs, len(neurons))
        else:
            threshold = number(layer, "threshold", number(model, "threshold", 0))
            fed = [values[source] for source in sources]
            run, gives = (), scope.estimate(layer, Neurons(weights, biases, activation, threshold), fed, len(neurons))
        is_last = next(layer.itersiblings("{*}NeuralLayer"), None) is None
        method = layer.get("normalizationMethod", model.get("normalizationMethod", "none") if is_last else "none")
        if method != "none":
            run, gives = (), scope.estimate(layer, Shares(method == "softmax"), gives, len(gives))
        below = _add(neurons, list(gives), values)
    return values


def _add(neurons: list[Element], gives: list[Expression], values: dict[str, Expression]) -> list[str]:
    ids = [attribute(neuron, "id") for neuron in neurons]
    for neuron, id_, value in zip(neurons, ids, gives, strict=True):
        if id_ in values:
            raise fault(neuron, f'two neurons have the id "{id_}"')
        values[id_] = value
    return ids


def _known(element: Element, key: str, values: dict[str, Expression]) -> str:
    neuron = attribute(element, key)
    if neuron not in values:
        raise fault(element, f'the layers before have no neuron "{neuron}"')
    return neuron
