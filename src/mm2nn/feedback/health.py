"""How a result does in use beside its validation, and whether to relearn."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from mm2nn.common.text import as_typed, counted
from mm2nn.feedback import store as feedback
from mm2nn.feedback.checks import HISTORY, MUCH_WORSE, WINDOW, Chart, Check, Track
from mm2nn.feedback.control import FEWEST
from mm2nn.feedback.signature import Signature, version_of_result
from mm2nn.feedback.store import NORMAL, FeedbackRow
from mm2nn.results.summary import Summary, Target
from mm2nn.results.versions import held_back

URGENCY = ("unknown", "keep", "measure", "relearn")


class NextStep(NamedTuple):
    """A command to type, and the words that lead up to it."""

    name: str
    text: str
    command: str


@dataclass(frozen=True)
class ModelHealth:
    """A model's figures in use beside those in validation, its drifting inputs, and what to do."""

    version: str
    advice: Literal["relearn", "measure", "keep", "unknown"]
    reasons: list[str]
    target: str  # that the figures are of
    unit: str
    measure: Literal["rmse", "share wrong"]
    live_error: float | None
    validated_error: float | None
    measured: int
    corrected: int
    unlearned: int
    drifting: list[str]
    checks: list[Check]
    shifted_rows: int | None  # how many of the latest rows came after the shift, if a check of it fails
    chart: Chart | None

    def next_steps(self, folder: Path, summary: Summary) -> list[NextStep]:
        """How to learn the feedback; and, if there was a shift, only what came after it."""
        learn, rows = ["mm2nn", "learn", str(folder), "--feedback"], self.shifted_rows or 0
        forget, with_what, instead = ["--forget", "--latest", str(rows)], "run", "run this instead"
        if getattr(summary, "soft_sensor", None) and getattr(summary, "time", None):
            learn, with_what = [*learn, "--data", "LOG"], "give the log since training, to join these lab values to"
        elif getattr(summary, "soft_sensor", None):
            learn, forget = [*learn[:-1], "--data", "LOG"], ["--forget"]
            with_what = "put the lab values into the log since training, which has no times to join them by, and run"
            instead = "give only the log since then"
        steps = [NextStep("learn", f"To relearn, {with_what}:", as_typed(*learn))]
        shift = (
            f"The shift seems to have begun {counted(rows, 'measured row')} ago. If the process has changed for good, "
            f"so that the earlier data no longer holds, {instead}:"
        )
        return steps + [NextStep("forget", shift, as_typed(*learn, *forget))] * (rows >= FEWEST)


def assess_result(folder: Path, summary: Summary) -> ModelHealth:
    """Of a result that is not being served, so with no word on drift."""
    return most_urgent(assess_targets(folder, summary, version_of_result(summary), summary.targets))


def most_urgent(found: Sequence[ModelHealth]) -> ModelHealth:
    """That of the target which most needs attention."""
    return max(found, key=lambda one: URGENCY.index(one.advice))


def assess_targets(
    folder: Path,
    summary: Summary,
    version: str,
    targets: Sequence[Target],
    signature: Signature | None = None,
    drifting: Sequence[str] = (),
) -> list[ModelHealth]:
    """One for each target, and at least one. It rests on the rows that this version predicted."""
    rows, marks, unlearned, until, tried = list[FeedbackRow](), 0, 0, summary.learning.feedback_until, ""
    of_recordings = bool(summary.kind) and summary.analysis.scores == "recordings"
    if feedback.is_kept(folder):
        with feedback.open_store(folder) as store:
            rows = feedback.in_turn(store.latest(version, HISTORY * max(len(targets), 1)))
            unlearned = store.count(until, signature) - (store.count_marks(until)[1] if of_recordings else 0)
            attempts = held_back(folder, summary) if unlearned else []
            last = max(reversed(attempts), key=lambda one: one.learning.feedback_until, default=summary)
            until = max(until, last.learning.feedback_until)
            marks = store.count_marks(until)[0] if of_recordings else 0
            if unlearned and not store.count(until, signature):
                tried = f"Version {last.version} has tried this feedback and was held back, so it waits for more."

    def rows_of(target: Target) -> list[FeedbackRow]:
        return [one for one in rows if not of_recordings or one.arguments.get("of") == target.name]

    return [
        _assess(version, target, rows_of(target) if target.name else [], unlearned, marks, list(drifting), tried)
        for target in targets or [Target("", "", (), None)]
    ]


def _assess(
    version: str, target: Target, rows: list[FeedbackRow], unlearned: int, marks: int, drifting: list[str], tried: str
) -> ModelHealth:
    declined, validated = sum(one.predicted is None for one in rows[-WINDOW:]), target.error
    # Operators speak up where the model is wrong, so rows with their word alone would overstate the error.
    track = Track(target, [one for one in rows if one.predicted is not None and one.measured is not None])
    disputes = Track(target, [one for one in rows[-WINDOW:] if one.predicted is not None and one.measured is None])
    corrected = int(np.sum(np.abs(disputes.errors) > (0 if target.levels else MUCH_WORSE * (validated or 0))))
    live, measured, checks = track.live_error, min(len(track.rows), WINDOW), track.checks()
    failed, reasons = [one for one in checks if one.fails], list[str]()
    if live is not None:
        against = "" if validated is None else f", against {target.describe(validated)} on all rows of its validation"
        what = "share of wrong classes" if target.levels else "typical error"
        reasons.append(
            f"On the latest {counted(measured, 'measured row')}, the {what} is {target.describe(live)}{against}."
        )
    doubts = [one for one in checks if one.is_doubtful]
    reasons += [one.reason for one in failed or doubts]
    if not target.name:
        reasons += ["It is judged by the findings that are marked as normal, and none is new."] * (not marks)
    elif validated is None:
        reasons.append("This model has no validated error to compare with.")
    elif not checks:
        reasons.append(f"The error is judged once {FEWEST} predictions of this version have measured values.")
    elif doubts and not failed:
        reasons.append("That may be chance, or rest on a few rows, so check their values and measure more.")
    if corrected:
        reasons.append(f"Operators have corrected {counted(corrected, 'prediction')}.")
    if declined:
        reasons.append(f"It gave no prediction for {counted(declined, 'row')} with feedback.")
    if marks:
        reasons.append(f"It has yet to learn {counted(marks, 'finding')} marked as {NORMAL}.")
    if tried:
        reasons.append(tried)
    if drifting:
        reasons.append(f"These inputs have drifted from training: {', '.join(drifting)}.")
    is_due = failed or marks or max(corrected, declined) >= FEWEST
    is_shifted = any(one.name == ("error" if target.levels else "bias") for one in failed)
    return ModelHealth(
        version,
        "relearn" if is_due else "keep" if checks and not doubts else "measure" if drifting or doubts else "unknown",
        reasons,
        target.name,
        target.unit,
        "share wrong" if target.levels else "rmse",
        live,
        validated,
        measured,
        corrected,
        unlearned,
        drifting,
        checks,
        track.rows_since_shift() if is_shifted else None,
        track.chart(),
    )
