"""One file of C99 that needs math.h alone and allocates nothing."""

from mm2nn.generators.portable.kernels import Language
from mm2nn.generators.portable.listing import Listing, case_folds
from mm2nn.generators.portable.spelling import Speller, remark
from mm2nn.ir.columns import BLANKS
from mm2nn.ir.functions import spellings
from mm2nn.reporting import rendering

FORMS = {
    **spellings("c"),
    "true": "1",
    "false": "0",
    "raw": "inputs->in_{word}",
    "present": "isfinite(inputs->in_{word})",
    "is": "({word}_level == {n})",
    "vector": "{{{all}}}",
    "item": "{0}[{n}]",
}
C = Language(
    "{} = {};",
    ("if ({}) {{", "} else {", "}"),
    ("while ({}) {{", "}"),
    {"abs": "fabs({})", "min": "fmin({}, {})", "pow": "pow({}, {})", "int": "(long)({})", "floor": "floor({})"},
)


def render(listing: Listing) -> bytes:
    """The model as a C file."""
    tested = {node.detail[0] for node in listing.nodes if node.op == "is"}
    categories = [given for name, given in listing.inputs.items() if name in tested]
    return rendering.render(
        "export_c.txt",
        model=listing,
        language=C,
        spell=Speller(listing, FORMS, listing.names),
        categories=categories,
        folds=case_folds(level for given in categories for level in given.codes),
        blanks=BLANKS,
        used={node.op for node in listing.nodes},
        activations={node.detail for node in listing.tables},
        literal=_literal,
        remark=remark,
    ).encode()


def _literal(text: str) -> str:
    """Octal escapes end after three digits, while hexadecimal ones would swallow what follows."""
    spelled = (chr(byte) if 32 <= byte < 127 and byte not in b'"\\?*' else f"\\{byte:03o}" for byte in text.encode())
    return f'"{"".join(spelled)}"'
