"""What an analysis asks of the data."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pyecore.ecore import EObject

from mm2nn.core.expressions import Expression
from mm2nn.core.program import Define, Field, Program
from mm2nn.data import Query
from mm2nn.language.formulas.compiler import Compiled
from mm2nn.language.model import (
    MFG,
    ColumnKey,
    candidate_inputs,
    column_of,
    declared_variables,
    derivations,
    kind_of,
    reachable,
    readers,
    uses,
)

READING_SETTINGS = ("decimal", "separator", "dates", "censored")


@dataclass(frozen=True)
class Files:
    """A data block, and the path that is read for it."""

    block: EObject
    path: str

    @property
    def reading(self) -> dict[str, str]:
        return {name: value for name in READING_SETTINGS if (value := self.block.eGet(name)) is not None}

    @property
    def keys(self) -> list[EObject]:
        return [*self.block.groupBy, *([self.block.orderBy] if self.block.orderBy else [])]


def beside(model: Path, block: EObject) -> Files:
    """A path typed on Windows works elsewhere too."""
    return Files(block, str(model.parent / block.path.replace("\\", "/")))


def sources(root: EObject, variables: Iterable[EObject], expressions: Iterable[EObject]) -> set[EObject | ColumnKey]:
    """The variables, and all that they and the expressions need."""
    reader_of = readers(root)
    starts = [*variables, *(used for expression in expressions for used in uses(expression, reader_of))]
    return reachable(starts, derivations(root).get)


def needs(analysis: EObject, files: Files) -> set[EObject | ColumnKey]:
    """A key that is a heading reaches the reader as such, so it needs no field of its own."""
    root = analysis.eRoot()
    keys = [key for key in files.keys if heading(key) is None or heading(key) in readers(root)]
    expressions = [*files.block.conditions, *analysis.conditions, *keys]
    return sources(root, [analysis.metric, *candidate_inputs(analysis)], expressions)


def heading(key: EObject) -> str | None:
    return column if isinstance(key, MFG.ColumnReference) and isinstance(column := column_of(key), str) else None


def fields(root: EObject, wanted: set[EObject | ColumnKey], files: Files, compiled: Compiled) -> tuple[Field, ...]:
    def located(name: str, column: ColumnKey) -> tuple[str, int | None]:
        return (name, column) if isinstance(column, int) else (column, None)

    found, markers = [], tuple(files.block.missing)
    for variable in declared_variables(root):
        if variable in wanted and not variable.formula:
            column, position = located(variable.name, column_of(variable))
            missing = tuple(dict.fromkeys((*markers, *variable.missing)))
            found.append(Field(variable.name, column, kind_of(variable), variable.unit, missing, position))
    for key, name in compiled.names.items():
        if key in wanted:
            column, position = located(name, key)
            found.append(Field(name, column, compiled.kinds.get(key, "category"), "", markers, position))
    return tuple(found)


def query(analysis: EObject, files: Files, compiled: Compiled) -> Query | None:
    """None if an expression that it needs has a fault."""
    block, wanted, trees = files.block, needs(analysis, files), compiled.trees
    derived = [variable for variable in compiled.derived if variable in wanted]
    conditions = [*block.conditions, *analysis.conditions]
    if any(node not in trees for node in (*(variable.formula for variable in derived), *conditions, *files.keys)):
        return None

    def key(node: EObject) -> str | Expression:
        return heading(node) or trees[node]

    steps = tuple(Define(variable.name, trees[variable.formula]) for variable in derived)
    return Query(
        path=files.path,
        variables=Program(fields(analysis.eRoot(), wanted, files, compiled), steps),
        where=tuple(trees[condition] for condition in conditions),
        group_by=tuple(map(key, block.groupBy)),
        group_by_file=block.groupByFile,
        order_by=key(block.orderBy) if block.orderBy else None,
        reading=files.reading,
    )
