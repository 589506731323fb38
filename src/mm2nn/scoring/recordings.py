"""A data set as the unbroken recordings that it holds."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np

from mm2nn.data import Dataset
from mm2nn.data.times import Times
from mm2nn.ir.columns import from_table
from mm2nn.scoring.watcher import Samples
from mm2nn.signals.resampling import runs_backwards


def recordings(dataset: Dataset, rows: slice = slice(None)) -> Iterator[Samples]:
    """Each ends with its file, or where rows were left out. One that runs backwards in time is turned round."""
    assert dataset.times
    times, (start, stop, _) = dataset.times, rows.indices(len(dataset.table))
    ends = np.diff(dataset.origin["file"].cat.codes.to_numpy()[start:stop]) != 0
    if any("`where`" in reason for reason in dataset.left_out):
        ends |= np.diff(dataset.origin["row"].to_numpy()[start:stop]) > 1
    for first, last in pairwise([start, *(np.flatnonzero(ends) + start + 1).tolist(), stop]):
        order = range(first, last)[:: -1 if runs_backwards(times.seconds[first:last]) else 1]
        taken = slice(order.start, order.stop if order.stop >= 0 else None, order.step)
        if order:
            yield Samples(from_table(dataset.table.iloc[taken]), times.seconds[taken], partial(_written, times, order))


def _written(times: Times, order: range, row: int) -> str:
    return times.written(order[row])
