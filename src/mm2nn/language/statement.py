"""What the language needs to know about a kind of analysis, beyond its grammar rule and its Ecore class."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from mm2nn.analyses.registry import analysis_of
from mm2nn.data import Query
from mm2nn.ir.program import Kind
from mm2nn.language.builder import SettingBuilder
from mm2nn.language.findings import ModelFault
from mm2nn.language.model import column_of, data_block, has_times
from mm2nn.language.settings import detail
from mm2nn.language.timing import column_of_times, timed_operations
from mm2nn.metamodels import manufacturing as mfg

A = TypeVar("A", bound=mfg.Analysis)


@dataclass(frozen=True)
class Statement(Generic[A]):
    """The variables that a kind of analysis reads, and what the meta-model can't say of it."""

    reads: Callable[[A], Sequence[mfg.Variable]]  # the variables of its data set; with none, no data is read for it
    checks: tuple[Callable[[A], Iterator[ModelFault]], ...] = ()  # besides those of choices and ranges
    builders: Mapping[str, SettingBuilder] = field(default_factory=dict)  # for settings that are not plain, by rule
    expects: Callable[[A], Sequence[mfg.Variable]] = lambda analysis: []  # more variables whose columns must be there
    inputs: Callable[[A], Sequence[mfg.Variable]] | None = None  # what it learns from, if not all that it reads
    streams: bool = False  # it reads its files one at a time, and only the first is checked beforehand
    adapt: Callable[[A, Query], Query] = lambda analysis, query: query  # to what is read for it
    has_history: bool = False  # whether its expressions may look back in time


def can_predict(family: str, kind: Kind) -> bool:
    """Whether this family of models predicts this kind of metric. An unknown family is another check's fault."""
    literals = mfg.Predict.eClass.ePackage.getEClassifier("Family").eLiterals
    return all(detail(one, "predicts") in ("", kind) for one in literals if one.name == family)


def check_time(analysis: mfg.Analysis) -> Iterator[ModelFault]:
    """The fault of an analysis that can't tell the time of a row."""
    if not has_times(analysis):
        kind = analysis.eClass.name.lower()
        message = f'{kind} needs the time of each row; add `time "Column"` or `rate 10 Hz` to the data block'
        yield ModelFault(analysis, "no-time", message)


def check_history(root: mfg.ManufacturingModel) -> Iterator[ModelFault]:
    """An expression that reads the time, or looks back in it, is in an analysis that has what that takes."""
    for analysis in root.analyses:
        block = data_block(analysis)
        clock = column_of(block.time.columns[0]) if block and block.time else None
        for operation, needs_history in timed_operations(analysis, variables_read(analysis)):
            name = operation.operator
            if name == "time" and not (block and block.time):
                yield ModelFault(operation, "needs-log", '`time` needs a data block with `time "Column"`')
            elif needs_history and not statement_of(analysis).has_history:
                message = f"`{name}` can stand here only for `predict`, and {analysis.eClass.name.lower()} uses it too"
                yield ModelFault(operation, "needs-log", message)
            elif needs_history and column_of_times(operation) not in (None, clock):
                message = f'in a formula, `{name}` reads only the data block\'s `time "Column"`; name this column there'
                yield ModelFault(operation, "needs-log", message)
            elif needs_history and not has_times(analysis):
                yield ModelFault(operation, "needs-log", f'`{name}` needs a data block with `time "Column"`')


def statement_of(analysis: mfg.Analysis) -> Statement[Any]:
    """The description of its kind."""
    return analysis_of(analysis).statement


def variables_read(analysis: mfg.Analysis) -> Sequence[mfg.Variable]:
    """Those of its data set."""
    return statement_of(analysis).reads(analysis)


def variables_expected(analysis: mfg.Analysis) -> list[mfg.Variable]:
    """Those whose columns the data must have."""
    return [*variables_read(analysis), *statement_of(analysis).expects(analysis)]


def check_statements(root: mfg.ManufacturingModel) -> Iterator[ModelFault]:
    """Runs each analysis's own checks."""
    for analysis in root.analyses:
        for check in statement_of(analysis).checks:
            yield from check(analysis)
