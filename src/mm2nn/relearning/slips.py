"""Finds columns of new data that came in another unit, or swapped. A version that learns them can still win a trial."""

from collections.abc import Container, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mm2nn.common.text import amount
from mm2nn.comparing.uncertainty import FEWEST_ROWS
from mm2nn.data import Dataset
from mm2nn.pipeline.validation import MUCH_WORSE
from mm2nn.relearning.trial import MOST_TESTED, UNFIT, compare_versions
from mm2nn.results.summary import Summary


def _about(times: float) -> str:
    return f"about {amount(max(times, 1 / times))} times too {'large' if times > 1 else 'small'}"


FACTORS = (10, 100, 1e3, 1e5, 1e6, 60, 3_600, 25.4, 14.504, 6.895)  # prefixes, times, the inch, and psi
CONVERSIONS = {  # from the earlier unit to the new one, as a factor and an offset
    **{_about(times): (times, 0.0) for factor in FACTORS for times in (factor, 1 / factor)},
    "in °F, where it was in °C": (1.8, 32.0),
    "in °C, where it was in °F": (1 / 1.8, -32 / 1.8),
    "in K, where it was in °C": (1.0, 273.15),
    "in °C, where it was in K": (1.0, -273.15),
}
HALF, MOSTLY = 0.5, 0.8
LEAP = 8  # times. A process seldom moves a number's size and spread so far together, and most units do.
ENDS = (0.1, 0.9)  # quantiles
SWAPPED, DOUBTFUL = "swapped with ", "has learned doubtful data"
MEND = "Correct the data, or give the unit in the column's heading, and learn again."


class Mend(NamedTuple):
    """A column's values with a slip undone."""

    name: str
    slip: str
    values: pd.Series
    looks_usual: bool  # they spread as the earlier values did


def tell_slips(folder: Path, summary: Summary, earlier: pd.DataFrame, new: Dataset) -> list[str]:
    """A sentence on each such column. Where the process has moved too, only the values themselves can tell."""
    if summary.analysis.scores != "rows":
        return []
    numbers = new.table.select_dtypes("number").columns.intersection(earlier.select_dtypes("number").columns)
    names = [name for name in (summary.metric, *summary.training_inputs) if name in numbers]
    leaps = {name: times for name in names if (times := _find_leap(earlier[name], new.table[name]))}
    mends = list(_find_mends(names, leaps, earlier, new.table))
    if mends and _mends_predictions(folder, summary, earlier, new, mends):
        told = [_tell(one.name, one.slip) for one in mends]
        return [*told, "With that undone, the version in use predicts these rows about as well as ever."]
    slips = {name: _about(times) for name, times in leaps.items() if _is_unheard_of(earlier[name], new.table[name])}
    slips |= {one.name: one.slip for one in mends if one.looks_usual and _is_telling(one, mends, summary)}
    told = [_tell(name, slip) for name, slip in slips.items()]
    return told and [*told, "The process may really have moved so far, which only you can tell."]


def _tell(name: str, slip: str) -> str:
    return f"In the new data, {name} seems to be {slip}."


def _is_telling(mend: Mend, mends: list[Mend], summary: Summary) -> bool:
    """Whether a real change hardly looks so. One zone may warm up to the next, but two don't trade places."""
    seen = summary.training_inputs.get(mend.name)
    unit = seen.unit if seen else summary.unit
    is_traded = any((mend.slip, one.slip) == (SWAPPED + one.name, SWAPPED + mend.name) for one in mends)
    return is_traded or (bool(unit) and mend.slip.endswith(f"where it was in {unit}"))


def _is_unheard_of(earlier: pd.Series, new: pd.Series) -> bool:
    """An idle week has small numbers too, but so had the earlier nights."""
    was, now = _sizes(earlier), _sizes(new)
    low, high = was.quantile(ENDS)
    return min(was.count(), now.count()) >= FEWEST_ROWS and not low <= now.median() <= high


def _sizes(values: pd.Series) -> pd.Series:
    return values[values != 0].abs()


def _find_leap(earlier: pd.Series, new: pd.Series) -> float | None:
    """The factor by which the usual size, the large sizes and the spread have all leapt, if they have."""
    was, now = (np.array([*_sizes(one).quantile([0.5, ENDS[1]]), np.ptp(one.quantile(ENDS))]) for one in (earlier, new))
    factors = np.divide(now, was, out=np.full(len(was), np.nan), where=was * now > 0)
    known = factors[~np.isnan(factors)]
    return float(f"{known[0]:.2g}") if len(known) and (known.min() >= LEAP or known.max() <= 1 / LEAP) else None


def _mends_predictions(folder: Path, summary: Summary, earlier: pd.DataFrame, new: Dataset, mends: list[Mend]) -> bool:
    """Whether the current version predicts the mended rows as it used to.

    It would not, had the process really moved so far in something that matters. What does not matter must look usual.
    """
    mended = replace(new, table=new.table.assign(**{one.name: one.values for one in mends}))
    latest = np.arange(len(new.table)) >= len(new.table) - MOST_TESTED
    moved_along = len(mends) > 1 and any(one.name == summary.metric for one in mends)  # as energy does with length
    contests = (compare_versions((folder, folder), summary, data, latest, earlier) for data in (new, mended))
    for given, contest in zip(*contests, strict=False):
        has_helped = given.figures[0] > MUCH_WORSE * contest.figures[0] and not moved_along
        if (has_helped or all(one.looks_usual for one in mends)) and contest.is_as_validated(UNFIT):
            return True
    return False


def _find_mends(names: list[str], leaps: Container[str], earlier: pd.DataFrame, new: pd.DataFrame) -> Iterator[Mend]:
    """For each column that has leapt, or lies mostly outside its earlier range, the slip that explains it best."""

    def share_within(name: str, values: pd.Series) -> float:
        return float(values.dropna().between(earlier[name].min(), earlier[name].max()).mean())

    for name in (far := [name for name in names if name in leaps or share_within(name, new[name]) < HALF]):
        trials = {SWAPPED + other: new[other] for other in far if other != name}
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
