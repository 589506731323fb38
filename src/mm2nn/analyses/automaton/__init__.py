"""The `automaton` statement: a machine's normal behaviour, as a hybrid timed automaton."""

from mm2nn.analyses.automaton.job import from_statement

__all__ = ["from_statement"]
