"""Runs an optimisation and gathers its files."""

import logging
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes

from mm2nn.analyses.optimize.job import OptimizeJob
from mm2nn.analyses.optimize.plant import Limit, allowed
from mm2nn.analyses.optimize.report import verdict
from mm2nn.analyses.optimize.space import Space
from mm2nn.analyses.optimize.summary import DesignFacts, OptimizeSummary
from mm2nn.analyses.optimize.train.advisor import train_advisor
from mm2nn.analyses.optimize.train.capability import simulate_production
from mm2nn.analyses.optimize.train.experiments import next_runs
from mm2nn.analyses.optimize.train.planning import plan_design
from mm2nn.analyses.optimize.train.search import Search
from mm2nn.common.errors import InputError
from mm2nn.common.text import amount, as_typed, titled
from mm2nn.data import Dataset, write_csv
from mm2nn.data.stated_units import conversion, split_heading
from mm2nn.ir.columns import Numbers, to_table
from mm2nn.ir.expressions import Reference, references
from mm2nn.language.formulas.compiler import YIELD
from mm2nn.language.lines import is_outcome
from mm2nn.reporting.drawing import BLUE, GREY, ORANGE, WIDE, draw_chart
from mm2nn.reporting.report import Verdict, make_result
from mm2nn.results.result import Content, Result, provenance

REASON = "why this run"
NEXT_RUNS = 6

progress = logging.getLogger(__name__)


def draw_pareto_front(goals: Sequence[str], values: Numbers, chosen: int) -> Markup:
    """The first two goals, with a third as the colour. Points are numbered as the rows of their table."""

    def draw(axes: Axes) -> None:
        if len(goals) == 2:
            axes.plot(*values.T, "o-", color=BLUE, linewidth=1)
        else:
            axes.figure.colorbar(
                axes.scatter(values[:, 0], values[:, 1], c=values[:, 2], cmap="Blues", ec=BLUE), label=goals[2]
            )
        axes.plot(*values[chosen, :2], "o", ms=13, mfc="none", mew=2, color=ORANGE)
        for number, point in enumerate(values[:, :2].tolist(), start=1):
            axes.annotate(str(number), point, (7, 6), textcoords="offset points", color=GREY, fontsize=8)
        axes.set(xlabel=goals[0], ylabel=goals[1])
        axes.locator_params(nbins=6)
        axes.grid()

    return draw_chart(draw, WIDE, 3.8)


def build_result(job: OptimizeJob) -> Result:
    """Searches the settings or, with no data, plans a first design; and makes the tables and report."""
    summary = OptimizeSummary(
        **provenance("optimize", job.folder, job.seed, job.digest, job.dataset),
        units={name: variable.unit for name, variable in job.variables.items()},
        feasible=True,
        settings={},
    )
    judged, tables, figures = _search(job, job.dataset, summary) if job.dataset else _plan_first_design(job, summary)
    summary.experiments = _records(tables["experiments"])
    sheets = {**tables, "experiments": _run_sheet(job, tables["experiments"])}
    files: dict[str, Content] = {
        f"{name}.csv": partial(write_csv, table) for name, table in sheets.items() if len(table)
    }
    held = {"choices": list(summary.held), "experiments": []}  # the choices stand under a table of those
    shown = {
        name: _format_table(job, table.drop(columns=held[name], errors="ignore")) for name, table in tables.items()
    }
    return make_result(summary, judged, files, figures=figures, tables=shown, model_file=as_typed(job.model_file))


def _plan_first_design(
    job: OptimizeJob, summary: OptimizeSummary
) -> tuple[Verdict, dict[str, pd.DataFrame], dict[str, Any]]:
    space, limits = job.space.for_runs(), _limits_on_settings(job, job.others)
    plan = plan_design(
        space, partial(allowed, space, job.formulas, limits), job.request, np.random.default_rng(job.seed)
    )
    if plan is None:
        raise InputError(
            f"no settings were found within the declared ranges that meet {' and '.join(one.text for one in limits)}"
        )
    size, runs = job.request.effect_size, _settings(space, plan.points)
    summary.design = DesignFacts(
        kind=plan.kind,
        name=plan.name,
        effect_size=size,
        power={} if space.balanced else plan.power,
        aliases=plan.aliases,
    )
    if job.blocks and job.blocks.levels:
        runs.insert(0, job.blocks.name, [job.blocks.levels[block] for block in plan.blocks])
    return verdict.judge_design(job, plan), {"experiments": runs}, {}


