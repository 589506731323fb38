"""Designed experiments: their analysis against statsmodels and known surfaces, and their planning."""

import json
import runpy
from itertools import combinations, product
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import mm2nn
from mm2nn.learning.experiments.matched import acts_alone
from mm2nn.learning.experiments.recognition import recognise
from mm2nn.learning.experiments.selection import select_terms
from plants import draft
from support import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("blank_charts")]
SEALING = ROOT / "samples" / "sealing"

few_folds = patch("mm2nn.pipeline.designs.MOST_FOLDS", 4)  # where the runs that are left out are not the point


def factorial(names, levels=(-1.0, 1.0), repeats=1):
    return pd.DataFrame(list(product(levels, repeat=len(names))) * repeats, columns=list(names))


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(size=count)


def settings(names, clause="in -1 .. 1"):
    return " ".join(f"parameter {name} {clause}" for name in names)


@pytest.fixture
def build(tmp_path):
    def built(table, process, statement="predict y"):
        (tmp_path / "m.mfg").write_text(f"process P {{ {process} metric y }}\n{statement}")
        if table is None:
            return mm2nn.optimize(tmp_path / "m.mfg", tmp_path / "out", design=True)[0]
        table.to_csv(tmp_path / "runs.csv", index=False)
        return mm2nn.build(tmp_path / "m.mfg", tmp_path / "out", tmp_path / "runs.csv")[0]

    return built


def terms(built):
    return {"".join(term) for term in built.summary["experiment"]["terms"]}


def anova(built):
    return pd.DataFrame(built.summary["experiment"]["anova"]).set_index("source")


def sheet(built):
    return pd.read_csv(built.folder / "experiments.csv")


def test_the_sample_is_what_its_script_gives():
    pd.testing.assert_frame_equal(
        runpy.run_path(str(SEALING / "simulate.py"))["simulate"](), pd.read_csv(SEALING / "runs.csv")
    )


def test_the_figures_agree_with_statsmodels(build):
    runs = pd.read_csv(SEALING / "runs.csv").set_axis([*"abc", "y", "z"], axis=1)
    built = build(runs, settings("abc", ""), "predict y { terms a * b, a ^ 2, c }")
    centred = runs.assign(a=runs.a - 150, b=runs.b - 0.8, c=runs.c - 3)
    judge, facts = smf.ols("y ~ a + b + c + a:b + I(a ** 2)", centred).fit(), built.summary["experiment"]
    names = {"a": "a", "b": "b", "c": "c", "a × b": "a:b", "a²": "I(a ** 2)"}
    table, ours = sm.stats.anova_lm(judge, typ=3), anova(built)
    for one in facts["effects"]:
        name, per_unit = names[one["term"]], one["coefficient"] / one["effect"]
        assert (one["coefficient"], one["p"]) == pytest.approx((judge.params[name], judge.pvalues[name]))
        assert [per_unit * one["lower"], per_unit * one["upper"]] == pytest.approx(judge.conf_int().loc[name].tolist())
        assert ours.loc[one["term"], ["squares", "f"]].tolist() == pytest.approx(
            table.loc[name, ["sum_sq", "F"]].tolist()
        )
    cells = smf.ols("y ~ C(cell)", runs.assign(cell=runs.groupby(list("abc")).ngroup())).fit()
    assert ours.loc["lack of fit", ["f", "p", "df"]].tolist() == pytest.approx(cells.compare_f_test(judge))
    press = (judge.get_influence().resid_press ** 2).sum()
    assert facts["predicted_r2"] == pytest.approx(1 - press / judge.centered_tss)
    assert mm2nn.load(built.folder).predict(runs).predicted_y.to_numpy() == pytest.approx(judge.fittedvalues)


