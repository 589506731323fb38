"""Quicker estimators of the same meaning, for running and not for printing: stacked networks and packed trees."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mm2nn.ir.columns import Indices, Numbers
from mm2nn.ir.estimators import ACTIVATIONS, LEAF, Forest, Network
from mm2nn.ir.program import Estimate, Program, Step

ROWS_AT_ONCE = 1024
WALKS_AT_ONCE = 2**14  # pairs of a row and a tree; few enough to stay in the processor's cache
LEVELS_AT_ONCE = 3  # between looks at which walks have ended


class StackedNetworks:
    """Gives its members' estimates side by side. Rows lie along the last axis, so narrow layers make long loops."""

    def __init__(self, members: Sequence[Network]) -> None:
        self._layers = [
            (
                np.stack([np.ascontiguousarray(layer.weights.T, np.float64) for layer in alike]),
                np.stack([layer.biases for layer in alike])[:, :, None],
                ACTIVATIONS[alike[0].activation],
            )
            for alike in zip(*(member.layers for member in members), strict=True)
        ]

    def __call__(self, features: Numbers) -> Numbers:
        if len(features) <= ROWS_AT_ONCE:
            return self._estimates(features.T).T
        starts = range(0, len(features), ROWS_AT_ONCE)  # so that the layers stay in the processor's cache
        return np.hstack([self._estimates(features[start : start + ROWS_AT_ONCE].T) for start in starts]).T

    def _estimates(self, values: Numbers) -> Numbers:
        for depth, (weights, biases, activation) in enumerate(self._layers, 1):
            sums = weights @ values
            sums += biases
            values = (
                _hidden_tanh(sums) if activation is np.tanh and depth < len(self._layers) else activation(sums.mT).mT
            )
        return values.reshape(values.shape[0] * values.shape[1], values.shape[2])


def _hidden_tanh(sums: Numbers) -> Numbers:
    """In place, and in half of `np.tanh`'s time. It is off by 4e-16 at most, as is the next layer's sum in any case."""
    with np.errstate(over="ignore"):
        np.exp2(np.multiply(sums, 2 / np.log(2), out=sums), out=sums)
    sums += 1
    return np.subtract(1, np.divide(2, sums, out=sums), out=sums)


class PackedForest:
    """All nodes in one set of arrays. Node n has the places 2n, for going right, and 2n + 1. A leaf leads to itself."""

    def __init__(self, forest: Forest) -> None:
        trees = forest.trees
        sizes = [len(tree.feature) for tree in trees]
        starts = np.cumsum([0, *sizes[:-1]])
        feature = np.concatenate([tree.feature for tree in trees]).astype(np.intp)
        sides = np.concatenate([np.column_stack([tree.right, tree.left]) for tree in trees]).astype(np.intp)
        sides = np.where(
            (feature == LEAF)[:, None], np.arange(len(feature))[:, None], sides + starts.repeat(sizes)[:, None]
        )
        gap_left = [np.zeros(len(t.feature), bool) if t.gap_goes_left is None else t.gap_goes_left for t in trees]
        self._roots, self._next = 2 * starts, 2 * sides.ravel()
        self._splits = (feature != LEAF).repeat(2)
        # Each feature has a twin in which a gap is less than any threshold.
        self._column = np.where(feature == LEAF, 0, 2 * feature + np.concatenate(gap_left)).repeat(2)
        self._threshold = np.concatenate([tree.threshold for tree in trees]).astype(np.float64).repeat(2)
        self._value = np.concatenate([tree.value for tree in trees]).astype(np.float64).repeat(2)

    def __call__(self, features: Numbers) -> Numbers:
        """Each row's leaves, added in the order of the trees."""
        sums = np.zeros(len(features))
        for start in range(0, len(features), ROWS_AT_ONCE):
            rows, part = features[start : start + ROWS_AT_ONCE], sums[start : start + ROWS_AT_ONCE]
            twins = np.empty((*rows.shape, 2))
            twins[:, :, 0], twins[:, :, 1] = rows, np.fmax(rows, -np.inf)
            offsets, step = np.arange(len(rows)) * 2 * rows.shape[1], WALKS_AT_ONCE // len(rows)
            for first in range(0, len(self._roots), step):
                values = self._value.take(self._leaves(twins.ravel(), offsets, self._roots[first : first + step]))
                values = values.reshape(-1, len(rows))
                values[0] += part
                part[:] = values.sum(axis=0) if len(rows) > 1 else values.cumsum()[-1]  # a flat sum adds in pairs
        return sums[:, None]

    def _leaves(self, cells: Numbers, offsets: Indices, roots: Indices) -> Indices:
        leaves = roots.repeat(len(offsets))
        walks = np.flatnonzero(self._splits.take(leaves))
        at, offsets = leaves.take(walks), np.tile(offsets, len(roots)).take(walks)
        while len(walks):
            for _ in range(LEVELS_AT_ONCE):
                places = self._column.take(at)
                places += offsets
                at += cells.take(places) <= self._threshold.take(at)
                at = self._next.take(at)
            leaves[walks] = at
            going = self._splits.take(at).nonzero()[0]
            walks, at, offsets = walks.take(going), at.take(going), offsets.take(going)
        return leaves


def pack_estimators(program: Program) -> Program:
    """A committee stands where its first member stood. Estimators of other kinds stay as they are."""
    instead: dict[int, list[Step]] = {}
    alike = defaultdict[object, list[tuple[Estimate, Network]]](list)
    for step in program.steps:
        if not isinstance(step, Estimate):
            continue
        if type(estimator := step.estimator) is Forest and estimator.trees:
            instead[id(step)] = [_with(step, PackedForest(estimator), step.gives)]
        elif type(estimator) is Network and estimator.layers:
            shape = tuple((layer.weights.shape, layer.activation) for layer in estimator.layers)
            alike[step.needs, shape].append((step, estimator))
    for group in alike.values():
        steps, members = zip(*group, strict=True)
        instead |= {id(step): [] for step in steps}
        instead[id(steps[0])] = [
            _with(steps[0], StackedNetworks(members), tuple(name for s in steps for name in s.gives))
        ]
    return Program(program.fields, tuple(new for step in program.steps for new in instead.get(id(step), [step])))


def _with(step: Estimate, estimator: Any, gives: tuple[str, ...]) -> Estimate:
    return replace(step, estimator=estimator, gives=gives)
