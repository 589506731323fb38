"""A column of times, or a date and a time in two columns, as seconds."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mm2nn.common.text import literal
from mm2nn.data.cells import numbers
from mm2nn.data.cells.sort_keys import Notation, moments
from mm2nn.data.errors import DataError, problem, quoted
from mm2nn.data.rows import Rows
from mm2nn.data.sheet import Cells
from mm2nn.data.stated_units import Conversion, Refusal, conversion, settle_conversion
from mm2nn.data.unit_mentions import in_cell
from mm2nn.ir.columns import Indices, Mask, Numbers
from mm2nn.ir.program import Field

DAY = 86_400


@dataclass(frozen=True)
class Clock:
    """Where the time of a row stands."""

    columns: tuple[str | int, ...]  # one, or a date and a time; a number is a position from 1
    unit: str = ""  # of times that are numbers
    format: str = ""  # in strptime's codes


@dataclass(frozen=True, eq=False)
class Times:
    """A time column in seconds, with the way that it was written."""

    seconds: Numbers  # dates count from 1970, and in UTC if they give a zone
    notation: Notation
    cells: Cells | None = None  # None under `rate`

    def written(self, row: int) -> str:
        """As the source has it."""
        return f"{self.seconds[row]:.12g} s" if self.cells is None else str(self.cells[int(row)].as_py())

    def only(self, rows: Indices) -> "Times":
        return Times(self.seconds[rows], self.notation, None if self.cells is None else self.cells.take(rows))


def verbatim(column: str | int, missing: tuple[str, ...] = ()) -> Field:
    """The field under which `Rows.cells` holds a column."""
    heading, position = (f"column {column}", column) if isinstance(column, int) else (column, None)
    return Field(f"cells of {heading}", heading, "category", missing=missing, position=position)


def read_times(
    clock: Clock, rows: Rows, reading: Mapping[str, str], wanted: Mask | None = None, strict: bool = False
) -> Times:
    """An empty time is NaN, and so is one in a row that is not wanted.

    Unless `strict`, numbers in a unit that is none of time count as seconds, which serves to pair or sort rows.
    """
    fields = list(map(verbatim, clock.columns))
    name, column = fields[0].name, fields[0].column
    cells = side_by_side(*(rows.cells[field.name] for field in fields)) if len(fields) > 1 else rows.cells[name]
    if wanted is not None and not wanted.all():
        cells = pc.if_else(pa.array(wanted), cells, "")
    filled = np.asarray(pc.binary_length(cells)) > 0

    def refuse(wrong: Mask, complaint: str, check: str = "bad-date") -> None:
        if wrong.any():
            row = int(wrong.argmax())
            message = f'{rows.at(row, name)}, column "{column}": {quoted(cells[row].as_py())} {complaint}'
            raise DataError(problem(check, message, column))

    if clock.format:
        stamps = pd.to_datetime(cells.to_pandas(), format=clock.format, errors="coerce", utc=True)
        seconds = ((stamps - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(seconds=1)).to_numpy(np.float64)
        refuse(filled & np.isnan(seconds), f'does not fit the format "{clock.format}"')
        notation: Notation = "dates" if any(f"%{code}" in clock.format for code in "djcx") else "times of day"
        seconds = seconds if notation == "dates" else seconds % DAY
    else:
        seconds, notation = moments(cells, column, reading, lambda row: rows.at(row, name))
    if notation == "texts":
        advice = 'correct the cell, or give the layout, as in `time "Stamp" format "%d.%m.%Y %H:%M:%S"`'
        refuse(filled & np.isnan(seconds), f"is not a time; {advice}")
    if notation == "numbers":
        if "decimal" not in reading and numbers.holds(cells, ",") and not numbers.votes([cells]):
            advice = 'write `decimal ","` or `decimal "."` in the settings of this file'
            complaint = f"may have a decimal mark or a thousands separator; {advice}"
            refuse(numbers.matching(cells, ","), complaint, "ambiguous-number")
        stated = _stated_unit(clock, rows, strict)
        declared = conversion(clock.unit, "s")
        if stated and declared and stated.factor != declared.factor:
            message = f'{rows.paths[0]}, column "{column}" is in {stated.unit}, but the model says {clock.unit}'
            raise DataError(problem("unit-clash", message, column))
        if change := declared or stated:
            seconds = change.apply(seconds)
    return Times(past_midnight(seconds, rows.files) if notation == "times of day" else seconds, notation, cells)


def read_dates(clock: Clock, rows: Rows, reading: Mapping[str, str]) -> Numbers:
    """Seconds since 1970, for an expression. Raises DataError if the column holds times of another kind."""
    if (times := read_times(clock, rows, reading)).notation != "dates":
        column = verbatim(clock.columns[0]).column
        message = (
            f'"{column}" holds {times.notation}, and this expression needs dates; declare it as a variable instead'
        )
        raise DataError(problem("bad-date", message, column))
    return times.seconds


def read_time_cells(
    clock: Clock, cells: Mapping[str, Cells], unit: str, path: Path, numbers: Indices, reading: Mapping[str, str]
) -> Times:
    """As `read_times`, for the cells of new data. `unit` is the one that their heading states."""
    origin, units = (np.zeros(len(numbers), np.intp), numbers), {verbatim(clock.columns[0]).name: unit}
    return read_times(clock, Rows([path], (), {}, *origin, {}, Counter(), {}, cells, units, len(numbers), {}), reading)


def _stated_unit(clock: Clock, rows: Rows, strict: bool) -> Conversion | None:
    field = verbatim(clock.columns[0])
    found = settle_conversion(in_cell(rows.units.get(field.name, "")), "s")
    if not isinstance(found, Refusal):
        return found
    if found.is_contradiction:
        remedy = "take the wrong one out of the file's header"
    elif strict and not clock.unit:
        remedy = f"say what to take it for, as in `time {field.position or literal(field.column)} [s]`"
    else:
        return None
    message = f"{rows.paths[0]}, column {quoted(field.column)} {found.cause}; {remedy}"
    raise DataError(problem("unit-clash", message, field.column))


def date_order(times: Times | None) -> dict[str, str]:
    """The `dates` setting that these times were read under, since a few new rows can't settle it."""
    if times is None or times.cells is None or times.notation != "dates":
        return {}
    rows = np.linspace(0, len(times.seconds) - 1, 100).astype(np.intp)
    rows = rows[~np.isnan(times.seconds[rows])]
    for cell, seconds in zip(times.cells.take(rows).to_pylist(), times.seconds[rows].tolist(), strict=True):
        date = re.match(r"(\d\d?)[-/] ?(\d\d?)[-/]", cell)
        if date and int(date[1]) != int(date[2]):
            read = pd.Timestamp(seconds, unit="s")
            orders = {(read.day, read.month): "day first", (read.month, read.day): "month first"}
            if order := orders.get((int(date[1]), int(date[2]))):
                return {"dates": order}
    return {}


