"""A fit that starts from the network of an earlier result, and not from chance."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
import pandas as pd

from mm2nn.common.text import listed
from mm2nn.data import Dataset
from mm2nn.ir.columns import Numbers, level_key
from mm2nn.learning.lessons import settings_around
from mm2nn.learning.network.continual import Member, TrainingSet, train_on
from mm2nn.learning.network.convolution import ConvolutionalStructure
from mm2nn.learning.network.expansion import widen_scale
from mm2nn.learning.network.plan import trained_networks
from mm2nn.learning.rows import Rows
from mm2nn.pipeline.assembly import Stage
from mm2nn.pipeline.continual.checkpoint import Checkpoint, Seen
from mm2nn.pipeline.continual.correction import MOST_STORED, corrected_answers
from mm2nn.pipeline.continual.experience import count_repeats, fingerprints
from mm2nn.pipeline.continual.replay import (
    decay,
    expand_network,
    matrix,
    plain_training_set,
    training_sets,
    weigh_by_share,
)
from mm2nn.pipeline.continual.update import respell_levels
from mm2nn.transforms.search_state import Decision, Task

# They pull each weight back to its start (Li, Grandvalet and Davoine 2018).
SPRINGS = {0.01: "very loosely", 0.1: "loosely", 1.0: "moderately", 10.0: "firmly", 100.0: "very firmly"}
UNTRIED_SPRING = 1.0
FOLDS, MOST_TRIAL_ROWS = 4, 2_000
LEAST_GAIN, DOUBT = 0.05, 0.1
MOST_CORRECTING = 200  # new rows; with more, fine-tuning does as well as a correction

J = TypeVar("J", covariant=True)
S = TypeVar("S", contravariant=True)


@dataclass(frozen=True, eq=False)
class WarmStart:
    """Transfer or continual learning from a checkpoint, in place of the rules."""

    memory: Checkpoint
    name: str
    replay: bool  # continual learning, which keeps the earlier tasks; else transfer, which serves only the new one
    kin: tuple["WarmStart", ...] = ()  # of further machines, whose networks join in a correction

    @property
    def seen(self) -> tuple[Seen, ...]:
        """The rows that shaped this network or those from which it started."""
        own = tuple((tuple(self.memory.columns), one.prints) for one in self.memory.experiences)
        return (*self.memory.inherited, *own, *(seen for one in self.kin for seen in one.seen))

    def corrects(self, count: int) -> bool:
        """Whether so many new rows correct the network's answers, and don't train it on."""
        return not self.replay and not self.memory.task.metric.levels and count <= MOST_CORRECTING

    def can_teach(self, other: "WarmStart") -> bool:
        """Whether it reads what the other does. With more it could not be asked, and with less it would blur."""
        return self.memory.preparation.inputs.keys() == other.memory.preparation.inputs.keys()

    def lacks(self, table: pd.DataFrame) -> list[str]:
        """The columns that it needs, and that are absent or of another kind."""
        kept, needed = self.memory.experiences[0].buffer, [name for columns, _ in self.seen for name in columns]
        return [
            name
            for name in dict.fromkeys(needed)
            if name not in table
            or (name in kept and (table[name].dtype == "category") != (kept[name].dtype == "category"))
        ]

    def count_seen(self, table: pd.DataFrame) -> int:
        """The rows of the table that it has learned; 0 if chance explains that so many are alike."""
        spellings = table, table.assign(**dict(respell_levels(self.memory, table).items()))  # type: ignore[arg-type]
        return max(
            count_repeats(fingerprints(one[list(columns)]), prints)
            for columns, prints in self.seen
            for one in spellings
        )

    def stage(self, task: Task, rows: Rows) -> Stage:
        memory, how = self.train(task, rows)
        structures, networks = tuple(one.structure for one in memory.members), [one.network for one in memory.members]
        trained, trace = trained_networks(structures, networks, memory.scale, memory.penalty), (Decision("reuse", how),)
        return Stage(task, trace, memory.preparation, trained, memory.decision_weights, watched=memory.watched)

    def train(self, task: Task, rows: Rows) -> tuple[Checkpoint, str]:
        """The checkpoint with the new weights, whose outputs are the task's classes; and what was done, in words."""
        before, random = self.memory, np.random.default_rng(task.seed)
        levels = dict[str, str]()
        for level in (*before.task.metric.levels, *task.metric.levels):
            levels.setdefault(level_key(level), level)
        places = [list(levels).index(level_key(level)) for level in task.metric.levels]
        metric = replace(before.task.metric, levels=tuple(levels.values()))
        given, rows = rows, replace(rows, table=respell_levels(before, rows.table), metric=metric)
        memory = expand_network(before, rows, self.replay and before.may_grow, random)
        if self.replay:
            sets = training_sets(before, memory, rows, True, random)
            memory = _trained(memory, sets, 0.0, decay(memory, rows), random)
            how = "was trained on, with a replay of its stored rows"
        elif self.corrects(len(rows)):
            memory = _corrected(memory, [_expanded(one.memory, given, random) for one in self.kin], rows, random)
            blended = f"was blended with {listed(one.name for one in self.kin)}, and " if self.kin else ""
            how = f"{blended}was corrected for the way in which these rows differ"
        else:
            memory, how = _fine_tuned((_recentred if levels else _recalibrated)(memory, rows), rows, random)
        if levels:
            members = tuple(_with_outputs(member, places) for member in memory.members)
            memory = replace(memory, members=members, decision_weights=weigh_by_share(rows.targets.sum(axis=0)[places]))
        return memory, f"the network of {self.name} {how}"


