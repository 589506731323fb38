"""Every task's score after every experience, and whether the last version should be the current one."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from mm2nn.ir.columns import Indices, Mask, Numbers
from mm2nn.learning.confusion import Confusion
from mm2nn.learning.domain import Domain
from mm2nn.learning.preparation import CategoryInput
from mm2nn.pipeline.continual.checkpoint import Checkpoint
from mm2nn.pipeline.continual.experience import Experience
from mm2nn.pipeline.grades import LEAST_SKILL, grade_of
from mm2nn.pipeline.intervals import Errors, Interval
from mm2nn.pipeline.validation import MUCH_WORSE
from mm2nn.relearning.slips import Doubts
from mm2nn.relearning.trial import AS_GUESSED, UNFIT, Contest
from mm2nn.results.summary import Harm, Target, VersionScores


@dataclass(frozen=True, eq=False)
class TaskPredictions:
    """The held-out rows of one task that got a prediction. A level stands as its place."""

    rows: Indices
    measured: Numbers
    predicted: Numbers
    groups: Indices
    levels: int
    spread: float

    @property
    def confusion(self) -> Confusion:
        return Confusion.of(self.measured.astype(np.intp), self.predicted.astype(np.intp), self.levels)

    @property
    def errors(self) -> Errors:
        return Errors(self.measured, self.predicted, self.groups)

    @property
    def rmse(self) -> float:
        return float(np.sqrt(np.mean((self.measured - self.predicted) ** 2)))

    @property
    def score(self) -> float:
        return self.confusion.macro_f1 if self.levels else 1 - (self.rmse / self.spread) ** 2

    def score_beside(self, other: "TaskPredictions") -> float:
        """On the rows that both predicted, since a version that declined the hard ones would seem the better."""
        both = np.isin(self.rows, other.rows)
        return replace(self, measured=self.measured[both], predicted=self.predicted[both]).score


@dataclass(frozen=True, eq=False)
class Scorecard:
    """The accuracy matrix of continual learning, each version on each task, with the test for forgetting."""

    predictions: Mapping[int, list[TaskPredictions | None]]  # by version, the oldest first; then by task
    margin: float
    promised: float  # the first build's validation, as a score
    names: tuple[str, ...]  # of the tasks
    news: tuple[str, ...]  # the classes, levels and gaps that only the last version knows
    contest: Contest  # with its parent, on the new task
    was_poor: bool = False  # the grade of its parent
    doubts: Doubts = field(default_factory=Doubts)

    @property
    def harms(self) -> list[Harm]:
        """An earlier task is held to its best since it was learned, so that small losses can't add up."""
        harms, (*earlier, latest) = [], self.predictions.values()
        for place, (name, now) in enumerate(zip(self.names, latest, strict=True)):
            since = (row[place] for row in earlier[min(place, len(earlier) - 1) :])
            best = max(filter(None, since), key=lambda one: one.score, default=None)
            if now and best and (score := now.score_beside(best)) < (was := self._asked(place, best)) - self.margin:
                harms.append(Harm(name, was, score))
        return harms

    @property
    def is_better(self) -> bool:
        """Than its parent on the new task, beyond chance."""
        return self.contest.gains() and not self.contest.loses()

    @property
    def rises(self) -> list[Harm]:
        """In typical errors, since near an R² of 1 those can multiply within the margin."""
        *_, parent, latest = self.predictions.values()
        rises = []
        for place, (name, was, now) in enumerate(zip(self.names, parent, latest, strict=True)):
            if was and now and not now.levels:
                before, after = (
                    was.spread * (1 - one) ** 0.5 for one in (self._asked(place, was), now.score_beside(was))
                )
                rises += [Harm(name, before, after)] * (after > MUCH_WORSE * before)
        return rises

    @property
    def is_guessing(self) -> bool:
        """Whether the new task's numbers make no sense to it, as after a bad join, though the first task's did."""
        first, now = self.latest[0], self.latest[-1]
        if not first or not now or now.levels:
            return False
        lost = (now.rmse / max(now.spread, first.spread)) ** 2
        return lost >= AS_GUESSED**2 and lost > max(UNFIT**2 * (1 - self.promised), 1 - self.promised + self.margin)

    @property
    def skills(self) -> list[float]:
        """On each task that it predicts. A task with one class has no skill to measure, so its F1 stands in."""
        return [
            one.confusion.skill if one.levels and one.confusion.support.max() < len(one.measured) else one.score
            for one in filter(None, self.latest)
        ]

    @property
    def is_poor(self) -> bool:
        """On the new task: with no skill, or poor where its parent was not. The margin rules the earlier ones."""
        return (skill := self.skills[-1]) < LEAST_SKILL or (grade_of(skill)[0] == "poor" and not self.was_poor)

    @property
    def is_inaccurate(self) -> bool:
        return bool(self.harms) or self.is_guessing or (self.is_better and self.is_poor)

    @property
    def is_spoiled(self) -> bool:
        return bool(self.doubts.slips) or self.is_inaccurate

    @property
    def is_accepted(self) -> bool:
        return self.is_better and not self.is_spoiled

    @property
    def fewest_tested(self) -> int:
        """The runs, groups or rows behind the thinnest figure: that of the new task, or of a class in all tasks."""
        pooled, new = self.pooled, self.latest[-1]
        of_classes = pd.Series(pooled.groups).groupby(pooled.measured).nunique().tolist() if pooled.levels else []
        return min([len(np.unique(new.groups)) if new else 0, *of_classes])

    @property
    def version(self) -> int:
        return list(self.predictions)[-1]

    @property
    def measure(self) -> str:
        return "mean F1" if self.pooled.levels else "R²"

    @property
    def latest(self) -> list[TaskPredictions | None]:
        return self.predictions[self.version]

    @property
    def pooled(self) -> TaskPredictions:
        tasks = [one for one in self.latest if one]
        measured = np.concatenate([one.measured for one in tasks])
        predicted = np.concatenate([one.predicted for one in tasks])
        groups = np.concatenate([one.groups * len(tasks) + place for place, one in enumerate(tasks)])
        return TaskPredictions(
            np.arange(len(groups)), measured, predicted, groups, tasks[0].levels, float(measured.std()) or 1.0
        )

    @property
    def table(self) -> list[VersionScores]:
        return [
            VersionScores(
                version=version,
                scores=[one.score if one else None for one in row],
                errors=[one.rmse if one and not one.levels else None for one in row],
            )
            for version, row in self.predictions.items()
        ]

    def interval(self, first_error: float, domain: Domain) -> Interval:
        """Wide enough for each task. The first build trained on its rows, so their errors count as its validation's."""
        interval, factors = Interval.calibrate(self.pooled.errors, domain), [1.0]
        for place, one in enumerate(self.latest):
            if one:
                kindness = max(first_error / one.rmse, 1) if place == 0 and one.rmse else 1
                errors = replace(one.errors, measured=one.predicted + kindness * one.errors.residuals)
                factors.append(interval.shortfall(errors))
        return interval.widened(max(factors))

    def _asked(self, place: int, earlier: TaskPredictions) -> float:
        """The first build trained on the rows of its task, so no more is asked there than its validation gave."""
        return min(earlier.score, self.promised) if place == 0 else earlier.score


