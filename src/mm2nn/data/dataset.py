"""What an analysis asks of the data, and what it gets."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Self

import numpy as np
import pandas as pd

from mm2nn.data.times import Clock, Times
from mm2nn.ir.columns import Indices, Mask
from mm2nn.ir.expressions import Expression
from mm2nn.ir.program import Program

MARKED = "marked as normal:"  # starts the file name of rows that an engineer has called normal


@dataclass(frozen=True)
class Nearest:
    """With "before", a joined row goes to the data's latest row not after it; with "after", the other way round."""

    left: Clock
    way: Literal["before", "after"]
    right: Clock
    within: float | None = None  # seconds


@dataclass(frozen=True)
class Join:
    """A second file, and how its rows are matched with the data's."""

    path: str
    on: tuple[tuple[str, str], ...] = ()  # a column of the data, and one of the joined file
    nearest: Nearest | None = None
    keep: Literal["first", "last", "all"] | None = None
    ignore: tuple[str, ...] = ()  # columns that are not read from the joined file
    prefer: tuple[str, ...] = ()  # columns that are, though the data has them too
    reading: Mapping[str, str] = field(default_factory=dict)
    optional: bool = False  # a row with no match stays, with gaps

    def columns(self, side: int) -> list[str | int]:
        """The keys of the data, 0, or of the joined file, 1."""
        times = (self.nearest.left, self.nearest.right)[side].columns if self.nearest else ()
        return [*(pair[side] for pair in self.on), *times]


@dataclass(frozen=True)
class Query:
    """Which files to read, which variables, and which rows."""

    path: str  # a file, a glob or a pattern; or SQL, if `reading` names a `database`
    variables: Program  # every field that is read, and the variables derived from them
    where: tuple[Expression, ...] = ()
    group_by: tuple[str | Expression, ...] = ()  # a text names a column, whatever it holds
    group_by_file: bool = False
    order_by: str | Clock | Expression | None = None
    reading: Mapping[str, str] = field(default_factory=dict)
    joins: tuple[Join, ...] = ()
    time: Clock | None = None
    rate: float | None = None  # rows a second, in place of `time`
    batch: str | Expression | None = None
    batch_by_file: bool = False
    phase: str | Expression | None = None
    markers: tuple[str, ...] = ()  # of a gap in a time or a join's key
    batch_seconds: float | None = None  # a new batch begins this often, in place of `batch`
    only: tuple[Path, ...] = ()  # these of the path's files, in place of all
    moments: tuple[tuple[str, Clock], ...] = ()  # times that expressions read, in seconds, and their names there
    sampled: tuple[str, ...] = ()  # in a table of tags, columns whose value does not hold until the next
    has_states: bool = False  # there, each change is a row of its own


@dataclass(frozen=True, eq=False)
class Dataset:
    """The rows that passed `where`, in file order."""

    query: Query
    table: pd.DataFrame  # typed: a column for each name in `query.variables`; rows are numbered from 0
    groups: Indices | None
    order: Indices | None  # ranks; equal for equal keys
    origin: pd.DataFrame  # `file` and `row` of each row, as an editor or spreadsheet shows it
    columns: tuple[str, ...]  # every column of the files, declared or not
    rows_read: int
    left_out: Mapping[str, int]  # rows, by reason
    digest: str  # SHA-256 of the files, or of the values that a database gave
    notes: tuple[str, ...] = ()  # what else the build tells about the reading, such as a converted unit
    times: Times | None = None
    batches: pd.Categorical | None = None
    phases: pd.Categorical | None = None  # with gaps
    is_joined_exactly: bool = True  # no joined value has a time between those of the rows

    @property
    def is_marked(self) -> Mask:
        """The rows that an engineer has called normal."""
        files = pd.Categorical(self.origin["file"])
        return np.asarray(np.array([str(name).startswith(MARKED) for name in files.categories], bool)[files.codes])

    def only(self, rows: Indices, reason: str) -> "Dataset":
        """The other rows are left out for this reason."""
        return replace(
            self,
            table=self.table.iloc[rows].reset_index(drop=True),
            origin=self.origin.iloc[rows].reset_index(drop=True),
            groups=None if self.groups is None else self.groups[rows],
            order=None if self.order is None else self.order[rows],
            times=self.times and self.times.only(rows),
            batches=None if self.batches is None else self.batches[rows],
            phases=None if self.phases is None else self.phases[rows],
            left_out={**self.left_out, reason: len(self.table) - len(rows)},
        )


class Loaded(str):
    """A query's path that holds its rows, as a result kept them. It reads as the name of their first file."""

    dataset: Dataset

    def __new__(cls, dataset: Dataset) -> Self:
        path = super().__new__(cls, dataset.origin["file"].iloc[0])
        path.dataset = dataset
        return path

    def __reduce__(self) -> tuple[type[Self], tuple[Dataset]]:
        return type(self), (self.dataset,)
