"""Every version of a result is a whole result under `versions/`. The folder itself is a copy of the current one."""

import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock

from mm2nn.common.errors import InputError
from mm2nn.common.folders import locked
from mm2nn.results import store
from mm2nn.results.folder import Manifest, files_of, read_manifest, require_manifest
from mm2nn.results.result import Content
from mm2nn.results.summary import Summary

VERSIONS = "versions"


def lock_versions(folder: Path) -> BaseFileLock:
    """The lock by which commands that change the versions of one folder wait for each other."""
    folder = folder.resolve()
    return FileLock(folder.with_name(f".{folder.name}.learning.lock"))


def version_folder(folder: Path, number: int) -> Path:
    """Where a version is kept."""
    return folder / VERSIONS / str(number)


def home_of(folder: Path, summary: Summary) -> Path:
    """The result whose kept version this is; else the folder itself."""
    is_kept = folder.resolve().parent.name == VERSIONS and summary.version
    return folder.resolve().parent.parent if is_kept else folder


def list_versions(folder: Path) -> dict[int, dict[str, str]]:
    """The digests of each kept version's files, by rising number."""
    return {
        number: found.files for number in _numbers(folder) if (found := read_manifest(version_folder(folder, number)))
    }


def held_back(folder: Path, summary: Summary) -> list[Summary]:
    """The kept versions that were learned from the current one, and did not take its place."""
    kept, found = list_versions(folder), []
    for number in kept:
        with suppress(InputError):
            found.append(Summary.read(version_folder(folder, number)))
    return [one for one in found if not one.learning.accepted and kept.get(one.learning.parent) == summary.files]


def next_number(folder: Path) -> int:
    """The number for a new version."""
    return max(_numbers(folder), default=0) + 1


def keep_current(folder: Path, summary: Summary) -> int:
    """Makes sure that the current version is among the kept ones, and returns its number."""
    for number, files in list_versions(folder).items():
        if files == summary.files:
            return number
    number = summary.version
    if not number or version_folder(folder, number).exists():
        number = next_number(folder)
    with locked(folder):
        _require_still(folder, summary)
        current = require_manifest(folder)
        store.write(version_folder(folder, number), {**current.stored, "version": number}, _copy_files(folder, current))
    return number


def make_current(folder: Path, number: int, replacing: Summary, lineage: str) -> dict[str, Any]:
    """Copies a kept version into the folder, unless a build has replaced the current one. Returns its summary."""
    version = require_manifest(source := version_folder(folder, number))
    stored = {**version.stored, "lineage": lineage}
    return store.write(folder, stored, _copy_files(source, version), partial(_require_still, folder, replacing))


def note_earlier_versions(folder: Path) -> str:
    """What a build tells, where it has taken the place of a version."""
    numbers = ", ".join(map(str, list_versions(folder)))
    return numbers and (
        f"\nThis build starts afresh, without what `learn` had added. The earlier versions ({numbers}) are kept; "
        f"`mm2nn learn {folder} --rollback NUMBER` restores one."
    )


def _numbers(folder: Path) -> list[int]:
    return sorted(int(path.name) for path in (folder / VERSIONS).glob("*") if path.name.isdecimal())


def _require_still(folder: Path, summary: Summary) -> None:
    if files_of(folder) != summary.files:
        raise InputError(f"{folder} was built anew in the meantime, and stays as it was built; try again")


def _copy_files(source: Path, manifest: Manifest) -> dict[str, Content]:
    def copy(name: str, to: Path) -> None:
        shutil.copyfile(source / name, to)

    for name in manifest.files:
        if Path(name).name != name or not (source / name).is_file():
            raise InputError(f"{source / name} is missing, so that version is not whole")
    return {name: partial(copy, name) for name in manifest.files}
