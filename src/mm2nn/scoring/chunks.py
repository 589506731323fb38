"""Scores files and queries a chunk at a time, beside their cells as written."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd
import pyarrow as pa

from mm2nn.data import DataError
from mm2nn.data.cells.levels import encode_cells
from mm2nn.data.errors import Problem
from mm2nn.data.frames import Frame
from mm2nn.data.headers import name_key
from mm2nn.data.historian.opening import open_source
from mm2nn.data.joins.join import with_origins
from mm2nn.data.reader import TypedBlock, checked, misfit, open_sheet, typed_blocks
from mm2nn.data.sheet import Sheet
from mm2nn.data.sources import FileOptions, resolve_new
from mm2nn.ir.columns import GAP, Array, Column, Texts, to_frame
from mm2nn.ir.predictor import Predictor
from mm2nn.ir.program import ExactField, Field
from mm2nn.scoring.inputs import Refusals, exact_numbers, levels, outputs, refuse_texts
from mm2nn.scoring.known_levels import Truths, truths_in

FILE = "file"

Chunk = tuple[dict[str, Column], Refusals]


class Table:
    """New data in a file, a pattern or a query, which can be read more than once."""

    def __init__(
        self,
        fields: Sequence[Field],
        data: str,
        reading: Mapping[str, str],
        sheet: str | None,
        database: str | None,
        **options: Unpack[FileOptions],
    ) -> None:
        self._fields, self._is_query = fields, database is not None
        self.paths, self._reading = resolve_new(data, reading, sheet, database, **options)
        self.names_files = database is None and self.paths != [Path(data)]
        self.open = lru_cache(1)(self._open)

    def _open(self, path: Path) -> Sheet:
        sheet, problems = open_sheet(path, self._fields, self._reading)
        if problems:
            raise DataError(*with_origins(problems, self._reading))
        return sheet

    def hold_query(self) -> None:
        """Keeps the rows of a query, which might give others when it is run again."""
        if self._is_query:
            sheet = self.open(self.paths[0])
            held = replace(sheet, blocks=list(sheet.blocks()).__iter__)
            self.open = lru_cache(1)(lambda _: held)

    def sheets(self, fields: Sequence[Field]) -> Iterator[tuple[Path, Sheet, Iterator[TypedBlock]]]:
        """Each file with its blocks, in which these fields are typed."""

        def blocks(sheet: Sheet) -> Iterator[TypedBlock]:
            for typed in typed_blocks(sheet, fields, self._reading, problems := list[Problem]()):
                if problems:
                    raise DataError(*problems)
                yield typed

        return ((path, sheet := self.open(path), blocks(sheet)) for path in self.paths)

    def blocks(self, fields: Sequence[Field]) -> Iterator[tuple[Path, Sheet, TypedBlock]]:
        return ((path, sheet, typed) for path, sheet, blocks in self.sheets(fields) for typed in blocks)


def score_rows(predictor: Predictor, table: Table) -> Iterator[pd.DataFrame]:
    """The rows of a table, each scored on its own."""

    def scored(sheet: Sheet, typed: TypedBlock) -> dict[str, Array]:
        columns, refusals = read_chunk(predictor.program.fields, typed, sheet, truths)
        return outputs(predictor, columns, len(typed.block.rows), refusals)

    blocks, truths = table.blocks(predictor.program.fields), truths_in(predictor.program)
    return beside_cells(table, predictor.outputs, ((*block, scored(*block[1:])) for block in blocks))


def beside_cells(
    table: Table, names: Sequence[str], scored: Iterable[tuple[Path, Sheet, TypedBlock, Mapping[str, Array]]]
) -> Iterator[pd.DataFrame]:
    """Each block's cells as written, and then the outputs of these names. Rows past the outputs are left out."""
    own, done, headings = [FILE] * table.names_files, 0, dict[tuple[str, int], str]()
    for sheet in map(table.open, table.paths):
        for key, name in zip(_keys(sheet.names), sheet.names, strict=True):
            headings.setdefault(key, name)
    shown = own + _apart_from([*own, *names], list(headings.values()))
    for path, sheet, typed, arrays in scored:
        count, cells = len(next(iter(arrays.values()))), dict(zip(_keys(sheet.names), typed.block.columns, strict=True))
        columns = [pa.repeat(str(path), count) for _ in own]
        columns += [cells[key][:count] if key in cells else pa.repeat("", count) for key in headings]
        written = pa.table(columns, names=list(map(str, range(len(columns))))).to_pandas()
        chunk = pd.concat([written.set_axis(shown, axis=1), to_frame(arrays, pd.RangeIndex(count))], axis=1)
        yield chunk.set_axis(pd.RangeIndex(done, done := done + count))


def is_regrouped(frame: pd.DataFrame, fields: Sequence[Field], reading: Mapping[str, str]) -> bool:
    """Whether the rows that are scored are not the frame's own: it has one tag to a row, or the model takes periods."""
    (path,), settings = resolve_new(Frame(frame), reading, None, None)
    return not frame.empty and open_source(path, fields, checked(settings))[2] is not None


def beside_frame(frame: pd.DataFrame, scored: pd.DataFrame) -> pd.DataFrame:
    """A frame's columns as they are, and then the outputs for its rows, under its index."""
    labels = frame.columns.to_flat_index().tolist()
    given = frame.set_axis(_apart_from(scored.columns.tolist(), labels), axis=1).reset_index(drop=True)
    return pd.concat([given, scored.reset_index(drop=True)], axis=1).set_axis(frame.index)


def read_chunk(fields: Sequence[Field], typed: TypedBlock, sheet: Sheet, truths: Truths) -> Chunk:
    """A block's column for each field, and the reasons for the rows that can't be scored."""
    (columns, refusals), surplus = read_fields(fields, typed, sheet, truths), typed.block.surplus
    return columns, refusals | {row: [misfit(surplus[row], sheet.width)] for row in np.flatnonzero(surplus).tolist()}


def read_fields(fields: Sequence[Field], typed: TypedBlock, sheet: Sheet, truths: Truths) -> Chunk:
    """As `read_chunk`, but it refuses only texts for numbers."""
    block, columns = typed.block, dict[str, Column](typed.numbers)
    refusals: Refusals = {}
    for field in fields:
        if field.kind == "category":
            columns[field.name] = levels(field, encode_cells([typed.texts[field.name]]), truths)
        elif isinstance(field, ExactField):
            cells = block.columns[sheet.places[field.column]]
            columns[field.name] = exact_numbers(field, typed.numbers[field.name], typed.unread[field.name], cells)
        elif typed.unread[field.name].any():
            refuse_texts(field, block.columns[sheet.places[field.column]], typed.unread[field.name], refusals)
    return columns, refusals


def join_chunks(chunks: Sequence[Chunk], sizes: Sequence[int]) -> Chunk:
    """One after another."""

    def joined(parts: Sequence[Column]) -> Column:
        if not (texts := [part for part in parts if isinstance(part, Texts)]):
            return np.concatenate([np.asarray(part) for part in parts])
        firsts = np.cumsum([0, *(len(part.spellings) for part in texts)])
        codes = [
            np.where(part.codes == GAP, GAP, part.codes + first) for part, first in zip(texts, firsts, strict=False)
        ]
        return Texts(np.concatenate(codes), tuple(one for part in texts for one in part.spellings))

    starts = np.cumsum([0, *sizes]).tolist()
    refusals = {start + row: why for (_, own), start in zip(chunks, starts, strict=False) for row, why in own.items()}
    return {name: joined([columns[name] for columns, _ in chunks]) for name in chunks[0][0]}, refusals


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
