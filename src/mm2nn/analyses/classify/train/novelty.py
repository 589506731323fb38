"""Learns what the training windows look like, so that drift can be told. It keeps means of them, and no window."""

import numpy as np
import pandas as pd

from mm2nn.analyses.classify.runtime.model import NoveltyDetector, WindowClassifier
from mm2nn.data.splits import interleaved_folds
from mm2nn.ir.columns import Indices, Numbers
from mm2nn.results.sharing import FEWEST_AVERAGED

PROTOTYPES, JUDGED, FOLDS = 300, 5_000, 10
USUAL, MARGIN = 0.95, 1.1
OFFSET = 0.05  # of a signal's RMS: so far may a sensor's zero wander, though a few short runs don't show it


def fit_novelty_detector(
    setup: WindowClassifier, described: pd.DataFrame, runs: Indices, seed: int = 0
) -> NoveltyDetector:
    """The limit comes from each window's distance to the prototypes of other runs, as a new run will have it."""
    rows, spread = np.random.default_rng(seed).permutation(len(described))[:JUDGED], _spreads(setup, described)
    features, runs = described.to_numpy()[rows], runs[rows]
    scales = np.where(spread > 1e-9 * np.abs(features).max(axis=0), spread, 1.0)
    turns = pd.Series(runs).groupby(runs).cumcount().to_numpy()
    chosen = np.argsort(turns, kind="stable")[: PROTOTYPES * FEWEST_AVERAGED]  # in turns, so that a short run has some
    owners = np.unique(runs, return_inverse=True)[1] if len(np.unique(runs)) > 1 else np.arange(len(runs))
    nearest = list[Numbers]()
    for split in interleaved_folds(owners, FOLDS):
        if len(others := microaggregate(features[chosen[np.isin(chosen, split.train)]], scales)):
            nearest.append(NoveltyDetector(others, scales, 1.0).distances(features[split.test]))
    limit = MARGIN * float(np.quantile(np.concatenate(nearest or [np.zeros(1)]), USUAL)) or 1.0
    return NoveltyDetector(microaggregate(features[chosen], scales), scales, limit)


def _spreads(setup: WindowClassifier, described: pd.DataFrame) -> Numbers:
    """A window's mean averages the vibration out, so its own spread would make the least offset look huge."""
    spreads = described.std(ddof=0)
    for channel in () if setup.whole else setup.channels:
        least = OFFSET * 10 ** described[f"{channel}_log_rms"].median()
        spreads[f"{channel}_mean"] = max(spreads[f"{channel}_mean"], least)
    return spreads.to_numpy(np.float64)


def microaggregate(features: Numbers, scales: Numbers) -> Numbers:
    """The means of groups of like rows, each of at least FEWEST_AVERAGED. Too few rows give none.

    The row farthest from the others that are left goes first, with its nearest neighbours, so odd rows stay together.
    """
    points = (features - features[:1]) / scales
    sizes = (points**2).sum(axis=1)
    squares = sizes[:, None] + sizes - 2 * points @ points.T
    left, remoteness, means = np.arange(len(features)), squares.sum(axis=0), []
    while len(left) >= FEWEST_AVERAGED:
        by_nearness = left[squares[left[remoteness[left].argmax()], left].argsort(kind="stable")]
        group, left = np.split(by_nearness, [FEWEST_AVERAGED if len(left) >= 2 * FEWEST_AVERAGED else len(left)])
        means.append(features[group].mean(axis=0))
        remoteness -= squares[group].sum(axis=0)
    return np.reshape(means, (-1, features.shape[1]))
