"""The outcome of a search, in the engineer's words."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mm2nn.analyses.optimize.job import OptimizeJob
from mm2nn.analyses.optimize.plant import Goal, Limit
from mm2nn.analyses.optimize.summary import Production
from mm2nn.analyses.optimize.train.advisor import Advisor
from mm2nn.analyses.optimize.train.planning import Plan
from mm2nn.analyses.optimize.train.search import Judged, Search
from mm2nn.common.text import amount, counted, listed
from mm2nn.ir.columns import Column, Numbers, Texts, level_key
from mm2nn.ir.expressions import Call, Reference, references
from mm2nn.language.formulas.compiler import YIELD
from mm2nn.language.headings import as_range
from mm2nn.pipeline.dissent import describe_dissent, describe_flattened
from mm2nn.pipeline.grades import TESTED_ON, grade_fit
from mm2nn.reporting.report import Verdict, format_r2
from mm2nn.results.summary import KeyFigure, is_too_narrow

AT_THE_EDGE = 0.002  # of an axis
MOST_TOLD = 5
ENOUGH_POWER, MUCH_SCRAP, WORTH_TIGHTENING = 0.8, 0.01, 0.9
PURPOSES = {
    "screening": "shows which factors act",
    "surface": "shows curvature and interactions, and so an optimum",
    "spread": "spreads evenly over the declared ranges",
}
DATA = "staying where the training data lies"
TRUST = {  # by the grade of the worst model
    "good": "The predictions behind this are good, but confirm it with a run: a search favours spots where they err.",
    "fair": "The predictions behind this are only fair, so confirm it with a few runs.",
    "rough": "The predictions behind this are rough, so take it as a direction to try, and run the experiments.",
    "poor": "Do not rely on this: the data hardly predicts what it rests on. Run the experiments first.",
}


def judge_design(job: OptimizeJob, plan: Plan) -> Verdict:
    """The verdict on a first design, graded by its power."""
    request, runs, moved = job.request, len(plan.points), [axis.name for axis in job.space.axes]
    sentences = [
        f"Start with these {counted(runs, 'run')}: {plan.name}, which {PURPOSES[plan.kind]}.",
        "Make them in this order, which is random so that drift does not pass for an effect.",
    ]
    figures = [KeyFigure("Runs", f"{runs:,}", "to make"), KeyFigure("Settings", str(len(moved)), "are varied")]
    power = min((chance for term, chance in plan.power.items() if term in moved), default=0)
    if plan.power and job.space.balanced:  # a share can't go from end to end by itself
        power = 1
    elif plan.power:
        size = f"{amount(request.effect_size)} times the noise"
        advice = "; add `experiments` for more" * (power < ENOUGH_POWER)
        sentences.append(
            f"A factor's effect of {size} is found with a chance of {power:.0%} or more (the power){advice}."
        )
        figures.append(KeyFigure("Power", f"{power:.0%}", f"for an effect of {size}"))
    else:
        sentences.append("These runs are too few, or the limits too tight, to tell every effect from the others.")
    if plan.aliases:
        pairs = (" and ".join(pair) for pair in plan.aliases[:2])
        sentences.append(
            f"Some effects can't be told apart, such as {', or '.join(pairs)}. Later runs can settle that."
        )
    if request.hard_to_change:
        sentences.append(
            f"Runs with the same {listed(request.hard_to_change)} are made together. The power takes each such "
            "stretch to add as much scatter as the noise. "
            "Keep the rows in this order, since the analysis reads it."
        )
    return Verdict("good" if power >= ENOUGH_POWER else "fair" if power >= 0.5 else "rough", sentences, figures)


def _describe_production(job: OptimizeJob, found: Production) -> Iterator[str]:
    if job.deviations:
        yield f"This allows for the tolerances of {listed(job.deviations)}."
    if found.scrap is not None:
        cpks = listed(f"{one.cpk:.2f} for {one.metric}" for one in found.metrics if one.cpk is not None)
        yield f"Expect {_format_share(found.scrap)} of parts out of spec" + f", with a Cpk of {cpks}" * bool(cpks) + "."
        is_asked = any(
            YIELD in references(one) for one in (*(g.quantity for g in job.goals), *(k.condition for k in job.limits))
        )
        if missed := _missed_specs(found):
            yield (
                f"The mean of {listed(missed)} lies outside its spec"
                + ", at the best settings that were found" * is_asked
                + "."
            )
        if found.scrap > MUCH_SCRAP and not is_asked:
            yield "A spec is no constraint by itself. To hold it, add: `subject to yield >= 0.99`."
    if not found.halved or _missed_specs(found):
        return
    best, goal = found.halved[0], job.goals[0]
    if found.scrap is not None and best.scrap is not None and best.scrap < WORTH_TIGHTENING * found.scrap:
        yield f"Most worth tightening is the tolerance of {best.parameter}: half gives {_format_share(best.scrap)}."
    elif found.scrap is not None:
        yield "Tighter tolerances would hardly help: the scrap comes from scatter that the settings do not explain."
    elif best.spread < WORTH_TIGHTENING * found.spread:
        before, after = (amount(one.spread, goal.unit, 2) for one in (found, best))
        yield f"They scatter {goal.text} by {before}. Halving that of {best.parameter} helps most, to {after}."


def _missed_specs(found: Production) -> list[str]:
    return [one.metric for one in found.metrics if one.cpk is not None and one.cpk < 0]


def _format_share(share: float) -> str:
    return (
        "under 1 in a million"
        if share < 1e-6
        else f"{amount(1e6 * share, digits=2)} in a million"
        if share < 1e-4
        else f"{amount(100 * share, digits=2)}%"
    )


def judge_choice(
    job: OptimizeJob, advisor: Advisor, front: Judged, chosen: int, production: Production | None
) -> Verdict:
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
    aims = listed(map(_describe_aim, job.goals))
    headline = f"To {aims}, set {moved}."
    if len(front.points) > 1:
        headline = (
            f"The goals, to {aims}, pull against each other. "
            f"The middle one of {len(front.points)} good choices is {moved}."
        )
    worst = max((grade_fit(*model).name for model in advisor.models), key=list(TRUST).index, default="good")
    trust = TRUST[worst] if advisor.models else "This follows from the model's formulas alone."
    expected, *remarks = _remarks(job, advisor, front, chosen)
    in_production = _describe_production(job, production) if production else ()
    sentences: tuple[str, ...] = (headline, trust, expected, *in_production, *remarks, *_assumptions(job, advisor))
    goals = [KeyFigure(f"Expected {goal.text}", *_describe_goal(search, goal, point)[:2]) for goal in job.goals]
    if production and production.scrap is not None:
        goals.append(KeyFigure("Expected scrap", _format_share(production.scrap), "out of spec"))
    if production and _missed_specs(production) and any(goal.quantity == Reference(YIELD) for goal in job.goals):
        worst, sentences = "poor", ("No settings were found that meet every spec. These come nearest.", *sentences)
    return Verdict(worst, sentences, (*goals, *_model_figures(advisor)))


def _describe_aim(goal: Goal) -> str:
    if goal.target is not None:
        return f"bring {goal.text} to {amount(goal.target, goal.unit, 6)}"
    return f"{'maximize' if goal.maximize else 'minimize'} {goal.text}"


def judge_failure(job: OptimizeJob, advisor: Advisor) -> tuple[list[str], Verdict]:
    """The constraints that bind, and the verdict, where no settings are feasible."""
    binds, (headline, *remarks) = _find_binding_limits(job, advisor.search)
    advice = "Loosen the constraints, widen the ranges, or run the experiments to extend the data."
    figures = KeyFigure("Constraints that bind", str(len(binds))), *_model_figures(advisor)
    return binds, Verdict("poor", (headline, advice, *remarks, *_assumptions(job, advisor)), figures)


def _format_setting(job: OptimizeJob, name: str, column: Column) -> str:
    return _format_value(job, name, column.objects()[0] if isinstance(column, Texts) else column[0])


def _format_value(job: OptimizeJob, name: str, value: float | str) -> str:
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
        yield f"No effect was found of {', '.join(idle)}: the value given is merely one that was run."
    yield from _best_run(job, advisor)


def _best_run(job: OptimizeJob, advisor: Advisor) -> Iterator[str]:
    """Of an experiment, with its repeats averaged; where one metric is all that counts."""
    goal, table, space = job.goals[0], advisor.table, advisor.search.space
    is_plain = isinstance(goal.quantity, Reference) and goal.text in job.predicted and goal.target is None
    if not is_plain or job.goals[1:] or job.limits or not advisor.search.reach.factors:
        return
    for name in (name for name in space.held if name in advisor.relevant):
        is_text = isinstance(value := space.held[name], str)
        table = table[table[name].map(level_key) == level_key(str(value)) if is_text else table[name] == value]
    moved = [axis.name for axis in space.axes]
    runs = table.groupby(moved, observed=True, as_index=False)[goal.text].agg(["mean", "count"]).dropna()
    if len(runs):
        *values, mean, count = runs.sort_values("mean", ascending=not goal.maximize).iloc[0]
        settings = listed(f"{name} = {_format_value(job, name, one)}" for name, one in zip(moved, values, strict=True))
        repeats = f" (the mean of {count:,.0f})" * int(count > 1)
        held = " with the held values" * any(name in advisor.relevant for name in space.held)
        yield f"The best run so far{held} gave {amount(mean, goal.unit, 4)}{repeats}, at {settings}."


def _describe_goal(search: Search, goal: Goal, point: Numbers) -> tuple[str, str, str]:
    """Its value, its interval, and both in words."""
    outlook = search.plant.expect(search.space.settings(point), 1)
    value, (low, high) = outlook.mean(goal.quantity)[0], (end[0] for end in outlook.span(goal.quantity))
    if goal.quantity == Reference(YIELD):
        shown = f"{min(value, 0.9999):.2%}"
        return shown, "in spec", f"a yield of {shown}"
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
        case Call(_, (Reference(name), *_)) if name == YIELD:
            return Goal("yield", Reference(name))
        case Call(_, (Reference(name), *_)) if not job.variables[name].category:
            return Goal(name, Reference(name), job.variables[name].unit)
    return None


def _assumptions(job: OptimizeJob, advisor: Advisor) -> Iterator[str]:
    if assumed := [name for name in job.others if name in advisor.relevant]:
        columns = advisor.declared.settings(np.zeros((1, len(job.space.axes))))
        held = ", ".join(f"{name} = {_format_setting(job, name, columns[name])}" for name in assumed)
        yield f"Held at a typical value of the data, since no `hold` gives one: {held}."
        if free := [name for name in assumed if not job.variables[name].formula and advisor.table[name].nunique() > 1]:
            clauses = (f"`{as_range(advisor.table[name])}` to the line of {name}" for name in free)
            yield f"To let the search vary {'them' if free[1:] else 'it'}, add {listed(clauses, most=MOST_TOLD)}."
    for axis in (one for one in job.space.axes if one.name in advisor.relevant and job.variables[one.name].category):
        searched = {level_key(str(one)) for one in axis.levels}
        if left := [str(one) for one in advisor.table[axis.name].dropna().unique() if level_key(one) not in searched]:
            levels = listed(left, most=MOST_TOLD)
            yield f"The data also has {axis.name} = {levels}, which its list leaves out of the search."
    for fitted, validation in advisor.models:
        if (found := grade_fit(fitted, validation)).name != "good":
            yield f"{fitted.task.metric.name} {found.words}."
        yield from describe_dissent(fitted.task, validation.dissent)
        yield from describe_flattened(fitted.task, validation.flattened)
        score = validation.leading
        if not score.is_category and is_too_narrow(share := validation.coverage(score), score.scheme):
            yield f"The 90% interval of {fitted.task.metric.name} is too narrow: in testing it held only {share:.0%}."


def _model_figures(advisor: Advisor) -> Iterator[KeyFigure]:
    for fitted, validation in advisor.models:
        score, target = validation.leading, fitted.task.metric
        figure = f"{score.confusion.accuracy:.0%} right" if target.levels else f"R² {format_r2(score.r2)}"
        yield KeyFigure(f"Model of {target.name}", figure, f"on {TESTED_ON[score.scheme]}")


def _settings_at_the_edge(job: OptimizeJob, search: Search, point: Numbers) -> Iterator[str]:
    for axis, declared, share in zip(search.space.axes, job.space.axes, point, strict=True):
        if (share < AT_THE_EDGE and axis.low > declared.low) or (share > 1 - AT_THE_EDGE and axis.high < declared.high):
            yield f"this {axis.name}"
