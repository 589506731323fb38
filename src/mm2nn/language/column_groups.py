"""A line with `from each` stands for many variables. Once the headings are known, each column gets its own."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from pyecore.ecore import EObject

from mm2nn.common.errors import Position, did_you_mean
from mm2nn.common.text import counted
from mm2nn.data import DataError, sources
from mm2nn.data.errors import problem, quoted
from mm2nn.data.headers import locate
from mm2nn.data.reader import open_sheet
from mm2nn.ir.program import Field
from mm2nn.language.checks.declarations import MOST_VARIABLES
from mm2nn.language.datasets import files_in_use
from mm2nn.language.findings import ModelFault
from mm2nn.language.headings import RESERVED, Heading, as_name, read_headings
from mm2nn.language.model import ColumnKey, column_groups, column_of, data_block, declared_variables, reachable, uses
from mm2nn.language.queries import Files, reading_of
from mm2nn.language.statement import variables_read
from mm2nn.metamodels import contents, features, values
from mm2nn.metamodels import manufacturing as mfg

LONGEST_STEM = 45  # of a name, so that a group's name and a heading fit into one
_NOT_COPIED = ("name", "spans")

E = TypeVar("E", bound=EObject)


@dataclass(frozen=True)
class _Table:
    """The columns of a data block's first file, or of a joined one."""

    path: Path
    headings: Sequence[Heading]

    @cached_property
    def texts(self) -> list[str]:
        return [one.text for one in self.headings]


def spanned(first: ColumnKey, last: ColumnKey | None, headings: Sequence[str]) -> list[int]:
    """The places, from 0, of a range's columns or, with no last one, of those that fit the first."""
    if last is None and isinstance(first, str) and first not in headings:
        pattern = first.strip().casefold().replace("[", "[[]")  # brackets are common in headings
        if fitting := [at for at, text in enumerate(headings) if text and fnmatchcase(text.casefold(), pattern)]:
            return fitting
    start, end = _place(first, headings), _place(last or first, headings)
    return [] if start is None or end is None else list(range(min(start, end), max(start, end) + 1))


def expand_groups(
    root: mfg.ManufacturingModel, places: dict[tuple[EObject, str], Position], model: Path, data: Path | str | None
) -> list[ModelFault]:
    """Puts variables in the place of each group, in its process and in every list that names it."""
    files, faults = files_in_use(root, model, data)[1], list[ModelFault]()
    tables: dict[Files, list[_Table]] = {}
    spoken_for, names = _spoken_for(root), {one.name.casefold() for one in declared_variables(root)} | RESERVED
    taken: dict[Files, set[tuple[int, int]]] = {}
    for group in column_groups(root) if files else ():
        blocks = [data_block(analysis) for analysis in root.analyses if group in variables_read(analysis)]
        source = next((files[block] for block in blocks if block in files), next(iter(files.values())))
        try:
            if source not in tables:
                tables[source] = _open(source, root)
                taken[source] = {place for column in spoken_for for place in _places(column, tables[source])}
            found = dict.fromkeys(place for span in group.spans for place in _span_places(span, tables[source]))
        except DataError as error:
            faults += [ModelFault(group, fault.check, fault.message, "from") for fault in error.faults]
            continue
        free = [place for place in found if place not in taken[source]]
        if not free:
            message = f'other lines read every column of "{group.name}" already'
            faults.append(ModelFault(group, "duplicate-column", message, "from"))
        elif len(names) + len(free) > MOST_VARIABLES + len(RESERVED):
            faults.append(ModelFault(group, "too-large", f"a model holds at most {MOST_VARIABLES} variables", "from"))
        else:
            taken[source].update(free)
            members = [_member(group, tables[source][table].headings[at], table > 0, names) for table, at in free]
            _replace(group, members, places)
    return faults


def _spoken_for(root: mfg.ManufacturingModel) -> list[ColumnKey]:
    """What other lines read, what a metric is worked out from, and what the data blocks sort and pair rows by."""
    variables = [one for one in declared_variables(root) if not one.spans]
    columns = [column_of(one) for one in variables if not one.formula]
    for signal in (one for one in variables if isinstance(one, mfg.Signal) and one.lastPosition):
        columns += range(signal.position or 1, (signal.lastPosition or 0) + 1)
    metrics: list[mfg.Variable | ColumnKey] = [one for one in variables if isinstance(one, mfg.Metric)]
    behind = reachable(metrics, lambda one: uses(one.formula, {}) if isinstance(one, mfg.Variable) else ())
    columns += [one for one in behind if not isinstance(one, mfg.Variable)]
    for block in root.dataBlocks:
        in_conditions = {part for condition in block.conditions for part in contents(condition)}
        keys = (one for one in contents(block) if isinstance(one, mfg.ColumnReference) and one not in in_conditions)
        columns += map(column_of, keys)
    return columns


