import json
import shutil
import socket
import subprocess
import time

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyoxigraph import Store
from rdflib import OWL, RDF, RDFS, Graph
from typer.testing import CliRunner

import mm2nn
from mm2nn.cli import app
from mm2nn.common.errors import InputError
from mm2nn.knowledge.base import KnowledgeBase
from mm2nn.knowledge.capabilities import close_capabilities
from mm2nn.knowledge.context import context_of
from mm2nn.knowledge.exchange import validate_shapes
from mm2nn.knowledge.vocabulary import ONTOLOGY, concept_iri, model_iri
from mm2nn.language import read_model
from support import ROOT, examples, full_disk, run, summary_of, warm_python

MODEL = """data "first.csv"
machine M1: mill {
    capability spinning, moving, drill_bit, retracting
    sensor Scale: encoder measures depth
    operation Op2 { setting speed = 250 [Hz] setting note = "=1 > {""a""}" }
}
process Cut { parameter depth [mm] metric force [N] }
predict force { hidden 2 }
"""
pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("blank_charts")]
WRITER = """
import sys
from mm2nn.knowledge.base import KnowledgeBase

for folder in sys.argv[1:]:
    print(KnowledgeBase().add(folder).id, flush=True)
"""


@pytest.fixture(autouse=True)
def base(tmp_path, monkeypatch):
    monkeypatch.setenv("MM2NN_KB", str(tmp_path / "kb"))
    return KnowledgeBase()


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    home, random = tmp_path_factory.mktemp("plant"), np.random.default_rng(0)
    for name in ("first", "second"):
        depth = random.uniform(1, 3, 60)
        table = pd.DataFrame({"depth": depth, "force": 40 * depth + random.normal(size=60)})
        table.to_csv(home / f"{name}.csv", index=False)
    (home / "model.mfg").write_text(MODEL)
    return mm2nn.build(home / "model.mfg", home)[0].folder


def on_machines(built, home, names):
    for name in names:
        shutil.copytree(built, home / name)
        summary = summary_of(built)
        summary["context"]["machine"]["name"] = name
        (home / name / "summary.json").write_text(json.dumps(summary))
    return [home / name for name in names]


def test_a_result_is_stored_once_with_its_context_and_comes_back(base, built, tmp_path):
    assert (base.find(built), base.entries(), base.path.exists()) == (None, [], False)
    entry = base.add(built)
    assert base.add(built) == base.find(built) == base.entry(entry.id[:4]) == base.entry("force") == entry
    assert base.entries() == [entry]
    assert entry.pipeline == "predict force { hidden 2 }"
    assert entry.scores["r2"] == summary_of(built)["validation"]["r2"]
    assert {"capability:step_drilling", "sensor:encoder", "setting:speed=250 Hz"} <= entry.context.features
    checked = read_model(built.parent / "model.mfg")
    assert context_of(checked, checked.analyses[0]).features == entry.context.features
    base.restore(entry.id, tmp_path / "back")
    assert summary_of(tmp_path / "back") == summary_of(built)
    assert base.describe(model_iri(entry.id))[concept_iri("analysis")] == ["predict"]


def test_a_learned_version_brings_its_lineage(base, built, tmp_path):
    shutil.copytree(built, tmp_path / "force")
    learned = mm2nn.learn(tmp_path / "force", built.parent / "second.csv", "replay")
    entry = base.add(learned.folder)
    assert (entry.parent, entry.context.machine) == (base.find(built).id, "M1")


def test_removing_leaves_the_base_as_if_the_model_had_never_been_added(base, built, tmp_path):
    def held():
        return base.database.read(set), {path.name for path in (base.path / "files").iterdir()}

    first = base.add(built)
    before = held()
    heir = base.add(
        mm2nn.learn(shutil.copytree(built, tmp_path / "force"), built.parent / "second.csv", "replay").folder
    )
    with pytest.raises(InputError, match=f"{heir.id} was learned from {first.id}"):
        base.remove(first.id)
    assert base.remove(heir.id) == [heir]
    assert {quad for quad in held()[0] ^ before[0] if "urn:mm2nn:model:" in str(quad)} == set()
    assert held()[1] == before[1]
    assert base.database.read(validate_shapes) == []
    base.restore(first.id, tmp_path / "back")


@pytest.mark.parametrize("room", [100, 20_000, 200_000])
def test_a_full_disk_leaves_the_base_whole(base, built, tmp_path, room):
    first, (other,) = base.add(built), on_machines(built, tmp_path, ["M2"])
    for change in (lambda: base.add(other), lambda: base.remove(first.id)):
        before = base.entries()
        try:
            with full_disk(room):
                change()
        except InputError as error:
            assert str(error) == f"can't use the knowledge base {base.path}: File too large"
            assert base.entries() == before
        else:
            assert room > 100
    assert base.export_to(tmp_path / "all.ttl").lacking == 0
    assert base.add(other) in base.entries()


