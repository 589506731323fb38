import runpy
import shutil
import subprocess
from functools import partial

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import mm2nn
from mm2nn import metamodels
from mm2nn.analyses.classify.dataset import load_new_windows
from mm2nn.analyses.classify.learners import ClassifySettings, Windows, fit_windows
from mm2nn.analyses.classify.runtime.model import WindowClassifier
from mm2nn.analyses.classify.train.cnn import learner
from mm2nn.analyses.classify.train.cnn.design import Design
from mm2nn.common.errors import InputError
from mm2nn.learning.network.continual import with_fisher
from mm2nn.pipeline.continual.checkpoint import Checkpoint
from mm2nn.pipeline.continual.experience import WINDOW
from support import ROOT, needs_keras, warm_python

SAMPLE = ROOT / "samples" / "spindle"
HUM = """data "{}/{{health}}/*.csv" {{ rate 1 kHz }}
process Drilling {{ signal x  signal y  metric health: category }}
classify health from {}"""
WITHOUT_EXTRAS = """
import sys
sys.modules.update(dict.fromkeys(["keras", "tensorflow", "onnx", "onnxruntime", "optuna"]))
from mm2nn.cli import main
main()
"""


def model(folder, settings):
    runpy.run_path(str(SAMPLE / "simulate.py"))["simulate"](folder)
    (path := folder / "model.mfg").write_text((SAMPLE / "model.mfg").read_text().replace("window 256", settings))
    return path


@needs_keras
@pytest.mark.slow
def test_a_cnn_is_built_and_scores_without_tensorflow_as_its_onnx_does(tmp_path):
    path = model(tmp_path, 'window 256 using cnn trials 1 hold out machine == "M02"')
    (built,) = mm2nn.build(path, tmp_path / "out")
    assert built.summary["per_window"]["accuracy"] > 0.7
    description = metamodels.load(built.folder / "network.xmi", "network")
    assert [channel.name for channel in description.channels] == ["x", "y", "z"]

    recording, scored = tmp_path / "new" / "bad.csv", tmp_path / "scored.csv"
    subprocess.run([*warm_python(), "-c", WITHOUT_EXTRAS, "score", built.folder, recording, "-o", scored], check=True)
    windows = pd.read_csv(recording).to_numpy(np.float32)[:2560].reshape(10, 256, 3)
    (expected,) = onnxruntime.InferenceSession(built.folder / "model.onnx").run(None, {"windows": windows})
    np.testing.assert_allclose(pd.read_csv(scored)[["probability_bad", "probability_good"]], expected, atol=1e-4)

    with pytest.raises(InputError, match="the build wrote it"):
        mm2nn.export(built.folder, "c")


@pytest.fixture(scope="module")
def hum(tmp_path_factory):
    """A small CNN that tells a low hum from a high one, and recordings of other machines."""
    home, random = tmp_path_factory.mktemp("hum"), np.random.default_rng(0)
    for place, health, pitch in [
        *[(place, "good", 0.3) for place in ("old", "test")],
        *[(place, "worn", 1.0) for place in ("old", "test")],
        *[(place, "loose", 2.4) for place in ("new", "test")],
        ("other", "good", 0.35),
        ("other", "worn", 1.1),
    ]:
        (home / place / health).mkdir(parents=True)
        for run in range(2 if place == "other" else 4):
            samples = 128 if place == "other" else 320
            x = np.sin(pitch * np.arange(samples)) + random.normal(0, 0.2, samples)
            pd.DataFrame({"x": x, "y": random.normal(size=len(x)), "run": run}).to_csv(
                home / place / health / f"{run}.csv"
            )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(learner, "Design", partial(Design, filters=4, steps=120, learning_rate=0.02))
        text = HUM.format(home / "old", 'x { window 64 using cnn trials 1 hold out "run" == "0" }')
        return home, mm2nn.build(text, home)[0].folder


def memory(folder):
    return Checkpoint.read((folder / "memory.json").read_bytes())


def accuracy(folder, home, healths):
    setup = WindowClassifier.read(folder)
    windows = load_new_windows(setup, home / "test" / "{health}" / "*.csv").windows
    (said,) = onnxruntime.InferenceSession(folder / "model.onnx").run(None, {"windows": windows.values})
    stored = setup.classifier(lambda name: (folder / name).read_bytes())(windows.values, None)
    np.testing.assert_allclose(said, stored, atol=1e-4)
    assert tuple(one.value for one in metamodels.load(folder / "network.xmi", "network").classes) == setup.levels
    asked = np.isin(np.array(windows.levels)[windows.classes], healths)
    return (said.argmax(axis=1) == windows.classes)[asked].mean()


