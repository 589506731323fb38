"""The values that expressions work on, a whole column at a time.

Numbers are float64 with NaN for a gap. Truth values are numbers too: 1, 0 or a gap.
A column of no dimensions stands for the same value in every row.
"""

import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Numbers: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Array: TypeAlias = NDArray[Any]

GAP = -1
BLANKS = "".join(filter(str.isspace, map(chr, range(0x3001))))  # what `str.strip` takes off


@dataclass(frozen=True, slots=True)
class Texts:
    """Texts as codes into a list, so that work is done once for each spelling. The list may repeat itself."""

    codes: Indices
    spellings: tuple[str, ...]

    def spelled(self, change: Callable[[str], str]) -> "Texts":
        return Texts(self.codes, tuple(map(change, self.spellings)))

    def measured(self, measure: Callable[[str], float]) -> Numbers:
        return np.array([*map(measure, self.spellings), np.nan])[self.codes]

    def objects(self) -> NDArray[np.object_]:
        return np.array([*self.spellings, None], dtype=object)[self.codes]


Column: TypeAlias = Numbers | Texts


def level_key(text: str) -> str:
    """Levels that differ only in case or outer spaces are one level."""
    return compose_accents(text).strip().lower()


def compose_accents(text: str) -> str:
    """With each accent in its letter, as it is typed. macOS and some databases store the two apart."""
    return unicodedata.normalize("NFC", text)


def gaps(column: Column) -> Mask:
    """Which rows are missing."""
    mask: Mask = column.codes == GAP if isinstance(column, Texts) else np.isnan(column)
    return mask


def take_rows(column: Column, rows: Indices) -> Column:
    """These rows of a column."""
    return Texts(column.codes[rows], column.spellings) if isinstance(column, Texts) else column[rows]


def part_of(column: Column, rows: slice) -> Column:
    """A part keeps no more spellings than it has rows, so that the work on all parts grows as the rows do."""
    if not isinstance(column, Texts):
        return column[rows]
    codes = column.codes[rows]
    if len(column.spellings) <= len(codes):
        return Texts(codes, column.spellings)
    used = np.unique(codes[codes != GAP])
    kept = tuple(column.spellings[code] for code in used.tolist())
    return Texts(np.where(codes == GAP, GAP, used.searchsorted(codes)), kept)


def to_array(column: Column) -> Array:
    """A column as a plain array: of numbers, or of texts as objects. NaN is a gap in both."""
    if not isinstance(column, Texts):
        return column
    return np.asarray(np.array([*column.spellings, np.nan], dtype=object).take(column.codes), object)


def to_frame(arrays: Mapping[str, Array], index: "pd.Index[Any]") -> pd.DataFrame:
    """Arrays as a frame, without copying them."""
    series = {name: pd.Series(values, dtype=values.dtype, copy=False) for name, values in arrays.items()}
    frame = pd.DataFrame(series, copy=False)
    frame.index = index
    return frame


def from_series(series: "pd.Series[Any]") -> Column:
    """A series of numbers or categories as a column."""
    if not isinstance(series.dtype, pd.CategoricalDtype):
        return series.to_numpy(np.float64)
    return Texts(np.asarray(series.cat.codes, np.intp), tuple(series.cat.categories))


def from_table(table: pd.DataFrame) -> dict[str, Column]:
    """Columns of a typed table, which holds numbers as float64 and texts as categories."""
    return {str(name): from_series(series) for name, series in table.items()}


def to_table(columns: Mapping[str, Column], index: "pd.Index[Any]") -> pd.DataFrame:
    """Columns as a typed table; the inverse of `from_table`."""

    def fill(column: Column) -> Any:
        if not isinstance(column, Texts):
            return column if column.ndim else np.full(len(index), column)
        merged, levels = pd.factorize(np.array(column.spellings, dtype=object))
        codes = np.broadcast_to(np.append(merged, GAP)[column.codes], len(index))
        return pd.Categorical.from_codes(codes.copy(), pd.Index(levels))

    return pd.DataFrame({name: fill(column) for name, column in columns.items()}, index=index, copy=False)
