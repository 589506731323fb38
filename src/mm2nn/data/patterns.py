"""Paths such as `runs/{machine}/{seal}_{bar}bar.csv`, whose named parts become columns."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from mm2nn.data import files
from mm2nn.data.errors import DataError, Problem, problem
from mm2nn.data.headers import locate, name_key
from mm2nn.data.sheet import Block, Cells, LazyColumns, Sheet
from mm2nn.ir.program import Field

PART = re.compile(r"\{([^\W\d][\w ]*)\}")
MOST_PARTS = 8

_TOKEN = re.compile(r"(\{[^\W\d][\w ]*\}|\*\*/|\*+|\?)")
_NUMBER = re.compile(r"[-+]?[0-9]+(\.[0-9]+)?")


def is_pattern(path: str) -> bool:
    """Whether the path has named parts in braces."""
    return bool(PART.search(path)) and not Path(path).is_file()


def find(pattern: str) -> list[Path]:
    """The files that fit the pattern."""
    if len(PART.findall(pattern)) > MOST_PARTS:
        raise DataError(problem("too-large", f"{pattern} has over {MOST_PARTS} named parts"))
    if "}{" in pattern:
        raise DataError(problem("ambiguous-path", f"{pattern} needs a sign between its parts, as in {{a}}_{{b}}"))
    try:
        paths = [path for path in files.find(PART.sub("?*", pattern)) if _matched(pattern, path, "")]
    except DataError:
        paths = []
    if not paths:
        raise DataError(problem("no-such-file", f"no file matches {pattern}"))
    return paths


def with_parts(
    pattern: str, path: Path, fields: Sequence[Field], opener: Callable[[list[Field]], tuple[Sheet, list[Problem]]]
) -> tuple[Sheet, list[Problem]]:
    """The file's table, and after its columns one for each part."""
    parts = parts_of(pattern, path)
    places = locate([field for field in fields if not field.position], list(parts), pattern)[0]
    sheet, problems = opener([field for field in fields if field.column not in places])
    for column in places:
        if name_key(column) in map(name_key, sheet.names):
            message = f'"{column}" is both a column of {path} and a part of its path; rename the part'
            problems.append(problem("ambiguous-column", message, column))
    texts = [pa.array([part]) for part in parts.values()]
    numbers = [pa.array([float(part) if _NUMBER.fullmatch(part) else None], pa.float64()) for part in parts.values()]

    def widened(columns: Sequence[Cells], stored: Sequence[Cells], rows: int) -> tuple[LazyColumns, list[Cells]]:
        each = np.zeros(rows, np.intp)
        stored = [*(stored or [None] * len(columns)), *(number.take(each) for number in numbers)]
        width = len(columns)
        return LazyColumns(len(stored), lambda at: columns[at] if at < width else texts[at - width].take(each)), stored

    def blocks() -> Iterator[Block]:
        for block in sheet.blocks():
            columns, stored = widened(block.columns, block.stored, len(block.rows))
            yield replace(block, columns=columns, stored=stored)

    sample, stored = widened(sheet.sample, sheet.stored, len(sheet.sample[0]))
    return replace(
        sheet,
        names=(*sheet.names, *parts),
        units=(*sheet.units, *[""] * len(parts)),
        places={**sheet.places, **{column: place + len(sheet.names) for column, place in places.items()}},
        sample=sample,
        stored=stored,
        blocks=blocks,
        path_parts=len(parts),
    ), problems


def parts_of(pattern: str, path: Path) -> dict[str, str]:
    """The value of each named part in a path. Raises DataError if it can be read in two ways."""
    longest, shortest = _matched(pattern, path, ""), _matched(pattern, path, "?")
    if longest != shortest:
        name = next(name for name in longest if longest[name] != shortest[name])
        message = (
            f'in {path}, {{{name}}} may be "{shortest[name]}" or "{longest[name]}"; '
            "spell out more of the path, or rename the file"
        )
        raise DataError(problem("ambiguous-path", message))
    return longest


def _matched(pattern: str, path: Path, lazily: str) -> dict[str, str]:
    """A name that stands twice matches the same text."""
    names, expression = list[str](), ""
    for place, token in enumerate(_TOKEN.split(Path(pattern).as_posix())):
        if not place % 2:
            expression += re.escape(token)
        elif not token.startswith("{"):
            expression += {"**/": "(?:[^/]*/)*", "?": "[^/]"}.get(token, "[^/]*") + "?" * (token != "?")
        elif token[1:-1] in names:
            expression += f"(?P=p{names.index(token[1:-1])})"
        else:
            expression += f"(?P<p{len(names)}>[^/]+{lazily})"
            names.append(token[1:-1])
    match = re.fullmatch(expression, path.as_posix())
    return dict(zip(names, match.groups(), strict=True)) if match else {}
