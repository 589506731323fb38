"""Keeps a recording beside what a watcher finds in it, so that a page can draw both."""

import re
from bisect import bisect_right
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd

from mm2nn.common.text import titled
from mm2nn.data.stated_units import stated_unit
from mm2nn.ir.columns import Array, Column, Indices, Texts
from mm2nn.reporting.trend import MOST_SIGNALS, SCORE, Marks, trend_json
from mm2nn.scoring.watcher import SEQUELS, Conclusion, Finding, Samples, Watcher, sequels_of

MOST_VALUES = 240_000  # of all series together


class Moment(str):
    """A time as its source has it, which also knows its sample: a log may give the same time to many."""

    row: int

    @classmethod
    def at(cls, row: int, text: str) -> "Moment":
        moment = cls(text)
        moment.row = row
        return moment


class Recorder:
    """A watcher that passes all on to another, and forgets nothing."""

    def __init__(self, watcher: Watcher) -> None:
        self.recipe, self._watcher = watcher.recipe, watcher
        self.findings: list[dict[str, Any]] = []
        self.blocks, self._starts = list[Samples](), [0]
        self._alarms = dict[tuple[str, str], dict[str, Any]]()  # by time and message, those with a remedy

    def feed(self, samples: Samples) -> list[Finding]:
        start = self._starts[-1]
        self.blocks.append(samples)
        self._starts.append(start + len(samples.seconds))

        def written(row: int) -> str:
            return Moment.at(start + int(row), samples.written(row))

        return self._kept(self._watcher.feed(replace(samples, written=written)))

    def idle(self, seconds: float) -> list[Finding]:
        return self._kept(self._watcher.idle(seconds))

    def finish(self) -> list[Finding]:
        return self._kept(self._watcher.finish())

    def status(self) -> dict[str, str]:
        return self._watcher.status()

    def get_state(self) -> Any:
        return self._watcher.get_state()

    def set_state(self, state: Any) -> None:
        self._watcher.set_state(state)

    def placed(self, conclusion: Conclusion) -> Conclusion:
        """Each item also names its first sample, if its time does not tell where it is."""
        if not self._goes_by_number(conclusion):
            return conclusion
        firsts = (cast(Moment, item.spans[0][0]).row for item in conclusion.items)
        items = [
            item._replace(place=f"{item.place} (from sample {row + 1:,})")
            for item, row in zip(conclusion.items, firsts, strict=True)
        ]
        return replace(conclusion, items=items)

    def draw(self, conclusion: Conclusion) -> bytes:
        """The trend of the signals that a conclusion names, with the marks of each of its items."""
        order, units = self._order(), {field.name: field.unit for field in self.recipe.variables.fields}
        places, is_numbered = order.argsort().tolist(), self._goes_by_number(conclusion)
        series = {SCORE: np.array(conclusion.scores)} if conclusion.scores else {}
        for names in conclusion.signals[:MOST_SIGNALS]:
            title = titled(names[0], units.get(names[0])) + ", row after row" * (len(names) > 1)
            columns = [np.concatenate([_array(block.columns[name]) for block in self.blocks]) for name in names]
            series[title] = np.column_stack(columns)[order].ravel()

        def span(ends: tuple[str, str]) -> tuple[int, int]:
            rows = [places[end.row] for end in ends if isinstance(end, Moment)]
            return min(rows), max(rows)

        def written(place: int) -> str:
            block = bisect_right(self._starts, row := int(order[place])) - 1
            time = self.blocks[block].written(row - self._starts[block])
            return f"sample {row + 1:,}" if is_numbered else self._with_unit(time)

        marks = [Marks(list(map(span, item.spans)), item.tone, item.place) for item in conclusion.items]
        return trend_json(len(order), written, series, marks, MOST_VALUES // len(series))

    def _goes_by_number(self, conclusion: Conclusion) -> bool:
        """Whether it judges each sample, and the clock stands still or starts again."""
        steps = np.diff(np.concatenate([block.seconds for block in self.blocks]))
        return bool(conclusion.scores and (steps <= 0).any())

    def _kept(self, findings: list[Finding]) -> list[Finding]:
        for line in (one.as_line() for one in findings):
            moments = {key: value for key, value in line.items() if isinstance(value, Moment)}
            self.findings.append(line | {key: Moment.at(one.row, self._with_unit(one)) for key, one in moments.items()})
            if line["remedy"]:
                self._alarms[line["time"], line["message"]] = self.findings[-1]
        for one in sequels_of(self._watcher):
            self._alarms[one.time, one.message].setdefault(SEQUELS, []).append(one.remedy)
        return findings

    def _with_unit(self, time: str) -> str:
        """A time that is a number gets the unit that the model or its heading states."""
        clock = self.recipe.time
        unit = (clock.unit or stated_unit(str(clock.columns[0]), "")) if clock else "s" * bool(self.recipe.rate)
        return f"{time} {unit}" if unit and re.fullmatch(r"[-+\d.,e]+", time) else time

    def _order(self) -> Indices:
        """Batches that may run side by side are drawn one after another."""
        if self.recipe.is_continuous or not self.recipe.across_files:
            return np.arange(self._starts[-1])
        batches = np.concatenate([_array(block.batches) for block in self.blocks if block.batches is not None])
        return np.lexsort((np.concatenate([block.seconds for block in self.blocks]), pd.factorize(batches)[0]))


def _array(column: Column) -> Array:
    return column.objects() if isinstance(column, Texts) else column
