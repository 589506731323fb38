"""Readings of a period that lie far beyond all others: slips to leave out, or real ones to point at."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mm2nn.data.cells.error_codes import error_codes
from mm2nn.ir.columns import Indices, Numbers
from mm2nn.learning.outliers import MOST_CODES, OF_AN_INPUT, PERHAPS_REAL, far_values, responds

LONE_SHARE, LONE_ROWS = 0.01, 3
JUDGED_AGAINST = 5_000  # training rows


@dataclass(frozen=True, eq=False)
class Far:
    """The rows in which one variable lies far out."""

    name: str
    rows: Indices
    first: float  # the reading in the first of them
    is_wild: bool  # else they may be real, and count


def far_inputs(name: str, values: Numbers, training: Numbers, measured: Numbers) -> Iterator[Far]:
    """More than a few are real if the metric answers to them."""
    for rows, is_code in _beyond(values, training, OF_AN_INPUT[0]):
        is_real = len(rows) > _few(values) and (
            len(rows) > MOST_CODES * len(values) or responds(measured, np.ones(len(values), bool), rows)
        )
        yield Far(name, rows, values[rows[0]], is_code or not is_real)


def far_metric(name: str, values: Numbers, training: Numbers, predicted: Numbers) -> Iterator[Far]:
    """More than a few are the bad parts that are sought. One that the model foresees is not far at all."""
    is_foreseen = np.abs(values - predicted) < np.abs(values - np.median(training)) / 2
    values = np.where(is_foreseen, np.nan, values)
    for gap, most in ((OF_AN_INPUT[0], _few(values)), (PERHAPS_REAL[0], None)):
        for rows, is_code in list(_beyond(values, training, gap, most)):
            yield Far(name, rows, values[rows[0]], is_code or most is not None)
            values[rows] = np.nan


def find_error_codes(name: str, values: Numbers) -> Iterator[Far]:
    """For a column that the metric is worked out from, since the formula would disguise an error code."""
    if len(rows := np.flatnonzero(np.isin(values, error_codes(values)))):
        yield Far(name, rows, values[rows[0]], True)


def _few(values: Numbers) -> int:
    return max(int(LONE_SHARE * len(values)), min(LONE_ROWS, len(values) // 20), 1)


def _beyond(values: Numbers, training: Numbers, gap: float, most: int | None = None) -> Iterator[tuple[Indices, bool]]:
    """The rows on each side, and whether they hold an error code. Training tells the range to a short period."""
    pooled = np.append(values, training[:: len(training) // JUDGED_AGAINST + 1])
    share = MOST_CODES if most is None else (most + 0.5) / max(int(np.count_nonzero(~np.isnan(pooled))), 1)
    for one in far_values("", pooled, gap, share):
        if 0 < len(rows := one.rows[one.rows < len(values)]) < len(values):
            yield rows, one.is_code
