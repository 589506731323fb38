"""The refit: a version of any analysis, from the rows that its result keeps and the new ones."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mm2nn.building.archive import Archive
from mm2nn.common.errors import InputError
from mm2nn.common.text import amount, counted, listed
from mm2nn.data import Dataset
from mm2nn.data.lots import find_copies, take
from mm2nn.ir.columns import Mask, level_key
from mm2nn.pipeline.problem import FEWEST_ROWS
from mm2nn.pipeline.validation import MUCH_WORSE, WORSE
from mm2nn.relearning.doubts import FORESIGHT, tell_far_inputs, tell_if_poor
from mm2nn.relearning.lab_values import without_lab_values
from mm2nn.relearning.slips import DOUBTFUL, MEND, tell_slips
from mm2nn.relearning.trial import (
    AS_GUESSED,
    MOST_TESTED,
    POCOCK,
    UNFIT,
    Contest,
    compare_versions,
    is_alarm,
    plan_rounds,
    pooled,
    replay,
)
from mm2nn.relearning.verdict import MOST_NEWS
from mm2nn.reporting.report import format_r2, render_result
from mm2nn.results import store, versions
from mm2nn.results.folder import ARCHIVE
from mm2nn.results.result import Result
from mm2nn.results.summary import Learning, Summary, TrialScores

REFIT = "refit"
HARMED = 1.5  # times the error on the earlier rows. Short of that, a plant that drifts is worth following.

progress = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class _Trial:
    """How a trial stands after some of its rounds."""

    made: Result  # the trial version that has learned most
    tested: Mask
    contests: list[Contest]
    harms: list[str]
    is_worse: bool
    planned: int  # rounds
    rounds: int = 1

    @property
    def gains(self) -> list[bool]:
        return [one.gains(among=len(self.contests) * self.planned**POCOCK) for one in self.contests]

    @property
    def wins(self) -> bool:
        return any(self.gains) and not self.is_worse


@dataclass(frozen=True, eq=False)
class Refit:
    """A result, what it keeps, and the new rows of each of those data sets."""

    folder: Path
    summary: Summary
    archive: Archive
    new: Mapping[str, Dataset]
    name: str  # of the new data
    forget: bool
    margin: float
    seed: int

    def make_version(self, learning: Learning) -> Result:
        """Trial versions are tested on rows later than they have learned. If they win, the version learns all rows.

        It fills in the rest of `learning`.
        """
        whole = self.archive.extended(self.new, forget=self.forget)
        if self.summary.analysis.scores == "nothing":
            made, number = self._train(whole), self._number(learning)
            faults = tell_if_poor(made.summary, self.summary)
            learning.accepted = not faults
            outcome = "but was not made current" if faults else "and is current"
            lines = [f"Version {number} has learned {self.name}, {outcome}.", *faults]
            return self._finish(
                made, whole, number, learning, [*lines, *self._advise(number, learning, faults)] if faults else lines
            )
        new = self.new[self.archive.name]
        news = dict(self._find_news(new))
        trial = self._hold_trial(self._plan(new, np.any([np.zeros(len(new.table), bool), *news.values()], axis=0)))
        slips = tell_slips(self.folder, self.summary, self.archive.dataset.table, new)
        made, harms = trial.made, slips or trial.harms
        far = [] if slips else list(tell_far_inputs(self.summary, new.table))
        if trial.wins and not harms:
            progress.info("%s: it has won, so fitting on all the rows", self.summary.name)
            with store.on_trial(made := self._train(whole)) as rival:
                earlier = self._on_earlier_rows(rival)
            has_lost = bool(far) and any(one.figures[1] > WORSE * _usual_error(one) for one in earlier)
            is_proven = all(one.has_skill for one in trial.contests if one.target) and not has_lost
            harms = self._find_harms(earlier, trial.contests)
            harms += tell_if_poor(made.summary, self.summary, is_proven=is_proven)
        learning.accepted = trial.wins and not harms
        learning.trial = [
            TrialScores(
                target=one.target.name if one.target else "", was=one.figures[0], now=one.figures[1], gains=gain
            )
            for one, gain in zip(trial.contests, trial.gains, strict=True)
        ]
        number, parent = self._number(learning), f"version {learning.parent}"
        if learning.accepted:
            outcome = f"is better than {parent}, and is current"
        else:
            fault = f"is worse than {parent}" if trial.is_worse else f"is no better than {parent} beyond chance"
            fault = DOUBTFUL if slips else "has lost too much accuracy" if trial.wins else fault
            outcome = f"{fault}, so it was not made current"
        lines = [f"Version {number} {outcome}.", *self._tell_trial(parent, trial)]
        if news:
            lines.append(f"New to it: {listed(news, most=MOST_NEWS)}.")
        if untried := [name for name, rows in news.items() if not rows[trial.tested].any()]:
            lines.append(
                f"No row of the trial has {listed(untried, 'or', most=MOST_NEWS)}, so that played no part in it."
            )
        lines += [FORESIGHT] * bool(learning.accepted and tell_if_poor(made.summary, self.summary))
        lines += [*harms, *far[:MOST_NEWS], *self._advise(number, learning, harms, has_slips=bool(slips))]
        return self._finish(made, whole, number, learning, lines)

    def learn_marks(self, learning: Learning, remedies: Sequence[str]) -> Result:
        """A mark is the engineer's word, and needs no later rows. The version has only to heed it."""
        whole, marked = self.archive.extended(self.new), self.new[self.archive.name]
        made, lines = self._train(whole), [f"Its model has a further line: {one}" for one in remedies]
        number = self._number(learning)
        if len(marked.table):
            with store.on_trial(made) as rival:
                was, now = (
                    sum(is_alarm(line, self.summary) for line in replay(one, marked)) for one in (self.folder, rival)
                )
            learning.accepted = now < was or not now
            lines.append(f"On what was marked as normal, the number of alarms is {now:,}, against {was:,} before.")
            lines += ["What is rare still counts as odd. Mark more that are alike, and learn again."] * (2 * now > was)
        if not learning.accepted:
            outcome = "still alarms on what was marked as normal, so it was not made current"
        elif faults := tell_if_poor(made.summary, self.summary):
            learning.accepted, outcome = False, "has learned what was marked as normal, but was not made current"
            lines += [*faults, f"Check the marks. To use it all the same, give `--rollback {number}`."]
        else:
            outcome = "has learned what was marked as normal, and is current"
        return self._finish(made, whole, number, learning, [f"Version {number} {outcome}.", *lines])

    def _number(self, learning: Learning) -> int:
        """Only once a fit has succeeded is the current version put among the kept ones."""
        learning.parent = versions.keep_current(self.folder, self.summary)
        return versions.next_number(self.folder)

    def _train(self, archive: Archive) -> Result:
        analysis = self.summary.analysis
        return analysis.train(archive.job(analysis, self.seed))

    def _hold_trial(self, rounds: list[Mask]) -> _Trial:
        """Forward chaining, from the latest rows back, until the outcome is plain or too little is left to learn."""
        with self._round(rounds[0], rounds[0]) as (made, rival, contests):
            is_worse = any(one.loses() for one in contests)
            harms = self._find_harms(self._on_earlier_rows(rival), contests)
            trial = _Trial(made, rounds[0], contests, harms, is_worse, len(rounds))
        with suppress(InputError):
            for later in rounds[1:]:
                if trial.wins or trial.is_worse or trial.harms:
                    break
                with self._round(later, later & ~trial.tested) as (_, _, contests):
                    contests = pooled(trial.contests, contests)
                trial = replace(trial, tested=later, contests=contests, rounds=trial.rounds + 1)
        return trial

    @contextmanager
    def _round(self, later: Mask, tested: Mask) -> Iterator[tuple[Result, Path, list[Contest]]]:
        """A trial version that has not learned the `later` rows, its folder, and its contests."""
        old, new = self.archive.dataset, self.new[self.archive.name]
        progress.info("%s: fitting a trial version, without the latest %s", self.summary.name, self._count(later))
        learned = {self.archive.name: take(new, np.flatnonzero(~later))}
        made = self._train(self.archive.extended(learned, forget=self.forget))
        with store.on_trial(made) as rival, self._holder(self._find_copies(later)) as holder:
            yield made, rival, compare_versions((holder, rival), self.summary, new, tested, old.table)

    def _plan(self, new: Dataset, is_novel: Mask) -> list[Mask]:
        metric = self.summary.metric
        count = int(new.table[metric].count()) if metric else len(new.table)
        if count < FEWEST_ROWS:
            raise InputError(
                f"{self.name} has {counted(count, 'new row')} to use; learning needs at least {FEWEST_ROWS}"
            )
        if not (rounds := plan_rounds(new, self.summary, is_novel)):
            raise InputError(
                "the new data can't be both learned from and tested on, since runs, batches and groups are never "
                "split: bring at least two of them" + (", of one class" if self.summary.levels else "")
            )
        return rounds

    def _count(self, tested: Mask) -> str:
        new, analysis = self.new[self.archive.name], self.summary.analysis
        if analysis.scores == "rows":
            return counted(int(new.table[self.summary.metric][tested].count()), "row")
        if new.batches is not None:
            return counted(len(new.batches[tested].unique()), "batch")
        return counted(int(tested.sum()), "sample")

    def _find_news(self, new: Dataset) -> Iterator[tuple[str, Mask]]:
        """Each class, level and kind of gap that the earlier data lacks, with its rows."""
        metric, seen = self.summary.metric, self.summary.training_inputs
        for name, column in new.table.select_dtypes("category").items():
            if name == metric or (name in seen and not seen[str(name)].only_checked):
                known = set(map(level_key, self.archive.dataset.table[name].dropna().unique()))
                for level in (one for one in column.dropna().unique() if level_key(one) not in known):
                    yield f"{'the class' if name == metric else name} {level}", (column == level).to_numpy()
        for name in (name for name, one in seen.items() if not one.gaps and not one.only_checked):
            if name in new.table and (gaps := new.table[name].isna().to_numpy()).any():
                yield f"gaps in {name}", gaps

    def _find_copies(self, among: Mask) -> Mask:
        return find_copies(without_lab_values(self.archive.dataset, self.summary), self.new[self.archive.name], among)

    @contextmanager
    def _holder(self, copies: Mask) -> Iterator[Path]:
        """The current version or, if it has learned some of the new rows, its like without those."""
        if not copies.any():
            yield self.folder
            return
        rest = take(self.archive.dataset, np.flatnonzero(~copies))
        if len(rest.table) < FEWEST_ROWS:
            raise InputError(f"{self.folder} has learned little but {self.name}, so there is no earlier data to forget")
        with store.on_trial(self._train(replace(self.archive, datasets={self.archive.name: rest}))) as folder:
            yield folder

    def _on_earlier_rows(self, rival: Path) -> list[Contest]:
        if self.forget or self.summary.analysis.scores != "rows":
            return []
        old = self.archive.dataset
        latest = np.arange(len(old.table)) >= len(old.table) - MOST_TESTED
        return compare_versions((self.folder, rival), self.summary, old, latest, old.table)

    def _find_harms(self, earlier: list[Contest], contests: list[Contest]) -> list[str]:
        """Rows that contradict the old ones, or make no sense, spoil a version, though it may win on them."""
        harms = []
        unfit = [one for one in contests if one.target and self._is_beyond(one, one.target.error, UNFIT)]
        for one in earlier:
            was, now = _usual_error(one), one.figures[1]
            if self._is_beyond(one, was, HARMED) or (unfit and now > MUCH_WORSE * was and one.loses()):
                harms.append(
                    f"On the earlier data, {_measure(one)} rises from {_figure(one, was)} to {_figure(one, now)}, so "
                    "one model does not fit both."
                )
        for one in contests:
            if not one.target:
                continue
            is_guess = one in unfit and one.figures[1] >= AS_GUESSED * max(one.spread, one.target.guess_error or 0)
            if is_guess or (one.is_unrelated and not one.has_skill):
                harms.append(
                    f"On the new data it does hardly better than a guess, though {_measure(one)} was "
                    f"{_figure(one, one.target.error or 0)} in validation."
                )
        return harms

    def _is_beyond(self, contest: Contest, was: float | None, times: float) -> bool:
        """Whether the new version's error is so many times another, and R² or accuracy lower by over the margin."""
        target, now = contest.target, contest.figures[1]
        if was is None or not target:
            return False
        spread = max(contest.spread, target.guess_error or 0) or 1
        return now > times * was and (now - was if target.levels else (now**2 - was**2) / spread**2) > self.margin

    def _tell_trial(self, parent: str, trial: _Trial) -> Iterator[str]:
        for one in trial.contests:
            was, now = (_figure(one, figure) for figure in one.figures)
            yield (
                f"On the latest {self._count(trial.tested)} of {self.name}, which neither had learned, {_measure(one)} "
                f"is {now}, against {was} for {parent}."
            )
            yield from one.tell_flags(parent)
            if novel := one.on_novel_rows:
                was, now = (_figure(one, figure) for figure in novel.figures)
                yield f"On just those whose class, level or gap is new to {parent}, it is {now}, against {was}."
            if one.target and not one.target.levels and one.is_novel is not None and one.is_novel.any():
                yield f"Where {parent} gives no prediction, the earlier data's mean stands in for it."
        if not self.summary.levels and (own := self.summary.validation) and own.rmse is not None and own.r2 is not None:
            error = f"a typical error of {amount(own.rmse, self.summary.unit)} (R² {format_r2(own.r2)})"
            yield f"When it was made, {parent} had {error} on unseen data."
        if trial.rounds > 1:
            yield f"That took {trial.rounds} rounds, each with a trial version that had learned only earlier rows."
        if self._find_copies(trial.tested).any():
            yield f"For this trial, {parent} was fitted again without those rows, since it had learned them."

    def _advise(self, number: int, learning: Learning, harms: list[str], *, has_slips: bool = False) -> Iterator[str]:
        if learning.accepted:
            yield (
                f"Those figures are the trial's. Version {number} was then fitted on all the rows, the trial's "
                "too, so only later rows can test this last fit."
            )
            return
        if has_slips:
            yield MEND
        elif harms:
            yield "Check the new data's units, and that each row has its own measured value."
        else:
            yield "Learn again when more rows are measured, since a longer trial can show a smaller gain."
        if not self.forget and not has_slips:
            yield "If the process has changed, so that the earlier data no longer holds, give `--forget`."
        yield f"To use it all the same, give `--rollback {number}`."

    def _finish(self, made: Result, archive: Archive, number: int, learning: Learning, lines: list[str]) -> Result:
        """A trial version keeps all rows too, so that the next one learns those that it was tested on."""
        parent = self.summary
        if self.forget:
            lines.append("It has none of the earlier data.")
        elif not archive.is_whole:
            lines.append("The result had no room for all of the earlier data, so this version rests on a part of that.")
        learning.verdict = "\n".join(lines)
        made.summary.version, made.summary.learning, made.summary.context = number, learning, parent.context
        made.summary.model_sha256 = parent.model_sha256
        files = {**made.files, ARCHIVE: archive.encode(parent.analysis.statement.streams)}
        return render_result(made.summary, files, made.shown)


def _usual_error(earlier: Contest) -> float:
    """Of the current version. It has learned these rows, so they may flatter it."""
    assert earlier.target
    return max(earlier.figures[0], earlier.target.error or 0)


def _measure(contest: Contest) -> str:
    if not (target := contest.target):
        return "the number of alarms"
    return f"the {'share of wrong classes' if target.levels else 'typical error'} of {target.name}"


def _figure(contest: Contest, value: float) -> str:
    if not (target := contest.target):
        return f"{value:,.0f}"
    return f"{value:.1%}" if target.levels else amount(value, target.unit)
