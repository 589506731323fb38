"""The columns of a table that no model describes yet: where its header is, and which column the metric is."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

import numpy as np

from mm2nn.common.errors import InputError, did_you_mean
from mm2nn.common.text import listed
from mm2nn.data.cells.numbers import is_gap, is_number
from mm2nn.data.errors import DataError, problem, quoted
from mm2nn.data.headers import name_key
from mm2nn.data.reader import open_sheet
from mm2nn.data.stated_units import split_heading
from mm2nn.drafting.column import Column
from mm2nn.drafting.names import clear_of_outputs, name_columns
from mm2nn.ir.program import Field
from mm2nn.language.checks.declarations import MOST_VARIABLES
from mm2nn.language.headings import Heading, read_headings

MOST_LISTED = 30
SHORTEST_AXIS, SHORTEST_CURVED, JUDGED_ROWS = 5, 12, 30


def stated_header(path: Path, metric: str | None, reading: Mapping[str, str]) -> dict[str, str]:
    """The `header row` of a table whose first row may mislead: names that are numbers, or values that are texts."""
    sheet = open_sheet(path, (), reading)[0]
    names = [one.text for one in read_headings(sheet)[: sheet.width]]
    if "header" in reading or (any(names) and not any(map(is_number, names))):
        return {}
    if not (block := next((one for one in sheet.blocks() if len(one.rows) > 2), None)):
        return {}
    columns = [block.columns[at][:JUDGED_ROWS].to_pylist() for at in range(sheet.width)]
    rows, numbers = list(zip(*columns, strict=True)), block.rows.tolist()
    if not any(names):
        header = {"header": str(numbers[0])} if _is_axis(rows[0]) and not _is_axis(rows[1]) else {}
        return header if header and open_sheet(path, (), {**reading, **header})[0].names != sheet.names else {}
    if _is_axis(names):
        return {} if any(sheet.units) else {"header": str(numbers[0] - 1)}
    if numbers[0] > 2 and _heads_an_index(path, {**reading, "header": str(numbers[0] - 2)}, sheet.width):
        return {"header": str(numbers[0] - 2)}
    if metric is not None and _position(metric) is None:  # its heading shows where the header is
        return {}
    for number, row, below in zip(numbers, rows, rows[1:], strict=False):
        if all(text and not is_number(text) for text, cell in zip(row, below, strict=True) if cell) and any(
            map(is_number, below)
        ):
            return {"header": str(number)}  # what was taken for the header is a line of settings above it
    pairs = [(name, cell) for name, cell in zip(names, rows[0], strict=True) if not is_gap(name) and not is_gap(cell)]
    return {"header": "0"} if all(is_number(name) == is_number(cell) for name, cell in pairs) else {}


def _heads_an_index(path: Path, reading: Mapping[str, str], width: int) -> bool:
    """Whether this header names every column but the first, as pandas writes it. Over two, it looks like a title."""
    try:
        names = open_sheet(path, (), reading)[0].names[:width]
    except DataError:
        return False
    return len(names) == width > 1 and not names[0].strip() and all(one and not is_number(one) for one in names[1:])


def _is_axis(cells: Sequence[str]) -> bool:
    """Whether a row's numbers go up or down in even or slowly changing steps, as wavelengths and wavenumbers do."""
    written = [cell.strip().replace(",", ".") for cell in cells]
    steps = np.diff([float(cell) for cell in written if re.fullmatch(r"-?[0-9]+(\.[0-9]*)?([eE][-+]?[0-9]+)?", cell)])
    if len(steps) < SHORTEST_AXIS - 1 or abs(np.sign(steps).sum()) < len(steps):
        return False
    is_even = (np.abs(steps - np.median(steps)) < abs(np.median(steps)) / 2).all()
    is_smooth = len(steps) >= SHORTEST_CURVED and np.mean(np.abs(np.diff(steps)) < np.abs(steps[1:]) / 2) > 0.9
    return bool(is_even or is_smooth)


def open_columns(
    paths: Sequence[Path], metric: str | None, reading: Mapping[str, str]
) -> tuple[list[Column], Column | None]:
    """Where the first full row does not name the metric, the metric shows where the header is, or that none is."""
    columns = _headed(paths, (), reading)
    _refuse_untimed_tags(paths[0], columns)
    if metric is None:
        return columns, None
    position = _position(metric)
    if (not _matches(columns, metric) or position is not None) and not _has_tags(paths[0], metric, reading):
        hint = Field("metric", metric if position is None else "metric", position=position)
        led = _headed(paths, (hint,), reading) if position is None or 1 <= position <= len(columns) else columns
        is_split = position is None and _by_word(columns, metric) and len(led) != len(columns)  # at its spaces
        columns = led if _matches(led, metric) and not is_split else columns
    return columns, find_metric(columns, metric, str(paths[0]))


