"""The learner on features: the spectra of each window or the shapes that suit it, through the `predict` chain."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from mm2nn.analyses.classify.learners import ClassifySettings, WindowFit, Windows
from mm2nn.analyses.classify.runtime.features import describe
from mm2nn.analyses.classify.train.selection import select_features
from mm2nn.common.parallel import one_thread
from mm2nn.data.splits import Split
from mm2nn.ir.predictor import Metric
from mm2nn.ir.program import Field, Program
from mm2nn.learning.class_forest import try_class_forest
from mm2nn.learning.network.structure import Structure
from mm2nn.learning.preparation import Feature, Preparation
from mm2nn.learning.relevance import clustered_t_statistic
from mm2nn.learning.rows import InnerFolds, Rows
from mm2nn.pipeline.fit import Fit, fit, run_rules
from mm2nn.signals.spectra import feature_names
from mm2nn.transforms.search_state import Task

HIDDEN = (32,)
TAILS = (1, 6)  # bands of a feature: a fault may push it either way, which a network does not guess from few runs
COPIES, MOST_COPIES, DECIBELS = 2, 20_000, 3.0
CLEARLY = 2.0  # standard errors


def train(windows: Windows, asked: ClassifySettings, balanced: Callable[[Windows], Windows]) -> WindowFit:
    """Fits a classifier to the features of the balanced windows. A reused network keeps its own features."""
    spectral = feature_names(windows.channels, windows.values.shape[1])
    if asked.start:
        inputs = asked.start.memory.task.inputs
        chosen = inputs if set(inputs) - set(spectral) else ()
    else:
        with one_thread():
            chosen = select_features(windows, np.random.default_rng(asked.seed))
    shapes = tuple(name for name in chosen if name not in spectral)
    rows = rows_of(balanced(windows), shapes)
    found = fit_features(rows, asked, chosen, is_whole=windows.durations is not None)
    told = (one.text for one in found.trace if one.rule not in ("select_features", "vote_hidden"))
    described = (
        f"of the levels, shapes and spectra, the {len(chosen):,} most telling features were kept"
        if chosen
        else f"each window gives {len(spectral):,} statistical and spectral features"
    )
    trace = (described, *(text.split(", as the ")[0] for text in told))
    # `learn` tells drift by all these columns, so its checkpoint must keep those too that the model does not read.
    unread = [name for name in (*spectral, *shapes) if name not in found.preparation.inputs]
    found = replace(found, watched=Preparation.learn(rows.table, unread))
    facts = {"learner": "trees"} if found.task.family == "forest" else {}
    return WindowFit("spectral", {}, trace, found.decision_weights, facts, found, shapes=shapes, telling=chosen)


def fit_features(rows: Rows, asked: ClassifySettings, chosen: tuple[str, ...] = (), *, is_whole: bool = False) -> Fit:
    """On the chosen features, or else on all."""
    names, random = tuple(rows.table.columns.drop(rows.metric.name)), np.random.default_rng(asked.seed)
    task = Task(
        rows.metric,
        Program(tuple(Field(name, name, "number") for name in names)),
        chosen or names,
        keep=chosen or names,
        family="forest" if asked.learner == "trees" else asked.learner,
        hidden=HIDDEN if asked.learner == "network" else None,
        budget=asked.budget,
        seed=asked.seed,
        start=asked.start,
    )
    if chosen and asked.learner == "network":
        features = (*map(Feature, chosen), *(Feature(name, "band", band=band) for name in chosen for band in TAILS))
        task = replace(task, members=(Structure.dense(features, HIDDEN, "tanh", len(rows.metric.levels)),))
    if is_whole or (chosen and asked.learner == "trees"):
        return fit(task, rows)
    copied = _with_copies(rows, chosen, random)
    if task.members and asked.may_be_trees and not asked.start and not _beats_trees(task, copied, len(rows)):
        return fit(replace(task, family="forest", hidden=None, members=()), rows)
    return fit(task, copied)


def _beats_trees(task: Task, copied: Rows, count: int) -> bool:
    """Whether the network names clearly more held-out windows rightly. The first `count` rows are no copies.

    Trees get the benefit of the doubt: on levels, they carry over better to a run that is unlike those of training.
    """
    with one_thread():
        state = run_rules(task, copied, None)
        rows, held_out = state.trial.rows, state.trial.held_out
        is_real = rows.table.index.to_numpy() < count
        splits = [Split(one.train[is_real[one.train]], one.test) for one in state.trial.splits]
        plans = state.plans[-1], try_class_forest(InnerFolds(rows, splits), state.preparation, task.seed)
    network, trees = (rows.targets[held_out, plan.held_out.argmax(axis=1)][is_real[held_out]] for plan in plans)
    return clustered_t_statistic(network - trees, rows.groups[held_out][is_real[held_out]]) > CLEARLY


def _with_copies(rows: Rows, chosen: Sequence[str], random: np.random.Generator) -> Rows:
    """Windows of one run are alike, so copies are added that are moved at random, as those of another run would be.

    Chosen features move by their spread within the class. Else the bands get louder or softer, as on another machine
    or mounting, though none by more than its own spread, which would hide a faint fault on a steady machine.
    """
    copies = rows.take(np.tile(np.arange(len(rows)), COPIES)).sample(MOST_COPIES, random)
    if chosen:
        moving = copies.table[list(chosen)]
        spreads = moving.groupby(copies.table[rows.metric.name].to_numpy()).transform("std").fillna(0).to_numpy()
    else:
        moving = copies.table.filter(regex=r"_band_\d+$")
        spreads = rows.table[moving.columns].std(ddof=0).clip(upper=DECIBELS / 10).to_numpy()
    moved = copies.table.drop(columns=moving.columns), moving + random.normal(0, spreads, moving.shape)
    table = pd.concat([rows.table, pd.concat(moved, axis=1)], ignore_index=True)
    return replace(rows, table=table, groups=np.append(rows.groups, copies.groups))


def rows_of(windows: Windows, shapes: Sequence[str] = ()) -> Rows:
    """A row for each window, with its spectral features and these shapes."""
    table = describe(windows.values, windows.durations, windows.channels, shapes)
    classes = pd.Series(pd.Categorical.from_codes(windows.classes, pd.Index(windows.levels)), name=windows.metric)
    return Rows(table.join(classes), Metric(windows.metric, windows.metric, "", windows.levels), windows.groups)
