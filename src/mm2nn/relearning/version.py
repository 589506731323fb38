"""A new version as a whole result."""

from collections.abc import Mapping
from typing import Any, Protocol

from mm2nn.common.serialization import dumps
from mm2nn.data import Dataset
from mm2nn.pipeline.continual.checkpoint import Checkpoint
from mm2nn.pipeline.fit import Fit
from mm2nn.pipeline.grades import grade_of
from mm2nn.pipeline.intervals import Interval
from mm2nn.pipeline.safeguards import safeguarded
from mm2nn.relearning.scorecard import Marks, Scorecard
from mm2nn.relearning.verdict import key_figures, verdict
from mm2nn.reporting.rendering import PROFILER, script
from mm2nn.reporting.report import Verdict, make_result
from mm2nn.results.folder import CHECKPOINT, PROFILE
from mm2nn.results.result import Result, ResultParts, provenance
from mm2nn.results.summary import Learning, Scores, Summary, TaskScores

FIRST_SCORES = {"r2", "rmse", "macro_f1"}  # of the first build, which each version keeps


class Relearner(Protocol):
    """What differs between the analyses whose networks can learn on."""

    def read(self, memory: Checkpoint, data: str) -> Dataset:
        """The new rows that have the metric, with the memory's columns."""

    def parts(
        self, memory: Checkpoint, fitted: Fit, dataset: Dataset, common: Mapping[str, Any]
    ) -> ResultParts[Summary]:
        """The version's files and summary. `common` has the fields that are alike for all analyses."""


def result(
    kind: Relearner,
    parent: Summary,
    memory: Checkpoint,
    dataset: Dataset,
    card: Scorecard,
    learning: Learning,
    seed: int,
) -> Result:
    metric, fitted = memory.task.metric, memory.fitted
    interval = None if metric.levels else card.interval(memory.promised, memory.domain)
    if parent.analysis.scores == "rows":
        scored = (
            one.held.iloc[marks.rows] for one, marks in zip(memory.experiences, card.latest, strict=True) if marks
        )
        fitted = safeguarded(fitted, memory.kept_rows, interval, memory.rows(scored).table, card.pooled.errors)
    first = parent.learning.first_validation if parent.learning.parent else parent.validation
    learning.first_validation = first and Scores(**first.model_dump(include=FIRST_SCORES, exclude_unset=True))
    learning.promised = first.r2 if interval and first else card.promised
    learning.measure, learning.margin, learning.accepted = card.measure, card.margin, card.is_accepted
    learning.harms, learning.table = card.harms, card.table
    learning.tasks = [
        TaskScores(name=one.name, rows=one.rows, buffer=len(one.buffer), held=len(one.held), **_scores(marks, interval))
        for one, marks in zip(memory.experiences, card.latest, strict=True)
    ]
    common = provenance(parent.kind, parent.name, seed, parent.model_sha256, dataset) | {
        "context": parent.context,
        "version": card.version,
        "metric": metric.name,
        "levels": metric.levels,
        "validation": Scores(tested_on="the held-out rows of all tasks", **_scores(card.pooled, interval)),
        "learning": learning,
    }
    parts = kind.parts(memory, fitted, dataset, common)
    files, profile = {**parts.files, CHECKPOINT: dumps(memory)}, parts.files.get(PROFILE)
    profiler: dict[str, Any] = {"profile": profile, "script": script(*PROFILER)} if profile else {}
    judged = Verdict(
        _grade(card), verdict(memory, card, learning, interval), key_figures(memory, card, learning.parent)
    )
    return make_result(parts.summary, judged, files, template="learn", figures=parts.figures, **profiler)


def _grade(card: Scorecard) -> str:
    """That of the hardest task. A task with one class has no skill to measure, so its F1 stands in."""
    if not card.is_accepted:
        return "poor" if card.harms else "rough"
    skills = (
        one.confusion.skill if one.levels and one.confusion.support.max() < len(one.measured) else one.score
        for one in filter(None, card.latest)
    )
    grade = grade_of(min(skills))[0]
    return "fair" if grade == "good" and card.rises else grade


def _scores(marks: Marks | None, interval: Interval | None) -> dict[str, Any]:
    if marks is None:
        return {"tested": 0}
    if interval:
        coverage = float(interval.covers(marks.measured, marks.predicted).mean())
        return {"tested": len(marks.measured), "r2": marks.score, "rmse": marks.rmse, "coverage": coverage}
    return {"tested": len(marks.measured), **marks.confusion.scores()}
