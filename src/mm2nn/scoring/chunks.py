"""Scores files and queries a chunk at a time, beside their cells as written."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from mm2nn.data import DataError
from mm2nn.data.cells.levels import encode_cells
from mm2nn.data.headers import name_key
from mm2nn.data.joins.join import with_origins
from mm2nn.data.reader import TypedBlock, misfit, open_sheet, typed_blocks
from mm2nn.data.sheet import Sheet
from mm2nn.data.sources import resolve_new
from mm2nn.ir.columns import Column, to_frame
from mm2nn.ir.predictor import Predictor
from mm2nn.ir.program import ExactField
from mm2nn.scoring.inputs import Refusals, exact_numbers, levels, outputs, refuse_texts

FILE = "file"


def score_chunks(
    predictor: Predictor, data: Path | str, sheet: str | None, database: str | None
) -> Iterator[pd.DataFrame]:
    """The rows of a file, a pattern or a query, each with the model's outputs."""
    paths, reading = resolve_new(str(data), predictor.reading, sheet, database)
    fields, done = predictor.program.fields, 0
    own = [FILE] if database is None and paths != [Path(data)] else []
    opened = lru_cache(1)(lambda path: open_sheet(path, fields, reading))
    headings: dict[tuple[str, int], str] = {}
    for path in paths:
        table, problems = opened(path)
        if problems:
            raise DataError(*with_origins(problems, reading))
        for key, name in zip(_keys(table.names), table.names, strict=True):
            headings.setdefault(key, name)
    names = _apart_from([*own, *predictor.outputs], list(headings.values()))
    for path in paths:
        table, problems = opened(path)
        for typed in typed_blocks(table, fields, reading, problems):
            if problems:
                raise DataError(*problems)
            count, cells = len(typed.block.rows), dict(zip(_keys(table.names), typed.block.columns, strict=True))
            columns = [pa.repeat(str(path), count) for _ in own]
            columns += [cells[key] if key in cells else pa.repeat("", count) for key in headings]
            written = pa.table(columns, names=list(map(str, range(len(columns))))).to_pandas()
            chunk = pd.concat([written.set_axis(own + names, axis=1), _scored(predictor, typed, table)], axis=1)
            yield chunk.set_axis(pd.RangeIndex(done, done + len(chunk)))
            done += len(chunk)


def _scored(predictor: Predictor, typed: TypedBlock, sheet: Sheet) -> pd.DataFrame:
    block, columns = typed.block, dict[str, Column](typed.numbers)
    refusals: Refusals = {}
    for field in predictor.program.fields:
        if field.kind == "category":
            columns[field.name] = levels(field, encode_cells([typed.texts[field.name]]))
        elif isinstance(field, ExactField):
            cells = block.columns[sheet.places[field.column]]
            columns[field.name] = exact_numbers(field, typed.numbers[field.name], typed.unread[field.name], cells)
        elif typed.unread[field.name].any():
            refuse_texts(field, block.columns[sheet.places[field.column]], typed.unread[field.name], refusals)
    for row in np.flatnonzero(block.surplus).tolist():
        refusals[row] = [misfit(block.surplus[row], sheet.width)]
    return to_frame(outputs(predictor, columns, len(block.rows), refusals), pd.RangeIndex(len(block.rows)))


def _keys(names: Sequence[str]) -> Iterator[tuple[str, int]]:
    """What makes a column of one file the same as one of another."""
    seen = Counter[str]()
    for key in map(name_key, names):
        seen[key] += 1
        yield key, seen[key]


def _apart_from(outputs: Sequence[str], names: Sequence[str]) -> list[str]:
    def free(name: str) -> str:
        return free(f"input_{name}") if name in outputs or name in names else name

    return [free(name) if name in outputs else name for name in names]
