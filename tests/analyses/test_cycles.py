"""Cycles of the simulated actuator, and of plainer waves."""

import os
import runpy
import shutil
import threading

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import mm2nn
from judges import assert_valid_pmml, pypmml_scores
from mm2nn.analyses.cycles.runtime.model import Cluster, assign_cycles
from mm2nn.analyses.cycles.train import ward
from mm2nn.analyses.cycles.train.clustering import cluster_shapes
from mm2nn.data import load
from mm2nn.scoring.recordings import recordings
from mm2nn.scoring.score_recordings import score_units
from mm2nn.scoring.watcher import open_watcher
from mm2nn.signals.resampling import evenly, standardise
from mm2nn.signals.segmentation import Cutting, CycleSegmenter
from plants import uniform, write_model
from support import ROOT, charts

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("blank_charts")]
SIMULATION = runpy.run_path(str(ROOT / "samples/actuator/simulate.py"))
PHASE = np.linspace(0, 0.95, 110)


def cut(values, **settings):
    seconds = np.arange(len(values)) / 100
    values = values + np.random.default_rng(0).normal(0, 0.01, len(values))
    return CycleSegmenter(
        seconds, values, values, CycleSegmenter(seconds, values, values, Cutting(**settings)).survey()
    ).cut()


def built(folder, settings="", process='signal force from "v"', path="recordings/*.csv"):
    (folder / "m.mfg").write_text(
        f'data "{path}" {{ time "t" }} process P {{ {process} }} cycles c of force {{ {settings} }}'
    )
    return mm2nn.build(folder / "m.mfg", folder)[0]


def save(path, force):
    pd.DataFrame({"t": np.arange(len(force)) / 200, "v": force}).to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def actuator(tmp_path_factory):
    folder = tmp_path_factory.mktemp("actuator")
    SIMULATION["write"](folder, files=3, runs=45, seed=5)
    first = built(folder)
    word = first.summary["clusters"][-1]["signature"]
    with charts(printed=True):
        result = built(folder, f'name worn "{word}" bad  balance smote  events "events.csv"')
    return result, pd.read_csv(folder / "truth.csv")


def test_a_square_waves_flat_top_is_not_idle():
    wave = np.tile(np.repeat([1.0, 0], [160, 40]), 6)
    cuts = cut(np.concatenate([np.zeros(900), wave, np.zeros(900), wave]))
    np.testing.assert_allclose(cuts.starts, np.append(9 + 2 * np.arange(6), 30 + 2 * np.arange(6)), atol=0.03)
    assert not cuts.aborted.any()


def test_an_aborted_cycle_is_kept_as_evidence():
    one = SIMULATION["cycle"]("slow", np.arange(150) / 150)
    cuts = cut(np.concatenate([np.zeros(400), *[one] * 5, one[:70], *[one] * 5, np.zeros(400)]))
    assert cuts.aborted.tolist() == [False] * 5 + [True] + [False] * 5
    assert cuts.durations[5] == pytest.approx(0.7, abs=0.05)


def test_cycles_of_unequal_length_can_be_stretched():
    lengths = np.random.default_rng(0).integers(135, 165, 30)
    values = np.concatenate([SIMULATION["cycle"]("shoulder", np.arange(length) / length) for length in lengths])
    spreads = [standardise(cut(values, stretch=stretch).shapes[:-1]).std(axis=0).mean() for stretch in (False, True)]
    assert spreads[1] < 0.7 * spreads[0]


STROKES = {
    "a peak": lambda phase: SIMULATION["cycle"]("smooth", phase),
    "out and back": lambda phase: np.interp(phase, [0, 0.15, 0.45, 0.6], [0, 1, 1, 0]),
    "two peaks": lambda phase: SIMULATION["bump"](phase, 0.12, 0.05) + 0.7 * SIMULATION["bump"](phase, 0.55, 0.08),
    "down and back": lambda phase: np.interp(phase, [0, 0.1, 0.3, 0.4], [0, -1, -1, 0]),
    "a sine": lambda phase: np.sin(2 * np.pi * phase),
    "down, then up": lambda phase: np.interp(phase, [0, 0.15, 0.45, 0.6], [0, -1, 1, 0]),
    "a triangle": lambda phase: np.interp(phase, [0, 0.3, 1], [0, 1, 0]),
}


def strokes(shape, count, slow=(), hung=(), pauses=()):
    """Of 100 samples. By their numbers: so many times as slow, hung for so many periods, or followed by a pause."""
    parts, slow, hung, pauses = [], dict(slow), dict(hung), dict(pauses)
    for number in range(count):
        phase = np.arange(0, 1, 0.01 / slow.get(number, 1))
        phase = np.insert(phase, 13, np.full(round(100 * hung.get(number, 0)), phase[13]))
        parts += [STROKES[shape](phase), np.zeros(round(100 * pauses.get(number, 0)))]
    return np.concatenate(parts)


