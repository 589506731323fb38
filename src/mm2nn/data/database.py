"""The way to a database. Its URL stays in the environment, and no part of it reaches a message."""

import os
import re
from pathlib import Path
from typing import Any

from mm2nn.common.errors import InputError, require_extra
from mm2nn.data.sources import ENVIRONMENT_NAME, NOT_A_NAME

SECONDS_TO_CONNECT = 10
NOT_A_URL = "that is not a URL such as postgresql://user:password@host/database or sqlite:///plant.db"
CAUSES = {  # the first that fits; SQL Server speaks of the login whatever went wrong
    "IM002|can't open lib": "the ODBC driver or data source that the URL names is not installed",
    "time ?out|timed out": "the server does not answer",
    "cannot open database|unknown database|ORA-125(05|14)|DPY-600[13]": "there is no such database",
    "pg_hba|is not allowed to connect": "the server does not let this machine or this user connect",
    "too many (clients|connections)": "the server has too many connections",
    "password|authenticat|login|access denied|role ": "it refuses the user or the password",
    r"certificate|\bssl\b|\btls\b": "it and the URL disagree on encryption, or its certificate is not trusted",
    "does not exist|unable to open": "there is no such database",
    "refused|resolve|translate|no such file|not known|unknown .* host|no listener": "the server does not answer",
}


def url_in(variable: str, asker: str) -> Any:
    """The URL that an environment variable holds. A fault is raised outside the handler, whose error may hold it."""
    require_extra("sql", asker, "sqlalchemy")
    import sqlalchemy

    if not ENVIRONMENT_NAME.fullmatch(variable):
        raise InputError(NOT_A_NAME)
    if not os.environ.get(variable):
        raise InputError(f"set the environment variable {variable} to the database's URL, as in sqlite:///plant.db")
    try:
        url = sqlalchemy.make_url(re.sub("^postgres://", "postgresql://", os.environ[variable].strip()))
    except (sqlalchemy.exc.ArgumentError, ValueError):
        url = None
    if url is None or "@" in (url.host or ""):  # or the rest of the password would be looked up as a host's name
        advice = NOT_A_URL if url is None else "write an @ in the password as %40"
        raise InputError(f"cannot open the database in {variable}: {advice}")
    return url


def engine_for(url: Any, read_only: bool) -> Any:
    """SQL Server has no transaction that can only read; there, the guard is that nothing is ever committed."""
    from sqlalchemy import NullPool, create_engine, event

    backend = backend_of(url)
    if url.get_driver_name().startswith("psycopg") and "connect_timeout" not in url.query:
        url = url.update_query_dict({"connect_timeout": str(SECONDS_TO_CONNECT)})
    if not read_only:
        return create_engine(url, pool_pre_ping=True)
    if backend == "sqlite":
        file = url.database if "uri" in url.query else Path(url.database).resolve().as_uri()
        url = url.set(database=file).update_query_dict({"mode": "ro", "uri": "true", "check_same_thread": "false"})
    options = {"postgresql_readonly": True} if backend == "postgresql" else {}
    engine = create_engine(url, poolclass=NullPool, execution_options=options)
    if guard := {"mysql": "SET SESSION TRANSACTION READ ONLY", "oracle": "SET TRANSACTION READ ONLY"}.get(backend):
        event.listen(engine, "engine_connect", lambda connection: connection.exec_driver_sql(guard))
    return engine


def backend_of(url: Any) -> str:
    """SQLAlchemy's name for the kind of database, with MariaDB as MySQL."""
    return str(url.get_backend_name()).replace("mariadb", "mysql")


def cause(url: Any, error: Exception) -> str:
    """Why a connection failed, in words that hold no part of the URL."""
    if isinstance(error, ImportError):
        return f"its driver is absent; install the Python package for {error.name or 'it'}"
    if not hasattr(error, "orig"):
        return NOT_A_URL
    message = re.sub(re.escape(url.host), "", str(error.orig)) if len(url.host or "") > 3 else str(error.orig)
    causes = (text for words, text in CAUSES.items() if re.search(words, message, re.IGNORECASE))
    return next(causes, "check the URL, and that the server is running")


def without(url: Any, error: Exception) -> str:
    """The driver's message, with each part of the URL blanked out, also those within an ODBC connection string."""
    text = str(getattr(error, "orig", error))
    values = [value for values in url.normalized_query.values() for value in values]
    parts = [url.password, url.username, url.host, url.port, url.database, *values]
    parts += [one.strip("{} ") for value in values for one in re.findall(r"=\s*(\{[^}]*\}|[^;]*)", value)]
    for part in sorted(map(str, filter(None, parts)), key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(part)}(?!\w)", "…", text)
    return text.strip().partition("\n")[0]
