"""Files to runs, and runs to labelled windows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from os.path import commonpath
from pathlib import Path

import numpy as np
import pandas as pd

from mm2nn.analyses.classify.job import HELD, ClassifyJob
from mm2nn.analyses.classify.learners import Windows
from mm2nn.analyses.classify.runtime.model import WindowClassifier
from mm2nn.common.errors import InputError
from mm2nn.common.text import amount
from mm2nn.data import Dataset, Query, load_if_any
from mm2nn.data.files import natural_key
from mm2nn.data.intake import GROUP, Intake
from mm2nn.data.joins.join import sources_of
from mm2nn.data.joins.keys import link_groups
from mm2nn.ir.columns import Array, Numbers, level_key
from mm2nn.pipeline.problem import MOST_CLASSES
from mm2nn.scoring.input_spec import InputSpec
from mm2nn.signals.resampling import oldest_first, split_recording
from mm2nn.signals.windows import COARSE, SAME_RATE, SLOW, Windowing, rate_of

MOST_VALUES = 1_000_000_000
FEWEST_FILES = 3  # with fewer, the runs within a file are validated apart


@dataclass(frozen=True, eq=False)
class LabelledRun:
    """A stretch of one file, with one class and one batch."""

    file: str
    start: str
    level: str
    held: str
    batch: str
    group: str
    seconds: Numbers
    values: Array


@dataclass(frozen=True, eq=False)
class WindowSet:
    """The labelled windows of a job, and the runs that they came from."""

    windows: Windows
    runs: pd.DataFrame  # by the windows' run number: `file`, `start` and `held`
    setup: WindowClassifier  # with the levels of these windows
    intake: Intake


def load_windows(job: ClassifyJob) -> WindowSet:
    """Reads the job's files, and cuts each run into windows."""
    recipe, windowing = InputSpec.of(job.queries[0], [*job.channels, job.metric]), Windowing(job.window, job.hop, 0.0)
    return _gathered(job.queries, WindowClassifier(recipe, job.metric, (), job.channels, windowing))


def load_new_windows(setup: WindowClassifier, data: Path | str | Query) -> WindowSet:
    """New labelled files, cut as those of a result were. New classes come after its own."""
    query = data if isinstance(data, Query) else setup.recipe.query(str(data))
    return _gathered([replace(query, only=(path,)) for path in sources_of(query)[0].paths], setup)


def _gathered(queries: Sequence[Query], setup: WindowClassifier) -> WindowSet:
    runs, parts, left_out, notes = list[LabelledRun](), list[Intake](), Counter[str](), list[str]()
    for dataset in filter(None, map(load_if_any, queries)):
        if not parts and not setup.levels:  # reading settles units and the order of dates
            setup = replace(setup, recipe=InputSpec.of(dataset.query, [*setup.channels, setup.metric]))
        parts.append(Intake.of(dataset))
        left_out[f"{setup.metric} is empty"] += int(dataset.table[setup.metric].isna().sum())
        runs += _runs(dataset, setup)
    windowing, rates = setup.windowing, [setup.recipe.rate or rate_of(run.seconds) for run in runs]
    if not windowing.rate:
        long_enough = [rate for run, rate in zip(runs, rates, strict=True) if len(run.values) >= windowing.length]
        windowing = replace(windowing, rate=min(filter(None, long_enough), default=1.0))
    if faster := sum(rate > (1 + SAME_RATE) * windowing.rate for rate in rates):
        notes.append(f"{faster:,} of the {len(runs):,} runs were resampled to {amount(windowing.rate, 'Hz', 4)}.")
    if sum(run.values.size for run in runs) * windowing.length / windowing.hop > MOST_VALUES:
        raise InputError(f"the windows would hold over {MOST_VALUES:,} values; take a longer `hop`, or fewer files")

    cuts = [list(_cut(run, windowing, left_out)) for run in runs]
    if not any(cuts):
        longest = max((len(run.values) for run in runs), default=0)
        raise InputError(
            f"no run with a value of {setup.metric} fills a window of {windowing.length:,} samples; "
            f"the longest has {longest:,}"
        )
    runs, cuts = [run for run, cut in zip(runs, cuts, strict=True) if cut], list(filter(None, cuts))
    spellings = dict[str, str]()
    for level in (*setup.levels, *sorted({run.level for run in runs}, key=natural_key)):
        spellings.setdefault(level_key(level), level)
    if len(spellings) > MOST_CLASSES:
        raise InputError(f"{setup.metric} has {len(spellings):,} classes, and the limit is {MOST_CLASSES}")
    classes = np.array([list(spellings).index(level_key(run.level)) for run in runs])
    numbers, levels = np.repeat(np.arange(len(runs)), list(map(len, cuts))), tuple(spellings.values())
    values = np.stack([window for cut in cuts for window in cut])
    windows = Windows(values, classes[numbers], numbers, _units(runs)[numbers], setup.metric, levels, setup.channels)
    home = commonpath([Path(run.file).absolute().parent for run in runs])
    facts = [(Path(run.file).absolute().relative_to(home).as_posix(), run.start, run.held) for run in runs]
    table, intake = pd.DataFrame(facts, columns=["file", "start", "held"]), Intake.total(parts)
    setup = replace(setup, levels=levels, windowing=windowing)
    return WindowSet(windows, table, setup, intake.without(left_out, *notes))


