"""A column of times, or a date and a time in two columns, as seconds."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mm2nn.common.text import literal
from mm2nn.data import durations, zones
from mm2nn.data.cells import numbers
from mm2nn.data.cells.numbered_dates import DAY_NUMBER, as_dates, from_day_numbers
from mm2nn.data.cells.sort_keys import Notation, are_dates, moments
from mm2nn.data.conversion import Conversion, conversion
from mm2nn.data.errors import DataError, problem, quoted
from mm2nn.data.quantities import carried_unit, without_unit
from mm2nn.data.sheet import Cells
from mm2nn.data.stated_units import Refusal, settle_conversion
from mm2nn.data.unit_mentions import in_cell
from mm2nn.data.wrapping import unwrap_counter, unwrap_times_of_day
from mm2nn.data.zones import DAY
from mm2nn.ir.columns import Indices, Mask, Numbers
from mm2nn.ir.program import Field

if TYPE_CHECKING:
    from mm2nn.data.rows import Rows

IF_DATES = " if dates"  # ends the name of a time whose column may hold other texts instead
MINUTES = r"^(\d\d:\d\d[.,]\d)?$"  # as a spreadsheet shows a time with a fraction of a second


@dataclass(frozen=True)
class Clock:
    """Where the time of a row stands."""

    columns: tuple[str | int, ...]  # one, or a date and a time; a number is a position from 1
    unit: str = ""  # of times that are numbers
    format: str = ""  # in strptime's codes


@dataclass(frozen=True, eq=False)
class Times:
    """A time column in seconds, with the way that it was written."""

    seconds: Numbers  # dates count from 1970, and in UTC if they or the data block give a zone
    notation: Notation
    cells: Cells | None = None  # None under `rate`
    in_utc: bool = False
    zone: str = ""  # of the plant's clocks
    doubtful: Mask | None = None  # rows that may be of either pass of a repeated hour
    turn: float = 0  # seconds after which the clock starts again

    def written(self, row: int) -> str:
        """As the source has it."""
        return f"{self.seconds[row]:.12g} s" if self.cells is None else str(self.cells[int(row)].as_py())

    def only(self, rows: Indices) -> "Times":
        cells = None if self.cells is None else self.cells.take(rows)
        return replace(self, seconds=self.seconds[rows], cells=cells, doubtful=None)

    @cached_property
    def wall(self) -> Numbers:
        """As the plant's clocks show them: those of its zone, or else as each date is written."""
        return zones.to_wall(self.seconds, self.zone) if self.zone else self.seconds + self.offsets

    @cached_property
    def offsets(self) -> Numbers:
        """From UTC, as each date gives it. They are 0 where a zone is known, since that holds for every row."""
        is_stated = self.in_utc and not self.zone and self.cells is not None
        return zones.stated_offsets(self.cells) if is_stated else np.zeros(len(self.seconds))

    @property
    def certain(self) -> Numbers:
        """With NaN for a time that may mean two."""
        return self.seconds if self.doubtful is None else np.where(self.doubtful, np.nan, self.seconds)


@dataclass(frozen=True, eq=False)
class TimeCells:
    """The cells of a clock, with what it takes to read them and to speak of them."""

    clock: Clock
    columns: Sequence[Cells]
    unit: str  # that the first one's heading states
    at: Callable[[int], str]  # where a row stands
    files: Indices

    @cached_property
    def cells(self) -> Cells:
        return side_by_side(*self.columns) if len(self.columns) > 1 else self.columns[0]

    @property
    def heading(self) -> str:
        return verbatim(self.clock.columns[0]).column

    def moments(self, reading: Mapping[str, str]) -> tuple[Numbers, Notation]:
        """The costly part of reading them. A join or an order reads them again, under other settings of the clock."""
        settings = tuple((key, reading[key]) for key in ("decimal", "dates") if key in reading)
        if settings not in self._moments:
            self._moments[settings] = moments(self.cells, self.heading, dict(settings), self.at)
        seconds, notation = self._moments[settings]
        return seconds.copy(), notation

    @cached_property
    def _moments(self) -> dict[tuple[tuple[str, str], ...], tuple[Numbers, Notation]]:
        return {}

    def refuse(self, wrong: Mask, complaint: str, check: str = "bad-date") -> None:
        if wrong.any():
            row = int(wrong.argmax())
            message = f'{self.at(row)}, column "{self.heading}": {quoted(self.cells[row].as_py())} {complaint}'
            raise DataError(problem(check, message, self.heading))


