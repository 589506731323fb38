"""90% prediction intervals: conformal, from the errors of the validation's models on rows that they never saw."""

from dataclasses import dataclass, replace
from itertools import pairwise
from math import inf, isfinite

import numpy as np

from mm2nn.core.columns import Indices, Mask, Numbers
from mm2nn.core.expressions import Constant, Expression, Reference, call, summed
from mm2nn.core.predictor import Predictor
from mm2nn.core.program import Define, Program
from mm2nn.learning.domain import UNBOUNDED, Domain

LEVEL = 0.9
TAIL = (1 - LEVEL) / 2
KNOTS_FROM_ROWS = (60, 300, 900, 2_700)  # a knot more from each
NARROWEST = 0.15  # of the mean error
SKEW_FROM_ROWS, FEWEST_ROWS = 200, 20
NUDGE = 1e-6  # a bound may fall on a whole number exactly, where engines would round it differently


@dataclass(frozen=True, eq=False)
class Errors:
    """Of held-out rows."""

    measured: Numbers
    predicted: Numbers
    units: Indices  # the rows of one err alike

    def __len__(self) -> int:
        return len(self.units)

    @property
    def residuals(self) -> Numbers:
        return self.measured - self.predicted

    def only(self, rows: Indices | Mask) -> "Errors":
        return Errors(self.measured[rows], self.predicted[rows], self.units[rows])


@dataclass(frozen=True)
class Interval:
    """It reaches `below` and `above` times a scale, which runs straight between its values at some predictions."""

    knots: tuple[float, ...]
    scales: tuple[float, ...]
    below: float
    above: float
    domain: Domain = UNBOUNDED
    reaches_low: float = -inf  # up to this prediction, rows do come out at the domain's lower end
    reaches_high: float = inf  # likewise, from this one on
    filled: Expression | None = None  # the further error of a row whose gaps were filled

    @classmethod
    def calibrate(cls, errors: Errors, domain: Domain = UNBOUNDED, *, drifting: bool = False) -> "Interval":
        """Drift may go either way next, so there the interval is symmetric."""
        ends, every = domain.censoring(errors.measured), errors
        # Rows that are safely at an end would pad the 90%, at the cost of those that are in doubt.
        inside = (ends.low < errors.predicted) & (errors.predicted < ends.high)
        errors = errors.only(inside) if inside.sum() >= FEWEST_ROWS else errors
        knots, scales = _scales(errors)
        sizes = errors.residuals / np.interp(errors.predicted, knots, scales)
        below = above = conformal_quantile(np.abs(sizes), errors.units)
        if ends.is_bounded or (len(np.unique(errors.units)) >= SKEW_FROM_ROWS and not drifting):
            below, above = (max(conformal_quantile(side * sizes, errors.units, 1 - TAIL), 0) for side in (-1, 1))
        low = _reach(every.predicted, every.measured <= ends.low)
        high = -_reach(-every.predicted, every.measured >= ends.high)
        for end, side, factor in ((ends.low, 1, above), (ends.high, -1, below)):
            own = every.only(every.predicted == end)
            if len(own) >= FEWEST_ROWS and factor and end not in knots:
                scale = conformal_quantile(side * own.residuals, own.units, 1 - TAIL) / factor
                place = np.searchsorted(knots, end)
                knots, scales = (
                    np.insert(knots, place, end),
                    np.insert(scales, place, max(scale, NARROWEST * scales.min())),
                )
        return cls(tuple(knots.tolist()), tuple(scales.tolist()), below, above, domain, low, high)

    @property
    def half_widths(self) -> tuple[float, float]:
        """The least and the greatest, before the domain cuts them."""
        half = (self.below + self.above) / 2
        return half * min(self.scales), half * max(self.scales)

    def reaches(self, errors: Errors) -> Numbers:
        """For each row, how far the interval goes on the side of its error."""
        sides = np.where(errors.residuals < 0, self.below, self.above)
        return np.asarray(sides * np.interp(errors.predicted, self.knots, self.scales))

    def widened(self, factor: float) -> "Interval":
        return replace(self, below=factor * self.below, above=factor * self.above)

    def ends(self, predicted: Numbers) -> tuple[Numbers, Numbers]:
        steps = replace(self, filled=None).steps("predicted", ("lower", "upper"))
        found = Program((), steps).run({"predicted": predicted}, len(predicted))
        return np.asarray(found["lower"]), np.asarray(found["upper"])

    def covers(self, measured: Numbers, predicted: Numbers) -> Mask:
        lower, upper = self.ends(predicted)
        return (lower <= measured) & (measured <= upper)

    def steps(self, prediction: str, bounds: tuple[str, str]) -> tuple[Define, ...]:
        predicted, scale, filled = Reference(prediction), Reference("row.scale"), Reference("row.filled")
        steps = [
            Define(scale.name, self._scale(predicted)),
            *([Define(filled.name, self.filled)] if self.filled else []),
        ]
        sides = (
            (self.below, "-", "lessOrEqual", self.reaches_low, self.domain.low),
            (self.above, "+", "greaterOrEqual", self.reaches_high, self.domain.high),
        )
        for name, (factor, sign, comparison, reach, end) in zip(bounds, sides, strict=True):
            width: Expression = call("*", scale, factor)
            if self.filled:
                width = call("sqrt", call("+", call("*", width, width), call("*", filled, filled)))
            bound: Expression = call(sign, predicted, width)
            bound = _whole(bound, predicted, sign) if self.domain.is_count else bound
            if isfinite(end):
                bound = call("max" if sign == "-" else "min", bound, end)
            if reach != (-inf if sign == "-" else inf):
                bound = call("if", call(comparison, predicted, float(np.clip(reach, -1e30, 1e30))), end, bound)
            steps.append(Define(name, bound))
        return tuple(steps)

    def _scale(self, predicted: Expression) -> Expression:
        """Beyond the outer knots it may grow, but never shrinks."""
        terms: list[Expression] = [Constant(self.scales[0])]
        for (start, end), (first, last) in zip(pairwise(self.knots), pairwise(self.scales), strict=True):
            along: Expression = call("-", predicted, start)
            along = along if start == self.knots[0] and first > last else call("max", along, 0)
            along = along if end == self.knots[-1] and last > first else call("min", along, end - start)
            terms.append(call("*", along, (last - first) / (end - start)))
        return summed(terms)


