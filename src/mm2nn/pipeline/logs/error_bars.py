"""The interval of a soft sensor that follows a lab. It widens as the last value ages, and adapts to recent errors."""

from dataclasses import dataclass, replace

import numpy as np

from mm2nn.ir.columns import Indices, Numbers
from mm2nn.ir.expressions import Expression, Reference, call
from mm2nn.ir.stateful import NEVER, Residuals
from mm2nn.learning.dynamics.correction import Correction
from mm2nn.pipeline.intervals import conformal_quantile, linear_spline

OVERDUE = (0, 1, 3, 8, 20)  # lab values that were missed
BLIND_AFTER = 50  # likewise
NORMAL, MANY_ERRORS = 2.1, 200  # with fewer errors, a quantile is no less than a normal one, in mean errors
REMEMBERED, PRIOR = 15, 0.15  # lab values; the weight of the validation's errors beside those


@dataclass(frozen=True, eq=False)
class LabErrors:
    """Held-out errors in the order of their times, as they would be after each number of missed lab values."""

    clock: Numbers
    errors: Numbers  # rows × OVERDUE
    groups: Indices


@dataclass(frozen=True)
class ErrorBars:
    """Half the width is a conformal quantile for that age, times the recent mean error over the usual one."""

    residuals: Residuals  # sums the sizes of the errors
    usual: float  # their mean in validation
    prior: float  # its weight
    ages: tuple[float, ...] = ()  # ticks
    half_widths: tuple[float, ...] = ()

    @classmethod
    def unfitted(cls, correction: Correction, tested: LabErrors) -> "ErrorBars":
        memory = max(REMEMBERED * correction.spacing, 5 * correction.residuals.delay)
        operator = replace(correction.residuals, time_constants=(memory,), absolute=True)
        return cls(operator, float(np.abs(tested.errors[:, 0]).mean()) or 1e-300, PRIOR * memory / correction.spacing)

    def factors(self, tested: LabErrors) -> Numbers:
        """For each row, the recent mean error over the usual one."""
        none, advance = np.zeros(len(tested.clock)), np.diff(tested.clock, prepend=-NEVER)
        state = self.residuals.initial()
        _, total, weight = self.residuals.run(state, none, tested.errors[:, 0], none, advance, none + 1).T
        return np.asarray((total / self.usual + self.prior) / (weight + self.prior))

    def calibrated(self, correction: Correction, tested: LabErrors, blind: float) -> "ErrorBars":
        """`blind` is the half width with no lab value at all."""
        plain = np.array([conformal_quantile(np.abs(column), tested.groups) for column in tested.errors.T])
        adapted = conformal_quantile(np.abs(tested.errors[:, 0]) / self.factors(tested), tested.groups)
        adapted = max(adapted, NORMAL * self.usual) if len(tested.errors) < MANY_ERRORS else adapted
        widths = np.maximum.accumulate([*(plain * adapted / (plain[0] or 1)), blind])
        # Where the lab is slower than it is frequent, errors were seen at only one point of the wait.
        first = np.ceil(self.residuals.delay / correction.spacing) * correction.spacing
        ages = [first + step_of(correction) * missed for missed in (*OVERDUE, BLIND_AFTER)]
        return replace(self, ages=tuple(map(float, ages)), half_widths=tuple(widths.tolist()))

    def expression(self, age: str, outputs: tuple[str, ...]) -> Expression:
        """From the name of the last value's age, and those of the outputs of `residuals`."""
        total, weight = map(Reference, outputs[1:])
        factor = call("/", call("+", call("/", total, self.usual), self.prior), call("+", weight, self.prior))
        return call("*", linear_spline(call("min", Reference(age), self.ages[-1]), self.ages, self.half_widths), factor)


def step_of(correction: Correction) -> int:
    """The ticks that count as one missed lab value. Where values are frequent and late, that is several."""
    return max(round(max(correction.spacing, correction.residuals.delay / 2)), 1)
