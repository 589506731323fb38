"""Finds columns of new data that came in another unit, or swapped. A version that learns them can still win a trial.

A slip is a conversion that would take a column most of the way back to its earlier values. The process may have moved
as well, so some of the way may be left. The version in use is asked too, by predicting the rows with the slip undone.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from mm2nn.common.text import amount
from mm2nn.comparing.uncertainty import FEWEST_ROWS
from mm2nn.data import Dataset
from mm2nn.ir.columns import Numbers, level_key
from mm2nn.relearning.contestant import Contestant
from mm2nn.relearning.rounds import MOST_TESTED
from mm2nn.relearning.trial import UNFIT, compare_versions
from mm2nn.results.summary import Target

FACTORS = (10, 100, 1e3, 1e4, 1e5, 1e6, 1e9, 60, 3_600, 25.4, 14.504, 6.895)  # prefixes, times, the inch, and psi
TEMPERATURES = {  # from the earlier unit to the new one, as a factor and an offset
    ("°C", "°F"): (1.8, 32.0),
    ("°F", "°C"): (1 / 1.8, -32 / 1.8),
    ("°C", "K"): (1.0, 273.15),
    ("K", "°C"): (1.0, -273.15),
}
# The share of a column's move that may be left. Real moves often look like a temperature scale, and never like a swap.
LIKELY, OF_A_FACTOR, OF_A_BARE_SCALE = 0.5, 0.25, 0.1
BEYOND_ANY_PROCESS = 100  # times
HELPS = 1.5  # times less error for the version in use
FAR = 1.5  # times the earlier median, or that many times less
QUANTILES = (0.1, 0.5, 0.9)
MOST_SWAPPED = 100  # columns. Among more, such as a spectrum's, two trade places by chance.
DOUBTFUL = "has learned doubtful data"
MEND = "Correct the data, or give the unit in the column's heading, and learn again."


class Slip(NamedTuple):
    """What may have happened to a column. Undone, its values are those of `source`, less `offset`, over `factor`."""

    name: str
    words: str
    plain_below: float  # if less is `left`, the values alone tell
    source: str
    factor: float = 1
    offset: float = 0
    left: float = 1  # the share of the column's move that it does not explain

    def undo(self, values: Numbers) -> Numbers:
        return (values - self.offset) / self.factor


def tell_slips(version: Contestant, earlier: pd.DataFrame, new: Dataset) -> list[str]:
    """A sentence on each such column. `earlier` is what the version in use has learned."""
    if not (slips := list(_find_slips(*_numbers(version, earlier, new)))):
        return []
    given = _score(version, earlier, new, [])
    shrunk = {one.name: max(one.factor, 1) for one in slips}  # a smaller metric has a smaller error anyway
    sizes = np.array([shrunk.get(one.name, 1) for one in version.targets])
    if (given > HELPS * sizes * _score(version, earlier, new, slips)).any():
        return [*map(_tell, slips), "With that undone, the version in use predicts these rows much better."]
    plain = [one for one in slips if one.left < one.plain_below]
    usual = UNFIT * np.array([one.error or 0 for one in version.targets])
    if not plain or ((given <= usual) & (_score(version, earlier, new, plain) > HELPS * usual)).any():
        return []
    return [*map(_tell, plain), "The process may really have moved so far, which only you can tell."]


def tell_far_values(version: Contestant, earlier: pd.DataFrame, new: Dataset) -> Iterator[str]:
    """A sentence on each column of which most new values lie far outside the earlier range, slip or not."""
    was, now, units = _numbers(version, earlier, new)
    for name, unit in units.items():
        usual, typical, (low, high) = was[name].median(), now[name].median(), was[name].agg(["min", "max"])
        if not low <= typical <= high and abs(typical - usual) > (FAR - 1) * min(abs(typical), abs(usual)):
            yield (
                f"In the new data, {name} is typically {amount(typical, unit)}, far outside its earlier range of "
                f"{amount(low, '')} to {amount(high, unit)}. Check that it is in the same unit."
            )


def _numbers(
    version: Contestant, earlier: pd.DataFrame, new: Dataset
) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, str]]:
    """The earlier and the new rows to compare, and the unit of each number that the version reads or predicts."""
    fields = {field.name: field.unit for field in new.query.variables.fields}
    units = {one.name: one.unit for one in version.targets} | {
        name: fields.get(name, "") for name in version.inputs or fields
    }
    was, now = (table.select_dtypes("number") for table in _of_like_classes(version.targets, earlier, new.table))
    counts = pd.concat([was.count(), now.count()], axis=1).min(axis=1, skipna=False)
    return was, now, {name: unit for name, unit in units.items() if counts.get(name, 0) >= FEWEST_ROWS}


def _tell(slip: Slip) -> str:
    return f"In the new data, {slip.name} seems to be {slip.words}."


def _of_like_classes(targets: Sequence[Target], *tables: pd.DataFrame) -> Sequence[pd.DataFrame]:
    """A new fault may well shake ten times as hard, so only the classes that both have are compared."""
    for name in (one.name for one in targets if one.levels and all(one.name in table for table in tables)):
        shared = set.intersection(*({*map(level_key, table[name].dropna().unique())} for table in tables))
        tables = tuple(
            table[table[name].isin([one for one in table[name].cat.categories if level_key(one) in shared])]
            for table in tables
        )
    return tables


def _find_slips(earlier: pd.DataFrame, new: pd.DataFrame, units: Mapping[str, str]) -> Iterable[Slip]:
    """For each column, the slip that explains most of its move, if that is likely."""
    was, now = ({name: _quantiles(table[name]) for name in units} for table in (earlier, new))
    found = dict[str, Slip]()

    def weighed(together: list[Slip]) -> list[Slip]:
        shares = [_share_left(was[one.name], now[one.name], now[one.source], one) for one in together]
        return [one._replace(left=float(np.mean(shares)) if max(shares) < 1 else 1) for one in together]

    for name in (name for name in units if name not in found):
        has_moved, options = _has_moved(earlier[name], new[name]), [[one] for one in _scalings(name, was, now)]
        if has_moved:
            options += [[one] for one in _temperatures(name, units[name])]
            others = (other for other in units if other not in (name, *found) and len(units) <= MOST_SWAPPED)
            options += [[_swap(name, other), _swap(other, name)] for other in others]
        for one in min(map(weighed, options), key=lambda together: together[0].left / together[0].plain_below):
            if one.left < LIKELY:
                found[one.name] = one if has_moved else one._replace(plain_below=0)
    return found.values()


def _quantiles(values: pd.Series) -> Numbers:
    return np.asarray(values.quantile(QUANTILES), np.float64)


def _scalings(name: str, was: Mapping[str, Numbers], now: Mapping[str, Numbers]) -> Iterator[Slip]:
    """The words give the ratio that was seen, since a move of the process hides which factor it was."""
    less, more = sorted(sizes := [np.abs(one[name]).sum() for one in (was, now)])
    has_grown, ratio = sizes[1] > sizes[0], amount(more / less if less else 1, digits=2)
    words = f"in another unit: it is about {ratio} times {'larger' if has_grown else 'smaller'} than before"
    for factor in FACTORS:
        plain_below = OF_A_FACTOR if factor < BEYOND_ANY_PROCESS else LIKELY
        yield Slip(name, words, plain_below, name, factor if has_grown else 1 / factor)


def _temperatures(name: str, unit: str) -> Iterator[Slip]:
    for (was, now), change in TEMPERATURES.items():
        if unit in (was, ""):
            yield Slip(name, f"in {now}, where it was in {was}", LIKELY if unit else OF_A_BARE_SCALE, name, *change)


def _swap(name: str, other: str) -> Slip:
    return Slip(name, f"swapped with {other}", LIKELY, other)


def _has_moved(earlier: pd.Series, new: pd.Series) -> bool:
    """Out of its range, or to sizes that were rarely so small. An idle week has small ones, but so had the nights."""
    was, now = (one[one != 0].abs() for one in (earlier, new))
    is_outside = new.dropna().between(earlier.min(), earlier.max()).mean() < QUANTILES[-1]
    return bool(is_outside or now.median() < was.quantile(QUANTILES[0]))


def _share_left(earlier: Numbers, given: Numbers, source: Numbers, slip: Slip) -> float:
    """Of a column's move in size and spread. A steady lot has little spread, so a close fit in size does for a factor.

    For a swap, which must suit two columns at once, the sizes are enough.
    """
    (size, spread), (size_left, spread_left) = (_distances(earlier, one) for one in (given, slip.undo(source)))
    if not size or slip.source != slip.name:
        return size_left / size if size else 1.0
    return min((size_left + spread_left) / (size + spread), np.inf if slip.offset else 2 * size_left / size)


def _distances(one: Numbers, other: Numbers) -> tuple[float, float]:
    """Between two columns' quantiles: the logarithms of the ratio of their sizes, and of their spreads."""
    apart, whole = np.abs(one - other).sum(), (np.abs(one) + np.abs(other)).sum()
    size = np.log((whole + apart) / max(whole - apart, 1e-12 * whole)) if whole else 0.0
    return size, abs(np.log(np.ptp(one) / np.ptp(other))) if np.ptp(one) and np.ptp(other) else 0.0


def _score(version: Contestant, earlier: pd.DataFrame, new: Dataset, slips: Sequence[Slip]) -> Numbers:
    """The version's error for each target, on the latest rows with these slips undone. Alarms tell nothing here."""
    if version.has_alarms:
        return np.full(len(version.targets), np.nan)
    mended = new.table.assign(**{one.name: one.undo(new.table[one.source].to_numpy()) for one in slips})
    latest = np.arange(len(mended)) >= len(mended) - (MOST_TESTED if version.inputs else len(mended))
    contests = compare_versions((version, version), replace(new, table=mended), latest, earlier)
    errors = {one.target: one.figures[0] for one in contests}
    return np.array([errors.get(target, np.nan) for target in version.targets])
