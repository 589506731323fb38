"""Rows with a word in a column of numbers, ids or dates, wherever they stand: a statistic, a limit, or a real run."""

import re
import string
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import groupby

import numpy as np

from mm2nn.data.cells import numbers
from mm2nn.data.errors import quoted
from mm2nn.data.formats.doubtful_rows import JUDGED_ROWS, values_of
from mm2nn.data.formats.statistics import is_limit, is_ordinary, is_statistic
from mm2nn.data.formats.summary_rows import JUDGED_COLUMNS, MOST_SUMMARIES, OF_A_GROUP, SUMMARY, is_of_no_run, label_key
from mm2nn.data.sheet import Block, Cells
from mm2nn.ir.columns import Indices, Mask, level_key
from mm2nn.ir.program import Field

LABEL_COLUMNS = 3  # the first
MOST_LABELS = 200  # different ones in a column
MOST = 0.8  # of a column's cells
IN_SIGHT = JUDGED_ROWS + MOST_SUMMARIES

_WORD = (  # also `Lot 7 Total` and `+3s`
    r"(?i)^\D*\pL\D*$|\b((sub)?total|sum|summe|ergebnis|mean|average|mittelwert|sigma)\b|[-+±] ?3 ?[sσ]$"
)


@dataclass(frozen=True)
class _Column:
    """One that may hold labels. A label is judged where it first stands, and that holds for the file."""

    place: int
    name: str
    pattern: str  # of a label
    usual: bytes  # what its cells are made of
    is_of_ids: bool  # or dates; a word among readings is rather a failed one
    markers: Collection[str]
    verdicts: dict[str, bool] = field(default_factory=dict)  # True for a label of rows that hold no data

    def labelled(self, block: Block) -> Indices:
        cells = block.columns[self.place]
        if not bytes(cells.buffers()[2] or b"").translate(None, self.usual):
            return np.empty(0, np.intp)
        places = np.flatnonzero(~_is_between_digits(cells) & (block.surplus == 0))
        places = places[numbers.matching(cells.take(places), self.pattern)]
        words = cells.take(places).to_pylist()
        return places[[not numbers.is_gap(word) and level_key(word) not in self.markers for word in words]]


def without_statistics(
    blocks: Iterable[Block], sample: Sequence[Cells], names: Sequence[str], fields: Sequence[Field], source: str
) -> Iterator[Block]:
    """A labelled row that stays is named in its block's notes."""
    places = range(min(LABEL_COLUMNS, len(names) - 1))
    markers = {level_key(marker) for one in fields for marker in one.missing}
    columns = [column for at in places if (column := _column(at, names[at], sample[at], markers))]
    rest, before, after = iter(blocks), deque[Block](), deque[Block]()

    def around(block: Block, place: int) -> Block:
        while sum(len(one.rows) for one in after) < IN_SIGHT and (later := next(rest, None)):
            after.append(later)
        whole = [*before, block, *after]
        starts = np.cumsum([0, *(len(one.rows) for one in whole)])
        away = np.abs(np.arange(starts[-1]) - starts[len(before)] - place)
        return reduce(Block.then, map(Block.only, whole, np.split(away <= IN_SIGHT, starts[1:-1])))

    while block := after.popleft() if after else next(rest, None):
        skipped, notes = np.zeros(len(block.rows), bool), []
        for column in columns:
            found = column.labelled(block)
            for place, label in zip(found, block.columns[column.place].take(found).to_pylist(), strict=True):
                key = label_key(label) if column.pattern == _WORD else ""  # each group's total has its own name
                if key not in column.verdicts and len(column.verdicts) < MOST_LABELS:
                    verdict = _judged(around(block, place), block.rows[place], column)
                    column.verdicts[key] = bool(verdict)
                    notes += [_doubt(f"{source}, row {block.rows[place]}", label, column)] * (verdict is None)
                skipped[place] |= column.verdicts.get(key, False)
        counts = block.skipped + Counter({SUMMARY: int(skipped.sum())})
        yield replace(block.only(~skipped), skipped=counts, notes=tuple(notes))
        before.append(block)
        while before and (not columns or sum(len(one.rows) for one in before) - len(before[0].rows) >= IN_SIGHT):
            before.popleft()


def _is_between_digits(cells: Cells) -> Mask:
    """As `3-Jan-24` is. It spares such a column the search for words."""
    offsets = np.frombuffer(cells.buffers()[1], np.int32)[cells.offset :][: len(cells) + 1]
    ends = np.frombuffer(cells.buffers()[2], np.uint8).take([offsets[:-1], offsets[1:] - 1], mode="clip")
    return np.asarray(((ends >= ord("0")) & (ends <= ord("9"))).all(axis=0))


