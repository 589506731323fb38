"""Turns the values that a caller gives into a model's fields, and says why it cannot."""

import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from mm2nn.data import DataError
from mm2nn.data.cells import numbers
from mm2nn.data.cells.decimals import NO_THOUSANDS
from mm2nn.data.cells.levels import as_levels, encode_cells
from mm2nn.data.conversion import Conversion
from mm2nn.data.csv_output import as_cells
from mm2nn.data.durations import with_durations
from mm2nn.data.errors import problem, quoted
from mm2nn.data.frames import flattened
from mm2nn.data.headers import locate
from mm2nn.data.row_units import in_own_unit
from mm2nn.data.sheet import Cells
from mm2nn.data.stated_units import stated_units
from mm2nn.ir.columns import GAP, Array, Column, Mask, Numbers, Texts, level_key
from mm2nn.ir.expressions import Call, Constant, Expression
from mm2nn.ir.predictor import STATUS, Predictor
from mm2nn.ir.program import Define, ExactField, Field
from mm2nn.scoring.known_levels import Truths, truths_in

Refusals: TypeAlias = dict[int, list[str]]  # the reasons, by row
Place: TypeAlias = tuple[Field, int, Conversion | None]


@dataclass(frozen=True, eq=False)
class Inputs:
    """Reads a predictor's fields from frames and cells."""

    predictor: Predictor

    def places(self, headings: Sequence[object], units: Sequence[str] = ()) -> list[Place]:
        """Where each field stands, and how to get it into the model's unit."""
        fields, names = self.predictor.program.fields, [str(name) for name in headings]
        # A position counts only where there are no names: a frame's columns may come in any order.
        named = not names or any(isinstance(name, str) for name in headings)
        places, problems = locate([replace(f, position=None) for f in fields] if named else fields, names, "the data")
        stated = stated_units(fields, names, units, places, "the data")
        if problems and (misnamed := [f for f in fields if f.column not in places and f.name in names]):
            told = (f'{one.name} needs the heading that it had in training: "{one.column}"' for one in misnamed)
            problems = [problem("absent-column", text, one.column) for text, one in zip(told, misnamed, strict=True)]
        if problems or stated.problems:
            raise DataError(*problems, *stated.problems)
        return [(one, places[one.column], stated.conversions.get(one.name)) for one in fields if one.column in places]

    def of_frame(self, frame: pd.DataFrame) -> tuple[dict[str, Column], Refusals]:
        columns: dict[str, Column] = {
            field.name: np.full(len(frame), np.nan) if field.kind == "number" else Texts(np.full(len(frame), GAP), ())
            for field in self.predictor.program.fields
            if field.optional
        }
        refusals: Refusals = {}
        frame, units = flattened(frame)
        for field, place, conversion in self.places(frame.columns.tolist(), units):
            given = frame.iloc[:, place]
            if field.kind == "category":
                columns[field.name] = levels(field, self._labels(given), self.truths)
            else:
                values, unread = self.numbers(given, replace(field, unit=conversion.unit) if conversion else field)
                columns[field.name] = conversion.apply(values) if conversion else values
                if unread.any():
                    refuse_texts(field, as_cells(given), unread, refusals)
        return columns, refusals

    def numbers(self, given: "pd.Series[Any]", field: Field) -> tuple[Numbers, Mask]:
        values, unread = parse_each(given, field, self.predictor.reading)
        if not isinstance(field, ExactField):
            cells = as_cells(given) if unread.any() else None
            if cells is not None and (carried := in_own_unit(field, cells)):
                texts = pd.Series(carried[0].to_pylist(), dtype=object)
                bare, still_unread = parse_each(texts, field, self.predictor.reading)
                values, unread = np.where(unread, carried[1].apply(bare), values), unread & still_unread
            return with_durations(field, values, unread, cells, field.column, self.predictor.reading)
        cells = None if given.dtype.kind in "fiub" else as_cells(given)
        return exact_numbers(field, values, unread, cells), np.zeros_like(unread)

    def label(self, value: object) -> str:
        """pandas turns the tool `01` into 1 or 1.0; such a number stands for the one level that it can have been."""
        if not isinstance(value, int | float | np.number) or is_huge(value):
            return str(value)
        levels = self._numeric_levels.get(str(value).lower() if isinstance(value, bool) else float(value), ())
        return next(iter(levels)) if len(levels) == 1 else str(value)

    def _labels(self, given: "pd.Series[Any]") -> Texts:
        if isinstance(given.dtype, pd.StringDtype):
            return encode_cells([as_cells(given)])
        if given.dtype == object and pd.api.types.infer_dtype(given) != "string":  # 1, 1.0 and True must stay apart
            labels = [self.label(value) for value in given.tolist()]
            return encode_cells([pa.array(labels, pa.string(), mask=given.isna().to_numpy()).fill_null("")])
        codes, distinct = pd.factorize(given)
        return Texts(np.where(codes < 0, len(distinct), codes), (*map(self.label, distinct.tolist()), ""))

    @cached_property
    def truths(self) -> Truths:
        return truths_in(self.predictor.program)

    @cached_property
    def _exact(self) -> bool:
        return any(isinstance(field, ExactField) for field in self.predictor.program.fields)

    @cached_property
    def _numeric_levels(self) -> dict[float | str, set[str]]:
        program = self.predictor.program
        texts = {text for step in program.steps if isinstance(step, Define) for text in _texts(step.expression)}
        texts.update(marker for field in program.fields if field.kind == "category" for marker in field.missing)
        levels = defaultdict[float | str, set[str]](set)
        for text in texts if self._exact else map(level_key, texts):
            if text.lower() in ("true", "false") and self._exact:
                levels[text.lower()].add(text)
            if text.isascii() and text.strip().removeprefix("-").replace(".", "", 1).isdigit():
                levels[float(text)].add(text)
        return dict(levels)


