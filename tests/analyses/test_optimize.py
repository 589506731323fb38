"""Simulated processes whose best settings are known."""

import numpy as np
import pandas as pd
import pytest

import mm2nn
from mm2nn.analyses.optimize.train.experiments import Posterior, _rising_pairs
from plants import uniform
from support import charts

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("blank_charts")]
AB = "parameter a in -1 .. 1  parameter b in -1 .. 1"


def optimum(folder, table, process, statement, **options):
    table.assign(run=range(len(table))).to_csv(folder / "rows.csv", index=False)
    model = f'data "rows.csv" {{ group by "run" }} process P {{ {process} }}\n{statement}'
    (folder / "m.mfg").write_text(model, encoding="utf-8")
    return mm2nn.optimize(folder / "m.mfg", folder, **options)[0].summary


@pytest.fixture
def bowl():
    table, noise = uniform(120, "ab")
    cost = 10 + 5 * (table.a - 0.3) ** 2 + 3 * (table.b + 0.4) ** 2
    return table.assign(y=cost + 0.05 * noise, z=table.a + 0.05 * noise[::-1])


def test_the_bottom_of_a_bowl(tmp_path, bowl):
    found = optimum(tmp_path, bowl, f"{AB} metric y", "optimize { minimize y }")
    assert found["settings"] == pytest.approx({"a": 0.3, "b": -0.4}, abs=0.04)
    assert found["expected"]["lower_y"] < 10 < found["expected"]["upper_y"]
    runs = pd.read_csv(tmp_path / "optimum/experiments.csv")
    assert runs.y.isna().all()
    assert len(runs.drop_duplicates(["a", "b"])) == 6
    assert np.hypot(runs.a[0] - 0.3, runs.b[0] + 0.4) < 0.4


@pytest.mark.parametrize(("margin", "a"), [("interval", -0.085), ("none", 0)])
def test_a_constraint_holds_at_the_intervals_bound(tmp_path, bowl, margin, a):
    statement = f"optimize {{ minimize y  subject to z <= 0 [µm]  margin {margin} }}"
    assert optimum(tmp_path, bowl, f"{AB} metric y metric z [mm]", statement)["settings"]["a"] == pytest.approx(
        a, abs=0.03
    )


def test_an_infeasible_request_names_what_binds(tmp_path, bowl):
    found = optimum(tmp_path, bowl, f"{AB} metric y", "optimize { maximize a  subject to b <= 0.9, y <= 9 }")
    assert (found["feasible"], found["binding"]) == (False, ["y <= 9"])
    assert "nearest to y <= 9 is y of" in found["verdict"]


@charts(printed=True)
def test_two_goals_give_a_front(tmp_path, bowl):
    front = pd.DataFrame(optimum(tmp_path, bowl, f"{AB} metric y", "optimize { minimize y  maximize a }")["choices"])
    assert len(front) > 8
    assert front.y.is_monotonic_increasing
    assert front.a.is_monotonic_increasing
    assert (front.b + 0.4).abs().max() < 0.15
    assert "Pareto front" in (tmp_path / "optimum/report.html").read_text(encoding="utf-8")


def test_it_stays_where_the_data_lies_jointly(tmp_path):
    table, noise = uniform(150, "ab")
    table["b"] = 0.85 * table.a + 0.15 * table.b
    found = optimum(
        tmp_path, table.assign(y=table.a - table.b + 0.005 * noise), f"{AB} metric y", "optimize { minimize y }"
    )
    assert -0.45 < found["settings"]["a"] - found["settings"]["b"] < -0.2


def test_levels_whole_numbers_holds_and_a_target(tmp_path):
    table, noise = uniform(200, "ab")
    table = table.assign(teeth=np.arange(200) % 7 + 2, tool=np.resize(["T1", "T2", "T3"], 200), free=noise[::-1])
    table["y"] = (table.teeth - 5.3) ** 2 / 5 + (table.tool != "T2") + table.b + 0.02 * noise
    process = """parameter a in -1 .. 1  parameter b [m]  parameter teeth in 2 .. 8 whole
        parameter tool in (T1, t2, T9)
        parameter double = 2 * a  metric y"""
    statement = "optimize { minimize y  subject to double >= 0.5, double <= 0.52  hold b = 200 [mm] }"
    found = optimum(tmp_path, table, process, statement)
    assert found["settings"] == {"a": pytest.approx(0.255, abs=0.006), "teeth": 5, "tool": "t2"}
    assert found["held"] == {"b": 0.2}
    assert found["expected"]["y"] == pytest.approx(0.218, abs=0.05)


