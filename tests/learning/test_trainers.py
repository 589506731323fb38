import numpy as np
import pytest

from mm2nn.learning.network.adam import adam
from mm2nn.learning.network.marquardt import marquardt
from mm2nn.learning.network.structure import Structure
from mm2nn.learning.preparation import Feature

X = np.random.default_rng(0).uniform(-2, 2, (400, 2))
Y = np.sin(X[:, :1]) * X[:, 1:]
TRAINERS = {
    "marquardt": lambda structure, random: marquardt(structure, X, Y, 1e-3, 100, random)[0],
    "adam": lambda structure, random: adam(structure, X, Y, [np.arange(400)], 1e-3, 1500, random)[0],
}


@pytest.mark.parametrize("trainer", TRAINERS)
@pytest.mark.parametrize(("hidden", "activation"), [((10,), "tanh"), ((10,), "logistic"), ((8, 6), "tanh")])
def test_a_curved_law_is_learned_and_an_absent_edge_stays_absent(trainer, hidden, activation):
    structure = Structure.dense((Feature("a"), Feature("b")), hidden, activation, 1)
    structure.edges[0][0, 0] = False
    network = structure.network(TRAINERS[trainer](structure, np.random.default_rng(0)))
    assert np.std(network(X) - Y) < 0.15 * Y.std()
    assert network.layers[0].weights[0, 0] == 0


def test_adam_finds_a_law_in_the_small_difference_of_two_features_within_few_steps():
    x = np.column_stack([X[:, 0], X[:, 0] + 0.05 * X[:, 1]]) + 3
    structure = Structure.dense((Feature("a"), Feature("b")), (16,), "rectifier", 1)
    (weights,) = adam(structure, x, X[:, 1:], [np.arange(400)], 1e-3, 200, np.random.default_rng(0))
    assert np.sqrt(np.mean((structure.network(weights)(x) - X[:, 1:]) ** 2)) < 0.1 * X[:, 1].std()
