"""The outcome of a search, in the engineer's words."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mm2nn.analyses.optimize.advice import Advisor
from mm2nn.analyses.optimize.job import OptimizeJob
from mm2nn.analyses.optimize.plant import Goal, Limit
from mm2nn.analyses.optimize.search import Judged, Search
from mm2nn.core.columns import Column, Numbers, Texts
from mm2nn.core.expressions import Call, Reference
from mm2nn.core.wording import amount
from mm2nn.pipeline.grades import TESTED_ON, grade

AT_THE_EDGE = 0.002  # of an axis
DATA = "staying where the training data lies"


def shown(job: OptimizeJob, name: str, column: Column, row: int = 0) -> str:
    value = column.objects()[row] if isinstance(column, Texts) else column[row]
    return value if isinstance(value, str) else amount(value, job.variables[name].unit, 6)


def found(job: OptimizeJob, advisor: Advisor, front: Judged, chosen: int) -> Iterator[str]:
    search, point = advisor.search, front.points[[chosen]]
    settings = search.space.settings(point)
    moved = ", ".join(f"{axis.name} = {shown(job, axis.name, settings[axis.name])}" for axis in search.space.axes)
    if advisor.relevant.isdisjoint(axis.name for axis in search.space.axes):
        yield "No setting was found to affect the goals, so there is no best one. More runs may show an effect."
        return
    if len(front.points) > 1:
        yield f"The goals pull against each other: {len(front.points)} choices are each best in their way."
        yield f"A middle one is {moved}."
    else:
        yield f"Set {moved}."
    yield "Expect " + "; ".join(expected(search, goal, point) for goal in job.goals) + "."
    if job.limits:
        how = (
            "for the prediction itself, so about half the parts at a limit will miss it"
            if job.nominal
            else "with the 90% interval allowed for"
        )
        yield f"This meets {' and '.join(limit.text for limit in job.limits)}, {how}."
    if narrowed := list(_at_the_edge(job, search, point[0])) or ["these settings"] * bool(
        front.distances[chosen] > 0.98
    ):
        yield f"The data ends at {', '.join(narrowed)}. Better settings may lie beyond; the experiments look there."
    if idle := [axis.name for axis in search.space.axes if axis.name not in advisor.relevant]:
        yield f"No effect was found of {', '.join(idle)}: the value given is merely one that was usual."


def expected(search: Search, goal: Goal, point: Numbers) -> str:
    outlook = search.plant.expect(search.space.settings(point), 1)
    value, (low, high) = outlook.mean(goal.quantity)[0], (end[0] for end in outlook.span(goal.quantity))
    if isinstance(goal.quantity, Call) and goal.quantity.function in ("equal", "notEqual", "isIn"):
        return f"{goal.text} with a chance of {value:.0%}"
    text = f"{goal.text} of {amount(value, goal.unit, 4)}"
    text += f" (90% interval {amount(low, digits=4)} to {amount(high, goal.unit, 4)})" * bool(high > low)
    missed = goal.target is not None and not min(low, value - 1e-3 * abs(value)) <= goal.target <= max(
        high, value + 1e-3 * abs(value)
    )
    return text + f", which misses the target of {amount(goal.target or 0, goal.unit, 6)}" * missed


def binding(job: OptimizeJob, search: Search) -> tuple[list[str], list[str]]:
    """The limits without any one of which the rest could be met, or else those that are missed; and the sentences."""
    names, misses = [*(limit.text for limit in job.limits), DATA], {}
    for place in range(len(names)):
        miss = search.nearest_miss(place)
        if not np.delete(miss.shortfalls[0], place).any():
            misses[place] = miss
    if len(misses) > 1:
        misses.pop(len(job.limits), None)
    places = list(misses) or np.flatnonzero(search.nearest_miss().shortfalls[0]).tolist()
    if not places or not search.nearest_miss().shortfalls.any():
        return [], ["No settings were found for which the goals can be worked out; look at the held values."]
    binds = [names[place] for place in places]
    sentences = [f"No settings meet every constraint. What binds is {', together with '.join(binds)}."]
    for place, miss in misses.items():
        if place == len(job.limits):
            sentences.append(
                "The held values or the constraints lead away from all training rows; run experiments there."
            )
        elif goal := _limited(job, job.limits[place]):
            nearest = expected(search, goal, miss.points)
            sentences.append(f"With the rest met, the nearest to {names[place]} is {nearest}.")
    if not job.nominal and not replace(search, nominal=True).nearest_miss().shortfalls.any():
        sentences.append(
            "The predictions themselves can meet them, but not their 90% intervals. `margin none` allows that."
        )
    return binds, sentences


def _limited(job: OptimizeJob, limit: Limit) -> Goal | None:
    match limit.condition:
        case Call(_, (Reference(name), *_)) if not job.variables[name].category:
            return Goal(name, Reference(name), job.variables[name].unit)
    return None


def trust(job: OptimizeJob, advisor: Advisor) -> Iterator[str]:
    if assumed := [name for name in job.others if name in advisor.relevant]:
        columns = advisor.declared.settings(np.zeros((1, len(job.space.axes))))
        held = ", ".join(f"{name} = {shown(job, name, columns[name])}" for name in assumed)
        yield f"Held at a typical value of the data, since no `hold` gives one: {held}."
    for fitted, validation in advisor.models:
        score, metric = validation.leading, fitted.task.metric
        figure = f"{score.confusion.accuracy:.0%} right" if metric.levels else f"R² {score.r2:.2f}"
        words = grade(score, bool(fitted.preparation.inputs))[1]
        yield f"{metric.name} {words} ({figure} on {TESTED_ON[score.scheme]})."
    if advisor.models:
        yield "A search favours the spots where a model errs kindly, so confirm the result with a run."


def _at_the_edge(job: OptimizeJob, search: Search, point: Numbers) -> Iterator[str]:
    for axis, declared, share in zip(search.space.axes, job.space.axes, point, strict=True):
        if (share < AT_THE_EDGE and axis.low > declared.low) or (share > 1 - AT_THE_EDGE and axis.high < declared.high):
            yield f"this {axis.name}"
