"""Finds columns of new data that came in another unit, or swapped. A version that learns them can still win a trial.

A slip is a conversion that would take a column most of the way back to its earlier values. The process may have moved
as well, so some of the way may be left. The version in use is asked too, by predicting the rows with the slip undone.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from mm2nn.common.text import amount
from mm2nn.comparing.uncertainty import FEWEST_ROWS
from mm2nn.data import Dataset
from mm2nn.data.lots import take
from mm2nn.ir.columns import Numbers, level_key
from mm2nn.relearning.contestant import Contestant
from mm2nn.relearning.conversions import factors_from
from mm2nn.relearning.relations import find_conversion
from mm2nn.relearning.rounds import MOST_TESTED, TESTED_SHARE, when_of
from mm2nn.relearning.trial import UNFIT, compare_versions

TEMPERATURES = {  # from the earlier unit to the new one, as a factor and an offset
    ("°C", "°F"): (1.8, 32.0),
    ("°F", "°C"): (1 / 1.8, -32 / 1.8),
    ("°C", "K"): (1.0, 273.15),
    ("K", "°C"): (1.0, -273.15),
}
# Shares of a column's move that a slip may leave unexplained: to be tried at all; and for the values alone to tell.
LIKELY, OF_A_FACTOR, OF_A_BARE_SCALE = 0.5, 0.25, 0.1
USUAL_OF_A_PROCESS, BEYOND_ANY_PROCESS = 5, 100  # times
HELPS = 1.5  # times less error for the version in use
FAR = 1.5  # times the earlier median, or that many times less
QUANTILES = (0.1, 0.5, 0.9)
MOST_SWAPPED = 100  # columns. Among more, such as a spectrum's, two trade places by chance.
MOST_TRIED = 8  # slips, each by itself
DOUBTFUL = "has learned doubtful data"
MEND = "Correct the data, or give the unit in the column's heading, and learn again."
IF_RIGHT = "If the data is right, give `--rollback {}` to use this version."
EVEN_SO = "Even if the data is right, this version"


@dataclass(frozen=True, eq=False)
class Slip:
    """What may have happened to some columns. Undone, each is its source, less `offset`, over `factor`."""

    sources: Mapping[str, str]
    words: str
    plain_below: float  # if less is `left`, the values alone tell
    slack: float  # times the share that is left of the move in size, where the spread does not fit
    factor: float = 1
    offset: float = 0
    likely_below: float = LIKELY
    left: float = 1

    def undo(self, columns: Mapping[str, Numbers] | pd.DataFrame) -> dict[str, Numbers]:
        return {name: (np.asarray(columns[one]) - self.offset) / self.factor for name, one in self.sources.items()}


class Doubts(NamedTuple):
    """Sentences on the columns of new data."""

    slips: Sequence[str] = ()  # which hold a version back
    far_values: Sequence[str] = ()  # which don't, and are told only where there is no slip


def tell_doubts(version: Contestant, earlier: pd.DataFrame, new: Dataset) -> Doubts:
    """`earlier` is what the version in use has learned."""
    numbers = _numbers(version, earlier, new)
    slips = (
        _tell_slips(_find_slips(*numbers), version, earlier, new)
        or list(_tell_by_relation(version, *numbers))
        or _tell_late_slips(version, earlier, new)
    )
    return Doubts(slips=slips) if slips else Doubts(far_values=list(_tell_far_values(*numbers)))


def _tell_late_slips(version: Contestant, earlier: pd.DataFrame, new: Dataset) -> list[str]:
    """One that began within a table. A part is often unlike the whole, so the unit, the values and the version
    in use must all agree.
    """
    count = len(new.table)
    if not version.inputs or TESTED_SHARE * count < FEWEST_ROWS:
        return []
    latest = take(new, np.sort(np.argsort(when_of(new), kind="stable")[-int(TESTED_SHARE * count) :]))
    was, now, units = _numbers(version, earlier, latest)
    found = _find_slips(was, now, {name: unit for name, unit in units.items() if unit})
    slips = [replace(one, plain_below=0) for one in found if one.left < one.plain_below]
    told = _tell_slips(slips, version, earlier, latest)
    return told + ["This shows in the latest quarter of the new rows, and not in all."] * bool(told)


def _tell_by_relation(
    version: Contestant, was: pd.DataFrame, now: pd.DataFrame, units: Mapping[str, str]
) -> Iterator[str]:
    for target in (one.name for one in version.targets if version.inputs and one.name in units):
        if found := find_conversion(was, now, target, units):
            name, other = found
            yield f"In the new data, {name} seems to be in another unit, such as {other}."
            yield f"With that undone, {target} follows the inputs as it did before."
            return


def _tell_slips(slips: Sequence[Slip], version: Contestant, earlier: pd.DataFrame, new: Dataset) -> list[str]:
    """Those that the version in use confirms, or that the values alone tell."""
    if not slips:
        return []

    @cache
    def errors(*undone: Slip) -> Numbers:
        return _score(version, earlier, new, undone)

    def helps(*undone: Slip) -> bool:
        """Beyond what a target's error shrinks by when the target itself does."""
        factors = {name: one.factor for one in undone for name in one.sources}
        shrunk = np.array([max(factors.get(one.name, 1), 1) for one in version.targets])
        return bool((errors() > HELPS * shrunk * errors(*undone)).any())

    def is_foreseen(*undone: Slip) -> bool:
        """Whether the rows are predicted well only as they are."""
        usual = UNFIT * np.array([one.error or 0 for one in version.targets])
        return bool(((errors() <= usual) & (errors(*undone) > HELPS * usual)).any())

    plain = [one for one in slips if one.left < one.plain_below]
    if proven := [one for one in slips[:MOST_TRIED] if helps(one)] or (slips if helps(*slips) else []):
        told = (one.words for one in slips if one in proven or one in plain)
        return [*told, "With that undone, the version in use predicts these rows much better."]
    if not plain or is_foreseen(*plain):
        return []
    return [*(one.words for one in plain), "The process may really have moved so far, which only you can tell."]


