"""A function block in IEC 61131-3 Structured Text, with standard functions only.

Every identifier has a prefix, since each maker reserves words of its own.
"""

from functools import partial

from mm2nn.common.errors import InputError
from mm2nn.generators.portable.kernels import Language
from mm2nn.generators.portable.listing import Listing
from mm2nn.generators.portable.lowering import HUGE
from mm2nn.generators.portable.spelling import Speller, remark
from mm2nn.ir.functions import spellings
from mm2nn.reporting import rendering

LONGEST_STRING = 254
MOST_CONSTANTS = 100_000

_TANH = "(1.0 - 2.0 / (EXP(2.0 * LIMIT(LREAL#-20.0, {0}, LREAL#20.0)) + 1.0))"
ACTIVATIONS = {
    "identity": "t_sum",
    "tanh": _TANH.format("t_sum"),
    "logistic": f"0.5 + 0.5 * {_TANH.format('0.5 * t_sum')}",
    "rectifier": "MAX(t_sum, LREAL#0.0)",
}


def _real(number: float) -> str:
    digits, _, exponent = repr(number).partition("e")
    return digits + ("" if "." in digits else ".0") + (exponent and f"E{int(exponent)}")


FORMS = {
    **spellings("st"),
    "true": "TRUE",
    "false": "FALSE",
    "raw": "in_{word}",
    "present": f"((NOT gap_{{word}}) AND (ABS(in_{{word}}) <= LREAL#{_real(HUGE)}))",
    "is": "(in_{word} = {n})",
    "item": "{0}[{n}]",
}
STRUCTURED_TEXT = Language(
    "{} := {};",
    ("IF {} THEN", "ELSE", "END_IF;"),
    ("WHILE {} DO", "END_WHILE;"),
    {"abs": "ABS({})", "min": "MIN({}, {})", "pow": "EXPT({}, {})", "int": "LREAL_TO_DINT({})"}
    | {"floor": FORMS["floor"].replace("{0}", "({0})")},
    {"&&": "AND", "||": "OR", "!=": "<>"},
    lambda number: f"LREAL#{_real(number)}",
    "r_{}",
)


def render(listing: Listing) -> bytes:
    """The model as a function block. Raises InputError if it has too many constants."""
    constants = sum(node.table.size for node in listing.tables if node.table is not None)
    if constants > MOST_CONSTANTS:
        raise InputError(
            f"this model has {constants:,} constants, and a function block takes {MOST_CONSTANTS:,}; "
            "build it `using network` or `using linear`"
        )
    names = {node: f"v_{name}" for node, name in listing.names.items()}
    return rendering.render(
        "export_st.txt",
        model=listing,
        language=STRUCTURED_TEXT,
        kernel_variables=dict.fromkeys(
            name for kernel in listing.kernels for name in STRUCTURED_TEXT.variables(kernel)
        ),
        spell=Speller(listing, FORMS, names, lambda number: f"LREAL#{_real(number)}"),
        activations=ACTIVATIONS,
        longest=LONGEST_STRING,
        real=_real,
        clipped=_clip,
        literal=_literal,
        remark=partial(remark, only_ascii=True),
    ).encode("ascii")


def _clip(text: str) -> bytes:
    """With room for a space and "…" as three points."""
    return text.encode()[: LONGEST_STRING - 4].decode(errors="ignore").encode()


def _literal(text: bytes) -> str:
    spelled = (chr(byte) if 32 <= byte < 127 and byte not in b"$'\"*{}" else f"${byte:02X}" for byte in text)
    return f"'{''.join(spelled)}'"
