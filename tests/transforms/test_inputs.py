import numpy as np
import pytest

from mm2nn.pipeline.fit import fit
from mm2nn.transforms.drop_constant import drop_constant
from mm2nn.transforms.prune_undeclared import prune_undeclared
from mm2nn.transforms.select_features import select_features
from mm2nn.transforms.watch_inputs import watch_inputs
from plants import draft, uniform

SEEDS = range(3)


def removed(result):
    return {decision.removed: decision.text for decision in result.trace if decision.removed}


def test_undeclared_columns_are_traced():
    table, noise = uniform(20, "a")
    assert list(removed(prune_undeclared(draft(table.assign(y=noise), unused_columns=("Shift",))))) == ["Shift"]


def test_constant_and_empty_inputs_go():
    table, noise = uniform(20, "a")
    table = table.assign(same=4.5, tool="T1", empty=np.nan, sparse=[7.0, np.nan] * 10, y=noise)
    result = drop_constant(draft(table, keep=("same",)))
    assert result.inputs == ("a",)
    assert removed(result) == {
        "same": "it is 4.5 in every row, so `keep` cannot hold it",
        "tool": 'it is "T1" in every row',
        "empty": "it is empty in every row",
        "sparse": "it is 7 in every row that has a value",
    }


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("law", "needed"),
    [
        (lambda t: t.a * t.b, "ab"),
        (lambda t: np.sign(t.a) * np.sign(t.b), "ab"),
        (lambda t: t.a**2, "a"),
        (lambda t: np.cos(6 * t.a) + t.b, "ab"),
        (lambda t: 5 * t.a + 0.3 * t.b, "ab"),
    ],
    ids=["product", "xor", "square", "wave", "weak beside strong"],
)
def test_interactions_and_curves_stay_and_noise_goes(law, needed, seed):
    table, noise = uniform(300, "abcdef", seed)
    assert select_features(draft(table.assign(y=law(table) + 0.1 * noise))).inputs == tuple(needed)


@pytest.mark.parametrize("seed", SEEDS)
def test_of_two_inputs_that_moved_in_step_one_stays_and_the_other_is_watched(seed):
    table, noise = uniform(200, "abc", seed)
    table = table.assign(twin=table.a + 0.001 * table.c, y=table.a + 0.1 * noise)
    result = watch_inputs(select_features(draft(table, units=dict.fromkeys(table, ""), settable={"c"})))
    assert {*result.inputs} <= {"a", "twin"}
    assert {*result.inputs, *result.watched} == {"a", "twin", "c"}


def test_a_category_that_matters_stays():
    table, noise = uniform(200, "ab")
    table = table.assign(tool=["T1", "T2", "T3", "T4"] * 50, shift=["early"] * 100 + ["late"] * 100)
    assert select_features(draft(table.assign(y=(table.tool == "T3") + 0.1 * noise))).inputs == ("tool",)


def test_keep_holds_an_input_that_does_nothing():
    table, noise = uniform(200, "abc")
    assert select_features(draft(table.assign(y=table.a + 0.1 * noise), keep=("c",))).inputs == ("a", "c")


@pytest.mark.parametrize("seed", SEEDS)
def test_nothing_stays_for_a_metric_that_is_noise(seed):
    table, noise = uniform(200, "abcdef", seed)
    result = select_features(draft(table.assign(y=noise)))
    assert result.inputs == ()
    assert result.trace[-1].text == "nothing predicts y"


@pytest.mark.parametrize("seed", SEEDS)
def test_a_few_gaps_in_a_strong_input_neither_hide_a_weak_one_nor_get_a_fit_of_their_own(seed):
    table, noise = uniform(300, "abc", seed)
    table["y"] = 10 * table.a * (2 + table.c) + 0.3 * table.b + 0.05 * noise
    table.loc[::25, "a"] = np.nan
    state = draft(table, family="linear")
    predicted = fit(state.task, state.rows).predictor.evaluate
    new = uniform(200, "abc", seed + 10)[0]
    assert np.abs(predicted(new).predicted_y - 10 * new.a * (2 + new.c) - 0.3 * new.b).max() < 0.1
    filled, typed = (predicted(new.assign(a=value)).predicted_y for value in (np.nan, table.a.median()))
    np.testing.assert_allclose(filled, typed)


def test_a_gap_that_tells_something_is_learned_from():
    table, noise = uniform(300, "ab")
    table.loc[::10, "a"] = np.nan
    state = draft(table.assign(y=table.a.fillna(5) + table.b + 0.05 * noise), family="linear")
    assert fit(state.task, state.rows).predictor.evaluate(table[:1]).predicted_y[0] == pytest.approx(
        5 + table.b[0], abs=0.1
    )
