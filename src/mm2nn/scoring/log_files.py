"""Scores a log in files with a soft sensor. A first pass reads the times; a log in order needs no more memory."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mm2nn.common.errors import InputError
from mm2nn.data.reader import TypedBlock
from mm2nn.data.rows import blank_missing_cells
from mm2nn.data.sheet import Cells, Sheet
from mm2nn.data.stated_units import unit_at
from mm2nn.ir.columns import Array, Column, Indices, Numbers, part_of, take_rows
from mm2nn.ir.predictor import Predictor
from mm2nn.scoring.chunks import Chunk, Table, beside_cells, join_chunks, read_chunk
from mm2nn.scoring.inputs import Refusals, refuse_rows
from mm2nn.scoring.known_levels import truths_in
from mm2nn.scoring.lab_values import read_lab
from mm2nn.scoring.log_schema import Keys, LogSchema
from mm2nn.scoring.stream import NO_TIME, Stream

log = logging.getLogger(__name__)


def score_log(predictor: Predictor, schema: LogSchema, table: Table, lab: str | None) -> Iterator[pd.DataFrame]:
    """Chunks of the rows as they stand in the files, each with its outputs."""
    table.hold_query()
    files = [_read_keys(schema, sheet, blocks) for _, sheet, blocks in table.sheets(schema.key_fields)]
    keys, sizes = [own for own, _ in files], [size for _, own in files for size in own]
    times = [schema.seconds(own, predictor.reading) for own in keys]
    seconds = np.concatenate(times)
    from_lab = read_lab(predictor, schema, lab, seconds, keys[0]) if lab else {}
    reader = _Reader(predictor, schema, table, sizes, from_lab)
    recordings = schema.recordings(times, keys)

    def in_order() -> Iterator[tuple[Path, Sheet, TypedBlock, Mapping[str, Array]]]:
        stream = Stream(predictor, schema)
        for block, rows, (columns, refusals) in reader.chunks():
            yield *block, stream.feed(columns, seconds[rows], refusals)

    def sorted_first() -> Iterator[tuple[Path, Sheet, TypedBlock, Mapping[str, Array]]]:
        whole = join_chunks([chunk for *_, chunk in reader.chunks()], sizes)
        outputs = run_recordings(predictor, schema, *whole, seconds, recordings)
        for block, rows in zip(table.blocks(()), reader.slices, strict=False):
            yield *block, {name: values[rows] for name, values in outputs.items()}

    is_sorted = len(recordings) == 1 and bool((np.diff(recordings[0]) > 0).all())
    yield from beside_cells(table, predictor.outputs, in_order() if is_sorted else sorted_first())


def run_recordings(
    predictor: Predictor,
    schema: LogSchema,
    columns: Mapping[str, Column],
    refusals: Refusals,
    seconds: Numbers,
    recordings: Sequence[Indices],
) -> dict[str, Array]:
    """The outputs for rows in any order. Each recording starts with no history."""
    outputs: dict[str, Array] = {}
    for rows in recordings or [np.zeros(0, np.intp)]:
        own = {name: take_rows(column, rows) for name, column in columns.items()}
        for name, values in Stream(predictor, schema).feed(own, seconds[rows], {}).items():
            outputs.setdefault(name, np.full(len(seconds), np.nan, values.dtype))[rows] = values
    return refuse_rows(outputs, refusals | {row: [NO_TIME] for row in np.flatnonzero(np.isnan(seconds)).tolist()})


@dataclass(frozen=True, eq=False)
class _Reader:
    predictor: Predictor
    schema: LogSchema
    table: Table
    sizes: Sequence[int]  # of the blocks in the first pass; a log may have grown since
    lab: Mapping[str, Numbers]

    @property
    def slices(self) -> list[slice]:
        return [slice(end - size, end) for size, end in zip(self.sizes, np.cumsum(self.sizes).tolist(), strict=True)]

    def chunks(self) -> Iterator[tuple[tuple[Path, Sheet, TypedBlock], slice, Chunk]]:
        fields, stream, has_lab = self.schema.value_fields(self.predictor), Stream(self.predictor, self.schema), False
        truths = truths_in(self.predictor.program)
        for rows, size, block in zip(self.slices, self.sizes, self.table.blocks(fields), strict=False):
            columns, refusals = read_chunk(fields, block[2], block[1], truths)
            columns = {name: part_of(column, slice(size)) for name, column in columns.items()}
            columns |= {name: values[rows] for name, values in self.lab.items()}
            has_lab = has_lab or not np.isnan(stream.measured(columns, size)).all()
            yield block, rows, (columns, {row: reasons for row, reasons in refusals.items() if row < size})
        if self.schema.reported_after is not None and not has_lab:
            advice = "; give the lab's file with --lab" * bool(self.schema.lab_clock)
            log.info("No value of %s is given, so none corrects the predictions%s", self.predictor.metric.name, advice)


def _read_keys(schema: LogSchema, sheet: Sheet, blocks: Iterator[TypedBlock]) -> tuple[Keys, list[int]]:
    if schema.sampled_field and schema.sampled_field in sheet.names:
        advice = "put each lab value in the row of its sample, or give the lab's file with --lab"
        raise InputError(f'{sheet.path} has the column "{schema.sampled_field}", which only the exports read; {advice}')
    parts, numbers = {field.name: list[Cells]() for field in schema.key_fields}, list[Indices]()
    for typed in blocks:
        numbers.append(typed.block.rows)
        for name, own in parts.items():
            own.append(typed.texts[name])
    unit = unit_at(sheet, sheet.places[schema.clock_fields[0].column]) if schema.clock else ""
    cells = {name: blank_missing_cells(own, ()) for name, own in parts.items()}
    return Keys(sheet.path, np.concatenate(numbers), cells, unit), list(map(len, numbers))
