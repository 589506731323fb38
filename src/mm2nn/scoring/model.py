"""A trained model, ready to score frames and files."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from mm2nn.core.columns import Column, Mask, Numbers, level_key, to_table
from mm2nn.core.expressions import Call, Constant, Expression
from mm2nn.core.faults import InputError
from mm2nn.core.predictor import STATUS, Predictor
from mm2nn.core.program import Define, Field
from mm2nn.data import DataError, numbers
from mm2nn.data.errors import quoted
from mm2nn.data.headers import locate, name_key
from mm2nn.data.joining import with_origins
from mm2nn.data.levels import as_levels, spelled
from mm2nn.data.reader import TypedBlock, misfit, open_sheet, typed_blocks
from mm2nn.data.sheet import Cells, Sheet
from mm2nn.data.sources import for_new_data, resolve
from mm2nn.data.stated import conversions
from mm2nn.data.writing import as_cells

FILE = "file"
READERS = {".pmml": "mm2nn.scoring.pmml", ".pfa": "mm2nn.scoring.pfa"}


@dataclass(frozen=True, eq=False)
class Model:
    """Safe to share between threads."""

    predictor: Predictor

    def predict(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The outputs for each row of a frame that has the data's own column names."""
        fields = self.predictor.program.fields
        names = [str(name) for name in frame.columns]
        # A position counts only where there are no names: a frame's columns may come in any order.
        named = any(isinstance(name, str) for name in frame.columns)
        places, problems = locate([Field(f.name, f.column) for f in fields] if named else fields, names, "the data")
        stated, clashes = conversions(fields, names, (), places, "the data")
        if problems or clashes:
            raise DataError(*problems, *clashes)
        columns: dict[str, Column] = {}
        refusals: dict[int, list[str]] = defaultdict(list)
        for field in fields:
            given = frame.iloc[:, places[field.column]]
            if field.kind == "category":
                columns[field.name] = as_levels(spelled([self._labels(given)]), field.missing)
            else:
                values, unread = self._numbers(given, field)
                columns[field.name] = stated[field.name].apply(values) if field.name in stated else values
                if unread.any():
                    _refuse_texts(field, as_cells(given), unread, refusals)
        return self._outputs(columns, len(frame), refusals).set_axis(frame.index)

    def predict_row(self, row: Mapping[str, object]) -> dict[str, object]:
        """As `predict`, from a record under the data's own column names to plain values, with None for a gap."""
        outputs = self.predict(pd.DataFrame([row], index=[0])).iloc[0].to_dict()
        return {str(name): None if pd.isna(value) else value for name, value in outputs.items()}

    def predict_rows(self, rows: Sequence[Mapping[str, object]]) -> list[dict[str, object]]:
        return [self.predict_row(row) for row in rows]

    def score(self, data: Path | str, sheet: str | None = None, database: str | None = None) -> Iterator[pd.DataFrame]:
        """Chunks, at least one, of the data's columns as written and then the outputs.

        `data` is a file, a glob or a pattern; or SQL, if `database` names the environment variable with the URL.
        The rows of a glob or pattern start with their `file`. A column with an output's name gets `input_` before it.
        """
        given = {key: value for key, value in {"sheet": sheet, "database": database}.items() if value is not None}
        paths, reading = resolve(str(data), {**for_new_data(self.predictor.reading), **given})
        fields, done = self.predictor.program.fields, 0
        own = [FILE] if database is None and paths != [Path(data)] else []
        opened = lru_cache(1)(lambda path: open_sheet(path, fields, reading))
        headings: dict[tuple[str, int], str] = {}
        for path in paths:
            table, problems = opened(path)
            if problems:
                raise DataError(*with_origins(problems, reading))
            for key, name in zip(_keys(table.names), table.names, strict=True):
                headings.setdefault(key, name)
        names = _apart_from([*own, *self.predictor.outputs], list(headings.values()))
        for path in paths:
            table, problems = opened(path)
            for typed in typed_blocks(table, fields, reading, problems):
                if problems:
                    raise DataError(*problems)
                count, cells = len(typed.block.rows), dict(zip(_keys(table.names), typed.block.columns, strict=True))
                columns = [pa.repeat(str(path), count) for _ in own]
                columns += [cells[key] if key in cells else pa.repeat("", count) for key in headings]
                written = pa.table(columns, names=list(map(str, range(len(columns))))).to_pandas()
                chunk = pd.concat([written.set_axis(own + names, axis=1), self._scored(typed, table)], axis=1)
                yield chunk.set_axis(pd.RangeIndex(done, done + len(chunk)))
                done += len(chunk)

    def _scored(self, typed: TypedBlock, sheet: Sheet) -> pd.DataFrame:
        block, columns = typed.block, dict[str, Column](typed.numbers)
        refusals: dict[int, list[str]] = defaultdict(list)
        for field in self.predictor.program.fields:
            if field.kind == "category":
                columns[field.name] = as_levels(spelled([typed.texts[field.name]]), field.missing)
            elif typed.unread[field.name].any():
                _refuse_texts(field, block.columns[sheet.places[field.column]], typed.unread[field.name], refusals)
        for row in np.flatnonzero(block.surplus).tolist():
            refusals[row] = [misfit(block.surplus[row], sheet.width)]
        return self._outputs(columns, len(block.rows), refusals)

    def _outputs(self, columns: Mapping[str, Column], rows: int, refusals: Mapping[int, list[str]]) -> pd.DataFrame:
        outputs = self.predictor.evaluate(to_table(columns, pd.RangeIndex(rows)))
        if refusals:
            outputs.loc[list(refusals), :] = np.nan
            outputs.loc[list(refusals), STATUS] = ["; ".join(reasons) for reasons in refusals.values()]
        return outputs

    def _numbers(self, given: "pd.Series[Any]", field: Field) -> tuple[Numbers, Mask]:
        if given.dtype.kind in "fiub":
            values = numbers.unmarked(given.to_numpy(np.float64, na_value=np.nan), field.missing)
            return np.where(np.isinf(values), np.nan, values), np.isinf(values)
        # Each row stands alone, so that its result does not depend on the rows sent with it.
        cells, censored = as_cells(given), self.predictor.reading.get("censored")
        values, unread = numbers.parse(cells, ".", field.missing, censored)
        decimal = self.predictor.reading.get("decimal")
        if decimal == ",":
            is_text = np.array([isinstance(value, str) for value in given.tolist()], dtype=bool)
            by_comma, unread_by_comma = numbers.parse(cells, ",", field.missing, censored)
            is_text &= ~unread_by_comma
            return np.where(is_text, by_comma, values), unread & ~is_text
        if decimal is None:
            unread |= numbers.matching(cells, r"^\s*[-+−]?\d+,\d{3}\s*$") & ~np.isnan(values)
        return values, unread

    def _labels(self, given: "pd.Series[Any]") -> Cells:
        """pandas turns the tool `01` into 1 or 1.0; such a number stands for the one level that it can have been."""
        if isinstance(given.dtype, pd.StringDtype):
            return as_cells(given)

        def label(value: object) -> str:
            if isinstance(value, bool) or not isinstance(value, int | float | np.number):
                return str(value)
            levels = self._numeric_levels.get(float(value), ())
            return next(iter(levels)) if len(levels) == 1 else str(value)

        return pa.array(
            [label(value) for value in given.tolist()], pa.string(), mask=given.isna().to_numpy()
        ).fill_null("")

    @cached_property
    def _numeric_levels(self) -> dict[float, set[str]]:
        program = self.predictor.program
        texts = {text for step in program.steps if isinstance(step, Define) for text in _texts(step.expression)}
        texts.update(marker for field in program.fields if field.kind == "category" for marker in field.missing)
        levels = defaultdict(set)
        for text in map(level_key, texts):
            if text.isascii() and text.removeprefix("-").replace(".", "", 1).isdigit():
                levels[float(text)].add(text)
        return dict(levels)


