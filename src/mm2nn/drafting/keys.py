"""The `group by` and `order by` that a table calls for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

from mm2nn.data import DataError
from mm2nn.data.cells.sort_keys import are_dates, sort_keys
from mm2nn.data.csv_output import as_cells
from mm2nn.data.times import side_by_side
from mm2nn.drafting.column import Column
from mm2nn.drafting.roles import BATCH, CLOCK, DATE, TIMESTAMP, looks_like
from mm2nn.drafting.survey import Survey

FEWEST_FILES, FEWEST_GROUPS, FEWEST_TIMES = 3, 5, 10


@dataclass(frozen=True)
class Key:
    """A `group by` or `order by` setting; written as a comment unless it is in force."""

    setting: str
    columns: tuple[Column, ...]  # none for the file
    in_force: bool


def keys(survey: Survey) -> list[Key]:
    """The first that suits the data is in force, and the rest are suggestions."""
    batches = [column for column in survey.columns if column.left_out == BATCH and column.distinct >= FEWEST_GROUPS]
    clocks = [column for column in survey.columns if column.left_out in (TIMESTAMP, CLOCK)]
    found: list[Key] = []
    if survey.files >= FEWEST_FILES:
        found.append(Key("group by", (), True))
    if batches:
        batch = min(batches, key=_runs_per_value)
        found.append(Key("group by", (batch,), not found and _is_full(batch, survey) and _is_spread(batch)))
    dates = [column for column in clocks if column.left_out == TIMESTAMP and looks_like(column, DATE)]
    if survey.files > 1 or any(column.distinct > 1 for column in dates):  # other clocks start anew
        clocks = dates
    orders: dict[Column, tuple[Column, ...]] = {clock: (clock,) for clock in clocks} | dict(
        _dates_with_times(dates, survey)
    )
    clock = max(orders, key=lambda column: column.distinct, default=None)
    if clock and clock.distinct >= FEWEST_TIMES:
        needed = not any(key.in_force for key in found) and _is_full(clock, survey)
        if _sorts(clock, survey, needed):
            found.append(Key("order by", orders[clock], needed))
    return found


def _dates_with_times(dates: Sequence[Column], survey: Survey) -> Iterator[tuple[Column, tuple[Column, ...]]]:
    """Each date that has a time of day beside it, as one column and as the two."""
    for date, time in product(dates, survey.columns):
        if abs(time.position - date.position) == 1 and time.left_out == TIMESTAMP:
            both = side_by_side(as_cells(date.values), as_cells(time.values))
            stamps = replace(date, values=both.to_pandas().replace("", None))
            if _is_full(stamps, survey) and are_dates(both.filter(stamps.values.notna().to_numpy())).all():
                yield stamps, (date, time)


def _runs_per_value(column: Column) -> float:
    """1 where the rows of each batch stand together."""
    return int((column.filled != column.filled.shift()).sum()) / column.distinct


def _is_full(column: Column, survey: Survey) -> bool:
    """A row with no key would be left out."""
    return bool(column.values[survey.metric.filled.index].notna().mean() >= 0.99)


def _is_spread(column: Column) -> bool:
    return bool(column.filled.value_counts(normalize=True).max() <= 0.5)


def _sorts(column: Column, survey: Survey, needed: bool) -> bool:
    if column.kind == "number":  # a clock that starts anew would mix the rows up
        return column.filled.is_monotonic_increasing or column.filled.is_monotonic_decreasing
    try:
        sort_keys(list(column.filled.unique()), column.heading or column.name, survey.reading, lambda _: survey.pattern)
    except DataError as error:
        if needed and error.faults[0].check == "ambiguous-date":
            raise
        return False
    return True
