"""A query to a data set: read, derive, filter, group and order."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mm2nn.core.columns import GAP, Column, Indices, Mask, Numbers, Texts, gaps, level_key, to_table
from mm2nn.core.expressions import Expression, Reference, evaluate, references
from mm2nn.core.faults import InputError
from mm2nn.core.program import Field
from mm2nn.data import files, sources
from mm2nn.data.adopting import converting
from mm2nn.data.dataset import Dataset, Query
from mm2nn.data.errors import DataError, Problem, and_more, problem, quoted
from mm2nn.data.gathering import Rows
from mm2nn.data.joining import SAMPLE_NUMBER, gather_joined, scoring_settings, sources_of
from mm2nn.data.keys import combined, linked
from mm2nn.data.levels import as_levels, spelled
from mm2nn.data.numbers import is_censored, is_number
from mm2nn.data.ordering import natural_ranks, sort_keys
from mm2nn.data.portions import Portions
from mm2nn.data.times import Clock, Times, date_order, read_times
from mm2nn.data.windows import windows

WHERE_FALSE = "`where` is false"
WHERE_EMPTY = "`where` needs a value that is empty"
NO_GROUP = "the `group by` value is empty"
NO_ORDER = "the `order by` value is empty"
NO_BATCH = "the `batch` value is empty"
NO_TIME = "the `time` value is empty"
SHARED_ROWS = "Rows that share a row of a joined file stay together in validation."
MOST_MARKERS = 3


def load_if_any(query: Query, portions: Portions | None = None) -> Dataset | None:
    """For one part of the data among many, which may well have no rows."""
    try:
        return load(query, portions)
    except DataError as error:
        if all(fault.check in ("no-rows", "where-leaves-no-rows") for fault in error.faults):
            return None
        raise InputError(*error.faults) from None


def load(query: Query, portions: Portions | None = None) -> Dataset:
    """Raises DataError with every fault that it finds."""
    found, problems = sources_of(query), list[Problem]()
    key_fields = key_fields_of(query)
    with ThreadPoolExecutor(1) as pool:
        paths = [path for source in found if not source.is_query for path in source.paths]
        digest = pool.submit(files.digest, [] if portions and portions.taken else paths)
        rows = gather_joined(query, found, (*query.variables.fields, *key_fields.values()), problems, portions)
    fingerprint = sources.digest_of_values(rows.fields.values()) if found[0].is_query else None
    count = len(rows.numbers)
    variables, notes = converting(query.variables, rows.read_as)
    for wanted, read in zip(query.variables.fields, variables.fields, strict=True):
        rows.fields[read.name] = rows.fields.pop(wanted.name)
    columns = variables.run(rows.fields, count)
    rows.fields.clear()

    def computed(key: str | Expression) -> Column:
        with np.errstate(all="ignore"):
            return rows_of(evaluate(Reference(key_fields[key].name) if isinstance(key, str) else key, columns), count)

    truths = [np.asarray(computed(condition)) for condition in query.where]
    problems.extend(_texts_for_numbers(query, rows, truths))
    kept, left_out = np.ones(count, bool), Counter(rows.skipped)

    def leave_out(reason: str, unfit: Mask) -> None:
        left_out[reason] += int((kept & unfit).sum())
        kept[unfit] = False

    for truth in truths:
        leave_out(WHERE_FALSE, truth == 0)
    for truth in truths:
        leave_out(WHERE_EMPTY, np.isnan(truth))
    group_keys = [_identities(computed(key)) for key in query.group_by]
    for key in group_keys:
        leave_out(NO_GROUP, key == GAP)
    file_names = Texts(rows.files, tuple(map(str, rows.paths)))
    batches = file_names if query.batch_by_file else None if query.batch is None else labels(computed(query.batch))
    phases = None if query.phase is None else labels(computed(query.phase))
    if batches:
        leave_out(NO_BATCH, gaps(batches))
    order = times = None
    try:
        if query.rate:
            times = Times(np.asarray(columns.pop(SAMPLE_NUMBER)) / query.rate, "numbers")
        elif query.time:
            times = read_times(query.time, rows, query.reading, kept)
            leave_out(NO_TIME, np.isnan(times.seconds))
            batches = windows(times.seconds, query.batch_seconds) if query.batch_seconds else batches
        if isinstance(query.order_by, Clock):
            same = times if query.order_by == query.time else None
            order = (same or read_times(query.order_by, rows, query.reading, kept)).seconds
        elif query.order_by is not None:
            order = _sortable(computed(query.order_by), query, rows, kept)
        if order is not None:
            leave_out(NO_ORDER, np.isnan(order))
    except DataError as error:
        problems.extend(error.problems)
    if not problems and not kept.any():
        problems.append(_no_rows(query, +left_out))
    if problems:
        raise DataError(*_once_each(problems))

    if query.group_by_file:
        group_keys.append(rows.files)
    for field in key_fields.values():
        del columns[field.name]
    index = pd.RangeIndex(int(kept.sum()))
    groupings = [combined([key[kept] for key in group_keys], len(index))] if group_keys else []
    groupings += [batches.codes[kept]] if batches else []
    shared = [numbers[kept] for numbers in rows.shared if np.bincount(numbers[kept]).max() > 1]
    return Dataset(
        query=replace(query, variables=variables, reading=date_order(times) | scoring_settings(query, rows)),
        table=to_table({name: _only(rows_of(columns.pop(name), count), kept) for name in list(columns)}, index),
        groups=linked(groupings + shared) if groupings or shared else None,
        order=None if order is None else np.unique(order[kept], return_inverse=True)[1],
        origin=pd.DataFrame({"file": _categories(file_names, kept), "row": rows.numbers[kept]}, copy=False),
        columns=rows.names,
        rows_read=rows.count_read,
        left_out=dict(+left_out),
        digest=fingerprint or digest.result(),
        notes=(*notes, *rows.notes, *([SHARED_ROWS] if shared and not batches else [])),
        times=times and (times if kept.all() else times.only(np.flatnonzero(kept))),
        batches=_categories(batches, kept).remove_unused_categories() if batches else None,
        phases=_categories(phases, kept).remove_unused_categories() if phases else None,
    )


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


def rows_of(column: Column, count: int) -> Column:
    if isinstance(column, Texts):
        return Texts(np.broadcast_to(column.codes, count), column.spellings)
    return column if column.ndim else np.full(count, column)


def _only(column: Column, kept: Mask) -> Column:
    """Levels that occur only in other rows go too."""
    if not isinstance(column, Texts):
        return column if kept.all() else column[kept]
    codes = column.codes[kept]
    used = sorted(np.flatnonzero(np.bincount(codes[codes != GAP])).tolist(), key=column.spellings.__getitem__)
    renumbered = np.full(len(column.spellings) + 1, GAP)
    renumbered[used] = np.arange(len(used))
    return Texts(renumbered[codes], tuple(column.spellings[code] for code in used))


def _identities(column: Column) -> Indices:
    if not isinstance(column, Texts):
        return pd.factorize(column)[0]
    merged = pd.factorize(np.array(list(map(level_key, column.spellings)), dtype=object))[0]
    return np.append(merged, GAP)[column.codes]


def labels(column: Column) -> Texts:
    """Each label once."""
    if isinstance(column, Texts):
        return as_levels(Texts(np.where(gaps(column), len(column.spellings), column.codes), (*column.spellings, "")))
    codes, values = pd.factorize(column + 0.0)
    return Texts(codes, tuple(repr(value).removesuffix(".0") for value in values.tolist()))


def _categories(labels: Texts, kept: Mask) -> "pd.Categorical[Any]":
    return pd.Categorical.from_codes(labels.codes[kept], pd.Index(labels.spellings))


def _sortable(column: Column, query: Query, rows: Rows, kept: Mask) -> Numbers:
    if not isinstance(column, Texts):
        return column
    if not isinstance(query.order_by, str):
        return np.append(natural_ranks(column.spellings), np.nan)[column.codes]
    usable = np.flatnonzero(kept & ~gaps(column))
    codes, used = pd.factorize(column.codes[usable])
    values = [column.spellings[code] for code in used.tolist()]
    keys = np.full(len(kept), np.nan)

    def at(code: int) -> str:
        return rows.at(usable[codes == code][0], f"key {query.order_by}")

    keys[usable] = sort_keys(values, query.order_by, query.reading, at)[codes]
    return keys


def _texts_for_numbers(query: Query, rows: Rows, truths: Sequence[Numbers]) -> Iterator[Problem]:
    """Text is no fault in a row that `where` leaves out whatever the cell might mean."""
    excused = np.zeros(len(rows.numbers), bool)
    for condition, truth in zip(query.where, truths, strict=True):
        undecided = np.isnan(truth)
        for field in query.variables.reduced_to(references(condition)).fields:
            if field.name in rows.unread:
                undecided[rows.unread[field.name][0]] = False
        excused |= (truth == 0) | undecided
    for field in query.variables.fields:
        if field.name in rows.unread:
            places, cells = rows.unread[field.name]
            texts = spelled(cells).objects()[~excused[places]].tolist()
            if texts:
                yield _text_for_number(rows.at(places[~excused[places]][0], field.name), field, texts)


def _text_for_number(at: str, field: Field, texts: list[str]) -> Problem:
    distinct = list(dict.fromkeys(map(str.strip, texts)))
    if is_number(distinct[0]) and ("," in distinct[0] or "." in distinct[0]) and "e" not in distinct[0].lower():
        advice = "its decimal mark is not that of the column; correct the cell, or set `decimal` in the data block"
    elif is_censored(distinct[0]):
        advice = (
            'it gives only a limit; in the data block, write `censored "half"` to read "<x" as x / 2, '
            'or else "limit", "zero" or "missing"'
        )
    else:
        markers = ", ".join(map(quoted, distinct[:MOST_MARKERS]))
        advice = f"correct the cell or, if it stands for no reading, write `missing {markers}`"
        if len(distinct) > MOST_MARKERS:
            advice += f"; if the column holds labels, declare `{field.name}: category`"
    message = f'{at}, column "{field.column}": {quoted(texts[0])} is not a number{and_more(len(texts))}; {advice}'
    return problem("text-in-number", message, field.column)


def _no_rows(query: Query, left_out: Mapping[str, int]) -> Problem:
    if not left_out:
        return problem("no-rows", f"{query.path} has no rows under its header")
    reasons = "; ".join(f"{reason} in {count:,}" for reason, count in left_out.items())
    if WHERE_FALSE in left_out or WHERE_EMPTY in left_out:
        return problem("where-leaves-no-rows", f"`where` leaves no rows of {query.path}: {reasons}")
    return problem("no-rows", f"no rows of {query.path} are left: {reasons}")


def _once_each(problems: Sequence[Problem]) -> Iterator[Problem]:
    """A fault that many files of a glob share is told once."""
    alike: dict[tuple[str | None, str], list[Problem]] = {}
    for column, fault in dict.fromkeys(problems):
        alike.setdefault((column, fault.message if fault.check == "bad-setting" else fault.check), []).append(
            (column, fault)
        )
    for (column, fault), *others in alike.values():
        tail = f" (likewise in {len(others)} more of the files)" if others else ""
        yield column, replace(fault, message=fault.message + tail)
