"""Faults in the user's data, each tied to the column that it concerns."""

from typing import TypeAlias

from mm2nn.common.errors import Fault, InputError
from mm2nn.common.text import counted, listed

Problem: TypeAlias = tuple[str | None, Fault]

LONGEST_QUOTE = 60


class DataError(InputError):
    """Each problem names a column as the model spells it, or None for the file as a whole."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*(fault for _, fault in problems))
        self.problems = self.args = problems


def problem(check: str, message: str, column: str | None = None) -> Problem:
    """A fault, and the column that it concerns."""
    return column, Fault(message, check=check)


def quoted(cell: str) -> str:
    """A cell in quotes, on one line and cut short."""
    text = cell.strip().replace("\r", " ").replace("\n", " ")
    return f'"{text}"' if len(text) <= LONGEST_QUOTE else f'"{text[:LONGEST_QUOTE]}…"'


def either(choices: tuple[str, ...]) -> str:
    """Quoted choices, joined by "or"."""
    return listed(map(quoted, choices), "or")


def and_more(count: int) -> str:
    """The tail of a message about the first of `count` rows."""
    return f" (and {counted(count - 1, 'more row')})" if count > 1 else ""
