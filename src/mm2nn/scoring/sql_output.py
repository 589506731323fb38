"""Writes each batch's verdict to a SQL table. The database's URL stays in the environment, and out of messages."""

import re
from collections.abc import Generator, Iterable
from typing import Any

from mm2nn.common.errors import InputError
from mm2nn.data.database import cause, engine_for, url_in, without
from mm2nn.ir.predictor import STATUS
from mm2nn.scoring.feeder import Line
from mm2nn.scoring.watcher import PREDICTION

KEY = "batch"
NOT_STORED = ("time", "kind", "message", "remedy", "id", "file")


def store_findings(lines: Iterable[Line], variable: str, table: str) -> Generator[Line, None, None]:
    """Passes the lines on. A batch has one row, which a later verdict updates; nothing is ever deleted."""
    url = url_in(variable, "writing to a database")
    import sqlalchemy

    if not re.fullmatch(r"(\w+\.)?\w+", table):
        raise InputError("a table is named as in batch_results or quality.batch_results")
    try:
        engine = engine_for(url, read_only=False)
        engine.connect().close()
    except Exception as error:
        fault = f"cannot open the database in {variable}: {cause(url, error)}"
    else:
        try:
            yield from _written(lines, engine, table)
            return
        except sqlalchemy.exc.SQLAlchemyError as error:
            fault = f"writing to {table} in {variable} failed: {without(url, error)}"
        finally:
            engine.dispose()
    raise InputError(fault)  # outside the handlers, so that it does not hold the driver's error


def _written(lines: Iterable[Line], engine: Any, name: str) -> Generator[Line, None, None]:
    table = None
    for line in lines:
        if line["kind"] == PREDICTION and STATUS in line:
            row = {column: value for column, value in line.items() if column not in NOT_STORED}
            with engine.begin() as connection:
                table = _table(connection, name, row) if table is None else table
                _store(connection, table, row)
        yield line


def _store(connection: Any, table: Any, row: Line) -> None:
    """It asks whether the batch is there, since SQL Server's count of updated rows may be absent or a trigger's."""
    import sqlalchemy as sql

    # A database folds the case of the names that its user did not quote.
    columns = {column.name.lower(): column for column in table.c} | {column.name: column for column in table.c}
    values = {}
    for name, value in row.items():
        if (column := columns.get(name, columns.get(name.lower()))) is None:
            raise InputError(f'the table {table.fullname} has no column "{name}"; add it, or name a new table')
        is_text = isinstance(value, str) and connection.dialect.name == "sqlite"  # even in a column of timestamps
        values[column] = sql.literal(value, sql.Text if is_text else column.type)
    key = columns[KEY]
    is_there = connection.execute(sql.select(key).where(key == values[key])).first()
    connection.execute((table.update().where(key == values[key]) if is_there else table.insert()).values(values))


def _table(connection: Any, name: str, row: Line) -> Any:
    import sqlalchemy as sql

    schema, _, name = name.rpartition(".")
    tables, inspector = sql.MetaData(schema or None), sql.inspect(connection)
    if known := next((one for one in (name, name.lower()) if inspector.has_table(one, schema or None)), None):
        return sql.Table(known, tables, autoload_with=connection)
    kinds: dict[type, Any] = {str: sql.UnicodeText, int: sql.Integer}
    columns = [sql.Column(column, kinds.get(_type(column, row), sql.Double)) for column in row if column != KEY]
    key = sql.Column(KEY, sql.Unicode(255), primary_key=True)
    table = sql.Table(name, tables, key, *columns, mysql_charset="utf8mb4", mariadb_charset="utf8mb4")
    table.create(connection)
    return table


def _type(column: str, row: Line) -> type:
    """The first batch may have no prediction yet. One that has no interval either is a level or a phase."""
    has_no_interval = column.startswith("predicted_") and column.replace("predicted_", "lower_", 1) not in row
    return str if row[column] is None and has_no_interval else type(row[column])
