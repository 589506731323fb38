"""Finds columns of new data that came in another unit, or swapped. A version that learns them can still win a trial."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mm2nn.data import Dataset
from mm2nn.pipeline.validation import MUCH_WORSE
from mm2nn.relearning.trial import AS_GUESSED, MOST_TESTED, UNFIT, compare_versions
from mm2nn.results.summary import Summary

FACTORS = (10, 100, 1e3, 1e5, 1e6, 60, 3_600, 25.4, 14.504, 6.895)  # prefixes, times, the inch, and psi
CONVERSIONS = {  # from the earlier unit to the new one, as a factor and an offset
    **{f"{factor:,.7g} times too large": (factor, 0.0) for factor in FACTORS},
    **{f"{factor:,.7g} times too small": (1 / factor, 0.0) for factor in FACTORS},
    "in °F, where it was in °C": (1.8, 32.0),
    "in °C, where it was in °F": (1 / 1.8, -32 / 1.8),
    "in K, where it was in °C": (1.0, 273.15),
    "in °C, where it was in K": (1.0, -273.15),
}
HALF, MOSTLY = 0.5, 0.8
ENDS = (0.1, 0.9)  # quantiles
DOUBTFUL = "has learned doubtful data"
MEND = "Correct the data, or give the unit in the column's heading, and learn again."


class Mend(NamedTuple):
    """A column's values with a slip undone."""

    name: str
    slip: str
    values: pd.Series
    looks_usual: bool  # they spread as the earlier values did


def tell_slips(folder: Path, summary: Summary, earlier: pd.DataFrame, new: Dataset) -> list[str]:
    """A sentence on each such column, but only if the current version predicts the mended rows as it used to.

    It would not, had the process really moved so far in something that matters. What does not matter must look usual.
    """
    if summary.analysis.scores != "rows" or not (mends := list(_find_mends(summary, earlier, new.table))):
        return []
    mended = replace(new, table=new.table.assign(**{one.name: one.values for one in mends}))
    latest = np.arange(len(new.table)) >= len(new.table) - MOST_TESTED
    moved_along = len(mends) > 1 and any(one.name == summary.metric for one in mends)  # as energy does with length
    contests = (compare_versions((folder, folder), summary, data, latest, earlier) for data in (new, mended))
    for given, contest in zip(*contests, strict=False):
        assert contest.target
        error, usual, guessed = contest.figures[0], contest.target.error or 0, contest.target.guess_error or 0
        is_plain = all(one.looks_usual for one in mends) or (given.figures[0] > MUCH_WORSE * error and not moved_along)
        if is_plain and error <= min(UNFIT * usual, AS_GUESSED * guessed):
            told = [f"In the new data, {one.name} seems to be {one.slip}." for one in mends]
            return [*told, "With that undone, the version in use predicts these rows about as well as ever."]
    return []


def _find_mends(summary: Summary, earlier: pd.DataFrame, new: pd.DataFrame) -> Iterator[Mend]:
    """For each column that lies mostly outside its earlier range, the slip that explains it best."""
    numbers = new.select_dtypes("number").columns.intersection(earlier.select_dtypes("number").columns)

    def share_within(name: str, values: pd.Series) -> float:
        return float(values.dropna().between(earlier[name].min(), earlier[name].max()).mean())

    learned = (name for name in (summary.metric, *summary.training_inputs) if name in numbers)
    for name in (far := [name for name in learned if share_within(name, new[name]) < HALF]):
        trials = {f"swapped with {other}": new[other] for other in far if other != name}
        trials |= {slip: (new[name] - offset) / factor for slip, (factor, offset) in CONVERSIONS.items()}
        usual = earlier[name].quantile(ENDS)
        distances = {
            slip: (values.quantile(ENDS) - usual).abs().sum()
            for slip, values in trials.items()
            if share_within(name, values) >= MOSTLY
        }
        if distances:
            best = min(distances, key=distances.__getitem__)
            yield Mend(name, best, trials[best], distances[best] < HALF * np.ptp(usual))
