"""Files to runs, and runs to labelled windows: several to a run, or one that is its whole curve."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby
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
from mm2nn.data.frames import path_of
from mm2nn.data.intake import GROUP, Intake
from mm2nn.data.joins.join import sources_of
from mm2nn.data.joins.keys import link_groups
from mm2nn.ir.columns import Array, Indices, Mask, Numbers, level_key
from mm2nn.pipeline.problem import MOST_CLASSES
from mm2nn.scoring.curves import batch_name, with_headings
from mm2nn.scoring.input_spec import InputSpec
from mm2nn.signals.curves import NEARLY_ALL, common_span, duration_of, side_by_side, vibrates
from mm2nn.signals.resampling import oldest_first, split_recording
from mm2nn.signals.windows import COARSE, SAME_RATE, SLOW, Windowing, rate_of

MOST_VALUES = 1_000_000_000
FEWEST_WINDOWS = 12
SHORTEST, LONGEST, SURVEYED = 16, 2**14, 200  # samples that a curve is brought to; curves that show their kind
FEWEST_FILES = 3  # with fewer, the runs within a file are validated apart


@dataclass(frozen=True, eq=False)
class LabelledRun:
    """A stretch of one file, with one class and one batch."""

    file: str
    start: str
    level: str  # empty where the metric is
    held: str
    batch: str
    group: str
    seconds: Numbers
    values: Array
    voter: int = 0  # the place of its batch in the vote on what a batch is


@dataclass(frozen=True, eq=False)
class WindowSet:
    """The labelled windows of a job, and the runs that they came from."""

    windows: Windows
    runs: pd.DataFrame  # by the windows' run number: `file`, `batch`, `start` and `held`
    setup: WindowClassifier  # with the levels of these windows
    intake: Intake
    votes: Mask  # by batch, where it may be a curve: whether it is rather a recording, to be cut into windows
    voters: Indices  # by window, the place of its batch among those

    def is_outvoted(self, tested: Indices) -> bool:
        """Whether the batches would be taken the other way, were it not for those of these windows."""
        return bool(len(self.votes)) and _are_curves(np.delete(self.votes, self.voters[tested])) != self.setup.whole


def load_windows(job: ClassifyJob, *, whole: bool | None = None) -> WindowSet:
    """Reads the job's files, and cuts each run into windows. `whole` overrules the vote on what a batch is."""
    query, windowing = job.queries[0], Windowing(job.window, job.hop, 0.0)
    by_batch = query.batch is not None or query.batch_by_file or bool(query.batch_seconds)
    setup = WindowClassifier(InputSpec(query.variables), job.metric, (), job.channels, windowing)
    setup = replace(setup, by_batch=by_batch, whole=job.takes_curves, columns=job.columns)
    return _load(job.queries, setup, whole)


def load_new_windows(setup: WindowClassifier, data: Path | str | Query) -> WindowSet:
    """New labelled files, cut as those of a result were. New classes come after its own."""
    query = data if isinstance(data, Query) else setup.recipe.query(path_of(data))
    return _load([replace(query, only=(path,)) for path in sources_of(query)[0].paths], setup)


def load_kept_windows(setup: WindowClassifier, queries: Sequence[Query]) -> Windows:
    """Likewise, of the files that another result has kept."""
    return _load(queries, setup).windows


def as_in_fold(setup: WindowClassifier, windows: Windows, training: Indices) -> tuple[WindowClassifier, Windows]:
    """Whole curves are brought to the length and span that suit the training ones alone."""
    if windows.curves is None:
        return setup, windows
    own = _fit_to_curves(setup, windows.curves[training].tolist())
    if (own.windowing, own.span) != (setup.windowing, setup.span):
        windows = replace(windows, values=np.array([own.resampled(*curve) for curve in windows.curves]))
    return own, windows


