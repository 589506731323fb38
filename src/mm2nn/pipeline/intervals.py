"""90% prediction intervals: conformal, from the errors of the validation's models on rows that they never saw."""

from dataclasses import dataclass, replace

import numpy as np

from mm2nn.core.columns import Indices, Mask, Numbers
from mm2nn.core.expressions import Expression, Reference, call, evaluate
from mm2nn.core.predictor import Predictor
from mm2nn.core.program import Define
from mm2nn.pipeline.scores import Score

LEVEL = 0.9
ROWS_FOR_A_SLOPE = 100
NARROWEST = 0.25  # of the mean width


@dataclass(frozen=True)
class Interval:
    """The half-width runs straight between its values at the lowest and the highest prediction."""

    ends: tuple[float, float]
    half_widths: tuple[float, float]
    floor: float | None  # 0, for a metric that is never negative

    @classmethod
    def calibrate(cls, measured: Numbers, predicted: Numbers, units: Indices) -> "Interval":
        errors, ends = np.abs(measured - predicted), np.quantile(predicted, [0.02, 0.98])
        sloped = len(errors) >= ROWS_FOR_A_SLOPE and ends[1] > ends[0] and errors.any()
        shape = _shape(errors, np.interp(predicted, ends, [0, 1])) if sloped else np.ones(2)
        factor = _conformal(errors / np.interp(predicted, ends, shape), units)
        return cls(tuple(ends.tolist()), tuple((factor * shape).tolist()), 0.0 if measured.min() >= 0 else None)

    def bounds(self, predicted: Expression) -> tuple[Expression, Expression]:
        (low, high), (first, last) = self.ends, self.half_widths
        half: Expression | float = first
        if first != last:
            along = call("*", call("-", predicted, low), (last - first) / (high - low))
            half = call("max", call("+", along, first), min(first, last))
        lower = call("-", predicted, half)
        if self.floor is not None:
            lower = call("max", lower, call("min", predicted, self.floor))
        return lower, call("+", predicted, half)

    def covers(self, measured: Numbers, predicted: Numbers) -> Mask:
        lower, upper = (np.asarray(evaluate(bound, {"p": predicted})) for bound in self.bounds(Reference("p")))
        return (lower <= measured) & (measured <= upper)


def calibrated(score: Score, units: Indices, rows: Mask | slice = slice(None)) -> Interval:
    return Interval.calibrate(score.measured[rows, 0], score.predicted[rows, 0], units[score.rows][rows])


def coverage(score: Score, calibration: Score, units: Indices) -> float:
    """The share of the score's rows inside intervals that were calibrated without them."""
    parts = score.fold if len(np.unique(score.fold)) > 1 else np.arange(len(score.rows)) * 2 // len(score.rows)
    covered = []
    for part in np.unique(parts):
        own = parts == part
        others = ~np.isin(calibration.rows, score.rows[own])
        if others.any():
            interval = calibrated(calibration, units, others)
            covered += interval.covers(score.measured[own, 0], score.predicted[own, 0]).tolist()
    return float(np.mean(covered or [0]))


def with_interval(predictor: Predictor, interval: Interval) -> Predictor:
    metric = predictor.metric
    steps = map(Define, metric.bounds, interval.bounds(Reference(metric.predicted)))
    return replace(
        predictor,
        program=predictor.program.then(*steps),
        outputs=(metric.predicted, *metric.bounds, *predictor.outputs[1:]),
    )


def _shape(errors: Numbers, along: Numbers) -> Numbers:
    """How the errors' size runs from the lowest predictions to the highest."""
    errors = np.minimum(errors, np.quantile(errors, 0.98)) / errors.mean()
    line = np.linalg.lstsq(np.column_stack([1 - along, along]), errors)[0]
    return np.asarray(np.maximum(line, NARROWEST * errors.mean() or 1))


def _conformal(sizes: Numbers, units: Indices) -> float:
    """The rows of a unit err alike, so they count as fewer observations than they are."""
    _, unit, counts = np.unique(units, return_inverse=True, return_counts=True)
    missed = (sizes > np.quantile(sizes, LEVEL)) - (1 - LEVEL)
    alike = (np.bincount(unit, missed) ** 2).sum() / (missed**2).sum()
    observations = np.clip(len(sizes) / max(alike, 1), len(counts), len(sizes))
    return float(np.quantile(sizes, min(LEVEL * (1 + 1 / observations), 1), method="inverted_cdf"))
