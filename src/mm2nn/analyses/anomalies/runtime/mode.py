"""The normal behaviour in one operating mode, and the statistics that measure each sample's distance from it."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from mm2nn.ir.columns import Mask, Numbers
from mm2nn.ir.stateful import accumulate
from mm2nn.signals.deviates import as_normal

SMOOTHING = {"past": 0.2, "level": 0.2, "joint": 0.3, "scatter": 0.1}  # the weight of the latest sample in an EWMA


class Check(IntEnum):
    """The statistics. Each has a limit of its own."""

    LEVEL = 0  # a signal's EWMA
    RELATION = 1  # that of what the other signals do not explain of it (Hawkins' regression adjustment)
    SCATTER = 2  # the variance of its innovations, which are the errors of a vector autoregression
    JOINT = 3  # Hotelling's T² of all innovations, with their full covariance
    FROZEN = 4  # how long it has not changed


def smooth(values: Numbers, name: str, before: Numbers) -> Numbers:
    """The exponentially weighted moving average down each column."""
    return accumulate(SMOOTHING[name] * values, np.full(values.shape[1], 1 - SMOOTHING[name]), before)


def first_state(first: Numbers) -> Numbers:
    """Rows for the last sample, the four averages, and the samples since a change."""
    return np.array([first, first, 0 * first, 0 * first + 1, 0 * first + 1, 0 * first - 1])


def history(scaled: Numbers, state: Numbers) -> Numbers:
    """What the autoregression reads: the sample before, the average of the earlier ones, and a constant."""
    before = np.vstack([state[0], scaled[:-1]])
    return np.hstack([before, smooth(before, "past", state[1]), np.ones((len(scaled), 1))])


@dataclass(frozen=True, eq=False)
class Mode:
    """All but `centre` and `scale` is in standard deviations."""

    centre: Numbers
    scale: Numbers
    weights: Numbers  # of the autoregression
    is_held: Mask  # a signal that keeps its value between readings has an innovation only when it changes
    whitening: Numbers  # symmetric, so that each whitened innovation still stands for its signal
    relations: Numbers  # from the levels to their residuals
    spreads: Numbers  # of the levels, and of those residuals
    freedom: Numbers  # likewise. A signal that wanders slowly has shown little of its range.
    frozen_after: Numbers  # samples

    def scaled(self, values: Numbers) -> Numbers:
        return np.asarray((values - self.centre) / self.scale)

    def track(self, values: Numbers, state: Numbers) -> tuple[Numbers, Numbers]:
        """Checks × samples × signals, signed where the side tells something; and the state after them."""
        scaled, signals = self.scaled(values), len(self.centre)
        past = history(scaled, state)
        changed, turn = scaled != past[:, :signals], np.arange(len(values))[:, None]
        innovations = (scaled - past @ self.weights) * (changed | ~self.is_held)
        innovations[:1] *= state[5] >= 0  # a first sample has no past
        squares, level = (innovations @ self.whitening) ** 2, smooth(scaled, "level", state[2])
        scatter, joint = smooth(squares, "scatter", state[3]), smooth(squares, "joint", state[4])
        still = turn - np.maximum.accumulate(np.where(changed, turn, -1 - state[5]))
        deviates = as_normal(np.array([level, level @ self.relations]) / self.spreads[:, None], self.freedom[:, None])
        after = np.array([scaled[-1], past[-1, signals:-1], level[-1], scatter[-1], joint[-1], still[-1]])
        return np.array([*(deviates * np.abs(deviates)), scatter, joint, still / self.frozen_after]), after


def statistics_of(parts: Numbers) -> Numbers:
    """Samples × checks, from what `Mode.track` gives."""
    found = np.abs(parts).max(axis=2)
    found[Check.JOINT] = parts[Check.JOINT].sum(axis=1)
    return np.asarray(found.T)
