"""Tables to CSV."""

import codecs
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mm2nn.common.text import spell_number
from mm2nn.data.cells.numbers import holds
from mm2nn.data.sheet import Cells
from mm2nn.ir.columns import Numbers

CELLS_AT_ONCE = 2**19
FORMULA = r"^[\t\r\n]*[=+\-@]"
SIGNED = r"^(-+|[-+]([0-9.,' ]*([eE][-+]?[0-9]+)?%?|[iI]nf))$"  # a number or a gap, however it is written


@dataclass(frozen=True)
class Dialect:
    """The form of a CSV file."""

    separator: str = ","
    decimal: str = "."
    marked: bool = False  # with a byte order mark, without which Excel takes UTF-8 for a code page


PLAIN = Dialect()


def write_csv(table: pd.DataFrame, destination: Path | BinaryIO, header: bool = True, dialect: Dialect = PLAIN) -> None:
    """UTF-8, with exact numbers and empty cells for gaps. `header=False` continues a table.

    Texts are as they were, but for a space before one that a spreadsheet would run as a formula. Unlike the usual
    apostrophe, that changes no meaning: outer spaces count in no name or level, here or in an export.
    """
    if isinstance(destination, Path):
        with destination.open("wb") as file:
            return write_csv(table, file, header, dialect)
    separator = dialect.separator
    if header:
        destination.write(codecs.BOM_UTF8 * dialect.marked)
        _write([_text(pa.array([str(name)]), separator) for name in table.columns], destination, separator)
    step = max(1, CELLS_AT_ONCE // max(1, table.shape[1]))
    for start in range(0, len(table), step):
        columns = [_written(column, dialect) for _, column in table.iloc[start : start + step].items()]
        _write(columns, destination, separator)
    return None


def as_cells(column: "pd.Series[Any]") -> Cells:
    """Values of any type as texts, with "" for a gap."""
    if pd.api.types.is_float_dtype(column.dtype):
        values = pa.array(column.to_numpy(np.float64, na_value=np.nan), from_pandas=True)
    elif pd.api.types.is_integer_dtype(column.dtype) or isinstance(column.dtype, pd.StringDtype):
        values = pa.table({"cells": pa.array(column)})["cells"].combine_chunks()
    else:
        texts = [value if isinstance(value, str) else str(value) for value in column.tolist()]
        values = pa.array(texts, pa.string(), mask=column.isna().to_numpy())
    return pc.cast(values, pa.string()).fill_null("")


def _written(column: "pd.Series[Any]", dialect: Dialect) -> Cells:
    cells = as_cells(column)
    if column.dtype.kind == "f":
        cells = _without_exponents(cells, column.to_numpy(np.float64, na_value=np.nan))
    if dialect.decimal != "." and (column.dtype.kind == "f" or column.dtype == object):
        is_float = column.dtype.kind == "f" or pa.array([isinstance(one, float) for one in column], pa.bool_())
        cells = pc.if_else(is_float, pc.replace_substring(cells, ".", dialect.decimal), cells)
    is_bare = column.dtype.kind in "fiu" and dialect.separator not in f"{dialect.decimal}+-"
    return cells if is_bare else _text(cells, dialect.separator)


def _without_exponents(cells: Cells, values: Numbers) -> Cells:
    """Arrow gives one to numbers from 1e10 on, and times and meter readings are as large as that."""
    if not (is_long := (np.abs(values) >= 1e10) & (np.abs(values) < 1e16)).any():
        return cells
    return pc.replace_with_mask(cells, is_long, pa.array(map(spell_number, values[is_long].tolist()), cells.type))


def _inert(cells: Cells) -> Cells:
    if not holds(cells, "=+-@"):
        return cells
    runs = pc.match_substring_regex(cells, FORMULA)
    if pc.any(runs).as_py():
        runs = pc.and_not(runs, pc.match_substring_regex(cells, SIGNED))
    return pc.if_else(runs, pc.binary_join_element_wise(" ", cells, ""), cells) if pc.any(runs).as_py() else cells


def _text(cells: Cells, separator: str) -> Cells:
    cells, special = _inert(cells), f'"{separator}\r\n'
    if not holds(cells, special):
        return cells
    enclosed = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(cells, f"[{re.escape(special)}]"), enclosed, cells)


def _write(columns: list[Cells], file: BinaryIO, separator: str) -> None:
    if not columns:
        return
    lines = pc.binary_join_element_wise(*columns, separator)
    if len(columns) == 1:  # other readers skip a blank line
        lines = pc.if_else(pc.equal(lines, ""), '""', lines)
    file.write(pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0].as_buffer())
    file.write(b"\n")
