"""The spectral learner: features of each window, through the `predict` chain."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from mm2nn.analyses.classify.learners import ClassifySettings, WindowFit, Windows
from mm2nn.analyses.classify.runtime.spectral import MODEL
from mm2nn.generators import pmml
from mm2nn.ir.predictor import Metric
from mm2nn.ir.program import Field, Program
from mm2nn.learning.rows import Rows
from mm2nn.pipeline.fit import Fit, fit
from mm2nn.signals.spectra import feature_names, features
from mm2nn.transforms.search_state import Task

HIDDEN = (32,)
COPIES, MOST_COPIES, DECIBELS = 2, 20_000, 3.0


def train(windows: Windows, asked: ClassifySettings, balanced: Callable[[Windows], Windows]) -> WindowFit:
    """Fits a classifier to the features of the balanced windows."""
    rows = rows_of(balanced(windows))
    found = fit_features(rows, asked)
    told = (one.text for one in found.trace if one.rule not in ("select_features", "vote_hidden"))
    described = f"each window gives {len(rows.table.columns) - 1:,} statistical and spectral features"
    trace = (described, *(text.removesuffix(", as the model says") for text in told))
    files = {MODEL: pmml.render(found.predictor, pmml.examples_of(rows.table))}
    return WindowFit("spectral", files, trace, found.decision_weights, fitted=found)


def fit_features(rows: Rows, asked: ClassifySettings) -> Fit:
    """Every feature is kept: a band that tells nothing today may tell of the next fault that is learned."""
    names = tuple(rows.table.columns.drop(rows.metric.name))
    task = Task(
        rows.metric,
        Program(tuple(Field(name, name, "number") for name in names)),
        names,
        keep=names,
        family=asked.learner,
        hidden=HIDDEN if asked.learner == "network" else None,
        budget=asked.budget,
        seed=asked.seed,
        start=asked.start,
    )
    return fit(task, _remounted(rows, np.random.default_rng(asked.seed)))


def _remounted(rows: Rows, random: np.random.Generator) -> Rows:
    """With copies whose bands are louder or softer at random, as another machine or mounting would make them.

    No band moves by more than its own spread, which limits what this hides of a faint fault on a steady machine.
    """
    copies = rows.take(np.tile(np.arange(len(rows)), COPIES)).sample(MOST_COPIES, random)
    bands = rows.table.filter(regex=r"_band_\d+$")
    shifts = random.normal(0, bands.std(ddof=0).clip(upper=DECIBELS / 10), (len(copies), len(bands.columns)))
    moved = copies.table.drop(columns=bands.columns), copies.table[bands.columns] + shifts
    table = pd.concat([rows.table, pd.concat(moved, axis=1)], ignore_index=True)
    return replace(rows, table=table, groups=np.append(rows.groups, copies.groups))


def rows_of(windows: Windows) -> Rows:
    """A row of features for each window."""
    table = pd.DataFrame(features(windows.values), columns=feature_names(windows.channels, windows.values.shape[1]))
    classes = pd.Series(pd.Categorical.from_codes(windows.classes, pd.Index(windows.levels)), name=windows.metric)
    return Rows(table.join(classes), Metric(windows.metric, windows.metric, "", windows.levels), windows.groups)
