"""Tolerances and statistics, which stand in labelled rows above or below a table's values."""

import re
from collections.abc import Callable, Iterable, Sequence

from mm2nn.data.formats.units_rows import Row

SUMMARY = "a row of tolerances or statistics"

_SIDE = r"(upper|lower|high|low|hi|lo|plus|minus|max|min|obere?r?s?|untere?r?s?)"
_SURE = re.compile(  # no part, run or grade is called so
    rf"{_SIDE}?(tol(erances?|eranz)?|spec(ification)?limit){_SIDE}?|{_SIDE}(spec|(tolerance|control)?limit|grenze|abmaß)"
    r"|[ul][sct]l|[ou][stg]g|[ou]gw|[cp][pm]k|st(an)?d?(ard)?dev(iation)?[sp]?|stabw|standardabweichung"
)
_LIKELY = re.compile(
    r"nom(inal)?(value|size)?|target|setpoint|soll(wert|maß)?|nenn(wert|maß)|spec|upper|lower|range|spannweite"
    r"|min(imum)?|max(imum)?|mean|average|avg|mittelwert|median|xbar|sigma|σ|std|sd|var(iance)?|cv|rsd"
    r"|c[pm]|pp|[cp]p[ul]|n|count|anzahl|sum|summe|total"
)


def count_summaries(rows: Iterable[Row], column_at: Callable[[int], Sequence[str]], at_foot: bool = False) -> int:
    """How many of the rows are such, from the table's edge inwards. A column's cells come in that order too."""
    labels, column = list[str](), None
    for row in rows:
        filled = [place for place, cell in enumerate(row) if cell.strip()]
        if len(filled) < 2 or column not in (None, filled[0]) or _is_numbered(row[filled[0]]):
            break
        column = filled[0]
        labels.append(row[column])
    known = [place for place, label in enumerate(labels) if _is_known(label)]
    if column is None or not known:
        return 0
    count, cells = known[-1] + 1, [cell.strip().casefold() for cell in column_at(column)]
    # Among words, `Max` or `Nominal` may as well be an operator or a setting.
    others = [cell for cell in cells[count:] if not _is_known(cell) or _is_numbered(cell)]
    among_words = 4 * sum(bool(cell) and not _is_numbered(cell) for cell in others) > len(others) or not others
    if among_words or (not at_foot and known[0] > 0) or 2 * len(known) <= count:
        count = next((place for place, label in enumerate(labels) if not _is_known(label)), len(labels))
    is_sure = any(_SURE.fullmatch(_key(label)) for label in labels[:count])
    are_levels = not set(cells[:count]).isdisjoint(cells[count:])
    if among_words:
        return count if is_sure and others and not are_levels else 0
    return count if is_sure or (len(set(cells[:count])) > 1 and not are_levels) else 0


def _is_numbered(label: str) -> bool:
    """As the name of a part or a time is, but not `6 sigma`."""
    return bool(re.search(r"\d", label)) and not re.fullmatch(r"(?i)\W*[36] ?(sigma|σ)\W*", label)


def _is_known(label: str) -> bool:
    return bool(_SURE.fullmatch(_key(label)) or _LIKELY.fullmatch(_key(label)))


def _key(label: str) -> str:
    return re.sub(r"\(.*\)|\[.*\]|[\W\d_]", "", label.lower())
