"""`using bayes`, judged by pyAgrum, pypmml, titus2 and the PMML schema."""

import json
import re
import sys
from itertools import product
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyagrum as gum
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

import judges
import mm2nn
import plants
from mm2nn.ir.bayes_net import BayesNet, BayesNode, posteriors
from mm2nn.learning.bayes.states import cells_of, node_of, states_of
from mm2nn.pipeline.fit import fit
from support import ROOT, few_trees, run, summary_of

ODD = ['a "b" <c> & d', "table", "/* 5 µm", "ü, {x}; */", "1", "(empty)", "良", "否"]


@pytest.fixture(scope="module")
def line(sample):
    folder = (home := sample("moulding")) / "out/defect"
    return SimpleNamespace(folder=folder, summary=summary_of(folder), account=(home / "stdout").read_text())


@pytest.fixture(scope="module")
@few_trees()
def odd(tmp_path_factory):
    """A number metric, with gaps, rare levels and awkward names."""
    table, noise = plants.uniform(400, ["größe"])
    random = np.random.default_rng(1)
    levels = [*ODD, *(f"tool {number}" for number in range(20))]
    table["type"] = random.choice(levels, 400, p=[0.07] * 8 + [0.022] * 20)
    table["y"] = 3 * table["größe"] + 4 * table["type"].isin(ODD[:3]) + 0.2 * noise
    table.loc[::15, "größe"] = table.loc[::17, "type"] = None
    folder = tmp_path_factory.mktemp("odd")
    return plants.built(folder, table, "predict y using bayes"), table


def net_of(built):
    return BayesNet.from_json((built.folder / "bayes.json").read_bytes())


@pytest.mark.slow
def test_the_known_causes_are_found(line):
    assert set(map(tuple, line.summary["bayes"]["edges"])) == {
        *((setting, "moisture") for setting in ("dryer_temp", "drying_time")),
        *((cause, "defect") for cause in ("moisture", "melt_temp", "pressure")),
    }
    signs = {one["outcome"]: {s["variable"] for s in one["signs"][:3]} for one in line.summary["bayes"]["outcomes"]}
    assert signs["defect = splay"] == {"moisture", "dryer_temp", "drying_time"}
    assert signs["defect = short shot"] == {"melt_temp", "pressure"}
    assert "defect = splay" in (line.folder / "report.html").read_text() and "given defect = splay" in line.account


@pytest.mark.slow
@pytest.mark.parametrize("bound", [271, 283, 304])
def test_a_bound_inside_a_band_counts_by_its_share(line, bound):
    shots = pd.read_csv(ROOT / "samples/moulding/shots.csv")
    chance = mm2nn.diagnose(line.folder, f"melt_temp > {bound}").chance
    assert chance == pytest.approx((shots["Melt (C)"] > bound).mean(), abs=0.02)


@pytest.mark.slow
def test_pyagrum_reads_the_same_network_from_bif(line, odd):
    for built in (line, odd[0]):
        net, path = net_of(built), built.folder / "model.bif"
        spelled = [json.loads(comment) for comment in re.findall("^// (.*)", path.read_text(), re.MULTILINE)]
        assert [(one["name"], tuple(one["states"])) for one in spelled] == [(n, o.states) for n, o in net.nodes.items()]
        ids = {name: place for place, name in enumerate(net.nodes)}
        theirs = gum.loadBN(str(path))
        for state, label in enumerate(net.metric.states):
            judge = gum.LazyPropagation(theirs)
            judge.setEvidence({ids[net.metric.name]: state})
            ours = mm2nn.diagnose(built.folder, f"{net.metric.name}={label}")
            assert ours.chance == pytest.approx(judge.evidenceProbability(), abs=1e-9)
            for one in ours.findings:
                assert one.given == pytest.approx(judge.posterior(ids[one.node.name]).tolist(), abs=1e-9)


@pytest.mark.slow
def test_the_pmml_network_is_valid_and_holds_the_tables(line, odd, shared):
    for built in (line, odd[0]):
        net = net_of(built)
        judges.assert_valid_pmml(built.folder / "bayes.pmml", shared)
        nodes = etree.parse(built.folder / "bayes.pmml").iter("{*}DiscreteNode")
        for (name, node), written in zip(net.nodes.items(), nodes, strict=True):
            for row in written.findall("{*}DiscreteConditionalProbability") or [written]:
                given = {
                    one.get("parent").removesuffix(".band"): one.get("value") for one in row.iter("{*}ParentValue")
                }
                cell = tuple(net.nodes[parent].states.index(given[parent]) for parent in net.parents[name])
                chances = {one.get("value"): float(one.get("probability")) for one in row.iter("{*}ValueProbability")}
                assert chances == dict(zip(node.states, net.tables[name][cell], strict=True))


@pytest.mark.slow
def test_engines_score_the_networks_probabilities(line):
    shots, net = pd.read_csv(ROOT / "samples/moulding/shots.csv").iloc[:25], net_of(line)
    columns = {"moisture": "Moisture (ppm)", "melt_temp": "Melt (C)", "pressure": "Pressure (bar)"}
    asked = ([f"{name}={row[column]}" for name, column in columns.items()] for _, row in shots.iterrows())
    expected = [mm2nn.diagnose(line.folder, *one).table.query("variable == 'defect'").given for one in asked]
    outputs = [f"probability_{level}" for level in net.metric.levels]
    for judge, file in ((judges.pypmml_scores, "model.pmml"), (judges.titus_scores, "model.pfa")):
        np.testing.assert_allclose(judge(line.folder / file, shots)[outputs], expected, atol=1e-9)


