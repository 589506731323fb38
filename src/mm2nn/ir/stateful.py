"""Operators with state, which give a program a history: a clock, delays and filters, and the errors reported so far.

Time runs in ticks of one period. Each operator is told how many ticks a row lies after the row before, holds its input
in between, and gives the same values however the rows are divided among calls. Its state is one array of fixed size.
The kernels of `row_kernels.py` do the same a row at a time.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import exp, isfinite
from typing import TypeAlias

import numpy as np

from mm2nn.ir.columns import Indices, Mask, Numbers

NEVER = 1e9  # ticks: the advance of a first row, and the age of what has not happened
MOST_TICKS = 100_000  # that one operator remembers
MOST_FILTERS = 1_000
TICKS_AT_ONCE = 2**15


def decay(time_constant: float) -> float:
    """The share of its value that a first-order filter keeps over one tick."""
    return exp(-1 / time_constant) if time_constant else 0.0


def accumulate(inputs: Numbers, decays: Numbers, before: Numbers) -> Numbers:
    """y = decay × the y before + input, down each column."""
    outputs = np.array(inputs, order="F")
    if len(inputs) <= len(decays):
        for row in outputs:
            row += decays * before
            before = row
        return outputs
    from scipy.linalg.lapack import dtbtrs  # a bidiagonal system; `lfilter` is no quicker, and takes a second to import

    for kept in np.unique(decays[decays != 0]):
        own = slice(None) if (decays == kept).all() else decays == kept
        outputs[0, own] += kept * before[own]
        outputs[:, own] = dtbtrs(np.full((2, len(inputs)), -kept, order="F"), outputs[:, own], "U", "T", "U", 1)[0]
    return outputs


def hold(values: Numbers, before: float) -> Numbers:
    """Zero-order hold: each missing value is the one before it."""
    places = np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(1, len(values) + 1)))
    return np.append(before, values)[places]


def time_since(happens: Mask, clock: Numbers, age: float) -> Numbers:
    """For each row, the ticks since it last happened. `age` is that figure at the clock's zero."""
    return clock - np.maximum.accumulate(np.where(happens, clock, -age))


def find_restarts(values: Numbers, advance: Numbers, patience: int, idle: float = NEVER) -> tuple[Mask, Numbers]:
    """The readings that follow a longer wait than `patience`; and each row's ticks since a reading."""
    waits = time_since(~np.isnan(values), np.cumsum(advance), idle)
    return (waits == 0) & (np.append(idle, waits[:-1]) + advance > patience), waits