def test_changed_and_damaged_files_are_noticed(base, built, tmp_path):
    (edited,) = on_machines(built, tmp_path, ["M2"])
    (edited / "model.pmml").write_text("other")
    with pytest.raises(InputError, match="was changed"):
        base.add(edited)
    assert base.entries() == []
    entry = base.add(built)
    (base.path / "files" / base.files(entry.id)["model.pmml"]).write_text("rot")
    with pytest.raises(InputError, match="damaged"):
        base.restore(entry.id, tmp_path / "back")
    base.restore(base.add(built).id, tmp_path / "back")


def test_another_format_is_refused(base, built):
    base.add(built)
    (base.path / "format").write_text("2\n")
    for use in (base.entries, lambda: base.add(built)):
        with pytest.raises(InputError, match="has format 2"):
            use()


def test_the_graph_fits_the_shapes_and_uses_only_declared_terms(base, built, tmp_path):
    base.add(built)
    assert base.database.read(validate_shapes) == []
    base.export_to(tmp_path / "all.ttl")
    graph, ontology = Graph().parse(tmp_path / "all.ttl"), Graph().parse(ROOT / "metamodels/ontology.ttl")
    used = {one for triple in graph for one in triple if str(one).startswith(ONTOLOGY)}
    assert used == set(ontology.subjects()) & used
    assert len({ontology.value(one, RDFS.isDefinedBy) for one in ontology.subjects(RDF.type, OWL.Class)}) == 8


