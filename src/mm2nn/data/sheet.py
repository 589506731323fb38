"""A table as written, whatever its format: named columns of cells, a block of rows at a time."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from mm2nn.core.columns import Indices, Mask

Cells: TypeAlias = Any  # a pyarrow array of strings, with "" for an empty cell


@dataclass(frozen=True, eq=False)
class Block:
    columns: Sequence[Cells]
    rows: Indices  # as a spreadsheet numbers them
    surplus: Indices  # cells beyond the header's, or short of them; a row's values are in place only where it is 0
    skipped: Counter[str] = field(default_factory=Counter)  # rows that hold no data, by reason

    def cells(self, place: int) -> list[str]:
        return [column[place].as_py() for column in self.columns]

    def then(self, other: "Block") -> "Block":
        columns = [pa.concat_arrays(pair) for pair in zip(self.columns, other.columns, strict=True)]
        rows, surplus = np.append(self.rows, other.rows), np.append(self.surplus, other.surplus)
        return Block(columns, rows, surplus, self.skipped + other.skipped)

    def only(self, kept: Mask) -> "Block":
        if kept.all():
            return self
        columns = [column.take(np.flatnonzero(kept)) for column in self.columns]
        return Block(columns, self.rows[kept], self.surplus[kept], self.skipped)


@dataclass(frozen=True, eq=False)
class Sheet:
    path: Path
    names: tuple[str, ...]
    units: tuple[str, ...]  # the cells of a units row, or empty texts
    places: Mapping[str, int]  # of the wanted columns that were found, from 0
    sample: Sequence[Cells]  # the first rows of each column
    usual_decimal: str | None  # how to read `1.234` when no cell settles it
    blocks: Callable[[], Iterator[Block]]
