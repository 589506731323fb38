"""The findings of a result's live sources, and where each source stands: one SQLite file beside the result folder."""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from time import time
from typing import Any, Literal, TypeAlias

import orjson
from filelock import FileLock, Timeout

from mm2nn.common.errors import InputError
from mm2nn.results.folder import journal_home
from mm2nn.scoring.watcher import PREDICTION, SEQUELS, Findings

Mark: TypeAlias = Literal["open", "acknowledged", "normal"]

FILE = "journal.sqlite"
KEPT_PREDICTIONS = 100_000
SILENT_SECONDS = 10  # a running monitor writes more often than this
SCHEMA = f"""
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS sources (
    source TEXT PRIMARY KEY, checkpoint TEXT, present TEXT, written_at REAL);
CREATE TABLE IF NOT EXISTS printed (source TEXT PRIMARY KEY, id INTEGER);
CREATE TABLE IF NOT EXISTS findings (
    id INTEGER PRIMARY KEY AUTOINCREMENT, source TEXT, kind TEXT, line TEXT, mark TEXT DEFAULT 'open');
CREATE INDEX IF NOT EXISTS predictions ON findings (id) WHERE kind = '{PREDICTION}';
CREATE INDEX IF NOT EXISTS marks ON findings (mark, id) WHERE kind != '{PREDICTION}';
"""


@dataclass(frozen=True)
class ResumePoint:
    """The checkpoint from which a monitor goes on: its watcher's and feeder's states, and its place in the source."""

    model: str = ""  # a digest of the result that the watcher's state belongs to
    watcher: Any = None
    feeder: dict[str, Any] = field(default_factory=dict)
    position: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class SourceStatus:
    """What a dashboard shows of one source."""

    status: Mapping[str, str]
    counts: Mapping[str, int]
    trouble: str


def is_kept(folder: Path) -> bool:
    """Whether a result has a journal."""
    return (journal_home(folder) / FILE).is_file()


def encode_line(line: Mapping[str, Any]) -> bytes:
    """A finding as one line of JSON."""
    return orjson.dumps(line, option=orjson.OPT_SERIALIZE_NUMPY)


@contextmanager
def open_journal(folder: Path) -> Iterator["Journal"]:
    """A result's journal, which must exist."""
    with _connect(journal_home(folder) / FILE) as database:
        yield Journal(database)


@contextmanager
def _connect(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(path, timeout=60, check_same_thread=False)) as database:
            yield database
    except sqlite3.Error as error:
        raise InputError(f"can't use the journal {path}: {error}") from None


@contextmanager
def claim_journal(folder: Path, source: str) -> Iterator["Journal"]:
    """The journal, locked for the one monitor of this source. The lock ends with its process."""
    journal_home(folder).mkdir(exist_ok=True)
    lock = FileLock(journal_home(folder) / f"{sha256(source.encode()).hexdigest()[:16]}.lock", thread_local=False)
    try:
        held = lock.acquire(timeout=1)
    except Timeout:
        raise InputError(f"another monitor is already watching {source} with {folder}") from None
    with held:
        with FileLock(journal_home(folder) / "schema.lock"):
            if not is_kept(folder):  # it appears whole, since the service may look at any time
                with _connect(draft := journal_home(folder) / "new.sqlite") as database:
                    database.executescript(SCHEMA)
                draft.replace(journal_home(folder) / FILE)
        with open_journal(folder) as journal:
            yield journal


