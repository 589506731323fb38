"""Writes each batch's verdict to a SQL table. The database's URL stays in the environment, and out of messages."""

import re
from collections.abc import Generator, Iterable
from typing import Any

from mm2nn.common.errors import InputError
from mm2nn.data.formats.sql import address_in, cause, without
from mm2nn.ir.predictor import STATUS
from mm2nn.scoring.feeder import Line
from mm2nn.scoring.watcher import PREDICTION

KEY = "batch"
NOT_STORED = ("time", "kind", "message", "remedy", "id", "file")


def store_findings(lines: Iterable[Line], variable: str, table: str) -> Generator[Line, None, None]:
    """Passes the lines on. A batch has one row, which a later verdict updates; nothing is ever deleted."""
    address = address_in(variable, "writing to a database")
    import sqlalchemy

    if not re.fullmatch(r"(\w+\.)?\w+", table):
        raise InputError("a table is named as in batch_results or quality.batch_results")
    url = None
    try:
        url = sqlalchemy.make_url(address)
        engine = sqlalchemy.create_engine(url, pool_pre_ping=True)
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
                if absent := [column for column in row if column not in table.c]:
                    raise InputError(f'the table {name} has no column "{absent[0]}"; add it, or name a new table')
                if not connection.execute(table.update().where(table.c[KEY] == row[KEY]).values(row)).rowcount:
                    connection.execute(table.insert().values(row))
        yield line


def _table(connection: Any, name: str, row: Line) -> Any:
    import sqlalchemy as sql

    schema, _, name = name.rpartition(".")
    if sql.inspect(connection).has_table(name, schema or None):
        return sql.Table(name, sql.MetaData(schema or None), autoload_with=connection)
    kinds: dict[type, Any] = {str: sql.UnicodeText, int: sql.Integer}
    columns = [sql.Column(column, kinds.get(_type(column, row), sql.Double)) for column in row if column != KEY]
    table = sql.Table(name, sql.MetaData(schema or None), sql.Column(KEY, sql.Unicode(255), primary_key=True), *columns)
    table.create(connection)
    return table


def _type(column: str, row: Line) -> type:
    """The first batch may have no prediction yet. One that has no interval either is a level or a phase."""
    has_no_interval = column.startswith("predicted_") and column.replace("predicted_", "lower_", 1) not in row
    return str if row[column] is None and has_no_interval else type(row[column])