def sample_numbers(files: Indices) -> Numbers:
    """Each row's place in its own file, from 0."""
    return (np.arange(len(files)) - np.searchsorted(files, files)).astype(np.float64)


def side_by_side(dates: Cells, times: Cells) -> Cells:
    """A spreadsheet may give a date its midnight, and a time of day some first date."""
    days = pc.dictionary_encode(dates)
    dates = pc.replace_substring_regex(days.dictionary, r"[ T]0?0:00(:00)?$", "").take(days.indices)
    times = pc.replace_substring_regex(times, r"^(1899|19[07]0|1904)-\d\d-\d\d[ T]", "")
    either_empty = pc.or_(pc.equal(dates, ""), pc.equal(times, ""))
    return pc.if_else(either_empty, "", pc.binary_join_element_wise(dates, times, " "))


def past_midnight(seconds: Numbers, files: Indices) -> Numbers:
    """In a file whose times of day only rise, but for falls of over 12 hours, each such fall starts a day."""
    known, seconds = np.flatnonzero(~np.isnan(seconds)), seconds.copy()
    for rows in np.split(known, np.flatnonzero(np.diff(files[known])) + 1):
        steps = np.diff(seconds[rows])
        if ((steps >= 0) | (steps < -DAY / 2)).all():
            seconds[rows[1:]] += DAY * np.cumsum(steps < 0)
    return seconds
