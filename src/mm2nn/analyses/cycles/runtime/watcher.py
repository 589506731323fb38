"""Cuts new samples into cycles, assigns each, and warns when a bad cluster's share rises."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import bdtrc

from mm2nn.analyses.cycles.runtime.model import SIZES, UNKNOWN, CycleModel, assign_cycles
from mm2nn.ir.columns import Numbers
from mm2nn.ir.predictor import STATUS
from mm2nn.scoring.curves import Curve, CurveBuffer, by_batch, is_same_batch
from mm2nn.scoring.watcher import (
    PREDICTION,
    Finding,
    SampleBuffer,
    Samples,
)
from mm2nn.signals.curves import duration_of, resample_curve
from mm2nn.signals.resampling import standardise
from mm2nn.signals.segmentation import ON_TIME, SAME_PERIOD, Cuts, CycleSegmenter

SPAN, STRIDE, UNDECIDED = 9.0, 3.0, 3.5  # periods: that are looked at, between two looks, and left to the next
BY_CHANCE = 2  # cycles that like pauses may put on time for a longer period
RECENT = 100  # cycles
CHANCE, LEAST_SHARE = 1e-4, 0.005
ABORTED = "aborted"
OFF_SIZE = [status for pair in SIZES.values() for status in pair]
UNREAD = {"until": -1e300, "period": 0.0}


class CycleWatcher:
    """A watcher that assigns each complete cycle to its nearest cluster. A batch ends where another begins."""

    def __init__(self, model: CycleModel) -> None:
        self.recipe, self._model = model.recipe, model
        self._cutting = replace(model.cutting, known=tuple(cluster.centre for cluster in model.clusters))
        self._watched = {one.name: one.share for one in model.clusters if one.bad} | {UNKNOWN: 0.0}
        self._watched |= dict.fromkeys(OFF_SIZE, model.off_size)
        self._memory: dict[str, Any] = {"recent": [], "warned": [], **UNREAD}
        self._buffer, self._curve = SampleBuffer((model.signal[0], model.guide)), CurveBuffer(model.signal)

    def feed(self, samples: Samples) -> list[Finding]:
        if not self._cutting.batches and len(self._model.signal) == 1:
            return self._take(samples)
        findings = list[Finding]()
        for batch, own in by_batch(samples, self.recipe.batch_by_file):
            if not is_same_batch(batch, self._memory.get("batch", "")):
                findings += self.finish()
                self._memory["batch"] = batch
            findings += self._take(own)
        return findings

    def _take(self, samples: Samples) -> list[Finding]:
        columns = [np.asarray(samples.columns[name]) for name in self._model.signal]
        if len(columns) > 1:
            rows = np.flatnonzero(~np.isnan(shapes := np.column_stack(columns)).any(axis=1))
            timed = ((samples.written(row), shapes[row]) for row in rows.tolist())
            return [one for time, shape in timed for one in self._judge(time, time, shape)]
        if self._cutting.batches == "single":
            return [finding for curve in self._curve.append(samples) for finding in self._whole(curve)]
        self._buffer.append(samples)
        findings, seconds, first = list[Finding](), self._buffer.seconds, 0
        while (end := int(seconds.searchsorted(seconds[first] + SPAN * self._period()))) < len(seconds):
            findings += self._look(first, end, final=False)
            first = max(int(seconds.searchsorted(seconds[first] + STRIDE * self._period())), first + 1)
        self._buffer.discard(first)
        return findings

    def idle(self, seconds: float) -> list[Finding]:
        if self._cutting.batches == "single":  # silence ends only a cycle that would be too long anyway
            longest = max(one.limits["duration"][1] for one in self._model.clusters if "duration" in one.limits)
            return self.finish() if seconds > max(longest, 5) else []
        return self.finish() if seconds > 2 * self._period() else []

    def finish(self) -> list[Finding]:
        count = len(self._buffer.seconds)
        findings = list(self._look(0, count, final=True)) if count else []
        findings += [finding for curve in self._curve.close() for finding in self._whole(curve)]
        self._buffer.discard(count)
        self._memory.update(UNREAD)
        return findings

    def status(self) -> dict[str, str]:
        recent = self._memory["recent"]
        shares = ", ".join(f"{name} {recent.count(name) / len(recent):.0%}" for name in sorted(set(recent)))
        return {"Last cycle": recent[-1], "Recent cycles": shares} if recent else {}

    def get_state(self) -> Any:
        rows, written = self._buffer.get_state()
        samples = list(map(list, zip(*rows, strict=True)))
        return deepcopy(self._memory) | {"samples": samples, "written": written, "curve": self._curve.get_state()}

    def set_state(self, state: Any) -> None:
        self._memory = dict(state)
        self._buffer.set_state(list(zip(*self._memory.pop("samples"), strict=True)), self._memory.pop("written"))
        self._curve.set_state(self._memory.pop("curve", None))

    def _period(self) -> float:
        return float(self._memory["period"] or self._cutting.period or self._cutting.usual_period)

    def _look(self, first: int, end: int, *, final: bool) -> Iterator[Finding]:
        seconds, memory = self._buffer.seconds[first:end], self._memory
        cuts = self._cut(seconds, *self._buffer.values[first:end].T)
        found = zip(cuts.starts, cuts.durations, cuts.shapes, cuts.aborted, cuts.timed, cuts.overdue, strict=True)
        for start, duration, shape, aborted, timed, overdue in found:
            lead = self._cutting.lead * (duration if overdue else cuts.period)
            over = float(start + duration - lead - ON_TIME * cuts.period)
            if start <= memory["until"] and overdue:  # it has been told, and still goes on
                memory["until"] = max(memory["until"], over)
            elif start > memory["until"] and (final or start < seconds[-1] - UNDECIDED * self._period()):
                memory.update(until=over, period=cuts.period)
                rows = first + np.searchsorted(seconds, [start, start + duration]).clip(max=len(seconds) - 1)
                since, until = map(self._buffer.written, rows.tolist())
                yield from self._judge(since, until, None if aborted else shape, duration if timed else np.nan)

    def _cut(self, seconds: Numbers, values: Numbers, guide: Numbers) -> Cuts:
        """A jam, a pause or a slow stroke may pass for another period, so that must put more cycles on time."""
        recording = CycleSegmenter(seconds, values, guide, self._cutting)
        if abs((ratio := recording.period / self._period()) - 1) < SAME_PERIOD:
            return recording.cut()
        as_before = CycleSegmenter(seconds, values, guide, replace(self._cutting, period=self._period())).cut()
        if not 0.5 < ratio < 1.7:
            return as_before
        return max(as_before, recording.cut(), key=lambda cuts: max(cuts.on_time, BY_CHANCE))

    def _whole(self, curve: Curve) -> Iterator[Finding]:
        shape = resample_curve(curve.values, curve.seconds, self._cutting.samples, self._cutting.span)
        shape = None if shape is None else shape[:, 0].astype(float)
        return self._judge(curve.start, curve.end, shape, duration_of(curve.values, curve.seconds))

    def _judge(self, start: str, end: str, shape: Numbers | None, duration: float = np.nan) -> Iterator[Finding]:
        name, distance, status = ABORTED, None, ABORTED
        sizes = {"amplitude": np.nan if shape is None else np.ptp(shape), "duration": duration}
        if shape is not None:
            clusters = self._model.clusters
            found = assign_cycles(clusters, standardise(shape)[None], {k: np.array([v]) for k, v in sizes.items()})
            name = UNKNOWN if found.is_unknown[0] else clusters[found.labels[0]].name
            distance, status = round(float(found.distances[0]), 6), found.statuses[0]
        details = {"batch": self._memory["batch"]} if self._memory.get("batch") else {}
        details |= {"start": start, "end": end, "cluster": name, "distance": distance}
        details |= {key: None if np.isnan(size) else float(f"{size:.6g}") for key, size in sizes.items()}
        message = f"a cycle of {name}" + f", {status}" * (status in OFF_SIZE)
        yield Finding(start, PREDICTION, message, details | {STATUS: status})
        yield from self._warn_of_rises(start, status if status in OFF_SIZE else name)

    def _warn_of_rises(self, start: str, latest: str) -> Iterator[Finding]:
        recent = self._memory["recent"] = [*self._memory["recent"], latest][-RECENT:]
        for watched, usual in self._watched.items():
            count, warned = recent.count(watched), self._memory["warned"]
            allowed = max(1.5 * usual, LEAST_SHARE) if usual < 0.5 else (1 + usual) / 2
            chance = bdtrc(count - 1, len(recent), allowed) if count else 1
            if chance < CHANCE and watched not in warned:
                warned.append(watched)
                message = (
                    f"{watched} has risen to {count} of the last {len(recent)} cycles, from {usual:.1%} in training"
                )
                yield Finding(start, "rising_share", message, {"cluster": watched, "share": count / len(recent)})
            elif chance > 0.1 and watched in warned:
                warned.remove(watched)


def open_watcher(folder: Path) -> CycleWatcher:
    """The watcher of a stored result."""
    return CycleWatcher(CycleModel.read(folder))
