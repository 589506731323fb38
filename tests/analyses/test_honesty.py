"""`ok`, the error bars and the grade mean what they say, on data as plants have it."""

import base64
import json
import re
import runpy

import numpy as np
import pandas as pd
import pytest

import mm2nn
import runtimes
from judges import pypmml_scores, titus_scores
from mm2nn.generators.portable.listing import Listing
from plants import built, uniform, write_model
from predictors import assert_same
from support import few_trees

pytestmark = pytest.mark.slow
LINEAR = "predict y using linear"


def built_with(folder, table, statement, **clauses):
    model = write_model(folder, table, statement)
    text = model.read_text()
    for name, clause in clauses.items():
        text = re.sub(rf"(metric|parameter) {name}\b", rf"\g<0> {clause}", text)
    model.write_text(text, encoding="utf-8")
    return mm2nn.build(model, folder / "out")[0]


def scores(result, table):
    scored = mm2nn.load(result.folder).predict(table)
    return scored.assign(held=table.y.between(scored.lower_y, scored.upper_y)) if "y" in table else scored


def tied(rows, seed):
    table, noise = uniform(rows, "abc", seed)
    table = table.assign(b=table.a + 0.05 * table.b, tool=np.where(table.c > 0, "fine", "rough"))
    return table.assign(y=5 + table.a + table.b + 2 * table.c + (table.tool == "fine") + 0.2 * noise)


@pytest.fixture(scope="module")
def tied_result(tmp_path_factory):
    table = tied(200, 0)
    table.loc[3, "a"], table.loc[9, "c"] = 99999, np.nan
    return built(tmp_path_factory.mktemp("tied"), table, "predict y { keep tool  hidden 2 }"), table


def test_every_engine_names_an_unusual_combination(tied_result, tmp_path):
    folder = tied_result[0].folder
    rows = [(0.2, 0.2, 0.5, "fine"), (0.8, -0.8, 0.5, "fine"), (0.2, 0.2, -0.8, "fine"), (0.8, -0.8, None, "fine")]
    new = pd.DataFrame(rows, columns=["a", "b", "c", "tool"])
    model = mm2nn.load(folder)
    ours = model.predict(new)
    named = [re.findall(r"(\w+) and (\w+) are in an unusual", status) for status in ours.status]
    assert (ours.status[0], named[1:]) == ("ok", [[("a", "b")], [("c", "tool")], [("a", "b")]])
    assert [model.predict_row(row)["status"] for row in new.to_dict("records")] == ours.status.tolist()
    others = [mm2nn.load(folder / "model.pfa").predict(new), titus_scores(folder / "model.pfa", new)]
    others += [
        pypmml_scores(folder / "model.pmml", new),
        *runtimes.in_workbooks([(Listing(model.predictor), new)], tmp_path),
    ]
    for runtime in (runtimes.in_python, runtimes.in_onnx, runtimes.in_c, runtimes.in_structured_text):
        others.append(runtime(Listing(model.predictor), new, tmp_path))
    for other in others:
        assert_same(other, ours)


def test_a_wild_value_neither_widens_the_range_nor_spoils_the_model(tied_result):
    result = tied_result[0]
    assert [one["rows"] for one in result.summary["suspects"]] == [["rows.csv:5"]]
    assert result.summary["training_inputs"]["a"]["high"] < 1
    assert (result.summary["grade"], result.summary["validation"]["rmse"] < 0.3) == ("good", True)
    assert scores(result, tied(5, 1).assign(a=5000)).status.str.startswith("a is outside").all()


def test_the_interval_holds_for_a_dead_sensor(tied_result):
    new = tied(1000, 1)
    assert 0.85 < scores(tied_result[0], new).query("status == 'ok'").held.mean() < 0.96
    assert 0.85 < scores(tied_result[0], new.assign(c=np.nan)).held.mean() < 0.97


def test_no_file_that_may_leave_holds_a_training_row(tied_result):
    result, table = tied_result
    for name in ("model.pmml", "model.pfa", "network.xmi", "profiler.json", "summary.json", "report.html"):
        text = (result.folder / name).read_text(encoding="utf-8")
        packed = [
            base64.b64decode(one) for one in re.findall(r'"([A-Za-z0-9+/]{40,}={0,2})"', text) if not len(one) % 4
        ]
        assert max(map(len, packed), default=0) < 4 * len(table)
        numbers = np.unique(np.array(re.findall(r"\d\.\d{3,}", text), float))
        there = [np.isclose(table[one].abs().to_numpy()[:, None], numbers, 0, 1e-9).any(axis=1) for one in "abc"]
        assert not np.all(there, axis=0).any()
    start = [one["start"] for one in json.loads((result.folder / "profiler.json").read_bytes())["inputs"]]
    assert (
        not np.isclose(np.sort(table[[*"abc"]]), sorted(one for one in start if one != str(one)), atol=0.002)
        .all(1)
        .any()
    )


