"""What each family of models adds to a result."""

from collections.abc import Callable
from typing import Any

from mm2nn import metamodels
from mm2nn.analyses.predict.job import PredictJob
from mm2nn.analyses.predict.report.bayes import PredictParts, add_bayes
from mm2nn.analyses.predict.report.equation import format_equations
from mm2nn.analyses.predict.report.experiment import describe_experiment, format_equation
from mm2nn.analyses.predict.report.experiment_figures import draw_experiment
from mm2nn.analyses.predict.report.figures import draw_network
from mm2nn.analyses.predict.report.spectrum import draw_spectrum
from mm2nn.analyses.predict.summary import PredictSummary
from mm2nn.learning.bayes.plan import TrainedBayes
from mm2nn.learning.experiments.plan import TrainedEffects
from mm2nn.learning.forest import TrainedTrees
from mm2nn.learning.gaussian import TrainedGaussian
from mm2nn.learning.latent.plan import TrainedLatent
from mm2nn.learning.linear import TrainedLinear
from mm2nn.learning.network.interpreter import write_back
from mm2nn.learning.network.plan import TrainedNetworks
from mm2nn.pipeline.fit import Fit
from mm2nn.results.result import ResultParts
from mm2nn.transforms.emit_network import network_model


def _add_network(job: PredictJob, fitted: Fit, trained: TrainedNetworks, parts: PredictParts) -> None:
    task = job.task
    parts.summary.hidden, parts.summary.members = list(trained.structures[0].hidden), len(trained.structures)
    parts.files["network.xmi"] = trained.xmi or _as_xmi(job, fitted, trained)
    parts.figures["network"] = draw_network(trained.structures[0], trained.networks[0], task.metric)


def _as_xmi(job: PredictJob, fitted: Fit, trained: TrainedNetworks) -> bytes:
    """For a network that learned on from an earlier one, and so came from no rules."""
    columns = [*fitted.preparation.inputs, *fitted.watched.inputs]
    model = network_model(
        job.network_file, job.task, trained.structures, fitted.preparation.derived, columns, job.dataset.table
    )
    write_back(model, trained, fitted.preparation)
    return metamodels.as_xmi(model)


def _add_linear(job: PredictJob, fitted: Fit, trained: TrainedLinear, parts: PredictParts) -> None:
    if job.task.family == "linear":
        parts.summary.equations = format_equations(trained, fitted.preparation, job.task.metric)


def _add_effects(job: PredictJob, fitted: Fit, trained: TrainedEffects, parts: PredictParts) -> None:
    effects, task = trained.effects, job.task
    parts.summary.equations = [format_equation(effects, task.metric)]
    parts.summary.experiment = describe_experiment(effects)
    order = None if job.rows.order is None else job.rows.order[job.rows.table.index.get_indexer(effects.table.index)]
    parts.figures.update(draw_experiment(effects, task.metric, task.units, order))


def _add_trees(job: PredictJob, fitted: Fit, trained: TrainedTrees, parts: PredictParts) -> None:
    parts.summary.tree_nodes += sum(len(tree.value) for tree in trained.trees)


def _add_gaussian(job: PredictJob, fitted: Fit, trained: TrainedGaussian, parts: PredictParts) -> None:
    parts.summary.inducing_points = max(trained.centres, parts.summary.inducing_points or 0)


def _add_latent(job: PredictJob, fitted: Fit, trained: TrainedLatent, parts: PredictParts) -> None:
    parts.figures["spectrum"] = draw_spectrum(trained, job.rows.table, job.task.metric)


ADDERS: dict[type, Callable[[PredictJob, Fit, Any, PredictParts], None]] = {
    TrainedNetworks: _add_network,
    TrainedLinear: _add_linear,
    TrainedEffects: _add_effects,
    TrainedTrees: _add_trees,
    TrainedGaussian: _add_gaussian,
    TrainedLatent: _add_latent,
    TrainedBayes: add_bayes,
}


def add_family_parts(job: PredictJob, fitted: Fit, summary: PredictSummary) -> PredictParts:
    """Adds to the summary what each trained member's family has to show, with its files and figures."""
    parts = ResultParts(summary)
    for trained in fitted.trained.members:
        if add := ADDERS.get(type(trained)):
            add(job, fitted, trained, parts)
    return parts
