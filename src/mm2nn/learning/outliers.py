"""Gross outliers: a few readings far beyond all others, as error codes and slipped decimal points are."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mm2nn.data.cells.error_codes import error_codes
from mm2nn.ir.columns import Indices, Mask, Numbers
from mm2nn.learning.forest import ExtraTrees
from mm2nn.learning.preparation import Preparation
from mm2nn.learning.rows import Rows

FEWEST_ROWS = 8
# How far off they lie, in ranges of the other values, and the share of the rows that they may be.
OF_AN_INPUT, OF_THE_METRIC, PERHAPS_REAL = (3.0, 0.1), (8.0, 0.01), (1.5, 0.03)
MOST_CODES = 0.3  # of the rows; also for a sensor that sticks at one value
BEYOND_DECLARED = 0.5  # of the declared range
RESPONSE, LEAST_RESPONSE = 4.0, 0.5  # standard errors; standard deviations
JUDGED_READINGS = 50_000
FORESEEN, JUDGED_ROWS, TREES = 0.15, 2_000, 20


@dataclass(frozen=True, eq=False)
class Outliers:
    """The rows in which one variable lies beyond `limit`."""

    name: str
    side: int  # 1 above the others, -1 below
    limit: float
    rows: Indices
    is_code: bool
    may_be_real: bool = False  # such rows would spoil training, but are a fair test


def find_outliers(rows: Rows, inputs: Iterable[str], ranges: Mapping[str, tuple[float, float]]) -> tuple[Outliers, ...]:
    """A far value is real, and no outlier, if the metric answers to it or the inputs foresee it."""
    table, metric, inputs = rows.table, rows.metric.name, list(inputs)
    numbers = [name for name in inputs if table[name].dtype == np.float64]
    far: list[Outliers] = []
    for name in numbers:
        values = table[name].to_numpy()
        own = {one.side: one for one in far_values(name, values, *OF_AN_INPUT, stuck=MOST_CODES)}
        for one in _impossible(name, values, ranges[name]) if name in ranges else ():
            is_more = one.side not in own or len(one.rows) > len(own[one.side].rows)
            own[one.side] = one if is_more else replace(own[one.side], is_code=own[one.side].is_code or one.is_code)
        far += own.values()
    found: list[Outliers] = []
    if not rows.metric.levels:
        values = table[metric].to_numpy()
        is_mostly_zero = np.median(values) == values.min()
        for gap, share in (OF_THE_METRIC, PERHAPS_REAL):
            rest = np.where(outlier_mask(found, len(rows)), np.nan, values)
            for one in far_values(metric, rest, gap, 0 if is_mostly_zero else share):
                if one.is_code or not _is_foreseen(rows, inputs, one.rows):
                    found.append(replace(one, may_be_real=not one.is_code and (gap, share) == PERHAPS_REAL))
    sound, targets = ~outlier_mask(found, len(rows)), rows.targets
    return (*found, *(one for one in far if one.is_code or not responds(targets, sound, one.rows)))


def ordinary_range(values: Numbers, declared: tuple[float, float] | None) -> tuple[float, float]:
    """The least and the greatest of a signal's readings, apart from the gross outliers."""
    sample = values[:: len(values) // JUDGED_READINGS + 1]
    far = [
        *far_values("", sample, *OF_AN_INPUT, stuck=MOST_CODES),
        *(_impossible("", sample, declared) if declared else ()),
    ]
    if not len(sample := sample[~outlier_mask(far, len(sample)) & ~np.isnan(sample)]):
        return 0.0, 0.0
    near = values[np.abs(values - sample.mean()) <= PERHAPS_REAL[0] * np.ptp(sample) + 1e-9 * abs(sample[0])]
    return float(near.min()), float(near.max())


def without_outliers(rows: Rows, outliers: Sequence[Outliers]) -> Rows:
    """An outlier among the inputs becomes a gap, and a row whose metric is one is dropped."""
    if not outliers:
        return rows
    names, metric = {one.name for one in outliers}, rows.metric.name
    masks = {name: outlier_mask([one for one in outliers if one.name == name], len(rows)) for name in names}
    rows = replace(rows, table=rows.table.assign(**{name: rows.table[name].mask(masks[name]) for name in names}))
    return rows.take(np.flatnonzero(~masks[metric])) if metric in masks else rows


def outlier_mask(outliers: Iterable[Outliers], rows: int) -> Mask:
    """True in each row that holds one of the outliers."""
    mask = np.zeros(rows, bool)
    for one in outliers:
        mask[one.rows] = True
    return mask


def round_between(low: float, high: float) -> float:
    """The number with the fewest digits near the middle of two others."""
    rounded = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, 13))
    return next((value for value in rounded if low < value < high), (low + high) / 2)


