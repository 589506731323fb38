"""The task of predicting one variable of a model, with the tasks upstream of it."""

from dataclasses import replace

from mm2nn.common.units import parse_unit
from mm2nn.data import Dataset
from mm2nn.data.headers import name_key
from mm2nn.ir.predictor import Metric
from mm2nn.ir.program import Program
from mm2nn.language import declared_variables
from mm2nn.language.lines import Line, is_outcome, is_settable, moved_for
from mm2nn.language.model import directions_of, processes_used, reachable, spec_of, suppliers, variables_of, with_blocks
from mm2nn.learning.bayes.states import Place
from mm2nn.learning.inspection import Inspection
from mm2nn.learning.monotonicity import with_signs_held
from mm2nn.learning.network.keras_trainer import require_keras
from mm2nn.metamodels import manufacturing as mfg
from mm2nn.metamodels import network as net
from mm2nn.transforms.search_state import Task


def places(statement: mfg.Predict) -> dict[str, Place]:
    """In a process come its settings, its readings, its derived parameters and its metrics, each as declared."""
    found, feeding = {}, suppliers(statement.eRoot())
    for process in processes_used(statement):
        upstream = frozenset(one.name for one in reachable(feeding[process], feeding.get))
        for rank, variable in enumerate(sorted(variables_of(process), key=_stage)):
            found[variable.name] = Place(process.name, upstream, rank, setting=not any(_stage(variable)))
    return found


def _stage(variable: mfg.Variable) -> tuple[bool, bool, bool]:
    is_parameter = isinstance(variable, mfg.Parameter)
    return not is_parameter, bool(variable.formula), is_parameter and bool(variable.measured)


def task_for(variable: mfg.Variable, line: Line, dataset: Dataset, seed: int) -> Task:
    """The task of one variable, with a task for each variable that is predicted on the way to it."""
    behind = line.behind(line.inputs(variable))
    variables = _formulas(dataset, line, [variable, *filter(line.is_predicted, behind)])
    declared = declared_variables(variable.eRoot())
    units = {one.name: one.unit for one in declared}
    dimensions = {name: parse_unit(unit) for name, unit in units.items() if unit}
    ranges = {one.name: ends for one in declared if (ends := _declared_range(one))}
    settable, measured = (frozenset(one.name for one in declared if test(one)) for test in (is_settable, is_outcome))
    groups = {one.name: one.group for one in declared if one.group}
    hard = frozenset(one.name for one in declared if isinstance(one, mfg.Parameter) and one.hardToChange)

    def stage(metric: mfg.Variable) -> Task:
        inputs = tuple(one.name for one in line.inputs(metric))
        task = Task(metric_of(metric, variables), variables, inputs, units, dimensions, seed=seed)
        task = replace(task, ranges=ranges, settable=settable, measured=measured, hard_to_change=hard, groups=groups)
        task = replace(task, moved=frozenset(one.name for one in moved_for(metric)))
        directions = {one.name: sign for one, sign in directions_of(metric).items()}
        task = replace(task, directions=directions, may_be_design=not directions)
        if isinstance(metric, mfg.Metric):
            inspection = Inspection(tuple(metric.bad), metric.escapeCost or 0, metric.rejectCost or 0)
            task = replace(task, spec=spec_of(metric), inspection=inspection)
        return _as_asked(task, line.statements[metric]) if metric in line.statements else task

    needed = variables.reduced_to(one.name for one in with_blocks((variable, *behind)))
    used = {name_key(field.column) for field in needed.fields}
    return replace(
        stage(variable),
        unused_columns=tuple(dict.fromkeys(name for name in dataset.columns if name and name_key(name) not in used)),
        upstream=tuple(stage(one) for one in behind if line.is_predicted(one) and one is not variable),
    )


def _formulas(dataset: Dataset, line: Line, metrics: list[mfg.Variable]) -> Program:
    """Those of the inputs that a stated direction passes through are made to keep their own direction everywhere."""
    variables, names = dataset.query.variables, set[str]()
    for metric in filter(directions_of, metrics):
        stated = {one.name for one in directions_of(metric)}
        causes = stated.union(variables.reduced_to(stated).names())
        for given in line.inputs(metric):
            behind = variables.reduced_to([given.name]).names()
            names.update(behind if causes.intersection(behind) else ())
    return with_signs_held(variables, names, dataset.table) if names else variables


def metric_of(variable: mfg.Variable | net.Variable, variables: Program) -> Metric:
    """A variable as the target of a predictor."""
    columns = {field.name: field.column for field in variables.fields}
    return Metric(variable.name, columns.get(variable.name, variable.name), variable.unit or "")


def _declared_range(variable: mfg.Variable) -> tuple[float, float] | None:
    if variable.levels and not variable.category:
        return min(map(float, variable.levels)), max(map(float, variable.levels))
    return None if variable.low is None or variable.high is None else (variable.low, variable.high)


def _as_asked(task: Task, statement: mfg.Predict) -> Task:
    if statement.trainer == "keras":
        require_keras()
    is_open = not statement.eIsSet("family") or statement.family in ("linear", "best")
    is_free = is_open and not (statement.vote or statement.hidden or statement.trainer)
    return replace(
        task,
        places=places(statement),
        keep=tuple(variable.name for variable in statement.keep),
        family=statement.family,
        hidden="vote" if statement.vote else tuple(statement.hidden) or None,
        trainer=statement.trainer or "",
        budget=statement.budgetSeconds,
        may_be_design=task.may_be_design and is_free,
        is_stated=True,
        may_be_latent=is_free and not task.directions and statement.family != "linear",
        terms=tuple(tuple(one.name for one in term.factors) for term in statement.terms if term.factors),
    )
