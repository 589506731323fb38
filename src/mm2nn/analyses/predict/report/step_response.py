"""How a trained soft sensor answers a step in one signal, and the dead time and time constant of that answer."""

from dataclasses import dataclass, replace

import numpy as np

from mm2nn.ir.columns import Numbers
from mm2nn.ir.stateful import NEVER, Lag, Tap
from mm2nn.pipeline.logs.fit import LogFit

STEPPED_ROWS, POINTS, FEWEST_TICKS = 25, 80, 12
ROUNDING = 1e-9  # of the metric's standard deviation
SETTLED, BEGUN, UNDER_WAY, PASSING, ONE_TIME_CONSTANT = 0.1, 0.1, 0.25, 0.5, 0.63  # shares of the largest change


@dataclass(frozen=True, eq=False)
class StepResponse:
    """The mean change of the prediction in each tick from a step on, and the FOPDT term that describes it."""

    size: float
    changes: Numbers
    tap: Tap

    @property
    def peak(self) -> float:
        return float(self.changes[np.abs(self.changes).argmax()])

    @property
    def is_passing(self) -> bool:
        """Whether most of the change goes away again."""
        return bool(self.changes[-1] * self.peak < PASSING * self.peak**2)

    def as_drawn(self) -> "StepResponse":
        """With a term that is read off the curve, where the curve contradicts the one that it has."""
        shares, delay, constant = np.abs(self.changes / (self.peak or 1)), self.tap.delay, self.tap.time_constant
        begun, under_way, most = (int(np.argmax(shares >= one)) for one in (BEGUN, UNDER_WAY, ONE_TIME_CONSTANT))
        if not self.peak or (
            under_way >= 0.9 * delay and constant / 2 - 1 <= most - delay <= 2 * constant + delay / 10
        ):
            return self
        return replace(self, tap=Tap(begun, float(most - begun + 1) * (most > begun)))


def step_response(fitted: LogFit, signal: str) -> StepResponse:
    """To a step of about one standard deviation, until the prediction has settled.

    The step is added to the terms of ordinary rows, since a steady middle of all signals may never have occurred.
    """
    dynamics, core, table = fitted.history.dynamics, fitted.predictor, fitted.rows.table
    read, main = {field.name for field in core.program.fields}, dynamics.responses[signal].tap
    taps = {name: tap for name, (of, tap) in dynamics.terms.items() if of == signal and (name in read or tap == main)}
    size, least, most = float(f"{table[signal].std():.1g}") or 1.0, _ticks(main), max(map(_ticks, taps.values()))
    lag, jumps = Lag(tuple(taps.values()), 1), [tap.delay + side for tap in taps.values() for side in (0, 1)]
    drawn = np.unique(np.r_[np.linspace(0, least, POINTS), np.geomspace(1, most, POINTS // 2), jumps].astype(int))
    shares = lag.run(lag.initial(), np.append(0, np.ones(most)), np.append(NEVER, np.ones(most)))[drawn, :-2]
    rows = table.iloc[np.linspace(0, len(table) - 1, STEPPED_ROWS).astype(int).repeat(len(shares))]
    moved = rows.assign(
        **{name: rows[name] + size * (np.tile(shares[:, k], STEPPED_ROWS) - 0.5) for k, name in enumerate(taps)}
    )
    predicted = core.evaluate(moved).iloc[:, 0].to_numpy().reshape(STEPPED_ROWS, -1)
    changes = np.interp(np.arange(1, most + 1), drawn, np.nan_to_num(predicted - predicted[:, :1]).mean(axis=0))
    changes[np.abs(changes) < ROUNDING * fitted.rows.targets.std()] = 0
    moving = np.flatnonzero(np.abs(changes - changes[-1]) > SETTLED * np.abs(changes).max())
    found = StepResponse(size, changes[: max(least, 2 * moving.max(initial=0))], main)
    return found.as_drawn() if len(taps) > 1 else found


def _ticks(tap: Tap) -> int:
    """After which the term has settled."""
    return int(max(1.5 * tap.delay + 5 * tap.time_constant, FEWEST_TICKS))
