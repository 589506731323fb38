"""What can be told from a model's words alone, while it is half typed and no parser would take it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from mm2nn.language import grammar
from mm2nn.language.settings import syntax_by_rule

VARIABLE_WORDS = tuple(grammar.words_of(grammar.assignments("Variable", "kind")[0]))
_READING = {  # by their keywords, the settings that decide which columns a file has, and how its cells are read
    tuple(grammar.leading_keywords(one.rule_name)): syntax_by_rule()[one.rule_name]
    for one in grammar.alternatives(grammar.rule("Reading"))
    if one.rule_name not in ("Every", "Summary")
}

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


def _literals(tokens: Sequence[Token]) -> list[str]:
    """The list that the tokens begin with."""
    found, sign = [], ""
    for token in tokens:
        if token.kind in ("text", "number") and not token.is_open:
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
            block.markers += _literals(rest[at + 1 :])
        elif token.written == "database":
            block.settings["database"] = ""
        elif following.kind == "text" and token.written == "join":
            found.append(Named(block.block, following, is_joined=True, markers=block.markers))
        else:
            found[-1 if depth > 1 else 0].settings |= _reading(rest, at)
    return found


def _reading(tokens: Sequence[Token], at: int) -> dict[str, str]:
    """The reader's setting that begins at this place, if it is a finished one."""
    for size in (1, 2):
        syntax = _READING.get(tuple(token.written for token in tokens[at : at + size]))
        if syntax and syntax.feature and (values := _literals(tokens[at + size :])):
            is_allowed = not syntax.bounds or (values[0].isdecimal() and syntax.allows(float(values[0])))
            return {syntax.feature.name: "\n".join(values if syntax.feature.many else values[:1])} if is_allowed else {}
    return {}
