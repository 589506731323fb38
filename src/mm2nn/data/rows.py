"""Every row of a query's files, typed, before any is filtered."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mm2nn.data.cells.decimals import settled_thousands
from mm2nn.data.cells.levels import as_levels, encode_cells, look_key, marker_keys
from mm2nn.data.cells.stored import written_only
from mm2nn.data.errors import DataError, Problem, and_more, problem
from mm2nn.data.historian.readings import SHORT_ROW
from mm2nn.data.portions import Portions
from mm2nn.data.reader import TypedBlock, misfit, open_sheet, typed_blocks
from mm2nn.data.sheet import Cells, Sheet
from mm2nn.data.stated_fields import as_stated
from mm2nn.data.stated_units import own_unit, unit_at
from mm2nn.ir.columns import GAP, Column, Indices, Texts, take_rows
from mm2nn.ir.program import Field

MOST_DOUBTS = 5
FIRST_SIZE = 2**12
MIDDLING = range(2**15, 2**19)  # sizes to leap over: numpy asks for huge pages from 4 MiB


class Growing:
    """Room that is never written takes no memory, and huge pages fill faster than small ones."""

    def __init__(self, kind: type = np.float64) -> None:
        self._room: NDArray[Any] = np.empty(FIRST_SIZE, kind)
        self._size = 0

    def extend(self, values: NDArray[Any]) -> None:
        end = self._size + len(values)
        if end > len(self._room):
            room = np.empty(end * (16 if end in MIDDLING else 2), self._room.dtype)
            room[: self._size] = self.values
            self._room = room
        self._room[self._size : end] = values
        self._size = end

    @property
    def values(self) -> NDArray[Any]:
        return self._room[: self._size]


@dataclass(frozen=True, eq=False)
class Rows:
    """The typed columns of all files, with each row's file and line."""

    paths: Sequence[Path]
    names: tuple[str, ...]
    fields: dict[str, Column]
    files: Indices  # places in `paths`
    numbers: Indices  # as a spreadsheet numbers the rows
    unread: Mapping[str, tuple[Indices, list[Cells]]]  # by field: the rows with text for a number, and those texts
    skipped: Counter[str]
    read_as: Mapping[str, Field]  # each field with the heading and the unit that its values have
    cells: Mapping[str, Cells]  # of the verbatim fields: without outer spaces, and empty for a marker
    units: Mapping[str, str]  # that the verbatim fields' columns state
    count_read: int
    joined: Mapping[str, "Rows"]  # by field: where its cells stand, if in a joined file
    shared: tuple[Indices, ...] = ()  # rows with one number in any of these came from one row of a file
    notes: tuple[str, ...] = ()
    settled: Mapping[str, str] = field(default_factory=dict)  # as a sheet has them
    carrying: frozenset[str] = frozenset()  # columns whose cells carry their unit
    is_exact: bool = True  # no joined value has a time between those of the rows

    def at(self, row: int, name: str = "") -> str:
        """Where the row stands, or that field's cell of it."""
        source = self.joined.get(name, self)
        return f"{source.paths[source.files[row]]}, row {source.numbers[row]}"

    def with_empty_row(self) -> "Rows":
        return replace(
            self,
            fields={
                name: Texts(np.append(one.codes, GAP), one.spellings)
                if isinstance(one, Texts)
                else np.append(one, np.nan)
                for name, one in self.fields.items()
            },
            files=np.append(self.files, 0),
            numbers=np.append(self.numbers, 0),
            cells={name: _whole([cells, pa.array([""])]) for name, cells in self.cells.items()},
        )

    def taken(self, rows: Indices) -> "Rows":
        unread = {}
        for name, (places, parts) in self.unread.items():
            wrong = np.flatnonzero(np.isin(rows, places))
            unread[name] = wrong, [_whole(parts).take(np.searchsorted(places, rows[wrong]))]
        return replace(
            self,
            fields={name: take_rows(column, rows) for name, column in self.fields.items()},
            files=self.files[rows],
            numbers=self.numbers[rows],
            unread=unread,
            cells={name: cells.take(rows) for name, cells in self.cells.items()},
            joined={name: source.taken(rows) for name, source in self.joined.items()},
            shared=tuple(numbers[rows] for numbers in self.shared),
        )


