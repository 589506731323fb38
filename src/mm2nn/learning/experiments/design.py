"""The factors of an experiment in coded units, and the terms that can be made of them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import combinations, groupby
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from scipy.linalg import helmert

from mm2nn.ir.columns import Numbers

Term: TypeAlias = tuple[str, ...]  # the factors that are multiplied; a square names one twice

ROUNDING = 1e-8
ALIASED = 1e-3  # of a column's mean square in coded units; settings that were recorded with jitter leave some


@dataclass(frozen=True)
class Factor:
    """A number that is coded as -1 at `low` and 1 at `high`; or a category, coded by orthogonal contrasts."""

    name: str
    low: float = -1.0
    high: float = 1.0
    levels: tuple[str, ...] = ()
    degree: int = 1  # the highest power that its settings can show; 0 for a covariate, which is in no product

    @property
    def centre(self) -> float:
        return (self.low + self.high) / 2

    @property
    def half_range(self) -> float:
        return (self.high - self.low) / 2

    @property
    def contrasts(self) -> Numbers:
        """A row for each level. Of two levels, the first is -1."""
        return np.asarray(-helmert(len(self.levels)).T * np.sqrt(len(self.levels)))

    def coded(self, values: "pd.Series[Any]") -> Numbers:
        """One column, or one for each contrast."""
        if self.levels:
            return np.asarray(self.contrasts[pd.Index(self.levels).get_indexer(pd.Index(values.astype(object)))])
        return (values.to_numpy(np.float64)[:, None] - self.centre) / self.half_range


@dataclass(frozen=True)
class Design:
    """All that is known of an experiment before its results are."""

    factors: Mapping[str, Factor]
    terms: tuple[Term, ...] = ()  # that it can support, the simplest first
    stated: tuple[Term, ...] = ()  # by the engineer; then just these are fitted
    remainder: str = ""  # of a mixture: the share that follows from the others, and is in no term
    strata: str = ""  # the column that numbers its blocks, whole plots or repeated settings
    strata_kind: Literal["blocks", "whole plots", "settings"] = "settings"  # these last count only if they differ

    def columns(self, table: pd.DataFrame, terms: Iterable[Term]) -> "Columns":
        """The model matrix of these terms."""
        coded = {name: factor.coded(table[name]) for name, factor in self.factors.items()}
        return Columns({term: reduce(_product, (coded[name] for name in term)) for term in terms}, len(table))


@dataclass(frozen=True, eq=False)
class Columns:
    """A model matrix, by term."""

    of: Mapping[Term, Numbers]
    rows: int

    def matrix(self, terms: Iterable[Term]) -> Numbers:
        """With the intercept first."""
        return np.hstack([np.ones((self.rows, 1)), *(self.of[term] for term in terms)])

    def estimable(self, terms: Iterable[Term], most: int | None = None) -> list[Term]:
        """In turn, each that the ones before it are not aliased with, up to `most` columns."""
        basis, kept = np.full((self.rows, 1), self.rows**-0.5), []
        for term in terms:
            own = self.of[term]
            left, sizes, _ = np.linalg.svd(own - basis @ (basis.T @ own), full_matrices=False)
            is_new = len(sizes) == own.shape[1] and sizes.min() ** 2 > ALIASED * self.rows
            if is_new and basis.shape[1] + len(sizes) <= (most or self.rows):
                basis = np.hstack([basis, left])
                kept.append(term)
        return kept

    @cached_property
    def _directions(self) -> dict[Term, Numbers]:
        centred = {term: own - own.mean(axis=0) for term, own in self.of.items()}
        return {term: np.linalg.qr(own)[0] * (np.abs(own).max() > ROUNDING) for term, own in centred.items()}

    def correlation(self, one: Term, other: Term) -> float:
        """In size. For terms of several columns, it is the greatest canonical correlation."""
        return float(np.linalg.norm(self._directions[one].T @ self._directions[other], 2))


def parents(term: Term) -> list[Term]:
    """The terms that lack one of its factors."""
    return list(dict.fromkeys(combinations(term, len(term) - 1))) if len(term) > 1 else []


def with_hierarchy(terms: Iterable[Term]) -> list[Term]:
    """The terms, and then all that they contain."""
    terms = list(terms)
    lower = (part for term in terms for size in range(1, len(term)) for part in combinations(term, size))
    return list(dict.fromkeys([*terms, *lower]))


def label(term: Term) -> str:
    """As in: feed² × depth."""
    powers = ((name, len(list(run))) for name, run in groupby(term))
    return " × ".join(name + {1: "", 2: "²", 3: "³"}.get(power, f"^{power}") for name, power in powers)


def _product(left: Numbers, right: Numbers) -> Numbers:
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)
