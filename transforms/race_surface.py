"""Lets a flexible model take the place of an experiment's polynomial, where that does not follow the runs."""

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from mm2nn.ir.columns import Numbers
from mm2nn.learning.experiments.plan import Effects
from mm2nn.learning.experiments.recognition import number_settings
from mm2nn.transforms.search_state import Decision, Rule, SearchState

RULE = "race_surface"
FEWEST_SETTINGS = 24
CLEARLY, PROMISING = 0.8, 0.97  # of the surface's error. It comes with effects and an ANOVA, so a near tie goes to it.
WIDTHS, NOISES = (0.3, 0.6, 1.2, 2.4), np.geomspace(1e-4, 1, 5)  # in coded units; over the metric's variance


def race_surface(find_surface: Rule, find_rival: Rule) -> Rule:
    """The rival runs only if a kernel smoother, which costs next to nothing, does better than the surface."""

    def raced(state: SearchState) -> SearchState:
        surface, design = find_surface(state), state.task.design
        effects = surface.plans[-1] if surface.plans else None
        assert design
        is_open = state.task.family in ("network", "best") and not design.stated and design.strata_kind == "settings"
        if not is_open or not isinstance(effects, Effects) or not _lacks_fit(effects):
            return surface
        rival = find_rival(replace(state, rows=surface.rows))
        if not rival.plans:
            return surface
        trial, x = rival.trial, effects.regression.columns.matrix(effects.regression.terms)
        y = trial.rows.targets
        held_out = np.concatenate(
            [x[one.test] @ np.linalg.lstsq(x[one.train], y[one.train])[0] for one in trial.splits]
        )
        own, other = trial.error(held_out), trial.error(rival.plans[-1].held_out)
        name = "a network" if state.task.family == "network" else "the best of the families"
        table = (("model", "held-out error"), ("a response surface", f"{own:.4g}"), (name, f"{other:.4g}"))
        if other >= CLEARLY * own:
            return surface.noting(Decision(RULE, f"{name} does not do clearly better than the surface", table=table))
        text = f"the runs are a designed experiment, but {name} has {1 - other / own:.0%} less error than its surface"
        return rival.noting(Decision(RULE, text, table=table))

    return raced


def _lacks_fit(effects: Effects) -> bool:
    """Both are judged on the mean of each setting, left out in turn."""
    settings, regression = number_settings(effects.table, effects.design), effects.regression
    if settings.max() + 1 < FEWEST_SETTINGS:
        return False
    means = (settings == np.unique(settings)[:, None]) / np.bincount(settings)[:, None]
    x, y = means @ regression.columns.matrix(regression.terms), means @ (regression.y - regression.y.mean())
    coded = means @ regression.columns.matrix(term for term in regression.terms if len(term) == 1)
    distances, smoothers = cdist(coded, coded, "sqeuclidean"), list[Numbers]()
    for width in WIDTHS:
        powers, axes = np.linalg.eigh(np.exp(-distances / width**2 / 2))
        smoothers += [(axes * (powers / (powers + noise))) @ axes.T for noise in NOISES]

    def press(hat: Numbers) -> float:
        return float(np.linalg.norm((y - hat @ y) / np.maximum(1 - hat.diagonal(), 1e-9)))

    return min(map(press, smoothers)) < PROMISING * press(x @ np.linalg.pinv(x))