@pytest.mark.parametrize("shape", STROKES)
def test_a_stroke_that_takes_too_long_is_timed_and_a_pause_is_not(shape):
    pauses = {2: 0.3, 10: 1, 18: 2, 21: 4, 26: 9}
    cuts = cut(strokes(shape, 40, {6: 1.3, 14: 2, 21: 3}, {30: 0.6, 35: 1.5}, pauses))
    assert len(cuts.starts) == 40 and np.flatnonzero(cuts.overdue).tolist() == [6, 14, 21, 30, 35]
    np.testing.assert_allclose(cuts.durations[cuts.overdue], [1.3, 2, 3, 1.6, 2.5], rtol=0.1)
    np.testing.assert_allclose(cuts.durations[cuts.timed & ~cuts.overdue], 1, rtol=0.02)


def test_a_hang_is_no_pause_where_the_machine_never_pauses():
    cuts = cut(5 + strokes("a triangle", 20, hung={4: 0.5, 9: 1.5, 14: 4}))
    assert len(cuts.starts) == 20 and np.flatnonzero(cuts.overdue).tolist() == [4, 9, 14]


def test_build_and_monitor_name_the_same_strokes_too_long(tmp_path):
    force = strokes("down and back", 70, {9: 1.5, 33: 2.5}, {20: 1, 50: 6}, {4: 0.4, 14: 2, 27: 1, 41: 8, 60: 3})
    path = save(tmp_path / "a.csv", force + np.random.default_rng(0).normal(0, 0.01, len(force)))
    folder = built(tmp_path, path=path.name).folder
    for table in (pd.read_csv(folder / "cycles.csv"), pd.concat(score_units(folder, str(path)))):
        assert table.status[table.status != "ok"].to_dict() == dict.fromkeys([9, 20, 33, 50], "too long")


def test_thinning_does_not_alias():
    seconds = np.arange(10_000) / 1000
    assert evenly(seconds, np.sin(2 * np.pi * 101 * seconds), 0.001, 10)[20:-20].std() < 0.01


def test_amplitude_and_a_continuum_make_no_clusters():
    random = np.random.default_rng(0)
    shapes = random.choice([1, 5], (600, 1)) * SIMULATION["cycle"](
        "smooth", PHASE * random.uniform(0.95, 1.05, (600, 1))
    )
    assert len(cluster_shapes(standardise(shapes + random.normal(0, 0.02, shapes.shape)), None, "ward", 0).centres) == 1


@pytest.mark.parametrize("method", ["ward", "kohonen"])
def test_thinned_batches_keep_a_rare_shape(monkeypatch, method):
    monkeypatch.setattr(ward, "AT_ONCE", 1000)
    monkeypatch.setattr(ward, "BATCH", 700)
    random = np.random.default_rng(0)
    kinds = random.choice(4, 4000, p=[0.6, 0.25, 0.147, 0.003])
    shapes = np.array([SIMULATION["cycle"](name, PHASE) for name in SIMULATION["SHAPES"]])[kinds]
    assert (
        adjusted_rand_score(
            kinds, cluster_shapes(standardise(shapes + random.normal(0, 0.03, shapes.shape)), None, method, 0).labels
        )
        == 1
    )


def test_starts_and_shapes_are_found(actuator):
    result, truth = actuator
    found = pd.read_csv(result.folder / "cycles.csv")
    truth = pd.merge_asof(truth, found, on="start", direction="nearest", tolerance=0.08)
    assert truth.cluster.notna().mean() > 0.99
    assert len(found) < 1.01 * len(truth)
    assert adjusted_rand_score(truth["shape"], truth.cluster.fillna("")) > 0.95
    assert set(truth["shape"][truth.cluster == "worn"]) == {"rebound"}
    assert pd.read_csv(result.folder / "balanced.csv").cluster.value_counts().nunique() == 1
    assert "seal replaced" in (result.folder / "report.html").read_text(encoding="utf-8")


def test_other_engines_confirm_the_assignment(actuator, shared):
    path = actuator[0].folder / "model.pmml"
    shapes = pd.read_csv(actuator[0].folder / "shapes.csv").groupby("cluster").head(5)
    assert_valid_pmml(path, shared)
    assert pypmml_scores(path, shapes).cluster.tolist() == shapes.cluster.tolist()


def test_a_name_stays_with_its_shape_when_that_becomes_the_commonest(actuator, tmp_path):
    save(tmp_path / "later.csv", SIMULATION["recording"](25, 0.55, np.random.default_rng(1))[0])
    word = actuator[0].summary["clusters"][-1]["signature"]
    clusters = built(tmp_path, f'name worn "{word}"  name gone "azazazazazaz"', path="later.csv").summary["clusters"]
    assert [one["name"] for one in clusters if not one["name"].isdigit()] == [clusters[0]["name"]] == ["worn"]


