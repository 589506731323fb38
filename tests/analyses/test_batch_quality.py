"""Quality prediction on a simulated reactor, whose true causes are known."""

import json
import subprocess
from functools import cache
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mm2nn
from judges import pypmml_scores
from mm2nn.analyses.batches.runtime.lstm import BatchSequence, LabLstm, Steps
from mm2nn.analyses.batches.runtime.quality import first_ends
from mm2nn.signals.runs import Run
from support import charts, examples, warm_python

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("blank_charts")]
PHASES = ("fill", "heat", "cool")
NOISE = [f"noise{k}" for k in range(8)]
MODEL = """
data "runs.csv" {{ batch "batch"  phase "phase"  time "second" [s]  join "lab.csv" on "batch"  {data} }}
process Reactor {{ signal temperature [K]  signal pressure [bar]  {signals}  {metrics} }}
batches review {{ compare by "code"  {settings} }}
"""


def reactor(count, seed, first=0):
    """Purity follows the temperature while heating, colour the pressure while cooling, and density the product."""
    random, runs, lab = np.random.default_rng(seed), [], []
    for batch in range(first, first + count):
        heat, cool, code = *random.normal(size=2), batch % 3
        phase = np.repeat(PHASES, random.integers(8, 13, 3))
        run = pd.DataFrame(random.normal(size=(len(phase), 10)), columns=["temperature", "pressure", *NOISE]) / 5
        run["temperature"] += 350 + heat * (phase == "heat")
        run["pressure"] += 2 + code + cool * (phase == "cool")
        runs.append(run.assign(batch=f"B{batch}", lot=batch // 6, code="ABC"[code], phase=phase, second=run.index))
        errors = random.normal(size=3) / 10
        lab.append([f"B{batch}", 90 + 2 * heat + errors[0], 1e6 * (cool + errors[1]), code + errors[2], heat > 0])
    lab = pd.DataFrame(lab, columns=["batch", "purity", "colour", "density", "grade"])
    return pd.concat(runs), lab.assign(grade=lab.grade.map({True: "=pass", False: "<fail>"}))


def written(folder, metrics, count=90, data="", settings="", noise=1):
    runs, lab = reactor(count, 0)
    runs.to_csv(folder / "runs.csv", index=False)
    lab.loc[5:9, "colour"] = np.nan
    lab.drop(index=[20, 21], errors="ignore").sample(frac=1, random_state=0).to_csv(folder / "lab.csv", index=False)
    signals, metrics = (
        " ".join(f"signal {name}" for name in NOISE[:noise]),
        " ".join(f"metric {name}" for name in metrics),
    )
    (folder / "model.mfg").write_text(MODEL.format(data=data, signals=signals, metrics=metrics, settings=settings))
    return folder / "model.mfg"


def built(folder, *arguments, **options):
    list(mm2nn.build(written(folder, *arguments, **options), folder / "out"))
    summary = json.loads((folder / "out/review/summary.json").read_text())
    return folder / "out/review", {one["metric"]: one for one in summary["quality"]}


def findings(result, runs, folder):
    runs.to_csv(folder / "new.csv", index=False)
    return pd.DataFrame([line for line in mm2nn.monitor(result, folder / "new.csv") if line["kind"] == "prediction"])


@pytest.fixture(scope="module", autouse=True)
def each_model_read_once():
    """A monitor starts by reading nine models, which takes far longer than its work here."""
    with patch("mm2nn.analyses.batches.runtime.quality.load", cache(mm2nn.load)):
        yield


@pytest.fixture(scope="module")
def review(tmp_path_factory):
    return built(tmp_path_factory.mktemp("reactor"), ["purity", "colour", "density"], data='group by "lot"', noise=8)


def test_the_cause_is_found_among_hundreds_of_features(review):
    purity, colour = review[1]["purity"], review[1]["colour"]
    assert (purity["tested_on"], purity["batches"], colour["batches"]) == ("unseen groups", 88, 83)
    assert purity["beats_guess"]
    assert purity["error"] < 0.3 * purity["spread"]
    assert purity["importance"][0]["name"].startswith("temperature")
    assert purity["importance"][0]["name"].endswith("in phase heat")
    # The pressure also differs by product, so the product may come first.
    assert any(one["name"].endswith("in phase cool") for one in colour["importance"][:2])


def test_knowing_the_product_is_no_skill(review):
    density = review[1]["density"]
    assert density["error"] < 0.2 * density["spread"]
    assert density["verdict"][0].startswith("Nothing predicts density clearly better than the product's mean")
    assert [one["name"] for one in density["importance"]] == ["peer group"]


def test_no_phase_knows_what_a_later_one_brings(review):
    told = {name: {one["phase"]: one["beats_guess"] for one in review[1][name]["early"]} for name in review[1]}
    assert told["purity"] == {"fill": False, "heat": True}
    assert told["colour"] == {"fill": False, "heat": False}


def test_new_batches_are_predicted_at_the_end_of_each_phase(review, tmp_path):
    runs, lab = reactor(30, 1, first=100)
    found = findings(review[0], runs, tmp_path)
    assert found.predicted_after.value_counts().to_dict() == {"phase fill": 30, "phase heat": 30, "the end": 30}
    for moment in ("phase heat", "the end"):
        own = found[found.predicted_after == moment].merge(lab, on="batch")
        assert np.sqrt(((own.predicted_purity - own.purity) ** 2).mean()) < 0.3 * lab.purity.std()
        assert own.purity.between(own.lower_purity, own.upper_purity).mean() > 0.75
    assert own.status_density.eq("This is no better than the product's mean.").all()
    assert np.corrcoef(own.predicted_colour, own.colour)[0, 1] > 0.9


def test_a_running_batch_is_scored_as_it_was_monitored(review, tmp_path):
    runs = reactor(1, 2)[0]
    monitored = findings(review[0], runs, tmp_path).set_index("predicted_after").predicted_purity
    cut = runs.iloc[: (runs.phase != "cool").sum() + 1]
    last = findings(review[0], cut, tmp_path).iloc[-1]
    assert (last.predicted_after, last.predicted_purity) == ("phase heat", monitored["phase heat"])
    assert findings(review[0], runs.iloc[:3], tmp_path).iloc[-1].status_purity == "It is too early to tell."
    stranger = findings(review[0], runs.assign(code="Z"), tmp_path).iloc[-1]
    assert pd.isna(stranger.predicted_purity)
    assert "level that training did not see" in stranger.status_purity


def test_the_exports_score_the_file_of_inputs(review):
    features = pd.read_csv(review[0] / "lab_inputs.csv").iloc[:9]
    ours, pfa = (mm2nn.load(review[0] / name).predict(features) for name in ("purity.pmml", "purity.pfa"))
    assert ours.predicted_purity.to_numpy() == pytest.approx(reactor(9, 0)[1].purity, abs=0.6)
    assert pfa.predicted_purity.to_numpy() == pytest.approx(ours.predicted_purity)
    judged = pypmml_scores(review[0] / "purity.pmml", features)
    assert judged.predicted_purity.to_numpy() == pytest.approx(ours.predicted_purity)


@charts(printed=True)
def test_a_category_is_predicted_on_later_batches(tmp_path):
    result, quality = built(tmp_path, ["grade: category"], data='order by "batch"', settings="using linear")
    assert quality["grade"]["tested_on"] == "later batches"
    assert quality["grade"]["error"] < 0.2 < quality["grade"]["guess_error"]
    assert "<fail>" not in (result / "report.html").read_text()
    runs, lab = reactor(20, 1)
    found = findings(result, runs, tmp_path).query("predicted_after == 'the end'").merge(lab, on="batch")
    assert (found.predicted_grade == found.grade).mean() > 0.8


def test_the_lstm_joins_the_leaderboard_and_scores_without_keras(tmp_path, monkeypatch):
    pytest.importorskip("keras")
    monkeypatch.setattr("mm2nn.analyses.batches.quality.lstm.ROUNDS", 8)
    result, quality = built(tmp_path, ["purity", "colour"], data='order by "batch"', settings="lstm  using linear")
    for one in quality.values():
        assert {row["name"]: row["beats_guess"] for row in one["leaderboard"]}["LSTM"]
    runs, lab = reactor(20, 1)
    runs.to_csv(tmp_path / "new.csv", index=False)
    script = "import sys; sys.modules['keras'] = sys.modules['tensorflow'] = None; from mm2nn.cli import main; main()"
    arguments = ["score", result, "new.csv", "-o", "scored.csv"]
    subprocess.run([*warm_python(), "-c", script, *arguments], cwd=tmp_path, check=True)
    scored = pd.read_csv(tmp_path / "scored.csv").merge(lab, on="batch")
    assert len(scored) == 20
    for name in quality:
        assert (scored[f"lstm_{name}"] - scored[name]).abs().mean() < 0.6 * lab[name].std()


def test_our_lstm_gives_what_keras_gives_for_padded_batches():
    pytest.importorskip("keras")
    from mm2nn.analyses.batches.quality.lstm import build_keras_model, pad_sequences

    random, steps = np.random.default_rng(0), Steps(2, 0, np.zeros(3), np.ones(3))
    courses = [BatchSequence(random.normal(size=(length, 3)), np.zeros(length, int), np.zeros(0)) for length in (5, 20)]
    model = build_keras_model(3, 2)
    x, y = pad_sequences(list(map(steps, courses)), np.array([[1, np.nan], [2, 3]]))
    ours = [LabLstm(steps, *model.get_weights())(course) for course in courses]
    assert np.asarray(model(x))[:, -1] == pytest.approx(np.array(ours), abs=1e-5)
    assert (y[:, :, 2:] > 0).sum(axis=1).tolist() == [[3, 0], [10, 10]]


@pytest.mark.parametrize(
    ("metrics", "setting", "message"),
    [([], "lstm", "lstm needs a `metric`"), ([], "using best", "using needs"), (["purity"], "using tree", "trees")],
)
def test_settings_that_make_no_sense_are_refused(tmp_path, metrics, setting, message):
    with pytest.raises(mm2nn.InputError, match=message):
        mm2nn.check(written(tmp_path, metrics, count=12, settings=setting))


def test_too_few_lab_results_leave_the_review_standing(tmp_path):
    list(mm2nn.build(written(tmp_path, ["colour"], count=15), tmp_path / "out"))
    summary = json.loads((tmp_path / "out/review/summary.json").read_text())
    assert "colour is not predicted: colour has a value in 10 batches" in summary["verdict"]


@settings(derandomize=True, max_examples=examples(60))
@given(st.lists(st.sampled_from(["a", "A", "b", "c", None]), min_size=1, max_size=12), st.integers(1, 12))
def test_where_a_phase_first_ends_does_not_depend_on_what_follows(labels, count):
    run = Run(np.arange(len(labels)), np.zeros((len(labels), 1)), np.array(labels, object))
    assert first_ends(run.until(count)) == {phase: end for phase, end in first_ends(run).items() if end < count}


def test_a_result_that_is_noise_gets_the_mean_with_files_as_groups(tmp_path):
    runs, lab = reactor(60, 3)
    for lot, own in runs.groupby("lot"):
        own.to_csv(tmp_path / f"lot{lot}.csv", index=False)
    lab.assign(purity=np.random.default_rng(0).normal(size=60)).to_csv(tmp_path / "lab.csv", index=False)
    model = MODEL.format(data="group by file", signals="signal noise0", metrics="metric purity", settings="")
    (tmp_path / "model.mfg").write_text(model.replace("runs.csv", "lot*.csv").replace('compare by "code"', ""))
    list(mm2nn.build(tmp_path / "model.mfg", tmp_path / "out"))
    (purity,) = json.loads((tmp_path / "out/review/summary.json").read_text())["quality"]
    assert (purity["tested_on"], purity["family"], purity["beats_guess"]) == ("unseen groups", "mean", False)
    assert findings(tmp_path / "out/review", reactor(1, 4)[0], tmp_path).predicted_purity.abs().lt(0.5).all()
