"""Runs a program on one row of plain values, where arrays would cost more than they save.

Each expression becomes a closure, once. `Program.run` defines the meaning, and runs what has no row kernel.
"""

import operator
from collections.abc import Callable
from functools import reduce
from math import nan
from typing import Any, TypeAlias

import numpy as np

from mm2nn.ir.columns import GAP, Column, Texts
from mm2nn.ir.expressions import Call, Constant, Expression, Reference, evaluate, references, type_of
from mm2nn.ir.functions import COMPARISONS, Type
from mm2nn.ir.program import Define, Estimate, Program, Stateful

Value: TypeAlias = float | str | None  # a gap is NaN among numbers and None among texts
Row: TypeAlias = dict[str, Any]
Formula: TypeAlias = Callable[[Row], Any]


def compile_program(program: Program) -> Callable[[Row], Row]:
    """A function that adds the value of every step to a row of fields."""
    types = program.types()
    steps: list[tuple[str | tuple[str, ...], Formula]] = [
        (step.name, _formula(step.expression, types)) if isinstance(step, Define) else (step.gives, _estimates(step))
        for step in program.steps
    ]

    @np.errstate(all="ignore")
    def run(row: Row) -> Row:
        for gives, formula in steps:
            if type(gives) is str:
                row[gives] = formula(row)
            else:
                row.update(zip(gives, formula(row), strict=True))
        return row

    return run


def as_column(values: list[Any], text: bool) -> Column:
    """Plain values as a column."""
    if not text:
        return np.array(values, np.float64)
    places: dict[str, int] = {}
    codes = [GAP if value is None else places.setdefault(value, len(places)) for value in values]
    return Texts(np.array(codes, np.intp), tuple(places))


def _estimates(step: Estimate | Stateful) -> Formula:
    assert isinstance(step, Estimate), "a row on its own has no history"
    estimator, needs = step.estimator, step.needs
    return lambda row: estimator(np.array([[row[name] for name in needs]], np.float64))[0].tolist()


def _formula(expression: Expression, types: dict[str, Type]) -> Formula:
    match expression:
        case Reference(name):
            return operator.itemgetter(name)
        case Constant(value):
            constant = value if isinstance(value, str) else float(value)
            return lambda row: constant
        case Call("not", (Call("isMissing", (inner,)),)):
            tested = _formula(inner, types)
            return lambda row: 0.0 if (x := tested(row)) is None or x != x else 1.0
        case Call("if", (Call("isMissing", (Reference(name),)), first, second)):
            filled, given = _formula(first, types), _formula(second, types)
            return lambda row: filled(row) if (x := row[name]) is None or x != x else given(row)
        case Call(_, arguments):
            parts = [_formula(argument, types) for argument in arguments]
            return (
                _shortcut(expression, parts, types) or _by_kernel(expression, parts) or _by_columns(expression, types)
            )


def _shortcut(call: Call, parts: list[Formula], types: dict[str, Type]) -> Formula | None:
    """Skips the arguments that a row does not need, and prepares the constant ones once."""
    first, last = parts[0], parts[-1]
    match call.function, call.arguments[-1]:
        case name, Constant(bound) if name in COMPARISONS and bound == bound:
            compare = COMPARISONS[name]
            return lambda row: nan if (a := first(row)) is None or a != a else 1.0 if compare(a, bound) else 0.0
        case "if", _:
            gap = None if type_of(call.arguments[1], types) == "text" else nan
            then, otherwise = parts[1], last if len(parts) == 3 else lambda row: gap
            return lambda row: then(row) if (test := first(row)) == 1.0 else otherwise(row) if test == 0.0 else gap
        case "and" | "or", _:
            return _settled_by(float(call.function == "or"), parts)
        case "isIn", _:
            members = {part({}) for part in parts[1:]}
            return lambda row: nan if (x := first(row)) is None or x != x else 1.0 if x in members else 0.0
        case "concat", _:
            return lambda row: None if None in (texts := [part(row) for part in parts]) else "".join(texts)
    return None


def _by_kernel(call: Call, parts: list[Formula]) -> Formula | None:
    kernel, first, last = call.definition.row, parts[0], parts[-1]
    if kernel is None:
        return None
    match call.arguments:
        case (_, Constant(float(constant))):
            return lambda row: kernel(first(row), constant)
        case (_, _):
            return lambda row: kernel(first(row), last(row))
        case _ if call.definition.pairwise:
            return lambda row: reduce(kernel, [part(row) for part in parts])
        case (_,):
            return lambda row: kernel(first(row))
    return lambda row: kernel(*[part(row) for part in parts])


def _settled_by(settling: float, parts: list[Formula]) -> Formula:
    def formula(row: Row) -> float:
        result = 1.0 - settling
        for part in parts:
            if (truth := part(row)) == settling:
                return settling
            if truth != truth:
                result = nan
        return result

    return formula


def _by_columns(expression: Expression, types: dict[str, Type]) -> Formula:
    is_text = {name: types[name] == "text" for name in references(expression)}

    def formula(row: Row) -> Any:
        column = evaluate(expression, {name: as_column([row[name]], text) for name, text in is_text.items()})
        return np.ravel(np.asarray(column.objects(), object))[0] if isinstance(column, Texts) else float(column.item())

    return formula
