"""Joins preparation, trained learners and the rules for gaps, levels and ranges into one Predictor."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from mm2nn.core.columns import level_key
from mm2nn.core.expressions import Call, Constant, Expression, Reference, call, joined
from mm2nn.core.faults import InputError
from mm2nn.core.predictor import OK, STATUS, Predictor
from mm2nn.core.program import Define, Estimate, Program, Step
from mm2nn.learning.plan import Trained
from mm2nn.learning.preparation import CategoryInput, NumberInput, Preparation
from mm2nn.transforms.draft import Decision, Task

ROUNDING = 1e-12  # engines round a derived input differently; that must not carry it out of its range


@dataclass(frozen=True, eq=False)
class Stage:
    """The trained model of one metric."""

    task: Task
    trace: tuple[Decision, ...]
    preparation: Preparation  # of the inputs that stayed
    trained: Trained
    emphasis: tuple[float, ...] = ()  # on each level's probability, when the predicted level is chosen


def assemble(last: Stage, upstream: Sequence[Stage] = ()) -> Predictor:
    """The prediction of each upstream stage takes the place of its variable."""
    metric, variables = last.task.metric, last.task.variables
    replaced = {stage.task.metric.name for stage in upstream}
    # Where stages share an input, the one that accepts least speaks for all.
    givens = (given for stage in (*upstream, last) for given in stage.preparation.inputs.values())
    inputs: dict[str, NumberInput | CategoryInput] = {}
    for given in givens:
        inputs[given.name] = min(inputs.get(given.name, given), given, key=_leniency)
    demands = [demand for given in inputs.values() if (demand := _demand(given))]
    notes = [Define(f"{name}.note", _note(given, _label(name, variables, replaced))) for name, given in inputs.items()]

    def if_accepted(name: str, value: Expression) -> Define:
        return Define(name, call("if", Reference("row.accepted"), value) if demands else value)

    estimates = [Reference(name) for name in last.trained.estimates]
    results = [
        if_accepted(metric.predicted, _prediction(last)),
        *map(if_accepted, metric.probabilities, estimates),
        *(if_accepted(stage.task.metric.predicted, Reference(stage.task.metric.name)) for stage in upstream),
    ]
    steps = [
        *(step for step in variables.steps if replaced.isdisjoint(step.gives)),
        *(step for stage in upstream for step in _as_variable(stage)),
        *(given.key for given in inputs.values() if isinstance(given, CategoryInput)),
        *last.preparation.steps(last.trained.features),
        *([Define("row.accepted", joined("and", demands))] if demands else []),
        *last.trained.steps,
        *results,
        *notes,
        *_status(notes),
    ]
    fields, outputs = tuple(f for f in variables.fields if f.name not in replaced), (*(r.name for r in results), STATUS)
    return Predictor(metric, Program(fields, _in_order(steps)).reduced_to(outputs), outputs)


def _prediction(stage: Stage) -> Expression:
    estimates, levels = [Reference(name) for name in stage.trained.estimates], stage.task.metric.levels
    if not levels:
        return estimates[0]
    weighted = zip(estimates, stage.emphasis or [1.0] * len(levels), strict=True)
    return call("likeliest", *(call("*", *pair) for pair in weighted), *levels)


def _as_variable(stage: Stage) -> list[Step]:
    """The stage's steps under names of their own, ending in its variable."""
    name, steps = stage.task.metric.name, (*stage.preparation.steps(stage.trained.features), *stage.trained.steps)
    own = {given for step in steps for given in step.gives}

    def rename(old: str) -> str:
        return f"{name}/{old}" if old in own else old

    return [
        Define(rename(step.name), _renamed(step.expression, rename))
        if isinstance(step, Define)
        else Estimate(tuple(map(rename, step.gives)), step.estimator, tuple(map(rename, step.needs)))
        for step in (*steps, Define(name, _prediction(stage)))
    ]


def _renamed(expression: Expression, rename: Callable[[str], str]) -> Expression:
    if isinstance(expression, Call):
        return Call(expression.function, tuple(_renamed(argument, rename) for argument in expression.arguments))
    return Reference(rename(expression.name)) if isinstance(expression, Reference) else expression


def _in_order(steps: Sequence[Step]) -> tuple[Step, ...]:
    giver = {name: step for step in steps for name in step.gives}
    graph = {step.gives: [giver[name].gives for name in step.needs if name in giver] for step in giver.values()}
    try:
        return tuple(giver[gives[0]] for gives in TopologicalSorter(graph).static_order())
    except CycleError as error:
        names = dict.fromkeys(gives[0] for gives in error.args[1] if gives[0].isidentifier())
        raise InputError(f"{' and '.join(names)} would be predicted from each other; narrow `inputs`") from None


def _leniency(given: NumberInput | CategoryInput) -> tuple[bool, float]:
    return given.gaps > 0, len(given.levels) if isinstance(given, CategoryInput) else given.high - given.low


def _demand(given: NumberInput | CategoryInput) -> Expression | None:
    """What a row must meet, in this input, to get a prediction."""
    if isinstance(given, NumberInput):
        return None if given.gaps else call("not", call("isMissing", Reference(given.name)))
    empty = call("isMissing", Reference(given.key.name))
    return call("or", empty, _known(given)) if given.gaps else call("and", call("not", empty), _known(given))


def _known(given: CategoryInput) -> Expression:
    return call("isIn", Reference(given.key.name), *map(level_key, given.levels))


def _note(given: NumberInput | CategoryInput, label: str) -> Expression:
    empty = f"{label} is empty and was filled in. " if given.gaps else f"{label} is empty. "
    if isinstance(given, CategoryInput):
        value = Reference(given.key.name)
        otherwise = call("if", _known(given), "", f"{label} has a level that training did not see. ")
    else:
        value = Reference(given.name)
        slack = ROUNDING * max(abs(given.low), abs(given.high))
        outside = call("or", call("lessThan", value, given.low - slack), call("greaterThan", value, given.high + slack))
        otherwise = call("if", outside, f"{label} is outside the training range {given.low:g} .. {given.high:g}. ", "")
    return call("if", call("isMissing", value), empty, otherwise)


def _label(name: str, variables: Program, predicted: set[str]) -> str:
    if name in predicted:
        return f"the predicted {name}"
    columns = [field.column for field in variables.reduced_to([name]).fields]
    return name if columns in ([name], []) else f"{name} ({', '.join(columns)})"


def _status(notes: list[Define]) -> list[Define]:
    if not notes:
        return [Define(STATUS, Constant(OK))]
    all_notes = Define("row.notes", joined("concat", [Reference(note.name) for note in notes]))
    text = Reference(all_notes.name)
    return [all_notes, Define(STATUS, call("if", call("equal", text, ""), OK, call("trimBlanks", text)))]
