"""What measured values say of a model in use: its bias, error, interval coverage and skill, each against chance."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import mode
from typing import Literal

import numpy as np
import pandas as pd

from mm2nn.feedback.control import (
    FEWEST,
    SIGMAS,
    SLIP,
    WINDOWS,
    Point,
    latest_points,
    rows_since_shift,
    sigmas_for_bias,
)
from mm2nn.feedback.store import FeedbackRow
from mm2nn.ir.columns import Numbers
from mm2nn.results.summary import TOO_NARROW, Target

WINDOW, HISTORY = WINDOWS[1], 2 * WINDOWS[-1]  # rows: of the figures in use; that the limits are worked out from
MUCH_WORSE = 1.5  # times the validated error
LEAST_BIAS = 0.3  # of the validated error. A smaller one adds under 5% to it.
DOUBTFUL_BIAS = 0.75  # of the validated error. It adds a quarter to it.
GROSS_BIAS = 0.5  # of the mean measured value
FAR = 3  # times the validated error. Whatever their distribution, at most a ninth of such errors lie beyond.
NO_SKILL = 0.05
LARGEST_ERROR = 1e60


@dataclass(frozen=True)
class Check:
    """One figure in use, beside that of validation. It fails only beyond chance."""

    name: Literal["bias", "error", "coverage", "skill"]
    rows: int  # the latest, on which it rests
    live: float
    validated: float | None
    fails: bool
    reason: str
    is_doubtful: bool = False  # it looks bad, but that may be chance


@dataclass(frozen=True)
class Chart:
    """The errors of the latest rows, oldest first, with their moving mean and its present limits."""

    errors: list[float]  # measured less predicted, or 1 for a wrong class
    means: list[float | None]
    window: int
    centre: float
    lower: float | None
    upper: float


@dataclass(frozen=True, eq=False)
class Track:
    """The measured rows of one target and version, oldest first."""

    target: Target
    rows: Sequence[FeedbackRow]

    @property
    def is_class(self) -> bool:
        return bool(self.target.levels)

    @cached_property
    def errors(self) -> Numbers:
        if self.is_class:
            return np.array([one.value != one.predicted for one in self.rows], float)
        differences = [float(one.value or 0) - float(one.predicted or 0) for one in self.rows]
        return np.asarray(np.clip(differences, -LARGEST_ERROR, LARGEST_ERROR), float)

    @property
    def live_error(self) -> float | None:
        return self._size(self.errors[-WINDOW:] ** 2) if self.rows else None

    def checks(self) -> list[Check]:
        """None until there are enough rows, or without a validated error."""
        if (validated := self.target.error) is None or len(self.rows) < FEWEST:
            return []
        errors = self._without_slips(validated)
        of_numbers = [] if self.is_class else [self._bias(errors, validated), *self._coverage()]
        return [self._error(errors, validated), *of_numbers, *self._skill(errors, validated)]

    def chart(self) -> Chart | None:
        """Of the bias, or for classes of the error."""
        if (validated := self.target.error) is None or len(self.rows) < FEWEST:
            return None
        errors = self._without_slips(validated)
        points = self._error_points(errors, validated) if self.is_class else self._bias_points(errors, validated)
        point = points[0] if abs(points[0].excess) > 1 else max(points, key=lambda one: abs(one.excess) > 1)
        means = pd.Series(errors).rolling(point.rows).mean()[-WINDOW:]
        centre = validated if self.is_class else 0.0
        limits = None if self.is_class else -point.limit, centre + point.limit
        shown = [None if np.isnan(one) else one for one in means.tolist()]
        return Chart(self.errors[-WINDOW:].tolist(), shown, point.rows, centre, *limits)

    def rows_since_shift(self) -> int:
        """The likeliest number, if the bias or the share of wrong classes has shifted."""
        validated = self.target.error or 0
        return rows_since_shift(self._without_slips(validated) - validated * self.is_class)

    def _size(self, losses: Numbers) -> float:
        return float(losses.mean() if self.is_class else losses.mean() ** 0.5)

    def _without_slips(self, validated: float) -> Numbers:
        errors = self.errors
        reach = SLIP * max(validated, *(np.quantile(np.abs(errors[-rows:]), 0.8) for rows in (WINDOWS[0], HISTORY)))
        return errors if self.is_class else errors.clip(-reach, reach)

    def _bias_points(self, errors: Numbers, validated: float) -> list[Point]:
        wander, first = self.target.wander or 0, sigmas_for_bias(self.target.wander, validated)
        points = latest_points(errors, least=LEAST_BIAS * validated, wander=wander, first=first)
        return [replace(one, limit=min(one.limit, self._gross_bias(errors, validated, one.rows))) for one in points]

    def _gross_bias(self, errors: Numbers, validated: float, rows: int) -> float:
        """Where all values have one sign, no wander excuses a lasting bias that is a good part of their size."""
        values = np.array([one.value for one in self.rows[-rows:]], float)
        if rows < WINDOW or values.min() < 0 < values.max():
            return np.inf
        least = max(LEAST_BIAS / 3 * validated, SIGMAS * errors[-rows:].std() / rows**0.5)
        return float(max(GROSS_BIAS * abs(values.mean()), least))

    def _bias(self, errors: Numbers, validated: float) -> Check:
        point = max(self._bias_points(errors, validated), key=lambda one: abs(one.excess))
        fails = abs(point.excess) > 1
        is_doubtful = not fails and abs(point.mean) > DOUBTFUL_BIAS * validated
        reason = (
            f"{'It is biased: on' if fails else 'On'} the latest {point.rows:,} rows it predicts "
            f"{self.target.describe(abs(point.mean))} too {'low' if point.mean > 0 else 'high'}, and the limit is "
            f"{self.target.describe(point.limit)}."
        )
        return Check("bias", point.rows, point.mean, 0.0, fails, reason, is_doubtful)

    def _error_points(self, errors: Numbers, validated: float) -> list[Point]:
        if not self.is_class:
            return latest_points(errors**2 - validated**2, least=(MUCH_WORSE**2 - 1) * validated**2)
        spread = (max(validated, 1 / WINDOWS[0]) * (1 - validated)) ** 0.5
        return latest_points(errors - validated, least=(MUCH_WORSE - 1) * validated, least_spread=spread)

    def _error(self, errors: Numbers, validated: float) -> Check:
        """Errors that are plainly beyond the validated ones, row after row, need no chart."""
        point = max(self._error_points(errors, validated), key=lambda one: one.excess)
        rows, fails = point.rows, point.excess > 1
        for latest in (np.abs(errors[-count:]) for count in WINDOWS[:2] if not fails):
            if latest.mean() > 0.5 + validated if self.is_class else np.mean(latest > FAR * validated) > 1 / 3:
                rows, fails = len(latest), True
        rows = rows if fails else min(len(errors), WINDOW)
        live = self._size(self.errors[-rows:] ** 2)
        if not fails and live > MUCH_WORSE * validated:
            reason = f"That is over {MUCH_WORSE} times the validated error."
            return Check("error", rows, live, validated, fails, reason, is_doubtful=True)
        opening = "Its error has grown: on" if fails else "On"
        reason = f"{opening} the latest {rows:,} rows {'it' if fails else 'its error'} is {self.target.describe(live)}."
        return Check("error", rows, live, validated, fails, reason)

    def _coverage(self) -> Iterator[Check]:
        ends = [(one.lower, one.value, one.upper) for one in self.rows if one.lower is not None]
        low, measured, high = np.array(ends, float).reshape(-1, 3).T
        promised, misses = min(self.target.coverage or 0.9, 0.9), ((measured < low) | (measured > high)).astype(float)
        least, spread = max(promised - TOO_NARROW, 0.1), (promised * (1 - promised)) ** 0.5
        if points := latest_points(misses - (1 - promised), least=least, least_spread=spread):
            point = max(points, key=lambda one: one.excess)
            held, fails = promised - point.mean, point.excess > 1
            reason = f"Its 90% interval held {'only ' * fails}{held:.0%} of the latest {point.rows:,} measured values."
            yield Check("coverage", point.rows, held, self.target.coverage, fails, reason)

    def _skill(self, errors: Numbers, validated: float) -> Iterator[Check]:
        """The share of a plain guess's loss that the model saves. Values that hardly vary leave it none to save."""
        values, losses = np.array([one.value for one in self.rows[-WINDOW:]]), errors[-WINDOW:] ** 2
        if self.is_class:
            plain, guess = (values != mode(values.tolist())).astype(float), "commonest class"
        else:
            values = values - (self.errors - errors)[-WINDOW:]  # wild values are cut back for the guess too
            plain, guess = (values - values.mean()) ** 2, "mean"
        if not self.target.guess_error or not plain.any():
            return
        own, theirs = (one ** (1 if self.is_class else 2) for one in (validated, self.target.guess_error))
        promised, live = 1 - own / theirs, float(1 - losses.mean() / plain.mean())
        fails = live < NO_SKILL and (promised < NO_SKILL or plain.mean() > (own + theirs) / 2)
        looks_bad = fails or (live < NO_SKILL and losses.mean() > (own + theirs) / 2)
        if fails and promised >= NO_SKILL:
            fails = any(one.excess > 1 for one in latest_points(losses - (1 - promised) * plain))
        if looks_bad or live >= NO_SKILL:
            finding = f"it does {'no ' * bool(looks_bad)}better than always guessing their {guess}"
        else:
            finding = "the values vary too little to show its skill"
        advice = " Nor did it in validation, so it needs more rows or other inputs." * bool(
            fails and promised < NO_SKILL
        )
        reason = f"On the latest {len(losses):,} rows {finding}.{advice}"
        yield Check("skill", len(losses), live, promised, bool(fails), reason, bool(looks_bad and not fails))
