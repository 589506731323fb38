"""How soon one network reaches the test error of scikit-learn's MLPRegressor, beside it and Keras, on one thread.

Our setting is the quickest that beats MLPRegressor on a quarter of the training rows; it never sees the test rows.
Keras is favoured: it stops at the first epoch that reaches the test error, and the checks are not on its clock.
"""

import argparse
import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from statistics import geometric_mean
from time import process_time
from typing import Any

import numpy as np
from public_tables import public_tables
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

from mm2nn.ir.columns import Numbers
from mm2nn.learning.network.adam import adam
from mm2nn.learning.network.keras_trainer import ENVIRONMENT
from mm2nn.learning.network.marquardt import marquardt
from mm2nn.learning.network.structure import Structure
from mm2nn.learning.preparation import Feature

MARGIN = 0.98  # the quickest of many settings that pass is likely to have been lucky
PENALTIES = (1 / 16, 1.0)
LADDERS = {
    ("tanh", (10,)): (5, 10, 20, 40, 80),
    ("rectifier", (32, 32)): (100, 200, 400, 800, 1600, 3200, 6400),
}
KERAS_SECONDS = 10

Predict = Callable[[Numbers], Numbers]


@dataclass(frozen=True)
class Contest:
    x: Numbers
    y: Numbers
    test_x: Numbers
    test_y: Numbers
    seed: int

    @classmethod
    def of(cls, x: Numbers, y: Numbers, test_share: float, seed: int) -> "Contest":
        def scaled(known: Numbers, held: Numbers) -> list[Numbers]:
            return [(part - known.mean(axis=0)) / known.std(axis=0) for part in (known, held)]

        parts = train_test_split(x, y, test_size=test_share, random_state=seed)
        (x, test_x), (y, test_y) = scaled(*parts[:2]), scaled(*parts[2:])
        return cls(x, y, test_x, test_y, seed)

    def error(self, predict: Predict) -> float:
        return float(np.sqrt(np.mean((np.ravel(predict(self.test_x)) - self.test_y) ** 2)))

    def run(self, train: Callable[["Contest"], Predict]) -> tuple[float, float]:
        """CPU seconds and test error."""
        start = process_time()
        predict = train(self)
        return process_time() - start, self.error(predict)


def mlp(contest: Contest) -> Any:
    return MLPRegressor(max_iter=500, random_state=contest.seed).fit(contest.x, contest.y).predict


def ours(activation: str, hidden: tuple[int, ...], penalty: float, steps: int, contest: Contest) -> Predict:
    x, y, random = contest.x, contest.y[:, None], np.random.default_rng(contest.seed)
    structure = Structure.dense(tuple(Feature(str(k)) for k in range(x.shape[1])), hidden, activation, 1)
    if activation == "tanh":
        return structure.network(marquardt(structure, x, y, penalty, steps, random)[0])
    return structure.network(adam(structure, x, y, [np.arange(len(x))], penalty, steps, random)[0])


def chosen(contest: Contest) -> Callable[[Contest], Predict]:
    """The quickest setting that passes on training rows, or else the most accurate."""
    inner = Contest.of(contest.x, contest.y, 1 / 4, contest.seed)
    goal, tried = MARGIN * inner.run(mlp)[1], []
    for (shape, ladder), penalty in product(LADDERS.items(), PENALTIES):
        for steps in ladder:
            setting = partial(ours, *shape, penalty, steps)
            seconds, error = inner.run(setting)
            tried.append((max(error, goal), seconds, setting))
            if error <= goal:
                break
    return min(tried, key=lambda trial: trial[:2])[2]


def keras_seconds(contest: Contest, goal: float) -> tuple[float, bool]:
    """MLPRegressor's shape, optimiser and batch size; and whether the goal was reached in the time allowed."""
    import keras

    class Stopwatch(keras.callbacks.Callback):
        checking, reached = 0.0, False

        def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
            paused = process_time()
            self.reached = contest.error(self.model) <= goal
            self.model.stop_training = self.reached or paused - start - self.checking > KERAS_SECONDS
            self.checking += process_time() - paused

    keras.utils.set_random_seed(contest.seed)
    start, watch = process_time(), Stopwatch()
    model = keras.Sequential([keras.Input(contest.x.shape[1:]), keras.layers.Dense(100, "relu"), keras.layers.Dense(1)])
    model.compile("adam", "mse", steps_per_execution=32)
    model.fit(contest.x, contest.y, batch_size=200, epochs=10_000, verbose=0, callbacks=[watch])
    return process_time() - start - watch.checking, watch.reached


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public tables")
    parser.add_argument("--seeds", type=int, default=3, help="random splits of each table")
    parser.add_argument("--keras-seeds", type=int, default=1, help="how many of them Keras runs on")
    options = parser.parse_args()
    os.environ.update(ENVIRONMENT)
    warnings.simplefilter("ignore", ConvergenceWarning)

    print("| Table | Rows | Ours, ms | Error ÷ MLP's | Reached | Sooner than MLP | Sooner than Keras |")
    print("|---|---|---|---|---|---|---|")
    totals = []
    for name, inputs, metric in public_tables(options.data):
        runs, against_keras, cut_short = [], [], False
        for seed in range(options.seeds):
            contest = Contest.of(inputs.to_numpy(float), metric.to_numpy(float), 1 / 3, seed)
            (seconds, error), (mlp_seconds, goal) = contest.run(chosen(contest)), contest.run(mlp)
            runs.append((seconds, error / goal, mlp_seconds / seconds))
            if seed < options.keras_seeds:
                taken, reached = keras_seconds(contest, goal)
                against_keras.append(taken / seconds)
                cut_short |= not reached
        seconds, error, sooner = map(geometric_mean, zip(*runs, strict=True))
        totals.append((error, sooner, geometric_mean(against_keras or [np.nan])))
        print(
            f"| {name} | {len(inputs):,} | {seconds * 1000:.0f} | {error:.2f} "
            f"| {sum(run[1] <= 1 for run in runs)} of {len(runs)} | {sooner:.1f}× "
            f"| {'over ' * cut_short}{totals[-1][2]:.0f}× |",
            flush=True,
        )
    print(
        "| Geometric mean | | | {:.2f} | | {:.1f}× | {:.0f}× |".format(*map(geometric_mean, zip(*totals, strict=True)))
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
