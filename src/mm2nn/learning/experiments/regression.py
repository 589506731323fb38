"""Least squares on the terms of a design, with blocks or whole plots, and the tests that follow from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.linalg import orth

from mm2nn.ir.columns import Indices, Numbers
from mm2nn.learning.experiments.design import Columns, Term

WITHIN_A_STRATUM = 0.01  # of a term's variance; with less, it is set once for each


@dataclass(frozen=True)
class Source:
    """A line of the ANOVA."""

    freedom: int
    squares: float

    @property
    def mean_square(self) -> float:
        return self.squares / self.freedom if self.freedom else np.nan

    def test(self, error: "Source") -> tuple[float, float]:
        """F and p. Both are NaN if the error is not known."""
        from scipy.stats import f

        ratio = self.mean_square / error.mean_square if error.mean_square > 0 else np.nan
        return ratio, float(f.sf(ratio, self.freedom, error.freedom))


@dataclass(frozen=True, eq=False)
class Regression:
    """Strata have fixed effects that add up to zero. A term that is set once for each is tested against those."""

    columns: Columns
    terms: tuple[Term, ...]
    y: Numbers
    strata: Indices | None = None

    @cached_property
    def whole_plot_terms(self) -> list[Term]:
        def varies_within(own: Numbers) -> bool:
            within = own - pd.DataFrame(own).groupby(self.strata).transform("mean").to_numpy()
            return bool(within.var() > WITHIN_A_STRATUM * own.var(axis=0).mean())

        return [] if self.strata is None else [one for one in self.terms if not varies_within(self.columns.of[one])]

    @cached_property
    def x(self) -> Numbers:
        """The intercept, the terms, and then the strata, if the runs can tell those apart as well."""
        x = self.columns.matrix(self.terms)
        if self.strata is None:
            return x
        flags = (self.strata[:, None] == np.unique(self.strata)).astype(np.float64)
        means = flags @ np.linalg.lstsq(flags, self.columns.matrix(self.whole_plot_terms))[0]
        left, sizes, _ = np.linalg.svd(flags - (basis := orth(means)) @ (basis.T @ flags), full_matrices=False)
        both = np.hstack([x, left[:, sizes > 1e-6]])
        return both if np.linalg.matrix_rank(both, 1e-6) == both.shape[1] < len(x) else x

    @cached_property
    def _inverse(self) -> Numbers:
        return np.asarray(np.linalg.pinv(self.x), np.float64)

    @cached_property
    def coefficients(self) -> Numbers:
        return self._inverse @ self.y

    @cached_property
    def places(self) -> dict[Term, slice]:
        """Of each term's coefficients. The empty term stands for the strata."""
        ends = np.cumsum([1, *(self.columns.of[term].shape[1] for term in self.terms)]).tolist()
        return dict(zip((*self.terms, ()), (slice(*pair) for pair in pairwise([*ends, None])), strict=True))

    @property
    def residuals(self) -> Numbers:
        return self.y - self.x @ self.coefficients

    @property
    def leverages(self) -> Numbers:
        return np.asarray(np.einsum("ij,ji->i", self.x, self._inverse))

    @cached_property
    def error(self) -> Source:
        return Source(len(self.y) - self.x.shape[1], float(self.residuals @ self.residuals))

    def source(self, term: Term) -> Source:
        """Its sum of squares, adjusted for all other terms (type III)."""
        own, weights = self.coefficients[self.places[term]], self._inverse[self.places[term]]
        return Source(len(own), float(own @ np.linalg.pinv(weights @ weights.T) @ own) if len(own) else 0.0)

    def error_of(self, term: Term) -> Source:
        return self.source(()) if term in self.whole_plot_terms and self.source(()).freedom else self.error

    def contrast(self, term: Term, weights: Sequence[float]) -> tuple[float, float, float]:
        """A weighted sum of the term's coefficients, half the width of its 95% interval, and its p."""
        from scipy.stats import t

        along, error = np.array(weights) @ self._inverse[self.places[term]], self.error_of(term)
        value, variance = float(along @ self.y), float(along @ along)
        half = t.ppf(0.975, error.freedom) * np.sqrt(error.mean_square * variance)
        return value, float(half), Source(1, value**2 / variance).test(error)[1]

    def lack_of_fit(self, settings: Indices) -> tuple[Source, Source]:
        """And the pure error, which is that among the runs of one setting in one stratum."""
        keys = [settings, self.strata] if self.strata is not None and self.source(()).freedom else [settings]
        repeats = pd.Series(self.residuals).groupby(keys)
        pure = Source(len(self.y) - repeats.ngroups, float(((self.residuals - repeats.transform("mean")) ** 2).sum()))
        return Source(self.error.freedom - pure.freedom, max(self.error.squares - pure.squares, 0)), pure

    def half_width(self, level: float) -> float:
        """Of the prediction interval of a new run in a new stratum, at the mean leverage."""
        from scipy.stats import t

        between = self.source(())
        variance = self.error.mean_square * (1 + self.places[()].start / len(self.y))
        if between.freedom and self.strata is not None:
            count = len(np.unique(self.strata))
            variance += max(between.mean_square - self.error.mean_square, 0) * (count + 1) / len(self.y)
        return float(t.ppf((1 + level) / 2, self.error.freedom) * np.sqrt(variance))
