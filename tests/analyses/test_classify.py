"""Classes of the simulated spindle's vibration: windows, features, validation and watching."""

import json
import runpy

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats
from sklearn.metrics import confusion_matrix, f1_score

import mm2nn
from judges import pypmml_scores
from mm2nn.analyses.classify import learners
from mm2nn.analyses.classify.dataset import load_new_windows, load_windows
from mm2nn.analyses.classify.job import prepare_job
from mm2nn.analyses.classify.runtime.model import WindowClassifier
from mm2nn.analyses.classify.train.novelty import fit_novelty_detector
from mm2nn.analyses.classify.train.validation import folds, predict_fold
from mm2nn.common.errors import InputError
from mm2nn.language import read_model
from mm2nn.scoring.score_recordings import score_units
from mm2nn.scoring.watcher import Samples, open_watcher
from mm2nn.signals import spectra
from mm2nn.signals.windows import COARSE, EMPTY, SLOW, Windowing
from support import ROOT, charts

pytestmark = pytest.mark.usefixtures("blank_charts")
SAMPLE = ROOT / "samples/spindle"
SIMULATION = runpy.run_path(str(SAMPLE / "simulate.py"))
RUNS = f'"{SAMPLE}/runs/{{machine}}/{{health}}/*.csv" {{ rate 2 kHz }}'
PROCESS = "process Drilling { signal x from 1  signal y from 2  signal z from 3  metric health: category }"


def vibration(health, seed=0, **settings):
    return SIMULATION["vibration"](health, np.random.default_rng(seed), **settings)


def model(folder, settings="window 256", data=RUNS):
    (path := folder / "m.mfg").write_text(f"data {data}\n{PROCESS}\nclassify health from x, y, z {{ {settings} }}")
    return path


def job_of(path):
    checked = read_model(path)
    return prepare_job(checked, checked.analyses[0], 0)


def build(path):
    return mm2nn.build(path, path.parent / "out")[0]


@pytest.fixture(scope="module")
@charts(printed=True)
def built(tmp_path_factory):
    return build(model(tmp_path_factory.mktemp("spindle"), "window 256  hold out machine"))


def rows_of(built, path, **options):
    return pd.concat(score_units(built.folder, str(path), **options))


@given(st.integers(16, 64), st.integers(4, 100), st.integers(1, 400), st.sampled_from([1.0, 2000.0, 44100.0]))
def test_windows_are_the_sliding_views(length, hop, count, rate):
    values = np.arange(count, dtype=float)[:, None]
    cuts = Windowing(length, hop, rate).cut(np.arange(count) / rate, values)
    expected = [list(range(start, start + length)) for start in range(0, count - length + 1, hop)]
    assert [one.values[:, 0].tolist() for one in cuts if one.values is not None] == expected


def test_a_faster_signal_is_resampled_without_folding_and_a_slower_one_refused():
    def cut(rate):
        time = np.arange(rate) / rate
        values = np.sin(2 * np.pi * 125 * time) + np.sin(2 * np.pi * 1_500 * time)
        return next(Windowing(256, 256, 2_000).cut(time, values[:, None]))

    assert cut(8_000).values[:, 0] == pytest.approx(np.sin(2 * np.pi * 125 * np.arange(256) / 2_000), abs=1e-3)
    assert (cut(1_000).values, cut(1_000).fault) == (None, SLOW)


