"""A version as a trial sees it: what it predicts, and what it says of some rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mm2nn.data import Dataset, Times
from mm2nn.ir.columns import Indices, Texts, from_series
from mm2nn.ir.predictor import OK, STATUS, Predictor
from mm2nn.results.summary import Summary, Target
from mm2nn.scoring.feeder import Feeder, Line
from mm2nn.scoring.recordings import recordings
from mm2nn.scoring.sampler import Tally
from mm2nn.scoring.watcher import INTERIM, PREDICTION, open_watcher

ROW = "row of the lot"  # no variable of a model can have this name


@dataclass(frozen=True, eq=False)
class Contestant:
    """`tabulate` gives a line for each finding, with its `row`, whether it is an `alarm`, and its predictions."""

    targets: Sequence[Target]
    inputs: Sequence[str]  # none, if it does not say which variables it reads
    tabulate: Callable[[Dataset], pd.DataFrame]
    has_alarms: bool = False  # about the process. Otherwise an alarm is a flag, which doubts the model.
    looks_back: bool = False  # at the rows before, if they have times
    judged_apart_by: Sequence[str] = ()

    @classmethod
    def of_result(cls, folder: Path, summary: Summary) -> "Contestant":
        tabulate, of_table = partial(_tabulate_findings, folder, summary), summary.analysis.reads_table
        inputs = [*summary.training_inputs] * of_table
        return cls(summary.targets, inputs, tabulate, not summary.metric, of_table, summary.judged_apart_by)

    @classmethod
    def of_surrogates(cls, surrogates: Mapping[Target, Predictor]) -> "Contestant":
        inputs = [field.name for one in surrogates.values() for field in one.program.fields]
        return cls(list(surrogates), inputs, partial(_tabulate_predictions, list(surrogates.values())))


def _replay(folder: Path, data: Dataset) -> Iterator[Line]:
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


def _is_alarm(line: Line, summary: Summary) -> bool:
    """Whether a finding says of its rows that they are not normal."""
    if summary.analysis.alarm_columns:
        return True
    return line["kind"] == PREDICTION and INTERIM not in line and line.get(STATUS, OK) != OK


def _labels(labels: "pd.Categorical[Any] | None", rows: Indices) -> Texts | None:
    found = None if labels is None else from_series(pd.Series(labels[rows]))
    return found if isinstance(found, Texts) else None


def _tabulate_findings(folder: Path, summary: Summary, data: Dataset) -> pd.DataFrame:
    names = [f"predicted_{target.name}" for target in summary.targets]
    found = [
        (int(line["time"]), _is_alarm(line, summary), *map(line.get, names))
        for line in _replay(folder, data)
        if summary.analysis.alarm_columns or (line["kind"] == PREDICTION and INTERIM not in line)
    ]
    return pd.DataFrame(found, columns=["row", "alarm", *names]).astype({"row": int, "alarm": bool})


def _tabulate_predictions(predictors: Sequence[Predictor], data: Dataset) -> pd.DataFrame:
    outputs = {one.metric.predicted: one.evaluate(data.table) for one in predictors}
    alarm = np.any([one[STATUS] != OK for one in outputs.values()], axis=0)
    said = {name: one[name].to_numpy() for name, one in outputs.items()}
    return pd.DataFrame({"row": np.arange(len(data.table)), "alarm": alarm, **said})
