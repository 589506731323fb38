"""Estimators that only other tools' documents need, such as trees with any predicates. Their features may have gaps."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from mm2nn.formats.pmml.functions import logistic
from mm2nn.ir.columns import Indices, Numbers
from mm2nn.ir.estimators import ACTIVATIONS, Forest, softmax
from mm2nn.ir.functions import COMPARISONS
from mm2nn.ir.packed_estimators import PackedForest

NEURONS: dict[str, Callable[[Any], Any]] = {
    **ACTIVATIONS,
    "logistic": logistic,
    "exponential": np.exp,
    "reciprocal": np.reciprocal,
    "square": np.square,
    "Gauss": lambda sums: np.exp(-(sums**2)),
    "sine": np.sin,
    "cosine": np.cos,
    "Elliott": lambda sums: sums / (1 + np.abs(sums)),
    "arctan": lambda sums: 2 * np.arctan(sums) / np.pi,
}
NOWHERE = -1
FORKING = ("weightedConfidence", "aggregateNodes")
TESTS: dict[str, Callable[[Any, Any], Any]] = {
    **COMPARISONS,
    "isIn": np.isin,
    "isNotIn": lambda values, members: ~np.isin(values, members),
}


@dataclass(frozen=True, eq=False)
class Normalization:
    """Each row scaled to a sum of 1, by softmax or as it stands."""

    soft: bool

    def __call__(self, features: Numbers) -> Numbers:
        return softmax(features) if self.soft else features / features.sum(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class NeuralLayer:
    """One layer, with any of PMML's activations that work on a weighted sum."""

    weights: Numbers
    biases: Numbers
    activation: str
    threshold: float

    def __call__(self, features: Numbers) -> Numbers:
        sums = features @ self.weights + self.biases
        fired: Numbers = (
            np.heaviside(sums - self.threshold, 0) if self.activation == "threshold" else NEURONS[self.activation](sums)
        )
        return fired


@dataclass(frozen=True, eq=False)
class CentreDistances:
    """(The weighted sum of each field's comparison ** power) ** root, to each centre. With no power, the largest."""

    centres: Numbers
    comparisons: tuple[str, ...]
    scales: Numbers
    weights: Numbers
    gap_weights: Numbers  # how much of the whole each field stands for
    power: float | None
    root: float

    def __call__(self, features: Numbers) -> Numbers:
        total = np.zeros((len(features), len(self.centres)))
        for place, comparison in enumerate(self.comparisons):
            apart = np.abs(features[:, place, None] - self.centres[:, place])
            if comparison == "gaussSim":
                apart = np.exp(-np.log(2) * (apart / self.scales[place]) ** 2)
            elif comparison != "absDiff":
                apart = np.sign(apart) if comparison == "delta" else 1 - np.sign(apart)
            term = np.nan_to_num(self.weights[place] * apart ** (self.power or 1))
            total = total + term if self.power else np.maximum(total, term)
        present = ~np.isnan(features) @ self.gap_weights
        adjusted: Numbers = total * np.where(present > 0, self.gap_weights.sum() / present, np.nan)[:, None]
        return adjusted**self.root


@dataclass(frozen=True, slots=True)
class Predicate:
    """Gives 1, 0, or a gap for unknown."""

    operator: str
    feature: int = 0
    value: float | tuple[float, ...] = 0.0
    parts: tuple["Predicate", ...] = ()

    def test(self, features: Numbers, rows: Indices) -> Numbers:
        if self.operator in ("True", "False"):
            return np.full(len(rows), float(self.operator == "True"))
        if self.parts:
            return self._combine_parts(np.stack([part.test(features, rows) for part in self.parts]))
        values = features[rows, self.feature]
        if self.operator in ("isMissing", "isNotMissing"):
            return np.asarray(np.isnan(values) == (self.operator == "isMissing"), np.float64)
        return np.where(np.isnan(values), np.nan, TESTS[self.operator](values, self.value))

    def _combine_parts(self, truths: Numbers) -> Numbers:
        match self.operator:
            case "and":
                return np.where((truths == 0).any(axis=0), 0, truths.min(axis=0))
            case "or":
                return np.where((truths == 1).any(axis=0), 1, truths.max(axis=0))
            case "xor":
                return np.asarray(truths.sum(axis=0) % 2)
        return np.asarray(truths[np.isnan(truths).argmin(axis=0), np.arange(truths.shape[1])])

    def __call__(self, features: Numbers) -> Numbers:
        return self.test(features, np.arange(len(features)))[:, None]


