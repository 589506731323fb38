"""One version of an editor's text, and places in it as the protocol counts them."""

import re
from bisect import bisect_right
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from pathlib import Path

from lsprotocol import types
from pygls.uris import to_fs_path
from pygls.workspace import PositionCodec

from mm2nn.editing.outline import Outline
from mm2nn.editing.scanner import Named, Token, named_files, scan


@dataclass(frozen=True, eq=False)
class Document:
    """An open text, with its tokens and its outline."""

    uri: str
    written: str
    version: int
    codec: PositionCodec

    @cached_property
    def path(self) -> Path | None:
        """None for a buffer that is in no folder yet."""
        path = to_fs_path(self.uri)
        return Path(path) if path and Path(path).parent.is_dir() else None

    @cached_property
    def text(self) -> str:
        """Offsets count in this. A byte order mark keeps its column, as a space."""
        return re.sub("^\ufeff", " ", "\n".join(self._lines))

    @cached_property
    def tokens(self) -> list[Token]:
        return scan(self.text)

    @cached_property
    def files(self) -> list[Named]:
        return named_files(self.text)

    @cached_property
    def outline(self) -> Outline:
        return Outline(self.text)

    def changed(self, change: types.TextDocumentContentChangeEvent, version: int) -> "Document":
        span = getattr(change, "range", None)
        start, end = (self.offset(span.start), self.offset(span.end)) if span else (0, len(self.text))
        return replace(self, written=self.text[:start] + change.text + self.text[end:], version=version)

    def tokens_before(self, offset: int) -> list[Token]:
        """Those that start before it."""
        return self.tokens[: bisect_right(self.tokens, offset - 1, key=lambda token: token.start)]

    def offset(self, position: types.Position) -> int:
        if position.line >= len(self._lines):
            return len(self.text)
        widths = accumulate(map(self.codec.client_num_units, self._lines[position.line]))
        return self._starts[position.line] + bisect_right(list(widths), position.character)

    def offset_of(self, line: int, column: int) -> int:
        """Of a fault, which counts characters and lines from 1."""
        return self._starts[line - 1] + column - 1

    def end_of_line(self, offset: int) -> int:
        return self._starts[bisect_right(self._starts, offset)] - 1

    def range(self, start: int, end: int) -> types.Range:
        return types.Range(self._position(start), self._position(end))

    def _position(self, offset: int) -> types.Position:
        line = bisect_right(self._starts, offset) - 1
        return types.Position(line, self.codec.client_num_units(self._lines[line][: offset - self._starts[line]]))

    @cached_property
    def _lines(self) -> list[str]:
        return re.split("\r\n?|\n", self.written)  # pygls also breaks lines at signs where no editor does

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self._lines)]
