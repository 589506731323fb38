"""Watches with a `predict` result: a prediction for each row."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mm2nn.analyses.predict.summary import PredictSummary
from mm2nn.common.text import amount
from mm2nn.data import Clock
from mm2nn.ir.predictor import OK, STATUS, Predictor
from mm2nn.ir.program import Program
from mm2nn.scoring.input_spec import InputSpec
from mm2nn.scoring.inputs import outputs
from mm2nn.scoring.model import load
from mm2nn.scoring.watcher import PREDICTION, Finding, Samples


class RowWatcher:
    """A watcher that predicts each row."""

    def __init__(self, predictor: Predictor, time: Clock | None, unit: str) -> None:
        self.recipe = InputSpec(Program(predictor.program.fields), predictor.reading, time, in_order=False)
        self._predictor, self._unit = predictor, unit
        self._latest: dict[str, str] = {}

    def feed(self, samples: Samples) -> list[Finding]:
        arrays = outputs(self._predictor, samples.columns, len(samples.seconds), dict(samples.refusals))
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

    def status(self) -> dict[str, str]:
        return self._latest

    def memory(self) -> Any:
        return self._latest

    def recall(self, memory: Any) -> None:
        self._latest = memory


def open_watcher(folder: Path) -> RowWatcher:
    """The watcher of a stored result."""
    summary = PredictSummary.read(folder)
    return RowWatcher(load(folder).predictor, summary.time, summary.unit)
