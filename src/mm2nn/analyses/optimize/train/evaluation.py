"""What a planned design will be able to show: the power for each term, and the aliases."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.stats import nct, t

from mm2nn.ir.columns import Indices
from mm2nn.learning.experiments.design import Columns, Term, label
from mm2nn.learning.experiments.regression import Regression

SIGNIFICANCE, MOST_COMPARED = 0.05, 240
BETWEEN_PLOTS = 1.0  # the variance from one whole plot to the next, over that of the noise


def find_power(
    columns: Columns, terms: Sequence[Term], blocks: Indices, plots: Indices | None, effect_size: float
) -> dict[str, float]:
    """Of a two-sided t test, for the least certain column of each term. A saturated design has some idle terms.

    A split plot takes generalised least squares. A term that is set once for each plot is tested on the plots alone.
    """
    x = np.hstack([columns.matrix(terms), np.eye(blocks.max() + 1)[blocks, 1:]])
    if np.linalg.matrix_rank(x) < x.shape[1]:
        return {}
    errors, freedoms = np.eye(len(x)), dict.fromkeys(terms, max(len(x) - x.shape[1], (x.shape[1] - 1) // 3, 1))
    if plots is not None:
        errors += BETWEEN_PLOTS * (plots[:, None] == plots)
        whole = Regression(columns, tuple(terms), np.zeros(len(x)), plots).whole_plot_terms
        between = max(int(plots.max() - blocks.max()) + 1 - columns.matrix(whole).shape[1], 0)
        freedoms = {term: max(between if term in whole else own - between, 1) for term, own in freedoms.items()}
    variances, found = np.linalg.inv(x.T @ np.linalg.solve(errors, x)).diagonal(), {}
    ends = pairwise(np.cumsum([1, *(columns.of[term].shape[1] for term in terms)]))
    for (term, freedom), (start, stop) in zip(freedoms.items(), ends, strict=True):
        shift = effect_size / (1 if len(term) > len(set(term)) else 2) / variances[start:stop].max() ** 0.5
        tails = nct.sf(t.ppf(1 - SIGNIFICANCE / 2, freedom), freedom, [shift, -shift])
        found[label(term)] = float(np.nan_to_num(tails.sum(), nan=1))
    return found


def find_aliases(columns: Columns) -> list[tuple[str, str]]:
    """The pairs of terms that the runs can't tell apart."""
    single = [term for term, own in columns.of.items() if own.shape[1] == 1 and np.ptp(own)][:MOST_COMPARED]
    likeness = np.abs(np.atleast_2d(np.corrcoef(columns.matrix(single)[:, 1:].T))) if single else np.zeros((0, 0))
    return [(label(single[a]), label(single[b])) for a, b in np.argwhere(np.triu(likeness > 0.99, 1))]
