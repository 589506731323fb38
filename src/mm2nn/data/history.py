"""Queries whose expressions look back in time. The reader gives their rows, and a soft sensor works out the rest."""

from collections.abc import Iterable
from dataclasses import replace

from mm2nn.data.dataset import Query
from mm2nn.ir.expressions import Call, Expression, Reference
from mm2nn.ir.program import Define, Program

LOOKING_BACK = ("delay", "mean")  # each takes a value and some seconds


def without_history(query: Query) -> Query:
    """What the reader can give of a soft sensor's query: every row, and the variables that need no row before."""
    timed = depending_on_history(query.variables)
    steps = tuple(step for step in query.variables.steps if step.gives[0] not in timed)
    plain = replace(query, variables=Program(query.variables.fields, steps), where=(), phase=None, batch_seconds=None)
    return replace(plain, group_by=(), group_by_file=False, order_by=None, batch=batch_column(query) or None)


def depending_on_history(variables: Program, sources: Iterable[str] = ()) -> set[str]:
    """The variables that look back or read one of the sources, themselves or through others."""
    found = set(sources)
    for step in variables.steps:
        if found.intersection(step.needs) or not isinstance(step, Define) or _looks_back(step.expression):
            found.update(step.gives)
    return found


def _looks_back(expression: Expression) -> bool:
    return isinstance(expression, Call) and (
        expression.function in LOOKING_BACK or any(map(_looks_back, expression.arguments))
    )


def batch_column(query: Query) -> str:
    """The heading of the column that tells the batch, if a plain column does."""
    columns: dict[object, str] = {Reference(field.name): field.column for field in query.variables.fields}
    return query.batch if isinstance(query.batch, str) else columns.get(query.batch, "")
