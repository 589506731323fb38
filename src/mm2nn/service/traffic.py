"""What a model has been asked, and how far its inputs have drifted from those of training."""

from collections import Counter, deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from threading import Lock
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from mm2nn.formats.pmml.document import read_bytes
from mm2nn.ir.columns import level_key
from mm2nn.ir.expressions import Reference
from mm2nn.ir.predictor import OK, STATUS
from mm2nn.ir.program import Define, Program
from mm2nn.results.summary import TrainingInput
from mm2nn.scoring import Model
from mm2nn.scoring.soft_sensor import SoftSensor

FEWEST_VALUES = 100  # with fewer, chance alone looks like drift
SMALLEST_SHARE = 0.001  # keeps an empty bin's logarithm finite
BINS = 10
WINDOW = 1000  # the latest rows, on which shares and drift are measured
OUTSIDE_WORDS = (" is outside the training range ", " has a level that training did not see")
OUTCOMES = ("ok", "flagged", "declined")
Row: TypeAlias = Mapping[str, object]


def population_stability_index(values: Sequence[Any], training: TrainingInput) -> float | None:
    """The population stability index.

    The last bin holds what training never saw. Levels past the commonest share a bin, as they would be too thin alone.
    """
    if len(values) < FEWEST_VALUES:
        return None
    shares = training.shares
    if training.low is None or training.high is None:
        shares = [*shares[: BINS - 1], sum(shares[BINS - 1 :])]
        places = {level_key(level): min(place, BINS - 1) for place, level in enumerate(training.levels)}
        bins = np.array([places.get(level_key(value), len(shares)) for value in values])
    else:
        numbers = np.array(values, np.float64)
        outside = (numbers < training.low) | (numbers > training.high)
        bins = np.where(outside, len(shares), np.searchsorted(training.deciles, numbers))
    found = np.maximum(np.bincount(bins, minlength=len(shares) + 1) / len(values), SMALLEST_SHARE)
    expected = np.maximum([*shares, 0], SMALLEST_SHARE)
    return float(((found - expected) * np.log(found / expected)).sum())


class Traffic:
    """Counts a model's rows and tracks their drift. Requests only leave them here; `digest` does the rest later."""

    def __init__(self, model: Model, document: bytes, training: Mapping[str, TrainingInput]) -> None:
        predictor = model.predictor
        if isinstance(model, SoftSensor):  # drift is measured on the readings as they come
            fields = model.schema.value_fields(predictor)
            training = {field.name: training[field.name] for field in fields if field.name in training}
            predictor = replace(predictor, program=Program(fields), outputs=(), parts=None)
        read = [field.name for field in predictor.program.fields if field.name in training]
        derived = tuple(name for name in training if name not in read)
        wider = read_bytes(document, shown=derived) if derived else predictor
        program = wider.program.then(*(Define(_seen(name), Reference(name)) for name in read))
        outputs = (*wider.outputs[:-1], *map(_seen, read), *wider.outputs[-1:])
        # The model, but also giving its inputs as it sees them: parsed, converted and derived.
        self.revealing = Model(replace(wider, program=program, outputs=outputs))
        self._training = {name: seen for name, seen in training.items() if _seen(name) in outputs and seen.shares}
        self.knows_range = any(words.encode() in document for words in OUTSIDE_WORDS)
        self.outcomes = Counter(dict.fromkeys(OUTCOMES, 0))
        self.outside = 0
        self._predicted = model.predictor.outputs[0]
        self._waiting: deque[Row] = deque(maxlen=WINDOW)
        self._values: dict[str, deque[Any]] = {name: deque(maxlen=WINDOW) for name in self._training}
        self._were_outside: deque[bool] = deque(maxlen=WINDOW)
        self._counting, self._digesting = Lock(), Lock()

    def note_row(self, row: Row, results: Row) -> None:
        with self._counting:
            self._count(results[self._predicted] is not None, results.get(STATUS))
            if self._training:
                self._waiting.append(row)

    def note_table(self, revealed: pd.DataFrame) -> None:
        """Takes a chunk that `revealing` scored."""
        for predicted, status in zip(revealed[self._predicted].notna(), revealed[STATUS], strict=True):
            with self._counting:
                self._count(predicted, status)
        self.digest()
        with self._digesting:
            for name, values in self._values.items():
                values.extend(revealed[_seen(name)].tail(WINDOW).dropna() if _seen(name) in revealed else ())

    def digest(self) -> None:
        with self._digesting:
            with self._counting:
                rows, self._waiting = self._waiting, deque(maxlen=WINDOW)
            revealed = self.revealing.predict_rows(list(rows)) if rows and self._values else []
            for name, values in self._values.items():
                key = _seen(name)
                values.extend(each[key] for each in revealed if each[key] is not None)

    def outside_share(self) -> float | None:
        with self._counting:
            latest = list(self._were_outside)
        return sum(latest) / len(latest) if latest and self.knows_range else None

    def drifts(self) -> dict[str, float]:
        self.digest()
        with self._digesting:
            found = {
                name: population_stability_index(list(values), self._training[name])
                for name, values in self._values.items()
            }
        return {name: value for name, value in found.items() if value is not None}

    def _count(self, predicted: bool, status: object) -> None:
        outside = status != OK and any(words in str(status) for words in OUTSIDE_WORDS)
        self.outcomes["declined" if not predicted else "ok" if status == OK else "flagged"] += 1
        self.outside += outside
        self._were_outside.append(outside)


def _seen(name: str) -> str:
    return f"{name} as seen"
