"""The `linear` family: a response surface for a number, and its logistic twin for a category.

A number that piles up at an end of its domain gets a censored fit, and a count may get Poisson regression.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mm2nn.ir.columns import Numbers
from mm2nn.ir.estimators import Layer, Linear, Network, softmax
from mm2nn.ir.expressions import Expression, Reference, call
from mm2nn.ir.program import Define, Estimate, Step
from mm2nn.learning.domain import UNBOUNDED, Domain
from mm2nn.learning.plan import Trained
from mm2nn.learning.preparation import Feature, Preparation
from mm2nn.learning.rows import InnerFolds, Rows
from mm2nn.learning.surface import Products, Surface, ridge, select_products, terms
from mm2nn.learning.target import HEADROOM

MOST_ROWS = 200_000
NEVER = -30.0  # the score of a level that the training rows lack
WORTH_PRODUCTS = 0.99
CENSORED_ROUNDS = 20
PENALTIES = {"number": (None, 3.0, 30.0, 300.0), "category": (0.1, 1.0, 10.0)}


@dataclass(frozen=True)
class Link:
    """From the surface to a number metric."""

    censoring: Domain = UNBOUNDED
    ceiling: float | None = None  # the surface is the metric's logarithm, and is held below this

    @classmethod
    def of(cls, rows: Rows, *, logarithmic: bool) -> "Link":
        return cls(rows.censoring, float(np.log(rows.targets.max() or 1)) + HEADROOM if logarithmic else None)

    def __call__(self, scores: Numbers) -> Numbers:
        return self.censoring.clip(scores if self.ceiling is None else np.exp(np.minimum(scores, self.ceiling)))

    def expression(self, score: Expression) -> Expression:
        return self.censoring.clipped(score if self.ceiling is None else call("exp", call("min", score, self.ceiling)))


IDENTITY = Link()


@dataclass(frozen=True, eq=False)
class Response:
    """A surface over features that are centred and scaled. Those of 0 or 1 are left as they are."""

    centres: Numbers
    scales: Numbers
    surface: Surface
    link: Link

    def __call__(self, x: Numbers) -> Numbers:
        scores = self.surface((x - self.centres) / self.scales)
        return self.link(scores) if scores.shape[1] == 1 else softmax(scores)

    @property
    def weights(self) -> Numbers:
        """For features that are only centred."""
        weights: Numbers = self.surface.weights / terms(self.scales[None], self.surface.products).T
        return weights


def fit_linear(
    x: Numbers,
    y: Numbers,
    products: Products = (),
    penalty: float | None = None,
    link: Link = IDENTITY,
    directions: Sequence[int] = (),
) -> Response:
    """Ridge regression, or its logistic, Poisson or censored form, on scaled features and their products.

    Of the features whose weight goes against their direction, the worst is left out, until none does.
    """
    centres, scales = _scaling(x)
    x = (x - centres) / scales
    left_out = list[int]()
    while True:
        if y.shape[1] > 1:
            surface = _logistic(x, y, products, penalty)
        elif link.ceiling is None:
            surface = _censored_ridge(x, y, products, penalty, link.censoring)
        else:
            surface = _poisson(x, y, products, penalty)
        surface.weights[left_out] = 0
        along = surface.weights[: len(directions), 0] * directions
        if along.min(initial=0) >= 0:
            return Response(centres, scales, surface, link)
        left_out.append(int(along.argmin()))
        x[:, left_out] = 0


@dataclass(frozen=True, eq=False)
class TrainedLinear(Trained):
    """A trained response surface."""

    response: Response


@dataclass(frozen=True, eq=False)
class LinearCandidate:
    """A response surface's features, link and penalty, with the result of their trial."""

    features: tuple[Feature, ...]
    with_products: bool
    penalty: float | None
    held_out: Numbers
    logarithmic: bool = False
    name: str = "linear"

    def train(self, rows: Rows, preparation: Preparation, random: np.random.Generator) -> TrainedLinear:
        rows = rows.sample(MOST_ROWS, random)
        x, y = preparation.matrix(rows.table, self.features), rows.targets
        link, directions = Link.of(rows, logarithmic=self.logarithmic), preparation.directions(self.features)
        pairs = _products(x, y, link, directions) if self.with_products else ()
        response = fit_linear(x, y, pairs, self.penalty, link, directions)
        centred = [
            Define(f"linear.{place}", call("-", Reference(feature.name), centre))
            for place, (feature, centre) in enumerate(zip(self.features, response.centres.tolist(), strict=True))
        ]
        products = [
            Define(f"linear.{a}.{b}", call("*", Reference(centred[a].name), Reference(centred[b].name)))
            for a, b in response.surface.products
        ]
        weights, intercepts = response.weights, response.surface.intercepts
        estimate = Estimate(
            tuple(f"linear.estimate.{k}" for k in range(len(intercepts))),
            Network((Layer(weights, intercepts, "softmax"),))
            if rows.metric.levels
            else Linear(weights[:, 0], float(intercepts[0])),
            tuple(step.name for step in (*centred, *products)),
        )
        steps: list[Step] = [*centred, *products, estimate]
        if link != IDENTITY:
            steps.append(Define("linear.linked", link.expression(Reference(estimate.gives[0]))))
        return TrainedLinear(self.features, tuple(steps), steps[-1].gives, response)


