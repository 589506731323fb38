import numpy as np
import pytest
from scipy.optimize import approx_fprime

from mm2nn.ir.estimators import Forest
from mm2nn.learning import boosting, covariance, gaussian
from mm2nn.transforms.fit_covariance import fit_covariance
from mm2nn.transforms.grow_trees import grow_trees
from plants import draft, uniform


def trained(result):
    return [plan.train(result.rows, result.preparation, result.random("train")) for plan in result.plans]


@pytest.mark.parametrize("spread", [0, 1])
def test_our_trees_are_lightgbms(spread):
    table, noise = uniform(300, "abc")
    x, y = table.to_numpy(), spread * (table.a * table.b + 0.1 * noise).to_numpy()[:, None] + 3
    booster = boosting.grow_booster(x, y, {"num_leaves": 12}, 30)
    np.testing.assert_allclose(Forest(boosting.trees_of(booster))(x)[:, 0], booster.predict(x))


def test_the_slopes_of_the_likelihood(monkeypatch):
    table, y = uniform(40, "abc")
    start = np.log([0.1, *covariance.Covariance.initial(3).parts.ravel()])

    def surprise(logarithms):
        noise, *parts = np.exp(logarithms)
        return covariance._surprise(
            covariance.Covariance(noise + covariance.LEAST_NOISE, np.reshape(parts, (3, 4))), table.to_numpy(), y
        )

    slopes = np.append(*surprise(start)[1:])
    monkeypatch.setattr(covariance, "DROWNING", np.inf)  # differences need float64
    np.testing.assert_allclose(slopes, approx_fprime(start, lambda at: surprise(at)[0], 1e-6), atol=1e-3)


def test_a_smooth_kernel_on_fewer_centres_than_noisy_rows_can_be_solved():
    table, noise = uniform(900, "ab")
    kernel = covariance.Covariance(1.0, np.array([[0.3, 1, 1], [5, 0.2, 0.2], [5, 0.1, 0.1]]))
    x, y = table.to_numpy(), table.a.to_numpy() + noise
    posterior = gaussian._Posterior(kernel, x, y, 700, np.random.default_rng(0))
    assert np.std(kernel(x, posterior.centres) @ posterior.weights(16) - table.a) < 0.2


@pytest.mark.slow
def test_trees_keep_to_their_nodes():
    table, _ = uniform(6000, "abcd")
    result = grow_trees(draft(table.assign(y=np.sin(4 * table.a * table.b) * table.c + table.d)))
    assert 80_000 < sum(len(tree.value) for model in trained(result) for tree in model.trees) <= 100_000


def test_many_rows_get_inducing_points(monkeypatch):
    monkeypatch.setattr(gaussian, "MOST_CENTRES", 60)
    table, noise = uniform(400, "ab")
    result = fit_covariance(draft(table.assign(y=np.sin(3 * table.a) * table.b + 0.05 * noise), family="gaussian"))
    assert trained(result)[0].centres == 60
    assert result.trial.error(result.plans[0].held_out) < 0.06
