"""What an analysis asks of the data, and what it gets."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from mm2nn.core.columns import Indices
from mm2nn.core.expressions import Expression
from mm2nn.core.program import Program


@dataclass(frozen=True)
class Query:
    path: str  # a file or a glob
    variables: Program  # every field that is read, and the variables derived from them
    where: tuple[Expression, ...] = ()
    group_by: tuple[str | Expression, ...] = ()  # a text names a column, whatever it holds
    group_by_file: bool = False
    order_by: str | Expression | None = None
    reading: Mapping[str, str] = field(default_factory=dict)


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
    digest: str  # SHA-256 of the files
    notes: tuple[str, ...] = ()  # what else the build tells about the reading, such as a converted unit
