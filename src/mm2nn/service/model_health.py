"""How a served result does in use, and the verdict that pages then show."""

import re
from collections.abc import Sequence
from typing import Any

from starlette.exceptions import HTTPException

from mm2nn.feedback.control import ROWS_TO_A_FALSE_ALARM
from mm2nn.feedback.health import ModelHealth, assess_targets, most_urgent
from mm2nn.feedback.signature import version_of_result
from mm2nn.feedback.store import StoreError
from mm2nn.reporting.rendering import render
from mm2nn.results.folder import ARCHIVE, CHECKPOINT
from mm2nn.results.summary import Scores, Summary, Target
from mm2nn.service.catalogue import Catalogue
from mm2nn.service.results import ServedResult, reads_recordings, scan_results

CLEAR_SHIFT = 0.25
WARNINGS = {  # by advice: the best grade that the model may keep, and the headline
    "relearn": ("poor", "Time to relearn: do not rely on it as it is."),
    "measure": ("fair", "Measure more parts: it may no longer be as good as it was."),
}
VERDICT = re.compile(r'<section class="verdict .*?</section>', re.DOTALL)


def reader_of(catalogue: Catalogue, name: str) -> ServedResult | None:
    """The result of this name, if it reads recordings."""
    if (served := catalogue.models.get(name)) and not reads_recordings(served.summary):
        return None
    result = scan_results(catalogue.folder).get(name)
    return result if result and result.reads_recordings else None


def assess_health(catalogue: Catalogue, name: str) -> list[ModelHealth]:
    """One for each target."""
    if result := reader_of(catalogue, name):
        return assess_targets(result.folder, result.summary, version_of_result(result.summary), result.summary.targets)
    served = catalogue[name]
    metric, levels = served.metric, served.metric.levels or ("",) * served.signature.is_class
    target = Target.of(metric.name or served.target, metric.unit, levels, served.summary.validation or Scores())
    drifting = [name for name, index in served.traffic.drifts().items() if index > CLEAR_SHIFT]
    return assess_targets(catalogue.source(name), served.summary, served.version, [target], served.signature, drifting)


def health_of(catalogue: Catalogue, name: str) -> list[ModelHealth] | str:
    """A result's health, or else a text that says why its feedback can't be read."""
    try:
        return assess_health(catalogue, name)
    except (StoreError, HTTPException) as error:
        return str(error)


def health_section(catalogue: Catalogue, name: str, summary: Summary, found: list[ModelHealth] | str) -> dict[str, Any]:
    """What service_health.html is filled with."""
    return {
        "healths": found,
        "home": catalogue.source_as_typed(name),
        "can_learn": ARCHIVE in summary.files or (CHECKPOINT in summary.files and summary.analysis.scores == "rows"),
        "rows_to_a_false_alarm": ROWS_TO_A_FALSE_ALARM,
    }


def regrade(summary: Summary, healths: Sequence[ModelHealth] | str) -> Summary:
    """The summary itself, or else one whose verdict warns, and keeps the build's headline as a remark."""
    if isinstance(healths, str) or (found := most_urgent(healths)).advice not in WARNINGS:
        return summary
    if reads_recordings(summary) and not any(one.fails for one in found.checks):
        return summary  # a false alarm that waits to be learned is no reason to distrust the others
    grade, headline = WARNINGS[found.advice]
    built = summary.verdict.splitlines()
    lines = [headline, " ".join(found.reasons), *(f"When it was built: {first}" for first in built[:1])]
    grade = "poor" if summary.grade == "poor" else grade
    return summary.model_copy(update={"grade": grade, "verdict": "\n".join(lines), "key_figures": []})


def current_summary(catalogue: Catalogue, name: str, summary: Summary) -> Summary:
    """A result's summary, regraded if its model is the one that serves."""
    served = catalogue.models.get(name)
    is_serving = served.summary.files == summary.files if served else bool(summary.kind and summary.targets)
    return regrade(summary, health_of(catalogue, name)) if is_serving else summary


def regrade_report(report: bytes, built: Summary, summary: Summary) -> bytes:
    """Puts the verdict of a regraded summary in the place of the build's."""
    if summary is built:
        return report
    verdict = render("service_regraded.html", summary=summary)
    return VERDICT.sub(lambda _: verdict, report.decode(), count=1).encode()
