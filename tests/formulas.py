"""Well-typed expressions, and rows with gaps and awkward values to try them on.

All calls come from the table of functions, so a new record is tried in every evaluator and export.
"""

import re
from functools import cache
from itertools import product

import pandas as pd
from hypothesis import strategies as st

from mm2nn.ir.expressions import Constant, Reference, call, type_of
from mm2nn.ir.functions import FUNCTIONS
from mm2nn.ir.program import Field

FIELDS = (Field("x", "x"), Field("y", "y"), Field("s", "s", "category"), Field("t", "t", "category"))
_PAIRS = [*product([None, 0.0, -1.5, 2.0], [None, 0.0, 2.0]), (800.0, 0.5), (-8.0, -3.0), (0.25, 1.0)]
_TEXTS = [*product([None, "a", " É b\xa0"], [None, "a", "B"]), ("01", "1"), ("1.0", "1")]
ROWS = pd.DataFrame([(*pair, *_TEXTS[at % len(_TEXTS)]) for at, pair in enumerate(_PAIRS)], columns=list("xyst"))

ORDERINGS = ["lessThan", "lessOrEqual", "greaterThan", "greaterOrEqual"]
_NUMBERS = st.sampled_from([0.0, 1.0, 2.0, -1.5, 0.5]).map(Constant)
_WORDS = st.sampled_from(["", "a", "B", " a ", "1", "u.forest", "<&>"]).map(Constant)


_X, _Y, _S, _T = map(Reference, "xyst")
_VARIABLES = {"number": (_X, _Y), "text": (_S, _T), "truth": (call("lessThan", _X, 1), call("lessThan", _Y, 1))}
_CONSTANTS = {"number": (Constant(0.0), Constant(2.0)), "text": (Constant("a"), Constant("01"))}
_KINDS = {"n": "number", "t": "text", "b": "truth"}
TYPES = {"x": "number", "y": "number", "s": "text", "t": "text"}


def _signatures():
    """Each function with each list of types that it takes: the name, the types that vary, and those of constants."""
    for name, function in FUNCTIONS.items():
        for count in range(1, 5 if name == "likeliest" else 4):
            for letters in map("".join, product(_KINDS, repeat=count)):
                kinds, split = [_KINDS[letter] for letter in letters], function.variables(count)
                unpaired = name == "likeliest" and letters.count("n") != letters.count("t")
                unordered = name in ORDERINGS and letters != "nn"  # exports order numbers only
                if re.fullmatch(function.takes, letters) and not unpaired and not unordered:
                    yield name, kinds[:split], kinds[split:]


def _example(name, variables, constants):
    return call(
        name,
        *(_VARIABLES[kind][place % 2] for place, kind in enumerate(variables)),
        *(_CONSTANTS[kind][place % 2] for place, kind in enumerate(constants)),
    )


@cache
def of_type(kind, depth):
    if not depth:
        numbers = st.sampled_from([_X, _Y]) | _NUMBERS
        truths = st.builds(call, st.just("lessThan"), numbers, numbers)
        return {"number": numbers, "text": st.sampled_from([_S, _T]) | _WORDS, "truth": truths}[kind]
    calls = [
        st.builds(
            call,
            st.just(name),
            *(of_type(each, depth - 1) for each in variables),
            *(_NUMBERS if each == "number" else _WORDS for each in constants),
        )
        for name, variables, constants in _signatures()
        if type_of(_example(name, variables, constants), TYPES) == kind
    ]
    return st.one_of(*calls, of_type(kind, 0))


def shown(truth):
    """Outputs are numbers or texts."""
    return call("if", truth, 1, 0)


def _every_function():
    calls = [_example(*signature) for signature in _signatures()]
    calls += [call("if", call("isMissing", _X), then) for then in (1, "filled")]
    return [shown(each) if type_of(each, TYPES) == "truth" else each for each in calls]


EVERY_FUNCTION = _every_function()
EXPRESSIONS = of_type("number", 3) | of_type("text", 3) | of_type("truth", 3).map(shown)
