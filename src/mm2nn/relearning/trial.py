"""Tests two versions of any analysis on the latest of the new rows, and says whether one is better beyond chance."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mm2nn.comparing.uncertainty import FEWEST_ROWS, half_width, variance_of_mean
from mm2nn.data import Dataset, Times
from mm2nn.data.lots import take
from mm2nn.feedback.checks import LEAST_BIAS
from mm2nn.feedback.control import latest_points
from mm2nn.ir.columns import Indices, Mask, Numbers, Texts, from_series, level_key
from mm2nn.ir.predictor import OK, STATUS
from mm2nn.results.summary import Summary, Target
from mm2nn.scoring.feeder import Feeder, Line
from mm2nn.scoring.recordings import recordings
from mm2nn.scoring.sampler import Tally
from mm2nn.scoring.watcher import INTERIM, PREDICTION, open_watcher

TESTED_SHARE, MOST_TESTED = 0.25, 2_000  # the latter of a table's rows
MOST_HISTORY = 20_000  # rows of a soft sensor's log, before those that are tested
STRETCHES = 40  # of a recording, in each of which the alarms are counted
WILD = 20  # times the usual error. A row on which both versions err so far has a wrong value.
UNFIT = 2  # times the validated error, on the latest rows
AS_GUESSED = 0.9  # of the error of a plain guess
ROW = "row of the lot"  # no variable of a model can have this name


@dataclass(frozen=True, eq=False)
class Contest:
    """Two versions' errors on the same rows, in their order: distances from a number, wrong classes, or alarms."""

    target: Target | None  # None for alarms
    was: Numbers
    now: Numbers
    groups: Indices | None = None
    spread: float = 0  # of the measured numbers
    residuals: Numbers | None = None  # measured less predicted, by the earlier version

    @property
    def figures(self) -> tuple[float, float]:
        """Before and now: the typical error, the share of wrong classes, or the number of alarms."""
        if not self.target:
            return float(self.was.sum()), float(self.now.sum())
        power = 1 if self.target.levels else 2
        was, now = (float(np.mean(one**power) ** (1 / power)) for one in (self.was, self.now))
        return was, now

    def gains(self, among: int = 1) -> bool:
        """Whether it is better beyond chance, by a one-sided test at 5% that allows for runs of like errors.

        Each row counts by its share of the two errors, so that a few large ones neither decide nor drown the rest.
        """
        if len(self.now) < FEWEST_ROWS or self.figures[1] >= self.figures[0]:
            return False
        gains = (self.was - self.now) / (self.was + self.now + np.mean(self.was + self.now) / 2)
        return bool(gains.mean() > half_width(variance_of_mean(gains, self.groups), among=among))

    def loses(self) -> bool:
        """Likewise."""
        return replace(self, was=self.now, now=self.was).gains()

    def shows_shift(self) -> bool:
        """Whether the earlier version is biased beyond the limits of its control chart."""
        if self.residuals is None or not self.target or not self.target.error:
            return False
        points = latest_points(self.residuals, least=LEAST_BIAS * self.target.error, wander=self.target.wander or 0)
        return any(abs(one.excess) > 1 for one in points)


def find_latest(new: Dataset, summary: Summary) -> Mask:
    """The last quarter of the rows, in whole groups or batches. With no time to go by, that of each class."""
    count, is_dated = len(new.table), bool(new.times and new.times.notation == "dates")
    is_ordered, of_rows = is_dated or new.order is not None, summary.analysis.scores == "rows"
    when = new.order if new.order is not None else new.times.seconds if new.times and is_dated else np.arange(count)
    known = new.table[summary.metric].notna().to_numpy() if summary.metric else np.ones(count, bool)
    by_class = summary.levels and not (of_rows and is_ordered)
    classes = new.table[summary.metric].cat.codes.to_numpy() if by_class else np.zeros(count, np.intp)
    files = pd.factorize(new.origin["file"])[0]
    units = new.groups if new.groups is not None else files if summary.levels and not of_rows else None
    most = MOST_TESTED if of_rows else count

    def last_rows(own: Mask) -> Mask:
        times = np.sort(when[own])
        return np.asarray(when >= times[-int(np.clip(TESTED_SHARE * len(times), 1, most))])

    tested = np.zeros(count, bool)
    for level in np.unique(classes[known]):
        own = known & (classes == level)
        if units is not None and len(starts := pd.Series(when[own]).groupby(units[own]).mean().sort_values()) > 1:
            wanted = min(TESTED_SHARE, most / own.sum()) * len(starts)
            tested |= np.isin(units, starts.index[-max(round(wanted), 1) :])
        elif new.groups is None:
            tested |= last_rows(own) & (classes == level)
    is_interleaved = tested.all() or not tested.any() or when[tested].min() < when[~tested].max()
    return last_rows(known) if of_rows and is_ordered and is_interleaved else tested


