"""A sheet with one tag to a row, or one whose rows are to be periods, as an ordinary sheet."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mm2nn.common.text import counted, listed, literal
from mm2nn.data.cells import numbers
from mm2nn.data.cells.decimals import Decimals
from mm2nn.data.cells.stored import written_only
from mm2nn.data.conversion import conversion
from mm2nn.data.errors import DataError, Problem, problem, quoted
from mm2nn.data.formats.values import SAMPLE_ROWS
from mm2nn.data.headers import locate
from mm2nn.data.historian.calendar import Calendar
from mm2nn.data.historian.layout import Layout
from mm2nn.data.historian.periods import Periods
from mm2nn.data.historian.quality import STATES, good_qualities
from mm2nn.data.historian.readings import QUALITY, TAG, VALUE, Readings, Window
from mm2nn.data.historian.scans import Scans, scan_length
from mm2nn.data.historian.series import Series
from mm2nn.data.historian.spool import Table, seconds_of
from mm2nn.data.sheet import Block, Cells, LazyColumns, Sheet
from mm2nn.data.stated_units import own_unit, stated_unit, unit_at
from mm2nn.ir.columns import Numbers
from mm2nn.ir.program import Field

SAME_TIME = "its tag has a later value with the same time"
SUMMARY = "summary "
_OF_THE_TIMES = ("dates", "times", "usual zone")


@dataclass(eq=False)
class Regrouping:
    """`memory` is None for whole files. For one that grows it holds, for JSON, what the rows so far have left open."""

    source: Sheet
    layout: Layout
    found: Readings
    fields: Sequence[Field]
    reading: Mapping[str, str]
    memory: dict[str, Any] | None = None
    problems: list[Problem] = field(default_factory=list)

    def sheet(self) -> Sheet:
        """Adds to `problems`."""
        names, units, places = self._header
        grown = None if self.memory is None else list(self._blocks())
        blocks = self._blocks if grown is None else grown.__iter__
        first = next(blocks())
        return replace(
            self.source,
            names=names,
            units=units,
            places=places,
            sample=LazyColumns(len(names), lambda place: first.columns[place][:SAMPLE_ROWS]),
            stored=[None if values is None else values[:SAMPLE_ROWS] for values in first.stored],
            blocks=blocks,
            settled=self._settled,
            notes=self._notes(),
        )

    def _notes(self) -> tuple[str, ...]:
        if not self.layout.tags:
            return ()
        note = f"Each of the {len(self.found.tags):,} tags of {self.source.path.name} is read as a column."
        if bad := sum(count for quality, count in self.found.counts.items() if quality not in self._good):
            good = listed(sorted(self._good - {""})[:5] or ["empty"], "or")
            note += f" Taken for gaps: {counted(bad, 'reading')} whose quality is not {good}."
        return (note,)

    @cached_property
    def _header(self) -> tuple[tuple[str, ...], tuple[str, ...], dict[str, int]]:
        names = [*self.found.columns, *self.found.tags]
        units = [*self.found.columns.values(), *(self.found.units.get(tag, "") for tag in self.found.tags)]
        if not self.layout.tags:
            return tuple(names), tuple(units), self._moved_places(names)
        places, problems = locate(self.fields, names, str(self.source.path), units, " (its tags count as columns)")
        if self.memory is not None:  # a tag may be yet to come
            absent = dict.fromkeys(one.column for one in self.fields if one.column not in places)
            places |= {column: place for place, column in enumerate(absent, len(names))}
            names, units, problems = [*names, *absent], [*units, *[""] * len(absent)], []
        self.problems += problems
        return tuple(names), tuple(units), places

    def _moved_places(self, names: Sequence[str]) -> dict[str, int]:
        """The wanted columns were found in the file's own order, which a position counts. Here the times come first."""
        headings = {column: self.source.names[place] for column, place in self.source.places.items()}
        for column, heading in headings.items():
            if self.source.names.count(heading) > 1:
                message = f"{self.source.path} has several columns {quoted(heading)}; for `every`, rename all but one"
                self.problems.append(problem("ambiguous-column", message, column))
        return {column: names.index(heading) for column, heading in headings.items()}

    @cached_property
    def _series(self) -> list[Series]:
        names, _, places = self._header
        by_kind = sorted(self.fields, key=lambda one: one.kind == "number")
        wanted = {places[one.column]: one for one in by_kind if one.column in places}
        columns = [Field("", column, optional=True) for column in self.reading.get("sampled", "").split("\n") if column]
        sampled = set(locate(columns, names, "")[0].values())
        sampled |= {place for place, one in wanted.items() if one.optional and one.kind == "number"}
        kept = len(self.found.columns)
        return [
            self._typed(Series(name, str(place) if place < kept else place - kept, wanted.get(place), place in sampled))
            for place, name in enumerate(names)
        ]

    def _typed(self, one: Series) -> Series:
        """In training, a tag that has texts and no numbers keeps them, so that the fault shows them."""
        if not (one.is_tag and one.field and one.field.kind == "number"):
            return one
        is_training = "scan" not in self.reading and self.memory is None
        has_texts = is_training and len(pc.unique(one.cells(self._first, one.rows(self._first)))) > 1
        return replace(one, is_number=not has_texts or one.different_numbers(self._first) > 0)

    @cached_property
    def _good(self) -> set[str]:
        heading = "" if self.layout.quality is None else self.source.names[self.layout.quality]
        return good_qualities(heading, self.found.counts, self.reading)

    @cached_property
    def _first(self) -> Window:
        return self._cleaned(next(self.found.spool.windows()), None)[0]

    @cached_property
    def _settled(self) -> dict[str, str]:
        """What a file to score can't be trusted to show by itself."""
        settled = {key: self.found.reading[key] for key in _OF_THE_TIMES if key in self.found.reading}
        is_exact = "periodSeconds" in self.reading or "has states" in self.reading
        settled["scan"] = self.reading.get("scan") or repr(0.0 if is_exact else scan_length(self._first, self._series))
        if self.layout.tags:
            settled["usual tags"] = "\n".join(self.source.names[place] for place in self.layout.tags)
            settled["usual qualities"] = "\n".join(sorted(self._good - {""}))
        return settled | {key: self.reading[key] for key in ("sampled", "apart") if key in self.reading}

    def _blocks(self) -> Iterator[Block]:
        memory = {} if self.memory is None else self.memory
        stage = self._periods(memory.setdefault("periods", {})) if "periodSeconds" in self.reading else None
        scans = Scans(self._series, float(self._settled["scan"]), memory.get("done", -np.inf))
        kept, skipped, done = memory.get("readings"), Counter(self.found.skipped), memory.get("rows", 1)
        given = False
        for table, is_last in _with_last(self.found.spool.windows()):
            kept = pa.table(kept, table.schema) if isinstance(kept, dict) else kept
            window, old, repeats = self._cleaned(table, kept)
            if self.memory is not None:
                given_up_to = memory["periods"].get("open", -np.inf) if stage else scans.done - scans.length
                memory["late"] = memory.get("late", 0) + int((seconds_of(table) < given_up_to).sum())
            skipped[SAME_TIME] += repeats
            is_last &= self.memory is None
            for block in stage.blocks(window, old, is_last=is_last) if stage else scans.blocks(window, is_last=is_last):
                rows = np.arange(len(block.rows)) + done + 1
                yield replace(block, rows=rows, skipped=+skipped)
                done, skipped, given = done + len(rows), Counter(), True
            kept = window.table.filter((stage or scans).still_needed(window))
        if self.memory is not None and kept is not None:
            self.memory.update(readings=kept.to_pydict(), rows=done, tags=self.found.tags, units=self.found.units)
            self.memory.update({"done": scans.done} if np.isfinite(scans.done) else {}, qualities=self.found.qualities)
            self.memory.update(counts=self.found.counts, offsets=self.found.offsets.changes)
        if not given or +skipped:
            yield replace(Block.empty(len(self._series)), skipped=+skipped)

    def _cleaned(self, table: Table, kept: Table | None) -> tuple[Window, int, int]:
        """After the kept readings, with bad values emptied. Also how many are kept ones, and how many are dropped."""
        old = 0 if kept is None else len(kept)
        if self.layout.tags:
            is_good = np.array([one in self._good for one in self.found.qualities], bool)[np.asarray(table[QUALITY])]
            is_good &= ~numbers.matching(table[VALUE], STATES)
            table = table.set_column(table.column_names.index(VALUE), VALUE, pc.if_else(is_good, table[VALUE], ""))
        window = Window(pa.concat_tables([kept, table]).combine_chunks() if old else table)
        if old and len(table) and window.seconds[old] < window.seconds[old - 1]:  # late in a file that grows
            order = np.argsort(window.seconds, kind="stable")
            window, old = Window(window.table.take(order)), int(np.flatnonzero(order < old)[-1]) + 1
        if TAG not in table.column_names:
            return window, old, 0
        is_repeated = np.append(window.seconds, np.inf)[window.next_of_tag] == window.seconds
        if not is_repeated.any():
            return window, old, 0
        return Window(window.table.filter(~is_repeated)), old - int(is_repeated[:old].sum()), int(is_repeated.sum())

    def _periods(self, memory: dict[str, Any]) -> Periods:
        unit = conversion(self.layout.clock.unit or unit_at(self.source, self.layout.times[0]), "s")
        calendar = Calendar.of(self.reading, self.found.times, self.found.offsets, unit.factor if unit else 1)
        return Periods(self._series, len(self.layout.times), self._ways, calendar, self._numbers, memory)

    @cached_property
    def _ways(self) -> dict[str, str]:
        """An amount of energy has no summary that goes without saying."""
        names, units, _ = self._header
        stated = {key.removeprefix(SUMMARY): way for key, way in self.reading.items() if key.startswith(SUMMARY)}
        is_training = "scan" not in self.reading
        columns = [Field("", column, optional=not is_training) for column in stated]
        places, problems = locate(columns, names, str(self.source.path))
        self.problems += problems
        ways = {names[place]: stated[column] for column, place in places.items()}
        for one, unit in list(zip(self._series, units, strict=True))[len(self.layout.times) :]:
            if one.name in ways or not (one.field.kind == "number" if one.field else self._holds_numbers(one)):
                continue
            ways[one.name] = "mean"
            if is_training and one.field and conversion(own_unit(one.field) or stated_unit(one.name, unit), "J"):
                advice = f"write `take sum of {literal(one.name)}`, or `take increase of …` for a meter's readings"
                message = f"{quoted(one.name)} is an energy, which `every` can put together in several ways; {advice}"
                self.problems.append(problem("ambiguous-summary", message, one.field.column))
        return {
            name: way
            for name, way in ways.items()
            if way != "last" or self._holds_numbers(self._series[names.index(name)])
        }

    def _holds_numbers(self, one: Series) -> bool:
        cells = [cell for cell in one.cells(self._first, one.rows(self._first)[:SAMPLE_ROWS]).to_pylist() if cell]
        return 2 * sum(map(numbers.is_number, cells)) > len(cells)

    def _numbers(self, one: Series, cells: Cells) -> Numbers:
        place = self._places_in_source.get(one.name, next(iter(self.layout.values), 0))
        mark = self._decimals.mark(str(place), cells, np.zeros(len(cells), np.intp)) if one.field else None
        mark = mark or numbers.commonest_mark([cells]) or "."
        values, is_text = numbers.parse(
            cells, mark, one.field.missing if one.field else (), self.reading.get("censored")
        )
        if one.field and is_text.any():
            cell = quoted(cells[int(is_text.argmax())].as_py())
            advice = f"correct the cell or, if it stands for no reading, write `missing {cell}`"
            message = f"{self.source.path}, column {quoted(one.name)}: {cell} is not a number; {advice}"
            raise DataError(problem("text-in-number", message, one.field.column))
        return values

    @cached_property
    def _places_in_source(self) -> dict[str, int]:
        return {self.source.names[place]: place for place in self.layout.others}

    @cached_property
    def _decimals(self) -> Decimals:
        places = [*self.layout.values, *self.layout.others]
        sheet = replace(written_only(self.source), places={str(place): place for place in places})
        return Decimals(sheet, places, self.reading.get("decimal"))


def _with_last(windows: Iterable[Table]) -> Iterator[tuple[Table, bool]]:
    rest = iter(windows)
    window = next(rest)
    for following in rest:
        yield window, False
        window = following
    yield window, True
