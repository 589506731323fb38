"""A table as written, whatever its format: named columns of cells, a block of rows at a time."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from mm2nn.ir.columns import Indices, Mask
from mm2nn.ir.program import Field

Cells: TypeAlias = Any  # a pyarrow array of strings, with "" for an empty cell


@dataclass(frozen=True, eq=False)
class LazyColumns(Sequence[Cells]):
    """Columns that are made only when they are asked for."""

    width: int
    column: Callable[[int], Cells]

    def __len__(self) -> int:
        return self.width

    def __getitem__(self, place: Any) -> Any:
        return self.column(range(self.width)[place])


@dataclass(frozen=True, eq=False)
class Block:
    """Some rows of a table, as columns of text."""

    columns: Sequence[Cells]
    rows: Indices  # as a spreadsheet numbers them
    surplus: Indices  # cells beyond the header's, or short of them; a row's values are in place only where it is 0
    skipped: Counter[str] = field(default_factory=Counter)  # rows that hold no data, by reason
    stored: Sequence[Any] = ()  # for each column, None or an array of the numbers that the file holds, null for text
    notes: tuple[str, ...] = ()  # on rows that may hold no data

    @classmethod
    def empty(cls, width: int) -> "Block":
        return cls([pa.array([], pa.string())] * width, np.zeros(0, np.intp), np.zeros(0, np.intp))

    def cells(self, place: int) -> list[str]:
        return [column[place].as_py() for column in self.columns]

    def then(self, other: "Block") -> "Block":
        columns = [pa.concat_arrays(pair) for pair in zip(self.columns, other.columns, strict=True)]
        rows, surplus = np.append(self.rows, other.rows), np.append(self.surplus, other.surplus)
        pairs = zip(self.stored, other.stored, strict=True)
        stored = [None if pair[0] is None else pa.concat_arrays(pair) for pair in pairs]
        return Block(columns, rows, surplus, self.skipped + other.skipped, stored, self.notes + other.notes)

    def only(self, kept: Mask) -> "Block":
        if kept.all():
            return self
        columns = [column.take(np.flatnonzero(kept)) for column in self.columns]
        stored = [None if numbers is None else numbers.filter(kept) for numbers in self.stored]
        return Block(columns, self.rows[kept], self.surplus[kept], self.skipped, stored, self.notes)


@dataclass(frozen=True, eq=False)
class Sheet:
    """An opened table: its headings, and a way to read its blocks."""

    path: Path
    names: tuple[str, ...]
    units: tuple[str, ...]  # what the units rows say of each column, or empty texts
    places: Mapping[str, int]  # of the wanted columns that were found, from 0
    sample: Sequence[Cells]  # the first rows of each column
    usual_decimal: str | None  # how to read `1.234` when no cell settles it
    blocks: Callable[[], Iterator[Block]]
    stored: Sequence[Any] = ()  # of the sample, as in a block
    name: str | None = None  # what `sheet` calls it, in a file that has several
    path_parts: int = 0  # closing columns that come from the file's path
    unit_columns: Mapping[int, int] = field(default_factory=dict)  # by a column's place: where its rows' units stand
    cell_units: Mapping[int, str] = field(default_factory=dict)  # by a column's place: the unit that its cells carry
    in_training: bool = False  # the fields are a model's as declared, not a result's
    separator: str | None = None  # of delimited text, as is the next
    encoding: str = "utf-8"
    apart: tuple[str, ...] = ()  # columns of the same group that have another length or rate
    notes: tuple[str, ...] = ()  # on how it was read
    settled: Mapping[str, str] = field(default_factory=dict)  # settings to keep for new data, if it was regrouped

    @property
    def width(self) -> int:
        return len(self.names) - self.path_parts

    def number_places(self, fields: Iterable[Field]) -> set[int]:
        """Of the number fields that were found."""
        return {self.places[one.column] for one in fields if one.kind == "number" and one.column in self.places}
