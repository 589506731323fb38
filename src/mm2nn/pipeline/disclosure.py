"""What a model's files tell of single training rows, where its family can't do without them."""

from collections.abc import Sequence

from mm2nn.learning.forest import TrainedTrees
from mm2nn.learning.gaussian import TrainedGaussian
from mm2nn.pipeline.fit import Fit


def disclosures(fits: Sequence[Fit], rows: str) -> list[str]:
    """For the verdict on the models of one metric. `rows` names their rows, as in "batches"."""
    members = [member for fit in fits for stage in (fit, *fit.upstream) for member in stage.trained.members]
    model, advice = f"The model of {fits[0].task.metric.name}", "Share them as you would the data."
    if any(isinstance(member, TrainedGaussian) for member in members):
        return [f"{model} has a Gaussian process, so its files hold the inputs of training {rows}. {advice}"]
    if any(isinstance(member, TrainedTrees) and member.has_single_rows for member in members):
        return [f"{model} has extra trees, so its files hold the results of single training {rows}. {advice}"]
    return []
