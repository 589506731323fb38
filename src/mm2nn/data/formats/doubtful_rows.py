"""Rows called `Min`, `Max` or `Nominal` may be real runs. Their values tell."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from mm2nn.data.cells import numbers
from mm2nn.data.sheet import Cells
from mm2nn.ir.columns import Numbers

JUDGED_ROWS = 400  # a table with more may have its extremes out of sight


@dataclass(frozen=True)
class Column:
    """The cells of the doubtful rows, and those of the table beside them."""

    own: Sequence[str]
    others: Sequence[str]


def are_summaries(labels: Sequence[str], columns: Sequence[Column], is_nominal: bool) -> bool:
    """A label is `min`, `max` or any other. `is_nominal` says that some row is called as a tolerance is."""
    filled = [one for one in columns if one.others and all(map(str.strip, one.others))]
    if any(not any(map(str.strip, one.own)) for one in filled) and (len(labels) > 1 or is_nominal):
        return True  # a run would have a date, an operator and every reading, as the others do
    pairs = [pair for pair in map(_values, columns) if not any(np.isnan(part).all() for part in pair)]
    for place, label in enumerate(labels):
        if label in ("min", "max") and pairs and all(_is_extreme(label, own[place], rest) for own, rest in pairs):
            return True
    if sorted(labels) == ["max", "min"] and _are_round(pairs):
        return True
    return is_nominal and not _are_measured(pairs)


def values_of(cells: Cells) -> Numbers:
    """Under the decimal mark that most of them have."""
    return numbers.parse(cells, numbers.commonest_mark([cells]) or ".")[0]


def _values(column: Column) -> tuple[Numbers, Numbers]:
    values = values_of(pa.array([*column.own, *column.others], pa.string()))
    return values[: len(column.own)], values[len(column.own) :]


def _is_extreme(label: str, value: float, others: Numbers) -> bool:
    beyond = np.nanmin(others) - value if label == "min" else value - np.nanmax(others)
    rounding = 0.501 * 10.0 ** -min(decimals(np.array([value])).max(), decimals(others).max())
    return bool(np.isnan(value) or abs(beyond) <= rounding or (beyond > 0 and len(others) >= JUDGED_ROWS))


def _are_measured(pairs: Sequence[tuple[Numbers, Numbers]]) -> bool:
    """A drawing's values are rounder than a gauge's, and its limits mostly lie evenly about the nominal."""
    usual = [(own, np.median(decimals(others[~np.isnan(others)]))) for own, others in pairs]
    fine = [bool(np.mean(decimals(own) >= digits) > 0.5) for own, digits in usual if digits >= 1]
    if not pairs or len(pairs[0][0]) == 1:
        return 2 * sum(fine) > len(fine)
    is_even = len(pairs[0][0]) > 2 and all(np.isclose(np.mean(own), np.median(own)) for own, _ in pairs)
    return any(fine) and not is_even


def _are_round(pairs: Sequence[tuple[Numbers, Numbers]]) -> bool:
    """Whether none has as many decimals as its column's readings, as limits don't."""
    usual = [(own, np.median(decimals(others[~np.isnan(others)]))) for own, others in pairs]
    rounder = [bool((decimals(own) < digits).all()) for own, digits in usual if digits >= 2]
    return bool(rounder) and all(rounder)


def decimals(values: Numbers) -> Numbers:
    """Up to the last that is not zero."""
    return np.array([len(np.format_float_positional(value, 12).partition(".")[2].rstrip("0")) for value in values])