def tune_linear(
    features: tuple[Feature, ...], trial: InnerFolds, preparation: Preparation, *, logarithmic: bool = False
) -> tuple[LinearCandidate, LinearCandidate]:
    """The best plan without squares and products, and the best with them."""
    x, y = preparation.matrix(trial.rows.table, features), trial.rows.targets
    link, directions = Link.of(trial.rows, logarithmic=logarithmic), preparation.directions(features)

    def tried(products: list[Products], penalty: float | None) -> LinearCandidate:
        folds = zip(trial.splits, products, strict=True)
        held_out = [
            fit_linear(x[fold.train], y[fold.train], own, penalty, link, directions)(x[fold.test])
            for fold, own in folds
        ]
        return LinearCandidate(features, any(products), penalty, np.concatenate(held_out), logarithmic)

    def best(products: list[Products]) -> LinearCandidate:
        plans = [tried(products, penalty) for penalty in PENALTIES["category" if y.shape[1] > 1 else "number"]]
        return min(plans, key=lambda plan: trial.error(plan.held_out))

    plain = best([()] * len(trial.splits))
    products = [_products(x[fold.train], y[fold.train], link, directions) for fold in trial.splits]
    return plain, best(products) if any(products) else replace(plain, with_products=True)


def _products(x: Numbers, y: Numbers, link: Link, directions: Sequence[int]) -> Products:
    """A product would turn round somewhere, so a feature with a direction is in none."""
    y = y if link.ceiling is None else np.log(y + (y.mean() or 1) / 4)
    every = len(x) // 20_000 + 1
    centres, scales = _scaling(x[::every])
    return select_products((x[::every] - centres) / scales, y[::every], np.flatnonzero(directions).tolist())


def _scaling(x: Numbers) -> tuple[Numbers, Numbers]:
    """Centres are round numbers, since the equation prints them."""
    flags = ((x == 0) | (x == 1)).all(axis=0)
    scales = np.where(flags | (np.ptp(x, axis=0) == 0), 1, x.std(axis=0))
    digits = (1 - np.floor(np.log10(scales))).astype(int).tolist()
    return np.where(flags, 0.0, list(map(round, x.mean(axis=0).tolist(), digits))), scales


def _censored_ridge(x: Numbers, y: Numbers, products: Products, penalty: float | None, censoring: Domain) -> Surface:
    """Refits without the rows that the clipped surface gets right, until those stay the same."""
    surface, counted = ridge(x, y, products, penalty), np.ones(len(y), bool)
    for _ in range(CENSORED_ROUNDS * censoring.is_bounded):
        before, counted = counted, ~censoring.is_censored(surface(x), y)[:, 0]
        if (before == counted).all() or counted.sum() <= len(surface.weights) + 2:
            break
        surface = ridge(x[counted], y[counted], products, penalty)
    return surface


def _poisson(x: Numbers, y: Numbers, products: Products, penalty: float | None) -> Surface:
    from sklearn.linear_model import PoissonRegressor

    design, mean = terms(x, products), y.mean()
    if not mean or not design.shape[1]:
        return Surface(products, np.zeros((design.shape[1], 1)), np.array([np.log(mean) if mean else NEVER]))
    with warnings.catch_warnings(action="ignore"):
        found = PoissonRegressor(alpha=(penalty or 0.1) / len(y), solver="newton-cholesky").fit(design, y[:, 0] / mean)
    return Surface(products, found.coef_[:, None], np.array([found.intercept_ + np.log(mean)]))


def _logistic(x: Numbers, y: Numbers, products: Products, penalty: float | None) -> Surface:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    design, present = terms(x, products), np.flatnonzero(y.any(axis=0))
    weights, intercepts = np.zeros((design.shape[1], y.shape[1])), np.where(y.any(axis=0), 0, NEVER)
    if len(present) > 1 and design.shape[1]:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            found = LogisticRegression(C=1 / (penalty or 1), max_iter=150).fit(design, y.argmax(axis=1))
        scored = present[-len(found.intercept_) :]  # of two levels, the first keeps a score of 0
        weights[:, scored], intercepts[scored] = found.coef_.T, found.intercept_
    else:
        intercepts[present] = np.log(y.mean(axis=0)[present])
    return Surface(products, weights, intercepts)
