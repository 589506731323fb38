"""Gathers the samples of each batch, warns while it runs, and judges it when it ends."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mm2nn.analyses.batches.runtime.judgement import Judgement, follow_batch, judge_batch
from mm2nn.analyses.batches.runtime.model import INCOMPLETE, TOO_FEW_PEERS, BatchModel
from mm2nn.analyses.batches.runtime.quality import AFTER, QualityPredictor, format_lab_results
from mm2nn.analyses.batches.summary import BatchesSummary
from mm2nn.ir.columns import Column, Indices, Texts, level_key
from mm2nn.ir.predictor import OK, STATUS
from mm2nn.scoring.curves import batch_name
from mm2nn.scoring.watcher import (
    INTERIM,
    PREDICTION,
    Finding,
    Samples,
    to_json,
)
from mm2nn.signals.resampling import split_recording
from mm2nn.signals.runs import WHOLE, Run, plain_label

LOOKS = 5  # in a batch of the usual length, besides those at the end of each phase
MOST_LOOKS = 200
FOLLOWED, LONGEST = 5, 100  # times the usual length
RUNNING, ANOMALOUS, SILENT = "running", "anomalous", "sensor silent"


class Lull(NamedTuple):
    """A time of one phase in which no sample can take a batch out of its band, since no point of that is over."""

    phase: str | None
    since: float
    until: float

    def holds(self, piece: Run) -> bool:
        return bool(((piece.labels == self.phase) & (self.since <= piece.seconds) & (piece.seconds < self.until)).all())


@dataclass
class OpenBatch:
    """A batch that has not ended."""

    name: str
    start: str
    end: str = ""
    span: list[float] = field(default_factory=list)  # the seconds of both
    pieces: list[Run] = field(default_factory=list)
    parameters: dict[str, Any] = field(default_factory=dict)
    samples: int = 0
    waited: int = 0  # samples of other batches since its last
    looks: int = 0
    warned: bool = False


class BatchWatcher:
    """A watcher that keeps the samples of the batches that are still running."""

    def __init__(self, model: BatchModel, quality: QualityPredictor | None = None) -> None:
        self._quality = quality
        self.model, self.recipe = model, replace(model.recipe, in_order=False, across_files=True)
        self._open: dict[str, OpenBatch] = {}
        self._lulls: dict[str, Lull] = {}
        self._last = ""

    def feed(self, samples: Samples) -> list[Finding]:
        assert isinstance(samples.batches, Texts)
        layout, count, findings = self.model.layout, len(samples.seconds), list[Finding]()
        values = np.column_stack([np.asarray(samples.columns[name]) for name in layout.sensors])
        labels = samples.phases.objects() if isinstance(samples.phases, Texts) else np.full(count, WHOLE, object)
        step = max(self.model.usual_samples // LOOKS, 1)
        stints, places = _stints(samples.batches.codes, self.model.patience)
        whole, astray = Run(samples.seconds, values, labels), dict[int, Run | None]()  # by stint
        for part in split_recording(samples.batches.codes, labels):
            first, last = part.start, part.stop
            name = batch_name(samples.batches.spellings[samples.batches.codes[first]], self.recipe.batch_by_file)
            while first < last:
                batch = self._open.setdefault(level_key(name), OpenBatch(name, samples.written(first)))
                others = [one for one in self._open.values() if one is not batch]
                room = [step - batch.samples % step, *(self.model.patience - one.waited for one in others)]
                rows = slice(first, min(last, first + min(room)))
                turned = bool(batch.pieces) and batch.pieces[-1].labels[-1] != labels[first]
                if turned:
                    rows = slice(first, first + 1)
                self._add(batch, self._piece(batch, whole, np.arange(first, rows.stop)), samples, rows)
                if self._is_followed(batch):
                    if (stint := places[first]) not in astray:
                        coming = stints[stint][stints[stint] >= rows.stop]
                        astray[stint] = self._foresee(batch, self._piece(batch, whole, coming))
                    if (run := astray[stint]) and (later := batch.samples - len(run.seconds)) >= 0:
                        judgement = judge_batch(self.model, run, batch.parameters, running=True)
                        findings.append(_warn(batch, samples.written(max(rows.stop - 1 - later, first)), judgement))
                for other in others:
                    other.waited += rows.stop - first
                    if other.waited >= self.model.patience:
                        findings += self._close(other, running=False)
                if (turned or batch.samples % step == 0) and batch.looks < MOST_LOOKS:
                    findings += self._look(batch, turned)
                if batch.samples >= LONGEST * max(self.model.usual_samples, 100):
                    findings += self._close(batch, running=False)
                    astray.pop(places[first], None)
                first = rows.stop
        return findings

    def idle(self, seconds: float) -> list[Finding]:
        """Silence ends only a batch that looks whole."""
        if seconds <= 3 * self.model.longest_pause:
            return []
        whole = [one for one in self._open.values() if not self._judged(one, None).running]
        return [finding for batch in whole for finding in self._close(batch, running=False)]

    def finish(self) -> list[Finding]:
        return [finding for batch in list(self._open.values()) for finding in self._close(batch, running=None)]

    def status(self) -> dict[str, str]:
        running = ", ".join(
            batch.name + (f" in phase {plain_label(phase)}" if (phase := batch.pieces[-1].labels[-1]) else "")
            for batch in self._open.values()
        )
        return {heading: text for heading, text in (("Running", running), ("Last batch", self._last)) if text}

    def get_state(self) -> Any:
        def stored(run: Run) -> list[Any]:
            return [run.seconds.tolist(), to_json(run.values), run.labels.tolist()]

        return {
            "last": self._last,
            "open": [
                vars(one)
                | {"pieces": list(map(stored, one.pieces)), "span": [*one.span], "parameters": {**one.parameters}}
                for one in self._open.values()
            ],
        }

    def set_state(self, state: Any) -> None:
        self._last, self._open, self._lulls = state["last"], {}, {}
        for one in state["open"]:
            pieces = [Run(np.array(s), np.array(v, float), np.array(p, object)) for s, v, p in one["pieces"]]
            self._open[level_key(one["name"])] = OpenBatch(**one | {"pieces": pieces})

    def _piece(self, batch: OpenBatch, whole: Run, rows: Indices) -> Run:
        """These rows, as the next samples of the batch."""
        numbered = (batch.samples + np.arange(len(rows))) / (self.recipe.rate or 1)
        return Run(whole.seconds[rows] if self.recipe.time else numbered, whole.values[rows], whole.labels[rows])

    def _add(self, batch: OpenBatch, piece: Run, samples: Samples, rows: slice) -> None:
        batch.pieces.append(piece)
        batch.samples, batch.waited, batch.span = batch.samples + len(piece.seconds), 0, batch.span or [np.inf, -np.inf]
        first, last = int(piece.seconds.argmin()), int(piece.seconds.argmax())
        if piece.seconds[first] < batch.span[0]:
            batch.start, batch.span[0] = samples.written(rows.start + first), float(piece.seconds[first])
        if piece.seconds[last] > batch.span[1]:
            batch.end, batch.span[1] = samples.written(rows.start + last), float(piece.seconds[last])
        for name in self.model.parameters:
            if batch.parameters.get(name) is None:
                batch.parameters[name] = _first(samples.columns[name], rows)

    def _run(self, batch: OpenBatch) -> Run:
        return Run.of(batch.pieces, self.model.layout.counters)

    def _judged(self, batch: OpenBatch, running: bool | None) -> Judgement:
        return judge_batch(self.model, self._run(batch), batch.parameters, running)

    def _is_followed(self, batch: OpenBatch) -> bool:
        is_placed = not self.model.compare or batch.parameters.get(self.model.compare) is not None
        return is_placed and not batch.warned and batch.samples <= FOLLOWED * self.model.usual_samples

    def _foresee(self, batch: OpenBatch, coming: Run) -> Run | None:
        """Its samples up to the one with which it leaves its band, if its last piece or a coming sample does that.

        So a file takes one pass for each batch, and a live source one for each point of the band.
        """
        band, lull = self.model.running, self._lulls.get(batch.name)
        if not band or (lull and lull.holds(batch.pieces[-1]) and lull.holds(coming)):
            return None
        run, last = (
            Run.of([*batch.pieces, coming], self.model.layout.counters),
            coming if len(coming.seconds) else batch.pieces[-1],
        )
        now = float(last.seconds[-1])
        self._lulls[batch.name] = Lull(last.labels[-1], now, now + band.wait(run, self.model.layout))
        is_astray = follow_batch(self.model, run, batch.parameters) > 1
        return run.until(int(is_astray.argmax()) + 1) if is_astray.any() else None

    def _look(self, batch: OpenBatch, turned: bool) -> Iterator[Finding]:
        """`turned`: a phase has just ended."""
        batch.looks += 1
        if not batch.warned:
            judgement = judge_batch(self.model, self._run(batch), batch.parameters, running=True, on_band=False)
            if judgement.anomalous:
                yield _warn(batch, batch.end, judgement)
        if self._quality and turned and self._quality.just_ended(run := self._run(batch)):
            lab = self._quality.details(run, batch.parameters, running=True)
            message = f"batch {batch.name}, after {lab[AFTER]}: {format_lab_results(self._quality.results, lab)}"
            yield Finding(batch.end, PREDICTION, message, {"batch": batch.name, INTERIM: 1, **lab})

    def _close(self, batch: OpenBatch, running: bool | None) -> Iterator[Finding]:
        del self._open[level_key(batch.name)]
        self._lulls.pop(batch.name, None)
        judgement = self._judged(batch, running)
        status = ANOMALOUS if judgement.anomalous else TOO_FEW_PEERS if judgement.score is None else OK
        status = RUNNING if judgement.running and status == OK else status
        status = INCOMPLETE if judgement.is_fragment and status == OK else status
        status = SILENT if judgement.silent and status == OK else status
        self._last = f"{batch.name}: {status}"
        details = _details(batch, judgement)
        details.update(running=int(judgement.running), start=batch.start, end=batch.end)
        if self._quality:
            details |= self._quality.details(self._run(batch), batch.parameters, judgement.running)
            self._last += f"; {format_lab_results(self._quality.results, details)}"
        yield Finding(batch.end, PREDICTION, f"batch {self._last}", details | {STATUS: status})
        if judgement.anomalous and not judgement.running:
            message = f"batch {batch.name} is anomalous: {judgement.reason}"
            yield Finding(batch.end, "anomalous_batch", message, _details(batch, judgement))


def _stints(codes: Indices, patience: int) -> tuple[list[Indices], Indices]:
    """The rows that each batch has before the others end it; and for each row, its place in that list."""
    order, places = np.argsort(codes, kind="stable"), np.empty(len(codes), np.intp)
    stints = [order[part] for part in split_recording(codes[order], seconds=order.astype(float), gap=patience)]
    for place, rows in enumerate(stints):
        places[rows] = place
    return stints, places


def _warn(batch: OpenBatch, time: str, judgement: Judgement) -> Finding:
    batch.warned = True
    message = f"batch {batch.name} is going astray: {judgement.reason}"
    return Finding(time, "batch_astray", message, _details(batch, judgement))


def _details(batch: OpenBatch, judgement: Judgement) -> dict[str, Any]:
    return {
        "batch": batch.name,
        "cluster": judgement.cluster,
        "anomaly_score": judgement.score and round(judgement.score, 4),
        "anomalous": int(judgement.anomalous),
        "reason": judgement.reason,
    }


def _first(column: Column, rows: slice) -> str | float | None:
    if isinstance(column, Texts):
        return next((column.spellings[code] for code in column.codes[rows].tolist() if code >= 0), None)
    return next(iter(column[rows][np.isfinite(column[rows])].tolist()), None)


def open_watcher(folder: Path) -> BatchWatcher:
    """The watcher of a stored result."""
    model, quality = BatchModel.read(folder), BatchesSummary.read(folder).quality
    return BatchWatcher(model, QualityPredictor(folder, quality, model) if quality else None)
