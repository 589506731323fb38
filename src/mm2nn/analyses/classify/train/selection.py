"""Chooses the features that suit the training windows: their spectra, or the most telling of all on offer."""

import numpy as np

from mm2nn.analyses.classify.learners import Windows
from mm2nn.analyses.classify.runtime.features import describe, shapes_on_offer
from mm2nn.data.splits import Split
from mm2nn.ir.columns import Indices, Numbers
from mm2nn.learning.cross_validation import cross_predict
from mm2nn.learning.forest import ExtraTrees
from mm2nn.signals.spectra import spectrum

FEWEST_KEPT, MOST_KEPT, FOR_A_SIGNAL = 64, 160, 3
TREES, TRIAL_TREES, FOLDS = 200, 40, 3
MOST_WINDOWS, MOST_VALUES = 3_000, 2**21  # on which the choice is made
FEW_ERRORS, CLEARLY_FEWER = 0.02, 0.6  # the spectra stay if they make so few errors, or nothing else this share of them
MANY_ERRORS = 0.25  # spectra that make so many give way to anything better
PENALTY = 0.3  # of the ridge, for each feature


def select_features(windows: Windows, random: np.random.Generator) -> tuple[str, ...]:
    """The most telling first; or none, where the spectra serve as they are.

    Spectra are kept whole if they can be: a band that tells nothing today may tell of the next fault that is learned.
    """
    most = int(np.clip(MOST_VALUES // windows.values[0].size, MOST_WINDOWS // 5, MOST_WINDOWS))
    sample, splits, spectral_errors = _sample(windows, most, random), list[Split](), 1.0
    if windows.durations is None:
        if len(splits := sample.folds(FOLDS, random)) < 2:
            return ()
        spectra = spectrum(sample.values).reshape(len(sample), -1)
        spectral_errors = _errors(cross_predict(lambda split: _ridge(spectra, sample, split), splits), sample.classes)
        if spectral_errors <= FEW_ERRORS:
            return ()

    runs = len(np.unique(windows.runs))
    is_aligned = runs == len(windows)
    offered = shapes_on_offer(windows.channels, windows.values.shape[1])
    names = [name for name, one in offered.items() if is_aligned or not one.is_placed]
    table = describe(sample.values, sample.durations, sample.channels, names)
    x = ((table - table.mean()) / table.std(ddof=0)).fillna(0).to_numpy()  # trees take values within 1e-7 for equal

    def forest(rows: Indices, trees: int) -> ExtraTrees:
        classes, seed = sample.classes[rows], int(random.integers(2**31))
        targets, weights = np.eye(len(sample.levels))[classes], 1 / np.bincount(classes)[classes]
        return ExtraTrees(x[rows], targets, trees, seed, weights, max_features="sqrt")

    if splits:
        held_out = cross_predict(lambda split: forest(split.train, TRIAL_TREES)(x[split.test]), splits)
        needed = CLEARLY_FEWER if spectral_errors < MANY_ERRORS else 1
        if _errors(held_out, sample.classes) > needed * spectral_errors:
            return ()
    trees = forest(np.arange(len(x)), TREES).grown
    merits = np.sum([tree.compute_feature_importances(normalize=False) for tree in trees], axis=0)
    wanted = max(runs, FOR_A_SIGNAL * len(windows.channels))  # the runs bear them, not their windows
    kept = MOST_KEPT if is_aligned else np.clip(wanted, FEWEST_KEPT, MOST_KEPT)
    return tuple(table.columns[place] for place in np.argsort(-merits, kind="stable")[:kept] if merits[place] > 0)


def _sample(windows: Windows, most: int, random: np.random.Generator) -> Windows:
    """Classes take turns, so that a rare one keeps all its windows."""
    turns = np.empty(len(windows))
    for level in np.unique(windows.classes):
        own = windows.classes == level
        turns[own] = random.permutation(own.sum())
    return windows.take(np.sort(np.argsort(turns, kind="stable")[:most]))


def _ridge(x: Numbers, windows: Windows, split: Split) -> Numbers:
    """Ridge regression on the classes, each weighing the same: a quick stand-in for the learner."""
    known, classes = x[split.train], windows.classes[split.train]
    x = np.column_stack([(x - known.mean(axis=0)) / (known.std(axis=0) + 1e-12), np.ones(len(x))])
    weighted = x[split.train].T * (len(classes) / len(np.unique(classes)) / np.bincount(classes)[classes])
    gram = weighted @ x[split.train] + PENALTY * x.shape[1] * np.diag(np.append(np.ones(x.shape[1] - 1), 0))
    return np.asarray(x[split.test] @ np.linalg.solve(gram, weighted @ np.eye(len(windows.levels))[classes]))


def _errors(scores: Numbers, classes: Indices) -> float:
    """The share of a class's windows that are missed, averaged over the classes."""
    missed = scores.argmax(axis=1) != classes
    return float(np.mean([missed[classes == level].mean() for level in np.unique(classes)]))