def verbatim(column: str | int, missing: tuple[str, ...] = ()) -> Field:
    """The field under which `Rows.cells` holds a column."""
    heading, position = (f"column {column}", column) if isinstance(column, int) else (column, None)
    return Field(f"cells of {heading}", heading, "category", missing=missing, position=position)


def zone_of(reading: Mapping[str, str]) -> str:
    """The zone that the data block names, or else one whose changes of the clock training came upon."""
    return reading.get("zone", reading.get("usual zone", ""))


def read_times(
    clock: Clock, rows: "Rows", reading: Mapping[str, str], wanted: Mask | None = None, strict: bool = False
) -> Times:
    """An empty time is NaN, and so is one in a row that is not wanted.

    Unless `strict`, numbers in a unit that is none of time count as seconds, which serves to pair or sort rows.
    """
    names = [verbatim(column).name for column in clock.columns]
    columns = [rows.cells[name] for name in names]
    if wanted is not None and not wanted.all():
        columns = [pc.if_else(pa.array(wanted), cells, "") for cells in columns]
    found = TimeCells(clock, columns, rows.units.get(names[0], ""), lambda row: rows.at(row, names[0]), rows.files)
    return parse_times(found, reading, strict=strict)


def read_dates(name: str, clock: Clock, rows: "Rows", reading: Mapping[str, str]) -> Numbers:
    """Seconds since 1970 on the plant's clock, for an expression. Raises DataError for times of another kind."""
    field = verbatim(clock.columns[0])
    try:
        times = read_times(clock, rows, {**reading, "times": "dates"})
        if times.notation != "dates":
            advice = "and this expression needs dates; declare it as a variable instead"
            raise DataError(problem("bad-date", f'"{field.column}" holds {times.notation}, {advice}', field.column))
    except DataError:
        cells = pc.unique(rows.cells[field.name])
        if not name.endswith(IF_DATES) or (are_dates(cells) & ~numbers.matching(cells, r"^\d{4}-\d\d-\d\d$")).any():
            raise
        return np.full(len(rows.numbers), np.nan)
    return times.wall


def read_time_cells(
    clock: Clock,
    cells: Mapping[str, Cells],
    unit: str,
    path: Path,
    numbers: Indices,
    reading: Mapping[str, str],
    after: float = np.nan,
) -> Times:
    """As `read_times`, for the cells of new data, which settle nothing. `after` is the time of the row before them."""
    columns = [cells[verbatim(column).name] for column in clock.columns]
    found = TimeCells(clock, columns, unit, lambda row: f"{path}, row {numbers[row]}", np.zeros(len(numbers), np.intp))
    return parse_times(found, as_settled(reading), after=after)


def as_settled(reading: Mapping[str, str]) -> dict[str, str]:
    """The settings, under which numbers are no dates and clocks are not set back unless that is known already."""
    return {"times": "numbers", "usual zone": "", **reading}


