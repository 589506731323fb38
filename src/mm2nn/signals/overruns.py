"""Tells a stroke that takes too long from one that a pause follows: in a pause the signal rests."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy

from mm2nn.ir.columns import Indices, Mask, Numbers
from mm2nn.signals.resampling import standardise
from mm2nn.signals.rest import AWAY, runs_of

POINTS = 100  # to a period
STRIDE_COSTS = np.array([0.002, 0, 0.002, 0.008])  # of moving on by 0 to 3 points, against a squared misfit
LATE, LEAST_FACTOR = 0.15, 1.1  # periods; times the usual time
TRIED = np.geomspace(0.8, 1.25, 11)  # times the pace that the ends of a stroke show, which noise moves
SHIFTS = np.linspace(-1.5, 1.5, 7)  # points, by which its beginning may be off
LONGER = 1.2  # than the busiest known shape
CLOSE, RECOGNISED = 0.95, 0.85  # correlations with a known shape: at an even pace, and at any


class Overrun(NamedTuple):
    """A stroke that took too long. All are in samples."""

    start: float
    duration: float
    since: float  # where its shape begins
    until: float


@dataclass(frozen=True, eq=False)
class Stopwatch:
    """Times strokes against those that were on time."""

    known: Numbers  # shapes
    phases: Numbers  # of their samples, in periods from the start of a cycle
    idle: float  # the level of rest, as a share of the way from a stroke's lowest value to its highest
    period: float  # samples

    def overruns(self, values: Numbers, starts: Numbers, is_plain: Mask) -> Iterator[Overrun]:
        """The starts are in samples. A slow stroke may have several or none, so they only show where to look."""
        step = self.period / POINTS
        begins = np.append((starts + self.phases[0] * self.period).clip(min=0), len(values) - 1)

        def read(since: float, until: float) -> Numbers:
            near = values[int(since) : int(until) + 2]
            return _smooth(np.interp(np.arange(since % 1, until - int(since), step), np.arange(len(near)), near))

        def first_period(at: int) -> Numbers:
            return np.resize(read(begins[at], begins[at] + self.period), POINTS)

        is_odd = np.zeros(len(starts), bool)
        for at in np.flatnonzero(~is_plain):
            is_odd[max(at - 1, 0) : at + 3] |= not self._is_usual(read(*begins[at : at + 2]))
        for first, last in runs_of(is_odd).tolist():
            cycles = np.array([first_period(at) for at in range(max(first - 1, 0), min(last + 1, len(starts)))])
            likeness = self._likeness(cycles)
            best, shape = np.unravel_index(likeness.argmax(), likeness.shape)
            stretch = read(begins[first], begins[last])
            shares = _shares(stretch, cycles[best] if likeness.max() > RECOGNISED else stretch)
            for start, duration, since, until in self._timed(shares, self._cycles[shape]):
                start, since, until = (begins[first] + point * step for point in (start, since, until))
                within = slice(*begins[:-1].searchsorted(np.array([since, until]) - LATE * self.period))
                if is_plain[within].sum() < 2:  # else two cycles have passed for one with two peaks
                    yield Overrun(start, duration * step, since, until)

    def _is_usual(self, stroke: Numbers) -> bool:
        """Whether it has a known shape, and then rests."""
        if len(stroke) < POINTS:
            return False
        likeness, busy = self._likeness(stroke[:POINTS]), self._is_busy(_shares(stroke, stroke[:POINTS])).sum()
        return bool(likeness.max() > CLOSE and busy < self._busy[likeness.argmax()] * (1 + LEAST_FACTOR) / 2 + 1)

    def _timed(self, shares: Numbers, cycle: Numbers) -> Iterator[Overrun]:
        """Follows the signal round the cycle, and times each turn. All is in points."""
        shares = shares.clip(0 if self.idle < AWAY else -np.inf, 1 if self.idle > 1 - AWAY else np.inf)  # it is off
        followed = np.flatnonzero(scipy.ndimage.maximum_filter1d(is_busy := self._is_busy(shares), 2 * POINTS))
        if not (len(followed) and self._is_busy(cycle).any()):
            return
        path, places = _follow(shares[followed], cycle), np.zeros(len(shares), np.intp)
        places[followed], lead = path, int(self._is_busy(cycle).argmax())
        turns = [own[is_busy[own]] for own in np.split(followed, np.flatnonzero(np.diff(path) < 0) + 1)]
        for turn, following in pairwise([*(own for own in turns if len(own) > 2), np.array([len(shares) + lead])]):
            stroke = shares[turn[0] : turn[-1] + 1]
            around = slice(max(turn[0] - lead, 0), turn[-1] + 1)
            likeness = (standardise(shares[around]) * standardise(cycle[places[around]])).mean()
            if likeness < RECOGNISED or _peaks(stroke) > _peaks(cycle) + 1:  # a jam
                continue
            factor, busy = self._pace(shares, turn[0], turn[-1]), self._is_busy(stroke).sum()
            if factor is None and busy < LONGER * self._busy.max() + LATE * POINTS:
                continue
            since = turn[0] - lead * (factor or 1)
            duration = factor * POINTS if factor else POINTS + busy - self._is_busy(cycle).sum()
            duration = min(duration, following[0] - lead - since)
            if duration > LEAST_FACTOR * POINTS and following[0] - lead - since > (1 + LATE) * POINTS:
                start = since - self.phases[0] * POINTS * (factor or 1)
                yield Overrun(start, duration, since, max(since + duration, turn[-1]))

    def _pace(self, shares: Numbers, first: int, last: int) -> float | None:
        """How many times as long as a known shape this stroke takes, if it is that shape evenly drawn out."""
        is_busy = self._is_busy(self._cycles)
        leads, ends = is_busy.argmax(axis=1), POINTS - is_busy[:, ::-1].argmax(axis=1)
        factors = TRIED[:, None] * (last + 1 - first) / (ends - leads)
        places = first + (np.arange(POINTS) - leads[:, None] + SHIFTS[:, None, None, None]) * factors[..., None]
        drawn = np.interp(places, np.arange(len(shares)), shares)
        likeness = (standardise(drawn) * self._standard).mean(axis=3).max(axis=0)
        return float(factors.flat[likeness.argmax()]) if likeness.max() > CLOSE else None

    def _likeness(self, cycles: Numbers) -> Numbers:
        return standardise(cycles) @ self._standard.T / POINTS

    @cached_property
    def _cycles(self) -> Numbers:
        """The known shapes over a whole period, in shares."""
        phases = self.phases[0] + np.arange(POINTS) / POINTS
        cycles = (_smooth(np.interp(phases, self.phases, shape, period=1)) for shape in self.known)
        return np.array([_shares(cycle, cycle) for cycle in cycles])

    @cached_property
    def _standard(self) -> Numbers:
        return standardise(self._cycles)

    @cached_property
    def _busy(self) -> Numbers:
        return np.asarray(self._is_busy(self._cycles).sum(axis=1))

    def _is_busy(self, shares: Numbers) -> Mask:
        return np.abs(shares - self.idle) > AWAY


def _smooth(values: Numbers) -> Numbers:
    return np.asarray(scipy.ndimage.uniform_filter1d(values, 3, mode="nearest"))


def _peaks(shares: Numbers) -> int:
    return len(scipy.signal.find_peaks(shares, prominence=AWAY)[0])


def _shares(values: Numbers, cycle: Numbers) -> Numbers:
    return np.asarray((values - cycle.min()) / (np.ptp(cycle) or 1))


def _follow(shares: Numbers, cycle: Numbers) -> Indices:
    """The place in the cycle of each point, by dynamic time warping that goes round and may stand still."""
    before = (np.arange(POINTS) - np.arange(len(STRIDE_COSTS))[:, None]) % POINTS
    costs, strides = np.zeros(POINTS), np.empty((len(shares), POINTS), np.int8)
    for share, own in zip(shares.tolist(), strides, strict=True):
        options = costs[before] + STRIDE_COSTS[:, None]
        own[:], costs = options.argmin(axis=0), options.min(axis=0) + (cycle - share) ** 2
    path = [int(costs.argmin())]
    for own in strides[:0:-1]:
        path.append((path[-1] - int(own[path[-1]])) % POINTS)
    return np.array(path[::-1])
