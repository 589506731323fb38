"""Inputs that kept to a relation in training, such as two that rose together or shares that add up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations_with_replacement
from typing import TypeAlias

import numpy as np
from scipy.special import stdtrit

from mm2nn.ir.columns import Indices, Mask, Numbers
from mm2nn.ir.expressions import Expression, call, sum_terms
from mm2nn.pipeline.support.region import Axis

MOST_TERMS, MOST_FOR_PRODUCTS, MOST_LEVELS = 12, 12, 12
WORTH_A_TERM, PRODUCT_HANDICAP = 0.97, 0.7  # of the squared error; of a product's gain
TIGHT = 0.6  # the most of an input's variance that a relation may leave
TAIL, NEAR, MARGIN, LEAST_LIMIT = 5e-4, 0.99, 1.25, 0.04  # the last: of the input's range
NOTICEABLE = 0.25  # of the largest term


@dataclass(frozen=True, eq=False)
class Factor:
    """A number about its mean, or 1 for one level of a category."""

    axis: Axis
    level: int | None = None

    def __call__(self, values: Mapping[str, Numbers]) -> Numbers:
        own = values[self.axis.name]
        return own - self.axis.known.mean() if self.level is None else np.where(np.isnan(own), own, own == self.level)

    @property
    def expression(self) -> Expression:
        if self.level is None:
            return call("-", self.axis.reference, float(self.axis.known.mean()))
        return call("if", self.axis.among(self.level, self.level), 1, 0)


Term: TypeAlias = tuple[Factor, ...]


@dataclass(frozen=True, eq=False)
class Relation:
    """The region in which a weighted sum of terms is farther than `limit` from `centre`."""

    terms: tuple[Term, ...]
    weights: Numbers
    centre: float
    limit: float
    named: tuple[str, ...]

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(factor.axis.name for term in self.terms for factor in term))

    @property
    def condition(self) -> Expression:
        weighted = zip(self.terms, self.weights.tolist(), strict=True)
        terms: list[Expression] = [call("*", _product(term), weight) for term, weight in weighted]
        total = call("-", sum_terms(terms), self.centre)
        axes = {factor.axis for term in self.terms for factor in term}
        judged = [axis.among(0, len(axis.levels)) for axis in sorted(axes, key=lambda one: one.name) if axis.levels]
        far = call("greaterThan", call("abs", total), self.limit)
        return call("and", *judged, far) if judged else far

    def holds(self, values: Mapping[str, Numbers]) -> Mask:
        return np.abs(_design(self.terms, values) @ self.weights - self.centre) > self.limit


def relation_of(target: Axis, axes: Sequence[Axis], folds: Indices, units: int) -> tuple[Relation, Mask] | None:
    """A sparse regression of one input on the others, if it is tight; and the rows that it flags when held out."""
    others, values = [axis for axis in axes if axis is not target], {axis.name: axis.values for axis in axes}
    if target.levels or not (terms := _select(target, others, values, units)):
        return None
    y, design = Factor(target)(values), _design(terms, values)
    known = np.flatnonzero(~np.isnan(design).any(axis=1) & ~np.isnan(y))
    freedom = min(len(known), units) - len(terms) - 1
    if freedom < 3:
        return None
    scales = np.append(design[known].std(axis=0) + 1e-300, 1)
    x, y, folds = np.column_stack([design[known], np.ones(len(known))]) / scales, y[known], folds[known]

    def fit(rows: Mask) -> Numbers:
        return np.asarray(np.linalg.lstsq(x[rows].T @ x[rows], x[rows].T @ y[rows])[0])

    first = np.abs(y - x @ fit(np.ones(len(y), bool)))
    usual, errors = first <= np.quantile(first, NEAR, method="higher"), np.empty(len(y))
    for fold in np.unique(folds):
        errors[folds == fold] = np.abs(y - x @ fit(usual & (folds != fold)))[folds == fold]
    typical = float(np.sqrt(np.mean(errors[usual] ** 2)))
    if typical**2 > TIGHT * y.var():
        return None
    limit = max(
        stdtrit(freedom, 1 - TAIL) * typical,
        MARGIN * np.quantile(errors, NEAR, method="higher"),
        LEAST_LIMIT * np.ptp(y),
    )
    weights, alarms = fit(usual), np.zeros(len(target.values), bool)
    alarms[known] = errors > limit
    named = _named(target, terms, np.abs(weights[:-1]), axes)
    weights /= scales
    return Relation(((Factor(target),), *terms), np.append(1, -weights[:-1]), weights[-1], float(limit), named), alarms


def _select(target: Axis, others: Sequence[Axis], values: Mapping[str, Numbers], units: int) -> list[Term]:
    """Forward selection, for as long as a term explains more than the luckiest would."""
    numbers = [Factor(axis) for axis in others if not axis.levels]
    levels = [Factor(axis, k) for axis in others if len(axis.levels) <= MOST_LEVELS for k in range(len(axis.levels))]
    candidates: list[Term] = [(factor,) for factor in (*numbers, *levels)]
    candidates += combinations_with_replacement(numbers, 2) if len(numbers) <= MOST_FOR_PRODUCTS else []
    if not candidates:
        return []
    x = _design([*candidates, (Factor(target),)], values)
    complete = ~np.isnan(x).any(axis=1)
    x = x[complete if complete.sum() >= min(len(x) / 2, 100) else ~np.isnan(x[:, -1])]
    x = np.nan_to_num(x - np.nansum(x, axis=0) / np.maximum((~np.isnan(x)).sum(axis=0), 1))
    x /= np.linalg.norm(x, axis=0) + 1e-300
    products, chosen, count = x.T @ x, list[Term](), min(len(x), units)
    toll = min(np.exp(-(np.log(count) + 2 * np.log(len(candidates))) / count), WORTH_A_TERM)
    handicaps = np.array([PRODUCT_HANDICAP ** (len(term) - 1) for term in candidates])
    while len(chosen) < min(MOST_TERMS, count // 4) and products[-1, -1] > 1e-6:
        gains = products[-1, :-1] ** 2 / np.maximum(products.diagonal()[:-1], 1e-6)
        best = int((gains * handicaps).argmax())
        if products[-1, -1] - gains[best] > toll * products[-1, -1]:
            break
        chosen.append(candidates[best])
        products = products - np.outer(products[best], products[best]) / products[best, best]
    return chosen


def _product(term: Term) -> Expression:
    return call("*", *(factor.expression for factor in term)) if len(term) > 1 else term[0].expression


def _design(terms: Sequence[Term], values: Mapping[str, Numbers]) -> Numbers:
    columns = {factor: factor(values) for factor in {factor for term in terms for factor in term}}
    return np.column_stack([reduce(np.multiply, map(columns.__getitem__, term)) for term in terms])


def _named(target: Axis, terms: Sequence[Term], sizes: Numbers, axes: Sequence[Axis]) -> tuple[str, ...]:
    ranked = [terms[place] for place in np.argsort(-sizes) if sizes[place] >= NOTICEABLE * sizes.max()]
    chief = [*dict.fromkeys([target, *(factor.axis for term in ranked for factor in term)])]
    return tuple(axis.name for axis in (*sorted(chief[:2], key=axes.index), *chief[2:]))
