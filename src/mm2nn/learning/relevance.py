"""How much each input matters, as two quick and unlike learners see it on held-out rows.

A response surface sees small smooth effects and pure interactions; extra trees see any shape.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from mm2nn.ir.columns import Indices, Numbers
from mm2nn.learning.forest import ExtraTrees
from mm2nn.learning.preparation import Preparation
from mm2nn.learning.rows import Rows
from mm2nn.learning.surface import ridge, select_products

JUDGED_ROWS = 12_000
SHUFFLED_ROWS = 600  # small tables are shuffled several times, to steady the result
TREES = 12

Judge = Callable[[Numbers], Numbers]


@dataclass(frozen=True)
class Effect:
    """An input's permutation importance."""

    share: float  # the rise in squared error, over the better judge's own
    certainty: float  # in standard errors


def train_judges(x: Numbers, y: Numbers) -> tuple[Judge, Judge]:
    """A response surface, and extra trees."""
    return ridge(x, y, select_products(x, y)), ExtraTrees(x, y, TREES, 0, min_samples_leaf=2 + len(y) // 2_000)


class Panel:
    """Two quick learners, cross-validated once, that say what shuffling or removing inputs costs."""

    def __init__(self, rows: Rows, preparation: Preparation, random: np.random.Generator) -> None:
        rows = rows.sample(JUDGED_ROWS, random)
        self.rows, features = len(rows), preparation.features()
        self._owners = np.array([feature.input for feature in features])
        self._x, self._y = preparation.matrix(rows.table, features), rows.targets
        self._y = (self._y - self._y.mean(axis=0)) / (self._y.std() or 1)
        self._splits = rows.folds(5 if len(rows) < 100 else 3, random)
        if len(rows) > 3_000:
            self._splits = [max(self._splits, key=lambda split: min(len(split.train), len(split.test)))]
        self._units = np.concatenate([rows.groups[split.test] for split in self._splits])
        self._measured = np.concatenate([self._y[split.test] for split in self._splits])
        self._random = random
        self._judges = self._trained(self._x)
        self._predicted = self._predictions(self._judges, self._x)
        self.error_with_all = self._least_error(self._predicted)

    def skill(self) -> Effect:
        """How much worse the mean does than the judges."""
        means = [np.tile(self._y[split.train].mean(axis=0), (len(split.test), 1)) for split in self._splits]
        rises = self._losses(np.concatenate(means)) - self._losses(self._predicted)
        return max(map(self._effect, rises), key=lambda effect: effect.certainty)

    def effects(self, name: str) -> list[Effect]:
        """For each judge, how much worse it does when this input is shuffled."""
        own = np.flatnonzero(self._owners == name)
        rounds = min(max(SHUFFLED_ROWS // len(self._x), 1), 8)
        losses = []
        for judges, split in zip(self._judges, self._splits, strict=True):
            x = np.tile(self._x[split.test], (rounds, 1))
            x[:, own] = self._x[np.ix_(self._random.integers(len(self._x), size=len(x)), own)]
            predicted = np.array([judge(x).reshape(rounds, len(split.test), -1) for judge in judges])
            losses.append(((predicted - self._y[split.test]) ** 2).sum(axis=-1).mean(axis=1))
        return [self._effect(rise) for rise in np.concatenate(losses, axis=1) - self._losses(self._predicted)]

    def error_with(self, names: Sequence[str]) -> float:
        x = self._x[:, np.isin(self._owners, names)]
        return self._least_error(self._predictions(self._trained(x), x))

    def _trained(self, x: Numbers) -> list[tuple[Judge, Judge]]:
        return [train_judges(x[split.train], self._y[split.train]) for split in self._splits]

    def _predictions(self, judges: list[tuple[Judge, Judge]], x: Numbers) -> Numbers:
        folds = zip(judges, self._splits, strict=True)
        return np.concatenate([[judge(x[split.test]) for judge in pair] for pair, split in folds], axis=1)

    def _losses(self, predicted: Numbers) -> Numbers:
        losses: Numbers = ((predicted - self._measured) ** 2).sum(axis=-1)
        return losses

    def _least_error(self, predicted: Numbers) -> float:
        return float(max(min(*self._losses(predicted).mean(axis=1), self._losses(predicted.mean(axis=0)).mean()), 1e-9))

    def _effect(self, rises: Numbers) -> Effect:
        return Effect(float(rises.mean()) / self.error_with_all, clustered_t_statistic(rises, self._units))


def clustered_t_statistic(differences: Numbers, groups: Indices) -> float:
    """The mean difference in standard errors, with each group as one observation where there are enough."""
    distinct, group = np.unique(groups, return_inverse=True)
    deviations = differences - differences.mean()
    sums = np.bincount(group, deviations) if len(distinct) >= 8 else deviations
    return float(differences.sum() / (np.sqrt(sums @ sums) + 1e-300))
