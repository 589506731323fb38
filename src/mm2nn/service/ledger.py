"""Remembers predictions that have an id, and ties later feedback to them."""

import logging
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import groupby, islice
from math import isfinite
from operator import itemgetter
from pathlib import Path
from threading import Lock
from typing import Any

from pydantic import Field
from starlette.exceptions import HTTPException

from mm2nn.common.errors import InputError
from mm2nn.common.text import listed
from mm2nn.common.units import tidy
from mm2nn.data.conversion import Conversion
from mm2nn.feedback import store as feedback
from mm2nn.feedback.location import path_of
from mm2nn.feedback.signature import Signature
from mm2nn.feedback.store import FeedbackRow, Prediction, Value
from mm2nn.ir.columns import level_key
from mm2nn.results.summary import Summary
from mm2nn.service.catalogue import Catalogue
from mm2nn.service.messages import Cell, StrictModel
from mm2nn.service.results import ServedResult
from mm2nn.service.served import AnsweredRows, ServedModel
from mm2nn.service.streams import Sample

AT_ONCE = 10_000  # predictions in a transaction, so that a full disk shows before all are encoded
LONGEST_TEXT, LARGEST_NUMBER = 200, 1e50

log = logging.getLogger(__name__)


class FeedbackRecord(StrictModel, extra="forbid"):
    """A measured or corrected value for the prediction with this id."""

    id: str | int = Field(examples=["cut-1"])
    measured: Cell = Field(None, examples=[11250.0])
    corrected: Cell = None
    group: str | int | None = None
    arguments: dict[str, Cell] | None = None
    time: str | int | float | None = Field(None, description="For a soft sensor: when the sample was taken.")
    metric: str | None = Field(None, description="For a batch with several lab results: which one this is.")


class Ledger:
    """Writes to the feedback stores. Requests leave their predictions in a queue, and `flush` stores them later."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue, self._writing = catalogue, Lock()
        self._unstored = defaultdict[str, AnsweredRows](lambda: deque(maxlen=feedback.MOST_PREDICTIONS))
        self._failing: set[str] = set()

    def flush(self) -> None:
        """What can't be stored waits for the next time."""
        with self._writing:
            self._collect()
            for name in list(self._unstored):
                try:
                    self._remember(name)
                    self._failing.discard(name)
                except feedback.StoreError as error:
                    if name not in self._failing:
                        log.warning("%s: predictions are not remembered for feedback: %s", name, error)
                    self._failing.add(name)

    def take(self, served: ServedModel | ServedResult, records: Sequence[FeedbackRecord]) -> None:
        """All or none; and none while a prediction is unstored, since its id would name an earlier one."""
        if isinstance(served, ServedResult):
            with self._writing, feedback.open_store(served.folder) as store:
                _record_all([_make_row_on_recording(served.summary, store, one) for one in records], store)
            return
        with self._writing:
            self._collect()
            self._remember(served.name)
            with self._store_of(served) as store:
                store.sign(served.version, served.signature)
                streams = served.streams
                samples = [streams.find(str(one.id), one.time, one.arguments) if streams else None for one in records]
                outcomes = [_make_row(served, store, *pair) for pair in zip(records, samples, strict=True)]
                _record_all(outcomes, store)
            for outcome, sample in zip(outcomes, samples, strict=True):
                if streams and sample and isinstance(outcome.value, float):
                    streams.correct(outcome.id, sample, outcome.value)

    def withdraw(self, folder: Path, id: str) -> None:
        with self._writing, feedback.open_store(folder) as store:
            if not store.withdraw(id):
                raise HTTPException(404, "there is no feedback with that id")

    def _store_of(self, served: ServedModel) -> AbstractContextManager[feedback.FeedbackStore]:
        """Its own, though another model may have taken its folder a moment ago."""
        folder = self._catalogue.source(served.name)
        return feedback.open_store(folder, path_of(folder, served.summary))

    def _collect(self) -> None:
        for _ in range(len(waiting := self._catalogue.answered)):
            answer = waiting.popleft()
            self._unstored[answer[0].name].append(answer)

    def _remember(self, name: str) -> None:
        while unstored := self._unstored[name]:
            answers = list(next(groupby(islice(unstored, AT_ONCE), itemgetter(0)))[1])
            with self._store_of(served := answers[0][0]) as store:
                store.sign(served.version, served.signature)
                store.remember([_predicted(one, str(id), row, said) for one, id, row, said in answers])
            for _ in answers:
                self._unstored[name].popleft()
        del self._unstored[name]


def _predicted(served: ServedModel, id: str, arguments: Mapping[str, object], said: Mapping[str, Any]) -> Prediction:
    lower, upper = map(said.get, served.metric.bounds)
    return Prediction(id, arguments, served.version, said[served.outputs[0]], lower, upper)


def _checked_names(record: FeedbackRecord) -> tuple[str, str | None]:
    id, group = str(record.id), None if record.group is None else str(record.group)
    if max(len(id), len(group or "")) > LONGEST_TEXT:
        raise InputError(f"an id or a group has at most {LONGEST_TEXT} characters")
    if record.measured is None and record.corrected is None:
        raise InputError(f'"{id}" needs a value, as `measured` or `corrected`')
    return id, group


