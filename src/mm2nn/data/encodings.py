"""Which encoding a text is in: its byte order mark's; else UTF-8, if it is valid; else the stated code page."""

import codecs
import re
from contextlib import suppress

from mm2nn.data.errors import DataError, problem, quoted

ASSUMED = "cp1252"
UNICODE = ("utf-8", "utf-8-sig", "utf-16")
HOW_TO_NAME = 'write its code page in the data block, as in `encoding "cp1251"` (in scoring, give `--encoding`)'

_MARKS = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
# Under these names Windows writes a larger set, with signs such as ℃ and ①.
_AS_ON_WINDOWS = {"shift_jis": "cp932", "gb2312": "gbk", "euc_kr": "cp949", "big5": "cp950", "utf-16": "utf-16-le"}
_PLAIN = "a1,+;\\u0041\x1b$B\r\n"  # a code page leaves all of this as it is
# What other code pages become in Windows-1252, and no Western word is: four bytes in a row that are not ASCII, as in
# Cyrillic, Greek, Chinese or Korean; Polish ą or ł within a word; Japanese katakana.
_GARBLED = re.compile(rb"[\x80-\xff]{4,24}|[A-Za-z]{0,20}(?:[a-z]\xb9|[aeiouy]\xb3)[a-z]{1,20}|(?:\x83.){3,12}")


def codec_named(name: str) -> str:
    """Python's name for a code page. Raises DataError for any other name."""
    with suppress(LookupError, ValueError):
        codec = codecs.lookup(name.strip().lower().replace("windows-", "cp")).name
        if codec.startswith("utf-16") or _PLAIN.encode().decode(codec) == _PLAIN:
            return _AS_ON_WINDOWS.get(codec, codec)
    message = f'`encoding` is a code page such as "cp1250", "cp1251", "gbk" or "shift_jis", not {quoted(name)}'
    raise DataError(problem("bad-setting", message))


def encoding_in(data: bytes, stated: str | None = None) -> str:
    """`data` ends between two characters."""
    codec = codec_named(stated) if stated else ASSUMED
    if mark := next(filter(data.startswith, _MARKS), None):
        return _MARKS[mark]
    if codec.startswith("utf-16") and b"\0" in data:
        return codec
    try:
        data.decode()
    except UnicodeError:
        return codec
    return "utf-8"


def garbled_word(data: bytes) -> str | None:
    """A word, as Windows-1252 shows it, which gives away that the text is in another code page."""
    words = (word for word in _GARBLED.findall(data) if len(set(word)) > 2)  # or it is a ruled line
    return next((word.decode(ASSUMED, "replace") for word in words), None)


def as_text(data: bytes) -> str | None:
    """None if it is no text."""
    try:
        return data.decode(encoding_in(data))
    except UnicodeError:
        return None
