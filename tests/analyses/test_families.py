"""Each family, for a number and a category, through each export and the engines that run it."""

import re
from functools import cache

import numpy as np
import pandas as pd
import pytest

import mm2nn
from judges import assert_valid_pmml, pypmml_scores, titus_scores
from mm2nn.language.settings import syntax_by_rule
from mm2nn.language.statement import can_predict
from mm2nn.metamodels import literals
from plants import built, uniform
from support import few_trees

pytestmark = pytest.mark.slow
FAMILIES = literals(syntax_by_rule()["Using"].feature)
CASES = [(family, kind) for family in FAMILIES for kind in ("number", "category") if can_predict(family, kind)]
ENGINES = {"model.pmml": pypmml_scores, "model.pfa": titus_scores}


def plant(kind, rows, seed):
    table, noise = uniform(rows, "ab", seed)
    table["tool"] = np.resize(["A&B <5>", "01", "1"], rows)
    law = 2 * table.a + table.a * table.b + (table.tool == "01") + 0.1 * noise
    table.loc[::15, "b"] = np.nan
    return table.assign(y=law if kind == "number" else np.select([law < -0.5, law < 1], ["low", "=1+1"], "A&B"))


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """Each is built when a test first asks for it."""

    @cache
    def build(family, kind):
        table = plant(kind, 210, 0).assign(lot=np.arange(210) // 3)
        statement = f"predict y using {family}" + " { hidden 4 }" * (family in ("network", "best"))
        return built(tmp_path_factory.mktemp(family), table, statement, 'group by "lot"', ["lot"])

    return build


def difference(result, kind, export):
    """The largest by which an outside engine differs from ours. Texts and gaps must be the same."""
    rows = plant(kind, 12, 1).drop(columns="y")
    rows.loc[1, "a"], rows.loc[2, "a"], rows.loc[3, "tool"] = 30, np.nan, "C"
    ours, theirs = mm2nn.load(result.folder / export).predict(rows), ENGINES[export](result.folder / export, rows)
    numbers = ours.select_dtypes(float).columns
    assert (ours.isna() == theirs.isna()).all(axis=None)
    assert (
        ours.drop(columns=numbers).fillna("").values.tolist() == theirs.drop(columns=numbers).fillna("").values.tolist()
    )
    return ((ours[numbers] - theirs[numbers]).abs() / ours[numbers].abs().clip(lower=1)).max(axis=None)


@pytest.mark.parametrize("export", ENGINES)
@pytest.mark.parametrize(("family", "kind"), CASES)
def test_an_outside_engine_agrees(results, family, kind, export):
    assert difference(results(family, kind), kind, export) < 1e-9


@pytest.mark.parametrize(
    ("family", "files"),
    [("network", {"network.xmi"}), ("linear", set()), ("bayes", {"bayes.json", "bayes.pmml", "model.bif"})],
)
def test_the_further_files_of_a_family(results, family, files):
    common = {*ENGINES, "data.csv", "baseline.json", "memory.json", "training.zip", "profiler.json", "report.html"}
    assert set(results(family, "number").summary["files"]) - common == files


@pytest.mark.parametrize(("family", "kind"), CASES)
def test_the_pmml_is_valid(results, shared, family, kind):
    assert_valid_pmml(results(family, kind).folder / "model.pmml", shared)


@pytest.mark.parametrize(("family", "kind"), CASES)
def test_new_rows_are_predicted(results, family, kind):
    table = plant(kind, 600, 2)
    scored = mm2nn.load(results(family, kind).folder).predict(table)
    if kind == "category":
        assert (scored.predicted_y == table.y).mean() > 0.75
        np.testing.assert_allclose(scored.filter(like="probability_").sum(axis=1), 1)
    else:
        assert (scored.predicted_y - table.y).std() < (0.5 if family == "bayes" else 0.25) * table.y.std()
        assert 0.84 < table.y.between(scored.lower_y, scored.upper_y).mean() < 0.98


def test_the_printed_equation_is_the_model(results, tmp_path):
    result = results("linear", "number")
    (equation,) = result.summary["equations"]
    assert equation in result.account
    assert re.search(r"\ba\b.* \* .*\bb\b", equation)
    rows = plant("number", 30, 3).dropna()
    rows.assign(y=mm2nn.load(result.folder).predict(rows).predicted_y).to_csv(tmp_path / "rows.csv", index=False)
    (tmp_path / "m.mfg").write_text(
        'data "rows.csv" process P { parameter a parameter b parameter tool: category metric y\n'
        f"metric printed {equation.removeprefix('y')} }} predict y predict printed"
    )
    datasets = mm2nn.language.read_model(tmp_path / "m.mfg").datasets
    np.testing.assert_allclose(datasets["printed"].table.printed, datasets["y"].table.y, atol=1e-5)


def test_best_prints_a_leaderboard(results):
    (board,) = (step["table"] for step in results("best", "number").summary["trace"] if step["rule"] == "blend_plans")
    assert {row[0] for row in board[1:]} == {"linear", "extra trees", "network", "smooth fit"}  # too few rows to boost


@few_trees()
def test_a_spent_budget_ends_the_race(tmp_path):
    result = built(tmp_path, plant("number", 120, 0), "predict y using best { budget 0.001 s }")
    assert "left no room for 3 more kinds" in result.account
    assert result.summary["validation"]["r2"] > 0.9


def test_a_rare_level_is_found(tmp_path):
    table, noise = uniform(1500, "abc")
    table["y"] = np.where(table.a + table.b + 0.35 * noise > 1.6, "fail", "pass")
    assert (table.y == "fail").mean() < 0.05
    result = built(tmp_path, table, "predict y using linear")
    assert result.summary["validation"]["recall"][0] > 0.55
    assert mm2nn.load(result.folder).predict(table).probability_fail.mean() == pytest.approx(
        (table.y == "fail").mean(), 0.1
    )


@pytest.mark.parametrize("family", ["network", "best"])
@few_trees()
def test_a_level_with_one_row_is_named(tmp_path, family):
    table, _ = uniform(45, "ab")
    table["y"] = np.where(table.a > 0, "ok", "burr")
    table.loc[7, "y"] = "crack"
    assert "rows have crack" in built(tmp_path, table, f"predict y using {family} {{ hidden 2 }}").summary["verdict"]


def test_a_category_network_trains_again_from_its_model(results, tmp_path):
    folder = results("network", "category").folder
    (again,) = mm2nn.build(folder / "network.xmi", tmp_path, folder / "data.csv")
    assert again.summary["validation"]["accuracy"] > 0.8


@few_trees()
def test_an_input_that_gives_the_metric_away_is_named(tmp_path):
    table, noise = uniform(100, "a")
    table["y"] = table.a + noise
    summary = built(tmp_path, table.assign(co2=np.exp(table.y).round(2)), "predict y using trees").summary
    assert list(summary["giveaways"]) == ["co2"]
    assert "co2 almost reproduces y" in summary["verdict"].splitlines()[1]
    assert summary["grade"] == "fair"


def test_real_steel_plates(shared, tmp_path):
    plates = pd.read_csv(shared / "data/steel-plates-faults/SteelPlatesFaults_Clean.csv")
    table = plates.iloc[:, :27].assign(y=plates.iloc[:, 27:34].idxmax(axis=1), row=plates.index)
    table = table[table.y.isin(table.y.value_counts().index[-3:])]  # the three rarest faults
    figures = built(tmp_path, table, "predict y using trees", 'group by "row"', ["row"]).summary["validation"]
    assert figures["balanced_accuracy"] > 0.75
