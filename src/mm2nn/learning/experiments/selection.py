"""Chooses the active terms of an experiment by their posterior probability.

The likelihood is that of Box and Meyer (1993), with the size of the effects integrated out. The prior has effect
sparsity and heredity, after Chipman (1996). Unlike tests of significance, this works in a saturated design.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from mm2nn.ir.columns import Indices, Numbers
from mm2nn.learning.experiments.design import Columns, Term, parents

# The chance that a term is active, where none, some or all of its parents are.
MAIN, PRODUCT, SQUARE, THIRD_ORDER = (0.4,) * 3, (0.004, 0.05, 0.35), (0.08, 0.08, 0.4), (0.0005, 0.003, 0.05)
DENSITIES = np.array([0.3, 1, 3, 10])  # factors on those odds
SIZES = np.geomspace(0.5, 1000, 14)  # of an active coefficient, in standard deviations of the noise
USUAL_SIZE, SIZE_SPREAD = 4.0, 1.2
SMALLER = (1.0, 0.25)  # the other coefficients beside the largest, which often stands far out
STRATA_VARIANCES = (0.0, 0.5, 4.0, 40.0)  # over that of the noise
BRANCHES, PATIENCE, HOPELESS, MOST_TERMS = 5, 4, 4.0, 40
FEW_RUNS = 9
HINTED, SURE = 1.3, 3.0  # log odds
TOLL = 0.5  # on a model's log weight, for each term: least squares takes a doubtful one at its full size
AVERAGED = 100  # models
MUCH, LITTLE = 0.05, 0.02  # of the metric's variance

Model = frozenset[int]
Weights = tuple[float, float]


@dataclass(frozen=True)
class Selection:
    """The set of terms whose fit lies nearest to the average over all likely ones."""

    terms: tuple[Term, ...]
    log_odds: float  # that anything acts at all
    strata_differ: bool

    def is_beyond_chance(self, runs: int) -> bool:
        """As is usual in screening, the smallest designs may risk more, or they would find nothing."""
        return self.log_odds > (SURE if runs > FEW_RUNS else HINTED)


def select_terms(columns: Columns, y: Numbers, kept: Sequence[Term], strata: Indices | None) -> Selection:
    """Among the terms of the columns. Rows of one stratum may share an error."""
    terms = list(columns.of)
    start = frozenset(map(terms.index, kept))
    variances = STRATA_VARIANCES if strata is not None else STRATA_VARIANCES[:1]
    searches = [_Search(columns, y, strata, variance) for variance in variances]
    found = {(search, model): weights for search in searches for model, weights in search.explore(start).items()}
    something = np.logaddexp.reduce([-np.inf, *(weights[0] for (_, model), weights in found.items() if model)])
    log_odds = float(
        something - np.logaddexp.reduce([search.weights([frozenset()])[frozenset()][0] for search in searches])
    )

    @cache
    def fit(model: Model) -> Numbers:
        x = columns.matrix(terms[k] for k in model)
        return np.asarray(x @ np.linalg.lstsq(x, y)[0])

    def differ(one: Model, other: Model, share: float) -> bool:
        return bool(np.var(fit(one) - fit(other)) > share * y.var())

    def nearest_to_the_average(weighting: int, toll: float) -> tuple[_Search, Model]:
        scores = {pair: weights[weighting] - toll * len(pair[1]) for pair, weights in found.items()}
        leading = sorted(scores, key=lambda pair: -scores[pair])[:AVERAGED]
        fits = np.array([fit(model) for _, model in leading])
        shares = np.exp([scores[pair] - scores[leading[0]] for pair in leading])
        distances = ((fits - np.average(fits, axis=0, weights=shares)) ** 2).sum(axis=1)
        # Models that differ only in aliases fit alike, and the likeliest of them comes first.
        return leading[int(np.argmax(distances <= 1.0001 * distances.min() + 1e-12 * len(y) * y.var()))]

    # Many effects of one size look like noise. If they are real, leaving them out costs far more than keeping them.
    # But with more terms than runs, aliases apart, some always fit that closely.
    x = columns.matrix(terms)
    has_room = len(np.unique(np.abs(x.T @ x).round(6), axis=0)) <= len(y)
    search, best = nearest_to_the_average(0, TOLL)
    if log_odds > 0 or len(y) <= FEW_RUNS:
        _, dense = nearest_to_the_average(int(has_room), 0)
        if differ(dense, best, MUCH):
            # Its last terms add next to nothing at the runs, but they use up those that held the surface between them.
            ranked = sorted(found, key=lambda pair: TOLL * len(pair[1]) - found[pair][0])
            search, best = next(pair for pair in ranked if not differ(pair[1], dense, LITTLE))
    return Selection(tuple(terms[k] for k in sorted(best)), log_odds, search is not searches[0])


class _Search:
    def __init__(self, columns: Columns, y: Numbers, strata: Indices | None, variance: float) -> None:
        terms, table = list(columns.of), np.column_stack([columns.matrix(columns.of), y - y.mean()])
        self._log_volume = 0.0
        if strata is not None and variance:
            counts = np.bincount(strata := np.unique(strata, return_inverse=True)[1])
            sums = np.column_stack([np.bincount(strata, column) for column in table.T])
            table = table - (sums * ((1 - (1 + variance * counts) ** -0.5) / counts)[:, None])[strata]
            self._log_volume = float(np.log1p(variance * counts).sum())
        gram = table.T @ table
        self._log_volume += np.log(gram[0, 0])
        self._gram = gram[1:, 1:] - np.outer(gram[0, 1:], gram[0, 1:]) / gram[0, 0]
        self._rows, self._beam = len(y), int(np.clip(300 // len(y), 3, 16))
        self._owners = np.repeat(np.arange(len(terms)), [columns.of[term].shape[1] for term in terms])
        self._parents = np.array([[one in parents(term) for one in terms] for term in terms], np.float64)
        chances = np.array([_chances(term) for term in terms])
        self._log_odds = np.log(chances / (1 - chances))
        # Among many more products than runs, some fit by luck.
        self._log_odds[[len(term) > 1 for term in terms]] += min(np.log(len(y) / len(terms)), 0)
        self._size_prior = -((np.log(SIZES / USUAL_SIZE) / SIZE_SPREAD) ** 2) / 2
        self._size_prior -= np.logaddexp.reduce(self._size_prior) + np.log(len(SMALLER))

    def explore(self, start: Model) -> dict[Model, Weights]:
        """A beam search that adds a term at a time; then from the best model, one that drops and swaps them."""
        found, level, misses = self.weights([start]), [start], 0

        def visit(models: Iterator[Model]) -> list[Model]:
            new = self.weights([model for model in dict.fromkeys(models) if model not in found])
            found.update(new)
            return sorted(new, key=lambda model: -new[model][0])[: self._beam]

        while misses < PATIENCE and (level := visit(one for model in level for one in self._grown(model))):
            misses = misses + 1 if found[level[0]][0] < max(found.values())[0] - HOPELESS else 0
        polished = None
        while (best := max(found, key=lambda model: found[model][0])) != polished:
            smaller = [best - {term} for term in sorted(best - start)]
            visit(iter([*smaller, *(one for model in (best, *smaller) for one in self._grown(model))]))
            polished = best
        return found

    def weights(self, models: Sequence[Model]) -> dict[Model, Weights]:
        """The logarithms of each one's posterior probability, and of that over its noise variance; up to a constant."""
        are_active = np.array([self._mask(model) for model in models]).reshape(len(models), len(self._parents))
        widths, found = are_active[:, self._owners].sum(axis=1), np.empty((len(models), 2))
        for width in np.unique(widths):
            found[widths == width] = self._weights_of_one_width(are_active[widths == width])
        return {model: (plain, scaled) for model, (plain, scaled) in zip(models, found.tolist(), strict=True)}

    def _weights_of_one_width(self, are_active: Numbers) -> Numbers:
        """The axes of its arrays are the models, then SMALLER, then SIZES."""
        count = len(are_active)
        odds = self._odds(are_active)[:, None] + np.log(DENSITIES)[:, None]
        prior = np.logaddexp.reduce((odds * are_active[:, None] - np.log1p(np.exp(odds))).sum(axis=2), axis=1)
        own = np.nonzero(are_active[:, self._owners])[1].reshape(count, -1)
        gram, match, total = self._gram[own[:, :, None], own[:, None]], self._gram[own, -1], self._gram[-1, -1]
        scales = np.tile(np.array(SMALLER)[:, None], (count, 1, own.shape[1]))
        if own.size:
            scales[np.arange(count), :, (match**2 / (self._gram.diagonal()[own] + 1e-12)).argmax(axis=1)] = 1
        powers, axes = np.linalg.eigh(gram[:, None] * scales[..., None] * scales[:, :, None])
        inflation = 1 + np.maximum(powers, 0)[:, :, None] * SIZES[:, None] ** 2
        along = np.einsum("msij,msi->msj", axes, match[:, None] * scales)[:, :, None] ** 2
        left = np.maximum(total - (along * SIZES[:, None] ** 2 / inflation).sum(axis=3), 1e-14 * total + 1e-300)
        likelihood = -(np.log(inflation).sum(axis=3) + (self._rows - 1) * np.log(left) + self._log_volume) / 2
        joint = prior[:, None, None] + likelihood + self._size_prior
        return np.asarray(np.logaddexp.reduce(np.stack([joint, joint - np.log(left)], 1).reshape(count, 2, -1), axis=2))

    def _grown(self, model: Model) -> Iterator[Model]:
        """With each of the terms that promise most, of those that it is not aliased with."""
        is_active, gram = self._mask(model), self._gram
        own = np.flatnonzero(is_active[self._owners])
        swept = np.linalg.solve(gram[own][:, own] + 1e-9 * np.eye(len(own)), gram[own])
        spread, match = gram.diagonal() - (gram[own] * swept).sum(axis=0), gram[-1] - gram[own, -1] @ swept
        is_new = spread[:-1] > 1e-3 * gram.diagonal()[:-1] + 1e-9
        explained = np.bincount(self._owners, match[:-1] ** 2 / np.where(is_new, spread[:-1], np.inf))
        left = np.maximum(1 - explained / (max(spread[-1], 0) + 1e-12 * gram[-1, -1] + 1e-300), 1e-3)
        promise = self._odds(is_active) - (self._rows - 1) / 2 * np.log(left)
        fits = (np.bincount(self._owners, ~is_new) == 0) & (len(own) + np.bincount(self._owners) <= self._rows - 2)
        ranked = np.argsort(-promise.round(6), kind="stable")
        return (model | {term} for term in ranked[fits[ranked]][: BRANCHES * (len(model) < MOST_TERMS)].tolist())

    def _mask(self, model: Model) -> Numbers:
        is_active = np.zeros(len(self._parents))
        is_active[list(model)] = 1
        return is_active

    def _odds(self, is_active: Numbers) -> Numbers:
        count, every = is_active @ self._parents.T, self._parents.sum(axis=1)
        return np.asarray(self._log_odds[np.arange(len(every)), (count > 0) * 1 + (count == every)])


def _chances(term: Term) -> tuple[float, ...]:
    return MAIN if len(term) == 1 else THIRD_ORDER if len(term) > 2 else SQUARE if term[0] == term[1] else PRODUCT
