"""`learn` by a refit, from what a result keeps and the new data."""

import re
import shutil
from functools import cache

import numpy as np
import pandas as pd
import pytest
from lxml import html
from scipy.signal import lfilter

import mm2nn
import recordings
from mm2nn.analyses.registry import analyses
from mm2nn.building import archive
from mm2nn.building.archive import Archive
from mm2nn.relearning.poor import tell_if_poor
from mm2nn.relearning.recordings import merge_remedies
from mm2nn.relearning.slips import EVEN_SO
from mm2nn.relearning.trial import POCOCK, Contest
from mm2nn.results.summary import BLANK, Summary, Target
from plants import built, uniform, write_model

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("blank_charts")]
LINEAR = "predict y using linear { keep a, b }"


def rows(seed, count=120, start=0.0, offset=0.0):
    table, noise = uniform(count, "ab", seed)
    table["a"] += start
    return table.assign(y=np.abs(table.a - 1) + table.b + offset + 0.05 * noise)


def error(folder, table):
    return np.sqrt(np.mean((mm2nn.load(folder).predict(table).predicted_y - table.y) ** 2))


def kept(folder):
    return Archive.read(folder, Summary.read(folder))


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = built(home := tmp_path_factory.mktemp("first"), rows(0), LINEAR).folder
    (home / "rows.csv").unlink()
    (home / "model.mfg").unlink()
    return folder


@pytest.fixture
def folder(first, tmp_path):
    return shutil.copytree(first, tmp_path / "y")


def test_a_version_that_wins_is_the_build_on_everything(folder, tmp_path):
    grown = pd.concat([rows(0), rows(1, start=1.5)], ignore_index=True)
    grown.to_csv(tmp_path / "grown.csv", index=False)
    reported = Summary.read(folder).verdict.splitlines()[0].partition("typical error is ")[2].rstrip(".")
    learned = mm2nn.learn(folder, tmp_path / "grown.csv", margin=1)
    assert "R²" in reported and reported in learned.account
    assert (learned.version, learned.is_current, learned.summary["rows"]) == (2, True, 240), learned.account
    test, whole = rows(2, start=1.5), built(tmp_path, grown, LINEAR).folder
    assert error(folder, test) == pytest.approx(error(whole, test))
    with pytest.raises(mm2nn.InputError, match="nothing new"):
        mm2nn.learn(folder, tmp_path / "grown.csv")


def test_the_trial_is_on_later_rows_that_shaped_nothing(tmp_path):
    def timed(seed, **more):
        return rows(seed, **more).assign(day=1000 * seed + np.arange(120))[::-1]

    folder = built(tmp_path, timed(0), LINEAR, 'order by "day"', ["day"]).folder
    new = timed(1)
    new.loc[new.index >= 90, "y"] += 3  # only the latest rows have moved, so nothing that came before them could tell
    learned = mm2nn.learn(folder, new)
    (trial,) = learned.summary["learning"]["trial"]
    assert (trial["was"], trial["now"]) == pytest.approx([error(one, new[:30]) for one in (folder, learned.folder)])
    assert trial["now"] == pytest.approx(3, rel=0.02) and learned.summary["rows"] == 210


def test_more_of_the_same_is_not_made_current_though_tried_on_three_quarters(folder):
    before, learned = (folder / "model.pmml").read_bytes(), mm2nn.learn(folder, rows(3))
    assert not learned.is_current and (folder / "model.pmml").read_bytes() == before
    assert learned.summary["learning"]["trial"][0]["was"] == pytest.approx(error(folder, rows(3)[30:]))


def test_data_that_contradicts_the_old_is_learned_only_in_its_place(folder):
    moved = rows(4, offset=3)
    held_back = mm2nn.learn(folder, moved)
    assert not held_back.is_current and "--forget" in held_back.account
    assert mm2nn.learn(folder, moved, forget=True).is_current
    assert error(folder, rows(5, offset=3)) < 0.07 and len(kept(folder).dataset.table) == 120


def plane(seed, count=100, offset=0.0):
    table, noise = uniform(count, "ab", seed)
    return table.assign(y=14 * table.a + noise + offset)


