"""The evaluator in the page gives the engine's values."""

import json
from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import formulas
from mm2nn.generators.browser import print_program
from mm2nn.ir.estimators import Forest
from mm2nn.ir.program import Estimate
from mm2nn.reporting.rendering import bundle_script
from predictors import FIELDS, PREDICTORS, RAW, assert_same, forest, of_expressions, regressor, typed

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def check(browser):
    page = browser.new_page()
    page.add_script_tag(content=str(bundle_script("evaluator.js").text))

    def check(predictor, table):
        cells = table[[field.name for field in predictor.program.fields]].astype(object)
        rows = cells.where(cells.notna(), None).to_numpy().tolist()
        program = json.dumps(print_program(predictor.program, predictor.outputs), allow_nan=False)
        found = page.evaluate("([program, rows]) => rows.map(evaluator(JSON.parse(program)))", [program, rows])
        assert_same(pd.DataFrame(found, columns=predictor.outputs), predictor.evaluate(table))

    yield check
    page.close()


@pytest.mark.parametrize("name", PREDICTORS)
def test_every_kind_of_predictor(check, name):
    check(PREDICTORS[name], typed(RAW, FIELDS))


def test_gaps_take_their_side_in_a_hundred_thousand_nodes(check):
    trees = tuple(replace(tree, gap_goes_left=tree.value > 0) for tree in forest(100, 9, 2).trees)
    check(regressor(Estimate(("e",), Forest(trees), ("temp", "ratio"))), typed(RAW, FIELDS))


def test_every_function(check):
    check(of_expressions(formulas.FIELDS, formulas.EVERY_FUNCTION), typed(formulas.ROWS, formulas.FIELDS))


@given(st.lists(formulas.EXPRESSIONS, min_size=1, max_size=3))
def test_random_expressions(check, expressions):
    check(of_expressions(formulas.FIELDS, expressions), typed(formulas.ROWS, formulas.FIELDS))
