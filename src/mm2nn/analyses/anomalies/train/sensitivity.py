"""Measures the smallest step that raises an alarm, by adding steps to held-out samples, judged as by the watcher."""

from dataclasses import dataclass

import numpy as np

from mm2nn.analyses.anomalies.runtime.episodes import makes_episode
from mm2nn.analyses.anomalies.runtime.judge import Course, judge
from mm2nn.analyses.anomalies.runtime.model import Baseline, nearest_mode
from mm2nn.analyses.anomalies.train.calibration import Calibration
from mm2nn.ir.columns import Mask, Numbers
from mm2nn.signals.resampling import split_recording

PLACES, CANDIDATES = 10, 30
WITHIN = 30  # samples after a step, in which the alarm must come
LEAST, MOST, FINER = 0.01, 1e6, 1.15  # standard deviations; from one size to the next


@dataclass(frozen=True, eq=False)
class Place:
    """Some samples of the log, and how the baseline came to them."""

    baseline: Baseline
    course: Course
    values: Numbers
    breaks: Mask
    is_odd: Mask  # with no step

    @classmethod
    def at(cls, baseline: Baseline, values: Numbers, breaks: Mask, start: int) -> "Place":
        before, own = slice(max(start - baseline.lead, 0), start), slice(start, start + WITHIN)
        course = _scores(baseline, Course(), values[before], breaks[before])[1]
        return cls(
            baseline, course, values[own], breaks[own], _scores(baseline, course, values[own], breaks[own])[0] >= 1
        )

    def alarms(self, step: Numbers) -> bool:
        return makes_episode(_scores(self.baseline, self.course, self.values + step, self.breaks)[0][~self.is_odd])


def smallest_steps(found: Calibration, deviations: Numbers) -> Numbers:
    """In those standard deviations: what raises an alarm at ten quiet places, up and down in turn."""
    values, breaks = found.log.values, found.log.breaks
    starts = np.linspace(min(found.baseline.lead, len(values) // 5), len(values) - WITHIN, CANDIDATES).astype(int)
    groups = (
        [Place.at(found.without(start), values, breaks, start) for start in group] for group in np.split(starts, PLACES)
    )
    places = [min(group, key=lambda one: one.is_odd.sum()) for group in groups]
    places = [one for one in places if one.is_odd.mean() < 0.5] or places
    return np.array([_smallest(places, unit) for unit in np.diag(deviations)])


def _smallest(places: list[Place], unit: Numbers) -> float:
    size, turn, passed = LEAST, 0, 0
    while size < MOST and not places[0].alarms(2 * size * unit):
        size *= 2
    while size < MOST and passed < len(places):
        if places[turn].alarms((-1) ** turn * size * unit):
            turn, passed = (turn + 1) % len(places), passed + 1
        else:
            size, passed = size * FINER, 0
    return size * FINER  # a margin for the places that were not tried


def _scores(baseline: Baseline, course: Course, values: Numbers, breaks: Mask) -> tuple[Numbers, Course]:
    modes, scores = nearest_mode(values, baseline.centres, baseline.scale), np.empty(len(values))
    for part in split_recording(modes, breaks.cumsum()):
        scores[part], _, _, course = judge(baseline, course, int(modes[part.start]), values[part], breaks[part.start])
    return scores, course
