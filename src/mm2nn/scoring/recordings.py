"""A data set as the unbroken recordings that it holds."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from mm2nn.data import Dataset
from mm2nn.data.times import Times
from mm2nn.ir.columns import from_table
from mm2nn.scoring.watcher import Samples
from mm2nn.signals.resampling import oldest_first, split_recording


def recordings(dataset: Dataset, rows: slice = slice(None)) -> Iterator[Samples]:
    """Each ends with its file, or where rows were left out. One that runs backwards in time is turned round."""
    assert dataset.times
    times, origin, places = dataset.times, dataset.origin.iloc[rows], range(len(dataset.table))[rows]
    keys = [origin["file"].cat.codes.to_numpy()]
    if any("`where`" in reason for reason in dataset.left_out):
        keys.append(np.cumsum(origin["row"].diff().to_numpy() > 1))
    for part in split_recording(*keys):
        turn = oldest_first(seconds := times.seconds[rows][part])
        table = dataset.table.iloc[rows].iloc[part].iloc[turn]
        yield Samples(from_table(table), seconds[turn], partial(_written, times, places[part][turn]))


def _written(times: Times, order: range, row: int) -> str:
    return times.written(order[row])