def test_a_kernel_is_said_to_hold_training_rows(tmp_path, tied_result):
    assert "hold the inputs of training rows" in built(tmp_path, tied(30, 0), "predict y using gaussian").account
    assert "training rows" not in tied_result[0].summary["verdict"].replace("their training rows", "")


@pytest.mark.parametrize("family", ["network { hidden 2 }", "linear", "gaussian"])
def test_a_declared_range_holds_every_prediction_and_bound(tmp_path, family):
    def plant(rows, seed):
        table, noise = uniform(rows, "ab", seed)
        return table.assign(y=np.minimum(70 + 15 * table.a + 5 * table.b + noise, 75))

    scored = scores(built_with(tmp_path, plant(120, 0), f"predict y using {family}", y="in 0 .. 75"), plant(500, 1))
    assert scored[["predicted_y", "lower_y", "upper_y"]].to_numpy().max() == 75
    assert scored.held.mean() > 0.88


@pytest.mark.parametrize("family", ["network { hidden 1 }", "linear"])
def test_scrap_that_starts_at_a_threshold(tmp_path, family):
    table, noise = uniform(100, "ab")
    table["y"] = np.maximum(30 * (table.a - 0.4) + noise, 0).round()
    result = built(tmp_path, table, f"predict y using {family}")
    scored = scores(result, table)
    assert (scored.lower_y.min(), result.summary["suspects"]) == (0, [])
    assert scored.predicted_y[table.a < 0.2].max() < 0.2
    assert result.summary["validation"]["rmse"] < 1


def test_a_count_gets_poisson_regression(tmp_path):
    table, _ = uniform(300, "ab")
    rates = np.exp(0.5 + 2 * table.a + table.b)
    result = built(tmp_path, table.assign(y=np.random.default_rng(0).poisson(rates)), LINEAR)
    assert result.summary["equations"][0].count("exp(") == 1
    np.testing.assert_allclose(scores(result, table).predicted_y, rates, rtol=0.2)


def test_a_model_with_no_skill_calls_no_reading_suspect(tmp_path):
    def plant(rows, seed):
        random = np.random.default_rng(seed)
        return uniform(rows, "ab", seed)[0].assign(y=(random.random(rows) < 0.1) * random.exponential(10, rows))

    result = built(tmp_path, plant(200, 0), LINEAR)
    assert result.summary["suspects"] == []
    assert scores(result, plant(2000, 1)).held.mean() == pytest.approx(
        result.summary["validation"]["coverage"], abs=0.04
    )


def test_each_of_many_levels_has_its_own_prediction(tmp_path):
    offsets = np.random.default_rng(0).normal(0, 10, 300)
    parts = np.repeat(np.arange(300), np.where(np.arange(300) < 250, 8, 5))
    table, noise = uniform(len(parts), "a")
    table = table.assign(part=[f"P{part}" for part in parts], y=offsets[parts] + 3 * table.a + noise)
    result = built(tmp_path, table.sample(frac=1, random_state=0), "predict y { hidden 2 }")
    new = pd.DataFrame({"a": 0.0, "part": [f"P{part}" for part in range(300)]})
    scored = scores(result, new)
    assert np.sqrt(np.mean((scored.predicted_y - offsets)[250:] ** 2)) < 0.7
    assert_same(pypmml_scores(result.folder / "model.pmml", new[::60]), scored[::60])
    (again,) = mm2nn.build(result.folder / "network.xmi", tmp_path / "again", result.folder / "data.csv")
    assert again.summary["validation"]["rmse"] < 1.3


@few_trees()
def test_a_level_that_is_pooled_or_hardly_seen_is_not_ok(tmp_path):
    table, noise = uniform(600, "a")
    table["part"] = np.append(np.arange(599) % 30, 30)
    table = table.assign(y=table.part % 7 + table.a + 0.1 * noise, part="P" + table.part.astype(str))
    for family, expected in (("linear", 1), ("bayes", 7)):
        result = built(tmp_path, table, f"predict y using {family}")
        unlearned = result.summary["unlearned_levels"]["part"]
        assert ("P30" in unlearned, len(unlearned) >= expected, len(unlearned) < 4 * expected) == (True, True, True)
        assert scores(result, table).status.str.contains("part").tolist() == table.part.isin(unlearned).tolist()


