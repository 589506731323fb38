"""Which of a file's first rows name the wanted columns."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import islice, takewhile

from mm2nn.data.cells.numbers import is_gap, is_number
from mm2nn.data.formats.heading_rows import stacked
from mm2nn.data.formats.units_rows import MOST_HEADER_ROWS, Row, used_width
from mm2nn.data.headers import name_key
from mm2nn.data.stated_units import split_heading
from mm2nn.ir.program import Field

OPENING = 4  # letters with which a heading begins, unless a bracket does
JUDGED_ROWS = 10
MOST_LEVELS = 3  # of groups and names
_DATE_OR_TIME = re.compile(r"\d:\d\d|\d[-./](?:\d\d?|[a-z]{3})[-./]\d|\d{9}")


class Head:
    """A file's first rows, set against the wanted columns. A header is a range of them."""

    def __init__(self, rows: Sequence[Row], fields: Sequence[Field], may_stop_short: bool) -> None:
        self.rows, self.fields, self.may_stop_short = rows, fields, may_stop_short
        self.filled = {place: row for place, row in enumerate(rows) if any(map(str.strip, row))}
        self.by_position = any(one.position for one in fields)
        self.wanted = {name_key(split_heading(one.column)[0]) for one in fields}
        self._openings = (*{"".join(takewhile(str.isalnum, name[:OPENING])) for name in self.wanted}, *"([{<【")
        self._wants_dates = any(map(_DATE_OR_TIME.search, self.wanted))
        self.key = cache(self._key)

    def _key(self, cell: str) -> str:
        """Most cells are data, and too many to search for units."""
        plain = name_key(cell)
        may_have_unit = plain.startswith(self._openings) and plain not in self.wanted
        if not may_have_unit or (_DATE_OR_TIME.search(plain) and not self._wants_dates):  # such as a tag's whole row
            return plain
        return name_key(split_heading(cell)[0])

    def matches(self, names: Row) -> int:
        return len(self.wanted.intersection(map(self.key, names))) if self.wanted else 0

    def below(self, place: int) -> list[Row]:
        return [row for at, row in self.filled.items() if at > place]

    def regularity(self, names: Row, place: int) -> float:
        used = used_width(names)
        fits = [used <= len(row) and used_width(row) <= len(names) for row in self.below(place)]
        return sum(fits) / len(fits) if fits else 1.0

    def stops_short(self, names: Row, place: int) -> bool:
        fits = [len(names) / 2 < len(row) <= len(names) for row in self.below(place)]
        return self.may_stop_short and 2 * sum(fits) > len(fits)

    def best_named(self) -> int | None:
        """The row where most wanted columns appear, if any do."""
        for place, row in islice(self.filled.items(), JUDGED_ROWS):  # most files need no search
            is_whole = self.matches(row) == len(self.wanted) > 0 and not any(map(is_number, row))
            if is_whole and self.regularity(row, place) > 0.5:
                return place
        matches = {
            place: self.matches(row)
            for place, row in self.filled.items()
            if not (self.by_position and any(map(is_number, row)))
        }
        most = max(matches.values(), default=0)
        candidates = [place for place, count in matches.items() if count == most > 0]
        # A line of settings above the table may name a column too, but its values are numbers.
        candidates.sort(key=lambda place: any(map(is_number, self.rows[place])))
        fitting = next((place for place in candidates if self.regularity(self.rows[place], place) > 0.5), None)
        if fitting is not None:
            return fitting
        if self.by_position and most < len(self.wanted):  # a title may mention a column
            candidates = [place for place in candidates if self.stops_short(self.rows[place], place)]
        return next(iter(candidates), None)

    def suits(self, place: int) -> bool:
        """Whether a row is as likely a header as any other."""
        if place not in self.filled:
            return False
        best, own = self.best_named(), self.matches(self.rows[place])
        if best is None:
            return own > 0 or self.is_heading(self.rows[place])
        return own >= self.matches(self.rows[best])

    def with_groups(self, place: int) -> tuple[Row, range]:
        """Rows of groups join the names only where that finds more wanted columns, or names or tells apart more."""

        def merit(header: tuple[Row, range]) -> tuple[int, int]:
            matches, names = self.matches(header[0]), [name for name in map(str.strip, header[0]) if name]
            names = [name for name in names if not is_number(name)]
            return matches, len(names if matches else set(names))

        headers = [(self.rows[place], range(place, place + 1))]
        for size in range(2, MOST_LEVELS + 1):
            for span in (range(top, top + size) for top in range(place - size + 1, place + 1)):
                if not all(at in self.filled for at in span):
                    continue
                below = self.rows[span.stop : span.stop + JUDGED_ROWS]
                if names := stacked([self.rows[at] for at in span], below):
                    lowest = [*self.rows[span[-1]], *[""] * len(names)]
                    keys = Counter(map(self.key, lowest))
                    names = [  # a column that needs no group may be wanted by its own name
                        own if keys[self.key(own)] == 1 and self.matches([own]) > self.matches([name]) else name
                        for name, own in zip(names, lowest, strict=False)
                    ]
                    if self.matches(names) or self._has_values_below(span):
                        headers.append((names, span))
        return max(headers, key=merit)

    def is_heading(self, row: Row) -> bool:
        """Whether a row that names no wanted column is a header all the same."""
        places = [one.position - 1 for one in self.fields if one.position and one.kind == "number"]
        markers = {marker for one in self.fields for marker in one.missing}
        cells = [row[place].strip() for place in places if place < len(row)]
        return bool(cells) and not any(map(is_number, row)) and not any(is_gap(c) or c in markers for c in cells)

    def _has_values_below(self, span: range) -> bool:
        """In a table of texts alone, a row of values would pass for one of names."""
        return any(any(map(is_number, row)) for row in self.below(span[-1])[: MOST_HEADER_ROWS + 1])
