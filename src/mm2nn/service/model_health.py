"""How a model does in use beside its validation, whether to relearn, and the verdict that pages then show."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from mm2nn.common.text import amount, counted
from mm2nn.feedback import store as feedback
from mm2nn.feedback.store import FeedbackRow, StoreError
from mm2nn.reporting.rendering import render
from mm2nn.results.summary import Scores, Summary
from mm2nn.service.catalogue import Catalogue
from mm2nn.service.served import ServedModel

WINDOW, FEWEST = 200, 20  # rows with feedback
MUCH_WORSE, CLEAR_SHIFT = 1.5, 0.25
WARNINGS = {  # by advice: the best grade that the model may keep, and the headline
    "relearn": ("poor", "Time to relearn: do not rely on it as it is."),
    "measure": ("fair", "Measure more parts: it may no longer be as good as it was."),
}
VERDICT = re.compile(r'<section class="verdict .*?</section>', re.DOTALL)


@dataclass(frozen=True)
class ModelHealth:
    """A model's error in use beside that in validation, its drifting inputs, and what to do."""

    version: str
    advice: Literal["relearn", "measure", "keep", "unknown"]
    reasons: list[str]
    measure: Literal["rmse", "share wrong"]
    live_error: float | None
    validated_error: float | None
    measured: int
    corrected: int
    unlearned: int
    drifting: list[str]


def assess_health(served: ServedModel, folder: Path) -> ModelHealth:
    """Compares the error on the latest feedback with the validated one, and looks for input drift."""
    latest, unlearned = list[FeedbackRow](), 0
    if feedback.path_of(folder).is_file():
        with feedback.open_store(folder) as store:
            latest = store.latest(served.version, WINDOW)
            unlearned = store.count(served.summary.learning.feedback_until, served.signature)
    declined = sum(one.predicted is None for one in latest)
    latest = [one for one in latest if one.predicted is not None]
    numeric, validation = served.numeric[served.outputs[0]], served.summary.validation or Scores()
    power = 2 if numeric else 1
    validated = validation.rmse if numeric else None if validation.accuracy is None else 1 - validation.accuracy
    # Operators speak up where the model is wrong, so rows with their word alone would overstate the error.
    losses = _losses([one for one in latest if one.measured is not None], numeric)
    disputes = _losses([one for one in latest if one.measured is None], numeric)
    corrected = sum(loss > ((MUCH_WORSE * (validated or 0)) ** 2 if numeric else 0) for loss in disputes)
    live = float(np.mean(losses) ** (1 / power)) if losses else None
    drifting = [name for name, index in served.traffic.drifts().items() if index > CLEAR_SHIFT]

    def describe(error: float) -> str:
        return amount(error, served.metric.unit) if numeric else f"{error:.1%}"

    reasons, is_judged, is_worse = [], False, False
    if live is not None:
        against = "" if validated is None else f", against {describe(validated)} in validation"
        what = "typical error" if numeric else "share of wrong classes"
        reasons.append(
            f"On the latest {counted(len(losses), 'measured row')}, the {what} is {describe(live)}{against}."
        )
    if validated is None:
        reasons.append("This model has no validated error to compare with.")
    elif live is None or len(losses) < FEWEST:
        reasons.append(f"The error is judged once {FEWEST} predictions of this version have measured values.")
    else:
        at_least = np.mean(losses) - 2 * np.std(losses, ddof=1) / np.sqrt(len(losses))
        is_worse = live > MUCH_WORSE * validated and at_least > validated**power
        if not (is_judged := is_worse or live <= MUCH_WORSE * validated):
            reasons.append("That rests on a few rows, so check their values.")
    if corrected:
        reasons.append(f"Operators have corrected {counted(corrected, 'prediction')}.")
    if declined:
        reasons.append(f"It gave no prediction for {counted(declined, 'row')} with feedback.")
    if drifting:
        reasons.append(f"These inputs have drifted from training: {', '.join(drifting)}.")
    is_due = is_worse or max(corrected, declined) >= FEWEST
    doubtful = drifting or (validated is not None and len(losses) >= FEWEST)
    return ModelHealth(
        served.version,
        "relearn" if is_due else "keep" if is_judged else "measure" if doubtful else "unknown",
        reasons,
        "rmse" if numeric else "share wrong",
        live,
        validated,
        len(losses),
        corrected,
        unlearned,
        drifting,
    )


def _losses(outcomes: Sequence[FeedbackRow], numeric: bool) -> list[float]:
    if numeric:
        return [min(abs(float(one.value or 0) - float(one.predicted or 0)), 1e60) ** 2 for one in outcomes]
    return [float(one.value != one.predicted) for one in outcomes]


def health_of(catalogue: Catalogue, served: ServedModel) -> ModelHealth | str:
    """A model's health, or else a text that says why its feedback can't be read."""
    try:
        return assess_health(served, catalogue.source(served.name))
    except StoreError as error:
        return str(error)


def regrade(summary: Summary, found: ModelHealth | str) -> Summary:
    """The summary itself, or else one whose verdict warns, and keeps the build's headline as a remark."""
    if isinstance(found, str) or found.advice not in WARNINGS:
        return summary
    grade, headline = WARNINGS[found.advice]
    built = summary.verdict.splitlines()
    lines = [headline, " ".join(found.reasons), *(f"When it was built: {first}" for first in built[:1])]
    grade = "poor" if summary.grade == "poor" else grade
    return summary.model_copy(update={"grade": grade, "verdict": "\n".join(lines), "key_figures": []})


def current_summary(catalogue: Catalogue, name: str, summary: Summary) -> Summary:
    """A result's summary, regraded if its model is the one that serves."""
    served = catalogue.models.get(name)
    is_serving = served and served.summary.files == summary.files
    return regrade(summary, health_of(catalogue, served)) if served and is_serving else summary


def regrade_report(report: bytes, built: Summary, summary: Summary) -> bytes:
    """Puts the verdict of a regraded summary in the place of the build's."""
    if summary is built:
        return report
    verdict = render("service_regraded.html", summary=summary)
    return VERDICT.sub(lambda _: verdict, report.decode(), count=1).encode()
