"""Random well-typed expressions, and rows with gaps and awkward values to try them on."""

from functools import cache
from itertools import product

import pandas as pd
from hypothesis import strategies as st

from mm2nn.ir.expressions import Constant, Reference, call
from mm2nn.ir.program import Field

FIELDS = (Field("x", "x"), Field("y", "y"), Field("s", "s", "category"), Field("t", "t", "category"))
_PAIRS = [*product([None, 0.0, -1.5, 2.0], [None, 0.0, 2.0]), (800.0, 0.5), (-8.0, -3.0)]
_TEXTS = [*product([None, "a", " É b\xa0"], [None, "a", "B"]), ("01", "1"), ("1.0", "1")]
ROWS = pd.DataFrame([(*pair, *_TEXTS[at % len(_TEXTS)]) for at, pair in enumerate(_PAIRS)], columns=list("xyst"))
ORDERINGS = ["lessThan", "lessOrEqual", "greaterThan", "greaterOrEqual"]

_NUMBERS = st.sampled_from([0.0, 1.0, 2.0, -1.5, 0.5]).map(Constant)
_WORDS = st.sampled_from(["", "a", "B", " a ", "1", "u.forest", "<&>"]).map(Constant)


def _calls(functions, *arguments):
    return st.builds(call, st.sampled_from(functions), *arguments)


def _variadic(functions, arguments, *first):
    return st.builds(
        lambda function, head, rest: call(function, *head, *rest),
        st.sampled_from(functions),
        st.tuples(*first),
        st.lists(arguments, min_size=1, max_size=3),
    )


@cache
def of_type(kind, depth):
    if not depth:
        numbers = st.sampled_from("xy").map(Reference) | _NUMBERS
        texts = st.sampled_from("st").map(Reference) | _WORDS
        return {"number": numbers, "text": texts, "truth": _calls(["lessThan"], numbers, numbers)}[kind]
    number, text, truth, same = (of_type(each, depth - 1) for each in ("number", "text", "truth", kind))
    own = {
        "number": [
            _calls(["+", "-", "*", "/", "pow"], number, number),
            _calls(["sqrt", "exp", "ln", "log10", "sin", "cos", "tan", "abs", "floor", "ceil"], number),
            _variadic(["min", "max"], number),
        ],
        "text": [
            _calls(["lowercase", "trimBlanks"], text),
            _variadic(["concat"], text),
            _calls(["likeliest"], number, number, _WORDS, _WORDS),
        ],
        "truth": [
            _calls(["equal", "notEqual", *ORDERINGS], number, number),
            *(_calls(["equal", "notEqual"], each, each) for each in (text, truth)),
            _variadic(["isIn"], _NUMBERS, number),
            _variadic(["isIn"], _WORDS, text),
            _calls(["isMissing"], number | text | truth),
            _variadic(["and", "or"], truth),
            _calls(["not"], truth),
        ],
    }[kind]
    return st.one_of(*own, _calls(["if"], truth, same), _calls(["if"], truth, same, same), of_type(kind, 0))


def shown(truth):
    """Outputs are numbers or texts."""
    return call("if", truth, 1, 0)


def _every_function():
    x, y, s, t = map(Reference, "xyst")
    p, q = call("lessThan", x, 1), call("lessThan", y, 1)
    truths = [
        *(call(name, x, y) for name in ("equal", "notEqual", *ORDERINGS)),
        *(call(name, *pair) for name in ("equal", "notEqual") for pair in ((s, t), (p, q))),
        *(call("isMissing", each) for each in (x, s, p)),
        *(call(name, p, q) for name in ("and", "or", "if")),
        call("isIn", x, 0, 2),
        call("isIn", s, "a", "01"),
        call("not", p),
    ]
    return [
        *(call(name, x, y) for name in ("+", "-", "*", "/", "pow", "min", "max")),
        *(call(name, x) for name in ("sqrt", "exp", "ln", "log10", "sin", "cos", "tan", "abs", "floor", "ceil")),
        *(call("if", p, *branches) for branches in ((y,), (y, x), (s,), (s, t))),
        *(call(name, s) for name in ("lowercase", "trimBlanks")),
        *(call("if", call("isMissing", x), then) for then in (1, "filled")),
        call("concat", s, "-", t),
        call("likeliest", x, y, "x", "y"),
        *map(shown, truths),
    ]


EVERY_FUNCTION = _every_function()
EXPRESSIONS = of_type("number", 3) | of_type("text", 3) | of_type("truth", 3).map(shown)
