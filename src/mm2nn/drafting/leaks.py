"""Columns that are likely to give the metric away."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from mm2nn.drafting.column import Column
from mm2nn.drafting.roles import FEW_CODES, is_judgement
from mm2nn.ir.predictor import Metric
from mm2nn.learning.rows import Rows
from mm2nn.pipeline.leakage import giveaways, telling_gaps

MOST_SETTINGS, FEWEST_ALIKE, FEWEST_OF_A_LEVEL, FEWEST_CASES = 12, 5, 5, 20
MOST_OPERANDS, JUDGED_ROWS, MOST_RANKED = 30, 500, 5_000
CLOSELY = 0.7  # rank correlation
STATISTICS = {"min", "max", "minimum", "maximum", "av", "avg", "average", "mean", "median", "sd", "std", "rsd"}
IF_AN_OUTCOME = "if it is known only afterwards, make it a metric"


@dataclass(frozen=True)
class Suspects:
    """Each with its reason."""

    likely: dict[Column, str]  # to leave out
    doubtful: dict[Column, str]  # to use, with this remark


def suspects(metric: Column, inputs: Sequence[Column], cases: "pd.Index[Any]") -> Suspects:
    """`cases` are the rows to judge by."""
    table = pd.DataFrame({column.name: column.values for column in (metric, *inputs)}).loc[cases]
    readings = [one for one in inputs if metric.kind == "number" and not _is_set(one)]
    close = _moving_with(metric, readings, table)
    likely = {one: f"likely an outcome too: {why}" for one, why in _fellow_outcomes(metric, inputs, close)}
    leaks, doubts = _leaks(metric, inputs), dict(_possible_outcomes(metric, inputs, close))
    for column, why in (*_cuts(metric, inputs, table), *_giveaways(metric, inputs, table)):
        (doubts if _may_set(column, metric) else leaks)[column] = why
    for column in _deviations(metric, [one for one in readings if one not in close], table):
        leaks[column] = f"it is worked out from {metric.name}"
    for one, other in _operands(metric, [one for one in readings if one not in leaks], table):
        leaks.setdefault(one, f"{metric.name} is worked out from it and {other.name}")
        doubts[other] = f"{metric.name} is worked out from it and {one.name}"
    likely |= {column: f"likely a leak: {why}" for column, why in leaks.items()}
    return Suspects(likely, {one: f"check: {why}; {IF_AN_OUTCOME}" for one, why in doubts.items() if one not in likely})


def _is_set(column: Column) -> bool:
    return column.kind == "category" or column.distinct <= min(MOST_SETTINGS, len(column.filled) / 3)


def _moving_with(metric: Column, readings: list[Column], table: pd.DataFrame) -> list[Column]:
    if not readings:
        return []
    ranks = table[[one.name for one in (metric, *readings)]].iloc[:: len(table) // MOST_RANKED + 1].rank()
    with np.errstate(all="ignore"):
        return [one for one in readings if abs(ranks[one.name].corr(ranks[metric.name])) >= CLOSELY]


def _by_metric(metric: Column, table: pd.DataFrame) -> pd.DataFrame:
    """Rows with one value stand in no order."""
    return table.sample(min(len(table), MOST_RANKED), random_state=0).sort_values(metric.name, kind="stable")


def _may_set(column: Column, metric: Column) -> bool:
    """A few levels, in every row, may well be the setting that rules the metric. Its grade would stand after it."""
    is_before = (column.is_joined, column.position) < (metric.is_joined, metric.position)
    is_coarse = _is_set(column) and metric.kind == "number" and metric.distinct > 2 * column.distinct
    is_full = len(column.filled) > 0.9 * len(column.values)
    is_own = not set(column.words) & set(metric.words) and (is_before or column.unit not in ("", metric.unit))
    return is_coarse and is_full and is_own


def _fellow_outcomes(metric: Column, inputs: Sequence[Column], close: list[Column]) -> Iterator[tuple[Column, str]]:
    """What is measured along with the metric is not known before it."""
    own = [column for column in inputs if column.is_joined == metric.is_joined]
    symbols = [one for one in close if one in own and _is_symbol_like(one, metric)]
    kin = [one for one in symbols if len(symbols) > 1 or one.position > metric.position]
    twins = _twins(metric, own)
    kin += twins if 2 * len(twins) <= len(inputs) else []
    before = [one for one in own if one.position < metric.position and one not in kin]
    after = [one for one in own if one.position > metric.position and one not in kin]
    settings_end = len(before) > 1 and all(map(_is_set, before)) and not any(map(_is_set, after))
    if settings_end or set(symbols) & set(kin):
        why = f"it stands after {metric.name}, " + (
            "and the settings stand before" if settings_end else "as results do"
        )
        yield from ((column, why) for column in after if not _is_set(column))
    yield from ((column, f"it is headed like {metric.name}") for column in kin)
    yield from ((column, "it tells good from bad") for column in inputs if is_judgement(column))
    if metric.is_joined:
        yield from ((column, f"it comes in one file with {metric.name}") for column in own)


def _is_symbol_like(column: Column, metric: Column) -> bool:
    """As Rz is like Ra, and Fx like Fy."""
    return bool(re.fullmatch(r"([A-Z])[a-z] \1[a-z]", f"{column.name} {metric.name}"))


def _twins(metric: Column, columns: Sequence[Column]) -> list[Column]:
    """Headed like it but for a number. A symbol or a tag, such as `T2` or `TIC 101`, says too little."""
    words = re.findall(r"[^\W\d_]{3,}", re.sub(r"[(\[].*", "", metric.stem))
    is_named = any(len(word) > 3 or not word.isupper() for word in words)
    return [column for column in columns if is_named and column.stem == metric.stem]


def _possible_outcomes(metric: Column, inputs: Sequence[Column], close: list[Column]) -> Iterator[tuple[Column, str]]:
    """The data can't tell these from causes."""
    alike = Counter(column.stem for column in inputs)
    for column in (one for one in close if alike[one.stem] < FEWEST_ALIKE and one.is_joined == metric.is_joined):
        is_like = set(column.words) & set(metric.words) or _is_symbol_like(column, metric)
        if is_like or column.position >= metric.position - 1:
            yield column, f"it moves with {metric.name}"
    yield from ((column, f"it is headed like {metric.name}") for column in _twins(metric, inputs))


