"""90% prediction intervals: conformal, from the errors of the validation's models on rows that they never saw."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import inf, isfinite

import numpy as np

from mm2nn.ir.columns import Indices, Mask, Numbers
from mm2nn.ir.expressions import Constant, Expression, Reference, call, sum_terms
from mm2nn.ir.predictor import Predictor
from mm2nn.ir.program import Define, Program
from mm2nn.learning.domain import UNBOUNDED, Domain
from mm2nn.pipeline.conformance import Spec, in_spec_steps

LEVEL = 0.9
TAIL = (1 - LEVEL) / 2
KNOTS_FROM_ROWS = (60, 300, 900, 2_700)  # a knot more from each
NARROWEST = 0.15  # of the mean error
HUGE = 1e30
SKEW_FROM_ROWS, FEWEST_ROWS = 200, 20
NUDGE = 1e-6  # a bound may fall on a whole number exactly, where engines would round it differently


@dataclass(frozen=True, eq=False)
class Errors:
    """Of held-out rows."""

    measured: Numbers
    predicted: Numbers
    groups: Indices  # the rows of one err alike

    def __len__(self) -> int:
        return len(self.groups)

    @property
    def residuals(self) -> Numbers:
        return self.measured - self.predicted

    def only(self, rows: Indices | Mask) -> "Errors":
        return Errors(self.measured[rows], self.predicted[rows], self.groups[rows])


@dataclass(frozen=True)
class Interval:
    """How far it reaches below and above the prediction runs straight between its values at some predictions."""

    knots: tuple[float, ...]
    below: tuple[float, ...]
    above: tuple[float, ...]
    domain: Domain = UNBOUNDED
    low_until: float = -inf  # up to this prediction, rows do come out at the domain's lower end
    high_from: float = inf  # likewise, from this one on
    filled: Expression | None = None  # the further error of a row whose gaps were filled
    reach: Expression | None = None  # takes the place of `below` and `above` in the program

    @classmethod
    def calibrate(cls, errors: Errors, domain: Domain = UNBOUNDED, *, drifting: bool = False) -> "Interval":
        """Drift may go either way next, so there the interval is symmetric."""
        ends = domain.censoring(errors.measured)
        if ends.is_bounded:
            knots, below, above = _reaches_near_ends(errors, ends)
        else:
            knots, scales = _scales(errors)
            sizes = errors.residuals / np.interp(errors.predicted, knots, scales)
            below = above = scales * conformal_quantile(np.abs(sizes), errors.groups)
            if len(np.unique(errors.groups)) >= SKEW_FROM_ROWS and not drifting:
                below, above = (
                    scales * max(conformal_quantile(k * sizes, errors.groups, 1 - TAIL), 0) for k in (-1, 1)
                )
        low = _last_at_the_end(errors.predicted, errors.measured <= ends.low)
        high = -_last_at_the_end(-errors.predicted, errors.measured >= ends.high)
        return cls(tuple(knots.tolist()), tuple(below.tolist()), tuple(above.tolist()), domain, low, high)

    @property
    def half_widths(self) -> tuple[float, float]:
        """The least and the greatest, before the domain cuts them."""
        halves = np.add(self.below, self.above) / 2
        return float(halves.min()), float(halves.max())

    def reaches(self, errors: Errors) -> Numbers:
        """For each row, how far the interval goes on the side of its error."""
        below, above = (np.interp(errors.predicted, self.knots, side) for side in (self.below, self.above))
        return np.where(errors.residuals < 0, below, above)

    def shortfall(self, errors: Errors) -> float:
        """The factor by which it must widen to hold these rows too; 1 if it does."""
        reaches = self.reaches(errors)
        return max(float(np.quantile(np.abs(errors.residuals) / reaches, LEVEL)), 1.0) if reaches.all() else 1.0

    def widened(self, factor: float) -> "Interval":
        below, above = (tuple(factor * reach for reach in side) for side in (self.below, self.above))
        return replace(self, below=below, above=above)

    def ends(self, predicted: Numbers) -> tuple[Numbers, Numbers]:
        steps = replace(self, filled=None, reach=None).steps("predicted", ("lower", "upper"))
        found = Program((), steps).run({"predicted": predicted}, len(predicted))
        return np.asarray(found["lower"]), np.asarray(found["upper"])

    def covers(self, measured: Numbers, predicted: Numbers) -> Mask:
        lower, upper = self.ends(predicted)
        return (lower <= measured) & (measured <= upper)

    def steps(self, prediction: str, bounds: tuple[str, str]) -> tuple[Define, ...]:
        predicted, filled = Reference(prediction), Reference("row.filled")
        steps = [Define(filled.name, self.filled)] if self.filled else []
        sides = (
            (self.below, "-", self.domain.low, self.low_until > -inf, ("lessOrEqual", self.low_until)),
            (self.above, "+", self.domain.high, self.high_from < inf, ("greaterOrEqual", self.high_from)),
        )
        for name, (reaches, sign, end, is_reached, (comparison, limit)) in zip(bounds, sides, strict=True):
            reach = self.reach or linear_spline(predicted, *_levelled_off(self.knots, reaches))
            if self.filled:
                steps.append(Define(f"{name}.plain", reach))
                reach = call("sqrt", sum_terms([call("*", one, one) for one in (Reference(steps[-1].name), filled)]))
            steps.append(Define(f"{name}.reach", reach))
            bound: Expression = call(sign, predicted, Reference(steps[-1].name))
            bound = _whole(bound, predicted, sign) if self.domain.is_count else bound
            if isfinite(end):
                bound = call("max" if sign == "-" else "min", bound, end)
            if is_reached:
                bound = call("if", call(comparison, predicted, float(np.clip(limit, -HUGE, HUGE))), end, bound)
            steps.append(Define(name, bound))
        return tuple(steps)


def with_interval(predictor: Predictor, interval: Interval, spec: Spec | None = None) -> Predictor:
    """The predictor, with the two bounds among its outputs, and the chance of meeting the spec."""
    metric = predictor.metric
    chance = in_spec_steps(metric, spec, interval.domain) if spec else []
    return replace(
        predictor,
        program=predictor.program.then(*interval.steps(metric.predicted, metric.bounds), *chance),
        outputs=(metric.predicted, *metric.bounds, *[metric.in_spec] * bool(spec), *predictor.outputs[1:]),
    )


def conformal_quantile(sizes: Numbers, groups: Indices, level: float = LEVEL) -> float:
    """The size that a new row stays within. The rows of a group err alike, so they count as fewer than they are."""
    _, group, counts = np.unique(groups, return_inverse=True, return_counts=True)
    missed = (sizes > np.quantile(sizes, level)) - (1 - level)
    alike = (np.bincount(group, missed) ** 2).sum() / (missed**2).sum()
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
    spline, scales = _hats(errors.predicted, knots), np.full(len(knots), sizes.mean())
    for _ in range(4):
        fitted = spline @ scales
        ratios = np.minimum(sizes / fitted, np.quantile(sizes / fitted, 0.98) or inf)
        scales = np.maximum(np.linalg.lstsq(spline / fitted[:, None], ratios)[0], NARROWEST * sizes.mean())
    return knots, scales


def _reaches_near_ends(errors: Errors, ends: Domain) -> tuple[Numbers, Numbers, Numbers]:
    """The knots, and the reaches below and above them, for a metric that piles up at an end.

    There the errors change their shape with the prediction, so each knot has its own tails. One factor for all would
    let the rows that are safely at the end pad the 90%, at the cost of those that are in doubt.
    """
    inside = (ends.low < errors.predicted) & (errors.predicted < ends.high)
    knots, scales = _scales(errors.only(inside) if inside.sum() >= FEWEST_ROWS else errors)
    outer = [end for end in (ends.low, ends.high) if (errors.predicted == end).sum() >= FEWEST_ROWS]
    if outer and len(knots) == 1 and inside.any():  # or the step from the end would pass for a trend, and go on
        outer += np.quantile(errors.predicted[inside], (0.02, 0.98)).tolist()
    knots, scales = (every := np.union1d(knots, outer)), np.interp(every, knots, scales)
    sizes, reaches = errors.residuals / np.interp(errors.predicted, knots, scales), []
    for scale, weights in zip(scales, _hats(errors.predicted, knots).T, strict=True):
        level = min((1 - TAIL) * (1 + 1 / max(weights.sum(), 1)), 1)
        tails = [np.quantile(side * sizes, level, weights=weights + 1e-9, method="inverted_cdf") for side in (-1, 1)]
        reaches.append(scale * np.maximum(tails, NARROWEST))
    below, above = np.array(reaches).T
    return knots, below, above


def _levelled_off(knots: tuple[float, ...], reaches: tuple[float, ...]) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Beyond the outer knots a reach grows no faster than the prediction moves: close knots give any slope."""
    if len(knots) > 1 and reaches[0] - reaches[1] > (step := knots[1] - knots[0]):
        knots, reaches = (knots[0] - step, *knots), (reaches[0] + step, *reaches)
    if len(knots) > 1 and reaches[-1] - reaches[-2] > (step := knots[-1] - knots[-2]):
        knots, reaches = (*knots, knots[-1] + step), (*reaches, reaches[-1] + step)
    return knots, reaches


def _hats(predicted: Numbers, knots: Numbers) -> Numbers:
    return np.column_stack([np.interp(predicted, knots, one) for one in np.eye(len(knots))])


def linear_spline(predicted: Expression, knots: Sequence[float], values: Sequence[float]) -> Expression:
    """Runs straight between the values at the knots. Beyond the outer knots it may grow, but never shrinks."""
    terms: list[Expression] = [Constant(values[0])]
    for (start, end), (first, last) in zip(pairwise(knots), pairwise(values), strict=True):
        along: Expression = call("-", predicted, start)
        along = along if start == knots[0] and first > last else call("max", along, 0)
        along = along if end == knots[-1] and last > first else call("min", along, end - start)
        terms.append(call("*", along, (last - first) / (end - start)))
    return sum_terms(terms)


def _last_at_the_end(predicted: Numbers, is_at_the_end: Mask) -> float:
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
