"""Every quick way to run a program must agree with `Program.run`."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import formulas
from mm2nn.ir import row_evaluator
from mm2nn.ir.columns import Texts, from_table, part_of, to_array, to_frame
from mm2nn.ir.estimators import LEAF, Forest, Layer, Network, Tree
from mm2nn.ir.expressions import Reference, call
from mm2nn.ir.functions import FUNCTIONS, Function
from mm2nn.ir.packed_estimators import PackedForest, StackedNetworks
from mm2nn.ir.program import Estimate
from predictors import FEATURES, PREDICTORS, RAW, assert_same, of_expressions, regressor, typed
from support import examples

TABLE = typed(formulas.ROWS, formulas.FIELDS)


def assert_all_paths_agree(predictor, table):
    columns = predictor.program.run(from_table(table), len(table))
    plain = {name: np.broadcast_to(to_array(columns[name]), len(table)).copy() for name in predictor.outputs}
    expected = to_frame(plain, table.index)
    assert_same(predictor.evaluate(table), expected)
    run = row_evaluator.compile_program(predictor.plan)
    kinds = {field.name: field.kind for field in predictor.program.fields}
    for place, record in enumerate(table.to_dict("index").values()):
        row = run({k: None if kinds[k] == "category" and pd.isna(v) else v for k, v in record.items()})
        for name, values in plain.items():
            if values.dtype == object:
                assert row[name] == (None if pd.isna(values[place]) else values[place])
            else:
                assert row[name] == pytest.approx(values[place], rel=1e-9, abs=1e-15, nan_ok=True)


@settings(max_examples=examples(150), derandomize=True, deadline=None)
@given(st.lists(formulas.EXPRESSIONS, min_size=1, max_size=4), st.sets(st.integers(0, len(TABLE) - 1)))
def test_random_expressions_on_random_rows(expressions, rows):
    predictor = of_expressions(formulas.FIELDS, expressions)
    assert_all_paths_agree(predictor, TABLE.iloc[sorted(rows)])
    assert_same(predictor.evaluate(TABLE.dropna()), predictor.evaluate(TABLE).loc[TABLE.dropna().index])


def test_every_function():
    predictor = of_expressions(formulas.FIELDS, formulas.EVERY_FUNCTION)
    for table in (TABLE, TABLE.dropna(), *(TABLE.iloc[[row]] for row in range(len(TABLE)))):
        assert_all_paths_agree(predictor, table)


@pytest.mark.parametrize("name", PREDICTORS)
def test_every_estimator(name):
    table = typed(RAW, PREDICTORS[name].program.fields)
    for rows in (table, table[:6], table[:0]):
        assert_all_paths_agree(PREDICTORS[name], rows)


def test_unknown_functions_and_estimators_take_the_plain_way(monkeypatch):
    monkeypatch.setitem(FUNCTIONS, "cube", Function(lambda x: x**3))
    monkeypatch.setitem(FUNCTIONS, "title", Function(lambda texts: texts.spelled(str.title), "text", "t"))
    x, s = Reference("x"), Reference("s")
    expressions = [call("+", call("cube", x), call("cube", 2)), call("concat", call("title", s), call("title", "a"))]
    assert_all_paths_agree(of_expressions(formulas.FIELDS, expressions), TABLE)
    predictor = regressor(Estimate(("e",), lambda features: features.max(axis=1, keepdims=True), FEATURES))
    assert_all_paths_agree(predictor, typed(RAW, predictor.program.fields))


def random_tree(random):
    splits = random.integers(0, 30)
    feature, left = np.full(2 * splits + 1, LEAF), np.zeros(2 * splits + 1, int)
    for split in range(splits):
        node = random.choice(np.flatnonzero(feature[: 2 * split + 1] == LEAF))
        feature[node], left[node] = random.integers(3), 2 * split + 1
    gap_goes_left = random.random(len(left)) < 0.5 if random.random() < 0.7 else None
    threshold = random.choice([-np.inf, -1, 0, 0.5, 1, np.inf], len(left))
    return Tree(feature, threshold, left, left + 1, random.normal(size=len(left)), gap_goes_left)


@settings(max_examples=examples(25), derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.integers(1, 40), st.sampled_from([0, 1, 2, 50, 1025]))
def test_walking_gives_the_same_bits_as_tree_after_tree(seed, trees, rows):
    random = np.random.default_rng(seed)
    forest = Forest(tuple(random_tree(random) for _ in range(trees)))
    features = random.choice([-np.inf, -1, -0.3, 0, 0.5, 1, 2, np.inf, np.nan], (rows, 3))
    np.testing.assert_array_equal(PackedForest(forest)(features), forest(features))


def test_a_gap_goes_right_unless_the_node_says_left():
    nodes = [np.array(each) for each in ([0, LEAF, LEAF], [0.0, 0, 0], [1, 0, 0], [2, 0, 0], [0.0, 1, 20])]
    forest = Forest((Tree(*nodes), Tree(*nodes, np.array([True, False, False]))))
    assert forest(np.array([[np.nan], [-1], [1]]))[:, 0].tolist() == [21, 2, 40]


def test_a_part_keeps_only_its_own_spellings():
    part = part_of(Texts(np.array([0, 4, -1, 2, 3]), tuple("abcde")), slice(1, 4))
    assert (part.objects().tolist(), part.spellings) == (["e", None, "c"], ("c", "e"))


def test_a_worker_is_sent_no_plan():
    predictor = replace(PREDICTORS["committee"])
    before = pickle.dumps(predictor)
    predictor.evaluate(typed(RAW, predictor.program.fields))
    assert len(pickle.dumps(predictor)) == len(before)


def test_stacked_networks_agree_over_many_rows_and_at_the_ends_of_tanh():
    random = np.random.default_rng(0)
    shapes = ((2, 3, "tanh"), (3, 1, "identity"))
    members = [
        Network(tuple(Layer(random.normal(size=(a, b)), random.normal(size=b), f) for a, b, f in shapes)) for _ in "ab"
    ]
    rows = random.normal(size=(2500, 2)) * np.geomspace(1e-9, 1e9, 2500)[:, None]
    rows[7, 0] = np.nan
    np.testing.assert_allclose(StackedNetworks(members)(rows), np.hstack([one(rows) for one in members]), 0, 1e-13)