@needs_keras
@pytest.mark.slow
def test_a_cnn_learns_a_new_fault_from_that_alone_by_every_strategy(hum, tmp_path):
    home, first = hum
    (start,), kept, moved = memory(first).members, {}, {}
    fisher = with_fisher(start, np.stack(memory(first).experiences[0].buffer[WINDOW].tolist())).fisher
    hidden = slice(len(fisher) - start.structure.edges[-1].size)
    for strategy in ("replay", "ewc", "si", "transfer"):
        folder = shutil.copytree(first, tmp_path / strategy)
        learned = mm2nn.learn(folder, home / "new" / "{health}" / "*.csv", strategy)
        assert accuracy(learned.folder, home, ["loose"]) > 0.9
        kept[strategy] = accuracy(learned.folder, home, ["good", "worn"])
        (member,) = memory(learned.folder).members
        moved[strategy] = fisher[hidden] @ (member.weights[hidden] - start.weights[hidden]) ** 2
    assert max(moved["ewc"], moved["si"]) < moved["transfer"] / 2, moved
    assert kept["replay"] > 0.9 and kept["transfer"] < 0.6
    assert accuracy(tmp_path / "replay", home, ["good", "worn", "loose"]) > 0.9
    assert accuracy(tmp_path / "transfer", home, ["good", "worn"]) > 0.9  # that version was held back


@needs_keras
@pytest.mark.slow
def test_the_weights_of_a_cnn_serve_a_machine_with_eight_windows_but_not_the_runs_that_it_saw(hum, tmp_path):
    home, first = hum
    (base := mm2nn.KnowledgeBase(tmp_path / "kb")).add(first)
    (built,) = mm2nn.reuse(HUM.format(home / "other", "y, x { window 64 }"), tmp_path, base=base)
    assert (built.summary["learner"], built.summary["reuse"]["route"]) == ("cnn", "transfer")
    assert accuracy(built.folder, home, ["good", "worn"]) > 0.9

    (stored,), (own,) = (memory(one).members for one in (first, built.folder))
    windows = np.stack(memory(built.folder).kept_rows.table[WINDOW].tolist())
    off_centre = [np.abs(one.structure.decomposed(windows)[1].mean(axis=0)).max() for one in (stored, own)]
    assert off_centre[1] < off_centre[0] / 2

    (heirs := mm2nn.KnowledgeBase(tmp_path / "heirs")).add(built.folder)
    for health in ("good", "worn"):
        shutil.copytree(
            home / "old" / health, tmp_path / "seen" / health, ignore=lambda *_: ["1.csv", "2.csv", "3.csv"]
        )
    with pytest.raises(InputError, match="has seen 10 of these very rows"):
        mm2nn.reuse(HUM.format(tmp_path / "seen", "x, y { window 64 }"), tmp_path / "again", base=heirs)


def test_the_search_is_judged_on_measured_windows_that_no_made_up_one_draws_on(monkeypatch):
    def search(known, judged, *_):
        raise StopIteration(known, judged)

    monkeypatch.setattr(learner, "search", search)
    runs = np.repeat(np.arange(14), 2)
    values = np.eye(14, dtype=np.float32)[runs, None].repeat(16, axis=1)  # a channel of its own marks each run
    windows = Windows(values, (runs < 4).astype(int), runs, runs, "health", ("good", "bad"), tuple("abcdefghijklmn"))
    with pytest.raises(StopIteration) as stop:
        fit_windows(ClassifySettings("cnn", "dtw"), windows)
    known, judged = stop.value.args
    assert np.bincount(known.classes).tolist() == [14, 14] and np.bincount(judged.classes).tolist() == [6, 4]
    assert not known.values[..., judged.runs].any()


@pytest.mark.parametrize("settings", ["using cnn trials 0", "using cnn trials 501", "trials 3"])
def test_trials_that_make_no_sense_are_refused(tmp_path, settings):
    with pytest.raises(InputError, match=r"trials takes 1 to 500|\"trials\" is a setting of cnn"):
        mm2nn.check(model(tmp_path, settings))


def test_a_missing_extra_is_named_before_training(tmp_path, monkeypatch):
    monkeypatch.setattr("mm2nn.common.errors.find_spec", lambda name: name != "optuna")
    with pytest.raises(InputError, match="extra `deep`"):
        mm2nn.check(model(tmp_path, "window 256 using cnn"))
