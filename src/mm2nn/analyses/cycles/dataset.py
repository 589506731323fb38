"""Cuts each file into cycles, a file at a time and side by side."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mm2nn.analyses.cycles.job import CyclesJob
from mm2nn.common.errors import InputError
from mm2nn.common.parallel import parallel_map
from mm2nn.data import Dataset, Query, load_if_any
from mm2nn.data.dataset import MARKED, Loaded
from mm2nn.data.intake import Intake
from mm2nn.ir.columns import Array, Indices, Mask, Numbers, take_rows, to_array
from mm2nn.scoring.curves import batch_name, with_headings
from mm2nn.scoring.recordings import recordings
from mm2nn.scoring.watcher import Samples
from mm2nn.signals.curves import common_span, duration_of, resample_curve
from mm2nn.signals.resampling import FEWEST_SAMPLES, interval, split_recording, standardise
from mm2nn.signals.segmentation import Cuts, Cutting, CycleSegmenter

FEWEST_CYCLES = 6
COMMON = 0.2  # of the cycles
LONG_PAUSE = 4  # periods
SURVEYED, SEARCHED = 200, 5  # batches
IN_A_LOT, SAMPLES_TO_A_CYCLE = 10, 20  # with fewer cycles or shorter ones, a batch is one cycle that swings
PERIODS_SHOWN, POINTS_SHOWN = 24, 2_400
SPREAD_FROM_BYTES = 20_000_000

progress = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class CycleSet:
    """The cycles of a job, with their standardised shapes."""

    table: pd.DataFrame  # a row for each cycle, the aborted ones too
    shapes: Numbers  # standardised, for those that were not aborted
    files: list[dict[str, Any]]
    intake: Intake
    excerpt: tuple[Numbers, Numbers, Numbers] | None  # seconds and values, and the starts among them
    query: Query

    @property
    def file_numbers(self) -> Indices:
        """Of the cycles that have a shape."""
        return pd.factorize(self.table["file"][~self.table["aborted"]])[0]

    @property
    def marks(self) -> Array:
        """Of the cycles that have a shape: the status of the alarm that an engineer has called normal, if any."""
        files = self.table["file"][~self.table["aborted"]].astype(str)
        return np.asarray(files.str.extract(f"^{MARKED} rising_share of (.+?) at ", expand=False).fillna(""), object)

    @property
    def is_marked(self) -> Mask:
        return np.asarray(self.marks != "")

    @property
    def sizes(self) -> dict[str, Numbers]:
        """Of the cycles that have a shape. A duration that was not measured is NaN."""
        whole = self.table[~self.table["aborted"]]
        durations = whole["duration"].where(whole["timed"]) if "timed" in whole else np.full(len(whole), np.nan)
        return {"amplitude": whole["amplitude"].to_numpy(float), "duration": np.asarray(durations, float)}

    @property
    def usual_sizes(self) -> dict[str, Numbers]:
        """That limits are learned from. Overdue strokes set none, unless they are a usual way of working."""
        sizes, whole = self.sizes, self.table[~self.table["aborted"]]
        if "overdue" in whole and whole["overdue"].mean() < COMMON:
            sizes["duration"] = np.where(whole["overdue"].to_numpy(bool) & ~self.is_marked, np.nan, sizes["duration"])
        return sizes


def load_cycles(job: CyclesJob) -> tuple[CycleSet, Cutting]:
    """The cycles of all files, and the period and threshold that cut them."""
    cutting = job.cutting if len(job.signal) > 1 else _cutting_by_batch(job) or _survey(job)
    small = sum(path.stat().st_size for query in job.queries for path in query.only) < SPREAD_FROM_BYTES
    light, parts = replace(job, queries=(), events=None), list[CycleSet]()
    calls = [(_of_file, light, _with_absolute_paths(query), cutting) for query in job.queries]
    for done, part in enumerate(parallel_map(calls, locally=small), start=1):
        if part:
            parts.append(replace(part, excerpt=None) if parts and parts[0].excerpt else part)
        if done % max(len(job.queries) // 10, 1) == 0 and not small:
            progress.info("%s: %d of %d files cut", job.folder, done, len(job.queries))
    if (count := sum(len(part.shapes) for part in parts)) < FEWEST_CYCLES:
        raise InputError(
            f"{job.folder}: {count} whole cycles were found, and clustering needs at least {FEWEST_CYCLES}"
        )
    return CycleSet(
        pd.concat([part.table for part in parts if len(part.table)], ignore_index=True),
        np.concatenate([part.shapes for part in parts]),
        [file for part in parts for file in part.files],
        Intake.total([part.intake for part in parts]),
        next((part.excerpt for part in parts if part.excerpt), None),
        parts[0].query,
    ), cutting


def _with_absolute_paths(query: Query) -> Query:
    """A worker may stand in another folder."""
    if not query.only:
        return query
    joins = tuple(replace(join, path=str(Path(join.path).absolute())) for join in query.joins)
    return replace(query, path=str(Path(query.path).absolute()), only=(query.only[0].absolute(),), joins=joins)


def _batches(dataset: Dataset) -> Iterator[tuple[dict[str, str], Samples]]:
    """Each unbroken recording within one batch, with the column that names the batch."""
    if (batches := dataset.batches) is None:
        yield from (({}, samples) for samples in recordings(dataset))
        return
    for rows in split_recording(batches.codes):
        name = batch_name(str(batches[rows.start]), dataset.query.batch_by_file)
        yield from (({"batch": name}, samples) for samples in recordings(dataset, rows))


def _cutting_by_batch(job: CyclesJob) -> Cutting | None:
    """Each batch is a cycle, unless the statement says how to cut, or the batches are few or hold many cycles each."""
    cutting, query = job.cutting, job.queries[0]
    is_told = cutting.period or cutting.threshold is not None or cutting.start or job.guide != job.signal[0]
    if is_told or not (query.batch is not None or query.batch_by_file):
        return None
    datasets = filter(None, map(load_if_any, job.queries))
    batches = list(islice((samples for dataset in datasets for _, samples in _batches(dataset)), SURVEYED))
    if len(batches) < FEWEST_CYCLES or np.mean([_is_lot(job, samples) for samples in batches[:SEARCHED]]) > 0.5:
        return None
    span = 0 if cutting.stretch else common_span([(_values(job, samples), samples.seconds) for samples in batches])
    return replace(cutting, batches="single", span=span, stretch=not span)


def _is_lot(job: CyclesJob, samples: Samples) -> bool:
    cutting = _segmenter(job, samples, job.cutting).survey()
    if not cutting or cutting.usual_period < SAMPLES_TO_A_CYCLE * interval(samples.seconds):
        return False
    return len(_segmenter(job, samples, cutting).cut().starts) >= IN_A_LOT


def _values(job: CyclesJob, samples: Samples) -> Numbers:
    return np.asarray(samples.columns[job.signal[0]])[:, None]


def _survey(job: CyclesJob) -> Cutting:
    for dataset in filter(None, map(load_if_any, job.queries)):
        for batch, samples in _batches(dataset):
            if cutting := _segmenter(job, samples, job.cutting).survey():
                return replace(cutting, batches="lots") if batch else cutting
    raise InputError(
        f"{job.folder}: no repeating cycle was found in {job.guide}; give its time, as in {{ period 1.5 s }}"
    )


def _segmenter(job: CyclesJob, samples: Samples, cutting: Cutting) -> CycleSegmenter:
    return CycleSegmenter(
        samples.seconds, np.asarray(samples.columns[job.signal[0]]), np.asarray(samples.columns[job.guide]), cutting
    )


def _of_file(job: CyclesJob, query: Query, cutting: Cutting) -> CycleSet | None:
    if (dataset := load_if_any(query)) is None:
        return None
    name = _short_name(query)
    if len(job.signal) > 1:
        return _of_rows(job, name, dataset)
    return (_of_batches if cutting.batches == "single" else _of_recordings)(job, name, dataset, cutting)


def _of_batches(job: CyclesJob, name: str, dataset: Dataset, cutting: Cutting) -> CycleSet:
    """Each batch is a cycle."""
    rows, shapes, sparse = list[dict[str, Any]](), list[Numbers](), 0
    for batch, samples in _batches(dataset):
        values, seconds = _values(job, samples), samples.seconds
        if (shape := resample_curve(values, seconds, cutting.samples, cutting.span)) is None:
            sparse += len(seconds)
            continue
        context = {f"context {k}": to_array(take_rows(samples.columns[k], np.zeros(1, int)))[0] for k in job.contexts}
        ends = {"start": samples.written(0), "end": samples.written(len(seconds) - 1), "second": seconds[0]}
        rows.append({**batch, **ends, **context, "duration": duration_of(values, seconds)})
        shapes.append(shape[:, 0])
    found = np.array(shapes, float).reshape(-1, cutting.samples)
    table = _table(name, found, aborted=False, timed=True).join(pd.DataFrame(rows))
    intake = Intake.of(dataset).without({"its cycle has too few samples": sparse})
    return CycleSet(table, standardise(found).astype(np.float32), [], intake, None, dataset.query)


def _of_rows(job: CyclesJob, name: str, dataset: Dataset) -> CycleSet:
    """Each row is a cycle."""
    shapes, times = dataset.table[list(job.signal)].to_numpy(), dataset.times
    whole = np.flatnonzero(~np.isnan(shapes).any(axis=1))
    intake = Intake.of(dataset).without({"the cycle has an empty sample": len(shapes) - len(whole)})
    starts = [times.written(row) for row in whole.tolist()] if times else dataset.origin["row"].to_numpy()[whole]
    seconds = times.seconds[whole] if times else np.nan
    table = _table(name, shapes[whole], start=starts, end=starts, second=seconds, aborted=False)
    if dataset.batches is not None:
        table["batch"] = [batch_name(str(one), dataset.query.batch_by_file) for one in dataset.batches[whole]]
    table = table.join(dataset.table[list(job.contexts)].iloc[whole].reset_index(drop=True).add_prefix("context "))
    return CycleSet(table, standardise(shapes[whole]).astype(np.float32), [], intake, None, with_headings(dataset))


def _cut(job: CyclesJob, samples: Samples, cutting: Cutting) -> Cuts:
    """A long stretch with no cycles is cut again by its own levels, as scoring would: its cycles may just be weaker."""
    cuts, seconds = _segmenter(job, samples, cutting).cut(), samples.seconds
    parts, again = [cuts], replace(cutting, period=cuts.period)
    for since, until in zip([seconds[0], *cuts.starts + cuts.durations], [*cuts.starts, seconds[-1]], strict=True):
        rows = np.arange(*seconds.searchsorted([since, until]))
        if until - since > LONG_PAUSE * cuts.period and FEWEST_SAMPLES < len(rows) < len(seconds) - 1:
            found = _segmenter(job, samples.only(rows), again).cut()
            parts += [found] * (len(found.starts) >= LONG_PAUSE - 1)
    order = np.argsort(np.concatenate([part.starts for part in parts]))
    names = "starts", "durations", "shapes", "aborted", "timed", "overdue"
    joined: dict[str, Any] = {name: np.concatenate([getattr(part, name) for part in parts])[order] for name in names}
    return replace(cuts, **joined)


def _of_recordings(job: CyclesJob, name: str, dataset: Dataset, cutting: Cutting) -> CycleSet:
    tables, kept, facts, excerpt = [], [], list[dict[str, Any]](), None
    for batch, samples in _batches(dataset):
        cuts, seconds = _cut(job, samples, cutting), samples.seconds
        first, last = np.searchsorted(seconds, [cuts.starts, cuts.starts + cuts.durations]).clip(max=len(seconds) - 1)
        ends = {"start": list(map(samples.written, first.tolist())), "end": list(map(samples.written, last.tolist()))}
        context = {f"context {name}": to_array(take_rows(samples.columns[name], first)) for name in job.contexts}
        timing = {"duration": cuts.durations, "second": cuts.starts, "aborted": cuts.aborted, "timed": cuts.timed}
        tables.append(_table(name, cuts.shapes, **batch, **ends, **timing, overdue=cuts.overdue, **context))
        kept.append(standardise(cuts.shapes[~cuts.aborted]).astype(np.float32))
        found = {"cycles": len(kept[-1]), "aborted": int(cuts.aborted.sum()), "erratic stretches": cuts.erratic}
        threshold = None if np.isnan(cuts.threshold) else cuts.threshold
        facts.append({"file": name, **batch, "period [s]": cuts.period, "threshold": threshold, **found})
        if excerpt is None and len(first):
            since, until = cuts.starts[0] - 2 * cuts.period, cuts.starts[0] + PERIODS_SHOWN * cuts.period
            shown = np.flatnonzero((since < seconds) & (seconds < until))
            shown = shown[:: len(shown) // POINTS_SHOWN + 1]
            values = np.asarray(samples.columns[job.signal[0]])
            excerpt = seconds[shown], values[shown], cuts.starts[cuts.starts < until]
    return CycleSet(pd.concat(tables), np.concatenate(kept), facts, Intake.of(dataset), excerpt, dataset.query)


def _short_name(query: Query) -> str:
    """From the first part of the path that has a wildcard."""
    if isinstance(query.path, Loaded):
        return str(query.path)
    pattern = Path(query.path).parts
    fixed = next((place for place, part in enumerate(pattern) if set(part) & set("*?{")), len(pattern) - 1)
    return Path(*query.only[0].parts[fixed:]).as_posix() if query.only else ""


def _table(file: str, shapes: Numbers, **columns: Any) -> pd.DataFrame:
    return pd.DataFrame({"file": [file] * len(shapes), **columns, "amplitude": np.ptp(shapes, axis=1)})
