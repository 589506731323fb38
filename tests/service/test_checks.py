"""The checks on feedback: what they find, and how seldom they alarm by chance."""

import numpy as np
import pytest
from scipy.signal import lfilter

from mm2nn.feedback.checks import Track
from mm2nn.feedback.control import standard_error, wander_of
from mm2nn.feedback.store import FeedbackRow
from mm2nn.results.summary import Target

GOOD = Target("y", "", (), 1.0, 3.0, 0.9)


def noise(seed, count, persistence=0.0):
    white = np.random.default_rng(seed).normal(size=count + 200)
    return lfilter([(1 - persistence**2) ** 0.5], [1, -persistence], white)[200:]


def track(errors, target=GOOD, spread=3.0, half=1.645, level=0.0):
    predicted = level + spread * np.random.default_rng(99).normal(size=len(errors))
    pairs = zip(predicted.tolist(), errors.tolist(), strict=True)
    return Track(target, [FeedbackRow("", {}, "", p, p + e, None, None, 0, 0, p - half, p + half) for p, e in pairs])


def failed(one):
    return {check.name for check in one.checks() if check.fails}


@pytest.mark.parametrize("persistence", [0, 0.5, 0.9])
def test_the_standard_error_is_about_the_true_spread_of_the_mean(persistence):
    runs = [noise(seed, 400, persistence) for seed in range(150)]
    ratio = np.median([standard_error(run, 30) for run in runs]) / np.std([run[-30:].mean() for run in runs])
    assert 0.9 < ratio < 1.7


@pytest.mark.parametrize("persistence", [0, 0.9])
@pytest.mark.parametrize("count", [30, 250])
def test_a_model_that_is_as_validated_seldom_fails(persistence, count):
    target = Target("y", "", (), 1.0, 3.0, 0.9, wander_of(noise(0, 1000, persistence)))
    assert np.mean([bool(failed(track(noise(seed, count, persistence), target))) for seed in range(100)]) <= 0.05


@pytest.mark.parametrize("before", [0, 200])
def test_a_shift_of_one_typical_error_is_found_within_30_rows_and_dated(before):
    tracks = [track(noise(seed, before + 30) - (np.arange(before + 30) >= before)) for seed in range(40)]
    assert np.mean(["bias" in failed(one) for one in tracks]) >= 0.9
    assert np.median([one.rows_since_shift() for one in tracks]) == pytest.approx(30, abs=1)


def test_errors_that_hardly_wandered_in_validation_have_tighter_limits():
    def found(wander, shift):
        target = Target("y", "", (), 1.0, 3.0, 0.9, wander)
        runs = (noise(seed, 230, 0.3) + shift * (np.arange(230) >= 200) for seed in range(60))
        return np.mean(["bias" in failed(track(errors, target)) for errors in runs])

    assert found(0.25, 1) >= max(0.85, found(None, 1) + 0.1) and found(0.25, 0) <= 0.05


@pytest.mark.parametrize("since", [60, 120])
def test_a_shift_does_not_pass_for_wander_as_it_lasts(since):
    tracks = [track(noise(seed, 120 + since) + (np.arange(120 + since) >= 120)) for seed in range(30)]
    assert np.mean(["bias" in failed(one) for one in tracks]) >= 0.9


def test_each_check_finds_its_own_fault():
    errors = noise(1, 200)
    assert failed(track(errors)) == set()
    assert failed(track(errors, half=0.7)) == {"coverage"}
    assert failed(track(2.2 * errors, half=4)) == failed(track(2.2 * errors[:120], half=4)) == {"error"}
    assert "error" in failed(track(np.exp(1 + noise(1, 120, 0.8))))  # far out, though uneven and running on
    assert failed(track(errors, Target("y", "", (), 1.0, 1.0, 0.9), spread=0)) == {"skill"}
    assert failed(track(1.4 * errors, Target("y", "", (), 1.0, 1.4, 0.9), spread=0, half=2.3)) == {"skill"}
    assert failed(track(errors, spread=0)) == set()  # steady production leaves nothing to explain


def test_spikes_lend_no_skill_to_a_model_that_has_none():
    errors = noise(1, 200)
    errors[::25] += 15
    assert "skill" in failed(track(errors, Target("y", "", (), 1.0, 1.0, 0.9), spread=0))
    assert "skill" not in failed(track(errors))


def test_a_bias_that_wander_may_explain_is_in_doubt_and_a_passing_check_is_worded_as_one():
    wandering = Target("y", "", (), 1.0, 3.0, 0.9, wander=0.6)
    (bias,) = (one for one in track(0.5 * noise(1, 40) + 1.1, wandering).checks() if one.name == "bias")
    assert bias.is_doubtful and not bias.fails
    for one in track(noise(1, 200)).checks():
        assert not one.is_doubtful and not any(word in one.reason for word in ("grown", "biased", "only", "no better"))


def test_the_error_check_gives_the_live_error_and_is_in_doubt_where_that_is_high():
    found = track(np.append(noise(1, 97), [15, -15, 15]))
    (error,) = (one for one in found.checks() if one.name == "error")
    assert (error.live, error.is_doubtful, error.fails) == (found.live_error, True, False)


def test_a_bias_as_large_as_the_values_fails_however_the_errors_wander():
    wandering = Target("y", "", (), 20.0, 40.0, 0.9, wander=15.0)
    assert "bias" in failed(track(3 * noise(1, 200, 0.9) - 10, wandering, spread=0.1, half=40, level=20))
    assert failed(track(3 * noise(1, 200, 0.9) - 10, wandering, spread=0.1, half=40, level=200)) == set()


def test_such_a_bias_is_not_forgotten_over_a_quiet_weekend():
    wandering, errors = Target("y", "", (), 20.0, 40.0, 0.9, wander=15.0), 3 * noise(1, 1_000, 0.9)
    errors[:800] -= 15
    assert "bias" in failed(track(errors, wandering, spread=0.1, half=40, level=30))
    assert failed(track(errors, wandering, spread=0.1, half=40, level=300)) == set()


@pytest.mark.parametrize(("share_wrong", "fails"), [(0.05, set()), (0.5, {"error", "skill"})])
def test_classes_are_checked_too(share_wrong, fails):
    random = np.random.default_rng(0)
    truths, is_wrong = random.integers(2, size=200), random.random(200) < share_wrong
    rows = [FeedbackRow("", {}, "", "ab"[t ^ w], "ab"[t], None, None) for t, w in zip(truths, is_wrong, strict=True)]
    assert failed(Track(Target("y", "", ("a", "b"), 0.05, 0.5), rows)) == fails
