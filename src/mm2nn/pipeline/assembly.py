"""Joins preparation, a trained learner and the rules for gaps, levels and ranges into one Predictor."""

from collections.abc import Sequence

from mm2nn.core.columns import level_key
from mm2nn.core.expressions import Constant, Expression, Reference, call, joined
from mm2nn.core.predictor import OK, STATUS, Metric, Predictor
from mm2nn.core.program import Define, Program
from mm2nn.learning.plan import Trained
from mm2nn.learning.preparation import CategoryInput, NumberInput, Preparation
from mm2nn.transforms.draft import Task

ROUNDING = 1e-12  # engines round a derived input differently; that must not carry it out of its range


def assemble(task: Task, preparation: Preparation, trained: Trained, emphasis: Sequence[float] = ()) -> Predictor:
    """`emphasis` weighs each level's probability when the predicted level is chosen."""
    inputs, metric = list(preparation.inputs.values()), task.metric
    demands = [demand for given in inputs if (demand := _demand(given))]
    notes = [Define(f"{given.name}.note", _note(given, _label(given.name, task.variables))) for given in inputs]
    acceptance = [Define("row.accepted", joined("and", demands))] if demands else []

    def if_accepted(estimate: str) -> Expression:
        return call("if", Reference("row.accepted"), Reference(estimate)) if demands else Reference(estimate)

    names = metric.probabilities or (metric.predicted,)
    estimates = [Define(name, if_accepted(estimate)) for name, estimate in zip(names, trained.estimates, strict=True)]
    results = [*estimates, _choice(metric, emphasis)] if metric.levels else estimates
    steps = (*preparation.steps(trained.features), *acceptance, *trained.steps, *results, *notes, *_status(notes))
    outputs = (metric.predicted, *metric.probabilities, STATUS)
    return Predictor(metric, task.variables.then(*steps).reduced_to(outputs), outputs)


def _choice(metric: Metric, emphasis: Sequence[float]) -> Define:
    weights = zip(metric.probabilities, emphasis or [1.0] * len(metric.levels), strict=True)
    return Define(
        metric.predicted, call("likeliest", *(call("*", Reference(p), w) for p, w in weights), *metric.levels)
    )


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


def _label(name: str, variables: Program) -> str:
    columns = [field.column for field in variables.reduced_to([name]).fields]
    return name if columns in ([name], []) else f"{name} ({', '.join(columns)})"


def _status(notes: list[Define]) -> list[Define]:
    if not notes:
        return [Define(STATUS, Constant(OK))]
    all_notes = Define("row.notes", joined("concat", [Reference(note.name) for note in notes]))
    text = Reference(all_notes.name)
    return [all_notes, Define(STATUS, call("if", call("equal", text, ""), OK, call("trimBlanks", text)))]
