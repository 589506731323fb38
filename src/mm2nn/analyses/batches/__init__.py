"""The `batches` statement: which batch is odd, and why."""

from mm2nn.analyses.batches.job import from_statement

__all__ = ["from_statement"]
