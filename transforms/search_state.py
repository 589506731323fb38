"""What the rules work on: the engineer's task, and the decisions taken about it so far."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from time import monotonic
from typing import Any, Literal, TypeAlias
from zlib import crc32

import numpy as np
import pandas as pd

from mm2nn.common.units import Unit
from mm2nn.data.splits import blocks
from mm2nn.ir.expressions import Reference
from mm2nn.ir.predictor import Metric
from mm2nn.ir.program import Define, Field, Program
from mm2nn.learning.bayes.states import Place
from mm2nn.learning.dynamics.course import Log
from mm2nn.learning.dynamics.dynamics import Dynamics
from mm2nn.learning.dynamics.search import Term
from mm2nn.learning.experiments.design import Design
from mm2nn.learning.inspection import UNSTATED, Inspection
from mm2nn.learning.network.structure import Structure
from mm2nn.learning.plan import Candidate
from mm2nn.learning.preparation import DerivedInput, Feature, Preparation
from mm2nn.learning.rows import InnerFolds, Rows

LOG_FOLDS = 5


@dataclass(frozen=True)
class Task:
    """What to predict, from which candidates, and all that the model file says about how."""

    metric: Metric
    variables: Program
    inputs: tuple[str, ...]  # the candidates
    units: Mapping[str, str] = field(default_factory=dict)  # by variable
    dimensions: Mapping[str, Unit] = field(default_factory=dict)  # those units, read, where one is declared
    places: Mapping[str, Place] = field(default_factory=dict)  # by variable
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # by variable, as declared
    settable: frozenset[str] = frozenset()  # variables that are declared as settings, with a range or levels
    measured: frozenset[str] = frozenset()  # variables that are declared as outcomes or readings
    groups: Mapping[str, str] = field(default_factory=dict)  # by variable, the `from each` line that declares it
    unused_columns: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    kept_for: Mapping[str, str] = field(default_factory=dict)  # what needs each of those that the statement omits
    favoured: frozenset[str] = frozenset()  # by most folds of the validation, so only the final fit has any
    moved: frozenset[str] = frozenset()  # by an `optimize`, which would never move one that the model lacks
    screened: frozenset[str] = frozenset()  # computed inputs, too many for selection to judge one by one
    family: str = "network"
    hidden: Literal["vote"] | tuple[int, ...] | None = None
    most_weights: int | None = None  # of a network that is shrunk
    trainer: str = ""  # of networks; the built-in ones if empty
    members: tuple[Structure, ...] = ()  # those of a network model, which are trained as they stand
    logarithmic: bool = False  # whether those members estimate the metric's logarithm
    penalty: float | None = None  # their weight decay, if the network model states it
    is_distilled: bool = False  # whether they learn from a blend of other learners
    budget: float | None = None  # seconds; validation shares them out among its fits
    upstream: tuple["Task", ...] = ()  # of variables that are predicted on the way, and not read
    seed: int = 0
    start: Any = None  # a `WarmStart`: an earlier network, which takes the place of the rules
    log: Log | None = None  # of a soft sensor, whose rows are some of the log's
    may_be_design: bool = False  # whether a designed experiment gets its response surface, whatever the family
    is_stated: bool = (
        False  # whether a `predict` statement asks for it, and not an analysis that makes its own features
    )
    may_be_latent: bool = False  # whether a wide table may get a latent-variable model, whatever the family
    terms: tuple[tuple[str, ...], ...] = ()  # of that surface, if they are stated
    hard_to_change: frozenset[str] = frozenset()
    design: Design | None = None  # once the rows are found to be one
    spec: tuple[float | None, float | None] | None = None
    inspection: Inspection = UNSTATED
    directions: Mapping[str, int] = field(
        default_factory=dict
    )  # 1 where the metric rises with a variable, -1 if it falls

    @property
    def declared_range(self) -> tuple[float, float] | None:
        return self.ranges.get(self.metric.name)

    def keeping(self, names: Iterable[str], cause: str) -> "Task":
        """With these inputs safe from removal. The trace names `cause` as what asks for them."""
        added = {name: cause for name in names if name not in self.keep}
        return replace(self, keep=(*self.keep, *added), kept_for={**self.kept_for, **added})

    def sources(self, names: Iterable[str]) -> list[str]:
        """The predicted variables that these are, or are derived from."""
        predicted = {task.metric.name for task in self.upstream}
        steps = tuple(step for step in self.variables.steps if predicted.isdisjoint(step.gives))
        names = list(names)
        used = {*names, *(need for step in Program((), steps).reduced_to(names).steps for need in step.needs)}
        return [task.metric.name for task in self.upstream if task.metric.name in used]

    def settings(self, inputs: Iterable[str] | None = None) -> list[str]:
        """Those of the inputs that need no prediction; by default, of the candidates of the whole line."""
        if inputs is None:
            inputs = (name for task in (self, *self.upstream) for name in task.inputs)
        return [name for name in dict.fromkeys(inputs) if not (self.upstream and self.sources([name]))]


@dataclass(frozen=True)
class NetworkFile:
    """Asks the rules to end in a network model."""

    name: str
    keys: tuple[str, ...] = ()  # of the validation, which get a column in the reduced table
    given: Path | None = None  # the engineer's own network model, which is trained as it stands


@dataclass(frozen=True)
class Decision:
    """One line of the trace, with the table that backs it, headings first."""

    rule: str
    text: str
    removed: str = ""
    table: tuple[tuple[str, ...], ...] = ()


@dataclass(frozen=True, eq=False)
class SearchState:
    """What each rule takes and gives: the inputs that remain, the candidates so far, and the trace."""

    task: Task
    rows: Rows
    inputs: tuple[str, ...]
    network_file: NetworkFile | None = None
    trace: tuple[Decision, ...] = ()
    started: float = field(default_factory=monotonic)
    watched: tuple[str, ...] = ()  # removed inputs that the status checks
    directions: Mapping[str, int] = field(default_factory=dict)  # by input, as they follow from the task's
    gaps: Mapping[str, int] = field(default_factory=dict)  # by input, before rows were set aside for them
    derived: tuple[DerivedInput, ...] = ()
    voted: int = 0  # hidden neurons
    plans: tuple[Candidate, ...] = ()  # the last is trained
    decision_weights: tuple[float, ...] = ()  # on each level of a category metric
    dynamics: Dynamics | None = None  # of a soft sensor
    own_trial: InnerFolds | None = None  # of a learner that has no rivals
    own_preparation: Preparation | None = None  # likewise

    def random(self, purpose: str) -> np.random.Generator:
        """A stream for each purpose, so that one rule's draws never move another's."""
        return np.random.default_rng([self.task.seed, crc32(purpose.encode())])

    @cached_property
    def preparation(self) -> Preparation:
        learned = Preparation.learn(self.rows.table, self.inputs, self.rows.targets).directed(self.directions)
        return replace(learned, derived=self.derived)

    def structure(self, features: tuple[Feature, ...], hidden: Sequence[int], activation: str) -> Structure:
        """A network for the metric, which obeys the stated directions."""
        dense = Structure.dense(features, hidden, activation, len(self.task.metric.levels) or 1)
        return dense.obeying(self.preparation.directions(features))

    @cached_property
    def trial(self) -> InnerFolds:
        if self.dynamics:  # the bias update needs a held-out prediction for every row
            return InnerFolds(self.rows, blocks(self.rows.groups, LOG_FOLDS))
        return self.own_trial or InnerFolds.of(self.rows, self.random("trial"))

    def with_terms(self, terms: Iterable[Term]) -> "SearchState":
        """With a field and a column for each of these terms of a soft sensor's signals."""
        dynamics, task, table = self.dynamics, self.task, self.rows.table
        assert dynamics
        new = {name: term for term in terms if (name := dynamics.name_of(term)) not in dynamics.terms}
        courses = dynamics.courses(table.index.to_numpy())
        columns = pd.DataFrame(
            {name: courses[signal].terms([tap])[0] for name, (signal, tap) in new.items()}, table.index
        )
        fields = (Field(name, name, unit=task.units.get(signal, "")) for name, (signal, _) in new.items())
        return replace(
            self,
            task=replace(task, variables=Program((*task.variables.fields, *fields), task.variables.steps)),
            rows=replace(self.rows, table=pd.concat([table, columns], axis=1)),
            dynamics=replace(dynamics, terms={**dynamics.terms, **new}),
        )

    def standing_for(self, terms: Mapping[str, Term]) -> "SearchState":
        """With each signal's name for one of its terms, so that the status and an equation speak of the signals."""
        state = self.with_terms(terms.values())
        assert state.dynamics
        names, variables = (
            {signal: state.dynamics.name_of(term) for signal, term in terms.items()},
            state.task.variables,
        )
        fields = tuple(field for field in variables.fields if field.name not in terms)
        steps = [Define(signal, Reference(name)) for signal, name in names.items()]
        variables = Program(fields, (*steps, *(step for step in variables.steps if step.gives[0] not in terms)))
        table = state.rows.table.assign(**{signal: state.rows.table[name] for signal, name in names.items()})
        return replace(state, task=replace(state.task, variables=variables), rows=replace(state.rows, table=table))

    def noting(self, *decisions: Decision) -> "SearchState":
        return self._alike(trace=self.trace + decisions)

    def _alike(self, **changes: Any) -> "SearchState":
        """For changes that leave the rows and inputs alone, so that what was worked out from them is kept."""
        state = replace(self, **changes)
        vars(state).update({name: vars(self)[name] for name in ("preparation", "trial") if name in vars(self)})
        return state

    def without(self, reasons: Mapping[str, str], rule: str) -> "SearchState":
        kept = replace(self, inputs=tuple(name for name in self.inputs if name not in reasons))
        return kept.noting(*(Decision(rule, reason, removed=name) for name, reason in reasons.items()))

    def planning(self, plan: Candidate, *decisions: Decision) -> "SearchState":
        return self._alike(plans=(*self.plans, plan)).noting(*decisions)

    def choosing(self, rule: str, what: str, tried: Mapping[str, Candidate], chosen: str = "") -> "SearchState":
        """Plans the chosen one, or else the one with the least held-out error."""
        errors = {name: self.trial.error(plan.held_out) for name, plan in tried.items()}
        chosen = chosen or min(errors, key=errors.__getitem__)
        table = ((what, "held-out error"), *((name, f"{error:.4g}") for name, error in errors.items()))
        return self.planning(tried[chosen], Decision(rule, f"for the {what}, it chose {chosen}", table=table))


Rule: TypeAlias = Callable[[SearchState], SearchState]
