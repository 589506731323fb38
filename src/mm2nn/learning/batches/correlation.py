"""Which features go with a lab result, allowing for how many are tried."""

import numpy as np
import pandas as pd
from scipy import stats

from mm2nn.core.columns import Indices, Numbers

FEWEST_PAIRS = 5


def correlated(values: Numbers, result: Numbers, groups: Indices) -> pd.DataFrame:
    """For each feature: Pearson's and Spearman's coefficients, and their false discovery rates (Benjamini-Hochberg).

    Both are taken within the peer groups, or any feature that tells products apart would go with the result.
    """
    table = np.full((values.shape[1], 4), np.nan)
    for place, column in enumerate(values.T):
        known = ~np.isnan(column) & ~np.isnan(result)
        codes, pair = pd.factorize(groups[known])[0], np.array([column[known], result[known]])
        if (freedom := len(codes) - codes.max(initial=0) - 2) >= FEWEST_PAIRS - 2:
            table[place] = _within(pair, codes), _within(stats.rankdata(pair, axis=1), codes), len(codes), freedom
    found = pd.DataFrame(table[:, :3], columns=["pearson", "spearman", "batches"]).dropna().astype({"batches": int})
    for name in ("pearson", "spearman"):
        left, size = table[found.index, 3], found[name].abs().to_numpy().clip(max=1 - 1e-12)
        chances = 2 * stats.t.sf(size * np.sqrt(left / (1 - size**2)), left)
        found[f"{name}_q"] = stats.false_discovery_control(chances) if len(found) else chances
    return found


def _within(pair: Numbers, codes: Indices) -> float:
    centred = np.array([one - (np.bincount(codes, one) / np.bincount(codes))[codes] for one in pair])
    sizes = np.linalg.norm(centred, axis=1)
    varies = (sizes > 1e-10 * np.linalg.norm(pair, axis=1)).all()
    return float(centred[0] @ centred[1] / sizes.prod()) if varies else np.nan