def test_blocks_and_a_category_agree_with_statsmodels_and_scoring_needs_no_block(build):
    runs = pd.DataFrame(product("xyz", (-1.0, 1.0), (-1.0, 1.0), ("Mon", "Tue")), columns=["tool", "a", "b", "day"])
    runs["y"] = 50 + 2 * runs.a + 3 * (runs.tool == "y") + 9 * (runs.day == "Tue") + 0.3 * noise(24)
    built = build(runs, f"parameter tool: category {settings('ab')} parameter day in (Mon, Tue) block")
    assert terms(built) == {"tool", "a"}
    table = sm.stats.anova_lm(smf.ols("y ~ tool + a + day", runs).fit(), typ=2)
    assert anova(built).f[["tool", "a", "blocks"]].tolist() == pytest.approx(table.F[["tool", "a", "day"]].tolist())
    assert built.summary["validation"]["rmse"] < 0.5
    scored = mm2nn.load(built.folder).predict(runs.drop(columns="day"))
    assert runs.y.between(scored.lower_y, scored.upper_y).all()


@few_folds
def test_a_factor_that_is_hard_to_change_is_tested_against_its_whole_plots(build):
    runs = factorial("bc", repeats=6).assign(a=np.repeat([-1.0, 1] * 3, 4))
    runs["y"] = 50 + 2 * runs.b + np.repeat(2 * noise(6, 1), 4) + 0.2 * noise(24)
    process = f"parameter a hard to change {settings('bc')}"
    assert terms(build(runs, process)) == {"b"}
    means = runs.groupby(runs.index // 4).mean()
    assert anova(build(runs, process, "predict y { terms a, b }")).p["a"] == pytest.approx(
        smf.ols("y ~ a", means).fit().pvalues["a"]
    )


@pytest.mark.parametrize(
    ("case", "expected", "r2"),
    [
        ("eight-runs", {"A", "B"}, 0.99),
        ("half-fraction", {"A", "B", "C", "D", "AD"}, 0.995),
        ("plackett-burman", {"A", "D", "G"}, 0.97),
        ("box-behnken", {"A", "B", "C", "AB", "AA", "BB", "CC"}, 0.996),
    ],
)
def test_the_cases(shared, tmp_path, case, expected, r2):
    first = mm2nn.build(shared / "cases" / "experiments" / case / "model.mfg", tmp_path)[0]
    assert (terms(first), first.summary["grade"]) == (expected, "good")
    assert first.summary["validation"]["r2"] > r2


@few_folds
def test_the_square_of_the_feed_is_found_in_the_means_of_real_runs(shared, build):
    means = pd.read_csv(shared / "data" / "turning-aisi12l14" / "data.csv")
    runs = means.groupby(["Vc", "f", "d"], as_index=False).Ra.mean().rename(columns={"Ra": "y"})
    assert "ff" in terms(build(runs, settings(["Vc", "f", "d"], "")))


def test_init_drafts_eight_runs_with_times_of_day_as_levels(tmp_path):
    runs = factorial("abc").assign(y=lambda t: 50 + 3 * t.a + 2 * t.c + 0.1 * noise(8))
    runs.assign(c=runs.c.map({-1: "9:00", 1: "14:00"})).to_csv(tmp_path / "runs.csv", index=False)
    mm2nn.init(tmp_path / "runs.csv", "y", tmp_path / "m.mfg")
    with (tmp_path / "m.mfg").open("a") as model:
        model.write("optimize { maximize y experiments 0 }")
    predicted, best = mm2nn.build(tmp_path / "m.mfg", tmp_path / "out")
    assert terms(predicted) == {"a", "c"}
    assert (best.summary["settings"]["a"], best.summary["settings"]["c"]) == (1, "14:00")


@few_folds
def test_aliases_are_named(build):
    runs = factorial("abc", repeats=2).assign(d=lambda t: t.a * t.b * t.c)
    built = build(runs.assign(y=3 * runs.a + 2 * runs.b + 2 * runs.a * runs.b + 0.2 * noise(16)), settings("abcd"))
    assert built.summary["experiment"]["aliases"] == [{"term": "a × b", "fully": ["c × d"], "partly": []}]
    with pytest.raises(mm2nn.InputError):
        build(runs.assign(y=noise(16)), settings("abcd"), "predict y { terms a * b, c * d }")


def test_five_like_effects_in_eight_runs_are_shown(build):
    """Half of the filtration experiment in Montgomery's Design and Analysis of Experiments."""
    runs = factorial("cba").assign(d=lambda t: t.a * t.b * t.c, y=[45, 100, 45, 65, 75, 60, 80, 96])
    assert terms(build(runs, settings("abcd"))) == {"a", "c", "d", "ac", "ad"}


@few_folds
def test_the_effect_of_a_share_is_a_trade_for_the_last_one(build):
    runs = factorial("ab", (0, 25, 50, 75, 100)).query("a + b <= 100").eval("c = 100 - a - b")
    built = build(
        runs.assign(y=0.1 * runs.a + 0.2 * runs.b + 0.15 * runs.c + 0.02 * noise(15)), settings("abc", "in 0 .. 100")
    )
    found = {one["term"]: one["coefficient"] for one in built.summary["experiment"]["effects"]}
    assert found == pytest.approx({"a": -0.05, "b": 0.05}, abs=0.002)


def test_noise_is_seldom_believed():
    runs = factorial("abcd")
    design = recognise(runs, runs.columns, (), ())
    found = (select_terms(design.columns(runs, design.terms), noise(16, seed), [], None) for seed in range(40))
    assert sum(one.is_beyond_chance(16) for one in found) <= 3


def test_what_is_a_design():
    runs, random = factorial("abc", (-1.0, 0, 1)), np.random.default_rng(0)
    scattered = pd.DataFrame(random.uniform(size=(20, 3)), columns=runs.columns)
    tables = (
        runs,
        runs + random.normal(0, 0.01, runs.shape),
        scattered,
        pd.concat([runs] * 10),
        runs.assign(b=runs.a + (runs.b > 0)),
    )
    assert [bool(recognise(table, list("abc"), (), ())) for table in tables] == [True, True, False, False, False]
    assert recognise(scattered, list("abc"), (), list("abc"))


def test_a_log_that_seldom_leaves_its_usual_settings_is_no_design():
    grid = pd.DataFrame(np.indices((3, 3, 3)).reshape(3, -1).T, columns=list("abc"), dtype=float)
    tables = [grid.iloc[[*grid.index, *[13] * usual]] for usual in (6, 90)]
    assert [bool(recognise(table, list("abc"), (), ())) for table in tables] == [True, False]


@few_folds
def test_using_network_keeps_its_meaning(build):
    runs = factorial("abc", (-1.0, 0, 1))
    built = build(runs.assign(y=5 * runs.a + 0.1 * noise(27)), settings("abc"), "predict y using network")
    assert (built.summary["family"], (built.folder / "network.xmi").exists()) == ("network", True)


@few_folds
def test_a_lost_run_and_a_slipped_setting_spoil_nothing(build):
    runs = factorial("abcd").assign(y=lambda t: 50 + 3 * t.a + 2 * t.b + 0.2 * noise(16))
    runs.loc[2, "y"], runs.loc[5, "c"], runs.loc[9, "d"] = np.nan, np.nan, 100
    assert terms(build(runs, settings("abcd"))) == {"a", "b"}


@pytest.mark.parametrize(
    ("factors", "runs", "clear"), [(3, 8, 2), (5, 16, 2), (8, 16, 1), (11, 12, 0), (19, 20, 0), (6, 32, 2)]
)
def test_a_screening_design_is_orthogonal_and_of_the_highest_resolution(build, factors, runs, clear):
    names = [f"x{k}" for k in range(factors)]
    x = sheet(build(None, settings(names), f"optimize {{ maximize y experiments {runs} }}"))[names].to_numpy()
    assert x.T @ x == pytest.approx(runs * np.eye(factors))
    pairs = np.column_stack([a * b for a, b in combinations(x.T, 2)])
    assert (not (x.T @ pairs).any()) + np.allclose(pairs.T @ pairs, runs * np.eye(pairs.shape[1])) == clear


@pytest.mark.parametrize("limit", ["", "subject to a + b + c <= 2.99"])
def test_a_surface_design_is_as_efficient_as_box_behnken(build, limit):
    def efficiency(x):
        matrix = np.column_stack([np.ones(len(x)), x, x**2, *(a * b for a, b in combinations(x.T, 2))])
        return np.linalg.det(matrix.T @ matrix) ** 0.1

    cube = factorial("abc", (-1.0, 0, 1)).to_numpy()
    planned = sheet(build(None, settings("abc"), f"optimize {{ maximize y experiments 15 {limit} }}"))
    assert efficiency(planned[list("abc")].to_numpy()) >= efficiency(
        np.vstack([cube[(cube**2).sum(1) == 2], np.zeros((3, 3))])
    )


def test_the_power_is_that_of_the_t_test(build):
    from statsmodels.stats.power import TTestIndPower

    built = build(None, settings("a"), "optimize { maximize y design screening experiments 12 effect 3 noise 2 }")
    assert built.summary["design"]["power"] == {"a": pytest.approx(TTestIndPower().power(1.5, 6, 0.05))}


def test_the_power_of_a_split_plot_is_that_of_a_t_test_on_its_whole_plots(build):
    from statsmodels.stats.power import TTestIndPower

    process = "parameter oven in 160 .. 200 hard to change " + settings("ab")
    built = build(None, process, "optimize { maximize y design screening experiments 16 effect 6 noise 1 }")
    assert (sheet(built).oven.diff() != 0).sum() == 4
    of_plot_means = TTestIndPower().power(6 / np.sqrt(1 + 1 / 4), 2, 0.05)
    assert built.summary["design"]["power"] == pytest.approx({"oven": of_plot_means, "a": 1, "b": 1})


@few_folds
def test_a_network_takes_the_place_of_a_surface_that_does_not_follow_the_runs(build):
    def law(t):
        return 5 * np.tanh(4 * (t.a - t.b))

    runs = factorial("ab", np.linspace(-1, 1, 5))
    new = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (200, 2)), columns=["a", "b"])
    errors = {}
    for using in ("", "using linear"):
        built = build(runs.assign(y=law(runs) + 0.1 * noise(25)), settings("ab"), f"predict y {using}")
        errors[built.summary["family"]] = (mm2nn.load(built.folder).predict(new).predicted_y - law(new)).std()
    assert errors["network"] < 0.6 * errors["linear"]


