"""Units as plants write them. We take the text apart ourselves, and ask pint about one plain word at a time."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

LONGEST_UNIT = 60
LARGEST_MAGNITUDE = 100  # in powers of ten

# These dimensions may come and go: mm/rev × rpm is mm/min, and so is mm × rpm.
TURN, ANGLE, UNKNOWN = "turn", "angle", "?"

_SPELLINGS = {
    "1": "pc pcs piece pieces part parts unit units count counts ea stk stück cycle cycles shot shots tooth teeth",
    "rev": "revs revolution revolutions turn turns U r tr",
    "rev/min": "rpm upm",
    "rev/s": "rps",
    "N*m": "Nm",
    "kN*m": "kNm",
    "N*cm": "Ncm",
    "N*mm": "Nmm",
    "W*s": "Ws",
    "kW*h": "kwh",
    "kW": "kw",
    "kN": "kn",
    "kg": "kg",
    "kPa": "kpa",
    "MPa": "Mpa",
    "Hz": "hz",
    "bar": "bar barg bara",
    "mbar": "mbarg mbara",
    "psi": "psi psig psia",
    "s": "sec secs sek",
    "min": "min mins",
    "h": "hr hrs std",
    "thou": "mil mils",
    "in/min": "ipm",
    "in/rev": "ipr",
    "ft/min": "sfm fpm",
    "l/min": "lpm",
    "gal/min": "gpm",
    "ft^3/min": "cfm",
    "degC": "°c ℃ ºc C degc",
    "degF": "°f ℉ ºf F degf",
    "degree": "° º deg",
    "percent": "pct",
    "permille": "‰",
    "um": "µm μm",
    "ohm": "Ω",
}
# A spelling in lower case matches in any case.
_MEANINGS = {spelling: meaning for meaning, spellings in _SPELLINGS.items() for spelling in spellings.split()}
# Which ton? Normal cubic metres are no volume, and the rest mean other things in a plant than in physics.
_NOT_PINTS = {"ton", "tons", "Nm3", "Nm³", "Sm3", "Sm³", "bag", "bags", "au", "G"}
_PREFIXES = {"", "nano", "micro", "milli", "centi", "deci", "deca", "hecto", "kilo", "mega", "giga"}  # pH is no henry
_RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_FACTOR = re.compile(
    r"\s*(?P<joint>[*·×./]?)\s*"
    r"(?:\((?P<group>[^()]*)\)|(?P<word>(?:[^\W\d⁰¹²³⁴⁵⁶⁷⁸⁹]|[°%‰℃℉])+)|(?P<number>[1-9][0-9]*))"
    r"(?:(?:\s*(?:\^|\*\*)\s*)?(?P<power>[-⁻]?[0-9⁰¹²³⁴⁵⁶⁷⁸⁹]+(?:\.[0-9]+)?))?"
)


class UnitError(Exception):
    """A unit so large or small that numbers can't hold it."""


@dataclass(frozen=True)
class Unit:
    """A value in this unit is value × scale + offset in SI base units."""

    scale: float = 1.0
    dimensions: tuple[tuple[str, float], ...] = ()
    offset: float = 0.0

    def __mul__(self, other: "Unit") -> "Unit":
        _bound(math.log10(self.scale) + math.log10(other.scale))
        powers = defaultdict[str, float](float)
        for name, power in self.dimensions + other.dimensions:
            powers[name] += power
        return Unit(self.scale * other.scale, tuple(sorted(pair for pair in powers.items() if abs(pair[1]) > 1e-9)))

    def __pow__(self, exponent: float) -> "Unit":
        for size in (math.log10(self.scale), *(power for _, power in self.dimensions)):
            _bound(size * exponent)
        return Unit() * Unit(self.scale**exponent, tuple((name, power * exponent) for name, power in self.dimensions))

    def __truediv__(self, other: "Unit") -> "Unit":
        return self * other**-1

    @property
    def unknown_words(self) -> list[str]:
        return [name.removeprefix(UNKNOWN) for name, _ in self.dimensions if name.startswith(UNKNOWN)]

    @property
    def is_temperature(self) -> bool:
        return self.dimensions == (("[temperature]", 1),)