@pytest.fixture(scope="module")
def first_plane(tmp_path_factory):
    return built(tmp_path_factory.mktemp("plane"), plane(0, 200), LINEAR).folder


@pytest.fixture
def sound(first_plane, tmp_path):
    return shutil.copytree(first_plane, tmp_path / "y")


@pytest.mark.parametrize(("fault", "forget"), [("join", False), ("join", True), ("unit", False)])
def test_spoiled_data_is_held_back_and_makes_one_version(sound, fault, forget):
    new = plane(1)
    new = new.assign(y=new.y.to_numpy()[::-1]) if fault == "join" else new.assign(a=1.3 * new.a + 0.3)
    first, again = (mm2nn.learn(sound, new, forget=forget) for _ in range(2))
    assert [(one.version, one.is_current) for one in (first, again)] == [(2, False)] * 2
    assert "Next:" not in first.account
    assert html.parse(first.folder / "report.html").find(".//section").get("id") == "relearned"


@pytest.mark.parametrize(
    ("slip", "is_real"),
    [
        (lambda new: new.assign(a=1.8 * new.a + 32), False),
        (lambda new: new.assign(y=1_000 * new.y), False),
        (lambda new: new.assign(a=new.a + 273.15, b=60 * new.b), False),
        (lambda new: new.assign(a=new.a + 3, y=new.y + 14 * 3), True),
        (lambda new: new.assign(y=new.y + 100), True),
    ],
    ids=["fahrenheit", "metric", "two", "wider", "shifted"],
)
def test_another_unit_is_told_from_a_process_that_has_moved_as_far(sound, slip, is_real):
    assert mm2nn.learn(sound, slip(plane(1)), forget=True).is_current == is_real


@pytest.mark.parametrize(
    ("slip", "is_real"),
    [
        (lambda new: new, True),
        (lambda new: new.assign(b=new.b / 25.4), False),
        (lambda new: new.assign(a=1_000 * new.a), False),
        (lambda new: new.assign(y=new.y / 1_000), False),
        (lambda new: new.assign(y=new.y.to_numpy()[::-1]), False),
    ],
    ids=["real", "signed", "large", "metric", "join"],
)
def test_a_slip_is_found_though_the_process_has_moved_too(sound, slip, is_real):
    new = plane(1)
    new = new.assign(a=0.12 * new.a + 1, y=new.y - 12.32 * new.a + 60)
    assert mm2nn.learn(sound, slip(new), forget=True).is_current == is_real


@pytest.mark.parametrize(
    ("a", "b", "is_real"), [(210, 220, True), (210, 200, False), (392, 210, False)], ids=["warmer", "swapped", "°F"]
)
def test_zones_that_warm_up_are_told_from_slips_though_the_metric_has_moved(tmp_path, a, b, is_real):
    def zones(seed, a, b, offset):
        table = plane(seed, offset=offset)
        return table.assign(a=a + (1.8 if a > 300 else 1) * table.a, b=b + table.b)

    text = f"process P {{ parameter a [°C]  parameter b [°C]  metric y }} {LINEAR}"
    folder = mm2nn.build(text, tmp_path, zones(0, 200, 210, 0))[0].folder
    assert mm2nn.learn(folder, zones(1, a, b, 25), forget=True).is_current == is_real


@pytest.mark.parametrize(("warmer", "narrower"), [(0, 3), (15, 0.8)])
def test_fahrenheit_is_found_in_a_metric_whose_spread_has_changed(tmp_path, warmer, narrower):
    old, new = plane(0, offset=40), plane(1, offset=40)
    new["y"] = 40 + warmer + (new.y - 40) / narrower
    folder = mm2nn.build(f"process P {{ parameter a  parameter b  metric y [°C] }} {LINEAR}", tmp_path, old)[0].folder
    assert not mm2nn.learn(folder, new.assign(y=1.8 * new.y + 32), forget=True).is_current
    assert mm2nn.learn(folder, new, forget=True).is_current


def tablets(seed, size=1.0):
    table, noise = uniform(100, "ab", seed)
    table = pd.DataFrame({"a": size * (4 + 0.3 * table.a), "b": size * (7 + 0.5 * table.b)})
    return table.assign(y=(5 * table.a + 3 * table.b + 0.3 * noise) * size**0.5)


