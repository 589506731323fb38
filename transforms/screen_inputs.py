"""Screening: of hundreds of computed features, only the most promising go on to selection.

Features and metric are taken as departures from the mean of their product, which is the category that is kept. Where
held-out rows show that the features add nothing to that mean, none goes on: some always look good by luck.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from mm2nn.ir.columns import Indices, Numbers
from mm2nn.learning.forest import ExtraTrees
from mm2nn.learning.relevance import clustered_t_statistic
from mm2nn.transforms.search_state import Decision, SearchState

RULE = "screen_inputs"
JUDGED_ROWS, TREES = 1_500, 40
SOME_SKILL = 1.65  # standard errors
LARGE_GAIN = 0.2  # of the metric's spread; a few groups can't make even such a gain certain


def screen_inputs(state: SearchState) -> SearchState:
    """Keeps the computed features that rank highest by tree importance and forward selection."""
    task, rows = state.task, state.rows.sample(JUDGED_ROWS, state.random(RULE))
    names = [name for name in state.inputs if name in task.screened]
    if not names:
        return state
    table = rows.table[names].astype(np.float64)
    x, y = table.fillna(table.median()).fillna(0).to_numpy(), rows.targets
    kept_levels = [name for name in task.keep if rows.table[name].dtype == "category"]
    products = pd.factorize(rows.table[kept_levels[0]])[0] if kept_levels else np.zeros(len(rows), np.intp)

    gains, groups = [], []
    for split in rows.folds(3, state.random(RULE)):
        own_x, own_y = _departures(x, products, split.train), _departures(y, products, split.train)
        guesses = _guesses(own_x[split.train], own_y[split.train], own_x[split.test], task.seed)
        gains.append((np.abs(own_y[split.test]) - np.abs(own_y[split.test] - guesses)).sum(axis=-1))
        groups.append(rows.groups[split.test])
    if not any(_shows_skill(gain, np.concatenate(groups)) for gain in np.concatenate(gains, axis=1)):
        passed, text = [], f"none of {len(names):,} features tells more about {task.metric.name} than luck would"
    else:
        everything = np.arange(len(rows))
        ranked = _ranked(_departures(x, products, everything), _departures(y, products, everything), task.seed)
        passed = [names[place] for place in ranked[: int(np.clip(len(rows) // 6, 6, 40))]]
        text = f"the {len(passed)} most promising of {len(names):,} features go on"
    inputs = tuple(name for name in state.inputs if name in passed or name not in task.screened)
    return replace(state, inputs=inputs).noting(Decision(RULE, text))


def _shows_skill(gains: Numbers, groups: Indices) -> bool:
    return clustered_t_statistic(gains, groups) > (1 if gains.mean() > LARGE_GAIN else SOME_SKILL)


def _departures(values: Numbers, products: Indices, known: Indices) -> Numbers:
    """From the known rows' mean of each product, in their standard deviations."""
    frame = pd.DataFrame(values[known])
    means = frame.groupby(products[known]).mean().reindex(products).to_numpy()
    departures = values - np.where(np.isnan(means), values[known].mean(axis=0), means)
    spread = departures[known].std(axis=0)
    varies = spread > 1e-12 * np.abs(values[known]).max(axis=0)
    return np.asarray(np.clip(departures / np.where(varies, spread, np.inf), -10, 10))


def _guesses(x: Numbers, y: Numbers, new: Numbers, seed: int) -> Numbers:
    """By trees on all features, and by a line on the best one."""
    slopes = x.T @ y / len(x)
    best = (slopes**2).sum(axis=1).argmax()
    return np.array([_trees(x, y, seed)(new), np.outer(new[:, best], slopes[best])])


def _ranked(x: Numbers, y: Numbers, seed: int) -> list[int]:
    """The trees' favourites, each third one giving way to the feature that most helps a line through those before."""
    credit = sum(tree.compute_feature_importances(normalize=False) for tree in _trees(x, y, seed).grown)
    ranked = np.argsort(-np.asarray(credit), kind="stable").tolist()
    for place in range(0, min(len(ranked), 30), 3):
        sizes = (x**2).sum(axis=0) + 1e-3 * len(x)
        best = int((((x.T @ y) ** 2).sum(axis=1) / sizes).argmax())
        ranked.insert(place, best)
        along = x[:, [best]] / np.sqrt(sizes[best])
        x, y = x - along @ (along.T @ x), y - along @ (along.T @ y)
    return list(dict.fromkeys(ranked))


def _trees(x: Numbers, y: Numbers, seed: int) -> ExtraTrees:
    return ExtraTrees(x, y, TREES, seed, max_features=0.3, min_samples_leaf=2)