def _bound(magnitude: float) -> None:
    if abs(magnitude) > LARGEST_MAGNITUDE:
        raise UnitError("this unit is too large or too small to compute with")


def tidy(number: float) -> float:
    """Without the last digits, which conversions fill with rounding noise."""
    return float(f"{number:.14g}")


def factor(source: Unit, target: Unit) -> float | None:
    """What turns a difference in one unit into the other; None if they measure different things."""
    ratio = source / target
    if ratio.unknown_words and ratio.scale != 1 and not (source.dimensions and target.dimensions):
        return None  # ppb is no count, to be taken for a million ppm
    left_over = {name for name, _ in ratio.dimensions if not name.startswith(UNKNOWN)}
    # With both left over, nobody can tell whether the formula has its own 2π.
    return tidy(ratio.scale) if left_over <= {TURN} or left_over <= {ANGLE} else None


def shift(source: Unit, target: Unit) -> float:
    """What to add after the factor, where the scales have different zeros."""
    return round((source.offset - target.offset) / target.scale, 10)


@lru_cache(maxsize=1024)
def parse_unit(text: str) -> Unit:
    """Any text is a unit: what we can't read counts things that we know nothing about."""
    text = text.strip()
    if text in ("", "-", "1"):
        return Unit()
    try:
        unit = _product(text) if len(text) <= LONGEST_UNIT else None
    except UnitError:
        unit = None
    return unit or _unknown(text)


def _product(text: str) -> Unit | None:
    """All that follows a slash divides: J/kg K is J/(kg K)."""
    text = re.sub(r"(?:°|\bdeg) ([CF])\b", r"°\1", text)
    units: list[Unit] = []
    at, sign = 0, 1
    while at < len(text):
        if not (match := _FACTOR.match(text, at)):
            return None
        at, joint, power = match.end(), match["joint"], float((match["power"] or "1").translate(_RAISED))
        sign = -1 if joint == "/" else sign
        if (whole := match[0].lstrip(" *·×./")) in _NOT_PINTS:
            unit, power = _unknown(whole), 1
        elif match["word"]:
            unit = _word(match["word"])
        else:
            unit = Unit(float(match["number"])) if match["number"] else parse_unit(match["group"])
        units.append(unit if sign * power == 1 else unit ** (sign * power))
    return math.prod(units[1:], start=units[0])


def plain_spelling(text: str) -> str:
    """One spelling for the like of RPM and rpm, without the wait for pint."""
    return _MEANINGS.get(text) or _MEANINGS.get(text.lower(), text)


def _word(word: str) -> Unit:
    meaning = "percent" if "%" in word else plain_spelling(word)
    if meaning == "rev":
        return Unit(1.0, ((TURN, 1),))
    return _from_pint(meaning) if meaning.replace("_", "").isalpha() else parse_unit(meaning)


def _from_pint(word: str) -> Unit:
    registry = _registry()
    readings = [prefix + name for prefix, name, _ in registry.parse_unit_name(word) if prefix in _PREFIXES]
    if not readings:
        return _unknown(word)
    try:
        zero, one, two = (registry.Quantity(value, readings[0]).to_base_units() for value in (0.0, 1.0, 2.0))
    except (TypeError, AttributeError):  # pint's errors, as for a prefix on °C
        return _unknown(word)
    scale = float(one.magnitude - zero.magnitude)
    if scale <= 0 or not math.isclose(two.magnitude - one.magnitude, scale):  # decibels
        return _unknown(word)
    dimensions = ((ANGLE, 1),) if one.units == registry.radian else tuple(sorted(one.dimensionality.items()))
    if zero.magnitude:
        scale = registry.Quantity(1.0, f"delta_{readings[0]}").to_base_units().magnitude
    return Unit(scale, dimensions, zero.magnitude)


def _unknown(word: str) -> Unit:
    return Unit(1.0, ((UNKNOWN + word, 1),))


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()
