"""Watches with a `predict` result: a prediction for each row."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mm2nn.analyses.predict.summary import PredictSummary
from mm2nn.common.errors import InputError
from mm2nn.common.text import amount
from mm2nn.data import Clock
from mm2nn.ir.columns import Array, Texts, gaps, level_key
from mm2nn.ir.predictor import OK, STATUS, Predictor
from mm2nn.ir.program import Program, Stateful, compared_texts
from mm2nn.ir.stateful import Ticks
from mm2nn.scoring.input_spec import InputSpec
from mm2nn.scoring.inputs import outputs
from mm2nn.scoring.loading import load
from mm2nn.scoring.log_schema import LogSchema
from mm2nn.scoring.stream import Stream
from mm2nn.scoring.watcher import PREDICTION, Finding, Samples
from mm2nn.signals.resampling import split_recording

MOST_BATCHES = 20  # that run side by side


class RowWatcher:
    """A watcher that predicts each row."""

    def __init__(self, predictor: Predictor, time: Clock | None, unit: str) -> None:
        self.recipe = InputSpec(Program(predictor.program.fields), predictor.reading, time, in_order=False)
        self._predictor, self._unit = predictor, unit
        self._latest: dict[str, str] = {}

    def feed(self, samples: Samples) -> list[Finding]:
        return self._findings(
            samples, outputs(self._predictor, samples.columns, len(samples.seconds), dict(samples.refusals))
        )

    def _findings(self, samples: Samples, arrays: Mapping[str, Array]) -> list[Finding]:
        findings = []
        for row, values in enumerate(zip(*(array.tolist() for array in arrays.values()), strict=True)):
            details = {name: value if value == value else None for name, value in zip(arrays, values, strict=True)}
            findings.append(Finding(samples.written(row), PREDICTION, self._message(details), details))
        self._latest = {"Latest": findings[-1].message, "At": findings[-1].time}
        return findings

    def _message(self, details: Mapping[str, Any]) -> str:
        metric, value = self._predictor.metric, details[self._predictor.outputs[0]]
        if value is None:
            return f"No prediction of {metric.name}: {details[STATUS]}"
        shown = value if isinstance(value, str) else amount(value, self._unit, 6)
        return f"{metric.name} is predicted as {shown}" + ("" if details[STATUS] == OK else f"; {details[STATUS]}")

    def idle(self, seconds: float) -> list[Finding]:
        return []

    def finish(self) -> list[Finding]:
        return []

    def levels(self) -> dict[str, set[str]]:
        return compared_texts(self._predictor.program)

    def status(self) -> dict[str, str]:
        return self._latest

    def get_state(self) -> Any:
        return self._latest

    def set_state(self, state: Any) -> None:
        self._latest = state


class LogWatcher(RowWatcher):
    """A watcher that runs a soft sensor. A sample with only the lab's value corrects it, and gets no prediction."""

    def __init__(self, predictor: Predictor, schema: LogSchema, unit: str) -> None:
        super().__init__(predictor, schema.clock, unit)
        self._schema, self._streams = schema, dict[str, Stream]()
        fields = schema.value_fields(predictor)
        steps = (step for step in predictor.program.steps if isinstance(step, Stateful))
        self.recipe = replace(
            self.recipe,
            variables=Program(fields),
            rate=schema.rate,
            batch=schema.batch or None,
            batch_by_file=schema.batch_by_file,
            period=next(step.operator.period for step in steps if isinstance(step.operator, Ticks)),
            across_files=not schema.rate,
            reported=tuple(field.column for field in fields if field.optional),
            reported_after=schema.reported_after or 0,
            is_log=True,
        )

    def feed(self, samples: Samples) -> list[Finding]:
        signals = [samples.columns[field.name] for field in self.recipe.variables.fields if not field.optional]
        is_blank = np.all([np.ones(len(samples.seconds), bool), *map(gaps, signals)], axis=0) & bool(signals)
        batches = (
            samples.batches if isinstance(samples.batches, Texts) else Texts(np.zeros(len(is_blank), np.intp), ("",))
        )
        findings = []
        for stretch in split_recording(is_blank, batches.codes):
            rows = np.arange(stretch.start, stretch.stop)
            part, stream = samples.only(rows), self._stream(level_key(batches.spellings[batches.codes[rows[0]]]))
            values = stream.measured(part.columns, len(rows))
            if is_blank[rows[0]] and not np.isnan(values).all():
                for seconds, value in zip(part.seconds.tolist(), values.tolist(), strict=True):
                    stream.report(seconds, value)
            else:
                findings += self._findings(part, stream.feed(part.columns, part.seconds, dict(part.refusals)))
        return findings

    def _stream(self, batch: str) -> Stream:
        known = self._streams.pop(batch, None)
        self._streams[batch] = known or Stream(self._predictor, self._schema)
        if len(self._streams) > MOST_BATCHES:
            del self._streams[next(iter(self._streams))]
        return self._streams[batch]

    def get_state(self) -> Any:
        return {"latest": self._latest, "streams": {batch: one.get_state() for batch, one in self._streams.items()}}

    def set_state(self, state: Any) -> None:
        self._latest = state["latest"]
        for batch, own in state["streams"].items():
            self._stream(batch).set_state(own)


def open_watcher(folder: Path) -> RowWatcher:
    """The watcher of a stored result."""
    summary, predictor = PredictSummary.read(folder), load(folder).predictor
    if schema := LogSchema.of(predictor):
        return LogWatcher(predictor, schema, summary.unit)
    if summary.time and not summary.time.columns:
        raise InputError(f"{folder} is damaged; build it again (summary.json names no column of time)")
    return RowWatcher(predictor, summary.time, summary.unit)
