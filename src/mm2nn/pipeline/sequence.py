"""What the order of the rows shows: that the table was sorted by a column, or that the process drifts."""

from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from mm2nn.ir.columns import Mask, Numbers

DRIFTING = 0.5  # correlation of a column with its own previous row
STRETCHES, FEWEST_ROWS = 12, 48
WANDERING = 3.5  # an F statistic, which chance passes about once in 5,000 tables
BY_CHANCE = 0.05
AHEAD = 0.25  # of the table's length


def is_shuffled(table: pd.DataFrame) -> bool:
    """Whether the rows' order tells nothing: in no column do neighbours agree, or thirds differ, beyond chance."""
    ranks = np.column_stack([_ranks(values) for _, values in table.items()])
    scaled, chance = (ranks - ranks.mean(axis=0)) / (ranks.std(axis=0) + 1e-12), BY_CHANCE / ranks.shape[1]
    neighbours = ((scaled[1:] * scaled[:-1]).sum(axis=0) + 1) / np.sqrt(len(table))  # normal, if they are shuffled
    thirds = sum(part.sum(axis=0) ** 2 / len(part) for part in np.array_split(scaled, 3))  # chi-square, of 2 degrees
    return bool(neighbours.max() < NormalDist().inv_cdf(1 - chance) and np.max(thirds) < -2 * np.log(chance))


def find_sort_column(table: pd.DataFrame) -> str | None:
    """The first column that the rows are sorted by, unless others still drift among the rows that it ties.

    The last column is the metric. If it never turns back, or the rows of each level but one lie in a single run, the
    table was sorted by it.
    """
    columns = {str(name): _ranks(values) for name, values in table.items()}
    metric = str(table.columns[-1])
    if _in_runs(columns[metric]) if table[metric].dtype == "category" else _monotone(np.diff(columns[metric])):
        return metric
    tied = np.ones(len(table) - 1, bool)  # with the next row, in every key so far
    keys: list[str] = []
    while steady := [name for name, ranks in columns.items() if _monotone(np.diff(ranks)[tied])]:
        keys.append(min(steady, key=lambda name: np.count_nonzero(np.diff(columns[name])[tied])))
        tied &= np.diff(columns.pop(keys[-1])) == 0
    if keys and not any(_drifts(ranks, tied) for ranks in columns.values()):
        return keys[0]
    return None


def _ranks(values: "pd.Series[Any]") -> Numbers:
    if isinstance(values.dtype, pd.CategoricalDtype):
        return np.asarray(pd.factorize(values, use_na_sentinel=False)[0], np.float64)
    return np.asarray(values.ffill().bfill().fillna(0).rank(), np.float64)


def _in_runs(levels: Numbers) -> bool:
    runs = np.bincount(levels[np.diff(levels, prepend=-1) != 0].astype(np.intp))
    return bool((runs > 1).sum() <= 1)


def _monotone(steps: Numbers) -> bool:
    return bool((steps > 0).any() != (steps < 0).any())


def _drifts(ranks: Numbers, tied: Mask) -> bool:
    tie = np.append(0, np.cumsum(~tied))
    within = ranks - (np.bincount(tie, ranks) / np.bincount(tie))[tie]
    return bool((within[1:] * within[:-1])[tied].sum() > DRIFTING * (within @ within))


def wanders(residuals: Numbers) -> bool:
    """Whether stretches of these errors, which are in sequence, lean to different sides."""
    if len(residuals) < FEWEST_ROWS:
        return False
    means, noise = _stretches(residuals)
    return bool(means.var(ddof=1) > WANDERING * noise)


def growth_ahead(residuals: Numbers) -> float:
    """The factor by which the error is expected to grow, if its bias goes on as a random walk from where it is now."""
    if not wanders(residuals):
        return 1.0
    means, noise = _stretches(residuals)
    step = 1.5 * max(np.mean(np.diff(means) ** 2) - 2 * noise, 0)  # means of stretches show 2/3 of a walk's steps
    bias = max(means[-1] ** 2 - noise, 0) + step * (1 / 3 + AHEAD * STRETCHES / 2)
    return max(float(np.sqrt((residuals.var() - means.var() + bias) / np.mean(residuals**2))), 1.0)


def last_known(targets: Numbers, times: Numbers, delay: float, is_sound: Mask) -> Numbers:
    """For each row, the latest sound target that is at least `delay` older; the persistence forecast. Else the mean."""
    order = np.flatnonzero(is_sound)[np.argsort(times[is_sound], kind="stable")]
    earlier = np.vstack([targets[is_sound].mean(axis=0), targets[order]])
    return np.asarray(earlier[np.searchsorted(times[order], times - delay, "right")])


def _stretches(residuals: Numbers) -> tuple[Numbers, float]:
    """The mean of each, and the variance that chance alone gives such a mean."""
    parts = np.array_split(residuals, STRETCHES)
    return np.array([part.mean() for part in parts]), float(np.mean([part.var(ddof=1) / len(part) for part in parts]))
