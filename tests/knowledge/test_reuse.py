import runpy
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import mm2nn
from mm2nn.analyses import predict
from mm2nn.cli import app
from mm2nn.knowledge.base import KnowledgeBase
from mm2nn.knowledge.context import context_of, context_of_result
from mm2nn.knowledge.entries import Context, Entry
from mm2nn.knowledge.ranking import Route, fingerprint_distance, suggest, tversky_index
from mm2nn.language import read_model
from mm2nn.pipeline.continual.checkpoint import Checkpoint
from mm2nn.pipeline.continual.experience import count_repeats
from mm2nn.pipeline.continual.warm_start import MOST_CORRECTING, WarmStart
from mm2nn.pipeline.fit import fit
from mm2nn.results.summary import Summary
from mm2nn.signals.fingerprints import of_table
from support import ROOT

MILLS = ROOT / "samples/mills"
WANTED = Context(
    "classify",
    "health",
    None,
    "M1",
    frozenset({"capability:drilling", "sensor:accelerometer"}),
    {"x": "g"},
    2000.0,
    {"spectra": {"x": [0.0, 1.0]}},
)


def stored_fingerprint(folder):
    return context_of_result(folder, Summary.read(folder)).fingerprint


def entry(name="old", pipeline="classify health from x", can_learn_on=True, **changes):
    return Entry(name, name, replace(WANTED, **changes), pipeline, {}, None, "", can_learn_on)


@pytest.fixture(autouse=True)
def in_one_process():
    yield


@given(st.frozensets(st.text("abcdef", max_size=1)), st.frozensets(st.text("abcdef", max_size=1)))
def test_the_ratio_is_one_only_for_the_same_features(new, old):
    assert 0 <= tversky_index(new, old) <= 1
    assert (tversky_index(new, old) == 1) == (new == old)


def test_a_missing_feature_costs_more_than_a_surplus_one():
    assert tversky_index({"a", "b"}, {"a"}) == pytest.approx(1 / 1.7)
    assert tversky_index({"a"}, {"a", "b"}) == pytest.approx(1 / 1.3)


@given(st.floats(0.1, 1), st.floats(1e-3, 1e3))
def test_distance_grows_with_a_shift_in_any_unit(shift, unit):
    table = pd.DataFrame({"x": np.linspace(0, 3, 50)})
    here, near, far = (of_table((table + step * shift) * unit) for step in range(3))
    assert (
        fingerprint_distance(here, here)
        == 0
        < fingerprint_distance(here, near)
        == fingerprint_distance(near, here)
        < fingerprint_distance(here, far)
    )


def test_recordings_of_one_spread_are_told_apart_by_their_spectra(tmp_path):
    def recorded(name, period):
        noise = np.random.default_rng(list(name.encode())).normal(0, 0.05, 4000)
        pd.DataFrame({"force": np.sin(np.arange(4000) * 2 * np.pi / period) + noise}).to_csv(tmp_path / f"{name}.csv")
        path = tmp_path / f"{name}.mfg"
        path.write_text(f'data "{name}.csv" {{ rate 100 Hz }} process P {{ signal force }} cycles strokes of force')
        model = read_model(path, None)
        return context_of(model, model.analyses[0]).fingerprint

    slow, alike, fast = recorded("slow", 50), recorded("alike", 50), recorded("fast", 10)
    assert 3 * fingerprint_distance(slow, alike) < fingerprint_distance(slow, fast)
    assert stored_fingerprint(mm2nn.build(tmp_path / "slow.mfg", tmp_path)[0].folder) == slow


@pytest.mark.parametrize(
    ("old", "route"),
    [
        (entry(), Route.CONTINUAL),
        (entry(pipeline="classify health from x /* was: using trees */"), Route.CONTINUAL),
        (entry(can_learn_on=False), Route.RETRAINING),
        (entry(machine="M2"), Route.TRANSFER),
        (entry(machine="M2", features=frozenset({"capability:welding"})), Route.PIPELINE),
        (entry(target="wear"), Route.TEMPLATE),
    ],
)
def test_routes(old, route):
    assert suggest(WANTED, [old]).route is route


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"inputs": {"x": "m/s"}}, "x in m/s, and yours is in g"),
        ({"inputs": {"x": "g", "y": "g"}}, "needs the signals y"),
        ({"inputs": {"y": "g"}}, "reads only variables that you lack: y"),
        ({"rate": 500.0}, "sampled at 500 Hz"),
        ({"features": frozenset({"sensor:microphone"})}, "microphone"),
    ],
)
def test_incompatible_models_are_left_out_with_the_reason(changes, reason):
    advice = suggest(WANTED, [entry(**changes)])
    assert not advice.ranked
    assert reason in "\n".join(advice.explain(5))


@pytest.mark.parametrize("analysis", ["predict", "anomalies", "cycles"])
def test_a_model_is_ranked_only_if_it_shares_a_variable(analysis):
    entries = [entry(name, analysis=analysis, inputs={name: None, "z": None}) for name in "xy"]
    advice = suggest(replace(WANTED, analysis=analysis), entries)
    assert ([one.entry.id for one in advice.ranked], [one.id for one, _ in advice.left_out]) == (["x"], ["y"])


