"""The one table of the functions that expressions can call: their types, units, kernels and spellings in each export.

A gap in an argument gives a gap, and so does a result that is no finite number (1 / 0, ln(-1)).
The exceptions are `isMissing`, the branch that `if` does not take, and `and` and `or`, which
answer as soon as one argument settles them.

A new function of numbers needs a record in `FUNCTIONS` and nothing else. Logic and texts are different: each target
has rules of its own for their gaps, in `formats/pfa/dialect.py` and in the generators' `lowering.py`.
"""

import math
import operator
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from math import isfinite, nan
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from mm2nn.ir.columns import GAP, Column, Numbers, Texts, gaps

Type: TypeAlias = Literal["number", "truth", "text"]
UnitRule: TypeAlias = Literal["sum", "product", "quotient", "power", "root", "angle", "same", "unknown"]
Target: TypeAlias = Literal["pmml", "pfa", "onnx", "c", "python", "st", "xlsx", "js"]
Template: TypeAlias = str | tuple[Any, ...]  # see `expand`
T = TypeVar("T")

X, Y = 0, 1  # the arguments, in a template
PFA_GAP: Any = {"u.gap": []}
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
    """All that is known of one function. A spelling that is left out is the usual one; see `spellings`."""

    vector: Callable[..., Column]  # the kernel for whole columns, which defines the meaning
    result: Type | Literal["branch"] = "number"  # "branch": that of the second argument
    takes: str = "n"  # a pattern with a letter for each argument: n a number, t a text, b a truth
    variables: Callable[[int], int] = int  # of so many arguments, how many come before a list of constants
    partial: bool = False  # whether it can give a gap for arguments that have none
    row: Callable[..., Any] | None = None  # the kernel for plain values, which is only quicker
    units: UnitRule | None = None  # in the language's arithmetic; `language/formulas/arithmetic.py` has the rules
    symbol: str = ""  # in the language, if that is not its name
    domain: Mapping[str, float] = field(default_factory=dict)  # tests of the last argument, where there is no NaN
    portable: Template = ""  # in other functions, instead of the spellings from `onnx` to `xlsx`
    pmml: Template = ""
    pfa: Any = None  # the name of a PFA function that does just this, or a body in x and y
    onnx: Template = ""
    c: str = ""  # these four are a function's name, an operator between spaces, or a format with {0}, {1}…
    python: str = ""
    st: str = ""
    xlsx: str = ""
    js: str = ""  # a function; evaluator.js has the helpers

    @property
    def pairwise(self) -> bool:
        """Whether it takes any number of arguments, and can be worked out two at a time."""
        return self.takes in ("n+", "b+", "t+")


def spellings(target: Target) -> dict[str, Any]:
    """Each function's spelling in a target. The usual one is its name, in the case or module that the target likes."""
    usual: dict[Target, Callable[[str], Any]] = {
        "pfa": lambda name: pfa_finite({f"m.{name}": ["x"]}),
        "onnx": str.title,
        "python": "math.{}".format,
        "st": str.upper,
        "xlsx": str.upper,
        "js": "Math.{}".format,
    }
    return {name: getattr(each, target) or usual.get(target, str)(name) for name, each in FUNCTIONS.items()}


def expand(template: Template, arguments: Sequence[T], apply: Callable[..., T], constant: Callable[[Any], T]) -> T:
    """Builds a template: an operator's name, or a tuple of one and its operands (X, Y, floats, texts and tuples)."""
    if isinstance(template, str):
        return apply(template, *arguments)

    def operand(part: Any) -> T:
        if isinstance(part, tuple):
            return expand(part, arguments, apply, constant)
        return arguments[part] if isinstance(part, int) else constant(part)

    return apply(template[0], *map(operand, template[1:]))


def pfa_if(condition: Any, then: Any, otherwise: Any) -> Any:
    """PFA's choice between two values."""
    return {"if": condition, "then": then, "else": otherwise}


def pfa_finite(value: Any) -> Any:
    """In PFA, the value if it is finite, or else a gap."""
    return {"impute.defaultOnNonNum": [value, PFA_GAP]}


def pfa_of_both(value: Any) -> Any:
    """In PFA, the value unless x or y is a gap."""
    return pfa_if({"||": [{"impute.isnan": ["x"]}, {"impute.isnan": ["y"]}]}, PFA_GAP, value)