@pytest.mark.parametrize(
    ("slip", "named"),
    [
        (lambda new: new, ""),
        (lambda new: new.assign(y=new.y / 9.807), "y"),
        (lambda new: new.assign(a=new.a / 25.4), "a"),
        (lambda new: new.assign(a=new.b, b=new.a), "ab"),
    ],
    ids=["real", "kiloponds", "inches", "swapped"],
)
def test_a_slip_is_named_in_a_larger_product_and_the_version_is_whole_in_case_it_is_real(tmp_path, slip, named):
    folder = built(tmp_path, tablets(0), LINEAR).folder
    learned = mm2nn.learn(folder, slip(tablets(1, 1.15 if named == "ab" else 1.5)), forget=True)
    assert "".join(name for name in "aby" if f"{name} seems to be" in learned.account) == named[:1]
    assert (learned.is_current, learned.summary["rows"]) == (not named, 100)


def test_a_slip_is_named_though_the_version_in_use_does_better_with_it(tmp_path):
    larger = tablets(1, 1.6).assign(y=lambda own: own.y / 2.5)
    learned = mm2nn.learn(built(tmp_path, tablets(0), LINEAR).folder, larger.assign(a=larger.a / 25.4), forget=True)
    assert not learned.is_current and "a seems to be" in learned.account


@pytest.mark.parametrize(
    ("unit", "times", "other"),
    [("N", 6.9, None), ("psi", 6.9, "kPa"), ("N", 1 / 4.448, "lbf"), ("cmHg", 1 / 2.54, "inHg"), ("V", 1 / 2.54, None)],
)
def test_the_declared_unit_says_which_factors_are_slips(tmp_path, unit, times, other):
    text = f"process P {{ parameter a [{unit}]  parameter b  metric y }} {LINEAR}"
    folder, new = mm2nn.build(text, tmp_path, tablets(0))[0].folder, tablets(1)
    new = new.assign(a=new.a * times, y=new.y + 20 if other else new.y + new.a * (times - 1) * 4)
    learned = mm2nn.learn(folder, new, forget=True)
    assert learned.is_current == (not other), learned.account
    assert not other or f"such as {other}:" in learned.account


@pytest.mark.parametrize(("name", "times", "other"), [("y", 1, None), ("y", 0.2248, "lbf"), ("a", 0.1, "MPa")])
def test_a_slip_that_comes_with_a_new_load_is_found_by_the_relation(tmp_path, name, times, other):
    def strokes(seed, loads):
        table, noise = uniform(120, "ab", seed)
        table["a"] = np.resize(loads, 120) + 0.05 * table.a
        return table.assign(y=50 * table.a + 3 * table.b + 0.5 * noise)

    text = f"process P {{ parameter a [bar]  parameter b  metric y [N] }} {LINEAR}"
    folder, new = mm2nn.build(text, tmp_path, strokes(0, [1, 3]))[0].folder, strokes(1, [5])
    learned = mm2nn.learn(folder, new.assign(**{name: times * new[name]}), forget=bool(other))
    assert learned.is_current == (not other), learned.account
    assert not other or f"{name} seems to be in another unit, such as {other}" in learned.account


def test_a_slip_that_begins_within_the_new_data_is_found(tmp_path):
    text = f"process P {{ parameter a [°C]  parameter b  metric y }} {LINEAR}"
    folder, new = mm2nn.build(text, tmp_path, tablets(0))[0].folder, tablets(1)
    new.loc[65:, "a"] = 1.8 * new.a + 32
    learned = mm2nn.learn(folder, new)
    assert not learned.is_current and "a seems to be in °F" in learned.account


def test_allow_lines_whose_ranges_overlap_become_one():
    lines = ["allow s with p in 3 .. 9", "allow s -> t", "allow s with p in -1e+03 .. 4", "allow s with p in 10 .. 12"]
    lines += ["allow s for 1 .. 5 s", "allow s -> t", "allow s for 2 .. 3 s", "allow t with p in 3 .. 9"]
    assert merge_remedies(lines) == (
        *("allow s with p in -1e+03 .. 9", "allow s with p in 10 .. 12", "allow s -> t"),
        *("allow s for 1 .. 5 s", "allow t with p in 3 .. 9"),
    )
    lines = [f"allow s with p {way} to {end}" for way in ("up", "down") for end in (9, 10, -2)]
    assert merge_remedies(lines) == ("allow s with p up to 10", "allow s with p down to -2")


