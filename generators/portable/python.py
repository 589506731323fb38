"""A script that needs nothing but Python."""

from mm2nn.data.cells.numbers import GAP_WORDS
from mm2nn.data.csv_output import FORMULA, SIGNED
from mm2nn.generators.portable.listing import Listing
from mm2nn.generators.portable.spelling import OPERATORS, Speller, functions, remark
from mm2nn.reporting import rendering

FORMS = {
    **OPERATORS,
    **functions("math.{}".format, ln="math.log", abs="abs", min="min", max="max"),
    "floor": "({0} // 1)",
    "true": "True",
    "false": "False",
    "not": "(not {0})",
    "and": "({all})",
    "and between": " and ",
    "or": "({all})",
    "or between": " or ",
    "select": "({1} if {0} else {2})",
    "raw": "{word}_given",
    "present": "({word}_given is not None)",
    "is": "({word}_given == {n})",
    "vector": "[{all}]",
    "item": "{0}[{n}]",
}


def render(listing: Listing) -> bytes:
    return rendering.render(
        "export_python.txt",
        model=listing,
        spell=Speller(listing, FORMS, listing.names),
        used={node.op for node in listing.nodes},
        formula=FORMULA,
        signed=SIGNED,
        gap_words=GAP_WORDS,
        literal=repr,
        remark=remark,
    ).encode()