def gather(
    paths: Sequence[Path],
    fields: Sequence[Field],
    reading: Mapping[str, str],
    problems: list[Problem],
    verbatim: Collection[Field] = (),
    portions: Portions | None = None,
) -> Rows:
    """Adds to `problems` and reads on, so that one run finds all the faults. Verbatim fields stay cells."""
    headers, body = _Headers(), _Body()
    for file, path in enumerate(paths):
        long_rows: list[tuple[int, int]] = []
        try:
            sheet, absent = open_sheet(path, fields, reading)
            problems.extend(absent)
            headers.add(sheet, fields, verbatim, None if file else reading.get("decimal"))
            sheet = replace(sheet, in_training=True)
            fields = [replace(one, unit=headers.read_as[one.name].unit) for one in fields]
            for typed in (portions.next_blocks if portions else typed_blocks)(sheet, fields, reading, problems):
                is_long = typed.block.surplus > 0
                long_rows += zip(typed.block.rows[is_long], typed.block.surplus[is_long], strict=True)
                body.add(typed, sheet, fields, file)
        except DataError as error:
            problems.extend(error.problems)
        if long_rows:
            problems.append(_too_long(path, long_rows, sheet.width))
    as_written = {one.name for one in verbatim}
    return Rows(
        paths=paths,
        names=tuple(name for name, _ in headers.names if name),
        fields={one.name: body.column(one) for one in fields if one.name not in as_written},
        files=body.files.values,
        numbers=body.numbers.values,
        unread={name: (np.concatenate(rows), body.unread_cells[name]) for name, rows in body.unread_rows.items()},
        skipped=body.skipped,
        read_as=headers.read_as,
        cells={
            one.name: blank_missing_cells(body.texts[one.name], one.missing) for one in fields if one.name in as_written
        },
        units=headers.units,
        count_read=len(body.numbers.values) + body.skipped.total(),
        joined={},
        notes=(*headers.notes, *body.doubts),
        settled=headers.settled,
        carrying=frozenset(headers.carrying),
    )


class _Headers:
    """What the files say of their columns. Where they differ, the first counts."""

    def __init__(self) -> None:
        self.names = dict[tuple[str, int], None]()  # each with its number among its namesakes in a file
        self.read_as, self.units, self.settled = dict[str, Field](), dict[str, str](), dict[str, str]()
        self.notes, self.carrying = list[str](), set[str]()

    def add(self, sheet: Sheet, fields: Sequence[Field], verbatim: Collection[Field], decimal: str | None) -> None:
        self.carrying.update(column for column, place in sheet.places.items() if place in sheet.cell_units)
        thousands = settled_thousands(written_only(sheet), sheet.number_places(fields), decimal)
        self.settled = {**sheet.settled, **thousands, **self.settled}
        adopted, remarks = as_stated(fields, sheet)
        if not self.read_as:
            self.read_as, self.notes = adopted, [*sheet.notes, *remarks]
        for name, first in self.read_as.items():  # a later file may be the first to state a unit
            self.read_as[name] = first if own_unit(first) else replace(first, unit=adopted[name].unit)
        for one in verbatim:
            if one.column in sheet.places:
                self.units.setdefault(one.name, unit_at(sheet, sheet.places[one.column]))
        seen = Counter[str]()
        for name in map(str.strip, sheet.names):
            seen[name] += 1
            self.names[name, seen[name]] = None


class _Body:
    """The rows that are as wide as their table, by field."""

    def __init__(self) -> None:
        self.values = defaultdict[str, Growing](Growing)  # joining parts would double the memory
        self.texts, self.unread_cells = defaultdict[str, list[Cells]](list), defaultdict[str, list[Cells]](list)
        self.unread_rows = defaultdict[str, list[Indices]](list)
        self.files, self.numbers = Growing(np.intp), Growing(np.intp)
        self.skipped, self.doubts = Counter[str](), list[str]()

    def add(self, typed: TypedBlock, sheet: Sheet, fields: Sequence[Field], file: int) -> None:
        block = typed.block
        kept, has_misfits = np.flatnonzero(block.surplus == 0), block.surplus.any()
        self.skipped += block.skipped + Counter({SHORT_ROW: int((block.surplus < 0).sum())})
        self.doubts += block.notes[: MOST_DOUBTS - len(self.doubts)]
        for one in fields:
            if one.kind == "category":
                self.texts[one.name].append(typed.texts[one.name].take(kept) if has_misfits else typed.texts[one.name])
                continue
            self.values[one.name].extend(typed.numbers[one.name][kept if has_misfits else slice(None)])
            if typed.unread[one.name].any():
                wrong = np.flatnonzero(typed.unread[one.name][kept])
                self.unread_rows[one.name].append(wrong + len(self.numbers.values))
                cells = block.columns[sheet.places[one.column]].take(kept[wrong])
                self.unread_cells[one.name].append(pc.dictionary_encode(cells))
        self.files.extend(np.full(len(kept), file))
        self.numbers.extend(block.rows[kept])

    def column(self, of: Field) -> Column:
        if of.kind == "number":
            return self.values[of.name].values
        return as_levels(encode_cells(self.texts[of.name]), of.missing, look_key)


def _whole(parts: Sequence[Cells]) -> Cells:
    return pa.concat_arrays([pa.array([], pa.string()), *(pc.cast(part, pa.string()) for part in parts)])


def blank_missing_cells(parts: Sequence[Cells], markers: Sequence[str]) -> Cells:
    """The cells, trimmed, and empty where they mark a missing value."""
    cells = pc.utf8_trim_whitespace(_whole(parts))
    if not markers:
        return cells
    return pc.if_else(pc.is_in(pc.utf8_lower(cells), pa.array(marker_keys(markers))), "", cells)


def _too_long(path: Path, rows: list[tuple[int, int]], width: int) -> Problem:
    row, surplus = rows[0]
    return problem(
        "ragged-row",
        f"{path}, row {row}: {misfit(surplus, width)}{and_more(len(rows))}; "
        'put a cell that holds the separator in quotation marks, or name the right one, as in `separator ";"`',
    )
