"""From a unit that a file states to the one that a model wants: one sure way, or the reason why there is none."""

from dataclasses import dataclass
from functools import lru_cache

from mm2nn.common.text import listed
from mm2nn.common.unit_spellings import (
    WORD,
    is_well_formed,
    literal_reading,
    normalise,
    readings,
    strip_qualifiers,
    symbols_for,
    with_basis,
    words_of,
)
from mm2nn.common.units import TURN, Unit, UnitError, factor, parse_unit, shift
from mm2nn.ir.columns import Numbers

_NEVER_IMPLIED = {"absolute", "difference", "apparent", "reactive"}  # a plain bar, °C or kW is not taken for these
_WORDING = {
    "gauge": "a gauge pressure",
    "absolute": "an absolute pressure",
    "difference": "a difference of temperatures",
    "apparent": "apparent power",
    "reactive": "reactive power",
}


@dataclass(frozen=True)
class Conversion:
    """A stated value × factor + shift is the wanted one."""

    unit: str  # as stated, or in symbols where it took the wanted unit to tell what that means
    factor: float = 1.0
    shift: float = 0.0

    @property
    def changes(self) -> bool:
        return (self.factor, self.shift) != (1, 0)

    def apply(self, values: Numbers) -> Numbers:
        return values * self.factor + self.shift if self.changes else values


@dataclass(frozen=True)
class Mismatch:
    """Why a stated unit is not converted."""

    cause: str  # follows "the column is in bar, "
    is_same_kind: bool = False
    instead: str = ""  # a unit that the model may declare, where that settles it


def conversion(stated: str, wanted: str) -> Conversion | None:
    """None unless there is one sure way."""
    found = convert(stated, wanted)
    return found if isinstance(found, Conversion) else None


def as_trained(declared: str, stated: str) -> str:
    """A plain unit of pressure is absolute if the training table's is. Files to score are then held to that."""
    is_plain = bool(declared) and not normalise(declared)[1]
    return with_basis(declared, "absolute") if is_plain and normalise(stated)[1] == "absolute" else declared


@lru_cache(maxsize=4096)
def convert(stated: str, wanted: str) -> Conversion | Mismatch:
    """Of the readings of a spelling, only those count that measure what the wanted unit does."""
    if stated == wanted:
        return Conversion(stated)
    ways = _ways_to_read(stated, wanted) or _ways_to_read(strip_qualifiers(stated), wanted)
    if not ways or not wanted:
        return Mismatch("which is not a unit that mm2nn knows")
    as_written, target_as_written = literal_reading(stated), literal_reading(wanted)
    if ways == [target_as_written]:  # spares the wait for pint
        return Conversion(stated if as_written == target_as_written else wanted)
    pairs = [(way, target) for way in ways for target in readings(wanted) if _factor(way, target) is not None]
    pairs = [pair for pair in pairs if pair[1] == target_as_written] or pairs
    if not pairs:
        return Mismatch(f"which can't be converted to {wanted}")
    sizes = {pair: _factor(*pair) for pair in pairs}
    if len(set(sizes.values())) > 1:
        pairs = [pair for pair in pairs if pair[0] == as_written or sizes[pair] == 1]
        if len({sizes[pair] for pair in pairs}) != 1:
            meanings = listed(dict.fromkeys(way for way, _ in sizes), "or")
            return Mismatch(f"which may mean {meanings}", is_same_kind=True)
    way, target = pairs[0]
    return _between(way, stated if way == as_written else way, target, wanted)


def _ways_to_read(stated: str, wanted: str) -> list[str]:
    """A word that is none of ours must be one of the wanted unit's, as in bottles/min and bottles/h."""
    if not is_well_formed(stated):
        return [literal_reading(wanted)] if stated.casefold() == wanted.casefold() else []
    own = {word.casefold(): word for word in words_of(wanted) if not symbols_for(word)}
    if not all(symbols_for(word) or word.casefold() in own for word in words_of(stated)):
        return []
    ways = [WORD.sub(lambda word: own.get(word[0].casefold(), word[0]), way) for way in readings(stated)]
    ways += readings(stated[3:]) if stated.startswith("in ") else []  # `in lb` is pounds or inch-pounds
    lost_its_case = stated in (wanted.upper(), wanted.lower())
    return list(dict.fromkeys([*ways, *[literal_reading(wanted)] * lost_its_case]))


def _factor(stated: str, wanted: str) -> float | None:
    """Stricter than in a formula: rad/s is not Hz, and pieces are no percentage. A revolution still counts as 1."""
    source, target = parse_unit(stated), parse_unit(wanted)
    try:
        left_over = {name for name, _ in (source / target).dimensions}
    except UnitError:
        return None
    if left_over - {TURN} or (left_over and not (source.dimensions and target.dimensions)):
        return None
    scale = factor(source, target)
    return None if "count" in (source.basis, target.basis) and scale != 1 else scale


def _between(symbols: str, spelling: str, target_symbols: str, wanted: str) -> Conversion | Mismatch:
    source, target = parse_unit(symbols), parse_unit(target_symbols)
    if _differ_in_basis(source, target):
        own, other = (_WORDING.get(unit.basis, unit.basis) for unit in (source, target))
        cause = f"which is {own or 'not ' + other}, but {wanted} " + (f"is {other}" if other else "does not say so")
        can_say = source.basis in ("absolute", "difference") and not target.basis
        return Mismatch(cause, True, with_basis(normalise(wanted)[0], source.basis) if can_say else "")
    if not source.basis and target.basis in ("gauge", "absolute", "difference"):
        spelling = with_basis(symbols, target.basis)  # so that a file to score is held to it
    scale = factor(source, target) or 1.0
    return Conversion(spelling, scale, 0.0 if target.basis == "difference" else shift(source, target))


def _differ_in_basis(source: Unit, target: Unit) -> bool:
    if source.basis == target.basis:
        return False
    if not source.basis:
        return target.basis in ("apparent", "reactive")
    return bool(target.basis) or source.basis in _NEVER_IMPLIED
