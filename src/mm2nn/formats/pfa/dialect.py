"""The part of PFA that the printer writes and the reader expects: its types, and our functions written in PFA.

Inside the action, numbers and truths (1 or 0) are doubles with NaN for a gap, and texts are strings or null.
No function raises, so both branches of an `if` can be worked out before one is chosen.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

from mm2nn.formats.pfa.kernels import kernel_body
from mm2nn.ir.columns import BLANKS, level_key
from mm2nn.ir.functions import COMPARISONS, FUNCTIONS, PFA_GAP, Type, pfa_finite, pfa_if, pfa_of_both, spellings
from mm2nn.ir.program import Field
from mm2nn.ir.row_kernels import KERNELS, LARGEST, MISSING, kernel_of
from mm2nn.ir.stateful import Operator

Json: TypeAlias = Any
NUMBER_OR_NULL, TEXT_OR_NULL = ["null", "double"], ["null", "string"]
PREDEFINED = frozenset({"input", "name", "instance", "version", "metadata", "actionsStarted", "actionsFinished"})
_BRANCH = ["double", "Node"]


def array(items: Json) -> Json:
    """Avro's type of an array."""
    return {"type": "array", "items": items}


def record(name: str, /, **fields: Json) -> Json:
    """Avro's type of a record."""
    return {"type": "record", "name": name, "fields": [{"name": key, "type": of} for key, of in fields.items()]}


NUMBERS, TEXTS = array("double"), array("string")


RECORDS = {
    "Layer": record("Layer", weights=array(NUMBERS), bias=NUMBERS),
    "Regression": record("Regression", coeff=NUMBERS, const="double"),
    "Node": record("Node", feature="int", threshold="double", **{"pass": _BRANCH, "fail": _BRANCH}),
    "Machine": record(
        "Machine",
        const="double",
        posClass=array(record("Centre", supVec=NUMBERS, coeff="double")),
        negClass=array("Centre"),
    ),
}


def cell_type(kind: str, *, first: bool) -> Json:
    """Avro defines a record once, and names it from then on."""
    of = RECORDS[kind] if first else kind
    return array(of) if kind in ("Layer", "Node") else of


def nullable(of: Type) -> Json:
    """Avro's type of an input or output, in which null is a gap."""
    return TEXT_OR_NULL if of == "text" else NUMBER_OR_NULL


def constants(values: Sequence[str | float], of: Type) -> Json:
    """PFA's literal for an array."""
    return {"type": TEXTS if of == "text" else NUMBERS, "value": list(values)}


def read_field(field: Field, symbol: str) -> Json:
    """The field's value in the input record, with its markers turned into gaps."""
    if field.kind == "category":
        return {"u.read_text": [f"input.{symbol}", constants(["", *map(level_key, field.missing)], "text")]}
    markers = []
    for marker in field.missing:
        with suppress(ValueError):
            markers.append(float(marker))
    return {"u.read": [f"input.{symbol}", constants([each for each in markers if math.isfinite(each)], "number")]}


def result(symbol: str, of: Type) -> Json:
    """A step's value as an output, with null for NaN."""
    return symbol if of == "text" else {"u.result": [symbol]}


def _function(body: Json, returns: Json = "double", /, **parameters: Json) -> Json:
    return {"params": [{name: of} for name, of in parameters.items()], "ret": returns, "do": body}


def _unary(body: Json) -> Json:
    return _function(body, x="double")


def _binary(body: Json) -> Json:
    return _function(body, x="double", y="double")


def _is_gap(symbol: str) -> Json:
    return {"impute.isnan": [symbol]}


def _is(symbol: str, truth: float) -> Json:
    return {"==": [symbol, truth]}


def _truth(condition: Json) -> Json:
    return pfa_if(condition, 1.0, 0.0)


def _settled_by(truth: float) -> Json:
    return _binary(pfa_if({"||": [_is("x", truth), _is("y", truth)]}, truth, pfa_of_both(1 - truth)))


