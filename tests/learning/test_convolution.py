import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

from mm2nn import build, metamodels
from mm2nn.analyses.classify.learners import Windows
from mm2nn.analyses.classify.train.cnn import search as searching
from mm2nn.analyses.classify.train.cnn.design import Design, describe_network
from mm2nn.analyses.classify.train.cnn.interpreter import train, train_with_keras
from mm2nn.analyses.classify.train.cnn.onnx import render
from mm2nn.analyses.classify.train.cnn.search import hold_out_runs, search
from mm2nn.common.errors import InputError
from mm2nn.learning.network.continual import Member, with_fisher
from mm2nn.learning.network.convolution import ConvolutionalPasses, ConvolutionalStructure
from support import examples, fisher_of_classes, needs_keras

SMALL = Design(filters=4, places=4, units=16, steps=60, learning_rate=0.02)


def tones(count, seed, length=203):
    random, classes = np.random.default_rng(seed), np.arange(count) % 3
    tone = np.sin(np.array([0.2, 0.7, 1.6])[classes, None] * np.arange(length) + random.uniform(0, 6, (count, 1)))
    values = np.stack([tone, 0 * tone], axis=2) * 300 + random.normal([0, -1000], 100, (count, length, 2))
    return Windows(values, classes, np.arange(count), np.arange(count), "health", ("bad", "good", "worn"), ("x", "z"))


@needs_keras
@pytest.mark.slow
def test_a_saved_description_trains_alike_and_numpy_and_onnx_agree_with_keras(tmp_path):
    known, new = tones(60, 0), tones(30, 1)
    description = describe_network(SMALL, known)
    description.layers[0].stride, description.layers[-5].width = 2, 2
    metamodels.save(description, tmp_path / "network.xmi")
    member, model = train_with_keras(description, known, seed=3)
    network, by_keras = member.network, softmax(model(member.structure.decomposed(new.values)), axis=1)
    assert (by_keras.argmax(axis=1) == new.classes).mean() > 0.9

    exported = render(network, 203, new.channels, new.levels)
    onnx.checker.check_model(exported, full_check=True)
    session = onnxruntime.InferenceSession(exported)
    (by_onnx,) = session.run(["probabilities"], {"windows": new.values.astype(np.float32)})
    for found in (by_onnx, network(new.values)):
        np.testing.assert_allclose(found, by_keras, rtol=2e-3, atol=1e-12)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == ["bad", "good", "worn"]

    again = train(metamodels.load(tmp_path / "network.xmi", "network"), known, seed=3).network
    np.testing.assert_array_equal(again(new.values), network(new.values))


@needs_keras
@pytest.mark.slow
def test_a_faint_tone_is_told_on_levels_that_differ_between_loads_and_so_is_a_level_alone():
    def loaded(count, seed):
        windows, random = tones(count, seed, 64), np.random.default_rng(seed)
        windows.values[..., 0] += random.choice([1e5, 7e5], (count, 1)) + 300 * np.arange(64)
        return windows

    def raised(count, seed):
        windows = tones(count, seed, 64)
        windows.values[..., 0] = windows.values[..., 1] + 100 * windows.classes[:, None]
        return windows

    for make in (loaded, raised):
        known, new = make(150, 0), make(60, 1)
        network = train(describe_network(Design(steps=200), known), known, seed=0).network
        assert (network(new.values).argmax(axis=1) == new.classes).mean() > 0.9


def test_onnx_agrees_on_a_faint_swing_about_a_huge_level():
    windows = tones(30, 0, 64)
    windows = replace(windows, values=(1e5 + windows.values / 3_000).astype(np.float32))
    structure = ConvolutionalStructure.of(describe_network(SMALL, windows), windows.values)
    network = structure.network(structure.initial(np.random.default_rng(0)))
    session = onnxruntime.InferenceSession(render(network, 64, windows.channels, windows.levels))
    np.testing.assert_allclose(session.run(None, {"windows": windows.values})[0], network(windows.values), atol=1e-5)


