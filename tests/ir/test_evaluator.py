"""The evaluator is what every export is held to, so its expected values here are worked out by hand."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given

import formulas
from mm2nn.ir import predictor as predictors_module
from mm2nn.ir.estimators import LEAF, Forest, Kernel, Layer, Linear, Network, Tree
from mm2nn.ir.expressions import Reference, as_level, call, claim_name, type_of
from mm2nn.ir.program import Define, Field, Program
from predictors import FIELDS, PREDICTORS, RAW, assert_same, of_expressions, typed

GAP, NO_TEXT = call("/", 0, 0), call("if", call("equal", 0, 1), "a")
TRUE, FALSE, UNKNOWN = call("equal", 0, 0), call("equal", 0, 1), call("equal", GAP, 0)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (call("/", 1, 2), 0.5),
        (call("/", 1, 0), None),
        (call("ln", 0), None),
        (call("sqrt", -1), None),
        (call("exp", 1000), None),
        (call("pow", GAP, 0), None),
        (call("pow", -8, 0.5), None),
        (call("floor", -1.5), -2),
        (call("min", 1, GAP), None),
        (call("notEqual", GAP, 1), None),
        (call("lessThan", "a", "b"), 1),
        (call("isIn", "01", "1", "1.0"), 0),
        (call("isIn", NO_TEXT, "a"), None),
        (call("isMissing", GAP), 1),
        (call("and", UNKNOWN, FALSE), 0),
        (call("and", UNKNOWN, TRUE), None),
        (call("or", UNKNOWN, TRUE), 1),
        (call("or", UNKNOWN, FALSE), None),
        (call("not", UNKNOWN), None),
        (call("if", TRUE, 1, GAP), 1),
        (call("if", FALSE, 1), None),
        (call("if", UNKNOWN, "a", "b"), None),
        (call("concat", "a", "", "b"), "ab"),
        (call("concat", "a", NO_TEXT), None),
        (as_level(call("concat", " É b\xa0")), "é b"),
        (call("likeliest", 0.2, 0.4, 0.4, "a", "b", "c"), "b"),
        (call("likeliest", 1, GAP, "a", "b"), None),
    ],
)
def test_values_and_gaps(expression, expected):
    (found,) = of_expressions([], [expression]).evaluate(pd.DataFrame(index=[0]))["out0"]
    assert (None if pd.isna(found) else found) == expected


@pytest.mark.parametrize(
    "expression",
    [call("+", 1, "a"), call("if", 1, 2), call("if", TRUE, 1, "a"), call("isIn", 1, GAP), call("likeliest", 1, 2, "a")],
)
def test_wrong_arguments_are_refused(expression):
    with pytest.raises(TypeError):
        type_of(expression, {})


@given(formulas.EXPRESSIONS)
def test_a_row_does_not_depend_on_its_neighbours(expression):
    predictor, rows = of_expressions(formulas.FIELDS, [expression]), formulas.ROWS
    parts = [predictor.evaluate(typed(part, formulas.FIELDS)) for part in (rows[:1], rows[1:8], rows[8:])]
    assert_same(pd.concat(parts), predictor.evaluate(typed(rows, formulas.FIELDS)))


@pytest.mark.parametrize(
    ("estimator", "expected"),
    [
        (Linear(np.array([2.0, -1]), 0.5), [0.5]),
        (Kernel(np.array([[1.0, 2], [0, 0]]), np.array([3.0, 1])), [3 + math.exp(-5)]),
        (Forest((Tree(*map(np.array, ([1, LEAF, LEAF], [2.0, 0, 0], [1, 0, 0], [2, 0, 0], [0.0, 3, 9]))),) * 2), [6]),
        (Network((Layer(np.ones((2, 1)), np.array([-1.0]), "logistic"),)), [1 / (1 + math.exp(-2))]),
        (Network((Layer(np.eye(2) * 1e4, np.zeros(2), "softmax"),)), [0, 1]),
    ],
)
def test_estimators(estimator, expected):
    assert estimator(np.array([[1.0, 2.0]]))[0].tolist() == pytest.approx(expected)


def test_long_and_empty_tables(monkeypatch):
    predictor, table = PREDICTORS["classifier"], typed(RAW, FIELDS)
    whole = predictor.evaluate(table)
    monkeypatch.setattr(predictors_module, "ROWS_AT_ONCE", 3)
    assert_same(predictor.evaluate(table), whole)
    assert predictor.evaluate(table[:0]).shape == (0, len(predictor.outputs))


def test_a_reduced_program_keeps_only_what_is_needed():
    x, y = Field("x", "x"), Field("y", "y")
    a, b, c = Define("a", Reference("x")), Define("b", Reference("y")), Define("c", Reference("a"))
    assert Program((x, y), (a, b, c)).reduced_to(["c"]) == Program((x,), (a, c))


def test_claimed_names_differ():
    taken = {"a_2"}
    assert len({claim_name("a", taken) for _ in range(9)} - {"a_2"}) == 9
