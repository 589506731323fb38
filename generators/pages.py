"""Fills the templates. Whatever goes into HTML or SVG is escaped."""

import re
from collections.abc import Iterator, Mapping, Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape
from markupsafe import Markup, escape

from mm2nn.core.wording import amount, counted
from mm2nn.generators.scripts import embedded


def _aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for first, *rest in rows:
        yield "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])


def _cell(value: object) -> str:
    return amount(value, digits=5) if isinstance(value, float) else "" if value is None else str(value)


def _tabled(records: Sequence[Mapping[str, object]]) -> list[list[str]]:
    return [list(records[0]), *([_cell(value) for value in record.values()] for record in records)]


def _prose(text: str) -> Markup:
    """Words of the language stand between backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))).replace("R² ", "R²&nbsp;"))


_TEMPLATES = Environment(
    loader=PackageLoader("mm2nn.generators"),
    autoescape=select_autoescape(("html", "svg")),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(
    amount=amount, counted=counted, aligned=_aligned, prose=_prose, cell=_cell, tabled=_tabled, percent="{:.0%}".format
)
_TEMPLATES.filters["embedded"] = embedded


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)
