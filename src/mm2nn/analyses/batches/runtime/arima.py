"""A seasonal ARIMA model of a sensor's distance from its usual course, and its one-step forecasts as a detector."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from mm2nn.analyses.batches.runtime.detectors import BatchFeatures
from mm2nn.analyses.batches.runtime.residuals import ResidualDetector
from mm2nn.ir.columns import Numbers, level_key
from mm2nn.signals.features import FeatureLayout
from mm2nn.signals.resampling import interpolate_gaps
from mm2nn.signals.runs import Run

BAND = 1.645  # standard deviations that hold nine in ten
MEMORY = 300  # samples that a forecast looks back on
FEWEST_SURPRISES = 4
CALM = 0.25  # added to the size of the surprises, since a coarse sensor often has none


class ArimaOrder(NamedTuple):
    """The orders of a seasonal ARIMA model."""

    p: int = 0
    d: int = 0
    q: int = 0
    seasonal_p: int = 0
    seasonal_d: int = 0
    seasonal_q: int = 0
    period: int = 0

    def __str__(self) -> str:
        plain, seasonal = (f"({','.join(map(str, part))})" for part in (self[:3], self[3:6]))
        return f"SARIMA{plain}{seasonal}[{self.period}]" if self.is_seasonal else f"ARIMA{plain}"

    @property
    def is_seasonal(self) -> bool:
        return any(self[3:6])

    @property
    def sizes(self) -> tuple[int, int, int, int]:
        """Of the groups of coefficients, as statsmodels lines them up."""
        return self.p, self.q, self.seasonal_p, self.seasonal_q

    @property
    def lost(self) -> int:
        """The first samples, which have none to take a difference from."""
        return self.d + self.seasonal_d * self.period


@dataclass(frozen=True)
class Arima:
    """A fitted ARIMA model around a sensor's mean trajectory."""

    course: tuple[float, ...]  # by sample since the phase began; the last value holds from there on
    order: ArimaOrder
    coefficients: tuple[float, ...]
    noise: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "order", ArimaOrder(*self.order))  # it is stored as a plain tuple

    def surprises(self, values: Numbers) -> Numbers:
        """Each reading's distance from its forecast one sample before, in standard deviations."""
        if len(values) <= self.order.lost or np.isnan(values).all():
            return np.empty(0)
        errors = innovations(self.order, np.array(self.coefficients), off_course(values, self.course)[:, None])[0]
        return np.asarray(errors[~np.isnan(values[self.order.lost :]), 0] / self.noise)

    def forecast(self, past: Numbers, steps: int) -> tuple[Numbers, Numbers]:
        """What follows the phase's samples so far, and half the width of its 90% band."""
        from statsmodels.tsa.statespace.sarimax import SARIMAX

        usual = extend_course(self.course, len(past) + steps)
        distances = (past - usual[: len(past)])[-MEMORY:] / self.noise
        seasonal = self.order[3:] if self.order.is_seasonal else (0, 0, 0, 0)
        with warnings.catch_warnings(action="ignore"):
            model = SARIMAX(distances, order=self.order[:3], seasonal_order=seasonal)
            ahead = model.filter([*self.coefficients, 1.0], cov_type="none").get_forecast(steps)
        return usual[len(past) :] + self.noise * ahead.predicted_mean, BAND * self.noise * ahead.se_mean


def extend_course(course: tuple[float, ...], length: int) -> Numbers:
    """The course at a given length, cut short or with its last value repeated."""
    return np.array(course)[np.minimum(np.arange(length), len(course) - 1)]


def off_course(values: Numbers, course: tuple[float, ...]) -> Numbers:
    """The distance of each sample from the course, with gaps interpolated."""
    return interpolate_gaps(values - extend_course(course, len(values)))


def innovations(order: ArimaOrder, coefficients: Numbers, series: Numbers) -> tuple[Numbers, Numbers]:
    """Standardised errors one step ahead, and their variances. Each column is a series that starts afresh."""
    from statsmodels.tsa.innovations.arma_innovations import arma_innovations

    for lag in [1] * order.d + [order.period] * order.seasonal_d:
        series = series[lag:] - series[:-lag]
    ar, ma, seasonal_ar, seasonal_ma = np.split(coefficients, np.cumsum(order.sizes)[:-1])
    ar = -np.convolve(_polynomial(-ar, 1), _polynomial(-seasonal_ar, order.period))[1:]
    ma = np.convolve(_polynomial(ma, 1), _polynomial(seasonal_ma, order.period))[1:]
    # statsmodels wants more samples than lags; what is added at the end changes nothing before it.
    padded = np.pad(series, ((0, max(0, len(ar) + len(ma) + 2 - len(series))), (0, 0)))
    errors, variances = arma_innovations(padded, ar, ma, normalize=True)
    return errors[: len(series)], variances[: len(series)]


def _polynomial(coefficients: Numbers, lag: int) -> Numbers:
    terms = np.zeros(len(coefficients) * lag + 1)
    terms[np.arange(len(coefficients) + 1) * lag] = 1, *coefficients
    return terms


Models: TypeAlias = Mapping[tuple[int, int], Arima]  # by the places of phase and sensor


@dataclass(frozen=True, eq=False)
class ForecastDetector(ResidualDetector):
    """Scores a batch by its one-step forecast residuals."""

    models: Models

    WORDS = (
        ("falls below its forecast", "rises above its forecast"),
        ("is steadier than usual", "strays from its forecast"),
    )

    def misfits(self, batches: BatchFeatures) -> Numbers:
        found = {row: forecast_residuals(self.models, run, batches.layout) for row, run in batches.runs()}
        return np.array([found[row] for row in range(len(batches.groups))])


def stretches(run: Run, phase: str) -> list[Numbers]:
    """Samples × sensors, for each time that the phase came round."""
    rows = run.phases.get(level_key(phase))
    return [] if rows is None else np.split(run.values[rows], np.flatnonzero(np.diff(rows) > 1) + 1)


def forecast_residuals(models: Models, run: Run, layout: FeatureLayout) -> Numbers:
    """Phases × sensors × (the mean of the surprises, the logarithm of their size)."""
    found = np.full((len(layout.phases), len(layout.sensors), 2), np.nan)
    phases = [stretches(run, phase) for phase in layout.phases]
    for (phase, sensor), model in models.items():
        surprises = np.concatenate([[], *(model.surprises(one[:, sensor]) for one in phases[phase])])
        if len(surprises) >= FEWEST_SURPRISES:
            found[phase, sensor] = surprises.mean(), np.log(np.sqrt(np.mean(surprises**2)) + CALM)
    return found
