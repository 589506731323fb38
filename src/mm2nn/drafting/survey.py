"""Reading a table that no model describes yet: what each column holds, and the settings that it needs."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from mm2nn.common.errors import InputError
from mm2nn.common.text import counted, spell_number
from mm2nn.data import DataError, Query, load, sources
from mm2nn.data.cells.error_codes import error_codes
from mm2nn.data.cells.numbers import is_number
from mm2nn.data.cells.stored import stored_at
from mm2nn.data.errors import quoted
from mm2nn.data.files import garbled_in
from mm2nn.data.formats import is_code_page
from mm2nn.data.reader import open_sheet
from mm2nn.drafting.column import Column
from mm2nn.drafting.durations import read_durations
from mm2nn.drafting.opening import open_columns, stated_header
from mm2nn.drafting.tally import MOST_MARKERS, Tally
from mm2nn.ir.columns import Indices
from mm2nn.ir.program import Program
from mm2nn.language.headings import one_line

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Survey:
    """A table's columns, and the settings with which it is read."""

    pattern: str
    columns: Sequence[Column]
    metric: Column | None
    reading: Mapping[str, str]
    file_of: Indices  # each row's file, counted from 0
    apart: Sequence[str] = ()  # channels that share no rows with these
    join: "Join | None" = None

    @property
    def rows(self) -> int:
        return len(self.file_of)

    @property
    def files(self) -> int:
        """Those that have rows."""
        return int(self.file_of.max(initial=0)) + 1


@dataclass(frozen=True, eq=False)
class Join:
    """How the columns of a second table come to stand beside the rows of the first."""

    other: Survey
    on: str  # the keys, as a model writes them
    keys: Sequence[Column]  # of the first table; none where rows are paired by their times
    ignored: Sequence[Column]  # of the second table, since the first has them too
    remark: str
    has_repeats: tuple[bool, bool]  # whether keys repeat in the first table, and in the second
    keep: str  # which of the rows with one key are likely meant


def survey(pattern: str, metric: str | None, reading: Mapping[str, str]) -> Survey:
    """Reads a table once, and profiles each column."""
    paths, opening = sources.resolve(pattern, reading)
    assumed = _assumed_encoding(paths, opening)
    header = stated_header(paths[0], metric, opening)
    opening |= header
    columns, target = open_columns(paths, metric, opening)
    tallies, apart = _tallies(paths, [column for column in columns if not column.left_out], opening)
    for column, tally in tallies.items():
        _settle_kind(column, tally)
        if not tally.numbers and not tally.texts and column is not target:
            column.left_out = "is empty"  # rows may lack it altogether
    of_numbers = [tally for column, tally in tallies.items() if column.kind == "number"]
    settings = {**assumed, **header, **_settings(of_numbers), **reading}
    for column, tally in tallies.items():
        if settings.get("decimal") == "," and column.kind == "number" and tally.overflows:
            column.missing += (written := tuple(sorted(tally.overflows)[:MOST_MARKERS]))
            column.remarks.append(f"check: {' and '.join(written)} is taken for a gap")

    def loaded() -> Survey:
        wanted = [column for column in columns if not column.left_out]
        fields, sampled = tuple(column.as_field for column in wanted), (target.as_field.column,) if target else ()
        dataset = load(Query(pattern, Program(fields), reading=settings, sampled=sampled))
        for column in wanted:
            column.values = dataset.table[column.name]
            _mark_error_codes(column)
        needed = read_durations(wanted) | settings
        return Survey(pattern, columns, target, needed, pd.factorize(dataset.origin["file"])[0], apart)

    if target and target.left_out:
        cause = f"the metric {quoted(target.heading or target.name)} {target.left_out}"
        if target in tallies and (tally := tallies[target]).texts:
            cure = f"make numbers of the {counted(tally.texts, 'cell')} with text, or empty those that hold no reading"
            raise InputError(f"{tally.first_text}: {cause}; {cure}")
        raise InputError(f"{pattern}: {cause}")
    if all(column.left_out for column in columns):
        raise InputError(f"{pattern} has no column of numbers or labels")
    try:
        return loaded()
    except DataError as error:
        spare = {column.as_field.column: column for column in columns if column is not target}
        if len(paths) > 1 and (stray := _lacking([target] if target else columns, error)):
            raise InputError(f"{stray}; narrow the pattern so that it leaves that file out") from None
        if any(name not in spare or fault.check == "ambiguous-number" for name, fault in error.problems):
            raise
        for name, fault in error.problems:
            absent = fault.check == "absent-column"
            spare[str(name)].left_out = "is not in every file" if absent else f"can't be read: {fault.message}"
        return loaded()


