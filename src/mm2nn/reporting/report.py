"""The one shape of every verdict, report and printed account."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from mm2nn.reporting.rendering import render
from mm2nn.results.result import Content, Result
from mm2nn.results.sharing import REPORT


class KeyFigure(NamedTuple):
    label: str
    value: str
    note: str = ""


def verdict_facts(grade: str, sentences: Iterable[str], figures: Iterable[KeyFigure]) -> dict[str, Any]:
    """For a summary. The first sentence says what was found, the second how far to trust it; the rest are remarks."""
    lines = (" ".join(sentence.splitlines()) for sentence in sentences)
    return {"grade": grade, "verdict": "\n".join(lines), "key_figures": [figure._asdict() for figure in figures]}


def r_squared(value: float) -> str:
    """Never rounded up to a perfect 1."""
    return f"{min(value, 0.999):.{2 + (value > 0.99)}f}"


def reported(summary: Mapping[str, Any], files: Mapping[str, Content], template: str = "", **shown: Any) -> Result:
    """Fills TEMPLATE.html, which extends report.html, and TEMPLATE.txt, which extends account.txt.

    The template is that of the summary's kind, unless one is named.
    """
    template, others = template or summary["kind"], [name for name in files if name != REPORT]
    values = {**shown, "summary": summary, "files": others, "folder": f"out/{summary['name']}"}
    page, account = (render(f"{template}.{suffix}", **values) for suffix in ("html", "txt"))
    return Result(summary, {**files, REPORT: page.encode()}, account.rstrip(), {**shown, "template": template})


def with_facts(result: Result, **facts: Any) -> Result:
    """The same result, reported anew with more in its summary."""
    return reported({**result.summary, **facts}, result.files, **result.shown)
