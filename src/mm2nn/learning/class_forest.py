"""Extra trees for a category. A stored tree gives one number, so each class gets its own pruned copy of the forest."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mm2nn.ir.columns import Numbers
from mm2nn.ir.estimators import LEAF, Forest, Tree
from mm2nn.ir.program import Estimate
from mm2nn.learning.forest import MOST_DEPTH, MOST_NODES, MOST_ROWS, MOST_TREES, TRIAL_TREES, ExtraTrees, TrainedTrees
from mm2nn.learning.preparation import Preparation
from mm2nn.learning.rows import InnerFolds, Rows

MOST_LEAVES = 250  # so that some thirty trees fit, for all classes together


@dataclass(frozen=True, eq=False)
class ClassForestCandidate:
    """Extra trees, with the probabilities of their trial."""

    held_out: Numbers
    name: str = "extra trees"

    def train(self, rows: Rows, preparation: Preparation, random: np.random.Generator) -> TrainedTrees:
        rows, features, levels = rows.sample(MOST_ROWS, random), preparation.features(), range(len(rows.metric.levels))
        x, kept, nodes = preparation.matrix(rows.table, features, np.float32), list[list[Tree]](), 0
        while len(kept) < MOST_TREES and nodes < MOST_NODES:
            (tree,) = _grown(x, rows.targets, 1, int(random.integers(2**31))).grown
            kept.append([_share_of(tree, level) for level in levels])
            nodes += sum(len(one.feature) for one in kept[-1])
        trees = [
            Tree(one.feature, one.threshold, one.left, one.right, one.value / len(kept)) for own in kept for one in own
        ]
        needs = tuple(feature.name for feature in features)
        steps = tuple(Estimate((f"forest.{k}",), Forest(tuple(trees[k :: len(levels)])), needs) for k in levels)
        return TrainedTrees(features, steps, tuple(step.gives[0] for step in steps), tuple(trees))


def try_class_forest(trial: InnerFolds, preparation: Preparation, seed: int) -> ClassForestCandidate:
    """Cross-validates a small forest; there is nothing to tune."""
    x, y = preparation.matrix(trial.rows.table, preparation.features(), np.float32), trial.rows.targets
    held_out = [_grown(x[split.train], y[split.train], TRIAL_TREES, seed)(x[split.test]) for split in trial.splits]
    return ClassForestCandidate(np.concatenate(held_out))


def _grown(x: Numbers, y: Numbers, count: int, seed: int) -> ExtraTrees:
    return ExtraTrees(x, y, count, seed, max_features="sqrt", max_leaf_nodes=MOST_LEAVES, max_depth=MOST_DEPTH)


def _share_of(tree: Any, level: int) -> Tree:
    """A branch in which the class has no row becomes a leaf."""
    shares, left, right = tree.value[:, level, 0], tree.children_left, tree.children_right
    splits = (left >= 0) & (shares > 0)
    is_kept = np.isin(np.arange(len(shares)), [0, *left[splits], *right[splits]])
    places = is_kept.cumsum() - 1
    whole = np.where(splits, tree.feature, LEAF), tree.threshold, places[left] * splits, places[right] * splits, shares
    return Tree(*(column[is_kept] for column in whole))
