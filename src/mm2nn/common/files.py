"""Files on disk: each is written whole or not at all, and known by its SHA-256."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from errno import EDQUOT, EFBIG, ENOSPC
from hashlib import file_digest, sha256
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4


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
    staged = target.with_name(f".{target.name[:40]}.{uuid4().hex[:12]}.writing")
    try:
        with writing_to(path, staged):
            with staged.open("xb") as file:
                with suppress(OSError):  # a new file, or a disk that has no permissions
                    shutil.copymode(target, staged)
                yield file
                file.flush()
                os.fsync(file.fileno())
            staged.replace(target)
    finally:
        with suppress(OSError):
            staged.unlink()
    sync_folder(target.parent)


def replace_file(path: Path, content: bytes) -> None:
    """Writes a file atomically."""
    with replacing(path) as file:
        file.write(content)


@contextmanager
def writing_to(path: Path, staged: Path | None = None) -> Iterator[None]:
    """Gives the user's own name to a full disk, which the system reports with none, and to a fault of `staged`."""
    try:
        yield
    except OSError as error:
        if error.errno in (ENOSPC, EDQUOT, EFBIG) or (staged and error.filename == str(staged)):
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
