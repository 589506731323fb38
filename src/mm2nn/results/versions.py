"""Every version of a result is a whole result under `versions/`. The folder itself is a copy of the current one."""

import shutil
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock

from mm2nn.common.errors import InputError
from mm2nn.common.folders import locked
from mm2nn.results import store
from mm2nn.results.result import Result
from mm2nn.results.summary import summary_of

VERSIONS = "versions"


def turn(folder: Path) -> BaseFileLock:
    """Commands that change the versions of one folder wait for each other."""
    folder = folder.resolve()
    return FileLock(folder.with_name(f".{folder.name}.learning.lock"))


def place(folder: Path, number: int) -> Path:
    return folder / VERSIONS / str(number)


def home_of(folder: Path, summary: Mapping[str, Any]) -> Path:
    """The result whose kept version this is; else the folder itself."""
    is_kept = folder.resolve().parent.name == VERSIONS and "version" in summary
    return folder.resolve().parent.parent if is_kept else folder


def kept(folder: Path) -> dict[int, dict[str, Any]]:
    """The summaries, by rising number."""
    return {number: summary for number in _numbers(folder) if (summary := summary_of(place(folder, number)))}


def next_number(folder: Path) -> int:
    return max(_numbers(folder), default=0) + 1


def keep(folder: Path, number: int, result: Result) -> Mapping[str, Any]:
    return store.write(place(folder, number), result)


def keep_current(folder: Path, summary: Mapping[str, Any]) -> int:
    """The number of the current version. A build gets one here, and its copy."""
    for number, other in kept(folder).items():
        if other["files"] == summary["files"]:
            return number
    number = int(summary.get("version", 0))
    if not number or place(folder, number).exists():
        number = next_number(folder)
    with locked(folder):
        _require_still(folder, summary)
        store.write(place(folder, number), _copy_of(folder, {**summary, "version": number}))
    return number


def make_current(folder: Path, number: int, replacing: Mapping[str, Any]) -> Mapping[str, Any]:
    source = place(folder, number)
    copy = _copy_of(source, summary_of(source))
    return store.write(folder, copy, first=partial(_require_still, folder, replacing))


def after_build(folder: Path) -> str:
    """What a build tells, where it has taken the place of a version."""
    numbers = ", ".join(map(str, kept(folder)))
    return numbers and (
        f"\nThis build starts afresh, without what `learn` had added. The earlier versions ({numbers}) are kept; "
        f"`mm2nn learn {folder} --rollback NUMBER` restores one."
    )


def _numbers(folder: Path) -> list[int]:
    return sorted(int(path.name) for path in (folder / VERSIONS).glob("*") if path.name.isdecimal())


def _require_still(folder: Path, summary: Mapping[str, Any]) -> None:
    if summary_of(folder).get("files") != summary["files"]:
        raise InputError(f"{folder} was built anew in the meantime, and stays as it was built; try again")


def _copy_of(source: Path, summary: Mapping[str, Any]) -> Result:
    def copy(name: str, to: Path) -> None:
        shutil.copyfile(source / name, to)

    for name in summary["files"]:
        if Path(name).name != name or not (source / name).is_file():
            raise InputError(f"{source / name} is missing, so that version is not whole")
    facts = {name: value for name, value in summary.items() if name not in ("files", "exports")}
    return Result(facts, {name: partial(copy, name) for name in summary["files"]}, "")