def test_breaks_gaps_and_coarse_times():
    def cut(seconds, values):
        return [(one.first, one.fault) for one in windowing.cut(seconds, values) if one.fault or one.values is not None]

    windowing, seconds, values = Windowing(200, 200, 2_000), np.arange(700) / 2_000, np.ones((700, 1))
    assert cut(seconds + (seconds >= 0.15), values) == [(0, ""), (300, ""), (500, "")]
    assert cut(np.arange(700) // 2 / 1_000, values) == [(0, ""), (200, ""), (400, "")]
    assert {fault for _, fault in cut(np.arange(700) // 300 * 0.15, values)} == {COARSE}
    values[[5, *range(210, 230)]] = np.nan
    assert cut(seconds, values) == [(0, ""), (200, EMPTY), (400, "")]


@given(st.integers(16, 300), st.integers(0, 99))
def test_features_agree_with_scipy(length, seed):
    windows = np.random.default_rng(seed).gamma(2, 3, (2, length, 2))
    found = dict(zip(spectra.feature_names("ab", length), spectra.features(windows)[1], strict=True))
    own, edges = windows[1, :, 1], spectra.band_edges(length)
    density = signal.periodogram(own, length, "hann")[1]
    assert found["b_skewness"] == pytest.approx(stats.skew(own))
    assert 10 ** found["b_log_kurtosis"] == pytest.approx(stats.kurtosis(own, fisher=False))
    assert 10 ** found["b_band_2"] == pytest.approx(density[edges[1] : edges[2]].sum(), rel=1e-4)
    assert np.isfinite(spectra.features(np.ones((1, length, 1)))).all()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("window 4", "window takes 16"),
        ("window 256 hop 1", "at least 16"),
        ("using tres", 'mean "trees"'),
        ("window 256 hold out machin", "machin"),
        ('window 256 hold out machine == "M9"', 'no run has the machine "M9"; there are M01, M02'),
        ("window 256 hold out health", "Parameter|parameter"),
        ("window 4096", "the longest has 2,600"),
        ('window 256 where health == "good"', "nothing to tell apart"),
    ],
)
def test_bad_statements_are_explained(tmp_path, settings, words):
    with pytest.raises(InputError, match=words):
        build(model(tmp_path, settings))


def test_no_run_or_group_is_on_both_sides_and_a_fit_sees_only_its_side(tmp_path, monkeypatch):
    job = job_of(model(tmp_path, "window 256 hop 64"))
    found = load_windows(job)
    splits, runs = folds(job, found), found.windows.runs
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(22 * 37))
    assert all(set(runs[split.train]).isdisjoint(runs[split.test]) for split in splits)

    def spy(windows, seed):
        raise LookupError(set(windows.runs.tolist()))

    monkeypatch.setitem(learners.BALANCERS, "none", __name__)
    monkeypatch.setitem(globals(), "oversample", spy)
    with pytest.raises(LookupError) as seen:
        predict_fold(found.setup, job.asked, found.windows, splits[0])
    assert seen.value.args[0] == set(runs[splits[0].train].tolist())

    job = job_of(model(tmp_path, data=RUNS.replace("kHz", 'kHz  group by "machine"')))
    found = load_windows(job)
    machines = found.runs["file"].str[:3].to_numpy()[found.windows.runs]
    assert sorted(list(set(machines[split.test])) for split in folds(job, found)) == [["M01"], ["M02"]]


