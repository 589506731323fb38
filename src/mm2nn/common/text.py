"""Numbers, counts and lists as they stand in a sentence."""

import os
import re
import shlex
from collections.abc import Iterable


def amount(value: float, unit: str = "", digits: int = 3) -> str:
    """A number to a few significant digits, with its unit."""
    rounded = float(f"{value:.{digits}g}")
    text = f"{rounded:,.0f}" if 1 <= abs(rounded) < 1e12 and rounded.is_integer() else f"{rounded:,.{digits}g}"
    return f"{text} {unit}".strip()


def spell_number(number: float) -> str:
    """A number with all its digits, and no needless ".0"."""
    return repr(float(number) + 0.0).removesuffix(".0")


def duration(seconds: float, digits: int = 2) -> str:
    """As in: 45 s; 14 min; 2.5 h."""
    unit, size = next(
        (pair for pair in (("days", 86_400), ("h", 3_600), ("min", 60)) if seconds >= 2 * pair[1]), ("s", 1)
    )
    unit, size = {60: ("min", 60), 90: ("min", 60)}.get(round(seconds), (unit, size))
    return amount(seconds / size, unit, max(digits, len(f"{seconds / size:.0f}")))


def counted(count: int, noun: str) -> str:
    """As in: 1 row; 1,200 rows; 2 batches."""
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith(('ch', 's')) else 's'}"


def listed(words: Iterable[str], conjunction: str = "and", most: int | None = None) -> str:
    """As in: a, b and c. Past `most` words: a, b and 5 more."""
    words = list(words) or [""]
    *first, last = (
        words if most is None or len(words) <= most else [*words[: most - 1], f"{len(words) - most + 1:,} more"]
    )
    return f"{', '.join(first)} {conjunction} {last}" if first else last


def titled(name: str, unit: str | None) -> str:
    """As in: feed [mm/min]."""
    return f"{name} [{unit}]" if unit else name


def literal(text: str, mark: str = '"') -> str:
    """As a model file writes a text."""
    return mark + text.replace(mark, mark * 2) + mark


def printable(text: str) -> str:
    """Of the same length, with a space for each line end or control character."""
    return "".join(sign if sign.isprintable() else " " for sign in text)


def as_typed(*words: object) -> str:
    """Words of a command, quoted for this system's shell. Windows' own knows only double quotation marks."""
    if os.name != "nt":
        return shlex.join(map(str, words))
    return " ".join(word if re.fullmatch(r"[\w.:/\\+=-]+", word) else f'"{word}"' for word in map(str, words))
