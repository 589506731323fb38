"""PMML's BayesianNetworkModel. Its fields are the model's variables, and a number enters through its bands."""

from importlib.metadata import version
from itertools import product

from mm2nn.generators.pmml.markup import document, element, extensions, type_attributes
from mm2nn.ir.bayes_net import BayesNet, BayesNode


def render(net: BayesNet) -> bytes:
    """The network as a PMML file."""
    *inputs, metric = net.nodes.values()
    banded = [node for node in inputs if not node.levels]
    fields = {name: name for name in net.nodes} | {node.name: f"{node.name}.band" for node in banded}
    model = element(
        "BayesianNetworkModel",
        element(
            "MiningSchema", *map(_mining_field, inputs), element("MiningField", name=metric.name, usageType="target")
        ),
        element("LocalTransformations", *(_bands(node, fields[node.name]) for node in banded)),
        element("BayesianNetworkNodes", *(_node(net, name, fields) for name in net.nodes)),
        modelName=metric.name,
        functionName="classification",
        inferenceMethod="Exact",
    )
    return document(
        element("Header", element("Application", name="mm2nn", version=version("mm2nn"))),
        element("DataDictionary", *(_data_field(node, node in banded) for node in net.nodes.values())),
        model,
    )


def _data_field(node: BayesNode, is_number: bool) -> str:
    values = [] if is_number else [element("Value", value=state) for state in node.states]
    facts = extensions({"unit": node.unit, "process": node.process})
    return element("DataField", facts, *values, name=node.name, **type_attributes("number" if is_number else "text"))


def _mining_field(node: BayesNode) -> str:
    return element(
        "MiningField",
        name=node.name,
        missingValueReplacement=node.states[-1] if node.levels and node.gaps else None,
        invalidValueTreatment="asValue" if node.rare else None,
        invalidValueReplacement=node.states[len(node.levels)] if node.rare else None,
    )


def _bands(node: BayesNode, field: str) -> str:
    bins = (
        element(
            "DiscretizeBin", element("Interval", closure="openClosed", leftMargin=low, rightMargin=high), binValue=state
        )
        for state, low, high in zip(node.states, (None, *node.cuts), (*node.cuts, None), strict=False)
    )
    content = element(
        "Discretize",
        *(bins if node.cuts else ()),
        field=node.name,
        mapMissingTo=node.states[-1] if node.gaps else None,
        defaultValue=None if node.cuts else node.states[0],
    )
    return element("DerivedField", content, name=field, **type_attributes("text"))


def _node(net: BayesNet, name: str, fields: dict[str, str]) -> str:
    states, parents = net.nodes[name].states, net.parents[name]
    conditions = [
        [element("ParentValue", parent=fields[parent], value=state) for state in net.nodes[parent].states]
        for parent in parents
    ]
    parts = []
    for cell, row in zip(product(*conditions), net.tables[name].reshape(-1, len(states)).tolist(), strict=True):
        chances = [
            element("ValueProbability", value=state, probability=p) for state, p in zip(states, row, strict=True)
        ]
        parts += [element("DiscreteConditionalProbability", *cell, *chances)] if parents else chances
    return element("DiscreteNode", *parts, name=fields[name])
