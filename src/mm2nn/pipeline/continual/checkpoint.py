"""All that a network needs in order to learn on without its earlier data. A result holds it as memory.json."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mm2nn.common.serialization import dumps, loads
from mm2nn.data import Query
from mm2nn.data.kept_query import QUERY_PARTS, for_data, for_keeping
from mm2nn.ir.convolution import Decomposition
from mm2nn.ir.predictor import Metric
from mm2nn.learning.domain import UNBOUNDED, Domain
from mm2nn.learning.inspection import Inspection
from mm2nn.learning.network.continual import Member
from mm2nn.learning.network.convolution import ConvolutionalStructure, LayerShape
from mm2nn.learning.network.plan import TrainedNetworks, trained_networks
from mm2nn.learning.network.structure import Structure
from mm2nn.learning.outliers import without_outliers
from mm2nn.learning.preparation import CategoryInput, DerivedInput, Feature, NumberInput, Preparation
from mm2nn.learning.rows import Rows
from mm2nn.learning.target import TargetScale
from mm2nn.pipeline.assembly import Stage, assemble
from mm2nn.pipeline.continual.experience import WINDOW, Experience, fingerprints, split_off_test_rows
from mm2nn.pipeline.fit import Fit
from mm2nn.results.folder import CHECKPOINT
from mm2nn.transforms.search_state import Task

FIRST_BUILD = "first build"  # the name of its task
Seen: TypeAlias = tuple[tuple[str, ...], NDArray[np.uint64]]  # columns, and the prints of rows of them


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """A network's weights, preprocessing and replay buffers."""

    task: Task
    query: Query  # reads new data, once it is given a path
    preparation: Preparation
    scale: TargetScale
    penalty: float
    decision_weights: tuple[float, ...]
    members: tuple[Member, ...]
    may_grow: bool  # unless the model fixed the hidden layers
    promised: float  # the first build's validation figure: mean F1, or the typical error
    experiences: tuple[Experience, ...]
    inherited: tuple[Seen, ...] = ()  # by the networks from which the first build started
    domain: Domain = UNBOUNDED
    watched: Preparation = field(default_factory=lambda: Preparation({}))

    @classmethod
    def read(cls, content: bytes) -> "Checkpoint":
        of_data = *QUERY_PARTS, Metric
        of_inputs = Preparation, NumberInput, DerivedInput, CategoryInput, Feature
        of_learning = *of_inputs, Task, TargetScale, Member, Structure, Domain
        of_convolution = ConvolutionalStructure, LayerShape, Decomposition
        memory: Checkpoint = loads(content, (cls, Experience, Inspection, *of_data, *of_learning, *of_convolution))
        return memory

    @property
    def is_convolutional(self) -> bool:
        """Then it reads the column WINDOW, and the task's inputs serve only to tell known and novel windows."""
        return isinstance(self.members[0].structure, ConvolutionalStructure)

    @property
    def columns(self) -> list[str]:
        return _columns(self.task, self.watched) + [WINDOW] * self.is_convolutional

    def predict(self, table: pd.DataFrame) -> pd.Series:
        """The metric for each row, or a gap where it gives none."""
        metric = self.task.metric
        if not self.is_convolutional:
            return self.fitted.predictor.evaluate(table)[metric.predicted]
        probabilities = self.members[0].network(np.stack(table[WINDOW].tolist()))
        return pd.Series(np.array(metric.levels)[probabilities.argmax(axis=1)], table.index)

    @cached_property
    def fitted(self) -> Fit:
        """Of dense networks only."""
        structures = tuple(member.structure for member in self.members)
        trained = trained_networks(structures, [member.network for member in self.members], self.scale, self.penalty)
        stage = Stage(
            self.task, (), self.preparation, trained, self.decision_weights, self.domain, watched=self.watched
        )
        return Fit(**vars(stage), predictor=assemble(stage))

    @property
    def kept_rows(self) -> Rows:
        return self.rows(table for one in self.experiences for table in (one.buffer, one.held))

    def domain_with(self, rows: Rows) -> Domain:
        """Of the metric, once these rows are learned too."""
        if rows.metric.levels:
            return UNBOUNDED
        values = np.vstack([self.kept_rows.targets, rows.targets])
        return Domain.infer(values, rows.metric.unit, self.task.declared_range)

    def query_for(self, data: str) -> Query:
        return for_data(self.query, data)

    def rows(self, tables: Iterable[pd.DataFrame]) -> Rows:
        tables = list(tables)
        table = pd.concat(tables, ignore_index=True)
        table = table.astype(dict.fromkeys(tables[0].select_dtypes("category"), "category"))
        return Rows(table, self.task.metric, np.arange(len(table)))


def checkpoint_files(fitted: Fit, rows: Rows, query: Query, promised: float) -> dict[str, bytes]:
    """The file for a result, or none where the model is not a network on its own."""
    trained, task = fitted.trained, fitted.task
    if not isinstance(trained, TrainedNetworks) or fitted.upstream:
        return {}
    inputs = tuple(fitted.preparation.inputs)
    variables = task.variables.reduced_to([*inputs, *fitted.watched.inputs, task.metric.name])
    kept = Task(task.metric, variables, inputs, task.units, ranges=task.ranges, seed=task.seed)
    kept = replace(kept, spec=task.spec, inspection=task.inspection, directions=task.directions)
    rows, random = replace(rows, table=rows.table[_columns(kept, fitted.watched)]), np.random.default_rng(task.seed)
    prints, rows = (
        fingerprints(rows.table),
        without_outliers(rows, [one for one in fitted.outliers if one.name in rows.table]),
    )
    first = replace(
        Experience.of(FIRST_BUILD, rows, split_off_test_rows(rows, random), random), rows=len(rows), prints=prints
    )
    query = for_keeping(query)
    members = tuple(map(Member.of, trained.structures, trained.networks))
    learned = fitted.preparation, trained.scale, trained.penalty, fitted.decision_weights, members
    may_grow = task.hidden is None and not task.members
    inherited = task.start.seen if task.start else ()
    return {
        CHECKPOINT: dumps(
            Checkpoint(kept, query, *learned, may_grow, promised, (first,), inherited, fitted.domain, fitted.watched)
        )
    }


def convolutional_checkpoint(member: Member, task: Task, rows: Rows, query: Query, promised: float) -> Checkpoint:
    """For a first build. The rows have the task's inputs, the metric and the column WINDOW."""
    random = np.random.default_rng(task.seed)
    first = replace(Experience.of(FIRST_BUILD, rows, split_off_test_rows(rows, random), random), rows=len(rows))
    learned = Preparation({}), TargetScale(), 0.0, (), (member,)
    inherited = task.start.seen if task.start else ()
    return Checkpoint(replace(task, start=None), for_keeping(query), *learned, False, promised, (first,), inherited)


def _columns(task: Task, watched: Preparation) -> list[str]:
    read = (one.name for one in task.variables.fields)
    return list(dict.fromkeys([*read, *task.inputs, *watched.inputs, task.metric.name]))