def meter(rows=300):
    table, noise = uniform(rows, ["load", "angle", "hour"])
    energy, angle = 50 + 40 * table.load, 0.6 + 0.4 * table.angle
    readings = {"reactive": (energy * np.tan(angle)).round(2), "factor": np.cos(angle).round(3), "hour": table.hour}
    return pd.DataFrame(readings).assign(y=energy + 0.1 * noise)


def test_readings_that_together_give_the_metric_away_cap_the_grade(tmp_path):
    summary = built(tmp_path, meter(), "predict y { hidden 5 }").summary
    assert (set(summary["giveaways"]), summary["grade"]) == ({"reactive", "factor"}, "fair")


def test_declared_settings_give_nothing_away(tmp_path):
    summary = built_with(
        tmp_path, meter(), "predict y { hidden 5 }", reactive="in 0 .. 200", factor="in 0 .. 1"
    ).summary
    assert (summary["giveaways"], summary["grade"]) == ({}, "good")


def test_a_class_whose_rows_lie_together_is_no_drift(tmp_path):
    table, noise = uniform(300, "ab")
    table["y"] = np.where(table.a + 0.2 * noise > 0.5, "bump", "other")
    others = table[table.y == "other"].sort_values("b")
    summary = built(tmp_path, pd.concat([others[:110], table[table.y == "bump"], others[110:]]), LINEAR).summary
    assert min(one["recall"][0] for one in (summary["validation"], *summary["other_validations"])) > 0.7


def test_a_few_wrong_readings_make_no_good_model_poor(tmp_path):
    table, noise = uniform(200, "ab")
    table["y"] = 50 + 3 * table.a + 2 * table.b + 0.2 * noise
    table.loc[[20, 90, 160], "y"] = [20, 75, 15]
    result = built(tmp_path, table, LINEAR)
    summary = result.summary
    assert (summary["validation"]["r2"] < 0.35, summary["grade"]) == (True, "rough")
    assert sum(one["count"] for one in summary["suspects"]) == 3
    assert (scores(result, table).predicted_y - table.y).abs().median() < 0.2


def test_learn_quotes_the_builds_own_figure_and_keeps_the_safeguards(tmp_path):
    table = tied(240, 0).sort_values("c").assign(t=np.arange(240) % 120)
    result = built(tmp_path, table, "predict y { hidden 2 }", 'order by "t"', ["t"])
    tied(100, 1).assign(t=range(100), c=lambda t: t.c.mask(t.index == 5, -9999)).to_csv(
        tmp_path / "new.csv", index=False
    )
    learned = mm2nn.learn(result.folder, tmp_path / "new.csv", "replay")
    assert learned.summary["learning"]["promised"] == result.summary["validation"]["r2"]
    assert (learned.summary["training_inputs"]["c"]["low"] > -1, learned.summary["rows"]) == (True, 99)
    assert (scores(learned, tied(50, 2).assign(a=0.8, b=-0.8)).status != "ok").all()


def test_the_interval_allows_for_drift_that_nobody_declared(tmp_path):
    table, noise = uniform(1000, "ab")
    table["y"] = 10 * table.a + 5 * table.b + noise + np.arange(1000) / 300
    assert scores(built(tmp_path, table[:850], LINEAR), table[850:]).held.mean() > 0.8


def test_a_setting_that_training_hardly_moved_is_still_checked_and_may_be_left_out(tmp_path):
    table, noise = uniform(100, ["a", "load"])
    table = table.assign(load=1100 + 0.5 * table.load, depth=1.0, y=table.a + 0.1 * noise)
    result = built_with(tmp_path, table, LINEAR, a="in -1 .. 1", load="in 1000 .. 1110", depth="in 0.5 .. 3")
    assert result.summary["inputs"] == ["a"]
    new = pd.DataFrame({"a": 0.0, "load": [1100.6, 1050, 1100, None], "depth": [1, 1, 2.5, None]})
    model = mm2nn.load(result.folder)
    ours = model.predict(new)
    assert [status.split()[0] for status in ours.status] == ["ok", "load", "depth", "ok"]
    assert_same(pypmml_scores(result.folder / "model.pmml", new), ours)
    assert_same(titus_scores(result.folder / "model.pfa", new), ours)
    new[["a"]].to_csv(tmp_path / "new.csv", index=False)
    for source in (model, mm2nn.load(result.folder / "model.pfa")):
        alone = [source.predict(new[["a"]]).status[0], next(source.score(tmp_path / "new.csv")).status[0]]
        assert [*alone, source.predict_row({"a": 0.0})["status"]] == ["ok"] * 3
    script = mm2nn.export(result.folder, "python", result.folder / "line3.py")
    assert runpy.run_path(script)["predict"]({"a": 0.0})["status"] == "ok"
    mm2nn.build(tmp_path / "model.mfg", tmp_path / "out")
    assert script.exists()
