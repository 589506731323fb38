"""The running logs of a served soft sensor: one for each id, in memory."""

from collections import OrderedDict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from threading import Lock
from typing import Any

import numpy as np
from starlette.exceptions import HTTPException

from mm2nn.common.errors import InputError
from mm2nn.scoring.soft_sensor import LiveSensor, SoftSensor
from mm2nn.service.traffic import Row

MOST_STREAMS = 1_000  # the one that has been silent for longest gives way
REMEMBERED = 5_000  # predictions of each, for feedback


@dataclass(frozen=True)
class Sample:
    """The row of a stream that some feedback is about."""

    seconds: float
    predicted: object
    interval: tuple[Any, ...] = ()


@dataclass(eq=False)
class _Running:
    live: LiveSensor
    samples: deque[Sample] = field(default_factory=lambda: deque(maxlen=REMEMBERED))
    lock: Lock = field(default_factory=Lock)


class Streams:
    """Safe to share between threads. The rows of one request that have no id are a log of their own."""

    def __init__(self, sensor: SoftSensor) -> None:
        self._sensor, self._lock = sensor, Lock()
        self._running = OrderedDict[str, _Running]()

    def predict(
        self, rows: Sequence[Row], ids: Sequence[str | int | None], anew: bool = False
    ) -> list[dict[str, object]]:
        """Rows that can't be read move no stream. With `anew`, their streams start with no history."""
        self._sensor.records.columns(rows)
        self._sensor.seconds_of(rows)
        names, results = [None if id is None else str(id) for id in ids], dict[int, dict[str, object]]()
        for name, group in groupby(sorted(range(len(rows)), key=lambda at: repr(names[at])), names.__getitem__):
            places, running = list(group), _Running(self._sensor.stream()) if name is None else self._open(name, anew)
            with running.lock:
                seconds, outputs = running.live.timed_predictions([rows[place] for place in places])
                predicted = (one[self._sensor.predictor.outputs[0]] for one in outputs)
                intervals = (tuple(map(one.get, self._sensor.predictor.metric.bounds)) for one in outputs)
                running.samples.extend(map(Sample, seconds.tolist(), predicted, intervals))
            results.update(zip(places, outputs, strict=True))
        return [results[place] for place in range(len(rows))]

    def find(self, id: str, time: object, arguments: Row | None) -> Sample:
        """The stream's latest row that is not after the time, or after that of the arguments; else its last row."""
        if not (running := self._running.get(id)):
            raise HTTPException(404, f'no stream "{id}" is running, so nothing was stored')
        with running.lock:
            if time is not None:
                seconds = running.live.seconds_at(time)
            elif arguments is not None and self._sensor.schema.clock:
                seconds = float(self._sensor.seconds_of([arguments])[0])
            else:
                seconds = running.live.stream.latest
            if np.isnan(seconds):
                raise InputError(f'"{id}": `time` is when the sample was taken, as the log writes it')
            earlier = [one for one in running.samples if one.seconds <= seconds and one.predicted is not None]
        if not earlier:
            raise HTTPException(404, f'the stream "{id}" remembers no prediction for that time, so nothing was stored')
        return replace(earlier[-1], seconds=seconds)

    def correct(self, id: str, sample: Sample, value: float) -> None:
        """The stream's next row follows this measured value."""
        if running := self._running.get(id):
            with running.lock:
                running.live.stream.report(sample.seconds, value, at_once=True)

    def _open(self, name: str, anew: bool) -> _Running:
        with self._lock:
            known = None if anew else self._running.get(name)
            running = self._running[name] = known or _Running(self._sensor.stream())
            self._running.move_to_end(name)
            if len(self._running) > MOST_STREAMS:
                self._running.popitem(last=False)
            return running