def _cuts(metric: Column, inputs: Sequence[Column], table: pd.DataFrame) -> Iterator[tuple[Column, str]]:
    """Labels, or gaps, that follow from limits on the metric. Sorted by it, they change only at those limits."""
    if metric.kind != "number" or metric.distinct < FEWEST_CASES:
        return
    ranked = _by_metric(metric, table)
    for column in inputs:
        cells, is_label = ranked[column.name], column.may_be_label and column.distinct <= FEW_CODES
        for codes in [cells.isna().to_numpy(np.intp), *[pd.factorize(cells)[0] + 1] * is_label]:
            counts = np.sort(np.bincount(codes))[::-1]
            if (rare := counts[1:].sum()) >= FEWEST_OF_A_LEVEL:
                limits = 2 * (np.count_nonzero(counts) - 1)
                if np.count_nonzero(np.diff(codes)) <= min(limits + rare / 10, rare / 2):
                    yield column, f"limits on {metric.name} decide what it holds"


def _deviations(metric: Column, readings: list[Column], table: pd.DataFrame) -> list[Column]:
    """Those that the metric fixes, though they don't fix it, as its distance from the nominal value does not."""
    if not readings or metric.distinct < FEWEST_CASES:
        return []
    ranked = _by_metric(metric, table)
    cells = {one: ranked[one.name].dropna().rank() for one in readings}
    return [one for one, ranks in cells.items() if (ranks.diff() ** 2).mean() < 0.02 * ranks.var()]


def _operands(metric: Column, readings: list[Column], table: pd.DataFrame) -> Iterator[tuple[Column, Column]]:
    """Two of which the metric is the ratio, share, product, sum or difference. The likelier outcome comes first."""
    nearest = sorted(readings, key=lambda one: abs(one.position - metric.position))[:MOST_OPERANDS]
    cells = {one: table[one.name].iloc[:: len(table) // JUDGED_ROWS + 1].to_numpy() for one in (metric, *nearest)}
    for one, other in permutations(nearest, 2):
        a, b, y = cells[one], cells[other], cells[metric]
        with np.errstate(all="ignore"):
            for x in (a / b, a / (a + b), a * b, a + b, a - b):
                if (known := np.isfinite(x)).sum() >= FEWEST_CASES and _is_exact(x[known], y[known]):
                    pair = sorted((one, other), key=lambda c: (len(set(c.words) & set(metric.words)), c.position))
                    yield pair[1], pair[0]


def _is_exact(x: Any, y: Any) -> bool:
    """But for rounding, a factor and an offset. One wild row would make any two agree, so the ranks must too."""
    return bool(
        np.corrcoef(x, y)[0, 1] ** 2 > 0.9995 and pd.DataFrame({0: x, 1: y}).corr("spearman")[0].abs()[1] > 0.99
    )


def _leaks(metric: Column, inputs: Sequence[Column]) -> dict[Column, str]:
    found = {
        column: f"another statistic of {metric.name}"
        for column in inputs
        if _subject(metric) and column.words != metric.words and _subject(column) == _subject(metric)
    }
    for column in fellow_flags(metric, inputs):
        found[column] = f"it and {metric.name} are flags of one outcome"
    for column, level in _level_flags(metric, inputs):
        found[column] = f"it flags the rows where {metric.name} is {level}"
    return found


def _subject(column: Column) -> list[str]:
    return [word for word in column.words if word not in STATISTICS]


def _giveaways(metric: Column, inputs: Sequence[Column], table: pd.DataFrame) -> Iterator[tuple[Column, str]]:
    levels = tuple(metric.filled.unique()) if metric.values.dtype == "category" or metric.is_flag else ()
    rows = Rows(table, Metric(metric.name, metric.unit, levels=levels), np.arange(len(table)))
    named = {column.name: column for column in inputs}
    for name in telling_gaps(rows, named):
        yield named[name], f"whether it is filled in tells {metric.name}"
    for name, share in giveaways(rows, named).items():
        yield named[name], f"alone it fixes {min(share, 1):.0%} of the variation in {metric.name}"


def fellow_flags(metric: Column, inputs: Sequence[Column]) -> list[Column]:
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
