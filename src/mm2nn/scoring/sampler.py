"""Tables to samples, read as the training data was."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from mm2nn.common.text import printable
from mm2nn.data import Clock, DataError
from mm2nn.data.batch_windows import windows
from mm2nn.data.errors import Problem
from mm2nn.data.reader import TypedBlock, misfit, typed_blocks
from mm2nn.data.row_keys import key_fields_of, key_values, labels, rows_of
from mm2nn.data.rows import blank_missing_cells
from mm2nn.data.sheet import Cells, Sheet
from mm2nn.data.stated_units import unit_at
from mm2nn.data.times import Times, read_time_cells, verbatim, zone_of
from mm2nn.data.wrapping import follow_on
from mm2nn.data.zones import DAY, HOUR, to_wall
from mm2nn.ir.columns import Column, Indices, Numbers, Texts, gaps
from mm2nn.ir.expressions import Expression
from mm2nn.ir.program import Field
from mm2nn.scoring.chunks import read_fields
from mm2nn.scoring.input_spec import InputSpec
from mm2nn.scoring.inputs import Refusals
from mm2nn.scoring.known_levels import Truths
from mm2nn.scoring.watcher import Samples, WrittenTimes

STAMP = "time of the change"  # the column in which a source may give times of its own, in place of the recipe's
MOST_BAD_TIMES = 100  # in one block of a file

log = logging.getLogger(__name__)


class Tally:
    """Counts samples, findings and what could not be used."""

    def __init__(self) -> None:
        self.counts = Counter[str](samples=0, findings=0)

    def flaw(self, kind: Literal["duplicate", "late", "malformed", "clock jump"], example: str, count: int = 1) -> None:
        """Tells of the 1st of a kind, the 10th, the 100th and so on."""
        before = self.counts[kind]
        self.counts[kind] += count
        if not before or len(str(before + count)) > len(str(before)):
            log.warning("%s (%s so far): %s", kind, f"{before + count:,}", printable(example))

    def loss(self, what: str) -> None:
        """Tells each time of data that never reached the monitor."""
        self.counts["not read"] += 1
        log.warning("not read: %s", printable(what))

    def __str__(self) -> str:
        return ", ".join(f"{kind} {count:,}" for kind, count in self.counts.items())


@dataclass(frozen=True, eq=False)
class Sampler:
    """Reads the tables of one recording, and remembers its clock from one to the next."""

    recipe: InputSpec
    tally: Tally
    memory: dict[str, Any] = field(default_factory=dict)  # of this recording, for JSON
    truths: Truths = field(default_factory=dict)

    @cached_property
    def clock_fields(self) -> list[Field]:
        return list(map(verbatim, self.recipe.time.columns)) if self.recipe.time else []

    @cached_property
    def value_fields(self) -> list[Field]:
        return [*self.recipe.variables.fields, *self._keys.values()]

    @cached_property
    def fields(self) -> list[Field]:
        return self.value_fields + self.clock_fields

    @cached_property
    def _keys(self) -> dict[str, Field]:
        keys = key_fields_of(self.recipe.query(""))
        return {name: replace(one, optional=not self.recipe.needs_batch) for name, one in keys.items()}

    def read(self, sheet: Sheet, is_file: bool = True) -> Iterator[Samples]:
        """In the order of the rows. A message's times, however many are wrong, are no reason to stop."""
        clock = Clock((STAMP,)) if STAMP in sheet.places else self.recipe.time
        fields = [*self.value_fields, *map(verbatim, clock.columns if clock else ())]
        problems = list[Problem]()
        for typed in typed_blocks(sheet, fields, self.recipe.reading, problems):
            if problems:
                raise DataError(*problems)
            if len(typed.block.rows) and (samples := self._samples(sheet, typed, clock, is_file)):
                yield samples

    def _samples(self, sheet: Sheet, typed: TypedBlock, clock: Clock | None, is_file: bool) -> Samples | None:
        block, count = typed.block, len(typed.block.rows)

        def at(row: int) -> str:
            return f"{sheet.path}, row {block.rows[row]}" if is_file else str(sheet.path)

        columns, refusals = self._columns(sheet, typed)
        batches, phases = (self._labels(key, columns, count) for key in (self.recipe.batch, self.recipe.phase))
        if self.recipe.batch_by_file:
            batches = Texts(np.zeros(count, np.intp), (str(sheet.path),))
        fit = block.surplus == 0
        if not fit.all():
            row = int(fit.argmin())
            self.tally.flaw("malformed", f"{at(row)}: {misfit(block.surplus[row], sheet.width)}", int((~fit).sum()))
        if refusals:
            self.tally.flaw("malformed", f"{at(min(refusals))}: {refusals[min(refusals)][0]}", len(refusals))
        if clock:
            seconds, offsets, written = self._times(sheet, typed, clock, np.flatnonzero(fit), is_file)
        else:
            (seconds, written), offsets = self._counted(count), np.zeros(count)
        fit &= ~np.isnan(seconds)
        if self.recipe.batch_seconds:
            zone = zone_of(self.recipe.reading) if self.recipe.reading.get("times") == "dates" else ""
            batches = windows(
                seconds, to_wall(seconds, zone) if zone else seconds + offsets, zone, self.recipe.batch_seconds
            )
        if batches and self.recipe.needs_batch:
            fit &= ~gaps(batches)
        samples = Samples(columns, seconds, written, batches, phases, refusals)
        return samples if fit.all() else samples.only(np.flatnonzero(fit)) if fit.any() else None

    def _columns(self, sheet: Sheet, typed: TypedBlock) -> tuple[dict[str, Column], Refusals]:
        (fields, refusals), count = read_fields(self.value_fields, typed, sheet, self.truths), len(typed.block.rows)
        columns = self.recipe.variables.run(fields, count)
        return {name: rows_of(column, count) for name, column in columns.items()}, refusals

    def _labels(self, key: str | Expression | None, columns: Mapping[str, Column], count: int) -> Texts | None:
        return None if key is None else labels(key_values(key, self._keys, columns, count))

    def _counted(self, count: int) -> tuple[Numbers, Callable[[int], str]]:
        """Without a rate, a row's number stands for its time."""
        done = self.memory.get("rows", 0)
        self.memory["rows"] = done + count
        places = np.arange(done, done + count, dtype=np.float64)
        seconds = places / self.recipe.rate if self.recipe.rate else places + 1
        return seconds, lambda row: f"{seconds[row]:.15g}"

    def _times(
        self, sheet: Sheet, typed: TypedBlock, clock: Clock, wanted: Indices, is_file: bool
    ) -> tuple[Numbers, Numbers, Callable[[int], str]]:
        """The seconds, the offsets that `batch every` goes by, and each time as it is written.

        The seconds are NaN where a time can't be read. A part that holds such a time is halved until it stands alone.
        """
        fields, count = list(map(verbatim, clock.columns)), len(typed.block.rows)
        markers = [marker for one in self.value_fields for marker in one.missing if not marker[-1:].isdigit()]
        cells = {one.name: blank_missing_cells([typed.texts[one.name]], markers) for one in fields}
        unit = unit_at(sheet, sheet.places[fields[0].column])

        def read(rows: Indices) -> Times:
            own = cells if len(rows) == count else {name: column.take(rows) for name, column in cells.items()}
            after = self.memory.get("time of day", np.nan)
            return read_time_cells(clock, own, unit, sheet.path, typed.block.rows[rows], self.recipe.reading, after)

        seconds, parts, bad = np.full(count, np.nan), [wanted] if len(wanted) else [], 0
        offsets, found = np.zeros(count), list[tuple[Indices, Cells]]()
        while parts:
            rows = parts.pop()
            try:
                times = read(rows)
            except DataError as error:
                if is_file and (bad == MOST_BAD_TIMES or error.faults[0].check not in ("bad-date", "text-in-number")):
                    raise
                if len(rows) > 1:
                    parts += reversed(np.array_split(rows, 2))
                else:
                    bad += 1
                    self.tally.flaw("malformed", str(error))
                continue
            if empty := int(np.isnan(times.seconds).sum()):
                self.tally.flaw("malformed", f'{sheet.path}: "{fields[0].column}" is empty', empty)
            seconds[rows] = self._followed_on(times)
            offsets[rows] = times.offsets if self.recipe.batch_seconds else 0
            found.append((rows, times.cells))
        if not found:
            return seconds, offsets, str
        kept, texts = np.concatenate([rows for rows, _ in found]), pa.concat_arrays([part for _, part in found])
        if len(kept) == count:
            return seconds, offsets, WrittenTimes(texts)
        return seconds, offsets, lambda row: str(texts[int(kept.searchsorted(row))].as_py())

    def _followed_on(self, times: Times) -> Numbers:
        """A clock that starts again goes on from its last time, and the last time tells a repeated hour's pass."""
        turn = float(
            self.recipe.reading.get(
                "turn", DAY if times.notation == "times of day" and times.turn > HOUR else times.turn
            )
        )
        seconds = follow_on(times.seconds, turn, self.memory.get("time of day", np.nan)) if turn else times.seconds
        if len(known := seconds[~np.isnan(seconds)]):
            self.memory["time of day"] = float(known[-1])
        return seconds