@dataclass(frozen=True)
class Journal:
    """The findings and checkpoints of one result's monitors."""

    database: sqlite3.Connection

    def checkpoint(self, source: str) -> ResumePoint:
        row = self.database.execute("SELECT checkpoint FROM sources WHERE source = ?", [source]).fetchone()
        return ResumePoint(**json.loads(row[0])) if row else ResumePoint()

    def commit(
        self, source: str, lines: Findings, sequels: Findings, reached: ResumePoint, present: SourceStatus
    ) -> None:
        """All or nothing."""
        found = [(source, line["kind"], encode_line(line).decode()) for line in lines]
        with self.database as database:
            database.execute(
                "REPLACE INTO sources VALUES (?, ?, ?, ?)",
                [source, json.dumps(vars(reached)), json.dumps(vars(present)), time()],
            )
            database.executemany("INSERT INTO findings (source, kind, line) VALUES (?, ?, ?)", found)
            for one in sequels:
                self._amend(source, one)

    def _amend(self, source: str, sequel: Mapping[str, Any]) -> None:
        """A mark is for what had happened by then, so a marked finding gets no further remedy."""
        query = """SELECT id, mark, line FROM findings WHERE source = ? AND json_extract(line, '$.time') = ?
            AND json_extract(line, '$.message') = ? ORDER BY id DESC LIMIT 1"""
        found = self.database.execute(query, [source, sequel["time"], sequel["message"]]).fetchone()
        if found and found[1] != "normal":
            (line := json.loads(found[2])).setdefault(SEQUELS, []).append(sequel["remedy"])
            self.database.execute("UPDATE findings SET line = ? WHERE id = ?", [encode_line(line).decode(), found[0]])

    def unprinted(self, source: str) -> Iterator[dict[str, Any]]:
        """A finding counts as printed once the next is asked for."""
        done = None
        try:
            for line in self.unread(source, source):
                number = line["id"]
                yield line
                done = number
        finally:
            if done:
                with self.database as database:
                    database.execute("REPLACE INTO printed VALUES (?, ?)", [source, done])
                    old = f"kind = '{PREDICTION}' AND id <= ? AND source = ?"
                    database.execute(f"DELETE FROM findings WHERE {old}", [done - KEPT_PREDICTIONS, source])

    def unread(self, source: str, reader: str, most: int = -1) -> list[dict[str, Any]]:
        """The findings after a reader's place, oldest first. Standard output reads under the source's own name."""
        since = "SELECT coalesce(max(id), 0) FROM printed WHERE source = ?"
        query = f"SELECT id, line FROM findings WHERE source = ? AND id > ({since}) ORDER BY id LIMIT ?"
        rows = self.database.execute(query, [source, reader, most]).fetchall()
        # Without its sequels, a line is the same however soon it is read.
        lines = ({**json.loads(line), "id": number} for number, line in rows)
        return [{key: one for key, one in line.items() if key != SEQUELS} for line in lines]

    def enrol(self, reader: str) -> None:
        """A new reader's place is after the last finding."""
        with self.database as database:
            database.execute("INSERT OR IGNORE INTO printed SELECT ?, coalesce(max(id), 0) FROM findings", [reader])

    def note_read(self, reader: str, number: int) -> None:
        with self.database as database:
            database.execute("REPLACE INTO printed VALUES (?, ?)", [reader, number])

    def sources(self) -> list[dict[str, Any]]:
        rows = self.database.execute("SELECT source, present, written_at FROM sources ORDER BY source")
        return [
            {"source": source, **json.loads(present), "running": time() - at < SILENT_SECONDS}
            for source, present, at in rows
        ]

    def recent(self, count: int) -> list[dict[str, Any]]:
        """The latest of the open alarms, however old; and then the other latest findings. Each come newest first."""
        latest = "SELECT id FROM findings ORDER BY id DESC LIMIT ?1"
        still_open = f"SELECT id FROM findings WHERE kind != '{PREDICTION}' AND mark = 'open' ORDER BY id DESC LIMIT ?1"
        query = f"SELECT id, source, mark, line FROM findings WHERE id IN ({latest}) OR id IN ({still_open})"
        rows = self.database.execute(f"{query} ORDER BY kind = '{PREDICTION}' OR mark != 'open', id DESC", [count])
        return [
            {**json.loads(line), "id": number, "origin": source, "mark": mark} for number, source, mark, line in rows
        ]

    def count_open(self) -> int:
        query = f"SELECT count(*) FROM findings WHERE kind != '{PREDICTION}' AND mark = 'open'"
        return int(self.database.execute(query).fetchone()[0])

    def mark(self, number: int, mark: Mark) -> bool:
        """Whether there is such a finding."""
        with self.database as database:
            return bool(database.execute("UPDATE findings SET mark = ? WHERE id = ?", [mark, number]).rowcount)
