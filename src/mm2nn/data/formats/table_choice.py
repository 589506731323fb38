"""Which table is meant, in a file that has several."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mm2nn.common.errors import did_you_mean
from mm2nn.common.text import listed
from mm2nn.data.errors import DataError, Problem, problem, quoted
from mm2nn.data.headers import MOST_LISTED, name_key
from mm2nn.data.sheet import Sheet
from mm2nn.ir.program import Field

MOST_TABLES = 10_000


@dataclass(frozen=True)
class Table:
    """One of a file's tables, not yet opened."""

    name: str
    open: Callable[[str, Sequence[Field]], tuple[Sheet, list[Problem]] | None]  # given what to call it; None if empty
    hidden: bool = False  # read only when it is named


def choose_table(
    path: Path, tables: Sequence[Table], fields: Sequence[Field], reading: Mapping[str, str], wanted: str
) -> tuple[Sheet, list[Problem]]:
    """The one that `sheet` names, or else the one with most of the fields. With no fields, the widest."""
    shown = [table for table in tables if not table.hidden]
    name = reading.get("sheet", reading.get("usual sheet"))
    named = [table for table in tables if table.name == name] or [
        table for table in tables if name and name_key(table.name.strip("/")) == name_key(name.strip("/"))
    ]
    if name is not None and "sheet" in reading and not named:
        hint = did_you_mean(name, [table.name for table in tables]) or f"; it has {_listed(shown) or 'none'}"
        raise DataError(problem("absent-sheet", f'{path} has no sheet "{name}"{hint}'))

    best, alike, found = None, list[Table](), defaultdict[str, set[str]](set)
    names = defaultdict[str, list[str]](list)
    for table in named or shown:
        opened = table.open(f'{path} (sheet "{table.name}")' if len(shown) > 1 else str(path), fields)
        if opened is None:
            continue
        found[table.name].update(opened[0].places)
        names[table.name] += opened[0].names
        if best is None or _merit(opened[0], fields) > _merit(best[0], fields):
            best, alike = opened, [table]
        elif _merit(opened[0], fields) == _merit(best[0], fields):
            alike.append(table)
    if best is None:
        where = f'{path} (sheet "{name}")' if named else path
        row = f" in `header row {reading['header']}`" if int(reading.get("header", 0)) else ""
        raise DataError(problem("no-rows", f"{where} holds no {wanted}{row}"))
    sheet, problems = best
    if sheet.places and (len(alike) > 1 or any(column in found[alike[0].name] for column, _ in problems)):
        if len({table.name for table in alike}) == 1:
            message = f'the model\'s columns in {path} (sheet "{alike[0].name}") are of different lengths or times'
        else:
            message = (
                f"{path} has the model's columns in {len(alike)} sheets: {_listed(alike)}; in the data block, "
                f'write `sheet "{alike[0].name}"` (in scoring, give `--sheet`)'
            )
        raise DataError(problem("ambiguous-sheet", message))
    apart = tuple(sorted(set(names[alike[0].name]) - set(sheet.names)))
    return replace(sheet, apart=apart, name=alike[0].name if len(shown) > 1 else None), problems


def _merit(sheet: Sheet, fields: Sequence[Field]) -> int:
    return len(sheet.places if fields else sheet.names)


def _listed(tables: Sequence[Table]) -> str:
    return listed(dict.fromkeys(quoted(table.name) for table in tables), most=MOST_LISTED)