@pytest.mark.parametrize(("blocks", "stride"), [(1, 1), (3, 1), (1, 2)])
def test_the_slopes_and_the_fisher_information_are_those_of_finite_differences(blocks, stride):
    windows, random = tones(3, 0, 90), np.random.default_rng(0)
    windows.values[0, 50:] = windows.values[0, 50]  # a curve that holds its last value gives ties to the pooling
    description = describe_network(Design(blocks, filters=2, width=4, places=2, units=5), windows)
    description.layers[0].stride = stride
    description.layers[-5].width = min(description.layers[-5].width, 2)
    structure = ConvolutionalStructure.of(description, windows.values)
    assert metamodels.as_xmi(structure.model("health", windows.levels)) == metamodels.as_xmi(description)
    weights = structure.initial(random)
    said, nudges = structure.network(weights)(windows.values), 1e-7 * np.eye(len(weights))
    slopes = np.array([structure.network(weights + nudge)(windows.values) - said for nudge in nudges]) / 1e-7

    passes = ConvolutionalPasses(structure, weights.astype(np.float32), None)
    assert passes.forward(windows.values) == pytest.approx(said, abs=1e-5)
    found = passes.backward(np.eye(3)[0] - said).T
    assert found == pytest.approx(slopes[..., 0] / said[:, 0], rel=1e-3, abs=1e-5)
    fisher = with_fisher(Member.fresh(structure, weights), windows.values).fisher
    assert fisher == pytest.approx(fisher_of_classes(slopes, said), rel=1e-3, abs=1e-8)


@settings(max_examples=examples(60), deadline=None, derandomize=True)
@given(st.integers(2, 70_000) | st.integers(2, 40), st.integers(1, 3), st.integers(8, 32), st.sampled_from([1, 4, 16]))
def test_every_design_fits_every_window(window, blocks, width, places):
    description = describe_network(Design(blocks, width=width, places=places), tones(1, 0, window))
    assert metamodels.structural_faults(description) == []
    window -= 1  # the first sample has none before it
    for layer in description.layers[:-4]:
        assert 1 <= layer.width <= window
        window = (window - layer.width) // getattr(layer, "stride", layer.width) + 1
    assert window < 2 * places


@settings(max_examples=examples(50), deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 9)), min_size=1), st.integers(0, 99))
def test_whole_runs_are_held_out_and_no_class_is_lost(pairs, seed):
    classes, runs = np.array(pairs).T
    held = hold_out_runs(classes, runs, seed)
    assert not set(runs[held]) & set(runs[~held])
    assert set(classes[~held]) == set(classes)


def test_build_says_that_a_description_is_no_model_file(tmp_path):
    metamodels.save(describe_network(SMALL, tones(3, 0)), tmp_path / "network.xmi")
    with pytest.raises(InputError, match="convolutional network"):
        build(tmp_path / "network.xmi", tmp_path / "out")


@pytest.mark.slow
def test_threads_that_start_together_share_one_meta_model():
    code = """
import sys
from concurrent.futures import ThreadPoolExecutor
from mm2nn.metamodels import load_classes
sys.setswitchinterval(1e-5)
assert len({id(one[0]) for one in list(ThreadPoolExecutor(4).map(load_classes, ["network"] * 4))}) == 1
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_each_class_has_runs_held_out():
    classes = np.repeat([0, 1], [20, 2])
    assert np.bincount(classes[hold_out_runs(classes, np.arange(22), 0)]).tolist() == [6, 1]


@pytest.fixture
def clock(monkeypatch):
    """Stands in for training: a trial takes ten seconds, and does better with less dropout."""
    now = [0.0]

    class Guess:
        def __init__(self, description, *_):
            now[0] += 10
            self.doubt = description.layers[-2].share

        def network(self, windows):
            return np.eye(3)[np.arange(len(windows)) % 3] * (1 - self.doubt) + self.doubt / 3

    monkeypatch.setattr(searching, "train", Guess)
    monkeypatch.setattr(searching, "time", lambda: now[0])
    monkeypatch.setattr(searching, "parallel_map", lambda calls: (call(*rest) for call, *rest in calls))


def test_the_search_counts_trials_and_repeats(clock):
    first, second = (search(tones(6, 0), tones(6, 1), seed=5, trials=10) for _ in range(2))
    assert first == second and len({trial.design for trial in first}) == 10
    assert first[0].design == Design()
    assert [trial.error for trial in first] == pytest.approx([2 / 3 * trial.design.dropout**2 for trial in first])


@pytest.mark.parametrize(("budget", "trials"), [(1e-9, 1), (25, 3), (135, 14)])
def test_no_trial_starts_past_the_budget(clock, budget, trials):
    assert len(search(tones(6, 0), tones(6, 1), seed=5, budget=budget)) == trials