def parse_each(given: "pd.Series[Any]", field: Field, reading: Mapping[str, str]) -> tuple[Numbers, Mask]:
    """The numbers, and which values are none. Each stands alone, whatever rows are sent with it."""
    if given.dtype.kind in "fiub":
        values = numbers.mask_missing_numbers(given.to_numpy(np.float64, na_value=np.nan), field.missing)
        endless = np.isinf(values)
        return np.where(endless, np.nan, values) if endless.any() else values, endless
    cells, censored = as_cells(given), reading.get("censored")
    values, unread = numbers.parse(cells, ".", field.missing, censored)
    decimal = reading.get("decimal")
    if decimal == ",":
        is_text = np.array([isinstance(value, str) for value in given.tolist()], dtype=bool)
        by_comma, unread_by_comma = numbers.parse(cells, ",", field.missing, censored)
        is_text &= ~unread_by_comma
        if NO_THOUSANDS in reading:  # then `221.125` is as its float would be
            is_text &= np.isnan(values) | numbers.matching(cells, "[,，]")
        return np.where(is_text, by_comma, values), unread & ~is_text
    if decimal is None:
        unread |= numbers.matching(cells, r"^\PN*\pN+[,，]\pN{3}\PN*$") & ~np.isnan(values)
    return values, unread


def levels(field: Field, written: Texts, truths: Truths) -> Texts:
    """The cells as a category's levels, with markers as missing, and true and false as training spelled them."""
    if not isinstance(field, ExactField):
        if (pair := truths.get(field.column)) and "true" not in pair:
            spelled = dict(zip(("false", "true"), pair, strict=True))
            written = Texts(written.codes, tuple(spelled.get(level_key(text), text) for text in written.spellings))
        return as_levels(written, field.missing)
    blank = np.array([text in ("", *field.missing) for text in written.spellings], dtype=bool)
    return Texts(np.where(blank[written.codes], GAP, written.codes), written.spellings)


def exact_numbers(field: Field, values: Numbers, unread: Mask, cells: Cells | None) -> Numbers:
    """With infinity for each text, even one such as "NA", that the model does not list as a gap."""
    values = np.where(unread, np.inf, values)
    if cells is not None and len(rows := np.flatnonzero(np.isnan(values))):
        empty = {"", "nan", "NaN", *field.missing}
        values[rows] = [np.nan if (cell or "").strip() in empty else np.inf for cell in cells.take(rows).to_pylist()]
    return values


def is_huge(value: object) -> bool:
    """A whole number that no float can hold."""
    return isinstance(value, int) and abs(value) > sys.float_info.max


def not_a_number(field: Field, cell: str) -> str:
    """The status of a row with text in a number's cell."""
    return f"{field.label} is {quoted(cell)}, not a number"


def refuse_texts(field: Field, cells: Cells, unread: Mask, refusals: Refusals) -> None:
    """Notes a refusal for each row whose cell is no number."""
    rows = np.flatnonzero(unread)
    for row, cell in zip(rows.tolist(), cells.take(rows).to_pylist(), strict=True):
        refusals.setdefault(row, []).append(not_a_number(field, cell))


def outputs(predictor: Predictor, columns: Mapping[str, Column], rows: int, refusals: Refusals) -> dict[str, Array]:
    """The predictor's outputs for rows that each stand alone."""
    return refuse_rows(predictor.run(columns, rows), refusals)


def refuse_rows(arrays: dict[str, Array], refusals: Refusals) -> dict[str, Array]:
    """A refused row has nothing but its reasons."""
    if refusals:
        for values in arrays.values():
            values[list(refusals)] = np.nan
        status = arrays.setdefault(STATUS, np.full(len(values), np.nan, object))
        status[list(refusals)] = ["; ".join(reasons) for reasons in refusals.values()]
    return arrays


def _texts(expression: Expression) -> Iterator[str]:
    if isinstance(expression, Constant) and isinstance(expression.value, str):
        yield expression.value
    elif isinstance(expression, Call):
        for argument in expression.arguments:
            yield from _texts(argument)
