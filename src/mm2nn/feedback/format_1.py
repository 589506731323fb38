"""Migrates a feedback store of format 1, which knew no units and kept one outcome for an id and its inputs."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import orjson

from mm2nn.common.errors import InputError
from mm2nn.feedback.signature import Signature, version_of
from mm2nn.scoring import load


def migrate(database: sqlite3.Connection, schema: Iterable[str]) -> None:
    """An outcome goes to the prediction that is remembered for it, so that sending it again still amends it."""
    database.execute("DROP INDEX by_time")
    for table in ("predictions", "outcomes"):
        database.execute(f"ALTER TABLE {table} RENAME TO old_{table}")
    for statement in schema:
        database.execute(statement)
    database.execute("INSERT INTO predictions SELECT rowid, id, row FROM old_predictions")
    pairs = database.execute("SELECT o.*, p.turn, p.row FROM old_outcomes o LEFT JOIN predictions p USING (id)")
    for *outcome, turn, row in pairs.fetchall():
        is_its_own = row and orjson.loads(row)[1:3] == [orjson.loads(outcome[1]), outcome[2]]
        database.execute(
            "INSERT INTO outcomes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL)", [*outcome, turn if is_its_own else 0]
        )
    for table in ("predictions", "outcomes"):
        database.execute(f"DROP TABLE old_{table}")


def read_signatures(folder: Path) -> Iterator[tuple[str, Signature]]:
    """The signatures of the versions that a result still has. Those of a replaced build stay unknown."""
    for path in (folder / "model.pmml", *folder.glob("versions/*/model.pmml")):
        with suppress(OSError, InputError):
            yield version_of(path.read_bytes()), Signature.of(load(path).predictor)