def test_a_rollback_is_advised_only_where_the_slip_is_all_that_bars_a_version(sound):
    new = plane(1).assign(y=lambda own: 1_000 * own.y)
    assert "--rollback 2" in mm2nn.learn(sound, new, forget=True).account
    joined = mm2nn.learn(sound, new.assign(y=new.y.to_numpy()[::-1]), forget=True).account
    assert "another unit" in joined and EVEN_SO in joined and "--rollback" not in joined


def test_an_idle_week_is_no_other_unit(tmp_path):
    def load(seed, idle):
        table, noise = uniform(100, "ab", seed)
        table["a"] = np.where(table.index < idle, 1 + 0.3 * table.a, 60 + 30 * table.a)
        return table.assign(y=100 + table.a + 0.05 * noise + 9 * seed).sample(frac=1, random_state=0)

    assert mm2nn.learn(built(tmp_path, load(0, 35), LINEAR).folder, load(1, 100), forget=True).is_current


@pytest.mark.parametrize("fault", ["join", "unit"])
def test_a_version_that_is_poor_is_held_back_though_a_rough_one_does_worse_still(tmp_path, fault):
    def noisy(seed, count):
        return plane(seed, count).assign(y=lambda table: table.y + 5 * uniform(count, "ab", 9 + seed)[1])

    folder, new = built(tmp_path, noisy(0, 150), LINEAR).folder, noisy(1, 100)
    new = new.assign(y=new.y.to_numpy()[::-1]) if fault == "join" else new.assign(a=new.a + 3)
    learned = mm2nn.learn(folder, new, forget=fault == "join")
    assert learned.summary["learning"]["trial"][0]["gains"] and learned.summary["grade"] == "poor"
    assert not learned.is_current and ("a is typically" in learned.account) == (fault == "unit")


@pytest.mark.parametrize("data", ["", 'order by "day"'], ids=["table", "log"])
@pytest.mark.parametrize("width", [1, 0.01], ids=["varied", "steady"])
def test_a_new_season_is_learned_though_the_old_one_could_not_foretell_it(tmp_path, data, width):
    def season(seed, count, start=0.0, width=1.0):
        table, noise = uniform(count, "a", seed)
        a = start + width * table.a
        return pd.DataFrame({"a": a, "y": a - 0.6 * a**2 + 0.5 * noise, "day": 1000 * seed + np.arange(count)})

    folder = built(tmp_path, season(0, 400), "predict y using gaussian", data, ["day"]).folder
    learned = mm2nn.learn(folder, season(1, 80, 5, width))
    assert (learned.is_current, learned.summary["grade"]) == (True, "poor" if data else "rough"), learned.account
    assert max(error(folder, season(2, 200)), error(folder, season(3, 200, 5, width))) < 0.6


@pytest.mark.parametrize(
    ("parent", "scheme", "r2", "is_proven", "is_barred"),
    [
        ("fair", "shuffled", 0.3, True, True),
        ("poor", "shuffled", 0.3, False, False),
        ("poor", "shuffled", 0.0, True, True),
        ("fair", "later", 0.0, True, False),
        ("fair", "blocks", 0.3, True, False),
        ("fair", "blocks", 0.3, False, True),
        ("fair", "later", 0.3, False, True),
        ("poor", "later", 0.0, False, True),
    ],
)
def test_which_poor_versions_are_barred(parent, scheme, r2, is_proven, is_barred):
    made = Summary(**BLANK | {"grade": "poor", "validation": {"scheme": scheme, "r2": r2}})
    assert bool(tell_if_poor(made, Summary(**BLANK | {"grade": parent}), is_proven=is_proven)) == is_barred


def test_forgetting_follows_a_shift_of_one_typical_error_from_60_rows(first_plane, tmp_path):
    def is_taken(seed, offset):
        folder = shutil.copytree(first_plane, tmp_path / f"{seed}{offset}")
        return mm2nn.learn(folder, plane(seed, 60, offset), forget=True).is_current

    assert sum(is_taken(seed, 1) for seed in range(1, 4)) >= 2
    assert not is_taken(1, 0)


