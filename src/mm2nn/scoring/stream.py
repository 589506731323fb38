"""One running log of a soft sensor: its state, and what to do with rows and lab values that come out of order."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mm2nn.data.times import zone_of
from mm2nn.data.zones import HOUR, repeats_an_hour
from mm2nn.ir.columns import Array, Column, Numbers, part_of
from mm2nn.ir.predictor import Predictor
from mm2nn.ir.program import Memory, Stateful
from mm2nn.ir.stateful import Residuals, Ticks
from mm2nn.scoring.inputs import Refusals, refuse_rows
from mm2nn.scoring.log_schema import LogSchema

SET_BACK = 10  # this many late rows in a row mean that the clock was set back
MOST_WAITING = 1_000  # lab values that are ahead of the log
LATE, NO_TIME = "The row came after a later one.", "The time is empty."


class Stream:
    """The same rows give the same outputs however they are divided among calls. Its memory is bounded."""

    def __init__(self, predictor: Predictor, schema: LogSchema) -> None:
        self._predictor, self._schema = predictor, schema
        steps = [step for step in predictor.program.steps if isinstance(step, Stateful)]
        self._clock = next((step, step.operator) for step in steps if isinstance(step.operator, Ticks))
        self._labs = [(step, step.operator) for step in steps if isinstance(step.operator, Residuals)]
        self._metric = predictor.program.reduced_to(step.needs[1] for step, _ in self._labs)
        self._memory: Memory = {}
        self._waiting: list[tuple[float, float]] = []
        self.first, self.latest, self._late, self.count = np.inf, -np.inf, 0, 0

    def measured(self, columns: Mapping[str, Column], rows: int) -> Numbers:
        """The lab's value in each row."""
        if not self._labs:
            return np.full(rows, np.nan)
        return np.broadcast_to(np.asarray(self._metric.run(columns, rows)[self._labs[0][0].needs[1]]), rows)

    def feed(self, columns: Mapping[str, Column], seconds: Numbers, refusals: Refusals) -> dict[str, Array]:
        """The outputs for rows in the order in which they came. Of a late row, only the lab's value is used."""
        schema, count, start = self._schema, len(seconds), 0
        times = {schema.time_field: seconds / schema.time_unit}
        columns = {schema.sampled_field: np.full(count, np.nan), **columns, **times}
        parts, refusals = list[dict[str, Array]](), dict(refusals)
        falls = np.append(np.flatnonzero(~(np.diff(seconds) >= 0)) + 1, count)

        def run(rows: slice, memory: Memory) -> None:
            fields = {field.name: part_of(columns[field.name], rows) for field in self._predictor.program.fields}
            parts.append(self._predictor.run(fields, rows.stop - rows.start, memory))

        while start < count:
            time, stop = float(seconds[start]), int(falls[falls.searchsorted(start, "right")])
            self._follow_autumn(time)
            if np.isnan(time) or self._is_late(time):
                run(rows := slice(start, stop := start + 1), {})
                self.report(
                    time, float(self.measured({name: part_of(one, rows) for name, one in columns.items()}, 1)[0])
                )
                refusals[start] = [NO_TIME if np.isnan(time) else LATE]
            else:
                if self._waiting:
                    stop = min(start + int(seconds[start:stop].searchsorted(min(self._waiting)[0])) + 1, stop)
                run(slice(start, stop), self._memory)
                self.first, self.latest, self._late = min(self.first, time), float(seconds[stop - 1]), 0
                waiting, self._waiting = self._waiting, []
                for sample in waiting:
                    self.report(*sample)
            start = stop
        if not count:
            run(slice(0, 0), {})
        self.count += count
        return refuse_rows({name: np.concatenate([part[name] for part in parts]) for name in parts[0]}, refusals)

    def report(self, seconds: float, value: float, *, at_once: bool = False) -> None:
        """Takes the lab's value for the sample of this time. Unless `at_once`, it counts when it is due."""
        if np.isnan(seconds + value):
            return
        if seconds > self.latest:
            self._waiting = [*self._waiting[-MOST_WAITING:], (seconds, value)]
            return
        step, clock = self._clock
        ago = clock.ticks_ago(step.state(self._memory), seconds)
        for step, operator in self._labs:
            operator.report(step.state(self._memory), value, ago, at_once=at_once)

    def _follow_autumn(self, time: float) -> None:
        """With no zone, the history goes back an hour with the plant's clock, which expressions may read."""
        step, clock = self._clock
        is_due = time + HOUR - self.latest <= 2.5 * clock.period  # else it may be a late row that brings a lab value
        if is_due and not zone_of(self._predictor.reading) and repeats_an_hour(self.latest, time):
            step.state(self._memory)[0] -= HOUR
            self.first, self.latest = self.first - HOUR, self.latest - HOUR

    def _is_late(self, time: float) -> bool:
        """A clock that starts again, or stays behind, begins a new log."""
        if time >= self.latest:
            return False
        self._late, period = self._late + 1, self._clock[1].period
        if self._late < SET_BACK and not (time <= self.first + period < self.latest - 4 * period):
            return True
        self._memory, self.first = {}, time
        return False

    def get_state(self) -> dict[str, Any]:
        """For JSON, with its words for infinity and NaN."""
        memory = {name: state.tolist() for name, state in self._memory.items()}
        return {"memory": memory, "waiting": self._waiting, "clock": [self.first, self.latest, self._late, self.count]}

    def set_state(self, state: Mapping[str, Any]) -> None:
        self._memory = {name: np.array(values, float) for name, values in state["memory"].items()}
        self._waiting = [(seconds, value) for seconds, value in state["waiting"]]
        self.first, self.latest, self._late, self.count = state["clock"]