def far_values(name: str, values: Numbers, gap: float, share: float, stuck: float = 0) -> Iterator[Outliers]:
    known = np.sort(values[~np.isnan(values)])
    if len(known) < FEWEST_ROWS or known[0] == known[-1]:
        return
    few, most = (max(int(one * len(known)), int(one > 0)) for one in (share, MOST_CODES))
    if np.diff(known).max() <= gap * (known[-most - 1] - known[most]):  # the bulk is at least that wide
        return
    distinct, counts = np.unique(known, return_counts=True)
    jumps = {side: _jumps(side * distinct[::side], counts[::side], most) for side in (1, -1)}
    for side in (1, -1):
        ranked = side * known[::side]
        for beyond in jumps[side]:
            last, first = ranked[-beyond - 1], ranked[-beyond]
            # The other end may have outliers too, which must not pass for the spread.
            bulk = ranked[max((one for one in jumps[-side] if _stands_off(-ranked[::-1], one)), default=0) : -beyond]
            width = last - bulk[0]
            if width <= 0 or first - last <= gap * width:
                continue
            is_code = bool(np.isin(side * ranked[-beyond:], error_codes(known)).all())
            is_few = beyond <= few or (first == ranked[-1] and beyond <= stuck * len(known))
            if is_code or (is_few and len(np.unique(bulk)) > 2):
                limit = side * round_between(last + width, last + 2 * width)
                yield Outliers(name, side, limit, np.flatnonzero(side * values >= side * limit), is_code)
                break


def _impossible(name: str, values: Numbers, declared: tuple[float, float]) -> Iterator[Outliers]:
    """Well outside the declared range. If they are all one value, that is a dead sensor, whatever the metric does."""
    reach, most = BEYOND_DECLARED * (declared[1] - declared[0]), MOST_CODES * np.count_nonzero(~np.isnan(values))
    for side, limit in ((-1, declared[0] - reach), (1, declared[1] + reach)):
        rows = np.flatnonzero(side * values >= side * limit)
        if reach and 0 < len(rows) <= most:
            yield Outliers(name, side, limit, rows, is_code=len(rows) > 1 and not np.ptp(values[rows]))


def _jumps(distinct: Numbers, counts: Indices, most: int) -> list[int]:
    """How many values lie above each gap that is wider than all from the median up to it; the innermost first."""
    above = counts.sum() - np.cumsum(counts)[:-1]
    median = distinct[np.searchsorted(np.cumsum(counts), counts.sum() / 2)]
    return [*above[(above <= most) & (np.diff(distinct) > distinct[:-1] - median)].tolist()]


def _stands_off(ranked: Numbers, beyond: int) -> bool:
    last = ranked[-beyond - 1]
    return bool(ranked[-beyond] - last > PERHAPS_REAL[0] * (last - ranked[int(MOST_CODES * len(ranked))]) > 0)


def responds(targets: Numbers, sound: Mask, far: Indices) -> bool:
    own, others = targets[far[sound[far]]], targets[np.setdiff1d(np.flatnonzero(sound), far)]
    if not len(own):
        return False
    return bool(
        (
            np.abs(own.mean(axis=0) - others.mean(axis=0))
            > others.std(axis=0) * max(RESPONSE / len(own) ** 0.5, LEAST_RESPONSE)
        ).any()
    )


def _is_foreseen(rows: Rows, inputs: Sequence[str], far: Indices) -> bool:
    """Whether the far rows are the extremes of an input, or trees that know half of them pick out the other half."""
    ranks = rows.table[list(inputs)].select_dtypes("number").rank(pct=True).to_numpy()[far]
    if (np.abs(ranks - 0.5) >= 0.5 - (len(far) + 0.5) / len(rows)).all(axis=0).any():
        return True
    if len(far) < 2 or not inputs:
        return False
    others = np.setdiff1d(np.arange(0, len(rows), len(rows) // JUDGED_ROWS + 1), far)
    table = rows.table.iloc[np.append(far := far[: JUDGED_ROWS // 50], others)]
    preparation, places = Preparation.learn(table, inputs), np.arange(len(table))
    x, is_far = preparation.matrix(table, preparation.features()), (places < len(far))[:, None].astype(np.float64)
    halves = (places % 2 == half for half in (0, 1))
    chances = [ExtraTrees(x[own], is_far[own], TREES, 0)(x[~own & (places < len(far))]) for own in halves]
    return bool(np.concatenate(chances).mean() > FORESEEN)
