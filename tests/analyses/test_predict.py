"""From a model file to exports that outside engines agree with."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import mm2nn
from judges import assert_valid_pmml, pypmml_scores, titus_scores
from plants import built, uniform, write_model
from predictors import assert_same
from support import ROOT

pytestmark = pytest.mark.slow

MODEL = """
data "rows.csv" { missing -9999 }
process Oven {
    parameter temp [°C] from "Temp (°C)"
    parameter length [mm]
    parameter feed [mm/min]
    parameter time [s] = length / feed
    parameter tool: category from "Tool <b>"
    metric tiny [m]
    metric huge [J]
}
predict tiny { inputs temp, time, tool }
predict huge { inputs temp, time, tool  hidden 4, 2 }
"""
TOOLS = ["A&B <5>", "=1+1", "01", "1", "1.0", "NA", "<script>alert(1)</script>"]
NEW = pd.DataFrame(
    [
        (100.0, 50.0, 300.0, "A&B <5>"),
        (100.0, 50.0, 300.0, " a&b <5> "),
        (900.0, 50.0, 300.0, "01"),
        (100.0, 5000.0, 300.0, "1"),
        (None, 50.0, 300.0, "1.0"),
        (-9999.0, 50.0, 300.0, "1.0"),
        (100.0, None, 300.0, "NA"),
        (100.0, 50.0, 0.0, "NA"),
        (100.0, 50.0, 300.0, "C"),
        (100.0, 50.0, 300.0, None),
    ],
    columns=["Temp (°C)", "length", "feed", "Tool <b>"],
)


@pytest.fixture(scope="module")
def oven(tmp_path_factory):
    folder = tmp_path_factory.mktemp("oven")
    t, noise = uniform(210, "abc")
    table = pd.DataFrame({"Temp (°C)": 100 + 20 * t.a, "length": 50 + 30 * t.b, "feed": 300 + 200 * t.c})
    law = t.a + 6 * table.length / table.feed + np.arange(210) % 7 / 3 + 0.05 * noise
    table = table.assign(**{"Tool <b>": TOOLS * 30}, tiny=1e-6 * law, huge=-1e6 * law)
    table.loc[::30, "Temp (°C)"] = -9999
    table.to_csv(folder / "rows.csv", index=False)
    (folder / "model.mfg").write_text(MODEL, encoding="utf-8")
    return {one.folder.name: one for one in mm2nn.build(folder / "model.mfg", folder / "out")}, table


@pytest.mark.parametrize("metric", ["tiny", "huge"])
def test_every_engine_agrees(oven, metric):
    folder = oven[0][metric].folder
    ours = mm2nn.load(folder).predict(NEW)
    assert_same(mm2nn.load(folder / "model.pfa").predict(NEW), ours)
    assert_same(titus_scores(folder / "model.pfa", NEW), ours)
    assert_same(pypmml_scores(folder / "model.pmml", NEW), ours)


def test_the_pmml_is_valid(oven, shared):
    assert_valid_pmml(oven[0]["tiny"].folder / "model.pmml", shared)


def test_gaps_levels_and_ranges(oven):
    scored = mm2nn.load(oven[0]["huge"].folder).predict(NEW)
    assert scored.predicted_huge.notna().tolist() == [True] * 6 + [False] * 4
    assert scored.predicted_huge[0] == scored.predicted_huge[1]
    assert scored.predicted_huge[4] == scored.predicted_huge[5]
    wanted = ["^ok$", "^ok$", "temp.*outside", "time.*outside", "temp.*filled", "temp.*filled"]
    for status, pattern in zip(
        scored.status, [*wanted, "time.*empty", "time.*empty", "tool.*level", "tool.*empty"], strict=True
    ):
        assert re.search(pattern, status)


@pytest.mark.parametrize("metric", ["tiny", "huge"])
def test_metrics_of_any_scale_are_right(oven, metric):
    results, table = oven
    errors = mm2nn.load(results[metric].folder).predict(table)[f"predicted_{metric}"] - table[metric]
    assert errors.abs().mean() < 0.2 * table[metric].std()


def test_the_report_is_offline_and_texts_stay_texts(oven):
    page = (oven[0]["tiny"].folder / "report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;alert(1)" in page
    assert "<script>alert" not in page
    assert not re.search(r"""(src|href)=["']?(https?:)?//""", page)
    assert page.index("tiny is predicted well") < page.index("<h2>")


