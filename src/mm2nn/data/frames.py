"""A pandas DataFrame where a data file is taken."""

import os
from collections.abc import Hashable
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from mm2nn.data.conversion import conversion
from mm2nn.data.stated_units import stated_unit
from mm2nn.data.zones import spell_offset

Data: TypeAlias = Path | str | pd.DataFrame
_OF_TIME = (pd.DatetimeIndex, pd.TimedeltaIndex, pd.PeriodIndex)


class Frame(str):
    """A path that holds its own table. It is a text, so it goes wherever a path does and is named in messages."""

    table: pd.DataFrame

    def __new__(cls, table: pd.DataFrame) -> Self:
        frame = super().__new__(cls, "DataFrame")
        frame.table = table
        return frame

    def __reduce__(self) -> tuple[type[Self], tuple[pd.DataFrame]]:
        return type(self), (self.table,)


def path_of(data: Data) -> str:
    """What a caller gave as data, as the reader takes it. Unlike `str`, it leaves a `Frame` its table."""
    if isinstance(data, pd.DataFrame):
        return Frame(data)
    if not isinstance(data, str | os.PathLike):
        raise TypeError(f"the data is a path or a pandas DataFrame, not {type(data).__name__}")
    return os.fspath(data)


def flattened(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The columns under one row of labels, and the unit that each one's type implies.

    The index comes first, as in the frame's CSV file, if it has a name or holds times. A duration becomes a number.
    """
    if not isinstance(table, pd.DataFrame):
        raise TypeError(f"the rows are a pandas DataFrame, not {type(table).__name__}")
    if isinstance(table.columns, pd.MultiIndex):
        table = table.set_axis(list(map(_joined, table.columns)), axis=1)
    for level in reversed(range(table.index.nlevels)):
        values = table.index.get_level_values(level)
        label = "index" if values.name is None and isinstance(values, _OF_TIME) else values.name
        if label is not None and label not in table.columns:
            table = table.copy(deep=False)
            table.insert(0, label, values.array)
    units = [""] * table.shape[1]
    for place in (place for place, dtype in enumerate(table.dtypes) if dtype.kind == "m"):
        seconds: Any = table.iloc[:, place].dt.total_seconds()
        stated = conversion("s", stated_unit(str(table.columns[place]), ""))
        table, units[place] = table.copy(deep=False), "" if stated else "s"
        table.isetitem(place, stated.apply(seconds) if stated else seconds)
    return table, units


def as_texts(values: "pd.Series[Any]") -> "pd.Series[Any]":
    """As `to_csv` writes them, with gaps kept. pandas would take twenty times as long over times with a zone."""
    if isinstance(values.dtype, pd.DatetimeTZDtype):
        wall = values.dt.tz_localize(None)
        codes, offsets = pd.factorize((wall - values.dt.tz_convert(None)).fillna(pd.Timedelta(0)))
        zones = np.array([spell_offset(one.total_seconds()) for one in offsets], object)
        texts = wall.astype(str)
        texts = texts.mask(texts.str.len() == len("yyyy-mm-dd"), texts + " 00:00:00")
        values = (texts + pd.Series(zones[codes], texts.index, texts.dtype)).where(values.notna())
    return values.astype(str).where(values.notna())


def _joined(labels: tuple[Hashable, ...]) -> str:
    """As a header of several rows is read. pandas calls an empty heading "Unnamed: 3_level_1"."""
    return " ".join(dict.fromkeys(text for text in map(str, labels) if text and not text.startswith("Unnamed: ")))
