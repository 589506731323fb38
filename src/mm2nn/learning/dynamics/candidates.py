"""The candidates of a soft sensor's race that read more terms than the main ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from mm2nn.data.splits import Split
from mm2nn.ir.columns import Numbers
from mm2nn.ir.estimators import Forest, Layer, Linear, Network
from mm2nn.ir.program import Estimate
from mm2nn.learning.boosting import grow_booster, trees_of
from mm2nn.learning.dynamics.distributed_lag import LinearFits
from mm2nn.learning.forest import TrainedTrees
from mm2nn.learning.network.structure import Structure
from mm2nn.learning.network.trainers import train
from mm2nn.learning.plan import Trained
from mm2nn.learning.preparation import Feature, Preparation
from mm2nn.learning.rows import Rows

if TYPE_CHECKING:
    import lightgbm

ROUNDS = 100
HIDDEN, COMMITTEE, NETWORK_ROWS = 5, 4, 3_000
PENALTY = 0.003  # for each row, since neighbours tell little that is new


@dataclass(frozen=True, eq=False)
class TermsLinear:
    """A linear model of the features and then of the terms, which is fitted already."""

    name: str
    held_out: Numbers
    features: tuple[Feature, ...]
    terms: tuple[str, ...]
    weights: Numbers
    intercept: float

    @property
    def reads(self) -> tuple[str, ...]:
        return self.terms

    @property
    def needs(self) -> tuple[str, ...]:
        return (*(feature.name for feature in self.features), *self.terms)

    def train(self, rows: Rows, preparation: Preparation, random: np.random.Generator) -> Trained:
        name = self.name.replace(" ", ".")
        step = Estimate((name,), Linear(self.weights, self.intercept), self.needs)
        return Trained(self.features, (step,), step.gives)


@dataclass(frozen=True, eq=False)
class TermTrees:
    """Boosted trees, cut at random, on what a linear model leaves."""

    name: str
    held_out: Numbers
    base: TermsLinear
    terms: tuple[str, ...]
    x: Numbers  # rows × (the base's features, and then the terms)
    residuals: Numbers
    seed: int

    @property
    def reads(self) -> tuple[str, ...]:
        return (*self.base.terms, *self.terms)

    def train(self, rows: Rows, preparation: Preparation, random: np.random.Generator) -> TrainedTrees:
        name, features = self.name.replace(" ", "."), self.base.features
        base = replace(self.base, name=f"{name}.base").train(rows, preparation, random)
        trees = trees_of(_grow(self.x, self.residuals, self.seed))
        forest = Estimate((f"{name}.trees",), Forest(trees), (*(feature.name for feature in features), *self.terms))
        weights = np.array([1, self.residuals.std()])
        total = Estimate((name,), Linear(weights, 0.0), (*base.estimates, *forest.gives))
        return TrainedTrees(features, (*base.steps, forest, total), total.gives, trees)


@dataclass(frozen=True, eq=False)
class TermNetwork:
    """A small committee of networks with one hidden layer."""

    name: str
    held_out: Numbers
    features: tuple[Feature, ...]
    terms: tuple[str, ...]
    x: Numbers  # rows × (the features, and then the terms)
    seed: int

    @property
    def reads(self) -> tuple[str, ...]:
        return self.terms

    def train(self, rows: Rows, preparation: Preparation, random: np.random.Generator) -> Trained:
        needs = (*(feature.name for feature in self.features), *self.terms)
        step = Estimate(
            (self.name.replace(" ", "."),), fit_committee(self.x, rows.targets, COMMITTEE, self.seed), needs
        )
        return Trained(self.features, (step,), step.gives)


def fit_committee(x: Numbers, y: Numbers, members: int, seed: int) -> Network:
    """The mean of several networks as one, which takes and gives values in their own units."""
    x, y = x[:: len(x) // NETWORK_ROWS + 1], y[:: len(x) // NETWORK_ROWS + 1]
    centres, scales, scale = x.mean(axis=0), x.std(axis=0) + (np.ptp(x, axis=0) == 0), y.std() or 1.0
    structure = Structure.dense((Feature(""),) * x.shape[1], (HIDDEN,), "tanh", 1)
    scaled, penalty, subsets = (
        ((x - centres) / scales).astype(np.float32),
        1 + PENALTY * len(x),
        [np.arange(len(x))] * members,
    )
    networks = train(
        structure, scaled, (y - y.mean()) / scale, subsets, penalty, np.random.default_rng(seed), thorough=False
    )
    hidden, last = zip(*(network.layers for network in networks), strict=True)
    weights = np.hstack([layer.weights for layer in hidden]) / scales[:, None]
    first = Layer(weights, np.concatenate([layer.biases for layer in hidden]) - centres @ weights, "tanh")
    biases = y.mean() + scale * np.mean([layer.biases for layer in last], axis=0)
    return Network((first, Layer(np.vstack([layer.weights for layer in last]) * scale / members, biases, "identity")))


def try_trees(x: Numbers, y: Numbers, base: LinearFits, splits: Sequence[Split], seed: int) -> Numbers:
    """What each fold's base and trees predict for its held-out rows."""
    held_out = []
    for estimates, split in zip(base.estimates, splits, strict=False):
        residuals = (y - estimates)[split.train]
        added = _grow(x[split.train], residuals, seed).predict(x[split.test], num_threads=1)
        held_out.append(estimates[split.test] + residuals.std() * added)
    return np.concatenate(held_out)[:, None]


def _grow(x: Numbers, residuals: Numbers, seed: int) -> "lightgbm.Booster":
    settings = {
        "objective": "l2",
        "num_leaves": 15,
        "learning_rate": 0.1,
        "min_data_in_leaf": int(np.clip(len(x) // 100, 5, 30)),
        "extra_trees": True,
        "max_bin": 63,
        "seed": seed,
    }
    return grow_booster(x, (residuals / (residuals.std() or 1))[:, None], settings, ROUNDS)
