"""The text of a model file, and places in it."""

import os
import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from mm2nn.common.errors import Fault, InputError, Position, similar_path
from mm2nn.common.text import as_typed, printable
from mm2nn.data.encodings import as_text
from mm2nn.ir.columns import compose_accents

AS_TEXT = Path("<model>")  # stands for the file of a model that has none
MOST_BYTES = 500_000
LONGEST_LINE_SHOWN = 400
DATA_SUFFIXES = {".csv", ".tsv", ".xls", ".xlsx", ".xlsm", ".ods", ".parquet", ".h5", ".mat", ".jsonl"}
_QUOTED_OR_WORD = re.compile(r"""//.*|"[^"\n]*"|'[^'\n]*'|(?P<word>[\w\u0300-\u036f]+)""")


@dataclass(frozen=True)
class Source:
    """A model file's name and text."""

    file: str
    text: str

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text)), len(self.text) + 1]

    def position(self, offset: int) -> Position:
        line = bisect_right(self._starts, offset)
        start, end = self._starts[line - 1], self._starts[line] - 1
        shown = self.text[start:end] if end - start <= LONGEST_LINE_SHOWN else ""
        return Position(self.file, line, offset - start + 1, printable(shown))

    def refusal(self, offset: int, message: str, check: str = "syntax") -> InputError:
        return InputError(Fault(message, self.position(offset), check))


def path_and_text(model: Path | str) -> tuple[Path, str | None]:
    """A model's file; or, if it was given as text, a name for it in the working folder, and the text."""
    is_text = isinstance(model, str) and re.search("[{\n]", model) and not os.path.lexists(model)
    return (AS_TEXT, str(model)) if is_text else (Path(model), None)


def read_bytes(path: Path) -> bytes:
    """A model file's content. Raises InputError for a folder, a data file or an absent one."""
    if path.is_dir():
        raise InputError(Fault(f"{path} is a folder; name a model file (.mfg)", check="unreadable"))
    if path.suffix.lower() in DATA_SUFFIXES:
        command = f"mm2nn init {as_typed(path)} --metric COLUMN -o model.mfg"
        message = f"{path} is data, not a model; `{command}` drafts a model of it"
        raise InputError(Fault(message, check="unreadable"))
    try:
        with path.open("rb") as file:
            return file.read(MOST_BYTES + 1)
    except FileNotFoundError:
        raise InputError(Fault(f"there is no file {path}{similar_path(path)}", check="unreadable")) from None
    except OSError as error:
        raise InputError(Fault(f"{path} can't be read: {error.strerror}", check="unreadable")) from None


def decode_source(path: Path, data: bytes) -> Source:
    """A model file's text, with plain line ends. Raises InputError if it is too large, or no text."""
    if len(data) > MOST_BYTES:
        message = f"{path} is larger than the limit of {MOST_BYTES // 1000} kB for a model; is it the data file?"
        raise InputError(Fault(message, check="too-large"))
    text = as_text(data)
    if text is None:
        raise InputError(Fault(f"{path} is no text file; save the model as plain text in UTF-8", check="unreadable"))
    return Source(str(path), _with_composed_names(re.sub("\r\n?", "\n", text)))


def _with_composed_names(text: str) -> str:
    """Texts stay as they are, since one may be the name of a file."""
    return _QUOTED_OR_WORD.sub(lambda found: compose_accents(found[0]) if found["word"] else found[0], text)
