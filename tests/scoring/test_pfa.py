import json
import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import formulas
from judges import titus_scores
from mm2nn.common.errors import InputError
from mm2nn.formats import pfa
from mm2nn.generators.pfa import render
from mm2nn.ir.columns import BLANKS
from mm2nn.ir.expressions import Reference, call
from predictors import FIELDS, PREDICTORS, RAW, assert_same, of_expressions, typed
from support import examples

TABLE = typed(RAW, FIELDS)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("pfa") / "model.pfa"


def edited(name, pattern, replacement):
    text, count = re.subn(pattern, replacement, render(PREDICTORS[name]).decode(), count=1)
    assert count
    return text


@pytest.mark.parametrize("name", PREDICTORS)
def test_what_scoring_needs_to_know_survives(name, path):
    path.write_bytes(render(PREDICTORS[name]))
    loaded, written = pfa.read(path), PREDICTORS[name]
    assert (loaded.metric, loaded.outputs, loaded.reading) == (written.metric, written.outputs, written.reading)
    assert loaded.program.fields == written.program.fields


@pytest.mark.parametrize("name", PREDICTORS)
def test_names_are_legal_in_avro(name):
    document = json.loads(render(PREDICTORS[name]))
    names = [document["name"], *document["cells"], *document["fcns"]]
    names += [field["name"] for part in ("input", "output") for field in document[part]["fields"]]
    names += [symbol for step in document["action"][:-1] for symbol in step["let"]]
    assert all(re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", each) for each in names)


def test_trimming_takes_off_every_kind_of_space():
    assert "".join(filter(str.isspace, map(chr, range(0x110000)))) == BLANKS


def test_texts_are_ordered_as_in_titus(path):
    orders = [formulas.shown(call(name, Reference("s"), Reference("t"))) for name in formulas.ORDERINGS]
    predictor, table = of_expressions(formulas.FIELDS, orders), typed(formulas.ROWS, formulas.FIELDS)
    path.write_bytes(render(predictor))
    assert_same(titus_scores(path, formulas.ROWS), predictor.evaluate(table))
    assert_same(pfa.read(path).evaluate(table), predictor.evaluate(table))


@pytest.mark.parametrize(
    ("name", "pattern", "replacement"),
    [
        ("no hidden layer", r'"weights":\[\[[^,]+', '"weights":[[3'),
        ("network", r'"fcn":"u.rectifier"', '"fcn":"u.tanh"'),
        ("linear", r'"const":0.5', '"const":2'),
        ("linear", r"35\.0", "30.0"),
        ("forest", r'"pass":{"double":[^}]+', '"pass":{"double":4.0'),
        ("kernel", r'"const":0.0', '"const":1.5'),
        ("kernel", r'"negClass":\[\]', '"negClass":[{"supVec":[0,0,0,0,0,0,0,0],"coeff":-2}]'),
        ("classifier", r'"path":\[0\]', '"path":[1]'),
    ],
)
def test_an_edit_changes_the_score_as_in_titus(name, pattern, replacement, path):
    path.write_text(edited(name, pattern, replacement))
    scores = pfa.read(path).evaluate(TABLE)
    assert_same(scores, titus_scores(path, RAW))
    with pytest.raises(AssertionError):
        assert_same(scores, PREDICTORS[name].evaluate(TABLE))


def test_a_document_that_an_editor_saved_again_loads(path):
    document = json.loads(render(PREDICTORS["committee"])) | {"doc": "Checked in May"}
    text = json.dumps(document, indent=4, sort_keys=True, ensure_ascii=False)
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert_same(pfa.read(path).evaluate(TABLE), PREDICTORS["committee"].evaluate(TABLE))


@pytest.mark.parametrize(
    ("name", "pattern", "replacement", "message"),
    [
        ("linear", r'(?s)"cells".*', "", r"model.pfa:\d+:\d+: .*damaged"),
        ("linear", r'"mm2nn ', '"other ', "only the PFA documents that it wrote"),
        ("linear", r'"method"', '"begin": [], "method"', '"begin" is not supported'),
        ("linear", r'"map"', '"emit"', 'the method "map"'),
        ("linear", r'"outputs": "\[', '"outputs": "', "metadata is damaged"),
        ("linear", r"\[-9999.0\]", "[-1.0]", r'"Temp \(°C\)" with the gap markers'),
        ("linear", r'"m.sqrt"', '"m.abs"', 'function "sqrt" is not as mm2nn writes it'),
        ("linear", r'    "sqrt": .*\n', "", 'function "sqrt" is absent'),
        ("linear", r'"u.sqrt"', '"m.sqrt"', 'in the step "ratio": .*"m.sqrt" is not supported'),
        ("linear", r'"u.sqrt":\["grosse"', '"u.sqrt":["tool"', r"sqrt cannot take \(text\)"),
        ("linear", r'"u.sqrt":\["grosse"', '"u.sqrt":["status"', '"status" is not a value that an earlier step'),
        ("linear", r'"u.isMissing_text"', '"u.isMissing"', r"u.isMissing cannot take \(text\)"),
        ("linear", r'"let":{"ratio"', '"let":{"temp"', "one new name"),
        ("linear", r'"const":0.5', '"const":NaN', "expected a number, but found NaN"),
        ("linear", r'"const":0.5', '"const":1e999', "expected a number"),
        ("linear", r'"const":0.5', '"const":"0.5"', "expected a number"),
        ("linear", r'"coeff":\[', '"coeff":[1.0,', "expected 8 numbers"),
        ("linear", r'"const","type":"double"', '"const","type":"float"', "the type Regression"),
        ("network", r'"bias":\[', '"bias":[1.0,', "expected 4 numbers"),
        ("committee", r'"cell":"layers_2"', '"cell":"layers_1"', "used twice"),
        ("forest", r'"feature":0', '"feature":8', "from 0 to 7"),
        ("classifier", r'"path":\[0\]', '"path":[-1]', "from 0 to 4"),
        ("mean", "4.25", '{"m.abs":[' * 150 + "1" + "]}" * 150, "nested more than 100 deep"),
        ("mean", "4.25", "[" * 100_000 + "]" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_a_damaged_document_is_refused(name, pattern, replacement, message, path):
    path.write_text(edited(name, pattern, replacement))
    with pytest.raises(InputError, match=message):
        pfa.read(path)


@pytest.mark.parametrize("content", [b"", b"[]", b"\x89PNG\xff", b"input: double\n", b'{"input": "double"}'])
def test_another_kind_of_file_is_refused(content, path):
    path.write_bytes(content)
    with pytest.raises(InputError, match="PFA"):
        pfa.read(path)


def test_a_file_past_the_limit_is_refused(path, monkeypatch):
    path.write_bytes(render(PREDICTORS["linear"]))
    monkeypatch.setattr("mm2nn.formats.LARGEST_FILE", 1000)
    with pytest.raises(InputError, match="the limit for a model"):
        pfa.read(path)


def test_a_name_that_is_no_text_is_refused_as_in_titus(path):
    path.write_text(json.dumps(json.loads(render(PREDICTORS["linear"])) | {"name": 0}))
    with pytest.raises(InputError):
        pfa.read(path)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@settings(max_examples=examples(300))
@given(name=st.sampled_from(list(PREDICTORS)), random=st.randoms(use_true_random=True))
def test_any_slip_is_refused_or_scores_as_in_titus(name, random, path):
    document = json.loads(render(PREDICTORS[name]))
    holder, key = random.choice(list(places(document)))
    holder[key] = random.choice([None, True, 0, -1.5, "", "temp", "tool", "features", [], {}, [[]], {"string": "a"}])
    if random.random() < 0.3:
        del holder[key]
    path.write_text(json.dumps(document))
    with suppress(InputError):
        assert_same(pfa.read(path).evaluate(TABLE), titus_scores(path, RAW))
