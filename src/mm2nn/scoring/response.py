"""A prediction as a plain function of the engineer's inputs, with no history, interval or status."""

import json
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from mm2nn.common.errors import InputError
from mm2nn.data import Query, load
from mm2nn.ir.columns import Numbers, from_series
from mm2nn.ir.predictor import SPECTRA, Predictor
from mm2nn.ir.program import Field, Program, Stateful
from mm2nn.scoring.shapley import Columns

TRAINING_ROWS = "data.csv"


@dataclass(frozen=True, eq=False)
class Response:
    """Gives a number's prediction, or the probability of each level."""

    predictor: Predictor

    @classmethod
    def of(cls, predictor: Predictor) -> "Response":
        core, metric = predictor.core, predictor.metric
        outputs = metric.probabilities or (metric.predicted,)
        return cls(Predictor(metric, core.program.reduced_to(outputs), outputs))

    @property
    def fields(self) -> tuple[Field, ...]:
        return self.predictor.program.fields

    def __call__(self, columns: Columns, rows: int) -> Numbers:
        """Rows × outputs. A field that is left out is empty."""
        given = {one.name: columns[one.name] if one.name in columns else np.full(rows, np.nan) for one in self.fields}
        return np.column_stack(list(self.predictor.run(given, rows).values()))

    def columns_of(self, table: pd.DataFrame) -> Columns:
        return {field.name: from_series(table[field.name]) for field in self.fields if field.name in table}


def players_of(predictor: Predictor, declared: Collection[str]) -> dict[str, tuple[str, ...]]:
    """The fields of the response under each variable: a signal's terms, a spectrum, or a column in another unit."""
    steps = predictor.parts[1].steps if predictor.parts else ()
    signals = {
        term: one.needs[0].removesuffix(".reading") for one in steps if isinstance(one, Stateful) for term in one.gives
    }
    signals |= {field: name for name, fields in spectra_of(predictor).items() for field in fields}
    players: dict[str, list[str]] = {}
    for field in Response.of(predictor).fields:
        converted = (name for name in declared if field.name not in declared and field.name.startswith(f"{name}_in_"))
        name = signals.get(field.name) or max(converted, key=len, default=field.name)
        players.setdefault(name, []).append(field.name)
    return {name: tuple(fields) for name, fields in players.items()}


def spectra_of(predictor: Predictor) -> dict[str, list[str]]:
    """The fields of each spectrum that it reads."""
    try:
        found = json.loads(predictor.reading.get(SPECTRA, "{}"))
        return {name: list(map(str, fields)) for name, fields in found.items()}
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise InputError("this model's list of its spectra is damaged; build it again") from None


def read_training_rows(folder: Path, fields: Collection[Field]) -> pd.DataFrame:
    """Those of the fields that a result's data.csv has. A package has none."""
    if not fields or not (folder / TRAINING_ROWS).is_file():
        return pd.DataFrame()
    plain = tuple(replace(field, position=None, missing=(), optional=True) for field in fields)
    table = load(Query(str(folder / TRAINING_ROWS), Program(plain), reading={"decimal": "."})).table
    return table.dropna(axis=1, how="all")
