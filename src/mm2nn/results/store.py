"""Writes every result folder: whole or not at all, and never at the cost of a file that we did not write."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import BadZipFile, ZipFile

from mm2nn.common.errors import InputError
from mm2nn.common.files import ON_WINDOWS, digest_of, replace_file, replacing, require_writable
from mm2nn.common.folders import WAITING, lock_of, locked, set_aside, updating
from mm2nn.results.folder import REPORT, SUMMARY, encode_summary, read_manifest, require_manifest
from mm2nn.results.result import Content, Result

EXPORTS = {"onnx": "model.onnx", "c": "model.c", "st": "model.st", "xlsx": "model.xlsx", "python": "model.py"}
ORIGIN = "from the model with SHA-256"  # which each export says of itself
UNTRAINED = ".untrained.json"
DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)[1-9¹²³]", re.IGNORECASE)


def claim(folder: Path) -> None:
    """Refuses, before any training, a folder that could not be written or that is somebody else's."""
    if ON_WINDOWS and DEVICE.fullmatch(folder.name):
        raise InputError(f'Windows keeps the name "{folder.name}" for a device; give the result another with `as`')
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        for place in filter(Path.is_dir, (folder, folder.parent)):
            require_writable(place)
    except OSError as error:
        raise InputError(f"{error.filename} can't be written to: {error.strerror}") from None
    if (folder / WAITING).is_dir():
        with locked(folder):  # which waits until the last build is in
            pass
    if folder.exists() and not (folder.is_dir() and _is_ours(folder)):
        raise InputError(f"{folder} exists and is not a result of mm2nn; choose another -o, or rename it with `as`")


def write(
    folder: Path, summary: Mapping[str, Any], files: Mapping[str, Content], first: Callable[[], None] = lambda: None
) -> dict[str, Any]:
    """Writes a result, and returns its summary as stored, with the digests of the files.

    `first` runs once no other writer can come between, and may refuse.
    """
    with updating(folder, SUMMARY) as update:
        first()
        stored = {**summary, "files": _stage_files(update.staged, files)}
        (update.staged / SUMMARY).write_bytes(encode_summary(stored))
        update.earlier = _untrained_files(folder)
        if earlier := read_manifest(folder):
            update.earlier = {**update.earlier, **earlier.files, **earlier.exports}
            update.outdated = list(earlier.exports)  # they hold the old model
        unlisted = [name for name in EXPORTS.values() if name not in update.earlier and _says(folder / name, ORIGIN)]
        update.earlier, update.outdated = dict.fromkeys(unlisted, "") | update.earlier, [*update.outdated, *unlisted]
    return stored


@contextmanager
def on_trial(result: Result) -> Iterator[Path]:
    """The result in a temporary folder, to be tried before it is kept."""
    with TemporaryDirectory() as scratch:
        write(folder := Path(scratch, "trial"), result.summary.to_json(), result.files)
        yield folder


def write_untrained(folder: Path, files: Mapping[str, Content]) -> None:
    """Never over a trained result. UNTRAINED lists the files, so that the next build can tell an edited one."""
    claim(folder)
    with updating(folder, UNTRAINED) as update:
        if read_manifest(folder):
            raise InputError(f"{folder} holds a trained result; choose another -o for the untrained network")
        update.earlier = _untrained_files(folder)
        (update.staged / UNTRAINED).write_text(json.dumps(_stage_files(update.staged, files)))


def add_export(path: Path, content: bytes, still_holds: Callable[[], bool]) -> None:
    """Writes into a result folder, and records it, so that the next build does not keep it as if it were current."""
    folder = path.parent
    with locked(folder):
        if not still_holds():
            raise InputError(f"{folder} was built anew in the meantime; export it again")
        manifest = require_manifest(folder)
        is_edited = path.is_file() and digest_of(path) != manifest.exports.get(path.name)
        summary = {**manifest.stored, "exports": {**manifest.exports, path.name: sha256(content).hexdigest()}}
        with replacing(path) as file:  # both are on disk before either changes, in case it is full
            file.write(content)
            file.flush()
            replace_file(folder / SUMMARY, encode_summary(summary))
            if is_edited:
                set_aside(path)


def _is_ours(folder: Path) -> bool:
    """Where its summary is past reading, a build sets the earlier files aside as if they were edited."""
    if not any(folder.iterdir()) or (folder / UNTRAINED).is_file() or read_manifest(folder):
        return True
    return (folder / SUMMARY).is_file() and (lock_of(folder).is_file() or _says(folder / REPORT, "mm2nn"))


def _says(path: Path, words: str) -> bool:
    with suppress(OSError, BadZipFile):
        if path.suffix != ".xlsx":
            return words.encode() in path.read_bytes()
        with ZipFile(path) as workbook:
            return any(words.encode() in workbook.read(name) for name in workbook.namelist())
    return False


def _untrained_files(folder: Path) -> dict[str, str]:
    try:
        return {**json.loads((folder / UNTRAINED).read_bytes()), UNTRAINED: digest_of(folder / UNTRAINED)}
    except (OSError, ValueError, TypeError):
        return {}


def _stage_files(staged: Path, files: Mapping[str, Content]) -> dict[str, str]:
    """Returns their digests."""
    for name, content in files.items():
        if isinstance(content, bytes):
            (staged / name).write_bytes(content)
        else:
            content(staged / name)
    return {name: digest_of(staged / name) for name in files}
