"""network.xmi is a model in its own right: it is checked, and trains as edited."""

import numpy as np
import pytest
from lxml import etree

import mm2nn
from mm2nn import metamodels
from mm2nn.learning.network.constraints import network_faults
from mm2nn.transforms.emit_network import network_model
from plants import built, uniform

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def voted(tmp_path_factory):
    table, noise = uniform(150, "abcd")
    table["y"] = table.a + table.b - table.c + np.tanh(2 * table.d) + 0.05 * noise
    return built(tmp_path_factory.mktemp("voted"), table, "predict y { hidden vote }"), table


@pytest.fixture
def model(voted):
    return metamodels.load(voted[0].folder / "network.xmi", "network")


def neuron(model, name):
    return next(one for one in model.members[0].neurons if one.name == f"m1.{name}")


def edge(model, source, target):
    ends = neuron(model, source), neuron(model, target)
    return next(one for one in model.members[0].edges if (one.source, one.target) == ends)


def test_four_inputs_give_nine_neurons_and_thirteen_edges(voted, model):
    (network,) = model.members
    assert voted[0].summary["hidden"] == [2]
    assert (len(network.neurons), len(network.edges)) == (9, 13)
    assert network_faults(model) == []


def test_the_weights_in_the_model_are_those_of_the_export(voted, model):
    result, table = voted
    values = {one.variable.name: (table[one.variable.name] - one.centre) / one.scale for one in model.inputs}

    def output(of):
        if of.eClass.name in ("InputNeuron", "BiasNeuron"):
            return values[of.variable.name] if of.eClass.name == "InputNeuron" else 1
        total = sum(one.weight * output(one.source) for one in model.members[0].edges if one.target is of)
        return np.tanh(total) if of.activation == "tanh" else total

    by_hand = output(neuron(model, "out1")) * model.output.scale + model.output.centre
    np.testing.assert_allclose(mm2nn.load(result.folder).predict(table).predicted_y, by_hand, atol=1e-9)


def test_an_edited_model_trains_as_edited(voted, model, tmp_path):
    for hidden in ("h1.1", "h1.2"):
        model.members[0].edges.remove(edge(model, "in1", hidden))
        neuron(model, hidden).activation = "logistic"
    metamodels.save(model, tmp_path / "edited.xmi")
    (again,) = mm2nn.build(tmp_path / "edited.xmi", tmp_path, voted[0].folder / "data.csv")
    assert again.summary["inputs"] == ["b", "c", "d"]
    assert 0.5 < again.summary["validation"]["r2"] < 0.9
    assert 'activationFunction="logistic"' in (again.folder / "model.pmml").read_text()
    assert len(metamodels.load(again.folder / "network.xmi", "network").members[0].edges) == 11


@pytest.mark.parametrize(
    ("check", "edit"),
    [
        ("unique-names", lambda m: setattr(neuron(m, "h1.1"), "name", "m1.h1.2")),
        ("edge-direction", lambda m: setattr(edge(m, "in1", "h1.1"), "target", neuron(m, "in2"))),
        ("unique-edge", lambda m: setattr(edge(m, "in1", "h1.1"), "target", neuron(m, "h1.2"))),
        ("layered", lambda m: setattr(edge(m, "in1", "h1.1"), "target", neuron(m, "out1"))),
        ("connected", lambda m: m.members[0].edges.remove(edge(m, "h1.1", "out1"))),
        ("one-activation-per-layer", lambda m: setattr(neuron(m, "h1.1"), "activation", "rectifier")),
        ("output-fits-metric", lambda m: setattr(neuron(m, "out1"), "activation", "tanh")),
        ("not-the-metric", lambda m: setattr(neuron(m, "in1"), "variable", m.output.variable)),
        ("role-fits-variable", lambda m: setattr(neuron(m, "in1"), "role", "level")),
        ("unknown-literal", lambda m: setattr(neuron(m, "h1.1"), "activation", "relu")),
        ("multiplicity", lambda m: m.members.clear()),
    ],
)
def test_constraints(model, check, edit):
    edit(model)
    assert check in {fault.check for fault in network_faults(model)}


def design(folder):
    """All of a network model but what training sets."""
    model = metamodels.load(folder / "network.xmi", "network")
    edges = [(one.source.name, one.target.name) for member in model.members for one in member.edges]
    return edges, [member.penalty for member in model.members], model.output.logarithmic


def weights(folder):
    return [one.weight for one in metamodels.load(folder / "network.xmi", "network").members[0].edges]


def test_the_rules_end_in_the_model_that_is_then_trained(voted, tmp_path):
    trained = voted[0].folder
    (untrained,) = mm2nn.build(next(trained.parent.parent.glob("*.mfg")), tmp_path, untrained=True)
    assert {path.name for path in untrained.folder.glob("[!.]*")} == {"network.xmi", "data.csv"}
    assert weights(untrained.folder) == [None] * 13
    assert design(untrained.folder) == design(trained)
    assert (untrained.folder / "data.csv").read_bytes() == (trained / "data.csv").read_bytes()

    (result,) = mm2nn.build(untrained.folder / "network.xmi", tmp_path, untrained.folder / "data.csv")
    assert result.folder == untrained.folder
    assert {path.name for path in result.folder.iterdir()} == {"summary.json", *result.summary["files"]}
    np.testing.assert_allclose(weights(result.folder), weights(trained), atol=1e-6)


def test_a_stated_penalty_is_used(voted, model, tmp_path):
    model.members[0].penalty = 1e4
    metamodels.save(model, tmp_path / "network.xmi")
    (result,) = mm2nn.build(tmp_path / "network.xmi", tmp_path / "out", voted[0].folder / "data.csv")
    assert design(result.folder)[1] == [1e4] and result.summary["validation"]["r2"] < 0.5


def test_an_untrained_model_never_takes_the_place_of_a_result(voted):
    trained = voted[0].folder
    with pytest.raises(mm2nn.InputError):
        mm2nn.build(next(trained.parent.parent.glob("*.mfg")), trained.parent, untrained=True)
    assert None not in weights(trained)


def test_the_last_fit_trains_what_the_model_says_and_not_what_the_trials_chose(voted, tmp_path, monkeypatch):
    def without_an_edge(*arguments):
        model = network_model(*arguments)
        model.members[0].edges.remove(edge(model, "in1", "h1.1"))
        return model

    monkeypatch.setattr("mm2nn.transforms.emit_network.network_model", without_an_edge)
    (result,) = mm2nn.build(next(voted[0].folder.parent.parent.glob("*.mfg")), tmp_path)
    assert len(weights(result.folder)) == 12
    exported = etree.parse(result.folder / "model.pmml").iter("{*}Con")
    assert sum(float(one.get("weight")) != 0 for one in exported) == 12 - 3  # the biases are no connections