def _search(
    job: OptimizeJob, dataset: Dataset, summary: OptimizeSummary
) -> tuple[Verdict, dict[str, pd.DataFrame], dict[str, Any]]:
    """Also puts the choices, and the one that is advised, into the summary."""
    advice = train_advisor(job, dataset)
    progress.info("%s: searching", job.folder)
    search, figures, binds = advice.search, dict[str, Any](), list[str]()
    front = search.front()
    choices, best = pd.DataFrame(), dict[str, Any]()
    if len(front.points):
        gaps = (front.costs - front.costs.min(axis=0)) / (np.ptp(front.costs, axis=0) + 1e-300)
        chosen, choices = int(np.linalg.norm(gaps, axis=1).argmin()), _predict_outcomes(job, search, front.points)
        summary.production = simulate_production(
            search.plant, search.space.settings(front.points[[chosen]]), job.goals[0]
        )
        judged, best = verdict.judge_choice(job, advice, front, chosen, summary.production), _records(choices)[chosen]
        if len(choices) > 1:
            labels = [titled(goal.text, goal.unit) for goal in job.goals]
            figures["front"] = draw_pareto_front(labels, choices[[goal.text for goal in job.goals]].to_numpy(), chosen)
            figures["chosen"] = chosen
    else:
        binds, judged = verdict.judge_failure(job, advice)

    runs, declared = NEXT_RUNS if job.request.runs is None else job.request.runs, advice.declared.for_runs()
    points, reasons = next_runs(
        search, declared, _limits_on_settings(job, ()), advice.table, runs, np.random.default_rng(job.seed)
    )
    moved = [axis.name for axis in job.space.axes]
    held = advice.declared.held
    idle = [name for name in held if name not in advice.relevant]
    choices = choices.drop(columns=idle, errors="ignore")
    summary.feasible, summary.binding, summary.choices = bool(best), binds, _records(choices)
    summary.settings = {name: value for name, value in best.items() if name in moved}
    summary.held = {name: value for name, value in held.items() if name not in idle}
    summary.expected = {name: value for name, value in best.items() if name not in moved and name not in held}
    experiments = _settings(declared, points).drop(columns=idle).assign(**{REASON: reasons})
    return judged, {"choices": choices, "experiments": experiments}, figures


def _settings(space: Space, points: Numbers) -> pd.DataFrame:
    return to_table(space.settings(points), pd.RangeIndex(len(points)))


def _predict_outcomes(job: OptimizeJob, search: Search, points: Numbers) -> pd.DataFrame:
    """The settings, what follows from them, and the goals."""
    settings = search.space.settings(points)
    outlook, columns = search.plant.expect(settings, len(points)), dict(settings)
    for predictor in search.plant.predictors:
        metric = predictor.metric
        value = Reference(metric.name)
        if metric.levels:
            columns[metric.name] = outlook.columns[metric.name]
            columns |= {
                f"{metric.name}_{name}": outlook.columns[f"{metric.name}/{name}"] for name in metric.probabilities
            }
        else:
            columns |= {metric.name: outlook.mean(value), **dict(zip(metric.bounds, outlook.span(value), strict=True))}
    columns |= {step.gives[0]: outlook.columns[step.gives[0]] for step in search.plant.formulas.steps}
    columns |= {goal.text: outlook.mean(goal.quantity) for goal in job.goals if goal.text not in columns}
    return to_table(columns, pd.RangeIndex(len(points)))


def _limits_on_settings(job: OptimizeJob, unknown: tuple[str, ...]) -> list[Limit]:
    """The limits that can be judged from the settings alone."""

    def needs(limit: Limit) -> set[str]:
        named = set(references(limit.condition))
        return named.union(*(step.needs for step in job.formulas.reduced_to(named).steps))

    return [limit for limit in job.limits if needs(limit).isdisjoint((*job.predicted, *unknown, YIELD))]


def _run_sheet(job: OptimizeJob, runs: pd.DataFrame) -> pd.DataFrame:
    """Under the data's own headings and in their units, with empty columns for what is to be measured."""
    sheet: dict[str, Any] = {}
    for name, variable in {**({job.blocks.name: job.blocks} if job.blocks else {}), **job.variables}.items():
        if not variable.formula and (name in runs or is_outcome(variable) or variable is job.blocks or not job.dataset):
            column = variable.column or name
            change = conversion(split_heading(column)[1], variable.unit)
            values = runs[name] if name in runs else pd.Series(np.nan, runs.index)
            sheet[column] = (values - change.shift) / change.factor if change and change.changes else values
    return pd.concat([pd.DataFrame(sheet), runs.filter([REASON])], axis=1)


def _records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    return [*table.astype(object).where(table.notna(), None).to_dict("records")]


def _format_table(job: OptimizeJob, table: pd.DataFrame) -> list[dict[str, Any]]:
    """Numbered, with units, and with each interval in one column. Settings keep their digits."""
    columns: dict[str, Any] = {"no.": range(1, len(table) + 1)}
    settings = [*(axis.name for axis in job.space.axes), *job.space.held]
    for name in table.columns:
        title = titled(name, job.variables[name].unit) if name in job.variables else name
        if name in settings and table[name].dtype.kind == "f":
            columns[title] = [amount(value, digits=7) for value in table[name]]
        elif name.startswith("lower_") and (metric := name.removeprefix("lower_")) in job.predicted:
            ends = zip(table[name], table[f"upper_{metric}"], strict=True)
            columns[f"{metric}, 90% interval"] = [" to ".join(amount(end, digits=4) for end in pair) for pair in ends]
        elif not (name.startswith("upper_") and name.removeprefix("upper_") in job.predicted):
            columns[title] = table[name]
    return _records(pd.DataFrame(columns))
