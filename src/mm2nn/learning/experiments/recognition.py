"""Tells a designed experiment from other tables, by its settings alone."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, combinations_with_replacement
from math import comb
from typing import Any

import numpy as np
import pandas as pd

from mm2nn.data.files import natural_key
from mm2nn.ir.columns import Indices
from mm2nn.learning.experiments.design import Design, Factor, Term

FEWEST_RUNS, MOST_SETTINGS, MOST_RUNS, MOST_FACTORS = 6, 130, 400, 31
MOST_REPEATS = 6  # on average; more rows at each setting are production, and no experiment
MOST_SET_POINTS, MOST_LEVELS = 5, 8  # of a number; of a category
JITTER = 0.06  # of a factor's range: readings that lie closer are one set point
RELATED, RELATED_IF_DECLARED = 0.55, 0.85  # the correlation of two factors
RUNS_FOR_A_TERM, MOST_SCATTERED = 3, 36  # beyond these, runs that lie on no grid can support a network
ON_THE_GRID = 0.6  # of the rows, in a design that was augmented


def recognise(
    table: pd.DataFrame, inputs: Sequence[str], derived: Collection[str], declared: Collection[str]
) -> Design | None:
    """`derived` inputs are worked out from others, and `declared` ones are known to be settings."""
    if not FEWEST_RUNS <= len(table) <= MOST_RUNS:
        return None
    varied = [name for name in inputs if table[name].nunique() > 1]
    free = [name for name in varied if name not in derived]
    if not 0 < len(free) <= MOST_FACTORS:
        return None
    points = {name: set_points(table[name]) for name in free}
    gridded = [name for name in free if _is_gridded(table[name], points[name])]
    scattered = [name for name in free if name not in gridded and (name in declared or _is_augmented(points[name]))]
    factors = [name for name in free if name in gridded or name in scattered]
    if any(table[name].dtype == "category" for name in varied if name not in gridded):
        return None
    if not _are_most(factors, free):
        return None
    repeats = np.unique([points[name] for name in factors], axis=1, return_counts=True)[1]
    if np.average(repeats, weights=repeats) > 2 * MOST_REPEATS:  # a log that mostly stays at its usual settings
        return None
    count = len(repeats)
    most = min(RUNS_FOR_A_TERM * comb(len(factors) + 2, 2), MOST_SCATTERED) if scattered else MOST_SETTINGS
    design = design_of(table, varied, {name: points[name] for name in factors})
    limit = RELATED_IF_DECLARED if set(factors) <= set(declared) else RELATED
    if not max(3, len(table) / MOST_REPEATS) <= count <= most or _is_related(design, table, factors, limit):
        return None
    design = _as_mixture(design, table)
    return replace(design, terms=_supported_terms(design, table, count))


def design_of(table: pd.DataFrame, inputs: Iterable[str], points: Mapping[str, Indices]) -> Design:
    """With no terms yet. An input that has no set points is a covariate."""
    return Design({name: _factor(table[name], points.get(name)) for name in inputs})


def set_points(values: "pd.Series[Any]") -> Indices:
    """The number of each row's level, or of the set point that it was read near."""
    if values.dtype == "category":
        return np.asarray(pd.factorize(values)[0], np.intp)
    distinct, places = np.unique(values.fillna(values.min()), return_inverse=True)
    jitter = JITTER * np.ptp(distinct)
    near = np.append(0, np.cumsum(np.diff(distinct) > jitter))
    is_tight = pd.Series(distinct).groupby(near).agg(np.ptp).max() <= 2 * jitter
    return near[places] if is_tight and near[-1] < MOST_SET_POINTS < len(distinct) else places


def at_set_points(table: pd.DataFrame, inputs: Iterable[str]) -> list[str]:
    """The numbers that were set to a few values, if nearly all were: the factors of an experiment of any size."""
    numbers = [name for name in inputs if table[name].dtype == np.float64 and table[name].nunique() > 1]
    factors = [name for name in numbers if _is_gridded(table[name], set_points(table[name]))]
    return factors if len(factors) <= MOST_FACTORS and _are_most(factors, numbers) else []


