"""Works out the summary of a prediction."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from mm2nn.analyses.predict.job import PredictJob
from mm2nn.analyses.predict.summary import PredictSummary, RemovedInput, Suspect
from mm2nn.learning.experiments.plan import TrainedEffects
from mm2nn.learning.preparation import CategoryInput, NumberInput
from mm2nn.pipeline.fit import Fit
from mm2nn.pipeline.grades import TESTED_ON
from mm2nn.pipeline.leakage import Leak
from mm2nn.pipeline.scores import Score
from mm2nn.pipeline.validation import Validation
from mm2nn.results.result import provenance
from mm2nn.results.summary import Scores, TraceLine, TrainingInput
from mm2nn.transforms.obey_directions import VERBS


def summarize(
    job: PredictJob,
    fitted: Fit,
    table: pd.DataFrame,
    validation: Validation,
    suspects: list[Suspect],
    leaks: Sequence[Leak],
) -> PredictSummary:
    """Of a prediction that learned from `table`; without the inputs' importance and what its family adds."""
    task, inputs = job.task, fitted.preparation.inputs
    return PredictSummary(
        **provenance("predict", job.folder, task.seed, job.digest, job.dataset),
        metric=task.metric.name,
        unit=task.metric.unit,
        levels=list(task.metric.levels),
        family=("linear" if isinstance(fitted.trained, TrainedEffects) else fitted.task.family) if inputs else "mean",
        inputs=list(inputs),
        hidden=[],
        time=job.dataset.query.time,
        removed=[RemovedInput(name=one.removed, rule=one.rule, reason=one.text) for one in fitted.trace if one.removed],
        validation=_scores(validation.leading, validation),
        other_validations=[_scores(one, validation) for one in validation.scores if one is not validation.leading],
        training_inputs=describe_inputs(fitted, table),
        upstream={stage.task.metric.name: list(stage.preparation.inputs) for stage in fitted.upstream},
        spectra={name: list(columns) for name, columns in fitted.spectra.items()},
        directions={name: VERBS[sign] for name, sign in task.directions.items()},
        contradicted=list(validation.dissent),
        flattened=list(validation.flattened),
        giveaways={name: leak.share for leak in leaks for name in leak.inputs},
        combinations=list(map(list, dict.fromkeys(region.named for region in fitted.cautions.regions))),
        unlearned_levels={name: list(levels) for name, levels in fitted.cautions.unlearned.items()},
        suspects=suspects,
        trace=[TraceLine(**asdict(decision)) for decision in fitted.trace],
    )


def describe_inputs(fitted: Fit, table: pd.DataFrame) -> dict[str, TrainingInput]:
    """The distribution, in these rows, of each input that scoring reads."""
    variables, read = fitted.task.variables, fitted.settings.inputs
    columns: dict[str, list[str | int]] = {field.name: [field.column] for field in variables.fields}

    def described(name: str, given: NumberInput | CategoryInput) -> TrainingInput:
        seen = TrainingInput(
            columns=columns.get(name) or [field.column for field in variables.reduced_to([name]).fields],
            unit=fitted.task.units.get(name, ""),
            gaps=given.gaps,
            only_checked=name not in read,
        )
        return _with_shares(seen, given, table[name].dropna())

    return {name: described(name, given) for name, given in fitted.checked.inputs.items()}


def _scores(score: Score, validation: Validation) -> Scores:
    last: dict[str, Any] = {}
    if repeated := validation.persistence(score):
        last = (
            {"last_value_accuracy": repeated.confusion.accuracy}
            if score.is_category
            else {"last_value_rmse": repeated.rmse}
        )
    return Scores(
        **last,
        scheme=score.scheme,
        tested_on=TESTED_ON[score.scheme],
        r2=score.r2,
        rmse=score.rmse,
        mae=score.mae,
        linear_rmse=score.linear_rmse,
        mean_rmse=score.spread,
        rows=len(score.rows),
        declined=score.declined,
        **(_class_scores(score) if score.is_category else {"coverage": validation.coverage(score)}),
    )


def _class_scores(score: Score) -> dict[str, Any]:
    return score.confusion.scores() | {
        "linear_accuracy": (score.linear.argmax(axis=1) == score.measured.argmax(axis=1)).mean(),
        "commonest_share": score.confusion.support.max() / score.confusion.support.sum(),
    }


def _with_shares(seen: TrainingInput, given: NumberInput | CategoryInput, values: "pd.Series[Any]") -> TrainingInput:
    if isinstance(given, CategoryInput):
        seen.levels = list(given.levels)
        seen.shares = values.value_counts(normalize=True).reindex(seen.levels, fill_value=0).tolist()
        return seen
    numbers = values.to_numpy() if len(values) else np.zeros(1)
    deciles = np.unique(np.quantile(numbers, np.arange(1, 10) / 10))
    counts = np.bincount(np.searchsorted(deciles, numbers), minlength=len(deciles) + 1)
    seen.low, seen.high = given.low, given.high
    seen.deciles, seen.shares = deciles.tolist(), (counts / len(numbers)).tolist()
    return seen