def _tell_far_values(was: pd.DataFrame, now: pd.DataFrame, units: Mapping[str, str]) -> Iterator[str]:
    """A sentence on each column of which most new values lie far outside the earlier range."""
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
    was, now = (table.select_dtypes("number") for table in _of_like_classes(version, earlier, new.table))
    counts = pd.concat([was.count(), now.count()], axis=1).min(axis=1, skipna=False)
    return was, now, {name: unit for name, unit in units.items() if counts.get(name, 0) >= FEWEST_ROWS}


def _of_like_classes(version: Contestant, *tables: pd.DataFrame) -> Sequence[pd.DataFrame]:
    """A new fault or product may well shake ten times as hard, so only the classes that both have are compared."""
    names = (*(one.name for one in version.targets if one.levels), *version.judged_apart_by)
    for name in (name for name in names if all(name in table for table in tables)):
        shared = set.intersection(*({*map(level_key, table[name].dropna().unique())} for table in tables))
        tables = tuple(
            table[table[name].isin([one for one in table[name].dropna().unique() if level_key(one) in shared])]
            for table in tables
        )
    return tables


def _find_slips(earlier: pd.DataFrame, new: pd.DataFrame, units: Mapping[str, str]) -> list[Slip]:
    """Those that are likely, the plainest first, and no more than one for a column."""
    was, now = ({name: _quantiles(table[name]) for name in units} for table in (earlier, new))
    options = [one for name in units for one in _scalings(name, units[name], was[name], now[name])]
    options += [one for name in units for one in _temperatures(name, units[name])]
    options += [_swap(*pair) for pair in combinations(units, 2)] if len(units) <= MOST_SWAPPED else []
    likely = [replace(one, left=left) for one in options if (left := _share_left(one, was, now)) < one.likely_below]
    found, taken = list[Slip](), set[str]()
    for one in sorted(likely, key=lambda one: one.left / one.plain_below):
        if taken.isdisjoint(one.sources):
            has_moved = any(_has_moved(earlier[name], new[name]) for name in one.sources)
            found.append(one if has_moved else replace(one, plain_below=0))
            taken.update(one.sources)
    return found


def _quantiles(values: pd.Series) -> Numbers:
    return np.asarray(values.quantile(QUANTILES), np.float64)


