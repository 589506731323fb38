"""Counts what a source sent and could not be used, and tells of it without a flood."""

import logging
from collections import Counter
from typing import Literal

from mm2nn.core.wording import printable

log = logging.getLogger(__name__)


class Tally:
    def __init__(self) -> None:
        self.counts = Counter[str](samples=0, findings=0)

    def flaw(self, kind: Literal["duplicate", "late", "malformed"], example: str, count: int = 1) -> None:
        """Tells of the 1st of a kind, the 10th, the 100th and so on."""
        before = self.counts[kind]
        self.counts[kind] += count
        if not before or len(str(before + count)) > len(str(before)):
            log.warning("%s (%s so far): %s", kind, f"{before + count:,}", printable(example))

    def loss(self, what: str) -> None:
        """Tells each time of data that never reached the monitor."""
        self.counts["not read"] += 1
        log.warning("not read: %s", printable(what))

    def __str__(self) -> str:
        return ", ".join(f"{kind} {count:,}" for kind, count in self.counts.items())
