"""Puts rows in the order of their times, however many there are: sorted parts wait on disk, and are merged."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile, gettempdir
from threading import Lock
from typing import Any, BinaryIO, TypeAlias
from weakref import finalize

import numpy as np
import pyarrow as pa

from mm2nn.common.files import writing_to
from mm2nn.ir.columns import Numbers

SECONDS = "seconds"
PAGE = 2**12  # rows that are read back together
CELLS_IN_A_WINDOW = 2**21

Table: TypeAlias = Any  # a pyarrow table


def seconds_of(table: Table) -> Numbers:
    """Its times."""
    return np.asarray(table[SECONDS], np.float64)


@dataclass(frozen=True)
class _Page:
    first: float
    offset: int
    size: int
    rows: int


def _discard(file: BinaryIO) -> None:
    with suppress(OSError):  # closing tries once more to write to a full disk
        file.close()


class Spool:
    """Rows with one time keep the order in which they were added."""

    def __init__(self) -> None:
        self._file: BinaryIO = TemporaryFile()  # noqa: SIM115
        self._pages, self._lock = list[_Page](), Lock()
        self._schema: Any = None
        finalize(self, _discard, self._file)

    def add(self, table: Table) -> None:
        self._schema = table.schema
        ordered = table.take(np.argsort(seconds_of(table), kind="stable"))
        for page in ordered.to_batches(PAGE) if len(table) else ():
            offset = self._file.seek(0, 2)
            with writing_to(Path(gettempdir())):
                size = self._file.write(page.serialize())
                self._file.flush()
            self._pages.append(_Page(page[SECONDS][0].as_py(), offset, size, len(page)))

    def windows(self) -> Iterator[Table]:
        """At least one. Each is in order, and no time is in two of them."""
        pages = sorted(self._pages, key=lambda page: page.first)
        waiting, rows = list[tuple[int, Any]](), 0
        for page, following in zip(pages, [*pages[1:], None], strict=False):
            waiting.append((page.offset, self._read(page)))
            rows += page.rows
            if following and rows * len(self._schema) >= CELLS_IN_A_WINDOW:
                parts = [(at, one, int(seconds_of(one).searchsorted(following.first))) for at, one in waiting]
                waiting, rows = [(at, one[cut:]) for at, one, cut in parts if cut < len(one)], 0
                if any(cut for *_, cut in parts):
                    yield self._merged([(at, one[:cut]) for at, one, cut in parts])
        yield self._merged(waiting)

    def _read(self, page: _Page) -> Any:
        with self._lock:
            self._file.seek(page.offset)
            return pa.ipc.read_record_batch(pa.py_buffer(self._file.read(page.size)), self._schema)

    def _merged(self, parts: list[tuple[int, Any]]) -> Table:
        table = pa.Table.from_batches([one for _, one in sorted(parts, key=lambda part: part[0])], self._schema)
        return table.take(np.argsort(seconds_of(table), kind="stable")).combine_chunks()