def test_forgetting_is_not_tried_on_rows_that_the_current_version_has_learned(sound):
    plain, anew = (mm2nn.learn(sound, plane(1, 120, 2), forget=forget) for forget in (False, True))
    (before,), (after,) = (one.summary["learning"]["trial"] for one in (plain, anew))
    assert plain.is_current and anew.is_current and after["was"] == pytest.approx(before["now"])


def test_a_rounded_copy_is_nothing_new(sound):
    with pytest.raises(mm2nn.InputError, match="nothing new"):
        mm2nn.learn(sound, plane(0, 200).round(2))
    assert mm2nn.learn(sound, plane(1).round(2)).summary["rows"] >= 275


def parts(seed, tools, count=48):
    table = rows(seed, count).assign(tool=np.resize(tools, count))
    return table.assign(y=table.y - table.pop("b") + 3 * table.tool.str.upper().map({"A": 0, "B": 1, "C": 2}))


@pytest.mark.parametrize("family", ["gaussian", "bayes"])
def test_each_family_learns_a_new_level(tmp_path, family, monkeypatch):
    monkeypatch.setattr("mm2nn.transforms.shape_bayes.STEPS", (4,))
    folder = built(tmp_path, parts(0, ["A", "B"]), f"predict y using {family} {{ keep a, tool }}").folder
    assert mm2nn.learn(folder, parts(1, ["a", "C"])).is_current
    assert error(folder, parts(2, ["A", "B", "C"])) < 1


def test_a_new_level_needs_a_gain_wherever_its_rows_lie(tmp_path):
    def is_taken(name, table):
        return mm2nn.learn(shutil.copytree(folder, tmp_path / name), table).is_current

    folder = built(tmp_path, parts(0, ["A", "B"]), "predict y using linear { keep a, tool }").folder
    late = parts(1, ["A"] * 85 + ["C"] * 15, 100)
    assert is_taken("late", late) and is_taken("early", late[::-1])
    assert not is_taken("as guessed", late.assign(y=late.y.mask(late.tool == "C", parts(0, ["A", "B"]).y.mean())))


def test_a_model_with_groups_of_columns_and_a_search_are_refitted(tmp_path):
    write_model(tmp_path, rows(0, 40))
    process = 'process P { parameter a in -1 .. 3  parameter rest from each "b*"  metric y }'
    (tmp_path / "model.mfg").write_text(f'data "rows.csv" {process} predict y using linear optimize {{ minimize y }}')
    predicted, best = mm2nn.build(tmp_path / "model.mfg", tmp_path / "out")
    assert not kept(predicted.folder).text
    for result in (predicted, best):
        assert mm2nn.learn(result.folder, rows(1, 80, 1.5), margin=9).summary["rows"] == 120


def runs(seed, low, high, count=40):
    table, noise = uniform(count, "ab", seed)
    table["a"] = low + (high - low) * (table.a + 1) / 2
    return table.assign(y=(table.a - 4) ** 2 + table.b**2 + 5 + 0.05 * noise, z=3 * table.a + 0.05 * noise)


@pytest.fixture(scope="module")
def first_search(tmp_path_factory):
    (home := tmp_path_factory.mktemp("search")).joinpath("model.mfg").write_text(
        """data "runs.csv" process P { parameter a in 1 .. 6  parameter b in -1 .. 1  metric y  metric z }
        predict z using linear
        optimize { minimize y  subject to z <= 15  experiments 0 }"""
    )
    runs(0, 1, 3).to_csv(home / "runs.csv", index=False)
    return mm2nn.build(home / "model.mfg", home)[1].folder


