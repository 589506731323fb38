"""The metric's table, and the same table as a tree that the exports can carry."""

from collections.abc import Sequence
from math import prod

import numpy as np

from mm2nn.ir.bayes_net import BayesNode
from mm2nn.ir.columns import Numbers
from mm2nn.ir.estimators import LEAF, Tree
from mm2nn.learning.bayes.states import cells_of, states_of
from mm2nn.learning.forest import ExtraTrees
from mm2nn.learning.preparation import Feature
from mm2nn.learning.rows import Rows

TREES = 30
POOLED_ROWS = {"number": 3, "category": 5}
PRIOR_ROWS = {"number": 0.02, "category": 0.3}


def metric_table(metric: BayesNode, parents: Sequence[BayesNode], rows: Rows, random: np.random.Generator) -> Numbers:
    """A row for each cell. Random trees pool a sparse cell with cells near it; a full cell speaks for itself."""
    kind, size = "category" if metric.levels else "number", prod(map(len, parents))
    counts = np.bincount(cells_of([*parents, metric], rows.table), minlength=size * len(metric)).reshape(size, -1)
    overall = (counts.sum(axis=0) + 0.5) / (len(rows) + 0.5 * len(metric))
    if not parents:
        return np.array([overall])
    seen = np.flatnonzero(counts.any(axis=1))
    grid, counts, weights = _grid(parents), counts[seen], counts[seen].sum(axis=1)
    means = counts @ state_values(metric, rows) / weights[:, None]
    means = (means - means.mean(axis=0)) / (means.std() or 1)
    least, seed = min((POOLED_ROWS[kind] - 0.5) / len(rows), 0.5), int(random.integers(2**31))
    forest = ExtraTrees(grid[seen], means, TREES, seed, weights, max_features=0.7, min_weight_fraction_leaf=least)
    table = np.zeros((size, len(metric)))
    for leaves in (tree.apply(grid) for tree in forest.grown):
        pooled = np.tile(PRIOR_ROWS[kind] * overall, (leaves.max() + 1, 1))
        np.add.at(pooled, leaves[seen], counts)
        table += (pooled / pooled.sum(axis=1, keepdims=True))[leaves]
    return table / TREES


def state_values(metric: BayesNode, rows: Rows) -> Numbers:
    """What each state stands for: the mean of its band, or 1 for its level."""
    if metric.levels:
        return np.eye(len(metric))
    states, values = states_of(metric, rows.table), rows.targets[:, 0]
    return np.array(
        [[band.mean() if len(band := values[states == at]) else values.mean()] for at in range(len(metric))]
    )


def features_of(parents: Sequence[BayesNode]) -> tuple[Feature, ...]:
    """The features that the tree needs in order to tell the parents' states."""
    return tuple(dict.fromkeys(feature for node in parents for feature, _, _ in _questions(node)))


def as_tree(parents: Sequence[BayesNode], values: Numbers) -> Tree:
    """Looks up the value of a row's cell, from `features_of(parents)`."""
    places = {feature: place for place, feature in enumerate(features_of(parents))}
    questions = [_questions(node) for node in parents]
    nodes: list[tuple[int, float, int, int, float]] = []

    def add(part: Numbers, depth: int, asked: int) -> int:
        at = len(nodes)
        if np.ptp(part) == 0:
            nodes.append((LEAF, 0.0, 0, 0, float(part.flat[0])))
            return at
        if asked == len(questions[depth]):
            return add(part[len(parents[depth].levels) if parents[depth].rare else 0], depth + 1, 0)
        feature, threshold, state = questions[depth][asked]
        nodes.append((LEAF, 0.0, 0, 0, 0.0))
        no, yes = add(part, depth, asked + 1), add(part[state], depth + 1, 0)
        nodes[at] = (places[feature], threshold, no, yes, 0.0)
        return at

    add(values.reshape([len(node) for node in parents]), 0, 0)
    return Tree(*map(np.array, zip(*nodes, strict=True)))


def _questions(node: BayesNode) -> list[tuple[Feature, float, int]]:
    """The first feature that is above its threshold gives the state. With none, it is the rare levels' or the first."""
    gap = [(Feature(node.name, "gap"), 0.5, len(node) - 1)] * node.gaps
    bands = [(Feature(node.name, "raw"), cut, band + 1) for band, cut in enumerate(node.cuts)]
    levels = [(Feature(node.name, "level", level), 0.5, state) for state, level in enumerate(node.levels)]
    return gap + bands[::-1] + (levels if node.rare else levels[1:])


def _grid(parents: Sequence[BayesNode]) -> Numbers:
    """Where each cell lies: bands in their order, and a column of 0 and 1 for any other state."""
    columns = []
    for node, states in zip(
        parents, np.indices([len(node) for node in parents]).reshape(len(parents), -1), strict=True
    ):
        bands = 0 if node.levels else len(node.cuts) + 1
        columns += [np.where(states < bands, states, bands // 2)] * bool(bands)
        columns += [states == state for state in range(bands, len(node))]
    return np.column_stack(columns).astype(np.float32)
