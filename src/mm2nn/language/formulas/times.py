"""Functions of time: the parts of a date, comparisons with one, and the functions that look back in a log."""

import re
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime

from mm2nn.data.zones import DAY
from mm2nn.ir.expressions import Constant, Expression, call, join_terms
from mm2nn.ir.functions import COMPARISONS, FUNCTIONS
from mm2nn.language.formulas.arithmetic import ARITHMETIC
from mm2nn.language.formulas.values import FormulaError, Value, convert_to, in_unit

COMPARISON_OF = {FUNCTIONS[name].symbol: name for name in COMPARISONS}
_MIRRORED = str.maketrans("<>", "><")


def is_date(text: str) -> bool:
    """Whether a text begins as a date of ISO 8601 does."""
    return bool(re.match(r"\d{4}-\d\d?-\d", text))


def is_plain_date(text: str) -> bool:
    """Whether a text is a date or a timestamp of ISO 8601, with no zone."""
    try:
        return is_date(text) and not datetime.fromisoformat(text).tzinfo
    except ValueError:
        return False


def compare_with_dates(seconds: Expression, operator: str, texts: list[str], *, is_mirrored: bool = False) -> Value:
    """A date with no time of day stands for that whole day. Only `in` takes several."""
    symbol = "==" if operator == "in" else operator.translate(_MIRRORED) if is_mirrored else operator
    return Value(join_terms("or", [call(COMPARISON_OF[symbol], *_sides(seconds, text)) for text in texts]), "truth")


def _sides(seconds: Expression, text: str) -> tuple[Expression, float]:
    if not is_plain_date(text):
        examples = '"2018-03-01" or "2018-03-01 06:30"'
        raise FormulaError("type-error", f'"{text}" is no date such as {examples}, on the plant\'s clock with no zone')
    bound = datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()
    return (seconds, bound) if ":" in text else (_quotient(seconds, DAY), bound // DAY)


def _quotient(number: Expression, divisor: float) -> Expression:
    return call("floor", call("/", number, divisor))


def _remainder(number: Expression, divisor: float) -> Expression:
    return call("-", number, call("*", _quotient(number, divisor), divisor))


def _month(seconds: Expression) -> Expression:
    """Years are counted from March 1968, which puts each leap day last. That holds from 1901 to 2099."""
    of_four_years = _remainder(call("+", _quotient(seconds, DAY), 671), 1461)
    of_year = call("-", of_four_years, call("*", call("min", _quotient(of_four_years, 365), 3), 365))
    since_march = _quotient(call("+", call("*", of_year, 5), 2), 153)
    return call("+", _remainder(call("+", since_march, 2), 12), 1)


def _seconds(span: Value) -> Expression:
    if span.constant is None or span.bare or span.constant <= 0:
        raise FormulaError("type-error", "the second argument is a length of time, as in delay(flow, 5 min)")
    return convert_to(span, in_unit(Constant(1.0), "s"))


def _looking_back(function: str) -> Callable[[Value, Value], Value]:
    """The call stays as it is until the log's period is known; `pipeline/logs/log.py` turns it into an operator."""
    return lambda value, span: replace(value, expression=call(function, value.expression, _seconds(span)))


def _slope(value: Value, span: Value) -> Value:
    return ARITHMETIC["/"][0](ARITHMETIC["-"][0](value, _looking_back("delay")(value, span)), span)


OF_A_TIME: dict[str, Callable[[Expression], Expression]] = {
    "hour": lambda seconds: _remainder(_quotient(seconds, 3600), 24),
    "weekday": lambda seconds: call("+", _remainder(call("+", _quotient(seconds, DAY), 3), 7), 1),
    "month": _month,
}
OF_HISTORY = {"delay": _looking_back("delay"), "mean": _looking_back("mean"), "slope": _slope}
