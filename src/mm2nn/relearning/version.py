"""A new version as a whole result."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, Protocol

from mm2nn.analyses.registry import analyses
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
from mm2nn.reporting.report import reported, verdict_facts
from mm2nn.results.result import Result, ResultParts, heading
from mm2nn.results.summary import CHECKPOINT


class Relearner(Protocol):
    """What differs between the analyses whose networks can learn on."""

    def read(self, memory: Checkpoint, data: str) -> Dataset:
        """The new rows that have the metric, with the memory's columns."""

    def parts(self, memory: Checkpoint, fitted: Fit, dataset: Dataset) -> ResultParts:
        """The version's files, and its summary apart from the scores."""


def result(
    kind: Relearner,
    parent: Mapping[str, Any],
    memory: Checkpoint,
    dataset: Dataset,
    card: Scorecard,
    how: Mapping[str, Any],
    seed: int,
) -> Result:
    metric, fitted = memory.task.metric, memory.fitted
    interval = None if metric.levels else card.interval(memory.promised, memory.domain)
    if analyses()[parent["kind"]].scores == "rows":
        scored = (
            one.held.iloc[marks.rows] for one, marks in zip(memory.experiences, card.latest, strict=True) if marks
        )
        fitted = safeguarded(fitted, memory.kept_rows, interval, memory.rows(scored).table, card.pooled.errors)
    first = parent["learning"].get("first_validation") if "learning" in parent else parent.get("validation")
    how = {
        **how,
        "first_validation": first and {name: first[name] for name in ("r2", "rmse", "macro_f1") if name in first},
    }
    parts = kind.parts(memory, fitted, dataset)
    tasks = [
        {"name": one.name, "rows": one.rows, "buffer": len(one.buffer), "held": len(one.held)}
        | _figures(marks, interval)
        for one, marks in zip(memory.experiences, card.latest, strict=True)
    ]
    facts = {
        **parts.facts,
        **heading(parent["kind"], parent["name"], seed, parent["model_sha256"], dataset),
        "context": parent.get("context"),
        "version": card.version,
        "metric": metric.name,
        "levels": list(metric.levels),
        **verdict_facts(_grade(card), verdict(memory, card, how, interval), key_figures(memory, card, how["parent"])),
        "validation": _figures(card.pooled, interval) | {"tested_on": "the held-out rows of all tasks"},
        "learning": {
            **how,
            "measure": card.measure,
            "margin": card.margin,
            "accepted": card.is_accepted,
            "harms": list(map(asdict, card.harms)),
            "promised": (first or {}).get("r2", card.promised) if interval else card.promised,
            "tasks": tasks,
            "table": card.table,
        },
    }
    files, profile = {**parts.files, CHECKPOINT: dumps(memory)}, parts.files.get("profiler.json")
    profiler: dict[str, Any] = {"profile": profile, "script": script(*PROFILER)} if profile else {}
    return reported(facts, files, "learn", unit=metric.unit, figures=parts.figures, **profiler)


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


def _figures(marks: Marks | None, interval: Interval | None) -> dict[str, Any]:
    if marks is None:
        return {"tested": 0}
    if interval:
        coverage = float(interval.covers(marks.measured, marks.predicted).mean())
        return {"tested": len(marks.measured), "r2": marks.score, "rmse": marks.rmse, "coverage": coverage}
    found = marks.confusion
    return {
        "tested": len(marks.measured),
        **{name: getattr(found, name) for name in ("accuracy", "balanced_accuracy", "macro_f1")},
        **{name: getattr(found, name).tolist() for name in ("precision", "recall", "f1")},
        "confusion": found.counts.tolist(),
    }
