"""The columns of a document's files, read in the background, and which of them a place in the text can mean."""

import asyncio
import logging
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from mm2nn.editing.columns import Column
from mm2nn.editing.lsp.document import Document
from mm2nn.editing.outline import Declaration
from mm2nn.editing.tables import Table, found, in_spans, tables
from mm2nn.editing.tolerant_parser import Part

_OF_JOINED_FILE = {"Equal.right", "Nearest.right", "Ignore.columns", "Prefer.columns"}
SECONDS_TO_SETTLE = 0.3
SECONDS_TO_WAIT = 0.5
SECONDS_TO_REFRESH = 0.05

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Data:
    """A document with the tables that it names, as far as they are read."""

    document: Document
    tables: Sequence[Table]  # one for each of the document's files, or none
    is_pending: bool = False

    def tables_for(self, part: Part, offset: int) -> Sequence[Table]:
        """Inside a data block only its own count, and in a join those of one side."""
        if "Data.settings" not in part.slots:
            return self.tables
        earlier = self.tables[: sum(one.path.start < offset for one in self.document.files)]
        if _OF_JOINED_FILE.intersection(part.slots):
            return earlier[-1:]
        starts = [at for at, table in enumerate(self.tables) if not table.is_joined] + [len(self.tables)]
        start = max((at for at in starts if at < len(earlier)), default=0)
        end = min((at for at in starts if at > start), default=0)
        return self.tables[start : len(earlier) - 1 if "Join.keys" in part.slots else end]

    def columns_of(self, variable: Declaration) -> list[tuple[Table, Column]]:
        outline = self.document.outline
        markers = outline.markers(variable)
        spans = outline.spans(variable)
        columns = in_spans(spans, self.tables) if spans else found(outline.column_read(variable), self.tables)
        return [(table, one.without(markers)) for table, one in columns]


class Reader:
    """Reads each document's tables in the background."""

    def __init__(self) -> None:
        self.latest: dict[str, list[Table]] = {}  # by document
        self._thread = ThreadPoolExecutor(1)  # so a second request finds in the cache what the first has read
        self._busy_since: float | None = None

    async def prepare(self, document: Document) -> None:
        await asyncio.sleep(SECONDS_TO_SETTLE)
        await self.tables(document)

    async def data(self, document: Document) -> Data:
        """While a reading takes long, what was last read from the same paths will do, or else nothing."""
        latest, now = self.latest.get(document.uri, []), time.monotonic()
        fits = [table.path for table in latest] == [one.path.value for one in document.files]
        patience = 0 if fits else SECONDS_TO_WAIT - (now - (self._busy_since or now))
        try:
            return Data(document, await asyncio.wait_for(self.tables(document), max(patience, SECONDS_TO_REFRESH)))
        except TimeoutError:
            return Data(document, latest if fits else (), is_pending=True)

    async def tables(self, document: Document) -> list[Table]:
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._tables, document)

    def _tables(self, document: Document) -> list[Table]:
        self._busy_since = time.monotonic()
        try:
            found = tables(document.path, document.text) if document.path else []
        except Exception:
            log.exception("Reading the columns failed")
            found = []
        self.latest[document.uri], self._busy_since = found, None
        return found