@pytest.mark.parametrize(
    ("new", "is_better"),
    [
        (runs(1, 3, 6).sample(frac=1, random_state=0), True),
        (runs(1, 1, 3, 16), False),
        (runs(1, 3, 6).assign(y=lambda own: own.y / 1_000), False),
        (runs(1, 3, 6).assign(z=lambda own: own.z.to_numpy()[::-1]), False),
    ],
    ids=["wider", "more of the same", "unit", "join"],
)
def test_a_search_is_tried_by_its_models(first_search, tmp_path, new, is_better):
    folder = shutil.copytree(first_search, tmp_path / "optimum")
    learned = mm2nn.learn(folder, new)
    assert learned.is_current == is_better, learned.account
    assert {one["target"] for one in learned.summary["learning"]["trial"]} == {"y", "z"}
    assert Summary.read(folder).settings["a"] == pytest.approx(4 if is_better else 3, abs=0.2)


def test_a_search_learns_that_its_constraint_can_no_longer_be_met(first_search, tmp_path):
    new = runs(1, 1, 3).assign(z=lambda own: own.z + 14)
    learned = mm2nn.learn(shutil.copytree(first_search, tmp_path / "optimum"), new, forget=True)
    assert (learned.is_current, learned.summary["feasible"]) == (True, False)


def test_a_search_learns_a_tool_that_only_its_latest_runs_have(tmp_path):
    def tooled(seed, tools):
        table = runs(seed, 1, 3).assign(tool=tools)
        return table.assign(y=table.y - 5 * (table.tool == "new"))

    text = "process P { parameter a in 1 .. 3  parameter b in -1 .. 1  parameter tool in (p, q, new)  metric y }"
    (search,) = mm2nn.build(text + " optimize { minimize y  experiments 0 }", tmp_path, tooled(0, ["p", "q"] * 20))
    learned = mm2nn.learn(search.folder, tooled(1, ["p", "q"] * 15 + ["new"] * 10))
    assert learned.is_current and Summary.read(search.folder).settings["tool"] == "new", learned.account
    table = tooled(2, ["p", "q", "old", "new"] * 10)
    (search,) = mm2nn.build(text + " optimize { minimize y  experiments 0 }", tmp_path / "listed", table)
    assert "also has tool = old" in search.summary["verdict"]


def test_a_search_says_that_the_typical_value_of_what_it_does_not_move_has_changed(tmp_path):
    def humid(seed, level, count):
        table = runs(seed, 1, 3, count).assign(wet=level + np.arange(count) % 3 - 1)
        return table.assign(y=table.y + np.sqrt(table.wet))

    text = "process P { parameter a in 1 .. 3  parameter b in -1 .. 1  parameter wet [%]  metric y }"
    (search,) = mm2nn.build(text + " optimize { minimize y  experiments 0 }", tmp_path, humid(0, 40, 39))
    learned = mm2nn.learn(search.folder, humid(1, 55, 60), forget=True)
    assert learned.is_current and re.search(r"wet \D*55\D+40", learned.summary["learning"]["verdict"]), learned.account


def test_no_model_of_a_search_learns_the_rows_of_its_trial(first_search, tmp_path):
    new = runs(1, 1, 3)
    new.loc[30:, ["y", "z"]] += 2
    learned = mm2nn.learn(shutil.copytree(first_search, tmp_path / "optimum"), new)
    assert [one["now"] for one in learned.summary["learning"]["trial"]] == pytest.approx([2, 2], rel=0.05)


def test_a_soft_sensor_learns_a_new_gain(tmp_path):
    def log(seed, gain):
        random = np.random.default_rng(seed)
        heat = random.normal(size=50).repeat(6)
        y = gain * np.roll(heat, 2) + random.normal(0, 0.05, 300)
        return pd.DataFrame({"t": 300 * seed + np.arange(300), "heat": heat, "y": y})

    model = 'data "log.csv" { time "t" }\nprocess P { signal heat  metric y }\npredict y using linear'
    folder = mm2nn.build(model, tmp_path, log(0, 1))[0].folder
    learned = mm2nn.learn(folder, log(1, 2), forget=True)
    assert learned.is_current
    assert learned.summary["soft_sensor"]["responses"][0]["gain"] == pytest.approx(2, rel=0.05)


