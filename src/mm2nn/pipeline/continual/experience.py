"""What stays of a task's rows: a few to replay, and others, of other runs or groups, to score on."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mm2nn.data.splits import Split
from mm2nn.ir.columns import Indices, Numbers
from mm2nn.learning.rows import Rows

HELD_SHARE, MOST_HELD = 0.25, 2_000
REPLAY_SHARE, FEWEST_REPLAYED, MOST_REPLAYED = 0.25, 40, 500
WINDOW = "raw window"  # the column of arrays that a convolutional network reads; no variable can have this name
MOST_VALUES = 4_000_000  # in the raw windows of a buffer, and in those that are held out
COINCIDENCE = 0.01  # the chance below which rows that are alike count as the same


@dataclass(frozen=True, eq=False)
class Experience:
    """One earlier task: its replay buffer, its test rows, and hashes of the rows that were learned."""

    name: str
    rows: int  # that were learned from
    spread: float  # the standard deviation of a number
    buffer: pd.DataFrame
    shares: Numbers  # of the task, for which each row of the buffer stands
    held: pd.DataFrame
    held_groups: Indices
    prints: NDArray[np.uint64]  # of all its rows, by which they are known if they come again

    @classmethod
    def of(cls, name: str, rows: Rows, split: Split, random: np.random.Generator) -> "Experience":
        learned, held = rows.take(split.train), rows.take(split.test).sample(_room(rows, MOST_HELD), random)
        chosen, shares = _buffered(learned, random)
        buffer, spread = learned.table.iloc[chosen], float(rows.targets.std())
        return cls(name, len(learned), spread, buffer, shares, held.table, held.groups, fingerprints(rows.table))


def split_off_test_rows(rows: Rows, random: np.random.Generator) -> Split:
    """A quarter of the groups of each class, the latest if there is an order. A class's only group is learned from."""
    _, group, sizes = np.unique(rows.groups, return_inverse=True, return_counts=True)
    rarest = np.zeros(len(sizes), np.intp)
    if (classes := rows.classes) is not None:
        for level in np.argsort(-np.bincount(classes), kind="stable"):
            rarest[group[classes == level]] = level
    deck = random.permutation(len(sizes)) if rows.order is None else np.argsort(-np.bincount(group, rows.order) / sizes)
    held = np.zeros(len(sizes), bool)
    for level in np.unique(rarest):
        own = deck[rarest[deck] == level]
        held[own[: max(round(HELD_SHARE * len(own)), int(len(own) > 1))]] = True
    return Split(np.flatnonzero(~held[group]), np.flatnonzero(held[group]))


def fingerprints(table: pd.DataFrame) -> NDArray[np.uint64]:
    """A hash of each row. A window is known by its features."""
    return np.asarray(pd.util.hash_pandas_object(table.drop(columns=WINDOW, errors="ignore"), index=False), np.uint64)


def count_repeats(prints: NDArray[np.uint64], earlier: NDArray[np.uint64]) -> int:
    """The rows that are among the earlier ones; 0 if chance explains that, both row by row and three in a row.

    Coarse readings recur. A new row matches by chance as often as an earlier row matches another (Good and Turing).
    """
    from scipy.stats import binom

    def in_threes(rows: NDArray[np.uint64]) -> NDArray[np.uint64]:
        return fingerprints(pd.DataFrame({"first": rows[:-2], "second": rows[1:-1], "third": rows[2:]}))

    for own, theirs in ((prints, earlier), (in_threes(prints), in_threes(earlier))):
        chance = pd.Series(theirs).duplicated(keep=False).sum() / max(len(theirs), 1)
        if binom.sf(np.isin(own, theirs).sum() - 1, len(own), chance) < COINCIDENCE:
            return int(np.isin(prints, earlier).sum())
    return 0


def _room(rows: Rows, most: int) -> int:
    size = rows.table[WINDOW].iloc[0].size if WINDOW in rows.table else 1
    return int(np.clip(MOST_VALUES // size, FEWEST_REPLAYED, most))


def _buffered(rows: Rows, random: np.random.Generator) -> tuple[Indices, Numbers]:
    """Classes take turns, so that a rare one is not left out."""
    classes = np.zeros(len(rows), np.intp) if rows.classes is None else rows.classes
    deck = random.permutation(len(rows))
    turns = pd.Series(deck).groupby(classes[deck]).cumcount().to_numpy()
    count = int(np.clip(REPLAY_SHARE * len(rows), FEWEST_REPLAYED, _room(rows, MOST_REPLAYED)))
    chosen = np.sort(deck[np.argsort(turns, kind="stable")[:count]])
    kept = classes[chosen]
    return chosen, np.bincount(classes)[kept] / np.bincount(kept)[kept] / len(rows)
