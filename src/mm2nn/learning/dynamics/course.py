"""A log's signals on their grid of ticks, from which any delayed and filtered term is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from mm2nn.ir.columns import Indices, Numbers
from mm2nn.ir.expressions import Expression, Reference, call
from mm2nn.ir.program import Define, Program
from mm2nn.ir.stateful import MOST_TICKS, NEVER, Tap, accumulate, decay, find_restarts, hold, time_since
from mm2nn.learning.outliers import OF_AN_INPUT, ordinary_range
from mm2nn.learning.preparation import REACH

LEAST_PATIENCE = 10  # ticks


@dataclass(frozen=True, eq=False)
class Log:
    """All rows in the order of their times, also those without the metric. Rows to learn from keep this index."""

    table: pd.DataFrame
    advance: Numbers  # ticks since the row before; NEVER where a recording starts
    period: float  # seconds in a tick
    dead_times: Mapping[str, tuple[int, int]]  # by signal, the least and the greatest that it may have, in ticks
    reported_after: int = 0  # ticks; 0 if earlier values of the metric are not known in use

    @cached_property
    def clock(self) -> Numbers:
        """Each row's tick. Recordings lie far apart."""
        return np.cumsum(self.advance)

    @cached_property
    def starts(self) -> Indices:
        """The first row of each recording."""
        return np.flatnonzero(self.advance == NEVER)

    @property
    def longest(self) -> int:
        """The most ticks in one recording."""
        return int((self.clock[np.append(self.starts[1:], 0) - 1] - self.clock[self.starts]).max())

    def head(self, rows: int) -> "Log":
        return replace(self, table=self.table.iloc[:rows], advance=self.advance[:rows])


def usual_wait(clock: Numbers) -> int:
    """The ticks that one may have to wait for a reading, if readings came at these."""
    waits = np.diff(clock)
    waits = waits[waits < NEVER]
    return int(np.clip(3 * np.quantile(waits, 0.98) if len(waits) else 0, LEAST_PATIENCE, MOST_TICKS))


@dataclass(frozen=True)
class Sensor:
    """What training saw of a signal."""

    name: str
    low: float
    high: float
    patience: int  # ticks without a reading, after which its history is lost
    frozen_after: int  # ticks without a change

    @classmethod
    def learn(cls, name: str, log: Log, declared: tuple[float, float] | None) -> "Sensor":
        values = log.table[name].to_numpy()
        low, high = ordinary_range(values, declared)
        sound = (low <= values) & (values <= high)
        changes = np.diff(hold(np.where(sound, values, np.nan), np.nan), prepend=np.nan) != 0
        still = time_since(changes | (log.advance == NEVER), log.clock, 0)
        spells = np.append(still[np.append(changes[1:], True)], 0)
        longest = np.quantile(spells, 0.999, method="higher")
        return cls(name, low, high, usual_wait(log.clock[sound]), max(2 * int(longest), LEAST_PATIENCE))

    @property
    def limits(self) -> tuple[float, float]:
        """A reading beyond these is held at them, so that the model extrapolates tamely."""
        return self.low - REACH * (self.high - self.low), self.high + REACH * (self.high - self.low)

    @property
    def is_wild(self) -> Expression:
        far, value = OF_AN_INPUT[0] * (self.high - self.low), Reference(self.name)
        return call("or", call("lessThan", value, self.low - far), call("greaterThan", value, self.high + far))

    @property
    def reading(self) -> Define:
        """What its filters are fed. A wild value counts as none."""
        held = call("min", call("max", Reference(self.name), self.limits[0]), self.limits[1])
        return Define(f"{self.name}.reading", call("if", call("not", self.is_wild), held))


class Course:
    """Gives the values of a `Lag` for many taps at less cost, since a filter and a delay can change places."""

    def __init__(self, sensor: Sensor, log: Log, rows: Indices) -> None:
        read = Program((), (sensor.reading,)).run({sensor.name: log.table[sensor.name].to_numpy()}, len(log.table))
        values = np.asarray(read[sensor.reading.name])
        restarts, waits = find_restarts(values, log.advance, sensor.patience)
        is_alive, is_read = waits <= sensor.patience, waits == 0
        places = np.cumsum(np.where(restarts, 1, log.advance * is_alive)).astype(np.intp)
        grid = np.full(places[-1] + 1, np.nan)
        grid[places[is_read]] = hold(values, np.nan)[is_read]
        self.is_known, self._grid, self._starts = is_alive[rows], hold(grid, 0), places[restarts]
        self._places, self._first = places[rows], np.maximum.accumulate(places * restarts)[rows]

    def terms(self, taps: Sequence[Tap], dtype: type = np.float64) -> Numbers:
        """As taps × rows. Where the signal is not known, a term is its mean."""
        found: Numbers = np.empty((len(taps), len(self._places)), dtype)
        for constant in {tap.time_constant for tap in taps}:
            filtered = self._filter(constant)
            for place, tap in ((place, tap) for place, tap in enumerate(taps) if tap.time_constant == constant):
                term = filtered[np.maximum(self._places - tap.delay, self._first)]
                term[~self.is_known] = term[self.is_known].mean() if self.is_known.any() else 0
                found[place] = term - term.mean() if dtype is np.float32 else term  # single precision has few digits
        return found

    def _filter(self, time_constant: float) -> Numbers:
        filtered, kept = self._grid.copy(), np.array([decay(time_constant)])
        for start, stop in pairwise([*self._starts, len(filtered)] if time_constant else []):
            part = filtered[start:stop, None]
            part[:] = accumulate(part * (1 - kept), kept, part[0])
        return filtered
