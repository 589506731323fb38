"""Columns that are likely to give the metric away."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from mm2nn.drafting.column import Column
from mm2nn.ir.predictor import Metric
from mm2nn.learning.rows import Rows
from mm2nn.pipeline.leakage import giveaways

STATISTICS = {"min", "max", "minimum", "maximum", "av", "avg", "average", "mean", "median", "sd", "std", "rsd"}


def leaks(metric: Column, inputs: Sequence[Column]) -> dict[Column, str]:
    """With the reason for each."""
    found = {
        column: f"another statistic of {metric.name}"
        for column in inputs
        if _subject(metric) and column.words != metric.words and _subject(column) == _subject(metric)
    }
    for column, share in _giveaways(metric, inputs):
        found[column] = f"alone it fixes {min(share, 1):.0%} of the variation in {metric.name}"
    for column in _fellow_flags(metric, inputs):
        found[column] = f"it and {metric.name} are flags of one outcome"
    for column, level in _level_flags(metric, inputs):
        found[column] = f"it flags the rows where {metric.name} is {level}"
    return found


def _subject(column: Column) -> list[str]:
    return [word for word in column.words if word not in STATISTICS]


def _giveaways(metric: Column, inputs: Sequence[Column]) -> Iterator[tuple[Column, float]]:
    table = pd.DataFrame({column.name: column.values for column in (metric, *inputs)}).loc[metric.filled.index]
    levels = tuple(metric.filled.unique()) if metric.kind == "category" else ()
    rows = Rows(table, Metric(metric.name, metric.unit, levels=levels), np.arange(len(table)))
    shares = giveaways(rows, [column.name for column in inputs])
    return ((column, shares[column.name]) for column in inputs if column.name in shares)


def _fellow_flags(metric: Column, inputs: Sequence[Column]) -> list[Column]:
    """Columns of 0 and 1, the nearest first, of which never two are 1 in a row."""
    if not metric.is_flag:
        return []
    fellows, covered = [], metric.values == 1
    for column in sorted(inputs, key=lambda column: abs(column.position - metric.position)):
        if column.is_flag and not (covered & (column.values == 1)).any():
            fellows.append(column)
            covered |= column.values == 1
    return fellows if len(fellows) > 1 or covered[metric.filled.index].all() else []


def _level_flags(metric: Column, inputs: Sequence[Column]) -> Iterator[tuple[Column, str]]:
    for column in inputs if metric.kind == "category" else ():
        if column.is_flag:
            flagged, others = (set(metric.values[column.values == flag].dropna().unique()) for flag in (1, 0))
            if len(flagged) == 1 and not flagged & others:
                yield column, flagged.pop()
