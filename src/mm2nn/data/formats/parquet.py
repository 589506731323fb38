"""Parquet."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pyarrow.parquet import ParquetFile

from mm2nn.data.errors import Problem
from mm2nn.data.formats.limits import check_size, readable, rows_at_once
from mm2nn.data.formats.values import blocks_of_arrays, sheet_of, unit_among
from mm2nn.data.sheet import Block, Sheet
from mm2nn.ir.program import Field


def open_table(path: Path, fields: Sequence[Field], reading: Mapping[str, str]) -> tuple[Sheet, list[Problem]]:
    """Opens the file, with the units that its columns' metadata state."""
    with readable(path, "Parquet"), path.open("rb") as file:
        table = ParquetFile(file)
        names = table.schema_arrow.names
        units = [unit_among(column.metadata or {}) for column in table.schema_arrow]
        check_size(path, table.metadata.num_rows, len(names))

    def blocks() -> Iterator[Block]:
        with readable(path, "Parquet"), path.open("rb") as file:
            batches = ParquetFile(file).iter_batches(rows_at_once(len(names)))
            yield from blocks_of_arrays(batch.columns for batch in batches)

    return sheet_of(path, str(path), names, fields, blocks, units=units)
