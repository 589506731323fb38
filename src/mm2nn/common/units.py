"""Units as plants write them. We take the text apart ourselves, and ask pint about one plain word at a time."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from typing import Any

from mm2nn.common.unit_spellings import LONGEST_UNIT, OPAQUE, SCALE, WORD, literal_reading, normalise

LARGEST_MAGNITUDE = 100  # in powers of ten

# These dimensions may come and go: mm/rev × rpm is mm/min, and so is mm × rpm.
TURN, ANGLE, UNKNOWN = "turn", "angle", "?"

# The symbols that pint lacks, or reads otherwise than a plant does.
_DEFINITIONS = {
    **{"°C": "degC", "°F": "degF", "°R": "degR", "°": "degree", "%": "percent", "‰": "permille", "pcs": "1"},
    **{"rpm": "rev/min", "rps": "rev/s", "ipm": "in/min", "ipr": "in/rev", "ips": "in/s", "fpm": "ft/min"},
    **{"mpm": "m/min", "kph": "km/h", "lpm": "l/min", "lph": "l/h", "gpm": "gal/min", "gph": "gal/h"},
    **{"igpm": "imperial_gallon/min", "cfm": "ft^3/min", "cfh": "ft^3/h", "cmh": "m^3/h", "tph": "ton/h"},
    **{"ccm": "cm^3", "cbm": "m^3", "Nl": "0.001 Nm3", "scfm": "scf/min", "slpm": "sl/min", "sccm": "0.001 sl/min"},
    **{"Ncm": "N*cm", "Nmm": "N*mm", "Ws": "W*s", "kWh": "kW*h", "mPas": "millipascal*s", "Pas": "Pa*s"},
    **{f"{prefix}Nm": f"{prefix}N*m" for prefix in ("", "m", "c", "d", "k")},
    **{f"{length}H2O": f"{length}*kgf/l" for length in ("mm", "cm", "m", "in", "ft")},
    **{
        "ksc": "kgf/cm^2",
        "psf": "lbf/ft^2",
        "Torr": "torr",
        "mTorr": "millitorr",
        "PS": "metric_horsepower",
        "ppb": "0.001 ppm",
    },
    **{"%wt": "%", "%vol": "%", "%mol": "%", "%RH": "%", "ppmw": "ppm", "ppmv": "ppm"},
    **{prefix + power: f"{prefix}V*A" for prefix in ("", "k", "M", "m") for power in ("VA", "var")},
    **{prefix + power: f"{prefix}V*A*h" for prefix in ("", "k", "M") for power in ("VAh", "varh")},
}
_BASES = {
    **{"%wt": "by weight", "ppmw": "by weight", "%vol": "by volume", "ppmv": "by volume", "%mol": "by moles"},
    **{"%RH": "relative humidity", "pcs": "count"},
    **{symbol: "apparent" for symbol in _DEFINITIONS if "VA" in symbol},
    **{symbol: "reactive" for symbol in _DEFINITIONS if "var" in symbol},
}
_NOT_PINTS = {*OPAQUE, "bag", "bags", "au", "G", "gr", "cps"}  # these mean other things in a plant than in physics
_PREFIXES = {"", "nano", "micro", "milli", "centi", "deci", "deca", "hecto", "kilo", "mega", "giga"}
_SI_PREFIXES = {"µ": 1e-6, "u": 1e-6, "m": 1e-3, "k": 1e3, "M": 1e6}
_SI_DIMENSIONS = ("[current]", "[length]", "[mass]", "[time]")
_SI = {  # the scale, and the power of each dimension
    "percent": (0.01, 0, 0, 0, 0),
    "m": (1.0, 0, 1, 0, 0),
    "l": (1e-3, 0, 3, 0, 0),
    "g": (1e-3, 0, 0, 1, 0),
    "s": (1.0, 0, 0, 0, 1),
    "min": (60.0, 0, 0, 0, 1),
    "h": (3600.0, 0, 0, 0, 1),
    "Hz": (1.0, 0, 0, 0, -1),
    "N": (1.0, 0, 1, 1, -2),
    "Pa": (1.0, 0, -1, 1, -2),
    "bar": (1e5, 0, -1, 1, -2),
    "J": (1.0, 0, 2, 1, -2),
    "W": (1.0, 0, 2, 1, -3),
    "A": (1.0, 1, 0, 0, 0),
    "V": (1.0, -1, 2, 1, -3),
}
_FACTOR = re.compile(
    r"\s*(?P<joint>[*./]?)\s*"
    rf"(?:\((?P<group>[^()]*)\)|(?P<word>{WORD.pattern})|(?P<number>[1-9][0-9]*))"
    r"(?:(?:\s*(?:\^|\*\*)\s*)?(?P<power>-?[0-9]+(?:\.[0-9]+)?))?"
)


class UnitError(Exception):
    """A unit so large or small that numbers can't hold it."""


