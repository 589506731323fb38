"""Text to blocks and back: nothing is lost, and an edit changes only its own part."""

import re
from contextlib import suppress
from itertools import product

import pytest
from arpeggio import And, Match, OneOrMore, Optional, OrderedChoice, ZeroOrMore
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import mm2nn
from mm2nn.editing.blocks.block import NOTE, Block
from mm2nn.editing.blocks.palette import palette
from mm2nn.editing.blocks.reader import Item, match_pieces, read
from mm2nn.editing.blocks.roundtrip import MISREAD, print_verified
from mm2nn.editing.catalogue import CATEGORIES, FORM_OF_RULE, FORMS
from mm2nn.editing.choices import DECLARED, OFFERED, fixed_choices
from mm2nn.editing.scanner import scan
from mm2nn.language import grammar
from mm2nn.language.source import Source
from support import ROOT, examples

MODEL = """\
// The plant.
model Plant

data "rows.csv" {   // exported on Monday
    join "lab.csv" on "Lot" keep first
    group by "Part"    // stay together
}

process Mill {
    // Set by hand.
    parameter speed  [rpm]   in 1 .. 2 from 'Speed'
    parameter feed   [mm/s]             /* aligned */
    equipment Tool { parameter wear  parameter age }

    // parameter old

    metric energy = speed   // per cut
        * feed
}
predict energy /* soon trees */ using linear { hidden vote }
"""
TERMINALS = {
    "NAME": ["a", "Größe", "x_1", "e"],
    "TEXT": ['"a"', "'it''s'", '"// no */ comment"', '""', '" {😀} "'],
    "UNIT": ["[mm]", "[ m/*s ]", "[]"],
    "SIGNED": ["-1", "2.5", "+1e3"],
    "UNSIGNED": ["3", ".5"],
    "WHOLE": ["1", "20"],
    "FIRST": ["4"],
    "DOTS": ["..", "..."],
    "OPERATOR": ["+", "and", "<=", "*"],
    "PREFIX": ["-", "not"],
}
SPACES = [*[" "] * 12, "", "  ", "\n", "\n\n\t", "\u00a0", " // c{}\n  ", "\n//c{}\n\n", ' /* c{}\n " */ ', "/*c{}*/"]


def blocks_of(text):
    return read(Source("", text))


def find(root, type, **fields):
    return next(one for one, _ in root.walk() if one.type == type and fields.items() <= one.fields.items())


def holder_of(root, block):
    return next(one for one, _ in root.walk() if any(held is block for held in one.blocks))


def new(type, *blocks, **fields):
    return Block(id=f"new-{type}", type=type, fields=fields, blocks=list(blocks))


def text_of(root):
    result = print_verified(root)
    assert not result.objections
    return result.text


def comments_in(text):
    return sorted(token.written for token in scan(text) if token.kind == "comment")


def tokens(peg, random, depth=0):
    if isinstance(peg, Match):
        return [random.choice(TERMINALS.get(peg.rule_name) or peg.to_match.removesuffix(r"\b").split("|"))]
    if isinstance(peg, And) or (isinstance(peg, Optional) and random.random() < 0.4):
        return []
    if isinstance(peg, OrderedChoice):
        return tokens(peg.nodes[0] if depth > 24 else random.choice(peg.nodes), random, depth + 1)
    times = 1
    if isinstance(peg, ZeroOrMore | OneOrMore):
        most = 3 if peg._attr_name in ("statements", "settings", "members", "variables", "clauses") else 1
        times = random.randint(0, most if depth < 24 else 0) + isinstance(peg, OneOrMore)
    found = []
    for turn in range(times):
        found += tokens(peg.sep, random) if turn and peg.sep else []
        found += [token for part in peg.nodes for token in tokens(part, random, depth + 1)]
    return found


@st.composite
def models(draw):
    """Any text that the grammar allows, with comments and odd spaces between any two tokens."""
    random = draw(st.randoms(use_true_random=True))
    while True:
        words = [*tokens(grammar.rule("Model"), random), ""]
        text = "".join(random.choice(SPACES).format(at) + word for at, word in enumerate(words))
        with suppress(mm2nn.InputError):
            return text, blocks_of(text), random


def heads(peg):
    """Every sequence of keywords and attributes that a rule allows, without the blocks in it."""
    if isinstance(peg, And) or grammar.lists_blocks(peg):
        return [[]]
    if name := grammar.attribute(peg):
        return [[Item(name, word)] for word in grammar.words_of(peg) or [""]] + [[]] * isinstance(peg, Optional)
    if isinstance(peg, Match):
        return [[Item(None, word)] for word in TERMINALS.get(peg.rule_name, [peg.to_match])]
    ways = [heads(part) for part in peg.nodes]
    if isinstance(peg, OrderedChoice):
        return [head for way in ways for head in way]
    return [[item for head in parts for item in head] for parts in product(*ways)] + [[]] * isinstance(peg, Optional)