def partial_function(kernel: Callable[..., Any], takes: str = "n", **facts: Any) -> Function:
    """The record of a numpy function that has no finite result for some arguments."""

    def vector(*arguments: Numbers) -> Numbers:
        result = np.asarray(kernel(*arguments))
        return result if (finite := np.isfinite(result)).all() else np.where(finite, result, np.nan)

    if takes == "n":
        facts["row"] = lambda x: y if isfinite(y := float(kernel(x))) else nan
    return Function(vector, takes=takes, partial=True, **facts)


def is_gap(value: float | str | None) -> bool:
    """Among plain values, a gap is NaN in a number and None in a text."""
    return value is None or value != value


def _infix(sign: str, plc_sign: str = "") -> dict[str, Any]:
    return {"c": f" {sign} ", "python": f" {sign} ", "st": f" {plc_sign or sign} ", "xlsx": f" {plc_sign or sign} "}


def _arithmetic(sign: str, kernel: Callable[..., Any], units: UnitRule, onnx: str) -> Function:
    js = f"(a, b) => a {sign} b"
    return Function(kernel, takes="nn", row=kernel, units=units, pfa=sign, onnx=onnx, js=js, **_infix(sign))


def _extreme(name: str, kernel: Callable[..., Any], row: Callable[[float, float], float]) -> Function:
    facts: dict[str, Any] = {"pfa": pfa_of_both({name: ["x", "y"]}), "c": f"f{name}", "python": name}
    return Function(lambda *numbers: reduce(kernel, numbers), takes="n+", row=row, units="same", **facts)


def _rounding(name: str, kernel: Callable[..., Any], overshoots: str, back: float, **facts: Any) -> Function:
    """JPMML's give integers of 32 bits, and titus2's integers that grow without bound."""
    nearest = ("rint", X)
    facts["pmml"] = ("if", (overshoots, nearest, X), ("+", nearest, back), nearest)
    facts["pfa"] = {"*": [{f"m.{name}": ["x"]}, 1.0]}
    return Function(kernel, row=lambda x: float(kernel(x)), units="same", **facts)


def _power(base: Numbers, exponent: Numbers) -> Numbers:
    return np.where(np.isnan(base + exponent), np.nan, base**exponent)


def _comparison(name: str, sign: str, onnx: Template, plc_sign: str = "") -> Function:
    compare = COMPARISONS[name]

    def vector(left: Any, right: Any) -> Numbers:
        if isinstance(left, Texts):
            left, right = _ranks(left, right)
        return np.where(np.isnan(left) | np.isnan(right), np.nan, compare(left, right))

    return Function(
        vector,
        "truth",
        "nn|tt|bb",
        row=lambda a, b: nan if is_gap(a) or is_gap(b) else float(compare(a, b)),
        symbol=sign,
        pfa=pfa_of_both(pfa_if({sign: ["x", "y"]}, 1.0, 0.0)),
        onnx=onnx,
        js=f"comparison((a, b) => a {sign} b)",
        **_infix(sign, plc_sign),
    )


def _ranks(left: Texts, right: Texts) -> tuple[Numbers, Numbers]:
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


