"""Whole curves from samples: one to each batch, or one to each row."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mm2nn.data import Dataset, Query
from mm2nn.ir.columns import Numbers, Texts, level_key
from mm2nn.scoring.watcher import Samples, to_json
from mm2nn.signals.resampling import oldest_first, split_recording

LONGEST = 1_000_000  # samples; a batch that never ends is judged in pieces


@dataclass(frozen=True, eq=False)
class Curve:
    """The samples of one batch, or of one row."""

    start: str  # as the source has it
    end: str
    seconds: Numbers | None  # a curve in a row has none
    values: Numbers  # samples × channels


def with_headings(dataset: Dataset) -> Query:
    """Its query, in which a column that is read by position is first sought under the heading that it has here."""
    query, counts = dataset.query, Counter(dataset.columns)
    headings = {at: one for at, one in enumerate(dataset.columns, 1) if counts[one] == 1 and re.search(r"[^\W\d]", one)}
    fields = tuple(replace(one, column=headings.get(one.position or 0, one.column)) for one in query.variables.fields)
    return query if query.joins else replace(query, variables=replace(query.variables, fields=fields))


def batch_name(label: str, by_file: bool) -> str:
    """A batch that is a file goes by its name."""
    return Path(label).stem if by_file else label


def by_batch(samples: Samples, by_file: bool) -> Iterator[tuple[str, Samples]]:
    """Each stretch of one batch, with its name; with no batches, all samples and no name."""
    if not isinstance(batches := samples.batches, Texts):
        yield "", samples
        return
    for part in split_recording(batches.codes):
        name = batch_name(batches.spellings[code], by_file) if (code := batches.codes[part.start]) >= 0 else ""
        yield name, samples.only(np.arange(part.start, part.stop))


def is_same_batch(name: str, other: str) -> bool:
    """However each is spelled."""
    return level_key(name) == level_key(other)


class CurveBuffer:
    """The samples of the batch that is running. Of their times as written, it keeps only the first and the last."""

    def __init__(self, channels: Sequence[str]) -> None:
        self._channels = channels
        self._parts: list[Numbers] = []  # seconds, and a column for each channel
        self._count, self._start, self._end = 0, "", ""

    def append(self, samples: Samples) -> Iterator[Curve]:
        """Gives a curve only where one reaches LONGEST."""
        rows = np.column_stack([samples.seconds, *(np.asarray(samples.columns[name]) for name in self._channels)])
        first = 0
        while first < len(rows):
            self._parts.append(part := rows[first : first + LONGEST - self._count])
            self._start, self._end = self._start or samples.written(first), samples.written(first + len(part) - 1)
            self._count, first = self._count + len(part), first + len(part)
            if self._count == LONGEST:
                yield from self.close()

    def close(self) -> Iterator[Curve]:
        """The curve so far, if it has a sample."""
        parts, start, self._parts, self._count, self._start = self._parts, self._start, [], 0, ""
        if parts:
            rows = np.concatenate(parts)
            turn = oldest_first(rows[:, 0])
            ends = [start, self._end][turn]
            yield Curve(ends[0], ends[1], rows[turn, 0], rows[turn, 1:])

    def get_state(self) -> Any:
        """For JSON."""
        return [to_json(np.concatenate(self._parts)) if self._parts else [], self._start, self._end]

    def set_state(self, state: Any) -> None:
        """With None, it is empty."""
        rows, self._start, self._end = state or ([], "", "")
        self._parts, self._count = [np.array(rows, float)] if rows else [], len(rows)
