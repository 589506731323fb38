"""A script that needs nothing but Python."""

from mm2nn.data.cells.numbers import GAP_WORDS
from mm2nn.data.csv_output import FORMULA, SIGNED
from mm2nn.generators.portable.kernels import Language
from mm2nn.generators.portable.listing import Listing
from mm2nn.generators.portable.spelling import Speller, remark
from mm2nn.ir.functions import spellings
from mm2nn.reporting import rendering

FORMS = {
    **spellings("python"),
    "true": "True",
    "false": "False",
    "raw": "{word}_given",
    "present": "({word}_given is not None)",
    "is": "({word}_given == {n})",
    "vector": "[{all}]",
    "item": "{0}[{n}]",
}
PYTHON = Language(
    "{} = {}",
    ("if {}:", "else:", ""),
    ("while {}:", ""),
    {"abs": "abs({})", "min": "min({}, {})", "pow": "math.pow({}, {})", "int": "int({})", "floor": "math.floor({})"},
    {"&&": "and", "||": "or"},
)


def render(listing: Listing) -> bytes:
    """The model as a Python script."""
    return rendering.render(
        "export_python.txt",
        model=listing,
        language=PYTHON,
        spell=Speller(listing, FORMS, listing.names),
        used={node.op for node in listing.nodes},
        formula=FORMULA,
        signed=SIGNED,
        gap_words=GAP_WORDS,
        literal=repr,
        remark=remark,
    ).encode()
