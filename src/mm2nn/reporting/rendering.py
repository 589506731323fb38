"""Fills the templates, escaping whatever goes into HTML or SVG. A package keeps its own in a folder `templates`."""

import operator
import re
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape
from markupsafe import Markup, escape

from mm2nn.common.text import amount, counted, duration, listed, titled
from mm2nn.ir.functions import FUNCTIONS, spellings

STANDINGS = {"good": "Good", "fair": "Caution", "rough": "Caution", "poor": "Poor"}  # by grade
PROFILER = ("evaluator.js", "plots.js", "effects.js", "profiler.js")


def _align(rows: Sequence[Sequence[object]]) -> list[str]:
    """The lines of a table. Numbers stand to the right."""
    cells = [list(map(_format_cell, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    sides = [str.rjust if _are_numbers(column[1:]) else str.ljust for column in zip(*rows, strict=True)]
    return ["  ".join(map(operator.call, sides, row, widths)).rstrip() for row in cells]


def _are_numbers(values: Iterable[object]) -> bool:
    return all(re.fullmatch(r"[-+]?(\d[-+\d,.e%]*( to \S+)?)?", _format_cell(value)) for value in values)


def _format_cell(value: object) -> str:
    if isinstance(value, float):
        return amount(value, digits=4)
    return "" if value is None else f"{value:,}" if isinstance(value, int) else str(value)


def _number_columns(records: Sequence[Mapping[str, object]]) -> list[str]:
    """The first column names its row, whatever it holds."""
    return [name for name in list(records[0])[1:] if _are_numbers(record.get(name) for record in records)]


def _format_table(records: Sequence[Mapping[str, object]]) -> str:
    lines = _align([list(records[0]), *([record.get(name) for name in records[0]] for record in records)])
    return "\n".join(f"    {line}" for line in lines)


def _mark_code(text: str) -> Markup:
    """Words of the language stand between backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))).replace("R² ", "R²&nbsp;"))


@cache
def _environment() -> Environment:
    home = Path(__file__).parent.parent
    folders = [*home.glob("*/templates"), *home.glob("analyses/*/report/templates")]
    with suppress(ModuleNotFoundError):  # a container has no exports, and a checkout keeps them apart
        folders.append(Path(str(files("mm2nn.generators"))) / "templates")
    environment = Environment(
        loader=FileSystemLoader(folders),
        autoescape=select_autoescape(("html", "svg")),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        amount=amount, counted=counted, percent="{:.0%}".format, cell=_format_cell, prose=_mark_code
    )
    environment.filters.update(
        aligned=_align, tabled=_format_table, number_columns=_number_columns, embedded=embed_json
    )
    environment.filters.update(standing=STANDINGS.get, listed=listed, titled=titled, duration=duration)
    return environment


def render(template: str, /, **values: object) -> str:
    """Fills a template of any package, by its file name."""
    return _environment().get_template(template).render(values)


def render_block(template: str, block: str, /, **values: object) -> str:
    """Fills one block of a template, which sees nothing but these values."""
    found = _environment().get_template(template)
    return "".join(found.blocks[block](found.new_context(values)))


def read_source(template: str) -> str:
    """A file of the templates as it stands, such as a script or a style sheet."""
    environment = _environment()
    assert environment.loader
    return environment.loader.get_source(environment, template)[0]


@dataclass(frozen=True)
class Script:
    """A page's script, with the digest by which its Content-Security-Policy allows it."""

    text: Markup
    digest: str


@cache
def bundle_script(*names: str) -> Script:
    """Joins script files of the templates into one."""
    parts = (render(name, functions=FUNCTIONS, javascript=spellings("js")) for name in names)
    text = "\n".join(['"use strict";', *parts])
    return Script(Markup(text), f"sha256-{b64encode(sha256(text.encode()).digest()).decode()}")


def embed_json(document: bytes) -> Markup:
    """JSON that can't end the element that holds it."""
    return Markup(document.decode().replace("<", r"\u003c"))
