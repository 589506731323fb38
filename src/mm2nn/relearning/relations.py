"""Finds another unit by how the columns relate. With a new load, their sizes alone don't show it."""

from collections.abc import Mapping

import pandas as pd

from mm2nn.comparing.uncertainty import FEWEST_ROWS
from mm2nn.learning.surface import ridge
from mm2nn.relearning.conversions import factors_from
from mm2nn.relearning.rounds import MOST_TESTED

RESTORES = 20  # times less error. Among the factors that are tried, one may well fit less closely by chance.


def find_conversion(
    earlier: pd.DataFrame, new: pd.DataFrame, target: str, units: Mapping[str, str]
) -> tuple[str, str] | None:
    """The column and unit whose undoing puts the new rows on the earlier rows' plane, if they lie far off it.

    A plane holds beyond the earlier range, where the version in use need not.
    """
    inputs = [name for name in units if name != target and earlier[name].nunique() > 1]
    was, now = (table[[*inputs, target]].dropna().tail(MOST_TESTED) for table in (earlier, new))
    outside = [name for name in inputs if not was[name].min() <= now[name].median() <= was[name].max()]
    if not outside or len(was) < 3 * len(inputs) or len(now) < FEWEST_ROWS:
        return None
    spreads = was[inputs].std().replace(0, 1)
    plane = ridge((was[inputs] / spreads).to_numpy(), was[[target]].to_numpy())
    terms = now * pd.Series([*plane.weights[:, 0] / spreads, -1], now.columns)
    misses = terms.sum(axis=1) + plane.intercepts[0]
    as_given = misses.abs().median()
    errors = {
        (name, other): (misses + terms[name] * (1 / factor - 1)).abs().median()
        * (max(factor, 1) if name == target else 1)  # or any large factor would shrink the error with the target
        for name in (target, *outside)
        for factor, other in factors_from(units[name]).items()
        if other and factor != 1
    }
    best = min(errors, key=errors.__getitem__, default=None)
    return best if best and RESTORES * errors[best] < as_given else None
