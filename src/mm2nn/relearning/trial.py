"""Tests two versions of any analysis on rows later than both have learned, and says if one is better beyond chance."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mm2nn.comparing.uncertainty import FEWEST_ROWS, half_width, variance_of_mean
from mm2nn.data import Dataset, Times
from mm2nn.data.lots import take
from mm2nn.ir.columns import Indices, Mask, Numbers, Texts, from_series, level_key
from mm2nn.ir.predictor import OK, STATUS
from mm2nn.pipeline.grades import LEAST_SKILL
from mm2nn.pipeline.validation import MUCH_WORSE
from mm2nn.results.summary import Summary, Target
from mm2nn.scoring.feeder import Feeder, Line
from mm2nn.scoring.recordings import recordings
from mm2nn.scoring.sampler import Tally
from mm2nn.scoring.watcher import INTERIM, PREDICTION, open_watcher

TESTED_SHARE, MOST_TESTED = 0.25, 2_000  # the latter of a table's rows
ROUNDS = 3  # of a trial, each on the rows before those of the last
POCOCK = 0.7  # k tests of a growing sample hold to 5% together if each is at 5% over this power of k
FARTHEST = 3  # times the mean error. One beyond counts as no larger, so that a few neither decide nor drown the rest.
MOST_HISTORY = 20_000  # rows of a soft sensor's log, before those that are tested
STRETCHES = 40  # of a recording, in each of which the alarms are counted
WILD = 20  # times the usual error. A row on which both versions err so far has a wrong value.
UNFIT = 2  # times the validated error, on the latest rows
NEAR = 1 / 3  # of the earlier spread. A number is right only within that, and within UNFIT.
USUAL_FLAGS = 0.05  # the share of rows that any version may flag
AS_GUESSED = 0.9  # of the error of a plain guess
RELATED = 0.4  # a correlation. Predictions that vary by more than their error have at least 0.7.
ROW = "row of the lot"  # no variable of a model can have this name


@dataclass(frozen=True, eq=False)
class Contest:
    """Two versions' errors on the same rows, in their order: distances from a number, wrong classes, or alarms."""

    target: Target | None  # None for alarms
    was: Numbers
    now: Numbers
    groups: Indices | None = None
    spread: float = 0  # of the measured numbers
    is_novel: Mask | None = None  # the rows that the earlier version declined, or whose class it lacks
    flagged: Mask | None = None  # rows × versions: those with a status, such as being unlike its training
    is_right: Mask | None = None  # the later version
    is_unrelated: bool = False  # the earlier version expects the numbers to vary with the inputs, and they don't

    @classmethod
    def of(
        cls,
        target: Target,
        measured: "pd.Series[Any]",
        said: pd.DataFrame,
        groups: Indices | None,
        earlier: pd.DataFrame,
        flagged: Mask | None = None,
    ) -> "Contest":
        """`said` and `flagged` have a column for each version, and `earlier` the rows that the first has learned.

        A row that only one predicts counts for the other as a wrong class, or as a guess of the earlier mean.
        """
        is_novel, counts, spread = said.iloc[:, 0].isna().to_numpy(), said.notna().any(axis=1).to_numpy(), 0.0
        is_unrelated = False
        if target.levels:
            truths = np.array(list(map(level_key, measured)), object)
            errors = (said.astype(object).map(level_key, na_action="ignore").to_numpy() != truths[:, None]).astype(
                float
            )
            is_novel = is_novel | ~np.isin(truths, list(map(level_key, target.levels)))
            is_right = errors[:, 1] == 0
        else:
            values = measured.to_numpy(float)
            errors = np.abs(values[:, None] - np.nan_to_num(said.to_numpy(float), nan=earlier[target.name].mean()))
            is_right = errors[:, 1] <= min(UNFIT * (target.error or np.inf), NEAR * earlier[target.name].std())
            if counts.any():
                least, spread = errors.min(axis=1), float(values[counts].std())
                counts = counts & (least <= WILD * np.quantile(least[counts], 0.9))
                pairs = pd.DataFrame({"said": said.iloc[:, 0].to_numpy(float), "measured": values})[counts]
                is_unrelated = bool(pairs.said.std() > (target.error or np.inf) and pairs.corr().iat[0, 1] < RELATED)
        groups, flagged = None if groups is None else groups[counts], None if flagged is None else flagged[counts]
        was, now = errors[counts].T
        return cls(target, was, now, groups, spread, is_novel[counts], flagged, is_right[counts], is_unrelated)

    def after(self, earlier: "Contest") -> "Contest":
        """With the rows of another round before its own."""
        own = {name: one for name, one in vars(self).items() if isinstance(one, np.ndarray)}
        joined: dict[str, Any] = {name: np.concatenate([getattr(earlier, name), one]) for name, one in own.items()}
        return replace(self, **joined, spread=max(self.spread, earlier.spread))

    @property
    def on_novel_rows(self) -> "Contest | None":
        """None unless they are a part of its rows that is large enough to test."""
        if (rows := self.is_novel) is None or not FEWEST_ROWS <= rows.sum() < len(rows):
            return None
        return Contest(self.target, self.was[rows], self.now[rows], None if self.groups is None else self.groups[rows])

    @property
    def figures(self) -> tuple[float, float]:
        """Before and now: the typical error, the share of wrong classes, or the number of alarms."""
        if not self.target:
            return float(self.was.sum()), float(self.now.sum())
        power = 1 if self.target.levels else 2
        was, now = (float(np.mean(one**power) ** (1 / power)) for one in (self.was, self.now))
        return was, now

    @property
    def has_skill(self) -> bool:
        """Whether the later version beats a guess, or is as good as ever on rows too alike to show that."""
        assert self.target
        if self.target.levels:
            return 1 - self.figures[1] / (self.target.guess_error or 1) >= LEAST_SKILL
        return self.is_as_validated(MUCH_WORSE) or 1 - (self.figures[1] / (self.spread or 1)) ** 2 >= LEAST_SKILL

    def is_as_validated(self, times: float) -> bool:
        """Whether the later version's error is within so many times the validated one, and clearly below a guess's."""
        assert self.target
        return self.figures[1] <= min(times * (self.target.error or 0), AS_GUESSED * (self.target.guess_error or 0))

    def gains(self, among: float = 1) -> bool:
        """Whether it is better beyond chance, on all rows or on the novel ones; as one test `among` several."""
        parts = [self, *filter(None, [self.on_novel_rows])]
        return any(part._is_better(among * len(parts)) for part in parts) or self.ends_flags(among)

    def ends_flags(self, among: float = 1) -> bool:
        """Whether it rightly answers rows that were flagged. A new flag counts against it, as does a wrong answer."""
        if self.flagged is None or self.is_right is None or len(self.now) < FEWEST_ROWS:
            return False
        was, now = self.flagged.T
        points = (was & ~now) * np.where(self.is_right, 1.0, -1.0) - (now & ~was)
        return bool(points.mean() - half_width(variance_of_mean(points, self.groups), among=among) > USUAL_FLAGS)

    def tell_flags(self, parent: str) -> Iterator[str]:
        if self.flagged is not None and self.ends_flags():
            was, now = self.flagged.mean(axis=0)
            yield f"It flags {now:.0%} of them as unlike its training, against {was:.0%} for {parent}."

    def loses(self) -> bool:
        """Whether it is worse beyond chance."""
        return replace(self, was=self.now, now=self.was)._is_better(1)

    def _is_better(self, among: float) -> bool:
        """Diebold and Mariano's test of the squared errors, one-sided at 5%. It allows for runs of like errors."""
        if len(self.now) < FEWEST_ROWS or self.figures[1] >= self.figures[0]:
            return False
        was, now = np.minimum([self.was, self.now], FARTHEST * np.mean([self.was, self.now])) ** 2
        return bool(np.mean(was - now) > half_width(variance_of_mean(was - now, self.groups), among=among))