def parse_times(found: TimeCells, reading: Mapping[str, str], strict: bool = False, after: float = np.nan) -> Times:
    """Raises DataError for a cell that is no time, and for times that can be read in two ways."""
    cells, clock = found.cells, found.clock
    filled = np.asarray(pc.binary_length(cells)) > 0
    if clock.format and clock.format != DAY_NUMBER and not (_are_periods(cells, reading) or _are_iso(cells, clock)):
        stamps = pd.to_datetime(cells.to_pandas(), format=clock.format, errors="coerce", utc=True)
        seconds = ((stamps - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(seconds=1)).to_numpy(np.float64)
        found.refuse(filled & np.isnan(seconds), f'does not fit the format "{clock.format}"')
        if not any(f"%{code}" in clock.format for code in "djcx"):
            return _of_day(found, seconds % DAY)
        return _dates(found, seconds, filled & ("%z" in clock.format.lower()), reading, after)
    if filled.any() and numbers.matching(cells[:1], MINUTES)[0] and numbers.matching(cells, MINUTES).all():
        return _of_minutes(found)
    if found.unit and (carried := carried_unit(cells)) and carried in found.unit:
        found = replace(found, columns=[cells := without_unit(cells, carried)])
    seconds, notation = found.moments(reading)
    if notation == "texts":
        advice = 'correct the cell, or give the layout, as in `time "Stamp" format "%d.%m.%Y %H:%M:%S"`'
        found.refuse(filled & np.isnan(seconds), f"is not a time; {advice}")
    if notation == "numbers":
        return _numbers(found, seconds, reading, strict, after)
    return (
        _dates(found, seconds, zones.give_zone(cells), reading, after)
        if notation == "dates"
        else _of_day(found, seconds)
    )


def _are_periods(cells: Cells, reading: Mapping[str, str]) -> bool:
    """Their starts are written in one way, whatever the file's format."""
    return "periodSeconds" in reading and bool(
        numbers.matching(cells, r"^(\d{4}-\d\d-\d\d )?\d\d:\d\d:\d\d[.\d]*(Z|[-+]\d\d:\d\d)?$|^$").all()
    )


def _are_iso(cells: Cells, clock: Clock) -> bool:
    """Times that have a type of their own, as in a DataFrame or a workbook, come so whatever the `format` is."""
    iso = r"^\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d[.\d]*(Z|[-+]\d\d:?\d\d)?)?$|^$"
    return not clock.format.startswith("%Y-%d") and bool(numbers.matching(cells, iso).all())


def _of_minutes(found: TimeCells) -> Times:
    """The hours can be counted only if the rows are so close that none is missed."""
    seconds = durations.parse(found.cells)
    steps = np.diff(seconds, prepend=np.nan)
    advice = "export the whole time, or use a column that counts the rows"
    if (steps < 0).any():
        found.refuse(steps % zones.HOUR > zones.HOUR / 6, f"shows only minutes and seconds, and starts again; {advice}")
    return Times(seconds + zones.HOUR * np.cumsum(steps < 0), "times of day", found.cells, turn=zones.HOUR)


def _of_day(found: TimeCells, seconds: Numbers) -> Times:
    seconds, turn = unwrap_times_of_day(seconds, found.files)
    return Times(seconds, "times of day", found.cells, turn=turn)


def _numbers(found: TimeCells, values: Numbers, reading: Mapping[str, str], strict: bool, after: float) -> Times:
    cells, clock = found.cells, found.clock
    if "decimal" not in reading and numbers.holds(cells, ",") and not numbers.votes([cells]):
        advice = 'write `decimal ","` or `decimal "."` in the settings of this file'
        complaint = f"may have a decimal mark or a thousands separator; {advice}"
        found.refuse(numbers.matching(cells, ","), complaint, "ambiguous-number")
    if clock.format == DAY_NUMBER:
        return _dates(found, from_day_numbers(values), np.zeros(len(values), bool), reading, after)
    stated, declared = _stated_unit(found, strict), conversion(clock.unit, "s")
    if stated and declared and stated.factor != declared.factor:
        message = f'{found.at(0)}, column "{found.heading}" is in {stated.unit}, but the model says {clock.unit}'
        raise DataError(problem("unit-clash", message, found.heading))
    change, known = declared or stated, reading.get("times")
    may_be_dates = known == "dates" or not (change or known)
    if may_be_dates and (dates := as_dates(values, found.heading, are_dates=known == "dates")):
        return _dates(found, dates[0], np.full(len(values), dates[1]), reading, after)
    values, turn = unwrap_counter(values, found.files)
    factor = change.factor if change else 1
    return Times(values * factor, "numbers", cells, turn=float(reading.get("turn", turn * factor)))


def _dates(found: TimeCells, seconds: Numbers, zoned: Mask, reading: Mapping[str, str], after: float) -> Times:
    plain, zone = ~zoned & ~np.isnan(seconds), zone_of(reading)
    if reading.get("clock") == "plain" and not zone:
        complaint = f"gives a zone, and the times that the model learned from gave none; {zones.NAME_THE_CLOCK}"
        found.refuse(zoned & ~np.isnan(seconds), f"{complaint}, and build again", "bad-setting")
    if not plain.any():
        return Times(seconds, "dates", found.cells, True, zone)
    if zoned[~np.isnan(seconds)].any() and "zone" not in reading:
        found.refuse(plain, f"gives no time zone, as other times of this column do; {zones.NAME_THE_ZONE}")
    _refuse_twelve_hours(found, seconds)
    zone = zone or ("" if "usual zone" in reading else zones.zone_that_fits(seconds))
    if not zone:
        return Times(seconds, "dates", found.cells)
    utc, doubtful = zones.to_utc(np.where(plain, seconds, np.nan), zone, after)
    advice = 'if this clock has no summer time, name its offset, as in `zone "UTC+1"`'
    found.refuse(plain & np.isnan(utc), f"is in the hour that the clocks of {zone} skip; {advice}")
    return Times(np.where(plain, utc, seconds), "dates", found.cells, "zone" in reading, zone, doubtful)


def _refuse_twelve_hours(found: TimeCells, seconds: Numbers) -> None:
    hours = seconds % DAY // zones.HOUR
    if np.nanmin(hours) == 1 and np.nanmax(hours) == 12:
        wraps = (hours[:-1] == 12) & (hours[1:] == 1) & (seconds[:-1] // DAY == seconds[1:] // DAY)
        if np.mean(np.diff(seconds) >= 0) > 0.9:
            found.refuse(np.append(False, wraps), "follows 12 o'clock with no am or pm; export the times with 24 hours")


def _stated_unit(found: TimeCells, strict: bool) -> Conversion | None:
    change = settle_conversion(in_cell(found.unit), "s")
    if not isinstance(change, Refusal):
        return change
    if change.is_contradiction:
        remedy = "take the wrong one out of the file's header"
    elif strict and not found.clock.unit:
        column = found.clock.columns[0]
        remedy = f"say what to take it for, as in `time {column if isinstance(column, int) else literal(column)} [s]`"
    else:
        return None
    message = f"{found.at(0)}, column {quoted(found.heading)} {change.cause}; {remedy}"
    raise DataError(problem("unit-clash", message, found.heading))


def settled_by(times: Times | None) -> dict[str, str]:
    """The settings that these times were read under, since a few new rows can't settle them."""
    if times is None or times.cells is None:
        return {}
    found = {"times": "dates"} | _date_order(times) if times.notation == "dates" else {}
    found |= {"usual zone": times.zone} if times.zone and not times.in_utc else {}
    return found | (
        {"turn": repr(times.turn)} if times.turn and (times.notation, times.turn) != ("times of day", DAY) else {}
    )


def _date_order(times: Times) -> dict[str, str]:
    rows = np.linspace(0, len(times.seconds) - 1, 100).astype(np.intp)
    some = times.only(rows[~np.isnan(times.seconds[rows])])
    for row, seconds in enumerate(some.wall.tolist()):
        date = re.match(r"(\d\d?)[-/] ?(\d\d?)[-/]", some.written(row))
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
