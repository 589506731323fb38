"""The model says that the metric rises or falls with some variables. This finds what that asks of each input."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cache
from math import isnan, nan

from mm2nn.common.text import listed
from mm2nn.ir.program import Define
from mm2nn.learning.monotonicity import joint_slope, slope_of, times
from mm2nn.transforms.search_state import Decision, SearchState, Task

RULE = "obey_directions"
VERBS = {1: "rises", -1: "falls"}


def obey_directions(state: SearchState) -> SearchState:
    """Gives each input its direction, and removes those that would need both.

    What a bound input is computed from is kept, since only then can that still act freely.
    """
    task = state.task
    if not task.directions:
        return state
    needed = input_directions(task, state.inputs)
    reason = f"through it, {task.metric.name} could move against what the model says"
    state = state.without({name: reason for name, direction in needed.items() if isnan(direction)}, RULE)
    directions = {name: int(needed[name]) for name in state.inputs if needed[name]}
    behind = {*directions, *task.variables.reduced_to(directions).names()}
    task = task.keeping((name for name in state.inputs if name in behind), "a stated direction")
    state = replace(state, task=task, directions=directions)
    ways = {sign: [name for name in directions if directions[name] == sign] for sign in VERBS}
    told = ", and ".join(f"never {VERBS[-sign]} with {listed(names)}" for sign, names in ways.items() if names)
    return state.noting(Decision(RULE, f"the prediction {told}")) if told else state


def input_directions(task: Task, inputs: Iterable[str]) -> dict[str, float]:
    """1 or -1 for an input that the prediction must follow, 0 for a free one, and NaN for one that it may not read."""
    stated, inputs = task.directions, tuple(inputs)
    causes = [(_slopes(task, name, inputs), float(sign)) for name, sign in stated.items()]
    causes += [(_slopes(task, name, inputs, stated), sign) for name, sign in implied_directions(task).items()]
    return {name: joint_slope(times(slopes[name], sign) for slopes, sign in causes) for name in inputs}


def implied_directions(task: Task) -> dict[str, float]:
    """A derived variable moves only with its sources, so its direction passes to those that have none of their own."""
    stated = task.directions
    derived = [name for name in stated if name not in {one.metric.name for one in task.upstream}]
    fields = (one.name for one in task.variables.reduced_to(derived).fields if one.kind == "number")

    def implied(source: str) -> float:
        ways = (_slopes(task, source, [name], stated.keys() - {name})[name] for name in derived)
        return joint_slope(times(way, stated[name]) for name, way in zip(derived, ways, strict=True))

    return {name: sign for name in fields if name not in stated and (sign := implied(name))}


def _slopes(task: Task, cause: str, names: Iterable[str], held: Collection[str] = ()) -> dict[str, float]:
    """How these variables move as the cause rises. One that is predicted does as its own statement says, or anyhow."""
    formulas = {step.name: step.expression for step in task.variables.steps if isinstance(step, Define)}
    stages = {one.metric.name: one for one in task.upstream}

    @cache
    def slope(name: str) -> float:
        if name == cause or name in held:
            return float(name == cause)
        if stage := stages.get(name):
            return stage.directions.get(cause) or (nan if any(map(slope, stage.inputs)) else 0.0)
        return slope_of(formulas[name], slope) if name in formulas else 0.0

    return {name: slope(name) for name in names}