@few_folds
def test_a_run_sheet_with_steps_blocks_and_a_split_plot_builds_once_it_is_filled_in(build):
    process = """parameter day in (Mon, Tue) block  parameter oven in 160 .. 205 step 5 hard to change
        parameter a in 1 .. 3  parameter b in 0 .. 1  parameter tool in (p, q)"""
    statement = "optimize { maximize y design screening experiments 16 }"
    runs = sheet(build(None, process, statement))
    assert set(runs.oven) == {160, 205}
    assert (runs.oven.diff() != 0).sum() <= 8
    assert runs.groupby("day")[["oven", "a", "b"]].mean().nunique().eq(1).all()
    runs["y"] = 2 * runs.a - 3 * runs.b + (runs.tool == "q") * 2 + 5 * (runs.day == "Tue") + 0.2 * noise(16)
    best = build(runs, process, statement)
    assert {name: best.summary["settings"][name] for name in ("a", "b", "tool")} == {"a": 3, "b": 0, "tool": "q"}
    assert (sheet(best).oven % 5 == 0).all()


@few_folds
def test_a_mixture_adds_up_from_its_design_to_its_optimum(build):
    process, statement = settings("abc", "in 10 .. 60"), "optimize { maximize y subject to a + b + c == 100 }"
    runs = sheet(build(None, process, statement))
    runs["y"] = 90 - ((runs.a - 45) ** 2 + (runs.b - 30) ** 2) / 20 + 0.2 * noise(len(runs))
    best = build(runs, process, statement)
    assert best.summary["settings"] == pytest.approx({"a": 45, "b": 30, "c": 25}, abs=2)
    for table in (runs, sheet(best)):
        assert table[list("abc")].sum(axis=1).to_numpy() == pytest.approx(100)
        assert table[list("abc")].stack().between(10, 60).all()


