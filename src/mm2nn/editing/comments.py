"""Comments, between their marks and without."""

import re

from mm2nn.editing.scanner import scan
from mm2nn.language import grammar

COMMENT: re.Pattern[str] = grammar.rule("Comment").regex


def wording(space: str) -> str:
    """What the comments in a stretch between two tokens say."""
    return "\n".join(
        one[2:].removeprefix(" ") if one.startswith("//") else one[2:-2].strip() for one in COMMENT.findall(space)
    )


def mark_as_comment(words: str) -> list[str]:
    """Always with `//`, which nothing on its line can end."""
    return [f"// {line}".rstrip() for line in words.splitlines()]


def runs_to_line_end(space: str) -> bool:
    """Whether this ends in a // comment, so that nothing may follow on its line."""
    return any(one[0].startswith("//") and one.end() == len(space) for one in COMMENT.finditer(space))


def within(phrase: str) -> list[str]:
    """The comments in a piece of text."""
    return [token.written for token in scan(phrase) if token.kind == "comment"]


def without(phrase: str) -> str:
    """On one line."""
    line, end = "", 0
    for token in scan(phrase):
        if token.kind != "comment":
            line, end = line + " " * (token.start > end) + token.written, token.end
    return line
