"""What a release stored opens whole, and gives the answers that it gave then. make.py says what the archive holds.

Only public names are imported, so that these tests stand unchanged while the code behind them moves.
"""

import json
import os
import re
import shutil
import signal
import sqlite3
from contextlib import closing, contextmanager
from html import unescape
from io import StringIO
from itertools import islice
from pathlib import Path
from runpy import run_path
from zipfile import ZipFile

import pandas as pd
import pytest
from starlette.testclient import TestClient
from typer.testing import CliRunner

import mm2nn
from mm2nn.cli import app
from mm2nn.service import create_app

pytestmark = pytest.mark.slow
FAMILIES = ["linear", "logistic", "trees", "gaussian", "best", "mean", "defect"]
OF_ROWS = ["energy", "finish", "reused", "moisture", "shrinkage", *FAMILIES]
DETECTORS = ["limits", "pca", "forest", "forecast", "lstm"]
OF_RECORDINGS = ["cycle", "strokes", "quality", "health", "health_trees", "health_cnn", *DETECTORS]
ONE_OF_EACH_WATCHER = ["energy", "cycle", "strokes", "quality", "health"]
PROSE = ["message", "reason"]
TOKEN = {"Authorization": "Bearer secret"}


def copy(source, target):
    """A link does for the files that mm2nn only ever replaces whole."""
    is_replaced = source.endswith((".html", ".json", ".pfa", ".pmml", ".xmi")) or Path(source).parent.name == "files"
    (os.link if is_replaced else shutil.copy2)(source, target)


@pytest.fixture(autouse=True)
def plant(unpacked, tmp_path, monkeypatch):
    """Each test is the first to open its copy, so none relies on what another has migrated."""
    monkeypatch.chdir(shutil.copytree(unpacked, tmp_path / "plant", copy_function=copy))
    monkeypatch.setenv("MM2NN_KB", "kb")
    yield
    monkeypatch.undo()
    shutil.rmtree(tmp_path / "plant")


def answer(name):
    path = Path("answers", name)
    return pd.read_csv(path) if path.suffix == ".csv" else json.loads(path.read_bytes())


def assert_alike(found, expected):
    """A later release may add columns, and reword its messages."""
    expected = expected.drop(columns=PROSE, errors="ignore")
    assert len(expected)
    pd.testing.assert_frame_equal(found[expected.columns], expected, check_dtype=False, rtol=1e-6)


def scored(folder, result):
    done = CliRunner().invoke(app, ["score", str(folder), answer("data.json")[result]], catch_exceptions=False)
    assert done.exit_code in (0, 3), done.output
    return pd.read_csv(StringIO(done.stdout))


def assert_scores_alike(folder, result):
    assert_alike(scored(folder, result), answer(f"scores/{result}.csv"))


def serving(folder):
    return TestClient(create_app(folder, token="secret"), "http://localhost")


@contextmanager
def within(seconds):
    """A monitor that misses a finding would wait for it for ever."""
    before = signal.signal(signal.SIGALRM, lambda *_: pytest.fail("the findings did not come"))
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, before)


@pytest.mark.parametrize("result", OF_ROWS + OF_RECORDINGS)
def test_a_result_scores_alike(result):
    assert_scores_alike(f"out/{result}", result)


@pytest.mark.parametrize("result", ["energy", "finish", "shrinkage"])
def test_its_pfa_and_a_new_export_score_alike(result):
    expected = answer(f"scores/{result}.csv")
    assert_scores_alike(f"out/{result}/model.pfa", result)
    predicted = next(name for name in expected if name.startswith("predicted_"))
    rows = pd.read_csv(answer("data.json")[result], nrows=3)
    exported = run_path(str(mm2nn.export(f"out/{result}", "python")))["predict"]
    assert_alike(pd.DataFrame(map(exported, rows.to_dict("records"))), expected[[predicted]][:3])


def test_the_service_shows_every_result():
    with serving("out") as client:
        assert 'mm2nn_loads_total{outcome="failed"} 0.0' in client.get("/metrics").text
        front = client.get("/").text
        for result in [*OF_ROWS, *OF_RECORDINGS, "frugal"]:
            home = f"/models/{result}/" if result in OF_ROWS else f"/results/{result}/"
            assert f"/{result}/" in front
            stored, report = Path("out", result, "report.html").read_text("utf-8"), client.get(f"{home}report.html")
            assert re.findall("<h[12].*", report.text) == re.findall("<h[12].*", stored)  # less its training rows
            assert result == "frugal" or client.get(home).status_code == 200
        for result, home in (("energy", "models"), ("quality", "results")):
            reply = client.post(f"/{home}/{result}/scores", content=Path(answer("data.json")[result]).read_bytes())
            assert_alike(pd.read_csv(StringIO(reply.text)), answer(f"scores/{result}.csv"))
        assert 'id="profiler"' in client.get("/models/energy/").text


