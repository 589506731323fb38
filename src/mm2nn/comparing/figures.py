"""The figures of a comparison."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, Literal

import numpy as np
import pandas as pd

from mm2nn.comparing.baseline import Baseline
from mm2nn.comparing.movements import Movement
from mm2nn.comparing.periods import Period
from mm2nn.comparing.uncertainty import (
    FEWEST_ROWS,
    Variance,
    half_width,
    model_error,
    plainly_greater,
    variance_of_mean,
    wander,
    without_burst,
)
from mm2nn.data.frames import Frame
from mm2nn.ir.columns import Array, Indices, Numbers, level_key
from mm2nn.ir.predictor import Predictor
from mm2nn.results.summary import Summary
from mm2nn.scoring.response import Response, players_of, spectra_of
from mm2nn.scoring.shapley import mean_shares

UNEXPLAINED = "(unexplained)"  # no variable can have this name
FIGURES = (
    *("metric", "unit", "level", "rows", "means", "shift", "shift_interval", "shares", "cause", "unexplained"),
    *("unexplained_interval", "expected", "used", "saving", "saving_interval", "outside", "declined", "in_training"),
    *("scatter", "scatter_changed", "left_out", "evidence", "suspects"),
)
MOST_TRIED = 20  # levels
WIDER, PLAINLY = 1.5, 1.5  # times the scatter of the other period; times the half width of its interval


@dataclass(frozen=True, eq=False, repr=False)
class Figures:
    """A figure is for one row, in the metric's unit, unless it is a total. A pair is for before and after.

    For a category, the metric is 1 in a row that has the `level` and 0 in the others. Intervals are of 90%.
    """

    summary: Summary
    predictor: Predictor
    baseline: Baseline
    before: Period
    after: Period
    wanted: int | None = None  # the place among the `levels`

    @property
    def periods(self) -> tuple[Period, Period]:
        return self.before, self.after

    @property
    def metric(self) -> str:
        return self.predictor.metric.name

    @property
    def unit(self) -> str:
        return self.predictor.metric.unit

    @cached_property
    def levels(self) -> tuple[str, ...]:
        """Those that the model knows, and then those that only the periods have."""
        known = self.predictor.metric.levels
        seen = (one.dataset.table[self.metric].unique() for one in self.periods if known)
        spelled: dict[str, str] = {}
        for level in chain(known, *seen):
            spelled.setdefault(level_key(level), level)
        return tuple(spelled.values())

    @property
    def level(self) -> str | None:
        """The one that is compared. Unless named, it is the one that moved most; beyond chance, if any did."""
        return self.levels[self._output] if self.levels else None

    @cached_property
    def level_shares(self) -> Numbers:
        """Periods × `levels`."""
        return np.array([np.bincount(own, minlength=len(self.levels)) / len(own) for own in self._places.values()])

    @property
    def picked_among(self) -> int:
        """How many levels could have been the one. The intervals are widened for that choice."""
        count = int(self.level_shares.any(axis=0).sum()) if self.levels and self.wanted is None else 1
        return count if count > 2 else 1  # of two, one mirrors the other

    @property
    def rows(self) -> tuple[int, int]:
        return len(self.before), len(self.after)

    @property
    def means(self) -> tuple[float, float]:
        return float(self._measured(self.before).mean()), float(self._measured(self.after).mean())

    @property
    def shift(self) -> float:
        """It is the sum of the `shares` and the `unexplained`."""
        return self.means[1] - self.means[0]

    @cached_property
    def shift_interval(self) -> tuple[float, float]:
        return _around(self.shift, self._chance(self._output))

    @cached_property
    def shares(self) -> dict[str, float]:
        """By input, the greatest first."""
        start, end = ((one.inputs, one.predicted) for one in self.periods)
        found = self._own(mean_shares(Response.of(self.predictor), self._players, start, end))
        return dict(sorted(zip(self._players, found.tolist(), strict=True), key=lambda pair: -abs(pair[1])))

    @property
    def cause(self) -> str:
        """The input with the greatest share; or "(unexplained)", if that is greater."""
        parts = {**self.shares, UNEXPLAINED: self.unexplained}
        return max(parts, key=lambda name: abs(parts[name]))

    @property
    def offset(self) -> float:
        """How far the model was off before. What is expected after allows for that."""
        return float((self._measured(self.before) - self._own(self.before.predicted)).mean())

    def residuals(self, period: Period) -> Numbers:
        """Measured less expected."""
        return self._measured(period) - self._own(period.predicted) - self.offset

    @property
    def unexplained(self) -> float:
        return float(self.residuals(self.after).mean())

    @cached_property
    def unexplained_interval(self) -> tuple[float, float]:
        errors, periods = self._own(self.baseline.residuals), self.periods
        noise = self._noise([self.residuals(one) for one in periods], errors)
        parts = [
            plainly_greater(own.times(factor), wander(errors, len(one)))
            for one, own, factor in zip(periods, noise, self.optimism, strict=True)
        ]
        parts += model_error(self.baseline.inputs, errors, *(one.input_table for one in periods))
        return _around(self.unexplained, half_width(*parts, among=self.picked_among))

    @property
    def evidence(self) -> Literal["none", "borderline", "clear"]:
        """That something which the model does not see has changed. Chance alone leaves a 90% interval once in ten."""
        size, reach = abs(self.unexplained), self.unexplained_interval[1] - self.unexplained
        return "none" if size <= reach or self.is_trifle(size) else "borderline" if size < PLAINLY * reach else "clear"

    @property
    def suspects(self) -> list[str]:
        """The inputs that almost reproduce the metric, and so may take the credit for any change of it."""
        return list(self.summary.giveaways)

    @cached_property
    def scatter(self) -> tuple[float, float]:
        """The standard deviation of measured less expected, as on rows that the model has not learned."""
        first, second = (float(np.sqrt(np.mean(own**2))) for own in self._deviations)
        return first, second

    @cached_property
    def scatter_changed(self) -> bool:
        """Whether one is much wider: beyond chance, and beyond what the model's own intervals foresee."""
        narrow, wide = sorted(range(2), key=self.scatter.__getitem__)
        if self.level or min(self.rows) < FEWEST_ROWS or self.is_trifle(self.scatter[wide]):
            return False
        widths = [float(np.sqrt(np.mean(one.widths**2))) for one in self.periods]
        foreseen = widths[wide] / widths[narrow] if widths[wide] > widths[narrow] > 0 else 1
        sizes = {narrow: foreseen * self._deviations[narrow], wide: self._deviations[wide]}
        chance = half_width(*(variance_of_mean(own, self.periods[side].dataset.groups) for side, own in sizes.items()))
        is_much = self.scatter[wide] > WIDER * foreseen * self.scatter[narrow]
        return is_much and bool(sizes[wide].mean() - sizes[narrow].mean() > PLAINLY * chance)

    def is_trifle(self, value: float) -> bool:
        """Whether it is mere rounding beside the metric."""
        return abs(value) <= 1e-9 * max(map(abs, self.means))

    @property
    def used(self) -> float:
        """The total that was measured after."""
        return self.means[1] * len(self.after)

    @property
    def expected(self) -> float:
        """The total that the rows after would have come to, had the process stayed as it was before."""
        return self.used + self.saving

    @property
    def saving(self) -> float:
        """`expected` less `used`."""
        return -self.unexplained * len(self.after)

    @property
    def saving_interval(self) -> tuple[float, float]:
        low, high = self.unexplained_interval
        return -high * len(self.after), -low * len(self.after)

    @property
    def outside(self) -> tuple[float, float]:
        """The share of the compared rows whose status is not ok."""
        return self.before.flagged.total() / len(self.before), self.after.flagged.total() / len(self.after)

    @property
    def declined(self) -> tuple[int, int]:
        """The rows that are left out since they get no prediction."""
        return self.before.declined.total(), self.after.declined.total()

    @property
    def left_out(self) -> tuple[dict[str, int], dict[str, int]]:
        """The rows that are left out for other reasons, by reason."""
        return dict(self.before.dataset.left_out), dict(self.after.dataset.left_out)

    @cached_property
    def in_training(self) -> tuple[float, float]:
        """The share of the rows that the model has learned from."""

        def share(period: Period) -> float:
            found = self.baseline.share_among(period.input_table[list(self.baseline.inputs)], period.measured)
            is_the_file = period.dataset.digest == self.summary.data_sha256
            return 1.0 if is_the_file and self.summary.rows == self.summary.rows_read else found

        return share(self.before), share(self.after)

    @property
    def optimism(self) -> tuple[float, ...]:
        """By how much each period understates the squared errors, through rows that the model has learned from."""
        return tuple(1 / (1 - share + share / self.baseline.optimism) for share in self.in_training)

    @cached_property
    def movements(self) -> dict[str, Movement]:
        """Of each input, and of each other variable that the model file reads for this metric."""
        periods, variables = self.periods, self.baseline.query.variables
        read = {field.name for field in variables.reduced_to([self.metric]).fields}.union(*self._players.values())
        others = [one.name for one in variables.fields if one.name not in read and one.name in self.baseline.units]
        spectra = spectra_of(self.predictor)

        def moved(name: str) -> Movement:
            if name in spectra:
                first, second = (one.input_table[list(self._players[name])] for one in periods)
                return Movement.of_spectrum(first, second, self.baseline.units)
            before, after = (
                one.dataset.table[name] if name in one.dataset.table else one.input_table[self._players[name][0]]
                for one in periods
            )
            return Movement.of(before, after, self.baseline.units.get(name, ""))

        return {name: moved(name) for name in dict.fromkeys([*self.shares, *others])}

    @property
    def table(self) -> pd.DataFrame:
        """Each compared row: its period, file and row, what was measured and expected, and its status.

        Rows of DataFrames keep their index. Rows of files have their `time`, if the model names one.
        """
        periods, parts = {"before": self.before, "after": self.after}, []
        for side, one in periods.items():
            measured, source = self._measured(one), one.dataset.query.path
            part = one.dataset.origin.astype({"file": str})
            part.insert(0, "period", side)
            if one.dates:
                part["time"] = pd.to_datetime(one.dates.wall, unit="s")
            part = part.assign(measured=measured, expected=measured - self.residuals(one), status=one.status)
            parts.append(part.set_axis(source.table.index[part["row"] - 1]) if isinstance(source, Frame) else part)
        return pd.concat(
            parts, ignore_index=not all(isinstance(one.dataset.query.path, Frame) for one in periods.values())
        )

    def to_json(self) -> dict[str, Any]:
        """The plain figures, by their names."""
        return {name: getattr(self, name) for name in FIGURES}

    @cached_property
    def _players(self) -> dict[str, tuple[str, ...]]:
        players = players_of(self.predictor, self.baseline.units)
        return {name: own for name, own in players.items() if own[0] in self.before.inputs}

    @cached_property
    def _output(self) -> int:
        """The commonest level comes last, since it mostly mirrors the others."""
        if self.wanted is not None or not self.levels:
            return self.wanted or 0
        moves, commonest = np.abs(np.diff(self.level_shares, axis=0)[0]), self.baseline.measured.mean(axis=0).argmax()
        places = sorted(range(len(moves)), key=lambda place: (place == commonest, -moves[place]))
        tried = (*places[:-1][:MOST_TRIED], places[-1])
        return next((place for place in tried if moves[place] > self._chance(place)), places[0])

    @cached_property
    def _places(self) -> dict[Period, Indices]:
        """Of each row's level, among the `levels`."""
        places = {level_key(level): place for place, level in enumerate(self.levels)}
        columns = {one: one.dataset.table[self.metric].cat for one in self.periods}
        return {
            one: np.array([places.get(level_key(level), 0) for level in own.categories])[own.codes]
            for one, own in columns.items()
        }

    @cached_property
    def _deviations(self) -> list[Numbers]:
        residuals = (self.residuals(one) for one in self.periods)
        return [np.abs(own - own.mean()) * factor**0.5 for own, factor in zip(residuals, self.optimism, strict=True)]

    def _chance(self, output: int) -> float:
        """How far chance alone may move the mean of this output."""
        measured = [self._measured(one, output) for one in self.periods]
        training = self.baseline.measured[:, output : output + 1].astype(np.float64).ravel()  # empty for a new level
        return half_width(*self._noise(measured, training), among=self.picked_among)

    def _noise(self, values: list[Numbers], training: Numbers) -> Iterator[Variance]:
        """In the mean of each period."""
        for period, own, other in zip(self.periods, values, values[::-1], strict=True):
            groups = period.dataset.groups
            yield (
                without_burst(own, (other, training))
                if self.levels and groups is None
                else variance_of_mean(own, groups)
            )

    def _measured(self, period: Period, output: int | None = None) -> Numbers:
        if not self.levels:
            return period.measured[:, 0]
        return np.asarray(self._places[period] == (self._output if output is None else output), np.float64)

    def _own(self, outputs: Array) -> Numbers:
        """The compared column of the model's outputs. It never predicts a level that it does not know."""
        return (
            outputs[:, self._output].astype(np.float64) if self._output < outputs.shape[1] else np.zeros(len(outputs))
        )


def _around(middle: float, reach: float) -> tuple[float, float]:
    return middle - reach, middle + reach
