"""Extra trees: the mean of deep trees whose cuts are drawn at random."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mm2nn.ir.columns import Numbers
from mm2nn.ir.estimators import LEAF, Forest, Tree
from mm2nn.ir.expressions import Reference
from mm2nn.ir.program import Define, Estimate
from mm2nn.learning.plan import Trained
from mm2nn.learning.preparation import Preparation
from mm2nn.learning.rows import InnerFolds, Rows
from mm2nn.learning.target import TargetScale

MOST_NODES = 50_000  # in one forest; a model has two at most
MOST_DEPTH = 40
MOST_LEAVES, MOST_TREES, TRIAL_TREES = 600, 80, 16
MOST_ROWS = 50_000


@dataclass(frozen=True, eq=False)
class TrainedTrees(Trained):
    """A trained ensemble of trees, boosted or averaged."""

    trees: tuple[Tree, ...]
    has_single_rows: bool = False  # at its leaves


class ExtraTrees:
    """Single trees with their input checks off: on small tables the forest's checks cost more than its work."""

    def __init__(
        self, x: Numbers, y: Numbers, count: int, seed: int, weights: Numbers | None = None, **settings: Any
    ) -> None:
        from sklearn import config_context
        from sklearn.tree import ExtraTreeRegressor

        known, seeds = np.asfortranarray(x, np.float32), np.random.RandomState(seed)
        with config_context(skip_parameter_validation=True):
            self.grown = [
                ExtraTreeRegressor(random_state=seeds, **settings).fit(known, y, weights, check_input=False).tree_
                for _ in range(count)
            ]

    def __call__(self, x: Numbers) -> Numbers:
        rows = np.ascontiguousarray(x, np.float32)
        return np.asarray(sum(tree.predict(rows).reshape(len(rows), -1) for tree in self.grown) / len(self.grown))


@dataclass(frozen=True, eq=False)
class ForestCandidate:
    """Extra trees, with the result of their trial."""

    held_out: Numbers
    name: str = "extra trees"

    def train(self, rows: Rows, preparation: Preparation, random: np.random.Generator) -> TrainedTrees:
        rows, features = rows.sample(MOST_ROWS, random), preparation.features()
        scale, x = TargetScale.learn(rows), preparation.matrix(rows.table, features, np.float32)
        grown = _grown(x, scale.encode(rows.targets), MOST_TREES, int(random.integers(2**31)), preparation).grown
        trees = tuple(
            Tree(
                np.where(tree.children_left < 0, LEAF, tree.feature),
                tree.threshold.copy(),
                tree.children_left.copy(),
                tree.children_right.copy(),
                tree.value[:, 0, 0] / len(grown),
            )
            for tree in grown
        )
        mean = Estimate(("forest.mean",), Forest(trees), tuple(feature.name for feature in features))
        estimate = Define("forest.estimate", scale.decoded(Reference(mean.gives[0])))
        return TrainedTrees(features, (mean, estimate), estimate.gives, trees, has_single_rows=True)


def try_forest(trial: InnerFolds, preparation: Preparation, seed: int) -> ForestCandidate:
    """Cross-validates a small forest; there is nothing to tune."""
    scale, x = TargetScale.learn(trial.rows), preparation.matrix(trial.rows.table, preparation.features(), np.float32)
    y = scale.encode(trial.rows.targets)
    held_out = [
        _grown(x[split.train], y[split.train], TRIAL_TREES, seed, preparation)(x[split.test]) for split in trial.splits
    ]
    return ForestCandidate(scale.decode(np.concatenate(held_out)))


def _grown(x: Numbers, y: Numbers, most_trees: int, seed: int, preparation: Preparation) -> ExtraTrees:
    leaves = int(np.clip(len(x), 2, MOST_LEAVES))
    count = min(MOST_NODES // (2 * leaves - 1), most_trees)
    directions = preparation.directions(preparation.features())
    limits: dict[str, Any] = {"max_leaf_nodes": leaves, "max_depth": MOST_DEPTH}
    return ExtraTrees(
        x, y, count, seed, max_features=0.75, monotonic_cst=directions if any(directions) else None, **limits
    )
