"""The refit: a version of any analysis, from the rows that its result keeps and the new ones."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from mm2nn.building.archive import Archive
from mm2nn.common.errors import InputError
from mm2nn.common.text import amount, counted, listed
from mm2nn.data import Dataset
from mm2nn.data.lots import take
from mm2nn.ir.columns import Mask, level_key
from mm2nn.pipeline.problem import FEWEST_ROWS
from mm2nn.relearning.trial import MOST_TESTED, Contest, compare_versions, find_latest, is_alarm, replay
from mm2nn.relearning.verdict import MOST_NEWS
from mm2nn.reporting.report import render_result
from mm2nn.results import store, versions
from mm2nn.results.folder import ARCHIVE
from mm2nn.results.result import Result
from mm2nn.results.summary import Learning, Summary, TrialScores

REFIT = "refit"
HARMED = 2  # times the error on the earlier rows. Short of that, a plant that drifts is worth following.

progress = logging.getLogger(__name__)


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
        """A trial version learns all but the latest rows, and is tested on those. If it wins, it learns them too.

        It fills in the rest of `learning`.
        """
        whole = self.archive.extended(self.new, forget=self.forget)
        if self.summary.analysis.scores == "nothing":
            made, number = self._train(whole), self._number(learning)
            headline = f"Version {number} has learned {self.name}, and is current."
            return self._finish(made, whole, number, learning, [headline])
        new = self.new[self.archive.name]
        tested = self._split(new)
        partial = self.archive.extended({self.archive.name: take(new, np.flatnonzero(~tested))}, forget=self.forget)
        progress.info("%s: fitting a trial version, without the latest %s", self.summary.name, self._count(tested))
        trial = self._train(partial)
        with _written(trial) as rival:
            contests = compare_versions((self.folder, rival), self.summary, new, tested)
            harms = list(self._find_harms(rival))
        news, gains = list(self._find_news(new)), [one.gains(among=len(contests)) for one in contests]
        is_worse = any(one.loses() for one in contests)
        learning.accepted = bool(news or any(gains)) and not is_worse and not harms
        learning.trial = [
            TrialScores(
                target=one.target.name if one.target else "", was=one.figures[0], now=one.figures[1], gains=gain
            )
            for one, gain in zip(contests, gains, strict=True)
        ]
        number = self._number(learning)
        lines = [*self._tell(number, learning, contests, tested, news, is_worse), *harms]
        if learning.accepted:
            progress.info("%s: it has won, so fitting on all the rows", self.summary.name)
            return self._finish(self._train(whole), whole, number, learning, lines)
        lines.append(f"To use it all the same, give `--rollback {number}`.")
        return self._finish(trial, whole, number, learning, lines)

    def learn_marks(self, learning: Learning, remedies: Sequence[str]) -> Result:
        """A mark is the engineer's word, and needs no later rows. The version has only to heed it."""
        whole, marked = self.archive.extended(self.new), self.new[self.archive.name]
        made, lines = self._train(whole), [f"Its model has a further line: {one}" for one in remedies]
        number = self._number(learning)
        if len(marked.table):
            with _written(made) as rival:
                was, now = (
                    sum(is_alarm(line, self.summary) for line in replay(one, marked)) for one in (self.folder, rival)
                )
            learning.accepted = now < was or not now
            lines.append(f"On what was marked as normal, the number of alarms is {now:,}, against {was:,} before.")
            lines += ["What is rare still counts as odd. Mark more that are alike, and learn again."] * (2 * now > was)
        outcome = "has learned what was marked as normal, and is current"
        outcome = (
            outcome if learning.accepted else "still alarms on what was marked as normal, so it was not made current"
        )
        return self._finish(made, whole, number, learning, [f"Version {number} {outcome}.", *lines])

    def _number(self, learning: Learning) -> int:
        """Only once a fit has succeeded is the current version put among the kept ones."""
        learning.parent = versions.keep_current(self.folder, self.summary)
        return versions.next_number(self.folder)

    def _train(self, archive: Archive) -> Result:
        analysis = self.summary.analysis
        return analysis.train(archive.job(analysis, self.seed))

    def _split(self, new: Dataset) -> Mask:
        metric = self.summary.metric
        count = int(new.table[metric].count()) if metric else len(new.table)
        if count < FEWEST_ROWS:
            raise InputError(
                f"{self.name} has {counted(count, 'new row')} to use; learning needs at least {FEWEST_ROWS}"
            )
        if (tested := find_latest(new, self.summary)).all() or not tested.any():
            raise InputError(
                "the new data can't be both learned from and tested on, since runs, batches and groups are never "
                "split: bring at least two of them" + (", of one class" if self.summary.levels else "")
            )
        return tested

    def _count(self, tested: Mask) -> str:
        new, analysis = self.new[self.archive.name], self.summary.analysis
        if analysis.scores == "rows":
            return counted(int(new.table[self.summary.metric][tested].count()), "row")
        if new.batches is not None:
            return counted(len(new.batches[tested].unique()), "batch")
        return counted(int(tested.sum()), "sample")

    def _find_news(self, new: Dataset) -> Iterator[str]:
        metric, seen = self.summary.metric, self.summary.training_inputs
        for name in new.table.select_dtypes("category"):
            if name == metric or (name in seen and not seen[name].only_checked):
                known = set(map(level_key, self.archive.dataset.table[name].dropna().unique()))
                levels = (one for one in new.table[name].dropna().unique() if level_key(one) not in known)
                yield from (f"the class {one}" if name == metric else f"{name} {one}" for one in levels)
        for name in (name for name, one in seen.items() if not one.gaps and not one.only_checked):
            if name in new.table and new.table[name].isna().any():
                yield f"gaps in {name}"

    def _find_harms(self, rival: Path) -> Iterator[str]:
        """Old and new rows that contradict each other spoil a model of both, though it may win on the new ones."""
        old = self.archive.dataset
        if self.forget or self.summary.analysis.scores != "rows":
            return
        latest = np.arange(len(old.table)) >= len(old.table) - MOST_TESTED
        for one in compare_versions((self.folder, rival), self.summary, old, latest):
            assert one.target
            was, now = max(one.figures[0], one.target.error or 0), one.figures[1]
            fall = now - was if one.target.levels else (now**2 - was**2) / (one.spread**2 or 1)
            if now > HARMED * was and fall > self.margin:
                yield (
                    f"On the earlier data, {_measure(one)} rises from {_figure(one, was)} to {_figure(one, now)}, so "
                    "one model does not fit both. Check the new data's units. If the process has changed, so that "
                    "the earlier data no longer holds, give `--forget`. To accept the loss, raise `--margin`."
                )

    def _tell(
        self, number: int, learning: Learning, contests: list[Contest], tested: Mask, news: list[str], is_worse: bool
    ) -> Iterator[str]:
        parent = f"version {learning.parent}"
        if learning.accepted:
            is_better = any(one.gains for one in learning.trial)
            yield f"Version {number} {'is better than' if is_better else 'knows more than'} {parent}, and is current."
        elif is_worse:
            yield f"Version {number} is worse than {parent}, so it was not made current."
        elif news or any(one.gains for one in learning.trial):
            yield f"Version {number} has lost too much accuracy, so it was not made current."
        else:
            yield f"Version {number} is no better than {parent} beyond chance, so it was not made current."
        for one in contests:
            was, now = (_figure(one, figure) for figure in one.figures)
            yield (
                f"On the latest {self._count(tested)} of {self.name}, which neither had learned, {_measure(one)} is "
                f"{now}, against {was} for {parent}."
            )
        if news:
            yield f"New to it: {listed(news, most=MOST_NEWS)}."
        if learning.accepted:
            yield "After that trial it was fitted once more, with those too."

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


@contextmanager
def _written(result: Result) -> Iterator[Path]:
    with TemporaryDirectory() as scratch:
        store.write(folder := Path(scratch, "trial"), result.summary.to_json(), result.files)
        yield folder


def _measure(contest: Contest) -> str:
    if not (target := contest.target):
        return "the number of alarms"
    return f"the {'share of wrong classes' if target.levels else 'typical error'} of {target.name}"


def _figure(contest: Contest, value: float) -> str:
    if not (target := contest.target):
        return f"{value:,.0f}"
    return f"{value:.1%}" if target.levels else amount(value, target.unit)
