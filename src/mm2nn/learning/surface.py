"""A response surface: ridge regression on the features, with the squares and products that earn a place."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from mm2nn.ir.columns import Numbers

Products: TypeAlias = tuple[tuple[int, int], ...]  # pairs of features; a square is a feature paired with itself

MOST_PRODUCTS = 24
PENALTIES = np.logspace(4, -6, 21)  # falling, so that a tie goes to the smoother


@dataclass(frozen=True, eq=False)
class Surface:
    """A fitted polynomial of the features."""

    products: Products
    weights: Numbers  # a row for each feature, then for each product; a column for each target
    intercepts: Numbers

    def __call__(self, x: Numbers) -> Numbers:
        return terms(x, self.products) @ self.weights + self.intercepts


def terms(x: Numbers, products: Products) -> Numbers:
    """The design matrix: the features, and then their products."""
    firsts, seconds = np.array(products, np.intp).reshape(-1, 2).T
    return np.hstack([x, x[:, firsts] * x[:, seconds]])


def ridge(x: Numbers, y: Numbers, products: Products = (), penalty: float | None = None) -> Surface:
    """With no penalty given, generalised cross-validation picks one."""
    design = terms(x, products)
    means, centred = design.mean(axis=0), y - y.mean(axis=0)
    design -= means
    if design.shape[1] > len(design):  # the same axes, from the smaller of the two products
        powers, axes = np.linalg.eigh(design @ design.T)
        real = powers > 1e-12 * powers[-1]
        powers, axes = powers[real], design.T @ (axes[:, real] / np.sqrt(powers[real]))
    else:
        powers, axes = np.linalg.eigh(design.T @ design)
    powers, projected = np.maximum(powers, 0), axes.T @ (design.T @ centred)
    if penalty is None:
        damped = powers + PENALTIES[:, None]
        explained = ((damped + PENALTIES[:, None]) / damped**2) @ (projected**2).sum(axis=1)
        freedom = len(y) - 1 - (powers / damped).sum(axis=1)
        scores = np.maximum((centred**2).sum() - explained, 0) / np.maximum(freedom, 1) ** 2
        penalty = PENALTIES[np.where(freedom > 1, scores, np.inf).argmin()]
    weights = axes @ (projected / (powers + penalty)[:, None])
    return Surface(products, weights, y.mean(axis=0) - means @ weights)


def select_products(x: Numbers, y: Numbers, barred: Sequence[int] = ()) -> Products:
    """Products, added one at a time for as long as the best of them explains more than the luckiest would."""
    rows, width = x.shape
    centred = x - x.mean(axis=0)
    spread = (centred**2).T @ centred**2 - (centred.T @ centred) ** 2 / rows
    untried = np.triu(spread > 1e-9 * rows)
    untried[list(barred)] = untried[:, list(barred)] = False
    toll = np.log(rows) + 2 * np.log(untried.sum() + 1)
    products: Products = ()
    residuals = y - ridge(x, y)(x)
    while len(products) < min(MOST_PRODUCTS, rows // 4) and untried.any() and (residuals**2).sum() > 1e-12 * y.var():
        match = sum(((centred * column[:, None]).T @ centred) ** 2 for column in residuals.T)
        a, b = divmod(int(np.argmax(np.where(untried, match / np.maximum(spread, 1e-12), -1))), width)
        untried[a, b] = False
        remaining = y - ridge(x, y, (*products, (a, b)))(x)
        if (remaining**2).sum() > (residuals**2).sum() * np.exp(-toll / rows):
            break
        products, residuals = (*products, (a, b)), remaining
    return products
