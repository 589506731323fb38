"""Named values, as messages carry them, to samples."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mm2nn.common.errors import InputError
from mm2nn.data import DataError
from mm2nn.data.cells.numbers import is_number
from mm2nn.data.errors import quoted
from mm2nn.data.formats.json_lines import flatten
from mm2nn.data.formats.limits import DEEPEST
from mm2nn.data.formats.values import block_of_rows, sheet_of
from mm2nn.data.headers import locate
from mm2nn.data.sheet import Block
from mm2nn.data.times import verbatim
from mm2nn.live.timeline import Timeline, written
from mm2nn.scoring.inputs import parse_each
from mm2nn.scoring.sampler import STAMP, Sampler
from mm2nn.scoring.watcher import Samples

Record: TypeAlias = dict[str, object]

LARGEST_MESSAGE = 16 * 2**20


class MessageReader:
    """Turns messages into samples. A record keeps the source's spelling of its keys, which may state a unit."""

    def __init__(self, sampler: Sampler, source: str) -> None:
        if "periodSeconds" in sampler.recipe.reading:
            raise InputError(f"this result takes a row for each period, which {source} can't give; follow a CSV file")
        self._sampler, self._source = sampler, source
        self._fields = [replace(one, position=None) for one in sampler.fields]
        self.clock_columns = [one.column for one in sampler.clock_fields]
        self.keys = lru_cache(256)(self._keys)
        self.timeline: Timeline | None = None
        self._last: Record = {}

    def _keys(self, names: tuple[str, ...]) -> dict[str, str]:
        """For each of the model's columns that is among these names, its name there."""
        return {column: names[place] for column, place in locate(self._fields, names, "")[0].items()}

    def parse(self, payload: bytes) -> list[Record]:
        """A JSON object, or a list of them. What is neither, or lacks its time, is counted and left out."""
        if len(payload) > LARGEST_MESSAGE:
            return self._refuse(payload, f"is over {LARGEST_MESSAGE >> 20} MiB")
        try:
            content = json.loads(payload)
            records = [flatten(one, "", DEEPEST) for one in (content if isinstance(content, list) else [content])]
        except (ValueError, RecursionError):
            return self._refuse(payload, "is not a JSON object or a list of them")
        return [kept for record in records for kept in self._check(record, payload)]

    def _check(self, record: Record, payload: bytes) -> list[Record]:
        keys = self.keys(tuple(record))
        for one in self._sampler.clock_fields if self._sampler.recipe.is_continuous else ():
            if one.column not in keys:
                return self._refuse(payload, f'has no "{one.column}"')
        if not any(one.column in keys for one in self._sampler.value_fields):
            return self._refuse(payload, "has none of the model's columns")
        return [{key: record[key] for key in keys.values()}]

    def _refuse(self, payload: bytes, reason: str) -> list[Record]:
        self._sampler.tally.flaw("malformed", f"{quoted(payload[:200].decode(errors='replace'))} {reason}")
        return []

    def complete(self, record: Record, held: dict[str, list[object]]) -> Record:
        """With the last value of each column that it leaves out. `held` has a key and a value for each column."""
        if self.is_report(record):
            return record
        keys, reported = self.keys(tuple(record)), self._sampler.recipe.reported
        held.update({column: [key, record[key]] for column, key in keys.items() if column not in reported})
        return {str(key): value for key, value in held.values()} | {
            keys[one]: record[keys[one]] for one in reported if one in keys
        }

    def is_report(self, record: Record) -> bool:
        """Whether it holds a lab's value, and no other."""
        columns = self.keys(tuple(record)).keys() & {one.column for one in self._sampler.recipe.variables.fields}
        return bool(columns) and columns <= set(self._sampler.recipe.reported)

    def hold_until(self, change: Record, seconds: float, is_now: bool = True) -> list[Record]:
        """The last values, repeated as often as the training data was sampled, and then this change."""
        last, self._last = self._last, change
        if not self.timeline:
            self.timeline = Timeline(self._sampler.recipe, self._sampler.tally, seconds, is_now=is_now)
            return [change | stamp(seconds)]
        times = self.timeline.until(seconds)
        return [last | stamp(time) for time in times[:-1]] + [change | stamp(time) for time in times[-1:]]

    def repeats(self) -> list[Record]:
        """The last values, for the time that a connected source has sent no change."""
        return [self._last | stamp(time) for time in self.timeline.due()] if self.timeline else []

    def forget(self) -> None:
        """Nothing is known of the time without a connection."""
        self.timeline = None

    def is_dated(self, record: Record) -> bool:
        keys, clock = self.keys(tuple(record)), self._sampler.clock_fields
        return bool(clock) and all(one.column in keys for one in clock)

    def samples(self, records: Sequence[Record]) -> list[Samples]:
        kept = [record for record in records if not self._is_empty_report(record)]
        return [samples for names, alike in groupby(kept, tuple) for samples in self._of_one_shape(names, [*alike])]

    def _is_empty_report(self, record: Record) -> bool:
        if not (reported := self._sampler.recipe.reported) or not self.is_report(record):
            return False
        return all(record[key] in (None, "") for column, key in self.keys(tuple(record)).items() if column in reported)

    def _of_one_shape(self, names: tuple[str, ...], records: Sequence[Mapping[str, object]]) -> list[Samples]:
        keys = self.keys(names)
        headings = [*names, *dict.fromkeys(one.column for one in self._fields if one.column not in keys)]
        rows = [list(map(record.get, headings)) for record in records]
        for column in self._sampler.truths.keys() & keys:
            levels, place = self._sampler.truths[column], names.index(keys[column])
            for row in rows:
                row[place] = _spelled(row[place], levels)
        block = self._settled(block_of_rows(rows, len(headings), np.arange(len(rows)) + 1), rows, names)
        fields = [*self._fields, *([verbatim(STAMP)] if STAMP in names else [])]
        sheet = sheet_of(Path(self._source), self._source, headings, fields, lambda: iter([block]))[0]
        try:
            return list(self._sampler.read(sheet, is_file=False))
        except DataError as error:
            if len(records) > 1:
                return [samples for record in records for samples in self._of_one_shape(names, [record])]
            self._sampler.tally.flaw("malformed", str(error))
            return []

    def _settled(self, block: Block, rows: list[list[object]], names: tuple[str, ...]) -> Block:
        """Reads each number that came as text by itself, as the service does. No other message has a say."""
        keys, stored = self.keys(names), list(block.stored)
        for one in (one for one in self._sampler.value_fields if one.kind == "number" and one.column in keys):
            place = names.index(keys[one.column])
            cells = [row[place] for row in rows]
            if (is_text := np.array([isinstance(cell, str) and is_number(cell) for cell in cells])).any():
                values, unread = parse_each(pd.Series(cells, dtype=object), one, self._sampler.recipe.reading)
                values = np.where(unread, np.inf, values)  # which is refused under the cell's text
                stored[place] = pc.if_else(is_text, pa.array(values), stored[place])
        return replace(block, stored=stored)


def _spelled(value: object, levels: tuple[str, str]) -> object:
    """A truth value, as the training data has it. A PLC may send one as 0 or 1."""
    is_truth = isinstance(value, bool) or (value in (0, 1) and levels[1] != "-1")
    return levels[bool(value)] if is_truth else value


def stamp(seconds: float) -> Record:
    """A record of this time, for samples that bring none of their own."""
    return {STAMP: written(seconds)}
