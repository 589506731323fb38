"""The units that a table states, in its headings or its units rows, set against the model's."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import isclose

from mm2nn.common.text import literal, printable
from mm2nn.common.unit_spellings import is_known_unit, normalise, with_basis
from mm2nn.common.units import parse_unit
from mm2nn.data.conversion import Conversion, Mismatch, as_trained, conversion, convert
from mm2nn.data.errors import Problem, problem, quoted
from mm2nn.data.sheet import Sheet
from mm2nn.data.unit_mentions import BETWEEN_CELLS, Mention, Weight, in_cell, in_heading, in_headings
from mm2nn.ir.program import ExactField, Field

_OF_A_DIFFERENCE = re.compile(
    r"[Δ∆]|(?<![A-Za-z])(?:dT|DT|dt)(?![a-z])|(?i:delta|diff(?!us)|superheat|subcool|spreizung|abweichung|hysteres)"
    r"|(?<![A-Za-z])(?i:rise|drop|increase|approach|deviation|offset|error|spread|range|std|sd|stdev)(?![a-z])"
)


@dataclass(frozen=True)
class Stated:
    """What a header says of the number fields."""

    conversions: dict[str, Conversion] = field(default_factory=dict)  # by name, where the column states a unit
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Refusal:
    """Why a stated unit can't be converted to the declared one."""

    cause: str  # follows the column's name
    instead: str = ""  # a unit that the model may declare, where that settles it
    is_contradiction: bool = False


def split_heading(heading: str) -> tuple[str, str]:
    """The name, and what is likeliest to be its unit."""
    found = next((one for one in in_heading(heading) if one.weight >= Weight.POSSIBLE), None)
    return (found.name or heading.strip(), found.unit) if found else (heading.strip(), "")


def stem(heading: str, wanted: str = "") -> str:
    """Without its unit. An ending such as `_F` is a unit only if it converts to the wanted one."""
    return _stem(heading, in_heading(heading), wanted)


def stems_of(headings: Sequence[str], wanted: str) -> list[str]:
    """Likewise, but `Zone_F` beside `Zone_E` keeps its letter."""
    return [_stem(*pair, wanted) for pair in zip(headings, in_headings(tuple(headings)), strict=True)]


def _stem(heading: str, mentions: Sequence[Mention], wanted: str) -> str:
    for one in mentions:
        converts = one.weight == Weight.POSSIBLE and wanted and one.name and conversion(one.unit, wanted)
        if one.name and is_known_unit(one.unit) and (_is_stated(one) or converts):
            return one.name
    return heading


def own_unit(field: Field) -> str:
    """A field that declares no unit has that of its column's name."""
    return field.unit or next((one.unit for one in in_heading(field.column) if _is_stated(one)), "")


def stated_unit(heading: str, units_cell: str) -> str:
    """What a column of times says of its unit, as one units cell."""
    units = [one.unit for one in in_cell(units_cell)]
    for one in in_heading(heading):
        if one.weight >= Weight.LIKELY or (one.weight and conversion(one.unit, "s")):
            units += [one.unit] * (one.weight > Weight.DOUBTFUL or not units)
    return BETWEEN_CELLS.join(dict.fromkeys(units))


def unit_at(sheet: Sheet, place: int) -> str:
    """Likewise, for a column of a sheet."""
    return stated_unit(sheet.names[place], sheet.units[place])


def stated_units(
    fields: Sequence[Field],
    names: Sequence[str],
    units: Sequence[str],
    places: Mapping[str, int],
    source: str,
    in_training: bool = False,
) -> Stated:
    """How to get each number field from its column. A trained field already has the unit of its own heading."""
    stated, headings = Stated(), tuple(names)
    for one in fields:
        if one.kind != "number" or one.column not in places or isinstance(one, ExactField):
            continue
        place = places[one.column]
        heading, below = names[place].strip(), in_cell(units[place]) if units else []
        if not (in_training or below or one.position) and heading == one.column.strip():
            continue
        own = in_headings(headings)[place]
        wanted = own_unit(one) if one.unit or heading != one.column.strip() else ""
        for mention in (*below, *own) if in_training else ():
            wanted = as_trained(wanted, mention.unit) if mention.weight >= Weight.POSSIBLE else wanted
        found = settle_conversion([*below, *own], wanted, f"{one.name} {heading}")
        if isinstance(found, Refusal):
            message = f"{source}, column {quoted(heading)} {found.cause}; {_remedy(one, found, in_training)}"
            stated.problems.append(problem("unit-clash", printable(message), one.column))
        elif found:
            stated.conversions[one.name] = found
        elif one.unit and (remark := next((each.unit for each in own if each.weight == Weight.REMARK), "")):
            stated.notes.append(f'{one.name} is taken to be in {one.unit}: "{remark}" in its heading is no known unit.')
    return stated