def test_a_measured_parameter_follows_from_the_settings(tmp_path):
    table, noise = uniform(120, "a")
    table["heat"] = 200 + 50 * table.a + noise
    table["y"] = table.heat / 10 + 0.01 * noise[::-1]
    process = "parameter a in -1 .. 1  parameter heat in 0 .. 500 measured  metric y"
    found = optimum(tmp_path, table, process, "predict y using linear { inputs heat }  optimize { target y = 22 }")
    assert found["settings"] == pytest.approx({"a": 0.4}, abs=0.02)


def test_a_category_is_required_with_a_chance_of_nine_in_ten(tmp_path):
    table, noise = uniform(500, "ab")
    table["fault"] = np.where(table.a + 0.2 * noise > 0.3, "burr", "none")
    statement = 'predict fault using linear  optimize { maximize a  subject to fault == "none" }'
    found = optimum(tmp_path, table, f"{AB} metric fault: category", statement)
    assert found["settings"]["a"] == pytest.approx(0.3 - 1.28 * 0.2, abs=0.1)


def test_with_no_data_a_first_design_is_made(tmp_path):
    (tmp_path / "m.mfg").write_text(
        'process P { parameter feed [mm/min] in 100 .. 900 from "Feed (m/min)"  parameter depth in 1 .. 3\n'
        "parameter tool in (A, B)  metric y }  optimize { minimize y  subject to feed * depth <= 2000  experiments 20 }"
    )
    runs = pd.read_csv(mm2nn.build(tmp_path / "m.mfg", tmp_path)[0].folder / "experiments.csv")
    assert list(runs) == ["Feed (m/min)", "depth", "tool", "y"]
    assert len(runs) == 20
    assert (runs["Feed (m/min)"] * runs.depth).max() <= 2
    assert runs["Feed (m/min)"].min() == 0.1
    assert runs.tool.value_counts().min() >= 7


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("optimize { subject to y < 1 }", "needs a goal"),
        ("optimize { minimize y hold a = 1 }", "nothing can be moved"),
        ("optimize { minimize y hold y = 1 }", '"y" is a metric; a parameter is needed'),
        ("optimize { minimize y subject to a < 3 [kg] }", "kg"),
        ("optimize { minimize tool }", "is a category"),
        ("optimize { minimize y hold b = high }", "is a number"),
        ("optimize { minimize yy }", 'did you mean "y"'),
    ],
)
def test_faults(tmp_path, statement, message):
    (tmp_path / "m.mfg").write_text(
        f"process P {{ parameter a [mm] in 0..1 parameter b parameter tool: category metric y }} {statement}"
    )
    with pytest.raises(mm2nn.InputError, match=message):
        mm2nn.check(tmp_path / "m.mfg")


@pytest.mark.parametrize("sign", [1, -1])
def test_the_draws_behind_the_next_runs_obey_a_direction_also_beyond_the_data(sign):
    random, settings = np.random.default_rng(0), pd.DataFrame(np.linspace(-2, 2, 21), columns=["x"])
    x = np.linspace(-1, 1, 9)[:, None]
    y = sign * (x[:, 0] - 0.5 * x[:, 0] ** 2) + random.normal(0, 0.02, 9)  # it seems to turn round at 1

    def gains(directions):
        rises = _rising_pairs(settings, directions, random).to_numpy().reshape(2, -1, 1)
        draws = sign * Posterior.of(x, y, settings.to_numpy(), rises, random).draws
        return draws[:, 3:] - draws[:, :-3]

    assert gains({}).min() < -0.2
    assert gains({"x": sign}).min() > -0.02