def compare_versions(folders: tuple[Path, Path], summary: Summary, data: Dataset, tested: Mask) -> list[Contest]:
    """One for each target that the rows have; and one of alarms, for an analysis that raises them."""
    rows = np.flatnonzero(tested)
    if summary.analysis.scores == "rows" and data.times:
        rows = np.union1d(rows, np.arange(max(rows[0] - MOST_HISTORY, 0), rows[-1]))
    data, tested = take(data, rows), tested[rows]
    was, now = (_tabulate(folder, summary, data) for folder in folders)
    contests = [_on_target(target, was, now, data, tested) for target in summary.targets]
    return [one for one in contests if len(one.now)] + ([] if summary.metric else [_on_alarms(was, now, data)])


def replay(folder: Path, data: Dataset) -> Iterator[Line]:
    """The findings of a result, each with its row's number as its time."""
    feeder = Feeder(open_watcher(folder), Tally())
    numbered = pd.Series(np.arange(len(data.table), dtype=float), data.table.index, name=ROW)
    data = replace(data, table=pd.concat([data.table, numbered], axis=1))
    timed = data if data.times else replace(data, times=Times(data.table[ROW].to_numpy(), "numbers"))
    for samples in recordings(timed):
        rows = np.asarray(samples.columns[ROW]).astype(np.intp)
        batches, phases = (_labels(one, rows) for one in (data.batches, data.phases))
        written = rows.astype(str).tolist().__getitem__
        yield from feeder.feed(replace(samples, written=written, batches=batches, phases=phases))
        yield from () if feeder.watcher.recipe.across_files else feeder.finish()
    yield from feeder.finish()


def is_alarm(line: Line, summary: Summary) -> bool:
    """Whether a finding says of its rows that they are not normal."""
    if summary.analysis.alarm_columns:
        return True
    return line["kind"] == PREDICTION and INTERIM not in line and line.get(STATUS, OK) != OK


def _labels(labels: "pd.Categorical[Any] | None", rows: Indices) -> Texts | None:
    found = None if labels is None else from_series(pd.Series(labels[rows]))
    return found if isinstance(found, Texts) else None


def _tabulate(folder: Path, summary: Summary, data: Dataset) -> pd.DataFrame:
    names = [f"predicted_{target.name}" for target in summary.targets]
    found = [
        (int(line["time"]), is_alarm(line, summary), *map(line.get, names))
        for line in replay(folder, data)
        if summary.analysis.alarm_columns or (line["kind"] == PREDICTION and INTERIM not in line)
    ]
    return pd.DataFrame(found, columns=["row", "alarm", *names]).astype({"row": int, "alarm": bool})


def _on_target(target: Target, was: pd.DataFrame, now: pd.DataFrame, data: Dataset, tested: Mask) -> Contest:
    """A row that only one version predicts counts for the other as a plain guess would."""
    measured = data.table[target.name]
    if data.batches is not None and measured.isna().any() and len(now) < len(measured) / 2:  # said once for a batch
        measured = measured.groupby(data.batches.codes).transform("first")
    said = pd.concat([one.groupby("row")[f"predicted_{target.name}"].last() for one in (was, now)], axis=1).sort_index()
    said = said[(tested & measured.notna().to_numpy())[said.index.to_numpy()] & said.notna().any(axis=1)]
    measured, groups = measured.iloc[said.index], None if data.groups is None else data.groups[said.index]
    if target.levels:
        keys = said.map(level_key, na_action="ignore").to_numpy()
        wrong = (keys != np.array([level_key(one) for one in measured], object)[:, None]).astype(float)
        return Contest(target, wrong[:, 0], wrong[:, 1], groups)
    values = measured.to_numpy(float)
    spread = float(values.std()) if len(values) else 0.0
    residuals = values[:, None] - said.to_numpy(float)
    errors = np.nan_to_num(np.abs(residuals), nan=spread)
    least = errors.min(axis=1)
    sound = least <= WILD * np.quantile(least, 0.9) if len(least) else np.ones(0, bool)
    groups, earlier = None if groups is None else groups[sound], residuals[sound, 0]
    return Contest(target, errors[sound, 0], errors[sound, 1], groups, spread, earlier[np.isfinite(earlier)])


def _on_alarms(was: pd.DataFrame, now: pd.DataFrame, data: Dataset) -> Contest:
    count = len(data.table)
    stretch = np.arange(count) * min(STRETCHES, count) // count
    if data.batches is not None and len(data.batches.categories) >= FEWEST_ROWS:
        stretch = pd.factorize(data.batches)[0]
    before, after = (
        np.bincount(stretch[one["row"][one["alarm"]].to_numpy()], minlength=stretch.max() + 1).astype(float)
        for one in (was, now)
    )
    return Contest(None, before, after)
