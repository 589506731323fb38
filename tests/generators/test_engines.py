"""Outside engines and our own readers give what the evaluator gives."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import formulas
from judges import assert_valid_pmml, pypmml_scores, titus_scores
from mm2nn.common.errors import InputError
from mm2nn.generators import pfa, pmml
from mm2nn.ir.estimators import LEAF, Forest, Kernel, Linear, Tree
from mm2nn.ir.expressions import Call, as_level, call
from mm2nn.ir.expressions import Reference as R
from mm2nn.ir.functions import FUNCTIONS
from mm2nn.ir.predictor import Metric
from mm2nn.ir.program import Define, Estimate, Field, Program
from mm2nn.scoring.loading import load
from predictors import PREDICTORS, RAW, assert_same, network, of_expressions, typed
from support import examples


def own_scores(path, raw):
    predictor = load(path).predictor
    return predictor.evaluate(typed(raw, predictor.program.fields))


ENGINES = [
    pytest.param(("pmml", pypmml_scores), id="pypmml and JPMML", marks=pytest.mark.slow),
    pytest.param(("pfa", titus_scores), id="titus2"),
    pytest.param(("pmml", own_scores), id="our PMML reader"),
    pytest.param(("pfa", own_scores), id="our PFA reader"),
]


@pytest.fixture(scope="module", params=ENGINES)
def check(request, tmp_path_factory):
    """Exports a predictor, holds the engine's scores against the evaluator's, and returns them."""
    suffix, scores = request.param
    path = tmp_path_factory.mktemp("export") / f"model.{suffix}"

    def check(predictor, raw):
        table = typed(raw, predictor.program.fields)
        path.write_bytes(pmml.render(predictor, table) if suffix == "pmml" else pfa.render(predictor))
        found = scores(path, raw)
        assert_same(found, predictor.evaluate(table))
        return found

    return check


def estimating(fields, estimator):
    predictor = of_expressions(fields, [R("e")])
    estimate = Estimate(("e",), estimator, tuple(field.name for field in fields))
    return replace(predictor, program=Program(tuple(fields), (estimate, *predictor.program.steps)))


@pytest.mark.parametrize("name", PREDICTORS)
def test_every_estimator(check, name):
    check(PREDICTORS[name], RAW)


@pytest.mark.parametrize("name", PREDICTORS)
def test_pmml_is_valid(name, tmp_path, shared):
    predictor, path = PREDICTORS[name], tmp_path / "model.pmml"
    path.write_bytes(pmml.render(predictor, typed(RAW, predictor.program.fields)))
    assert_valid_pmml(path, shared)


def test_every_function(check):
    def called(expression):
        is_call = isinstance(expression, Call)
        return {expression.function}.union(*map(called, expression.arguments)) if is_call else set()

    assert set().union(*map(called, formulas.EVERY_FUNCTION)) == set(FUNCTIONS)
    check(of_expressions(formulas.FIELDS, formulas.EVERY_FUNCTION), formulas.ROWS)


@settings(max_examples=examples(25), phases=[Phase.generate])  # shrinking would take minutes in Java
@given(expressions=st.lists(formulas.EXPRESSIONS, min_size=4, max_size=6))
def test_random_expressions(check, expressions):
    check(of_expressions(formulas.FIELDS, expressions), formulas.ROWS)


@pytest.mark.parametrize("function", ["+", "/", "if"])
def test_the_deepest_formula_that_the_language_allows(check, function):
    deep = R("x")
    for step in range(100):
        deep = (
            call("if", call("equal", R("y"), step + 2), R("y"), deep)
            if function == "if"
            else call(function, deep, R("y"))
        )
    check(of_expressions(formulas.FIELDS, [deep]), formulas.ROWS)


def test_a_formula_deeper_than_a_parser_nests(check):
    deep = R("x")
    for _ in range(100):
        deep = call("floor", call("*", deep, 1.25))
    check(of_expressions(formulas.FIELDS, [deep]), formulas.ROWS)


def test_rounding_past_32_bits(check):
    rows = pd.DataFrame({"x": [2.0**31 + 0.5, -1.7e12 - 0.25, 2.0**52 + 1, 1e300, 2.5, -0.5, -1e-20, -0.0, None]})
    check(of_expressions([Field("x", "x")], [call("floor", R("x")), call("ceil", R("x"))]), rows)


def ladder(depth):
    """A tree that counts how many of 0, 1, 2… lie below its input."""
    nodes = np.arange(2 * depth + 1)
    feature = np.where((nodes % 2 == 0) & (nodes < 2 * depth), 0, LEAF)
    return estimating([Field("x", "x")], Forest((Tree(feature, nodes / 2, nodes + 1, nodes + 2, nodes // 2 * 1.0),)))


def test_the_deepest_tree(check):
    assert check(ladder(100), pd.DataFrame({"x": [2.5, 500]}))["out0"].tolist() == [3, 100]


def test_a_deeper_tree_is_not_written():
    with pytest.raises(InputError, match="at most 100 splits"):
        pmml.render(ladder(101), pd.DataFrame({"x": [1.0]}))


def test_the_most_layers_that_the_language_allows(check):
    layers = network([2, *[3] * 8, 1], ["tanh", "tanh", "identity", "logistic", *["rectifier", "tanh"] * 2, "identity"])
    check(estimating(formulas.FIELDS[:2], layers), formulas.ROWS.dropna())


def test_a_kernel_with_long_vectors(check):
    random, fields = np.random.default_rng(0), [Field(f"x{place}", f"x{place}") for place in range(500)]
    rows = pd.DataFrame(random.normal(size=(1, 500)) / 30, columns=[field.column for field in fields])
    check(estimating(fields, Kernel(random.normal(size=(3, 500)) / 30, np.ones(3))), rows)


def test_inputs_that_single_precision_would_merge(check):
    split = Tree(*map(np.array, ([0, LEAF, LEAF], [16777216.0, 0, 0], [1, 0, 0], [2, 0, 0], [0.0, 1, 2])))
    rows = pd.DataFrame({"x": [16777216.0, 16777217.0]})
    assert check(estimating([Field("x", "x")], Forest((split,))), rows)["out0"].tolist() == [1, 2]
    line = Linear(np.ones(1), -16777216.0)
    assert check(estimating([Field("x", "x")], line), rows)["out0"].tolist() == [0, 1]


def test_a_tiny_weight_is_exact(check):
    weight = 1.2345678901234567e-12
    scores = check(estimating([Field("x", "x")], Linear(np.array([weight]), 0.0)), pd.DataFrame({"x": [1.0]}))
    assert scores["out0"].tolist() == [weight]


def test_levels_that_look_like_one_number_stay_apart(check):
    levels = ["01", "1", "1.0", "na", "none", "=1+1", "a&b <5>", 'say "\\n"', "[[a]]>b", "a\r\nb", "a😀b"]
    tests = [formulas.shown(call("isIn", as_level(R("tool")), level)) for level in levels]
    rows = pd.DataFrame({"Tool": [f" {level.upper()}" for level in levels]})
    scores = check(of_expressions([Field("tool", "Tool", "category")], tests), rows)
    assert (scores.filter(like="out").to_numpy() == np.eye(len(levels))).all()


def test_names_that_clash_or_that_a_format_keeps_for_itself(check):
    names = ["input", "name", "größe", "grosse", "温度", "压力", "_1", "features", "type", "new", "fcn"]
    columns = ["Y", "a.b", "Temp (°C)", "temp (°c)", "温度", "x\ty", "1", "<&>", "e", "estimate.1", "'"]
    fields = [Field(name, column) for name, column in zip(names, columns, strict=True)]
    rows = pd.DataFrame([np.arange(len(names), dtype=float)], columns=columns)
    check(estimating(fields, Linear(3.0 ** np.arange(len(names)), 0.0)), rows)


def test_an_output_with_a_name_in_another_script(check):
    predictor = of_expressions([Field("x", "x")], [])
    program = predictor.program.then(Define("predicted_能量", R("x")))
    predictor = replace(predictor, metric=Metric("能量", "E"), program=program, outputs=("predicted_能量", "status"))
    check(predictor, pd.DataFrame({"x": [2.0]}))


def test_two_variables_read_one_column_under_their_own_markers(check):
    fields = [
        Field("a", "x", missing=("-1",)),
        Field("b", "x", missing=("0",)),
        Field("c", "s", "category", missing=("Off",)),
        Field("d", "s", "category"),
    ]
    rows = pd.DataFrame({"x": [-1.0, 0.0, 1.0, None], "s": ["Off", " off", "on", None]})
    check(of_expressions(fields, [*map(R, "abcd")]), rows)


def test_an_input_with_two_thousand_levels(check):
    known = call("isIn", as_level(R("s")), *(f"part {number}" for number in range(2000)))
    rows = pd.DataFrame({"s": ["Part 1999", "part 2000"]})
    scores = check(of_expressions([Field("s", "s", "category")], [formulas.shown(known)]), rows)
    assert scores["out0"].tolist() == [1, 0]