class NotReusable(Exception):
    """Why a stored result can't serve a job."""


class Comparison(NamedTuple):
    """A measure's value with reuse and from scratch, and how many of what stand behind it."""

    measure: str
    reused: float
    scratch: float
    tested: int
    noun: str


class Reuser(Protocol[J, S]):
    """An analysis's part in `build --reuse`, for one job. S is the class of its summaries."""

    @property
    def is_open(self) -> bool:
        """Whether the statement leaves the network open. What it asks for is never overruled."""

    @property
    def digest(self) -> str:
        """Of the job's data."""

    @property
    def table(self) -> pd.DataFrame:
        """The rows that the job's network would learn from."""

    def like(self, stored: Path) -> "Reuser[J, S]":
        """For the same job, with its data prepared as that of a stored result was."""

    def with_start(self, start: WarmStart, summary: S) -> J | None:
        """The job, starting from a stored result's weights; None if those don't fit it."""

    def with_pipeline(self, summary: S, search: bool) -> J:
        """The job, with a stored result's choices. Raises NotReusable."""

    def with_earlier_rows(self, job: Any, earlier: Dataset) -> J | None:
        """That job, with a stored result's rows in the training of every fold. None if those don't fit it."""

    def figures(self, reused: S, scratch: S) -> Comparison:
        """Two results of the job, on the same folds."""


def _expanded(memory: Checkpoint, rows: Rows, random: np.random.Generator) -> Checkpoint:
    return expand_network(memory, replace(rows, table=respell_levels(memory, rows.table)), False, random)


def _corrected(memory: Checkpoint, kin: Sequence[Checkpoint], rows: Rows, random: np.random.Generator) -> Checkpoint:
    """The networks learn the corrected answers, around the new rows and around their own."""
    stored = memory.kept_rows.sample(MOST_STORED, random)
    tables = rows.table, memory.rows([rows.table, stored.table]).table
    asked = memory.rows(settings_around(table, memory.preparation, random) for table in tables).table
    answers = memory.domain.clip(corrected_answers([memory, *kin], rows, asked, random))
    lessons = memory.rows([asked.assign(**{rows.metric.name: answers})])
    memory = _recalibrated(replace(memory, scale=widen_scale(memory.scale, answers, memory.domain)), lessons)
    sets = training_sets(memory, memory, lessons, False, random)
    return _unbiased(_trained(memory, sets, 0.0, 0.0, random, thorough=False), lessons)


