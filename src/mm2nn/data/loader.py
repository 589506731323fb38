"""A query to a data set: read, derive, filter, group and order."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mm2nn.common.errors import InputError
from mm2nn.data import files, sources
from mm2nn.data.batch_windows import windows
from mm2nn.data.dataset import Dataset, Loaded, Query
from mm2nn.data.errors import DataError, Problem
from mm2nn.data.joins.join import SAMPLE_NUMBER, gather_joined, scoring_settings, sources_of
from mm2nn.data.joins.keys import combine_keys, link_groups
from mm2nn.data.portions import Portions
from mm2nn.data.row_faults import (
    NO_BATCH,
    NO_GROUP,
    NO_ORDER,
    NO_TIME,
    WHERE_EMPTY,
    WHERE_FALSE,
    dates_as_texts,
    no_rows,
    once_each,
    texts_for_numbers,
)
from mm2nn.data.row_keys import group_codes, key_fields_of, key_values, labels, rows_of, sortable
from mm2nn.data.stated_fields import converting
from mm2nn.data.times import Clock, Times, read_dates, read_times, settled_by, zone_of
from mm2nn.ir.columns import GAP, Column, Mask, Texts, gaps, to_table
from mm2nn.ir.expressions import Expression

SHARED_ROWS = "Rows that share a row of a joined file stay together in validation."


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
    if isinstance(query.path, Loaded):
        if portions:
            portions.more = False
        return query.path.dataset
    found, problems = sources_of(query), list[Problem]()
    key_fields = key_fields_of(query)
    with ThreadPoolExecutor(1) as pool:
        paths = [path for source in found if not source.is_query for path in source.paths]
        digest = pool.submit(files.digest, [] if portions and portions.taken else paths)
        rows = gather_joined(query, found, (*query.variables.fields, *key_fields.values()), problems, portions)
    fingerprint = sources.digest_of_values(rows.fields.values()) if found[0].is_query else None
    count, query = len(rows.numbers), replace(query, reading={**rows.settled, **query.reading})
    variables, notes = converting(query.variables, rows.read_as)
    for wanted, read in zip(query.variables.fields, variables.fields, strict=True):
        rows.fields[read.name] = rows.fields.pop(wanted.name)
    rows.fields.update({name: read_dates(name, clock, rows, query.reading) for name, clock in query.moments})
    columns = variables.run(rows.fields, count)
    rows.fields.clear()

    def computed(key: str | Expression) -> Column:
        return key_values(key, key_fields, columns, count)

    truths = [np.asarray(computed(condition)) for condition in query.where]
    problems.extend(texts_for_numbers(query, rows, columns, truths))
    problems.extend(dates_as_texts(query, rows, columns))
    kept, left_out = np.ones(count, bool), Counter(rows.skipped)

    def leave_out(reason: str, unfit: Mask) -> None:
        left_out[reason] += int((kept & unfit).sum())
        kept[unfit] = False

    for truth in truths:
        leave_out(WHERE_FALSE, truth == 0)
    for truth in truths:
        leave_out(WHERE_EMPTY, np.isnan(truth))
    group_keys = [group_codes(computed(key)) for key in query.group_by]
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
            in_parts = {"usual zone": ""} if query.only else {}  # one part alone must not change its clock
            times = read_times(query.time, rows, in_parts | dict(query.reading), kept, strict=True)
            leave_out(NO_TIME, np.isnan(times.seconds))
            if query.batch_seconds:
                batches = windows(times.seconds, times.wall, times.zone, query.batch_seconds)
        if isinstance(query.order_by, Clock):
            same = times if query.order_by == query.time else None
            order = (same or read_times(query.order_by, rows, query.reading, kept)).seconds
        elif query.order_by is not None:
            order = sortable(computed(query.order_by), query, rows, kept)
        if order is not None:
            leave_out(NO_ORDER, np.isnan(order))
    except DataError as error:
        problems.extend(error.problems)
    if not problems and not kept.any():
        problems.append(no_rows(query, +left_out))
    if problems:
        raise DataError(*once_each(problems))

    if query.group_by_file:
        group_keys.append(rows.files)
    for field in key_fields.values():
        del columns[field.name]
    index = pd.RangeIndex(int(kept.sum()))
    groupings = [combine_keys([key[kept] for key in group_keys], len(index))] if group_keys else []
    groupings += [batches.codes[kept]] if batches else []
    shared = [numbers[kept] for numbers in rows.shared if np.bincount(numbers[kept]).max() > 1]
    return Dataset(
        query=replace(query, variables=variables, reading=settled_by(times) | scoring_settings(query, rows)),
        table=to_table({name: _only(rows_of(columns.pop(name), count), kept) for name in list(columns)}, index),
        groups=link_groups(groupings + shared) if groupings or shared else None,
        order=None if order is None else np.unique(order[kept], return_inverse=True)[1],
        origin=pd.DataFrame({"file": _categories(file_names, kept), "row": rows.numbers[kept]}, copy=False),
        columns=rows.names,
        rows_read=rows.count_read,
        left_out=dict(+left_out),
        is_joined_exactly=rows.is_exact,
        digest=fingerprint or digest.result(),
        notes=(*notes, *rows.notes, *_clock_notes(query, times), *([SHARED_ROWS] if shared and not batches else [])),
        times=times and (times if kept.all() else times.only(np.flatnonzero(kept))),
        batches=_categories(batches, kept).remove_unused_categories() if batches else None,
        phases=_categories(phases, kept).remove_unused_categories() if phases else None,
    )


def _clock_notes(query: Query, times: Times | None) -> list[str]:
    if not (times and times.zone) or zone_of(query.reading):
        return []
    return [f"The clock goes back by an hour, as it does in {times.zone}, so its summer time is allowed for."]


def _only(column: Column, kept: Mask) -> Column:
    """Levels that occur only in other rows go too."""
    if not isinstance(column, Texts):
        return column if kept.all() else column[kept]
    codes = column.codes[kept]
    used = sorted(np.flatnonzero(np.bincount(codes[codes != GAP])).tolist(), key=column.spellings.__getitem__)
    renumbered = np.full(len(column.spellings) + 1, GAP)
    renumbered[used] = np.arange(len(used))
    return Texts(renumbered[codes], tuple(column.spellings[code] for code in used))


def _categories(labels: Texts, kept: Mask) -> "pd.Categorical[Any]":
    return pd.Categorical.from_codes(labels.codes[kept], pd.Index(labels.spellings))
