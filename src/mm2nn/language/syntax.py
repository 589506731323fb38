"""Text to a parse tree, or the first syntax error in plain words."""

import re
from functools import cache
from importlib.resources import files
from typing import Any

from textx import TextXSyntaxError, metamodel_from_str

from mm2nn.common.errors import did_you_mean
from mm2nn.common.text import listed, literal
from mm2nn.language.source import Source

DEEPEST_BRACKETS = 25

_SPACES = " \t\n\f\u00a0\u2007\u2009\u202f\u200b\u3000\ufeff"
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_TOKEN = re.compile(r"""//[^\n]*|/\*[\s\S]*?(?:\*/|\Z)|"[^"\n]*"|'[^'\n]*'|\[[^\[\]\n]*\]|[0-9.]+|\w+|\S""")
_TERMINALS = {
    "NAME": "a name",
    "TEXT": "a text in quotes",
    "UNIT": "a unit in brackets",
    "SIGNED": "a number",
    "UNSIGNED": "a number",
    "WHOLE": "a whole number",
    "DOTS": '".."',
    "OPERATOR": "an operator",
}
_NO_COMMAS = "a number in a model has a decimal point and no commas, as in 1500.5"
# Tried in order, on the text from the error on.
_HINTS = {
    r"[“”„‘’‚«»]": 'curly quotes, as a word processor makes them, are not read; type straight ones: "…"',
    r"""["'](?:[^"'\n]*[“”‘’])""": 'this text ends in a curly quote; type a straight one: "…"',
    r""""[^"\n]*$|'[^'\n]*$""": "this text has no closing quote on its line",
    r"\[[^\]\n]*$": 'this unit has no closing "]" on its line',
    r"/\*|(?<=/)\*": 'this comment has no closing "*/"',
    r"[−–—]": 'this dash is no minus sign; type "-"',
    r"#": 'a comment starts with "//"',
    r";": 'statements need no ";" between them',
    r"&|\||!(?!=)": 'conditions are joined with the words "and", "or" and "not"',
    r"(?<=\*)\*": 'a power is written with "^"',
    r"(?<=<)>|≠": '"not equal" is written "!="',
    r"(?<=[0-9]),[0-9]": _NO_COMMAS,
}


@cache
def parser() -> Any:
    """textX's parser of the grammar."""
    grammar = (files("mm2nn.grammars") / "manufacturing.tx").read_text(encoding="utf-8")
    return metamodel_from_str(grammar, autokwd=True, auto_init_attributes=False, ws=_SPACES)


def parse(source: Source) -> Any:
    """The parse tree. Raises InputError at the first syntax error."""
    if control := _CONTROL.search(source.text):
        raise source.refusal(control.start(), f"a model can't hold the control character U+{ord(control[0]):04X}")
    tokens = [token for token in _TOKEN.finditer(source.text) if token[0][:2] not in ("//", "/*")]
    depth = 0
    for token in tokens:
        depth += (token[0] == "(") - (token[0] == ")")
        if depth > DEEPEST_BRACKETS:
            raise source.refusal(token.start(), f"brackets nest at most {DEEPEST_BRACKETS} deep", "too-large")
    try:
        return parser().model_from_str(source.text)
    except TextXSyntaxError as error:
        failure: Any = error.__cause__
        raise source.refusal(*_explained(source.text, failure.position, failure.rules, tokens)) from None


def _explained(text: str, at: int, rules: list[Any], tokens: list[re.Match[str]]) -> tuple[int, str]:
    words = list(dict.fromkeys(rule.to_match for rule in rules if _is_word(rule)))
    kinds = list(dict.fromkeys(_TERMINALS[rule.rule_name] for rule in rules if rule.rule_name in _TERMINALS))
    expected = listed(kinds + [f'"{word}"' for word in words], "or")
    before = [token for token in tokens if token.start() < at]
    for pattern, hint in _HINTS.items():
        if re.compile(pattern, re.MULTILINE).match(text, at):
            return at, hint
    if not (token := _TOKEN.search(text, at)):
        expected = '"}"' if "}" in words else expected
        return before[-1].end(), f"the file ends where {expected} should follow"
    found = token[0][:40]
    if found in ("and", "or", "not") and "a name" in kinds:
        return at, f'"{found}" is reserved, so it can\'t be a name or stand here'
    if found == ".." and [token[0] for token in before[-2:-1]] == [","]:
        return before[-2].start(), _NO_COMMAS
    if found == "=" and "an operator" in kinds:
        return at, 'a test for equality is written "=="'
    if level := re.search(r"\bin *[({][^(){}\n]*?([^\s,(){}\"'][^,(){}\"'\n]*)$", text[:at]):
        whole = (level[1] + re.split(r"[,)}\n]", text[at:], maxsplit=1)[0]).strip()
        if "," in words and found not in ",)}" and "\n" not in text[before[-1].end() : at]:
            return at, f"a level with spaces or signs in it goes in quotes, as in {literal(whole[:40])}"
    if "Hz" in words:
        return at, "a rate is written as in `rate 10 Hz`, `rate 1 [1/min]` or `rate 4 [1/h]`"
    hint = did_you_mean(found, words) if found.isalpha() else ""
    follows_on_line = before and "\n" not in text[before[-1].end() : at]
    if follows_on_line and found not in words and found.isalpha() and before[-1][0][0].isdigit():
        unit = re.split(r"//|[^\w/]", text[token.start() : token.start() + 40])[0]
        hint = f"; a unit goes in brackets, as in {before[-1][0]} [{unit}]"
    shown = found if found[0] in "\"'" else f'"{found}"'
    return at, f"expected {expected}, but found {shown}{hint}"


def _is_word(rule: Any) -> bool:
    return not rule.rule_name.isupper() and rule.rule_name != "Comment"
