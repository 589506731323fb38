"""From an `optimize` statement to the space to search, and the predictions that the search needs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

from mm2nn.analyses.optimize.mixtures import balance
from mm2nn.analyses.optimize.plant import Goal, Limit
from mm2nn.analyses.optimize.space import Axis, Space
from mm2nn.common.errors import InputError, did_you_mean
from mm2nn.data import Dataset, load
from mm2nn.data.dataset import Loaded
from mm2nn.data.history import depending_on_history
from mm2nn.ir.columns import level_key
from mm2nn.ir.expressions import Reference, call
from mm2nn.ir.program import Define, Program
from mm2nn.language import CheckedModel, folder
from mm2nn.language.lines import Line, is_settable, named_variables
from mm2nn.language.model import is_block, reachable, sort_topologically, spec_of, with_blocks
from mm2nn.language.timing import is_soft_sensor
from mm2nn.learning.experiments.recognition import MOST_SET_POINTS, set_points
from mm2nn.metamodels import manufacturing as mfg
from mm2nn.pipeline.conformance import Spec
from mm2nn.pipeline.problem import FEWEST_ROWS, Problem, make_problem
from mm2nn.pipeline.tasks import task_for
from mm2nn.transforms.search_state import Task

_TRAINED = WeakKeyDictionary[CheckedModel, dict[str, Any]]()


@dataclass(frozen=True)
class Request:
    """What the model says of its first design."""

    kind: str = ""
    runs: int | None = None
    centre_points: int | None = None
    blocks: int = 1
    hard_to_change: tuple[str, ...] = ()
    effect_size: float = 2.0  # in standard deviations of the noise


@dataclass(frozen=True, eq=False)
class OptimizeJob:
    """The goals and limits, the space to search, and the models to train for it."""

    folder: str
    goals: tuple[Goal, ...]
    limits: tuple[Limit, ...]
    nominal: bool
    request: Request
    blocks: mfg.Variable | None
    specs: Mapping[str, Spec]
    deviations: Mapping[str, float]  # of the settings that have a tolerance
    space: Space  # as declared; it holds only what the statement says
    others: tuple[str, ...]  # parameters that are neither moved nor held by the statement
    formulas: Program
    variables: Mapping[str, mfg.Variable]
    predicted: tuple[str, ...]  # those that the goals and limits need
    problems: tuple[Problem, ...]
    rivals: Mapping[str, Problem]  # by metric: a Gaussian process, where further runs have outgrown a design's grid
    dataset: Dataset | None  # with none, a first design of experiments is made
    model_file: str
    digest: str
    seed: int
    trained: dict[str, Any]  # what the statements of its model have trained so far, since they often need the same


def prepare_job(model: CheckedModel, statement: mfg.Optimize, seed: int) -> OptimizeJob:
    """Raises InputError if the data has no row where a setting may be moved or is held."""
    line, dataset = Line(statement, whole=True), model.datasets.get(folder(statement))
    held: dict[mfg.Variable, str | float] = {
        hold.variable: hold.value if hold.variable.category else float(hold.value) for hold in statement.holds
    }
    variables = line.behind(named_variables(statement))
    by_name = {one.name: one for one in variables}
    free = [one for one in variables if one not in held and not line.is_predicted(one)]
    computable = {one: line.parts(one) for one in free if line.is_computable(one)}
    computed = [one for one in sort_topologically(computable)[0] if one in computable]
    needed = reachable(named_variables(statement), computable.get)
    predicted = [one for one in variables if one in needed and line.is_predicted(one)]
    axes = tuple(_axis(one) for one in free if is_settable(one))

    def problem(variable: mfg.Variable, *, may_be_design: bool = True) -> Problem:
        asked = line.statements.get(variable)
        is_log = asked and is_soft_sensor(asked)
        rows = _as_table(model, asked) if asked and is_log else model.datasets[folder(asked or statement)]
        task = task_for(variable, line, rows, seed)
        task = replace(task, may_be_design=task.may_be_design and may_be_design)
        stages = [
            one if by_name[one.metric.name] in line.statements else _smooth(one, by_name[one.metric.name])
            for one in (task, *task.upstream)
        ]
        return make_problem(replace(stages[0], upstream=tuple(stages[1:])), rows)

    for axis in axes:
        if dataset and axis.within(dataset.table[axis.name]) is None:
            raise InputError(f"no row of the data has {axis.name} where it can be set; correct its range or levels")
    for variable, value in held.items():
        if dataset and variable.category and variable in variables:
            seen = list(dataset.table[variable.name].cat.categories)
            if level_key(str(value)) not in map(level_key, seen):
                raise InputError(f'no row of the data has {variable.name} "{value}"{did_you_mean(str(value), seen)}')
    problems = {one: problem(one) for one in predicted if dataset}
    outgrown = [one for one, own in problems.items() if one not in line.statements and _is_off_the_grid(own)]
    limits = [Limit(one.text, model.trees[one.condition]) for one in statement.limits]
    space = Space(axes, {one.name: value for one, value in held.items() if one in variables})
    space = balance(space, [limit.condition for limit in limits])
    ranged = (*(one for one in computed if isinstance(one, mfg.Parameter)), *(by_name[name] for name in space.balanced))
    parameters = [one for one in variables if isinstance(one, mfg.Parameter)]
    blocks = next(filter(is_block, with_blocks(variables)), None)
    request = Request(
        statement.design or "",
        statement.experiments,
        statement.centrePoints,
        len(blocks.levels) or 1 if blocks else 1,
        tuple(one.name for one in parameters if one.hardToChange),
    )
    return OptimizeJob(
        folder(statement),
        tuple(
            Goal(one.text, model.trees[one.quantity], _unit(one), one.maximize, one.target) for one in statement.goals
        ),
        (*limits, *filter(None, map(_range, ranged))),
        statement.nominal,
        replace(request, effect_size=statement.effect / statement.noise)
        if statement.effect and statement.noise
        else request,
        blocks,
        {one.name: spec for one in named_variables(statement) if (spec := spec_of(one))},
        {one.name: one.tolerance / 3 for one in parameters if one.tolerance},
        space,
        tuple(one.name for one in free if not is_settable(one) and one not in computed),
        Program((), tuple(Define(one.name, model.trees[one.formula]) for one in computed if one.formula)),
        by_name,
        tuple(one.name for one in predicted),
        tuple(problems.values()),
        {one.name: problem(one, may_be_design=False) for one in outgrown},
        dataset,
        model.path.name,
        model.digest,
        seed,
        _TRAINED.setdefault(model, {}),
    )


def _is_off_the_grid(problem: Problem) -> bool:
    design, table = problem.task.design, problem.rows.table
    if not design or design.strata or len(table) < FEWEST_ROWS:
        return False
    factors = (name for name, factor in design.factors.items() if factor.degree and not factor.levels)
    return any(set_points(table[name]).max() >= MOST_SET_POINTS for name in factors)


def _as_table(model: CheckedModel, statement: mfg.Predict) -> Dataset:
    """The rows of a soft sensor's log that it learns from. A search reads each on its own."""
    (query,) = model.queries[folder(statement)]
    conditions = query.variables.then(*(Define(f"where.{k}", one) for k, one in enumerate(query.where)))
    if depending_on_history(conditions):
        raise InputError(f"`optimize` reads each row on its own, but `predict {statement.metric.name}` looks back")
    if isinstance(query.path, Loaded):
        raise InputError(f"`predict {statement.metric.name}` is a soft sensor, so run `mm2nn optimize` on all the data")
    return load(query)


def _smooth(task: Task, variable: mfg.Variable) -> Task:
    return replace(task, family="network" if variable.category or task.directions else "gaussian")


def _axis(variable: mfg.Variable) -> Axis:
    if variable.levels:
        return Axis(
            variable.name,
            levels=tuple(variable.levels) if variable.category else tuple(sorted(map(float, variable.levels))),
        )
    assert variable.low is not None and variable.high is not None
    if variable.whole:
        return Axis(variable.name, math.ceil(variable.low), math.floor(variable.high), 1)
    axis = Axis(variable.name, variable.low, variable.high, getattr(variable, "step", None) or 0)
    return axis.between(axis.low, axis.high) or axis


def _unit(goal: mfg.Goal) -> str:
    return goal.quantity.variable.unit if isinstance(goal.quantity, mfg.VariableReference) else ""


def _range(variable: mfg.Variable) -> Limit | None:
    value, low, high = Reference(variable.name), variable.low, variable.high
    if low is None or high is None:
        return None
    inside = call("and", call("greaterOrEqual", value, low), call("lessOrEqual", value, high))
    return Limit(f"{variable.name} in {low:g} .. {high:g}", inside)