def test_a_real_factorial_predicts_its_left_out_runs_as_well_as_its_main_effects_do(shared, build):
    runs = pd.read_csv(shared / "data" / "small-experiments" / "golf.csv")
    found = build(runs, settings("HN", "") + " " + settings("CT", ": category")).summary["validation"]
    press = smf.ols("y ~ H + N + ball + T", runs.rename(columns={"C": "ball"})).fit()
    assert found["rmse"] < np.sqrt((press.get_influence().resid_press ** 2).mean())


def test_strong_main_effects_are_not_poor_where_the_other_terms_are_unsettled(build):
    runs = factorial("abcd").eval("y = 8*a - 10*b + 15*c - 7*d + 3*a*b - 4*a*c + 6*b*c - 3*a*b*c")
    found = build(runs.assign(y=runs.y + 4 * noise(16, 3)), settings("abcd")).summary
    assert found["validation"]["r2"] < 0.35  # these runs are unlucky, and the figure says so
    assert found["grade"] == "rough"


def composite(repeats):
    axial = pd.DataFrame(1.7 * np.vstack([np.eye(3), -np.eye(3), np.zeros((1, 3))]), columns=list("abc"))
    return pd.concat([factorial("abc"), axial] * repeats, ignore_index=True)


def test_a_factor_is_seen_to_act_beside_a_few_wild_settings():
    runs = composite(6).assign(tool=np.repeat(list("pqrstu"), 15), y=lambda t: t.a + 0.3 * t.b + 0.1 * noise(90))
    runs.loc[runs.tool == "p", "y"] += 20 * noise(15, 1)
    made = draft(runs)
    assert [acts_alone(made.rows, name, made.inputs) for name in "abc"] == [True, True, False]