@pytest.mark.parametrize("simulate", recordings.MODELS, ids=lambda one: one.__name__)
def test_each_analysis_of_recordings_learns_how_the_plant_runs_now(simulate, tmp_path):
    def faults(table):
        scored = mm2nn.score(folder, table)
        if "purity" in table:
            return (np.abs(scored.predicted_purity.to_numpy() - table.purity[::20]) > 1).sum()
        if "health" in table:
            return (scored.predicted_health.to_numpy() != table.health[::64]).sum()
        return (scored.status != "ok").sum() if "status" in scored else len(scored)

    folder = recordings.build(simulate, tmp_path)
    before, forget = faults(simulate(2, 3)), simulate in (recordings.reactor, recordings.spindle)
    learned = mm2nn.learn(folder, simulate(1, 3), forget=forget)
    assert learned.is_current, learned.account
    assert faults(simulate(2, 3)) < before / 5
    assert len(kept(folder).dataset.table) == len(simulate(1, 3)) + len(simulate(0)) * (not forget)
    assert forget or faults(simulate(3)) < before / 5


@pytest.mark.parametrize("simulate", [one for one in recordings.MODELS if one is not recordings.press])
def test_a_signal_in_another_unit_is_not_learned_as_how_the_plant_runs_now(simulate, tmp_path):
    folder, new = recordings.build(simulate, tmp_path), simulate(1, 3)
    signal = new[kept(folder).dataset.table.select_dtypes("number").columns].nunique().idxmax()
    learned = mm2nn.learn(folder, new.assign(**{signal: 1_000 * new[signal]}), forget=True)
    assert not learned.is_current and f"{signal} seems to be" in learned.account


def test_a_result_with_no_room_for_all_rows_keeps_the_latest_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "MOST_VALUES", 3 * 50)
    folder = built(tmp_path, rows(0), LINEAR).folder
    assert kept(folder).dataset.table.y.tolist() == pytest.approx(rows(0).y[-50:].tolist())
    assert "no room" in mm2nn.learn(folder, rows(1, start=0.7)).account


@pytest.mark.parametrize("persistence", [0, 0.8])
def test_two_versions_that_are_alike_seldom_differ_beyond_chance(persistence):
    def wins(seed, ratio):
        was, now = np.abs(lfilter([1], [1, -persistence], np.random.default_rng(seed).normal(size=(2, 300))))
        rounds = (Contest(Target("y", "", (), None), was[-count:], ratio * now[-count:]) for count in (100, 200, 300))
        return any(one.gains(among=3**POCOCK) for one in rounds)

    assert np.mean([wins(seed, 1) for seed in range(300)]) < 0.07
    assert np.mean([wins(seed, 0.5) for seed in range(50)]) > 0.85


@pytest.mark.parametrize("kind", ["predict", "classify"])
def test_the_retraining_route_learns_the_stored_rows_too_and_is_tested_on_the_new(kind, tmp_path, monkeypatch):
    if kind == "predict":
        model = 'data "rows.csv" process P { parameter a  parameter b  metric y } predict y'
        old, new, family = rows(0), rows(1, 14), " using linear"
    else:
        model = recordings.MODELS[recordings.spindle].replace("using linear  ", "")
        old, new, family = recordings.spindle(0, runs=12), recordings.spindle(1, runs=6), ""
    model, base = f"machine M1 {{ runs P }}\n{model}", mm2nn.KnowledgeBase(tmp_path / "kb")
    base.add(mm2nn.build(model.replace("{ window", "{ using linear window") + family, tmp_path / "first", old)[0])
    jobs, train = [], cache(analyses()[kind].train)  # the network from scratch would only cost time
    monkeypatch.setattr(type(analyses()[kind]), "train", lambda _, job: jobs.append(job) or train(jobs[0]))
    overlapping = pd.concat([old[: 2 if kind == "predict" else 256], new])
    (result,) = mm2nn.reuse(model, tmp_path / "second", overlapping, base=base)
    assert result.summary["reuse"]["route"] == "retraining"
    retrained, scratch = jobs
    if kind == "predict":
        (ours, *_), (theirs, *_) = (next(iter(job.schemes.values())) for job in jobs)
        assert retrained.rows.table.y.iloc[ours.test].tolist() == scratch.rows.table.y.iloc[theirs.test].tolist()
        assert (len(ours.train) - len(theirs.train), result.summary["rows"]) == (118, 134)
    else:
        assert (len(retrained.asked.earlier), scratch.asked.earlier) == (20, None)
