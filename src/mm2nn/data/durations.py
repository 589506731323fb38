"""Lengths of time as clocks, spreadsheets and programs write them."""

import re
from collections.abc import Mapping

import numpy as np
import pyarrow.compute as pc

from mm2nn.data.cells import numbers
from mm2nn.data.conversion import conversion
from mm2nn.data.sheet import Cells
from mm2nn.data.stated_units import own_unit
from mm2nn.ir.columns import Mask, Numbers
from mm2nn.ir.program import ExactField, Field

_PART = r"\d+(?:[.,]\d+)?"
_SECONDS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1, "ms": 1e-3}
_CLOCK = r"^(?P<sign>-)?(?:(?P<d>\d+)(?: ?d(?:ays?)?,? ?|[. ]))?(?P<h>\d+):(?P<m>[0-5]\d):(?P<s>[0-5]\d(?:[.,]\d+)?)$"
_WORDS = (
    rf"(?i)^(?P<sign>-)?(?:P|T(?:IME)?#)?(?:(?P<d>{_PART}) ?d(?:ays?)?)?[T _]?(?:(?P<h>{_PART}) ?h)?[ _]?"
    rf"(?:(?P<m>{_PART}) ?m(?:in)?)?[ _]?(?:(?P<s>{_PART}) ?s(?:ec)?)?[ _]?(?:(?P<ms>{_PART}) ?ms)?$"
)
_LENGTH_OR_MONTHS = rf"(?i)^-?P?{_PART} ?m$"
TWO_PARTS = re.compile(r"-?\d+:[0-5]\d")
_STATED = re.compile(r"(?i)(?<![a-z:])(?:(?P<hours>hh?\]?:m(?:m|in)?)|m(?:m|in)?:s(?:s|ec)?)(?![a-z:])")
_BY_SETTING = {
    "mm:ss": r"^(?P<sign>-)?(?P<m>\d+):(?P<s>[0-5]\d(?:[.,]\d+)?)$",
    "hh:mm": r"^(?P<sign>-)?(?P<h>\d+):(?P<m>[0-5]\d)$",
    None: r"^(?P<sign>-)?(?P<m>\d+):(?P<s>[0-5]\d[.,]\d+)$",  # only seconds have a fraction
}


def with_durations(
    field: Field, values: Numbers, unread: Mask, cells: Cells, heading: str, reading: Mapping[str, str]
) -> tuple[Numbers, Mask]:
    """The values and the unread cells, once durations are read in the field's unit of time, or in seconds."""
    if not unread.any() or isinstance(field, ExactField) or not (unit := conversion(own_unit(field) or "s", "s")):
        return values, unread
    cells, seconds = cells.filter(unread), np.full(len(values), np.nan)
    seconds[unread] = parse(cells, reading.get("durations") or stated_parts(heading))
    if not own_unit(field):
        seconds[unread] = np.where(numbers.matching(cells, ":|^P?T"), seconds[unread], np.nan)
    return np.where(unread, seconds / unit.factor, values), unread & np.isnan(seconds)


def stated_parts(heading: str) -> str | None:
    """What a heading such as `Cycle (mm:ss)` says of 01:30."""
    stated = _STATED.search(heading)
    return ("hh:mm" if stated["hours"] else "mm:ss") if stated else None


def parse(cells: Cells, two_parts: str | None = None) -> Numbers:
    """Seconds, with NaN for what is no duration. `two_parts` says whether 01:30 is "mm:ss" or "hh:mm"."""
    cells = pc.utf8_trim_whitespace(cells)
    cells = pc.if_else(pc.match_substring_regex(cells, _LENGTH_OR_MONTHS), "", cells)
    seconds = np.full(len(cells), np.nan)
    for pattern in (_CLOCK, _BY_SETTING[two_parts], _WORDS):
        if not np.isnan(seconds).any():
            break
        found = pc.extract_regex(cells, pattern)
        parts = {one.name: pc.struct_field(found, one.name).fill_null("") for one in found.type}
        sign = np.where(np.asarray(pc.equal(parts.pop("sign"), "-")), -1, 1)
        amounts = np.array(
            [
                numbers.parse(pc.replace_substring(part, ",", "."), ".")[0] * _SECONDS[name]
                for name, part in parts.items()
            ]
        )
        seconds = np.where(np.isnan(amounts).all(axis=0), seconds, sign * np.nansum(amounts, axis=0))
    return seconds
