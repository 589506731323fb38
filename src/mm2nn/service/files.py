"""Changes to the served folder. Each is on disk before it returns, and none loses a document."""

import os
from hashlib import sha256
from pathlib import Path
from uuid import uuid4

KEPT = ".replaced"


def store(path: Path, document: bytes) -> None:
    if path.is_file():
        _keep(path)
    _write(path, document)


def retire(path: Path) -> None:
    if path.is_file():
        _keep(path)
        path.unlink()
        _sync(path.parent)


def _keep(path: Path) -> None:
    document = path.read_bytes()
    copy = path.parent / KEPT / f"{path.stem}.{sha256(document).hexdigest()[:12]}.pmml"
    if not copy.exists():
        copy.parent.mkdir(exist_ok=True)
        _sync(path.parent)
        _write(copy, document)


def _write(path: Path, document: bytes) -> None:
    staged = path.with_name(f".{uuid4().hex}.uploading")
    try:
        with staged.open("xb") as file:
            file.write(document)
            file.flush()
            os.fsync(file.fileno())
        staged.replace(path)
    finally:
        staged.unlink(missing_ok=True)
    _sync(path.parent)


def _sync(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
