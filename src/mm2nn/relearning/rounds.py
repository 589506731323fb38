"""Which of the new rows each round of a trial is held on."""

import numpy as np
import pandas as pd

from mm2nn.comparing.uncertainty import FEWEST_ROWS
from mm2nn.data import Dataset
from mm2nn.ir.columns import Indices, Mask, Numbers
from mm2nn.results.summary import Summary

TESTED_SHARE, MOST_TESTED = 0.25, 2_000  # the latter of a table's rows
ROUNDS = 3  # each on the rows before those of the last


def plan_rounds(new: Dataset, summary: Summary, is_known: Mask, is_novel: Mask) -> list[Mask]:
    """For each round, the rows that its trial version must not learn: the last quarter, the last half, and so on.

    Rows of a new level may all come early or late, so the rounds then divide those.
    """
    step = min(TESTED_SHARE, MOST_TESTED / is_known.sum()) if summary.analysis.reads_table else TESTED_SHARE
    shares, when = step * np.arange(1, ROUNDS + 1), when_of(new)
    if not _is_by_class(new, summary) and len(novel := when[is_known & is_novel]) > FEWEST_ROWS:
        shares[1:] = [np.mean(when[is_known] >= cut) for cut in np.quantile(novel, np.arange(1, ROUNDS) / ROUNDS)]
    by_size = {int(rows.sum()): rows for rows in (_find_latest(new, summary, is_known, share) for share in shares)}
    rounds = np.logical_or.accumulate([by_size[size] for size in sorted(by_size)])
    return [rows for rows in rounds if rows.any() and not rows.all()]


def _is_ordered(new: Dataset) -> bool:
    return new.order is not None or bool(new.times and new.times.notation == "dates")


def _is_by_class(new: Dataset, summary: Summary) -> bool:
    return bool(summary.levels) and not (summary.analysis.reads_table and _is_ordered(new))


def when_of(new: Dataset) -> Numbers | Indices:
    """A number for each row, which is larger for a later one."""
    if new.order is not None:
        return new.order
    return new.times.seconds if new.times and _is_ordered(new) else np.arange(len(new.table))


def _find_latest(new: Dataset, summary: Summary, known: Mask, share: float) -> Mask:
    """That share of the rows, in whole groups or batches. With no time to go by, of each class."""
    count, when, of_rows = len(new.table), when_of(new), summary.analysis.reads_table
    by_class = _is_by_class(new, summary)
    classes = new.table[summary.metric].cat.codes.to_numpy() if by_class else np.zeros(count, np.intp)
    files = pd.factorize(new.origin["file"])[0]
    units = new.groups if new.groups is not None else files if summary.levels and not of_rows else None

    def last_rows(own: Mask) -> Mask:
        times = np.sort(when[own])
        return np.asarray(when >= times[-max(int(share * len(times) + 1e-6), 1)])

    tested = np.zeros(count, bool)
    for level in np.unique(classes[known]):
        own = known & (classes == level)
        if units is not None and len(starts := pd.Series(when[own]).groupby(units[own]).mean().sort_values()) > 1:
            tested |= np.isin(units, starts.index[-np.clip(round(share * len(starts)), 1, len(starts) - 1) :])
        elif new.groups is None:
            tested |= last_rows(own) & (classes == level)
    is_interleaved = tested.all() or not tested.any() or when[tested].min() < when[~tested].max()
    return last_rows(known) if of_rows and _is_ordered(new) and is_interleaved else tested
