"""The `optimize` statement: the best settings, and the experiments to run next."""

from mm2nn.analyses.optimize.job import from_statement

__all__ = ["from_statement"]
