"""How uncertain a difference of means is, where rows follow each other and the model has errors of its own."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.fft import dct
from scipy.special import fdtri, stdtrit

from mm2nn.ir.columns import Indices, Numbers, level_key

LEVEL = 0.9
FEWEST_ROWS, FEWEST_COSINES, FEWEST_GROUPS, FEWEST_WINDOWS = 5, 6, 3, 4
BENDS, MOST_LEVELS = 32, 64


class Variance(NamedTuple):
    """An estimate, and its degrees of freedom."""

    value: float
    freedom: float

    def times(self, factor: float) -> "Variance":
        return Variance(self.value * factor, self.freedom)


UNKNOWN = Variance(0.0, 1.0)


def half_width(*parts: Variance, among: float = 1) -> float:
    """Of the interval for a sum of independent errors, by Welch and Satterthwaite.

    One that is picked `among` several for standing out is widened, by Bonferroni, so that all of them hold at once.
    """
    if not (total := sum(part.value for part in parts)):
        return 0.0
    freedom = 1 / sum((part.value / total) ** 2 / part.freedom for part in parts)
    return float(stdtrit(freedom, 1 - (1 - LEVEL) / 2 / among) * total**0.5)


def variance_of_mean(values: Numbers, groups: Indices | None = None) -> Variance:
    """By the slowest cosines of the series, after AR(1) prewhitening; or by the groups' sums, if those vary more."""
    count, deviations = len(values), values - values.mean()
    if count < FEWEST_ROWS or not deviations.any():
        return Variance(float(deviations @ deviations) / count / (count - 1), count - 1) if count > 1 else UNKNOWN
    rho = deviations[1:] @ deviations[:-1] / (deviations @ deviations)
    rho = float(np.clip(rho + (1 + 3 * rho) / count, 0, 1 - count**-0.5))  # the plain estimate is too low
    cosines = min(max(round(0.4 * count ** (2 / 3)), FEWEST_COSINES), count - 2)
    slowest = dct(deviations[1:] - rho * deviations[:-1], norm="ortho")[1 : cosines + 1]
    serial = Variance(float(np.mean(slowest**2)) / (1 - rho) ** 2 / count, min(cosines, count * (1 - rho) / (1 + rho)))
    if groups is None or len(sums := np.bincount(pd.factorize(groups)[0], deviations)) < FEWEST_GROUPS:
        return serial
    return max(serial, Variance(float(sums.var(ddof=1)) * len(sums) / count**2, len(sums) - 1))


def without_burst(values: Numbers, others: Iterable[Numbers]) -> Variance:
    """Of the mean; but if the values run on plainly longer than in all the others, as if they ran on as those do.

    A burst of one level would else pass for chance, by widening its own interval.
    """
    own = variance_of_mean(values)
    runs = [variance_of_mean(one).value * len(one) / one.var() for one in others if len(one) and one.var()]
    usual = Variance(float(values.var()) / len(values) * (run := max([1, *runs])), max(len(values) / run - 1, 1))
    return usual if usual.value and plainly_greater(usual, own) is own else own


def wander(residuals: Numbers, count: int) -> Variance:
    """How the mean of so many rows varied from one stretch of training to the next: Allan's variance.

    A period does not show, by itself, a drift that is slower than it is long.
    """
    if not (window := min(count, len(residuals) // FEWEST_WINDOWS)):
        return UNKNOWN
    sums = np.append(0, np.cumsum(residuals))
    steps = (sums[2 * window :] - 2 * sums[window:-window] + sums[: -2 * window]) / window
    return Variance(float(np.mean(steps**2)) / 2 * window / count, len(residuals) / window)


def plainly_greater(usual: Variance, other: Variance) -> Variance:
    """The other, only if an F-test finds it greater. Always taking the greater of two estimates would overstate."""
    return other if other.value > usual.value * fdtri(other.freedom, usual.freedom, (1 + LEVEL) / 2) else usual


def model_error(
    training: pd.DataFrame, residuals: Numbers, before: pd.DataFrame, after: pd.DataFrame
) -> list[Variance]:
    """How wrong the model may be about the step from the inputs before to those after.

    The least weights are found under which the training rows make that same step. The model has learned the weighted
    sum of their noise, and has missed the weighted sum of their residuals.
    """
    if training.empty:
        return []
    own, first, second = (_features(training, table) for table in (training, before, after))
    own -= own.mean(axis=0)
    step = second.mean(axis=0) - first.mean(axis=0)
    terms = own @ np.linalg.solve(own.T @ own + np.eye(len(step)), step) * residuals
    noise = variance_of_mean(terms).times(len(terms) ** 2)
    return [noise, Variance(float(terms.sum()) ** 2, np.inf)]


def _features(training: pd.DataFrame, table: pd.DataFrame) -> Numbers:
    """Each input on the scale of training, and some bent mixtures of them."""
    columns = []
    for name, seen in training.items():
        values = table[str(name)]
        if seen.dtype == "category":
            keys = np.array([*map(level_key, values.cat.categories), ""])[values.cat.codes]
            columns += [2.0 * (keys == level_key(str(level))) - 1 for level in seen.value_counts().index[:MOST_LEVELS]]
        else:
            known = seen.astype(np.float64)
            columns.append(np.nan_to_num((values.to_numpy(np.float64) - known.mean()) / (known.std(ddof=0) or 1)))
    plain, random = np.column_stack(columns), np.random.default_rng(0)
    mixed = plain @ random.normal(size=(len(columns), BENDS)) / len(columns) ** 0.5 + random.normal(size=BENDS)
    return np.hstack([plain, np.tanh(mixed)])
