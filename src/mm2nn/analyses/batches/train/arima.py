"""Finds the order and coefficients of one ARIMA model for many series, none of which runs on into the next."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.signal import detrend, find_peaks
from statsmodels.tsa.statespace.tools import constrain_stationary_univariate
from statsmodels.tsa.stattools import acf

from mm2nn.analyses.batches.runtime.arima import Arima, ArimaOrder, extend_course, innovations, off_course
from mm2nn.ir.columns import Numbers
from mm2nn.signals.resampling import interpolate_gaps

FEWEST_SAMPLES, MOST_SAMPLES, MOST_SERIES = 8, 300, 16
LONGEST_PERIOD = 60
HIGHEST = ArimaOrder(p=3, d=1, q=2, seasonal_p=1, seasonal_d=1, seasonal_q=1)
REPEATS = 0.3  # the autocorrelation that makes a season
AGREE = 0.5  # the correlation between two halves of the batches that makes a course
BOUND = 20.0  # keeps roots off the unit circle


class ArimaFit(NamedTuple):
    """The coefficients for one order, with the BIC that ranks it."""

    bic: float
    coefficients: Numbers
    noise: float


def fit_arima(series: Sequence[Numbers]) -> Arima | None:
    """None where the series are too short, or do not vary."""
    series = [one for one in series if np.count_nonzero(~np.isnan(one)) >= FEWEST_SAMPLES]
    if not series:
        return None
    course = usual_course(series)
    distances = [off_course(one, course)[:MOST_SAMPLES] for one in series[:: -(-len(series) // MOST_SERIES)]]
    if not (scale := float(np.concatenate([np.diff(one) for one in distances]).std())):
        return None
    table, period = _side_by_side(distances) / scale, period_of(distances)
    fits: dict[ArimaOrder, ArimaFit] = {}

    def best_of(orders: Sequence[ArimaOrder]) -> ArimaOrder:
        fits.update({order: fit_order(order, table, skipped=1 + period) for order in orders if order not in fits})
        return min(orders, key=lambda order: fits[order].bic)

    starts = [ArimaOrder(1, 0, 0, period=period), ArimaOrder(0, 1, 1, period=period)]
    best = best_of(starts + [ArimaOrder(1, 0, 0, 0, 1, 1, period), ArimaOrder(1, 0, 0, 1, 0, 0, period)] * bool(period))
    while (better := best_of([best, *_neighbours(best)])) != best:
        best = better
    return Arima(course, best, tuple(fits[best].coefficients.tolist()), scale * fits[best].noise)


def fit_order(order: ArimaOrder, table: Numbers, skipped: int) -> ArimaFit:
    """By exact likelihood. All orders skip the same first samples, so that their differences can be compared."""
    counts = ~np.isnan(table[skipped:])
    count, series = int(counts.sum()), np.nan_to_num(table)

    def coefficients(free: Numbers) -> Numbers:
        groups = zip(np.split(free, np.cumsum(order.sizes)[:-1]), (1, -1, 1, -1), strict=True)
        return np.array([c for one, sign in groups if len(one) for c in sign * constrain_stationary_univariate(one)])

    def deviance(free: Numbers) -> tuple[float, float]:
        try:
            errors, variances = (one[skipped - order.lost :] for one in innovations(order, coefficients(free), series))
        except ValueError:  # too near a unit root to compute
            return 1e3, 1.0
        variance = max(float(np.mean(errors[counts] ** 2)), 1e-6)
        return np.log(variance) + np.log(variances) @ counts.sum(axis=1) / count, variance**0.5

    free = np.zeros(sum(order.sizes))
    with np.errstate(all="ignore"):
        if len(free):
            bounds, options = [(-BOUND, BOUND)] * len(free), {"maxiter": 30, "ftol": 1e-5}
            free = minimize(lambda at: deviance(at)[0], free, bounds=bounds, options=options).x
        misfit, noise = deviance(free)
    return ArimaFit(count * misfit + len(free) * np.log(count), coefficients(free), noise)


def usual_course(series: Sequence[Numbers]) -> tuple[float, ...]:
    """As far as half of the series go; one level where they share no shape."""
    length = int(np.median([len(one) for one in series]))
    if len(series) >= 4:
        odd, even = (extend_course(median_course(series[first::2], length), length) for first in (0, 1))
        if np.ptp(odd) and np.ptp(even) and np.corrcoef(odd, even)[0, 1] > AGREE:
            return median_course(series, length)
    return median_course(series, 1)


def median_course(series: Sequence[Numbers], length: int) -> tuple[float, ...]:
    """By sample; for a length of 1, over all samples. Empty where there are no readings."""
    if not (series := [interpolate_gaps(one) for one in series if not np.isnan(one).all()]):
        return ()
    if length == 1:
        return (float(np.median(np.concatenate(series))),)
    return tuple(np.nanmedian(_side_by_side([one[:length] for one in series]), axis=1).tolist())


def period_of(series: Sequence[Numbers]) -> int:
    """The samples after which the series repeat themselves, three times or more; 0 where they do not."""
    lags = min(int(np.median([len(one) for one in series])) // 3, LONGEST_PERIOD) + 1
    level = [detrend(one) for one in series if len(one) > lags and np.ptp(one)]
    curves = [acf(one, nlags=lags) for one in level if one.any()]
    if not curves:
        return 0
    peaks, found = find_peaks(np.mean(curves, axis=0), height=REPEATS, prominence=REPEATS)
    return int(peaks[found["peak_heights"].argmax()]) if len(peaks) else 0


def _neighbours(order: ArimaOrder) -> Iterator[ArimaOrder]:
    for place in range(6 if order.period else 3):
        for step in (-1, 1):
            near = ArimaOrder(*(value + step * (at == place) for at, value in enumerate(order)))
            clashes = near.is_seasonal and max(near.p, near.q) >= near.period
            if 0 <= near[place] <= HIGHEST[place] and not clashes:
                yield near


def _side_by_side(series: Sequence[Numbers]) -> Numbers:
    longest = max(map(len, series))
    return np.column_stack([np.pad(one, (0, longest - len(one)), constant_values=np.nan) for one in series])
