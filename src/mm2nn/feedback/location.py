"""Where a result's feedback lies: beside its folder, under the folder's name and the model's lineage.

So a copy of a result starts with none, a renamed one finds its own, and another model under the same name gets none.
"""

import re
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from mm2nn.common.errors import InputError
from mm2nn.feedback.signature import lineage_of, versions_of
from mm2nn.results.folder import SUMMARY, journal_home
from mm2nn.results.summary import BLANK, Summary

SUFFIX = ".feedback.sqlite"
_NAME = re.compile(rf"\.(?P<name>.+?)(\.(?P<lineage>[0-9a-f]{{12}}))?{re.escape(SUFFIX)}", re.DOTALL)


def path_of(folder: Path, summary: Summary | None = None) -> Path:
    """The store of the result in a folder; or of the one with this summary, which was there.

    If it lies under a former name, or under that of mm2nn 0.1, it now follows.
    """
    folder = folder.resolve()
    lineage = lineage_of(summary) if summary else lineage_at(folder)
    path = folder.with_name(f".{folder.name}{lineage and f'.{lineage}'}{SUFFIX}")
    for other, (former, theirs) in _stores_beside(folder).items() if lineage and not path.exists() else ():
        if theirs == lineage != lineage_at(former) or (not theirs and _owner_of(other, former) == folder):
            with suppress(OSError):
                other.rename(path)
                if not (former / SUMMARY).exists():
                    journal_home(former).rename(journal_home(folder))  # if there is one: its marks are feedback too
            return other if other.exists() else path
    return path


def lineage_at(folder: Path) -> str:
    """That of the result in a folder; empty if there is none."""
    return lineage_of(_summary_at(folder))


def left_under(folder: Path) -> list[Path]:
    """The stores that lie under a folder's name, once each renamed result has taken its own."""
    folder = folder.resolve()
    if any(former == folder for former, _ in _stores_beside(folder).values()):
        for other in _results_beside(folder):
            path_of(other)
    return [path for path, (former, _) in _stores_beside(folder).items() if former == folder]


def versions_in(path: Path) -> set[str]:
    """Those that a store of any format knows predictions of."""
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=rw", 30, uri=True)) as file:
        is_signed = file.execute("PRAGMA user_version").fetchone()[0] > 1
        others = "version FROM signatures" if is_signed else "json_extract(row, '$[2]') FROM predictions"
        return {version for (version,) in file.execute(f"SELECT version FROM outcomes UNION SELECT {others}")}
    return set()


def _stores_beside(folder: Path) -> dict[Path, tuple[Path, str | None]]:
    """Each with the folder and the lineage that it is named after."""
    named = ((path, _NAME.fullmatch(path.name)) for path in sorted(folder.parent.glob(f".*{SUFFIX}")))
    return {path: (folder.parent / parts["name"], parts["lineage"]) for path, parts in named if parts}


def _results_beside(folder: Path) -> list[Path]:
    return [path.parent for path in sorted(folder.parent.glob(f"[!.]*/{SUMMARY}"))]


def _owner_of(path: Path, named: Path) -> Path | None:
    """Of a store with no lineage. mm2nn 0.1 may have built its result again, so that no version of that is known."""
    if not named.is_dir() and Path(f"{named}.pmml").exists():
        return None
    known = versions_in(path)
    owners = (one for one in (named, *_results_beside(named)) if known & versions_of(one))
    return next(owners, named if _summary_at(named).format_version == 1 else None)


def _summary_at(folder: Path) -> Summary:
    with suppress(InputError):
        if folder.is_dir():
            return Summary.read(folder)
    return Summary(**BLANK)
