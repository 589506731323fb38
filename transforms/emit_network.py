"""The last rule: the untrained network model, and the table reduced to what it needs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from mm2nn import metamodels
from mm2nn.data import Dataset
from mm2nn.ir.columns import Indices
from mm2nn.ir.expressions import Constant, Expression, Reference
from mm2nn.ir.program import Define, Program
from mm2nn.learning.network.interpreter import Interpreter
from mm2nn.learning.network.plan import NetworkCandidate
from mm2nn.learning.network.structure import Structure
from mm2nn.learning.preparation import DerivedInput, Feature
from mm2nn.metamodels import network as net
from mm2nn.transforms.search_state import NetworkFile, SearchState, Task


def emit_network(state: SearchState) -> SearchState:
    """Hands the network that was chosen to the interpreter, as a model. The fits of validation stay on arrays."""
    if (file := state.network_file) is None:
        return state

    def as_model(plan: NetworkCandidate) -> Interpreter:
        columns = [*state.inputs, *state.watched]
        model = network_model(file, state.task, plan.members, state.derived, columns, state.rows.table)
        model.output.logarithmic, model.distilled = plan.logarithmic, plan.lessons is not None
        for member in model.members:
            member.penalty = plan.penalty
        return Interpreter(model, plan.held_out, plan.keras, plan.lessons)

    return replace(
        state, plans=tuple(as_model(one) if isinstance(one, NetworkCandidate) else one for one in state.plans)
    )


def validation_keys(dataset: Dataset) -> dict[str, Indices]:
    """Each row's group and its place in time, where the model declares them."""
    return {key: values for key, values in (("group", dataset.groups), ("order", dataset.order)) if values is not None}


def reduced_table(task: Task, inputs: Sequence[str], dataset: Dataset) -> pd.DataFrame:
    """The columns that the inputs and metric come from, the derived ones among them, and the validation's keys."""
    columns, keys = _columns(task, inputs), validation_keys(dataset)
    table: dict[str, Any] = {heading: dataset.table[name] for heading, name in columns.items()}
    return pd.DataFrame(
        table | {heading: keys[key] for key, heading in _key_columns(columns, keys).items()}, copy=False
    )


def _columns(task: Task, inputs: Sequence[str]) -> dict[str, str]:
    """The variable under each heading."""
    names = [*inputs, task.metric.name]
    columns = {field.column: field.name for field in task.variables.reduced_to(names).fields}
    for name in names:
        if name not in columns.values():
            columns[_free_heading(name, columns)] = name
    return columns


def _key_columns(columns: Mapping[str, str], keys: Iterable[str]) -> dict[str, str]:
    return {key: _free_heading(key, columns) for key in keys}


def _free_heading(name: str, taken: Iterable[str]) -> str:
    return _free_heading(f"{name}_", taken) if name.lower() in map(str.lower, taken) else name


def network_model(
    file: NetworkFile,
    task: Task,
    members: Sequence[Structure],
    derived: Sequence[DerivedInput],
    inputs: Sequence[str],
    table: pd.DataFrame,
) -> net.NeuralNetworkModel:
    """An instance of network.ecore with these members, for the reduced table of these inputs."""
    keys = _key_columns(_columns(task, inputs), file.keys)
    task = replace(task, variables=task.variables.then(*(Define(one.name, one.expression) for one in derived)))
    model = metamodels.load(file.given, "network") if file.given else _new_model(file.name, task, members, table)
    model.groupColumn, model.orderColumn = keys.get("group"), keys.get("order")
    return model


def _new_model(name: str, task: Task, members: Sequence[Structure], table: pd.DataFrame) -> net.NeuralNetworkModel:
    inputs = [feature.input for member in members for feature in member.features]
    variables = _variables(task.variables.reduced_to([*inputs, task.metric.name]), task.units, table)
    for given, sign in (pair for member in members for pair in member.input_directions.items()):
        variables[given].direction = "rises" if sign > 0 else "falls"
    model = net.NeuralNetworkModel(name=name)
    model.variables.extend(variables.values())
    model.output = net.Output(variable=variables[task.metric.name])
    model.output.low, model.output.high = task.declared_range or (None, None)
    for number, member in enumerate(members, start=1):
        model.members.append(_network(member, f"m{number}.", variables, task.metric.levels))
    return model


def _variables(program: Program, units: Mapping[str, str], table: pd.DataFrame) -> dict[str, net.Variable]:
    variables = dict[str, net.Variable]()

    def tree(expression: Expression) -> net.Expression:
        if isinstance(expression, Reference):
            return net.Reference(variable=variables[expression.name])
        if isinstance(expression, Constant):
            value = expression.value
            return net.Text(value=value) if isinstance(value, str) else net.Number(value=value)
        return net.Call(function=expression.function, arguments=list(map(tree, expression.arguments)))

    for field in program.fields:
        missing = [net.Text(value=marker) for marker in field.missing]
        variables[field.name] = net.ColumnVariable(column=field.column, missing=missing)
    for step in program.steps:
        assert isinstance(step, Define)
        variables[step.name] = net.DerivedVariable(expression=tree(step.expression))
    units = {**units, **{field.name: field.unit for field in program.fields}}
    for name, variable in variables.items():
        variable.name, variable.unit = name, units.get(name) or None
        variable.kind = "category" if name in table and isinstance(table[name].dtype, pd.CategoricalDtype) else "number"
    return variables


def _network(
    structure: Structure, prefix: str, variables: Mapping[str, net.Variable], levels: Sequence[str]
) -> net.Network:
    network = net.Network()
    layers = list(_layers(structure, prefix, variables, levels))
    for depth, present in enumerate(structure.edges):
        sources, targets = [*layers[depth], net.BiasNeuron(name=f"{prefix}bias{depth}")], layers[depth + 1]
        network.neurons.extend(sources)
        for source, reached in zip(sources, present.tolist(), strict=True):
            visible = isinstance(source, net.InputNeuron) or targets is layers[-1]
            edge = net.VisibleEdge if visible else net.HiddenEdge
            ends = [target for target, there in zip(targets, reached, strict=True) if there]
            network.edges.extend([edge(source=source, target=target) for target in ends])
    network.neurons.extend(layers[-1])
    return network


def _layers(
    structure: Structure, prefix: str, variables: Mapping[str, net.Variable], levels: Sequence[str]
) -> Iterator[list[net.Neuron]]:

    def input_neuron(number: int, feature: Feature) -> net.InputNeuron:
        assert feature.role not in ("raw", "log")  # which are for other learners
        neuron = net.InputNeuron(name=f"{prefix}in{number}", variable=variables[feature.input], role=feature.role)
        neuron.level, neuron.band = feature.level or None, feature.band if feature.role in ("band", "effect") else None
        return neuron

    activations: Any = structure.activations
    yield [input_neuron(number, feature) for number, feature in enumerate(structure.features, start=1)]
    for depth, (width, activation) in enumerate(zip(structure.hidden, activations, strict=False), start=1):
        yield [net.HiddenNeuron(name=f"{prefix}h{depth}.{k + 1}", activation=activation) for k in range(width)]
    yield [
        net.OutputNeuron(name=f"{prefix}out{number}", activation=activations[-1], level=level)
        for number, level in enumerate(levels or [None], start=1)
    ]
