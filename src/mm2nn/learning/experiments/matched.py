"""What a table shows of one input where it changed alone, as it does in an experiment of any size."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from mm2nn.learning.experiments.recognition import MOST_LEVELS
from mm2nn.learning.rows import Rows

SIGNIFICANT = 0.05


def acts_alone(rows: Rows, name: str, inputs: Sequence[str]) -> bool:
    """By a rank test among the settings that agree in all other inputs (Hodges and Lehmann's aligned ranks).

    Each setting counts once, however often it was repeated; and a few wild ones can't drown what the rest show.
    """
    table, others = rows.table, [one for one in inputs if one != name]
    if rows.metric.levels or not others or any(table[one].nunique() > MOST_LEVELS for one in (name, *others)):
        return False
    means = table.groupby(list(inputs), observed=True)[rows.metric.name].mean()
    strata = means.groupby(others, observed=True).ngroup().to_numpy()
    sizes = np.bincount(strata)[strata]
    if not (is_matched := sizes > 1).any():
        return False

    def centred(values: "pd.Series[float] | pd.DataFrame") -> pd.DataFrame:
        frame = pd.DataFrame(values).reset_index(drop=True)
        return pd.DataFrame(frame - frame.groupby(strata).transform("mean"))

    ranks = centred(centred(means)[is_matched].round(12).rank().reindex(range(len(means))).fillna(0))
    flags = centred(pd.get_dummies(means.index.get_level_values(name), dtype=float)).to_numpy()
    spread = (ranks**2).groupby(strata).transform("sum").to_numpy() / np.maximum(sizes - 1, 1)[:, None]
    sums, covariance = flags.T @ ranks.to_numpy()[:, 0], (flags * spread).T @ flags
    freedom = np.linalg.matrix_rank(covariance, 1e-6)
    return bool(freedom and chdtrc(freedom, sums @ np.linalg.pinv(covariance, 1e-9) @ sums) < SIGNIFICANT)
