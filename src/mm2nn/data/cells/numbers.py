"""Cells to numbers, exactly, under either decimal mark."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mm2nn.data.cells.levels import marker_keys
from mm2nn.data.sheet import Cells
from mm2nn.ir.columns import Mask, Numbers, level_key

GAP_WORDS = (
    *("", "na", "n/a", "n.a.", "nan", "-nan", "null", "none", "<na>", "-", "--", "---", "–", "—"),
    *("#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!", "#nv", "#wert!", "#zahl!"),
)
CENSORED = {"half": 0.5, "limit": 1.0, "zero": 0.0, "missing": np.nan}  # the share of x that "<x" is read as
_BEYOND = r"^\s*(?:[<>]=?|[≤≥])"
AROUND = "<>=≤≥ \t\r\n\u00a0\u202f\u2009"  # what may stand around a number
OTHER_MARK = {".": ",", ",": "."}
EITHER_WAY = r"^(?:[-+−] *)?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_SPACES = " '’\u00a0\u202f\u2009"
_AS_FORMULA = r'^="(.*)"$'  # as programs keep a spreadsheet from changing a cell
_NEGATIVE = r"^\(([0-9.,][^()]*)\)$|^([0-9.,].*)[-−]$"  # as in accounts
_FULL_WIDTH = str.maketrans("０１２３４５６７８９．，＋－", "0123456789.,+-")
FEWEST_TO_JUDGE = 5


def _pattern(mark: str) -> str:
    other = re.escape(OTHER_MARK[mark])
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{other}{_SPACES}][0-9]{{3}})+|[1-9][0-9]?(?:{other}[0-9]{{2}})+{other}[0-9]{{3}}"
    return rf"^(?:[-+−] *)?(?:(?:[0-9]+|{grouped})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?$"


NUMBER = {mark: _pattern(mark) for mark in OTHER_MARK}
ANY_NUMBER = "|".join(NUMBER.values())
_ANY_NUMBER = re.compile(ANY_NUMBER)


def is_number(cell: str) -> bool:
    """Whether the cell is a number under either decimal mark."""
    cell = cell.strip()
    if cell.startswith('="') or not cell.isascii():
        cell = re.sub(_AS_FORMULA, r"\1", cell).translate(_FULL_WIDTH)
    return _ANY_NUMBER.match(cell) is not None


def is_censored(cell: str) -> bool:
    """Whether it gives only a limit, as in "<0.002"."""
    return not is_number(cell) and is_number(re.sub(_BEYOND, "", cell))


def is_gap(cell: str) -> bool:
    """Whether the cell is empty, or a word for a missing value."""
    return level_key(cell) in GAP_WORDS


def matching(cells: Cells, pattern: str) -> Mask:
    """True for each cell that the regular expression matches."""
    return np.asarray(pc.match_substring_regex(cells, pattern), dtype=bool)


def holds(cells: Cells, characters: str) -> bool:
    """A quick test that may also see cells beyond a slice."""
    written = bytes(cells.buffers()[2] or b"")
    return any(character.encode() in written for character in characters)


def holds_more_than_numbers(cells: Cells) -> bool:
    """As quick, and as rough."""
    return bool(bytes(cells.buffers()[2] or b"").translate(None, b"0123456789.,+-eE "))


def respelled(cells: Cells) -> Cells:
    """`="858"`, `(0.65)`, `0.65-` and full-width digits, as numbers are usually written."""
    cells = pc.replace_substring_regex(pc.utf8_trim_whitespace(cells), _AS_FORMULA, r"\1")
    for wide, narrow in _FULL_WIDTH.items():
        if holds(cells, chr(wide)):
            cells = pc.replace_substring(cells, chr(wide), chr(narrow))
    return pc.replace_substring_regex(cells, _NEGATIVE, r"-\1\2")


def votes(columns: Iterable[Cells]) -> Counter[str]:
    """For each decimal mark, the cells that are numbers under it alone."""
    count: Counter[str] = Counter()
    for cells in columns:
        if holds(cells, ".,．，"):
            trimmed = pc.utf8_trim(respelled(cells) if holds(cells, '"(-．，') else cells, AROUND)
            point, comma = matching(trimmed, NUMBER["."]), matching(trimmed, NUMBER[","])
            count.update({".": int((point & ~comma).sum()), ",": int((comma & ~point).sum())})
    return +count


def commonest_mark(columns: Iterable[Cells]) -> str | None:
    """The decimal mark with the most votes, if any has one. The point wins a tie."""
    count = votes(columns)
    return max(count, key=count.__getitem__, default=None)


def parse(cells: Cells, mark: str, markers: Sequence[str] = (), censored: str | None = None) -> tuple[Numbers, Mask]:
    """The numbers, with NaN for the rest, and which of the rest are text and no gap."""
    numbers = _plain(cells, mark)
    if numbers is None:
        numbers = _dressed(cells, mark)
    text = ~np.isfinite(numbers)
    if text.any():
        numbers = np.where(text, np.nan, numbers)
        words = pc.utf8_lower(pc.utf8_trim_whitespace(cells.take(np.flatnonzero(text))))
        text[text] = ~np.asarray(pc.is_in(words, pa.array([*GAP_WORDS, *marker_keys(markers)])), dtype=bool)
    if text.any() and len(rows := np.flatnonzero(text & matching(cells, r"^\s*[=(]|[-−]\s*$|[０-９]"))):
        values = _dressed(respelled(cells.take(rows)), mark)
        in_accounts = matching(pc.utf8_trim_whitespace(cells.take(rows)), _NEGATIVE)
        values[np.isinf(values) | (in_accounts & _are_remarks(values, numbers))] = np.nan
        numbers[rows], text[rows] = values, np.isnan(values)
    if censored and text.any():
        rows = np.flatnonzero(text)
        limits = _dressed(pc.replace_substring_regex(cells.take(rows), _BEYOND, ""), mark)
        shares = np.where(matching(cells.take(rows), "[<≤]") | (censored == "missing"), CENSORED[censored], 1)
        numbers[rows], text[rows] = limits * shares, np.isnan(limits)
    return mask_missing_numbers(numbers, markers, mark), text


def _are_remarks(negatives: Numbers, others: Numbers) -> Mask:
    """`(27.9)` is rather a doubted reading where others have a minus sign, or lie about 27.9 and far from 0."""
    others = others[~np.isnan(others)]
    if len(others) < FEWEST_TO_JUDGE:
        return np.full(len(negatives), (others < 0).any())
    is_far_from_zero = bool(others.min() > np.ptp(others))
    return np.asarray((others.min() < 0) | (is_far_from_zero & (-negatives > others.min() / 2)))


def mask_missing_numbers(numbers: Numbers, markers: Sequence[str], mark: str = ".") -> Numbers:
    """The numbers, with NaN for those that mark a missing value."""
    return np.where(np.isin(numbers, marker_values(markers, mark)), np.nan, numbers) if markers else numbers


def marker_values(markers: Sequence[str], mark: str = ".") -> Numbers:
    """A marker is written as the model writes numbers or, failing that, as the file does."""
    written = pa.array(markers, pa.string())
    values = _dressed(written, mark)
    for place, marker in enumerate(markers):
        with suppress(ValueError):
            values[place] = float(marker)
    return values


def _plain(cells: Cells, mark: str) -> Numbers | None:
    """The quick way, for a column with nothing but bare numbers and empty cells."""
    if mark == ",":
        if holds(cells, "."):
            return None
        cells = pc.replace_substring(cells, ",", ".")
    if not np.asarray(pc.binary_length(cells)).all():
        cells = pc.if_else(pc.equal(cells, ""), None, cells)
    try:
        float(cells[0].as_py() or 0)  # a cast is slow to fail, so try one cell first
        return np.asarray(pc.cast(cells, pa.float64()))
    except (ValueError, IndexError):
        return None


def _dressed(cells: Cells, mark: str) -> Numbers:
    cells = pc.utf8_trim_whitespace(cells)
    cells = pc.if_else(pc.match_substring_regex(cells, NUMBER[mark]), cells, None)
    for old, new in {**dict.fromkeys(OTHER_MARK[mark] + _SPACES, ""), mark: ".", "−": "-"}.items():
        if old != new and holds(cells, old):
            cells = pc.replace_substring(cells, old, new)
    return np.array(pc.cast(cells, pa.float64()))
