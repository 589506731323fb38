"""A trained model, ready to score frames, records and files."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Unpack, overload

import pandas as pd

from mm2nn.common.errors import InputError
from mm2nn.common.text import listed, titled
from mm2nn.data.frames import Data, path_of
from mm2nn.data.sources import FileOptions
from mm2nn.ir.columns import to_frame
from mm2nn.ir.predictor import Predictor
from mm2nn.ir.program import Field
from mm2nn.results.display import framed_report, short_repr
from mm2nn.scoring.background import Background
from mm2nn.scoring.chunks import Table, beside_frame, is_regrouped, score_rows
from mm2nn.scoring.explanation import explained
from mm2nn.scoring.inputs import Inputs, outputs
from mm2nn.scoring.records import Records, plain_rows

Chunks = Iterator[pd.DataFrame]


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Safe to share between threads.

    `explain` adds each input's effect to the outputs. For a category, it may name the level to explain.
    """

    predictor: Predictor
    origin: tuple[Path, Mapping[str, str]] | None = field(default=None, kw_only=True)  # its result, with the digests

    @property
    def fields(self) -> tuple[Field, ...]:
        """What it reads of the data."""
        return self.predictor.program.fields

    def predict(self, frame: pd.DataFrame, lab: Data | None = None, *, explain: bool | str = False) -> pd.DataFrame:
        """The outputs for each row of a frame that has the data's own column names."""
        _refuse_lab(lab)
        columns, refusals = self._inputs.of_frame(frame)
        return to_frame(outputs(self._scorer(explain), columns, len(frame), refusals), frame.index)

    def predict_row(self, row: Mapping[str, object], *, explain: bool | str = False) -> dict[str, object]:
        """As `predict`, from a record under the data's own column names to plain values, with None for a gap."""
        return self.predict_rows([row], explain=explain)[0] if explain else self.records.one(row)

    def predict_rows(
        self, rows: Sequence[Mapping[str, object]], *, explain: bool | str = False
    ) -> list[dict[str, object]]:
        if explain and rows:
            columns, refusals = self.records.columns(rows)
            return plain_rows(outputs(self._scorer(explain), columns, len(rows), refusals))
        return self.records.many(rows)

    @overload
    def score(
        self,
        data: pd.DataFrame,
        *,
        lab: Data | None = None,
        explain: bool | str = False,
        **options: Unpack[FileOptions],
    ) -> pd.DataFrame: ...
    @overload
    def score(
        self,
        data: Path | str,
        sheet: str | None = None,
        database: str | None = None,
        lab: Data | None = None,
        *,
        explain: bool | str = False,
        **options: Unpack[FileOptions],
    ) -> Chunks: ...
    def score(
        self,
        data: Data,
        sheet: str | None = None,
        database: str | None = None,
        lab: Data | None = None,
        *,
        explain: bool | str = False,
        **options: Unpack[FileOptions],
    ) -> pd.DataFrame | Chunks:
        """The data's columns and then the outputs: of a DataFrame under its index, or else in chunks, at least one.

        Other `data` is a file, a glob or a pattern; or SQL, if `database` names the environment variable with the URL.
        The rows of a glob or pattern start with their `file`. A column with an output's name gets `input_` before it.
        `encoding` and `header_row` stand in for those settings of the data block. `lab` is for a soft sensor.
        """
        _refuse_targets(sheet)
        if isinstance(data, pd.DataFrame) and not is_regrouped(data, self.fields, self.predictor.reading):
            return beside_frame(data, self.predict(data, lab, explain=explain))
        table = Table(self.fields, path_of(data), self.predictor.reading, sheet, database, **options)
        chunks = self._score_table(self._scorer(explain), table, lab)
        return pd.concat(chunks) if isinstance(data, pd.DataFrame) else chunks

    def _score_table(self, scorer: Predictor, table: Table, lab: Data | None) -> Chunks:
        _refuse_lab(lab)
        return score_rows(scorer, table)

    def _scorer(self, explain: bool | str) -> Predictor:
        level = explain if isinstance(explain, str) else None
        return explained(self.predictor, self._background, level) if explain else self.predictor

    @cached_property
    def _background(self) -> Background:
        return Background.of(self.predictor, self.origin[0] if self.origin else None)

    def __repr__(self) -> str:
        metric, names = self.predictor.metric, [f'"{one.column}"' for one in self.fields if not one.optional]
        return short_repr(
            type(self).__name__, f"of {titled(metric.name, metric.unit)}, from {listed(names, most=6) or 'nothing'}"
        )

    def _repr_html_(self) -> str | None:
        return framed_report(*self.origin) if self.origin else None

    def __getstate__(self) -> dict[str, object]:
        return {"predictor": self.predictor, "origin": self.origin}

    @cached_property
    def _inputs(self) -> Inputs:
        return Inputs(self.predictor)

    @cached_property
    def records(self) -> Records:
        return Records(self._inputs)


def _refuse_targets(sheet: object) -> None:
    """In scikit-learn, the second argument of `score` holds the measured values."""
    if not isinstance(sheet, str | int | None):
        raise TypeError(
            "`score` adds predictions to data, and takes no measured values. For R² or accuracy, compare those with "
            "`predict(X)`, or use mm2nn.Regressor or mm2nn.Classifier"
        )


def _refuse_lab(lab: Data | None) -> None:
    if lab is not None:
        raise InputError("--lab is for a soft sensor")
