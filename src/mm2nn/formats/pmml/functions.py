"""Functions that only other tools' documents need. Readers call them; no export has to print them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from statistics import NormalDist
from typing import Any

import numpy as np

from mm2nn.ir import expressions
from mm2nn.ir.columns import GAP, Column, Numbers, Texts, gaps
from mm2nn.ir.functions import FUNCTIONS, Function, partial_function

normal_cdf = np.vectorize(lambda z: 0.5 * math.erfc(-z / math.sqrt(2)), otypes=[float])
_normal_idf = np.vectorize(lambda p: NormalDist().inv_cdf(p) if 0 < p < 1 else math.nan, otypes=[float])


def logistic(values: Numbers) -> Numbers:
    """The sigmoid function."""
    shares: Numbers = 1 / (1 + np.exp(-values))
    return shares


def text_to_number(text: str) -> float:
    """NaN where the text is no number. Python alone would also take 1_0, and the digits of other scripts."""
    try:
        return float(text) if text.isascii() and "_" not in text else math.nan
    except ValueError:
        return math.nan


def _stack(numbers: tuple[Numbers, ...]) -> Numbers:
    return np.stack(np.broadcast_arrays(*numbers))


def _over_present(summary: Callable[..., Any]) -> Function:
    """A summary of the arguments that are not gaps."""

    def apply(*numbers: Numbers) -> Numbers:
        stack = _stack(numbers)
        none = np.isnan(stack).all(axis=0)
        return np.where(none, np.nan, summary(np.where(none, 0, stack), axis=0))

    return Function(apply, takes="n+")


def _weighted_median(*arguments: Numbers) -> Numbers:
    """Values, then as many constant weights: the least value that has half of the weight at or below it."""
    half = len(arguments) // 2
    values = _stack(arguments[:half])
    order = values.argsort(axis=0)
    values = np.take_along_axis(values, order, axis=0)
    below = np.where(np.isnan(values), 0, np.array(arguments[half:])[order]).cumsum(axis=0)
    return np.asarray(np.take_along_axis(values, (below >= below[-1] / 2).argmax(axis=0, keepdims=True), axis=0)[0])


def _first_present(*columns: Any) -> Column:
    def either(first: Any, second: Any) -> Column:
        return FUNCTIONS["if"].vector(np.asarray(gaps(first), np.float64), second, first)

    present: Column = reduce(either, columns)
    return present


def _first_reason(*arguments: Any) -> Texts:
    """Truths, then a constant text for each, and one more for where none holds."""
    count = len(arguments) // 2
    codes = np.asarray(count)
    for place in reversed(range(count)):
        if (holds := arguments[place] == 1).any():
            codes = np.where(holds, place, codes)
    return Texts(codes, tuple(text.spellings[0] for text in arguments[count:]))


def _place(value: Column, *members: Any) -> Numbers:
    """Where the value stands among constants; -1 if it is not there."""
    if isinstance(value, Texts):
        places = {member.spellings[0]: place for place, member in enumerate(members)}
        return value.measured(lambda text: places.get(text, -1))
    found = np.where(np.isnan(value), np.nan, -1)
    for place, member in enumerate(members):
        found = np.where(value == member, place, found)
    return found


def _pick(place: Numbers, *members: Any) -> Column:
    """The constant at a place, from 0."""
    codes = np.where((place >= 0) & (place < len(members)), place, GAP).astype(np.intp)
    if isinstance(members[0], Texts):
        return Texts(codes, tuple(member.spellings[0] for member in members))
    return np.array([*members, np.nan])[codes]


def _interpolate(value: Numbers, *points: Numbers) -> Numbers:
    """Along a broken line, given as rising x and then y, whose end pieces go on for ever."""
    xs, ys = np.array(points).reshape(2, -1)
    piece = np.clip(np.searchsorted(xs, value) - 1, 0, len(xs) - 2) if len(xs) > 2 else 0
    result: Numbers = ys[piece] + (value - xs[piece]) / (xs[piece + 1] - xs[piece]) * (ys[piece + 1] - ys[piece])
    return result


def _to_text(spell: Callable[[float], str]) -> Function:
    def apply(numbers: Numbers) -> Texts:
        distinct, codes = np.unique(numbers, return_inverse=True)
        spellings = tuple(spell(each) if math.isfinite(each) else "" for each in distinct.tolist())
        return Texts(np.where(np.isfinite(numbers), codes.reshape(numbers.shape), GAP), spellings)

    return Function(apply, "text")


def _substring(texts: Texts, start: Numbers, length: Numbers) -> Texts:
    first = max(int(start) - 1, 0)
    return texts.spelled(lambda text: text[first : first + max(int(length), 0)])


def _matches(texts: Texts, pattern: Texts) -> Numbers:
    """Arrow's patterns take linear time, whatever a document holds."""
    import pyarrow as pa
    import pyarrow.compute as pc

    found = pc.match_substring_regex(pa.array(texts.spellings, pa.string()), pattern.spellings[0])
    return np.array([*found.to_pylist(), np.nan], np.float64)[texts.codes]


