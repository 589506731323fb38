"""Compiled expressions with what is known of them, and conversions between their units."""

import math
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from mm2nn.common.units import ANGLE, TURN, Unit, factor, parse_unit, shift, tidy
from mm2nn.ir.expressions import Constant, Expression, call
from mm2nn.ir.functions import Type

Temperature: TypeAlias = Literal["reading", "difference", "unsure"]

# Numbers with which handbook formulas convert units, as in length / feed * 60.
_HANDBOOK = (60, 3600, 100, 1000, 1e6, 1e9, 6e4, 6e7, 3.6e6, 25.4, 9549, 9550, 5252)


class FormulaError(Exception):
    """A fault in the expression at hand. With no message, its cause is reported elsewhere."""

    def __init__(self, check: str = "", message: str = "") -> None:
        self.check, self.message = check, message


@dataclass(frozen=True)
class Value:
    """An expression with its type and unit."""

    expression: Expression
    type: Type = "number"
    unit: Unit | None = None  # None: not known
    label: str = ""  # the unit in the user's spelling
    bare: bool = False  # made of numbers with no unit alone
    composed: bool = False  # the unit is worked out, and not one that the user gave
    by_hand: float = 1.0  # the product of the handbook numbers that it was multiplied by
    temperature: Temperature = "unsure"

    @property
    def constant(self) -> float | None:
        known = self.expression.value if isinstance(self.expression, Constant) else None
        return known if isinstance(known, float) else None


def in_unit(expression: Expression, label: str) -> Value:
    """A number in the unit that the label names."""
    unit = parse_unit(label) if label else None
    temperature: Temperature = "difference" if unit and unit.basis == "difference" else "reading"
    return Value(expression, unit=unit, label=label, temperature=temperature)


def bare_number(number: float) -> Value:
    """A constant with no unit, which may be a conversion factor typed by hand."""
    from_handbook = any(math.isclose(size, number) or math.isclose(size * number, 1) for size in _HANDBOOK)
    return Value(Constant(number), unit=Unit(), bare=True, by_hand=number if from_handbook else 1.0)


def plain(value: Value) -> Value:
    """A ratio such as mm / m as a plain number. A unit that the user gave, such as %, stays."""
    if value.unit is None or value.unit.dimensions or value.unit.scale == 1 or not value.composed:
        return value
    one = Value(value.expression, unit=Unit(), label="1")
    return replace(one, expression=convert_to(value, one))


def convert_to(value: Value, like: Value, *, as_difference: bool = False) -> Expression:
    """The value in the unit of another. With no unit of its own, it takes that one."""
    if value.unit is None or like.unit is None or value.bare or like.bare:
        return value.expression
    scale = factor(value.unit, like.unit)
    if scale is None:
        raise FormulaError("unit-clash", _clash(value, like, value.unit / like.unit))
    by_hand = value.by_hand / like.by_hand
    if math.isclose(by_hand, scale):
        scale = 1.0
    elif scale != 1 and not math.isclose(by_hand, 1):
        raise FormulaError(
            "unit-clash",
            f"{_named(value)} is converted to {_named(like)} for you, and the formula seems to convert by hand too "
            f"(by {max(by_hand, 1 / by_hand):g}); take that number out, or give it a unit, if only [1]",
        )
    zero = (
        0.0 if as_difference or "difference" in (value.temperature, like.temperature) else shift(value.unit, like.unit)
    )
    if zero and "unsure" in (value.temperature, like.temperature):
        raise unsure_temperature(value, like)
    if value.constant is not None and (scale != 1 or zero):
        return Constant(finite(tidy(value.constant * scale + zero)))
    scaled = value.expression if scale == 1 else call("*", value.expression, scale)
    return call("+", scaled, zero) if zero else scaled


def align_units(values: list[Value]) -> tuple[list[Expression], Value]:
    """All in one unit, and the value whose unit that is. Constants give way, as they convert at no cost."""
    values = [plain(value) for value in values]
    like = min(values, key=lambda value: (value.bare, value.unit is None, value.constant is not None))
    return [convert_to(value, like) for value in values], replace(like, by_hand=1.0) if like.bare else like


def finite(number: float) -> float:
    """The number. Raises FormulaError if it overflowed."""
    if not math.isfinite(number):
        raise FormulaError("bad-number", "this number is too large")
    return number


def unsure_temperature(one: Value, other: Value) -> FormulaError:
    """The error for temperatures that might be readings or differences."""
    return FormulaError(
        "unit-clash",
        f"{_named(one)} and {_named(other)} have different zeros, and it is unclear whether a temperature or a "
        "difference is meant; convert the temperature on its own first, as in: parameter kelvin [K] = celsius",
    )


def _named(value: Value) -> str:
    return "a plain number" if value.label in ("", "1") else f"[{value.label}]"


def _clash(value: Value, like: Value, ratio: Unit) -> str:
    message = f"{_named(value)} can't be converted to {_named(like)}"
    if {name for name, _ in ratio.dimensions} == {TURN, ANGLE}:
        return f"{message}; to turn revolutions into an angle, multiply by 360 [deg/rev]"
    if ratio.unknown_words:
        return f'{message}: "{ratio.unknown_words[0]}" is not a unit that mm2nn knows'
    return f"{message}: they measure different things"