def test_every_way_to_write_a_statement_or_setting_has_a_block():
    waiting, seen = ["Model"], set()
    while waiting:
        seen.add(rule := waiting.pop())
        held = grammar.held_by(rule)
        for head in heads(grammar.rule(rule)):
            items = [item for item in head if not (held and item.text in ("{", "}"))]
            assert list(filter(None, match_pieces(FORM_OF_RULE[rule], items))) == items
        waiting += set(held) - seen
    assert seen == set(FORM_OF_RULE) == {"Model", *(form.rule for forms in CATEGORIES.values() for form in forms)}


def test_the_toolbox_is_filled_with_what_the_grammar_takes():
    assert set(OFFERED.values()) <= {*fixed_choices(), *DECLARED, "file", "column", "key", "term"}
    for type, shown in palette()["forms"].items():
        form = FORMS[type]
        assert sorted(re.findall(r"{(\w+)}", shown["label"])) == sorted(form.slots)
        assert set(form.slots) - form.optional <= set(form.example_fields), type
        assert not any(form.slots[name].objection(value) for name, value in form.example_fields.items())


def test_samples_and_the_models_of_the_docs_come_back_unchanged():
    samples = [path.read_text(encoding="utf-8") for path in ROOT.glob("samples/*/*.mfg")]
    pages = "\n".join(path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")])
    documented = []
    for text in re.findall(r"^```\w*\n(.*?)^```", pages, re.DOTALL | re.MULTILINE):
        with suppress(mm2nn.InputError):
            documented.append((text, blocks_of(text)))
    assert len(samples) > 10
    assert len(documented) > 10
    for text, root in [*documented, *((text, blocks_of(text)) for text in [*samples, MODEL, "", "\n", "// only"])]:
        assert text_of(root) == text


@pytest.mark.parametrize(("data", "metric"), [("milling/cuts.csv", "Energy (J)"), ("moulding/shots.csv", "Defect")])
def test_a_draft_comes_back_unchanged(data, metric):
    text = mm2nn.init(ROOT / "samples" / data, metric)
    assert text_of(blocks_of(text)) == text


@settings(max_examples=examples(150))
@given(models())
def test_any_model_comes_back_unchanged(model):
    text, root, _ = model
    assert text_of(Block.model_validate_json(root.model_dump_json())) == text


@given(models())
def test_a_moved_block_keeps_every_comment(model):
    text, root, random = model
    every = [one for one, _ in root.walk()]
    assume(len(every) > 1)
    moved = random.choice(every[1:])
    home = holder_of(root, moved)
    home.blocks.remove(moved)
    fitting = [one for one in every if NOTE not in (one.type, moved.type) and FORMS[one.type].holds(FORMS[moved.type])]
    holder = random.choice(fitting or [home])
    holder.blocks.insert(random.randint(0, len(holder.blocks)), moved)
    result = print_verified(root)
    assume(not result.objections)
    assert comments_in(result.text) == comments_in(text)


@settings(max_examples=examples(200))
@given(models(), st.text(st.sampled_from("a1 \"'\n/*{}[],") | st.characters(exclude_categories=["Cs"]), max_size=6))
def test_typed_text_is_refused_or_stays_in_its_field(model, typed):
    text, root, random = model
    block = random.choice([one for one, _ in root.walk() if one.fields])
    name = random.choice(list(block.fields))
    kinds, (start, end) = [one.type for one, _ in root.walk() if one.type != NOTE], print_verified(root).spans[block.id]
    block.fields[name] = typed
    result = print_verified(root)
    if result.objections or block is root:
        return
    assert [one.type for one, _ in blocks_of(result.text).walk() if one.type != NOTE] == kinds
    assert result.text.startswith(text[:start])
    assert result.text.endswith(text[end:].lstrip(" "))
    assert block.type == NOTE or comments_in(result.text) == comments_in(text)


@pytest.mark.parametrize(
    ("type", "known", "edit", "old", "expected"),
    [
        ("variable", {"name": "speed"}, {"kind": "metric"}, "parameter speed  [", "metric speed  ["),
        ("unit", {"bracketed": "rpm"}, {"bracketed": "[1/min]"}, "[rpm]", "[1/min]"),
        ("from", {}, {"column": 'A "B" */ // }'}, "'Speed'", '"A ""B"" */ // }"'),
        ("data", {}, {"name": "main"}, 'data "', 'data main "'),
        ("predict", {}, {"family": ""}, " using linear", ""),
        ("predict", {}, {"alias": "e"}, "linear", "linear as e"),
        ("formula", {}, {"formula": "feed"}, "= speed   // per cut\n        * feed", "=  // per cut\n    feed"),
        (
            "formula",
            {},
            {"formula": "age * wear"},
            "speed   // per cut\n        * feed",
            "age   // per cut\n        * wear",
        ),
        ("model", {}, {"name": "Works"}, "model Plant", "model Works"),
        (NOTE, {"text": "parameter old"}, {"text": "a\n*/ }"}, "// parameter old", "// a\n    // */ }"),
    ],
)
def test_an_edit_changes_only_its_field(type, known, edit, old, expected):
    root = blocks_of(MODEL)
    find(root, type, **known).fields.update(edit)
    assert text_of(root) == MODEL.replace(old, expected)


def test_comments_travel_with_their_block_and_a_free_one_stays():
    root = blocks_of(MODEL)
    process, speed, energy = find(root, "process"), find(root, "variable", name="speed"), find(root, "formula")
    process.blocks.remove(speed)
    find(root, "part").blocks.append(speed)
    process.blocks.remove(holder_of(root, energy))
    text = text_of(root)
    assert "parameter age\n        // Set by hand.\n        parameter speed  [rpm]   in 1 .. 2 from 'Speed' }" in text
    assert "process Mill {\n    parameter feed   [mm/s]             /* aligned */\n" in text
    assert "\n\n    // parameter old\n}" in text
    assert "per cut" not in text


def test_comments_can_be_edited():
    root = blocks_of(MODEL)
    assert find(root, "group_by").comment == "stay together"
    find(root, "group_by").comment = "as one */"
    find(root, "variable", name="speed").comment = ""
    find(root, "process").comment = "First\n} second"
    expected = MODEL.replace("stay together", "as one */").replace("    // Set by hand.\n", "")
    assert text_of(root) == expected.replace("process", "// First\n// } second\nprocess")


def test_new_blocks_follow_the_style_around_them():
    root = blocks_of(MODEL)
    find(root, "predict").blocks.append(new("inputs", variables="speed, feed"))
    find(root, "join").blocks.append(new("sheet", value="June"))
    find(root, "variable", name="wear").blocks.append(new("kind", kind="category"))
    expected = MODEL.replace("vote", "vote  inputs speed, feed").replace("wear", "wear: category")
    assert text_of(root) == expected.replace("first", 'first {\n        sheet "June"\n    }')


def test_a_new_model_is_laid_out_as_the_samples_are():
    root = blocks_of("")
    root.fields["name"] = "New"
    metric = new("variable", new("unit", bracketed="J"), kind="metric", name="y")
    root.blocks = [new("data", path="a.csv"), new("process", metric, name="P"), *[new("predict", metric="y")] * 2]
    assert text_of(root) == 'model New\n\ndata "a.csv"\n\nprocess P {\n    metric y [J]\n}\n\npredict y\npredict y\n'


@pytest.mark.parametrize(
    ("type", "edit", "said"),
    [
        ("from", {"column": ""}, "fill in"),
        ("from", {"column": "a\nb"}, "on one line"),
        ("from", {"column": "a\x01"}, "control character"),
        ("process", {"name": "A { } process B"}, "not a name"),
        ("range", {"low": "1,5"}, "decimal point"),
        ("formula", {"formula": "1 } predict x {"}, "not an expression"),
        ("formula", {"formula": "1 // so"}, "holds no comment"),
        ("formula", {"formula": "(" * 999 + "1" + ")" * 999}, "not an expression"),
    ],
)
def test_a_field_that_the_grammar_refuses_is_named(type, edit, said):
    root = blocks_of(MODEL)
    find(root, type).fields.update(edit)
    [(id, message)] = print_verified(root).objections
    assert id == find(root, type).id
    assert said in message


def test_blocks_that_would_run_together_are_refused():
    root = blocks_of("process P { parameter a [mm] = 2 }")
    find(root, "variable").blocks.reverse()
    assert print_verified(root).objections == [(find(root, "formula").id, MISREAD)]


def test_a_block_in_the_wrong_holder_is_refused():
    root = blocks_of(MODEL)
    find(root, "process").blocks.append(new("vote"))
    with pytest.raises(mm2nn.InputError, match="can't hold"):
        print_verified(root)
