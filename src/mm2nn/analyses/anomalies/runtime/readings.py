"""Fills the gaps of a log's readings, and turns its counters into their rises."""

from collections.abc import Sequence

import numpy as np

from mm2nn.ir.columns import Numbers
from mm2nn.ir.stateful import hold


def as_judged(readings: Numbers, before: Numbers, counters: Sequence[int]) -> tuple[Numbers, Numbers]:
    """A reading holds until the next; with none so far it stays missing. Also the last readings, for the next call."""
    values = np.where(is_known := np.isfinite(readings), readings, np.nan)
    for place in np.flatnonzero(~is_known.all(axis=0)).tolist():
        values[:, place] = hold(values[:, place], before[place])
    last = values[-1].copy()
    for counter in counters:
        rises = np.diff(values[:, counter], prepend=before[counter])
        values[:, counter] = np.where(rises < 0, np.nan, rises)  # it was reset
    return values, last
