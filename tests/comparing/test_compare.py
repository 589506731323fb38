import json
import shutil

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import mm2nn
from mm2nn.cli import app
from mm2nn.data.row_faults import WHERE_FALSE
from plants import built, uniform
from support import ROOT

pytestmark = pytest.mark.slow
MODEL = """
data "rows.csv" { time "Stamp"  missing -999  where running == 1 and time < "2024-02-01" and energy < 80 and gas > 20 }
process Dryer {
    parameter load [t/h] from "Load"  parameter air [°C] from "Air"  parameter recipe: category from "Recipe"
    parameter damper from "Damper"  parameter running from "Running"
    metric gas [kWh] from "Gas"  metric power [kWh] from "Power"  metric energy [kWh] = gas + power
}
predict energy using linear { inputs load, air, recipe, damper }
"""


def rows(count, seed, start="2024-03-01", load=0.0, saved=0.0, **others):
    table, noise = uniform(count, ["Load", "Air", "Recipe"], seed)
    table = table.assign(Load=5 + table.Load / 2 + load, Recipe=np.where(table.Recipe > 0, "<b>thin", "thick"))
    gas = 10 * table.Load - 2 * table.Air + 3 * (table.Recipe == "thick") + noise / 5 - saved
    stamps = pd.date_range(start, periods=count, freq="h").strftime("%Y-%m-%d %H:%M")
    return table.assign(Stamp=stamps, Damper=30, Running=1, Gas=gas, Power=7.0).assign(**others)


def training():
    return pd.concat([rows(80, k, f"2024-01-{1 + 5 * k:02}", load) for k, load in enumerate((0.6, -0.6, 0))])


@pytest.fixture(scope="module")
def dryer(tmp_path_factory):
    return mm2nn.build(MODEL, tmp_path_factory.mktemp("dryer"), data=training())[0].folder


def test_the_shift_is_the_inputs_shares_and_the_saving(dryer):
    before, after = rows(150, 5), rows(97, 6, load=0.5, saved=2, Damper=45)
    found = mm2nn.compare(dryer, before, after)
    assert found.means == pytest.approx((before.Gas.mean() + 7, after.Gas.mean() + 7))
    assert sum(found.shares.values()) + found.unexplained == pytest.approx(found.shift, rel=1e-12)
    assert found.shares["load"] == pytest.approx(10 * (after.Load.mean() - before.Load.mean()), rel=0.01)
    assert found.shares["air"] == pytest.approx(-2 * (after.Air.mean() - before.Air.mean()), rel=0.05)
    assert (found.cause, found.in_training, found.to_json()["grade"]) == ("load", (0, 0), "good")
    low, high = found.saving_interval
    assert 0.9 * 2 * 97 < low < 2 * 97 < high < 1.1 * 2 * 97
    assert (found.used, found.expected) == pytest.approx((after.Gas.sum() + 7 * 97, found.table.expected[150:].sum()))
    assert [name for name, one in found.movements.items() if one.is_plain] == ["load", "damper"]
    assert not found.scatter_changed
    assert mm2nn.compare(dryer, before, rows(97, 6, saved=2)).cause == "(unexplained)"