def _assumed_encoding(paths: Sequence[Path], reading: Mapping[str, str]) -> dict[str, str]:
    """It is said at once, since garbled headings may be why no draft comes."""
    if "encoding" in reading or not (path := next(filter(lambda one: is_code_page(one, reading), paths), None)):
        return {}
    advice = "name its code page, as in --encoding cp1251, cp1250, gbk or shift_jis"
    if word := garbled_in(path):
        cause = f"{path} is not Unicode, and in the code page Windows-1252 it reads {quoted(word)}"
        raise InputError(f"{cause}; {advice} (or windows-1252, if that is right)")
    log.warning("%s is not Unicode, so the code page Windows-1252 is assumed. If letters look wrong, %s", path, advice)
    return {"encoding": "windows-1252"}


def _lacking(needed: Sequence[Column], error: DataError) -> str | None:
    """What is said of a file without most of the needed columns, which is likely another kind of table."""
    faults = {name: fault for name, fault in reversed(error.problems) if fault.check == "absent-column"}
    absent = [faults[name] for column in needed if (name := column.as_field.column) in faults]
    return absent[0].message.partition("; ")[0] if 2 * len(absent) > len(needed) else None


def _tallies(
    paths: Sequence[Path], columns: Sequence[Column], reading: Mapping[str, str]
) -> tuple[dict[Column, Tally], Sequence[str]]:
    """Also the channels that are passed over."""
    tallies, apart = {column: Tally() for column in columns}, dict[str, None]()
    fields = [replace(column.as_field, kind="category") for column in columns]
    for path in paths:
        sheet = open_sheet(path, fields, reading)[0]
        apart |= dict.fromkeys(sheet.apart)
        for block in sheet.blocks():
            whole = block.only(block.surplus == 0)
            for wanted, tally in zip(fields, tallies.values(), strict=True):
                if (place := sheet.places.get(wanted.column)) is None:
                    continue
                if (stored := stored_at(whole, place)) is None or stored.null_count or place >= sheet.width:
                    tally.add(sheet, whole, place)
                else:
                    tally.add_numbers(np.asarray(stored, np.float64))
    return tallies, list(apart)


def _settle_kind(column: Column, tally: Tally) -> None:
    # A bare number among cells with a unit is a fault; as a marker, it would also take out the readings that equal it.
    texts = tuple(text for text in tally.spellings.values() if not is_number(text) or re.match("-?999", text))
    if not tally.is_of_numbers:
        column.kind = "category"
    elif len(texts) > MOST_MARKERS or not all(text.isprintable() for text in texts):
        column.left_out = f"mixes numbers with texts such as {one_line(quoted(texts[0]))}"
    else:
        column.missing = texts
        if texts:
            column.remarks.append(f"check: the text in {counted(tally.texts, 'cell')} is taken for a gap")
        if tally.censored:
            column.remarks.append(f"has values such as {one_line(tally.censored)}")


def _settings(tallies: Sequence[Tally]) -> dict[str, str]:
    """A decimal mark is written down wherever a few rows to be scored might not settle it."""
    settings, marks = {}, {mark for tally in tallies for mark in tally.marks}
    if len(marks) == 1 and any(tally.commas for tally in tallies):
        settings["decimal"] = marks.pop()
    if any(tally.censored for tally in tallies):
        settings["censored"] = "half"
    return settings


def _mark_error_codes(column: Column) -> None:
    if column.kind != "number":
        return
    codes = error_codes(column.values.to_numpy(np.float64))
    if len(codes):
        marked, found = column.values.isin(codes), tuple(map(spell_number, codes.tolist()))
        column.missing += found
        column.values = column.values.mask(marked)
        column.remarks.append(
            f"check: {' and '.join(found)} in {counted(int(marked.sum()), 'cell')} is taken for a gap"
        )
