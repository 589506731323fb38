"""One version of one model. A request keeps the version that it started with."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from time import thread_time
from typing import TypeAlias, TypeVar

import pandas as pd
from starlette.concurrency import run_in_threadpool

from mm2nn.feedback.signature import Signature, version_of
from mm2nn.formats.pmml.document import read_bytes
from mm2nn.ir.predictor import STATUS
from mm2nn.results.sharing import share_document
from mm2nn.results.summary import Summary
from mm2nn.scoring.loading import model_of
from mm2nn.scoring.soft_sensor import SoftSensor
from mm2nn.service.browser import stamp_of
from mm2nn.service.messages import SMALL_BODY
from mm2nn.service.streams import Streams
from mm2nn.service.traffic import Row, Traffic

QUICK_SECONDS = 0.002
TIMED_EVERY = 8  # reading the clock is a system call

Answer = TypeVar("Answer")
AnsweredRows: TypeAlias = deque[tuple["ServedModel", str | int, Row, Row]]  # with the id, the arguments and the results


class ServedModel:
    """A loaded PMML document, with its summary and its traffic."""

    def __init__(
        self, name: str, document: bytes, summary: Summary, answered: AnsweredRows, folder: Path | None = None
    ) -> None:
        """Loads from bytes, so that the document on offer is the one that scores, whatever happens to its file."""
        self.summary = summary  # blank for a bare document
        self.model = replace(model_of(read_bytes(document, name)), origin=(folder, summary.files) if folder else None)
        self.streams = Streams(self.model) if isinstance(self.model, SoftSensor) else None
        self.name, self.document, self.checksum = name, document, sha256(document).hexdigest()
        self.version, self.loaded = version_of(document), datetime.now(UTC)
        self.stamp = stamp_of(self.checksum, summary.files or None)
        self.shared_document = share_document(document, self.summary)
        self.shared_checksum = sha256(self.shared_document).hexdigest()
        predictor = self.model.predictor
        self.metric, self.outputs = predictor.metric, predictor.outputs
        self.target = self.metric.column or self.outputs[0]  # under which Openscoring's callers seek the prediction
        self.inputs = {field.column: field for field in self.model.fields}
        trial = self.model.predict(pd.DataFrame([dict.fromkeys(self.inputs)]))
        self.numeric = {output: trial[output].dtype.kind == "f" for output in self.outputs}
        self.signature = replace(Signature.of(predictor), is_class=not self.numeric[self.outputs[0]])
        self.traffic = Traffic(self.model, document, summary.training_inputs)
        self._remember = answered.append
        self._seconds, self._runs = QUICK_SECONDS, 0

    async def run(self, work: Callable[["ServedModel", bytes], Answer], body: bytes) -> Answer:
        """A thread would cost more than quick work does; slow work on the event loop would stall other requests."""
        if len(body) > SMALL_BODY:
            return await run_in_threadpool(work, self, body)

        self._runs += 1
        if self._seconds < QUICK_SECONDS and self._runs % TIMED_EVERY:
            return work(self, body)

        def timed() -> Answer:
            started = thread_time()
            answer = work(self, body)
            self._seconds = max(thread_time() - started, 0.75 * self._seconds)
            return answer

        return timed() if self._seconds < QUICK_SECONDS else await run_in_threadpool(timed)

    def predict_row(self, row: Row, id: str | int | None = None) -> dict[str, object]:
        if self.streams:
            return self.predict_rows([row], [id])[0]
        self._note(id, row, results := self.model.predict_row(row))
        return results

    def predict_rows(
        self, rows: Sequence[Row], ids: Sequence[str | int | None] = (), anew: bool = False
    ) -> list[dict[str, object]]:
        """An id names a row for later feedback; for a soft sensor, it names its stream, which may start `anew`."""
        if not rows:
            return []
        ids = ids or [None] * len(rows)
        results = self.streams.predict(rows, ids, anew) if self.streams else self.model.predict_rows(rows)
        for id, row, each in zip(ids, rows, results, strict=True):
            self._note(id, row, each)
        return results

    def _note(self, id: str | int | None, row: Row, results: Row) -> None:
        self.traffic.note_row(row, results)
        if id is not None and not self.streams:
            self._remember((self, id, row, results))

    def score_table(self, path: Path) -> list[pd.DataFrame]:
        """The chunks of a scored file."""
        chunks = list((self.model if self.streams else self.traffic.revealing).score(path))
        for chunk in chunks:
            self.traffic.note_table(chunk)
        return chunks

    def refusal(self, results: Row) -> str | None:
        """Why the row has no prediction, if it has none."""
        return None if results[self.outputs[0]] is not None else str(results.get(STATUS) or "there is no prediction")
