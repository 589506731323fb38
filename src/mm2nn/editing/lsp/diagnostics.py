"""Keeps one version of a document checked, and turns its faults into the stretches that an editor underlines."""

import asyncio
import time
from collections.abc import AsyncIterator
from dataclasses import replace

from lsprotocol import types

from mm2nn.common.errors import Fault
from mm2nn.editing.checker import Checker, Verdict
from mm2nn.editing.lsp.document import Document
from mm2nn.editing.tables import stamps

SECONDS_TO_SETTLE = 0.1
SECONDS_BETWEEN_LOOKS = 1.0
MOST_MEGABYTES = 500


def diagnostics(document: Document, verdict: Verdict) -> list[types.Diagnostic]:
    """A verdict's faults, as the protocol has them."""

    def placed(fault: Fault, severity: types.DiagnosticSeverity) -> types.Diagnostic:
        at = fault.position
        span = _span(document, document.offset_of(at.line, at.column)) if at else _data_span(document)
        return types.Diagnostic(document.range(*span), fault.message, severity, fault.check or None, source="mm2nn")

    found = [placed(fault, types.DiagnosticSeverity.Error) for fault in (*verdict.faults, *verdict.earlier)]
    note = Fault(f"{verdict.unchecked}; run `mm2nn check` to check the data too", check="data-not-checked")
    return [*found, placed(note, types.DiagnosticSeverity.Information)] if verdict.unchecked else found


def _span(document: Document, offset: int) -> tuple[int, int]:
    """The clause or word that starts there, as far as its line goes; or else the last word before."""
    mark = document.outline.at(offset)
    if mark and mark.start == offset:
        return offset, min(max(mark.reach, mark.end), document.end_of_line(offset))
    if not (tokens := document.tokens_before(offset + 1)):
        return offset, min(offset + 1, document.end_of_line(offset))
    return tokens[-1].start, min(tokens[-1].end, document.end_of_line(tokens[-1].start))


def _data_span(document: Document) -> tuple[int, int]:
    return (document.files[0].path.start, document.files[0].path.end) if document.files else _span(document, 0)


async def verdicts(document: Document, checker: Checker) -> AsyncIterator[Verdict]:
    await asyncio.sleep(SECONDS_TO_SETTLE)
    own, path, seen = await checker.at_once(document.text), document.path, None
    if own.is_pending and not path and document.files:
        own = replace(own, unchecked="this model is not saved in a folder yet")
    if not (own.is_pending and path):
        yield own
        return
    while True:
        began = time.monotonic()
        if (now := await asyncio.to_thread(lambda: stamps(path, document.files))) != seen:
            if sum(size for _, size, _ in now) > MOST_MEGABYTES * 10**6:
                yield Verdict(own.faults, unchecked=f"an editor checks at most {MOST_MEGABYTES} MB")
            else:
                if seen is None:
                    yield own
                yield await checker.with_data(document.text)
            seen = now
        await asyncio.sleep(SECONDS_BETWEEN_LOOKS + 3 * (time.monotonic() - began))  # a log may grow for ever
