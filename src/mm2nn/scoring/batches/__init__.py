"""What normal batches are like, and the judging of new and running ones."""

from mm2nn.scoring.batches.watching import watcher

__all__ = ["watcher"]
