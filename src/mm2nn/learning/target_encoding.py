"""Target encoding for a category with many levels: each level's own effect, as one feature."""

import numpy as np

from mm2nn.ir.columns import Indices, Numbers
from mm2nn.learning.surface import ridge, select_products

CERTAIN = 3.0  # standard errors of the F statistic
FEWEST_REPEATS = 10


def level_effects(codes: Indices, others: Numbers, targets: Numbers) -> Numbers:
    """A row for each level and a column for each target, scaled to a spread of 1 over the rows.

    These are the random effects of a mixed model in which the other features act within the levels. So a level with
    few rows is shrunk towards the mean, and where the levels differ no more than by chance every effect is 0.
    """
    counts = np.bincount(codes)[:, None]
    levels, repeats = len(counts), len(codes) - len(counts)
    if repeats < FEWEST_REPEATS:
        return np.zeros((levels, targets.shape[1]))

    def means(values: Numbers) -> Numbers:
        sums = np.zeros((levels, values.shape[1]))
        np.add.at(sums, codes, values)
        return sums / counts

    within_x, within_y = others - means(others)[codes], targets - means(targets)[codes]
    residuals = targets - ridge(within_x, within_y)(others)
    # A second round, with the levels' offsets known, can see curves too.
    level_free = targets - means(residuals)[codes]
    residuals = targets - ridge(others, level_free, select_products(others, level_free))(others)
    offsets = means(residuals) - residuals.mean(axis=0)
    noise = ((residuals - means(residuals)[codes]) ** 2).sum(axis=0) / repeats
    between = (counts * offsets**2).sum(axis=0) / (levels - 1)
    is_real = between > noise * (1 + CERTAIN * np.sqrt(2 / levels + 2 / repeats))
    variance = np.where(is_real, between - noise, 0) / counts.mean()
    effects = offsets * variance / (variance + noise / counts + 1e-300)
    return np.asarray(effects / (effects[codes].std(axis=0) + ~is_real))
