"""A new version as a whole result."""

from collections.abc import Mapping
from typing import Any, Protocol

from mm2nn.common.serialization import dumps
from mm2nn.data import Dataset
from mm2nn.ir.columns import Mask
from mm2nn.pipeline.continual.checkpoint import Checkpoint
from mm2nn.pipeline.continual.update import STRATEGIES
from mm2nn.pipeline.fit import Fit
from mm2nn.pipeline.intervals import Interval
from mm2nn.pipeline.safeguards import add_safeguards
from mm2nn.relearning.scorecard import Scorecard, TaskPredictions
from mm2nn.relearning.verdict import grade_version, key_figures, verdict_sentences
from mm2nn.reporting.rendering import PROFILER, bundle_script
from mm2nn.reporting.report import Verdict, make_result
from mm2nn.results.folder import CHECKPOINT, PROFILE
from mm2nn.results.result import Result, ResultParts, provenance
from mm2nn.results.summary import Learning, Scores, Summary, TaskScores

FIRST_SCORES = {"r2", "rmse", "macro_f1"}  # of the first build, which each version keeps


class Relearner(Protocol):
    """What differs between the analyses whose networks can learn on."""

    @property
    def noun(self) -> str:
        """What one of its rows is to the user."""

    def load_rows(self, checkpoint: Checkpoint, data: str) -> Dataset:
        """The new rows that have the target, with the checkpoint's columns."""

    def find_flagged(self, before: Checkpoint, after: Checkpoint) -> Mask:
        """The new task's held-out rows that each of the two takes for unlike its training, as rows × versions."""

    def build_parts(
        self, checkpoint: Checkpoint, fitted: Fit | None, dataset: Dataset, common: Mapping[str, Any]
    ) -> ResultParts[Summary]:
        """The version's files and summary. `common` has the fields that are alike for all analyses."""


def build_version(
    relearner: Relearner,
    parent: Summary,
    checkpoint: Checkpoint,
    dataset: Dataset,
    card: Scorecard,
    learning: Learning,
    seed: int,
) -> Result:
    """The result of a checkpoint that has learned on. It fills in the rest of `learning` from the scorecard."""
    target, fitted = checkpoint.task.metric, None if checkpoint.is_convolutional else checkpoint.fitted
    interval = None if target.levels else card.interval(checkpoint.promised, checkpoint.domain)
    if fitted and parent.analysis.scores == "rows":
        scored = (
            one.held.iloc[predictions.rows]
            for one, predictions in zip(checkpoint.experiences, card.latest, strict=True)
            if predictions
        )
        fitted = add_safeguards(
            fitted, checkpoint.kept_rows, interval, checkpoint.rows(scored).table, card.pooled.errors
        )
    first = parent.learning.first_validation if parent.learning.tasks else parent.validation
    learning.first_validation = first and Scores(**first.model_dump(include=FIRST_SCORES, exclude_unset=True))
    learning.promised = first.r2 if interval and first else card.promised
    learning.measure, learning.margin, learning.accepted = card.measure, card.margin, card.is_accepted
    learning.harms, learning.table = card.harms, card.table
    learning.tasks = [
        TaskScores(
            name=one.name, rows=one.rows, buffer=len(one.buffer), held=len(one.held), **_scores(predictions, interval)
        )
        for one, predictions in zip(checkpoint.experiences, card.latest, strict=True)
    ]
    common = provenance(parent.kind, parent.name, seed, parent.model_sha256, dataset) | {
        "context": parent.context,
        "version": card.version,
        "metric": target.name,
        "levels": target.levels,
        "validation": Scores(tested_on="the held-out rows of all tasks", **_scores(card.pooled, interval)),
        "learning": learning,
    }
    parts = relearner.build_parts(checkpoint, fitted, dataset, common)
    files, profile = {**parts.files, CHECKPOINT: dumps(checkpoint)}, parts.files.get(PROFILE)
    profiler: dict[str, Any] = {"profile": profile, "script": bundle_script(*PROFILER)} if profile else {}
    noun = relearner.noun
    verdict = Verdict(
        grade_version(card)[0],
        list(verdict_sentences(checkpoint, card, learning, interval, noun)),
        key_figures(checkpoint, card, learning.parent, noun),
    )
    return make_result(
        parts.summary,
        verdict,
        files,
        template="learn",
        figures=parts.figures,
        noun=noun,
        strategy=STRATEGIES[learning.strategy],
        **profiler,
    )


def _scores(predictions: TaskPredictions | None, interval: Interval | None) -> dict[str, Any]:
    if predictions is None:
        return {"tested": 0}
    if interval:
        coverage = float(interval.covers(predictions.measured, predictions.predicted).mean())
        return {
            "tested": len(predictions.measured),
            "r2": predictions.score,
            "rmse": predictions.rmse,
            "coverage": coverage,
        }
    return {"tested": len(predictions.measured), **predictions.confusion.scores()}
