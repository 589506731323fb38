"""Gradient-boosted trees, grown by LightGBM."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from mm2nn.ir.columns import Numbers
from mm2nn.ir.estimators import LEAF, Forest, Layer, Network, Tree
from mm2nn.ir.expressions import Reference
from mm2nn.ir.program import Define, Estimate, Step
from mm2nn.learning.forest import MOST_DEPTH, MOST_NODES, TrainedTrees
from mm2nn.learning.preparation import Preparation
from mm2nn.learning.rows import InnerFolds, Rows
from mm2nn.learning.target import TargetScale

if TYPE_CHECKING:
    import lightgbm

ROUNDS_AT_ONCE, PATIENCE = 20, 3
MOST_ROUNDS = 800
WORTH_MORE_ROUNDS = 0.999
HASTY_RATE, HASTY_WORTH = 0.12, 0.995
MORE_ROWS_MORE_ROUNDS = 1.25  # the last fit has more rows than those of the trial


@dataclass(frozen=True, eq=False)
class BoostingCandidate:
    """LightGBM's settings and number of rounds, with the result of their trial."""

    settings: Mapping[str, Any]
    logarithmic: bool
    rounds: int
    held_out: Numbers
    name: str = "boosted trees"

    def train(self, rows: Rows, preparation: Preparation, random: np.random.Generator) -> TrainedTrees:
        features, scale = preparation.features(), TargetScale.learn(rows, logarithmic=self.logarithmic)
        x = preparation.matrix(rows.table, features, np.float32)
        rounds = min(round(self.rounds * MORE_ROWS_MORE_ROUNDS), _most_rounds(self.settings))
        booster = grow_booster(x, scale.encode(rows.targets), self.settings, rounds)
        trees, width = trees_of(booster), len(rows.metric.levels) or 1
        needs = tuple(feature.name for feature in features)
        sums = tuple(f"boosted.sum.{k}" for k in range(width))
        steps: list[Step] = [Estimate((sums[k],), Forest(trees[k::width]), needs) for k in range(width)]
        estimates = tuple(f"boosted.estimate.{k}" for k in range(width))
        if rows.metric.levels:
            steps.append(Estimate(estimates, Network((Layer(np.eye(width), np.zeros(width), "softmax"),)), sums))
        else:
            sample = slice(None, None, len(rows) // 5_000 + 1)
            if self.logarithmic:
                scale = scale.unbiased(
                    np.asarray(booster.predict(x[sample], num_threads=1))[:, None], rows.targets[sample]
                )
            steps.append(Define(estimates[0], scale.decoded(Reference(sums[0]))))
        return TrainedTrees(features, tuple(steps), estimates, trees)


def tune_boosting(
    trial: InnerFolds,
    preparation: Preparation,
    seed: int,
    *,
    leaves: int,
    random_cuts: bool,
    logarithmic: bool = False,
    is_hasty: bool = False,
) -> BoostingCandidate:
    """Adds trees for as long as they help on the held-out rows."""
    rows, scale = trial.rows, TargetScale.learn(trial.rows, logarithmic=logarithmic)
    x, targets = preparation.matrix(rows.table, preparation.features(), np.float32), rows.targets
    settings: dict[str, Any] = {
        "objective": "multiclass" if rows.metric.levels else "l2",
        "num_class": len(rows.metric.levels) or 1,
        "num_leaves": leaves,
        "learning_rate": HASTY_RATE if is_hasty else 0.05 if leaves < 16 and not random_cuts else 0.08,
        "min_data_in_leaf": int(np.clip(len(rows) // 100, 2, 8)),
        "extra_trees": random_cuts,
        "seed": seed,
    }
    if any(directions := preparation.directions(preparation.features())):
        settings["monotone_constraints"] = list(directions)
    y = scale.encode(targets)
    boosters = [grow_booster(x[split.train], y[split.train], settings, 0) for split in trial.splits]
    tests, sums = [x[split.test] for split in trial.splits], np.zeros((len(trial.held_out), y.shape[1]))
    worth, patience = (HASTY_WORTH, 1) if is_hasty else (WORTH_MORE_ROUNDS, PATIENCE)
    best, least = BoostingCandidate(settings, logarithmic, 0, sums), np.inf
    for rounds in range(ROUNDS_AT_ONCE, _most_rounds(settings) + ROUNDS_AT_ONCE, ROUNDS_AT_ONCE):
        sums = sums + np.concatenate([_grow(*fold) for fold in zip(boosters, tests, strict=True)])
        held_out = scale.estimates(sums)
        if (error := trial.error(held_out)) < worth * least:
            best, least = BoostingCandidate(settings, logarithmic, rounds, held_out), error
        elif rounds >= best.rounds + patience * ROUNDS_AT_ONCE:
            break
    return best


def _most_rounds(settings: Mapping[str, Any]) -> int:
    return int(min(MOST_NODES // ((2 * settings["num_leaves"] - 1) * settings["num_class"]), MOST_ROUNDS))


def grow_booster(x: Numbers, y: Numbers, settings: Mapping[str, Any], rounds: int) -> "lightgbm.Booster":
    """LightGBM's booster after so many rounds, on one thread."""
    import lightgbm

    fixed = {
        "max_depth": MOST_DEPTH,
        "feature_fraction_bynode": 0.5 if x.shape[1] > 12 else 0.75,
        "bagging_fraction": 0.75,
        "bagging_freq": 1,
        "lambda_l2": 1.0,
        "min_data_in_bin": 1,
        "use_missing": False,
        "feature_pre_filter": False,
        "force_col_wise": True,
        "deterministic": True,
        "num_threads": 1,
        "verbosity": -1,
    }
    labels = y[:, 0] if y.shape[1] == 1 else y.argmax(axis=1)
    booster = lightgbm.Booster({**fixed, **settings}, lightgbm.Dataset(x, labels, params={**fixed, **settings}))
    for _ in range(rounds):
        booster.update()
    return booster


def _grow(booster: Any, x: Numbers) -> Numbers:
    """What the new trees add for these rows."""
    start = booster.current_iteration()
    for _ in range(ROUNDS_AT_ONCE):
        booster.update()
    added = booster.predict(x, start_iteration=start, raw_score=True, num_threads=1).reshape(len(x), -1)
    return np.asarray(added * (booster.current_iteration() > start))


def trees_of(booster: "lightgbm.Booster") -> tuple[Tree, ...]:
    """LightGBM numbers splits and leaves apart, and writes the leaf k as the child -k - 1."""

    def tree(block: str) -> Tree:
        lines = dict(line.partition("=")[::2] for line in block.splitlines())
        feature, left, right = (
            np.array(lines[key].split(), np.intp) for key in ("split_feature", "left_child", "right_child")
        )
        threshold, value = (np.array(lines[key].split(), np.float64) for key in ("threshold", "leaf_value"))
        leaves = np.zeros(len(value), np.intp)
        left, right = (np.append(np.where(side < 0, len(feature) + ~side, side), leaves) for side in (left, right))
        values = np.append(np.zeros(len(feature)), value)
        return Tree(np.append(feature, leaves + LEAF), np.append(threshold, leaves), left, right, values)

    return tuple(map(tree, booster.model_to_string().partition("\nend of trees")[0].split("\nTree=")[1:]))
