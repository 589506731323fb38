"""Runs an optimisation and gathers its files."""

import logging
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mm2nn.analyses.optimize.job import OptimizeJob
from mm2nn.analyses.optimize.plant import Limit, allowed
from mm2nn.analyses.optimize.report import verdict
from mm2nn.analyses.optimize.report.figures import draw_pareto_front
from mm2nn.analyses.optimize.report.tables import REASON, as_records, format_table, run_sheet
from mm2nn.analyses.optimize.summary import DesignFacts, OptimizeSummary
from mm2nn.analyses.optimize.train.advisor import train_advisor
from mm2nn.analyses.optimize.train.capability import simulate_production
from mm2nn.analyses.optimize.train.experiments import next_runs
from mm2nn.analyses.optimize.train.planning import plan_design
from mm2nn.analyses.optimize.train.search import Search
from mm2nn.common.errors import InputError
from mm2nn.common.text import as_typed, titled
from mm2nn.data import Dataset, write_csv
from mm2nn.ir.columns import Numbers, to_table
from mm2nn.ir.expressions import Reference, references
from mm2nn.language.formulas.compiler import YIELD
from mm2nn.reporting.report import Verdict, make_result
from mm2nn.results.result import Content, Result, provenance

NEXT_RUNS = 6

progress = logging.getLogger(__name__)


def build_result(job: OptimizeJob) -> Result:
    """Searches the settings or, with no data, plans a first design; and makes the tables and report."""
    summary = OptimizeSummary(
        **provenance("optimize", job.folder, job.seed, job.digest, job.dataset),
        units={name: variable.unit for name, variable in job.variables.items()},
        feasible=True,
        settings={},
    )
    judged, tables, figures = _search(job, job.dataset, summary) if job.dataset else _plan_first_design(job, summary)
    summary.experiments = as_records(tables["experiments"])
    sheets = {**tables, "experiments": run_sheet(job, tables["experiments"])}
    files: dict[str, Content] = {
        f"{name}.csv": partial(write_csv, table) for name, table in sheets.items() if len(table)
    }
    held = {"choices": list(summary.held), "experiments": []}  # the choices stand under a table of those
    shown = {name: format_table(job, table.drop(columns=held[name], errors="ignore")) for name, table in tables.items()}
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
    size, runs = job.request.effect_size, space.table(plan.points)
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
    advisor = train_advisor(job, dataset)
    progress.info("%s: searching", job.folder)
    search, figures, binds = advisor.search, dict[str, Any](), list[str]()
    unused = [axis.name for axis in search.space.axes if axis.name not in advisor.relevant]
    front = search.as_tried(search.front(), advisor.table[unused])
    choices, best = pd.DataFrame(), dict[str, Any]()
    if len(front.points):
        gaps = (front.costs - front.costs.min(axis=0)) / (np.ptp(front.costs, axis=0) + 1e-300)
        chosen, choices = int(np.linalg.norm(gaps, axis=1).argmin()), _predict_outcomes(job, search, front.points)
        summary.production = simulate_production(
            search.plant, search.space.settings(front.points[[chosen]]), job.goals[0]
        )
        judged, best = (
            verdict.judge_choice(job, advisor, front, chosen, summary.production),
            as_records(choices)[chosen],
        )
        if len(choices) > 1:
            labels = [titled(goal.text, goal.unit) for goal in job.goals]
            figures["front"] = draw_pareto_front(labels, choices[[goal.text for goal in job.goals]].to_numpy(), chosen)
            figures["chosen"] = chosen
    else:
        binds, judged = verdict.judge_failure(job, advisor)

    runs, declared = NEXT_RUNS if job.request.runs is None else job.request.runs, advisor.declared.for_runs()
    points, reasons = next_runs(advisor, declared, _limits_on_settings(job, ()), runs, np.random.default_rng(job.seed))
    moved = [axis.name for axis in job.space.axes]
    held = advisor.declared.held
    idle = [name for name in held if name not in advisor.relevant]
    choices = choices.drop(columns=idle, errors="ignore")
    summary.feasible, summary.binding, summary.choices = bool(best), binds, as_records(choices)
    summary.settings = {name: value for name, value in best.items() if name in moved}
    summary.held = {name: value for name, value in held.items() if name not in idle}
    summary.expected = {name: value for name, value in best.items() if name not in moved and name not in held}
    experiments = declared.table(points).drop(columns=idle).assign(**{REASON: reasons})
    return judged, {"choices": choices, "experiments": experiments}, figures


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
