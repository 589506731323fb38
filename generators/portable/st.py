"""A function block in IEC 61131-3 Structured Text, with standard functions only.

Every identifier has a prefix, since each maker reserves words of its own. The text also keeps to what matiec, the
compiler of Beremiz and OpenPLC, takes: its strings have one fixed size, it checks a literal as a 32-bit number, it
compares two strings only as far as the shorter goes, and some of its versions skip a FOR loop of one round.
"""

import math
import re
from functools import partial

from mm2nn.common.errors import InputError
from mm2nn.generators.portable.kernels import Language
from mm2nn.generators.portable.listing import Listing
from mm2nn.generators.portable.spelling import Speller, remark
from mm2nn.ir.functions import spellings
from mm2nn.reporting import rendering

LONGEST_STRING = 126
SMALLEST, LARGEST = 1e-37, 1e38  # of a literal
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


def _constant(number: float) -> str:
    """One that no literal can hold is a product with powers of two, which is exact."""
    if not number or SMALLEST <= abs(number) <= LARGEST:
        return f"LREAL#{_real(number)}"
    if not math.isfinite(number):
        raise InputError(f"this model has the constant {number}, which a function block can't hold")
    factor = 2.0 ** (120 if abs(number) > 1 else -120)
    return f"({_constant(number / factor)} * {_constant(factor)})"


def _entry(number: float) -> str:
    """A table takes only literals. Its weights act on scaled inputs, so one that is too small counts for nothing."""
    if abs(number) > LARGEST:
        raise InputError(f"this model has the weight {number:g}, and a function block takes none above {LARGEST:g}")
    return _real(number if abs(number) >= SMALLEST else 0.0)


FORMS = {
    **spellings("st"),
    "true": "TRUE",
    "false": "FALSE",
    "raw": "in_{word}",
    "present": f"((NOT gap_{{word}}) AND (ABS(in_{{word}}) <= {_constant(LARGEST)}))",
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
    _constant,
    "r_{}",
)


def render(listing: Listing) -> bytes:
    """The model as a function block. Raises InputError if it has too many constants."""
    constants = sum(node.table.size for node in listing.tables if node.table is not None)
    if constants > MOST_CONSTANTS:
        shrink = "" if listing.schema else "export a smaller network with --weights, or "
        raise InputError(
            f"this model has {constants:,} constants, and a function block takes {MOST_CONSTANTS:,}; "
            f"{shrink}build it `using network` or `using linear`"
        )
    names = {node: f"v_{name}" for node, name in listing.names.items()}
    return rendering.render(
        "export_st.txt",
        model=listing,
        language=STRUCTURED_TEXT,
        kernel_variables=dict.fromkeys(
            name for kernel in listing.kernels for name in STRUCTURED_TEXT.variables(kernel)
        ),
        spell=Speller(listing, FORMS, names, _constant),
        activations=ACTIVATIONS,
        longest=LONGEST_STRING,
        real=_real,
        entry=_entry,
        clipped=_clip,
        literal=_literal,
        remark=partial(remark, only_ascii=True),
    ).encode("ascii")


def _clip(text: str) -> bytes:
    """With room for the " ..." that stands for further sentences."""
    whole, room = text.encode(), LONGEST_STRING - 4
    return whole if len(whole) <= room else whole[: room - 3].decode(errors="ignore").encode() + b"..."


def _literal(text: bytes) -> str:
    """matiec hands an escape on to C, where it would swallow the hex digits after it."""
    escaped = re.sub(rb"""([^ -~]|[$'"*{}?])[0-9A-Fa-f]*""", lambda run: b"$%02X" * len(run[0]) % (*run[0],), text)
    return f"'{escaped.decode()}'"
