"""The rows of some tables as readings in the order of their times."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mm2nn.data.cells.stored import stored_at, with_commas
from mm2nn.data.errors import DataError, problem, quoted
from mm2nn.data.historian.layout import Layout
from mm2nn.data.historian.offsets import Offsets
from mm2nn.data.historian.spool import SECONDS, Spool, Table, seconds_of
from mm2nn.data.sheet import Block, Cells, Sheet
from mm2nn.data.stated_units import unit_at
from mm2nn.data.times import TimeCells, Times, parse_times, settled_by
from mm2nn.data.unit_mentions import is_no_unit
from mm2nn.data.zones import DAY, NAME_THE_CLOCK, NAME_THE_ZONE
from mm2nn.ir.columns import Indices, Numbers

TAG, VALUE, QUALITY = "tag", "value", "quality"  # columns of a window; the rest are named by their headings' numbers
MOST_TAGS = 20_000
NO_TAG = "the row has no time or no tag"
SHORT_ROW = "the row has too few cells"


@dataclass(frozen=True, eq=False)
class Window:
    """Some readings in order. The first ones may be left from the window before."""

    table: Table

    @cached_property
    def seconds(self) -> Numbers:
        return seconds_of(self.table)

    @cached_property
    def tags(self) -> Indices:
        return np.asarray(self.table[TAG], np.intp)

    @cached_property
    def _by_tag(self) -> tuple[Indices, Indices]:
        order = np.argsort(self.tags.astype(np.int16), kind="stable")
        return order, self.tags[order]

    def rows_of(self, tag: int) -> Indices:
        order, tags = self._by_tag
        return order[slice(*tags.searchsorted([tag, tag + 1]))]

    @cached_property
    def next_of_tag(self) -> Indices:
        """For each reading, the next one of its tag; or the number of readings."""
        order, tags = self._by_tag
        following = np.full(len(order), len(order))
        following[order[:-1]] = np.where(tags[:-1] == tags[1:], order[1:], len(order))
        return following

    def cells(self, column: str, rows: Indices) -> Cells:
        """Empty for the row -1."""
        return self.table[column].take(pa.array(rows, mask=rows < 0)).combine_chunks().fill_null("")


@dataclass(eq=False)
class Readings:
    """All that one pass over the tables finds."""

    reading: dict[str, str]  # with what the times have settled
    times: Times = field(default_factory=lambda: Times(np.zeros(0), "numbers"))  # the last block's, for their form
    columns: dict[str, str] = field(default_factory=dict)  # by heading, the unit of each time and each other column
    tags: dict[str, int] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)  # by tag
    qualities: dict[str, int] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)  # of each quality
    skipped: Counter[str] = field(default_factory=Counter)
    offsets: Offsets = field(default_factory=Offsets)  # only under `every`
    spool: Spool = field(default_factory=Spool)
    after: float = np.nan  # the time of the last row

    def add(self, sheet: Sheet, layout: Layout, block: Block) -> None:
        def cells(place: int) -> Cells:
            comma = stored_at(block, place) if self.reading.get("decimal") == "," else None
            return pc.utf8_trim_whitespace(with_commas(block.columns[place], comma))

        if (block.surplus > 0).any():
            message = f"{sheet.path}, row {block.rows[block.surplus.argmax()]} has more cells than the table"
            raise DataError(problem("ragged-row", f"{message}; put a cell that holds the separator in quotation marks"))
        kept = block.surplus == 0
        if layout.tags:
            names = pc.binary_join_element_wise(*map(cells, layout.tags), ".")
            is_marker = pc.or_(pc.starts_with(names, "$RT_"), pc.starts_with(block.columns[0], "#"))  # WinCC, InfluxDB
            kept &= ~np.asarray(pc.or_(is_marker, pc.equal(cells(layout.tags[-1]), "")))
        clocks = [pc.if_else(kept, cells(place), "") for place in layout.times]
        seconds = self._seconds(sheet, layout, block, clocks)
        kept &= ~np.isnan(seconds)
        short = int((block.surplus < 0).sum())
        self.skipped += block.skipped + Counter({SHORT_ROW: short, NO_TAG: int((~kept).sum()) - short})
        own = {sheet.names[place]: place for place in (*layout.times, *layout.others)}
        nothing = pa.repeat("", len(kept))
        table = {str(at): cells(own[name]) if name in own else nothing for at, name in enumerate(self.columns)}
        table = pa.table({SECONDS: seconds, **table}).filter(kept)
        if layout.tags:
            names, values = names.filter(kept), nothing
            for place in reversed(layout.values):
                values = pc.if_else(pc.is_in(pc.utf8_lower(cells(place)), pa.array(["", "null"])), values, cells(place))
            quality = nothing if layout.quality is None else cells(layout.quality)
            table = table.append_column(TAG, _coded(names, self.tags)).append_column(VALUE, values.filter(kept))
            table = table.append_column(QUALITY, _coded(quality.filter(kept), self.qualities))
            for one in pc.value_counts(quality.filter(kept)).to_pylist():
                self.counts[one["values"]] = self.counts.get(one["values"], 0) + one["counts"]
            self._note_units(sheet, layout, names, None if layout.unit is None else cells(layout.unit).filter(kept))
        if max(len(self.tags), len(self.qualities)) > MOST_TAGS:
            raise DataError(problem("too-large", f"{sheet.path} has over {MOST_TAGS:,} different tags or qualities"))
        self.spool.add(table)

    def _seconds(self, sheet: Sheet, layout: Layout, block: Block, clocks: Sequence[Cells]) -> Numbers:
        unit = unit_at(sheet, layout.times[0])
        files = np.zeros(len(block.rows), np.intp)
        found = TimeCells(layout.clock, clocks, unit, lambda row: f"{sheet.path}, row {block.rows[row]}", files)
        times = parse_times(found, self.reading, after=self.after)
        if not len(known := times.seconds[~np.isnan(times.seconds)]):
            return times.seconds
        if times.turn and (times.notation == "numbers" or known.max() >= DAY or known[0] < self.after - DAY / 2):
            message = f"the clock in the column {quoted(found.heading)} of {sheet.path} starts again"
            raise DataError(problem("bad-date", f"{message}, so its rows can't be put in order; export whole dates"))
        if len(self.times.seconds) and (times.in_utc, times.notation) != (self.times.in_utc, self.times.notation):
            found.refuse(~np.isnan(times.seconds), f"is unlike the times before; if some have a zone, {NAME_THE_ZONE}")
        if "periodSeconds" in self.reading:
            self.offsets.add(known, times.offsets[~np.isnan(times.seconds)])
            if not self.offsets.is_one_clock:
                message = f"the column {quoted(found.heading)} of {sheet.path} mixes the offsets of several clocks"
                raise DataError(problem("bad-setting", f"{message}, and `every` goes by one; {NAME_THE_CLOCK}"))
        self.reading = settled_by(times) | self.reading
        self.times, self.after = times.only(np.flatnonzero(~np.isnan(times.seconds))[:1]), float(known[-1])
        return times.seconds

    def _note_units(self, sheet: Sheet, layout: Layout, names: Cells, units: Cells | None) -> None:
        of_values = unit_at(sheet, layout.values[0])
        if units is None and not of_values:
            return
        pairs = pa.table({"tag": names, "unit": pa.repeat(of_values, len(names)) if units is None else units})
        for pair in pairs.group_by(["tag", "unit"], use_threads=False).aggregate([]).to_pylist():
            if not is_no_unit(unit := pair["unit"]) and self.units.setdefault(tag := pair["tag"], unit) != unit:
                message = f"{sheet.path}: {quoted(tag)} is in {self.units[tag]} and in {unit}; export it in one unit"
                raise DataError(problem("unit-clash", message, tag))


def read_all(tables: Callable[[], Iterable[tuple[Sheet, Layout]]], reading: Mapping[str, str]) -> Readings:
    """Starts again when a later row shows how the times of the earlier ones are meant."""
    found, ambiguity, has_begun = Readings(dict(reading)), None, False
    for sheet, layout, block in _blocks(tables()):
        found.columns = found.columns or {sheet.names[at]: sheet.units[at] for at in (*layout.times, *layout.others)}
        before = found.reading
        try:
            found.add(sheet, layout, block)
        except DataError as error:
            if error.faults[0].check != "ambiguous-date":
                raise
            ambiguity = ambiguity or error
        if has_begun and found.reading != before:
            return read_all(tables, found.reading)
        has_begun = True
    if ambiguity:
        raise ambiguity
    return found


def parallel_series(found: Readings, layout: Layout, wanted: Sequence[int]) -> int | None:
    """The place of a column, such as a machine's, that parts the readings of each tag into series side by side.

    A column that is `wanted` as such does so only where their times coincide.
    """
    window = Window(next(found.spool.windows()))
    rows = np.flatnonzero(window.next_of_tag < len(window.tags))
    following = window.next_of_tag[rows]
    for at, place in enumerate(layout.others, len(layout.times)):
        codes = np.asarray(pc.dictionary_encode(window.table[str(at)].combine_chunks()).indices)
        changes = codes[rows] != codes[following]
        if place in wanted:
            changes &= window.seconds[rows] == window.seconds[following]
        if changes.sum() > 0.3 * len(rows) and 4 * len(np.unique(codes * MOST_TAGS + window.tags)) <= len(codes):
            return place
    return None


def with_tag(layout: Layout, place: int) -> Layout:
    """The layout in which this column opens the tags' names."""
    return replace(layout, tags=(place, *layout.tags), others=tuple(one for one in layout.others if one != place))


def _blocks(tables: Iterable[tuple[Sheet, Layout]]) -> Iterator[tuple[Sheet, Layout, Block]]:
    return ((sheet, layout, block) for sheet, layout in tables for block in sheet.blocks())


def _coded(cells: Cells, codes: dict[str, int]) -> Cells:
    """`codes` gains the texts that are new."""
    distinct = pc.dictionary_encode(cells)
    known = [codes.setdefault(text, len(codes)) for text in distinct.dictionary.to_pylist()]
    return pa.array(known, pa.int32()).take(distinct.indices)
