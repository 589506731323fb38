"""Files on disk: each is written whole or not at all, and known by its SHA-256.

Windows neither renames nor deletes a file that a program has open, so all of that goes through `move` and `remove`.
"""

import os
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from errno import EACCES, EDQUOT, EFBIG, ENOSPC
from hashlib import file_digest, sha256
from pathlib import Path
from time import sleep
from typing import BinaryIO
from uuid import uuid4

ON_WINDOWS = os.name == "nt"
SHARING_VIOLATION = 32
DISK_FULL = ENOSPC, EDQUOT, EFBIG
PAUSES = (0.01, 0.05, 0.2, 0.5, 1.0, 2.0)  # seconds; a virus scanner or a reader lets go within them


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """What is written takes the place of `path`, with its permissions, only if the block ends well.

    A link is followed. A device or a pipe is written to as it is.
    """
    if path.exists() and not path.is_file():
        with writing_to(path), path.open("wb") as device:
            yield device
        return
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    _patiently(lambda: _require_free(target), target)  # before the work, not after it
    staged = target.with_name(f".{target.name[:40]}.{uuid4().hex[:12]}.writing")
    try:
        with writing_to(path, staged):
            with staged.open("xb") as file:
                with suppress(OSError):  # a new file, or a disk that has no permissions
                    shutil.copymode(target, staged)
                yield file
                file.flush()
                os.fsync(file.fileno())
            move(staged, target)
    finally:
        with suppress(OSError):
            remove(staged)
    sync_folder(target.parent)


def replace_file(path: Path, content: bytes) -> None:
    """Writes a file atomically."""
    with replacing(path) as file:
        file.write(content)


def move(source: Path, target: Path) -> None:
    """Renames a file or a folder. A file that has the name is replaced."""
    _patiently(lambda: source.replace(target), target, source)


def remove(path: Path) -> None:
    """Deletes a file, if it is there."""
    _patiently(lambda: path.unlink(missing_ok=True), path)


def is_held(path: Path) -> bool:
    """Whether a program has the file open in a way that keeps it from being replaced, as Excel does on Windows."""
    try:
        if ON_WINDOWS:
            path.rename(path)
    except OSError as error:
        return getattr(error, "winerror", 0) == SHARING_VIOLATION
    return False


def _require_free(*paths: Path) -> None:
    for path in filter(is_held, paths):
        raise PermissionError(EACCES, "it is open in another program, such as Excel; close it and try again", str(path))


def _patiently(change: Callable[[], object], *paths: Path) -> None:
    for pause in PAUSES if ON_WINDOWS else ():
        with suppress(PermissionError):
            change()
            return
        if paths[0].is_file() and not os.access(paths[0], os.W_OK):  # other systems replace a read-only file too
            paths[0].chmod(stat.S_IWRITE)
        sleep(pause)
    _require_free(*paths)
    change()


def require_writable(folder: Path) -> None:
    """Tries it, since on Windows and on network drives the permissions do not tell."""
    trial = folder / f".{uuid4().hex[:12]}.writing"
    try:
        with writing_to(folder, trial):
            trial.write_bytes(b"\n")
    finally:
        with suppress(OSError):
            remove(trial)


@contextmanager
def writing_to(path: Path, staged: Path | None = None) -> Iterator[None]:
    """Gives the user's own name to a full disk, which the system reports with none, and to a fault of `staged`."""
    try:
        yield
    except OSError as error:
        if error.errno in DISK_FULL or (staged and error.filename == str(staged)):
            raise OSError(error.errno, os.strerror(error.errno or 0), str(path)) from None
        raise


def sync_folder(folder: Path) -> None:
    """Makes a rename or a removal outlast a power cut, where the system and the disk can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def digest_of(path: Path) -> str:
    """A file's SHA-256, in hexadecimal."""
    with path.open("rb") as file:
        return file_digest(file, sha256).hexdigest()
