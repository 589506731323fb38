"""The rows of a log in the order of their times, as one recording or as several."""

from itertools import pairwise

import numpy as np

from mm2nn.ir.columns import Indices, Numbers
from mm2nn.signals.resampling import interval

MOST_RESTARTS = 0.1  # of the rows; with more, they are merely out of order
LIKE_RATE = 1.5


def order_log(seconds: Numbers, files: Indices, batches: Indices | None = None) -> list[Indices]:
    """The rows of each recording, sorted by time. A row with no time is in none.

    Files that follow each other are one recording. Batches, files that overlap in time, and runs whose clock starts
    again are each a recording of their own.
    """
    rows = np.flatnonzero(~np.isnan(seconds))
    if batches is not None:
        pieces = _by_key(rows, batches)
    else:
        pieces = [run for file in _by_key(rows, files) for run in _split_at_restarts(file, seconds)]
    pieces = [piece[np.argsort(seconds[piece], kind="stable")] for piece in pieces]
    in_turn = sorted(pieces, key=lambda piece: float(seconds[piece[0]]))
    if any(seconds[one[-1]] > seconds[other[0]] for one, other in pairwise(in_turn)):
        return pieces
    return in_turn if batches is not None or not pieces else [np.concatenate(in_turn)]


def _by_key(rows: Indices, keys: Indices) -> list[Indices]:
    rows = rows[np.argsort(keys[rows], kind="stable")]
    groups = np.split(rows, np.flatnonzero(np.diff(keys[rows])) + 1) if len(rows) else []
    return sorted(groups, key=lambda group: int(group[0]))


def _split_at_restarts(rows: Indices, seconds: Numbers) -> list[Indices]:
    """Lab values that were appended to a log go back in time too, but are far sparser."""
    times, step = seconds[rows], interval(seconds[rows])
    falls = np.flatnonzero(np.diff(times) < 0) + 1
    runs = np.split(rows, falls[(times[falls] <= times[0] + step) & (times[falls - 1] > times[0] + 5 * step)])
    steps = [interval(seconds[run]) for run in runs if len(run) > 1] or [0]
    return runs if len(falls) <= MOST_RESTARTS * len(rows) and max(steps) <= LIKE_RATE * min(steps) else [rows]