def _likeliest_in_row(*values: Any) -> str | None:
    shares, levels = values[: len(values) // 2], values[len(values) // 2 :]
    return None if any(map(is_gap, shares)) else str(levels[shares.index(max(shares))])


def _respelling(change: Callable[[str], str], **facts: Any) -> Function:
    return Function(lambda texts: texts.spelled(change), "text", "t", row=lambda text: text and change(text), **facts)


_not = partial(operator.sub, 1.0)
LARGEST_EXPONENT = 709.78
_ST_ROUNDED = "LINT_TO_LREAL(LREAL_TO_LINT(LIMIT(LREAL#-1.0E18, {0}, LREAL#1.0E18)))"
_SPACES = r"[\s\x1c-\x1f\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]+"
OUTER_SPACES = f"^{_SPACES}|{_SPACES}$"  # what `str.strip` takes off, as a Java pattern

# Under their PMML names, where PMML has them.
FUNCTIONS: dict[str, Function] = {
    "+": _arithmetic("+", operator.add, "sum", "Add"),
    "-": _arithmetic("-", operator.sub, "sum", "Sub"),
    "*": _arithmetic("*", operator.mul, "product", "Mul"),
    "/": partial_function(
        np.divide,
        "nn",
        row=lambda a, b: quotient if b and isfinite(quotient := a / b) else nan,
        units="quotient",
        domain={"notEqual": 0},
        pfa=pfa_finite({"/": ["x", "y"]}),
        onnx="Div",
        js="(a, b) => a / b",
        **_infix("/"),
    ),
    "pow": partial_function(
        _power,
        "nn",
        units="power",
        symbol="^",
        pfa=pfa_of_both(pfa_finite({"**": ["x", "y"]})),
        st="EXPT",
        xlsx="POWER",
        js="whole(Math.pow)",
    ),
    "exp": partial_function(
        np.exp,
        units="unknown",
        domain={"lessOrEqual": LARGEST_EXPONENT},
        pfa=pfa_if({"<=": ["x", math.log(sys.float_info.max)]}, {"m.exp": ["x"]}, PFA_GAP),
    ),
    "sqrt": partial_function(np.sqrt, units="root", domain={"greaterOrEqual": 0}),
    "ln": partial_function(
        np.log, units="unknown", domain={"greaterThan": 0}, onnx="Log", c="log", python="math.log", js="Math.log"
    ),
    "log10": partial_function(
        np.log10, units="unknown", domain={"greaterThan": 0}, onnx=("Div", ("Log", X), math.log(10)), st="LOG"
    ),
    "sin": partial_function(np.sin, units="angle"),
    "cos": partial_function(np.cos, units="angle"),
    "tan": partial_function(np.tan, units="angle", onnx=("Div", ("Sin", X), ("Cos", X))),  # Tan is float32 only
    "abs": Function(np.abs, row=abs, units="same", pfa="m.abs", c="fabs", python="abs"),
    "floor": _rounding(
        "floor",
        np.floor,
        "greaterThan",
        -1.0,
        python="({0} // 1)",
        st=f"SEL(ABS({{0}}) < LREAL#1.0E18, {{0}}, {_ST_ROUNDED} - SEL({_ST_ROUNDED} > {{0}}, LREAL#0.0, LREAL#1.0))",
        xlsx="INT",
    ),
    "ceil": _rounding("ceil", np.ceil, "lessThan", 1.0, portable=("-", 0.0, ("floor", ("-", 0.0, X)))),
    "min": _extreme("min", np.minimum, lambda a, b: a if a <= b or a != a else b),
    "max": _extreme("max", np.maximum, lambda a, b: a if a >= b or a != a else b),
    "equal": _comparison("equal", "==", "Equal", "="),
    "notEqual": _comparison("notEqual", "!=", ("Not", ("Equal", X, Y)), "<>"),
    "lessThan": _comparison("lessThan", "<", "Less"),
    "lessOrEqual": _comparison("lessOrEqual", "<=", "LessOrEqual"),
    "greaterThan": _comparison("greaterThan", ">", "Greater"),
    "greaterOrEqual": _comparison("greaterOrEqual", ">=", "GreaterOrEqual"),
    "isIn": Function(
        _is_in, "truth", "nn+|tt+", lambda count: 1, js="(x, ...members) => (isGap(x) ? NaN : +members.includes(x))"
    ),
    "isMissing": Function(
        lambda value: np.asarray(gaps(value), np.float64),
        "truth",
        ".",
        row=lambda x: 1.0 if x is None or x != x else 0.0,
        js="(x) => +isGap(x)",
    ),
    "and": Function(
        _all, "truth", "b+", c=" && ", python=" and ", st=" AND ", js="(...x) => (x.includes(0) ? 0 : Math.min(...x))"
    ),
    "or": Function(
        _any, "truth", "b+", c=" || ", python=" or ", st=" OR ", js="(...x) => (x.includes(1) ? 1 : Math.max(...x))"
    ),
    "not": Function(_not, "truth", "b", row=_not, c="!{0}", python="(not {0})", st="(NOT {0})", js="(x) => 1 - x"),
    "if": Function(
        _if,
        "branch",
        "b(nn?|tt?|bb?)",
        onnx="Where",
        c="({0} ? {1} : {2})",
        python="({1} if {0} else {2})",
        st="SEL({0}, {2}, {1})",
        js="(test, then, otherwise = NaN) => (test === 1 ? then : test === 0 ? otherwise : NaN)",
    ),
    "lowercase": _respelling(str.lower, js="whole((text) => text.toLowerCase())"),
    "trimBlanks": _respelling(
        str.strip,
        pmml=("trimBlanks", ("replace", X, OUTER_SPACES, " ")),  # Java's leaves no-break spaces
        js='whole((text) => text.replace(BLANKS, ""))',
    ),
    "concat": Function(lambda *texts: reduce(_concat, texts), "text", "t+", js='whole((...texts) => texts.join(""))'),
    "likeliest": Function(
        _likeliest,
        "text",
        "n+t+",
        lambda count: count // 2,
        row=_likeliest_in_row,
        js="whole((...x) => x[x.length / 2 + x.indexOf(Math.max(...x.slice(0, x.length / 2)))])",
    ),
}