def _of_text(value: Json, gap: Json, returns: Json, **others: Json) -> Json:
    return _function({"ifnotnull": {"a": "x"}, "then": value, "else": gap}, returns, x=TEXT_OR_NULL, **others)


def _of_texts(value: Json, gap: Json, returns: Json) -> Json:
    body = {"ifnotnull": {"a": "x", "b": "y"}, "then": value, "else": gap}
    return _function(body, returns, x=TEXT_OR_NULL, y=TEXT_OR_NULL)


def _choices(suffix: str, of: Json, gap: Json) -> dict[str, Json]:
    either = pfa_if(_is("test", 1.0), "x", pfa_if(_is("test", 0.0), "y", gap))
    return {
        f"if{suffix}": _function(either, of, test="double", x=of, y=of),
        f"only_if{suffix}": _function(pfa_if(_is("test", 1.0), "x", gap), of, test="double", x=of),
    }


_IDENTIFIERS = {"/": "divide"}
_TRIMMED = {"s.strip": ["a", {"string": BLANKS}]}
_EXPRESSIONS = {
    **{
        _IDENTIFIERS.get(name, name): (_unary if FUNCTIONS[name].takes == "n" else _binary)(body)
        for name, body in spellings("pfa").items()
        if (FUNCTIONS[name].units or name in COMPARISONS) and not isinstance(body, str)
    },
    **{
        f"{name}_text": _of_texts(_truth({FUNCTIONS[name].symbol: ["a", "b"]}), PFA_GAP, "double")
        for name in COMPARISONS
    },
    "isIn": _function(
        pfa_if(_is_gap("x"), PFA_GAP, _truth({"a.contains": ["members", "x"]})), x="double", members=NUMBERS
    ),
    "isIn_text": _of_text(_truth({"a.contains": ["members", "a"]}), PFA_GAP, "double", members=TEXTS),
    "isMissing": _unary(_truth(_is_gap("x"))),
    "isMissing_text": _of_text(0.0, 1.0, "double"),
    "and": _settled_by(0.0),
    "or": _settled_by(1.0),
    "not": _unary({"-": [1.0, "x"]}),
    **_choices("", "double", PFA_GAP),
    **_choices("_text", TEXT_OR_NULL, None),
    "lowercase_text": _of_text({"s.lower": ["a"]}, None, TEXT_OR_NULL),
    "trimBlanks_text": _of_text(_TRIMMED, None, TEXT_OR_NULL),
    "concat_text": _of_texts({"s.concat": ["a", "b"]}, None, TEXT_OR_NULL),
    "likeliest": _function(
        pfa_if({"impute.isnan": [{"a.sum": ["shares"]}]}, None, {"attr": "levels", "path": [{"a.argmax": ["shares"]}]}),
        TEXT_OR_NULL,
        shares=NUMBERS,
        levels=TEXTS,
    ),
}

_UNMARKED = pfa_if({"a.contains": ["markers", "a"]}, PFA_GAP, pfa_finite("a"))
_RECORDS = {
    "gap": _function({"/": [0.0, 0.0]}),
    "read": _function({"ifnotnull": {"a": "x"}, "then": _UNMARKED, "else": PFA_GAP}, x=NUMBER_OR_NULL, markers=NUMBERS),
    "read_text": _of_text(
        pfa_if({"a.contains": ["markers", {"s.lower": [_TRIMMED]}]}, None, "a"), None, TEXT_OR_NULL, markers=TEXTS
    ),
    "result": _function(pfa_if(_is_gap("x"), None, "x"), NUMBER_OR_NULL, x="double"),
}

_GOES_LEFT = {"<=": [{"attr": "datum.features", "path": ["node.feature"]}, "node.threshold"]}
_WALK = {"model.tree.simpleWalk": ["row", "tree", _function(_GOES_LEFT, "boolean", datum="Row", node="Node")]}

