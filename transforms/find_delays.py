"""Finds each signal's dead time and time constant. From here on, a signal stands for its delayed and filtered term."""

from dataclasses import replace

import numpy as np

from mm2nn.common.text import duration
from mm2nn.ir.columns import Numbers
from mm2nn.ir.stateful import MOST_TICKS, NEVER
from mm2nn.learning.dynamics.course import Course, Sensor
from mm2nn.learning.dynamics.dynamics import Dynamics
from mm2nn.learning.dynamics.identification import identify
from mm2nn.learning.dynamics.search import DELAYS, Whitening
from mm2nn.learning.preparation import Preparation
from mm2nn.learning.relevance import Panel
from mm2nn.transforms.drop_constant import drop_constant
from mm2nn.transforms.search_state import Decision, SearchState
from mm2nn.transforms.select_features import NOTICEABLE

RULE = "find_delays"
MOST_ROWS, FEWEST_SEARCHED, SEARCHED_SIGNAL_ROWS = 12_000, 2_000, 200_000
OF_THE_LOG = 12  # the longest delay or time constant is this share of a recording
MOST_UNKNOWN = 0.3  # of the rows
STRETCHES = 40


def find_delays(state: SearchState) -> SearchState:
    """Identifies an FOPDT response for each signal, and then selects among the inputs with those terms."""
    task, rows = state.task, state.rows.take(np.arange(0, len(state.rows), len(state.rows) // MOST_ROWS + 1))
    assert task.log
    log = task.log.head(int(rows.table.index.max()) + 1)
    signals = [name for name in state.inputs if name in log.dead_times]
    sensors = {name: Sensor.learn(name, log, task.ranges.get(name)) for name in signals}
    reach = int(np.clip(log.longest // OF_THE_LOG, 3, DELAYS[-1]))
    searched = rows.take(
        np.arange(0, len(rows), len(rows) // max(SEARCHED_SIGNAL_ROWS // (len(signals) or 1), FEWEST_SEARCHED) + 1)
    )
    places = searched.table.index.to_numpy()
    courses = {name: Course(sensor, log, places) for name, sensor in sensors.items()}
    state = state.without({name: flaw for name in signals if (flaw := _flaw(sensors[name], courses[name]))}, RULE)
    courses = {name: course for name, course in courses.items() if name in state.inputs}

    plain = drop_constant(replace(state, inputs=tuple(name for name in state.inputs if name not in courses)))
    state = replace(plain, inputs=tuple(name for name in state.inputs if name in courses or name in plain.inputs))
    static = Preparation.learn(searched.table, plain.inputs, searched.targets)
    whitening = Whitening(np.diff(log.clock[places]) < NEVER)
    x = static.matrix(searched.table, static.features()).T
    responses = identify(courses, log.dead_times, reach, x, searched.targets.T, whitening) if courses else {}
    del courses

    def main_term(name: str) -> Numbers:
        tap = responses[name].tap
        sensors[name] = replace(sensors[name], patience=min(max(sensors[name].patience, tap.reach // 2), MOST_TICKS))
        course = Course(sensors[name], log, rows.table.index.to_numpy())
        return np.where(course.is_known, course.terms([tap])[0], np.nan)

    table = rows.table.assign(**{name: main_term(name) for name in responses})
    stretches = np.arange(len(rows)) * min(STRETCHES, len(rows)) // len(rows)
    acting = frozenset(name for name, response in responses.items() if response.evidence)
    state = _without_idle(replace(state, rows=replace(rows, table=table, groups=stretches)), acting)
    kept = sorted((name for name in responses if name in state.inputs), key=lambda name: -responses[name].evidence)
    dynamics = Dynamics(log, {name: sensors[name] for name in kept}, {name: responses[name] for name in kept}, reach)
    state = replace(state, dynamics=dynamics, rows=state.rows.take(np.flatnonzero(table[kept].notna().all(axis=1))))
    state = state.standing_for(dynamics.main_terms)
    return state.noting(Decision(RULE, f"the log has a row every {duration(log.period)}"))


def _without_idle(state: SearchState, acting: frozenset[str]) -> SearchState:
    """More lenient than `select_features`: signals that stand in for each other may still differ in their timing."""
    if not (doubtful := [name for name in state.inputs if name not in acting and name not in state.task.keep]):
        return state
    panel, metric = Panel(state.rows, state.preparation, state.random(RULE)), state.task.metric.name
    idle = (
        name
        for name in doubtful
        if not any(one.share >= NOTICEABLE and one.certainty > 1 for one in panel.effects(name))
    )
    return state.without(dict.fromkeys(idle, f"{metric} does not follow it at any delay"), RULE)


def _flaw(sensor: Sensor, course: Course) -> str:
    if not course.is_known.any():
        return "it is empty in every row"
    if sensor.low == sensor.high:
        return f"it is {sensor.low:g} in every row that has a sound reading"
    unknown = 1 - course.is_known.mean()
    return f"it has no recent reading in {unknown:.0%} of the rows" if unknown > MOST_UNKNOWN else ""
