"""Headings to names and units."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from mm2nn.common.text import printable
from mm2nn.common.unit_spellings import LONGEST_UNIT
from mm2nn.data.headers import name_key
from mm2nn.data.unit_mentions import Mention, in_cell, in_headings, sure_units
from mm2nn.drafting.column import Column
from mm2nn.ir.columns import compose_accents
from mm2nn.ir.predictor import STATUS, Metric

LONGEST_NAME = 48
RESERVED = {"and", "or", "not", STATUS}
_BRACKETS = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
_SIGNS = str.maketrans({"%": " percent ", "#": " number ", "'": "", "’": ""})


def one_line(text: str) -> str:
    """A heading with its line breaks and runs of spaces as single spaces."""
    return re.sub(r"\s+", " ", printable(compose_accents(text))).strip()


def name_columns(headings: Sequence[str], units: Sequence[str]) -> list[Column]:
    """A name is unique, and is not the heading of another column, which would win over a position."""
    keys, spellings = (
        Counter(map(name_key, headings)),
        Counter(compose_accents(heading).strip() for heading in headings),
    )
    mentions = in_headings(tuple(map(one_line, headings)))
    columns, choices = [], []
    for position, (written, units_cell) in enumerate(zip(headings, units, strict=True), 1):
        heading = one_line(written)
        label, unit = _label_and_unit(heading, in_cell(one_line(units_cell)), mentions[position - 1])
        alone = keys[name_key(written)] == 1 or (
            heading == compose_accents(written).strip() and spellings[heading] == 1
        )
        found = bool(heading) and alone and name_key(heading) == name_key(written)
        columns.append(Column(position, heading, not found, "", _words(label), unit))
        choices.append([_name(text) or f"column_{position}" for text in (_BRACKETS.sub(" ", label), label, heading)])

    claims = Counter(name_key(name) for names in choices for name in set(names))
    taken = set[str]()
    for column, names in zip(columns, choices, strict=True):
        name = next((name for name in names if claims[name_key(name)] == 1), f"{names[0]}_{column.position}")
        while (key := name_key(name)) in taken or (column.by_position and key in keys):
            name = f"{name}_{column.position}"
        column.name = name
        taken.add(key)
    return columns


def clear_of_outputs(columns: Sequence[Column], metric: Column) -> None:
    """Renames the columns whose names scoring needs for its outputs."""
    outputs, taken = Metric(metric.name, ""), {column.name for column in columns}
    for column in columns:
        if column.name in (outputs.predicted, *outputs.bounds):
            while column.name in taken:
                column.name = f"plant_{column.name}"


def _label_and_unit(heading: str, in_rows: Sequence[Mention], in_heading: Sequence[Mention]) -> tuple[str, str]:
    sure = sure_units(heading, in_heading)
    label = sure[0].name if sure and sure[0].name else heading
    return label, next((one.unit for one in (*in_rows, *sure) if _can_be_written(one.unit)), "")


def _can_be_written(unit: str) -> bool:
    return len(unit) <= LONGEST_UNIT and bool(re.search(r"[^\d\s.,-]", unit)) and not re.search(r"[\[\]]", unit)


def _words(text: str) -> tuple[str, ...]:
    spaced = re.sub(
        r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z][a-z])(?=[A-Z][a-z])",
        " ",
        unicodedata.normalize("NFKC", text).translate(_SIGNS),
    )
    return tuple(re.findall(r"[^\W_]+", spaced.lower()))


def _name(text: str) -> str:
    """A symbol such as `Ra` or `dX` keeps its case."""
    text = text.strip()
    name = text if re.fullmatch(r"(?![A-Z][a-z]{2})[A-Za-z]{1,3}[0-9]*", text) else "_".join(_words(text))
    if len(name) > LONGEST_NAME:
        name = name[: LONGEST_NAME + 1].rsplit("_", 1)[0][:LONGEST_NAME]
    if name in RESERVED:
        return f"plant_{name}"
    return f"x_{name}" if re.match(r"\d", name) else name
