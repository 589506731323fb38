"""Cells as a person lays them out, with titles, a units row and totals."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from mm2nn.data.errors import Problem
from mm2nn.data.formats.delimited import HEAD_ROWS
from mm2nn.data.formats.junk_rows import trim_foot
from mm2nn.data.formats.layout import find_layout
from mm2nn.data.formats.limits import rows_at_once
from mm2nn.data.formats.values import as_text, block_of_rows, headings
from mm2nn.data.headers import locate
from mm2nn.data.sheet import Block, Sheet
from mm2nn.ir.program import Field


def open_grid(
    path: Path, rows: Callable[[], Iterator[Sequence[object]]], source: str, fields: Sequence[Field]
) -> tuple[Sheet, list[Problem]] | None:
    """The rows are equally wide, and start at the sheet's first cell."""
    head = list(islice(rows(), HEAD_ROWS))
    layout = find_layout([list(map(as_text, row)) for row in head], fields)
    width = len(layout.names)
    if not width:
        return None

    def raw_blocks() -> Iterator[Block]:
        done, rest, step = layout.start, islice(rows(), layout.start, None), rows_at_once(width)
        while True:
            batch = list(islice(rest, step))
            yield block_of_rows(batch, width, np.arange(len(batch)) + done + 1)
            if len(batch) < step:
                return
            done += step

    def blocks() -> Iterator[Block]:
        return trim_foot(raw_blocks(), layout)

    places, problems = locate(fields, layout.names, source, layout.units)
    first = block_of_rows(head[layout.start :], width, np.arange(layout.start, len(head)) + 1)
    names = headings(layout.names, places)
    return Sheet(path, names, layout.units, places, first.columns, None, blocks, first.stored), problems
