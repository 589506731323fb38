"""The models that are sums of weighted inputs: regression, support vectors, neural networks and cluster centres."""

import math
from itertools import pairwise

import numpy as np

from mm2nn.formats.pmml.dialect import EXPRESSIONS, MEASURES
from mm2nn.formats.pmml.estimators import CentreDistances, NeuralLayer, Normalization
from mm2nn.formats.pmml.functions import call
from mm2nn.formats.pmml.markup import Element, attribute, child, children, fault, number, reals, tag, within
from mm2nn.formats.pmml.scope import ModelResults, Scope
from mm2nn.formats.pmml.transformations import compile_norm, derive_number
from mm2nn.formats.pmml.values import by_level, cast, fill_gaps, indicator, likeliest
from mm2nn.ir.estimators import ACTIVATIONS, Kernel, Layer, Linear, Network
from mm2nn.ir.expressions import Constant, Expression


def compile_regression(model: Element, scope: Scope) -> ModelResults:
    """A `RegressionModel`, of a number or of classes."""
    method = model.get("normalizationMethod", "none")
    if attribute(model, "functionName") == "regression":
        return ModelResults((_apply_link(model, method, _table(child(model, "RegressionTable"), scope), scope),))
    tables = children(model, "RegressionTable")
    if not tables:
        raise fault(model, "<RegressionModel> needs a <RegressionTable>")
    texts, scores = [attribute(table, "targetCategory") for table in tables], [_table(each, scope) for each in tables]
    if scope.builder.own:
        return ModelResults((scope.apply(model, "likeliest", *scores, *texts),), tuple(texts))
    probabilities = by_level(model, list(zip(texts, _probabilities(model, method, scores, scope), strict=True)), scope)
    return ModelResults((likeliest(model, probabilities, scope),), tuple(probabilities), probabilities)


def _probabilities(model: Element, method: str, scores: list[Expression], scope: Scope) -> list[Expression]:
    target = scope.builder.dictionary.get(scope.targets[0]) if scope.targets else None
    if method in ("softmax", "simplemax"):
        return list(scope.estimate(model, Normalization(method == "softmax"), scores, len(scores)))
    linked = [_apply_link(model, method, score, scope) for score in scores]
    if len(scores) == 2:
        first = scope.apply(model, "min", scope.apply(model, "max", linked[0], 0), 1)
        first = scope.apply(model, "if", call("not", call("isMissing", scores[1])), first)
        return [first, scope.apply(model, "-", 1, first)]
    if target is not None and target.get("optype") == "ordinal":
        return [
            scope.apply(model, "-", high, low) for low, high in pairwise([Constant(0.0), *linked[:-1], Constant(1.0)])
        ]
    if method == "none":
        return [*linked[:-1], *scope.estimate(model, Linear(-np.ones(len(scores) - 1), 1.0), linked[:-1])]
    return list(scope.estimate(model, Normalization(False), linked, len(scores)))


def _apply_link(model: Element, method: str, score: Expression, scope: Scope) -> Expression:
    def double_exponential(exponent: Expression) -> Expression:
        return call("exp", call("*", -1, call("exp", call("min", exponent, 700))))

    links = {
        "none": score,
        "logit": call("logistic", score),
        "softmax": call("logistic", score),
        "exp": call("exp", score),
        "probit": call("stdNormalCDF", score),
        "cloglog": call("-", 1, double_exponential(score)),
        "loglog": double_exponential(call("*", -1, score)),
        "cauchit": call("+", 0.5, call("/", call("atan", score), math.pi)),
    }
    if method not in links:
        raise fault(model, f'normalizationMethod="{method}" is not supported for this kind of model')
    return scope.define(model, links[method])


def _table(table: Element, scope: Scope) -> Expression:
    terms = children(table, "NumericPredictor CategoricalPredictor PredictorTerm")
    linear = Linear(np.array([number(term, "coefficient") for term in terms]), number(table, "intercept"))
    return scope.estimate(table, linear, [_term(term, scope) for term in terms])[0]


