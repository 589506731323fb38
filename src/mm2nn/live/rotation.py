"""The files that a log's rotation leaves beside it: which they are, their order, and their content."""

import bz2
import glob
import gzip
import lzma
import os
import re
import shutil
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from stat import S_ISREG
from tempfile import TemporaryFile
from typing import Any, BinaryIO

import pyarrow as pa

UNPACKERS: dict[str, Callable[[BinaryIO], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda file: pa.CompressedInputStream(file, "zstd"),
}
PACKED = (*UNPACKERS, ".zip", ".7z", ".lz4", ".Z")
DATE = r"(?:\d{6}|\d{4}[._-]\d\d|\d\d[._-]\d\d[._-]\d\d)[\d._:T -]*"
YEAR_FIRST = re.compile(r"(19|20)\d\d\D?(0[1-9]|1[0-2])")


class RotationRace(Exception):
    """A rotation came between listing a file and opening it."""


@dataclass(frozen=True)
class RotatedFile:
    """A file whose name starts like the log's."""

    path: Path
    inode: int
    size: int
    modified: int  # nanoseconds since 1970
    packing: str  # the suffix of its compression, if any
    scheme: str  # how rotation named it, such as "a.csv.{number}" or "a-{date}.csv"; else empty
    tag: str  # that number or date
    is_rotated: bool  # beyond doubt: press-2.csv may as well be the log of a second press

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """The content, unpacked, in a file that can seek. Raises OSError if it can't be had."""
        try:
            file = self.path.open("rb")
        except FileNotFoundError:
            raise RotationRace from None
        with file:
            if os.fstat(file.fileno()).st_ino != self.inode:
                raise RotationRace
            if not self.packing:
                yield file
                return
            if self.packing not in UNPACKERS:
                raise OSError(f"{self.packing} files are not unpacked")
            with TemporaryFile() as plain:
                try:
                    shutil.copyfileobj(UNPACKERS[self.packing](file), plain)
                except (EOFError, lzma.LZMAError, zlib.error) as error:
                    raise OSError(str(error)) from None
                yield plain


def find_rotated(log: Path) -> list[RotatedFile]:
    """A file that is just being compressed counts once."""
    starts, found = f"{re.escape(log.name)}|{re.escape(log.stem)}", dict[str, RotatedFile]()
    tagged = re.compile(rf"(({starts})([._ -]))(?:(?P<date>{DATE})|(?P<number>\d+))({re.escape(log.suffix)}|)")
    for path in sorted(path for path in log.parent.glob(f"{glob.escape(log.stem)}*") if path != log):
        name, packing = (path.stem, path.suffix) if path.suffix in PACKED else (path.name, "")
        scheme, tag, is_rotated = "", "", False
        if match := tagged.fullmatch(name):
            scheme, tag = f"{match[1]}{{{'date' if match['date'] else 'number'}}}{match[6]}", match[4] or match[5]
            is_rotated = match[2] == log.name or bool(match[6] and (match["date"] or match[3] == "."))
        with suppress(OSError):  # it was renamed meanwhile
            if S_ISREG((facts := path.stat()).st_mode):
                stamp = facts.st_ino, facts.st_size, facts.st_mtime_ns
                found.setdefault(name, RotatedFile(path, *stamp, packing, scheme, tag, is_rotated))
    return list(found.values())


def files_after(known: RotatedFile, files: Sequence[RotatedFile]) -> list[RotatedFile]:
    """The files that were the log after this one, oldest first."""
    ordered = _oldest_first([one for one in files if one.scheme == known.scheme])
    return ordered[ordered.index(known) + 1 :]


def files_since(time: int, files: Sequence[RotatedFile]) -> list[RotatedFile]:
    """The files that were the log after this time, oldest first."""
    return _oldest_first([one for one in files if one.is_rotated and one.modified > time])


def missing_files(unread: Sequence[RotatedFile], files: Sequence[RotatedFile]) -> list[str]:
    """The name of the first file in each gap of the numbers, from the oldest of these files up to the log itself."""
    if not unread or "{number}" not in (scheme := unread[0].scheme):
        return []
    family, first = [one for one in files if one.scheme == scheme], int(unread[0].tag)
    numbers, step = {int(one.tag) for one in family}, 1 if _count_up(family) else -1
    last = max(numbers) if step > 0 else 1
    gaps = [one + step for one in sorted(numbers)[::step] if first * step <= one * step < last * step]
    return [scheme.replace("{number}", str(number)) for number in gaps if number not in numbers]


def _oldest_first(files: Sequence[RotatedFile]) -> list[RotatedFile]:
    """Names go before times where they can, since compressing or copying a file may give it a new time."""
    by_name = _by_name(files)
    if len({one.scheme for one in files}) == 1:
        if "{number}" in files[0].scheme:
            return by_name if _count_up(files) else by_name[::-1]
        if all(YEAR_FIRST.match(one.tag) for one in files):
            return by_name
    return sorted(by_name, key=lambda one: one.modified)


def _by_name(files: Sequence[RotatedFile]) -> list[RotatedFile]:
    return sorted(files, key=lambda one: [*map(int, re.findall(r"\d+", one.tag))])


def _count_up(files: Sequence[RotatedFile]) -> bool:
    """logrotate's highest number is its oldest file, but some loggers give it to their newest."""
    rises = [low.modified < high.modified for low, high in pairwise(_by_name(files)) if low.packing == high.packing]
    return bool(rises) and all(rises)
