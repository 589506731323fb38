"""A model's latest predictions, and what became of them. The file lies beside the result, so a rebuild leaves it."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from time import time_ns
from typing import Any, TypeAlias

import orjson

from mm2nn.common.errors import InputError
from mm2nn.feedback import format_1
from mm2nn.feedback.signature import Signature

FORMAT_VERSION = 2
MOST_PREDICTIONS, MOST_OUTCOMES, LONGEST_ROW = 200_000, 200_000, 16_000
SCHEMA = (  # a turn numbers a prediction, since an id may be used again
    "CREATE TABLE predictions (turn INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE, row TEXT)",
    """CREATE TABLE outcomes (
        id TEXT, arguments TEXT, version TEXT, predicted, measured, corrected, grouping TEXT, received INTEGER,
        turn INTEGER)""",
    "CREATE INDEX by_id ON outcomes (id, turn, received)",
    "CREATE INDEX by_row ON outcomes (id, arguments, turn)",
    "CREATE INDEX by_time ON outcomes (received)",
    "CREATE TABLE signatures (version TEXT PRIMARY KEY, signature TEXT)",
)

Value: TypeAlias = float | str | None
Prediction: TypeAlias = tuple[str, Mapping[str, object], str, Any]  # id, arguments, version, predicted


class StoreError(InputError):
    """The feedback file can't be read or written."""


@dataclass(frozen=True)
class FeedbackRow:
    """A prediction with its measured or corrected value, in the units of the version that predicted it."""

    id: str
    arguments: Mapping[str, object]
    version: str
    predicted: Value
    measured: Value
    corrected: Value
    group: str | None
    received: int = 0  # nanoseconds since 1970, and later than that of any earlier outcome
    turn: int = 0  # of the prediction; 0 if none was remembered

    @property
    def value(self) -> Value:
        return self.measured if self.corrected is None else self.corrected


def path_of(folder: Path) -> Path:
    """The SQLite file beside a result folder."""
    folder = folder.resolve()
    return folder.with_name(f".{folder.name}.feedback.sqlite")


@contextmanager
def open_store(folder: Path) -> Iterator["FeedbackStore"]:
    """Opens a result's feedback for one transaction, which is on disk when the block ends."""
    path = path_of(folder)
    try:
        with closing(sqlite3.connect(path, timeout=30)) as database, database:
            if _format_of(database) != FORMAT_VERSION:
                _migrate(database, folder)
            yield FeedbackStore(database)
    except sqlite3.Error as error:
        raise StoreError(f"can't use {path}: {error}") from None


def migrate_store(folder: Path) -> None:
    """Call it before a result is replaced: a store of format 1 can learn its units from nowhere else."""
    if path_of(folder).is_file():
        with suppress(StoreError), open_store(folder):
            pass