def _load(queries: Sequence[Query], setup: WindowClassifier, whole: bool | None = None) -> WindowSet:
    runs, parts, left_out, notes = list[LabelledRun](), list[Intake](), Counter[str](), list[str]()
    for dataset in filter(None, map(load_if_any, queries)):
        if not parts and not setup.levels:  # reading settles units and the order of dates
            query = with_headings(dataset) if setup.columns else dataset.query
            setup = replace(setup, recipe=InputSpec.of(query, [*setup.variables, setup.metric]))
        parts.append(Intake.of(dataset))
        runs += _runs(dataset, setup)
    votes = np.zeros(0, bool)
    if setup.whole and not setup.columns:
        grouped = groupby(runs, lambda run: (run.file, level_key(run.batch)))
        batches = [[replace(run, voter=place) for run in own] for place, (_, own) in enumerate(grouped)]
        votes = votes if setup.levels else _votes(batches, setup.windowing.length)
        setup = replace(setup, whole=_are_curves(votes) if whole is None else whole)
        runs = [_join_runs(own, setup.metric) for own in batches] if setup.whole else list(chain(*batches))
    left_out[f"{setup.metric} is empty"] = sum(len(run.seconds) for run in runs if not run.level)
    runs = [run for run in runs if run.level]
    setup = setup if setup.levels else _fit_windowing(runs, setup)
    windowing = setup.windowing
    if setup.whole:
        size = len(runs) * windowing.length * len(setup.channels)
    else:
        size = sum(run.values.size for run in runs) * windowing.length // windowing.hop
        rates = (setup.recipe.rate or rate_of(run.seconds) for run in runs)
        if faster := sum(rate > (1 + SAME_RATE) * windowing.rate for rate in rates):
            notes.append(f"{faster:,} of the {len(runs):,} runs were resampled to {amount(windowing.rate, 'Hz', 4)}.")
    if size > MOST_VALUES:
        raise InputError(f"the windows would hold over {MOST_VALUES:,} values; take a longer `hop`, or fewer files")

    cuts = [list(_whole(run, setup, left_out) if setup.whole else _cut(run, windowing, left_out)) for run in runs]
    if not any(cuts):
        longest = max((len(run.values) for run in runs), default=0)
        lack = "is a whole curve" if setup.whole else f"fills a window of {windowing.length:,} samples"
        raise InputError(f"no run with a value of {setup.metric} {lack}; the longest has {longest:,}")
    runs, cuts = [run for run, cut in zip(runs, cuts, strict=True) if cut], list(filter(None, cuts))
    spellings = dict[str, str]()
    for level in (*setup.levels, *sorted({run.level for run in runs}, key=natural_key)):
        spellings.setdefault(level_key(level), level)
    if len(spellings) > MOST_CLASSES:
        raise InputError(f"{setup.metric} has {len(spellings):,} classes, and the limit is {MOST_CLASSES}")
    classes = np.array([list(spellings).index(level_key(run.level)) for run in runs])
    numbers, levels = np.repeat(np.arange(len(runs)), list(map(len, cuts))), tuple(spellings.values())
    values = np.stack([window for cut in cuts for window in cut])
    groups = _groups(runs, by_file=queries[0].group_by_file)
    windows = Windows(values, classes[numbers], numbers, groups[numbers], setup.metric, levels, setup.channels)
    if setup.whole:
        curves = np.fromiter(((run.values, _clock(run, setup)) for run in runs), object)
        windows = replace(windows, durations=np.array([duration_of(*curve) for curve in curves]), curves=curves)
    home = commonpath([Path(file).absolute().parent for file in {run.file for run in runs}])
    files = {file: Path(file).absolute().relative_to(home).as_posix() for file in {run.file for run in runs}}
    facts = [(files[run.file], batch_name(run.batch, setup.recipe.batch_by_file), run.start, run.held) for run in runs]
    table, intake = pd.DataFrame(facts, columns=["file", "batch", "start", "held"]), Intake.total(parts)
    voters = np.array([run.voter for run in runs])[numbers]
    return WindowSet(windows, table, replace(setup, levels=levels), intake.without(left_out, *notes), votes, voters)


def _runs(dataset: Dataset, setup: WindowClassifier) -> Iterator[LabelledRun]:
    """Where a row is a curve, each is a run."""
    table, times = dataset.table, dataset.times
    groups = [name for name in table.columns if name.startswith(GROUP)]
    keys = table[[setup.metric, *groups, *[HELD] * (HELD in table)]].assign(**{"the batch": dataset.batches})
    seconds = times.seconds if times else np.arange(len(table), dtype=float)
    order = np.arange(len(table))[oldest_first(seconds)]
    if setup.columns:
        values = side_by_side([table[list(names)].to_numpy(np.float32) for names in setup.columns])
        parts = [(order[[k]], values[row]) for k, row in enumerate(order)]
    else:
        values, codes = table[list(setup.channels)].to_numpy(np.float32), (pd.factorize(k)[0] for _, k in keys.items())
        stretches = split_recording(*(code[order] for code in codes), seconds=seconds[order])
        parts = [(order[part], values[order[part]]) for part in stretches]
    for (rows, own_values), first in zip(parts, keys.iloc[[rows[0] for rows, _ in parts]].to_numpy(), strict=True):
        own = {str(name): "" if pd.isna(one) else str(one) for name, one in zip(keys, first, strict=True)}
        yield LabelledRun(
            str(dataset.origin["file"].iloc[0]),
            times.written(int(rows[0])) if times else str(dataset.origin["row"].iloc[rows[0]]),
            own[setup.metric],
            own.get(HELD, ""),
            own["the batch"],
            "\n".join(level_key(own[name]) for name in groups),
            seconds[rows],
            own_values,
        )


