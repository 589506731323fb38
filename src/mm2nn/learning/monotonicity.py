"""Which way a formula moves when one of its variables rises, read from the formula alone.

A slope is 1 if the value never falls, -1 if it never rises, 0 if it stays, and NaN if it may move either way.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from functools import reduce
from math import floor, log10, nan

import numpy as np
import pandas as pd

from mm2nn.ir.columns import Column, from_table
from mm2nn.ir.expressions import Call, Constant, Expression, Reference, call, evaluate
from mm2nn.ir.program import Define, Program

BELOW_THE_DATA = 3  # powers of ten
_RISING = ("+", "min", "max", "exp", "floor", "ceil", "and", "or")
_SIGNED = ("*", "/", "pow", "ln", "log10", "sqrt", "abs")  # their slopes depend on the signs of their arguments


def joint_slope(slopes: Iterable[float]) -> float:
    """Of a sum."""
    return reduce(lambda one, other: one if other in (0, one) else nan if one else other, slopes, 0.0)


def times(slope: float, sign: float) -> float:
    """What stays does so whatever its factor."""
    return slope * sign if slope else 0.0


def slope_of(expression: Expression, slope: Callable[[str], float]) -> float:
    """From the slope of each variable. It holds for all values, so a factor's sign must show in the expression."""
    if not isinstance(expression, Call):
        return slope(expression.name) if isinstance(expression, Reference) else 0.0
    slopes = [slope_of(one, slope) for one in expression.arguments]
    if not any(slopes):
        return 0.0
    first, last = slopes[0], slopes[-1]
    match expression.function, expression.arguments:
        case function, _ if function in _RISING:
            return joint_slope(slopes)
        case "-" | "greaterThan" | "greaterOrEqual", _:
            return joint_slope([first, -last])
        case "lessThan" | "lessOrEqual", _:
            return joint_slope([-first, last])
        case "not", _:
            return -first
        case "isMissing", _:
            return 0 * first
        case "*", (left, right):
            return joint_slope([times(first, _sign(right)), times(last, _sign(left))])
        case "/", (left, right):
            return joint_slope([times(first, _sign(right)), times(-last, _sign(left) * abs(_sign(right, zero=False)))])
        case "abs", (inner,):
            return first * _sign(inner)
        case "sqrt" | "ln" | "log10" as function, (inner,) if _sign(inner, zero=function == "sqrt") > 0:
            return first
        case "pow", (base, Constant(float(power))) if _sign(base, zero=power > 0) > 0 or (power > 0 and power % 2 == 1):
            return first * float(np.sign(power))
        case "pow", (Constant(float(base)), _) if base > 0:
            return last * float(np.sign(base - 1))
        case "if", (_, Constant(float(then)), Constant(float(otherwise))):
            return first * float(np.sign(then - otherwise))
        case "if", _ if not first:
            return joint_slope(slopes)
    return nan


def _sign(expression: Expression, *, zero: bool = True) -> float:
    match expression:
        case Constant(float(value)) if value or zero:
            return -1.0 if value < 0 else 1.0
        case Call("max", (_, Constant(float(end)))) if end > 0 or (zero and end == 0):
            return 1.0
        case Call("min", (_, Constant(float(end)))) if end < 0 or (zero and end == 0):
            return -1.0
    return nan


def with_signs_held(program: Program, names: Collection[str], table: pd.DataFrame) -> Program:
    """In the formulas of these variables, a factor or a divisor that has one sign in all rows is held to that sign.

    Their values in those rows stay. Elsewhere, length / feed would turn round where either passes through zero.
    """
    needed = program.reduced_to(names)
    columns: Mapping[str, Column] = needed.run(from_table(table[[one.name for one in needed.fields]]), len(table))

    def held(argument: Expression) -> Expression:
        if isinstance(argument, Constant):
            return argument
        with np.errstate(all="ignore"):
            values = np.atleast_1d(np.asarray(evaluate(argument, columns)))
        if not len(values := values[np.isfinite(values)]) or values.min() < 0 < values.max():
            return argument
        least = float(np.abs(values).min())
        end = 10.0 ** (floor(log10(least)) - BELOW_THE_DATA) if least else 0.0
        return call("max", argument, end) if values.min() >= 0 else call("min", argument, -end)

    def guarded(expression: Expression) -> Expression:
        if not isinstance(expression, Call):
            return expression
        function, arguments = expression.function, tuple(map(guarded, expression.arguments))
        is_scaled = function in ("*", "/") and isinstance(arguments[1], Constant)
        is_scaled |= function == "*" and isinstance(arguments[0], Constant)
        return Call(function, tuple(map(held, arguments)) if function in _SIGNED and not is_scaled else arguments)

    steps = (
        Define(one.name, guarded(one.expression)) if isinstance(one, Define) and one.name in names else one
        for one in program.steps
    )
    return replace(program, steps=tuple(steps))
