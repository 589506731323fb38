"""`export --weights`: a result made again as one small network, and validated like the first."""

from dataclasses import dataclass
from pathlib import Path

from mm2nn.building.archive import Archive
from mm2nn.common.errors import InputError
from mm2nn.common.text import amount, counted
from mm2nn.ir.estimators import Estimator, Forest, Kernel, Linear
from mm2nn.ir.program import Estimate
from mm2nn.results import store
from mm2nn.results.summary import Scores, Summary
from mm2nn.scoring import load


@dataclass(frozen=True)
class Shrunk:
    """The folder of the small result. Both validations are on the same rows."""

    folder: Path
    weights: int
    validation: Scores
    before: Scores
    account: str


def shrink(folder: Path | str, weights: int) -> Shrunk:
    """Writes a result with at most so many weights beside this one, as NAME-WEIGHTS. One that has no more stays."""
    folder = Path(folder).resolve()
    summary = Summary.read(folder)
    if not (summary.metric and summary.validation and summary.analysis.scores == "rows"):
        raise InputError(f"only a result of `predict` can be shrunk, and {folder} is one of `{summary.kind}`")
    if (had := count_weights(folder)) <= weights:
        account = f"The model has only {counted(had, 'weight')}, so it stays as it is."
        return Shrunk(folder, had, summary.validation, summary.validation, account)
    if not (archive := Archive.read(folder, summary)):
        raise InputError(f"{folder} does not keep its model and rows, which shrinking needs; build it again")
    analysis, small = summary.analysis, folder.with_name(f"{folder.name}-{weights}")
    store.claim(small)
    result = analysis.train(analysis.within_weights(archive.job(analysis, summary.seed), weights, small.name))
    result.summary.context = summary.context
    with store.on_trial(result) as trial:
        if (has := count_weights(trial)) > weights:
            raise InputError(f"the smallest network for these inputs has {has:,} weights; allow that, or fewer inputs")
    store.write(small, result.summary.to_json(), result.files)

    tests = [result.summary.validation, *getattr(result.summary, "other_validations", ())]
    now = next((one for one in tests if one and one.scheme == summary.validation.scheme), tests[0])
    assert now
    account = (
        f"{small} has {counted(has, 'weight')} in place of {had:,}. {_loss(now, summary.validation, summary.unit)}"
    )
    return Shrunk(small, has, now, summary.validation, account)


def count_weights(folder: Path) -> int:
    """The learned numbers of a result's estimators: weights and biases, trees' nodes, or a kernel's points."""
    steps = load(folder).predictor.program.steps
    return sum(_size(step.estimator) for step in steps if isinstance(step, Estimate))


def _size(estimator: Estimator) -> int:
    if isinstance(estimator, Linear):
        return estimator.weights.size + 1
    if isinstance(estimator, Forest):
        return sum(len(tree.value) for tree in estimator.trees)
    if isinstance(estimator, Kernel):
        return estimator.centres.size + estimator.weights.size
    return sum(layer.weights.size + layer.biases.size for layer in estimator.layers)


def _loss(now: Scores, before: Scores, unit: str) -> str:
    if now.rmse is None or before.rmse is None:
        return f"On {now.tested_on} it gets {now.accuracy:.1%} right, against {before.accuracy:.1%}."
    change = f" ({now.rmse / before.rmse - 1:+.0%})" if before.rmse else ""
    errors = f"{amount(now.rmse, unit)}, against {amount(before.rmse, unit)}"
    return f"On {now.tested_on} its typical error is {errors}{change}."
