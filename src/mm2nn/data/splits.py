"""Splits of rows into training and test rows. Rows of one group never straddle a split."""

from dataclasses import dataclass

import numpy as np

from mm2nn.ir.columns import Indices, Numbers


@dataclass(frozen=True, eq=False)
class Split:
    """The training and test rows of one fold."""

    train: Indices
    test: Indices


def shuffled_folds(
    groups: Indices, count: int, random: np.random.Generator, strata: Indices | None = None
) -> list[Split]:
    """Groups dealt at random into folds. Dealing stratum by stratum spreads a rare one over all folds."""
    _, first, group = np.unique(groups, return_index=True, return_inverse=True)
    deck = random.permutation(len(first))
    if strata is not None:
        deck = deck[np.argsort(strata[first][deck], kind="stable")]
    return _folds((np.argsort(deck) % count)[group])


def blocks(groups: Indices, count: int, strata: Indices | None = None, stretches: int = 1) -> list[Split]:
    """Folds of so many `stretches` of neighbouring rows, dealt in turns, and cut within each stratum."""
    order = np.arange(len(groups))
    if strata is not None:
        _, stratum, sizes = np.unique(strata, return_inverse=True, return_counts=True)
        turns = np.argsort(np.argsort(stratum, kind="stable")) - (np.cumsum(sizes) - sizes)[stratum]
        order = turns * len(groups) // sizes[stratum]
    return _folds((_progress(groups, order) * count * stretches).astype(np.intp) % count)


def interleaved_folds(groups: Indices, count: int) -> list[Split]:
    """Folds that take the groups, numbered from 0, in turns."""
    return _folds(groups % count)


def later(groups: Indices, order: Indices, shares: tuple[float, ...]) -> list[Split]:
    """For each share: train on that much of the earliest rows, and test on those up to the next share."""
    ranks = np.sort(order)
    starts = sorted({max(ranks[int(share * len(ranks))], ranks[0] + 1) for share in shares})
    progress = _progress(groups, order)
    splits = []
    for start, end in zip(starts, [*starts[1:], ranks[-1] + 1], strict=True):
        early = order < start
        late_unit = progress > min(early.mean(), progress.max() - 1e-12)
        splits.append(Split(np.flatnonzero(early & ~late_unit), np.flatnonzero(~early & late_unit & (order < end))))
    return [split for split in splits if len(split.train) and len(split.test)]


def _progress(groups: Indices, order: Indices) -> Numbers:
    """For each row, the share of rows before the middle of its group, were the groups to run one after another."""
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    sequence = np.argsort(np.bincount(group, order) / sizes, kind="stable")
    middles = np.empty(len(sizes))
    middles[sequence] = np.cumsum(sizes[sequence]) - sizes[sequence] / 2
    return middles[group] / len(groups)


def _folds(fold: Indices) -> list[Split]:
    return [Split(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in np.unique(fold)]
