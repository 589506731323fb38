"""Scores a stretch of samples in one mode, and excuses those that belong to a change of mode."""

from typing import NamedTuple

import numpy as np

from mm2nn.analyses.anomalies.runtime.mode import first_state, statistics_of
from mm2nn.analyses.anomalies.runtime.model import Baseline
from mm2nn.ir.columns import Mask, Numbers
from mm2nn.ir.stateful import NEVER, time_since

LULL = 5  # normal samples end a disturbance


class Course(NamedTuple):
    """What the samples so far leave behind."""

    mode: int = -1
    since: float = NEVER  # samples since the mode changed
    odd: float = 0  # samples that a disturbance has lasted; more than a change of mode may take, if one jolted
    quiet: float = NEVER  # samples since the last one over a limit
    state: Numbers = np.zeros(0)


class Judgement(NamedTuple):
    """Of a stretch of samples."""

    scores: Numbers  # 1 where the mode is changing
    is_changing: Mask
    parts: Numbers  # as `Mode.track` gives them
    course: Course


def judge(baseline: Baseline, course: Course, mode: int, values: Numbers, is_broken: bool = False) -> Judgement:
    """A sample between the modes has a while to reach one, unless it came more abruptly than training ever moved."""
    usual, since, state, last = baseline.modes[mode], course.since, course.state, values[0]
    if course.mode >= 0 and not is_broken:
        last = baseline.modes[course.mode].centre + baseline.modes[course.mode].scale * state[0]
    if mode != course.mode:
        since, state = NEVER if course.mode < 0 else 0, first_state(usual.scaled(values[0]))
    elif is_broken:
        state = first_state(usual.scaled(values[0]), state)
    parts, state = usual.track(values, state)
    scores = (statistics_of(parts) / baseline.limits[mode]).max(axis=1)
    is_changing = scores > 1
    (odd, quiet), rows = disturbed_for(is_changing, course.odd, course.quiet), np.flatnonzero(is_changing)
    if baseline.changeover and len(rows):
        jolts = np.asarray((np.abs(np.diff(values, axis=0, prepend=[last])) > baseline.jolts).any(axis=1))
        is_changing[rows] = baseline.may_be_changing(
            mode, values[rows], is_arriving(rows.astype(float) + since, odd[rows])
        )
        odd += baseline.changeover * (in_a_row(~jolts, np.inf) < odd)
    is_changing &= odd <= baseline.changeover
    scores[is_changing] = 1.0
    return Judgement(scores, is_changing, parts, Course(mode, since + len(values), float(odd[-1]), quiet, state))


def disturbed_for(is_odd: Mask, before: float = 0, quiet: float = NEVER) -> tuple[Numbers, float]:
    """For each sample, how long its disturbance has lasted, which a brief lull does not end. Also the last lull."""
    lulls = in_a_row(~is_odd, quiet)
    return in_a_row(lulls < LULL, before), float(lulls[-1])


def is_arriving(since: Numbers, disturbed: Numbers) -> Mask:
    """Whether the plant has not yet settled since its mode changed. Both count samples."""
    return np.asarray(since <= disturbed + LULL)


def in_a_row(holds: Mask, before: float) -> Numbers:
    """For each sample, how many have held without a break."""
    return time_since(~holds, np.arange(1.0, len(holds) + 1), before)
