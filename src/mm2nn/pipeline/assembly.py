"""Joins preparation, trained learners and the rules for gaps, levels and ranges into one Predictor."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from graphlib import CycleError
from itertools import compress

from mm2nn.common.errors import InputError
from mm2nn.ir.expressions import Expression, Reference, call, join_terms, sum_terms
from mm2nn.ir.predictor import SPECTRA, STATUS, Predictor
from mm2nn.ir.program import Define, Program, Step, rename_step
from mm2nn.learning.domain import UNBOUNDED, Domain
from mm2nn.learning.latent.oddness import COMPLETE, NOTE
from mm2nn.learning.latent.plan import TrainedLatent
from mm2nn.learning.latent.spectrum import Spectrum
from mm2nn.learning.outliers import Outliers
from mm2nn.learning.plan import Trained
from mm2nn.learning.preparation import CategoryInput, NumberInput, Preparation
from mm2nn.pipeline.status import NO_CAUTIONS, Cautions, demand, status_steps
from mm2nn.transforms.search_state import Decision, Task

ACCEPTED = "row.accepted"


@dataclass(frozen=True, eq=False)
class Stage:
    """The trained model of one metric."""

    task: Task
    trace: tuple[Decision, ...]
    preparation: Preparation  # of the inputs that stayed
    trained: Trained
    decision_weights: tuple[float, ...] = ()  # on each level's probability, when the predicted level is chosen
    domain: Domain = UNBOUNDED
    outliers: tuple[Outliers, ...] = ()  # which it did not learn from
    watched: Preparation = field(default_factory=lambda: Preparation({}))  # of the inputs that only the status reads

    @property
    def read_whole(self) -> tuple[Spectrum, ...]:
        return self.trained.spectra.parts if isinstance(self.trained, TrainedLatent) else ()

    @property
    def single_inputs(self) -> list[NumberInput | CategoryInput]:
        """Those that are in no spectrum, which is checked as a whole."""
        together = {name for one in self.read_whole for name in one.columns}
        return [given for name, given in self.preparation.inputs.items() if name not in together]


def assemble(
    last: Stage, upstream: Sequence[Stage] = (), cautions: Cautions = NO_CAUTIONS, *, declines: bool = True
) -> Predictor:
    """The prediction of each upstream stage takes the place of its variable.

    Unless it `declines`, a row with a gap or a level that training did not see is predicted too.
    """
    metric, variables = last.task.metric, last.task.variables
    replaced = {stage.task.metric.name for stage in upstream}
    # Where stages share an input, the one that accepts least speaks for all.
    givens = (given for stage in (*upstream, last) for given in stage.single_inputs)
    inputs: dict[str, NumberInput | CategoryInput] = {}
    for given in givens:
        inputs[given.name] = min(inputs.get(given.name, given), given, key=_leniency)
    demands = [one for given in inputs.values() if declines and (one := demand(given))]
    spectra = [
        ("" if stage is last else f"{stage.task.metric.name}/", one)
        for stage in (*upstream, last)
        for one in stage.read_whole
    ]
    demands += [Reference(prefix + one.named(COMPLETE)) for prefix, one in spectra if declines]
    wholes = {one.name: prefix + one.named(NOTE) for prefix, one in spectra}
    watched = only_watched(last, upstream)
    labels = {name: name if last.task.log else _label(name, variables, replaced) for name in inputs | watched}

    def if_accepted(name: str, value: Expression) -> Define:
        return Define(name, call("if", Reference(ACCEPTED), value) if demands else value)

    estimates = [Reference(name) for name in last.trained.estimates]
    results = [
        if_accepted(metric.predicted, _prediction(last)),
        *map(if_accepted, metric.probabilities, estimates),
        *(if_accepted(stage.task.metric.predicted, Reference(stage.task.metric.name)) for stage in upstream),
    ]
    steps = [
        *(step for step in variables.steps if replaced.isdisjoint(step.gives)),
        *(step for stage in upstream for step in _as_variable(stage)),
        *(given.key for given in (inputs | watched).values() if isinstance(given, CategoryInput)),
        *last.preparation.steps(last.trained.features),
        *([Define(ACCEPTED, join_terms("and", demands))] if demands else []),
        *last.trained.steps,
        *results,
        *status_steps(inputs, watched, labels, cautions, wholes.values()),
    ]
    fields, outputs = tuple(f for f in variables.fields if f.name not in replaced), (*(r.name for r in results), STATUS)
    program = _in_order(Program(fields, tuple(steps))).reduced_to(outputs)
    needed = set(program.reduced_to([*outputs[:-1], *inputs]).fields)
    fields = tuple(one if one in needed else replace(one, optional=True) for one in program.fields)
    read = {one.name: [field.name for field in program.reduced_to(one.columns).fields] for _, one in spectra}
    return Predictor(metric, replace(program, fields=fields), outputs, {SPECTRA: json.dumps(read)} if read else {})


def only_watched(last: Stage, upstream: Sequence[Stage]) -> dict[str, NumberInput | CategoryInput]:
    """The watched inputs that no stage of the line learned from."""
    stages = (*upstream, last)
    used = {name for stage in stages for name in stage.preparation.inputs}
    return {name: one for stage in stages for name, one in stage.watched.inputs.items() if name not in used}


def _prediction(stage: Stage) -> Expression:
    estimates, levels = [Reference(name) for name in stage.trained.estimates], stage.task.metric.levels
    if not levels:
        return stage.domain.clipped(estimates[0])
    inspection, weights = stage.task.inspection, stage.decision_weights
    if not inspection.has_costs:
        weighted = zip(estimates, weights or [1.0] * len(levels), strict=True)
        return call("likeliest", *(call("*", *pair) for pair in weighted), *levels)
    # All bad levels count together. The side that loses is then put out of the running.
    is_bad = inspection.is_bad(levels).tolist()
    chance = sum_terms([one for one, own in zip(estimates, is_bad, strict=True) if own])
    odds = max(compress(weights, is_bad), default=inspection.escape_cost / inspection.reject_cost)
    lead = call("if", call("greaterOrEqual", chance, 1 / (1 + odds)), 2, -2)
    return call(
        "likeliest",
        *(call("+", one, lead) if own else one for one, own in zip(estimates, is_bad, strict=True)),
        *levels,
    )


def _as_variable(stage: Stage) -> list[Step]:
    """The stage's steps under names of their own, ending in its variable."""
    name, steps = stage.task.metric.name, (*stage.preparation.steps(stage.trained.features), *stage.trained.steps)
    own = {given for step in steps for given in step.gives}

    def rename(old: str) -> str:
        return f"{name}/{old}" if old in own else old

    return [rename_step(step, rename) for step in (*steps, Define(name, _prediction(stage)))]


def _in_order(program: Program) -> Program:
    try:
        return program.in_order()
    except CycleError as error:
        names = dict.fromkeys(gives[0] for gives in error.args[1] if gives[0].isidentifier())
        raise InputError(f"{' and '.join(names)} would be predicted from each other; narrow `inputs`") from None


def _leniency(given: NumberInput | CategoryInput) -> tuple[bool, float]:
    return given.gaps > 0, len(given.levels) if isinstance(given, CategoryInput) else given.high - given.low


def _label(name: str, variables: Program, predicted: set[str]) -> str:
    if name in predicted:
        return f"the predicted {name}"
    columns = [one.column for one in variables.reduced_to([name]).fields]
    return name if columns in ([name], []) else f"{name} ({', '.join(columns)})"