def test_export_and_import_carry_everything(base, built, tmp_path):
    entry, other = base.add(built), KnowledgeBase(tmp_path / "other")
    assert base.export_to(tmp_path / "all.ttl").lacking == 0
    assert [other.import_from(tmp_path / "all.ttl")[:2] for _ in range(2)] == [(1, 0), (0, 0)]
    assert other.entries() == [entry]
    assert other.database.read(set) == base.database.read(set)
    other.restore(entry.id, tmp_path / "back")
    assert (tmp_path / "back/model.pmml").read_bytes() == (built / "model.pmml").read_bytes()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("mm:formatVersion 1", "mm:formatVersion 2", "has format 2"),
        ("mm:formatVersion 1", "mm:formatVersion", "no valid Turtle"),
        ('rdfs:label "model.pmml"', 'rdfs:label "../model.pmml"', "does not fit"),
        ("sosa:isHostedBy machine:M1", "sosa:isHostedBy machine:M9", "does not fit"),
        (r"\"pipeline\":", r"\"other\":", "is damaged"),
    ],
)
def test_a_faulty_import_adds_nothing(base, built, tmp_path, old, new, words):
    base.add(built)
    base.export_to(path := tmp_path / "all.ttl")
    path.write_text(path.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    with pytest.raises(InputError, match=words):
        KnowledgeBase(tmp_path / "other").import_from(path)
    assert not (tmp_path / "other").exists()


def test_a_later_rule_applies_to_earlier_machines(base, built, tmp_path):
    base.add(built)
    (later,) = on_machines(built, tmp_path, ["M2"])
    summary = summary_of(later)
    summary["context"]["combinations"] = [["pecking", ["drilling", "retracting"]], ["lasing", ["laser", "moving"]]]
    (later / "summary.json").write_text(json.dumps(summary))
    base.add(later)
    asked = "SELECT ?name { ?machine mm:hasCapability capability:%s ; rdfs:label ?name } ORDER BY ?name"
    assert base.query(asked % "pecking") == [{"name": "M1"}, {"name": "M2"}]
    assert base.query(asked % "lasing") == []


LETTER = st.sampled_from("abcdef")


@settings(max_examples=examples(25))
@given(st.sets(LETTER), st.lists(st.tuples(LETTER, st.sets(LETTER, min_size=1).map(sorted)), max_size=6))
def test_inference_is_the_closure_of_the_rules(held, rules):
    closure = set(held)
    for _ in rules:
        closure |= {whole for whole, parts in rules if closure.issuperset(parts)}
    assert close_capabilities(sorted(held), rules) == closure


@pytest.mark.parametrize("word", ["SERVICE ", "service silent ", "sErViCe", "SERVICE#>\n", r"\u0053ERVICE "])
def test_a_query_makes_no_call(base, word):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        with pytest.raises(InputError, match="SERVICE is refused"):
            base.query(f"ASK {{ FILTER(1<2){word}<http://127.0.0.1:{server.getsockname()[1]}/> {{ ?a ?b ?c }} }}")
        with pytest.raises(BlockingIOError):
            server.accept()


def test_queries_only_read(base):
    assert base.query('SELECT ?service { BIND("in service" AS ?service) } # service') == [{"service": "in service"}]
    assert base.query("ASK { mm:Sensor rdfs:subClassOf sosa:Sensor }") == [{"answer": "true"}]
    assert base.query("DESCRIBE mm:Model")[0]["subject"] == concept_iri("Model")
    for text, words in [("DELETE WHERE { ?a ?b ?c }", "only reads"), ("SELEC", "no valid"), ("(" * 999, "at most")]:
        with pytest.raises(InputError, match=words):
            base.query(text)


def test_an_endless_query_is_stopped_and_frees_the_base(base, built):
    entry = base.add(built)
    with pytest.raises(InputError, match=r"stopped after 0\.2 s"):
        base.query("SELECT (COUNT(*) AS ?n) { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i . ?j ?k ?l }", seconds=0.2)
    assert base.entries() == [entry]


def writer(folders):
    return subprocess.Popen([*warm_python(), "-c", WRITER, *map(str, folders)], stdout=subprocess.PIPE, text=True)


def test_writers_at_once_and_killed_writers_lose_nothing(base, built, tmp_path):
    shares = [on_machines(built, tmp_path, [f"M{who}_{k}" for k in range(12 if who else 4)]) for who in range(4)]
    survivor, *victims = map(writer, shares)
    told = []
    for turn, victim in enumerate(victims):
        told.append(victim.stdout.readline().strip())
        time.sleep(0.03 * turn)
        victim.kill()
        told += victim.communicate()[0].split()
    finished = survivor.communicate()[0].split()
    assert (survivor.returncode, len(finished)) == (0, 4)
    assert {*told, *finished} <= {entry.id for entry in base.entries()}
    assert base.database.read(validate_shapes) == []
    assert base.export_to(tmp_path / "all.ttl").lacking == 0
    assert base.add(built) in base.entries()


def test_a_base_whose_making_was_cut_short_is_made_anew(base, built):
    base.path.mkdir()
    Store(str(base.path / ".graph.writing"))
    (base.path / ".graph.writing/CURRENT").write_text("")
    assert [base.add(built)] == base.entries()


def test_the_commands(built):
    assert "is stored as" in run("kb", "add", built).stdout
    assert "predict   M1" in run("kb", "list").stdout
    assert "depth [mm]" in run("kb", "show", "force").stdout
    asked = 'SELECT ?hertz { [] mm:hasSetting [ rdfs:label "speed" ; mm:value ?hertz ] }'
    assert run("kb", "query", asked).stdout == "hertz\n250\n"
    assert run("kb", "query", 'SELECT ("=1+1" AS ?text) {}').stdout == "text\n =1+1\n"
    failed = run("kb", "show", "torque")
    assert (failed.returncode, 'no model "torque"' in failed.stderr) == (1, True)
    assert "Removed force" in run("kb", "remove", "force").stdout


def test_a_stored_pipeline_makes_its_model_again_without_its_files_and_runs_on_new_data(base, built, tmp_path):
    (tmp_path / "own.mfg").write_text(
        text := MODEL.replace("{ hidden 2 }", "{ hidden 2 }  predict force using linear as line")
    )
    shutil.copy(built.parent / "first.csv", tmp_path)
    first = mm2nn.build(tmp_path / "own.mfg", tmp_path / "first", seed=3)[0]
    entry = base.add(first.folder)
    for name in ("own.mfg", "first.csv"):
        (tmp_path / name).unlink()
    assert base.query("SELECT ?file { [] mm:implementedBy/rdfs:label ?file }") == [{"file": "training.zip"}]
    assert CliRunner().invoke(app, ["kb", "pipeline", "force"]).stdout == text

    assert CliRunner().invoke(app, ["kb", "run", "force", "-o", str(tmp_path / "same")]).exit_code == 0
    assert [path.name for path in (tmp_path / "same").glob("[!.]*")] == ["force"]
    again = summary_of(tmp_path / "same/force")
    assert again["files"]["model.pmml"] == first.summary["files"]["model.pmml"]
    assert again["context"] == first.summary["context"]

    table = pd.read_csv(built.parent / "second.csv").head(40)
    other = base.run(entry.id, tmp_path / "other", table.assign(force=3 * table.force))
    assert other.summary["rows"] == 40
    assert mm2nn.load(other.folder).predict(table).predicted_force.to_numpy() == pytest.approx(120 * table.depth, abs=8)
    assert base.pipeline(base.add(other.folder).id) == text


def test_a_result_with_no_data_and_no_machine_is_stored(base, tmp_path):
    (tmp_path / "plan.mfg").write_text("process P { parameter x in 0 .. 1 metric y } optimize plan { minimize y }")
    entry = base.add(mm2nn.optimize(tmp_path / "plan.mfg", tmp_path, design=True)[0].folder)
    assert (entry.context.analysis, entry.context.machine, entry.scores) == ("optimize", None, {})
    with pytest.raises(InputError, match="keeps no pipeline"):
        base.run(entry.id, tmp_path / "again")
    assert base.database.read(validate_shapes) == []
