"""The reported error must be the one that new rows will see."""

import numpy as np
import pandas as pd
import pytest

import mm2nn
from mm2nn.pipeline import validation
from mm2nn.pipeline.schemes import outer_splits
from mm2nn.pipeline.sequence import is_shuffled
from mm2nn.transforms.select_features import select_features
from plants import built, draft, uniform

pytestmark = pytest.mark.slow


def test_many_noise_columns_give_no_skill(tmp_path):
    table, noise = uniform(60, [f"x{k}" for k in range(200)])
    assert built(tmp_path, table.assign(y=noise), "predict y").summary["validation"]["r2"] < 0.05


def test_with_nothing_to_go_by_the_mean_is_exported(tmp_path):
    table, noise = uniform(150, "abc")
    result = built(tmp_path, table.assign(y=10 + noise))
    assert result.summary["verdict"].startswith("Nothing predicts y")
    np.testing.assert_allclose(mm2nn.load(result.folder).predict(table).predicted_y, 10 + noise.mean())


def test_a_held_out_metric_does_not_shape_its_own_prediction():
    table, noise = uniform(90, "abc")
    table["y"] = table.a + 0.1 * noise
    first = draft(table, hidden=(2,))
    schemes = outer_splits(first.rows, True, 0)
    tested = schemes["groups"][0].test
    table.loc[tested, "y"] = 1000 * table.c
    scores = [
        validation.fit_and_validate(one.task, one.rows, schemes)[1].planned
        for one in (first, draft(table, hidden=(2,)))
    ]
    np.testing.assert_array_equal(*(score.predicted[score.fold == 0] for score in scores))


def test_repeats_of_a_setting_stay_together(tmp_path):
    table, noise = uniform(40, "abc")
    repeated = pd.concat([table.assign(y=noise)] * 6).sample(frac=1, random_state=0)
    assert built(tmp_path, repeated, "predict y").summary["validation"]["r2"] < 0.2


def test_groups_stay_together(tmp_path):
    table, noise = uniform(15, "ab")
    table = pd.concat([table.assign(lot=range(15), y=noise)] * 15)
    table[["a", "b"]] += 0.001 * uniform(225, "ab", 1)[0].to_numpy()
    figures = built(tmp_path, table, "predict y", 'group by "lot"', ["lot"]).summary["validation"]
    assert figures["scheme"] == "groups"
    assert figures["r2"] < 0.3


def test_order_by_tests_on_later_rows(tmp_path):
    table, noise = uniform(240, "a")
    table["day"] = np.random.default_rng(0).permutation(240)
    table["y"] = np.where(table.day < 200, table.a, -table.a) + 0.05 * noise
    figures = built(tmp_path, table, data='order by "day"', hidden_columns=["day"]).summary["validation"]
    assert (figures["scheme"], figures["rows"]) == ("later", 120)
    assert figures["r2"] < 0.2


def test_campaigns_lead_with_the_worse_figure(tmp_path):
    settings, offsets = uniform(8, "ab")
    table, noise = uniform(320, "ab", 1)
    table = 0.02 * table + settings.to_numpy().repeat(40, axis=0)
    table = table.assign(y=offsets.repeat(40) + 0.1 * noise, t=range(320))
    summary = built(tmp_path, table, "predict y", 'time "t"', ["t"]).summary
    assert summary["validation"]["scheme"] == "blocks"
    assert summary["validation"]["rmse"] > 2 * summary["other_validations"][0]["rmse"]
    assert "flatters" in summary["verdict"]
    assert "<code>order by " in (tmp_path / "out/y/report.html").read_text(encoding="utf-8")
    assert '`order by "t"`' in summary["verdict"] and "from now on" not in summary["verdict"]


@pytest.mark.parametrize(("drift", "grade"), [(0, "rough"), (3, "poor")])
def test_two_campaigns_at_unlike_settings_are_not_poor_unless_they_drift_too(tmp_path, drift, grade):
    table, noise = uniform(300, "a")
    table.loc[200:, "a"] += 4
    table["y"] = table.a - table.a**2 + 0.6 * noise + drift * (table.index < 100)
    summary = built(tmp_path, table, "predict y using gaussian { keep a }").summary
    assert (summary["validation"]["scheme"], summary["grade"]) == ("blocks", grade)
    assert summary["validation"]["r2"] < 0.35