def load(path: Path | str) -> Model:
    """The model in a .pmml or .pfa file, or in a result folder."""
    path = Path(path)
    if path.is_dir():
        if not (path / "model.pmml").is_file():
            results = sorted(str(found.parent) for found in path.glob("*/model.pmml"))
            raise InputError(f"{path} holds no model.pmml" + (f"; name one of {', '.join(results)}" if results else ""))
        path /= "model.pmml"
    if not path.is_file():
        raise InputError(f"there is no file or folder {path}")
    if path.suffix.lower() not in READERS:
        raise InputError(f"{path} is not a .pmml file, a .pfa file or a result folder")
    return Model(import_module(READERS[path.suffix.lower()]).read(path))


def _refuse_texts(field: Field, cells: Cells, unread: Mask, refusals: dict[int, list[str]]) -> None:
    rows = np.flatnonzero(unread)
    for row, cell in zip(rows.tolist(), cells.take(rows).to_pylist(), strict=True):
        refusals[row].append(f"{field.name} is {quoted(cell)}, not a number")


def _keys(names: Sequence[str]) -> Iterator[tuple[str, int]]:
    """What makes a column of one file the same as one of another."""
    seen = Counter[str]()
    for key in map(name_key, names):
        seen[key] += 1
        yield key, seen[key]


def _apart_from(outputs: Sequence[str], names: Sequence[str]) -> list[str]:
    def free(name: str) -> str:
        return free(f"input_{name}") if name in outputs or name in names else name

    return [free(name) if name in outputs else name for name in names]


def _texts(expression: Expression) -> Iterator[str]:
    if isinstance(expression, Constant) and isinstance(expression.value, str):
        yield expression.value
    elif isinstance(expression, Call):
        for argument in expression.arguments:
            yield from _texts(argument)
