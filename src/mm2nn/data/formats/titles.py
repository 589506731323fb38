"""Where a table starts when no row names a wanted column: below titles, remarks and a logger's own lines."""

from collections import Counter
from collections.abc import Mapping
from itertools import takewhile

from mm2nn.data.cells.numbers import is_gap, is_number
from mm2nn.data.formats.heading_rows import is_annotation
from mm2nn.data.formats.units_rows import Row, holds_numbers, is_mostly_units, used_width

JUDGED_ROWS, JUDGED_COLUMNS = 20, 50


def first_of_table(filled: Mapping[int, Row], may_stop_short: bool) -> int:
    """The place of the header or, with none, of the first row of values."""
    width = Counter(map(len, filled.values())).most_common(1)[0][0]
    counts = {place: sum(1 for cell in row if cell.strip()) for place, row in filled.items() if len(row) >= width}
    usual = Counter(counts.values()).most_common(1)[0][0]
    full = [place for place, count in counts.items() if count > usual / 2 or is_number(filled[place][0])]
    body = [filled[place] for place in full[-JUDGED_ROWS:] if any(map(is_number, filled[place]))]
    numeric = [at for at in range(min(width, JUDGED_COLUMNS)) if holds_numbers(body, at)]

    def is_text(place: int) -> bool:
        return 2 * sum(not (is_number(cell := filled[place][at]) or is_gap(cell)) for at in numeric) > len(numeric)

    texts = list(takewhile(is_text, full[:-1]))
    if not texts:
        return full[0]
    values = full[len(texts)]
    is_apart = values - 1 not in filled and values + 1 in filled
    is_prose = is_apart and any(len(filled[place]) > width or _is_prose(filled[place]) for place in texts)
    annotations = [place for place in filled if place < values and is_annotation(filled[place])]

    def is_title(place: int) -> bool:
        row = filled[place]
        later = [filled[at] for at in texts if at > place and not is_mostly_units(filled[at])]
        if place in annotations and later and (len(annotations) > 1 or row[0].startswith("#datatype")):
            return True
        if used_width(row) > width:
            return not may_stop_short or any(map(is_number, row)) or any(len(other) == width for other in later)
        return is_prose and not may_stop_short

    return next((place for place in texts if not is_title(place)), values)


def _is_prose(words: Row) -> bool:
    """Parted at its spaces, a sentence may happen to have a word for each column."""
    is_sentence = words[-1].endswith((".", ":")) and any(word.islower() for word in words[1:])
    return is_sentence or any(word.count("(") != word.count(")") for word in words)