def test_classes_in_a_column_and_files_at_two_rates(tmp_path):
    for name, rate in (("a", 2_000), ("b", 4_000)):
        table = pd.DataFrame(np.vstack([vibration(health, rate=rate) for health in ("good", "bad", "good")]))
        table.assign(t=table.index / rate, health=np.repeat(["good", "bad", "Good"], len(table) // 3)).set_axis(
            ["x", "y", "z", "t", "health"], axis=1
        ).to_csv(tmp_path / f"{name}.csv", index=False)
    found = load_windows(job_of(model(tmp_path, data='"*.csv" { time "t" }')))
    assert found.setup.windowing.rate == pytest.approx(2_000)
    assert found.windows.classes.tolist() == np.repeat([1, 0, 1] * 2, 10).tolist()
    assert "3 of the 6 runs were resampled to 2,000 Hz." in found.intake.notes


@pytest.mark.slow
def test_the_report_has_the_figures_of_its_runs(built):
    summary, runs = built.summary, pd.read_csv(built.folder / "runs.csv")
    assert summary["per_run"]["confusion"] == confusion_matrix(runs["class"], runs.predicted).tolist()
    assert summary["per_run"]["f1"] == pytest.approx(f1_score(runs["class"], runs.predicted, average=None))
    assert summary["per_window"]["accuracy"] == pytest.approx(runs.right.sum() / runs.windows.sum())
    assert min(summary["per_window"]["f1"]) > 0.8
    assert [one["held out"] for one in summary["held_out"]] == ["M01", "M02"]
    assert "each machine in turn" in (built.folder / "report.html").read_text()


@pytest.mark.slow
def test_other_engines_give_the_probabilities_of_score_from_the_features(built, tmp_path):
    values, setup = vibration("bad", seconds=1).astype(np.float32), WindowClassifier.read(built.folder)
    pd.DataFrame(values.astype(float)).set_axis([*"xyz"], axis=1).to_csv(tmp_path / "new.csv", index=False)
    ours = rows_of(built, tmp_path / "new.csv").filter(like="probability_")
    features = setup.describe(values[: 256 * len(ours)].reshape(-1, 256, 3), None)
    assert np.allclose(pypmml_scores(built.folder / "model.pmml", features)[ours.columns], ours, atol=1e-6)


def test_labels_that_only_name_the_run_get_a_poor_grade(tmp_path):
    """Each run has a tone of its own, so a split by window would score near 1."""
    random = np.random.default_rng(0)
    for run in range(24):
        tone = np.sin(random.uniform(0.2, 3) * np.arange(640))[:, None] + random.normal(0, 0.1, (640, 3))
        SIMULATION["write"](tmp_path / "ab"[run % 2] / f"{run}.csv", 1_000 * tone)
    summary = build(model(tmp_path, "window 64  using linear", '"{health}/*.csv" { rate 1 kHz }')).summary
    assert summary["per_window"]["accuracy"] < 0.7
    assert summary["grade"] == "poor"


@pytest.mark.slow
def test_a_slight_wander_of_the_sensors_zero_is_no_drift_and_a_large_one_is():
    setup = WindowClassifier(None, "health", (), ("x",), Windowing(256, 256, 1000))
    hum = np.sin(np.arange(256) * np.pi / 8)[:, None] + np.random.default_rng(0).normal(0, 0.1, (128, 256, 1))
    familiar = fit_novelty_detector(setup, setup.describe(hum[:64], None), np.arange(64) // 16)
    slight, large = (np.mean(familiar.distances(spectra.features(hum[64:] + zero)) > 1) for zero in (0.04, 0.5))
    assert slight < 0.1 and large == 1


def test_new_recordings_are_classified_and_drift_is_told(built):
    for health in ("good", "bad"):
        rows = rows_of(built, SAMPLE / f"new/{health}.csv")
        assert (len(rows), rows.overall_health.iloc[-1], set(rows.status)) == (10, health, {"ok"})
    alarms = [one for one in mm2nn.monitor(built.folder, f"{SAMPLE}/new/*.csv") if one["kind"] != "prediction"]
    assert [(one["kind"], one["file"]) for one in alarms] == [("drift", str(SAMPLE / "new/loose_sensor.csv"))]


@pytest.mark.slow
def test_another_rate_is_resampled_or_refused(built, tmp_path):
    SIMULATION["write"](path := tmp_path / "fast.csv", vibration("bad", rate=5_000))
    rows = rows_of(built, path, rate=5_000)
    assert (len(rows), rows.overall_health.iloc[-1], set(rows.status)) == (10, "bad", {"ok"})
    assert set(rows_of(built, path, rate=1_000).status) == {"The signal is sampled too slowly."}


@pytest.mark.slow
def test_a_stream_gives_the_same_findings_however_it_is_divided(built):
    values = vibration("bad", gain=4)
    values[300:320] = np.nan
    whole = Samples(dict(zip("xyz", values.T, strict=True)), np.arange(len(values)) / 2_000, str)
    one, other, findings = open_watcher(built.folder), open_watcher(built.folder), []
    for rows in np.split(np.arange(len(values)), [1, 255, 256, 257, 900, 2_000]):
        findings += other.feed(whole.only(rows))
        memory = json.dumps(other.get_state(), allow_nan=False)
        other.finish()
        other.set_state(json.loads(memory))
    assert findings + other.finish() == one.feed(whole) + one.finish()
    assert {finding.kind for finding in findings} == {"prediction", "refused", "drift"}


@pytest.mark.slow
def test_new_files_keep_the_classes_of_the_result(built, tmp_path):
    for health in ("GOOD", "broken"):
        SIMULATION["write"](tmp_path / health / "1.csv", vibration("good"))
    windows = load_new_windows(WindowClassifier.read(built.folder), tmp_path / "{health}/*.csv").windows
    assert windows.levels == ("bad", "good", "broken")
    assert np.bincount(windows.classes).tolist() == [0, 10, 10]


@pytest.mark.slow
def test_a_class_with_one_run_is_learned_and_said_to_be_untested(tmp_path):
    for run, (health, pitch) in enumerate([("a", 0.5), ("b", 1.5)] * 3 + [("c", 2.5)]):
        tone = np.sin(pitch * np.arange(640))[:, None] + np.random.default_rng(run).normal(0, 0.1, (640, 3))
        SIMULATION["write"](tmp_path / health / f"{run}.csv", 1_000 * tone)
    result = build(model(tmp_path, "window 64  using linear", '"{health}/*.csv" { rate 1 kHz }'))
    headline, trust, *_ = result.summary["verdict"].splitlines()
    assert ("6 of 6" in headline, "c was learned but could not be tested" in trust) == (True, True)
    assert result.summary["grade"] == "rough"
    assert set(rows_of(result, tmp_path / "c/6.csv")["predicted_health"]) == {"c"}


def test_a_column_that_every_file_lacks_is_one_fault(tmp_path):
    (path := model(tmp_path)).write_text(path.read_text().replace("from 3", 'from "w"'))
    with pytest.raises(mm2nn.InputError) as refusal:
        mm2nn.check(path)
    assert len(refusal.value.faults) == 1