@pytest.mark.parametrize(("result", "measured"), [("energy", 9000), ("finish", "fine")])
def test_feedback_gives_the_same_advice_and_takes_more(result, measured):
    expected = answer(f"advice/{result}.json")
    del expected["reasons"], expected["drifting"]
    with serving(f"out/{result}") as client:

        def tell(id):
            reply = client.patch(
                f"/feedback/{result}", json={"rows": [{"id": id, "measured": measured}]}, headers=TOKEN
            )
            return reply.json()["unlearned"] - expected["unlearned"]

        found = client.get(f"/feedback/{result}").json()
        assert {key: found[key] for key in expected} == pytest.approx(expected)
        assert tell("cut-6010") == 0  # it was measured before, and is amended
        assert tell("cut-6000") == 1  # it was only predicted


@pytest.mark.parametrize(
    ("result", "data", "version", "rows"),
    [
        ("energy", None, 4, 30),
        ("finish", None, 2, 30),
        ("energy", "third/cuts.csv", 4, 38),
        ("reused", "third/cuts.csv", 2, 38),
        ("health", "runs/M3/{health}/*.csv", 3, 30),
    ],
)
def test_a_network_learns_on_and_rolls_back(result, data, version, rows):
    learned = mm2nn.learn(f"out/{result}", data, margin=1)
    assert (learned.version, learned.summary["rows"]) == (version, rows)
    assert len(learned.summary["learning"]["table"]) == version  # each earlier version's memory was read
    assert learned.summary["grade"] != "poor"
    mm2nn.rollback(f"out/{result}", version - 1)
    assert_scores_alike(f"out/{result}", result)


@pytest.mark.parametrize(("result", "version"), [("energy", 1), ("energy", 2), ("health", 1)])
def test_a_kept_version_comes_back(result, version):
    mm2nn.rollback(f"out/{result}", version)
    assert_alike(scored(f"out/{result}", result), answer(f"versions/{result}/{version}.csv"))


def test_a_bayesian_network_diagnoses_alike():
    table = mm2nn.diagnose("out/defect", "defect=splay", "melt>270").table
    assert_alike(pd.read_csv(StringIO(table.to_csv(index=False))), answer("diagnosis.csv"))


@pytest.mark.parametrize("result", [*ONE_OF_EACH_WATCHER, "health_cnn", "defect"])
def test_the_model_in_a_packages_shell_scores_alike(result):
    package = mm2nn.package(f"out/{result}").folder
    with ZipFile(package / "shell.aasx") as shell:
        deployment = contents(json.loads(shell.read("aasx/data.json"))["submodels"])["AIDeployment"]
        model = Path(shell.extract(deployment["Storage"]["DeployedModel"].lstrip("/"), "shell"))
    if model.suffix == ".zip":
        shutil.unpack_archive(model, model := Path("unpacked"))
        assert all(path.read_bytes() == (model / path.name).read_bytes() for path in package.glob("models/*/*"))
        assert (model / "model.onnx").exists() == (result == "health_cnn")
    assert_scores_alike(model, result)
    assert set() < set(deployment["Output"].values()) <= set(scored(model, result))


def test_the_shell_of_a_learned_version_counts_all_lots_and_names_its_parent():
    version = mm2nn.package("out/energy").folder
    with ZipFile(version / "shell.aasx") as archive:
        found = json.loads(archive.read("aasx/data.json"))
    (shell,), entry = found["assetAdministrationShells"], mm2nn.KnowledgeBase().add("out/energy")
    summaries = (json.loads(path.read_bytes()) for path in Path("out/energy").rglob("summary.json"))
    lots = {one.get("version", 1): one["rows"] for one in summaries}.values()
    assert shell["idShort"] == f"energy_{entry.id}"
    assert shell["derivedFrom"]["keys"][0]["value"] == shell["id"].replace(entry.id, entry.parent)
    assert contents(found["submodels"])["AIDataset"]["SizeInformation"]["CompleteSize"] == str(sum(lots))


def contents(elements):
    """A shell's submodels or elements, as nested dictionaries."""
    parts = {one["idShort"]: one.get("submodelElements") or one.get("value") for one in elements}
    return {
        name: contents(one) if isinstance(one, list) and "idShort" in one[0] else one for name, one in parts.items()
    }