@pytest.mark.slow
def test_a_number_is_the_mean_of_its_bands_also_with_gaps_and_rare_levels(odd):
    (built, table), net = odd, net_of(odd[0])
    parents = [net.nodes[name] for name in net.parents["y"]]
    assert all(node.gaps for node in parents) and net.nodes["type"].rare
    means = table.y.groupby(states_of(net.metric, table)).mean()
    expected = net.tables["y"].reshape(-1, len(means))[cells_of(parents, table.astype({"type": "category"}))] @ means
    scored = judges.titus_scores(built.folder / "model.pfa", table)
    np.testing.assert_allclose(scored.predicted_y, expected, atol=1e-9)
    assert built.summary["validation"]["r2"] > 0.7


@pytest.mark.slow
@pytest.mark.parametrize(
    ("evidence", "message"),
    [
        (["defct=splay"], 'did you mean "defect"'),
        (["defect=splai"], 'did you mean "splay"'),
        (["defect>1"], "takes only = and !="),
        (["melt_temp"], "within quotes"),
        (["melt_temp>2,5"], "decimal point"),
        (["melt_temp=900"], "ran from 265 to 310 °C"),
        (["melt_temp>300", "melt_temp<280"], "too few training rows"),
    ],
)
def test_faulty_evidence_is_named(line, evidence, message):
    with pytest.raises(mm2nn.InputError, match=message):
        mm2nn.diagnose(line.folder, *evidence)


@pytest.mark.slow
def test_the_command_needs_no_parser(line):
    done = run("diagnose", line.folder, "defect=Short Shot", "pressure<=700 bar")
    assert done.returncode == 0 and done.stdout.splitlines()[2].startswith("melt_temp")
    assert "name one of" in run("diagnose", line.folder.parent).stderr
    code = "import sys, mm2nn; mm2nn.diagnose(sys.argv[1]); print({'textx', 'pyecore', 'sklearn'} & set(sys.modules))"
    assert run("-c", code, line.folder, program=sys.executable).stdout == "set()\n"


@pytest.mark.slow
@few_trees()
def test_edges_follow_the_flows_and_not_the_order_of_declaration(tmp_path):
    table, noise = plants.uniform(200, ["a"])
    table.assign(b=table.a + 0.1 * noise, side=table.a, c=table.a - 0.1 * noise, y=table.a).to_csv(tmp_path / "t.csv")
    (tmp_path / "m.mfg").write_text(
        'data "t.csv" process Last { parameter c metric y } process First { metric b parameter a }'
        "process Side { parameter side } flow First -> Last flow Side -> Last predict y using bayes"
    )
    edges = set(map(tuple, mm2nn.build(tmp_path / "m.mfg", tmp_path / "out")[0].summary["bayes"]["edges"]))
    assert ("a", "b") in edges
    assert edges <= {("a", "b"), *product(["a", "b", "side"], ["c", "y"]), ("c", "y")}


@pytest.mark.slow
def test_many_inputs_give_a_bounded_network():
    table, noise = plants.uniform(600, [f"x{number}" for number in range(60)])
    table = table.add(noise, axis=0)
    draft = plants.draft(table.assign(y=table.sum(axis=1)), family="bayes", keep=tuple(table))
    net = fit(draft.task, draft.rows).trained.net
    assert len(net.nodes) == 40 and net.tables["y"].size <= 32_768
    assert posteriors(net, {})[0] == pytest.approx(1)


@given(st.integers(0, 10_000))
def test_posteriors_are_those_of_the_joint_table(seed):
    random = np.random.default_rng(seed)
    nodes = {name: BayesNode(name, levels=tuple("uvw"[: random.integers(1, 4)])) for name in "abcdef"}
    parents = {name: tuple(one for one in nodes if one < name and random.random() < 0.4) for name in nodes}
    tables = {n: random.dirichlet(np.ones(len(nodes[n])), [len(nodes[p]) for p in parents[n]]) for n in nodes}
    known = {name: np.eye(len(nodes[name]))[0] for name in random.choice(list(nodes), 2).tolist()}
    axes = [*("".join(parents[name]) + name for name in nodes), *known]
    chance, found = posteriors(BayesNet(nodes, parents, tables), known)
    for name in nodes:
        joint = np.einsum(f"{','.join(axes)}->{name}", *tables.values(), *known.values())
        np.testing.assert_allclose(found[name] * chance, joint, atol=1e-12)


@given(st.lists(st.floats(-1e12, 1e12), min_size=1, max_size=40), st.integers(2, 10))
def test_no_band_is_empty(values, bands):
    table = pd.DataFrame({"x": values})
    node = node_of(table.x, bands)
    assert set(states_of(node, table)) == set(range(len(node))) and len(set(node.states)) == len(node) <= bands
    assert (len(node) > 1) == (table.x.nunique() > 1)
