"""Which decimal mark a column uses."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from mm2nn.data.cells import numbers
from mm2nn.data.errors import DataError, Problem, problem, quoted
from mm2nn.data.sheet import Cells, Sheet
from mm2nn.ir.columns import Indices

NO_THOUSANDS = "usually no thousands"


@dataclass(frozen=True, eq=False)
class Decimals:
    """The setting decides; else the column's first rows, the other number columns, and last the rest of the file."""

    sheet: Sheet
    places: Collection[int]  # of the number columns
    setting: str | None
    had_no_thousands: bool = False  # the training table, so that `1.234` in new data is not taken for 1234 unseen

    def mark(self, column: str, cells: Cells, rows: Indices) -> str:
        if self.setting:
            return self.setting if self.sheet.in_training else self._of_new_data(self.setting, column, cells, rows)
        if own := self._own[self.sheet.places[column]]:
            return own
        if not numbers.holds(cells, ".,．，"):
            return "."
        if self._shared:
            return self._shared
        cells = numbers.respelled(cells)
        unsure = np.flatnonzero(numbers.matching(pc.utf8_trim(cells, numbers.AROUND), numbers.EITHER_WAY))
        for place in unsure:
            cell = cells[place].as_py().strip(numbers.AROUND)
            if self.sheet.usual_decimal is None or self.sheet.usual_decimal not in cell:
                raise DataError(_ambiguity(f"{self.sheet.path}, row {rows[place]}", column, cell))
        return numbers.commonest_mark([cells]) or "."

    def _of_new_data(self, trained: str, column: str, cells: Cells, rows: Indices) -> str:
        """It may come from another locale than training's."""
        other = numbers.OTHER_MARK[trained]
        if self._has_points and not numbers.holds(cells, ","):
            return "."
        if set(self._own.values()) - {None} == {other}:
            return other
        if self.had_no_thousands and numbers.holds(cells, other) and not self._shows_setting:
            unsure = numbers.matching(pc.utf8_trim(numbers.respelled(cells), numbers.AROUND), numbers.EITHER_WAY)
            if (unsure := unsure & numbers.matching(cells, f"[{other}]")).any() and not numbers.holds(cells, trained):
                message = (
                    f'{self.sheet.path}, row {rows[unsure][0]}, column "{column}": '
                    f"{quoted(cells.filter(unsure)[0].as_py())} may have a decimal mark or a thousands separator, and "
                    f'no other cell settles it; save the file as in training, with "{trained}" as its decimal mark '
                    "and no thousands separators"
                )
                raise DataError(problem("ambiguous-number", message, column))
        return trained

    @cached_property
    def _has_points(self) -> bool:
        return is_parted_by_commas(self.sheet, self.places)

    @cached_property
    def _shows_setting(self) -> bool:
        return any(numbers.holds(self.sheet.sample[place], self.setting or "") for place in self.places)

    @cached_property
    def _own(self) -> dict[int, str | None]:
        return {place: numbers.commonest_mark([self.sheet.sample[place]]) for place in self.places}

    @cached_property
    def _shared(self) -> str | None:
        marks = set(self._own.values()) - {None}
        if not marks:
            counts = (numbers.votes(block.columns[place] for place in self.places) for block in self.sheet.blocks())
            marks = set(next(filter(None, counts), ()))
        if not marks:
            marks = set(numbers.votes(filter(_all_numbers, self.sheet.sample)))
        return marks.pop() if len(marks) == 1 else None


def settled_thousands(sheet: Sheet, places: Collection[int], setting: str | None) -> dict[str, str]:
    """What a result keeps of a training table whose numbers have no thousands separators."""
    is_plain = setting and not any(numbers.holds(sheet.sample[at], numbers.OTHER_MARK[setting]) for at in places)
    return {NO_THOUSANDS: "yes"} if is_plain else {}


def is_parted_by_commas(sheet: Sheet, places: Collection[int]) -> bool:
    """Whether commas stand between its cells and in none of its numbers, so that they are no decimal marks."""
    is_parted = sheet.separator == "," and sheet.width > 1
    return is_parted and not any(numbers.holds(sheet.sample[place], ",") for place in places)


def _ambiguity(at: str, column: str, cell: str) -> Problem:
    mark = "," if "," in cell else "."
    return problem(
        "ambiguous-number",
        f'{at}, column "{column}": {quoted(cell)} may have a decimal mark or a thousands separator, and no other '
        f'cell settles it; in the data block, write `decimal "{mark}"` if it is about {cell.partition(mark)[0]}, '
        f'or `decimal "{numbers.OTHER_MARK[mark]}"` if it is {cell.replace(mark, "")}',
        column,
    )


def _all_numbers(cells: Cells) -> bool:
    return all(numbers.is_number(cell) or numbers.is_gap(cell) for cell in cells.to_pylist())
