"""Cells to categories. They are never parsed: `01`, `1` and `1.0` are three levels."""

import re
import unicodedata
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mm2nn.data.sheet import Cells
from mm2nn.ir.columns import GAP, Texts, compose_accents, level_key


def encode_cells(parts: Sequence[Cells]) -> Texts:
    """The cells as written. A part may be dictionary-encoded already."""
    cells = pa.chunked_array([pc.dictionary_encode(part) for part in parts], pa.dictionary(pa.int32(), pa.string()))
    whole = cells.unify_dictionaries().combine_chunks()
    return Texts(np.asarray(whole.indices, np.intp), tuple(whole.dictionary.to_pylist()))


def look_key(text: str) -> str:
    """Spellings that look alike are one level in training. No export can match them, so scoring doesn't."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
    return re.sub(r"(?<=[^\W\d]{2})\.$", "", key) if (key := level_key(text)).endswith(".") else key


def marker_keys(markers: Sequence[str]) -> list[str]:
    """What a marker's cell is once trimmed and in lower case, with its accents stored in either way."""
    return [unicodedata.normalize(form, level_key(marker)) for marker in markers for form in ("NFC", "NFD")]


def as_levels(texts: Texts, markers: Sequence[str] = (), key: Callable[[str], str] = level_key) -> Texts:
    """Like spellings become one level under the commonest, or the first of those. Blanks and markers become gaps."""
    counts = np.bincount(texts.codes, minlength=len(texts.spellings))
    trimmed, spellings = pd.factorize(
        np.array([compose_accents(text).strip() for text in texts.spellings], dtype=object)
    )
    code_of = dict.fromkeys(["", *map(key, markers)], GAP)
    codes, levels = np.empty(len(spellings), np.intp), list[str]()
    for place in np.argsort(-np.bincount(trimmed, counts), kind="stable").tolist():
        codes[place] = code = code_of.setdefault(key(spellings[place]), len(levels))
        if code == len(levels):
            levels.append(spellings[place])
    return Texts(codes[trimmed][texts.codes], tuple(levels))
