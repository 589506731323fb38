"""The server's walk of the grammar and the TextMate grammar, each held to the textX grammar."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pygls.workspace import PositionCodec

from mm2nn.common.units import parse_unit
from mm2nn.editing.catalogue import FORM_OF_RULE
from mm2nn.editing.choices import OFFERED, fixed_choices
from mm2nn.editing.lsp import completion, navigation
from mm2nn.editing.lsp.data import Data
from mm2nn.editing.lsp.document import Document
from mm2nn.editing.lsp.hover import help_for, hover
from mm2nn.editing.scanner import scan
from mm2nn.editing.tables import tables
from mm2nn.editing.tolerant_parser import find_expected, marks
from mm2nn.language import declared_variables, grammar, read_model
from mm2nn.language.formulas.compiler import FUNCTION_NAMES
from support import ROOT, examples

GRAMMAR = (ROOT / "grammars" / "manufacturing.tx").read_text(encoding="utf-8")
RULES = dict(re.findall(r"^([A-Z][a-z]\w*):(.*?);$", GRAMMAR, re.MULTILINE | re.DOTALL))
KEYWORDS = set(re.findall(r"'([A-Za-z]+)'", " ".join(RULES.values()))) | {"and", "or"}
SAMPLES = sorted(ROOT.glob("samples/*/*.mfg"))
MILLING = ROOT / "samples" / "milling" / "model.mfg"


def test_each_name_in_the_grammar_is_a_new_one_or_has_a_list():
    slots = {(rule, name) for rule, body in RULES.items() for name in re.findall(r"(\w+)\+?=Name\b", body)}
    referring = {f"{rule}.{name}" for rule, name in slots if name not in ("name", "alias", "kind", "function")}
    assert referring <= set(OFFERED)


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_the_walk_agrees_with_the_parser(path):
    text = path.read_text(encoding="utf-8")
    document = Document(path.as_uri(), text, 1, PositionCodec())
    written = "".join(token.written for token in document.tokens if token.kind != "comment")
    assert "".join(text[mark.start : mark.end] for mark in marks(text)) == written
    variables = [one.name for one in document.outline.declarations if one.mark.part.slot == "Variable.name"]
    assert sorted(variables) == sorted(one.name for one in declared_variables(read_model(path, without_data=True).root))
    for mark in {mark.part.terminal: mark for mark in marks(text) if mark.part.is_keyword}.values():
        assert mark.part.terminal in [part.terminal for part in find_expected(text[: mark.start])]


@settings(max_examples=examples(60), deadline=None, derandomize=True)
@given(st.data())
def test_any_half_typed_text_gets_an_answer_within_it(drawn):
    text = drawn.draw(st.sampled_from([path.read_text(encoding="utf-8") for path in SAMPLES]))
    at = drawn.draw(st.integers(0, len(text)))
    typed = drawn.draw(st.text("\"'[]{}()/*\n ,=.a1µ😀", max_size=4))
    text, at = text[:at] + typed + text[at + drawn.draw(st.integers(0, 80)) :], at + len(typed)
    document = Document(MILLING.as_uri(), text, 1, PositionCodec())
    data = Data(document, tables(MILLING, text))
    cursor = document.range(at, at).start
    assert document.offset(cursor) == at
    for item in completion.complete(data, at, by_sign=False).items:
        span = item.text_edit.range
        assert span.start <= cursor <= span.end
        assert span.start.line == span.end.line
    told = hover(data, at)
    assert told is None or told.range.start <= cursor <= told.range.end
    for symbol in navigation.symbols(document):
        assert symbol.range.start <= symbol.selection_range.start < symbol.selection_range.end <= symbol.range.end


def beginnings(rule="Model", opening=""):
    """For each statement and setting, its example within those of the blocks around it."""
    for held in grammar.held_by(rule):
        form = FORM_OF_RULE[held]
        example = form.syntax.details["example"].partition("{")[0]
        yield opening, example
        yield from beginnings(held, f"{opening}{example} {'{' * (not form.holds_clauses)} ")


def test_each_keyword_of_the_grammar_is_offered_with_help_that_shows_it():
    examples = dict.fromkeys([*beginnings(), ("", "model m"), ('data "a" { ', 'join "b" on "c" before "d"')])
    texts = {opening + line[: token.end] + " " for opening, line in examples for token in scan(line)}
    texts |= {opening for opening, _ in examples} | {"process P { metric y = a "}
    parts = {part for text in texts for part in find_expected(text) if part.is_keyword}
    assert {part.terminal for part in parts} == KEYWORDS
    explained = {part.terminal for part in parts if re.search(rf"\b{part.terminal}\b", help_for(part))}
    assert KEYWORDS - explained <= {"and", "or", "not"}


def test_the_slots_that_the_editors_name_are_in_the_grammar():
    sources = " ".join(path.read_text(encoding="utf-8") for path in ROOT.glob("src/mm2nn/editing/**/*.py"))
    named = set(re.findall(r'"([A-Z][a-z]\w*\.\w+)"', sources)) - {"DataFrame.csv"}
    for slot in {*OFFERED, *named}:
        rule, name = slot.split(".")
        assert re.search(rf"\b{name}[+*]?=", RULES.get(rule, "")), slot


def test_choices_ranges_and_defaults_come_from_the_meta_model():
    text = "cycles k of s { samples 64 }\nbatches b { detector pca }\nclassify c from s { using "
    data = Data(Document(MILLING.as_uri(), text, 1, PositionCodec()), [])
    offered = completion.complete(data, len(text), by_sign=False).items
    assert [item.label for item in offered] == ["network", "linear", "trees", "best", "cnn"]
    assert re.findall(r"\d[\d,]*", hover(data, text.index("samples")).contents.value) == ["8", "2,000", "110"]
    assert "Hotelling" in hover(data, text.index("pca")).contents.value


def test_the_offered_units_are_all_understood():
    assert [unit for unit in fixed_choices()["unit"] if parse_unit(unit).unknown_words] == []


def test_highlighting_knows_just_the_words_of_the_language():
    highlighting = json.loads((ROOT / "editors/vscode/syntaxes/mfg.tmLanguage.json").read_text(encoding="utf-8"))

    def words(*names):
        lists = [re.search(r"\((\w+(?:\|\w+)*)\)", highlighting["repository"][name]["match"])[1] for name in names]
        return set("|".join(lists).split("|"))

    assert words("variable", "declaration", "keyword", "operator-word", "amount") == KEYWORDS
    assert re.fullmatch(highlighting["repository"]["choice"]["match"], "method kohonen")
    assert words("variable") == set(re.findall(r"\w+", RULES["VariableKind"]))
    assert words("function") == set(FUNCTION_NAMES)