def _replace(texts: Texts, pattern: Texts, replacement: Texts) -> Texts:
    import pyarrow as pa
    import pyarrow.compute as pc

    spellings = pa.array(texts.spellings, pa.string())
    changed = pc.replace_substring_regex(spellings, pattern.spellings[0], replacement.spellings[0])
    return Texts(texts.codes, tuple(changed.to_pylist()))


def _normal_pdf(value: Numbers, mean: Any = 0.0, deviation: Any = 1.0) -> Any:
    return np.exp(-0.5 * ((value - mean) / deviation) ** 2) / (deviation * math.sqrt(2 * math.pi))


_TRUTHS = {"true": 1.0, "1": 1.0, "1.0": 1.0, "false": 0.0, "0": 0.0, "0.0": 0.0}

# Under their PMML names.
BUILT_IN: dict[str, Function] = {
    "sum": _over_present(np.nansum),
    "avg": _over_present(np.nanmean),
    "product": _over_present(np.nanprod),
    "median": _over_present(np.nanmedian),
    "modulo": partial_function(np.mod, "nn"),
    "round": Function(lambda number: np.floor(number + 0.5)),
    "rint": Function(np.rint),
    "threshold": Function(FUNCTIONS["greaterThan"].vector, takes="nn"),
    "expm1": partial_function(np.expm1),
    "ln1p": partial_function(np.log1p),
    "hypot": partial_function(np.hypot, "nn"),
    "asin": partial_function(np.arcsin),
    "acos": partial_function(np.arccos),
    "atan": Function(np.arctan),
    "atan2": Function(np.arctan2, takes="nn"),
    "sinh": partial_function(np.sinh),
    "cosh": partial_function(np.cosh),
    "tanh": Function(np.tanh),
    "erf": Function(np.vectorize(math.erf, otypes=[float])),
    "stdNormalCDF": Function(normal_cdf),
    "stdNormalPDF": Function(_normal_pdf),
    "stdNormalIDF": partial_function(_normal_idf),
    "normalCDF": partial_function(lambda value, mean, deviation: normal_cdf((value - mean) / deviation), "nnn"),
    "normalPDF": partial_function(_normal_pdf, "nnn"),
    "normalIDF": partial_function(lambda share, mean, deviation: mean + deviation * _normal_idf(share), "nnn"),
    "uppercase": Function(lambda texts: texts.spelled(str.upper), "text", "t"),
    "stringLength": Function(lambda texts: texts.measured(len), takes="t"),
    "substring": Function(_substring, "text", "tnn"),
    "matches": Function(_matches, "truth", "tt"),
    "replace": Function(_replace, "text", "ttt"),
}

# What the rest of PMML's markup compiles to.
PLUMBING: dict[str, Function] = {
    "least": _over_present(np.nanmin),
    "greatest": _over_present(np.nanmax),
    "weightedMedian": Function(_weighted_median, takes="(nn)+"),
    "firstPresent": Function(_first_present, "branch", "nn+|tt+|bb+"),
    "firstReason": Function(_first_reason, "text", "b*t+"),
    "place": Function(_place, takes="n+|t+"),
    "pick": Function(_pick, "branch", "n(n+|t+)"),
    "interpolate": Function(_interpolate, takes="n{5,}"),
    "logistic": Function(logistic),
    "single": Function(lambda number: np.asarray(number, np.float32).astype(np.float64)),
    "truncate": Function(np.trunc),
    "isInfinite": Function(lambda number: np.asarray(np.isinf(number), np.float64), "truth"),
    "truthToNumber": Function(lambda truth: truth, takes="b"),
    "numberToTruth": Function(lambda number: np.abs(np.sign(number)), "truth"),
    "textToNumber": Function(lambda texts: texts.measured(text_to_number), takes="t"),
    "textToTruth": Function(lambda texts: texts.measured(lambda t: _TRUTHS.get(t.lower(), np.nan)), "truth", "t"),
    "integerToText": _to_text(lambda number: str(int(number))),
    "numberToText": _to_text(repr),
}

OPERATORS = BUILT_IN | PLUMBING | FUNCTIONS


@dataclass(frozen=True, slots=True)
class PmmlCall(expressions.Call):
    """A call to one of this module's functions, which every evaluator can run and no export can print."""

    @property
    def definition(self) -> Function:
        return OPERATORS[self.function]


def call(function: str, *arguments: expressions.Expression | float | str) -> expressions.Call:
    """As `ir.expressions.call`, with PMML's functions too."""
    made = expressions.call(function, *arguments)
    return made if function in FUNCTIONS else PmmlCall(function, made.arguments)
