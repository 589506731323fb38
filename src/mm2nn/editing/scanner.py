"""What can be told from a model's words alone, while it is half typed and no parser would take it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from mm2nn.language import grammar

VARIABLE_WORDS = tuple(grammar.words_of(grammar.assignments("Variable", "kind")[0]))
_READING_WORDS = [grammar.leading_keywords(one.rule_name)[0] for one in grammar.alternatives(grammar.rule("Reading"))]

_TOKEN = re.compile(
    r"""(?P<comment>//[^\r\n]*|/\*[\s\S]*?(?:\*/|\Z))"""
    r"""|(?P<text>"(?:[^"\r\n]|"")*+"?|'(?:[^'\r\n]|'')*+'?)"""
    r"|(?P<unit>\[[^\[\]\r\n]*\]|\[[^\s\[\]]*)"
    r"|(?P<number>(?:[0-9]+(?:\.(?!\.)[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    r"|(?P<word>\w+)"
    r"|(?P<sign>->|\.\.\.?|[=!<>]=|[^\s\ufeff\u200b])"
)


@dataclass(frozen=True)
class Token:
    """A word, number, text, unit, sign or comment, and where it starts."""

    kind: str  # comment, text, unit, number, word or sign
    written: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.written)

    @property
    def is_open(self) -> bool:
        """Whether it still lacks its closing quote, bracket or line end."""
        written = self.written
        if self.kind == "text":
            return written.count(written[0]) % 2 == 1
        if self.kind == "comment":
            return written[1] == "/" or not written[2:].endswith("*/")
        return self.kind == "unit" and not written.endswith("]")

    @property
    def value(self) -> str:
        """Without quotes or brackets."""
        if self.kind not in ("text", "unit"):
            return self.written
        inner = self.written[1 : None if self.is_open else -1]
        return inner.replace(self.written[0] * 2, self.written[0])


@dataclass
class Named:
    """The files of a data block or of a join, as the text names them."""

    block: str  # its name, or empty
    path: Token
    is_joined: bool = False
    settings: dict[str, str] = field(default_factory=dict)
    markers: list[str] = field(default_factory=list)


def scan(text: str) -> list[Token]:
    """Splits any text into tokens."""
    return [Token(str(match.lastgroup), match[0], match.start()) for match in _TOKEN.finditer(text)]


def first_token(text: str, start: int) -> Token:
    """The next token from this offset on; an empty one at the end."""
    match = _TOKEN.search(text, start)
    return Token(str(match.lastgroup), match[0], match.start()) if match else Token("sign", "", len(text))


def named_files(text: str) -> list[Named]:
    """Each data block, and after it its joins."""
    found, tokens = list[Named](), [token for token in scan(text) if token.kind != "comment"]
    for at, token in enumerate(tokens):
        ahead = tokens[at + 1 : at + 3]
        if token.written == "data" and (kinds := [one.kind for one in ahead]):
            if kinds[0] == "text":
                found += _block(Named("", ahead[0]), tokens[at + 2 :])
            elif kinds == ["word", "text"] and ahead[0].written != "from":
                found += _block(Named(ahead[0].written, ahead[1]), tokens[at + 3 :])
    return found


def _markers(tokens: Sequence[Token]) -> list[str]:
    """The list that the tokens begin with."""
    found, sign = [], ""
    for token in tokens:
        if token.kind in ("text", "number"):
            found.append(sign + token.value)
        elif token.written not in ",+-":
            break
        sign = "-" * (token.written == "-")
    return found


def _block(block: Named, rest: Sequence[Token]) -> list[Named]:
    found, depth = [block], 0
    for at, (token, following) in enumerate(pairwise(rest)):
        depth += (token.written == "{") - (token.written == "}")
        if depth < 1 or (token.written, following.kind) in (("data", "text"), ("process", "word")):
            break
        if token.written == "missing":
            block.markers += _markers(rest[at + 1 :])
        elif token.written == "database":
            block.settings["database"] = ""
        elif following.kind == "text" and token.written == "join":
            found.append(Named(block.block, following, is_joined=True, markers=block.markers))
        elif following.kind == "text" and token.written in _READING_WORDS and not following.is_open:
            found[-1 if depth > 1 else 0].settings[token.written] = following.value
    return found