def _recentred(memory: Checkpoint, rows: Rows) -> Checkpoint:
    member = memory.members[0]
    if not isinstance(structure := member.structure, ConvolutionalStructure):
        return memory
    structure = structure.recentred(matrix(memory, rows.table, structure))
    return replace(memory, members=(replace(member, structure=structure),))


def _fine_tuned(memory: Checkpoint, rows: Rows, random: np.random.Generator) -> tuple[Checkpoint, str]:
    spring = _spring(memory, rows, random)
    memory = _trained(memory, training_sets(memory, memory, rows, False, random), spring / len(rows), 0.0, random)
    return _unbiased(memory, rows), f"was trained on, with its weights held {SPRINGS[spring]} near their start"


def _trained(
    memory: Checkpoint,
    sets: Iterable[tuple[Sequence[Member], TrainingSet]],
    stiffness: float,
    shrink: float,
    random: np.random.Generator,
    *,
    thorough: bool = True,
) -> Checkpoint:
    trained = (train_on(alike, one, np.array(stiffness), shrink, random, thorough=thorough) for alike, one in sets)
    return replace(memory, members=tuple(member for alike in trained for member in alike))


def _unbiased(memory: Checkpoint, rows: Rows) -> Checkpoint:
    if memory.scale.origin is None:
        return memory
    return replace(memory, scale=memory.scale.unbiased(_said(memory, rows), rows.targets))


def _said(memory: Checkpoint, rows: Rows) -> Numbers:
    said = [one.network(matrix(memory, rows.table, one.structure)) for one in memory.members]
    return np.asarray(np.mean(said, axis=0))


def _recalibrated(memory: Checkpoint, rows: Rows) -> Checkpoint:
    """Machines of one kind differ most in gain and offset, which a few rows settle."""
    old = memory.scale
    said, true = _said(memory, rows)[:, 0], old.encode(rows.targets)[:, 0]
    swing = said - said.mean()
    gain = max(float((swing @ true + DOUBT) / (swing @ swing + DOUBT)), LEAST_GAIN)
    offset = float(true.mean() - gain * said.mean())
    return replace(memory, scale=replace(old, centre=old.centre + offset * old.scale, scale=gain * old.scale))


def _spring(memory: Checkpoint, rows: Rows, random: np.random.Generator) -> float:
    """The one that does best on folds of the training rows, if each class has the runs or groups for that."""
    if memory.is_convolutional:  # whose trials would take twenty times as long as its training
        return UNTRIED_SPRING
    total, rows = len(rows), rows.sample(MOST_TRIAL_ROWS, random)
    classes = np.zeros(len(rows)) if rows.classes is None else rows.classes
    if pd.Series(rows.groups).groupby(classes).nunique().min() < 2 or len(np.unique(rows.groups)) < 3:
        return UNTRIED_SPRING
    member, errors = memory.members[0], np.zeros(len(SPRINGS))
    whole, stiffness = plain_training_set(memory, rows, member.structure), np.array([*SPRINGS])[:, None] / total
    for split in rows.folds(FOLDS, random):
        lesson = TrainingSet(whole.x[split.train], whole.y[split.train], whole.shares[split.train], whole.censoring)
        tried = train_on([member] * len(SPRINGS), lesson, stiffness, 0, random, thorough=False)
        errors += [((one.network(whole.x[split.test]) - whole.y[split.test]) ** 2).sum() for one in tried]
    return [*SPRINGS][errors.argmin()]


def _with_outputs(member: Member, places: list[int]) -> Member:
    """Only the classes of the new data, in its order."""
    old = member.structure
    *hidden, last = old.layers(member.weights)
    structure = replace(old, edges=(*old.edges[:-1], old.edges[-1][:, places]))
    weights = np.concatenate([layer.ravel() for layer in (*hidden, last[:, places])])
    return Member.fresh(structure, weights)
