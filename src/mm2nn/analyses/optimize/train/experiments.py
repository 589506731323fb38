"""The runs to make next, by Bayesian optimisation: joint draws from a Gaussian process for each metric."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular
from scipy.optimize import nnls

from mm2nn.analyses.optimize.plant import Limit, allowed
from mm2nn.analyses.optimize.space import Space
from mm2nn.analyses.optimize.train.advisor import Advisor
from mm2nn.analyses.optimize.train.search import Search
from mm2nn.ir.columns import Indices, Numbers
from mm2nn.learning.covariance import Covariance, likeliest_covariance
from mm2nn.learning.preparation import Preparation

SCATTERED, CANDIDATES, NEAR_THE_BEST, BEST, NEARNESS = 20_000, 700, 400, 3, (0.04, 0.15)
MOST_TRIED, MOST_ROWS, DRAWS = 200, 400, 96
UNSURE_EVERY = 3
PAIRS, STRIDE = 150, 0.15  # of points between which a stated direction is enforced; of a setting's range
SMOOTH_SHARES, QUADRATIC_SHARES, NOISES = (1, 0.2, 0.03), (0, 0.3, 2), (0.001, 0.01, 0.1)


@dataclass(frozen=True, eq=False)
class Posterior:
    """Of a metric at some points. The covariance and the noise are in standard deviations of the metric."""

    draws: Numbers  # a row for each
    covariance: Numbers
    noise: float

    @classmethod
    def of(cls, x: Numbers, y: Numbers, at: Numbers, rises: Numbers, random: np.random.Generator) -> "Posterior":
        """The kernel adds a quadratic one to that of the `gaussian` family, in the likeliest of some proportions.

        `rises` is 2 × pairs × features: no draw falls from the first point of a pair to the second.
        """
        centre, scale, count = y.mean(), y.std() or 1.0, len(at)
        y, both = (y - centre) / scale, np.vstack([x, at := np.vstack([at, *rises])])
        smooth = likeliest_covariance(x, y, random) if y.any() else Covariance.initial(x.shape[1])
        parts, known = (smooth(both, both), (1 + both @ both.T / x.shape[1]) ** 2), slice(len(x))

        def among_runs(shares: tuple[float, ...]) -> Numbers:
            kernel = shares[0] * parts[0][known, known] + shares[1] * parts[1][known, known]
            return np.asarray(kernel + shares[2] * np.eye(len(x)))

        def surprise(shares: tuple[float, ...]) -> float:
            root = np.linalg.cholesky(among_runs(shares))
            return float(2 * np.log(root.diagonal()).sum() + (solve_triangular(root, y, lower=True) ** 2).sum())

        tried = product(SMOOTH_SHARES, QUADRATIC_SHARES, (smooth.noise, *NOISES))
        shares = min(tried, key=surprise) if y.any() else (1, 0, smooth.noise)
        prior = (shares[0] * parts[0] + shares[1] * parts[1])[len(x) :]
        weights = np.linalg.solve(among_runs(shares), prior[:, known].T)
        covariance = prior[:, len(x) :] - prior[:, known] @ weights
        root = np.linalg.cholesky(covariance + 1e-8 * prior.max() * np.eye(len(at)))
        draws = y @ weights + random.normal(size=(DRAWS, len(at))) @ root.T
        draws = _without_falls(draws, root, *np.arange(count, len(at)).reshape(2, -1))
        return cls(centre + scale * draws[:, :count], covariance[:count, :count], shares[2])

    def after_a_run(self, place: int) -> "Posterior":
        """Whatever its result, it narrows the covariance."""
        shared = self.covariance[place]
        return replace(self, covariance=self.covariance - np.outer(shared, shared / (shared[place] + self.noise)))


def _without_falls(draws: Numbers, root: Numbers, lower: Indices, upper: Indices) -> Numbers:
    """Each draw moves to the nearest, by the covariance `root @ root.T`, that falls in none of the pairs."""
    if not len(lower):
        return draws
    of_rises = root[upper] - root[lower]
    spreads = np.linalg.norm(of_rises, axis=1)
    of_rises, rises = of_rises / spreads[:, None], (draws[:, upper] - draws[:, lower]) / spreads
    # The dual of that projection is a least-squares problem in the pushes, none of which is negative.
    own = np.linalg.cholesky(of_rises @ of_rises.T + 1e-6 * np.eye(len(lower)))
    pushes = [
        nnls(own.T, wanted, maxiter=30 * len(lower))[0] for wanted in solve_triangular(own, -rises.T, lower=True).T
    ]
    return np.asarray(draws + pushes @ of_rises @ root.T)


def _rising_pairs(settings: pd.DataFrame, directions: Mapping[str, int], random: np.random.Generator) -> pd.DataFrame:
    """Some of the settings; and then each again, with one that has a direction moved the way that raises the metric."""
    if not directions:
        return settings[:0]
    lower, turns = settings.sample(PAIRS, replace=True, random_state=random), np.arange(PAIRS) % len(directions)
    moved = {
        name: lower[name] + sign * STRIDE * np.ptp(settings[name].to_numpy()) * (turns == turn)
        for turn, (name, sign) in enumerate(directions.items())
    }
    return pd.concat([lower, lower.assign(**moved)], ignore_index=True)


def next_runs(
    advisor: Advisor, space: Space, certain: Sequence[Limit], runs: int, random: np.random.Generator
) -> tuple[Numbers, list[str]]:
    """With the reason for each. No run breaks a `certain` limit, which needs no model."""
    search, table = advisor.search, advisor.table
    tried = np.unique(space.points(table.iloc[:: len(table) // MOST_TRIED + 1]), axis=0)
    points = _candidates(replace(search, space=space, nominal=True), certain, tried, random) if runs else tried[:0]
    if not len(points):
        return points, []
    every = np.vstack([points, tried])
    settings, plant = space.settings(every), replace(search.plant, tolerances={})
    names = [name for name in settings if table[name].nunique() > 1] or list(settings)
    preparation = Preparation.learn(table, names)
    places, matrix = space.table(every), partial(preparation.matrix, features=preparation.features())
    at = matrix(places)

    def posterior(values: "pd.Series[float]", directions: Mapping[str, int]) -> Posterior:
        known = values.dropna()
        known = known.iloc[:: len(known) // MOST_ROWS + 1]
        movable = {name: sign for name, sign in directions.items() if name in names and places[name].nunique() > 1}
        rises = matrix(_rising_pairs(places, movable, random)).reshape(2, -1, at.shape[1])
        return Posterior.of(matrix(table.loc[known.index]), np.asarray(known, np.float64), at, rises, random)

    metrics = [one.metric.name for one in plant.predictors if not one.metric.levels]
    posteriors = [posterior(table[name], advisor.directions[name]) for name in metrics]
    posteriors = posteriors or [posterior(pd.Series(0.0, table.index), {})]
    drawn = plant.expect(settings, len(every)).drawn(
        dict(zip(metrics, (one.draws for one in posteriors), strict=False)), DRAWS
    )
    misses = sum((drawn.shortfall(limit.condition, nominal=True) for limit in search.limits), np.zeros(drawn.rows))
    costs = np.array([np.where(misses > 0, np.nan, drawn.cost(goal)).reshape(DRAWS, -1) for goal in search.goals])
    # Until a run meets the limits, any that does is a gain.
    worst = np.fmax.reduce(costs.reshape(len(costs), -1), axis=1)[:, None]
    best, costs = np.fmin(np.fmin.reduce(costs[..., len(points) :], axis=2), worst), costs[..., : len(points)]
    is_open, chosen, reasons = np.ones(len(points), bool), list[int](), list[str]()
    while len(chosen) < min(runs, len(points)):
        k = (len(chosen) - len(chosen) // UNSURE_EVERY) % len(search.goals)
        gains = np.fmax(best[k][:, None] - costs[k], 0).mean(axis=0) * is_open
        is_hopeful = bool((len(chosen) + 1) % UNSURE_EVERY and gains.max() > 0)
        doubts = np.where(is_open, sum(one.covariance.diagonal()[: len(points)] for one in posteriors), -np.inf)
        chosen.append(place := int((gains if is_hopeful else doubts).argmax()))
        reasons.append(f"a better {search.goals[k].text} is likely" if is_hopeful else "the model is unsure here")
        best, posteriors = np.fmin(best, costs[..., place]), [one.after_a_run(place) for one in posteriors]
        is_open[place] = False
    return points[chosen], reasons


def _candidates(search: Search, certain: Sequence[Limit], tried: Numbers, random: np.random.Generator) -> Numbers:
    """Distinct settings that are new: all over the ranges, and near the best so far."""
    space, judged = search.space, search.judge(tried)
    leaders = tried[
        np.argsort(judged.costs + 1e30 * judged.shortfalls[:, :-1].any(axis=1, keepdims=True), axis=0)[:BEST].ravel()
    ]
    near = random.choice(leaders, NEAR_THE_BEST)
    near = np.clip(near + random.normal(size=near.shape) * random.choice(NEARNESS, (len(near), 1)), 0, 1)
    points = np.vstack([near, space.scattered(SCATTERED, random)])
    points = points[allowed(space, search.plant.formulas, certain, points)]
    table = space.table(np.vstack([tried, points]))
    return points[~table.duplicated().to_numpy()[len(tried) :]][: CANDIDATES + NEAR_THE_BEST]
