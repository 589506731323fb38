from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.ensemble import IsolationForest

from mm2nn.analyses.batches.report.data_overview import correlate_features
from mm2nn.analyses.batches.runtime.detectors import BatchFeatures
from mm2nn.analyses.batches.runtime.norms import Norms
from mm2nn.analyses.batches.train.clustering import cluster_batches
from mm2nn.analyses.batches.train.detectors import TREES, load_fit
from mm2nn.analyses.batches.train.marked import find_kinds
from mm2nn.analyses.batches.train.norms import fit_norms
from mm2nn.signals.features import VALUE, BatchFeature, describe_phases
from mm2nn.signals.runs import Run


def evidence(deviations):
    return BatchFeatures(
        deviations, np.empty((len(deviations), 0, 0)), np.zeros(len(deviations), int), None, list, None
    )


@given(
    st.lists(st.floats(-1e3, 1e3) | st.just(np.nan), min_size=3, max_size=40).filter(lambda x: np.isfinite(x).sum() > 1)
)
def test_features_are_numpys_over_the_known_samples(values):
    values, seconds = np.array(values), np.arange(len(values)) * 2.0
    _, _, mean, spread, low, high, _, _, trend, roughness = describe_phases(
        Run.of([Run(seconds, values[:, None], np.full(len(values), "a", object))])
    )["a"]
    known, at = values[~np.isnan(values)], seconds[~np.isnan(values)]
    expected = known.mean(), known.std(), known.min(), known.max(), np.polyfit(at, known, 1)[0] * np.ptp(at)
    np.testing.assert_allclose((mean, spread, low, high, trend), expected, atol=1e-6)
    assert roughness == pytest.approx(np.abs(np.diff(known)).mean())


@pytest.mark.parametrize("seconds", [[0, 1, 2, 3, 4, 5], [0, 1, 0, 1, 0, 1]])
def test_a_phase_may_recur_and_have_its_own_clock(seconds):
    values = np.array([[1, 1, 5, 5, 9, 9], [7, 8, 9, 0, 1, 2]], float).T
    run = Run.of([Run(np.array(seconds, float), values, np.array(list("aabbAA"), object))], counters=[1])
    duration, count, mean, *_, roughness = describe_phases(run)["a"][:10]
    assert (duration, count, mean, roughness) == (4, 2, 5, 0)
    assert run.values[:, 1].tolist() == [0, 1, 2, 2, 3, 4]


def features_of(sensors, phases):
    return [BatchFeature(str(sensor), str(phase), VALUE) for sensor in range(sensors) for phase in range(phases)]


@pytest.mark.parametrize("own", [30, 7])
def test_a_training_batch_deviates_as_it_would_if_it_were_new(own):
    values, features = np.random.default_rng(0).normal(size=(30, 8)), features_of(2, 4)
    groups = (np.arange(30) >= own).astype(int)
    others = fit_norms(values[1:], groups[1:], features, {})[0]
    np.testing.assert_allclose(fit_norms(values, groups, features, {})[1][0], others.deviations(values[0], 0))


TOO_SURE = pytest.mark.xfail(strict=True, reason="the moderated variance of a lone feature lets 1.4% pass the limit")


@pytest.mark.parametrize("size", [4, pytest.param(12, marks=TOO_SURE), 60])
def test_groups_of_any_size_deviate_alike(size):
    values, features = (
        np.random.default_rng(0).normal(size=(240, 50)),
        [BatchFeature(str(k), "", VALUE) for k in range(50)],
    )
    groups = np.arange(240) // size
    deviations = fit_norms(values + 10 * groups[:, None], groups, features, {})[1]
    assert (np.abs(deviations) > stats.norm.isf(0.005)).mean() == pytest.approx(0.01, abs=0.003)


@pytest.mark.parametrize("size", [4, 12, 60])
def test_groups_of_any_size_deviate_alike_in_sensors_of_many_features(size):
    values, groups = np.random.default_rng(0).normal(size=(240, 160)), np.arange(240) // size
    deviations = fit_norms(values + 10 * groups[:, None], groups, features_of(20, 8), {})[1]
    assert (np.abs(deviations) > stats.norm.isf(0.005)).mean() == pytest.approx(0.01, abs=0.003)


@pytest.mark.parametrize("size", [4, 8, 11, 12, 24])
@pytest.mark.parametrize("spread", [0.05, 1, 20])
def test_a_small_group_is_judged_by_its_own_spread(size, spread):
    random, groups = np.random.default_rng(size), (np.arange(100 + size) >= 100).astype(int)
    values = random.normal(size=(len(groups), 160)) * np.where(groups, spread, 1)[:, None]
    norms, new = fit_norms(values, groups, features_of(20, 8), {})[0], random.normal(size=(200, 160))
    assert (np.abs(norms.deviations(new * spread, 1)) > 3).mean() < 0.015
    assert (norms.deviations((new + 20) * spread, 1) > 3).mean() > 0.98
    assert (np.abs(norms.deviations(new, 0)) > 2).mean() == pytest.approx(0.045, abs=0.01)


