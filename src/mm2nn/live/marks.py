"""A finding that is marked as normal is feedback, which `learn` uses."""

import json
from pathlib import Path
from typing import Any

from mm2nn.feedback import store as feedback
from mm2nn.feedback.clips import id_of
from mm2nn.feedback.signature import version_of_result
from mm2nn.feedback.store import NORMAL, FeedbackRow
from mm2nn.live import journal
from mm2nn.results.summary import Summary
from mm2nn.scoring.watcher import remedies_of


def pass_on_marks(folder: Path, number: int | None = None) -> None:
    """Brings the feedback in line with one finding's mark; or with each that has not been passed on yet.

    A mark is passed on once, so that it stays with its model if another takes the folder and the journal.
    """
    if not journal.is_kept(folder):
        return
    with journal.open_journal(folder) as book, book.database as database:
        database.execute("CREATE TABLE IF NOT EXISTS passed_on (id INTEGER PRIMARY KEY)")
        wanted = "id = ?" if number else "mark = ? AND id NOT IN passed_on"
        found = database.execute(f"SELECT id, line, mark FROM findings WHERE {wanted}", [number or NORMAL]).fetchall()
        if found:
            _store(folder, [(json.loads(line), mark) for _, line, mark in found])
            database.executemany("INSERT OR IGNORE INTO passed_on VALUES (?)", [one[:1] for one in found])


def _store(folder: Path, marked: list[tuple[dict[str, Any], str]]) -> None:
    if not (feedback.is_kept(folder) or any(mark == NORMAL for _, mark in marked)):
        return
    version = version_of_result(Summary.read(folder))
    with feedback.open_store(folder) as store:
        store.sign(version, None)
        for line, mark in marked:
            turn, said = store.prediction(id_of(line))
            remedies = remedies_of(line)
            for kept in [said.arguments] if said and not remedies else [{"remedy": one} for one in remedies or [""]]:
                arguments = {**kept, "of": NORMAL, "unit": ""}
                row = FeedbackRow(id_of(line), arguments, version, None, NORMAL, None, None, 0, turn)
                earlier = store.earlier(row)
                if mark == NORMAL and not earlier:
                    store.put(row)
                elif mark != NORMAL and earlier:
                    store.remove(earlier)