def test_features_and_data_both_decide_the_rank():
    louder = {"spectra": {"x": [1.0, 2.0]}}
    entries = [entry("both", machine="M2", fingerprint=louder), entry("same"), entry("machine", machine="M2")]
    assert [one.entry.name for one in suggest(WANTED, entries).ranked] == ["same", "machine", "both"]


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """Of roughness, since thirty rows are enough to find the law of energy from scratch."""
    home = tmp_path_factory.mktemp("first")
    for name, settings in (("first", "{ hidden 6 }"), ("second", "")):
        shutil.copy(MILLS / f"{name}.csv", home)
        text = (MILLS / f"{name}.mfg").read_text().replace("energy [J]", "energy [µm]").replace("energy", "roughness")
        (home / f"{name}.mfg").write_text(text + settings, "utf-8")
    return mm2nn.build(home / "first.mfg", home)[0].folder


@pytest.mark.slow
def test_a_result_has_the_fingerprint_of_its_data(first):
    own, other = (read_model(first.parent / f"{name}.mfg") for name in ("first", "second"))
    near, far = (
        fingerprint_distance(stored_fingerprint(first), context_of(model, model.analyses[0]).fingerprint)
        for model in (own, other)
    )
    assert near < 0.05 < far


@pytest.mark.slow
def test_the_second_mill_reuses_the_first_and_no_heir_is_tested_on_its_rows(first, tmp_path, monkeypatch):
    monkeypatch.setenv("MM2NN_KB", str(tmp_path / "kb"))
    stored = KnowledgeBase().add(first)
    told = CliRunner().invoke(app, ["kb", "suggest", str(first.parent / "second.mfg")]).output
    assert stored.id in told
    assert "route: transfer" in told

    done = CliRunner().invoke(app, ["build", str(first.parent / "second.mfg"), "-o", str(tmp_path), "--reuse"])
    assert "The reused model is kept" in done.output
    assert "Only 30 rows tested this, so either figure may be off by 26%" in done.output
    assert "with reuse and" in (tmp_path / "roughness/report.html").read_text("utf-8")
    table = pd.read_csv(first.parent / "second.csv")
    said = mm2nn.load(tmp_path / "roughness").predict(table)["predicted_roughness"]
    assert np.median(np.abs(said / table["roughness"] - 1)) < 0.07  # the noise alone gives 0.04

    assert KnowledgeBase().add(tmp_path / "roughness").parent == stored.id

    (heirs := KnowledgeBase(tmp_path / "heirs")).add(tmp_path / "roughness")
    pd.read_csv(first.parent / "first.csv").head(14).to_csv(tmp_path / "again.csv", index=False)
    (again,) = mm2nn.reuse(first.parent / "second.mfg", tmp_path / "again", tmp_path / "again.csv", base=heirs)
    assert again.summary["reuse"]["route"] == Route.TEMPLATE
    assert "has seen 14 of these very rows" in again.account


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rows", "changed"),
    [
        (30, lambda cuts: cuts.roughness * cuts.depth**0.3),
        (30, lambda cuts: 10 * cuts.roughness - 12),
        (30, lambda cuts: cuts.roughness * np.where(cuts.strategy == "Plunge", 1.5, 1)),
        (MOST_CORRECTING + 1, lambda cuts: 2 * cuts.roughness),
    ],
    ids=["another effect", "gain and offset, past zero", "a new level", "many rows"],
)
def test_transfer_finds_how_a_machine_differs(first, tmp_path, rows, changed):
    cuts = runpy.run_path(str(MILLS / "simulate.py"))["cuts"](0, rows + 500, np.random.default_rng(1))
    cuts.loc[(cuts.strategy == "Climb") & (cuts.length % 2 == 0), "strategy"] = "Plunge"
    cuts = cuts.assign(roughness=changed).astype({"strategy": "category"})
    cuts.head(rows).to_csv(tmp_path / "cuts.csv", index=False)
    model = read_model(first.parent / "second.mfg", tmp_path / "cuts.csv")
    job = predict.ANALYSIS.prepare(model, model.analyses[0], 0)
    start = WarmStart(Checkpoint.read((first / "memory.json").read_bytes()), "first", replay=False)
    said = fit(replace(job.task, start=start), job.rows).predictor.evaluate(test := cuts.tail(500))
    assert np.sqrt(np.mean((said.predicted_roughness - test.roughness) ** 2)) < 0.3 * test.roughness.std()


