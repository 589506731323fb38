"""Reads the batches of a job one at a time, and keeps their features and resampled curves. Raw samples pass through."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from mm2nn.analyses.batches.job import FILE, BatchesJob
from mm2nn.common.errors import InputError
from mm2nn.data import Dataset, Query, load_if_any
from mm2nn.data.intake import Intake
from mm2nn.data.portions import Portions
from mm2nn.data.times import as_settled
from mm2nn.data.zones import DAY
from mm2nn.ir.columns import Array, Mask, Numbers, level_key
from mm2nn.scoring.curves import batch_name
from mm2nn.signals.features import FeatureLayout, describe_phases, resample_phases
from mm2nn.signals.runs import WHOLE, Run, plain_label

FEWEST_BATCHES, MOST_PHASES = 6, 100
FROZEN_FROM = 10  # samples
POINTS_IN_ALL, FEWEST_POINTS, MOST_POINTS = 120, 8, 100

progress = logging.getLogger(__name__)


@dataclass(eq=False)
class Batch:
    """The raw samples and facts of one batch, while it is being read."""

    name: str
    start: str  # as the source has it
    pieces: list[Run] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)  # the first value of each parameter and metric
    is_marked: bool = False  # as normal


@dataclass(eq=False)
class BatchReader:
    """A batch is over when a file, or a portion of a large one, no longer holds it.

    One that returns after that takes a second pass.
    """

    job: BatchesJob
    query: Query | None = None  # as it was read
    parts: list[Intake] = field(default_factory=list)
    interleaving: int = 0  # the most rows of other batches between two rows of one
    _last_part: dict[str, int] = field(default_factory=dict)

    def batches(self) -> Iterator[tuple[Batch, Run]]:
        """On the first call a scattered batch comes more than once, and is whole the last time."""
        scattered = set[str]()
        yield from self._pass(None, scattered)
        if scattered:
            yield from self._pass(scattered, set())

    def _pass(self, only: set[str] | None, scattered: set[str]) -> Iterator[tuple[Batch, Run]]:
        held, done = dict[str, Batch](), set[str]()
        for number, dataset in enumerate(self._datasets()):
            present = self._add(dataset, held, only)
            scattered |= present & done
            self._last_part |= {key: max(number, self._last_part.get(key, 0)) for key in present}
            for key in [key for key in held if self._last_part[key] < number]:
                done.add(key)
                yield self._whole(held.pop(key))
        for key in list(held):
            yield self._whole(held.pop(key))

    def _whole(self, batch: Batch) -> tuple[Batch, Run]:
        run, batch.pieces = Run.of(batch.pieces, self.job.counters), []
        return batch, run

    def _datasets(self) -> Iterator[Dataset]:
        self.parts = []
        for query in self.job.queries:
            portions = Portions()
            while portions.more:
                if self.query:
                    query = replace(query, reading=as_settled({**query.reading, **self.query.reading}))
                if (dataset := load_if_any(query, portions)) is None:
                    if not portions.taken:
                        break
                    continue
                self.query = self.query or dataset.query
                self.parts.append(Intake.of(dataset))
                yield dataset

    def _add(self, dataset: Dataset, held: dict[str, Batch], only: set[str] | None) -> set[str]:
        assert dataset.batches is not None
        job, query, codes, present = self.job, dataset.query, np.asarray(dataset.batches.codes), set()
        values = dataset.table[list(job.sensors)].to_numpy(float)
        labels = np.full(len(codes), WHOLE, object)
        if dataset.phases is not None:
            labels = np.array([*dataset.phases.categories, None], object)[dataset.phases.codes]
        table, is_marked = dataset.table.assign(**{FILE: dataset.origin["file"]}), dataset.is_marked
        facts = table[job.per_batch].groupby(codes).first().to_dict("index") if job.per_batch else {}
        members = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
        for rows in sorted(filter(len, members), key=lambda rows: rows[0]):
            name = str(dataset.batches[rows[0]])
            key, name = level_key(name), batch_name(name, query.batch_by_file)
            if only is not None and key not in only:
                continue
            present.add(key)
            batch = held.setdefault(key, Batch(name, dataset.times.written(rows[0]) if dataset.times else ""))
            before = sum(len(piece.seconds) for piece in batch.pieces)
            counted = (before + np.arange(len(rows))) / (query.rate or 1)
            seconds = dataset.times.seconds[rows] if dataset.times and query.time else counted
            if before and dataset.times and dataset.times.notation == "times of day":
                seconds = seconds + DAY * round((batch.pieces[-1].seconds[-1] - seconds[0]) / DAY)
            batch.pieces.append(Run(seconds, values[rows], labels[rows]))
            known = {str(name): one for name, one in facts.get(codes[rows[0]], {}).items() if pd.notna(one)}
            batch.facts, batch.is_marked = known | batch.facts, batch.is_marked or bool(is_marked[rows[0]])
            self.interleaving = max(self.interleaving, int(np.diff(rows).max(initial=1)) - 1)
        return present


@dataclass(frozen=True, eq=False)
class BatchSet:
    """In the order in which they were made, where they share a clock; else in that of the files."""

    names: list[str]
    layout: FeatureLayout
    values: Numbers  # batches × `layout.features`
    series: Array  # batches × (phases × points) × sensors
    facts: pd.DataFrame  # batches × (parameters, metrics and `job.compare`), with gaps
    timing: pd.DataFrame  # batches × (start, second, duration, samples, pause, tick)
    samples: Array  # batches × phases
    gaps: Array  # batches × sensors: the number of empty samples
    frozen: Array  # batches × sensors: whether it never changed
    flicker: Numbers  # batches × sensors: see `Run.flicker`
    is_marked: Mask  # as normal
    reader: BatchReader
    intake: Intake

    def runs(self) -> Iterator[tuple[int, Run]]:
        """Reads the files again, for each batch's place and raw samples."""
        places = {name: place for place, name in enumerate(self.names)}
        return ((places[batch.name], run) for batch, run in self.reader.batches())


