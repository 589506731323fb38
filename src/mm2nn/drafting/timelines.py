"""The columns that may tell the time of each row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path

import numpy as np

from mm2nn.data import Clock, DataError
from mm2nn.data.cells.sort_keys import are_dates
from mm2nn.data.csv_output import as_cells
from mm2nn.data.times import read_time_cells, side_by_side, verbatim
from mm2nn.drafting.column import Column
from mm2nn.drafting.roles import CLOCK, DATE, TIME_UNITS, TIMESTAMP, looks_like, time_word
from mm2nn.drafting.survey import Survey
from mm2nn.ir.columns import Numbers
from mm2nn.signals.log_order import order_log


@dataclass(frozen=True, eq=False)
class Timeline:
    """A column of times, or a date and a time in two."""

    columns: tuple[Column, ...]
    seconds: Numbers
    has_dates: bool
    unit: str = ""  # that a word of the heading gives, as `minute` does
    doubt: DataError | None = None  # what to ask before these times are used

    @property
    def written(self) -> str:
        return ", ".join(column.written for column in self.columns)

    @property
    def has_unit(self) -> bool:
        """Or else bare numbers are taken for seconds."""
        return bool(self.unit or self.has_dates or self.columns[0].unit or self.columns[0].kind == "category")

    @cached_property
    def steps(self) -> Numbers:
        return np.diff(self.seconds[~np.isnan(self.seconds)])

    @cached_property
    def distinct(self) -> int:
        return len(np.unique(self.seconds[~np.isnan(self.seconds)]))

    @property
    def is_sorted(self) -> bool:
        """Whichever way round."""
        return bool((self.steps >= 0).all() or (self.steps <= 0).all())

    @property
    def starts_again(self) -> bool:
        """As a clock does that counts from the start of each cycle."""
        return len(order_log(self.seconds, np.zeros(len(self.seconds), np.intp))) > 1

    @cached_property
    def interval(self) -> float:
        """The usual time from row to row."""
        return abs(float(np.median(self.steps))) if len(self.steps) else 0.0

    @property
    def is_even(self) -> bool:
        """Whether the rows come by the clock, and not as things happen."""
        ratios = self.steps / (np.median(self.steps) or np.inf)
        return bool(((ratios > 0.6) & (ratios < 1.6)).mean() > 0.8)


def find_timelines(survey: Survey) -> list[Timeline]:
    """Those that can be read, the finest first."""
    clocks = [column for column in survey.columns if column.left_out in (TIMESTAMP, CLOCK) and not column.is_joined]
    found = [_read(columns, survey) for columns in (*_dates_with_times(clocks), *((one,) for one in clocks))]
    moving = [one for one in found if one and one.distinct > 1]
    return sorted(moving, key=lambda one: (-round(float((one.steps != 0).mean()), 1), not one.has_dates))


def _dates_with_times(clocks: Sequence[Column]) -> Iterator[tuple[Column, ...]]:
    """Each date that has a time of day beside it."""
    stamps = [column for column in clocks if column.left_out == TIMESTAMP]
    for date, time in product(stamps, stamps):
        if abs(time.position - date.position) == 1 and looks_like(date, DATE):
            both = side_by_side(as_cells(date.values), as_cells(time.values))
            if are_dates(both).sum() >= 0.99 * len(date.filled):
                yield date, time


def _read(columns: tuple[Column, ...], survey: Survey, doubt: DataError | None = None) -> Timeline | None:
    first = columns[0]
    unit = TIME_UNITS.get(time_word(first), "") if first.kind == "number" and not first.unit else ""
    cells = {verbatim(column.source).name: as_cells(column.values) for column in columns}
    reading = {**survey.reading, "decimal": ".", **({"dates": "day first"} if doubt else {})}
    reading["times"] = ""  # as in training, numbers may show themselves to be dates
    clock, rows = Clock(tuple(column.source for column in columns), unit), np.arange(len(first.values)) + 1
    try:
        times = read_time_cells(clock, cells, first.unit, Path(survey.pattern), rows, reading)
    except DataError as error:
        return _read(columns, survey, error) if error.faults[0].check == "ambiguous-date" and not doubt else None
    return Timeline(columns, times.seconds, times.notation == "dates", unit, doubt)
