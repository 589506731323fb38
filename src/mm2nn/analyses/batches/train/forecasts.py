"""Judges a sensor's forecasts on batches that did not shape them, and splits its course into trend and season."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from statsmodels.nonparametric.smoothers_lowess import lowess
from statsmodels.tsa.seasonal import STL

from mm2nn.analyses.batches.runtime.arima import Arima, extend_course, stretches
from mm2nn.analyses.batches.train.arima import FEWEST_SAMPLES, MOST_SAMPLES, period_of
from mm2nn.ir.columns import Numbers
from mm2nn.signals.features import FeatureLayout
from mm2nn.signals.resampling import interpolate_gaps
from mm2nn.signals.runs import Run

MOST_RUNS, MOST_TRIALS, FURTHEST = 80, 20, 50


@dataclass(frozen=True)
class ForecastTrial:
    """A forecast from the middle of a phase."""

    past: Numbers
    measured: Numbers
    forecast: Numbers
    band: Numbers
    naive: Numbers  # the last reading, held
    usual: Numbers  # the course of the other batches


@dataclass(frozen=True)
class Decomposition:
    """A series split into trend and season."""

    measured: Numbers
    trend: Numbers
    season: Numbers
    period: int


def sample_evenly(runs: Iterable[tuple[int, Run]], count: int) -> dict[int, Run]:
    """Some of `count` batches, spread evenly and in order."""
    wanted = set(np.linspace(0, count - 1, MOST_RUNS).round().astype(int).tolist())
    found = {row: run for row, run in runs if row in wanted}
    return {row: found[row] for row in sorted(found)}


def series_of(runs: Sequence[Run], layout: FeatureLayout) -> dict[tuple[int, int], list[Numbers]]:
    """By the places of phase and sensor. No series runs on into another batch, or over another phase."""
    phases = [[one for run in runs for one in stretches(run, phase)] for phase in layout.phases]
    return {
        (phase, sensor): [one[:, sensor] for one in each]
        for phase, each in enumerate(phases)
        for sensor in range(len(layout.sensors))
    }


def backtest(model: Arima, held_out: Sequence[Numbers]) -> list[ForecastTrial]:
    """Forecasts of the second half of each held-out series from its first half."""
    found = []
    for series in held_out[:: len(held_out) // MOST_TRIALS + 1]:
        past, measured = series[: len(series) // 2], series[len(series) // 2 :][:FURTHEST]
        known = past[~np.isnan(past)]
        if len(known) > max(model.order.lost, 1) and not np.isnan(measured).all():
            usual, naive = (
                extend_course(model.course, len(past) + len(measured))[len(past) :],
                np.full(len(measured), known[-1]),
            )
            found.append(ForecastTrial(past, measured, *model.forecast(past, len(measured)), naive, usual))
    return found


def errors(tried: Sequence[ForecastTrial]) -> dict[str, float]:
    """Mean absolute errors, and the share of readings within the band."""
    distances = {
        name: np.concatenate([np.abs(getattr(one, name) - one.measured) for one in tried])
        for name in ("forecast", "naive", "usual")
    }
    known, bands = ~np.isnan(distances["forecast"]), np.concatenate([one.band for one in tried])
    within = float(np.mean((distances["forecast"] <= bands)[known]))
    return {name: float(values[known].mean()) for name, values in distances.items()} | {"within_band": within}


def decompose(series: Sequence[Numbers]) -> Decomposition:
    """The last of the series that is of a usual length, with the period that they share."""
    series = [
        interpolate_gaps(one)[: 5 * MOST_SAMPLES]
        for one in series
        if np.count_nonzero(~np.isnan(one)) >= FEWEST_SAMPLES
    ]
    length, period = np.median([len(one) for one in series]), period_of(series[-MOST_TRIALS:])
    shown = next(one for one in reversed(series) if len(one) >= length)
    if period and len(shown) >= 2 * period:
        parts = STL(shown, period, robust=True).fit()
        return Decomposition(shown, parts.trend, parts.seasonal, period)
    trend = lowess(shown, np.arange(len(shown)), frac=max(0.2, 5 / len(shown)), it=0, return_sorted=False)
    return Decomposition(shown, trend, np.zeros(len(shown)), 0)
