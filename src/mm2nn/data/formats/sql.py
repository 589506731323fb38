"""The rows of a SQL query. The database's URL stays in the environment, and no part of it reaches a message."""

import os
import re
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from mm2nn.common.errors import InputError, require_extra
from mm2nn.data.errors import DataError, Problem, problem
from mm2nn.data.formats.limits import check_size, rows_at_once
from mm2nn.data.formats.values import block_of_rows, sheet_of
from mm2nn.data.sheet import Block, Sheet
from mm2nn.data.sources import ENVIRONMENT_NAME, NOT_A_NAME
from mm2nn.ir.program import Field

SECONDS_TO_CONNECT = 10
CAUSES = {
    "password|authenticat|login|access denied|role ": "it refuses the user or the password",
    "does not exist|unknown database|unable to open": "there is no such database",
    "refused|time ?out|timed out|resolve|translate|no such file": "the server does not answer",
}
_QUOTED = re.compile(r"""'[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/""", re.DOTALL)


def open_table(path: Path, fields: Sequence[Field], reading: Mapping[str, str]) -> tuple[Sheet, list[Problem]]:
    """`path` is only what messages call the query."""
    variable, query = reading["database"], reading["query"]
    bare = _QUOTED.sub(lambda found: " " * len(found[0]), query)
    if not (statement := re.fullmatch(r"([\s(]*(select|with)\b[^;]*)[;\s]*", bare, re.IGNORECASE)):
        raise DataError(problem("bad-query", "with `database`, the data is one SELECT statement"))
    query = query[: statement.end(1)]
    with closing(_discreetly(variable, query)) as batches:
        names, first = next(batches)

    def blocks() -> Iterator[Block]:
        done, is_whole = 0, len(first) < _step(len(names))
        for _, rows in [(names, first)] if is_whole else _discreetly(variable, query):
            check_size(path, done + len(rows), len(names))
            yield block_of_rows(rows, len(names), np.arange(len(rows)) + done + 1)
            done += len(rows)

    return sheet_of(path, str(path), names, fields, blocks, block_of_rows(first, len(names), np.arange(len(first))))


def _step(width: int) -> int:
    return rows_at_once(width) // 4


def _discreetly(variable: str, query: str) -> Generator[tuple[list[str], Sequence[Any]], None, None]:
    """A fault is raised outside its handler, so that it does not hold the driver's error, which may hold the URL."""
    try:
        address = address_in(variable, "a SQL query")
    except InputError as error:
        raise DataError(problem("no-database", str(error))) from None
    import sqlalchemy

    url, connected = None, False
    try:
        url = sqlalchemy.make_url(address)
        with _read_only(url).connect() as connection:
            connected = True
            result = connection.execution_options(stream_results=True, no_parameters=True).exec_driver_sql(query)
            with result:
                names = list(result.keys())
                yield names, result.fetchmany(_step(len(names)))
                while rows := result.fetchmany(_step(len(names))):
                    yield names, rows
        return
    except Exception as error:
        if connected:
            fault = problem("bad-query", f"the query on {variable} failed: {without(url, error)}")
        else:
            fault = problem("no-database", f"cannot open the database in {variable}: {cause(url, error)}")
    raise DataError(fault)


def address_in(variable: str, asker: str) -> str:
    """The database URL that an environment variable holds."""
    require_extra("sql", asker, "sqlalchemy")
    if not ENVIRONMENT_NAME.fullmatch(variable):
        raise InputError(NOT_A_NAME)
    if not os.environ.get(variable):
        raise InputError(f"set the environment variable {variable} to the database's URL, as in sqlite:///plant.db")
    return os.environ[variable].strip()


def _read_only(url: Any) -> Any:
    """On other databases, the guard is that nothing is ever committed."""
    from sqlalchemy import NullPool, create_engine

    options: dict[str, Any] = {}
    if url.get_backend_name() == "sqlite":
        file = url.database if "uri" in url.query else Path(url.database).resolve().as_uri()
        url = url.set(database=file).update_query_dict({"mode": "ro", "uri": "true", "check_same_thread": "false"})
    elif url.get_backend_name() == "postgresql":
        options["postgresql_readonly"] = True
        if url.get_driver_name().startswith("psycopg") and "connect_timeout" not in url.query:
            url = url.update_query_dict({"connect_timeout": str(SECONDS_TO_CONNECT)})
    return create_engine(url, poolclass=NullPool, execution_options=options)


def cause(url: Any, error: Exception) -> str:
    """Why a connection failed, in words that hold no part of the URL."""
    if isinstance(error, ImportError):
        return f"its driver is absent; install the Python package for {error.name or 'it'}"
    if url is None or not hasattr(error, "orig"):
        return "that is not a URL such as postgresql://user:password@host/database or sqlite:///plant.db"
    causes = (text for words, text in CAUSES.items() if re.search(words, str(error), re.IGNORECASE))
    return next(causes, "check the URL, and that the server is running")


def without(url: Any, error: Exception) -> str:
    """The driver's message, with each part of the URL blanked out."""
    text = str(getattr(error, "orig", error))
    parts = [url.password, url.username, url.host, url.port, url.database]
    parts += [value for values in url.normalized_query.values() for value in values]
    for part in sorted(map(str, filter(None, parts)), key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(part)}(?!\w)", "…", text)
    return text.strip().partition("\n")[0]
