"""A model's latest predictions, and what became of them."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path
from time import time_ns
from typing import Any, NamedTuple, TypeAlias

import orjson

from mm2nn.common.errors import InputError
from mm2nn.feedback import format_1
from mm2nn.feedback.location import follow_renames, note_user, path_of
from mm2nn.feedback.signature import Signature
from mm2nn.results.folder import SUMMARY

FORMAT_VERSION = 2
MOST_PREDICTIONS, MOST_OUTCOMES, LONGEST_ROW = 200_000, 200_000, 16_000
MOST_RECORDED = 200_000_000  # bytes of recordings that wait for feedback
NORMAL = "normal"  # the value of a finding that is marked so
SCHEMA = (  # a turn numbers a prediction, since an id may be used again
    "CREATE TABLE predictions (turn INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE, row TEXT)",
    """CREATE TABLE outcomes (
        id TEXT, arguments TEXT, version TEXT, predicted, measured, corrected, grouping TEXT, received INTEGER,
        turn INTEGER, lower, upper)""",
    "CREATE INDEX by_id ON outcomes (id, turn, received)",
    "CREATE INDEX by_row ON outcomes (id, arguments, turn)",
    "CREATE INDEX by_time ON outcomes (received)",
    "CREATE TABLE signatures (version TEXT PRIMARY KEY, signature TEXT)",
    "CREATE TABLE recordings (key TEXT PRIMARY KEY, samples BLOB)",
    "CREATE TABLE imported (theirs INTEGER PRIMARY KEY, ours INTEGER, prediction TEXT)",  # by `received`
    "CREATE INDEX by_prediction ON imported (prediction)",
)

Value: TypeAlias = float | str | None


class Prediction(NamedTuple):
    """What a version said of a row. For a recording, `arguments` name its samples and `predicted` has each target."""

    id: str
    arguments: Mapping[str, object]
    version: str
    predicted: Any
    lower: float | None = None  # of the 90% interval
    upper: float | None = None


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
    lower: float | None = None
    upper: float | None = None

    @classmethod
    def of(cls, said: Prediction, measured: Value, corrected: Value, group: str | None, turn: int) -> "FeedbackRow":
        return cls(*said[:4], measured, corrected, group, 0, turn, said.lower, said.upper)

    @property
    def prediction(self) -> Prediction:
        return Prediction(self.id, self.arguments, self.version, self.predicted, self.lower, self.upper)

    @property
    def value(self) -> Value:
        return self.measured if self.corrected is None else self.corrected


def in_turn(rows: Sequence[FeedbackRow]) -> list[FeedbackRow]:
    """In the order of their predictions, if all were remembered; a lab may well answer in another."""
    return sorted(rows, key=attrgetter("turn" if all(one.turn for one in rows) else "received"))


def is_kept(folder: Path) -> bool:
    """Whether a result has a store."""
    return path_of(folder).is_file()


@contextmanager
def open_store(folder: Path, path: Path | None = None) -> Iterator["FeedbackStore"]:
    """Opens a result's feedback for one transaction, which is on disk when the block ends; or that in another file."""
    path = path or path_of(folder)
    try:
        with closing(sqlite3.connect(path, timeout=30)) as database, database:
            if _format_of(database) != FORMAT_VERSION:
                _migrate(database, folder)
            note_user(database, path, folder)
            yield FeedbackStore(database)
    except sqlite3.Error as error:
        raise StoreError(f"can't use {path}: {error}") from None


def migrate_store(folder: Path) -> bool:
    """Call it before a result is written: a store of format 1 can learn its units from nowhere else.

    And what a renamed result has left here must follow that now. Says whether the result that is replaced has a store.
    """
    if not (folder / SUMMARY).exists():
        follow_renames(folder)
        return False
    if has_store := is_kept(folder):
        with suppress(StoreError), open_store(folder):
            pass
    return has_store


