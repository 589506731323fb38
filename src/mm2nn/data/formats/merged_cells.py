"""A workbook keeps the value of merged cells only in the first of them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

Merged: TypeAlias = tuple[tuple[int, int], tuple[int, int]]  # the row and column of its first and last cell, from 0


def filled_down(rows: Iterable[Sequence[object]], merged: Sequence[Merged], start: int) -> Iterator[Sequence[object]]:
    """The rows from `start` on. One with no cell of its own stays blank: it only makes the row above it taller."""
    opening = defaultdict(list)
    for (top, column), (bottom, _) in merged:
        if bottom > top:
            opening[top].append((column, bottom))
    held: dict[int, tuple[int, object]] = {}
    for place, row in enumerate(rows, start):
        held = {column: kept for column, kept in held.items() if kept[0] >= place}
        if held and any(cell != "" for cell in row):
            row = [held[at][1] if at in held and cell == "" else cell for at, cell in enumerate(row)]
        held |= {column: (bottom, row[column]) for column, bottom in opening.get(place, ()) if column < len(row)}
        yield row
