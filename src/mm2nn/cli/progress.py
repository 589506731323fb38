"""Progress on standard error: what the work itself logs, and a sign of life wherever it has long said nothing."""

import logging
import select
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread
from time import monotonic

LONGEST_SILENCE = 4.0  # seconds

_resting = Event()


class _Progress(logging.StreamHandler):  # type: ignore[type-arg]
    def __init__(self) -> None:
        super().__init__()
        self._start = self._last = monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        self._last = monotonic()
        super().emit(record)

    def break_silences(self) -> None:
        while not _resting.wait(self._last + LONGEST_SILENCE - monotonic()):
            if (now := monotonic()) - self._last >= LONGEST_SILENCE:
                self._last = now
                if not _waits_for_its_reader():
                    with suppress(OSError):  # the terminal is gone
                        self.stream.write(f"still working, after {now - self._start:,.0f} s\n")


@contextmanager
def showing_progress() -> Iterator[None]:
    """Within the block, standard error is never silent for long."""
    logger, handler = logging.getLogger("mm2nn"), _Progress()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    _resting.clear()
    (watch := Thread(target=handler.break_silences, daemon=True)).start()
    try:
        yield
    finally:
        _resting.set()
        watch.join()


def allow_silence() -> None:
    """For a command that waits for others, and runs until it is stopped."""
    _resting.set()


def _waits_for_its_reader() -> bool:
    """As when a pager shows the output."""
    with suppress(OSError, ValueError):  # Windows can't tell
        return not select.select([], [sys.stdout], [], 0.5)[1]
    return False
