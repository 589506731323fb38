"""The rows that a fit may learn from, and the folds in which it tries its choices."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from mm2nn.data import splits
from mm2nn.data.splits import Split
from mm2nn.ir.columns import Indices, Numbers
from mm2nn.ir.predictor import Metric
from mm2nn.learning.domain import UNBOUNDED, Domain

TRIAL_ROWS = 20_000
HOLD_OUT_FROM = 2_500
THREE_FOLDS_FROM = 250
FEW_GROUPS = 12
MOST_STRETCHES, SHORTEST_STRETCH = 3, 20


@dataclass(frozen=True, eq=False)
class Rows:
    """Training rows, with the groups and the order that a split must respect."""

    table: pd.DataFrame  # typed, by variable name; the metric has no gaps
    metric: Metric
    groups: Indices  # rows of one group never straddle a split
    order: Indices | None = None
    domain: Domain = UNBOUNDED  # of a number metric

    def __len__(self) -> int:
        return len(self.table)

    def take(self, indices: Indices) -> "Rows":
        order = None if self.order is None else self.order[indices]
        return replace(self, table=self.table.iloc[indices], groups=self.groups[indices], order=order)

    @cached_property
    def classes(self) -> Indices | None:
        """Places in the levels of a category metric."""
        if not self.metric.levels:
            return None
        return np.asarray(pd.Index(self.metric.levels).get_indexer(pd.Index(self.table[self.metric.name])), np.intp)

    @cached_property
    def targets(self) -> Numbers:
        """The metric as one column or, for a category, a column of 0 and 1 for each level."""
        classes = self.classes
        if classes is None:
            return self.table[self.metric.name].to_numpy(np.float64)[:, None]
        return np.eye(len(self.metric.levels))[classes]

    @property
    def censoring(self) -> Domain:
        """The ends of the domain at which the metric piles up."""
        return self.domain.censoring(self.targets) if self.domain.is_bounded else UNBOUNDED

    def sample(self, most: int, random: np.random.Generator) -> "Rows":
        return self if len(self) <= most else self.take(np.sort(random.choice(len(self), most, replace=False)))

    def folds(self, count: int, random: np.random.Generator) -> list[Split]:
        """A small table of few groups has a fold for each, or the luck of the deal would decide every choice.

        A log's fold has several stretches. One block could hold a whole season, and every choice would then go to
        the model that best guesses a season it has never seen, rather than to the one that learns it.
        """
        distinct = len(np.unique(self.groups))
        groups = self.groups if distinct >= 3 else np.arange(len(self))
        if self.order is None and groups is self.groups:
            is_few = distinct <= FEW_GROUPS and 2 * distinct < len(self) < THREE_FOLDS_FROM and self.classes is None
            count = distinct if is_few else count
            return splits.shuffled_folds(groups, count, random, self.classes)
        stretches = 1 if self.order is None else len(self) // (count * SHORTEST_STRETCH)
        return splits.blocks(groups, count, self.classes, min(max(stretches, 1), MOST_STRETCHES))


@dataclass(frozen=True, eq=False)
class InnerFolds:
    """Rows and folds on which all candidates of one fit compete."""

    rows: Rows
    splits: list[Split]

    @classmethod
    def of(cls, rows: Rows, random: np.random.Generator) -> "InnerFolds":
        rows = rows.sample(TRIAL_ROWS, random)
        if len(rows) >= HOLD_OUT_FROM:
            folds = rows.folds(4, random)
            return cls(rows, [min(reversed(folds), key=lambda fold: abs(len(fold.test) / len(rows) - 0.25) // 0.05)])
        return cls(rows, rows.folds(3 if len(rows) >= THREE_FOLDS_FROM else 5, random))

    @property
    def held_out(self) -> Indices:
        return np.concatenate([split.test for split in self.splits])

    def error(self, predictions: Numbers) -> float:
        """Root mean square error of predictions for the held-out rows; of the probabilities, for a category."""
        return float(np.sqrt(((predictions - self.rows.targets[self.held_out]) ** 2).sum(axis=1).mean()))
