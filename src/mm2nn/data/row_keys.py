"""The values that group, label and order rows."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from mm2nn.common.text import spell_number
from mm2nn.data.cells.levels import as_levels
from mm2nn.data.cells.sort_keys import natural_ranks, text_ranks
from mm2nn.data.dataset import Query
from mm2nn.data.quantities import carried_unit, without_unit
from mm2nn.data.rows import Rows
from mm2nn.data.times import MINUTES, Clock, TimeCells, parse_times
from mm2nn.data.wrapping import unwrap_counter
from mm2nn.ir.columns import GAP, Column, Indices, Mask, Numbers, Texts, gaps, level_key
from mm2nn.ir.expressions import Expression, Reference, evaluate
from mm2nn.ir.program import Field


def key_fields_of(query: Query) -> dict[str, Field]:
    """Key columns are read as texts, with their own field's markers or else those that all fields share."""
    fields = query.variables.fields
    shared = tuple(set.intersection(*(set(field.missing) for field in fields))) if fields else ()
    declared = {field.column: field for field in fields}
    return {
        key: replace(declared.get(key, Field("", key, missing=shared)), name=f"key {key}", kind="category")
        for key in (*query.group_by, query.order_by, query.batch, query.phase)
        if isinstance(key, str)
    }


def key_values(
    key: str | Expression, key_fields: Mapping[str, Field], columns: Mapping[str, Column], count: int
) -> Column:
    """A key's value in each row."""
    with np.errstate(all="ignore"):
        return rows_of(evaluate(Reference(key_fields[key].name) if isinstance(key, str) else key, columns), count)


def rows_of(column: Column, count: int) -> Column:
    """The column, or a constant repeated for each row."""
    if isinstance(column, Texts):
        return Texts(np.broadcast_to(column.codes, count), column.spellings)
    return column if column.ndim else np.full(count, column)


def group_codes(column: Column) -> Indices:
    """A whole number for each distinct value; texts that are one level share it."""
    if not isinstance(column, Texts):
        return pd.factorize(column)[0]
    merged = pd.factorize(np.array(list(map(level_key, column.spellings)), dtype=object))[0]
    return np.append(merged, GAP)[column.codes]


def labels(column: Column) -> Texts:
    """Each label once."""
    if isinstance(column, Texts):
        return as_levels(Texts(np.where(gaps(column), len(column.spellings), column.codes), (*column.spellings, "")))
    codes, values = pd.factorize(column + 0.0)
    return Texts(codes, tuple(map(spell_number, values.tolist())))


def sortable(column: Column, query: Query, rows: Rows, kept: Mask) -> Numbers:
    """Numbers that sort as the column's values do."""
    if not isinstance(column, Texts):
        return column
    if not isinstance(query.order_by, str):
        return np.append(natural_ranks(column.spellings), np.nan)[column.codes]
    usable = np.flatnonzero(kept & ~gaps(column))
    codes, used = pd.factorize(column.codes[usable])
    values = [column.spellings[code] for code in used.tolist()]
    if (unit := carried_unit(pa.array(values, pa.string()))) and all(unit in value for value in values):
        values = without_unit(pa.array(values), unit).to_pylist()
    keys = np.full(len(kept), np.nan)

    def at(row: int) -> str:
        return rows.at(usable[row], f"key {query.order_by}")

    times = TimeCells(Clock((query.order_by,)), [pa.array(values, pa.string()).take(codes)], "", at, rows.files[usable])
    found, notation = times.moments(query.reading)
    if notation == "numbers":
        keys[usable] = unwrap_counter(found, times.files)[0]
    elif notation != "texts" or (values and all(re.match(MINUTES, value) for value in values)):
        keys[usable] = parse_times(times, query.reading).seconds
    else:
        keys[usable] = text_ranks(values)[codes]
    return keys