@pytest.mark.slow
def test_several_stored_mills_are_blended_but_none_that_has_seen_the_rows(first, tmp_path):
    cuts, base = runpy.run_path(str(MILLS / "simulate.py"))["cuts"], KnowledgeBase(tmp_path / "kb")
    new = cuts(5, 30, np.random.default_rng(1))
    tables = {
        "shouting": cuts(2, 100, np.random.default_rng(2)).assign(strategy=lambda own: own.strategy.str.upper()),
        "witness": pd.concat([cuts(5, 100, np.random.default_rng(3)), new]),
    }
    ids = {"first": base.add(first).id}
    for name, table in tables.items():
        ids[name] = base.add(mm2nn.build(first.parent / "first.mfg", tmp_path / name, table)[0].folder).id
    (made,) = mm2nn.reuse(first.parent / "second.mfg", tmp_path / "new", new, base=base)
    (how,) = (one["text"] for one in made.summary["trace"] if one["rule"] == "reuse")
    assert {name for name, id in ids.items() if id in how} == {"first", "shouting"}
    assert len(Checkpoint.read((made.folder / "memory.json").read_bytes()).inherited) == 2


@pytest.mark.slow
def test_a_stored_network_that_does_not_fit_the_new_rows_counts_for_little(first, tmp_path):
    cuts = runpy.run_path(str(MILLS / "simulate.py"))["cuts"](0, 530, np.random.default_rng(1))
    unlike = cuts.tail(200).assign(feed=1_050 - cuts.feed, depth=3.5 - cuts.depth)
    other = mm2nn.build(first.parent / "first.mfg", tmp_path, unlike)[0].folder
    cuts.head(30).to_csv(tmp_path / "cuts.csv", index=False)
    model = read_model(first.parent / "second.mfg", tmp_path / "cuts.csv")
    job, test = predict.ANALYSIS.prepare(model, model.analyses[0], 0), cuts.tail(500).astype({"strategy": "category"})
    good, bad = (WarmStart(Checkpoint.read((one / "memory.json").read_bytes()), "", False) for one in (first, other))

    def error(start):
        said = fit(replace(job.task, start=start), job.rows).predictor.evaluate(test).predicted_roughness
        return np.sqrt(np.mean((said - test.roughness) ** 2))

    assert error(replace(good, kin=(bad,))) < 1.2 * error(good) < 0.8 * error(bad)


def strokes(path, count, seed, samples=40):
    """Whole curves, of which every other one has a dent."""
    random, parts = np.random.default_rng(seed), []
    for part in range(count):
        along = np.linspace(0, 1, samples + random.integers(4))
        force = np.sin(np.pi * along) - part % 2 * np.exp(-(((along - 0.6) / 0.1) ** 2)) / 2
        force += random.normal(0, 0.02, len(along))
        parts.append(
            pd.DataFrame(
                {"force": force, "part": f"{seed}-{part}", "day": part // 4, "fit": ("good", "dent")[part % 2]}
            )
        )
    pd.concat(parts).to_csv(path, index=False)
    return path


@pytest.mark.slow
def test_a_classifier_of_curves_wins_a_tie_serves_ten_curves_and_is_passed_over_for_those_that_it_saw(tmp_path):
    text = (
        'data "strokes.csv" { rate 100 Hz  batch "part" }  machine Press { runs Pressing }\n'
        'process Pressing { signal force  metric fit: category }  classify fit from force { hold out "day" == "0" }'
    )
    (base := KnowledgeBase(tmp_path / "kb")).add(
        mm2nn.build(text, tmp_path, strokes(tmp_path / "many.csv", 24, 0))[0].folder
    )

    (tied,) = mm2nn.reuse(text, tmp_path / "tied", strokes(tmp_path / "tied.csv", 14, 1), base=base)
    outcome = tied.summary["reuse"]
    assert [outcome[key] for key in ("route", "reused", "scratch", "kept")] == [Route.CONTINUAL, 1, 1, "reused"]

    with pytest.raises(mm2nn.InputError, match=r"10 curves.*--reuse"):
        mm2nn.build(text, tmp_path / "ten", ten := strokes(tmp_path / "ten.csv", 10, 2, samples=42))
    (few,) = mm2nn.reuse(text, tmp_path / "ten", ten, base=base)
    assert (few.summary["reuse"]["kept"], few.summary["per_run"]["accuracy"]) == ("reused", 1)
    assert few.summary["window"] == tied.summary["window"]

    pd.read_csv(tmp_path / "many.csv").query("part == '0-3'").to_csv(ten, mode="a", header=False, index=False)
    with pytest.raises(mm2nn.InputError, match=r"has seen \d+ of these very rows"):
        mm2nn.reuse(text, tmp_path / "seen", ten, base=base)


def test_coarse_readings_that_recur_are_not_taken_for_the_same_rows():
    random = np.random.default_rng(0)
    coarse, fine = (random.integers(kinds, size=(50, 230)).astype(np.uint64) for kinds in (200, 2**60))
    assert sum(count_repeats(rows[200:], rows[:200]) > 0 for rows in coarse) <= 2
    assert all(count_repeats(rows[195:], rows[:200]) >= 5 for rows in coarse[:3])
    assert [count_repeats(fine[0, start:], fine[0, :200]) for start in (199, 200)] == [1, 0]


def test_a_poor_model_ranks_last_however_alike_it_is():
    poor, good = replace(entry(), scores={"r2": 0.2}), replace(entry(machine="other"), scores={"r2": 0.9})
    assert [one.entry for one in suggest(WANTED, [poor, good]).ranked] == [good, poor]
