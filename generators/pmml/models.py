"""A PMML model for each estimator. `head` is its mining schema, outputs and local transformations."""

from collections.abc import Sequence

from mm2nn.common.errors import InputError
from mm2nn.generators.pmml.markup import (
    array,
    document,
    element,
    escape_value,
    mining_schema,
    segmentation,
    type_attributes,
)
from mm2nn.ir.columns import Numbers
from mm2nn.ir.estimators import LEAF, Estimator, Forest, Kernel, Linear, Network, Tree

DEEPEST_TREE = 100  # a deeper one might not load again: engines read and walk trees by recursion


def print_model(estimator: Estimator, head: str, inputs: Sequence[str], targets: Sequence[str]) -> str:
    """An estimator as the PMML model of its kind."""
    match estimator:
        case Network():
            return _network(estimator, head, inputs, targets)
        case Linear():
            table = regression_table(inputs, estimator.weights.tolist(), estimator.intercept)
            return element("RegressionModel", head, table, functionName="regression")
        case Forest():
            trees = (_tree(tree, inputs) for tree in estimator.trees)
            return element("MiningModel", head, segmentation("sum", trees), functionName="regression")
        case Kernel():
            return _kernel(estimator, head, inputs)


def regression_table(
    inputs: Sequence[str], weights: Sequence[float], intercept: float, level: str | None = None
) -> str:
    """A weighted sum of fields."""
    terms = (
        element("NumericPredictor", name=name, coefficient=weight) for name, weight in zip(inputs, weights, strict=True)
    )
    return element("RegressionTable", *terms, intercept=float(intercept), targetCategory=level)


def _network(network: Network, head: str, inputs: Sequence[str], targets: Sequence[str]) -> str:
    def field(name: str) -> str:
        return element("DerivedField", element("FieldRef", field=name), **type_attributes("number"))

    below = [f"0.{place}" for place in range(1, len(inputs) + 1)]
    entries = [element("NeuralInput", field(name), id=neuron) for neuron, name in zip(below, inputs, strict=True)]
    layers = []
    for depth, layer in enumerate(network.layers, 1):
        ids = [f"{depth}.{place}" for place in range(1, len(layer.biases) + 1)]
        neurons = [
            element("Neuron", *_connections(below, weights), id=neuron, bias=bias)
            for neuron, bias, weights in zip(ids, layer.biases.tolist(), layer.weights.T, strict=True)
        ]
        layers.append(element("NeuralLayer", *neurons, activationFunction=layer.activation))
        below = ids
    exits = (
        element("NeuralOutput", field(name), outputNeuron=neuron) for neuron, name in zip(below, targets, strict=True)
    )
    return element(
        "NeuralNetwork",
        head,
        element("NeuralInputs", *entries),
        *layers,
        element("NeuralOutputs", *exits),
        functionName="regression",
        activationFunction=network.layers[0].activation,
    )


def _connections(sources: list[str], weights: Numbers) -> list[str]:
    """Absent edges are left out, but the schema wants at least one."""
    edges = [edge for edge in zip(sources, weights.tolist(), strict=True) if edge[1]] or [(sources[0], 0.0)]
    return [f'<Con from="{source}" weight="{weight!r}"/>' for source, weight in edges]


def _tree(tree: Tree, inputs: Sequence[str]) -> str:
    feature, threshold, value = tree.feature.tolist(), tree.threshold.tolist(), tree.value.tolist()
    left, right = tree.left.tolist(), tree.right.tolist()
    used = {place: escape_value(inputs[place]) for place in sorted(set(feature) - {LEAF}) or [0]}
    parts: list[str] = []

    def add(node: int, predicate: str, depth: int = 0) -> None:
        if depth > DEEPEST_TREE:
            raise InputError(f"a tree may be at most {DEEPEST_TREE} splits deep")
        if feature[node] == LEAF:
            parts.append(f'<Node score="{value[node]!r}">{predicate}</Node>')
            return
        parts.append(f"<Node>{predicate}")
        add(
            left[node],
            f'<SimplePredicate field="{used[feature[node]]}" operator="lessOrEqual" value="{threshold[node]!r}"/>',
            depth + 1,
        )
        add(right[node], "<True/>", depth + 1)
        parts.append("</Node>")

    add(0, "<True/>")
    schema = mining_schema(dict.fromkeys(inputs[place] for place in used), ())
    return element("TreeModel", schema, "".join(parts), functionName="regression")


def _kernel(kernel: Kernel, head: str, inputs: Sequence[str]) -> str:
    fields = element("VectorFields", *(element("FieldRef", field=name) for name in inputs))
    vectors = [
        element("VectorInstance", array(centre), id=number) for number, centre in enumerate(kernel.centres.tolist(), 1)
    ]
    machine = element(
        "SupportVectorMachine",
        element("SupportVectors", *(element("SupportVector", vectorId=at + 1) for at in range(len(vectors)))),
        element("Coefficients", *(element("Coefficient", value=weight) for weight in kernel.weights.tolist())),
    )
    return element(
        "SupportVectorMachineModel",
        head,
        element("RadialBasisKernelType", gamma=1),
        element("VectorDictionary", fields, *vectors),
        machine,
        functionName="regression",
    )


def clustering_model(name: str, clusters: Sequence[str], centres: Numbers, fields: Sequence[str]) -> bytes:
    """A whole PMML file that assigns a row to the nearest of these centres."""
    model = element(
        "ClusteringModel",
        mining_schema(fields, ()),
        element("Output", element("OutputField", name="cluster", **type_attributes("text"), feature="predictedValue")),
        element("ComparisonMeasure", "<squaredEuclidean/>", kind="distance"),
        *(element("ClusteringField", field=field, compareFunction="absDiff") for field in fields),
        *(
            element("Cluster", array(centre), id=cluster, name=cluster)
            for cluster, centre in zip(clusters, centres.tolist(), strict=True)
        ),
        modelName=name,
        functionName="clustering",
        modelClass="centerBased",
        numberOfClusters=len(clusters),
    )
    dictionary = element(
        "DataDictionary", *(element("DataField", name=field, **type_attributes("number")) for field in fields)
    )
    # Under the bare name, our reader would ask for the target and status of a `predict` export.
    header = element("Header", element("Application", name="mm2nn cycles"))
    return document(header, dictionary, model)
