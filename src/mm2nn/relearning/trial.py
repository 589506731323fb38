"""Tests two versions of any analysis on rows later than both have learned, and says if one is better beyond chance."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mm2nn.comparing.uncertainty import FEWEST_ROWS, half_width, variance_of_mean
from mm2nn.data import Dataset
from mm2nn.data.lots import take
from mm2nn.ir.columns import Indices, Mask, Numbers, level_key
from mm2nn.pipeline.grades import LEAST_SKILL
from mm2nn.pipeline.validation import MUCH_WORSE
from mm2nn.relearning.contestant import Contestant
from mm2nn.results.summary import Target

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
    def measure(self) -> str:
        """What its figures are, in words."""
        if not (target := self.target):
            return "the number of alarms"
        return f"the {'share of wrong classes' if target.levels else 'typical error'} of {target.name}"

    def describe(self, figure: float) -> str:
        return self.target.describe(figure) if self.target else f"{figure:,.0f}"

    @property
    def has_skill(self) -> bool:
        """Whether the later version beats a guess, or is as good as ever on rows too alike to show that."""
        assert self.target
        if self.target.levels:
            return 1 - self.figures[1] / (self.target.guess_error or 1) >= LEAST_SKILL
        as_ever = min(MUCH_WORSE * (self.target.error or 0), AS_GUESSED * (self.target.guess_error or 0))
        return self.figures[1] <= as_ever or 1 - (self.figures[1] / (self.spread or 1)) ** 2 >= LEAST_SKILL

    def gains(self, among: float = 1) -> bool:
        """Whether it is better beyond chance, as one test `among` several."""
        return self.errs_less(among) or self.ends_flags(among)

    def errs_less(self, among: float = 1) -> bool:
        """On all rows, or on the novel ones."""
        parts = [self, *filter(None, [self.on_novel_rows])]
        return any(part._is_better(among * len(parts)) for part in parts)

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


def tell_gain(contests: Sequence[Contest], parent: str, among: float = 1) -> str:
    """In what a version has won."""
    if any(one.errs_less(among) for one in contests):
        return f"is better than {parent}"
    return f"rightly answers data that {parent} flags as unlike its training"


def pooled(later: Sequence[Contest], earlier: Sequence[Contest]) -> list[Contest]:
    """The contests of two rounds, as one for each target."""
    found = {one.target: one for one in later}
    return list(
        (found | {one.target: found[one.target].after(one) if one.target in found else one for one in earlier}).values()
    )


def compare_versions(
    versions: tuple[Contestant, Contestant], data: Dataset, tested: Mask, earlier: pd.DataFrame
) -> list[Contest]:
    """One for each target that the rows have; and one of alarms, for an analysis that raises them.

    `earlier` is what the first version has learned.
    """
    rows, first = np.flatnonzero(tested), versions[0]
    if first.looks_back and data.times:
        rows = np.union1d(rows, np.arange(max(rows[0] - MOST_HISTORY, 0), rows[-1]))
    data, tested = take(data, rows), tested[rows]
    tables = {one: one.tabulate(data) for one in dict.fromkeys(versions)}
    was, now = (tables[one] for one in versions)
    contests = [_on_target(target, was, now, data, tested, earlier, not first.has_alarms) for target in first.targets]
    return [one for one in contests if len(one.now)] + ([_on_alarms(was, now, data)] if first.has_alarms else [])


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
