"""What every live source gives.

A source is a generator that yields several times a second, and keeps its place in a `Position`. It is resumed only
once that position, and all that came of the arrival, are in the journal.
"""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from time import sleep
from typing import Any, TypeAlias

from mm2nn.scoring.sampler import Sampler
from mm2nn.scoring.watcher import Samples

POLL_SECONDS = 0.1
RETRY_SECONDS = 1.0
LONGEST_DELAY = 300.0  # seconds, of a source that sends in bundles


@dataclass(frozen=True)
class Arrival:
    """What one poll of a source brought."""

    samples: Sequence[Samples] = ()
    ends: bool = False  # what follows is another recording
    trouble: str = ""  # why the source is not connected
    prompt: bool = False  # each change is sent at once, and the samples before it only repeat what was known


Position: TypeAlias = dict[str, Any]
Arrivals: TypeAlias = Generator[Arrival, None, None]
Source: TypeAlias = Callable[[Sampler, Position], Arrivals]


def wait_to_retry(trouble: str) -> Arrivals:
    """Reports why a source is not connected, and pauses."""
    yield Arrival(trouble=trouble)
    sleep(RETRY_SECONDS)
