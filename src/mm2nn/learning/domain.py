"""The values that a metric can take."""

from dataclasses import dataclass
from math import inf, isfinite
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mm2nn.ir.columns import Numbers
from mm2nn.ir.expressions import Expression, call

POINT_MASS = 0.02  # of the rows, at one end
ARBITRARY_ZERO = ("°C", "°F", "degC", "degF")
LEAST_COUNT = 10  # whole numbers that never get this low are readings without decimals


@dataclass(frozen=True)
class Domain:
    """Predictions and their bounds stay between `low` and `high`."""

    low: float = -inf
    high: float = inf
    is_count: bool = False

    @classmethod
    def infer(cls, values: Numbers, unit: str, declared: tuple[float, float] | None) -> "Domain":
        """Without a declared range, what was never negative can't be, and a percentage stays within 100."""
        never_negative = bool(values.min() >= 0) and unit not in ARBITRARY_ZERO
        is_percentage = never_negative and unit == "%" and values.max() <= 100
        is_count = never_negative and bool((values % 1 == 0).all() and values.min() < LEAST_COUNT)
        return cls(*declared or (0.0 if never_negative else -inf, 100.0 if is_percentage else inf), is_count)

    def censoring(self, values: Numbers) -> "Domain":
        """Only the ends at which these values pile up, as scrap does at zero."""
        least = max(POINT_MASS * len(values), 2)
        low = self.low if (values <= self.low).sum() >= least else -inf
        high = self.high if (values >= self.high).sum() >= least else inf
        return Domain(low, high)

    @property
    def is_bounded(self) -> bool:
        return isfinite(self.low) or isfinite(self.high)

    def clip(self, values: Numbers) -> Numbers:
        return values.clip(self.low, self.high) if self.is_bounded else values

    def clipped(self, value: Expression) -> Expression:
        """`clip` as an expression."""
        value = call("max", value, self.low) if isfinite(self.low) else value
        return call("min", value, self.high) if isfinite(self.high) else value

    def is_censored(self, estimates: NDArray[Any], values: NDArray[Any]) -> NDArray[np.bool_]:
        """Where the value is at an end and the estimate beyond it. That is no error, since it will be clipped."""
        return np.asarray((np.maximum(estimates, values) <= self.low) | (np.minimum(estimates, values) >= self.high))


UNBOUNDED = Domain()