def _column(place: int, name: str, sample: Cells, markers: Collection[str]) -> _Column | None:
    """None for one in which no label can be told from the other cells."""
    sample = sample[:JUDGED_ROWS]
    is_word = numbers.matching(sample, _WORD)
    own = [cell.strip() for cell in sample.filter(~is_word).to_pylist() if cell.strip()]
    if len(own) >= max(3, is_word.sum() / 2):
        is_of_ids = _are_ids(own, is_first=not place)
        if is_of_ids or sum(map(numbers.is_number, own)) >= MOST * len(own):
            usual = f"{string.digits}{string.punctuation} {own[len(own) // 2]}".encode()
            return _Column(place, name, _WORD, usual, is_of_ids, markers)
    has_totals = numbers.matching(sample, OF_A_GROUP).any()
    return _Column(place, name, OF_A_GROUP, b"", False, markers) if has_totals else None


def _are_ids(cells: Sequence[str], is_first: bool) -> bool:
    """Names such as `PA6` and `TI101` have digits too, but come back in no order, or are of many forms."""
    forms = Counter(re.sub(r"[^\W\d_]+", "a", re.sub(r"\d+", "0", cell)) for cell in cells)
    form, count = forms.most_common(1)[0]
    if count < MOST * len(cells) or (numbers.is_number(form) and form != "0"):
        return False
    steps = np.diff([int(found[1]) for cell in cells if (found := re.search(r"([0-9]{1,18})\D*$", cell))] or [0, 0])
    if len(steps) and np.mean(steps == 1) >= 0.5:  # a count, which may start again
        return True
    may_be_readings = form == "0" and not is_first and np.sum(steps >= 0) < MOST * len(steps)
    return not may_be_readings and 2 * len(set(cells)) > len(list(groupby(cells)))


def _judged(block: Block, number: int, column: _Column) -> bool | None:
    """Whether the row of that number holds no data; None if nothing tells. The block has the rows around it."""
    place, is_labelled = int(np.searchsorted(block.rows, number)), np.zeros(len(block.rows), bool)
    is_labelled[column.labelled(block)] = True
    stretch = np.cumsum(np.diff(is_labelled, prepend=is_labelled[0]))
    run, is_plain = np.flatnonzero(stretch == stretch[place]), ~is_labelled & (block.surplus == 0)
    labels = block.columns[column.place].take(run).to_pylist()
    label = labels[place - run[0]]
    others = [block.columns[at] for at in range(min(len(block.columns), JUDGED_COLUMNS)) if at != column.place]
    values = np.column_stack(list(map(values_of, others)))
    is_filled = np.column_stack([numbers.matching(cells, r"\S") for cells in others])
    is_text = (2 * np.isnan(values[is_plain]).sum(0) > is_plain.sum()) & is_filled[is_plain].all(0)
    if not is_plain.any() or np.isnan(values[place]).all():
        return False
    if labels.count(label) > 1 or len(run) > MOST_SUMMARIES:  # a level, or a failed reading
        return None if column.is_of_ids else False
    above, beside = stretch < stretch[place], np.abs(stretch - stretch[place]) == 1
    groups = [values[is_plain & rows] for rows in (beside & above, beside & ~above, above, is_plain)]

    def is_summary(row: int, label: str) -> bool:
        if _has_own_time(others, is_text, is_plain, row):
            return False
        if is_statistic(values[row], groups):
            return True
        lacks_text = bool((is_text & ~is_filled[row]).any())  # a run would have a date and a material, as all do
        return (column.pattern == _WORD and is_of_no_run(label)) or (
            column.is_of_ids and (lacks_text or is_limit(values[row], values[run], values[is_plain]))
        )

    if is_summary(place, label):
        return True
    if not column.is_of_ids or _has_own_time(others, is_text, is_plain, place):
        return None if is_of_no_run(label) and column.is_of_ids else False
    is_beside_one = any(map(is_summary, run.tolist(), labels))
    return True if is_beside_one and not is_ordinary(values[place], values[is_plain]) else None


def _has_own_time(columns: Sequence[Cells], is_text: Mask, is_plain: Mask, row: int) -> bool:
    """Or a serial number: a text with digits, in a column where they differ from row to row."""
    texts = (columns[at] for at in np.flatnonzero(is_text).tolist())
    return any(
        re.search(r"\d", cells[row].as_py()) and 2 * len(cells.filter(is_plain).unique()) > is_plain.sum()
        for cells in texts
    )


def _doubt(at: str, label: str, column: _Column) -> str:
    name = quoted(column.name) if column.name else column.place + 1
    return (
        f"{at} has the word {quoted(label.strip())} in column {name}, where other rows have digits. "
        "Rows so called are read as runs. If they are statistics or limits, take them out of the file."
    )
