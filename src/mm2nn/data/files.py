"""Finding files, and turning their bytes into text."""

import codecs
import glob
import hashlib
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from mm2nn.common.errors import similar_path
from mm2nn.data.encodings import HOW_TO_NAME, encoding_in, garbled_word
from mm2nn.data.errors import DataError, problem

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


def head(path: Path) -> bytes:
    """A file's first bytes, which tell its format."""
    with _reading(path):
        _check(path)
        with path.open("rb") as file:
            return file.read(2**13)


def encoding_of(path: Path, stated: str | None = None) -> str:
    """The name of a text file's encoding. `stated` is the code page of a file that is not Unicode."""
    with _reading(path):
        _check(path)
        part = _telling_part(path)
    encoding = encoding_in(part, stated)
    if "\0" in codecs.getincrementaldecoder(encoding)("replace").decode(part).rstrip("\0"):
        advice = 'save it as CSV or, if it is UTF-16, write `encoding "utf-16"` (in scoring, give `--encoding`)'
        raise DataError(problem("not-text", f"{path} holds NUL bytes, so it is damaged or not text; {advice}"))
    return encoding


def garbled_in(path: Path) -> str | None:
    """A word which shows that a file is not in the assumed code page."""
    with _reading(path):
        return garbled_word(_telling_part(path))


def chunks(path: Path, encoding: str, size: int) -> Iterator[bytes]:
    """The text as UTF-8, in whole lines with their ends as written."""
    decoder, rest = codecs.getincrementaldecoder(encoding)(), b""
    with _reading(path), _decoding(path, encoding), path.open("rb") as file:
        while block := file.read(size):
            # The second byte of a character may look like ASCII.
            is_plain = not encoding.startswith("utf-16") and not decoder.getstate()[0] and block.isascii()
            text = block if is_plain else decoder.decode(block).encode()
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


def whole_text(path: Path, encoding: str) -> str:
    """For a file that is not read in rows."""
    with _reading(path), _decoding(path, encoding):
        return path.read_bytes().decode(encoding)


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
        # Up to the end of a character, if it is UTF-8.
        return (block or first) + re.split(rb"[^\x80-\xbf]", file.read(3))[0]


@contextmanager
def _decoding(path: Path, encoding: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        is_mixed = encoding.startswith("utf")
        advice = "it is damaged or in another encoding; save it as CSV UTF-8" if is_mixed else HOW_TO_NAME
        raise DataError(problem("not-text", f"{path} is not all text in {encoding}; {advice}")) from None


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DataError(problem("unreadable-file", f"cannot read {path}: {error.strerror}")) from None
