"""`build --untrained`: the network model and the reduced table, as the rules leave them."""

from dataclasses import asdict, replace
from functools import partial

from mm2nn.analyses.predict.job import PredictJob
from mm2nn.common.errors import InputError
from mm2nn.data import write_csv
from mm2nn.learning.network.interpreter import Interpreter, read_structure
from mm2nn.metamodels import as_xmi
from mm2nn.pipeline.fit import apply_rules
from mm2nn.reporting.rendering import render
from mm2nn.results.result import Content
from mm2nn.transforms.emit_network import reduced_table


def untrained_files(job: PredictJob) -> tuple[dict[str, Content], str] | None:
    """The files, and the rules' trace as text. None unless the statement asks for a network from the rules."""
    if job.task.family != "network" or job.given or job.task.log or job.task.design:
        return None
    state = apply_rules(replace(job.task, may_be_latent=False), job.rows, job.network_file)
    if not (state.plans and isinstance(network := state.plans[-1], Interpreter)):
        raise InputError(f"no input predicts {job.task.metric.name}, so the rules give no network")
    table = reduced_table(job.task, [*state.inputs, *state.watched], job.dataset)
    hidden = read_structure(network.model.members[0]).hidden
    account = render("trace.txt", trace=list(map(asdict, state.trace)), metric=job.task.metric.name, hidden=hidden)
    return {"network.xmi": as_xmi(network.model), "data.csv": partial(write_csv, table)}, account
