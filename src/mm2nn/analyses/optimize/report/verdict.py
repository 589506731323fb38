"""The outcome of a search, in the engineer's words."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mm2nn.analyses.optimize.job import OptimizeJob
from mm2nn.analyses.optimize.plant import Goal, Limit
from mm2nn.analyses.optimize.train.advisor import Advisor
from mm2nn.analyses.optimize.train.search import Judged, Search
from mm2nn.common.text import amount, counted, listed
from mm2nn.ir.columns import Column, Numbers, Texts
from mm2nn.ir.expressions import Call, Reference
from mm2nn.pipeline.grades import TESTED_ON, grade
from mm2nn.reporting.report import Verdict, format_r2
from mm2nn.results.summary import KeyFigure

AT_THE_EDGE = 0.002  # of an axis
DATA = "staying where the training data lies"
TRUST = {  # by the grade of the worst model
    "good": "The predictions behind this are good, but confirm it with a run: a search favours spots where they err.",
    "fair": "The predictions behind this are only fair, so confirm it with a few runs.",
    "rough": "The predictions behind this are rough, so take it as a direction to try, and run the experiments.",
    "poor": "Do not rely on this: the data hardly predicts what it rests on. Run the experiments first.",
}


def judge_design(job: OptimizeJob, runs: int) -> Verdict:
    """The verdict on a first, space-filling design."""
    sentences = (
        f"Start with these {counted(runs, 'run')}, which spread evenly over the declared ranges.",
        "Make them in this order, which is random so that drift does not pass for an effect.",
    )
    figures = KeyFigure("Runs", f"{runs:,}", "to make"), KeyFigure("Settings", str(len(job.space.axes)), "are varied")
    return Verdict("good", sentences, figures)


def judge_choice(job: OptimizeJob, advisor: Advisor, front: Judged, chosen: int) -> Verdict:
    """The verdict on the chosen point of the Pareto front, graded by the worst model behind it."""
    search, point = advisor.search, front.points[[chosen]]
    if advisor.relevant.isdisjoint(axis.name for axis in search.space.axes):
        headline = "No setting was found to affect the goals, so there is no best one."
        return Verdict(
            "poor", (headline, "More runs may show an effect.", *_assumptions(job, advisor)), _model_figures(advisor)
        )
    settings = search.space.settings(point)
    moved = listed(
        f"{axis.name} = {_format_setting(job, axis.name, settings[axis.name])}" for axis in search.space.axes
    )
    headline = f"Set {moved}."
    if len(front.points) > 1:
        headline = f"The goals pull against each other. The middle one of {len(front.points)} good choices is {moved}."
    grades = (
        grade(validation.leading, validation.groups, bool(fitted.preparation.inputs)).name
        for fitted, validation in advisor.models
    )
    worst = max(grades, key=list(TRUST).index, default="good")
    trust = TRUST[worst] if advisor.models else "This follows from the model's formulas alone."
    sentences = (headline, trust, *_remarks(job, advisor, front, chosen), *_assumptions(job, advisor))
    goals = [KeyFigure(f"Expected {goal.text}", *_describe_goal(search, goal, point)[:2]) for goal in job.goals]
    return Verdict(worst, sentences, (*goals, *_model_figures(advisor)))


def judge_failure(job: OptimizeJob, advisor: Advisor) -> tuple[list[str], Verdict]:
    """The constraints that bind, and the verdict, where no settings are feasible."""
    binds, (headline, *remarks) = _find_binding_limits(job, advisor.search)
    advice = "Loosen the constraints, widen the ranges, or run the experiments to extend the data."
    figures = KeyFigure("Constraints that bind", str(len(binds))), *_model_figures(advisor)
    return binds, Verdict("poor", (headline, advice, *remarks, *_assumptions(job, advisor)), figures)


def _format_setting(job: OptimizeJob, name: str, column: Column) -> str:
    value = column.objects()[0] if isinstance(column, Texts) else column[0]
    return value if isinstance(value, str) else amount(value, job.variables[name].unit, 6)


def _remarks(job: OptimizeJob, advisor: Advisor, front: Judged, chosen: int) -> Iterator[str]:
    search, point = advisor.search, front.points[[chosen]]
    yield "Expect " + "; ".join(_describe_goal(search, goal, point)[2] for goal in job.goals) + "."
    if job.limits:
        how = (
            "for the prediction itself, so about half the parts at a limit will miss it"
            if job.nominal
            else "with the 90% interval allowed for"
        )
        yield f"This meets {' and '.join(limit.text for limit in job.limits)}, {how}."
    if narrowed := list(_settings_at_the_edge(job, search, point[0])) or ["these settings"] * search.borders_on_unseen(
        point[0]
    ):
        yield f"The data ends at {', '.join(narrowed)}. Better settings may lie beyond; the experiments look there."
    if idle := [axis.name for axis in search.space.axes if axis.name not in advisor.relevant]:
        yield f"No effect was found of {', '.join(idle)}: the value given is merely one that was usual."


def _describe_goal(search: Search, goal: Goal, point: Numbers) -> tuple[str, str, str]:
    """Its value, its interval, and both in words."""
    outlook = search.plant.expect(search.space.settings(point), 1)
    value, (low, high) = outlook.mean(goal.quantity)[0], (end[0] for end in outlook.span(goal.quantity))
    if isinstance(goal.quantity, Call) and goal.quantity.function in ("equal", "notEqual", "isIn"):
        return f"{value:.0%}", "chance", f"{goal.text} with a chance of {value:.0%}"
    shown = amount(value, goal.unit, 4)
    interval = f"90% interval {amount(low, digits=4)} to {amount(high, goal.unit, 4)}" * bool(high > low)
    text, leeway = f"{goal.text} of {shown}" + f" ({interval})" * bool(interval), 1e-3 * abs(value)
    if goal.target is not None and not min(low, value - leeway) <= goal.target <= max(high, value + leeway):
        text += f", which misses the target of {amount(goal.target, goal.unit, 6)}"
    return shown, interval, text


def _find_binding_limits(job: OptimizeJob, search: Search) -> tuple[list[str], list[str]]:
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
        elif goal := _goal_of_limit(job, job.limits[place]):
            nearest = _describe_goal(search, goal, miss.points)[2]
            sentences.append(f"With the rest met, the nearest to {names[place]} is {nearest}.")
    if not job.nominal and not replace(search, nominal=True).nearest_miss().shortfalls.any():
        sentences.append(
            "The predictions themselves can meet them, but not their 90% intervals. `margin none` allows that."
        )
    return binds, sentences


def _goal_of_limit(job: OptimizeJob, limit: Limit) -> Goal | None:
    match limit.condition:
        case Call(_, (Reference(name), *_)) if not job.variables[name].category:
            return Goal(name, Reference(name), job.variables[name].unit)
    return None


def _assumptions(job: OptimizeJob, advisor: Advisor) -> Iterator[str]:
    if assumed := [name for name in job.others if name in advisor.relevant]:
        columns = advisor.declared.settings(np.zeros((1, len(job.space.axes))))
        held = ", ".join(f"{name} = {_format_setting(job, name, columns[name])}" for name in assumed)
        yield f"Held at a typical value of the data, since no `hold` gives one: {held}."
    for fitted, validation in advisor.models:
        if (found := grade(validation.leading, validation.groups, bool(fitted.preparation.inputs))).name != "good":
            yield f"{fitted.task.metric.name} {found.words}."


def _model_figures(advisor: Advisor) -> Iterator[KeyFigure]:
    for fitted, validation in advisor.models:
        score, target = validation.leading, fitted.task.metric
        figure = f"{score.confusion.accuracy:.0%} right" if target.levels else f"R² {format_r2(score.r2)}"
        yield KeyFigure(f"Model of {target.name}", figure, f"on {TESTED_ON[score.scheme]}")


def _settings_at_the_edge(job: OptimizeJob, search: Search, point: Numbers) -> Iterator[str]:
    for axis, declared, share in zip(search.space.axes, job.space.axes, point, strict=True):
        if (share < AT_THE_EDGE and axis.low > declared.low) or (share > 1 - AT_THE_EDGE and axis.high < declared.high):
            yield f"this {axis.name}"
