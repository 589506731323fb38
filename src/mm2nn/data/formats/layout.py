"""Where the table stands among a file's first rows: under titles, with or without a header and units rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import takewhile

from mm2nn.data.cells.numbers import is_gap, is_number
from mm2nn.data.formats.units_rows import (
    MOST_HEADER_ROWS,
    Row,
    is_sure_unit,
    is_units_not_names,
    may_be_header,
    units_above,
    units_below,
)
from mm2nn.data.headers import name_key
from mm2nn.data.stated_units import split_heading
from mm2nn.data.unit_mentions import BETWEEN_CELLS
from mm2nn.ir.program import Field

OPENING = 4  # letters with which a heading begins, unless a bracket does


@dataclass(frozen=True)
class TableLayout:
    """A table's headings and units, and the row at which its data starts."""

    names: tuple[str, ...]  # empty texts, with no header
    units: tuple[str, ...]
    start: int  # rows before the data
    matches: int  # wanted columns in the header
    regularity: float  # the share of the rows below that are as wide as the header
    other_rows: tuple[tuple[str, ...], ...] = ()  # of the header, which may come again with the names


def find_layout(rows: Sequence[Row], fields: Sequence[Field]) -> TableLayout:
    """The header is the row where most wanted columns appear; failing that, the first full row."""
    filled = {place: row for place, row in enumerate(rows) if any(map(str.strip, row))}
    wanted = {name_key(split_heading(field.column)[0]) for field in fields}
    openings = tuple({"".join(takewhile(str.isalnum, name[:OPENING])) for name in wanted} | set("([{<【"))

    @cache
    def key(cell: str) -> str:
        """Most cells are data, and too many to search for units."""
        plain = name_key(cell)
        return name_key(split_heading(cell)[0]) if plain.startswith(openings) and plain not in wanted else plain

    by_position = any(field.position for field in fields)
    matches = {
        place: len(wanted.intersection(map(key, row)))
        for place, row in filled.items()
        if not (by_position and any(map(is_number, row)))
    }

    def regularity(place: int) -> float:
        width = len(rows[place])
        fits = [_used(rows[place]) <= len(row) and _used(row) <= width for at, row in filled.items() if at > place]
        return sum(fits) / len(fits) if fits else 1.0

    if most := max(matches.values(), default=0):
        candidates = [place for place, count in matches.items() if count == most]
        fitting = [place for place in candidates if regularity(place) > 0.5] or candidates
        # A line of settings above the table may name a column too, but its values are numbers.
        header = min(fitting, key=lambda place: any(map(is_number, rows[place])))
    elif filled:
        header = _first_full(filled)
        header += header + 1 in filled and is_units_not_names(rows[header], rows[header + 1])
    else:
        return TableLayout((), (), len(rows), 0, 0.0)

    blank = ("",) * len(rows[header])
    all_numbers = all(is_number(cell) or is_gap(cell) for cell in rows[header])
    if not most and (all_numbers or (by_position and not _is_heading(rows[header], fields))):
        return TableLayout(blank, blank, header, 0, regularity(header))
    stating = _units_rows(filled, header, {field.unit for field in fields if field.unit})
    start = max([header, *stating]) + 1

    def padded(row: Row) -> tuple[str, ...]:
        return (*row, *blank)[: len(blank)]

    by_column = zip(blank, *map(padded, stating.values()), strict=True)
    units = tuple(BETWEEN_CELLS.join(dict.fromkeys(filter(None, map(str.strip, cells)))) for cells in by_column)
    other_rows = tuple(padded(rows[place]) for place in range(min([header, *stating]), start))
    return TableLayout(tuple(rows[header]), units, start, most, regularity(header), other_rows)


def _used(row: Row) -> int:
    return next((place for place in range(len(row), 0, -1) if row[place - 1].strip()), 0)


def _first_full(filled: dict[int, Row]) -> int:
    width = Counter(map(len, filled.values())).most_common(1)[0][0]
    counts = {place: sum(1 for cell in row if cell.strip()) for place, row in filled.items() if len(row) >= width}
    usual = Counter(counts.values()).most_common(1)[0][0]
    return next(place for place, count in counts.items() if count > usual / 2 or is_number(filled[place][0]))


def _is_heading(row: Row, fields: Sequence[Field]) -> bool:
    """Whether a row that names no wanted column is a header all the same."""
    places = [field.position - 1 for field in fields if field.position and field.kind == "number"]
    markers = {marker for field in fields for marker in field.missing}
    cells = [row[place].strip() for place in places if place < len(row)]
    return bool(cells) and not any(map(is_number, row)) and not any(is_gap(c) or c in markers for c in cells)


def _units_rows(filled: dict[int, Row], header: int, declared: set[str]) -> dict[int, Row]:
    """By place, the units in each row that gives some. Descriptions may stand between those rows and the names."""

    def of_header(places: Sequence[int]) -> list[int]:
        return list(takewhile(lambda place: place in filled and may_be_header(filled[place]), places))

    below = [place for place in filled if place > header]
    texts, width = of_header(below[:MOST_HEADER_ROWS]), _used(filled[header])
    above = of_header(range(header - 1, header - 1 - MOST_HEADER_ROWS, -1))
    if not texts and not above:
        return {}
    body = [filled[place] for place in below[len(texts) :] if any(map(is_number, filled[place]))]
    numeric = {place for place in range(width) if holds_numbers(body, place)}
    if not body:  # a log that has only just begun
        numeric = {at for place in (*above, *texts) for at, cell in enumerate(filled[place]) if is_sure_unit(cell)}
    found = {place: units_above(filled[place], width, numeric) for place in above}
    found |= {place: units_below(filled[place], numeric, declared) for place in texts}
    return {place: units for place, units in found.items() if units}


def holds_numbers(rows: Sequence[Row], place: int) -> bool:
    """Whether most filled cells of a column are numbers."""
    cells = [row[place] for row in rows if place < len(row) and not is_gap(row[place])]
    return 2 * sum(map(is_number, cells)) > len(cells)
