"""Tells a table that was sorted by a column from one that was recorded in sequence."""

from typing import Any

import numpy as np
import pandas as pd

from mm2nn.core.columns import Mask, Numbers

DRIFTING = 0.5  # correlation of a column with its own previous row


def sorted_by(table: pd.DataFrame) -> str | None:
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
