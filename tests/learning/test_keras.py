import sys

import numpy as np
import pytest

import mm2nn
from mm2nn.learning.network.keras_trainer import train_with_keras
from mm2nn.learning.network.structure import Structure
from mm2nn.learning.network.trainers import train
from mm2nn.learning.preparation import Feature
from plants import uniform, write_model
from support import needs_keras, run

FEATURES = (Feature("a"), Feature("b"))
X = np.random.default_rng(0).uniform(-1, 3, (400, 2))
Y = np.sin(X[:, :1] - 1) * (X[:, 1:] - 1)


def trained(structure, y=Y, members=1, penalty=1e-3):
    return train_with_keras(structure, X, y, members, penalty, np.random.default_rng(0))


@needs_keras
@pytest.mark.slow
@pytest.mark.parametrize("activation", ["tanh", "logistic", "rectifier"])
def test_each_member_learns_a_curved_law_and_absent_edges_stay_absent(activation):
    structure = Structure.dense(FEATURES, (12, 8), activation, 1)
    structure.edges[0][0, 0] = structure.edges[1][-1, 2] = False
    first, second = trained(structure, members=2)
    for network in (first, second):
        assert np.sqrt(np.mean((network(X) - Y) ** 2)) < 0.15 * Y.std()
        assert network.layers[0].weights[0, 0] == network.layers[1].biases[2] == 0
    assert not np.allclose(first(X), second(X))


@needs_keras
@pytest.mark.slow
def test_a_softmax_learns_levels_and_a_seed_fixes_the_weights():
    levels, structure = np.digitize(X[:, 0] - X[:, 1], [-1, 1]), Structure.dense(FEATURES, (6,), "tanh", 3)
    (network,), (again,) = (trained(structure, np.eye(3)[levels]) for _ in range(2))
    assert np.mean(network(X).argmax(axis=1) == levels) > 0.95
    assert np.array_equal(network(X), again(X))


@needs_keras
@pytest.mark.slow
def test_a_penalty_means_the_same_to_both_trainers():
    structure, y = Structure.dense(FEATURES, (), "tanh", 1), X[:, :1] - X[:, 1:]
    (ours,) = train(structure, X, y, [np.arange(400)], 400, np.random.default_rng(0), thorough=True)
    for network in trained(structure, y, members=2, penalty=400):
        assert network.layers[0].weights == pytest.approx(ours.layers[0].weights, abs=0.02)


@needs_keras
@pytest.mark.slow
def test_a_build_is_quiet_and_its_export_predicts(tmp_path):
    table, noise = uniform(200, "ab")
    table["y"] = table.a * table.b + 0.02 * noise
    done = run("build", write_model(tmp_path, table, "predict y { hidden 5  trainer keras }"), "-o", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    assert [line for line in done.stderr.splitlines() if not line.startswith("y: ")] == []
    assert "trained by Keras" in " ".join(done.stdout.split())
    predicted = mm2nn.load(tmp_path / "out/y").predict(table[["a", "b"]])
    assert np.std(predicted.iloc[:, 0] - table.y) < 0.04


def test_without_the_extra_one_line_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "keras", None)
    table, noise = uniform(40, "a")
    model = write_model(tmp_path, table.assign(y=noise), "predict y { trainer keras }")
    for command in (mm2nn.check, lambda model: mm2nn.build(model, tmp_path / "out")):
        with pytest.raises(mm2nn.InputError, match='extra `deep`: pip install "keras') as raised:
            command(model)
        assert len(raised.value.faults) == 1
    assert not (tmp_path / "out").exists()
