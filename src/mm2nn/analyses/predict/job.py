"""A prediction that is ready to be trained, from a statement or from a network model."""

from dataclasses import dataclass, replace
from pathlib import Path

from mm2nn import data, metamodels
from mm2nn.common.errors import InputError
from mm2nn.common.files import digest_of
from mm2nn.language import CheckedModel, folder
from mm2nn.language.lines import Line
from mm2nn.learning.network.constraints import network_faults
from mm2nn.learning.network.interpreter import output_levels, read_structure, read_variables
from mm2nn.metamodels import manufacturing as mfg
from mm2nn.metamodels import network as net
from mm2nn.pipeline.problem import Problem, make_problem
from mm2nn.pipeline.tasks import metric_of, task_for
from mm2nn.transforms.emit_network import validation_keys
from mm2nn.transforms.search_state import NetworkFile, Task

NETWORK_NAMESPACE = b"urn:mm2nn:network"


@dataclass(frozen=True, eq=False)
class PredictJob(Problem):
    """A prediction problem, and what asked for it."""

    folder: str
    model: mfg.ManufacturingModel | net.NeuralNetworkModel  # the manufacturing or network model that asked for this
    digest: str
    given: Path | None = None  # the file of that network model

    @property
    def network_file(self) -> NetworkFile:
        return NetworkFile(self.folder, tuple(validation_keys(self.dataset)), self.given)


def prepare_job(model: CheckedModel, statement: mfg.Predict, seed: int) -> PredictJob:
    """The task of a `predict` statement, with those upstream of it, on its data."""
    name = folder(statement)
    task = task_for(statement.metric, Line(statement, whole=False), model.datasets[name], seed)
    return PredictJob(
        **vars(make_problem(task, model.datasets[name])), folder=name, model=model.root, digest=model.digest
    )


def within_weights(job: PredictJob, weights: int, folder: str) -> PredictJob:
    """The stages of a line share the weights evenly."""
    if job.task.log or job.task.design:
        raise InputError(f"{'a soft sensor' if job.task.log else 'the surface of an experiment'} can't be shrunk")
    share = weights // (1 + len(job.task.upstream))
    last, *upstream = (
        replace(task, family="network", hidden=None, may_be_latent=False, most_weights=share)
        for task in (job.task, *job.task.upstream)
    )
    return replace(job, task=replace(last, upstream=tuple(upstream)), folder=folder)


def is_network_model(path: Path) -> bool:
    """Whether this file is an instance of network.ecore."""
    if path.suffix.lower() != ".xmi" or not path.is_file():
        return False
    with path.open("rb") as file:
        return NETWORK_NAMESPACE in file.read(65_536)


def prepare_network_job(path: Path, table: str | None, seed: int) -> PredictJob:
    """The job of training a network model as it stands, on this table."""
    model = metamodels.load(path, "network")
    if not isinstance(model, net.NeuralNetworkModel):
        raise InputError(
            f"{path} describes a convolutional network; to train one, build the model file with `classify`"
        )
    if faults := network_faults(model):
        raise InputError(*(f"{path}: {fault}" for fault in faults))
    if table is None:
        raise InputError(f"{path} needs rows to train on: add --data, such as the data.csv that was built with it")

    members = tuple(map(read_structure, model.members))
    inputs = tuple(dict.fromkeys(feature.input for member in members for feature in member.features))
    variables = read_variables(model).reduced_to([*inputs, model.output.variable.name])
    group_by = (model.groupColumn,) if model.groupColumn else ()
    dataset = data.load(data.Query(table, variables, group_by=group_by, order_by=model.orderColumn))
    low, high = model.output.low, model.output.high
    task = Task(
        replace(metric_of(model.output.variable, variables), levels=output_levels(model.members[0])),
        variables,
        inputs,
        units={variable.name: variable.unit or "" for variable in model.variables},
        ranges={} if low is None or high is None else {model.output.variable.name: (low, high)},
        members=members,
        directions={name: sign for member in members for name, sign in member.input_directions.items()},
        logarithmic=model.output.logarithmic,
        penalty=model.members[0].penalty,
        is_distilled=model.distilled,
        seed=seed,
    )
    return PredictJob(
        **vars(make_problem(task, dataset)),
        folder=model.name,
        model=model,
        digest=digest_of(path),
        given=path.resolve(),
    )
