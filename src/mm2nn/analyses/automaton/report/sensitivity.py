"""The smallest faults that an automaton would see, worked out visit by visit from its limits."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mm2nn.analyses.automaton.runtime.model import NO_LIMIT, Automaton, Course
from mm2nn.analyses.automaton.runtime.moves import MoveFinder
from mm2nn.analyses.automaton.summary import SignalRise, SmallestFault
from mm2nn.analyses.automaton.train.log import Log
from mm2nn.ir.columns import Indices, Numbers

UNSEEN = 1e9  # a share above this comes of having no limit


@dataclass(frozen=True, eq=False)
class Margins:
    """How far each whole visit of a log lies below its upper limits."""

    automaton: Automaton
    state: Indices
    slower: Numbers  # as a share of its time; NaN where any time is normal
    levels: Numbers  # a row for each signal
    rises: Numbers

    @classmethod
    def of(cls, automaton: Automaton, log: Log) -> "Margins":
        finder, places, latest = MoveFinder(automaton), np.zeros_like(log.state), np.zeros(len(log.state))
        for visits in np.split(np.arange(len(log.state)), np.flatnonzero(~log.entered)[1:]):
            places[visits], spans, _ = finder.follow(log.state[visits], log.duration[visits[:-1]], False, ())
            latest[visits[:-1]] = spans[:, 1]
        places, seconds = places[log.whole], np.maximum(log.duration[log.whole], automaton.machine.period)
        accepting = np.array([state.accepting for state in automaton.places])[places]
        slower = np.where(accepting, np.nan, np.minimum(latest[log.whole], UNSEEN * seconds) / seconds - 1)
        bands = np.array([list(map(_headroom, state.courses)) for state in automaton.places])
        levels, rises = bands.reshape(len(bands), -1, 2)[places].T
        return cls(automaton, log.state[log.whole], slower, levels, rises)


def smallest_fault(margins: Sequence[Margins], state: int | None = None) -> SmallestFault:
    """That which is seen in half of the visits, to all states or to one."""
    slower, higher = [], []
    for own in margins:
        visits = slice(None) if state is None else own.state == state
        slower.append(own.slower[visits])
        for signal, levels, rises in zip(own.automaton.machine.signals, own.levels, own.rises, strict=True):
            # Visits count by their level, since a share of an idle drive's power says nothing.
            level, rise = np.abs(levels[visits]), rises[visits]
            shares = np.minimum(rise, UNSEEN * level) / np.where(level, level, np.nan)
            if (middle := _middle(shares, level)) is not None:
                higher.append(SignalRise(signal=signal.name, unit=signal.unit, share=shares[middle], by=rise[middle]))
    times = np.concatenate(slower)
    middle = _middle(times, np.ones_like(times))
    return SmallestFault(slower=None if middle is None else times[middle], higher=higher)


def _headroom(course: Course) -> tuple[float, float]:
    """The usual mean of a visit, and the rise that takes it out of its limits."""
    level = float(np.average(course.means, weights=course.trust))
    rise = max(course.offset[1], course.reach[1] - level)
    is_excused = course.allowed[0] <= level + rise
    return level, max(rise, course.allowed[1] - level if is_excused else -NO_LIMIT)


def _middle(shares: Numbers, weights: Numbers) -> int | None:
    """The place of the weighted median, unless no fault would be seen there."""
    order = np.argsort(shares)[: np.count_nonzero(~np.isnan(shares))]
    if not len(order):
        return None
    sums = weights[order].cumsum()
    middle = int(order[np.searchsorted(sums, sums[-1] / 2)])
    return middle if shares[middle] < UNSEEN / 2 else None
