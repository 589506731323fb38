"""Names that Avro allows."""

import re
import unicodedata
from collections.abc import Iterable

from mm2nn.ir.expressions import claim_name


def legal(name: str, taken: set[str]) -> str:
    """The nearest free name of ASCII letters, digits and underscores."""
    unaccented = "".join(each for each in unicodedata.normalize("NFKD", name) if not unicodedata.combining(each))
    word = re.sub(r"\W+", "_", unaccented.replace("ß", "ss"), flags=re.ASCII).strip("_")
    return claim_name(word if word[:1].isalpha() else f"x{word}", taken)


def avro_names(names: Iterable[str]) -> dict[str, str]:
    """For the fields of one record. A name that is legal already stays as it is."""
    wanted = list(names)
    kept = {name for name in wanted if name.isascii() and name.isidentifier()}
    taken = set(kept)
    return {name: name if name in kept else legal(name, taken) for name in wanted}
