"""Values that have types of their own, as blocks. A number keeps its value, and becomes text only for who asks."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import timedelta
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mm2nn.data.errors import Problem
from mm2nn.data.headers import locate
from mm2nn.data.sheet import Block, Cells, LazyColumns, Sheet
from mm2nn.data.unit_mentions import BETWEEN_CELLS
from mm2nn.ir.columns import Indices
from mm2nn.ir.program import Field

SAMPLE_ROWS = 500
LARGEST_WHOLE = 2**53
_CAST_AS_WRITTEN = (pa.string(), pa.large_string(), pa.bool_(), pa.date32())  # Arrow spells them as `as_text` does
UNIT_KEYS = {"unit", "units", "unit_string", "uom", "engineering_units"}


def sheet_of(
    path: Path,
    source: str,
    names: Sequence[str],
    fields: Sequence[Field],
    blocks: Callable[[], Iterator[Block]],
    first: Block | None = None,
    units: Sequence[str] = (),
) -> tuple[Sheet, list[Problem]]:
    """For a table with no titles or totals. Its names are empty if it has none."""
    places, problems = locate(fields, names, source, units)

    def at_least_one() -> Iterator[Block]:
        rest = blocks()
        yield next(rest, None) or block_of_rows([], len(names), np.empty(0, np.intp))
        yield from rest

    first = first or next(at_least_one())
    stored = [None if values is None else values[:SAMPLE_ROWS] for values in first.stored]
    sample = LazyColumns(len(names), lambda place: first.columns[place][:SAMPLE_ROWS])
    units = tuple(units) or ("",) * len(names)
    return Sheet(path, headings(names, places), units, places, sample, ".", at_least_one, stored), problems


def unit_among(attributes: Mapping[Any, Any]) -> str:
    """What a column's attributes give as its unit, under the keys that netCDF, NeXus, TDMS and their like use."""
    keys = (key for key in attributes if as_text(key).lower() in UNIT_KEYS)
    return BETWEEN_CELLS.join(as_text(value) for key in keys for value in np.ravel(attributes[key]).tolist())


def headings(names: Sequence[str], places: dict[str, int]) -> tuple[str, ...]:
    """The columns' names or, with no header, their positions."""
    declared = {place: column for column, place in places.items()}
    return tuple(names if any(names) else (declared.get(at, f"column {at + 1}") for at in range(len(names))))


def blocks_of_arrays(batches: Iterable[Sequence[Any]]) -> Iterator[Block]:
    """Each batch holds a pyarrow array for each column."""
    done = 0
    for arrays in batches:
        yield _block_of_arrays(arrays, np.arange(len(arrays[0])) + done + 1)
        done += len(arrays[0])


def _block_of_arrays(arrays: Sequence[Any], numbers: Indices) -> Block:
    arrays = [array.dictionary_decode() if pa.types.is_dictionary(array.type) else array for array in arrays]
    texts = LazyColumns(len(arrays), cache(lambda place: _texts(arrays[place])))
    return Block(texts, numbers, np.zeros(len(numbers), np.intp), stored=list(map(_stored, arrays)))


def block_of_rows(rows: Sequence[Sequence[object]], width: int, numbers: Indices) -> Block:
    """Rows of Python's values, where one column may hold several types."""
    columns = list(zip(*rows, strict=True)) if rows else [()] * width
    texts = [pa.array(list(map(as_text, column)), pa.string()) for column in columns]
    stored = [pa.array(list(map(_as_number, column)), pa.float64()) for column in columns]
    return Block(texts, numbers, np.zeros(len(rows), np.intp), stored=stored)


def as_text(value: object) -> str:
    """A typed value as a cell of a CSV file would hold it."""
    match value:
        case str():
            return value if value.isascii() else value.encode(errors="replace").decode()
        case float():
            whole = value.is_integer() and abs(value) <= LARGEST_WHOLE
            return str(int(value)) if whole else repr(value) if value == value else ""
        case None:
            return ""
        case bool():
            return str(value).lower()
        case Decimal():
            return f"{value:f}"
        case bytes():
            return value.decode(errors="replace")
        case timedelta():
            minutes, seconds = divmod(abs(value.total_seconds()), 60)
            clock = f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:09.6f}".removesuffix(".000000")
            return "-" * (value < timedelta()) + clock
        case list() | dict():
            return json.dumps(value, default=str)
    return str(value)


def _as_number(value: object) -> float | None:
    if isinstance(value, float):
        return value
    return float(Decimal(value)) if isinstance(value, int | Decimal) else None


def _texts(array: Any) -> Cells:
    if pa.types.is_floating(array.type):
        values = array.to_numpy(zero_copy_only=False)
        whole = (np.abs(values, dtype=np.float64) <= LARGEST_WHOLE) & (values == np.trunc(values))
        integers = pc.cast(pa.array(np.where(whole, values, 0).astype(np.int64)), pa.string())
        return pc.if_else(whole, integers, pc.cast(pa.array(values, from_pandas=True), pa.string())).fill_null("")
    if array.type in _CAST_AS_WRITTEN or pa.types.is_integer(array.type) or pa.types.is_timestamp(array.type):
        return pc.cast(array, pa.string()).fill_null("")
    return pa.array(list(map(as_text, array.to_pylist())), pa.string())


def _stored(array: Any) -> Any:
    if pa.types.is_decimal(array.type):
        array = pc.cast(pc.cast(array, pa.string()), pa.float64())  # the direct cast does not round correctly
    if not (pa.types.is_floating(array.type) or pa.types.is_integer(array.type) or pa.types.is_boolean(array.type)):
        return None
    if array.null_count:
        kind = pa.float32() if array.type == pa.float32() else pa.float64()
        return pc.cast(array, kind, safe=False).fill_null(np.nan)
    return array
