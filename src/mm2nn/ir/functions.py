"""The functions that expressions can call, under their PMML names where PMML has them.

A gap in an argument gives a gap, and so does a result that is no finite number (1 / 0, ln(-1)).
The exceptions are `isMissing`, the branch that `if` does not take, and `and` and `or`, which
answer as soon as one argument settles them.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from mm2nn.ir.columns import GAP, Column, Numbers, Texts, gaps

Type: TypeAlias = Literal["number", "truth", "text"]
Result: TypeAlias = Type | Literal["branch"]

COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "equal": operator.eq,
    "notEqual": operator.ne,
    "lessThan": operator.lt,
    "lessOrEqual": operator.le,
    "greaterThan": operator.gt,
    "greaterOrEqual": operator.ge,
}


@dataclass(frozen=True)
class Function:
    apply: Callable[..., Column]
    result: Result = "number"  # "branch": that of the second argument
    takes: str = "n"  # a pattern with a letter for each argument: n a number, t a text, b a truth
    partial: bool = False  # whether it can give a gap for arguments that have none


def partial(operation: Callable[..., Any], takes: str = "n") -> Function:
    def apply(*arguments: Numbers) -> Numbers:
        result = operation(*arguments)
        return np.where(np.isfinite(result), result, np.nan)

    return Function(apply, takes=takes, partial=True)


def _power(base: Numbers, exponent: Numbers) -> Numbers:
    return np.where(np.isnan(base + exponent), np.nan, base**exponent)


def _comparison(compare: Callable[[Any, Any], Any]) -> Function:
    def apply(left: Any, right: Any) -> Numbers:
        if isinstance(left, Texts):
            left, right = _ranked(left, right)
        return np.where(np.isnan(left) | np.isnan(right), np.nan, compare(left, right))

    return Function(apply, "truth", "nn|tt|bb")


def _ranked(left: Texts, right: Texts) -> tuple[Numbers, Numbers]:
    rank = {text: place for place, text in enumerate(sorted({*left.spellings, *right.spellings}))}
    return left.measured(rank.__getitem__), right.measured(rank.__getitem__)


def _is_in(value: Column, *members: Any) -> Numbers:
    """Members are constants."""
    if isinstance(value, Texts):
        return value.measured({member.spellings[0] for member in members}.__contains__)
    return np.where(np.isnan(value), np.nan, np.isin(value, members))


def _any(*truths: Numbers) -> Numbers:
    return np.where(reduce(np.fmax, truths) == 1, 1.0, reduce(np.maximum, truths))


def _all(*truths: Numbers) -> Numbers:
    return np.where(reduce(np.fmin, truths) == 0, 0.0, reduce(np.minimum, truths))


def _if(condition: Numbers, then: Any, otherwise: Any = None) -> Column:
    """With no third argument, a false condition gives a gap."""
    if not isinstance(then, Texts):
        return np.where(
            condition == 1, then, np.nan if otherwise is None else np.where(condition == 0, otherwise, np.nan)
        )
    otherwise = otherwise or Texts(np.asarray(GAP), ())
    shifted = np.where((condition == 0) & (otherwise.codes != GAP), otherwise.codes + len(then.spellings), GAP)
    return Texts(np.where(condition == 1, then.codes, shifted), then.spellings + otherwise.spellings)


def _concat(left: Texts, right: Texts) -> Texts:
    width = len(right.spellings)
    pairs = np.where(gaps(left) | gaps(right), GAP, left.codes * width + right.codes)
    codes, distinct = pd.factorize(pairs.ravel())
    spellings = [
        left.spellings[pair // width] + right.spellings[pair % width] if pair != GAP else "" for pair in distinct
    ]
    return Texts(np.where(pairs == GAP, GAP, codes.reshape(pairs.shape)), tuple(spellings))


def _likeliest(*arguments: Any) -> Texts:
    """Probabilities, then as many constant levels. The first wins a tie."""
    half = len(arguments) // 2
    probabilities = np.stack(np.broadcast_arrays(*arguments[:half]))
    codes = np.where(np.isnan(probabilities).any(axis=0), GAP, probabilities.argmax(axis=0))
    return Texts(codes, tuple(level.spellings[0] for level in arguments[half:]))


FUNCTIONS: dict[str, Function] = {
    "+": Function(np.add, takes="nn"),
    "-": Function(np.subtract, takes="nn"),
    "*": Function(np.multiply, takes="nn"),
    "/": partial(np.divide, "nn"),
    "pow": partial(_power, "nn"),
    "sqrt": partial(np.sqrt),
    "exp": partial(np.exp),
    "ln": partial(np.log),
    "log10": partial(np.log10),
    "sin": partial(np.sin),
    "cos": partial(np.cos),
    "tan": partial(np.tan),
    "abs": Function(np.abs),
    "floor": Function(np.floor),
    "ceil": Function(np.ceil),
    "min": Function(lambda *numbers: reduce(np.minimum, numbers), takes="n+"),
    "max": Function(lambda *numbers: reduce(np.maximum, numbers), takes="n+"),
    **{name: _comparison(compare) for name, compare in COMPARISONS.items()},
    "isIn": Function(_is_in, "truth", "nn+|tt+"),
    "isMissing": Function(lambda value: np.asarray(gaps(value), np.float64), "truth", "."),
    "and": Function(_all, "truth", "b+"),
    "or": Function(_any, "truth", "b+"),
    "not": Function(lambda truth: 1 - truth, "truth", "b"),
    "if": Function(_if, "branch", "b(nn?|tt?|bb?)"),
    "lowercase": Function(lambda texts: texts.spelled(str.lower), "text", "t"),
    "trimBlanks": Function(lambda texts: texts.spelled(str.strip), "text", "t"),
    "concat": Function(lambda *texts: reduce(_concat, texts), "text", "t+"),
    "likeliest": Function(_likeliest, "text", "n+t+"),
}
