"""What the language needs to know about a kind of analysis."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from pyecore.ecore import EObject

from mm2nn.analyses.registry import analysis_of
from mm2nn.ir.program import Kind
from mm2nn.language.builder import Builder
from mm2nn.language.findings import Check, ModelFault
from mm2nn.language.model import analyses_of, data_block

FAMILIES: dict[str, tuple[Kind, ...]] = {  # with the kinds of metric that each predicts
    "network": ("number", "category"),
    "linear": ("number", "category"),
    "trees": ("number", "category"),
    "gaussian": ("number",),
    "bayes": ("number", "category"),
    "best": ("number", "category"),
}


@dataclass(frozen=True)
class Statement:
    build: Callable[[Builder, Any], EObject]  # from its node of the parse tree
    reads: Callable[[EObject], list[EObject]]  # the variables of its data set; with none, no data is read for it
    checks: tuple[Check, ...] = ()
    expects: Callable[[EObject], list[EObject]] = lambda analysis: []  # further variables whose columns must be there
    inputs: Callable[[EObject], list[EObject]] | None = None  # what it learns from, if not all that it reads
    streams: bool = False  # it reads its files one at a time, and only the first is checked beforehand
    keeps_unmatched: bool = False  # rows that a join finds no match for


def timed(kind: str, needs_time: Callable[[EObject], bool] = bool) -> Check:
    """The check that each analysis of this kind can tell the time of a row."""

    def has_time(root: EObject) -> Iterator[ModelFault]:
        for analysis in analyses_of(root, kind):
            block = data_block(analysis)
            if needs_time(analysis) and not (block and (block.time or block.rateHertz)):
                message = (
                    f'{kind.lower()} needs the time of each row; give a data block `time "Column"` or `rate 10 Hz`'
                )
                yield ModelFault(analysis, "no-time", message)

    return has_time


def statement_of(analysis: EObject) -> Statement:
    return analysis_of(analysis).statement


def variables_read(analysis: EObject) -> list[EObject]:
    return statement_of(analysis).reads(analysis)


def variables_expected(analysis: EObject) -> list[EObject]:
    return [*variables_read(analysis), *statement_of(analysis).expects(analysis)]


def check_statements(root: EObject) -> Iterator[ModelFault]:
    """The checks of each kind of analysis that the model asks for."""
    for analysis in dict.fromkeys(map(analysis_of, root.analyses)):
        for check in analysis.statement.checks:
            yield from check(root)
