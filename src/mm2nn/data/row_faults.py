"""Why rows are left out, and the faults that show only once all rows are read."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import pyarrow as pa

from mm2nn.common.text import literal
from mm2nn.data.cells.levels import encode_cells
from mm2nn.data.cells.numbers import is_censored, is_number
from mm2nn.data.cells.sort_keys import are_dates
from mm2nn.data.dataset import Query
from mm2nn.data.durations import TWO_PARTS
from mm2nn.data.errors import Problem, and_more, problem, quoted
from mm2nn.data.formats.units_rows import MOST_HEADER_ROWS
from mm2nn.data.rows import Rows
from mm2nn.data.times import IF_DATES
from mm2nn.ir.columns import Column, Numbers, Texts
from mm2nn.ir.expressions import Expression, references
from mm2nn.ir.program import Define, Field, compared_texts

WHERE_FALSE = "`where` is false"
WHERE_EMPTY = "`where` needs a value that is empty"
NO_GROUP = "the `group by` value is empty"
NO_ORDER = "the `order by` value is empty"
NO_BATCH = "the `batch` value is empty"
NO_TIME = "the `time` value is empty"
MOST_MARKERS = 3


def texts_for_numbers(
    query: Query, rows: Rows, columns: Mapping[str, Column], truths: Sequence[Numbers]
) -> Iterator[Problem]:
    """Text is no fault in a row that `where` leaves out whatever the cell might mean."""
    excused = np.zeros(len(rows.numbers), bool)
    for condition, truth in zip(query.where, truths, strict=True):
        undecided = np.isnan(truth)
        for field in query.variables.reduced_to(references(condition)).fields:
            if field.name in rows.unread:
                undecided[rows.unread[field.name][0]] = False
        excused |= (truth == 0) | undecided
    for field in query.variables.fields:
        if field.name in rows.unread:
            places, cells = rows.unread[field.name]
            texts = encode_cells(cells).objects()[~excused[places]].tolist()
            if texts:
                wrong, source = places[~excused[places]], rows.joined.get(field.name, rows)
                is_on_top = wrong[-1] == len(wrong) - 1 < MOST_HEADER_ROWS and len(wrong) < len(excused)
                values = (np.asarray(columns[one.name]) for one in query.variables.fields if one.kind == "number")
                is_header = is_on_top and all(np.isnan(one[wrong[-1]]) for one in values)
                header = int(source.numbers[wrong[-1]]) if is_header else None
                at, has_numbers = rows.at(wrong[0], field.name), not np.isnan(np.asarray(columns[field.name])).all()
                yield _text_for_number(at, field, texts, header, field.column in source.carrying, has_numbers)


def _text_for_number(
    at: str, field: Field, texts: list[str], header: int | None, is_carried: bool, has_numbers: bool
) -> Problem:
    """`header` is the last row with a text, if those stand at the table's top and hold no number."""
    distinct = list(dict.fromkeys(map(str.strip, texts)))
    if is_number(distinct[0]) and is_carried:
        advice = "it lacks the unit that the column's other cells carry; correct the cell"
    elif is_number(distinct[0]) and ("," in distinct[0] or "." in distinct[0]) and "e" not in distinct[0].lower():
        advice = "its decimal mark is not that of the column; correct the cell, or set `decimal` in the data block"
    elif TWO_PARTS.fullmatch(distinct[0]):
        advice = 'if it is a duration, write `durations "mm:ss"` or `durations "hh:mm"` in the data block'
    elif is_number(re.sub(r"^\((.*)\)$|^(.*)-$", r"\1\2", distinct[0])) and not is_number(distinct[0]):
        advice = "the other cells leave it in doubt whether it is negative; write it as a plain number"
    elif is_censored(distinct[0]):
        advice = (
            'it gives only a limit; in the data block, write `censored "half"` to read "<x" as x / 2, '
            'or else "limit", "zero" or "missing"'
        )
    elif not has_numbers and not header and len(distinct) > 1:
        advice = f"nor is any other cell; if the column holds labels, declare `{field.name}: category`"
    else:
        markers = ", ".join(map(quoted, distinct[:MOST_MARKERS]))
        advice = f"correct the cell or, if it stands for no reading, write `missing {markers}`"
        if header:
            advice += f"; if the headings are in row {header}, write `header row {header}` in the data block"
        if len(distinct) > MOST_MARKERS:
            advice += f"; if the column holds labels, declare `{field.name}: category`"
    message = f'{at}, column "{field.column}": {quoted(texts[0])} is not a number{and_more(len(texts))}; {advice}'
    return problem("text-in-number", message, field.column)


def dates_as_texts(query: Query, rows: Rows, columns: Mapping[str, Column]) -> Iterator[Problem]:
    """Exports read no dates, so a formula compares them as texts. That holds only if both are written in one way."""
    conditions = [one for one in query.where if not any(name.endswith(IF_DATES) for name in references(one))]
    keys = [key for key in (*query.group_by, query.batch, query.phase) if isinstance(key, Expression)]
    compared = compared_texts(query.variables.then(*(Define("", one) for one in (*conditions, *keys))))
    for field in query.variables.fields:
        dates = _dates_among(sorted(compared.get(field.name, ())))
        if not dates or not isinstance(column := columns.get(field.name), Texts):
            continue
        cells, forms = _dates_among(column.spellings), set(map(_form, dates))
        unlike = next((cell for cell in cells if _form(cell) not in forms), None)
        if unlike and 2 * len(cells) > len(column.spellings):
            at = rows.at(int(np.argmax(column.codes == column.spellings.index(unlike))), field.name)
            message = (
                f'{at}, column "{field.column}": {quoted(unlike)} is compared with {quoted(dates[0])} as a text, and '
                'they are written in different ways. To compare dates, write them as in "2018-03-01", and compare '
                f"column({literal(field.column)}) in `where` itself; or, in a formula, the data block's `time`"
            )
            yield problem("bad-date", message, field.column)


def _dates_among(texts: Sequence[str]) -> list[str]:
    return list(compress(texts, are_dates(pa.array(texts, pa.string())))) if texts else []


def _form(date: str) -> str:
    """What dates that are written in one way have in common."""
    return re.sub(r"\d+|[a-z]{2,}", lambda part: "y" if re.fullmatch(r"\d{4}", part[0]) else "n", date.lower())


def no_rows(query: Query, left_out: Mapping[str, int]) -> Problem:
    """The fault of a query that leaves no row, with the reasons."""
    if not left_out:
        return problem("no-rows", f"{query.path} has no rows under its header")
    reasons = "; ".join(f"{reason} in {count:,}" for reason, count in left_out.items())
    if WHERE_FALSE in left_out or WHERE_EMPTY in left_out:
        return problem("where-leaves-no-rows", f"`where` leaves no rows of {query.path}: {reasons}")
    return problem("no-rows", f"no rows of {query.path} are left: {reasons}")


def once_each(problems: Sequence[Problem]) -> Iterator[Problem]:
    """A fault that many files of a glob share is told once."""
    alike: dict[tuple[str | None, str], list[Problem]] = {}
    for column, fault in dict.fromkeys(problems):
        alike.setdefault((column, fault.message if fault.check == "bad-setting" else fault.check), []).append(
            (column, fault)
        )
    for (column, fault), *others in alike.values():
        tail = f" (likewise in {len(others)} more of the files)" if others else ""
        yield column, replace(fault, message=fault.message + tail)