def _votes(batches: Sequence[Sequence[LabelledRun]], window: int) -> Mask:
    """The batches that are better cut into windows: they are long, and vibrate, are few or have no one class."""
    is_long = np.array([sum(len(run.values) for run in own) >= window for own in batches], bool)
    if len(batches) < FEWEST_WINDOWS or any(len({run.level for run in own} - {""}) > 1 for own in batches):
        return is_long
    joined = (np.concatenate([run.values for run in own]) for own in batches)
    return np.array([long and vibrates(values) for long, values in zip(is_long, joined, strict=True)])


def _are_curves(votes: Mask) -> bool:
    return not votes.any() or bool(votes.mean() < 0.5)


def _join_runs(runs: Sequence[LabelledRun], metric: str) -> LabelledRun:
    """A batch as one run. Its class may stand in only some of its rows."""
    labelled = [run for run in runs if run.level] or runs
    if len({level_key(run.level) for run in labelled}) > 1:
        raise InputError(
            f"{metric} changes within the batch {runs[0].batch} of {runs[0].file}, so that is no curve of one class; "
            "state a `window`"
        )
    seconds, values = (np.concatenate([getattr(run, name) for run in runs]) for name in ("seconds", "values"))
    return replace(labelled[0], start=runs[0].start, seconds=seconds, values=values)


def _fit_windowing(runs: Sequence[LabelledRun], setup: WindowClassifier) -> WindowClassifier:
    """Windows get the slowest rate of the runs, and curves a length that suits nearly all."""
    usable = (run for run in runs if setup.whole or len(run.values) >= setup.windowing.length)
    rate = min(filter(None, (setup.recipe.rate or rate_of(run.seconds) for run in usable)), default=1.0)
    setup = replace(setup, windowing=replace(setup.windowing, rate=rate))
    return _fit_to_curves(setup, [(run.values, _clock(run, setup)) for run in runs]) if setup.whole and runs else setup


def _fit_to_curves(setup: WindowClassifier, curves: Sequence[tuple[Array, Numbers | None]]) -> WindowClassifier:
    span = common_span(curves[:: len(curves) // SURVEYED + 1])
    samples = np.quantile([duration_of(values) for values, _ in curves], NEARLY_ALL if span else 0.5, method="higher")
    length, durations = int(np.clip(samples, SHORTEST, LONGEST)), [duration_of(*curve) for curve in curves]
    windowing = replace(setup.windowing, length=length, hop=length)
    return replace(setup, windowing=windowing, span=span, durations=(min(durations), max(durations)))


def _clock(run: LabelledRun, setup: WindowClassifier) -> Numbers | None:
    return None if setup.columns else run.seconds


def _whole(run: LabelledRun, setup: WindowClassifier, left_out: Counter[str]) -> Iterator[Array]:
    if (values := setup.resampled(run.values, _clock(run, setup))) is None:
        left_out["its curve has too few samples"] += len(run.seconds)
    else:
        yield values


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


def _groups(runs: Sequence[LabelledRun], *, by_file: bool) -> Array:
    """Runs stay together if they share a group, and a batch or else a file.

    So do the batches of a file, where each file has one class: whatever marks the file would pass for that class.
    """
    pairs = {(run.file, level_key(run.level)) for run in runs}
    by_file |= len(pairs) == len(dict(pairs)) and min(Counter(level for _, level in pairs).values()) > 1
    wholes = pd.factorize(np.array([run.file if by_file else level_key(run.batch) or run.file for run in runs]))[0]
    if wholes.max() + 1 < FEWEST_FILES and not (runs[0].batch or by_file):
        wholes = np.arange(len(runs))
    return link_groups([wholes, pd.factorize(np.array([run.group for run in runs]))[0]]) if runs[0].group else wholes
