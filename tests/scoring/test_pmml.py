import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from judges import pypmml_scores
from mm2nn.common.errors import InputError
from mm2nn.formats import pmml
from mm2nn.generators.pmml import render
from mm2nn.ir.expressions import Reference, call
from mm2nn.ir.program import Field
from predictors import FIELDS, PREDICTORS, RAW, assert_same, of_expressions, typed
from support import examples

TABLE = typed(RAW, FIELDS)
X, Y = Reference("x"), Reference("y")


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("pmml") / "model.pmml"


def edited(name, pattern, replacement, examples=TABLE):
    text, count = re.subn(pattern, replacement, render(PREDICTORS[name], examples).decode(), count=1)
    assert count
    return text.encode()


@pytest.mark.parametrize("name", PREDICTORS)
def test_what_scoring_needs_to_know_survives(name, path):
    path.write_bytes(render(PREDICTORS[name], TABLE))
    loaded, written = pmml.read(path), PREDICTORS[name]
    assert (loaded.metric, loaded.outputs, loaded.reading) == (written.metric, written.outputs, written.reading)
    assert loaded.program.fields == written.program.fields


def test_ordinary_rows_are_kept_for_verification():
    assert render(PREDICTORS["network"], TABLE).count(b"<row>") == len(TABLE)


@pytest.mark.parametrize(
    ("expression", "fragile"),
    [
        (call("floor", call("/", X, Y)), (6.0, 2.0)),
        (call("-", X, Y), (1e12 + 1, 1e12)),
        (call("if", call("lessThan", X, Y), "low", "high"), (2.0, 2.0)),
        (call("*", X, Y), (1e200, 1e200)),
    ],
)
def test_a_row_that_hangs_on_rounding_is_no_verification_row(expression, fragile, path):
    predictor = of_expressions([Field("x", "x"), Field("y", "y")], [expression])
    path.write_bytes(render(predictor, pd.DataFrame([fragile, (7.0, 2.0)], columns=["x", "y"])))
    assert re.findall("<row><c1>([^<]+)", path.read_text()) == ["7.0"]
    assert pmml.read(path).outputs == predictor.outputs


@settings(max_examples=examples(30))
@given(
    name=st.sampled_from(list(PREDICTORS)),
    rows=st.lists(st.tuples(st.floats(allow_infinity=False), st.floats(allow_infinity=False)), max_size=4),
)
def test_a_written_document_loads_whatever_its_verification_rows(name, rows, path):
    raw = pd.DataFrame([(*row, "01") for row in rows], columns=RAW.columns).astype(RAW.dtypes)
    path.write_bytes(render(PREDICTORS[name], typed(raw, FIELDS)))
    assert pmml.read(path).outputs == PREDICTORS[name].outputs


@pytest.mark.slow
def test_an_edited_weight_scores_as_in_pypmml_where_no_rows_verify(path):
    path.write_bytes(edited("no hidden layer", r'weight="[^"]+"', 'weight="3"', TABLE[:0]))
    scores = pmml.read(path).evaluate(TABLE)
    assert_same(scores, pypmml_scores(path, RAW))
    assert not np.isclose(scores.iloc[0, 0], PREDICTORS["no hidden layer"].evaluate(TABLE).iloc[0, 0])


@pytest.mark.parametrize(
    ("name", "pattern", "replacement", "message"),
    [
        ("linear", r"(?s)<Segmentation.*", "", "damaged"),
        ("linear", r'intercept="0.5"', 'intercept="0.50001"', "verification row expects"),
        ("linear", r'intercept="0.5"', 'intercept="NaN"', "is not a number"),
        ("linear", r"<PMML", '<!DOCTYPE PMML [<!ENTITY a "b">]><PMML', "DOCTYPE"),
        ("linear", r"PMML-4_4", "PMML-2_1", "not a document of PMML 3.2 to 4.4"),
        ("linear", r'function="sqrt"', 'function="formatNumber"', '"formatNumber" is not supported'),
        ("linear", r"<Segmentation", "<Regression/><Segmentation", "<Regression> in <MiningModel> is not supported"),
        ("linear", r"<MiningField ", '<MiningField outliers="asMean" ', "outliers=.* is not supported"),
        ("linear", r'<FieldRef field="[^"]+"', '<FieldRef field="other"', '"other" is not defined'),
        ("network", r'from="0.1"', 'from="9.9"', 'no neuron "9.9"'),
        ("network", r'"tanh"', '"radialBasis"', "radialBasis.* is not supported"),
        ("forest", r'operator="lessOrEqual"', 'operator="near"', "near.* is not supported"),
        ("kernel", r'gamma="1"', 'gamma="2"', "gamma"),
        ("mean", r"<Constant[^>]*>4.25</Constant>", '<Apply function="abs">' * 300 + "</Apply>" * 300, "damaged"),
    ],
    ids=lambda value: value[:20],
)
def test_a_damaged_document_is_refused_with_its_line(name, pattern, replacement, message, path):
    path.write_bytes(edited(name, pattern, replacement))
    with pytest.raises(InputError, match=rf"model.pmml:\d+:\d+: .*{message}"):
        pmml.read(path)


def test_a_file_past_the_limit_is_refused(path, monkeypatch):
    path.write_bytes(render(PREDICTORS["linear"], TABLE))
    monkeypatch.setattr("mm2nn.formats.LARGEST_FILE", 1000)
    with pytest.raises(InputError, match="the limit for a model"):
        pmml.read(path)


def test_a_control_character_is_named():
    with pytest.raises(InputError, match="control character"):
        render(of_expressions([Field("x", "x\x01")], [X]), pd.DataFrame({"x": [1.0]}))


DOCUMENTS = {name: render(predictor, TABLE) for name, predictor in PREDICTORS.items()}


@settings(max_examples=examples(200))
@given(name=st.sampled_from(list(PREDICTORS)), random=st.randoms(use_true_random=True))
def test_any_slip_is_refused_or_loads_a_model_that_scores(name, random, path):
    root = etree.fromstring(DOCUMENTS[name])
    kind = random.choice(sorted({each.tag for each in root.iterdescendants()}))
    element = random.choice(list(root.iter(kind)))
    if element.attrib and random.random() < 0.6:
        element.set(random.choice(element.keys()), random.choice(["", "0", "-1", "status", "double", "string"]))
    else:
        element.getparent().remove(element)
    path.write_bytes(etree.tostring(root))
    with suppress(InputError):
        loaded = pmml.read(path)
        assert "status" in loaded.evaluate(typed(RAW, loaded.program.fields))
