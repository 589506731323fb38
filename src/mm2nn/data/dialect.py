"""How a file was written, so that its scores can come back in the same form."""

from collections.abc import Collection, Mapping, Sequence
from typing import Unpack

from mm2nn.data.cells.decimals import is_parted_by_commas
from mm2nn.data.cells.numbers import commonest_mark
from mm2nn.data.csv_output import Dialect
from mm2nn.data.formats import is_delimited
from mm2nn.data.reader import open_sheet
from mm2nn.data.row_units import without_cell_units
from mm2nn.data.sheet import Sheet
from mm2nn.data.sources import FileOptions, resolve_new
from mm2nn.ir.program import Field


def dialect_of(
    data: str,
    fields: Sequence[Field],
    trained: Mapping[str, str],
    database: str | None = None,
    **options: Unpack[FileOptions],
) -> Dialect:
    """That of the first file. Spaces can't part empty cells, so they give way to commas or semicolons."""
    (path, *_), reading = resolve_new(data, trained, None, database, **options)
    if not is_delimited(path, reading):
        return Dialect()
    sheet = without_cell_units(open_sheet(path, fields, reading)[0])
    separator = sheet.separator if sheet.width > 1 and sheet.separator != " " else None
    numeric = sheet.number_places(fields)
    usual = "." if is_parted_by_commas(sheet, numeric) else reading.get("decimal")
    decimal = _mark(sheet, numeric) or usual or ("," if separator == ";" else ".")
    return Dialect(separator or (";" if decimal == "," else ","), decimal, marked=sheet.encoding != "utf-8")


def _mark(sheet: Sheet, numeric: Collection[int]) -> str | None:
    """The model's numbers go first, since another column may hold a list such as `1,2` or a version such as `1.2`."""
    own = [cells for place, cells in enumerate(sheet.sample) if place in numeric]
    return commonest_mark(own) or commonest_mark(sheet.sample)