def _scalings(name: str, unit: str, was: Numbers, now: Numbers) -> Iterator[Slip]:
    """The words give the ratio that was seen, since a move of the process hides which factor it was.

    Real moves are often as large as a small factor, so that must fit closely, and in the spread too. So must, for
    the values alone to tell, one that leads from a declared unit to no usual one.
    """
    before, after = (np.abs(one).sum() for one in (was, now))
    if not min(before, after) or (ratio := max(before / after, after / before)) <= FAR:
        return
    way = f"about {amount(ratio, digits=2)} times {'larger' if after > before else 'smaller'} than before"
    for factor, other in factors_from(unit).items():
        words = f"In the new data, {name} seems to be in another unit{f', such as {other}' * bool(other)}: it is {way}."
        if (size := factor if after > before else 1 / factor) >= BEYOND_ANY_PROCESS:
            yield Slip({name: name}, words, LIKELY, 2, factor)
        elif size >= USUAL_OF_A_PROCESS:
            yield Slip({name: name}, words, OF_A_BARE_SCALE if unit and not other else OF_A_FACTOR, 2, factor)
        elif size > FAR:
            yield Slip({name: name}, words, OF_A_BARE_SCALE, np.inf, factor, likely_below=OF_A_FACTOR)


def _temperatures(name: str, unit: str) -> Iterator[Slip]:
    """Real moves often look like another scale, so a column with no unit must fit closely, and in its spread too."""
    plain_below, slack = (LIKELY, 1) if unit else (OF_A_BARE_SCALE, np.inf)
    for (was, now), change in TEMPERATURES.items():
        if unit in (was, ""):
            words = f"In the new data, {name} seems to be in {now}, where it was in {was}."
            yield Slip({name: name}, words, plain_below, slack, *change)


def _swap(one: str, other: str) -> Slip:
    return Slip({one: other, other: one}, f"In the new data, {one} seems to be swapped with {other}.", LIKELY, 1)


def _has_moved(earlier: pd.Series, new: pd.Series) -> bool:
    """Out of its range, or to sizes that were rarely so small. An idle week has small ones, but so had the nights."""
    was, now = (one[one != 0].abs() for one in (earlier, new))
    is_outside = new.dropna().between(earlier.min(), earlier.max()).mean() < QUANTILES[-1]
    return bool(is_outside or now.median() < was.quantile(QUANTILES[0]))


def _share_left(slip: Slip, was: Mapping[str, Numbers], now: Mapping[str, Numbers]) -> float:
    """Of its columns' moves in size and spread. A steady lot has little spread, so a close fit in size may do."""
    shares = []
    for name, undone in slip.undo(now).items():
        (size, spread), (size_left, spread_left) = (_distances(was[name], one) for one in (now[name], undone))
        if size_left >= size:
            return 1.0
        shares.append(min((size_left + spread_left) / (size + spread), slip.slack * (size_left / size + 1e-9)))
    return float(np.mean(shares))


def _distances(one: Numbers, other: Numbers) -> tuple[float, float]:
    """Between two columns' quantiles: the logarithms of the ratio of their sizes, and of their spreads."""
    apart, whole = np.abs(one - other).sum(), (np.abs(one) + np.abs(other)).sum()
    size = np.log((whole + apart) / max(whole - apart, 1e-12 * whole)) if whole else 0.0
    return size, abs(np.log(np.ptp(one) / np.ptp(other))) if np.ptp(one) and np.ptp(other) else 0.0


def _score(version: Contestant, earlier: pd.DataFrame, new: Dataset, slips: Sequence[Slip]) -> Numbers:
    """The version's error for each target, on the latest rows with these slips undone. Alarms tell nothing here."""
    if version.has_alarms:
        return np.full(len(version.targets), np.nan)
    mended = new.table.assign(**{name: own for one in slips for name, own in one.undo(new.table).items()})
    latest = np.arange(len(mended)) >= len(mended) - (MOST_TESTED if version.inputs else len(mended))
    contests = compare_versions((version, version), replace(new, table=mended), latest, earlier)
    errors = {one.target: one.figures[0] for one in contests}
    return np.array([errors.get(target, np.nan) for target in version.targets])
