"""Whole curves, marked by `batch` or one to a row: their features, classes, shapes and sizes."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import mm2nn
from judges import pypmml_scores
from mm2nn.analyses.classify.dataset import load_windows
from mm2nn.analyses.classify.job import prepare_job
from mm2nn.analyses.classify.learners import ClassifySettings, Windows, fit_windows
from mm2nn.analyses.classify.runtime.features import describe
from mm2nn.analyses.classify.runtime.spectral import classifier_of
from mm2nn.analyses.classify.train import selection
from mm2nn.analyses.classify.train.validation import fit_and_validate, predict_fold
from mm2nn.analyses.cycles.train.sizes import find_limits
from mm2nn.data.splits import Split
from mm2nn.generators import pmml
from mm2nn.ir.columns import Texts
from mm2nn.language import read_model
from mm2nn.learning import class_forest
from mm2nn.scoring import curves
from mm2nn.scoring.score_recordings import score_units
from mm2nn.scoring.watcher import Samples, open_watcher
from mm2nn.signals.curves import common_span, resample_curve
from mm2nn.signals.shapes import shape_features, shapes_of

pytestmark = pytest.mark.usefixtures("blank_charts")
BATCHES = 'data "a.csv" { rate 100 Hz  batch "part" } process P { signal x  metric label: category }'


def stroke(random, length, dent=0.0, gain=1.0):
    way = np.linspace(0, 1, length)
    return gain * (np.sin(np.pi * way) - dent * np.exp(-(((way - 0.3) / 0.05) ** 2)) + random.normal(0, 0.01, length))


def long_table(strokes, labels=None, first=0):
    parts = (
        pd.DataFrame({"part": first + k, "x": x, "label": labels[k] if labels else ""}) for k, x in enumerate(strokes)
    )
    return pd.concat(parts, ignore_index=True)


def dented(count, seed=0, first=0):
    random, labels = np.random.default_rng(seed), ["dent" if k % 3 == 0 else "sound" for k in range(count)]
    return long_table([stroke(random, random.integers(20, 30), 0.4 * (one == "dent")) for one in labels], labels, first)


def write(folder, model, table):
    table.to_csv(folder / "a.csv", index=False)
    (folder / "m.mfg").write_text(model)
    return folder / "m.mfg"


def build(folder, model, table):
    return mm2nn.build(write(folder, model, table), folder / "out")[0]


def windows_of(folder, model, table):
    checked = read_model(write(folder, model, table))
    return load_windows(prepare_job(checked, checked.analyses[0], 0))


def score(result, table):
    table.to_csv(path := result.folder.parent / "new.csv", index=False)
    return pd.concat(score_units(result.folder, str(path)))


def assert_alike_however_divided(result, table):
    codes, names = pd.factorize(table.part.astype(str))
    whole = Samples({"x": table.x.to_numpy()}, np.arange(len(table)) / 100, str, Texts(codes, tuple(names)))
    one, other, findings = open_watcher(result.folder), open_watcher(result.folder), []
    for rows in np.array_split(np.arange(len(table)), 11):
        findings += other.feed(whole.only(rows))
        memory = json.dumps(other.get_state(), allow_nan=False)
        other.finish()
        other.set_state(json.loads(memory))
    assert findings + other.finish() == one.feed(whole) + one.finish() != []


@pytest.mark.parametrize("length", [16, 17, 100, 700])
def test_shapes_have_a_name_each_and_the_values_that_it_says(length):
    windows = np.random.default_rng(0).normal(size=(3, length, 2)).cumsum(axis=1)
    found = dict(zip((one.name for one in shapes_of(length)), shape_features(windows)[1, 1], strict=True))
    assert len(found) == len(shapes_of(length))
    assert (shape_features(windows[1:2]) == shape_features(windows)[1]).all()
    if length <= 512:
        own = windows[1, :, 1]
        assert found["level_50_to_100_p100"] == own[length // 2 :].max()
        assert found["slope_0_to_100_mean"] == pytest.approx((own[-1] - own[0]) / (length - 1))
        assert found["pattern_1_step_1_p0"] == pytest.approx(np.correlate(own, [1, -1] * 4).min())


def test_curves_are_stretched_only_where_that_makes_them_alike():
    random = np.random.default_rng(0)
    slower = [(stroke(random, length)[:, None], None) for length in (30, 40, 50)]
    idling = [(np.append(stroke(random, 30), np.zeros(rest))[:, None], None) for rest in (0, 10, 20)]
    assert (common_span(slower), common_span(idling)) == (0, 49)
    ramp = np.array([[0.0], [1], [np.nan], [3], [4], [8]])
    assert resample_curve(ramp, np.array([0.0, 1, 2, 3, 4, 8]), 6, 10)[:, 0].tolist() == [0, 2, 4, 6, 8, 8]
    assert resample_curve(ramp[:3], None, 6) is None


def test_a_batch_that_never_ends_is_judged_in_pieces(monkeypatch):
    monkeypatch.setattr(curves, "LONGEST", 10)
    buffer = curves.CurveBuffer(["x"])
    found = [*buffer.append(Samples({"x": np.zeros(25)}, np.arange(25.0), str)), *buffer.close()]
    assert [(one.start, one.end) for one in found] == [("0", "9"), ("10", "19"), ("20", "24")]


def test_levels_are_chosen_for_a_process_and_spectra_kept_for_a_tone():
    random, runs = np.random.default_rng(0), np.arange(72) // 4
    classes, noise = runs % 2, random.normal(size=(72, 16, 4))

    def chosen(change):
        values = noise + classes[:, None, None] * change[:, None] * [0, 0, 1, 0]
        return selection.select_features(Windows(values, classes, runs, runs, "m", ("a", "b"), tuple("wxyz")), random)

    assert {name[0] for name in chosen(np.full(16, 3))[:3]} == {"y"}
    assert chosen(30 * np.sin(2 * np.arange(16))) == ()


@pytest.mark.parametrize(
    ("may_be_trees", "is_blunt", "learner"), [(True, False, "trees"), (True, True, None), (False, False, None)]
)
def test_levels_get_trees_unless_the_network_is_asked_for_or_clearly_better(
    monkeypatch, tmp_path, may_be_trees, is_blunt, learner
):
    random, runs = np.random.default_rng(0), np.arange(72) // 4
    values = random.normal(size=(72, 16, 1)) + 3 * (runs % 3)[:, None, None]
    if is_blunt:
        monkeypatch.setattr(class_forest, "MOST_DEPTH", 1)
        monkeypatch.setattr(class_forest, "TRIAL_TREES", 1)
    windows = Windows(values, runs % 3, runs, runs, "m", tuple("abc"), ("x",))
    found = fit_windows(ClassifySettings(may_be_trees=may_be_trees), windows)
    assert found.facts.get("learner") == learner
    if not is_blunt:
        predictor, features = found.fitted.predictor, describe(values[::6], None, ("x",), found.shapes)
        (tmp_path / "model.pmml").write_bytes(pmml.render(predictor, pmml.examples_of(features)))
        theirs = pypmml_scores(tmp_path / "model.pmml", features).filter(like="probability_")
        assert np.allclose(theirs, classifier_of(predictor, windows.levels)(values[::6], features))


def test_the_stored_forest_of_each_class_gives_the_shares_of_the_grown_one():
    random = np.random.default_rng(0)
    x, new = random.normal(size=(2, 900, 3)).astype(np.float32)
    targets = np.eye(4)[random.choice([0, 1, 3], 900)]  # more than its leaves can part, and a class with no row
    grown = class_forest._grown(x, targets, 1, 0)
    stored = [class_forest._share_of(grown.grown[0], level) for level in range(4)]
    assert (np.column_stack([tree(new) for tree in stored]) == grown(new)).all() and len(stored[2].feature) == 1


def test_a_held_out_curve_changes_nothing_for_the_others_of_its_fold(tmp_path):
    table, answers, setups = dented(18), [], []
    odd = long_table([stroke(np.random.default_rng(0), 200, gain=1e3)] * 3, ["sound"] * 3, 15)
    for curves_given in (table, pd.concat([table[table.part < 15], odd])):
        found = windows_of(tmp_path, f"{BATCHES} classify label from x", curves_given)
        split = Split(np.arange(12), np.arange(12, 18))
        answers.append(predict_fold(found.setup, ClassifySettings("linear"), found.windows, split))
        setups.append((found.setup.windowing.length, found.setup.span))
    (first, was_novel), (second, is_novel) = answers
    assert setups[0] != setups[1] and is_novel[3:].all()
    assert (first[:3] == second[:3]).all() and (was_novel[:3] == is_novel[:3]).all()


def test_long_batches_are_cut_into_windows_if_they_vibrate(tmp_path):
    random, model = np.random.default_rng(0), f"{BATCHES} classify label from x"
    found = [
        windows_of(tmp_path, model, long_table([make() for _ in range(12)], ["a", "b"] * 6).round(2))
        for make in (lambda: random.normal(size=4200), lambda: stroke(random, 4200))
    ]
    assert [(one.setup.whole, one.windows.values.shape[1]) for one in found] == [(False, 4096), (True, 4200)]


@pytest.mark.parametrize(("setting", "shaking"), [("", 4), ("", 5), ('hold out "set" == "test"', 4)])
def test_tested_batches_have_no_say_in_what_a_batch_is(tmp_path, monkeypatch, setting, shaking):
    """Of the ten that train, too few vibrate or just enough. The two that are tested tip the vote of all twelve."""
    random, model = np.random.default_rng(0), f"{BATCHES} classify label from x {{ using linear {setting} }}"
    known, answers = [random.normal(k % 2, size=40) if k < shaking else stroke(random, 40) for k in range(10)], []
    if not setting:
        monkeypatch.setattr(Windows, "folds", lambda own, *_: [Split(*np.split(np.arange(len(own)), [-2]))])
    for tested in (random.normal(size=40), known[-1]):
        table = long_table([*known, known[0] if shaking == 4 else known[-1], tested], ["a", "b"] * 6)
        checked = read_model(write(tmp_path, model, table.assign(set=np.where(table.part < 10, "train", "test"))))
        job = replace(prepare_job(checked, checked.analyses[0], 0), window=40, hop=40)
        found = load_windows(job)
        answers.append((found.setup.whole, fit_and_validate(job, found)[1].weighted[0].tolist()))
    assert [whole for whole, _ in answers] == [False, True] and answers[0][1] == answers[1][1]


@pytest.mark.parametrize(("labels", "setting"), [("aabb", ""), ("abab", "group by file")])
def test_the_batches_of_a_file_stay_together_if_it_has_one_class_or_is_a_group(tmp_path, labels, setting):
    for number, label in enumerate(labels):
        table = dented(4, number)
        table.assign(label=table.label if setting else label).to_csv(tmp_path / f"run{number}.csv", index=False)
    model = BATCHES.replace("a.csv", "run*.csv").replace("batch ", f"{setting} batch ") + " classify label from x"
    assert windows_of(tmp_path, model, table).windows.groups.tolist() == np.repeat(range(4), 4).tolist()


def test_a_curve_has_one_class_which_may_stand_in_one_row(tmp_path):
    table, model = dented(12), BATCHES.replace("rate 100 Hz", "") + " classify label from x"
    found = windows_of(tmp_path, model, table.assign(label=table.label.mask(table.part.duplicated(keep="last"))))
    assert found.windows.durations.tolist() == table.groupby("part").size().tolist()
    with pytest.raises(mm2nn.InputError):
        windows_of(tmp_path, model, table.assign(label=table.label.mask(table.index == 3, "sound")))


@pytest.mark.slow
def test_whole_batches_are_classified_named_and_learned_on(tmp_path, monkeypatch):
    monkeypatch.setattr("mm2nn.analyses.classify.train.validation.FOLDS", 3)
    result, new = build(tmp_path, f"{BATCHES} classify label from x", dented(18)), dented(6, 1, first=100)
    assert (result.summary["per_run"]["accuracy"], result.summary["false_drift"] < 0.2) == (1, True)
    rows = score(result, pd.concat([new, long_table([np.zeros(2)], first=200)]))
    assert rows.batch.tolist() == [*map(str, range(100, 106)), "200"]
    assert rows.overall_label.fillna("").tolist() == ["dent", "sound", "sound"] * 2 + [""]
    assert_alike_however_divided(result, new)
    assert rows.status[0] == "ok" != score(result, long_table([stroke(np.random.default_rng(0), 90)])).status[0]

    random = np.random.default_rng(2)
    weak = long_table([stroke(random, 25, -0.5) for _ in range(24)], ["hump"] * 24)
    weak.to_csv(tmp_path / "more.csv", index=False)
    assert mm2nn.learn(result.folder, tmp_path / "more.csv").is_current
    assert score(result, long_table([stroke(random, 22, -0.5)])).predicted_label.tolist() == ["hump"]


@pytest.mark.slow
def test_a_row_is_a_curve_of_any_length(tmp_path):
    def rows(table):
        wide = table.assign(place=table.groupby("part").cumcount()).pivot(index="part", columns="place", values="x")
        return wide.reindex(columns=range(30)).add_prefix("v").assign(label=table.groupby("part").label.first())

    model = 'data "a.csv" process P { signal x from 1 .. 30  metric label: category } classify label from x'
    result = build(tmp_path, model + " { using linear }", rows(dented(18)))
    found = score(result, rows(dented(6, 1)))
    assert found.overall_label.tolist() == found.predicted_label.tolist() == ["dent", "sound", "sound"] * 2
    moved = rows(dented(6, 1)).drop(columns="label")
    pd.testing.assert_frame_equal(score(result, pd.concat([moved.v0.rename("more") + 9, moved], axis=1)), found)


@pytest.mark.slow
def test_no_window_spans_two_batches(tmp_path):
    result = build(tmp_path, f"{BATCHES} classify label from x {{ window 16  using linear }}", dented(18))
    new = pd.concat([dented(3, 1), long_table([np.zeros(5)], first=9)])
    rows = score(result, new)
    assert rows.overall_label.fillna("").tolist() == ["dent", "sound", "sound", ""]
    assert (rows.start.astype(float) * 100).round().tolist() == np.flatnonzero(~new.part.duplicated()).tolist()
    assert_alike_however_divided(result, new)


def test_faults_in_the_history_and_a_second_usual_size_leave_the_limits_tight():
    random = np.random.default_rng(0)
    for factors, highest in (([1] * 19 + [3], 1), ([1, 5], 5)):
        sizes = np.resize(factors, 400) * random.normal(1, 0.02, 400)
        ((low, high),) = find_limits(np.zeros(400, int), {"amplitude": sizes}, np.zeros(400, int), 1)[0].values()
        assert 0.8 < low < 0.93 and 1.07 < high / highest < 1.25


def test_a_mark_moves_only_the_limit_that_was_passed_and_only_for_its_own_cycles():
    def limits(*stretches):
        sizes = np.concatenate([np.ones(200), *stretches])
        sizes *= np.random.default_rng(0).normal(1, 0.01, len(sizes))
        files = np.repeat(np.arange(len(stretches) + 1), [200, *map(len, stretches)])
        marks = np.where(files > 0, "too strong", "")
        return find_limits(0 * files, {"amplitude": sizes}, files, 1, marks)[0]["amplitude"]

    low, with_bursts = limits()[0], np.repeat([1.2, 0.6, 2], [30, 10, 40])
    assert limits(with_bursts) == (low, pytest.approx(1.28, abs=0.02))
    assert limits(with_bursts, np.full(5, 1.5)) == (low, pytest.approx(1.59, abs=0.02))
    assert limits(np.linspace(1.1, 1.4, 30)) == (low, pytest.approx(1.44, abs=0.02))


@pytest.mark.slow
def test_declared_cycles_are_named_and_flagged_from_the_size_that_the_summary_gives(tmp_path):
    random = np.random.default_rng(0)
    strokes = [stroke(random, random.integers(95, 106), 0.4 * (k % 4 == 0), random.normal(1, 0.02)) for k in range(80)]
    result = build(tmp_path, f"{BATCHES} cycles c of x", long_table(strokes))
    found = result.summary["detection"]
    assert ([one["cycles"] for one in result.summary["clusters"]], result.summary["grade"]) == ([60, 20], "good")
    assert found["false_alarms"] == 0 and max(found["amplitude"], found["duration"], found["bump"]) <= 0.3
    gain, slower = 1 + found["amplitude"], 1 + found["duration"]
    changes = [
        (100, 0, 1),
        (100, 0, gain),
        (100, 0, 1 / gain),
        (round(100 * slower), 0, 1),
        (round(100 / slower), 0, 1),
    ]
    new = long_table([stroke(random, *change) for change in (*changes, (100, -0.3, 1), (2, 0, 1))], first=7)
    rows = score(result, new)
    assert rows.status.tolist() == ["ok", "too strong", "too weak", "too long", "too short", "unknown", "aborted"]
    assert rows.batch.tolist() == list(map(str, range(7, 14)))
    assert_alike_however_divided(result, new)


@pytest.mark.slow
def test_cycles_that_would_hide_any_change_are_not_good(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 20))).add_prefix("v")
    summary = build(tmp_path, 'data "a.csv" process P { signal x from 1 .. 20 } cycles c of x', table).summary
    assert (len(summary["clusters"]), summary["grade"]) == (1, "rough")


@pytest.mark.slow
def test_a_batch_of_many_cycles_is_cut_and_named(tmp_path):
    random = np.random.default_rng(0)
    lots = [np.concatenate([np.append(np.zeros(20), stroke(random, 30)) for _ in range(12)]) for _ in range(6)]
    result = build(tmp_path, f"{BATCHES} cycles c of x", long_table(lots))
    rows = score(result, long_table(lots[:2]))
    assert (result.summary["batches"], set(rows.status)) == ("lots", {"ok"})
    assert rows.batch.value_counts().to_dict() == pytest.approx({"0": 12, "1": 12}, abs=1)
    assert_alike_however_divided(result, long_table(lots[:2]))
