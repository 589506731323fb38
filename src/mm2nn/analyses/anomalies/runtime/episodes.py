"""Gathers anomalous samples into episodes."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from mm2nn.ir.columns import Numbers

QUIET = 10  # normal samples end an episode
SURE_COUNT, SURE_SCORE = 3, 3.0  # so many anomalous samples, or one with such a score, make one


def makes_episode(scores: Numbers) -> bool:
    """Whether these samples, one after another, open one."""
    odd = (scores > 1).nonzero()[0]
    gaps = odd[1:] - odd[:-1] > QUIET
    return bool((scores >= SURE_SCORE).any()) or any(
        not gaps[at : at + SURE_COUNT - 1].any() for at in range(len(odd) - SURE_COUNT + 1)
    )


@dataclass
class Episodes:
    """Counts them as the samples come."""

    count: int = 0
    quiet: int = QUIET  # samples since the last anomalous one
    pending: int = 0  # anomalous samples that are no episode yet
    named: list[str] = field(default_factory=list)  # the signals that the open one has raised an alarm for

    @property
    def is_open(self) -> bool:
        return bool(self.named)

    def step(self, score: float, signals: Sequence[str]) -> bool:
        """Whether this sample raises an alarm: it opens an episode, or another signal takes the lead in one."""
        self.quiet = 0 if score > 1 else self.quiet + 1
        if self.quiet >= QUIET:
            self.pending, self.named = 0, []
        self.pending += score > 1
        is_sure = score >= SURE_SCORE or (score > 1 and self.pending >= SURE_COUNT and not self.is_open)
        if not is_sure or signals[0] in self.named:
            return False
        self.count += not self.is_open
        self.named += signals
        return True