def with_interval(predictor: Predictor, interval: Interval) -> Predictor:
    metric = predictor.metric
    return replace(
        predictor,
        program=predictor.program.then(*interval.steps(metric.predicted, metric.bounds)),
        outputs=(metric.predicted, *metric.bounds, *predictor.outputs[1:]),
    )


def conformal_quantile(sizes: Numbers, units: Indices, level: float = LEVEL) -> float:
    """The size that a new row stays within. The rows of a unit err alike, so they count as fewer than they are."""
    _, unit, counts = np.unique(units, return_inverse=True, return_counts=True)
    missed = (sizes > np.quantile(sizes, level)) - (1 - level)
    alike = (np.bincount(unit, missed) ** 2).sum() / (missed**2).sum()
    observations = np.clip(len(sizes) / max(alike, 1), len(counts), len(sizes))
    return float(np.quantile(sizes, min(level * (1 + 1 / observations), 1), method="inverted_cdf"))


def _scales(errors: Errors) -> tuple[Numbers, Numbers]:
    """The mean size of an error at each knot, by gamma regression on a linear spline of the prediction."""
    sizes, count = np.abs(errors.residuals), 1 + int(np.searchsorted(KNOTS_FROM_ROWS, len(errors), "right"))
    knots = np.unique(np.quantile(errors.predicted, np.linspace(0.02, 0.98, count)))
    # Predictions that hardly differ, as the folds' means do, show no trend.
    knots = knots[np.diff(knots, prepend=-inf) > 0.2 * np.median(sizes)]
    if len(knots) < 2 or not sizes.any():
        return knots[:1], np.array([sizes.mean() or 1.0])
    spline = np.column_stack([np.interp(errors.predicted, knots, one) for one in np.eye(len(knots))])
    scales = np.full(len(knots), sizes.mean())
    for _ in range(4):
        fitted = spline @ scales
        ratios = np.minimum(sizes / fitted, np.quantile(sizes / fitted, 0.98) or inf)
        scales = np.maximum(np.linalg.lstsq(spline / fitted[:, None], ratios)[0], NARROWEST * sizes.mean())
    return knots, scales


def _reach(predicted: Numbers, is_at_the_end: Mask) -> float:
    """The prediction up to which rows come out at an end: all, if even those with the highest predictions do."""
    if not is_at_the_end.any():
        return -inf
    if is_at_the_end[predicted >= np.quantile(predicted, 0.8)].mean() > 2 * TAIL:
        return inf
    return float(np.quantile(predicted[is_at_the_end], 1 - TAIL)) + NUDGE * float(predicted.std())


def _whole(bound: Expression, predicted: Expression, sign: str) -> Expression:
    """A count's bound, drawn in to a whole number; but not past the prediction, or the count that is nearest to it."""
    nearest = call("floor", call("+", predicted, 0.5 + NUDGE))
    if sign == "-":
        return call("min", call("ceil", call("-", bound, NUDGE)), nearest, predicted)
    return call("max", call("floor", call("+", bound, NUDGE)), nearest, predicted)
