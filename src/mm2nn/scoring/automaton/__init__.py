"""A learned automaton, and the following of new samples through it."""

from mm2nn.scoring.automaton.watching import watcher

__all__ = ["watcher"]
