"""Numbers that a file stores as such. They are exact, and have no say in the decimal mark of those written as text."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mm2nn.data.cells.numbers import mask_missing_numbers, parse
from mm2nn.data.sheet import Block, Cells, LazyColumns, Sheet
from mm2nn.ir.columns import Mask, Numbers


def written_only(sheet: Sheet) -> Sheet:
    """With empty cells for the stored numbers."""
    return replace(
        sheet,
        sample=blank_stored_numbers(sheet.sample, sheet.stored),
        blocks=lambda: (
            replace(block, columns=blank_stored_numbers(block.columns, block.stored)) for block in sheet.blocks()
        ),
    )


def blank_stored_numbers(columns: Sequence[Cells], stored: Sequence[Any]) -> Sequence[Cells]:
    """The columns, each with empty cells for its stored numbers once it is asked for."""

    def column(place: int) -> Cells:
        if stored[place] is None:
            return columns[place]
        if not stored[place].null_count:
            return pa.repeat("", len(stored[place]))
        return pc.if_else(stored[place].is_null(), columns[place], "")

    return LazyColumns(len(columns), column) if stored else columns


def stored_at(block: Block, place: int | None) -> Any:
    """The numbers that a column stores as such, or None."""
    return block.stored[place] if block.stored and place is not None else None


def with_commas(cells: Cells, stored: Any) -> Cells:
    """Keys and times are parsed from text later, under the model's decimal mark."""
    return cells if stored is None else pc.if_else(stored.is_null(), cells, pc.replace_substring(cells, ".", ","))


def exact(stored: Any, markers: Sequence[str]) -> tuple[Numbers, Mask]:
    """The numbers, with NaN for the rest, and which of the rest are infinite."""
    values = np.asarray(stored.to_numpy(zero_copy_only=False), np.float64)
    if markers and stored.type == pa.float32():  # -999.9 is another number in 32 bits
        with np.errstate(over="ignore"):
            narrowed = parse(pa.array(markers, pa.string()), ".")[0].astype(np.float32)
        values = np.where(np.isin(values, narrowed), np.nan, values)
    values = mask_missing_numbers(values, markers)
    infinite = np.isinf(values)
    return np.where(infinite, np.nan, values) if infinite.any() else values, infinite


def overlaid(parsed: tuple[Numbers, Mask], stored: Any, markers: Sequence[str]) -> tuple[Numbers, Mask]:
    """Parsed numbers, with the stored ones in their place where a cell has one."""
    if stored is None:
        return parsed
    values, infinite = exact(stored, markers)
    return np.where(np.asarray(stored.is_null()), parsed[0], values), parsed[1] | infinite
