"""Inputs that almost reproduce the metric on their own, as a figure computed from it would."""

from collections.abc import Iterable

import numpy as np

from mm2nn.learning.rows import Rows

ALMOST_ALL = 0.95
FEWEST_ROWS, MOST_ROWS = 20, 20_000


def giveaways(rows: Rows, inputs: Iterable[str]) -> dict[str, float]:
    """With the share of the metric's variance that each fixes: rows next to each other in it agree in the metric."""
    random = np.random.default_rng(0)
    rows = rows.take(random.permutation(len(rows))[:MOST_ROWS])
    targets, shares = rows.targets, {}
    for name in inputs:
        values = rows.table[name].reset_index(drop=True)
        ranked = targets[values.dropna().sort_values(kind="stable").index]
        if len(ranked) >= max(FEWEST_ROWS, len(rows) / 2) and (spread := ranked.var(axis=0).sum()):
            shares[name] = float(1 - (np.diff(ranked, axis=0) ** 2).sum(axis=1).mean() / (2 * spread))
    return {name: share for name, share in shares.items() if share >= ALMOST_ALL}
