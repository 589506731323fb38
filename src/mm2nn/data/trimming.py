"""Taking out the rows that hold no data: blank rows, repeats of the header, totals and closing notes."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from mm2nn.core.columns import Mask
from mm2nn.data.layout import Layout
from mm2nn.data.numbers import is_number
from mm2nn.data.sheet import Block

TOTALS = "a totals row"
NOTE = "a note under the table"
HEADER = "a repeat of the header"
LONGEST_FOOT = 12

_LABEL = re.compile(
    r"((grand |sub)?(totals?|totaal|totale|totalt)|sum|summe|summa|somme|suma|gesamt\w*|ergebnis|i alt"
    r"|average|avg|mean|mittelwert|median|min(imum)?|max(imum)?|count|std ?dev)\.?( ?\(.*\))? ?:?",
    re.IGNORECASE,
)


def trimmed(blocks: Iterable[Block], layout: Layout) -> Iterator[Block]:
    """One block at least, if there was one."""
    held = None
    for block in blocks:
        block = _without_filler(block, layout)
        if held is None:
            held = block
        elif len(block.rows):
            yield held
            held = block
        else:
            held = replace(held, skipped=held.skipped + block.skipped)
    if held is not None:
        yield _without_foot(held)


def _without_filler(block: Block, layout: Layout) -> Block:
    blank = ("",) * len(block.columns)
    # In a table of one column, a blank line is how an empty cell is written.
    filler = _reading_as(block, blank) if len(blank) > 1 else np.zeros(len(block.rows), bool)
    repeats = 0
    for heading in {layout.names, layout.units} - {blank}:
        if len(blank) > 1:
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
    above = block.columns[column][:place]
    if pc.any(pc.equal(pc.utf8_lower(pc.utf8_trim_whitespace(above)), label.lower())).as_py():
        return None
    if _LABEL.fullmatch(label) and _may_be_totals(label, above[:50].to_pylist(), _is_apart(block, place)):
        return TOTALS
    lone_text = len(filled) == 1 and column == 0 and not is_number(label)
    return NOTE if lone_text and (block.surplus[place] < 0 or _is_apart(block, place)) else None


def _may_be_totals(label: str, above: list[str], apart: bool) -> bool:
    """Among words, `Max` or `Average` is more likely an operator or a grade."""
    among_words = not all(re.search(r"\d|^\s*$", cell) or _LABEL.fullmatch(cell.strip()) for cell in above)
    return apart or not among_words or bool(re.search("tota|sum|somme|gesamt|:", label, re.IGNORECASE))


def _is_apart(block: Block, place: int) -> bool:
    """Whether a blank row stands shortly above, in a table that has no others."""
    breaks = np.flatnonzero(np.diff(block.rows[: place + 1]) > 1)
    return bool(len(breaks)) and bool(breaks[0] >= place - LONGEST_FOOT)