_ESTIMATORS = {
    "identity": _unary("x"),
    "tanh": _unary({"m.tanh": ["x"]}),
    "rectifier": _unary({"m.link.relu": ["x"]}),
    # m.link.logit and m.link.softmax overflow in titus2
    "logistic": _unary({"+": [0.5, {"*": [0.5, {"m.tanh": [{"*": [0.5, "x"]}]}]}]}),
    "softmax": _function(
        [
            {"let": {"largest": {"a.max": ["logits"]}}},
            {"let": {"powers": {"a.map": ["logits", _unary({"m.exp": [{"-": ["x", "largest"]}]})]}}},
            {"let": {"total": {"a.sum": ["powers"]}}},
            {"a.map": ["powers", _unary({"/": ["x", "total"]})]},
        ],
        NUMBERS,
        logits=NUMBERS,
    ),
    "bell": _function({"m.kernel.rbf": ["x", "y", 1.0]}, x=NUMBERS, y=NUMBERS),
    "forest": _function(
        [
            {"let": {"row": {"new": {"features": "features"}, "type": record("Row", features=NUMBERS)}}},
            {"a.sum": [{"a.map": ["trees", _function(_WALK, tree="Node")]}]},
        ],
        features=NUMBERS,
        trees=array("Node"),
    ),
}

_STATEFUL = {
    **{name: _function(kernel_body(name), NUMBERS, k=NUMBERS, x=NUMBERS, state=NUMBERS) for name in KERNELS},
    "inputs": _function(
        {"a.map": ["values", _unary({"impute.defaultOnNonNum": ["x", MISSING]})]}, NUMBERS, values=NUMBERS
    ),
    "outputs": _function(
        {"a.map": [{"a.subseq": ["state", 0, "count"]}, _unary(pfa_if({"<": ["x", LARGEST]}, "x", PFA_GAP))]},
        NUMBERS,
        state=NUMBERS,
        count="int",
    ),
}

LIBRARY: dict[str, Json] = _RECORDS | _EXPRESSIONS | _ESTIMATORS | _STATEFUL

_SPELLINGS = {name: each.pfa for name, each in FUNCTIONS.items() if isinstance(each.pfa, str)}
_SPELLINGS |= {name: f"u.{identifier}" for name, identifier in _IDENTIFIERS.items()}


def advance_state(operator: Operator, inputs: str, cell: str) -> tuple[Json, Json]:
    """The call that moves an operator on by a row and gives its outputs; and the cell that holds its state."""
    name, k, size = kernel_of(operator)
    moved = {f"u.{name}": [constants(k, "number"), {"u.inputs": [inputs]}, {"cell": cell}]}
    return {"u.outputs": [{"cell": cell, "to": moved}, operator.width]}, {"type": NUMBERS, "init": [0.0] * size}


def pfa_name(function: str, types: Sequence[Type]) -> str:
    """The PFA function that does a core function's work on arguments of these types."""
    name = "only_if" if function == "if" and len(types) == 2 else function
    suffix = "_text" if types[1 if function == "if" else 0] == "text" else ""
    return _SPELLINGS.get(function, f"u.{name}{suffix}")


def function_name(spelled: str) -> str | None:
    """The core function that a PFA function may stand for."""
    plain = spelled.removeprefix("u.").removeprefix("only_").removesuffix("_text")
    function = next((name for name, own in _SPELLINGS.items() if own == spelled), plain)
    return function if function in FUNCTIONS else None


def needed_functions(code: Json) -> dict[str, Json]:
    """The functions that the code calls, and those that they call."""
    names = set(_calls(code))
    for name in list(names):
        names.update(needed_functions(LIBRARY[name]))
    return {name: function for name, function in LIBRARY.items() if name in names}


def _calls(code: Json) -> Iterator[str]:
    if isinstance(code, dict):
        yield from (name[2:] for name in (*code, code.get("fcn")) if isinstance(name, str) and name.startswith("u."))
        code = list(code.values())
    if isinstance(code, list):
        for part in code:
            yield from _calls(part)
