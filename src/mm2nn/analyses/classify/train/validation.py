"""Fits on all windows and on each fold. A run is never on both sides of a fold."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mm2nn.analyses.classify.dataset import FEWEST_WINDOWS, WindowSet, as_in_fold, load_windows
from mm2nn.analyses.classify.job import ClassifyJob
from mm2nn.analyses.classify.learners import ClassifySettings, WindowFit, Windows, fit_windows
from mm2nn.analyses.classify.runtime.model import WindowClassifier
from mm2nn.analyses.classify.runtime.spectral import classifier_of
from mm2nn.analyses.classify.train.novelty import fit_novelty_detector
from mm2nn.common.errors import InputError
from mm2nn.data.files import natural_key
from mm2nn.data.splits import Split
from mm2nn.ir.columns import Indices, Mask, Numbers, level_key
from mm2nn.learning.confusion import Confusion
from mm2nn.learning.cross_validation import cross_validate

FOLDS, MOST_HELD = 5, 20


@dataclass(frozen=True, eq=False)
class Tested:
    """Arrays run over the windows that were held out, or over their runs."""

    runs: Indices
    classes: Indices
    weighted: Numbers  # probabilities, with the decision_weights of the fit that gave them

    @property
    def chosen(self) -> Indices:
        return np.asarray(self.weighted.argmax(axis=1))

    @property
    def confusion(self) -> Confusion:
        return Confusion.of(self.classes, self.chosen, self.weighted.shape[1])

    def by_run(self) -> "Tested":
        runs, first, place = np.unique(self.runs, return_index=True, return_inverse=True)
        sums = np.column_stack([np.bincount(place, column) for column in self.weighted.T])
        return Tested(runs, self.classes[first], sums / sums.sum(axis=1, keepdims=True))

    def only(self, rows: Any) -> "Tested":
        return Tested(self.runs[rows], self.classes[rows], self.weighted[rows])


def folds(job: ClassifyJob, found: WindowSet) -> list[Split]:
    """The outer folds. Raises InputError if the windows can't be validated."""
    windows = found.windows
    if len(windows.levels) < 2:
        raise InputError(f"{job.metric} is {windows.levels[0]} in every run, so there is nothing to tell apart")
    if len(windows) < FEWEST_WINDOWS and not job.asked.start:
        lack = f"there are {len(windows)} curves" if found.setup.whole else f"the runs fill {len(windows)} windows"
        advice = "record more" if found.setup.whole else "shorten `window`"
        raise InputError(
            f"{lack}, and learning from scratch takes {FEWEST_WINDOWS}; {advice}, or start from a stored network "
            "with `--reuse`"
        )
    splits = _held_out(job, found) if job.held else windows.folds(FOLDS, np.random.default_rng(job.asked.seed))
    if any(len(np.unique(windows.classes[split.train])) < 2 for split in splits):
        raise InputError(
            f"{job.metric} can't be validated: "
            + (f"without one {job.held}, fewer than two classes are left" if job.held else "it takes at least two runs")
            + (" to learn from" if job.held else " of each class, since a run is never both learned and tested")
        )
    if job.held:
        return splits
    # A fit that has never seen a class is sure to miss it, which says nothing of the stored model.
    testable = ~np.isin(windows.classes, windows.lone_classes)
    return [Split(split.train, test) for split in splits if len(test := split.test[testable[split.test]])]


def _held_out(job: ClassifyJob, found: WindowSet) -> list[Split]:
    windows, written = found.windows, sorted(set(found.runs["held"]) - {""}, key=natural_key)
    keys, known = found.runs["held"].map(level_key).to_numpy()[windows.runs], list(map(level_key, written))
    for level in job.held_levels:
        if level_key(level) not in known:
            raise InputError(f'no run has the {job.held} "{level}"; there are {", ".join(written[:MOST_HELD])}')
    turns = [list(map(level_key, job.held_levels))] if job.held_levels else [[key] for key in dict.fromkeys(known)]
    if not 0 < len(turns) <= MOST_HELD:
        raise InputError(f"{job.held} has {len(turns):,} values, and 1 to {MOST_HELD} can be held out in turn")
    return [Split(np.flatnonzero(~(held := np.isin(keys, turn))), np.flatnonzero(held)) for turn in turns]


def fit_and_validate(job: ClassifyJob, found: WindowSet) -> tuple[WindowFit, Tested, float | None]:
    """The fit on all windows, the folds' held-out predictions, and the share of those windows that pass for drift."""
    windows, splits, whole = found.windows, folds(job, found), found.setup.whole
    is_settled = job.asked.start or job.asked.earlier  # by the stored result that is reused
    is_disputed = not is_settled and any(found.is_outvoted(one.test) for one in splits)
    other = load_windows(job, whole=not whole) if is_disputed else None
    test, nouns = partial(_predict_as_voted, found, other), ("curve", "ones") if whole else ("window", "runs")
    final, results = cross_validate(fit_windows, test, job.asked, windows, splits, windows.metric, nouns)
    rows = np.concatenate([split.test for split in splits])
    weighted, is_novel = map(np.concatenate, zip(*results, strict=True))
    return (
        final,
        Tested(windows.runs[rows], windows.classes[rows], weighted),
        is_novel.mean() if is_novel.size else None,
    )


def _predict_as_voted(
    found: WindowSet, other: WindowSet | None, asked: ClassifySettings, windows: Windows, split: Split
) -> tuple[Numbers, Mask]:
    """A fold that takes batches the `other` way gives each test window the answer for its batch; with none, a guess."""
    if other is None or not found.is_outvoted(split.test):
        return predict_fold(found.setup, asked, windows, split)
    own = Split(*(np.flatnonzero(np.isin(other.voters, found.voters[rows])) for rows in (split.train, split.test)))
    weighted, is_novel = np.zeros((0, len(other.windows.levels))), np.zeros(0, bool)
    if len(own.test) and len(np.unique(other.windows.classes[own.train])) > 1:
        weighted, is_novel = predict_fold(other.setup, asked, other.windows, own)
    answers = pd.DataFrame(weighted, other.voters[own.test][: len(weighted)], [*map(level_key, other.windows.levels)])
    by_batch = answers.groupby(level=0).mean().reindex(columns=[*map(level_key, windows.levels)], fill_value=0.0)
    return by_batch.reindex(found.voters[split.test], fill_value=1 / len(windows.levels)).to_numpy(), is_novel


def predict_fold(
    setup: WindowClassifier, asked: ClassifySettings, windows: Windows, split: Split
) -> tuple[Numbers, Mask]:
    """What a whole fit on the training windows gives for the test windows, and which of them it calls novel."""
    setup, windows = as_in_fold(setup, windows, split.train)
    training, test = windows.take(split.train), windows.take(split.test)
    setup = with_fit(setup, fit := fit_windows(asked, training))
    classifier = (
        classifier_of(fit.fitted.predictor, setup.levels) if fit.fitted else setup.classifier(fit.files.__getitem__)
    )
    known, new = (setup.describe(part.values, part.durations) for part in (training, test))
    familiar = fit_novelty_detector(setup, known, training.runs, asked.seed)
    is_novel = familiar.distances(new.to_numpy()) > 1 if len(familiar.examples) else np.zeros(0, bool)
    return setup.weighted(classifier(test.values, new)), is_novel


def with_fit(setup: WindowClassifier, fit: WindowFit) -> WindowClassifier:
    """With what scoring needs to know of a fit."""
    return replace(setup, reader=fit.reader, decision_weights=fit.decision_weights, shapes=fit.shapes)
