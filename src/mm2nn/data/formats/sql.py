"""The rows of a SQL query."""

import re
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from mm2nn.common.errors import InputError
from mm2nn.data.database import backend_of, cause, engine_for, url_in, without
from mm2nn.data.errors import DataError, Problem, problem
from mm2nn.data.formats.limits import check_size, rows_at_once
from mm2nn.data.formats.values import block_of_rows, sheet_of
from mm2nn.data.sheet import Block, Sheet
from mm2nn.ir.program import Field

_USUAL = r"""'[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/"""
QUOTED = {  # texts, names and comments, by the kind of database
    "postgresql": rf"\b[eE]'(\\.|''|[^'\\])*'|(?<![\w$])(?P<tag>\$\w*\$).*?(?P=tag)|{_USUAL}",
    "mysql": r"""'(\\.|[^'\\])*'|"(\\.|[^"\\])*"|`[^`]*`|(--\s|#)[^\n]*|/\*(?!M?!).*?\*/""",
    "sqlite": rf"\[[^]]*\]|`[^`]*`|{_USUAL}",
    "mssql": rf"\[(\]\]|[^]])*\]|{_USUAL}",
}
WRITING = {  # reserved words that the connection would not stop; SQL Server needs no semicolon before a statement
    "mysql": "into",
    "mssql": "into|insert|update|delete|merge|truncate|drop|alter|create|exec|execute|commit|grant|revoke|deny|"
    "backup|restore|dbcc|kill|shutdown|reconfigure|writetext|updatetext",
}
MYSQL_BIT = 16  # a type of column, which comes as bytes


def open_table(path: Path, fields: Sequence[Field], reading: Mapping[str, str]) -> tuple[Sheet, list[Problem]]:
    """`path` is only what messages call the query."""
    variable = reading["database"]
    try:
        url = url_in(variable, "a SQL query")
    except InputError as error:
        raise DataError(problem("no-database", str(error))) from None
    query = one_select(reading["query"], backend_of(url))
    with closing(_discreetly(variable, url, query)) as batches:
        names, first = next(batches)

    def blocks() -> Iterator[Block]:
        done, is_whole = 0, len(first) < _step(len(names))
        for _, rows in [(names, first)] if is_whole else _discreetly(variable, url, query):
            check_size(path, done + len(rows), len(names))
            yield block_of_rows(rows, len(names), np.arange(len(rows)) + done + 1)
            done += len(rows)

    return sheet_of(path, str(path), names, fields, blocks, block_of_rows(first, len(names), np.arange(len(first))))


def one_select(query: str, backend: str) -> str:
    """Without the semicolons around it. Raises DataError for anything more than one statement that only reads."""
    bare = re.sub(QUOTED.get(backend, _USUAL), lambda found: " " * len(found[0]), query, flags=re.DOTALL)
    if not (statement := re.fullmatch(r"(\s*;)*([\s(]*(select|with)\b[^;]*)[;\s]*", bare, re.IGNORECASE)):
        raise DataError(problem("bad-query", "with `database`, the data is one SELECT statement"))
    if backend in WRITING and (word := re.search(rf"(?<![^\W\d])(?<![@#])({WRITING[backend]})\b", bare, re.IGNORECASE)):
        raise DataError(problem("bad-query", f"with `database`, the query only reads, so it has no {word[0].upper()}"))
    return query[statement.start(2) : statement.end(2)]


def _step(width: int) -> int:
    return rows_at_once(width) // 4


def _discreetly(variable: str, url: Any, query: str) -> Generator[tuple[list[str], Sequence[Any]], None, None]:
    """A fault is raised outside its handler, so that it does not hold the driver's error, which may hold the URL."""
    connected = False
    try:
        with engine_for(url, read_only=True).connect() as connection:
            connected = True
            result = connection.execution_options(stream_results=True, no_parameters=True).exec_driver_sql(query)
            with result:
                names, is_mysql = list(result.keys()), backend_of(url) == "mysql"
                bits = [is_mysql and column[1] == MYSQL_BIT for column in result.cursor.description]
                yield names, _with_numbers(result.fetchmany(_step(len(names))), bits)
                while rows := result.fetchmany(_step(len(names))):
                    yield names, _with_numbers(rows, bits)
        return
    except Exception as error:
        if connected:
            fault = problem("bad-query", f"the query on {variable} failed: {without(url, error)}")
        else:
            fault = problem("no-database", f"cannot open the database in {variable}: {cause(url, error)}")
    raise DataError(fault)


def _with_numbers(rows: Sequence[Any], bits: Sequence[bool]) -> Sequence[Any]:
    def number(value: object, is_bits: bool) -> object:
        return int.from_bytes(value) if is_bits and isinstance(value, bytes) else value

    return [list(map(number, row, bits)) for row in rows] if any(bits) else rows
