"""Scores records, as JSON brings them, by the rules for frames."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache
from math import isfinite, nan
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from mm2nn.data.cells import numbers
from mm2nn.data.quantities import carried_unit
from mm2nn.ir import row_evaluator
from mm2nn.ir.columns import GAP, Array, Column, Texts
from mm2nn.ir.predictor import STATUS
from mm2nn.ir.program import Field
from mm2nn.scoring.inputs import Inputs, Refusals, is_huge, levels, not_a_number, outputs

FEW_ROWS = 16  # up to here, one row after another is quicker than columns
REMEMBERED = 256  # sets of keys, and spellings of each field
LONGEST_REMEMBERED = 100
_NUMBER_TYPES = (int, float, np.integer, np.floating, np.bool_)
_BARE_NUMBER = re.compile(r"-?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")

Reader = Callable[[Any], Any]


class _NotANumber(Exception):
    pass


class Records:
    """Scores a few records with the row evaluator, which starts faster than the one for frames."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs, self._predictor = inputs, inputs.predictor
        self._readers = {
            field.name: self._number_reader(field) if field.kind == "number" else self._level_reader(field)
            for field in self._predictor.program.fields
        }
        optional = (field for field in self._predictor.program.fields if field.optional)
        self._absent: row_evaluator.Row = {field.name: nan if field.kind == "number" else None for field in optional}
        self._layout = lru_cache(REMEMBERED)(self._find_layout)

    @cached_property
    def _run(self) -> Callable[[row_evaluator.Row], row_evaluator.Row]:
        return row_evaluator.compile_program(self._predictor.plan)

    def one(self, record: Mapping[str, object]) -> dict[str, object]:
        row, reasons = self.typed(record)
        if reasons:
            return {**dict.fromkeys(self._predictor.outputs), STATUS: "; ".join(reasons)}
        row = self._run(row)
        return {name: _plain(row[name]) for name in self._predictor.outputs}

    def many(self, records: Sequence[Mapping[str, object]]) -> list[dict[str, object]]:
        if len(records) <= FEW_ROWS:
            return [self.one(record) for record in records]
        columns, refusals = self.columns(records)
        return plain_rows(outputs(self._predictor, columns, len(records), refusals))

    def columns(self, records: Sequence[Mapping[str, object]]) -> tuple[dict[str, Column], Refusals]:
        rows, reasons = zip(*map(self.typed, records), strict=True)
        refusals: Refusals = {place: each for place, each in enumerate(reasons) if each}
        columns = {
            field.name: row_evaluator.as_column([row[field.name] for row in rows], field.kind != "number")
            for field in self._predictor.program.fields
        }
        return columns, refusals

    def typed(self, record: Mapping[str, object]) -> tuple[row_evaluator.Row, list[str]]:
        row, reasons = self._absent.copy(), []
        for name, key, read in self._layout(tuple(record)):
            try:
                row[name] = read(record[key])
            except _NotANumber as refusal:
                row[name] = nan
                reasons.append(str(refusal))
        return row, reasons

    def _find_layout(self, keys: tuple[str, ...]) -> list[tuple[str, str, Reader]]:
        def converted(read: Reader, convert: Reader) -> Reader:
            """A duration such as 00:01:30 has a unit of its own."""
            return lambda value: read(value) if isinstance(value, str) and _has_unit(value) else convert(read(value))

        layout = []
        for field, place, conversion in self._inputs.places(keys):
            read = self._readers[field.name]
            read = converted(read, conversion.apply) if conversion and conversion.changes else read
            layout.append((field.name, keys[place], read))
        return layout

    def _number_reader(self, field: Field) -> Reader:
        point = self._predictor.reading.get("decimal") != ","

        @_remembering
        def from_text(text: str) -> float | None:
            values, unread = self._inputs.numbers(pd.Series([text], dtype=object), field)
            return None if unread[0] else float(values[0])

        markers = set(numbers.marker_values(field.missing).tolist())

        def read(value: Any) -> float:
            if type(value) is float and isfinite(value):
                return nan if value in markers else value
            if isinstance(value, str):
                if point and _BARE_NUMBER.fullmatch(value) and isfinite(bare := float(value)):
                    return read(bare)
            elif _is_gap(value):
                return nan
            elif isinstance(value, _NUMBER_TYPES) and not is_huge(value) and isfinite(value):
                return read(float(value))
            text = _encodable(str(value))
            if (number := from_text(text)) is None:
                raise _NotANumber(not_a_number(field, text))
            return float(number)

        return read

    def _level_reader(self, field: Field) -> Reader:
        @_remembering
        def from_text(text: str) -> str | None:
            level = levels(field, Texts(np.zeros(1, np.intp), (_encodable(text),)), self._inputs.truths)
            return None if level.codes[0] == GAP else level.spellings[level.codes[0]]

        def read(value: Any) -> Any:
            return from_text(value if type(value) is str else "" if _is_gap(value) else self._inputs.label(value))

        return read


def plain_rows(arrays: Mapping[str, Array]) -> list[dict[str, object]]:
    """A record for each row, with None for a gap."""
    values = (map(_plain, array.tolist()) for array in arrays.values())
    return [dict(zip(arrays, row, strict=True)) for row in zip(*values, strict=True)]


def _remembering(read: Callable[[str], Any]) -> Callable[[str], Any]:
    remembered = lru_cache(REMEMBERED)(read)
    return lambda text: remembered(text) if len(text) <= LONGEST_REMEMBERED else read(text)


def _is_gap(value: Any) -> bool:
    return value is None or (type(value) is not int and pd.isna(value) is True)


def _encodable(text: str) -> str:
    """JSON can hold half of a character, which UTF-8 cannot."""
    return _LONE_SURROGATE.sub("\ufffd", text)


def _plain(value: Any) -> object:
    return None if isinstance(value, float) and not isfinite(value) else value


def _has_unit(text: str) -> bool:
    """Such a text is read in the field's unit, whatever its key states."""
    return ":" in text or (not numbers.is_number(text) and bool(carried_unit(pa.array([text]))))