@pytest.mark.parametrize("repeats", [1, 30])
def test_the_optimum_stays_within_the_runs_and_has_every_setting(build, tmp_path, repeats):
    runs = composite(repeats).assign(y=lambda t: 3 * t.a + 3 * t.b + 0.05 * noise(len(t)))
    predicted = build(
        runs, settings("abc", "in -2 .. 2"), "predict y using linear optimize { maximize y experiments 0 }"
    )
    best = json.loads((tmp_path / "out/optimum/summary.json").read_text("utf-8"))["settings"]
    assert (best["a"], best["b"]) == pytest.approx((1.25, 1.25), abs=0.08)
    assert ("c" in predicted.summary["inputs"]) == (repeats > 1)  # only a designed experiment can show it idle
    assert best["c"] == 0 or repeats > 1
    status = mm2nn.load(predicted.folder).predict(pd.DataFrame({"a": [1.7, 1], "b": [1.7, 1], "c": [1.7, 1]})).status
    assert (status == "ok").tolist() == [False, True]


def test_repeats_that_agree_are_no_suspects_but_one_among_them_is(build):
    runs = factorial("ab", np.linspace(-1, 1, 7), repeats=4).assign(y=lambda t: 5 * t.a + 3 * t.b + 0.2 * noise(196))
    runs.loc[runs.index % 49 == 24, "y"] += 15
    runs.loc[3, "y"] -= 6
    found = build(runs, settings("ab"), "predict y using linear").summary["suspects"]
    assert [one["rows"] for one in found] == [["runs.csv:5"]]
