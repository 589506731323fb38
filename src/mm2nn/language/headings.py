"""What a table's headings say to a model that does not spell them out: a label, a unit, and how to name the column."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from mm2nn.common.text import literal, printable
from mm2nn.common.unit_spellings import LONGEST_UNIT
from mm2nn.data.files import natural_key
from mm2nn.data.headers import name_key
from mm2nn.data.sheet import Sheet
from mm2nn.data.unit_mentions import Mention, in_cell, in_headings, sure_units
from mm2nn.ir.columns import compose_accents
from mm2nn.ir.predictor import STATUS

RESERVED = {"and", "or", "not", STATUS}  # no variable can have these names
LONGEST_NAME = 48
_SIGNS = str.maketrans({"%": " percent ", "#": " number ", "'": "", "’": ""})


@dataclass(frozen=True)
class Heading:
    """Of one column."""

    position: int  # from 1
    text: str  # on one line; empty with no header
    label: str  # without the unit
    unit: str
    is_alone: bool  # the text singles the column out


def one_line(text: str) -> str:
    """A heading with its line breaks and runs of spaces as single spaces."""
    return re.sub(r"\s+", " ", printable(compose_accents(text))).strip()


def words_in(text: str) -> tuple[str, ...]:
    """Of a heading, in lower case."""
    spaced = re.sub(
        r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z][a-z])(?=[A-Z][a-z])",
        " ",
        unicodedata.normalize("NFKC", text).translate(_SIGNS),
    )
    return tuple(re.findall(r"[^\W_]+", spaced.lower()))


def as_name(text: str) -> str:
    """A symbol such as `Ra` or `dX` keeps its case."""
    text = text.strip()
    name = text if re.fullmatch(r"(?![A-Z][a-z]{2})[A-Za-z]{1,3}[0-9]*", text) else "_".join(words_in(text))
    if len(name) > LONGEST_NAME:
        name = name[: LONGEST_NAME + 1].rsplit("_", 1)[0][:LONGEST_NAME]
    if name in RESERVED:
        return f"plant_{name}"
    return f"x_{name}" if re.match(r"\d", name) else name


def read_headings(sheet: Sheet) -> list[Heading]:
    """With no header, the reader names a column by the field that reads it, or else by its position."""
    given = {column for column, place in sheet.places.items() if place < sheet.width}
    own = enumerate(sheet.names[: sheet.width], 1)
    unnamed = [name == f"column {at}" for at, name in own]
    headless = any(unnamed) and all(blank or name in given for blank, name in zip(unnamed, sheet.names, strict=False))
    texts = [*[""] * sheet.width, *sheet.names[sheet.width :]] if headless else sheet.names
    return parse_headings(texts, sheet.units or [""] * len(texts))


def parse_headings(texts: Sequence[str], units: Sequence[str]) -> list[Heading]:
    """`units` holds what the units rows say of each column."""
    keys, spellings = Counter(map(name_key, texts)), Counter(compose_accents(text).strip() for text in texts)
    mentions, found = in_headings(tuple(map(one_line, texts))), []
    for position, (written, units_cell) in enumerate(zip(texts, units, strict=True), 1):
        text = one_line(written)
        label, unit = _label_and_unit(text, in_cell(one_line(units_cell)), mentions[position - 1])
        alone = keys[name_key(written)] == 1 or (text == compose_accents(written).strip() and spellings[text] == 1)
        found.append(Heading(position, text, label, unit, bool(text) and alone and name_key(text) == name_key(written)))
    return found


def _label_and_unit(heading: str, in_rows: Sequence[Mention], in_heading: Sequence[Mention]) -> tuple[str, str]:
    sure = sure_units(heading, in_heading)
    label = sure[0].name if sure and sure[0].name else heading
    return label, next((one.unit for one in (*in_rows, *sure) if _can_be_written(one.unit)), "")


def _can_be_written(unit: str) -> bool:
    return len(unit) <= LONGEST_UNIT and bool(re.search(r"[^\d\s.,-]", unit)) and not re.search(r"[\[\]]", unit)


def as_range(values: "pd.Series[Any]") -> str:
    """The clause that declares these values as all that a variable takes: its range, or its levels."""
    if values.dtype == "float64":
        return f"in {values.min():.15g} .. {values.max():.15g}"
    levels = sorted(map(str, values.dropna().unique()), key=natural_key)
    are_names = all(one.isascii() and one.isidentifier() and one not in RESERVED for one in levels)
    return f"in ({', '.join(levels if are_names else map(literal, levels))})"
