"""The `classify` statement: the class of each window and each run of recorded signals."""

from mm2nn.analyses.classify.job import from_statement

__all__ = ["from_statement"]