def _term(term: Element, scope: Scope) -> Expression:
    if tag(term) == "PredictorTerm":
        product: Expression = Constant(1.0)
        for each in children(term, "FieldRef"):
            factor = fill_gaps(each, scope.find(each, attribute(each, "field")), "mapMissingTo", scope)
            product = scope.apply(each, "*", product, cast(each, factor, "double", scope))
        return product
    value = scope.find(term, attribute(term, "name"))
    if tag(term) == "CategoricalPredictor":
        return scope.apply(term, "firstPresent", indicator(term, value, scope), 0)
    value = value if scope.type(value) == "number" else cast(term, value, "double", scope)
    if (exponent := number(term, "exponent", 1)) % 1:
        raise fault(term, f'exponent="{term.get("exponent")}" is not a whole number')
    return value if exponent == 1 else scope.apply(term, "pow", value, exponent)


def compile_kernel(model: Element, scope: Scope) -> ModelResults:
    """A `SupportVectorMachineModel`, for regression with an RBF kernel."""
    child(model, "RadialBasisKernelType")
    dictionary, machine = child(model, "VectorDictionary"), child(model, "SupportVectorMachine")
    needs = [scope.find(each, attribute(each, "field")) for each in within(dictionary, "VectorFields", "FieldRef")]
    vectors = {
        attribute(each, "id"): reals(child(each, "Array"), len(needs))
        for each in children(dictionary, "VectorInstance")
    }
    chosen = [attribute(each, "vectorId") for each in within(machine, "SupportVectors", "SupportVector")]
    weights = [number(each, "value", 0) for each in within(machine, "Coefficients", "Coefficient")]
    if not len(weights) == len(chosen) == len(vectors.keys() & chosen):
        raise fault(machine, "each support vector needs its own <VectorInstance> and <Coefficient>")
    centres = np.array([vectors[each] for each in chosen]).reshape(len(chosen), len(needs))
    return ModelResults(scope.estimate(model, Kernel(centres, np.array(weights)), needs))


def compile_network(model: Element, scope: Scope) -> ModelResults:
    """A `NeuralNetwork`."""
    neurons = _neurons(model, scope)
    outputs = within(model, "NeuralOutputs", "NeuralOutput")
    if not outputs:
        raise fault(model, "the network needs a <NeuralOutput>")
    ids = [_neuron_id(output, "outputNeuron", neurons) for output in outputs]
    traced = [
        _trace_output(child(output, "DerivedField"), neurons[id_], scope)
        for output, id_ in zip(outputs, ids, strict=True)
    ]
    if attribute(model, "functionName") == "regression":
        by_target = {attribute(source, "field"): value for source, value in traced if tag(source) != "NormDiscrete"}
        if len(by_target) != len(outputs) or (scope.targets and set(by_target) != set(scope.targets)):
            raise fault(model, "the network needs one <NeuralOutput> for each target")
        return ModelResults(tuple(by_target[target] for target in scope.targets or by_target))
    if len({source.get("field") for source, _ in traced}) > 1:
        raise fault(model, "a network that classifies more than one target is not supported")
    shares = by_level(model, [(attribute(source, "value"), value) for source, value in traced], scope)
    entity = scope.apply(model, "likeliest", *(value for _, value in traced), *ids)
    return ModelResults((likeliest(model, shares, scope),), tuple(shares), shares, entity=entity)


def _trace_output(field: Element, value: Expression, scope: Scope) -> tuple[Element, Expression]:
    """Follows an output back to the expression that names the target, and undoes the scaling on the way."""
    source = child(field, EXPRESSIONS)
    if tag(source) not in ("FieldRef", "NormContinuous", "NormDiscrete"):
        raise fault(source, f"<{tag(source)}> in <NeuralOutput> is not supported")
    if tag(source) == "NormContinuous":
        value = compile_norm(source, value, scope, inverse=True)
    name = attribute(source, "field")
    if tag(source) != "NormDiscrete" and name not in scope.targets and name in scope.derived:
        return _trace_output(scope.derived[name], value, scope)
    return source, value