def test_new_cycles_are_assigned_and_a_rising_share_warns_once(actuator, tmp_path):
    random, folder = np.random.default_rng(2), actuator[0].folder
    (calm, _), (worn, truth) = (SIMULATION["recording"](15, rare, random) for rare in (0.01, 0.3))
    assert {line["kind"] for line in mm2nn.monitor(folder, save(tmp_path / "calm.csv", calm))} == {"prediction"}
    alarms = [line for line in mm2nn.monitor(folder, save(tmp_path / "worn.csv", worn)) if line["kind"] != "prediction"]
    assert [(line["kind"], line["cluster"]) for line in alarms] == [("rising_share", "worn")]
    table = pd.concat(score_units(folder, str(tmp_path / "worn.csv")))
    assert (table.cluster == "worn").sum() == sum(shape == "rebound" for _, shape in truth)


def test_a_new_shape_is_unknown_however_the_samples_arrive(actuator, tmp_path):
    phase = np.arange(312) / 312
    usual = SIMULATION["cycle"]("smooth", phase)
    force = np.concatenate(
        [np.zeros(900), *[usual] * 8, usual + 0.6 * SIMULATION["bump"](phase, 0.4, 0.03), *[usual] * 8]
    )
    path, found = save(tmp_path / "new.csv", 100 * force + np.random.default_rng(0).normal(0, 3, len(force))), []
    for size in (10_000, 333):
        watching, names = open_watcher(actuator[0].folder), []
        dataset = load(watching.recipe.query(str(path)))
        for start in range(0, len(force), size):
            names += watching.feed(next(recordings(dataset, slice(start, start + size))))
            watching.set_state(watching.get_state())
        found.append(names + watching.finish())
    assert found[0] == found[1]
    assert [one.details["cluster"] for one in found[0]] == ["1"] * 8 + ["unknown"] + ["1"] * 8


def test_a_table_of_cycles_whose_clusters_follow_a_context(tmp_path):
    shapes = np.array([SIMULATION["cycle"](name, PHASE[::5]) for name in ("smooth", "slow")] * 30)
    table = pd.DataFrame(shapes + np.random.default_rng(0).normal(0, 0.02, shapes.shape)).add_prefix("v")
    table.assign(bar=[3, 7] * 30).to_csv(tmp_path / "rows.csv", index=False)
    (tmp_path / "m.mfg").write_text('data "rows.csv" process P { signal v from 1 .. 22  parameter bar } cycles c of v')
    (result,) = mm2nn.build(tmp_path / "m.mfg", tmp_path)
    assert result.summary["follows"] == {"bar": pytest.approx(1)}
    again = pd.concat(score_units(result.folder, str(tmp_path / "rows.csv")))
    assert again.cluster.tolist() == pd.read_csv(result.folder / "cycles.csv", dtype=str).cluster.tolist()


def test_a_long_stretch_of_weaker_cycles_is_learned_too(tmp_path):
    stroke = np.sin(np.linspace(0, np.pi, 40)) ** 4
    force = np.outer([1] * 30 + [0.22] * 12, stroke).ravel() + np.random.default_rng(0).normal(0, 0.003, 42 * 40)
    assert built(tmp_path, path=save(tmp_path / "a.csv", force).name).summary["cycles"] >= 40


def test_noise_holds_no_cycles(tmp_path):
    save(tmp_path / "noise.csv", np.random.default_rng(0).normal(size=5000))
    with pytest.raises(mm2nn.InputError, match="no repeating cycle"):
        built(tmp_path, path="noise.csv")


@charts(printed=True)
def test_a_cluster_that_loses_a_worker_gives_the_same_results(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr("mm2nn.analyses.cycles.dataset.SPREAD_FROM_BYTES", 0)
    table, noise = uniform(150, "ab")
    SIMULATION["write"](tmp_path, files=4, runs=6, seed=1)
    models = [
        write_model(tmp_path, table.assign(y=table.a * table.b + 0.1 * noise)),
        shutil.copy(ROOT / "samples/actuator/model.mfg", tmp_path / "a.mfg"),
    ]
    alone = [mm2nn.build(model, tmp_path / "alone")[0].summary["files"] for model in models]
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        victim, killed = cluster.workers[0], threading.Event()

        def kill_when_busy():
            while not cluster.scheduler.workers[victim.worker_address].processing:
                killed.wait(0.01)
            os.kill(victim.pid, 9)
            killed.set()

        threading.Thread(target=kill_when_busy, daemon=True).start()
        spread = [
            mm2nn.build(model, tmp_path / "spread", scheduler=cluster.scheduler_address)[0].summary["files"]
            for model in models
        ]
    assert killed.is_set()
    assert spread == alone


def test_a_status_names_the_gravest_of_shape_and_size():
    clusters = [
        Cluster(name, (at, at), 1, 0.5, name == "worn", {"duration": (1, 2)}) for name, at in [("new", 0), ("worn", 10)]
    ]
    shapes, durations = np.repeat([0.0, 10, 15], 3)[:, None] * [1, 1], np.tile([0.5, 1.5, 3], 3)
    statuses = assign_cycles(clusters, shapes, {"amplitude": np.ones(9), "duration": durations}).statuses
    assert statuses.tolist() == ["too short", "ok", "too long", *["bad"] * 3, "unknown", "unknown", "too long"]
