"""The scale on which a learner sees the metric, and the way back to the metric's unit."""

from dataclasses import dataclass, replace
from math import isfinite

import numpy as np

from mm2nn.ir.columns import Numbers
from mm2nn.ir.estimators import softmax
from mm2nn.ir.expressions import Expression, call
from mm2nn.learning.domain import UNBOUNDED, Domain
from mm2nn.learning.preparation import WIDE_RATIO, straightening_origin
from mm2nn.learning.rows import Rows

HEADROOM = 1.5  # how far, in natural logarithms, a prediction may rise above the largest training value


@dataclass(frozen=True)
class TargetScale:
    """Standardises the metric or its logarithm, and undoes that with Duan's smearing."""

    centre: float = 0.0
    scale: float = 1.0
    origin: float | None = None  # a skewed metric is learned as ln(metric - origin)
    ceiling: float = 0.0  # of that logarithm
    smearing: float = 1.0  # exp(mean of logarithms) falls short of the mean by this factor
    censoring: Domain = UNBOUNDED

    @classmethod
    def learn(cls, rows: Rows, *, logarithmic: bool = False) -> "TargetScale":
        if rows.metric.levels:
            return cls()
        values = rows.targets[:, 0]
        origin = straightening_origin(np.append(values.min(), values)) if logarithmic else None
        if origin is None:
            return cls(float(values.mean()), float(values.std()) or 1.0, censoring=rows.censoring)
        return cls._above(origin, rows)

    @classmethod
    def of_ratios(cls, rows: Rows) -> "TargetScale":
        """The plain logarithm, for a metric that stays above zero and varies by a good factor; else the metric."""
        values = rows.targets[:, 0]
        if not 0 < WIDE_RATIO * values.min() < values.max():
            return cls.learn(rows)
        return cls._above(0.0, rows)

    @classmethod
    def _above(cls, origin: float, rows: Rows) -> "TargetScale":
        straight = np.log(rows.targets[:, 0] - origin)
        ceiling = float(straight.max()) + HEADROOM
        return cls(float(straight.mean()), float(straight.std()), origin, ceiling, censoring=rows.censoring)

    @property
    def encoded_censoring(self) -> Domain:
        """In single precision, as the trainers hold their targets."""
        ends = self.censoring.low, self.censoring.high
        low, high = (float(np.float32(self.encode(np.array(end)))) if isfinite(end) else end for end in ends)
        return Domain(low, high)

    def encode(self, values: Numbers) -> Numbers:
        return ((values if self.origin is None else np.log(values - self.origin)) - self.centre) / self.scale

    def decode(self, estimates: Numbers) -> Numbers:
        straight = estimates * self.scale + self.centre
        if self.origin is not None:
            straight = np.exp(np.minimum(straight, self.ceiling)) * self.smearing + self.origin
        return self.censoring.clip(straight)

    def estimates(self, scores: Numbers) -> Numbers:
        """The metric in its unit or, from a score for each level, the probabilities."""
        return self.decode(scores) if scores.shape[1] == 1 else softmax(scores)

    def decoded(self, estimate: Expression) -> Expression:
        """`decode` as an expression."""
        straight = call("+", call("*", estimate, self.scale), self.centre)
        if self.origin is not None:
            straight = call(
                "+", call("*", call("exp", call("min", straight, self.ceiling)), self.smearing), self.origin
            )
        return self.censoring.clipped(straight)

    def unbiased(self, estimates: Numbers, values: Numbers) -> "TargetScale":
        """With the smearing under which these estimates have the mean of these values."""
        if self.origin is None:
            return self
        factor = (values.mean() - self.origin) / (self.decode(estimates).mean() - self.origin)
        return replace(self, smearing=self.smearing * float(factor))
