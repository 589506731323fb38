"""Cuts new samples into windows or curves, classifies each, and warns of drift."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mm2nn.analyses.classify.runtime.model import Classifier, WindowClassifier
from mm2nn.common.text import amount
from mm2nn.ir.columns import Array, Numbers
from mm2nn.ir.predictor import OK, STATUS
from mm2nn.scoring.curves import Curve, CurveBuffer, by_batch, is_same_batch
from mm2nn.scoring.input_spec import InputSpec
from mm2nn.scoring.watcher import (
    PREDICTION,
    Finding,
    SampleBuffer,
    Samples,
)
from mm2nn.signals.curves import duration_of, side_by_side
from mm2nn.signals.windows import SLOW, rate_of

LASTING = 5  # windows in a row that change the class, raise the warning of drift, or end it
UNFAMILIAR = "The signal is unlike that of training."
SHORT, SPARSE = "the batch is shorter than a window", "the curve has too few samples, or too many gaps"
LEEWAY = 1.15  # on the duration of a curve
VALUES_AT_ONCE = 2**18


class Piece(NamedTuple):
    """A window or a whole curve, as the model takes it; or else the `fault` that keeps it from being classified."""

    start: str
    end: str
    values: Array | None
    duration: float = 0  # of a curve
    fault: str = ""
    rate: float = 0  # at which a faulty window was sampled


class WindowWatcher:
    """A watcher that classifies each complete window or curve. A batch ends where another begins."""

    def __init__(self, setup: WindowClassifier, classifier: Classifier) -> None:
        query = replace(setup.recipe.query(""), phase=None)
        query = query if setup.by_batch else replace(query, batch=None, batch_by_file=False, batch_seconds=None)
        self.recipe = replace(InputSpec.of(query, setup.variables), in_order=not setup.whole)
        if setup.columns or not setup.whole:
            self.recipe = self.recipe.with_optional_batch(setup.variables)
        self._setup, self._classifier = setup, classifier
        self._shown: dict[str, str] = {}
        self._begin()

    def _begin(self) -> None:
        self._buffer, self._curve = SampleBuffer(self._setup.channels), CurveBuffer(self._setup.channels)
        self._run: dict[str, Any] = {"sums": [0.0] * len(self._setup.levels), "streak": 0, "drifted": False}

    def feed(self, samples: Samples) -> list[Finding]:
        findings = list[Finding]()
        for batch, own in by_batch(samples, self.recipe.batch_by_file):
            if not is_same_batch(batch, self._run.get("batch", "")):
                findings += self._end_batch()
                self._run.update(batch=batch, sums=[0.0] * len(self._setup.levels), untold=[own.written(0), ""])
            if self._run.get("untold"):
                self._run["untold"] = [self._run["untold"][0], own.written(len(own.seconds) - 1)]
            findings += self._take(own)
        return findings

    def idle(self, seconds: float) -> list[Finding]:
        windowing = self._setup.windowing
        return list(self._flush()) if seconds > max(2 * windowing.length / windowing.rate, 5) else []

    def finish(self) -> list[Finding]:
        findings = list(self._end_batch())
        self._begin()
        return findings

    def status(self) -> dict[str, str]:
        return dict(self._shown)

    def get_state(self) -> Any:
        return [*self._buffer.get_state(), self._run | {"curve": self._curve.get_state()}, dict(self._shown)]

    def set_state(self, state: Any) -> None:
        rows, written, run, self._shown = state
        self._run = dict(run)
        self._buffer.set_state(rows, written)
        self._curve.set_state(self._run.pop("curve", None))

    def _take(self, samples: Samples) -> Iterator[Finding]:
        if self._setup.columns:
            tables = [np.column_stack([np.asarray(samples.columns[k]) for k in names]) for names in self._setup.columns]
            rows = zip(samples.all_written, side_by_side(tables), strict=True)
            return self._judge(self._whole(Curve(time, time, None, values)) for time, values in rows)
        if self._setup.whole:
            return self._judge(map(self._whole, self._curve.append(samples)))
        self._buffer.append(samples)
        return self._judge(self._cut(final=False))

    def _flush(self) -> Iterator[Finding]:
        return self._judge(chain(self._cut(final=True), map(self._whole, self._curve.close())))

    def _end_batch(self) -> Iterator[Finding]:
        """Each batch gets a row, if only to say why it has no class."""
        yield from self._flush()
        if span := self._run.get("untold"):
            yield from self._refuse(Piece(span[0], span[1], None, fault=SHORT))

    def _cut(self, *, final: bool) -> Iterator[Piece]:
        """If `final`, no further samples are waited for."""
        buffer, used = self._buffer, 0
        for window in self._setup.windowing.cut(buffer.seconds, buffer.values, final=final):
            used, start, end = window.following, buffer.written(window.first), buffer.written(window.last)
            if window.values is not None:
                yield Piece(start, end, window.values)
            elif window.fault:
                rate = rate_of(buffer.seconds[window.first : window.last + 1])
                yield Piece(start, end, None, fault=window.fault, rate=rate)
        buffer.discard(len(buffer.seconds) if final else used)

    def _whole(self, curve: Curve) -> Piece:
        measured = curve.values.astype(np.float32)
        if (values := self._setup.resampled(measured, curve.seconds)) is None:
            return Piece(curve.start, curve.end, None, fault=SPARSE)
        return Piece(curve.start, curve.end, values, duration_of(measured, curve.seconds))

    def _judge(self, pieces: Iterator[Piece]) -> Iterator[Finding]:
        """Many at a time, since a call of the model costs far more than a row in it."""
        setup = self._setup
        most = VALUES_AT_ONCE // (setup.windowing.length * len(setup.channels)) + 1
        while some := list(islice(pieces, most)):
            answers = self._classify([piece for piece in some if not piece.fault])
            for piece in some:
                yield from self._refuse(piece) if piece.fault else self._tell(piece, *next(answers))

    def _classify(self, pieces: list[Piece]) -> Iterator[tuple[Numbers, Numbers, float]]:
        """The probabilities and the features of each, and its distance from training."""
        setup, windows = self._setup, np.array([piece.values for piece in pieces])
        table = setup.describe(windows, np.array([piece.duration for piece in pieces]))
        features = table.to_numpy()
        distances = setup.familiar.distances(features) if setup.familiar else np.zeros(len(pieces))
        yield from zip(self._classifier(windows, table), features, distances.tolist(), strict=True)

    def _tell(self, piece: Piece, probabilities: Numbers, features: Numbers, distance: float) -> Iterator[Finding]:
        setup, run, start = self._setup, self._run, piece.start
        stands_alone = setup.columns and not setup.by_batch
        run.update(
            sums=(probabilities if stands_alone else run["sums"] + probabilities).tolist(), fault="", untold=None
        )
        level, overall = (setup.levels[int(setup.chosen(np.array(one)))] for one in (probabilities, run["sums"]))
        (shortest, longest), status = setup.durations, UNFAMILIAR if distance > 1 else OK
        if setup.whole and not shortest / LEEWAY <= piece.duration <= longest * LEEWAY:
            status = f"The curve is {'shorter' if piece.duration < shortest else 'longer'} than any in training."
        details = self._details(piece, status, level, overall, round(distance, 3))
        details.update(zip(self._probabilities, probabilities.round(6).tolist(), strict=True))
        yield Finding(start, PREDICTION, f"{setup.metric} is {level}", details)

        run["streak"] = run["streak"] + 1 if (distance > 1) != run["drifted"] else 0
        if run["streak"] == LASTING:
            run.update(streak=0, drifted=not run["drifted"])
            if run["drifted"] and setup.familiar:
                place = int(np.abs(setup.familiar.departures(features[None])).argmax())
                what = setup.feature_words[setup.feature_names[place]]
                message = (
                    f"the signal has drifted from training, most in {what}, so {setup.metric} may be wrong; "
                    "check the sensor, or teach the model labelled runs of this kind"
                )
                yield Finding(start, "drift", message, {"distance": round(distance, 3)})
        self._shown = {f"Last {setup.noun}": level, "Signal": "drifted" if run["drifted"] else "as in training"}

    def _refuse(self, piece: Piece) -> Iterator[Finding]:
        start, fault = piece.start, piece.fault
        yield Finding(start, PREDICTION, fault, self._details(piece, f"{fault.capitalize()}."))
        if self._run.get("fault") != fault:
            rates = f": {amount(piece.rate, 'Hz')}, where {amount(self._setup.windowing.rate, 'Hz', 4)} are needed"
            yield Finding(start, "refused", fault + rates * (fault == SLOW))
        self._run.update(fault=fault, untold=None)
        self._shown = {f"Last {self._setup.noun}": "refused", "Signal": fault}

    @property
    def _probabilities(self) -> list[str]:
        return [f"probability_{level}" for level in self._setup.levels]

    def _details(
        self, piece: Piece, status: str, level: str = "", overall: str = "", distance: float | None = None
    ) -> dict[str, Any]:
        metric = self._setup.metric
        return {
            **({"batch": self._run.get("batch", "")} if self._setup.by_batch else {}),
            "start": piece.start,
            "end": piece.end,
            f"predicted_{metric}": level or None,
            **dict.fromkeys(self._probabilities),
            f"overall_{metric}": overall or None,
            "distance": distance,
            STATUS: status,
        }


def open_watcher(folder: Path) -> WindowWatcher:
    """The watcher of a stored result."""
    setup = WindowClassifier.read(folder)
    return WindowWatcher(setup, setup.classifier(lambda name: (folder / name).read_bytes()))
