"""What is known about a column of the table, as the draft takes shape."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from mm2nn.ir.program import Field, Kind


@dataclass(eq=False)
class Column:
    """One column of the table, and the declaration that the draft will give it."""

    position: int  # from 1
    heading: str  # on one line; empty with no header
    by_position: bool  # the heading does not single it out
    name: str
    words: tuple[str, ...]  # of the heading, in lower case
    unit: str = ""
    kind: Kind = "number"
    missing: tuple[str, ...] = ()
    values: "pd.Series[Any]" = field(default_factory=pd.Series)
    remarks: list[str] = field(default_factory=list)
    left_out: str = ""  # the reason

    @property
    def source(self) -> str | int:
        return self.position if self.by_position else self.heading

    @property
    def as_field(self) -> Field:
        column, position = (self.name, self.position) if self.by_position else (self.heading, None)
        return Field(self.name, column, self.kind, self.unit if self.kind == "number" else "", self.missing, position)

    @cached_property
    def filled(self) -> "pd.Series[Any]":
        return self.values.dropna()

    @cached_property
    def distinct(self) -> int:
        return int(self.filled.nunique())

    @cached_property
    def is_whole(self) -> bool:
        return self.kind == "number" and bool((self.filled % 1 == 0).all())

    @cached_property
    def is_flag(self) -> bool:
        return self.kind == "number" and self.distinct == 2 and bool(self.filled.isin((0, 1)).all())
