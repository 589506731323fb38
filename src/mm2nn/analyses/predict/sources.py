"""A prediction job comes from a `predict` statement, or from a network model that is trained as it stands."""

from dataclasses import replace
from hashlib import sha256
from pathlib import Path

from pyecore.ecore import EObject

from mm2nn import data, metamodels
from mm2nn.analyses.predict.job import PredictJob, prepared
from mm2nn.analyses.predict.places import places
from mm2nn.core.faults import InputError
from mm2nn.core.predictor import Metric
from mm2nn.core.program import Program
from mm2nn.data.headers import name_key
from mm2nn.language import CheckedModel, candidate_inputs, declared_variables, folder
from mm2nn.learning.network.constraints import network_faults
from mm2nn.learning.network.interpreter import output_levels, read_structure, read_variables
from mm2nn.learning.network.keras_trainer import require_keras
from mm2nn.transforms.draft import Task

NETWORK_NAMESPACE = b"urn:mm2nn:network"


def from_statement(model: CheckedModel, statement: EObject, seed: int) -> PredictJob:
    if statement.trainer == "keras":
        require_keras()
    dataset = model.datasets[folder(statement)]
    variables, inputs = dataset.query.variables, tuple(variable.name for variable in candidate_inputs(statement))
    used = {name_key(field.column) for field in variables.reduced_to([*inputs, statement.metric.name]).fields}
    task = Task(
        _metric(statement.metric, variables),
        variables,
        inputs,
        units={variable.name: variable.unit for variable in declared_variables(model.root)},
        places=places(statement),
        unused_columns=tuple(dict.fromkeys(name for name in dataset.columns if name and name_key(name) not in used)),
        keep=tuple(variable.name for variable in statement.keep),
        family=statement.family,
        hidden="vote" if statement.vote else tuple(statement.hidden) or None,
        trainer=statement.trainer or "",
        budget=statement.budgetSeconds,
        seed=seed,
    )
    return prepared(folder(statement), task, dataset, model.root, model.digest)


def is_network_model(path: Path) -> bool:
    if path.suffix.lower() != ".xmi" or not path.is_file():
        return False
    with path.open("rb") as file:
        return NETWORK_NAMESPACE in file.read(65_536)


def from_network_model(path: Path, table: Path | None, seed: int) -> PredictJob:
    model = metamodels.load(path, "network")
    if faults := network_faults(model):
        raise InputError(*(f"{path}: {fault}" for fault in faults))
    if table is None:
        raise InputError(f"{path} needs rows to train on: add --data, such as the data.csv that was built with it")

    members = tuple(map(read_structure, model.members))
    inputs = tuple(dict.fromkeys(feature.input for member in members for feature in member.features))
    variables = read_variables(model).reduced_to([*inputs, model.output.variable.name])
    group_by = (model.groupColumn,) if model.groupColumn else ()
    dataset = data.load(data.Query(str(table), variables, group_by=group_by, order_by=model.orderColumn))
    task = Task(
        replace(_metric(model.output.variable, variables), levels=output_levels(model.members[0])),
        variables,
        inputs,
        units={variable.name: variable.unit or "" for variable in model.variables},
        members=members,
        logarithmic=model.output.logarithmic,
        seed=seed,
    )
    return prepared(model.name, task, dataset, model, sha256(path.read_bytes()).hexdigest())


def _metric(variable: EObject, variables: Program) -> Metric:
    columns = {field.name: field.column for field in variables.fields}
    return Metric(variable.name, columns.get(variable.name, variable.name), variable.unit or "")
