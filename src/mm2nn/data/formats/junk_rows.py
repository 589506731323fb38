"""Taking out the rows that hold no data: blank rows, repeats of the header, totals and closing notes."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import pyarrow.compute as pc

from mm2nn.data.cells.numbers import is_number, parse
from mm2nn.data.formats.layout import TableLayout
from mm2nn.data.sheet import Block
from mm2nn.ir.columns import Mask

TOTALS = "a totals row"
NOTE = "a note under the table"
HEADER = "a repeat of the header"
LONGEST_FOOT = 12
CONTEXT = 50

_LABEL = re.compile(
    r"((grand |sub)?(totals?|totaal|totale|totalt)|sum|summe|summa|somme|suma|gesamt\w*|ergebnis|i alt"
    r"|average|avg|mean|mittelwert|median|min(imum)?|max(imum)?|count|std ?dev)\.?( ?\(.*\))? ?:?",
    re.IGNORECASE,
)


def trim_foot(blocks: Iterable[Block], layout: TableLayout) -> Iterator[Block]:
    """The last blocks become one, so that the foot of the table is seen with the rows above it."""
    held: list[Block] = []
    for block in blocks:
        block = _without_filler(block, layout)
        if held and not len(block.rows):
            held[-1] = replace(held[-1], skipped=held[-1].skipped + block.skipped)
            continue
        held.append(block)
        while sum(len(later.rows) for later in held[1:]) > LONGEST_FOOT + CONTEXT:
            yield held.pop(0)
    if held:
        yield _without_foot(reduce(Block.then, held))


def _without_filler(block: Block, layout: TableLayout) -> Block:
    blank = ("",) * len(block.columns)
    if len(blank) == 1:  # a blank line is how an empty cell is written
        return block
    filler, repeats = _reading_as(block, blank), 0
    for heading in {layout.names, *layout.other_rows} - {blank}:
        repeated = _reading_as(block, heading) & ~filler
        filler, repeats = filler | repeated, repeats + int(repeated.sum())
    return replace(block.only(~filler), skipped=+Counter({HEADER: repeats}))


def _reading_as(block: Block, row: Sequence[str]) -> Mask:
    places = np.arange(len(block.rows))
    for cells, cell in zip(block.columns, row, strict=True):
        if not len(places):
            break
        candidates = cells if len(places) == len(cells) else cells.take(places)
        places = places[np.asarray(pc.equal(pc.utf8_trim_whitespace(candidates), cell.strip()), dtype=bool)]
    same = np.zeros(len(block.rows), bool)
    same[places] = True
    return same


def _without_foot(block: Block) -> Block:
    end, skipped = len(block.rows), Counter(block.skipped)
    while end > max(1, len(block.rows) - LONGEST_FOOT) and (reason := _foot(block, end - 1)):
        end -= 1
        skipped[reason] += 1
    return replace(block.only(np.arange(len(block.rows)) < end), skipped=skipped)


def _foot(block: Block, place: int) -> str | None:
    filled = [(column, cell.strip()) for column, cell in enumerate(block.cells(place)) if cell.strip()]
    if not filled or len(block.columns) == 1:
        return None
    column, label = filled[0]
    if column > 0 and is_number(label):
        return TOTALS if _adds_up(block, place, [column for column, _ in filled]) else None
    above = block.columns[column][:place]
    if pc.any(pc.equal(pc.utf8_lower(pc.utf8_trim_whitespace(above)), label.lower())).as_py():
        return None
    if _LABEL.fullmatch(label) and _may_be_totals(label, above[:CONTEXT].to_pylist(), _is_apart(block, place)):
        return TOTALS
    lone_text = len(filled) == 1 and column == 0 and not is_number(label)
    return NOTE if lone_text and (block.surplus[place] < 0 or _is_apart(block, place)) else None


def _adds_up(block: Block, place: int, columns: Sequence[int]) -> bool:
    """Whether a row with no label holds nothing but the sums of the rows above it."""

    def is_sum(column: int, mark: str) -> bool:
        values = parse(block.columns[column][: place + 1], mark)[0]
        return bool((values[:-1] > 0).sum() > 2 and np.isclose(np.nansum(values[:-1]), values[-1], 1e-4, 0))

    return any(all(is_sum(column, mark) for column in columns) for mark in ".,")


def _may_be_totals(label: str, above: list[str], apart: bool) -> bool:
    """Among words, `Max` or `Average` is more likely an operator or a grade."""
    among_words = not all(re.search(r"\d|^\s*$", cell) or _LABEL.fullmatch(cell.strip()) for cell in above)
    return apart or not among_words or bool(re.search("tota|sum|somme|gesamt|:", label, re.IGNORECASE))


def _is_apart(block: Block, place: int) -> bool:
    """Whether a blank row stands shortly above, in a table that has no others."""
    breaks = np.flatnonzero(np.diff(block.rows[: place + 1]) > 1)
    return bool(len(breaks)) and bool(breaks[0] >= place - LONGEST_FOOT)