def settle_conversion(mentions: Sequence[Mention], wanted: str, called: str = "") -> Conversion | Refusal | None:
    """The one conversion on which a column's mentions agree; None if it states no unit.

    With no unit wanted, the mentions are held to the surest of them.
    """
    declared, wanted = bool(wanted), wanted or next((one.unit for one in mentions if _is_stated(one)), "")
    if not wanted:
        return None
    outcomes = {one: convert(one.unit, wanted) for one in mentions}
    fitting = [one for one, found in outcomes.items() if isinstance(found, Conversion) or found.is_same_kind]
    fitting = [one for one in fitting if one.weight != Weight.DOUBTFUL]
    counted = [one for one in mentions if one in fitting or one.weight == Weight.CERTAIN]
    counted = counted or [one for one in mentions if one.weight == Weight.LIKELY]
    if not counted:
        return _doubt(outcomes, wanted)
    first = outcomes[counted[0]]
    for other in counted[1:]:
        if not _agree(first, outcomes[other]):
            return Refusal(f"states two units, {counted[0].unit} and {other.unit}", is_contradiction=True)
    if isinstance(first, Mismatch):
        return Refusal(f"is in {counted[0].unit}, {first.cause}", first.instead)
    if first.shift and declared and _OF_A_DIFFERENCE.search(called):
        cause = f"is in {first.unit} and may hold temperatures or their differences, which convert unlike each other"
        return Refusal(cause, with_basis(normalise(wanted)[0], "difference"))
    # Of `bar` and `barg`, the latter says more.
    ways = [found for one in counted if isinstance(found := outcomes[one], Conversion)]
    return max(ways, key=lambda way: bool(normalise(way.unit)[1]))


def _is_stated(mention: Mention) -> bool:
    return mention.weight >= Weight.LIKELY


def _agree(one: Conversion | Mismatch, other: Conversion | Mismatch) -> bool:
    if isinstance(one, Mismatch) or isinstance(other, Mismatch):
        return isinstance(one, Mismatch) and isinstance(other, Mismatch)
    return isclose(one.factor, other.factor) and isclose(one.shift, other.shift)


def _doubt(outcomes: Mapping[Mention, Conversion | Mismatch], wanted: str) -> Refusal | None:
    """About a word that would change the values if it were their unit."""
    for one, found in outcomes.items():
        if one.weight == Weight.DOUBTFUL:
            matters = isinstance(found, Conversion) and found.changes
        else:  # pint knows many more units, and takes `rod`, `link` and `point` for lengths
            kind = parse_unit(one.unit).dimensions if one.weight == Weight.REMARK else ()
            matters = bool(kind) and kind == parse_unit(wanted).dimensions
        if matters:
            return Refusal(f'may be in {one.unit}, or "{one.unit}" may be a part of its name')
    return None


def _remedy(field: Field, refusal: Refusal, in_training: bool) -> str:
    wanted = own_unit(field)
    if refusal.is_contradiction:
        return "take the wrong one out of the file's header"
    if not in_training or not wanted:
        return f"give the values in {wanted}, and say so in the file's header"
    if refusal.instead:
        return f"declare `{field.name} [{refusal.instead}]` or, if that is not meant, the column's own unit"
    column = field.position or literal(field.column)
    return (
        f"correct the unit in the model or the file or, if the values are in {wanted} as they stand, "
        f"declare `{field.name} [{wanted}] = column({column})`"
    )