@dataclass(frozen=True)
class Unit:
    """A value in this unit is value × scale + offset in SI base units."""

    scale: float = 1.0
    dimensions: tuple[tuple[str, float], ...] = ()
    offset: float = 0.0
    basis: str = field(default="", compare=False)  # what the dimensions don't tell: "gauge", "difference", "by weight"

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


def is_energy(text: str) -> bool:
    """A torque has the same dimension, but is written as a force times a length."""
    return bool(text) and factor(parse_unit(text), parse_unit("J")) is not None and not re.search("N|lb|kgf", text)


def shift(source: Unit, target: Unit) -> float:
    """What to add after the factor, where the scales have different zeros."""
    return round((source.offset - target.offset) / target.scale, 10)


@lru_cache(maxsize=1024)
def parse_unit(text: str) -> Unit:
    """Any text is a unit: what we can't read counts things that we know nothing about."""
    text = text.strip()
    if text in ("", "-", "1"):
        return Unit()
    if len(text) > LONGEST_UNIT:
        return _unknown(text)
    symbols, basis = normalise(literal_reading(text))
    try:
        unit = _scaled(symbols) or _unknown(text)
    except UnitError:
        return _unknown(text)
    return replace(unit, offset=0.0 if basis == "difference" else unit.offset, basis=basis or unit.basis)


def _scaled(text: str) -> Unit | None:
    """Tenths of a degree keep the degree's zero."""
    if not (found := SCALE.match(text)):
        return _product(text)
    number = found[1].replace(",", ".").replace("10^", "1e")
    size = 1 / float(number[2:]) if "/" in number else float(number)
    unit = _product(text[found.end() :])
    return unit and replace(Unit(size) * unit, offset=unit.offset, basis=unit.basis)


def _product(text: str) -> Unit | None:
    """All that follows a slash divides: J/kg K is J/(kg K)."""
    units: list[Unit] = []
    at, sign = 0, 1
    while at < len(text):
        if not (match := _FACTOR.match(text, at)):
            return None
        at, joint, power = match.end(), match["joint"], float(match["power"] or 1)
        sign = -1 if joint == "/" else sign
        if match["word"]:
            unit = _word(match["word"])
        else:
            unit = Unit(float(match["number"])) if match["number"] else parse_unit(match["group"])
        units.append(unit if sign * power == 1 else unit ** (sign * power))
    return math.prod(units[1:], start=units[0]) if units else None


def plain_spelling(text: str) -> str:
    """One spelling for the like of RPM and rpm, without the wait for pint."""
    symbol = literal_reading(text) if WORD.fullmatch(text) else text
    return symbol if symbol in _BASES and symbol != "pcs" else _DEFINITIONS.get(symbol, symbol)


def _word(word: str) -> Unit:
    if word in _NOT_PINTS:
        return _unknown(word)
    if word == "rev":
        return Unit(1.0, ((TURN, 1),))
    meaning = _DEFINITIONS.get(word, word)
    is_plain = meaning == word or meaning.replace("_", "").isalpha()
    unit = (_si(meaning) or _from_pint(meaning)) if is_plain else _scaled(meaning)
    return replace(unit, basis=_BASES.get(word, "")) if unit else _unknown(word)


def _si(word: str) -> Unit | None:
    """The commonest words, as pint reads them. It takes half a second to start."""
    if word == "degC":
        return Unit(1.0, (("[temperature]", 1),), 273.15)
    prefix, stem = ("", word) if word in _SI else (word[:1], word[1:])
    if stem not in _SI or (prefix and (prefix not in _SI_PREFIXES or stem in ("min", "h", "percent"))):
        return None
    scale, *powers = _SI[stem]
    dimensions = tuple((name, power) for name, power in zip(_SI_DIMENSIONS, powers, strict=True) if power)
    return Unit(tidy(scale * _SI_PREFIXES.get(prefix, 1)), dimensions)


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
