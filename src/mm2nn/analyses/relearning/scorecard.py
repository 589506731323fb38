"""Every task's score after every experience, and the harm that the last one did."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mm2nn.core.columns import Indices, Numbers
from mm2nn.core.predictor import Predictor
from mm2nn.learning.confusion import Confusion
from mm2nn.pipeline.experience import Experience
from mm2nn.pipeline.intervals import LEVEL, Interval
from mm2nn.pipeline.memory import Memory


@dataclass(frozen=True, eq=False)
class Marks:
    """Of the held-out rows of one task that got a prediction. A level stands as its place."""

    measured: Numbers
    predicted: Numbers
    units: Indices
    levels: int
    spread: float

    @property
    def confusion(self) -> Confusion:
        return Confusion.of(self.measured.astype(np.intp), self.predicted.astype(np.intp), self.levels)

    @property
    def rmse(self) -> float:
        return float(np.sqrt(np.mean((self.measured - self.predicted) ** 2)))

    @property
    def score(self) -> float:
        return self.confusion.macro_f1 if self.levels else 1 - (self.rmse / self.spread) ** 2


@dataclass(frozen=True)
class Harm:
    task: str
    was: float
    now: float


@dataclass(frozen=True, eq=False)
class Scorecard:
    marks: Mapping[int, list[Marks | None]]  # by version, the oldest first; then by task
    margin: float
    harms: list[Harm]
    promised: float  # the first build's validation, as a score

    @property
    def version(self) -> int:
        return list(self.marks)[-1]

    @property
    def latest(self) -> list[Marks | None]:
        return self.marks[self.version]

    @property
    def pooled(self) -> Marks:
        tasks = [one for one in self.latest if one]
        measured, predicted = (
            np.concatenate([getattr(one, key) for one in tasks]) for key in ("measured", "predicted")
        )
        units = np.concatenate([one.units * len(tasks) + place for place, one in enumerate(tasks)])
        return Marks(measured, predicted, units, tasks[0].levels, float(measured.std()) or 1.0)

    @property
    def table(self) -> list[dict[str, Any]]:
        return [
            {
                "version": version,
                "scores": [one and one.score for one in row],
                "errors": [one.rmse if one and not one.levels else None for one in row],
            }
            for version, row in self.marks.items()
        ]

    def interval(self, first_error: float) -> Interval:
        """Wide enough for each task. The first build trained on its rows, so their errors count as its validation's."""
        pooled = self.pooled
        interval, factors = Interval.calibrate(pooled.measured, pooled.predicted, pooled.units), [1.0]
        for place, one in enumerate(self.latest):
            if one and min(interval.half_widths) > 0:
                sizes = np.abs(one.measured - one.predicted) / np.interp(
                    one.predicted, interval.ends, interval.half_widths
                )
                kindness = max(first_error / one.rmse, 1) if place == 0 and one.rmse else 1
                factors.append(kindness * float(np.quantile(sizes, LEVEL, method="higher")))
        low, high = interval.half_widths
        return replace(interval, half_widths=(max(factors) * low, max(factors) * high))


def scorecard(memories: Mapping[int, Memory | None], margin: float) -> Scorecard:
    """The memories run from the first build to the new version, each with one more task. A deleted one is None."""
    *_, last = memories.values()
    assert last
    tasks, levels = last.experiences, last.task.metric.levels
    spreads = [one.spread or max(other.spread for other in tasks) for one in tasks]
    marks = dict[int, list[Marks | None]]()
    for version, memory in memories.items():
        predictor, pairs = memory.fitted.predictor if memory else None, zip(tasks, spreads, strict=True)
        marks[version] = [_marks(predictor, *pair, levels) if predictor else None for pair in pairs]
    promised = last.promised if levels else 1 - (last.promised / spreads[0]) ** 2

    harms, (*earlier, latest) = [], marks.values()
    for place, task in enumerate(tasks):
        # An earlier task is held to its best since it was learned, so that small losses can't add up.
        since = (row[place] for row in earlier[min(place, len(earlier) - 1) :])
        best, now = max((one.score for one in since if one), default=None), latest[place]
        if best is not None and now and now.score < (was := min(best, promised) if place == 0 else best) - margin:
            harms.append(Harm(task.name, was, now.score))
    return Scorecard(marks, margin, harms, promised)


def _marks(predictor: Predictor, task: Experience, spread: float, levels: tuple[str, ...]) -> Marks | None:
    """None where most rows get no prediction."""
    metric = predictor.metric
    measured, predicted = task.held[metric.name], predictor.evaluate(task.held)[metric.predicted]
    got = predicted.notna().to_numpy()
    if not got.any() or got.mean() < 0.5:
        return None
    pair = (
        np.asarray(pd.Index(levels).get_indexer(pd.Index(values[got].astype(object))) if levels else values[got], float)
        for values in (measured, predicted)
    )
    return Marks(next(pair), next(pair), task.held_units[got], len(levels), spread)