def _open(files: Files, root: mfg.ManufacturingModel) -> list[_Table]:
    """The columns that the model names show the reader where the table stands."""
    spans = [span for group in column_groups(root) for span in group.spans]
    ends = [end for span in spans for end in (span.heading, span.lastHeading) if end and "*" not in end]
    named = [one for one in (*_spoken_for(root), *ends) if isinstance(one, str)]
    fields = [Field(one, one) for one in dict.fromkeys(named)]
    numbered = [Field(f"column {at}", f"column {at}", position=at) for span in spans if (at := span.position)]

    def opened(pattern: str, settings: dict[str, str], else_by: Sequence[Field] = ()) -> _Table:
        paths, reading = sources.resolve(pattern, settings)
        sheet = open_sheet(paths[0], fields, reading)[0]
        sheet = open_sheet(paths[0], else_by, reading)[0] if else_by and not sheet.places else sheet
        return _Table(paths[0], read_headings(sheet))

    joined = map(opened, files.joined, map(reading_of, files.block.joins))
    return [opened(files.path, files.reading, numbered), *joined]


def _place(column: ColumnKey, headings: Sequence[str]) -> int | None:
    if isinstance(column, int):
        return column - 1 if 1 <= column <= len(headings) else None
    return locate([Field(column, column)], headings, "")[0].get(column)


def _having(column: ColumnKey, tables: Sequence[_Table]) -> Iterator[tuple[int, list[str]]]:
    """The tables that may have it, by number. A position counts only in a block's own file."""
    return enumerate(table.texts for table in tables[: 1 if isinstance(column, int) else None])


def _places(column: ColumnKey, tables: Sequence[_Table]) -> list[tuple[int, int]]:
    return [(table, at) for table, texts in _having(column, tables) if (at := _place(column, texts)) is not None]


def _span_places(span: mfg.ColumnSpan, tables: Sequence[_Table]) -> list[tuple[int, int]]:
    """Each column, as its table and its place there."""
    first, last = span.heading or span.position or 0, span.lastHeading or span.lastPosition
    if found := [(table, at) for table, texts in _having(first, tables) for at in spanned(first, last, texts)]:
        return found
    path, texts = tables[0].path, list(filter(None, tables[0].texts))
    absent = last if last and _places(first, tables) else first
    if isinstance(absent, int):
        message = f"{path} has {counted(len(tables[0].texts), 'column')}, so there is no column {absent}"
    elif not texts:
        message = f"{path} has no header; give positions, as in `from each 3 .. 54`, or name its `header row`"
    else:
        hint = did_you_mean(absent, texts) or f"; its columns run from {quoted(texts[0])} to {quoted(texts[-1])}"
        message = f"{path} has no {'single column' if last else 'column that fits'} {quoted(absent)}{hint}"
    raise DataError(problem("absent-column", message))


def _member(group: mfg.Variable, heading: Heading, is_joined: bool, names: set[str]) -> mfg.Variable:
    """It is named as `init` would name it, but a tag in capitals keeps them."""
    is_worded = re.match(r"[^\W\d]", heading.label) and not heading.label.isupper()
    label = as_name(heading.label) if is_worded and heading.label not in RESERVED else heading.label
    stem = re.sub(r"\W+", "_", label).strip("_")[:LONGEST_STEM] if heading.is_alone else ""
    name = stem if re.match(r"[^\W\d]", stem) and stem.casefold() not in names else ""
    name = name or f"{group.name[:LONGEST_STEM]}_{stem or heading.position}"
    while name.casefold() in names:
        name += f"_{heading.position}"
    names.add(name.casefold())
    member = _copy(group)
    member.group = group.name
    member.name, member.unit = name, group.unit or ("" if group.category else heading.unit)
    if heading.is_alone or is_joined:
        member.column = heading.text
    else:
        member.position = heading.position
    return member


def _copy(element: E) -> E:
    twin: E = type(element)()
    for feature in features(element.eClass):
        if feature.name not in _NOT_COPIED and element.eIsSet(feature):
            for value in values(element, feature):
                own = _copy(value) if feature.is_reference and feature.containment else value
                twin.eGet(feature).append(own) if feature.many else twin.eSet(feature, own)
    return twin


def _replace(group: mfg.Variable, members: list[mfg.Variable], places: dict[tuple[EObject, str], Position]) -> None:
    for (element, clause), position in list(places.items()):
        role, _, name = clause.partition(" ")
        if element is group:
            places.update({(member, clause): position for member in members})
        elif name == group.name:
            places.update({(element, f"{role} {member.name}"): position for member in members})
    for element in list(contents(group.eRoot())):
        for feature in features(element.eClass):
            if feature.is_reference and feature.many and group in (listed := element.eGet(feature)):
                before = list(listed)
                listed.clear()
                listed.extend([new for old in before for new in (members if old is group else [old])])
