"""The part of `predict` in the knowledge base: the fingerprint of its data, and jobs that reuse a stored result."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mm2nn.analyses.predict.job import PredictJob
from mm2nn.analyses.predict.statement import UNDIRECTED_FAMILIES
from mm2nn.analyses.predict.summary import PredictSummary
from mm2nn.data import Dataset
from mm2nn.data.lots import preceded_by
from mm2nn.data.splits import Split
from mm2nn.language import CheckedModel, folder
from mm2nn.metamodels import manufacturing as mfg
from mm2nn.pipeline.continual.checkpoint import Checkpoint
from mm2nn.pipeline.continual.warm_start import Comparison, NotReusable, WarmStart
from mm2nn.pipeline.problem import make_problem
from mm2nn.results.folder import CHECKPOINT
from mm2nn.signals.fingerprints import commonest, middle_and_spread, of_table
from mm2nn.transforms.obey_directions import input_directions
from mm2nn.transforms.search_state import Task


@dataclass(frozen=True)
class PredictReuser:
    """Turns a job into one that starts from a stored model's weights or choices."""

    job: PredictJob

    @property
    def is_open(self) -> bool:
        task = self.job.task
        return task.family == "network" and not (
            isinstance(task.hidden, tuple) or task.trainer or task.log or task.terms
        )

    @property
    def digest(self) -> str:
        return self.job.dataset.digest

    @property
    def table(self) -> pd.DataFrame:
        return self.job.rows.table

    def like(self, stored: Path) -> "PredictReuser":
        return self

    def with_start(self, start: WarmStart, summary: PredictSummary) -> PredictJob | None:
        task = self.job.task
        fits = not task.upstream and set(start.memory.preparation.inputs) <= set(task.inputs)
        fits = fits and _obeys_alike(start, task)
        return replace(self.job, task=replace(task, start=start, design=None)) if fits else None

    def with_pipeline(self, summary: PredictSummary, search: bool) -> PredictJob:
        """`best` races the families, each with a search of its settings."""
        task = self.job.task
        if summary.family == "mean":
            raise NotReusable("it found no input that helps")
        if task.design:
            raise NotReusable("a designed experiment can take only a network's weights")
        if summary.soft_sensor:
            raise NotReusable("it is a soft sensor")
        if bool(summary.levels) != bool(task.metric.levels):
            raise NotReusable("only one of the two predicts a category")
        if task.directions and summary.family in UNDIRECTED_FAMILIES and not search:
            raise NotReusable(f"{summary.family} can't obey `rises with` and `falls with`")
        task = task.keeping((name for name in task.inputs if name in summary.inputs), "the reused model")
        return replace(self.job, task=replace(task, family="best" if search else summary.family))

    def with_earlier_rows(self, job: PredictJob, earlier: Dataset) -> PredictJob | None:
        """The folds still test the same rows, which are the job's own."""
        if (both := preceded_by(earlier, job.dataset)) is None:
            return None
        task = replace(job.task, metric=replace(job.task.metric, levels=()), may_be_design=False)
        whole = make_problem(task, both, validated=False)
        stored = np.arange(len(whole.rows) - len(job.rows))
        schemes = {
            scheme: [Split(np.append(stored, len(stored) + one.train), len(stored) + one.test) for one in splits]
            for scheme, splits in job.schemes.items()
        }
        return replace(job, task=whole.task, dataset=whole.dataset, rows=whole.rows, schemes=schemes)

    def figures(self, reused: PredictSummary, scratch: PredictSummary) -> Comparison:
        measure, scheme = "macro_f1" if scratch.levels else "rmse", next(iter(self.job.schemes))
        ours, theirs = (
            getattr({one.scheme: one for one in (summary.validation, *summary.other_validations)}[scheme], measure)
            for summary in (reused, scratch)
        )
        return Comparison(measure, ours, theirs, sum(len(one.test) for one in self.job.schemes[scheme]), "row")


def _obeys_alike(start: WarmStart, task: Task) -> bool:
    """Whether the stored network has the directions that the task asks for, and no others."""
    needed = input_directions(task, start.memory.preparation.inputs)
    stored = start.memory.members[0].structure.input_directions
    return stored == {name: direction for name, direction in needed.items() if direction}


def fingerprint_data(model: CheckedModel, statement: mfg.Predict) -> dict[str, Any]:
    """The distribution of each column, in the rows that have the target."""
    table = model.datasets[folder(statement)].table
    return of_table(table[table[statement.metric.name].notna()])


def fingerprint_result(result: Path) -> dict[str, Any]:
    """The same for the rows that a result was trained on, from its summary and checkpoint."""
    summary = PredictSummary.read(result)
    found: dict[str, Any] = {"numbers": {}, "levels": {}}
    if CHECKPOINT in summary.files:
        found = of_table(Checkpoint.read((result / CHECKPOINT).read_bytes()).kept_rows.table[[summary.metric]])
    for name, seen in summary.training_inputs.items():
        if seen.low is None:
            found["levels"][name] = commonest(dict(zip(seen.levels, seen.shares, strict=True)))
        else:
            found["numbers"][name] = middle_and_spread(np.array(seen.deciles))
    return found
