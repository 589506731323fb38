"""The reader that training and scoring share: a file to blocks of typed fields."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from mm2nn.common.text import counted
from mm2nn.data.cells import numbers
from mm2nn.data.cells.decimals import NO_THOUSANDS, Decimals
from mm2nn.data.cells.stored import blank_stored_numbers, exact, overlaid, stored_at, with_commas, written_only
from mm2nn.data.durations import with_durations
from mm2nn.data.errors import DataError, Problem, either, problem
from mm2nn.data.historian.opening import open_table
from mm2nn.data.patterns import with_parts
from mm2nn.data.row_units import bare_cells, convert_by_row, refuse_restated_unit, with_row_units, without_cell_units
from mm2nn.data.sheet import Block, Cells, Sheet
from mm2nn.data.stated_units import stated_units
from mm2nn.ir.columns import Mask, Numbers
from mm2nn.ir.program import Field

T = TypeVar("T")

CHOICES = {
    "decimal": (",", "."),
    "dates": ("day first", "month first"),
    "censored": tuple(numbers.CENSORED),
    "durations": ("mm:ss", "hh:mm"),
}
NO_SEPARATOR = '`separator` is one character such as ";", or "tab" or "space"'


@dataclass(frozen=True, eq=False)
class TypedBlock:
    """A block of rows, with its fields read as numbers or texts."""

    block: Block
    numbers: Mapping[str, Numbers]  # by field name, as are the next two
    unread: Mapping[str, Mask]  # cells of number fields that hold text
    texts: Mapping[str, Cells]  # of category fields


def open_sheet(path: Path, fields: Sequence[Field], reading: Mapping[str, str]) -> tuple[Sheet, list[Problem]]:
    """The table in a file, and the faults of the fields that it cannot supply."""
    settings = checked(reading)
    if "pattern" in settings:
        sheet, problems = with_parts(settings["pattern"], path, fields, lambda own: open_table(path, own, settings))
    else:
        sheet, problems = open_table(path, fields, settings)
    return with_row_units(sheet), problems


def typed_blocks(
    sheet: Sheet, fields: Sequence[Field], reading: Mapping[str, str], problems: list[Problem]
) -> Iterator[TypedBlock]:
    """A field that is absent, or whose numbers are ambiguous, is all gaps. The latter adds to `problems`."""
    return _ahead(_typed(sheet, fields, reading, problems))


def _typed(
    sheet: Sheet, fields: Sequence[Field], reading: Mapping[str, str], problems: list[Problem]
) -> Iterator[TypedBlock]:
    places = dict(sheet.places)
    bare = without_cell_units(written_only(sheet))
    decimals = Decimals(bare, sheet.number_places(fields), reading.get("decimal"), NO_THOUSANDS in reading)
    stated = stated_units(fields, sheet.names, sheet.units, sheet.places, str(sheet.path), sheet.in_training)
    problems.extend(stated.problems)

    def as_written(field: Field, block: Block, place: int) -> tuple[Numbers, Mask]:
        stored = stored_at(block, place)
        if stored is not None and not stored.null_count:
            return exact(stored, field.missing)
        cells = bare_cells(field, blank_stored_numbers(block.columns, block.stored)[place], sheet)
        mark = decimals.mark(field.column, cells, block.rows)
        return overlaid(numbers.parse(cells, mark, field.missing, reading.get("censored")), stored, field.missing)

    def numbers_of(field: Field, block: Block) -> tuple[Numbers, Mask]:
        if field.column in places:
            try:
                values, unread = as_written(field, block, places[field.column])
                values = convert_by_row(values, field, stated.conversions.get(field.name), sheet, block)
                if unread.any():
                    place = places[field.column]
                    heading = f"{sheet.names[place]} {sheet.units[place]}"
                    values, unread = with_durations(field, values, unread, block.columns[place], heading, reading)
                if unread.any():
                    refuse_restated_unit(field, unread, sheet, block)
                return values, unread
            except DataError as error:
                problems.extend(error.problems)
                del places[field.column]
        return numbers.parse(_empty(block), ".")

    for block in _ahead(sheet.blocks()):
        values, unread, texts = {}, {}, {}
        for field in fields:
            if field.kind == "category":
                cells = block.columns[places[field.column]] if field.column in places else _empty(block)
                if reading.get("decimal") == "," and places.get(field.column, sheet.width) < sheet.width:
                    cells = with_commas(cells, stored_at(block, places[field.column]))
                texts[field.name] = pc.dictionary_encode(cells)
                continue
            values[field.name], unread[field.name] = numbers_of(field, block)
        yield TypedBlock(block, values, unread, texts)


def misfit(surplus: int, width: int) -> str:
    """The reason for a row that has too many or too few cells."""
    return f"the row has {counted(width + surplus, 'cell')} where the table has {width}"


def _ahead(blocks: Iterator[T]) -> Iterator[T]:
    """Works on the next block in another thread, so that splitting, typing and using blocks overlap."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, blocks, None)
        while block := coming.result():
            coming = pool.submit(next, blocks, None)
            yield block


def _empty(block: Block) -> Cells:
    return pa.repeat("", len(block.rows))


def separator_named(name: str) -> str:
    """Empty if it names none."""
    sign = {"tab": "\t", "\\t": "\t", "space": " "}.get(name, name)
    return sign if len(sign) == 1 and sign.isascii() and not sign.isalnum() and sign not in '"\r\n\0' else ""


def checked(reading: Mapping[str, str]) -> dict[str, str]:
    """The settings as the formats take them. Raises DataError for one that is none of its choices."""
    settings = dict(reading)
    problems = [
        problem("bad-setting", f'`{key}` is {either(choices)}, not "{reading[key]}"')
        for key, choices in CHOICES.items()
        if reading.get(key, choices[0]) not in choices
    ]
    if "separator" in reading:
        settings["separator"] = separator_named(reading["separator"])
        if not settings["separator"]:
            problems.append(problem("bad-setting", f'{NO_SEPARATOR}, not "{reading["separator"]}"'))
    if problems:
        raise DataError(*problems)
    return settings