def _parts(advance: Numbers, starts: Mask) -> Iterator[slice]:
    """Runs of rows that begin at each start, and span a bounded number of ticks after their first row."""
    cuts = np.flatnonzero(starts[1:] | (np.diff(np.cumsum(advance) // TICKS_AT_ONCE) > 0)) + 1
    return (slice(*ends) for ends in pairwise([0, *cuts.tolist(), len(advance)]) if ends[0] < ends[1])


def _require(*conditions: bool) -> None:
    if not all(conditions):
        raise ValueError("an operator's history is out of range")


def _are_ticks(*counts: int) -> bool:
    return all(type(count) is int and 0 <= count <= MOST_TICKS for count in counts)


@dataclass(frozen=True)
class Ticks:
    """Takes a row's time in seconds. Gives its advance in ticks, and the time of its tick.

    Ticks count from the first row. A time that goes back starts a new log.
    """

    period: float  # seconds
    takes, width = 1, 2

    def __post_init__(self) -> None:
        _require(isfinite(self.period), self.period > 0)

    def initial(self) -> Numbers:
        return np.array([np.nan, 0])  # the first row's time; the present tick

    def run(self, state: Numbers, seconds: Numbers) -> Numbers:
        outputs, start = np.empty((len(seconds), 2)), 0
        while start < len(seconds):
            ticks = np.floor((seconds[start:] - state[0]) / self.period + 0.5)
            advance = np.diff(ticks, prepend=state[1])
            if count := int(np.argmin(np.append(advance >= 0, False))):
                outputs[start : start + count] = np.column_stack([advance, state[0] + ticks * self.period])[:count]
                state[1] = ticks[count - 1]
            else:
                outputs[start], state[:] = (NEVER, seconds[start]), (seconds[start], 0)
            start += count or 1
        return outputs

    def ticks_ago(self, state: Numbers, seconds: float) -> float:
        """How far a time lies before the present tick."""
        return float(-np.floor((seconds - (state[0] + state[1] * self.period)) / self.period + 0.5))


@dataclass(frozen=True, order=True)
class Tap:
    """A dead time, then a moving mean, then a first-order filter. All are in ticks."""

    delay: int = 0
    time_constant: float = 0.0
    window: int = 1

    def __post_init__(self) -> None:
        _require(_are_ticks(self.delay, self.window), self.window > 0, 0 <= self.time_constant < NEVER)

    @property
    def reach(self) -> int:
        """The ticks after which most of a step has come through."""
        return self.delay + self.window - 1 + round(2 * self.time_constant)


@dataclass(frozen=True)
class Lag:
    """Takes a signal and the advance. Gives each tap; the ticks since the first reading; and those since it changed.

    Before its first reading, a signal is taken to have stood at that value. After `patience` ticks with no reading
    all outputs are missing, and the next reading is a first one.
    """

    taps: tuple[Tap, ...]
    patience: int
    takes = 2

    def __post_init__(self) -> None:
        _require(0 < len(self.taps) <= MOST_FILTERS, _are_ticks(self.patience))

    @property
    def width(self) -> int:
        return len(self.taps) + 2

    @cached_property
    def length(self) -> int:
        """Of its delay line."""
        return max(tap.delay + tap.window for tap in self.taps)

    @cached_property
    def _table(self) -> tuple[Indices, Indices, Numbers]:
        delays, windows, decays = zip(*((t.delay, t.window, decay(t.time_constant)) for t in self.taps), strict=True)
        return np.array(delays), np.array(windows), np.array(decays)

    def initial(self) -> Numbers:
        """The ticks since a reading, the first reading and a change; the filters a tick ago; the delay line."""
        return np.append(NEVER, np.zeros(2 + len(self.taps) + self.length))

    def run(self, state: Numbers, values: Numbers, advance: Numbers) -> Numbers:
        outputs = np.full((len(values), self.width), np.nan, order="F")
        restarts, waits = find_restarts(values, advance, self.patience, state[0])
        advance = np.where(restarts | (waits > self.patience), 0, advance)
        for part in _parts(advance, restarts):
            if restarts[part.start]:
                state[1:3], state[3:] = 0, values[part.start]
            if alive := int(np.count_nonzero(waits[part] <= self.patience)):
                rows = slice(part.start, part.start + alive)
                self._extend(state, values[rows], np.cumsum(advance[rows]), outputs[rows])
        state[0] = min(waits[-1], NEVER) if len(waits) else state[0]
        return outputs

    def _extend(self, state: Numbers, values: Numbers, clock: Numbers, outputs: Numbers) -> None:
        delays, windows, decays = self._table
        before, line, ticks = state[3 : -self.length], state[-self.length :], clock.astype(np.intp)
        values, grid = hold(values, line[-1]), np.full(ticks[-1] + 1, np.nan)
        grid[ticks] = values
        series = np.append(line[:-1], grid := hold(grid, line[-1]))
        places = (np.arange(len(grid)) + (self.length - 1 - delays)[:, None]).T
        inputs = series[places]
        for tap in np.flatnonzero(windows > 1):
            sums = np.append(0, np.cumsum(series - series[0]))
            inputs[:, tap] = (
                series[0] + (sums[places[:, tap] + 1] - sums[places[:, tap] + 1 - windows[tap]]) / windows[tap]
            )
        filtered = accumulate(inputs * (1 - decays), decays, before)
        outputs[:, :-2] = filtered[ticks]
        # A row does not see a later one of its own tick.
        early = np.flatnonzero(values != grid[ticks])
        outputs[early, :-2] += np.outer((values - grid[ticks])[early], (delays == 0) * (1 - decays) / windows)
        outputs[:, -2] = state[1] + clock
        outputs[:, -1] = time_since(np.diff(values, prepend=line[-1]) != 0, clock, state[2])
        state[1:3], before[:], line[:] = outputs[-1, -2:], filtered[-2] if ticks[-1] else before, series[-self.length :]


@dataclass(frozen=True)
class Residuals:
    """Takes a prediction, a measured value, how many ticks ago that was sampled, the advance, and a factor.

    A measured value is set against the prediction of its tick, and counts once it is `delay` ticks old. Gives the age
    of the latest that counts; for each time constant, the exponentially weighted sum of each residual times the factor
    of its tick; and likewise that of the factors. A second value for one tick replaces the first.
    """

    time_constants: tuple[float, ...]
    delay: int
    horizon: int  # a value that comes later than this is passed over
    patience: int  # for so long, a prediction stands for the ticks that have no row
    limit: float  # a larger residual is a wild reading
    absolute: bool = False  # whether to sum their sizes
    takes = 5

    def __post_init__(self) -> None:
        _require(0 < len(self.time_constants) <= MOST_FILTERS, all(0 < one < NEVER for one in self.time_constants))
        _require(_are_ticks(self.delay, self.horizon, self.patience), 0 < self.delay < self.horizon, self.limit < 1e29)

    @property
    def width(self) -> int:
        return 1 + 2 * len(self.time_constants)

    @cached_property
    def _decays(self) -> Numbers:
        return np.tile(list(map(decay, self.time_constants)), 2)

    def initial(self) -> Numbers:
        """Its outputs; then the prediction of each recent tick, the factor of each, and its measured value."""
        return np.concatenate([[NEVER], np.zeros(self.width - 1), np.full(3 * self.horizon, np.nan)])

    def run(
        self, state: Numbers, predicted: Numbers, measured: Numbers, ago: Numbers, advance: Numbers, factor: Numbers
    ) -> Numbers:
        outputs, is_late = np.empty((len(advance), self.width), order="F"), (ago >= self.delay) & ~np.isnan(measured)
        rows = np.array([predicted, factor, np.where((ago >= 0) & ~is_late, measured, np.nan)])
        steps = np.minimum(advance, self.horizon)
        for part in _parts(steps, (advance > steps) | np.append(False, is_late[:-1])):
            if skipped := advance[part.start] - steps[part.start]:
                self._extend(state, np.full((3, 1), np.nan), ago[:1], steps[part][:1], held=False)
                state[0], state[1 : self.width] = state[0] + skipped, state[1 : self.width] * self._decays**skipped
                steps[part.start] = 0
            outputs[part] = self._extend(state, rows[:, part], ago[part], steps[part], held=True)
            if is_late[last := part.stop - 1]:
                self.report(state, measured[last], ago[last])
                outputs[last] = state[: self.width]
        return outputs

    def report(self, state: Numbers, value: float, ago: float, *, at_once: bool = False) -> None:
        """Takes a value between rows. `at_once` lets it count even if it is younger than the delay."""
        if not 0 <= ago < self.horizon:
            return
        lines = state[self.width :].reshape(3, -1)
        old, new = lines[:, -1 - int(ago)], np.append(lines[:2, -1 - int(ago)], value)
        if at_once and ago < self.delay:  # it takes the place of the youngest that counts
            old, ago = lines[:, -1 - self.delay], self.delay
            if not np.isnan(old[0]):
                new[[0, 2]] += old[0] - new[0]
        if ago >= self.delay:
            (before, after), (_, counts) = self._terms(np.column_stack([old, new]))
            state[1 : self.width] += (after - before) * self._decays ** (ago - self.delay)
            state[0] = min(state[0], ago) if counts else state[0]
        old[:] = new

    def _terms(self, lines: Numbers) -> tuple[Numbers, Mask]:
        """What each tick adds to each sum, and whether it counts."""
        predicted, factor, measured = lines
        counts = np.abs(residuals := measured - predicted) <= self.limit
        terms = np.where(counts, [factor * (np.abs(residuals) if self.absolute else residuals), factor], 0)
        return np.repeat(terms, len(self.time_constants), axis=0).T, counts

    def _extend(self, state: Numbers, rows: Numbers, ago: Numbers, advance: Numbers, *, held: bool) -> Numbers:
        lines, ticks = state[self.width :].reshape(3, -1), np.cumsum(advance).astype(np.intp)
        stands = np.outer([held, held, False], advance <= self.patience)
        between = np.where(stands, np.hstack([lines[:, -1:], rows[:, :-1]]), np.nan)
        series = np.hstack([lines, between.repeat(advance.astype(np.intp), axis=1)])
        now, given = self.horizon - 1, ~np.isnan(rows[2])
        series[:2, now + ticks] = rows[:2]
        series[2, now + ticks[given] - ago[given].astype(np.intp)] = rows[2, given]
        terms, counts = self._terms(series[:, self.horizon - self.delay : -self.delay])
        ages = time_since(counts, np.arange(1.0, len(terms) + 1), state[0] - self.delay) + self.delay
        sums = accumulate(terms, self._decays, state[1 : self.width])
        outputs = np.vstack([state[: self.width], np.column_stack([ages, sums])])[ticks]
        state[: self.width], lines[:] = outputs[-1], series[:, -self.horizon :]
        return outputs


Operator: TypeAlias = Ticks | Lag | Residuals
