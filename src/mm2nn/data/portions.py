"""One large file as a series of data sets, so that it need not fit in memory."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from mm2nn.data.errors import Problem
from mm2nn.data.reader import TypedBlock, typed_blocks
from mm2nn.data.sheet import Sheet
from mm2nn.ir.program import Field

VALUES_IN_A_PORTION = 2**24


@dataclass(eq=False)
class Portions:
    """Give it to `load` with a query of one file, again and again while there is `more`."""

    more: bool = True
    taken: int = 0
    _blocks: Iterator[TypedBlock] | None = None
    _problems: list[Problem] = field(default_factory=list)

    def next_blocks(
        self, sheet: Sheet, fields: Sequence[Field], reading: Mapping[str, str], problems: list[Problem]
    ) -> Iterator[TypedBlock]:
        self._blocks = self._blocks or typed_blocks(sheet, fields, reading, self._problems)
        self.more, self.taken, values = False, self.taken + 1, 0
        for typed in self._blocks:
            yield typed
            if (values := values + len(typed.block.rows) * max(len(fields), 8)) >= VALUES_IN_A_PORTION:
                self.more = True
                break
        problems += self._problems
