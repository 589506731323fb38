"""What the language needs to know about a kind of analysis."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from pyecore.ecore import EObject

from mm2nn.language.builder import Builder
from mm2nn.language.findings import Check, Finding
from mm2nn.language.model import analyses_of, data_block


@dataclass(frozen=True)
class Statement:
    build: Callable[[Builder, Any], EObject]  # from its node of the parse tree
    reads: Callable[[EObject], list[EObject]]  # the variables of its data set; with none, no data is read for it
    checks: tuple[Check, ...] = ()
    expects: Callable[[EObject], list[EObject]] = lambda analysis: []  # further variables whose columns must be there
    streams: bool = False  # it reads its files one at a time, and only the first is checked beforehand
    keeps_unmatched: bool = False  # rows that a join finds no match for


def timed(kind: str, needs_time: Callable[[EObject], bool] = bool) -> Check:
    """The check that each analysis of this kind can tell the time of a row."""

    def has_time(root: EObject) -> Iterator[Finding]:
        for analysis in analyses_of(root, kind):
            block = data_block(analysis)
            if needs_time(analysis) and not (block and (block.time or block.rateHertz)):
                message = (
                    f'{kind.lower()} needs the time of each row; give a data block `time "Column"` or `rate 10 Hz`'
                )
                yield Finding(analysis, "no-time", message)

    return has_time
