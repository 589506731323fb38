"""Taking out the rows that hold no data: blank rows, repeats of the header, totals and closing notes."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mm2nn.data.cells.numbers import is_number, parse
from mm2nn.data.errors import DataError, problem
from mm2nn.data.formats.layout import TableLayout
from mm2nn.data.formats.summary_rows import SUMMARY, count_summaries
from mm2nn.data.sheet import Block
from mm2nn.ir.columns import Indices, Mask

TOTALS = "a totals row"
NOTE = "a note under the table"
HEADER = "a repeat of the header"
LONGEST_FOOT = 12
MOST_SUMMARIES = 30
CONTEXT = 50
FIRST_COLUMNS = 8  # enough to know a header by

_LABEL = re.compile(
    r"((grand |sub)?(totals?|totaal|totale|totalt)|sum|summe|summa|somme|suma|gesamt\w*|ergebnis|i alt"
    r"|average|avg|mean|mittelwert|median|min(imum)?|max(imum)?|count|std ?dev|range|spannweite)\.?( ?\(.*\))? ?:?",
    re.IGNORECASE,
)


def trim_foot(blocks: Iterable[Block], layout: TableLayout, source: str) -> Iterator[Block]:
    """The last blocks become one, so that the foot of the table is seen with the rows above it."""
    held: list[Block] = []
    for count, block in enumerate(blocks):
        block = _without_filler(block, layout, source)
        if not count:
            block = replace(block, skipped=block.skipped + layout.skipped)
        if held and not len(block.rows):
            held[-1] = replace(held[-1], skipped=held[-1].skipped + block.skipped)
            continue
        held.append(block)
        while sum(len(later.rows) for later in held[1:]) > MOST_SUMMARIES + CONTEXT:
            yield held.pop(0)
    if held:
        yield _without_foot(reduce(Block.then, held))


def _without_filler(block: Block, layout: TableLayout, source: str) -> Block:
    blank = ("",) * len(block.columns)
    if len(blank) == 1:  # a blank line is how an empty cell is written
        return block
    names = {name.strip() for name in layout.names if name.strip() and not is_number(name)}
    headings = {layout.names, *layout.other_rows} - {blank}
    openings = pa.array(["", *names, *(cell.strip() for heading in headings for cell in heading[:2])])
    first = pc.utf8_trim_whitespace(block.columns[0])
    places = np.flatnonzero(pc.is_in(first, openings))
    if not len(places):
        return block
    second = pc.is_in(pc.utf8_trim_whitespace(block.columns[1].take(places)), openings)
    places = places[np.asarray(pc.or_(second, pc.not_equal(first.take(places), "")), dtype=bool)]
    empty, repeats = _reading_as(block, places, blank), np.zeros(len(block.rows), bool)
    for heading in headings:
        repeats |= _reading_as(block, places, heading) & ~empty
    filler = empty | repeats
    _refuse_other_order(block, places[~filler[places]], layout, names, source)
    rest = block.only(~filler)
    summaries = _around_headers(rest, np.unique(np.searchsorted(rest.rows, block.rows[repeats])).tolist())
    return replace(rest.only(~summaries), skipped=+Counter({HEADER: int(repeats.sum()), SUMMARY: int(summaries.sum())}))


def _around_headers(block: Block, starts: Sequence[int]) -> Mask:
    """Where reports are strung together, each has its own tolerances and statistics."""
    found = np.zeros(len(block.rows), bool)
    for before, start, after in zip([0, *starts], starts, [*starts[1:], len(block.rows)], strict=False):
        above = _summaries(block, range(before, start)[::-1])
        found[start - above : start + _summaries(block, range(start, after))] = True
    return found


def _refuse_other_order(block: Block, places: Indices, layout: TableLayout, names: set[str], source: str) -> None:
    """Under such a header, each value would be read into another's column."""
    if not len(places) or len(names) < 2:
        return
    known, named = pa.array(list(names)), np.zeros(len(places), np.intp)
    for cells in islice(block.columns, FIRST_COLUMNS):
        named += np.asarray(pc.is_in(pc.utf8_trim_whitespace(cells.take(places)), known), dtype=bool)
    for place in places[2 * named > max(2, min(len(names), FIRST_COLUMNS))][:CONTEXT]:
        cells = [cell.strip() for cell in block.cells(place)]
        moved = [at for at, cell in enumerate(cells) if cell in names and cell != layout.names[at].strip()]
        # Levels may be spelled as headings are, but not in a column of numbers.
        near = slice(max(place - CONTEXT, 0), place + CONTEXT)
        if any(is_number(cell) for at in moved for cell in block.columns[at][near].to_pylist()):
            message = (
                f"{source}, row {block.rows[place]}: the header comes again in another order; "
                "put the rows from there on in a file of their own, and name both files with a glob"
            )
            raise DataError(problem("header-changed", message))


def _reading_as(block: Block, places: Indices, row: Sequence[str]) -> Mask:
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
    while end > max(1, len(block.rows) - LONGEST_FOOT):
        count = _summaries(block, range(end)[::-1])
        if not (reason := SUMMARY if count else _foot(block, end - 1)):
            break
        end -= count or 1
        skipped[reason] += count or 1
    return replace(block.only(np.arange(len(block.rows)) < end), skipped=skipped)


def _summaries(block: Block, inwards: range) -> int:
    near = np.array(inwards[: MOST_SUMMARIES + CONTEXT], np.intp)
    rows = map(block.cells, inwards[:MOST_SUMMARIES])
    return count_summaries(rows, lambda at: block.columns[at].take(near).to_pylist(), at_foot=inwards.step < 0)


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
