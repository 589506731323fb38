"""Where a result's feedback lies: beside its folder, under the folder's name and the model's lineage.

So a copy of a result starts with none, and another model under the same name gets none. A store notes the inode of
each folder that uses it, which a rename keeps and a copy does not. So it can follow the one and not the other.
"""

import logging
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from mm2nn.common.errors import InputError
from mm2nn.common.text import as_typed, counted
from mm2nn.feedback.signature import lineage_of, versions_of
from mm2nn.results.folder import SUMMARY, journal_home
from mm2nn.results.summary import BLANK, Summary

SUFFIX = ".feedback.sqlite"
_NAME = re.compile(rf"\.(?P<name>.+?)(\.(?P<lineage>[0-9a-f]{{12}}))?{re.escape(SUFFIX)}", re.DOTALL)
_USERS = "SELECT inode FROM users ORDER BY rowid"

log = logging.getLogger(__name__)


def path_of(folder: Path, summary: Summary | None = None) -> Path:
    """The store of the result in a folder; or of the one with this summary, which was there.

    If it lies under a former name, or under that of mm2nn 0.1, it now follows.
    """
    folder = folder.resolve()
    lineage = lineage_of(summary) if summary else lineage_at(folder)
    path = named_after(folder, lineage)
    for other, (former, theirs) in _stores_beside(folder).items() if lineage and not path.exists() else ():
        if theirs in (lineage, None) and _owner_of(other, former, theirs) == folder:
            with suppress(OSError):
                other.rename(path)
                if former != folder:
                    log.warning("%s was renamed to %s, and its feedback has followed", former, folder.name)
                if not (former / SUMMARY).exists():
                    journal_home(former).rename(journal_home(folder))  # if there is one: its marks are feedback too
            return other if other.exists() else path
    return path


def named_after(folder: Path, lineage: str) -> Path:
    """Where the store of a folder and a lineage lies, whatever the folder holds now."""
    return folder.with_name(f".{folder.name}{lineage and f'.{lineage}'}{SUFFIX}")


def lineage_at(folder: Path) -> str:
    """That of the result in a folder; empty if there is none."""
    return lineage_of(_summary_at(folder))


def stores_of(lineage: str, parent: Path) -> list[Path]:
    """Those in a folder, whatever their results are called there."""
    return sorted(parent.glob(f".*.{lineage}{SUFFIX}")) if lineage else []


def hand_on(former: Path, folder: Path) -> None:
    """Gives a result the store of its lineage that lies under its former name, unless it has one."""
    if (store := named_after(former, lineage_at(folder))).exists():
        with suppress(OSError):
            if not (path := path_of(folder)).exists():
                store.rename(path)
                journal_home(former).rename(journal_home(folder))


def note_user(database: sqlite3.Connection, path: Path, folder: Path) -> None:
    """Notes in an open store that this folder uses it, if it is the folder's own."""
    if (inode := _inode(folder)) and [inode] != _column(path, _USERS)[-1:] and path == path_of(folder):
        with suppress(sqlite3.Error), database:  # it can still be read where it can't be written
            database.execute("CREATE TABLE IF NOT EXISTS users (inode TEXT PRIMARY KEY)")
            database.execute("REPLACE INTO users VALUES (?)", [inode])


def follow_renames(folder: Path) -> None:
    """Lets each renamed result beside a folder take its store."""
    folder = folder.resolve()
    for path, named in _stores_beside(folder).items():
        if owner := _owner_of(path, *named):
            path_of(owner)


def tell_of_others(folder: Path) -> Iterator[str]:
    """A sentence on each store with rows that may be this result's, and on each folder whose rows its own may hold."""
    follow_renames(here := folder.resolve())
    own, lineage, versions = path_of(here), lineage_at(here), versions_of(here)
    received = "SELECT received FROM outcomes"
    taken = {*_column(own, received), *_column(own, "SELECT theirs FROM imported")}
    for path, (named, theirs) in _stores_beside(here).items():
        is_of_model = theirs == lineage or bool(versions & versions_in(path))
        is_adrift = is_of_model and (not _owner_of(path, named, theirs) or _inode(here) in _column(path, _USERS))
        if (named == here or is_adrift) and (left := set(_column(path, received)) - taken):
            command = as_typed("mm2nn", "feedback", str(folder), "--from", str(path), *["--adopt"] * (not is_of_model))
            whose = "this model or a copy of it" if is_of_model else "another model or an earlier build"
            yield (
                f"Feedback on {counted(len(left), 'row')} is not used here. It was sent to {named.name}, for {whose}. "
                f"If it is of this machine: {command}"
            )
    users = _column(own, _USERS) if taken else []
    for other in _results_beside(here):
        if other != here and _inode(other) in users and lineage_at(other) == lineage:
            yield (
                f"{other.name} once had this name, and the feedback has stayed with the name. "
                f"If that is of another machine, move {own} away."
            )


def versions_in(path: Path) -> set[str]:
    """Those that a store of any format knows predictions of."""
    is_signed = _column(path, "PRAGMA user_version") > [1]
    others = "version FROM signatures" if is_signed else "json_extract(row, '$[2]') FROM predictions"
    return set(_column(path, f"SELECT version FROM outcomes UNION SELECT {others}"))


def _column(path: Path, query: str) -> list[Any]:
    """Empty if the file or its table is not there."""
    with (
        suppress(sqlite3.Error),
        closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=rw", timeout=30, uri=True)) as file,
    ):
        return [value for (value,) in file.execute(query)]
    return []


def _stores_beside(folder: Path) -> dict[Path, tuple[Path, str | None]]:
    """Each with the folder and the lineage that it is named after."""
    named = ((path, _NAME.fullmatch(path.name)) for path in sorted(folder.parent.glob(f".*{SUFFIX}")))
    return {path: (folder.parent / parts["name"], parts["lineage"]) for path, parts in named if parts}


def _results_beside(folder: Path) -> list[Path]:
    return [path.parent for path in sorted(folder.parent.glob(f"[!.]*/{SUMMARY}"))]


def _owner_of(path: Path, named: Path, lineage: str | None) -> Path | None:
    """The folder of its name, if that holds its model. Else the one that used it last, if that is beyond doubt.

    A store of mm2nn 0.1 has noted neither lineage nor users, so it takes the only folder with a version that it knows.
    """
    if not lineage and not named.is_dir() and Path(f"{named}.pmml").exists():
        return None
    known = set() if lineage else versions_in(path)

    def has_model(folder: Path) -> bool:
        return lineage_at(folder) == lineage if lineage else bool(known & versions_of(folder))

    if has_model(named):
        return named
    last = _column(path, _USERS)[-1:]
    found = [one for one in _results_beside(named) if (not lineage or last == [_inode(one)]) and has_model(one)]
    return found[0] if len(found) == 1 else None


def _inode(folder: Path) -> str:
    with suppress(OSError):
        return str(folder.stat().st_ino)
    return ""


def _summary_at(folder: Path) -> Summary:
    with suppress(InputError):
        if folder.is_dir():
            return Summary.read(folder)
    return Summary(**BLANK)
