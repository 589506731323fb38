"""The refit: a version of any analysis, from the rows that its result keeps and the new ones."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from mm2nn.building.archive import Archive
from mm2nn.common.errors import InputError
from mm2nn.common.text import amount, counted, listed
from mm2nn.data import Dataset
from mm2nn.data.lots import find_copies, take
from mm2nn.ir.columns import Mask, level_key
from mm2nn.pipeline.problem import FEWEST_ROWS
from mm2nn.pipeline.validation import WORSE
from mm2nn.relearning.contestant import Contestant
from mm2nn.relearning.harms import tell_harms, tell_losses, usual_error
from mm2nn.relearning.lab_values import without_lab_values
from mm2nn.relearning.poor import FORESIGHT, tell_if_models_are_poor, tell_if_poor
from mm2nn.relearning.rounds import MOST_TESTED, plan_rounds
from mm2nn.relearning.slips import DOUBTFUL, EVEN_SO, IF_RIGHT, MEND, tell_doubts
from mm2nn.relearning.trial import POCOCK, Contest, compare_versions, pooled, tell_gain
from mm2nn.relearning.verdict import FORGET, MOST_NEWS
from mm2nn.reporting.report import format_r2, render_result
from mm2nn.results import store, versions
from mm2nn.results.folder import ARCHIVE
from mm2nn.results.result import Result
from mm2nn.results.summary import Learning, Summary, TrialScores

REFIT = "refit"
ONLY_AS_NAMED = (
    "The lines allow what each alarm named, in all the states that it went on in. Any other signal alarms by itself. "
    "Where the machine has changed as a whole, give `--data` a log of its normal work since then."
)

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
    def among(self) -> float:
        """How many tests its looks at the contests count as."""
        return float(len(self.contests) * self.planned**POCOCK)

    @property
    def gains(self) -> list[bool]:
        return [one.gains(self.among) for one in self.contests]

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
        whole, new = self.archive.extended(self.new, forget=self.forget), self.new[self.archive.name]
        news = dict(self._find_news(new))
        trial = self._hold_trial(self._plan(np.any([np.zeros(len(new.table), bool), *news.values()], axis=0)))
        slips, far = tell_doubts(self._current, self.archive.dataset.table, new)
        made, harms, remarks = trial.made, trial.harms, list[str]()
        if trial.wins and not harms:
            made, harms, remarks = self._fit_all(whole, trial, has_far_values=bool(far))
        is_sound = trial.wins and not harms
        learning.accepted = is_sound and not slips
        learning.trial = [
            TrialScores(
                target=one.target.name if one.target else "", was=one.figures[0], now=one.figures[1], gains=gain
            )
            for one, gain in zip(trial.contests, trial.gains, strict=True)
        ]
        number, parent = self._number(learning), f"version {learning.parent}"
        fault = f"is worse than {parent}" if trial.is_worse else f"is no better than {parent} beyond chance"
        fault = "wins its trial, but " * (not slips) + "can't be trusted" if trial.wins else fault
        if learning.accepted:
            outcome = f"{tell_gain(trial.contests, parent, trial.among)}, and is current"
        else:
            outcome = f"{DOUBTFUL if slips else fault}, so it was not made current"
        lines = [f"Version {number} {outcome}.", *self._tell_trial(parent, trial)]
        if news:
            lines.append(f"New to it: {listed(news, most=MOST_NEWS)}.")
        if untried := [name for name, rows in news.items() if not rows[trial.tested].any()]:
            lines.append(
                f"No row of the trial has {listed(untried, 'or', most=MOST_NEWS)}, so that played no part in it."
            )
        if slips:
            lines += [*slips, MEND, *[f"{EVEN_SO} {fault}."] * (not is_sound)]
        lines += [*(harms or remarks * (not slips)), *far[:MOST_NEWS]]
        lines += self.summary.analysis.tell_changes(self.summary, made.summary) if learning.accepted else []
        if is_sound and slips:
            lines.append(IF_RIGHT.format(number))
        else:
            lines += self._advise(number, learning, is_suspect=bool(harms or trial.is_worse), has_slips=bool(slips))
        return self._finish(made, whole, number, learning, lines)

    def learn_marks(self, learning: Learning, remedies: Sequence[str]) -> Result:
        """A mark is the engineer's word, and needs no later rows. The version has only to heed it."""
        whole, marked = self.archive.extended(self.new), self.new[self.archive.name]
        with self._enter(whole) as (made, rival):
            alarms = [int(one.tabulate(marked)["alarm"].sum()) for one in (self._current, rival) if len(marked.table)]
        number, lines = self._number(learning), [f"Its model has a further line: {one}" for one in remedies]
        was, now = alarms or (0, 0)
        learned = f"has learned {'only some of ' * (2 * now > was)}what was marked as normal"
        if alarms:
            learning.accepted = now < was or not now
            lines.append(f"On what was marked as normal, the number of alarms is {now:,}, against {was:,} before.")
            lines += ["It has learned those very samples, so others like them may alarm more often."] * (now < was)
            lines += ["What is rare still counts as odd. Mark more that are alike, and learn again."] * (2 * now > was)
        lines += [ONLY_AS_NAMED] * bool(remedies)
        if not learning.accepted:
            outcome = "still alarms on what was marked as normal, so it was not made current"
        elif faults := tell_if_poor(made.summary, self.summary):
            learning.accepted, outcome = False, f"{learned}, but was not made current"
            lines += [*faults, f"Check the marks. To use it all the same, give `--rollback {number}`."]
        else:
            outcome = f"{learned}, and is current"
        return self._finish(made, whole, number, learning, [f"Version {number} {outcome}.", *lines])

    def _number(self, learning: Learning) -> int:
        """Only once a fit has succeeded is the current version put among the kept ones."""
        learning.parent = versions.keep_current(self.folder, self.summary)
        return versions.next_number(self.folder)

    @contextmanager
    def _enter(self, archive: Archive) -> Iterator[tuple[Result, Contestant]]:
        """A version that has learned these rows, and the same as a trial sees it."""
        analysis = self.summary.analysis
        made = analysis.train(job := archive.job(analysis, self.seed))
        if analysis.scores == "nothing":
            yield made, Contestant.of_surrogates(analysis.train_surrogates(job))
            return
        with store.on_trial(made) as folder:
            yield made, Contestant.of_result(folder, self.summary)

    @cached_property
    def _is_known(self) -> Mask:
        """The new rows that a trial can be held on."""
        table, names = self.new[self.archive.name].table, [one.name for one in self._current.targets]
        return np.ones(len(table), bool) if self._current.has_alarms else table[names].notna().any(axis=1).to_numpy()

    @cached_property
    def _current(self) -> Contestant:
        """A result that scores nothing stores no models, so they are trained again, as they were."""
        analysis = self.summary.analysis
        if analysis.scores != "nothing":
            return Contestant.of_result(self.folder, self.summary)
        if not (surrogates := analysis.train_surrogates(self.archive.job(analysis, self.summary.seed))):
            raise InputError(f"{self.folder} rests on formulas alone, so it has nothing to learn from data")
        return Contestant.of_surrogates(surrogates)

    def _hold_trial(self, rounds: list[Mask]) -> _Trial:
        """Forward chaining, from the latest rows back, until the outcome is plain or too little is left to learn."""
        with self._round(rounds[0], rounds[0]) as (made, rival, contests):
            is_worse = any(one.loses() for one in contests)
            harms = list(tell_harms(self._on_earlier_rows(rival), contests, self.margin))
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
    def _round(self, later: Mask, tested: Mask) -> Iterator[tuple[Result, Contestant, list[Contest]]]:
        """A trial version that has not learned the `later` rows, and its contests."""
        old, new = self.archive.dataset, self.new[self.archive.name]
        progress.info("%s: fitting a trial version, without the latest %s", self.summary.name, self._count(later))
        learned = self.archive.extended(_without(self.new, new, later), forget=self.forget)
        with self._enter(learned) as (made, rival), self._holder(self._find_copies(later)) as holder:
            yield made, rival, compare_versions((holder, rival), new, tested, old.table)

    def _fit_all(self, whole: Archive, trial: _Trial, *, has_far_values: bool) -> tuple[Result, list[str], list[str]]:
        """The version that has learned the trial's rows too, what bars it, and what else is to be said of it."""
        progress.info("%s: it has won, so fitting on all the rows", self.summary.name)
        with self._enter(whole) as (made, rival):
            earlier = self._on_earlier_rows(rival)
        harms, remarks = list(tell_harms(earlier, trial.contests, self.margin)), list(tell_losses(earlier))
        if self.summary.analysis.scores == "nothing":
            return made, harms + tell_if_models_are_poor(rival.targets, self._current.targets), remarks
        has_lost = has_far_values and any(one.figures[1] > WORSE * usual_error(one) for one in earlier)
        is_proven = all(one.has_skill for one in trial.contests if one.target) and not has_lost
        harms += tell_if_poor(made.summary, self.summary, is_proven=is_proven)
        return made, harms, remarks + [FORESIGHT] * bool(tell_if_poor(made.summary, self.summary))

    def _plan(self, is_novel: Mask) -> list[Mask]:
        new = self.new[self.archive.name]
        if (count := int(self._is_known.sum())) < FEWEST_ROWS:
            raise InputError(
                f"{self.name} has {counted(count, 'new row')} to use; learning needs at least {FEWEST_ROWS}"
                + ". Add a few runs to the data file instead, and run `mm2nn optimize` again"
                * self.summary.analysis.advises_settings
            )
        if not (rounds := plan_rounds(new, self.summary, self._is_known, is_novel)):
            raise InputError(
                "the new data can't be both learned from and tested on, since runs, batches and groups are never "
                "split: bring at least two of them" + (", of one class" if self.summary.levels else "")
            )
        return rounds

    def _count(self, tested: Mask) -> str:
        if self.summary.analysis.reads_table:
            return counted(int((tested & self._is_known).sum()), "row")
        if (batches := self.new[self.archive.name].batches) is not None:
            return counted(len(batches[tested].unique()), "batch")
        return counted(int(tested.sum()), "sample")

    def _find_news(self, new: Dataset) -> Iterator[tuple[str, Mask]]:
        """Each class, level and kind of gap that the earlier data lacks, with its rows."""
        old, seen = self.archive.dataset.table, self.summary.training_inputs
        metrics = {self.summary.metric, *(one.name for one in self._current.targets)}
        had_gaps = {name: bool(one.gaps) for name, one in seen.items() if not one.only_checked}
        had_gaps = had_gaps or {name: bool(old[name].isna().any()) for name in self._current.inputs}
        for name, column in new.table.select_dtypes("category").items():
            if name in metrics or name in had_gaps:
                known = set(map(level_key, old[name].dropna().unique()))
                for level in (one for one in column.dropna().unique() if level_key(one) not in known):
                    yield f"{'the class' if name in metrics else name} {level}", (column == level).to_numpy()
        for name in (name for name, had in had_gaps.items() if not had):
            if name in new.table and (gaps := new.table[name].isna().to_numpy()).any():
                yield f"gaps in {name}", gaps

    def _find_copies(self, among: Mask) -> Mask:
        return find_copies(without_lab_values(self.archive.dataset, self.summary), self.new[self.archive.name], among)

    @contextmanager
    def _holder(self, copies: Mask) -> Iterator[Contestant]:
        """The current version or, if it has learned some of the new rows, its like without those."""
        if not copies.any():
            yield self._current
            return
        rest = _without(self.archive.datasets, self.archive.dataset, copies)
        if len(rest[self.archive.name].table) < FEWEST_ROWS:
            raise InputError(f"{self.folder} has learned little but {self.name}, so there is no earlier data to forget")
        with self._enter(replace(self.archive, datasets=rest)) as (_, holder):
            yield replace(holder, targets=self._current.targets)

    def _on_earlier_rows(self, rival: Contestant) -> list[Contest]:
        if self.forget or not self.summary.analysis.reads_table:
            return []
        old = self.archive.dataset
        latest = np.arange(len(old.table)) >= len(old.table) - MOST_TESTED
        return compare_versions((self._current, rival), old, latest, old.table)

    def _tell_trial(self, parent: str, trial: _Trial) -> Iterator[str]:
        for one in trial.contests:
            was, now = (one.describe(figure) for figure in one.figures)
            yield (
                f"On the latest {self._count(trial.tested)} of {self.name}, which neither had learned, {one.measure} "
                f"is {now}, against {was} for {parent}."
            )
            yield from one.tell_flags(parent)
            if novel := one.on_novel_rows:
                was, now = (one.describe(figure) for figure in novel.figures)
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

    def _advise(self, number: int, learning: Learning, *, is_suspect: bool, has_slips: bool) -> Iterator[str]:
        if learning.accepted:
            yield (
                f"Those figures are the trial's. Version {number} was then fitted on all the rows, the trial's "
                "too, so only later rows can test this last fit."
            )
            return
        if not is_suspect:
            yield "Learn again when more rows are measured, since a longer trial can show a smaller gain."
        elif not has_slips:
            yield "Check the new data's units, and that each row has its own measured value."
        if not self.forget:
            yield f"If {'the data is right and ' * has_slips}{FORGET}"
        if not has_slips:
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


def _without(datasets: Mapping[str, Dataset], own: Dataset, rows: Mask) -> dict[str, Dataset]:
    """These rows of one of the data sets leave all of them, since all were read from the same files."""
    places = pd.MultiIndex.from_frame(own.origin[rows]) if len(datasets) > 1 else ()
    return {
        name: take(one, np.flatnonzero(~(rows if one is own else pd.MultiIndex.from_frame(one.origin).isin(places))))
        for name, one in datasets.items()
    }
