"""Readers of PMML and PFA, with the operators that only they need."""

from pathlib import Path

from mm2nn.common.errors import InputError

LARGEST_FILE = 200_000_000  # bytes


def check_size(size: int, source: str) -> None:
    """Refuses a document that is too large to be a model."""
    if size > LARGEST_FILE:
        raise InputError(f"{source} is larger than {LARGEST_FILE // 10**6} MB, the limit for a model")


def read_file(path: Path) -> bytes:
    """The content of a model file. Raises InputError if it is too large, or can't be read."""
    try:
        check_size(path.stat().st_size, str(path))
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from error
