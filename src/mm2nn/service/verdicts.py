"""The verdict that pages show: that of the build, unless the model's use since then speaks against it."""

import re

from mm2nn.feedback.store import StoreError
from mm2nn.reporting.rendering import render
from mm2nn.results.summary import Summary
from mm2nn.service.catalogue import Catalogue
from mm2nn.service.model_health import ModelHealth, assess_health
from mm2nn.service.served import Served

WARNINGS = {  # by advice: the best grade that the model may keep, and the headline
    "relearn": ("poor", "Time to relearn: do not rely on it as it is."),
    "measure": ("fair", "Measure more parts: it may no longer be as good as it was."),
}
VERDICT = re.compile(r'<section class="verdict .*?</section>', re.DOTALL)


def standing_of(catalogue: Catalogue, served: Served) -> ModelHealth | str:
    """A text says why the feedback can't be read."""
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
    return regrade(summary, standing_of(catalogue, served)) if served and is_serving else summary


def regrade_report(report: bytes, built: Summary, summary: Summary) -> bytes:
    """Puts the verdict of a regraded summary in the place of the build's."""
    if summary is built:
        return report
    verdict = render("service_regraded.html", summary=summary)
    return VERDICT.sub(lambda _: verdict, report.decode(), count=1).encode()