def test_the_seed_decides_the_weights(tmp_path):
    table, noise = uniform(60, "ab")
    model = write_model(tmp_path, table.assign(y=table.a * table.b + 0.05 * noise))
    files = [mm2nn.build(model, tmp_path / "out", seed=seed)[0].summary["files"] for seed in (1, 1, 2)]
    assert files[0] == files[1]
    assert files[0]["model.pmml"] != files[2]["model.pmml"]


def test_the_number_of_cores_does_not(tmp_path, monkeypatch):
    table, noise = uniform(60, "ab")
    model = write_model(tmp_path, table.assign(y=table.a * table.b + 0.05 * noise))
    alone = mm2nn.build(model, tmp_path / "out")[0].summary["files"]
    monkeypatch.delenv("LOKY_MAX_CPU_COUNT")
    monkeypatch.setattr("mm2nn.learning.cross_validation.MANY_ROWS", 0)
    assert mm2nn.build(model, tmp_path / "out")[0].summary["files"] == alone


def test_the_suggested_where_leaves_out_the_suspects(tmp_path):
    table, noise = uniform(200, "ab")
    table["y"] = 500 + 50 * table.a + 20 * table.b + noise
    table.loc[[20, 90, 150], "y"] = 0
    table.loc[[40, 41], "b"] = 9999, np.nan
    found = built(tmp_path, table).summary["suspects"]
    assert {"rows.csv:22", "rows.csv:92", "rows.csv:152", "rows.csv:42"} <= {
        row for one in found for row in one["rows"]
    }
    again = built(tmp_path, table, data=" ".join(one["where"] for one in found)).summary
    assert again["rows"] == 200 - sum(one["count"] for one in found) > 190
    assert again["validation"]["r2"] > 0.98


def test_too_few_rows_says_how_many_are_needed(tmp_path):
    table, noise = uniform(8, "a")
    with pytest.raises(mm2nn.InputError, match=r"model.mfg:3:9: .* 8 rows; .* at least 12"):
        built(tmp_path, table.assign(y=noise))


def test_real_milling_data(shared, tmp_path):
    data = shared / "data/berkeley-milling-energy/metered/Training4.csv"
    energy, power = mm2nn.build(ROOT / "samples/milling/berkeley.mfg", tmp_path, data)
    assert json.loads((energy.folder / "summary.json").read_bytes())["validation"]["r2"] > 0.95
    assert power.summary["verdict"].startswith("power is barely predictable")
    for result in (energy, power):
        rows = pd.read_csv(result.folder / "data.csv").iloc[::20]
        assert_same(pypmml_scores(result.folder / "model.pmml", rows), mm2nn.load(result.folder).predict(rows))


def test_a_lone_suspect_is_singled_out_by_short_numbers(tmp_path):
    table, noise = uniform(200, "ab")
    table["y"] = 500 + 50 * table.a + 20 * table.b + noise
    table.loc[table.a.idxmin(), "y"] += 60
    (found,) = built(tmp_path, table, "predict y using linear").summary["suspects"]
    assert re.fullmatch(r"where not \(y > [\d.]{3,7} and y < [\d.]{3,7}\)", found["where"])
    again = built(tmp_path, table, "predict y using linear", data=found["where"]).summary
    assert (again["rows"], again["suspects"]) == (199, [])


def test_a_sound_reading_is_not_blamed_for_inputs_that_were_logged_as_zero(tmp_path):
    table, noise = uniform(300, "ab")
    table = (table + 3).assign(y=500 + 50 * table.a + 20 * table.b + noise)
    table.loc[100, ["a", "b"]] = 0
    table.loc[200, "y"] += 60
    found = built(tmp_path, table, "predict y { hidden 2 }").summary["suspects"]
    assert [one["rows"] for one in found if "y " in one["where"]] == [["rows.csv:202"]]


def test_error_bars_that_later_rows_outgrow_are_called_too_narrow(tmp_path):
    table, noise = uniform(300, "a")
    table = table.assign(t=range(300), y=10 * table.a + noise * np.where(np.arange(300) < 250, 0.01, 3))
    verdict = built(tmp_path, table, "predict y using linear", data='order by "t"', hidden_columns="t").summary[
        "verdict"
    ]
    assert "so they are too narrow" in verdict
