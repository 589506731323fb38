"""The normal behaviour in one operating mode, and the statistics that measure each sample's distance from it."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from mm2nn.analyses.anomalies.runtime.shift import MARKS, shift_of
from mm2nn.ir.columns import Mask, Numbers
from mm2nn.ir.stateful import accumulate
from mm2nn.signals.deviates import normal_square

SMOOTHING = {"past": 0.2, "level": 0.2, "joint": 0.3, "scatter": 0.1}  # the weight of the latest sample in an EWMA
FARTHEST, MOST_SQUARE = 30.0, 200.0  # in standard deviations, so that the averages soon forget a wild reading
SEEN = 3.0  # standard deviations
WANDERING = 4.0  # degrees of freedom. With no more, a signal has not shown where it settles.


class Check(IntEnum):
    """The statistics. Each has a limit of its own."""

    LEVEL = 0  # a signal's EWMA
    RELATION = 1  # that of what the other signals do not explain of it (Hawkins' regression adjustment)
    SCATTER = 2  # the variance of its innovations, which are the errors of a vector autoregression
    JOINT = 3  # Hotelling's T² of all innovations, with their full covariance
    SHIFT = 4  # how far its level has moved of late, less what the others' moves explain
    FROZEN = 5  # how long it has not changed
    RANGE = 6  # how far a single reading, or the level, lies out. These two have the limit 1.


def smooth(values: Numbers, name: str, before: Numbers) -> Numbers:
    """The exponentially weighted moving average down each column."""
    return accumulate(SMOOTHING[name] * values, np.full(values.shape[1], 1 - SMOOTHING[name]), before)


def first_state(first: Numbers, before: Numbers | None = None) -> Numbers:
    """Rows for the last sample, the four averages, the samples since a change and so far, and the marks of a shift.

    Of the state `before` a gap, only the samples since a change carry over.
    """
    none, still = np.zeros(len(first)), -1 if before is None else np.where(before[0] == first, before[5], -1)
    averages = first.clip(-FARTHEST, FARTHEST), none, none + 1, none + 1
    return np.array([first, *averages, none + still, none, *[none] * MARKS])


def shifts(level: Numbers, state: Numbers, stride: int) -> tuple[Numbers, Numbers]:
    """As `shift_of`. The level starts from the centre, and its way from there is no shift."""
    age = int(state[6, 0])
    weight = 1 - (1 - SMOOTHING["level"]) ** (age + np.arange(1, len(level) + 1)).clip(max=200)
    return shift_of(level / weight[:, None], age, state[7:], stride)


def history(scaled: Numbers, state: Numbers) -> Numbers:
    """What the autoregression reads: the sample before, the average of the earlier ones, and a constant."""
    past = np.ones((len(scaled), 2 * scaled.shape[1] + 1), order="F")
    before, earlier = np.split(past[:, :-1], 2, axis=1)
    before[0], before[1:] = state[0], scaled[:-1]
    earlier[:] = smooth(before.clip(-FARTHEST, FARTHEST, out=before), "past", state[1])
    return past


def _times(values: Numbers, matrix: Numbers) -> Numbers:
    """The product, with each signal's samples side by side in memory, as the filters leave them."""
    return np.asarray((matrix.T @ values.T).T)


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
    stride: int  # samples between the earlier levels from which a shift is measured
    shifting: Numbers  # from the shifts to their residuals, each in the size that 99% of its own keep within
    frozen_after: Numbers  # samples
    reach: Numbers  # of a single reading
    bounds: Numbers  # of the level, however little the log says of it
    usual: Numbers  # the ends of each signal's usual range, in its own unit

    @property
    def wanders(self) -> Mask:
        return np.asarray(self.freedom[0] <= WANDERING)

    def doubt(self, level: Numbers) -> Numbers:
        """What widens the relations' spreads: they are extrapolated as far as the wandering signals have gone.

        Any two that drift seem related, so between such signals a relation counts for little beyond what was seen.
        """
        if not self.wanders.any():
            return np.ones((1, len(self.centre)))
        squares = (level[:, self.wanders] / self.spreads[0, self.wanders]) ** 2
        beyond, variances = (squares - SEEN**2).clip(min=0), 1 + squares.sum(axis=1, keepdims=True) / self.freedom[1]
        variances[:, self.wanders] += (beyond.sum(axis=1, keepdims=True) - beyond) / WANDERING
        return np.asarray(np.sqrt(variances))

    def scaled(self, values: Numbers) -> Numbers:
        return np.asarray((values - self.centre) / self.scale)

    def track(self, values: Numbers, state: Numbers) -> tuple[Numbers, Numbers]:
        """Checks × samples × signals, signed where the side tells something; and the state after them."""
        read, signals = np.asfortranarray(self.scaled(values)), len(self.centre)
        parts = np.empty((len(Check), signals, len(values))).transpose(0, 2, 1)
        scaled, past, changed = read.clip(-FARTHEST, FARTHEST), history(read, state), read != state[0]
        changed[1:] = read[1:] != read[:-1]
        innovations = scaled - _times(past, self.weights)
        innovations[:, self.is_held] *= changed[:, self.is_held]
        innovations[:1] *= state[6] > 0
        squares = (_times(innovations, self.whitening) ** 2).clip(max=MOST_SQUARE)
        parts[Check.SCATTER] = smooth(squares, "scatter", state[3])
        parts[Check.JOINT] = smooth(squares, "joint", state[4])
        level = smooth(scaled, "level", state[2])
        residual = _times(level, self.relations) / self.doubt(level)
        for check, own in ((Check.LEVEL, level), (Check.RELATION, residual)):
            np.copysign(normal_square(own / self.spreads[check], self.freedom[check]), own, out=parts[check])
        shift, marks = shifts(level, state, self.stride)
        moved, off = _times(shift, self.shifting), _times(level, self.shifting) ** 2
        off[:, self.wanders] = MOST_SQUARE  # only a steady signal has a usual level, and its return there is no fault
        np.copysign(np.minimum(moved**2, off).clip(max=MOST_SQUARE), moved, out=parts[Check.SHIFT])
        turn = np.arange(len(values))[:, None]
        still = turn - np.maximum.accumulate(np.where(changed, turn, -1 - state[5]))
        np.divide(still, self.frozen_after, out=parts[Check.FROZEN])
        (read / self.reach).clip(-FARTHEST, FARTHEST, out=parts[Check.RANGE])
        far = level / self.bounds
        np.copyto(parts[Check.RANGE], far, where=np.abs(far) > np.abs(parts[Check.RANGE]))
        averages = past[-1, signals:-1], level[-1], parts[Check.SCATTER, -1], parts[Check.JOINT, -1]
        return parts, np.array([read[-1], *averages, still[-1], state[6] + len(values), *marks])


def statistics_of(parts: Numbers) -> Numbers:
    """Samples × checks, from what `Mode.track` gives."""
    found = np.maximum(parts.max(axis=2), -parts.min(axis=2))
    found[Check.JOINT] = parts[Check.JOINT].sum(axis=1)
    return np.asarray(found.T)
