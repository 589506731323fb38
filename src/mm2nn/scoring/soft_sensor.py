"""A soft sensor, ready to score logs: whole, as frames and files, or live, as a stream of records."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mm2nn.data import DataError
from mm2nn.data.csv_output import as_cells
from mm2nn.data.frames import Data, as_texts, flattened, path_of
from mm2nn.data.headers import locate
from mm2nn.data.rows import blank_missing_cells
from mm2nn.data.sheet import Cells
from mm2nn.data.stated_units import stated_unit
from mm2nn.ir.columns import Numbers, to_frame
from mm2nn.ir.predictor import Predictor
from mm2nn.ir.program import Field, Program
from mm2nn.scoring.chunks import Table
from mm2nn.scoring.inputs import Inputs
from mm2nn.scoring.lab_values import read_lab
from mm2nn.scoring.log_files import run_recordings, score_log
from mm2nn.scoring.log_schema import Keys, LogSchema
from mm2nn.scoring.model import Chunks, Model
from mm2nn.scoring.records import plain_rows
from mm2nn.scoring.stream import Stream

Record = Mapping[str, object]


@dataclass(frozen=True, eq=False, repr=False)
class SoftSensor(Model):
    """Each call takes its rows as a whole log. `stream` keeps the history from one call to the next."""

    schema: LogSchema

    @property
    def fields(self) -> tuple[Field, ...]:
        return (*self.schema.key_fields, *self.schema.value_fields(self.predictor))

    def predict(self, frame: pd.DataFrame, lab: Data | None = None, *, explain: bool | str = False) -> pd.DataFrame:
        """`lab` holds the lab's values, like the file that was joined in training."""
        keys = self._keys(frame, self.schema.key_fields)
        seconds = self.schema.seconds(keys, self.predictor.reading)
        recordings = self.schema.recordings([seconds], [keys])
        columns, refusals = self._inputs.of_frame(frame)
        if lab is not None:
            columns |= read_lab(self.predictor, self.schema, path_of(lab), seconds, keys)
        outputs = run_recordings(self._scorer(explain), self.schema, columns, refusals, seconds, recordings)
        return to_frame(outputs, frame.index)

    def predict_row(self, row: Record, *, explain: bool | str = False) -> dict[str, object]:
        return self.stream(explain=explain).predict_row(row)

    def predict_rows(self, rows: Sequence[Record], *, explain: bool | str = False) -> list[dict[str, object]]:
        return self.stream(explain=explain).predict_rows(rows)

    def _score_table(self, scorer: Predictor, table: Table, lab: Data | None) -> Chunks:
        return score_log(scorer, self.schema, table, None if lab is None else path_of(lab))

    def stream(self, *, explain: bool | str = False) -> "LiveSensor":
        """A new log, which takes its rows as they come."""
        return LiveSensor(self, Stream(self._scorer(explain), self.schema))

    def seconds_of(self, rows: Sequence[Record]) -> Numbers:
        """The times of records. Under `rate` they count from the first."""
        frame = pd.DataFrame(list(rows), index=range(len(rows)))
        return self.schema.seconds(self._keys(frame, self.schema.clock_fields), self.predictor.reading)

    def _keys(self, frame: pd.DataFrame, fields: Sequence[Field]) -> Keys:
        frame, units = flattened(frame)
        places, problems = locate(fields, names := list(map(str, frame.columns)), "the data")
        if problems:
            raise DataError(*problems)
        cells = {one.name: self._as_written(frame.iloc[:, places[one.column]]) for one in fields}
        unit = stated_unit(names[first := places[fields[0].column]], units[first]) if self.schema.clock else ""
        return Keys(Path("the data"), np.arange(len(frame)) + 1, cells, unit)

    def _as_written(self, values: "pd.Series[Any]") -> Cells:
        """As the training file would have it."""
        if values.dtype.kind == "M":
            values = as_texts(values)
        elif values.dtype.kind == "f" and self.predictor.reading.get("decimal") == ",":
            values = values.map(lambda number: repr(number).replace(".", ","), na_action="ignore")
        return blank_missing_cells([as_cells(values).fill_null("")], ())

    def __getstate__(self) -> dict[str, object]:
        return {**super().__getstate__(), "schema": self.schema}

    @cached_property
    def _inputs(self) -> Inputs:
        program = Program(self.schema.value_fields(self.predictor), self.predictor.program.steps)
        return Inputs(replace(self.predictor, program=program))


@dataclass(frozen=True, eq=False)
class LiveSensor:
    """A soft sensor on one running log. It is for one thread at a time."""

    sensor: SoftSensor
    stream: Stream = field(repr=False)

    def predict_row(self, row: Record) -> dict[str, object]:
        """The outputs for the next row, which is a record under the data's own column names."""
        return self.predict_rows([row])[0]

    def predict_rows(self, rows: Sequence[Record]) -> list[dict[str, object]]:
        return self.timed_predictions(rows)[1] if rows else []

    def timed_predictions(self, rows: Sequence[Record]) -> tuple[Numbers, list[dict[str, object]]]:
        """Each row's time in seconds, and its outputs."""
        (columns, refusals), seconds = self.sensor.records.columns(rows), self.sensor.seconds_of(rows)
        seconds = seconds + (self.stream.count / rate if (rate := self.sensor.schema.rate) else 0)
        return seconds, plain_rows(self.stream.feed(columns, seconds, refusals))

    def report(self, time: object, value: float) -> None:
        """Takes the lab's value for the sample of this time, as the log writes it. It counts from the next row on."""
        self.stream.report(self.seconds_at(time), value, at_once=True)

    def seconds_at(self, time: object) -> float:
        """Of a time as the log writes it, with date and time of day in one. Under `rate`, it is in seconds already."""
        if not (fields := self.sensor.schema.clock_fields):
            return float(pd.to_numeric(str(time), errors="coerce"))
        parts = [*str(time).split(" ", 1), ""] if len(fields) > 1 else [time]
        return float(self.sensor.seconds_of([{one.column: part for one, part in zip(fields, parts, strict=False)}])[0])