@pytest.mark.parametrize("result", ONE_OF_EACH_WATCHER)
def test_a_monitor_goes_on_from_its_journal(result):
    log, expected = Path(f"logs/{result}.csv").absolute(), answer(f"findings/{result}.json")
    with closing(sqlite3.connect(f"out/{result}.monitor/journal.sqlite")) as journal, journal:
        for table in ("sources", "printed", "findings"):
            journal.execute(f"UPDATE {table} SET source = ?", [str(log)])  # as if it had been written here
    if result == "health":
        mm2nn.export("out/health", "python")  # which must not cost the monitor its half-filled window
    with within(60), closing(mm2nn.monitor(f"out/{result}", log, follow=True)) as findings:
        found = list(islice(findings, len(expected["after"])))
    # Release 0.1 gave a step that was too slow leeway towards too quick as well
    tightened = {"allow step == 3 for 0.9 .. 2.64 s": "allow step == 3 for 1 .. 2.64 s"}
    assert_alike(pd.DataFrame(found), pd.DataFrame(expected["after"]).replace({"remedy": tightened}))


def test_the_dashboard_shows_the_stored_findings_and_their_marks():
    (finding,) = answer("findings/cycle.json")["before"]
    with serving("out/cycle") as client:
        shown = unescape(client.get("/live/cycle/present").text)
    assert finding["message"] in shown and "no. 1 · acknowledged" in shown


@pytest.mark.parametrize("imported", [False, True])
def test_the_knowledge_base_lists_ranks_and_restores(imported):
    base, (entries, ranked) = mm2nn.KnowledgeBase("other" if imported else "kb"), answer("kb.json")
    if imported:
        base.import_from("kb.ttl")
    assert [[one.id, one.name, one.parent, one.context.machine, one.scores] for one in base.entries()] == entries
    suggested = base.suggest("other_mill.mfg")["reused"].ranked
    assert {one.entry.id: one.score for one in suggested} == pytest.approx(dict(ranked), rel=0.05)
    assert base.add("out/energy").id in dict(ranked) and len(base.entries()) == len(entries)
    base.restore("limits", "restored")
    assert_scores_alike("restored", "limits")


def test_a_stored_network_is_reused(monkeypatch):
    monkeypatch.setattr("mm2nn.pipeline.designs.MOST_FOLDS", 4)
    (built,) = mm2nn.reuse("other_mill.mfg", "out")
    assert (built.summary["reuse"]["route"], built.summary["reuse"]["kept"]) == ("transfer", "reused")


@pytest.mark.parametrize("suffix", [".mfg", ".xmi"])
def test_model_files_give_the_same_results(suffix):
    folders = {folder for path in Path().glob(f"*{suffix}") for folder in mm2nn.check(path)}
    assert folders == {*OF_ROWS, *OF_RECORDINGS, "frugal", "energy_surface", "roughness_surface"}
    mm2nn.build(f"drying{suffix}", "out")
    found, expected = (
        table.predicted_moisture for table in (scored("out/moisture", "moisture"), answer("scores/moisture.csv"))
    )
    assert found.tolist() == pytest.approx(expected.tolist(), rel=0.02)


def test_a_network_model_is_trained_as_it_stands():
    (built,) = mm2nn.build("out/energy/versions/1/network.xmi", "edited", "out/energy/versions/1/data.csv")
    assert built.summary["hidden"] == [4] and built.summary["validation"]["r2"] > 0.9


def test_a_rebuild_removes_the_stored_export_and_keeps_none_of_ours_as_edited():
    Path("linear.mfg").write_text(
        Path("mill.mfg").read_text("utf-8").split("predict")[0] + "predict roughness using linear as linear", "utf-8"
    )
    (built,) = mm2nn.build("linear.mfg", "out")
    assert {path.name for path in built.folder.iterdir()} == {*built.summary["files"], "summary.json"}


def test_each_family_and_line_is_explained():
    for result in OF_ROWS:
        model = mm2nn.load(Path("out", result))
        table, metric = pd.concat(model.score(answer("data.json")[result], explain=True)), model.predictor.metric
        table = table.dropna(subset=metric.predicted)
        explained = [
            row[f"probability_{row[metric.predicted]}" if metric.levels else metric.predicted]
            for _, row in table.iterrows()
        ]
        assert table.filter(regex="^(base|effect)_").sum(axis=1).tolist() == pytest.approx(explained)
        assert ("effect_length" in table, "effect_dryer" in table) == (
            result in ("energy", "reused"),
            result in ("moisture", "shrinkage", "defect"),
        )


@pytest.mark.parametrize(("result", "name"), [("shrinkage", "melt"), ("finish", "feed")])
def test_periods_are_compared(result, name):
    middle = json.loads(Path("out", result, "summary.json").read_bytes())["training_inputs"][name]["deciles"][4]
    data = "first/cuts.csv" if result == "finish" else "line.csv"
    found = mm2nn.compare(Path("out", result), f"{name} < {middle}", f"{name} >= {middle}", data=data)
    assert found.cause == name
    assert found.unexplained_interval[0] < 0 < found.unexplained_interval[1]
    assert name in found.verdict


def test_a_metric_that_was_joined_is_asked_for():
    with pytest.raises(mm2nn.InputError, match=r'"Ra".*build it again'):
        mm2nn.compare("out/trees", "first/cuts.csv", "first/cuts.csv")