def test_a_verdict_on_shuffled_rows_gives_the_figure_for_blocks_that_are_somewhat_worse(tmp_path, monkeypatch):
    monkeypatch.setattr("mm2nn.pipeline.validation._much_worse", lambda *_: False)
    table, noise = uniform(90, "a")
    table = table.assign(y=table.a + np.repeat([-1, 0, 1], 30) + 0.1 * noise)
    summary = built(tmp_path, table, "predict y using linear { keep a }").summary
    (blocks,) = summary["other_validations"]
    assert summary["validation"]["scheme"] == "shuffled" and f"{blocks['rmse']:.3g}" in summary["verdict"]


def test_rows_in_random_order_are_seldom_taken_for_ordered_ones():
    tables = [uniform(30, "abcdef", seed)[0] for seed in range(200)]
    assert 0.85 < np.mean([is_shuffled(table) for table in tables]) < 1
    assert not any(is_shuffled(table.assign(f=table.f + np.arange(30) / 10)) for table in tables)


@pytest.mark.parametrize(("drift", "schemes"), [(0, {"shuffled"}), (0.1, {"shuffled", "blocks"})])
def test_blocks_are_tried_where_only_the_errors_show_an_order(drift, schemes):
    table, noise = uniform(200, "a")
    table["y"] = table.a + drift * np.linspace(0, 1, 200) + 0.01 * noise
    problem = draft(table, family="linear")
    _, found = validation.fit_and_validate(problem.task, problem.rows, outer_splits(problem.rows, False, 0))
    assert is_shuffled(table) and {score.scheme for score in found.scores} == schemes


@pytest.mark.parametrize("column", ["a", "y"])
def test_a_table_that_is_merely_sorted_does_not(tmp_path, column):
    table, noise = uniform(240, "ab")
    table = table.assign(y=np.sin(4 * table.a) + table.b + 0.25 * noise).sort_values(column)
    summary = built(tmp_path, table, "predict y { hidden 6 }").summary
    assert summary["validation"]["scheme"] == "shuffled"
    assert f"sorted by {column}" in summary["verdict"]


def test_a_few_extreme_rows_do_not_earn_a_good_grade(tmp_path):
    table, noise = uniform(400, "b")
    table["a"] = (np.arange(400) % 50 == 0).astype(float)
    summary = built(tmp_path, table.assign(y=40 * table.a + noise), "predict y { keep a, b  hidden 2 }").summary
    assert summary["validation"]["r2"] > 0.9
    assert summary["verdict"].startswith("y is barely predictable")


def test_an_input_that_is_constant_in_one_fold_only(tmp_path):
    table, noise = uniform(60, "a")
    table = table.assign(rare=[1.0] + [0.0] * 59, y=table.a + 0.1 * noise)
    assert built(tmp_path, table, "predict y { keep rare  hidden 2 }").summary["validation"]["r2"] > 0.8


def test_the_final_model_has_the_inputs_that_the_tested_ones_had():
    """The quick judges of selection follow the peak badly, and on all rows they miss the input that scales it."""

    def plant(rows, seed):
        table, noise = uniform(rows, "ab", seed)
        return table.assign(y=np.exp(-6 * table.a**2) * (3 + 0.5 * table.b) + 0.05 * noise)

    state, new = draft(plant(40, 33)), plant(500, 100)
    assert select_features(state).inputs == ("a",)
    final, tested = validation.fit_and_validate(state.task, state.rows, outer_splits(state.rows, True, 0))
    assert list(final.preparation.inputs) == ["a", "b"]
    assert (final.predictor.evaluate(new).predicted_y - new.y).std() < 1.2 * tested.leading.rmse


def test_a_log_whose_last_season_bends_gets_a_model_that_has_learned_the_bend(tmp_path):
    def log(seed):
        table, noise = uniform(400, "ab", seed)
        table.loc[290:, "a"] += 3
        return table.assign(y=table.a + 3 * table.b * (table.a > 1.5) + 0.2 * noise, day=table.index)

    model = mm2nn.load(built(tmp_path, log(0), "predict y", 'order by "day"', ["day"]).folder)
    test = log(1)[290:]
    assert np.sqrt(np.mean((model.predict(test).predicted_y - test.y) ** 2)) < 0.4
