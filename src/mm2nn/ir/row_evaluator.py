"""Runs a program on one row of plain values, where arrays would cost more than they save.

Each expression becomes a closure, once. `Program.run` defines the meaning, and takes the functions not known here.
"""

import operator
from collections.abc import Callable
from math import isfinite, nan
from typing import Any, TypeAlias

import numpy as np

from mm2nn.ir.columns import GAP, Column, Texts
from mm2nn.ir.expressions import Call, Constant, Expression, Reference, evaluate, references, type_of
from mm2nn.ir.functions import COMPARISONS, Type
from mm2nn.ir.program import Define, Program

Value: TypeAlias = float | str | None  # a gap is NaN among numbers and None among texts
Row: TypeAlias = dict[str, Any]
Formula: TypeAlias = Callable[[Row], Any]

_ARITHMETIC: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda a, b: quotient if b and isfinite(quotient := a / b) else nan,
    "min": lambda a, b: a if a <= b or a != a else b,
    "max": lambda a, b: a if a >= b or a != a else b,
}
_PARTIAL: dict[str, Callable[[float], Any]] = {
    **{"sqrt": np.sqrt, "exp": np.exp, "ln": np.log, "log10": np.log10},
    **{"sin": np.sin, "cos": np.cos, "tan": np.tan},
}
_SPELLING: dict[str, Callable[[str], str]] = {"lowercase": str.lower, "trimBlanks": str.strip}


def compiled(program: Program) -> Callable[[Row], Row]:
    """A function that adds the value of every step to a row of fields."""
    types: dict[str, Type] = {field.name: "number" if field.kind == "number" else "text" for field in program.fields}
    steps: list[tuple[str | tuple[str, ...], Formula]] = []
    for step in program.steps:
        if isinstance(step, Define):
            steps.append((step.name, _formula(step.expression, types)))
            types[step.name] = type_of(step.expression, types)
        else:
            steps.append((step.gives, _estimates(step.estimator, step.needs)))
            types.update(dict.fromkeys(step.gives, "number"))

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
    if not text:
        return np.array(values, np.float64)
    places: dict[str, int] = {}
    codes = [GAP if value is None else places.setdefault(value, len(places)) for value in values]
    return Texts(np.array(codes, np.intp), tuple(places))


def _estimates(estimator: Callable[[Any], Any], needs: tuple[str, ...]) -> Formula:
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
        case Call(name, arguments):
            known = _known(name, arguments, [_formula(argument, types) for argument in arguments], types)
            return known or _by_columns(expression, types)


def _known(
    name: str, arguments: tuple[Expression, ...], parts: list[Formula], types: dict[str, Type]
) -> Formula | None:
    if not parts:
        return None
    first, last = parts[0], parts[-1]
    bound = arguments[-1].value if isinstance(arguments[-1], Constant) else nan
    if name in _ARITHMETIC and len(parts) == 2:
        operation = _ARITHMETIC[name]
        if isinstance(bound, float) and bound == bound:
            return lambda row: operation(first(row), bound)
        return lambda row: operation(first(row), last(row))
    if name in COMPARISONS:
        compare = COMPARISONS[name]
        if bound == bound:
            return lambda row: nan if (a := first(row)) is None or a != a else 1.0 if compare(a, bound) else 0.0
        return lambda row: nan if _gap(a := first(row)) or _gap(b := last(row)) else float(compare(a, b))
    if name in _PARTIAL:
        function = _PARTIAL[name]
        return lambda row: x if isfinite(x := float(function(first(row)))) else nan
    if name in _SPELLING:
        change = _SPELLING[name]
        return lambda row: None if (text := first(row)) is None else change(text)
    match name:
        case "if":
            gap = None if type_of(arguments[1], types) == "text" else nan
            then, otherwise = parts[1], last if len(parts) == 3 else lambda row: gap
            return lambda row: then(row) if (test := first(row)) == 1.0 else otherwise(row) if test == 0.0 else gap
        case "and" | "or":
            return _settled_by(float(name == "or"), parts)
        case "not":
            return lambda row: 1.0 - first(row)
        case "abs":
            return lambda row: abs(first(row))
        case "isMissing":
            return lambda row: 1.0 if (x := first(row)) is None or x != x else 0.0
        case "isIn":
            members = {part({}) for part in parts[1:]}
            return lambda row: nan if (x := first(row)) is None or x != x else 1.0 if x in members else 0.0
        case "concat":
            return lambda row: None if None in (texts := [part(row) for part in parts]) else "".join(texts)
        case "likeliest":
            shares, levels = parts[: len(parts) // 2], [part({}) for part in parts[len(parts) // 2 :]]
            return lambda row: None if any(map(_gap, p := [each(row) for each in shares])) else levels[p.index(max(p))]
    return None


def _gap(value: Value) -> bool:
    return value is None or value != value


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