def _format_of(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def _migrate(database: sqlite3.Connection, folder: Path) -> None:
    """All or nothing, and once, however many programs open the store at the same time."""
    with database:
        database.execute("BEGIN IMMEDIATE")
        if not (found := _format_of(database)):
            for statement in SCHEMA:
                database.execute(statement)
        elif found == 1:
            format_1.migrate(database, SCHEMA)
            for version, signature in format_1.read_signatures(folder):
                FeedbackStore(database).sign(version, signature)
        elif found != FORMAT_VERSION:
            raise StoreError(f"{path_of(folder)} is from a newer mm2nn")
        database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


@dataclass(frozen=True)
class FeedbackStore:
    """The queries on an open feedback file."""

    database: sqlite3.Connection

    def sign(self, version: str, signature: Signature) -> None:
        """Keeps what the rows of a version mean."""
        text = orjson.dumps(signature).decode()
        self.database.execute("INSERT OR IGNORE INTO signatures VALUES (?, ?)", [version, text])

    def signature(self, version: str) -> Signature | None:
        """None for a version that was already gone when a store of format 1 was migrated."""
        found = self.database.execute("SELECT signature FROM signatures WHERE version = ?", [version]).fetchone()
        return Signature(**orjson.loads(found[0])) if found else None

    def remember(self, predictions: Sequence[Prediction]) -> None:
        """In one statement, since one for each row would vie with the requests for Python's lock each time.

        Of a row that can't be kept the id is, or its feedback would go to an earlier prediction with that id.
        """
        rows = filter(None, (_encode_prediction(one) or _encode_row(one[:1]) for one in predictions))
        self.database.execute(
            "INSERT OR REPLACE INTO predictions (id, row) SELECT json_extract(value, '$[0]'), value FROM json_each(?)",
            [f"[{b','.join(rows).decode()}]"],
        )
        self.database.execute(
            "DELETE FROM predictions WHERE turn <= (SELECT max(turn) FROM predictions) - ?", [MOST_PREDICTIONS]
        )

    def prediction(self, id: str) -> tuple[int, Prediction | None]:
        """The latest with this id, after its turn."""
        if found := self.database.execute("SELECT turn, row FROM predictions WHERE id = ?", [id]).fetchone():
            row = orjson.loads(found[1])
            return found[0], tuple(row) if len(row) > 1 else None
        known = self._outcomes("id = ? ORDER BY turn DESC, received DESC LIMIT 1", id)
        return (known[0].turn, (id, known[0].arguments, known[0].version, known[0].predicted)) if known else (0, None)

    def earlier(self, one: FeedbackRow) -> FeedbackRow | None:
        """What this may amend: the outcome of its prediction or, if it has none, the latest with its id and inputs."""
        condition = "id = ? AND arguments = ? AND turn >= ? ORDER BY turn DESC, version = ? DESC, received DESC LIMIT 1"
        return next(iter(self._outcomes(condition, one.id, _encode_arguments(one), one.turn, one.version)), None)

    def put(self, one: FeedbackRow, in_place_of: FeedbackRow | None = None) -> None:
        """Unless it has been `received` before, it is now."""
        latest = self.database.execute("SELECT coalesce(max(received), 0) FROM outcomes").fetchone()[0]
        values = one.predicted, one.measured, one.corrected, one.group, one.received or max(time_ns(), latest + 1)
        if in_place_of:
            self.database.execute("DELETE FROM outcomes WHERE received = ?", [in_place_of.received])
        self.database.execute(
            "INSERT INTO outcomes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [one.id, _encode_arguments(one), one.version, *values, one.turn],
        )

    def refuse_if_overfull(self) -> None:
        if self.database.execute("SELECT count(*) FROM outcomes").fetchone()[0] > MOST_OUTCOMES:
            raise InputError(
                f"a model holds feedback on {MOST_OUTCOMES:,} rows at most; learn, then move its file away"
            )

    def withdraw(self, id: str) -> bool:
        """Removes the latest outcome with this id, if there is one. The others are of other parts."""
        latest = "SELECT rowid FROM outcomes WHERE id = ? ORDER BY received DESC LIMIT 1"
        return bool(self.database.execute(f"DELETE FROM outcomes WHERE rowid = ({latest})", [id]).rowcount)

    def count(self, after: int, wanted: Signature) -> int:
        """The outcomes since a time, but for those of another quantity."""
        counts = self.database.execute("SELECT version, count(*) FROM outcomes WHERE received > ? GROUP BY 1", [after])
        signed = [(self.signature(version), count) for version, count in counts.fetchall()]
        return sum(count for signature, count in signed if not signature or signature.metric_as(wanted))

    def since(self, time: int) -> list[FeedbackRow]:
        return self._outcomes("received > ? ORDER BY received", time)

    def latest(self, version: str, count: int) -> list[FeedbackRow]:
        return self._outcomes("version = ? ORDER BY received DESC LIMIT ?", version, count)

    def _outcomes(self, condition: str, *values: object) -> list[FeedbackRow]:
        rows = self.database.execute(f"SELECT * FROM outcomes WHERE {condition}", values)
        return [FeedbackRow(id, orjson.loads(arguments), *rest) for id, arguments, *rest in rows]


def _encode_arguments(one: FeedbackRow) -> str:
    if not _encode_prediction((one.id, one.arguments, one.version, one.predicted)):
        raise InputError(f'"{one.id}": a row has at most {LONGEST_ROW:,} bytes, and integers of 64 bits')
    return orjson.dumps(one.arguments, option=orjson.OPT_SORT_KEYS).decode()


def _encode_prediction(prediction: Prediction) -> bytes:
    """An infinite input gets no prediction, and must not come back as a gap."""
    if prediction[3] is None and any(value in (float("inf"), -float("inf")) for value in prediction[1].values()):
        return b""
    return _encode_row(prediction)


def _encode_row(values: Sequence[object]) -> bytes:
    """Empty if it is too long, or if JSON can't hold it."""
    try:
        return row if len(row := orjson.dumps(values)) <= LONGEST_ROW else b""
    except orjson.JSONEncodeError:
        return b""
