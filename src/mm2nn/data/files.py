"""Finding files, and turning their bytes into text."""

import codecs
import glob
import hashlib
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import charset_normalizer

from mm2nn.common.errors import similar_path
from mm2nn.data.errors import DataError, problem

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
LARGEST_FILE = 16 * 2**30
LONGEST_ROW = 4 * 2**20
CHUNK = 4 * 2**20
SAMPLE = 2**18


def natural_key(text: str) -> tuple[str | tuple[int, str], ...]:
    """Sorts "step 2" before "step 10"."""
    parts = re.split(r"0*([0-9]+)", text.casefold())
    return tuple((len(part), part) if place % 2 else part for place, part in enumerate(parts))


def find(pattern: str) -> list[Path]:
    """The files that a path or glob names, in natural order. Raises DataError if there is none."""
    if Path(pattern).is_file():
        return [Path(pattern)]
    # Brackets are commoner in the names of folders than as wildcards.
    matches = glob.glob(pattern.replace("[", "[[]"), recursive=True) or glob.glob(pattern, recursive=True)  # noqa: PTH207
    paths = [Path(match) for match in sorted(matches, key=lambda match: (natural_key(match), match))]
    if files := [path for path in paths if path.is_file()]:
        return files
    if Path(pattern).is_dir():
        message = f'{pattern} is a folder; name a file, or several as "{Path(pattern) / "*.csv"}"'
    elif "*" in pattern:
        message = f"no file matches {pattern}"
    else:
        message = f"there is no file {pattern}{similar_path(Path(pattern))}"
    raise DataError(problem("no-such-file", message))


def digest(paths: Iterable[Path]) -> str:
    """One SHA-256 over the files' contents."""
    sha = hashlib.sha256()
    for path in paths:
        with _reading(path), path.open("rb") as file:
            _check(path)
            while block := file.read(CHUNK):
                sha.update(block)
    return sha.hexdigest()


def as_text(data: bytes) -> charset_normalizer.CharsetMatch | None:
    """The first encoding that fits. The library's own ranking is for prose, and misjudges tables of numbers."""
    matches = charset_normalizer.from_bytes(data, cp_isolation=ENCODINGS, threshold=math.inf)
    return min(matches, key=lambda match: ENCODINGS.index(match.encoding), default=None)


def head(path: Path) -> bytes:
    """A file's first bytes, which tell its format."""
    with _reading(path):
        _check(path)
        with path.open("rb") as file:
            return file.read(2**13)


def encoding_of(path: Path) -> str:
    """The name of a text file's encoding."""
    with _reading(path):
        _check(path)
        match = as_text(_telling_part(path))
    if match is None:
        raise _not_text(path)
    if "\0" in str(match).rstrip("\0"):
        raise DataError(problem("not-text", f"{path} holds NUL bytes, so it is damaged or not text; save it as CSV"))
    return match.encoding


def chunks(path: Path, encoding: str, size: int) -> Iterator[bytes]:
    """The text as UTF-8, in whole lines with their ends as written."""
    decoder, rest = codecs.getincrementaldecoder("utf_8_sig" if encoding == "utf_8" else encoding)(), b""
    with _reading(path), path.open("rb") as file:
        while block := file.read(size):
            text = block if encoding != "utf_16" and block.isascii() else decoder.decode(block).encode()
            # A closing CR may be half of a line end.
            last_lf = text.rfind(b"\n")
            end = max(last_lf, text.rfind(b"\r", last_lf + 1, -1)) + 1 if file.peek(1) else len(text)
            if end:
                yield rest + memoryview(text)[:end]
                rest = b""
            rest += text[end:]
            if len(rest) > LONGEST_ROW:
                raise DataError(problem("too-large", f"{path} has a row of over {LONGEST_ROW:,} bytes"))
        decoder.decode(b"", final=True)


def _check(path: Path) -> None:
    if not path.is_file():
        raise DataError(problem("no-such-file", f"there is no file {path}"))
    if path.stat().st_size > LARGEST_FILE:
        raise DataError(problem("too-large", f"{path} is over {LARGEST_FILE >> 30} GiB; split it into parts"))


def _telling_part(path: Path) -> bytes:
    """The first stretch that is not plain ASCII, so that a large file need not be held in memory."""
    with path.open("rb") as file:
        first = block = file.read(SAMPLE)
        while block and block.isascii():
            block = file.read(SAMPLE)
        rest = file.read(SAMPLE) if block else b""
    # Stop before a line end, and so between two characters.
    return (block or first) + re.split(rb"\0?[\r\n]" if block[:1] == b"\xfe" else rb"[\r\n]", rest, maxsplit=1)[0]


def _not_text(path: Path) -> DataError:
    return DataError(problem("not-text", f"{path} is not text in UTF-8, UTF-16 or Windows-1252; save it as CSV UTF-8"))


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DataError(problem("unreadable-file", f"cannot read {path}: {error.strerror}")) from None
    except UnicodeError:
        raise _not_text(path) from None
