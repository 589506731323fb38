"""The spectral learner: features of each window, through the `predict` chain."""

import pandas as pd

from mm2nn.core.predictor import Metric
from mm2nn.core.program import Field, Program
from mm2nn.generators import pmml
from mm2nn.learning.classify.windows import Asked, Learned, Windows
from mm2nn.learning.rows import Rows
from mm2nn.pipeline.fit import Fit, fit
from mm2nn.scoring.classify.spectral import MODEL, input_names
from mm2nn.signals.spectra import features
from mm2nn.transforms.draft import Task

HIDDEN = (32,)
EXAMPLES = 5


def train(windows: Windows, asked: Asked) -> Learned:
    rows = rows_of(windows)
    found = fitted(rows, asked)
    trace = tuple(one.text for one in found.trace if one.rule not in ("select_features", "vote_hidden"))
    files = {MODEL: pmml.render(found.predictor, rows.table.head(EXAMPLES))}
    return Learned("spectral", files, trace, found.emphasis, fitted=found)


def fitted(rows: Rows, asked: Asked) -> Fit:
    """Every feature is kept: a band that tells nothing today may tell of the next fault that is learned."""
    names = tuple(rows.table.columns.drop(rows.metric.name))
    task = Task(
        rows.metric,
        Program(tuple(Field(name, name, "number") for name in names)),
        names,
        keep=names,
        family=asked.learner,
        hidden=HIDDEN,
        budget=asked.budget,
        seed=asked.seed,
    )
    return fit(task, rows)


def rows_of(windows: Windows) -> Rows:
    table = pd.DataFrame(features(windows.values), columns=input_names(windows.channels, windows.values.shape[1]))
    classes = pd.Series(pd.Categorical.from_codes(windows.classes, pd.Index(windows.levels)), name=windows.metric)
    return Rows(table.join(classes), Metric(windows.metric, windows.metric, "", windows.levels), windows.units)
