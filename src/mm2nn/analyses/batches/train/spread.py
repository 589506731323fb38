"""The spread of a peer group, moderated by that of the other groups after Smyth (2004)."""

from typing import NamedTuple

import numpy as np
from scipy.special import digamma, polygamma

from mm2nn.ir.columns import Array, Numbers

MOST_FREEDOM = 60  # a longer history makes a scale surer, but real tails no shorter than those of this Student's t
LEAST_BORROWED = 6  # degrees of freedom: the ratios among a sensor's spreads hold even in a product that is unlike


class Spread(NamedTuple):
    """Sums of squares and their degrees of freedom. The last axis has the columns of one sensor."""

    squares: Numbers
    freedom: Numbers

    @property
    def variance(self) -> Numbers:
        return np.asarray(self.squares / np.where(self.freedom > 0, self.freedom, np.nan))

    def scale(self, peers: Array, floors: Numbers) -> Numbers:
        """Of a new value about the mean of so many."""
        return np.asarray(np.fmax(np.sqrt(self.variance * (1 + 1 / peers)), floors))


def moderated(own: Spread, others: Spread, floors: Numbers) -> Spread:
    """It borrows more, the more alike the two are.

    Where its own spreads are larger beyond chance, the borrowed ones are scaled up to them. They are scaled down only
    by what chance can't explain, since too small a scale raises false alarms.
    """
    if not (room := np.minimum(others.freedom, MOST_FREEDOM - own.freedom).clip(min=0)).any():
        return own
    ours, theirs = (np.fmax(one.variance, floors**2) for one in (own, others))
    is_telling = (ours != theirs) & (own.freedom > 0) & (others.freedom > 0)
    half = own.freedom.max(axis=-1, keepdims=True).clip(min=1) / 2
    logs, chance = np.log(ours / theirs) - digamma(half) + np.log(half), np.sqrt(polygamma(1, half))
    shift, unlikeness = (np.nan_to_num(one.mean(axis=-1, keepdims=True, where=is_telling)) for one in (logs, logs**2))
    least = (is_telling.sum(axis=-1, keepdims=True) - 1).clip(0, LEAST_BORROWED)
    borrowed = np.minimum(least + 2 / (unlikeness - chance**2).clip(min=1e-9), room)
    ratio = np.exp(np.where(shift > 2 * chance, shift, (shift + chance).clip(max=0)))
    return Spread(own.squares + borrowed * ratio * theirs, own.freedom + borrowed)
