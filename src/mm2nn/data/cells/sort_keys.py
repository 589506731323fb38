"""The order of a column's values, be they numbers, timestamps or texts."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mm2nn.data.cells import numbers
from mm2nn.data.errors import DataError, problem, quoted
from mm2nn.data.files import natural_key
from mm2nn.data.sheet import Cells
from mm2nn.ir.columns import Mask, Numbers

Notation: TypeAlias = Literal["numbers", "dates", "times of day", "texts"]

_TIME = (
    r"(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:[.,]\d+)?))? ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|(?P<zone_hours>[-+]\d\d):?(?P<zone_minutes>\d\d)?)?"
)
_DATE = r"(?P<a>\d{4}|\d\d?)(?P<mark>[-/.]) ?(?P<b>\d\d?)[-/.] ?(?P<c>\d{4}|\d\d?)"
_STAMP = rf"(?i)^{_DATE}(?:[t ,_]+{_TIME})?$"
_EAST_ASIAN = {
    r"^(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일] ?(?:[(（]\pL+[)）])?[ \x{3000}]*": r"\1-\2-\3 ",
    r" (\d\d?) ?[時时시] ?(\d\d?) ?[分분](?: ?(\d\d?) ?[秒초])?$": r" \1:\2:\3",
    r":(\d):": r":0\1:",
    r"(:\d\d):(\d)$": r"\1:0\2",
    r":$": "",
}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


def sort_keys(
    values: Sequence[str], column: str, reading: Mapping[str, str], at: Callable[[int], str]
) -> tuple[Numbers, Notation]:
    """A number to sort each value by, or NaN for a gap. `at` says where a value first stands."""
    cells = pa.array(values, pa.string())
    keys, notation = moments(cells, column, reading, at)
    return text_ranks(values) if notation == "texts" else keys, notation


def text_ranks(values: Sequence[str]) -> Numbers:
    """Their natural ranks, and NaN for a gap."""
    return np.where(list(map(numbers.is_gap, values)), np.nan, natural_ranks(values))


def are_dates(cells: Cells) -> Mask:
    """True for each cell that has the form of a date or timestamp."""
    return numbers.matching(_with_numbered_months(cells), _STAMP)


def moments(
    cells: Cells, column: str, reading: Mapping[str, str], at: Callable[[int], str]
) -> tuple[Numbers, Notation]:
    """Numbers as they are, and dates and times in seconds. A gap is NaN, as are the texts of a column of texts."""
    filled = pc.if_else(pc.equal(cells, ""), None, cells)
    first = filled.drop_null()[:100]
    if len(first) and numbers.matching(first, r"^\d{4}-\d\d-\d\d").all():
        for zone in (None, "UTC"):
            with suppress(pa.ArrowInvalid):
                pc.cast(first, pa.timestamp("ns", zone))  # a cast is slow to fail, so try a few cells first
                ticks = pc.cast(pc.cast(filled, pa.timestamp("ns", zone)), pa.int64())
                whole, part = np.divmod(np.asarray(ticks.fill_null(0)), 10**9)
                return np.where(np.asarray(ticks.is_valid()), whole + part / 1e9, np.nan), "dates"
    if numbers.votes([first]).keys() == {"."} and reading.get("decimal") != ",":
        keys, text = numbers.parse(cells, ".")
        if not text.any():
            return keys, "numbers"
    distinct = pc.dictionary_encode(cells)
    codes = np.asarray(distinct.indices)
    keys, notation = _of_any_form(distinct.dictionary, column, reading, lambda code: at(int((codes == code).argmax())))
    return keys[codes], notation


def _of_any_form(
    cells: Cells, column: str, reading: Mapping[str, str], at: Callable[[int], str]
) -> tuple[Numbers, Notation]:
    def refuse(check: str, wrong: Mask, complaint: str) -> None:
        if wrong.any():
            place = int(wrong.argmax())
            message = f'{at(place)}, column "{column}": {quoted(cells[place].as_py())} {complaint}'
            raise DataError(problem(check, message, column))

    keys, text = numbers.parse(cells, reading.get("decimal") or numbers.commonest_mark([cells]) or ".")
    if not text.any():
        return keys, "numbers"
    filled = text | ~np.isnan(keys)
    if 2 * text.sum() < filled.sum() and (np.nanmin(keys) < 0 or np.nanmax(keys % 1) > 0):
        refuse("text-in-number", text, "is not a number, as the other values are")

    stamps = _with_numbered_months(cells)
    dated = numbers.matching(stamps, _STAMP)
    if 2 * dated.sum() > filled.sum():
        parts = pc.extract_regex(stamps, _STAMP)
        seconds = _seconds(parts, _is_day_first(parts, reading.get("dates"), refuse))
        refuse("bad-date", filled & np.isnan(seconds), "is not a date like the other values")
        return seconds, "dates"
    if numbers.matching(cells, rf"(?i)^{_TIME}$")[filled].all():
        parts = pc.extract_regex(pc.binary_join_element_wise("1970-01-01", cells, " "), _STAMP)
        return np.where(filled, _seconds(parts, False), np.nan), "times of day"
    return keys, "texts"


def natural_ranks(values: Sequence[str]) -> Numbers:
    """Each text's rank in natural order, in which run2 comes before run10."""
    keys = list(map(natural_key, values))
    rank = {key: place for place, key in enumerate(sorted(set(keys)))}
    return np.array([rank[key] for key in keys], np.float64)


