"""The search for the best settings: differential evolution, from the best of a wide scatter."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from scipy.optimize import differential_evolution
from scipy.spatial import KDTree

from mm2nn.analyses.optimize.plant import Goal, Limit, Plant
from mm2nn.analyses.optimize.space import Space
from mm2nn.ir.columns import Column, Mask, Numbers, to_table
from mm2nn.learning.preparation import Preparation

MOST_ROWS = 5_000
THINNEST = 0.01  # variance, in correlations, that is granted to any direction
LEAST_SPACING = 0.35  # standard deviations; repeats with a little jitter must not shrink the spacing to nothing
POPULATION, GENERATIONS = 48, 60
INFEASIBLE = 1e6
STEP = 0.005  # of an axis
NEAR_THE_DATA = 1e-4  # of a goal's spread; it settles a setting that has no effect
JITTER = 1.05  # on a squared distance, since set points may be recorded as readings
FRONT_STEPS = {2: 14, 3: 5, 4: 3}  # by the number of goals


class Neighbours:
    """Distances count more across the directions in which the rows hardly spread."""

    def __init__(self, table: pd.DataFrame, names: Sequence[str]) -> None:
        table = table[list(names)].drop_duplicates()
        table = table.iloc[:: len(table) // MOST_ROWS + 1]
        self._preparation = Preparation.learn(table, names)
        self._features = [one for one in self._preparation.linear_features() if one.role != "gap"]
        x = self._preparation.matrix(table, self._features)
        self._centre, scales = x.mean(axis=0), np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), 1)
        scaled = (x - self._centre) / scales
        spreads, axes = np.linalg.eigh(scaled.T @ scaled / len(x))
        self._whitening = axes / scales[:, None] / np.sqrt(spreads + THINNEST)
        self._tree = KDTree((x - self._centre) @ self._whitening)
        gaps = self._tree.query(self._tree.data, k=2)[0][:, 1] if len(x) > 1 else np.zeros(1)
        self.spacing = max(float(np.median(gaps)), LEAST_SPACING)

    def places(self, settings: Mapping[str, Column], rows: int) -> Numbers:
        table = to_table({name: settings[name] for name in self._preparation.inputs}, pd.RangeIndex(rows))
        return np.asarray((self._preparation.matrix(table, self._features) - self._centre) @ self._whitening)

    def distance(self, places: Numbers) -> Numbers:
        """To the nearest training row."""
        return np.asarray(self._tree.query(places)[0])


class Reach:
    """How far from their middle the runs of an experiment went, with the range of each factor as -1 .. 1."""

    def __init__(self, runs: pd.DataFrame) -> None:
        self.factors, x = list(runs.columns), runs.to_numpy(np.float64)
        low, high = runs.min().to_numpy(np.float64), runs.max().to_numpy(np.float64)
        self._middle, self._half = (low + high) / 2, (high - low) / 2
        self._farthest = JITTER * np.nansum(((x - self._middle) / self._half) ** 2, axis=1).max()

    def excess(self, settings: Mapping[str, Column], rows: int) -> Numbers:
        """0 for settings that go no farther."""
        x = np.array([settings[name] for name in self.factors], np.float64).reshape(-1, rows).T
        return np.asarray(np.maximum((((x - self._middle) / self._half) ** 2).sum(axis=1) - self._farthest, 0))


@dataclass(frozen=True, eq=False)
class Judged:
    """A row for each point."""

    points: Numbers
    costs: Numbers  # a column for each goal
    shortfalls: Numbers  # a column for each limit, and last one for leaving the data
    distances: Numbers

    @property
    def feasible(self) -> Mask:
        return np.asarray(~self.shortfalls.any(axis=1) & np.isfinite(self.costs).all(axis=1))


@dataclass(frozen=True, eq=False)
class Search:
    """Finds the settings that best meet the goals, within the limits and the data."""

    plant: Plant
    space: Space
    neighbours: Neighbours
    reach: Reach
    goals: Sequence[Goal]
    limits: Sequence[Limit]
    nominal: bool
    starts: Numbers
    seed: int

    def judge(self, points: Numbers) -> Judged:
        settings = self.space.settings(points)
        outlook = self.plant.expect(settings, len(points))
        distances = self.neighbours.distance(self.neighbours.places(settings, len(points))) / self.neighbours.spacing
        costs = np.column_stack([outlook.cost(goal) for goal in self.goals])
        shortfalls = [outlook.shortfall(limit.condition, nominal=self.nominal) for limit in self.limits]
        outside = ~outlook.is_ok * (1 + distances) + self.reach.excess(settings, len(points))
        return Judged(points, costs, np.column_stack([*shortfalls, outside]), distances)

    def as_tried(self, front: Judged, tried: pd.DataFrame) -> Judged:
        """With the nearest value that was run for each of these settings, where the limits allow that."""
        points = front.points.copy()
        for place, axis in enumerate(self.space.axes):
            if axis.name in tried and len(points) and len(shares := np.unique(axis.shares(tried[axis.name].dropna()))):
                moved = points.copy()
                moved[:, place] = shares[np.abs(points[:, [place]] - shares).argmin(axis=1)]
                points = np.where(self.judge(moved).feasible[:, None], moved, points)
        return self.judge(points) if len(points) else front

    def borders_on_unseen(self, point: Numbers) -> bool:
        """Whether a small step in one setting leaves the data."""
        is_smooth = [not (axis.levels or axis.step) for axis in self.space.axes]
        steps = STEP * np.diag(is_smooth)
        return bool(self.judge(np.clip(point + np.vstack([steps, -steps]), 0, 1)).shortfalls[:, -1].any())

    def front(self) -> Judged:
        """The choices that no other beats in every goal, in the order of the first; none if the limits forbid."""
        scatter = self.judge(self.starts)
        spread = np.nan_to_num(np.nanstd(scatter.costs, axis=0)) + 1e-300
        ends = [self._least(scatter, lambda costs, k=k: costs[:, k] / spread[k]) for k in range(len(self.goals))]  # type: ignore[misc]
        best = self.judge(np.array(ends))
        if len(self.goals) > 1 and best.feasible.any():
            feasible, steps = best.costs[best.feasible], FRONT_STEPS[len(self.goals)]
            ideal, ranges = feasible.min(axis=0), np.maximum(np.ptp(feasible, axis=0), spread / 100)
            mixes = (one for one in product(range(steps + 1), repeat=len(self.goals)) if sum(one) == steps)
            for shares in np.array(list(mixes)) / steps:

                def worst(costs: Numbers, shares: Numbers = shares) -> Numbers:
                    gaps = (costs - ideal) / ranges
                    return np.asarray((gaps - shares).max(axis=1) + 0.01 * gaps.sum(axis=1))

                ends.append(self._least(scatter, worst))
            best = self.judge(np.array(ends))
        costs, first = np.unique(best.costs[best.feasible], axis=0, return_index=True)
        beaten = (costs[:, None] >= costs).all(axis=2).sum(axis=1) > 1
        return self.judge(best.points[best.feasible][first][~beaten]) if len(costs) else _none(best)

    def nearest_miss(self, waived: int | None = None) -> Judged:
        """The choice that falls least short. A waived limit only breaks ties."""
        weights = np.where(np.arange(len(self.limits) + 1) == waived, 1e-6, 1)
        return self.judge(self._evolve(self.judge(self.starts), lambda judged: judged.shortfalls @ weights)[None])

    def _least(self, scatter: Judged, merit: Callable[[Numbers], Numbers]) -> Numbers:
        centre = np.nan_to_num(np.nanmedian(merit(scatter.costs)))

        def score(judged: Judged) -> Numbers:
            value = merit(judged.costs) - centre + NEAR_THE_DATA * judged.distances
            return np.where(judged.feasible, value, INFEASIBLE + judged.shortfalls.sum(axis=1))

        return self._evolve(scatter, score)

    def _evolve(self, scatter: Judged, score: Callable[[Judged], Numbers]) -> Numbers:
        ranked = scatter.points[np.argsort(score(scatter), kind="stable")]
        varied = np.unique(np.geomspace(1, len(ranked) / 4, 2 * POPULATION).astype(int) - 1)
        found = differential_evolution(
            lambda points: score(self.judge(points.T)),
            [(0, 1)] * len(self.space.axes),
            init=ranked[np.union1d(np.arange(POPULATION // 2), varied)],
            maxiter=GENERATIONS,
            tol=0,
            atol=1e-6,
            polish=False,
            updating="deferred",
            vectorized=True,
            rng=self.seed,
        )
        return np.asarray(found.x)


def _none(like: Judged) -> Judged:
    return Judged(like.points[:0], like.costs[:0], like.shortfalls[:0], like.distances[:0])
