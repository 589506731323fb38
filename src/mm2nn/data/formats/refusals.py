"""Files that look like tables with a column for each variable, and are none."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from mm2nn.data.cells.numbers import is_number
from mm2nn.data.errors import DataError, problem, quoted
from mm2nn.data.formats.layout import TableLayout
from mm2nn.data.formats.units_rows import Row
from mm2nn.data.headers import name_key
from mm2nn.ir.program import Field

ONE_TAG_TO_A_ROW = "has one tag to a row; export a table with a column for each tag"


def refuse_dfq(path: Path, head: bytes) -> None:
    """Such a file opens with the number of its characteristics, and goes on in keys."""
    if re.match(rb"(?:\xef\xbb\xbf)?\s*K0100 +\d+\s+K\d{4}", head):
        message = f"{path} is a Q-DAS file (DFQ, AQDEF), which is not read; export its values as CSV or xlsx"
        raise DataError(problem("unreadable-file", message))


def refuse_tags_in_rows(source: str, rows: Sequence[Row], layout: TableLayout, fields: Sequence[Field]) -> None:
    """Where what passes for the header is a row of values, under which its one wanted name comes again."""
    if layout.matches != 1 or not any(map(is_number, layout.names)):
        return
    wanted = {name_key(field.column) for field in fields}
    for place, name in enumerate(layout.names):
        if name_key(name) in wanted and not is_number(name):
            tags = Counter(row[place] for row in rows[layout.start :] if len(row) == len(layout.names))
            if tags[name] > 1 and len(tags) > 1:
                message = f"{quoted(name)} is a value in column {place + 1} of {source}, which {ONE_TAG_TO_A_ROW}"
                raise DataError(problem("one-tag-per-row", message))
