"""Rows for distillation: settings in and around the training rows, with a teacher's answer to each."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mm2nn.ir import batch_evaluator
from mm2nn.ir.columns import Indices, Numbers, from_series
from mm2nn.ir.packed_estimators import pack_estimators
from mm2nn.ir.program import Program
from mm2nn.learning.plan import Trained
from mm2nn.learning.preparation import Preparation
from mm2nn.learning.rows import Rows

MOST_REAL, MADE_UP = 40_000, 2_000
WAYS = 0.35, 0.25, 0.4  # the shares of them that are near, mixed and far
NEIGHBOURS, SEARCHED = 6, 4_000
NEAR_STRIDES, FAR_STRIDE = (-0.3, 1.0), 0.7
SWAPPED = 1.5  # inputs of a mixed row, on average; more where the rows are few, since new ones then lie far from all
FEW_SET_POINTS, ON_SET_POINTS = 12, 0.5  # the latter: the share of rows in which such an input stays on one


def lessons_from(teacher: Trained, rows: Rows, preparation: Preparation, random: np.random.Generator) -> Rows:
    """The rows themselves and made-up ones, in random order, with the teacher's estimate as their metric."""
    table = settings_around(rows.sample(MOST_REAL, random).table, preparation, random)
    program = pack_estimators(Program((), (*preparation.steps(teacher.features), *teacher.steps)))
    columns = batch_evaluator.run(program, {name: from_series(table[name]) for name in preparation.inputs}, len(table))
    table[rows.metric.name] = rows.domain.clip(np.asarray(columns[teacher.estimates[0]]))
    return replace(rows, table=table, groups=np.arange(len(table)), order=None)


def settings_around(table: pd.DataFrame, preparation: Preparation, random: np.random.Generator) -> pd.DataFrame:
    """The rows, and made-up ones, in random order. Each of those is a real row that was changed in one of three ways.

    It moves towards a neighbour. Or it takes a few inputs from other rows. Or it moves by a part of the difference
    between two others, so that inputs which went together still do past the ends of the data.
    """
    starts, heads, tails = random.integers(len(table), size=(3, MADE_UP))
    is_near, is_mixed, is_far = random.choice(3, MADE_UP, p=WAYS) == np.arange(3)[:, None]
    x = preparation.matrix(table, preparation.features(), np.float32)
    heads[is_near], tails[is_near] = _neighbours(x, starts[is_near], random), starts[is_near]
    strides = is_near * random.uniform(*NEAR_STRIDES, MADE_UP) + is_far * random.exponential(FAR_STRIDE, MADE_UP)
    is_set, swapped = (
        random.random(MADE_UP) < ON_SET_POINTS,
        max(SWAPPED / len(preparation.inputs), 3 / len(table) ** 0.5, 0.2),
    )
    columns = {}
    for name in preparation.inputs:
        values, chances = table[name], random.random(MADE_UP)
        stays = is_set & (values.dtype == "category" or values.nunique() <= FEW_SET_POINTS)
        own = np.where(is_mixed & (chances < swapped), random.integers(len(table), size=MADE_UP), starts)
        own = np.where(is_near & stays & (chances < 0.5), heads, own)
        made = values.iloc[own]
        if values.dtype != "category":
            made = pd.Series(_moved(values.to_numpy(np.float64), own, heads, tails, strides * ~stays))
        columns[name] = pd.concat([values, made], ignore_index=True)
    return pd.DataFrame(columns).sample(frac=1, random_state=random, ignore_index=True)


def _neighbours(x: Numbers, rows: Indices, random: np.random.Generator) -> Indices:
    """For each of these rows, one of those nearest to it."""
    among, count = random.permutation(len(x))[:SEARCHED], min(NEIGHBOURS, len(x) - 1)
    nearest = np.argpartition((x[among] ** 2).sum(axis=1) - 2 * x[rows] @ x[among].T, count, axis=1)
    return np.asarray(among[nearest[np.arange(len(rows)), random.integers(count + 1, size=len(rows))]])


def _moved(values: Numbers, starts: Indices, heads: Indices, tails: Indices, strides: Numbers) -> Numbers:
    """What was never negative stays so."""
    moved = values[starts] + strides * np.nan_to_num(values[heads] - values[tails])
    low = np.fmin.reduce(values)
    return np.where(moved < low / 2, low - moved, moved) if low >= 0 else moved
