"""What summary.json holds for a prediction. The printed account and the report are made from it."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from mm2nn.analyses.predict.job import PredictJob
from mm2nn.analyses.predict.report.suspects import Suspect
from mm2nn.analyses.predict.report.verdict import verdict
from mm2nn.learning.outliers import without_outliers
from mm2nn.learning.preparation import CategoryInput, NumberInput
from mm2nn.pipeline.fit import Fit
from mm2nn.pipeline.grades import TESTED_ON
from mm2nn.pipeline.leakage import Leak
from mm2nn.pipeline.scores import Score
from mm2nn.pipeline.validation import Validation
from mm2nn.results.result import heading


def summary(
    job: PredictJob, fitted: Fit, validation: Validation, suspects: Sequence[Suspect], leaks: Sequence[Leak]
) -> dict[str, Any]:
    task, inputs = job.task, fitted.preparation.inputs
    learned = without_outliers(job.rows, fitted.outliers).table
    return heading("predict", job.folder, task.seed, job.digest, job.dataset) | {
        "metric": task.metric.name,
        "unit": task.metric.unit,
        "levels": list(task.metric.levels),
        "family": task.family if inputs else "mean",
        **verdict(job, fitted, validation, leaks, sum(one.count for one in suspects)),
        "inputs": list(inputs),
        "hidden": [],
        "time": job.dataset.query.time and asdict(job.dataset.query.time),
        "removed": [{"name": one.removed, "rule": one.rule, "reason": one.text} for one in fitted.trace if one.removed],
        "validation": _figures(validation.leading, validation),
        "other_validations": [
            _figures(score, validation) for score in validation.scores if score is not validation.leading
        ],
        "training_inputs": {name: seen(given, fitted, learned) for name, given in fitted.checked.inputs.items()},
        "upstream": {stage.task.metric.name: list(stage.preparation.inputs) for stage in fitted.upstream},
        "giveaways": {name: leak.share for leak in leaks for name in leak.inputs},
        "combinations": list(map(list, dict.fromkeys(region.named for region in fitted.cautions.regions))),
        "unlearned_levels": {name: list(levels) for name, levels in fitted.cautions.unlearned.items()},
        "suspects": list(map(asdict, suspects)),
        "trace": list(map(asdict, fitted.trace)),
    }


def _figures(score: Score, validation: Validation) -> dict[str, Any]:
    own = _of_levels(score) if score.is_category else {"coverage": validation.coverage(score)}
    return own | {
        "scheme": score.scheme,
        "tested_on": TESTED_ON[score.scheme],
        "r2": score.r2,
        "rmse": score.rmse,
        "mae": score.mae,
        "linear_rmse": score.linear_rmse,
        "mean_rmse": score.spread,
        "rows": len(score.rows),
        "declined": score.declined,
    }


def _of_levels(score: Score) -> dict[str, Any]:
    found = score.confusion
    return {
        **{name: getattr(found, name) for name in ("accuracy", "balanced_accuracy", "macro_f1")},
        **{name: getattr(found, name).tolist() for name in ("precision", "recall", "f1")},
        "confusion": found.counts.tolist(),
        "linear_accuracy": float((score.linear.argmax(axis=1) == score.measured.argmax(axis=1)).mean()),
        "commonest_share": float(found.support.max() / found.support.sum()),
    }


def seen(given: NumberInput | CategoryInput, fitted: Fit, table: pd.DataFrame) -> dict[str, Any]:
    task = fitted.task
    columns = [field.column for field in task.variables.reduced_to([given.name]).fields]
    facts = {"columns": columns, "unit": task.units.get(given.name, ""), "gaps": given.gaps}
    facts["only_checked"] = given.name not in fitted.settings.inputs
    values = table[given.name].dropna()
    if isinstance(given, CategoryInput):
        shares = values.value_counts(normalize=True).reindex(list(given.levels), fill_value=0)
        return {**facts, "levels": list(given.levels), "shares": shares.tolist()}
    # A share is that of the values above one decile and up to the next.
    numbers = values.to_numpy() if len(values) else np.zeros(1)
    deciles = np.unique(np.quantile(numbers, np.arange(1, 10) / 10))
    counts = np.bincount(np.searchsorted(deciles, numbers), minlength=len(deciles) + 1)
    spread = {"deciles": deciles.tolist(), "shares": (counts / len(numbers)).tolist()}
    return {**facts, "low": given.low, "high": given.high, **spread}