def _refuse_untimed_tags(path: Path, columns: Sequence[Column]) -> None:
    """The reader makes columns of tags that have times. Without those, the values are of many quantities."""
    keys = [name_key(column.heading) for column in columns]
    if len(keys) == 2 and re.fullmatch(r"(tag|var|point)(name|path|id)?,(var|tag)?value", ",".join(keys)):
        message = f"{path} has one tag to a row, and no times by which to set the tags side by side; export those too"
        raise DataError(problem("one-tag-per-row", message))


def _has_tags(path: Path, metric: str, reading: Mapping[str, str]) -> bool:
    """Whether the columns are a historian's tags. Raises DataError for a table like that which has no times."""
    sheet = open_sheet(path, (), reading)[0]
    for name, cells in zip(sheet.names, sheet.sample, strict=True) if _position(metric) is None else ():
        if cells.to_pylist().count(metric) > 2:
            message = (
                f"{quoted(metric)} is a value in the column {quoted(name)} of {path}, and no heading. If the table has "
                'one reading to a row, write its model by hand, with its counting column as the time: `time "Part"`'
            )
            raise DataError(problem("one-tag-per-row", message))
    return bool(sheet.settled)


def find_metric(columns: Sequence[Column], metric: str, source: str) -> Column:
    """By its heading, with or without the unit; by a word that only one heading has; or by its position."""
    found = _matches(columns, metric) or ([] if _position(metric) else _by_word(columns, metric))
    if not found:
        raise InputError(f"{source} has no {_instead(metric, columns)}")
    if len(found) > 1:
        which = listed((f"{column.position} ({quoted(column.heading)})" for column in found), most=MOST_LISTED)
        advice = "whole heading" if any(column.is_joined for column in found) else "number"
        raise InputError(f"{quoted(metric)} matches the columns {which} of {source}; give `--metric` one's {advice}")
    clear_of_outputs(columns, found[0])
    return found[0]


def list_columns(columns: Sequence[Column]) -> str:
    """For a message that asks for one of them. Outcomes mostly stand last, so a long list loses its middle."""
    called, half = [column.called for column in columns], MOST_LISTED // 2
    if len(called) > MOST_LISTED + half:
        called[half:-half] = [f"… {len(called) - 2 * half:,} more …"]
    return listed(called)


def _headed(paths: Sequence[Path], fields: Sequence[Field], reading: Mapping[str, str]) -> list[Column]:
    sheet = open_sheet(paths[0], fields, reading)[0]
    if len(sheet.names) > MOST_VARIABLES:
        raise InputError(f"{paths[0]} has {len(sheet.names):,} columns, and a model holds at most {MOST_VARIABLES:,}")
    headings = read_headings(sheet)
    own, parts = headings[: sheet.width], headings[sheet.width :]
    columns = _numbered_by_file(own, parts, paths, reading) or name_columns(headings)
    for column in columns[sheet.width :]:
        column.is_in_path = True
    return columns


def _numbered_by_file(
    own: Sequence[Heading], parts: Sequence[Heading], paths: Sequence[Path], reading: Mapping[str, str]
) -> list[Column]:
    """Where each file has its own number in every heading, as in `X097_force`, the columns go by position."""

    def plain(text: str) -> str:
        return re.sub(r"[^\W\d_]?[0-9]{2,}", " ", text, count=1).strip(" _-")

    def names(path: Path) -> Sequence[str]:
        sheet = open_sheet(path, (), reading)[0]
        return sheet.names[: sheet.width]

    if len(paths) < 2 or not all(one.text != plain(one.text) for one in own):
        return []
    if not set(names(paths[1])).isdisjoint(one.text for one in own):
        return []
    columns = name_columns([*(replace(one, label=plain(one.label), is_alone=False) for one in own), *parts])
    for path in paths[1:]:
        for column, name in zip_longest(columns[: len(own)], names(path)[: len(own)]):
            if plain(name or "") != plain(column.heading):
                column.left_out = "is not in every file"
    return columns


def _position(metric: str) -> int | None:
    return int(metric) if re.fullmatch("[0-9]{1,9}", metric) else None


def _matches(columns: Sequence[Column], metric: str) -> list[Column]:
    if (position := _position(metric)) is not None:
        return [column for column in columns if column.position == position and not column.is_joined]
    key = name_key(metric)
    return (
        [column for column in columns if column.heading == metric.strip()]
        or [column for column in columns if name_key(column.heading) == key]
        or [column for column in columns if key in map(name_key, (column.name, split_heading(column.heading)[0]))]
    )


def _by_word(columns: Sequence[Column], metric: str) -> list[Column]:
    return [column for column in columns if metric.strip().casefold() in column.name.casefold().split("_")]


def _instead(metric: str, columns: Sequence[Column]) -> str:
    if not (headed := [column for column in columns if column.heading]):
        return f"header; give `--metric` the column's number, from 1 to {len(columns)}"
    hint = did_you_mean(metric, [column.heading for column in headed])
    return f"column {quoted(metric)}{hint or f'; it has {list_columns(headed)}'}"
