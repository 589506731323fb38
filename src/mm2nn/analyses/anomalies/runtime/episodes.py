"""Gathers anomalous samples into episodes."""

from dataclasses import dataclass

QUIET = 10  # normal samples end an episode
SURE_COUNT, SURE_SCORE = 3, 3.0  # so many anomalous samples, or one with such a score, make one


@dataclass
class Episodes:
    """Counts them as the samples come."""

    count: int = 0
    quiet: int = QUIET  # samples since the last anomalous one
    pending: int = 0  # anomalous samples that are no episode yet
    is_open: bool = False

    def step(self, score: float) -> bool:
        """Whether an episode opens with this sample."""
        self.quiet = 0 if score > 1 else self.quiet + 1
        if self.quiet >= QUIET:
            self.pending, self.is_open = 0, False
        self.pending += score > 1
        opens = not self.is_open and (self.pending >= SURE_COUNT or score >= SURE_SCORE)
        self.count, self.is_open = self.count + opens, self.is_open or opens
        return opens