def pooled(later: Sequence[Contest], earlier: Sequence[Contest]) -> list[Contest]:
    """The contests of two rounds, as one for each target."""
    found = {one.target: one for one in later}
    return list(
        (found | {one.target: found[one.target].after(one) if one.target in found else one for one in earlier}).values()
    )


def plan_rounds(new: Dataset, summary: Summary, is_novel: Mask) -> list[Mask]:
    """For each round, the rows that its trial version must not learn: the last quarter, the last half, and so on.

    Rows of a new level may all come early or late, so the rounds then divide those.
    """
    is_known = new.table[summary.metric].notna().to_numpy() if summary.metric else np.ones(len(is_novel), bool)
    step = min(TESTED_SHARE, MOST_TESTED / is_known.sum()) if summary.analysis.scores == "rows" else TESTED_SHARE
    shares, when = step * np.arange(1, ROUNDS + 1), _when(new)
    if not _is_by_class(new, summary) and len(novel := when[is_known & is_novel]) > FEWEST_ROWS:
        shares[1:] = [np.mean(when[is_known] >= cut) for cut in np.quantile(novel, np.arange(1, ROUNDS) / ROUNDS)]
    by_size = {int(rows.sum()): rows for rows in (_find_latest(new, summary, is_known, share) for share in shares)}
    rounds = np.logical_or.accumulate([by_size[size] for size in sorted(by_size)])
    return [rows for rows in rounds if rows.any() and not rows.all()]