def _neurons(model: Element, scope: Scope) -> dict[str, Expression]:
    """The value of each neuron. A run of plain layers, each fed by the one before, is one `Network`."""
    values: dict[str, Expression] = {}
    inputs = within(model, "NeuralInputs", "NeuralInput")
    below = _add_neurons(inputs, [derive_number(child(each, "DerivedField"), scope) for each in inputs], values)
    run: tuple[Layer, ...] = ()
    needs: list[Expression] = []
    for layer in children(model, "NeuralLayer"):
        neurons = children(layer, "Neuron")
        edges = [
            [(_neuron_id(edge, "from", values), number(edge, "weight")) for edge in children(each, "Con")]
            for each in neurons
        ]
        sources = dict.fromkeys([*below, *(source for each in edges for source, _ in each)])
        if not neurons:
            raise fault(layer, "<NeuralLayer> needs a <Neuron>")
        scope.builder.spend(layer, len(run), len(sources) * len(neurons))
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
            run, gives = (
                (),
                scope.estimate(layer, NeuralLayer(weights, biases, activation, threshold), fed, len(neurons)),
            )
        is_last = next(layer.itersiblings("{*}NeuralLayer"), None) is None
        method = layer.get("normalizationMethod", model.get("normalizationMethod", "none") if is_last else "none")
        if method != "none":
            run, gives = (), scope.estimate(layer, Normalization(method == "softmax"), gives, len(gives))
        below = _add_neurons(neurons, list(gives), values)
    return values


def _add_neurons(neurons: list[Element], gives: list[Expression], values: dict[str, Expression]) -> list[str]:
    ids = [attribute(neuron, "id") for neuron in neurons]
    for neuron, id_, value in zip(neurons, ids, gives, strict=True):
        if id_ in values:
            raise fault(neuron, f'two neurons have the id "{id_}"')
        values[id_] = value
    return ids


def _neuron_id(element: Element, key: str, values: dict[str, Expression]) -> str:
    neuron = attribute(element, key)
    if neuron not in values:
        raise fault(element, f'the layers before have no neuron "{neuron}"')
    return neuron


def compile_clustering(model: Element, scope: Scope) -> ModelResults:
    """A `ClusteringModel` in which each cluster has a centre."""
    comparison, clusters = child(model, "ComparisonMeasure"), children(model, "Cluster")
    fields = [each for each in children(model, "ClusteringField") if each.get("isCenterField") != "false"]
    ids = tuple(cluster.get("id", str(place + 1)) for place, cluster in enumerate(clusters))
    if not fields or not ids or len(set(ids)) < len(ids):
        raise fault(model, "the model needs a <ClusteringField>, and each <Cluster> an id of its own")
    measure = child(comparison, MEASURES)
    powers = {"euclidean": 2.0, "squaredEuclidean": 2.0, "cityBlock": 1.0, "chebychev": None}
    power = powers[tag(measure)] if tag(measure) in powers else number(measure, "p-parameter")
    if power is not None and power <= 0:
        raise fault(measure, "p-parameter must be above 0")
    functions = tuple(each.get("compareFunction", comparison.get("compareFunction", "absDiff")) for each in fields)
    scales = [
        number(each, "similarityScale", None if of == "gaussSim" else 1)
        for each, of in zip(fields, functions, strict=True)
    ]
    gap_weights = [reals(array, len(fields)) for array in within(model, "MissingValueWeights", "Array")]
    distances = CentreDistances(
        np.array([reals(child(cluster, "Array"), len(fields)) for cluster in clusters]),
        functions,
        np.array(scales),
        np.array([number(each, "fieldWeight", 1) for each in fields]),
        np.array(gap_weights[0]) if gap_weights else np.ones(len(fields)),
        power,
        1 / power if power and tag(measure) != "squaredEuclidean" else 1,
    )
    needs = [scope.find(each, attribute(each, "field")) for each in fields]
    affinities = dict(zip(ids, scope.estimate(model, distances, needs, len(ids)), strict=True))
    sign = -1 if attribute(comparison, "kind") == "distance" else 1
    nearest = likeliest(model, {id_: scope.apply(model, "*", each, sign) for id_, each in affinities.items()}, scope)
    labels = {id_: cluster.get("name", id_) for id_, cluster in zip(ids, clusters, strict=True)}
    return ModelResults((nearest,), ids, affinities=affinities, entity=nearest, labels=labels)
