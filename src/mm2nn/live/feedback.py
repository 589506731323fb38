"""A model's latest predictions, and what became of them. The file lies beside the result, so a rebuild leaves it."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from time import time_ns
from typing import Any, TypeAlias

import orjson

from mm2nn.core.faults import InputError

FORMAT_VERSION = 1
MOST_PREDICTIONS, MOST_OUTCOMES, LONGEST_ROW = 200_000, 200_000, 16_000
SCHEMA = f"""
CREATE TABLE IF NOT EXISTS predictions (id TEXT UNIQUE, row TEXT);
CREATE TABLE IF NOT EXISTS outcomes (
    id TEXT, arguments TEXT, version TEXT, predicted, measured, corrected, grouping TEXT, received INTEGER,
    UNIQUE (id, arguments)
);
CREATE INDEX IF NOT EXISTS by_time ON outcomes (received);
PRAGMA user_version = {FORMAT_VERSION};
"""

Value: TypeAlias = float | str | None
Prediction: TypeAlias = tuple[str, Mapping[str, object], str, Any]  # id, arguments, version, predicted


class StoreError(InputError):
    pass


@dataclass(frozen=True)
class Outcome:
    id: str
    arguments: Mapping[str, object]
    version: str
    predicted: Value
    measured: Value
    corrected: Value
    group: str | None
    received: int = 0  # nanoseconds since 1970, and later than that of any earlier outcome

    @property
    def value(self) -> Value:
        return self.measured if self.corrected is None else self.corrected


def path_of(folder: Path) -> Path:
    folder = folder.resolve()
    return folder.with_name(f".{folder.name}.feedback.sqlite")


def learned_until(summary: Mapping[str, Any]) -> int:
    """The time of the last outcome that this version of a result has had."""
    return int(summary.get("learning", {}).get("feedback_until", 0))


@contextmanager
def opened(folder: Path) -> Iterator["Store"]:
    """One transaction, which is on disk when the block ends."""
    path = path_of(folder)
    try:
        with closing(sqlite3.connect(path, timeout=30)) as database, database:
            if not (found := database.execute("PRAGMA user_version").fetchone()[0]):
                database.executescript(SCHEMA)
            elif found != FORMAT_VERSION:
                raise StoreError(f"{path} is from another version of mm2nn")
            yield Store(database)
    except sqlite3.Error as error:
        raise StoreError(f"can't use {path}: {error}") from None


@dataclass(frozen=True)
class Store:
    database: sqlite3.Connection

    def remember(self, predictions: Sequence[Prediction]) -> None:
        """In one statement, since one for each row would vie with the requests for Python's lock each time."""
        rows = [row for row in map(_encoded, predictions) if 0 < len(row) <= LONGEST_ROW]
        self.database.execute(
            "INSERT OR REPLACE INTO predictions SELECT json_extract(value, '$[0]'), value FROM json_each(?)",
            [f"[{b','.join(rows).decode()}]"],
        )
        self.database.execute(
            "DELETE FROM predictions WHERE rowid <= (SELECT max(rowid) FROM predictions) - ?", [MOST_PREDICTIONS]
        )

    def prediction(self, id: str) -> Prediction | None:
        if found := self.database.execute("SELECT row FROM predictions WHERE id = ?", [id]).fetchone():
            return tuple(orjson.loads(found[0]))
        known = self._outcomes("id = ? ORDER BY received DESC LIMIT 1", id)
        return (id, known[0].arguments, known[0].version, known[0].predicted) if known else None

    def add(self, outcomes: Sequence[Outcome]) -> None:
        """A second word on the same id and inputs amends the first."""
        for one in outcomes:
            if not 0 < len(_encoded((one.id, one.arguments, one.version, one.predicted))) <= LONGEST_ROW:
                raise InputError(f'"{one.id}": a row has at most {LONGEST_ROW:,} bytes, and integers of 64 bits')
            arguments = orjson.dumps(one.arguments, option=orjson.OPT_SORT_KEYS).decode()
            self.database.execute(
                """INSERT INTO outcomes
                VALUES (?, ?, ?, ?, ?, ?, ?, max(?, (SELECT coalesce(max(received), 0) + 1 FROM outcomes)))
                ON CONFLICT (id, arguments) DO UPDATE SET
                    measured = coalesce(excluded.measured, measured),
                    corrected = coalesce(excluded.corrected, corrected),
                    grouping = coalesce(excluded.grouping, grouping),
                    received = iif(
                        coalesce(excluded.corrected, corrected, excluded.measured) = coalesce(corrected, measured),
                        received, excluded.received)""",
                [one.id, arguments, one.version, one.predicted, one.measured, one.corrected, one.group, time_ns()],
            )
        if self.count() > MOST_OUTCOMES:
            raise InputError(
                f"a model holds feedback on {MOST_OUTCOMES:,} rows at most; learn, then move its file away"
            )

    def withdraw(self, id: str) -> int:
        return self.database.execute("DELETE FROM outcomes WHERE id = ?", [id]).rowcount

    def count(self, after: int = 0) -> int:
        return int(self.database.execute("SELECT count(*) FROM outcomes WHERE received > ?", [after]).fetchone()[0])

    def since(self, time: int) -> list[Outcome]:
        return self._outcomes("received > ? ORDER BY received", time)

    def latest(self, version: str, count: int) -> list[Outcome]:
        return self._outcomes("version = ? ORDER BY received DESC LIMIT ?", version, count)

    def _outcomes(self, condition: str, *values: object) -> list[Outcome]:
        rows = self.database.execute(f"SELECT * FROM outcomes WHERE {condition}", values)
        return [Outcome(id, orjson.loads(arguments), *rest) for id, arguments, *rest in rows]


def _encoded(prediction: Prediction) -> bytes:
    """Empty if JSON can't hold it. An infinite input gets no prediction, and must not come back as a gap."""
    if prediction[3] is None and any(value in (float("inf"), -float("inf")) for value in prediction[1].values()):
        return b""
    try:
        return orjson.dumps(prediction)
    except orjson.JSONEncodeError:
        return b""
