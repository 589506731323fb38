"""Matching the columns that a model names to the ones that a table has."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from mm2nn.common.errors import did_you_mean
from mm2nn.common.text import counted, listed
from mm2nn.data.errors import Problem, problem, quoted
from mm2nn.data.stated_units import split_heading, stem, stems_of
from mm2nn.data.unit_mentions import in_cell
from mm2nn.ir.columns import compose_accents
from mm2nn.ir.program import ExactField, Field

MOST_LISTED = 9
_SPACING = re.compile(r"[\s_\u200b\ufeff]+")


def name_key(name: str) -> str:
    """Names that differ only in case or spacing are one name."""
    return _SPACING.sub("", unicodedata.normalize("NFKC", name).casefold())


def locate(
    fields: Sequence[Field], names: Sequence[str], source: str, units: Sequence[str] = (), advice: str = ""
) -> tuple[dict[str, int], list[Problem]]:
    """Each field's place. The exact spelling wins; then a like one, one in another unit, the field's position."""
    by_key = defaultdict(list)
    for place, name in enumerate(names):
        by_key[name_key(name)].append(place)
    wanted = {field.column.strip() for field in fields}
    convertible = not any(isinstance(field, ExactField) for field in fields)
    wanted_units = {field.column: field.unit or split_heading(field.column)[1] for field in fields}
    needed = {field.column for field in fields if not field.optional}
    places, problems, listing = {}, [], _listing(names) + advice
    for column, position in {field.column: field.position for field in fields}.items():
        alike = by_key[name_key(column)]
        found = (
            [place for place in alike if names[place] == column]
            or [place for place in alike if compose_accents(names[place]).strip() == compose_accents(column).strip()]
            or [place for place in alike if names[place].strip() not in wanted]
            or [
                place
                for place in _in_other_units(column, wanted_units[column], names, units)
                if convertible and names[place].strip() not in wanted
            ]
        )
        if len(found) == 1:
            places[column] = found[0]
        elif position is not None and 1 <= position <= len(names):
            places[column] = position - 1
        elif column not in needed and not found:
            continue
        elif position is not None:
            message = f'{source} has {counted(len(names), "column")}, so there is no column {position} for "{column}"'
            problems.append(problem("absent-column", message, column))
        elif found:
            message = (
                f'"{column}" matches {len(found)} columns of {source} (numbers '
                f"{', '.join(str(place + 1) for place in found)}); rename one, or choose with `from {found[0] + 1}`"
            )
            problems.append(problem("ambiguous-column", message, column))
        else:
            if not (hint := did_you_mean(column, map(str.strip, names))):
                hint, listing = listing, ""  # once is enough, where the wrong file lacks every column
            problems.append(problem("absent-column", f'{source} has no column "{column}"{hint}', column))
    return places, problems


def _in_other_units(column: str, unit: str, names: Sequence[str], units: Sequence[str]) -> list[int]:
    key, stems = name_key(stem(column, unit)), stems_of(names, unit)
    alike = (place for place, name in enumerate(stems) if name_key(name) == key)
    return [place for place in alike if stems[place] != names[place] or (units and in_cell(units[place]))]


def _listing(names: Sequence[str]) -> str:
    if names and not any(names):
        return "; it has no header, so give the column's number, as in `from 3`"
    return f"; it has {listed(map(quoted, names), most=MOST_LISTED)}" if names else ""
