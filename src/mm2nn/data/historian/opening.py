"""Opens a table, and regroups it by time if it has one tag to a row or the data block asks for periods."""

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from mm2nn.data.errors import DataError, Problem, problem
from mm2nn.data.formats import open_format
from mm2nn.data.headers import name_key
from mm2nn.data.historian.layout import Layout, is_row_of_values, long_layout, wide_layout
from mm2nn.data.historian.readings import Readings, parallel_series, read_all, with_tag
from mm2nn.data.historian.table import Regrouping
from mm2nn.data.sheet import Block, Sheet
from mm2nn.data.times import as_settled
from mm2nn.ir.program import Field

FILES = "files"  # among the settings: all the files of a glob, one to a line
_OF_A_PASS = ("decimal", "dates", "times", "zone", "usual zone", "sheet", "header", "separator", "encoding")

_last_pass: dict[object, Readings] = {}  # one command opens a file several times


def open_table(path: Path, fields: Sequence[Field], reading: Mapping[str, str]) -> tuple[Sheet, list[Problem]]:
    """The files of a glob are regrouped as one table. The first gives all of its rows, and the others none."""
    source, problems, layout = open_source(path, fields, reading)
    if not layout:
        return source, problems
    listed = "" if "apart" in reading else reading.get(FILES, "")
    if not listed or path == (first := Path(listed.partition("\n")[0])):
        _without_rows.cache_clear()
        paths = [path, *map(Path, listed.split("\n")[1:])]
    elif shared := _without_rows(first, tuple(fields), tuple(reading.items())):
        return replace(shared, path=path), []
    else:
        paths = [path]
    wanted = [at for at in layout.others if name_key(source.names[at]) in {name_key(one.column) for one in fields}]
    found = _readings(source, layout, paths, fields, reading)
    while layout.tags and "scan" not in reading and (place := parallel_series(found, layout, wanted)) is not None:
        layout = with_tag(layout, place)
        named = {**reading, "usual tags": "\n".join(source.names[place] for place in layout.tags)}
        found = _readings(source, layout, paths, fields, named)
    regrouping = Regrouping(source, layout, found, fields, reading)
    return regrouping.sheet(), regrouping.problems


@lru_cache(1)
def _without_rows(first: Path, fields: tuple[Field, ...], reading: tuple[tuple[str, str], ...]) -> Sheet | None:
    """The regrouped table, as all the later files of a glob share it until the first is opened again.

    None if the first is not regrouped, and so does not hold their rows.
    """
    sheet, _ = open_table(first, fields, dict(reading))
    return replace(sheet, blocks=[Block.empty(len(sheet.names))].__iter__) if sheet.settled else None


def open_source(
    path: Path, fields: Sequence[Field], reading: Mapping[str, str]
) -> tuple[Sheet, list[Problem], Layout | None]:
    """The table as it is written, with its layout if it has to be regrouped.

    A table that has all the wanted columns is not taken for one of tags.
    """

    def of_tags(plain: Sheet | None = None) -> tuple[Sheet, list[Problem], Layout] | None:
        plain = plain or open_format(path, (), reading)[0]
        if is_row_of_values(plain.names):
            plain = open_format(path, (), {**reading, "header": "0"})[0]
        try:
            return (plain, [], layout) if (layout := long_layout(plain, fields, reading)) else None
        except DataError:
            is_stated = reading.keys() & {"tagColumns", "valueColumns", "qualityColumn"}
            if is_stated and "scan" not in reading:  # else it is a wide table that lacks a column
                raise
            return None

    try:
        sheet, problems = open_format(path, fields, reading)
    except DataError as error:
        if error.faults[0].check == "one-tag-per-row" and (found := of_tags()):
            return found
        raise
    is_absent = any(fault.check == "absent-column" for _, fault in problems) or is_row_of_values(sheet.names)
    if (is_absent or not fields) and (found := of_tags(None if fields else sheet)):
        return found
    if "periodSeconds" in reading and not problems:
        return sheet, [], wide_layout(sheet, fields, reading)
    return sheet, problems, None


def regroup_new_rows(
    source: Sheet, layout: Layout, fields: Sequence[Field], reading: Mapping[str, str], memory: Mapping[str, Any]
) -> tuple[Sheet, dict[str, Any]]:
    """The rows that these readings complete in a file that grows, and the memory to give with the next."""
    memory = deepcopy(dict(memory))
    known = {key: memory.get(key, {}) for key in ("tags", "units", "qualities", "counts")}
    columns = {source.names[place]: source.units[place] for place in (*layout.times, *layout.others)}
    found = Readings(as_settled(reading), columns=columns, after=memory.get("after") or np.nan, **known)
    found.offsets.changes = memory.get("offsets", [])
    for block in source.blocks():
        found.add(source, layout, block)
    memory["after"] = None if np.isnan(found.after) else found.after
    regrouping = Regrouping(source, layout, found, fields, reading, memory)
    if "scan" not in reading and not float(memory.get("scan", 0)):
        memory["scan"] = Regrouping(source, layout, found, fields, reading, {}).sheet().settled["scan"]
    regrouping.reading = {"scan": memory.get("scan", "0"), **reading}
    return regrouping.sheet(), memory


def _readings(
    source: Sheet, layout: Layout, paths: Sequence[Path], fields: Sequence[Field], reading: Mapping[str, str]
) -> Readings:
    def tables() -> Iterator[tuple[Sheet, Layout]]:
        yield source, layout
        for path in paths[1:]:
            sheet, problems, own = open_source(path, fields, reading)
            if not own or bool(own.tags) != bool(layout.tags):
                raise DataError(*problems or [problem("bad-setting", f"{path} is not laid out as {paths[0]} is")])
            yield sheet, own

    if not all(path.is_file() for path in paths):
        return read_all(tables, reading)
    stamps = tuple((path.absolute(), path.stat().st_mtime_ns, path.stat().st_size) for path in paths)
    key = stamps, layout, "periodSeconds" in reading, tuple(reading.get(key) for key in _OF_A_PASS)
    if (found := _last_pass.get(key)) is None:
        found = read_all(tables, reading)
        _last_pass.clear()
        _last_pass[key] = found
    return found