def score_versions(
    checkpoints: Mapping[int, Checkpoint | None], margin: float, flagged: Mask | None = None, *, was_poor: bool = False
) -> Scorecard:
    """Scores each version on each task. The checkpoints run from the first build on; a deleted one is None.

    `flagged` has the last task's held-out rows, and a column each for the last two versions.
    """
    *_, parent, last = checkpoints.values()
    assert parent and last
    tasks, levels = last.experiences, last.task.metric.levels
    spreads = [one.spread or max(other.spread for other in tasks) for one in tasks]
    predictions = dict[int, list[TaskPredictions | None]]()
    for version, checkpoint in checkpoints.items():
        pairs = zip(tasks, spreads, strict=True)
        predictions[version] = [_predict_task(checkpoint, *pair, levels) if checkpoint else None for pair in pairs]
    promised = last.promised if levels else 1 - (last.promised / spreads[0]) ** 2
    names, news = tuple(task.name for task in tasks), tuple(_find_new_levels(parent, last))
    return Scorecard(predictions, margin, promised, names, news, _contest(parent, last, flagged), was_poor)


def _contest(parent: Checkpoint, last: Checkpoint, flagged: Mask | None) -> Contest:
    metric, task = last.task.metric, last.experiences[-1]
    said = pd.concat([one.predict(task.held) for one in (parent, last)], axis=1)
    target = Target(metric.name, metric.unit, parent.task.metric.levels, None if metric.levels else parent.promised)
    return Contest.of(target, task.held[metric.name], said, task.held_groups, parent.kept_rows.table, flagged)


def _find_new_levels(before: Checkpoint, after: Checkpoint) -> Iterator[str]:
    """A wider range is not among them: rows outside the range had a prediction before, and the scores judge it."""
    yield from (f"the class {one}" for one in after.task.metric.levels if one not in before.task.metric.levels)
    for name, now in after.preparation.inputs.items():
        was = before.preparation.inputs[name]
        if isinstance(now, CategoryInput) and isinstance(was, CategoryInput):
            yield from (f"{name} {level}" for level in now.levels if level not in was.levels)
        if now.gaps and not was.gaps:
            yield f"gaps in {name}"


def _predict_task(
    checkpoint: Checkpoint, task: Experience, spread: float, levels: tuple[str, ...]
) -> TaskPredictions | None:
    """None where most rows get no prediction."""
    measured, predicted = task.held[checkpoint.task.metric.name], checkpoint.predict(task.held)
    got = predicted.notna().to_numpy()
    if not got.any() or got.mean() < 0.5:
        return None
    pair = (
        np.asarray(pd.Index(levels).get_indexer(pd.Index(values[got].astype(object))) if levels else values[got], float)
        for values in (measured, predicted)
    )
    return TaskPredictions(np.flatnonzero(got), next(pair), next(pair), task.held_groups[got], len(levels), spread)
