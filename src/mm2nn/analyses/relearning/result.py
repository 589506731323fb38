"""A new version as a whole result."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from typing import Any, Protocol

from mm2nn.analyses.job import Result, heading
from mm2nn.analyses.predict.parts import Parts
from mm2nn.analyses.relearning.scorecard import Marks, Scorecard
from mm2nn.core.wording import amount, counted
from mm2nn.data import Dataset
from mm2nn.generators.pages import render
from mm2nn.generators.scripts import PROFILER, script
from mm2nn.pipeline.continuing import STRATEGIES
from mm2nn.pipeline.fit import Fit
from mm2nn.pipeline.grades import grade_of
from mm2nn.pipeline.intervals import Interval, with_interval
from mm2nn.pipeline.memory import MEMORY, Memory
from mm2nn.pipeline.stowing import stowed
from mm2nn.pipeline.validation import MUCH_WORSE


class Kind(Protocol):
    """What differs between the analyses whose networks can learn on."""

    def read(self, memory: Memory, data: str) -> Dataset:
        """The new rows that have the metric, with the memory's columns."""

    def parts(self, memory: Memory, fitted: Fit, dataset: Dataset) -> Parts:
        """The version's files, and its summary apart from the scores."""


def result(
    kind: Kind,
    parent: Mapping[str, Any],
    memory: Memory,
    dataset: Dataset,
    card: Scorecard,
    how: Mapping[str, Any],
    seed: int,
) -> Result:
    metric, fitted = memory.task.metric, memory.fitted
    interval = None if metric.levels else card.interval(memory.promised)
    if interval:
        fitted = replace(fitted, predictor=with_interval(fitted.predictor, interval))
    parts = kind.parts(memory, fitted, dataset)
    tasks = [
        {"name": one.name, "rows": one.rows, "buffer": len(one.buffer), "held": len(one.held)}
        | _figures(marks, interval)
        for one, marks in zip(memory.experiences, card.latest, strict=True)
    ]
    skill = min(
        one.confusion.skill if one.levels and one.confusion.support.max() < len(one.measured) else one.score
        for one in card.latest
        if one
    )
    facts = {
        **parts.facts,
        **heading(parent["kind"], parent["name"], seed, parent["model_sha256"], dataset),
        "context": parent.get("context"),
        "version": card.version,
        "metric": metric.name,
        "levels": list(metric.levels),
        "grade": "poor" if card.harms else grade_of(skill)[0],
        "verdict": "\n".join(_verdict(memory, card, how, interval)),
        "validation": _figures(card.pooled, interval) | {"tested_on": "the held-out rows of all tasks"},
        "learning": {
            **how,
            "measure": "mean F1" if metric.levels else "R²",
            "margin": card.margin,
            "harms": list(map(asdict, card.harms)),
            "promised": card.promised,
            "tasks": tasks,
            "table": card.table,
        },
    }
    files, profile = {**parts.files, MEMORY: stowed(memory)}, parts.files.get("profiler.json")
    profiler = {"profile": profile, "script": script(*PROFILER)} if profile else {}
    values = {"summary": facts, "unit": metric.unit}
    files["report.html"] = render("learn.html", **values, figures=parts.figures, files=list(files), **profiler).encode()
    return Result(facts, files, render("learn.txt", **values))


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


def _verdict(memory: Memory, card: Scorecard, how: Mapping[str, Any], interval: Interval | None) -> Iterator[str]:
    metric, task = memory.task.metric, memory.experiences[-1]

    def told(marks: Marks | None) -> str:
        if marks is None:
            return "no prediction for most of them"
        if metric.levels:
            return f"a mean F1 of {marks.score:.2f}"
        return f"a typical error of {amount(marks.rmse, metric.unit)} (R² {marks.score:.2f})"

    yield (
        f"Version {card.version} learned {task.name} by {STRATEGIES[how['strategy']]}. On its "
        f"{counted(len(task.held), 'held-out row')} it has {told(card.latest[-1])}, where version {how['parent']} "
        f"had {told(card.marks[how['parent']][-1])}."
    )
    measure = "mean F1" if metric.levels else "R²"
    for harm in card.harms:
        yield f"It harms {harm.task}: {measure} falls from {harm.was:.2f} to {harm.now:.2f}."
    if card.harms:
        advice = (
            "If the process has changed, so that the earlier data no longer holds, raise `--margin` or build anew."
            if how["strategy"] == "replay"
            else "Try `--strategy replay`, or raise `--margin` if those tasks no longer matter."
        )
        yield f"That is past the margin of {card.margin:g}, so `learn` did not make it current. {advice}"
    else:
        yield f"Every task keeps the {measure} that is asked of it, within the margin of {card.margin:g}."
        yield from () if metric.levels else _risen(memory, card, how["parent"])
    yield (
        "The first build trained on all its rows, so its task is scored on rows that it saw, though no later version "
        f"did. That is kind; its own validation gave {measure} {card.promised:.2f}, and no more is asked of it."
    )
    if metric.levels:
        tested = card.pooled.confusion.support
        if untested := [level for level, count in zip(metric.levels, tested, strict=True) if not count]:
            yield f"No held-out row has {', '.join(untested)}, so nothing shows how well that is found."
    if (marks := card.latest[-1]) and len(marks.measured) < len(task.held):
        yield f"{counted(len(task.held) - len(marks.measured), 'held-out row')} got no prediction, and did not count."
    if interval:
        low, high = (amount(half, metric.unit, 2) for half in sorted(interval.half_widths))
        yield f"The 90% interval, ± {low if low == high else f'{low} to {high}'}, is sized for the hardest task."
    if how["caveat"]:
        yield how["caveat"]


def _risen(memory: Memory, card: Scorecard, parent: int) -> Iterator[str]:
    """Near an R² of 1, the error can multiply within the margin."""
    for place, (task, before, now) in enumerate(zip(memory.experiences, card.marks[parent], card.latest, strict=True)):
        if before and now and now.rmse > MUCH_WORSE * (was := max(before.rmse, memory.promised * (place == 0))):
            errors = " to ".join(amount(error, memory.task.metric.unit) for error in (was, now.rmse))
            yield f"Still, the typical error on {task.name} has risen from {errors}."
