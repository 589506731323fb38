"""Optuna looks for a design. Each trial learns from some of the training runs, and is judged on the others."""

import math
from dataclasses import asdict, dataclass
from time import time
from typing import Any

import numpy as np

from mm2nn.analyses.classify.learners import Windows
from mm2nn.analyses.classify.train.cnn.design import Design, describe_network
from mm2nn.analyses.classify.train.cnn.interpreter import train
from mm2nn.common.parallel import parallel_map
from mm2nn.ir.columns import Array, Indices
from mm2nn.language.settings import syntax_by_rule

TRIALS = 8
MOST_TRIALS = int(syntax_by_rule()["Trials"].bounds["maximum"])
AT_ONCE = 4  # not the number of workers, or the result would depend on it
HELD_OUT = 0.3


@dataclass(frozen=True)
class DesignTrial:
    """A design that was tried, with its held-out error."""

    design: Design
    error: float  # the Brier score, with all classes counting alike


def hold_out_runs(classes: Indices, runs: Indices, seed: int) -> Array:
    """Marks the windows of some runs of each class, but never of the last run that shows a class."""
    shown = np.zeros((runs.max() + 1, classes.max() + 1), bool)
    shown[runs, classes] = True
    held, total = np.zeros(len(shown), bool), shown.sum(axis=0)
    for run in np.random.default_rng(seed).permutation(len(shown)):
        own, taken = shown[run], shown[held].sum(axis=0)
        held[run] = (taken < HELD_OUT * total)[own].any() and (taken + 1 < total)[own].all()
    return np.asarray(held[runs])


def search(
    learned: Windows, judged: Windows, seed: int, trials: int | None = None, budget: float | None = None
) -> list[DesignTrial]:
    """The first trial is the plain design. No other starts once `budget` seconds have passed."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.TPESampler(n_startup_trials=AT_ONCE, seed=seed % 2**32, constant_liar=True)
    study = optuna.create_study(sampler=sampler)
    study.enqueue_trial(asdict(Design()))
    count, deadline = trials or (MOST_TRIALS if budget else TRIALS), time() + (budget or math.inf)
    done = list[DesignTrial]()
    while len(done) < count and (not done or time() < deadline):
        asked = [study.ask() for _ in range(min(AT_ONCE, count - len(done)))]
        designs = [_suggested(trial) for trial in asked]
        calls = [
            (_error, design, learned, judged, seed, deadline if trial.number else math.inf)
            for trial, design in zip(asked, designs, strict=True)
        ]
        for trial, design, error in zip(asked, designs, parallel_map(calls), strict=True):
            if error is not None:
                study.tell(trial, error)
                done.append(DesignTrial(design, error))
    return done


def _suggested(trial: Any) -> Design:
    return Design(
        blocks=trial.suggest_int("blocks", 1, 3),
        filters=trial.suggest_int("filters", 4, 16, step=4),
        width=trial.suggest_int("width", 8, 32, step=8),
        places=trial.suggest_categorical("places", [1, 4, 16]),
        units=trial.suggest_int("units", 32, 128, step=32),
        dropout=trial.suggest_float("dropout", 0, 0.5),
        learning_rate=trial.suggest_float("learning_rate", 0.003, 0.03, log=True),
        weight_decay=trial.suggest_float("weight_decay", 0.001, 0.3, log=True),
        emphasis=trial.suggest_categorical("emphasis", [1.0, 0.0]),
        shift=trial.suggest_categorical("shift", [1.0, 0.1]),
        gain_spread=trial.suggest_float("gain_spread", 0, 0.2),
        steps=trial.suggest_int("steps", 400, 1000, step=200),
    )


def _error(design: Design, learned: Windows, judged: Windows, seed: int, deadline: float) -> float | None:
    if time() > deadline:
        return None
    network = train(describe_network(design, learned), learned, seed).network
    misses = network(judged.values) - np.eye(len(judged.levels))[judged.classes]
    weights = 1 / np.bincount(judged.classes)[judged.classes]
    return float(np.nan_to_num(np.average((misses**2).sum(axis=1), weights=weights), nan=2))
