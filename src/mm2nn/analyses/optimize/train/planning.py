"""A first design: its kind and size, and its runs and their order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise, product
from math import prod
from typing import TypeAlias

import numpy as np
from scipy.stats import qmc

from mm2nn.analyses.optimize.job import Request
from mm2nn.analyses.optimize.space import Axis, Space
from mm2nn.analyses.optimize.train.classic import response_surfaces, two_level
from mm2nn.analyses.optimize.train.evaluation import find_aliases, find_power
from mm2nn.analyses.optimize.train.exchange import d_optimal, divide, exchange, log_determinant
from mm2nn.common.errors import InputError
from mm2nn.ir.columns import Indices, Mask, Numbers
from mm2nn.learning.experiments.design import Columns, Design, Factor, Term

Allowed: TypeAlias = Callable[[Numbers], Mask]  # which points meet the limits

CENTRE_POINTS, MOST_CENTRE_POINTS, SPARE_RUNS = 3, 6, 3
MOST_FOR_A_SURFACE, MOST_INTERACTIONS = 4, 120  # factors, by default; that a screening design keeps in view
MANY_RUNS, MANY_FOR_A_TERM = 40, 4
MOST_CANDIDATES, PROBES, FINE = 3_000, 200_000, 11
CERTAIN, POSSIBLE = 1e-4, 1.0  # the prior precision of a term that must be estimated, and of one that may matter
ORDERS_TRIED, REFINEMENTS = 30, 3


@dataclass(frozen=True, eq=False)
class Plan:
    """The runs, in the order in which to make them."""

    kind: str
    name: str  # as in "a full factorial"
    points: Numbers
    blocks: Indices
    power: dict[str, float]  # by term; empty if the runs are too few for the terms
    aliases: list[tuple[str, str]]  # of main effects and interactions of two


def plan_design(space: Space, allowed: Allowed, request: Request, random: np.random.Generator) -> Plan | None:
    """A textbook design where one fits, and else a D-optimal one. None if no settings are allowed."""
    planner = _Planner(space, allowed, random)
    kind = request.kind or planner.kind_for(request)
    runs = request.runs or planner.usual_runs(kind, request)
    if (request.centre_points or 0) >= runs:
        raise InputError(f"{request.centre_points} centre points leave none of the {runs} experiments for the rest")
    if not len(candidates := planner.candidates(kind)):
        return None
    if kind == "spread":
        name, points = "a Latin hypercube", planner.spread(runs)
    else:
        found = planner.classic(kind, runs, request.centre_points)
        centres = (
            request.centre_points if request.centre_points is not None else planner.usual_centres * (not request.runs)
        )
        name, points = found or ("a D-optimal design", planner.optimal(kind, candidates, runs, centres))
    hard = [place for place, axis in enumerate(space.axes) if axis.name in request.hard_to_change]
    points, blocks = planner.in_order(kind, points, request.blocks, hard)
    columns = planner.columns(points, [*planner.terms(kind), *planner.pairs])
    plots = np.append(0, np.diff(np.column_stack([blocks, points[:, hard]]), axis=0).any(axis=1).cumsum())
    power = find_power(columns, planner.terms(kind), blocks, plots if hard else None, request.effect_size)
    return Plan(kind, name, points, blocks, power, find_aliases(columns))


class _Planner:
    """The last share of a mixture follows from the others, and so is no factor."""

    def __init__(self, space: Space, allowed: Allowed, random: np.random.Generator) -> None:
        self.space, self.allowed, self.random = space, allowed, random
        self.free = [axis for axis in space.axes if axis.name not in space.balanced and axis.count > 1]
        self.places = [space.axes.index(axis) for axis in self.free]
        self.design = Design({axis.name: _factor(axis) for axis in self.free})
        self.mains: list[Term] = [(axis.name,) for axis in self.free]
        self.squares: list[Term] = [(one.name, one.name) for one in self.design.factors.values() if one.degree > 1]
        self.pairs: list[Term] = list(combinations(self.design.factors, 2))
        self.usual_centres = CENTRE_POINTS * bool(self.squares)

    def terms(self, kind: str) -> list[Term]:
        return self.mains if kind == "screening" else [*self.mains, *self.pairs, *self.squares]

    def width(self, terms: Sequence[Term]) -> int:
        return 1 + sum(prod(max(len(self.design.factors[name].levels) - 1, 1) for name in term) for term in terms)

    def kind_for(self, request: Request) -> str:
        if not request.runs:
            return "surface" if self.squares and len(self.free) <= MOST_FOR_A_SURFACE else "screening"
        needed = self.width(self.terms("surface")) + request.blocks - 1
        if request.runs >= max(MANY_RUNS, MANY_FOR_A_TERM * needed) and self.squares:
            return "spread"
        is_factorial = not request.runs & (request.runs - 1) and len(self.free) > 3 and not self.space.balanced
        return "surface" if self.squares and request.runs >= needed + SPARE_RUNS and not is_factorial else "screening"

    def usual_runs(self, kind: str, request: Request) -> int:
        centres = self.usual_centres if request.centre_points is None else request.centre_points
        needed = self.width(self.terms(kind)) + request.blocks - 1
        if kind == "screening":
            return (8 if needed <= 4 else 16 if needed <= 9 else 4 * ((needed + 6) // 4)) + centres
        if kind == "spread":
            return max(MANY_RUNS, 10 * len(self.free))
        if self.space.balanced:  # its best runs are just as many blends as terms, so each needs a repeat
            return min(2 * needed, needed + 10) + centres
        classics = response_surfaces(len(self.free), self.random)[:1] if len(self.squares) == len(self.free) else []
        return next((len(runs) for _, runs in classics), max(needed + SPARE_RUNS, 6)) + centres

    def columns(self, points: Numbers, terms: Sequence[Term]) -> Columns:
        return self.design.columns(self.space.table(points), terms)

    def classic(self, kind: str, runs: int, centres: int | None) -> tuple[str, Numbers] | None:
        if self.space.balanced or any(len(one.levels) > 2 for one in self.design.factors.values()):
            return None
        if kind == "screening":
            cube = runs - (runs % 4 * bool(self.squares) if centres is None else centres)
            offers = [found] if cube and (found := two_level(len(self.free), cube, self.random)) else []
        else:
            offers = response_surfaces(len(self.free), self.random) if len(self.squares) == len(self.free) else []
        for name, coded in offers:
            if (left := runs - len(coded)) in (range(MOST_CENTRE_POINTS + 1) if centres is None else [centres]):
                points = np.vstack([self._placed((coded + 1) / 2), self._centres(left)])
                if self.allowed(points).all() and (left or "Box" not in name):
                    return name, points
        return None

    def candidates(self, kind: str) -> Numbers:
        """The allowed points of a grid, which is finer where limits cut into it."""
        coarse = self._grid(2 if kind == "screening" else 3, MOST_CANDIDATES)
        if (is_allowed := self.allowed(coarse)).all():
            return coarse
        fine = self.random.permutation(self._grid(FINE, PROBES))
        fine = fine[self.allowed(fine)]
        # An optimal design lies mostly on the rim.
        rim = np.argsort(-np.abs(fine - fine.mean(axis=0)).sum(axis=1)) if len(fine) else np.zeros(0, np.intp)
        return np.unique(
            np.vstack([coarse[is_allowed], fine[rim[: MOST_CANDIDATES // 2]], fine[: MOST_CANDIDATES // 2]]), axis=0
        )

    def optimal(self, kind: str, candidates: Numbers, runs: int, centres: int) -> Numbers:
        """With a Bayesian criterion, which keeps interactions in view while screening (DuMouchel and Jones 1994)."""
        terms, prior = self._model(kind)
        middle = self._centres(centres)
        if self.space.balanced or not self.allowed(middle).all():
            fine = np.vstack([candidates, self._grid(FINE, PROBES)])
            fine = fine[self.allowed(fine)]
            near = np.vstack([fine.mean(axis=0), fine[np.argsort(np.abs(fine - fine.mean(axis=0)).sum(axis=1))[:1]]])
            middle = near[self.allowed(near)][[0] * centres]

        def matrix(points: Numbers) -> Numbers:
            return self.columns(points, terms).matrix(terms) if len(points) else np.zeros((0, len(prior)))

        chosen = candidates[d_optimal(matrix(candidates), prior, matrix(middle), runs - centres, self.random)]
        for _ in range(REFINEMENTS):
            near = np.vstack([chosen, (others := self._neighbours(chosen, kind))[self.allowed(others)]])
            better = near[exchange(matrix(near), prior, matrix(middle), np.arange(len(chosen)))]
            chosen = max(
                (chosen, better), key=lambda points: log_determinant(matrix(np.vstack([points, middle])), prior)
            )
        return np.vstack([chosen, middle])

    def spread(self, runs: int) -> Numbers:
        """Out to the ends of each range. A run that breaks a limit gives way to a far one."""
        axes, cube = (
            self.space.axes,
            qmc.LatinHypercube(len(self.space.axes), scramble=False, rng=self.random).random(runs),
        )
        design = np.where([bool(axis.levels) for axis in axes], cube, (cube * runs - 0.5) / max(runs - 1, 1))
        spare = np.vstack([self.space.scattered(MOST_CANDIDATES, self.random), self.candidates("surface")])
        design, spare = design[self.allowed(design)], spare[self.allowed(spare)]
        distances = np.min([np.full(len(spare), np.inf), *(((spare - run) ** 2).sum(axis=1) for run in design)], axis=0)
        while len(design) < runs:
            design = np.vstack([design, run := spare[distances.argmax()]])
            distances = np.minimum(distances, ((spare - run) ** 2).sum(axis=1))
        return np.asarray(design)

    def in_order(self, kind: str, points: Numbers, count: int, hard: list[int]) -> tuple[Numbers, Indices]:
        """At random within each of `count` blocks. Runs that share the `hard` settings make two whole plots."""
        points, (terms, prior) = self.random.permutation(points), self._model(kind)
        x = self.columns(points, terms).matrix(terms) * np.where(prior == CERTAIN, 1, 0.2)
        blocks = divide(x, count, self.random) if count > 1 else np.zeros(len(points), np.intp)
        cells = np.unique(np.column_stack([blocks, points[:, hard]]), axis=0, return_inverse=True)[1].ravel()
        plots = 2 * cells
        for own in (cells == cell for cell in np.flatnonzero(np.bincount(cells) >= 4) if hard):
            plots[own] += divide(x[own], 2, self.random)

        def changes(order: Indices) -> int:
            return sum(one != other for one, other in pairwise(cells[order]))

        orders = (np.lexsort([self.random.permutation(plots.max() + 1)[plots], blocks]) for _ in range(ORDERS_TRIED))
        order = max(orders, key=changes)
        return points[order], blocks[order]

    def _model(self, kind: str) -> tuple[list[Term], Numbers]:
        certain = self.terms(kind)
        terms = [*certain, *self.pairs] if kind == "screening" and len(self.pairs) <= MOST_INTERACTIONS else certain
        return terms, np.where(np.arange(self.width(terms)) < self.width(certain), CERTAIN, POSSIBLE)

    def _stops(self, axis: Axis, count: int) -> Numbers:
        if self.design.factors[axis.name].levels:
            return (np.arange(axis.count) + 0.5) / axis.count
        return np.linspace(0, 1, int(min(count, axis.count)))

    def _grid(self, count: int, most: int) -> Numbers:
        """All of it, or a sample."""
        stops = [self._stops(axis, count) for axis in self.free]
        if prod(map(len, stops)) <= most:
            return self._placed(np.array(list(product(*stops))))
        return self._placed(np.column_stack([self.random.choice(own, most) for own in stops]))

    def _neighbours(self, points: Numbers, kind: str) -> Numbers:
        """The points that differ from one of these in a single setting."""
        stops = (self._stops(axis, 2 if kind == "screening" else 3) for axis in self.free)
        moves = [(place, stop) for place, own in zip(self.places, stops, strict=True) for stop in own]
        found = [np.where(np.arange(points.shape[1]) == place, stop, points) for place, stop in moves]
        return self.random.permutation(np.vstack([points, *found]))[:MOST_CANDIDATES]

    def _centres(self, count: int) -> Numbers:
        """A factor with no middle takes its levels in turn."""
        stops = ([0.5] if self.design.factors[axis.name].degree > 1 else self._stops(axis, 2) for axis in self.free)
        return self._placed(np.array([np.resize(own, count) for own in stops]).T.reshape(count, len(self.free)))

    def _placed(self, shares: Numbers) -> Numbers:
        points = np.full((len(shares), len(self.space.axes)), 0.5)
        points[:, self.places] = shares
        return points


def _factor(axis: Axis) -> Factor:
    if levels := tuple(level for level in axis.levels if isinstance(level, str)):
        return Factor(axis.name, levels=levels)
    low, high = np.asarray(axis.values(np.array([0.0, 1.0]))).tolist()
    return replace(Factor(axis.name, low, high), degree=int(min(axis.count - 1, 2)))
