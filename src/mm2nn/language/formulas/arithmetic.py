"""Operators and functions over numbers: what each compiles to, and what it does to units."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce

from mm2nn.common.units import Unit
from mm2nn.ir.expressions import Constant, call
from mm2nn.ir.functions import FUNCTIONS, UnitRule
from mm2nn.language.formulas.values import (
    FormulaError,
    Temperature,
    Value,
    align_units,
    bare_number,
    convert_to,
    in_unit,
    plain,
    unsure_temperature,
)

MOST_DIGITS = 15


def _sum(operator: str, left: Value, right: Value | None = None) -> Value:
    if right is None:
        return left if operator == "+" else replace(left, expression=call("*", -1, left.expression))
    if left.unit and right.unit and left.unit.is_temperature and right.unit.is_temperature:
        return _temperature_sum(operator, left, right)
    terms, like = align_units([left, right])
    stays = like.temperature == "difference"
    return replace(like, expression=call(operator, *terms), temperature="difference" if stays else "unsure")


def _temperature_sum(operator: str, left: Value, right: Value) -> Value:
    if left.temperature == "difference" and right.temperature != "difference" and operator == "+":
        left, right = right, left
    zeros = [value.unit.offset for value in (left, right) if value.unit]
    # 20 °C + 5 K is 25 °C, but a variable in kelvin may be a temperature as well as a step.
    is_step = right.temperature == "difference" or (right.constant is not None and (operator == "+" or not zeros[1]))
    if not is_step and zeros[0] != zeros[1] and (operator == "+" or not all(zeros)):
        raise unsure_temperature(left, right)
    meaning: Temperature = "unsure"
    if is_step and (right.constant is None or zeros[0]):
        meaning = left.temperature
    elif not is_step and operator == "-":
        meaning = "difference"
    term = convert_to(right, left, as_difference=is_step)
    return replace(left, expression=call(operator, left.expression, term), temperature=meaning)


def _product(operator: str, left: Value, right: Value) -> Value:
    expression = call(operator, left.expression, right.expression)
    if left.unit is None or right.unit is None:
        return Value(expression)
    by_hand = left.by_hand * right.by_hand if operator == "*" else left.by_hand / right.by_hand
    by_hand = by_hand if 1e-100 < by_hand < 1e100 else 1.0
    if right.bare or (left.bare and operator == "*"):
        kept = left if right.bare else right
        meaning: Temperature = "difference" if kept.temperature == "difference" else "unsure"
        return replace(kept, expression=expression, by_hand=by_hand, temperature=meaning)
    unit = left.unit * right.unit if operator == "*" else left.unit / right.unit
    label = f"{left.label or 1} {operator} {_grouped(right.label)}"
    return Value(expression, unit=unit, label=label, composed=True, by_hand=by_hand, temperature="difference")


def _grouped(label: str) -> str:
    return label if label.isalpha() else f"({label})"


def _power(function: str, base: Value, exponent: Value) -> Value:
    base, exponent = plain(base), plain(exponent)
    expression = call(function, base.expression, exponent.expression)
    if base.bare and exponent.bare:
        return Value(expression, unit=Unit(), bare=True)
    if base.unit is None or exponent.constant is None or base.by_hand != 1:
        return Value(expression)
    label = f"{_grouped(base.label)}^{exponent.constant:g}"
    return Value(expression, unit=base.unit**exponent.constant, label=label, composed=True)


def _quotient(operator: str, left: Value, right: Value) -> Value:
    """Constants are worked out, so that x ^ (1/3) has a known unit."""
    quotient = _product(operator, left, right)
    if quotient.bare and left.constant is not None and right.constant and math.isfinite(left.constant / right.constant):
        return replace(quotient, expression=Constant(left.constant / right.constant))
    return quotient


def _root(function: str, value: Value) -> Value:
    return replace(_power("pow", value, bare_number(0.5)), expression=call(function, plain(value).expression))


def _of_any_unit(function: str, value: Value) -> Value:
    """Engineers take the logarithm of a force, so any unit goes in, and no known one comes out."""
    result = call(function, plain(value).expression)
    return Value(result, unit=Unit(), bare=True) if value.bare else Value(result)


def _of_angle(function: str, angle: Value) -> Value:
    radians = convert_to(angle, in_unit(angle.expression, "rad"))
    return Value(call(function, radians), unit=Unit(), label="1", bare=angle.bare)


def _in_one_unit(function: str, *values: Value) -> Value:
    terms, like = align_units(list(values))
    return replace(like, expression=call(function, *terms))


def _hypot(*values: Value) -> Value:
    terms, like = align_units(list(values))
    squares = reduce(partial(call, "+"), [call("pow", term, 2) for term in terms])
    return replace(like, expression=call("sqrt", squares))


def _round(value: Value, digits: Value | None = None) -> Value:
    value, places = plain(value), digits.constant if digits else 0.0
    if places is None or not places.is_integer() or abs(places) > MOST_DIGITS:
        raise FormulaError(
            "type-error", f"the second argument of round is a whole number of decimals, up to {MOST_DIGITS}"
        )
    if not places:
        return replace(value, expression=call("floor", call("+", value.expression, 0.5)))
    whole = call("floor", call("+", call("*", value.expression, 10**places), 0.5))
    return replace(value, expression=call("/", whole, 10**places))


_UNIT_RULES: dict[UnitRule, Callable[..., Value]] = {
    "sum": _sum,
    "product": _product,
    "quotient": _quotient,
    "power": _power,
    "root": _root,
    "angle": _of_angle,
    "same": _in_one_unit,
    "unknown": _of_any_unit,
}

# What compiles each, and its least and most arguments. `hypot` and `round` are short for other functions.
ARITHMETIC: dict[str, tuple[Callable[..., Value], int, float]] = {
    function.symbol or name: (
        partial(_UNIT_RULES[function.units], name),
        1 if function.units == "sum" else len(function.takes),  # + and - are signs too
        math.inf if function.pairwise else len(function.takes),
    )
    for name, function in FUNCTIONS.items()
    if function.units
} | {"hypot": (_hypot, 2, 10), "round": (_round, 1, 2)}
