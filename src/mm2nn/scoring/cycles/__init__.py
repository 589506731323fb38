"""Clusters of cycles, and the assignment of new cycles to them."""

from mm2nn.scoring.cycles.watching import watcher

__all__ = ["watcher"]