@dataclass(slots=True)
class PredicateNode:
    """A node of a `PredicateTree`; its children are places in that tree's list."""

    predicate: Predicate
    children: list[int] = field(default_factory=list)
    default: int = NOWHERE
    records: float = 1.0


@dataclass(frozen=True, eq=False)
class PredicateTree:
    """A tree with any predicates, and PMML's strategies for an unknown predicate and for no true child."""

    nodes: list[PredicateNode]
    on_unknown: str
    keeps_last: bool

    def ends(self, features: Numbers, detours: Numbers) -> Iterator[tuple[int, Indices, Numbers]]:
        """Each node that rows end in, with those rows and their weights. Counts the gaps met in `detours`."""
        rows = np.arange(len(features))
        enters, ones = self.nodes[0].predicate.test(features, rows) == 1, np.ones(len(rows))
        waiting = [(0, rows[enters], ones[enters]), (NOWHERE, rows[~enters], ones[~enters])]
        while waiting:
            at, rows, weights = waiting.pop()
            if not len(rows):
                continue
            if at == NOWHERE or not self.nodes[at].children:
                yield at, rows, weights
                continue
            for to, moved, shares in self._moves(at, features, rows, weights, detours):
                if to == at:
                    yield at, moved, shares
                else:
                    waiting.append((to, moved, shares))

    def _moves(
        self, at: int, features: Numbers, rows: Indices, weights: Numbers, detours: Numbers
    ) -> Iterator[tuple[int, Indices, Numbers]]:
        node = self.nodes[at]
        for place, child in enumerate(node.children):
            predicate = self.nodes[child].predicate
            truth = predicate.test(features, rows)
            taken = truth == 1
            if predicate.operator == "surrogate":
                detours[rows[taken]] += np.isnan(predicate.parts[0].test(features, rows[taken]))
            yield child, rows[taken], weights[taken]
            if self.on_unknown != "none" and (unknown := np.isnan(truth)).any():
                detours[rows[unknown]] += 1
                if self.on_unknown in FORKING:
                    yield from self._forks(node.children[place:], features, rows[unknown], weights[unknown])
                else:
                    to = {"lastPrediction": at, "defaultChild": node.default}.get(self.on_unknown, NOWHERE)
                    yield to, rows[unknown], weights[unknown]
                taken |= unknown
            rows, weights = rows[~taken], weights[~taken]
            if not len(rows):
                return
        yield at if self.keeps_last else NOWHERE, rows, weights

    def _forks(
        self, children: list[int], features: Numbers, rows: Indices, weights: Numbers
    ) -> Iterator[tuple[int, Indices, Numbers]]:
        open_ = np.stack([self.nodes[child].predicate.test(features, rows) != 0 for child in children])
        records = open_ * np.array([self.nodes[child].records for child in children])[:, None]
        shares = records / records.sum(axis=0) if self.on_unknown == "weightedConfidence" else open_
        for child, taken, share in zip(children, open_, shares, strict=True):
            yield child, rows[taken], (weights * share)[taken]


@dataclass(frozen=True, eq=False)
class TreeWalk:
    """The sum, over trees, of the values of the nodes that a row ends in; and last, how many gaps it met."""

    trees: tuple[PredicateTree, ...]
    values: tuple[Numbers, ...]  # for each tree, a row for each node and a last one for NOWHERE

    def __call__(self, features: Numbers) -> Numbers:
        total = np.zeros((len(features), self.values[0].shape[1] + 1))
        for tree, values in zip(self.trees, self.values, strict=True):
            for node, rows, weights in tree.ends(features, total[:, -1]):
                total[rows, :-1] += weights[:, None] * values[node]
        return total


@dataclass(frozen=True, eq=False)
class ForestWithFallback:
    """A forest for each column of a walk, which is left only the rows that have gaps."""

    forests: tuple[Forest, ...]
    walk: TreeWalk

    @cached_property
    def _packed(self) -> tuple[PackedForest, ...]:
        return tuple(map(PackedForest, self.forests))

    def __call__(self, features: Numbers) -> Numbers:
        total = np.hstack([forest(features) for forest in self._packed])
        if (gapped := np.isnan(features).any(axis=1)).any():
            total[gapped] = self.walk(features[gapped])[:, :-1]
        return total


PmmlEstimator: TypeAlias = Normalization | NeuralLayer | CentreDistances | Predicate | TreeWalk | ForestWithFallback