def _with_numbered_months(cells: Cells) -> Cells:
    """`3 Jan 2024`, `03-Jan-24`, `Jan 3, 2024` and `2024年1月3日 6時30分` as year-first dates."""
    if numbers.holds(cells, "年년"):
        for written, plain in _EAST_ASIAN.items():
            cells = pc.replace_substring_regex(cells, written, plain)
        cells = pc.utf8_trim_whitespace(cells)
    if not numbers.matching(cells, f"(?i){'|'.join(_MONTHS)}").any():
        return cells
    for number, month in enumerate(_MONTHS, 1):
        for date in (rf"(\d\d?)[-./ ]+{month}[a-z]*[-./, ]+", rf"{month}[a-z]*[-./ ]+(\d\d?)[-/, ]+"):
            cells = pc.replace_substring_regex(cells, rf"(?i)^{date}(\d{{4}})\b", rf"\2-{number}-\1")
            cells = pc.replace_substring_regex(cells, rf"(?i)^{date}(\d\d)\b", rf"20\2-{number}-\1")
    return cells


def _part(parts: Cells, name: str) -> Numbers:
    return numbers.parse(pc.replace_substring(pc.struct_field(parts, name), ",", ".").fill_null(""), ".")[0]


def _is_day_first(parts: Cells, setting: str | None, refuse: Callable[[str, Mask, str], None]) -> bool:
    if setting:
        return setting == "day first"
    first, second = _part(parts, "a"), _part(parts, "b")
    year_last = first < 100
    days, months = (year_last & (first > 12)).sum(), (year_last & (second > 12)).sum()
    if days or months:
        return bool(days >= months)
    dotted = numbers.matching(pc.struct_field(parts, "mark").fill_null(""), r"\.")  # nobody writes month.day.year
    refuse(
        "ambiguous-date",
        year_last & (first != second) & ~dotted,
        "may give the day or the month first, and no other cell settles it; "
        'in the data block, write `dates "day first"` or `dates "month first"`',
    )
    return True


def _seconds(parts: Cells, day_first: bool) -> Numbers:
    a, b, c = (_part(parts, name) for name in "abc")
    year, month, day = np.where(a >= 100, (a, b, c), (c, b, a) if day_first else (c, a, b))
    year = np.where(year < 100, year + np.where(year < 70, 2000, 1900), year)
    written = pd.Series(np.nan_to_num(year * 10_000 + month * 100 + day).astype(np.int64)).astype(str)
    dates = pd.to_datetime(written, format="%Y%m%d", errors="coerce")
    days = ((dates - pd.Timestamp("1970-01-01")) / pd.Timedelta(days=1)).to_numpy(np.float64)

    hour, minute, second, zone_hours, zone_minutes = (
        np.nan_to_num(_part(parts, name)) for name in ("hour", "minute", "second", "zone_hours", "zone_minutes")
    )
    half = pc.struct_field(parts, "half").fill_null("")
    hour = np.where(numbers.matching(half, "."), hour % 12 + 12 * numbers.matching(half, "[pP]"), hour)
    minutes = (days * 24 + hour - zone_hours) * 60 + minute - np.copysign(zone_minutes, zone_hours)
    return np.where((hour <= 24) & (minute < 60) & (second < 61), minutes * 60 + second, np.nan)
