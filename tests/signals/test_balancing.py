import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mm2nn.analyses.classify.train import warping
from mm2nn.analyses.classify.train.balancing import made_up
from support import examples


def paths(i, j):
    if i == j == 0:
        yield [(0, 0)]
    elif min(i, j) >= 0:
        for before in ((i - 1, j), (i, j - 1), (i - 1, j - 1)):
            yield from ([*path, (i, j)] for path in paths(*before))


def test_soft_alignment_is_the_mean_over_all_paths():
    window, other = np.random.default_rng(0).normal(size=(2, 5, 2))
    expected = np.zeros((5, 5))
    for path in paths(4, 4):
        here, there = np.array(path).T
        expected[here, there] += np.exp(-((window[here] - other[there]) ** 2).sum() / warping.SOFTNESS)
    np.testing.assert_allclose(warping.soft_alignments(window, other[None])[0], expected / expected[0, 0])


@pytest.mark.parametrize("length", [60, 600])
def test_a_knock_stays_one_knock(length):
    places = length // 2 + np.arange(-8, 9, 3)
    knocks = np.exp(-(((np.arange(length) - places[:, None]) / 2) ** 2))[..., None]
    made, origins = made_up(np.concatenate([knocks, np.zeros((12, length, 1))]), np.repeat([0, 1], [6, 12]), seed=0)
    assert made.argmax(axis=1).ravel().tolist() == places[origins].tolist()
    assert np.abs(made - knocks[origins]).max() < 0.15  # a plain average is 0.2 or more off


@pytest.mark.parametrize("length", [32, 512])
def test_made_up_windows_are_new_and_keep_level_and_amplitude(length):
    windows = np.random.default_rng(1).normal([0, 1000], [1, 50], (28, length, 2))
    made, origins = made_up(windows, np.repeat([0, 1], [8, 20]), seed=0)
    np.testing.assert_allclose(made.std(axis=1).mean(axis=0), windows[:8].std(axis=1).mean(axis=0), rtol=0.05)
    np.testing.assert_allclose(np.diff(made[..., 0]).std(), np.diff(windows[:8, :, 0]).std(), rtol=0.1)
    np.testing.assert_allclose(made[..., 1].mean(), 1000, rtol=0.01)
    assert np.abs(made - windows[origins])[..., 0].mean() > 0.1


def test_the_noise_under_a_loud_tone_keeps_its_amplitude():
    random = np.random.default_rng(3)
    windows = 5 * np.sin(0.2 * np.arange(512) + random.uniform(0, 6, (20, 1))) + random.normal(size=(20, 512))
    made, _ = made_up(windows[..., None], np.repeat([0, 1], [8, 12]), seed=0)
    high = [np.abs(np.fft.rfft(one)[:, 128:]).mean() for one in (made[..., 0], windows[:8])]
    assert high[0] == pytest.approx(high[1], rel=0.05)


def test_neighbours_are_of_the_same_kind():
    random, time = np.random.default_rng(2), np.arange(256)
    tones = np.sin(np.repeat([0.2, 1.5], 15)[:, None] * time + random.uniform(0, 6, (30, 1)))[..., None]
    made, origins = made_up(np.concatenate([tones, np.zeros((40, 256, 1))]), np.repeat([0, 1], [30, 40]), seed=0)
    power = np.abs(np.fft.rfft(made[..., 0])) ** 2
    slow = power[:, :30].sum(axis=1) / power.sum(axis=1)
    assert slow[origins < 15].min() > 0.95 and slow[origins >= 15].max() < 0.05


@settings(max_examples=examples(20), deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 3), min_size=1, max_size=10), st.sampled_from([2, 9, 130]), st.integers(0, 99))
def test_any_classes_come_out_even_and_alike_for_a_seed(classes, length, seed):
    classes = np.array(classes)
    windows = np.random.default_rng(seed).integers(-9, 9, (len(classes), length, 2)) * [1, 0]
    made, origins = made_up(windows, classes, seed)
    assert set(np.bincount([*classes, *classes[origins]])) - {0} == {np.bincount(classes).max()}
    assert made.shape == (len(origins), length, 2) and np.isfinite(made).all()
    np.testing.assert_array_equal(made, made_up(windows, classes, seed)[0])