def test_one_fault_in_a_small_group_does_not_hide_itself_where_nothing_else_varies():
    values, groups = np.ones((45, 8)), (np.arange(45) >= 40).astype(int)
    values[-1] = 2
    norms, deviations = fit_norms(values, groups, features_of(1, 8), {})
    assert deviations[-1].min() > 6 and norms.deviations(values[-1], 1).min() > 6


def test_what_a_third_of_the_batches_share_is_normal():
    values = np.random.default_rng(0).normal(size=(30, 2))
    values[:10, 0] += 30
    values[:2, 1] += 30
    deviations = fit_norms(values, np.zeros(30, int), [BatchFeature(name, "", VALUE) for name in "ab"], {})[1]
    assert np.argwhere(np.abs(deviations) > 4).tolist() == [[0, 1], [1, 1]]


@pytest.mark.parametrize("detector", ["limits", "pca", "forest"])
def test_false_alarms_keep_near_their_rate_though_training_holds_faults(detector):
    random = np.random.default_rng(1)
    training, new = random.normal(size=(300, 40)), random.normal(size=(3_000, 40))
    training[:15, :20] += 8
    fitted = load_fit(detector)(evidence(training), 0.05, 0)
    assert 0.02 < (fitted.detector.scores(evidence(new)) > fitted.threshold).mean() < 0.1
    assert (fitted.scores[:15] > fitted.threshold).all()


@pytest.mark.parametrize("size", [5, 12])
def test_a_small_group_whose_features_move_apart_has_pca_limits_of_its_own(size):
    random, groups = np.random.default_rng(size), (np.arange(100 + size) >= 100).astype(int)
    together = 0.95 * random.normal(size=(100, 1)) + 0.3 * random.normal(size=(100, 60))
    training = replace(evidence(np.vstack([together, random.normal(size=(size, 60))])), groups=groups)
    detector, new = load_fit("pca")(training, 0.01, 0).detector, random.normal(size=(200, 60))
    flagged = [(detector.score(new, np.full(200, group)) > 1).mean() for group in (0, 1)]
    assert flagged == pytest.approx([1, 0], abs=0.05)


def test_the_stored_forest_scores_as_scikit_learns():
    values = np.random.default_rng(2).normal(size=(80, 6))
    theirs = -IsolationForest(n_estimators=TREES, random_state=0).fit(values).score_samples(values)
    np.testing.assert_allclose(load_fit("forest")(evidence(values), 0.01, 0).detector.scores(evidence(values)), theirs)


def test_one_cloud_is_one_cluster_and_a_recurring_fault_is_no_peer_group():
    random, every = np.random.default_rng(3), np.ones(150, bool)
    values = random.normal(size=(150, 1)) + random.normal(size=(150, 30))
    assert cluster_batches(values, every, 0)[1].max() == 0
    values[::12, :15] += 12
    clusters, labels, _ = cluster_batches(values, every, 0)
    assert (labels[::12] > 0).all() and clusters.has_peers.tolist() == [0]


def test_marked_batches_are_of_a_kind_if_four_are_odd_in_the_same_way():
    values, norms = np.random.default_rng(6).normal(size=(24, 200)), Norms(np.zeros((2, 200)), np.ones((2, 200)), None)
    values[:6, :3] += 9
    values[6:10, :3] += 60
    values[10:15] = 40 + 9 * values[10:15]
    values[15:18, :3] -= 9
    values[18:, 50:56] += 8 * np.eye(6)
    groups = (np.arange(24) < 3).astype(int)
    found = [[one.tolist() for one in find_kinds(values, groups, norms, 0, are_declared=one)] for one in (False, True)]
    assert found == [kinds := [[*range(6)], [*range(6, 10)], [*range(10, 15)]], kinds[1:]]


@pytest.mark.parametrize("seed", range(5))
def test_two_marked_products_far_from_the_first_are_two_kinds(seed):
    values = np.random.default_rng(seed).normal(size=(24, 100))
    values[:, :10] += np.tile([[300], [200]], (12, 1))
    norms = Norms(np.zeros((1, 100)), np.ones((1, 100)), None)
    kinds = find_kinds(values, np.zeros(24, int), norms, 0, are_declared=False)
    assert [one.tolist() for one in kinds] == [[*range(0, 24, 2)], [*range(1, 24, 2)]]


def test_marks_that_are_all_the_same_are_one_kind():
    norms = Norms(np.zeros((1, 9)), np.ones((1, 9)), None)
    (kind,) = find_kinds(np.full((8, 9), 20.0), np.zeros(8, int), norms, 0, are_declared=False)
    assert len(kind) == 8


def test_correlations_are_scipys_and_neither_noise_nor_the_product_stands():
    random = np.random.default_rng(4)
    values, product = random.normal(size=(60, 200)), np.arange(60) % 2
    result = values[:, 0] + random.normal(0, 0.5, 60)
    first = correlate_features(values[:, :1], result, product * 0).iloc[0]
    for name, judge in (("pearson", stats.pearsonr), ("spearman", stats.spearmanr)):
        np.testing.assert_allclose(first[[name, f"{name}_q"]], judge(values[:, 0], result))
    values[:, 1] += 10 * product
    assert correlate_features(values, result + 10 * product, product).query("pearson_q < 0.05").index.tolist() == [0]
