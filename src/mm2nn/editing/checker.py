"""The faults of a text that is being edited: its own at once, and those of its data when that is read."""

import asyncio
import logging
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from functools import lru_cache
from pathlib import Path

from mm2nn.common.errors import Fault, InputError
from mm2nn.data.sources import is_query_file
from mm2nn.editing.tables import NO_QUERY
from mm2nn.editing.worker import Worker
from mm2nn.editing.worker_process import Order
from mm2nn.language import folder, read_model
from mm2nn.language.precedence import rule
from mm2nn.language.source import decode_source
from mm2nn.language.syntax import parse

SECONDS_OF_GRACE = 3  # for a check that nobody waits for; a new process takes about as long
SECONDS_BETWEEN_LOOKS = 0.01
BROKE_OFF = "mm2nn failed while checking this model"

_PARSING = ThreadPoolExecutor(1)  # a text that is outdated before its turn is never parsed
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Verdict:
    """What checking a text has found so far."""

    faults: Sequence[Fault] = ()
    results: Sequence[str] = ()  # the folders that a build would write
    unchecked: str = ""  # why the data is not checked
    is_pending: bool = False  # the data is yet to be checked
    earlier: Sequence[Fault] = ()  # meanwhile, what its last check found, except on lines that were edited since


@dataclass
class Checker:
    """Of one model, from edit to edit. Those that share a worker share `turn` too."""

    order: Order
    worker: Worker
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    _last_text: str = ""
    _last_faults: Sequence[Fault] = ()

    async def at_once(self, text: str) -> Verdict:
        return await asyncio.get_running_loop().run_in_executor(_PARSING, self._at_once, text)

    async def with_data(self, text: str) -> Verdict:
        if not (own := await self.at_once(text)).is_pending:
            return own
        async with self.turn:
            began = time.monotonic()
            while self.worker.outcome.is_running and time.monotonic() < began + SECONDS_OF_GRACE:
                await asyncio.sleep(SECONDS_BETWEEN_LOOKS)
            if self.worker.outcome.is_running:
                await asyncio.to_thread(self.worker.stop)
            outcome = self.worker.start(replace(self.order, text=text))
            while outcome.is_running:
                await asyncio.sleep(SECONDS_BETWEEN_LOOKS)
        if outcome.broke_off:
            return Verdict(own.faults, own.results, BROKE_OFF)
        self._last_text, self._last_faults = text, [fault for fault in outcome.faults if fault not in own.faults]
        return Verdict(outcome.faults, outcome.results)

    def _at_once(self, text: str) -> Verdict:
        own = _of_text(replace(self.order, text=text))
        return replace(own, earlier=list(_moved(self._last_faults, self._last_text, text))) if own.is_pending else own


@lru_cache(maxsize=4)
def _of_text(order: Order) -> Verdict:
    verdict = Verdict()
    try:
        verdict = Verdict(unchecked=NO_QUERY) if _has_query(order) else Verdict(is_pending=True)
        analyses = read_model(Path(order.model), without_data=True, text=order.text).analyses
    except InputError as error:
        return replace(verdict, faults=error.faults)
    except Exception:
        log.exception(BROKE_OFF)
        return Verdict(unchecked=BROKE_OFF)
    return replace(verdict, results=list(map(folder, analyses)))


def _has_query(order: Order) -> bool:
    """By the real parser, since a wrong guess would run a query that may be half typed."""
    tree = parse(decode_source(Path(order.model), order.text.encode(errors="replace")))
    blocks = [node for node in getattr(tree, "statements", []) if rule(node) == "Data"]
    is_replaced = order.data is not None and not is_query_file(order.data) and len(blocks) == 1
    return not is_replaced and any(rule(setting) == "Database" for block in blocks for setting in block.settings)


def _moved(faults: Sequence[Fault], old: str, new: str) -> Iterator[Fault]:
    alike = SequenceMatcher(None, old.split("\n"), new.split("\n")).get_matching_blocks() if faults else []
    lines = {was + step: now + step for was, now, size in alike for step in range(1, size + 1)}
    for fault in faults:
        if not (at := fault.position):
            yield fault
        elif at.line in lines:
            yield replace(fault, position=replace(at, line=lines[at.line]))
