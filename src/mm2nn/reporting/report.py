"""The one shape of every verdict, report and printed account."""

import re
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from mm2nn.common.text import as_typed
from mm2nn.reporting.rendering import render, render_block
from mm2nn.results.folder import REPORT
from mm2nn.results.result import Content, Result
from mm2nn.results.summary import KeyFigure, Summary


class Verdict(NamedTuple):
    """The first sentence says what was found, the second how far to trust it; the rest are remarks."""

    grade: str
    sentences: Iterable[str]
    key_figures: Iterable[KeyFigure]


def format_r2(value: float) -> str:
    """R² for a sentence, never rounded up to a perfect 1."""
    return f"{min(value, 0.999):.{2 + (value > 0.99)}f}"


def make_result(summary: Summary, verdict: Verdict, files: Mapping[str, Content], **shown: Any) -> Result:
    """Puts the verdict into the summary, and renders the result. `shown` are further values for its templates."""
    summary.grade, summary.key_figures = verdict.grade, list(verdict.key_figures)
    summary.verdict = "\n".join(" ".join(sentence.splitlines()) for sentence in verdict.sentences)
    return render_result(summary, files, shown)


def render_result(summary: Summary, files: Mapping[str, Content], shown: Mapping[str, Any]) -> Result:
    """Fills KIND.html, which extends report.html, and KIND.txt, which extends account.txt.

    `shown` may name another `template` than that of the summary's kind.
    """
    template, others = shown.get("template", summary.kind), [name for name in files if name != REPORT]
    folder = f"out/{summary.name}" + (f"/versions/{summary.version}" if summary.learning.is_held_back else "")
    values = {**shown, "summary": summary, "files": others, "folder": folder, "output": "out"}
    page = render(f"{template}.html", **values)
    return Result(summary, {**files, REPORT: page.encode()}, partial(_account, template, values), shown)


def _account(template: str, values: Mapping[str, Any], folder: Path) -> str:
    """What to do next is the report's own advice, up to the first command."""
    steps, values = (
        list[tuple[str, str, str]](),
        {**values, "folder": as_typed(folder), "output": as_typed(folder.parent)},
    )

    def step(title: str, text: str, command: str = "") -> None:
        if not any(command for *_, command in steps):
            steps.append((title, text, command))

    render_block(f"{template}.html", "steps", **values, step=step)
    return re.sub("\n{3,}", "\n\n", render(f"{template}.txt", **values, steps=steps)).rstrip()