def _runs(dataset: Dataset, setup: WindowClassifier) -> Iterator[LabelledRun]:
    assert dataset.times
    table, times = dataset.table, dataset.times
    groups = [name for name in table.columns if name.startswith(GROUP)]
    keys = table[[setup.metric, *groups, *[HELD] * (HELD in table)]].assign(**{"the batch": dataset.batches})
    order = np.arange(len(table))[oldest_first(times.seconds)]
    seconds, values = times.seconds[order], table[list(setup.channels)].to_numpy(np.float32)[order]
    for part in split_recording(*(pd.factorize(key)[0][order] for _, key in keys.items()), seconds=seconds):
        own = {str(name): "" if pd.isna(one) else str(one) for name, one in keys.iloc[order[part.start]].items()}
        if own[setup.metric]:
            yield LabelledRun(
                str(dataset.origin["file"].iloc[0]),
                times.written(int(order[part.start])),
                own[setup.metric],
                own.get(HELD, ""),
                level_key(own["the batch"]),
                "\n".join(level_key(own[name]) for name in groups),
                seconds[part],
                values[part],
            )


def _cut(run: LabelledRun, windowing: Windowing, left_out: Counter[str]) -> Iterator[Array]:
    reached = used = 0
    for window in windowing.cut(run.seconds, run.values):
        if window.fault == SLOW and rate_of(run.seconds) < (1 - SAME_RATE) * windowing.rate:
            own, needed = (amount(rate, "Hz", 4) for rate in (rate_of(run.seconds), windowing.rate))
            raise InputError(f"{run.file} is sampled at {own}, and the model needs at least {needed}")
        if window.fault == COARSE:
            raise InputError(f"{run.file}: {COARSE}, as in `rate 2 kHz`")
        if window.values is not None:
            used, reached = used + window.last + 1 - max(window.first, reached), window.last + 1
            yield window.values
    left_out["the sample is in no whole window"] += len(run.values) - used


def _units(runs: Sequence[LabelledRun]) -> Array:
    """Runs stay together if they share a group, and a batch or else a file."""
    wholes = pd.factorize(np.array([run.batch or run.file for run in runs]))[0]
    if wholes.max() + 1 < FEWEST_FILES and not runs[0].batch:
        wholes = np.arange(len(runs))
    return link_groups([wholes, pd.factorize(np.array([run.group for run in runs]))[0]]) if runs[0].group else wholes