def _is_gridded(values: "pd.Series[Any]", points: Indices) -> bool:
    return bool(points.max() < min(_most(values), 0.75 * len(values)))


def _are_most(factors: Sequence[str], inputs: Sequence[str]) -> bool:
    return bool(factors) and len(inputs) - len(factors) <= min(len(factors) // 2, 2)


def number_settings(table: pd.DataFrame, design: Design) -> Indices:
    """A number for each row, which those with the same set points share."""
    points = [set_points(table[name]) for name in design.factors]
    return np.asarray(np.unique(points, axis=1, return_inverse=True)[1].ravel(), np.intp)


def _most(values: "pd.Series[Any]") -> int:
    return MOST_LEVELS if values.dtype == "category" else MOST_SET_POINTS


def _is_augmented(points: Indices) -> bool:
    counts = np.sort(np.bincount(points))[-MOST_SET_POINTS:]
    return bool(counts[counts > 2].sum() >= ON_THE_GRID * len(points))


def _factor(values: "pd.Series[Any]", points: Indices | None) -> Factor:
    name = str(values.name)
    if values.dtype == "category":
        return Factor(name, levels=tuple(sorted(values.unique(), key=natural_key)))
    if points is None:
        return Factor(name, values.min(), values.max(), degree=0)
    settings = values.groupby(points).median().to_numpy()
    counts = np.bincount(points)
    # The axial runs of a central composite design lie outside its cube.
    has_axial_runs = len(settings) == 5 and counts[[0, -1]].max() < counts[1:-1].min()
    low, high = settings[[1, -2] if has_axial_runs else [0, -1]].tolist()
    return Factor(name, low, high, degree=min(len(settings) - 1, 3))


def _is_related(design: Design, table: pd.DataFrame, factors: Sequence[str], limit: float) -> bool:
    """A factor that the others fix, as the last share of a mixture, does not count."""
    columns = design.columns(table, [(name,) for name in factors])
    free = columns.estimable(columns.of)
    is_overfull = len(free) < len(factors) - 2
    return is_overfull or any(columns.correlation(*pair) > limit for pair in combinations(free, 2))


def _as_mixture(design: Design, table: pd.DataFrame) -> Design:
    """Shares that add up are coded around their mean blend, by a trade that keeps each within its range."""
    numbers = table[[name for name, factor in design.factors.items() if not factor.levels]]
    if not 1 < numbers.shape[1] < len(table) - 1:
        return design
    _, sizes, directions = np.linalg.svd((numbers - numbers.mean()) / numbers.std(), full_matrices=False)
    weights = (directions[-1] / numbers.std())[np.abs(directions[-1]) > 0.05]
    if sizes[-1] > 0.02 * sizes[0] or not np.allclose(weights, weights.mean(), 0.05, 0):
        return design
    shares = numbers[weights.index]
    trade = float(f"{min((shares.max() - shares.mean()).min(), (shares.mean() - shares.min()).min()):.2g}")
    centres = shares.mean().round(1 - int(np.floor(np.log10(trade))))
    coded = {
        name: replace(design.factors[name], low=centres[name] - trade, high=centres[name] + trade)
        for name in shares.columns
    }
    return replace(design, factors={**design.factors, **coded}, remainder=shares.columns[-1])


def _supported_terms(design: Design, table: pd.DataFrame, settings: int) -> tuple[Term, ...]:
    """All of the first and second order, and those of the third that a large design can tell from them."""
    names = [name for name in design.factors if name != design.remainder]
    factors = [name for name in names if design.factors[name].degree]

    def of_order(order: int) -> list[Term]:
        terms = combinations_with_replacement(factors, order)
        possible = (term for term in terms if all(term.count(name) <= design.factors[name].degree for name in term))
        return sorted(possible, key=lambda term: -len(set(term)))

    lower = [*((name,) for name in names), *of_order(2)]
    is_factorial = settings >= 2 ** len(factors) and all(design.factors[name].degree == 1 for name in factors)
    if not (is_factorial or settings >= 2 * (len(lower) + 1)):
        return tuple(lower)
    columns = design.columns(table, [*lower, *of_order(3)])
    return (*lower, *(term for term in columns.estimable(columns.of) if len(term) == 3))