def _is_ordered(new: Dataset) -> bool:
    return new.order is not None or bool(new.times and new.times.notation == "dates")


def _is_by_class(new: Dataset, summary: Summary) -> bool:
    return bool(summary.levels) and not (summary.analysis.scores == "rows" and _is_ordered(new))


def _when(new: Dataset) -> Numbers | Indices:
    if new.order is not None:
        return new.order
    return new.times.seconds if new.times and _is_ordered(new) else np.arange(len(new.table))


def _find_latest(new: Dataset, summary: Summary, known: Mask, share: float) -> Mask:
    """That share of the rows, in whole groups or batches. With no time to go by, of each class."""
    count, when, of_rows = len(new.table), _when(new), summary.analysis.scores == "rows"
    by_class = _is_by_class(new, summary)
    classes = new.table[summary.metric].cat.codes.to_numpy() if by_class else np.zeros(count, np.intp)
    files = pd.factorize(new.origin["file"])[0]
    units = new.groups if new.groups is not None else files if summary.levels and not of_rows else None

    def last_rows(own: Mask) -> Mask:
        times = np.sort(when[own])
        return np.asarray(when >= times[-max(int(share * len(times) + 1e-6), 1)])

    tested = np.zeros(count, bool)
    for level in np.unique(classes[known]):
        own = known & (classes == level)
        if units is not None and len(starts := pd.Series(when[own]).groupby(units[own]).mean().sort_values()) > 1:
            tested |= np.isin(units, starts.index[-np.clip(round(share * len(starts)), 1, len(starts) - 1) :])
        elif new.groups is None:
            tested |= last_rows(own) & (classes == level)
    is_interleaved = tested.all() or not tested.any() or when[tested].min() < when[~tested].max()
    return last_rows(known) if of_rows and _is_ordered(new) and is_interleaved else tested


def compare_versions(
    folders: tuple[Path, Path], summary: Summary, data: Dataset, tested: Mask, earlier: pd.DataFrame
) -> list[Contest]:
    """One for each target that the rows have; and one of alarms, for an analysis that raises them.

    `earlier` is what the first version has learned.
    """
    rows = np.flatnonzero(tested)
    if summary.analysis.scores == "rows" and data.times:
        rows = np.union1d(rows, np.arange(max(rows[0] - MOST_HISTORY, 0), rows[-1]))
    data, tested = take(data, rows), tested[rows]
    tables = {folder: _tabulate(folder, summary, data) for folder in dict.fromkeys(folders)}
    was, now = (tables[folder] for folder in folders)
    contests = [_on_target(target, was, now, data, tested, earlier, bool(summary.metric)) for target in summary.targets]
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


def _on_target(
    target: Target,
    was: pd.DataFrame,
    now: pd.DataFrame,
    data: Dataset,
    tested: Mask,
    earlier: pd.DataFrame,
    with_flags: bool,
) -> Contest:
    """Flags count only where they doubt the model, and not where they are its alarms about the process."""
    measured = data.table[target.name]
    if data.batches is not None and measured.isna().any() and len(now) < len(measured) / 2:  # said once for a batch
        measured = measured.groupby(data.batches.codes).transform("first")
    said = pd.concat([one.groupby("row")[f"predicted_{target.name}"].last() for one in (was, now)], axis=1).sort_index()
    said = said[(tested & measured.notna().to_numpy())[said.index.to_numpy()]]
    groups = None if data.groups is None else data.groups[said.index]
    alarms = (one.groupby("row")["alarm"].last().reindex(said.index, fill_value=True) for one in (was, now))
    flagged = np.column_stack(list(alarms)) if with_flags else None
    return Contest.of(target, measured.iloc[said.index], said, groups, earlier, flagged)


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