def copy_store(source: Path, copy: Path) -> None:
    """As it stands between two transactions, though a service may be writing to it."""
    try:
        with closing(sqlite3.connect(source, timeout=30)) as theirs, closing(sqlite3.connect(copy)) as ours:
            theirs.backup(ours)
            if not _format_of(ours):
                raise sqlite3.DatabaseError("it is no feedback store")
    except sqlite3.Error as error:
        raise StoreError(f"can't use {source}: {error}") from None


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

    def sign(self, version: str, signature: Signature | None) -> None:
        """Keeps what the rows of a version mean. Those of recordings say that themselves."""
        text = orjson.dumps(signature).decode()
        self.database.execute("INSERT OR IGNORE INTO signatures VALUES (?, ?)", [version, text])

    def signature(self, version: str) -> Signature | None:
        """None for a version that was already gone when a store of format 1 was migrated."""
        found = self.database.execute("SELECT signature FROM signatures WHERE version = ?", [version]).fetchone()
        return Signature(**fields) if found and (fields := orjson.loads(found[0])) else None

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
            return found[0], Prediction(*row) if len(row) > 1 else None
        known = self._outcomes("id = ? ORDER BY turn DESC, received DESC LIMIT 1", id)
        return (known[0].turn, known[0].prediction) if known else (0, None)

    def earlier(self, one: FeedbackRow) -> FeedbackRow | None:
        """What this may amend: the outcome of its prediction or, if it has none, the latest with its id and inputs."""
        condition = "id = ? AND arguments = ? AND turn >= ? ORDER BY turn DESC, version = ? DESC, received DESC LIMIT 1"
        return next(iter(self._outcomes(condition, one.id, _encode_arguments(one), one.turn, one.version)), None)

    def put(self, one: FeedbackRow, in_place_of: FeedbackRow | None = None) -> int:
        """Unless it has been `received` before, it is now. Returns that time."""
        latest = self.database.execute("SELECT coalesce(max(received), 0) FROM outcomes").fetchone()[0]
        values = one.predicted, one.measured, one.corrected, one.group, one.received or max(time_ns(), latest + 1)
        if in_place_of:
            self.remove(in_place_of)
        self.database.execute(
            "INSERT INTO outcomes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [one.id, _encode_arguments(one), one.version, *values, one.turn, one.lower, one.upper],
        )
        return int(values[-1])

    def remove(self, one: FeedbackRow) -> None:
        self.database.execute("DELETE FROM outcomes WHERE received = ?", [one.received])

    def keep_recording(self, key: str, samples: bytes) -> None:
        """The oldest give way, unless they have had feedback."""
        self.database.execute("REPLACE INTO recordings VALUES (?, ?)", [key, samples])
        self.database.execute(
            """DELETE FROM recordings WHERE key IN (
                SELECT key FROM (
                    SELECT key, sum(length(samples)) OVER (ORDER BY rowid DESC) AS since FROM recordings
                    WHERE key NOT IN (SELECT coalesce(json_extract(arguments, '$.recording'), '') FROM outcomes))
                WHERE since > ?)""",
            [MOST_RECORDED],
        )

    def recording(self, key: object) -> bytes | None:
        found = self.database.execute("SELECT samples FROM recordings WHERE key = ?", [key]).fetchone()
        return found[0] if found else None

    def take_over(self, other: "FeedbackStore") -> int:
        """Adds the other's outcomes as new ones, each once, and counts them. An amended one replaces its former."""
        self.database.executemany(
            "INSERT OR IGNORE INTO signatures VALUES (?, ?)", other.database.execute("SELECT * FROM signatures")
        )
        query = "SELECT theirs FROM imported UNION SELECT received FROM outcomes"
        known, theirs = {time for (time,) in self.database.execute(query)}, other.since(0)
        new, present = [one for one in in_turn(theirs) if one.received not in known], {one.received for one in theirs}
        for one in new:
            prediction = _encode_row((one.id, one.version, one.turn)).decode() + _encode_arguments(one)
            earlier = self.database.execute("SELECT theirs, ours FROM imported WHERE prediction = ?", [prediction])
            amended = [[ours] for time, ours in earlier if time not in present]
            self.database.executemany("DELETE FROM outcomes WHERE received = ?", amended)
            ours = self.put(replace(one, received=0, turn=0))
            self.database.execute("INSERT INTO imported VALUES (?, ?, ?)", [one.received, ours, prediction])
        for key in {str(one.arguments.get("recording")) for one in theirs}:
            if samples := other.recording(key):
                self.database.execute("REPLACE INTO recordings VALUES (?, ?)", [key, samples])
        self.refuse_if_overfull()
        return len(new)

    def snapshot(self) -> bytes:
        """The file's content with all feedback, but no prediction that has had none."""
        with closing(sqlite3.connect(":memory:", isolation_level=None)) as copy:
            self.database.backup(copy)
            copy.executescript(
                """DELETE FROM predictions; DELETE FROM recordings
                WHERE key NOT IN (SELECT coalesce(json_extract(arguments, '$.recording'), '') FROM outcomes); VACUUM"""
            )
            return copy.serialize()

    def refuse_if_overfull(self) -> None:
        if self.database.execute("SELECT count(*) FROM outcomes").fetchone()[0] > MOST_OUTCOMES:
            raise InputError(
                f"a model holds feedback on {MOST_OUTCOMES:,} rows at most; learn, then move its file away"
            )

    def withdraw(self, id: str) -> bool:
        """Removes the latest outcome with this id, if there is one. The others are of other parts."""
        latest = "SELECT rowid FROM outcomes WHERE id = ? ORDER BY received DESC LIMIT 1"
        return bool(self.database.execute(f"DELETE FROM outcomes WHERE rowid = ({latest})", [id]).rowcount)

    def count(self, after: int, wanted: Signature | None) -> int:
        """The outcomes since a time, but for those of another quantity."""
        counts = self.database.execute("SELECT version, count(*) FROM outcomes WHERE received > ? GROUP BY 1", [after])
        signed = [(self.signature(version), count) for version, count in counts.fetchall()]
        return sum(count for signature, count in signed if not signature or not wanted or signature.metric_as(wanted))

    def count_marks(self, after: int) -> tuple[int, int]:
        """The findings marked since a time, and the further outcomes that hold the remedies of their incidents."""
        query = """SELECT count(DISTINCT id), count(*) - count(DISTINCT id) FROM outcomes
            WHERE received > ? AND json_extract(arguments, '$.of') = ?"""
        marks, sequels = self.database.execute(query, [after, NORMAL]).fetchone()
        return marks, sequels

    def since(self, time: int) -> list[FeedbackRow]:
        return self._outcomes("received > ? ORDER BY received", time)

    def latest(self, version: str, count: int) -> list[FeedbackRow]:
        return self._outcomes("version = ? ORDER BY received DESC LIMIT ?", version, count)

    def _outcomes(self, condition: str, *values: object) -> list[FeedbackRow]:
        rows = self.database.execute(f"SELECT * FROM outcomes WHERE {condition}", values)
        return [FeedbackRow(id, orjson.loads(arguments), *rest) for id, arguments, *rest in rows]


def _encode_arguments(one: FeedbackRow) -> str:
    if not _encode_prediction(one.prediction):
        raise InputError(f'"{one.id}": a row has at most {LONGEST_ROW:,} bytes, and integers of 64 bits')
    return orjson.dumps(one.arguments, option=orjson.OPT_SORT_KEYS).decode()


def _encode_prediction(prediction: Prediction) -> bytes:
    """An infinite input gets no prediction, and must not come back as a gap."""
    if prediction[3] is None and any(value in (float("inf"), -float("inf")) for value in prediction[1].values()):
        return b""
    return _encode_row(tuple(prediction))


def _encode_row(values: Sequence[object]) -> bytes:
    """Empty if it is too long, or if JSON can't hold it."""
    try:
        return row if len(row := orjson.dumps(values)) <= LONGEST_ROW else b""
    except orjson.JSONEncodeError:
        return b""
