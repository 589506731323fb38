import runpy
import subprocess
import sys

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import mm2nn
from mm2nn import metamodels
from mm2nn.analyses.classify.learners import ClassifySettings, Windows, fit_windows
from mm2nn.analyses.classify.train.cnn import learner
from mm2nn.common.errors import InputError
from support import ROOT, needs_keras

SAMPLE = ROOT / "samples" / "spindle"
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
    subprocess.run([sys.executable, "-c", WITHOUT_EXTRAS, "score", built.folder, recording, "-o", scored], check=True)
    windows = pd.read_csv(recording).to_numpy(np.float32)[:2560].reshape(10, 256, 3)
    (expected,) = onnxruntime.InferenceSession(built.folder / "model.onnx").run(None, {"windows": windows})
    np.testing.assert_allclose(pd.read_csv(scored)[["probability_bad", "probability_good"]], expected, atol=1e-4)

    with pytest.raises(InputError, match="the build wrote it"):
        mm2nn.export(built.folder, "c")
    with pytest.raises(InputError, match="can't learn on"):
        mm2nn.learn(built.folder, tmp_path / "runs" / "{machine}" / "{health}" / "*.csv")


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