def _make_row_on_recording(summary: Summary, store: feedback.FeedbackStore, record: FeedbackRecord) -> FeedbackRow:
    (id, group), targets = _checked_names(record), {one.name: one for one in summary.targets}
    if not targets:
        raise InputError("this result predicts nothing that could be measured; mark its findings on the dashboard")
    if record.arguments is not None or record.time is not None:
        raise InputError(f'"{id}": a recording has no `arguments` or `time`')
    if (name := record.metric or (next(iter(targets)) if len(targets) == 1 else "")) not in targets:
        raise InputError(f'"{id}": `metric` says what was measured, and is {listed(targets, "or")}')
    turn, said = store.prediction(id)
    if not said or not isinstance(said.predicted, dict) or name not in said.predicted:
        raise HTTPException(404, f'no recording "{id}" is remembered, so nothing was stored; score it with ?id=')
    (predicted, lower, upper, unit), levels = said.predicted[name], targets[name].levels
    signature = Signature(name, name, unit, bool(levels), {})
    measured, corrected = (_parse_value(signature, levels, id, given) for given in (record.measured, record.corrected))
    said = Prediction(id, {**said.arguments, "of": name, "unit": unit}, said.version, predicted, lower, upper)
    return FeedbackRow.of(said, measured, corrected, group, turn)


def _make_row(
    served: ServedModel, store: feedback.FeedbackStore, record: FeedbackRecord, sample: Sample | None
) -> FeedbackRow:
    id, group = _checked_names(record)
    turn, prediction = store.prediction(id)
    if sample:
        turn, prediction = (
            0,
            Prediction(id, {"seconds": sample.seconds}, served.version, sample.predicted, *sample.interval),
        )
    elif record.time is not None:
        raise InputError(f'"{id}": `time` is for a soft sensor')
    elif record.arguments is not None:
        turn = 0 if prediction and not _agree(prediction.arguments, record.arguments) else turn
        prediction = _predicted(served, id, record.arguments, served.model.predict_row(record.arguments))
    if not prediction:
        raise HTTPException(404, f'no prediction "{id}" is remembered, so nothing was stored; send its `arguments` too')
    signature = store.signature(prediction.version) or served.signature
    values = (_parse_value(signature, served.metric.levels, id, given) for given in (record.measured, record.corrected))
    return FeedbackRow.of(prediction, next(values), next(values), group, turn)


def _agree(one: Mapping[str, object], other: Mapping[str, object]) -> bool:
    """Either may have spare keys."""
    return all(one[key] == other[key] for key in one.keys() & other.keys())


def _parse_value(signature: Signature, levels: Sequence[str], id: str, given: Cell) -> Value:
    if given is None:
        return None
    if not signature.is_class:
        if isinstance(given, str | bool) or not (abs(given) < LARGEST_NUMBER and isfinite(given)):
            unit = f" in {signature.unit}" if signature.unit else ""
            raise InputError(f'"{id}": {signature.metric} is a finite number{unit}, without quotes')
        return float(given)
    if isinstance(given, float) or not 0 < len(text := str(given).strip()) <= LONGEST_TEXT:
        raise InputError(f'"{id}": {signature.metric} is a class, as a text of at most {LONGEST_TEXT} characters')
    return next((level for level in levels if level_key(level) == level_key(text)), text)


def _refuse_contradictions(outcomes: Sequence[FeedbackRow]) -> None:
    """Two values for one prediction in one request are of two parts, and the second would replace the first."""
    said = dict[tuple[str, frozenset[tuple[str, object]], str], Value]()
    for one in outcomes:
        for key, value in (("measured", one.measured), ("corrected", one.corrected)):
            if value is not None and said.setdefault((one.id, frozenset(one.arguments.items()), key), value) != value:
                raise InputError(f'"{one.id}" is {key} twice, with two values; give each part an id of its own')


def _record_all(outcomes: Sequence[FeedbackRow], store: feedback.FeedbackStore) -> None:
    _refuse_contradictions(outcomes)
    for one in outcomes:
        _record(one, store)
    store.refuse_if_overfull()


def _record(said: FeedbackRow, store: feedback.FeedbackStore) -> None:
    """A second record on a row amends the first, which keeps its place in time unless its value changes."""
    if not (earlier := store.earlier(said)):
        store.put(said)
        return
    is_repeated = said.measured in (None, earlier.measured) and said.corrected in (None, earlier.corrected)
    if said.version != earlier.version and (now := store.signature(said.version)):
        then = store.signature(earlier.version)
        back = now.metric_as(then) if then else None
        if not back and (then or not is_repeated):  # the two are not in one unit, so each is a row of its own
            is_superseded = not then and (earlier.corrected is None or said.corrected is not None)
            store.put(replace(said, turn=earlier.turn), earlier if is_superseded else None)
            return
        if back and not is_repeated:
            said = replace(said, measured=_convert(said.measured, back), corrected=_convert(said.corrected, back))
    given = {key: value for key in ("measured", "corrected", "group") if (value := getattr(said, key)) is not None}
    amended = replace(earlier, **given)
    store.put(amended if amended.value == earlier.value else replace(amended, received=0), earlier)


def _convert(value: Value, way: Conversion) -> Value:
    return tidy(value * way.factor + way.shift) if isinstance(value, float) and way.changes else value
