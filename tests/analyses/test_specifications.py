"""Specs, tolerances and the costs of pass and fail, on processes whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import mm2nn
import runtimes
from judges import pypmml_scores, titus_scores
from mm2nn.generators.portable.listing import Listing
from mm2nn.language import read_model
from plants import uniform
from predictors import assert_same
from support import summary_of

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("blank_charts")]


@pytest.fixture
def build(tmp_path):
    def built(table, process, statement):
        table.to_csv(tmp_path / "rows.csv", index=False)
        (tmp_path / "m.mfg").write_text(f'data "rows.csv" process P {{ {process} }}\n{statement}')
        return mm2nn.build(tmp_path / "m.mfg", tmp_path / "out")[-1]

    return built


def assert_exports_agree(folder, rows, tmp_path):
    model = mm2nn.load(folder)
    expected = model.predict(rows)
    assert_same(pypmml_scores(folder / "model.pmml", rows), expected)
    assert_same(titus_scores(folder / "model.pfa", rows), expected)
    for runtime in (runtimes.in_c, runtimes.in_structured_text, runtimes.in_onnx):
        assert_same(runtime(Listing(model.predictor), rows, tmp_path), expected)


@pytest.mark.parametrize(("spec", "low", "high"), [("-0.5 .. 0.2", -0.5, 0.2), (".. 0", -9, 0), ("0.3 ..", 0.3, 9)])
def test_the_chance_of_being_in_spec(build, tmp_path, spec, low, high):
    table, noise = uniform(2000, "a")
    folder = build(
        table.assign(y=table.a + 0.2 * noise), f"parameter a metric y spec {spec}", "predict y using linear"
    ).folder
    rows = pd.DataFrame({"a": [*np.linspace(-0.9, 0.9, 13), np.nan]})
    truth = norm.cdf(high, rows.a, 0.2) - norm.cdf(low, rows.a, 0.2)
    assert mm2nn.load(folder).predict(rows).in_spec_y.to_numpy() == pytest.approx(truth, abs=0.05, nan_ok=True)
    if high == 0.2:
        assert_exports_agree(folder, rows, tmp_path)


@pytest.mark.parametrize(("tolerance", "best"), [("", 2), ("tolerance 0.9", 7)])
def test_a_tolerance_prefers_a_plateau_to_a_spike(build, tolerance, best):
    x = np.linspace(0, 10, 301)
    y = (
        10 * np.exp(-(((x - 2) / 0.3) ** 2))
        + 9 * np.exp(-(((x - 7) / 2) ** 2))
        + np.random.default_rng(0).normal(0, 0.05, 301)
    )
    built = build(
        pd.DataFrame({"x": x, "y": y}), f"parameter x in 0 .. 10 {tolerance} metric y", "optimize { maximize y }"
    )
    assert built.summary["settings"]["x"] == pytest.approx(best, abs=0.3)


def test_the_yield_scrap_and_cpk_of_two_specs(build):
    table, noise = uniform(1500, "ab")
    table = table.assign(y=table.a + 0.05 * noise, z=table.b + 0.05 * noise[::-1])
    process = """parameter a in -1 .. 1 tolerance 0.3  parameter b in -1 .. 1 tolerance 0.03
        metric y spec 0 .. 0.5  metric z spec -0.6 .. -0.3"""
    statements = """predict y using linear  predict z using linear
        optimize most { maximize yield }  optimize enough { minimize a subject to yield >= 0.9 }"""
    last = build(table, process, statements)
    summary, held = summary_of(last.folder.with_name("most")), last.summary
    assert summary["settings"] == pytest.approx({"a": 0.25, "b": -0.45}, abs=0.02)
    margins, production = np.array([0.25 / np.hypot(0.1, 0.05), 0.15 / np.hypot(0.01, 0.05)]), summary["production"]
    assert [one["cpk"] for one in production["metrics"]] == pytest.approx(margins / 3, rel=0.1)
    assert production["scrap"] == pytest.approx(1 - (1 - 2 * norm.sf(margins)).prod(), rel=0.25)
    assert production["halved"][0]["parameter"] == "a"
    assert held["production"]["scrap"] == pytest.approx(0.1, abs=0.01)


def test_a_spec_that_is_out_of_reach_is_approached_and_graded_poor(build):
    table, noise = uniform(200, "a")
    process = "parameter a in -1 .. 1 tolerance 0.3 metric y spec 5 .."
    summary = build(table.assign(y=-3 * table.a**2 + 0.05 * noise), process, "optimize { maximize yield }").summary
    assert (summary["grade"], summary["settings"]["a"]) == ("poor", pytest.approx(0, abs=0.1))


def test_costs_set_the_threshold_in_every_export(build, tmp_path):
    table, noise = uniform(3000, "ab")
    table["y"] = np.where(table.a + 0.3 * noise < 0.7, "fine", np.resize(["scrap", "rework"], 3000))
    process = "parameter a parameter b metric y: category bad scrap, rework escape costs 50 false reject costs 2"
    built, rows = (
        build(table, process, "predict y using linear"),
        pd.DataFrame({"a": np.linspace(-1, 1, 41), "b": 0.01}),
    )
    rejected = mm2nn.load(built.folder).predict(rows).predicted_y != "fine"
    assert rows.a[rejected].min() == pytest.approx(0.7 + 0.3 * norm.ppf(2 / 52), abs=0.1)
    facts = built.summary["inspection"]
    assert facts["cost"] == 50 * facts["escapes"] + 2 * facts["false_rejects"] < facts["cost_of_rejecting_all"] / 2
    assert_exports_agree(built.folder, rows, tmp_path)


def test_scrap_that_is_passed_as_good_is_an_escape(shared, tmp_path):
    summary = mm2nn.build(shared / "cases" / "experiments" / "escaped-scrap" / "model.mfg", tmp_path)[0].summary
    assert summary["levels"] == ["good", "scrap"]
    assert summary["inspection"]["escapes"] == summary["validation"]["confusion"][1][0] > 0


def test_learning_on_keeps_the_spec(build, tmp_path):
    table, noise = uniform(400, "a")
    table["y"] = table.a + 0.1 * noise
    folder = build(table[:200], "parameter a metric y spec .. 0", "predict y { hidden 2 }").folder
    table[200:].to_csv(tmp_path / "more.csv", index=False)
    assert "in_spec_y" in mm2nn.load(mm2nn.learn(folder, tmp_path / "more.csv", "replay").folder).predict(table)


@pytest.mark.parametrize(
    ("text", "check"),
    [
        ("metric z spec 3 .. 1 }", "bad-range"),
        ("metric z spec .. }", "bad-range"),
        ("metric z: category spec 1 .. 2 }", "conflicting-clauses"),
        ("metric z bad scrap }", "conflicting-clauses"),
        ("metric z: category bad scrap escape costs 5 }", "conflicting-clauses"),
        ("metric z tolerance 3 }", "conflicting-clauses"),
        ("parameter b step 2 }", "conflicting-clauses"),
        ("parameter b tolerance 0 }", "bad-setting"),
        ("} optimize { maximize yield }", "bad-goal"),
        ("parameter b = yield }", "unknown-name"),
        ("} predict y using trees { terms a }", "conflicting-clauses"),
        ("} predict y { terms y }", "not-a-candidate"),
    ],
)
def test_faults(tmp_path, text, check):
    (tmp_path / "m.mfg").write_text(f"process P {{ parameter a in 0 .. 1 metric y {text}")
    with pytest.raises(mm2nn.InputError) as error:
        read_model(tmp_path / "m.mfg")
    assert check in {fault.check for fault in error.value.faults}