def test_two_conditions_give_what_two_files_give(dryer, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before, after = rows(48, 5, Crew="A"), rows(48, 6, "2024-03-03", saved=1, Crew="B")
    spoilt = rows(3, 7, "2024-03-05", Crew="B", Running=[0, 1, 1], Gas=[0, -999, 50], Recipe=["thick", "thick", "new"])
    pd.concat([before, after, spoilt])[::-1].to_csv("all.csv", index=False, sep=";", decimal=",")
    expected = mm2nn.compare(dryer, before, after.drop(columns=["Damper", "Running", "Stamp"]))
    by_time = ['time < "2024-03-03"', 'time >= "2024-03-03"']
    done = CliRunner().invoke(app, ["compare", str(dryer), *by_time, "--data", "all.csv", "--json"])
    by_crew = mm2nn.compare(dryer, 'Crew == "a"', 'column("Crew") != "A"', data="all.csv")
    for found in map(json.loads, (done.stdout, json.dumps(by_crew.to_json()))):
        assert (found["rows"], found["declined"]) == ([48, 48], [0, 1])
        assert found["left_out"] == [{}, {WHERE_FALSE: 1, "energy is empty": 1}]
        assert found["shares"] == pytest.approx(expected.shares)
        assert found["saving_interval"] == pytest.approx(expected.saving_interval)
    report = (tmp_path / "comparison.html").read_text()
    assert (report.count("<svg"), "<b>" in report) == (3, False)
    assert by_crew.table.time.astype(str).str[:16].tolist() == [*before.Stamp, *after.Stamp]


def test_a_change_just_beyond_the_interval_is_borderline(dryer):
    before, after = rows(60, 5), rows(60, 6)
    plain = mm2nn.compare(dryer, before, after)
    reach = np.ptp(plain.unexplained_interval) / 2
    for times, evidence in ((0.9, "none"), (1.1, "borderline"), (1.6, "clear")):
        found = mm2nn.compare(dryer, before, after.assign(Gas=after.Gas - plain.unexplained - times * reach))
        assert (found.evidence, "has changed" in found.verdict) == (evidence, evidence == "clear")


def test_a_saving_that_more_load_masks_comes_first(dryer):
    before = rows(100, 5)
    found = mm2nn.compare(dryer, before, before.assign(Load=before.Load + 0.3))
    assert (found.shift, found.saving) == (0, pytest.approx(300, rel=0.01))
    assert f"{found.saving:.0f} kWh" in found.verdict.splitlines()[0]


def test_an_input_that_is_computed_from_the_metric_may_hide_a_saving(tmp_path):
    table, noise = uniform(300, "a")
    table = table.assign(y=50 + 10 * table.a + 3 * noise).eval("carbon = 0.4 * y")
    model = 'data "t" process P { parameter a  parameter carbon  metric y [kWh] } predict y using linear'
    folder = mm2nn.build(model, tmp_path, data=table[:200])[0].folder
    before = table[200:]
    found = mm2nn.compare(folder, before, before.assign(y=0.98 * before.y, carbon=0.98 * before.carbon))
    assert (found.suspects, found.evidence, grade(found)) == (["carbon"], "none", "poor")


def grade(found):
    return found.to_json()["grade"]


@pytest.mark.parametrize("step", [40, -40, 2_000])
def test_bad_parts_count_though_where_on_the_metric_would_drop_them(dryer, step):
    before, after = rows(60, 5), rows(60, 6)
    after.loc[:11, "Gas"] += step
    found = mm2nn.compare(dryer, before, after)
    assert (found.rows, found.unexplained, grade(found)) == ((60, 60), pytest.approx(step / 5, abs=0.2), "fair")


@pytest.mark.parametrize(("column", "value"), [("Running", 0), ("Gas", np.nan)])
def test_periods_that_lose_unlike_shares_are_doubted(dryer, column, value):
    before, after = (rows(60, seed).astype({column: float}) for seed in (5, 6))
    after.loc[::3, column] = value
    both = pd.concat([before.assign(Crew="A"), after.assign(Crew="B")]).astype({"Air": object})
    both.loc[both.Running == 0, "Air"] = "off"
    assert grade(mm2nn.compare(dryer, 'Crew == "A"', 'Crew == "B"', data=both)) == "poor"
    before.loc[::3, column] = value
    assert grade(mm2nn.compare(dryer, before, after)) == "good"


@pytest.mark.parametrize(
    ("column", "value", "count"), [("Gas", -9999, 9), ("Gas", 512, 1), ("Load", 52, 1), ("Air", 70, 6)]
)
def test_wild_readings_are_left_out_and_named(dryer, column, value, count):
    before, after = rows(60, 5), rows(60, 6, saved=1)
    after.loc[: count - 1, column] = value
    found = mm2nn.compare(dryer, before, after)
    assert (found.rows, found.unexplained) == ((60, 60 - count), pytest.approx(-1, abs=0.15))
    assert ("in row 1." in found.verdict, grade(found)) == (True, "fair" if count == 1 else "poor")


def test_far_inputs_count_if_the_metric_answers(dryer):
    assert mm2nn.compare(dryer, rows(60, 5), pd.concat([rows(50, 6), rows(10, 7, load=20)])).rows == (60, 60)


def test_a_wider_scatter_is_found_and_frames_keep_their_index(dryer):
    before, after = rows(80, 5).set_index("Stamp"), rows(80, 6, "2024-04-01").set_index("Stamp")[::-1]
    found = mm2nn.compare(dryer, before, after := after.assign(Gas=after.Gas + 0.6 * uniform(80, "", 9)[1]))
    assert (found.scatter_changed, found.scatter) == (True, pytest.approx((0.2, 0.63), rel=0.2))
    assert found.table.measured.to_dict() == pytest.approx((pd.concat([before, after]).Gas + 7).to_dict())


def test_a_picked_level_needs_more_proof_and_a_new_one_is_seen(tmp_path):
    table, noise = uniform(460, "a")
    table["y"] = np.array(list("pqrst"))[np.digitize(table.a + noise / 3, [-0.6, -0.2, 0.2, 0.6])]
    model = mm2nn.load(built(tmp_path, table[:60], "predict y using linear").folder)
    before, after = table[60:260], table[260:]
    picked = mm2nn.compare(model, before, after)
    named = mm2nn.compare(model, before, after, level=picked.level)
    for interval in ("shift_interval", "unexplained_interval"):  # z is 2.33 for one of five, and 1.64 for one
        assert 1.4 < np.ptp(getattr(picked, interval)) / np.ptp(getattr(named, interval)) < 1.65
    cracked = after.assign(y=after.y.mask(after.a.index < 330, "Crack"))
    for found in (mm2nn.compare(model, before, cracked), mm2nn.compare(model, before, cracked, level="crack")):
        assert (found.level, found.means, found.cause) == ("Crack", (0, 0.35), "(unexplained)")
        assert min(found.shift_interval[0], found.unexplained_interval[0]) > 0.2  # though they came in one run


def test_it_says_where_the_rows_are_training_data_or_outside_it(dryer):
    found = mm2nn.compare(dryer, pd.concat([training()[:60], rows(20, 5)]), rows(40, 6, load=3))
    assert (found.in_training, found.outside[1], found.to_json()["grade"]) == ((0.75, 0), 1, "poor")


def test_a_where_that_would_leave_no_rows_is_not_applied(dryer):
    assert mm2nn.compare(dryer, rows(9, 5, Running=[0, 1, 1] * 3), rows(1, 6, Running=2)).rows == (6, 1)


@pytest.mark.parametrize(
    ("conditions", "named"),
    [
        (("lode > 5", "load <= 5"), "load"),
        (("load > 5", "load > 4"), "both"),
        (("load > 5", "load < 0"), "load < 0"),
        (("load", "air > 0"), "condition"),
        (("load > 5 [mm]", "air > 0"), "load > 5"),
        (('column("Nothing") > 5', "air > 0"), "Nothing"),
        (("load >", "air > 0"), "load >"),
    ],
)
def test_a_faulty_condition_is_named(dryer, conditions, named):
    with pytest.raises(mm2nn.InputError, match=named):
        mm2nn.compare(dryer, *conditions, data=rows(30, 5))


def test_refusals(dryer, tmp_path):
    table, mine = rows(30, 5), tmp_path / "mine.html"
    mine.write_text("mine")
    for after, options, named in (
        (table, {"output": mine}, "mine.html"),
        (table, {"level": "bad"}, "number"),
        (table.drop(columns="Gas"), {}, "Gas"),
        (table.assign(Recipe="new"), {}, "recipe"),
        ("load > 5", {}, "--data"),
    ):
        with pytest.raises(mm2nn.InputError, match=named):
            mm2nn.compare(dryer, table, after, **options)
    assert mine.read_text() == "mine"
    (shutil.copytree(dryer, tmp_path / "copy") / "baseline.json").write_text("[")
    with pytest.raises(mm2nn.InputError, match="damaged"):
        mm2nn.compare(tmp_path / "copy", table, table)


def test_a_soft_sensor_does_not_follow_the_lab_into_the_change(column):
    log, lab = ROOT / "samples/column/new_log.csv", pd.read_csv(ROOT / "samples/column/new_lab.csv")
    found = mm2nn.compare(column, log, log, lab=[lab, lab.assign(**{"Butane (%)": lab["Butane (%)"] + 0.3})])
    assert (found.unexplained, found.rows) == (pytest.approx(0.3), (len(lab), len(lab)))
    assert found.shares == pytest.approx({"reflux": 0, "tray_temperature": 0, "feed": 0}, abs=1e-3)


def test_a_model_with_no_inputs_leaves_all_unexplained(tmp_path):
    table = pd.DataFrame({"a": 1.0, "y": uniform(30, "")[1]})
    found = mm2nn.compare(mm2nn.load(built(tmp_path, table).folder), table, table.assign(y=table.y + 5))
    assert (found.shares, found.unexplained, found.in_training) == ({}, pytest.approx(5), (1, 0))
    assert found.report.count("<svg") == 3
