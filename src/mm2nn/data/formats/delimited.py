"""Delimited text: CSV, TSV and columns parted by spaces."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from mm2nn.data import files
from mm2nn.data.cells.numbers import matching
from mm2nn.data.encodings import HOW_TO_NAME, UNICODE
from mm2nn.data.errors import DataError, Problem, problem
from mm2nn.data.formats.junk_rows import trim_foot
from mm2nn.data.formats.labelled_rows import without_statistics
from mm2nn.data.formats.layout import TableLayout, check_stated_row, find_layout, header_advice, stated_row
from mm2nn.data.formats.limits import check_size
from mm2nn.data.formats.refusals import refuse_other_format, refuse_tags_in_rows
from mm2nn.data.formats.units_rows import Row, holds_numbers
from mm2nn.data.formats.values import headings
from mm2nn.data.headers import locate
from mm2nn.data.sheet import Block, Cells, Sheet
from mm2nn.ir.columns import Indices
from mm2nn.ir.program import Field

SEPARATORS = "\t;|, "  # the less likely a character is to stand inside a cell, the earlier
HEAD_ROWS = 500
HEAD_BYTES = 2**18
_WRAPPED = re.compile(rb'(?<![^\r\n])"((?:[^"\r\n]|"")*+)"(?![^\r\n])')
_ONE_NUMBER = re.compile(rb'"[-+]?(?:[0-9.]+,[0-9]+|[0-9]{1,3}(?:,[0-9]{3})+(?:\.[0-9]*)?)"')

csv.field_size_limit(max(csv.field_size_limit(), 4 * files.LONGEST_ROW))


@dataclass(frozen=True)
class _Text:
    path: Path
    encoding: str
    separator: str
    layout: TableLayout
    fewest_cells: int  # a row may stop short of closing columns of remarks
    is_wrapped: bool


def open_delimited(path: Path, fields: Sequence[Field], reading: Mapping[str, str]) -> tuple[Sheet, list[Problem]]:
    """Finds the separator and the header, and gives the rows in blocks."""
    refuse_other_format(path, files.head(path))
    encoding = files.encoding_of(path, reading.get("encoding"))
    above = stated_row(reading)
    head = next(files.chunks(path, encoding, HEAD_BYTES * (1 + above // 50)), b"")
    candidates = reading.get("separator", SEPARATORS)
    head = _unwrapped(head) if (is_wrapped := _is_wrapped(head)) else head
    # All separators that do not occur give the same single column, so one of them is enough.
    absent = [each for each in candidates if each.encode() not in head and not (each == " " and b"\t" in head)]
    head_rows = cache(lambda each: _first_rows(head, each, above + HEAD_ROWS))
    layout_by = cache(lambda each: find_layout(head_rows(each), fields, reading, each != " "))
    utmost = len({field.column for field in fields}), True
    separator = next((each for each in candidates if each not in absent and _merit(layout_by(each)) > utmost), "")
    others = (each for each in candidates if each not in absent[1:])
    layout = layout_by(separator := separator or max(others, key=lambda each: _merit(layout_by(each))))
    check_stated_row(str(path), layout, reading)
    refuse_tags_in_rows(str(path), head_rows(separator), layout, fields)
    width = len(layout.names)
    if not width:
        raise DataError(problem("no-rows", f"{path} is empty"))
    check_size(path, 0, width)

    advice = header_advice(layout, reading)
    if encoding not in UNICODE and not "".join(layout.names).isascii():
        advice += f"; it was read as {encoding}, so if its letters look wrong, {HOW_TO_NAME}"
    places, problems = locate(fields, layout.names, str(path), layout.units, advice)
    body = head_rows(separator)[layout.start :]
    numeric = {places.get(field.column) for field in fields if field.kind == "number"}
    last_needed = next((at for at in reversed(range(width)) if at in numeric or not _is_remark(body, at)), 0)
    fewest = width if separator == " " else max(last_needed + 1, min(width, 2))
    text = _Text(path, encoding, separator, layout, fewest, is_wrapped)
    usual_decimal = None if separator == ";" and width > 1 else "."
    sample = _fitted(body, text)[0]

    def blocks() -> Iterator[Block]:
        rows = trim_foot(_raw_blocks(text), layout, str(path))
        return without_statistics(rows, sample, layout.names, fields, str(path))

    sheet = Sheet(path, headings(layout.names, places), layout.units, places, sample, usual_decimal, blocks)
    return replace(sheet, separator=separator, encoding=encoding), problems


def _is_wrapped(head: bytes) -> bool:
    """Whether each line is one quoted cell with a whole row in it, as a spreadsheet saves what it did not split."""
    lines = [line for line in head.splitlines()[:HEAD_ROWS] if line]
    if len(lines) < 2 or not all(map(_WRAPPED.fullmatch, lines)) or all(map(_ONE_NUMBER.fullmatch, lines)):
        return False
    rows = _unwrapped(b"\n".join(lines))
    widths = ({len(row) for row in _split(rows, separator)} for separator in SEPARATORS.strip(" "))
    return any(len(own) == 1 and own != {1} for own in widths)


def _unwrapped(chunk: bytes) -> bytes:
    return _WRAPPED.sub(lambda line: line[1].replace(b'""', b'"'), chunk)


def _merit(layout: TableLayout) -> tuple[int, bool, bool, bool]:
    is_regular = layout.regularity > 0.5
    return layout.matches, is_regular and len(layout.names) > 1, layout.stops_short, is_regular


def _is_remark(rows: Sequence[Row], place: int) -> bool:
    """Whether a column holds no numbers and is often left out, so that its absence from a row is no accident."""
    absent = sum(0 < len(row) <= place for row in rows)
    return (absent > 1 or 2 * absent >= len(rows)) and not holds_numbers(rows, place)


def _first_rows(head: bytes, separator: str, count: int) -> list[Row]:
    return _split(_tidied(b"".join(head.splitlines(keepends=True)[:count]), separator), separator)


def _split(chunk: bytes, separator: str) -> list[Row]:
    return list(csv.reader(io.StringIO(chunk.decode(), newline=""), delimiter=separator))


def _tidied(chunk: bytes, separator: str) -> bytes:
    """Without the spaces that line columns up or stand before a quoted cell, or what a logger leaves at the end."""
    chunk = chunk.rstrip(b"\0\x1a")
    cell = rb'("(?<![^\r\n%b]")(?:[^"]|"")*+")'
    if separator == " ":
        parts = re.split(cell % b" \t", chunk)
        parts[::2] = [
            re.sub(rb" (?:(?=[\r\n])|(?<=[\r\n] ))", b"", re.sub(rb"[ \t]{2,}|\t", b" ", p)) for p in parts[::2]
        ]
        return b"".join(parts).strip(b" ")
    if b'"' in chunk and f'{separator} "'.encode() in chunk:
        mark = re.escape(separator).encode()
        spaced = rb'(?<=%b) +("(?:[^"\r\n]|"")*+")(?=%b|[\r\n]|$)' % (mark, mark)
        return re.sub(cell % mark + b"|" + spaced, rb"\1\2", chunk)
    return chunk


def _raw_blocks(text: _Text) -> Iterator[Block]:
    done, titles, carried = 0, text.layout.start, b""
    for chunk in files.chunks(text.path, text.encoding, files.CHUNK):
        chunk = _tidied(carried + (_unwrapped(chunk) if text.is_wrapped else chunk), text.separator)
        if not chunk.endswith((b"\n", b"\r")):
            chunk += b"\n"
        if titles:
            lines = io.StringIO(chunk.decode(), newline="")
            done += len(list(islice(csv.reader(lines, delimiter=text.separator), titles)))
            chunk, titles = lines.read().encode(), text.layout.start - done
        end = _end_of_whole_rows(chunk, text.separator)
        chunk, carried = chunk[:end], chunk[end:]
        columns, surplus = _parsed(chunk, text)
        yield Block(columns, np.arange(len(surplus)) + done + 1, surplus)
        done += len(surplus)
        if len(carried) > files.LONGEST_ROW:
            break
    if carried:
        message = f"{text.path}, row {done + 1}: a cell opens with a quotation mark that is not closed"
        raise DataError(problem("open-quote", message))


def _end_of_whole_rows(chunk: bytes, separator: str) -> int:
    """A stray quotation mark must not swallow the rows below it, nor a chunk end inside a cell."""
    if b'"' not in chunk:
        return len(chunk)
    mark = re.escape(separator)
    bare = rf'[^"\r\n{mark}][^\r\n{mark}]*'
    cell = rf'(?:"(?:[^"]|"")*"|(?:"(?:[^"\r\n]|"")*")?{bare}|)'
    row = rf"{cell}(?:{mark}{cell})*(?:\r\n|\r|\n)"
    if matching(pa.array([chunk]), rf"^(?:{row})*$")[0]:
        return len(chunk)
    end, pattern = 0, re.compile(row.replace('"")*', '"")*+').encode())
    while match := pattern.match(chunk, end):
        end = match.end()
    return end


def _parsed(chunk: bytes, text: _Text) -> tuple[list[Cells], Indices]:
    names = [str(place) for place in range(len(text.layout.names))]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(chunk),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(chunk) + 1),
            pyarrow.csv.ParseOptions(delimiter=text.separator, newlines_in_values=True, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:  # rows of unequal width, or none
        return _fitted(_split(chunk, text.separator), text)
    columns = [cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks() for cells in table.columns]
    return columns, np.zeros(len(table), np.intp)


def _fitted(rows: Sequence[Row], text: _Text) -> tuple[list[Cells], Indices]:
    """Short rows are padded. Spare cells stay, as part of the last one."""
    width, surplus, fitted = len(text.layout.names), np.zeros(len(rows), np.intp), list(rows)
    for place, row in enumerate(rows):
        if len(row) < width:
            surplus[place] = len(row) - width if 0 < len(row) < text.fewest_cells else 0
            fitted[place] = row + [""] * (width - len(row))
        elif len(row) > width:
            surplus[place] = len(row) - width if any(map(str.strip, row[width:])) else 0
            fitted[place] = [*row[: width - 1], text.separator.join(row[width - 1 : width + surplus[place]])]
    columns = zip(*fitted, strict=True) if rows else [()] * width
    return [pa.array(cells, pa.string()) for cells in columns], surplus
