"""The `cycles` statement: the shapes that a repeating machine's cycles take."""

from mm2nn.analyses.cycles.job import from_statement

__all__ = ["from_statement"]