def load_batches(job: BatchesJob) -> BatchSet:
    """The features and resampled curves of all batches."""
    reader, points = BatchReader(job), 0
    kept: dict[str, dict[str, Any]] = {}
    spellings, places = dict[str, str](), defaultdict[str, list[float]](list)
    for batch, run in reader.batches():
        points = points or int(np.clip(POINTS_IN_ALL // max(len(run.phases), 1), FEWEST_POINTS, MOST_POINTS))
        for phase, rows in run.phases.items():
            spellings.setdefault(phase, plain_label(run.labels[rows[0]]))
            places[phase].append(rows[0] / len(run.seconds))
        if len(spellings) > MOST_PHASES:
            raise InputError(f"{job.folder}: `phase` gives over {MOST_PHASES} phases; it should name a recipe's steps")
        timing = {"start": batch.start, "second": run.seconds[0], "duration": run.lengths.sum()}
        kept[batch.name] = {
            "described": describe_phases(run, job.tsfresh),
            "resampled": resample_phases(run, points),
            "facts": batch.facts,
            "timing": timing | {"samples": len(run.seconds), "pause": run.lengths.max(), "tick": run.lengths[-1]},
            "samples": {phase: len(rows) for phase, rows in run.phases.items()},
            "flicker": run.flicker(),
            "is_marked": batch.is_marked,
            "gaps": np.isnan(run.values).sum(axis=0),
            "frozen": (np.fmin.reduce(run.values) == np.fmax.reduce(run.values)) & (len(run.seconds) >= FROZEN_FROM),
        }
        if len(kept) % 1_000 == 0:
            progress.info("%s: %s batches read", job.folder, f"{len(kept):,}")
    if len(kept) < FEWEST_BATCHES:
        raise InputError(f"{job.folder}: {len(kept)} batches were found; comparing them takes {FEWEST_BATCHES} or more")
    if not spellings:
        raise InputError(f"{job.folder}: `phase` is empty in every row")

    timings = pd.DataFrame([one["timing"] for one in kept.values()], list(kept))
    if timings["second"].max() - timings["second"].min() > timings["duration"].max():
        timings = timings.sort_values("second", kind="stable")
    names, phases = list(timings.index), sorted(spellings, key=lambda phase: np.median(places[phase]))
    facts = pd.DataFrame([kept[name]["facts"] for name in names], columns=job.per_batch)
    if job.queries[0].joins and (lost := [name for name in job.per_batch if facts[name].isna().all()]):
        raise InputError(
            f"{job.folder}: no batch has a value of {lost[0]}; do the keys of the `join` match, such as {names[0]}?"
        )
    numbers = tuple(name for name in job.parameters if name != job.compare and facts[name].dtype.kind == "f")
    layout = FeatureLayout(
        job.sensors, tuple(map(spellings.__getitem__, phases)), numbers, points, job.counters, job.tsfresh
    )
    values = np.empty((len(names), len(layout.features)))
    series = np.empty((len(names), len(phases) * points, len(job.sensors)), np.float32)
    for place, name in enumerate(names):
        values[place] = layout.row(kept[name].pop("described"), kept[name]["facts"])
        series[place] = layout.series(kept[name].pop("resampled"))
    samples = np.array([[kept[name]["samples"].get(phase, 0) for phase in phases] for name in names])
    each = {what: np.array([kept[name][what] for name in names]) for what in ("gaps", "frozen", "flicker", "is_marked")}
    each["is_marked"] &= (~each["is_marked"]).sum() >= FEWEST_BATCHES  # or else they are what is usual
    timings, intake = timings.reset_index(drop=True), Intake.total(reader.parts)
    return BatchSet(names, layout, values, series, facts, timings, samples, **each, reader=reader, intake=intake)
