"""Nothing that is served, logged or packaged holds a training row. Every reading here has digits that no other has."""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
from base64 import b64decode
from importlib.util import find_spec
from io import BytesIO
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from starlette.testclient import TestClient

import mm2nn
from mm2nn.analyses.classify.runtime.model import WindowClassifier
from mm2nn.analyses.classify.train.novelty import microaggregate
from mm2nn.service import create_app
from mm2nn.signals.spectra import features
from plants import uniform
from support import ROOT

pytestmark = pytest.mark.slow
NOTE = b"a note of the user's own"
MODELS = (
    """data "rows.csv" process P { parameter a  parameter b  parameter c  parameter d  metric y }
    predict y { hidden 2  keep a, b, c, d }""",
    """data "log.csv" { time "t" } process P { state step  signal power } automaton steps""",
    """data "strokes.csv" { rate 20 Hz } process P { signal x } cycles strokes of x { samples 20 }""",
    """data "lots.csv" { batch "lot" } process P { signal heat  parameter assay  metric purity }
    batches lots { using linear }""",
    """data "runs.csv" { rate 100 Hz  batch "run" } process P { signal x  metric health: category }
    classify health from x { window 32 }""",
    """data "log.csv" { time "t" } process P { signal power } anomalies watch""",
)


def rows(count, seed):
    table, noise = uniform(count, "abcd", seed)
    return table.assign(y=table.sum(axis=1) + noise / 20)


def runs(seed):
    run, noise = np.repeat(np.arange(8), 96), np.random.default_rng(seed).normal(0, 0.1, 8 * 96)
    x = np.sin(np.arange(len(run)) * (1 + run % 2)) + noise
    return pd.DataFrame({"run": run, "x": x, "health": np.where(run % 2, "bad", "good")})


def lots(count=24):
    random, lot = np.random.default_rng(0), np.repeat(np.arange(count), 20)
    assay, level = random.normal(size=(2, count))[:, lot]
    heat = 50 + level + random.normal(size=len(lot))
    return pd.DataFrame({"lot": lot, "heat": heat, "assay": assay, "purity": 90 + 2 * assay + 3 * level})


def build(folder, model, **tables):
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    (folder / "m.mfg").write_text(model)
    return mm2nn.build(folder / "m.mfg", folder / "out")[0]


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    """The folder of results, and tables of what they learned from: as it was read, and as the learners saw it."""
    folder, noise = tmp_path_factory.mktemp("plant"), np.random.default_rng(0).normal(size=1200)
    step = np.tile(np.repeat([1, 2, 3], 10), 40)
    tables = {
        "rows": rows(60, 0),
        "more_rows": rows(40, 1),
        "log": pd.DataFrame({"t": np.arange(1200) / 10, "step": step, "power": 100 * step + noise}),
        "strokes": pd.DataFrame({"x": np.sin(np.arange(1200) * np.pi / 10) + noise / 50}),
        "lots": lots(),
        "runs": runs(0),
        "more_runs": runs(1),
    }
    for model in MODELS:
        (build(folder, model, **tables).folder / "notes.txt").write_bytes(NOTE)
    out = folder / "out"
    mm2nn.learn(out / "y", folder / "more_rows.csv", "replay", margin=9)
    mm2nn.learn(out / "health", folder / "more_runs.csv", margin=9)
    samples = pd.concat([tables["runs"].x, tables["more_runs"].x]).to_numpy()
    return out, {
        "rows": pd.concat([tables["rows"], tables["more_rows"]])[list("abcd")].to_numpy(),
        "samples": np.concatenate([tables["log"].power, tables["strokes"].x, tables["lots"].heat, samples]).reshape(
            -1, 8
        ),
        "windows": features(samples.reshape(-1, 32, 1)),
        "shapes": pd.read_csv(out / "strokes/shapes.csv").drop(columns="cluster").to_numpy(),
        "batches": pd.read_csv(out / "lots/features.csv").filter(regex="heat|assay").to_numpy(),
    }


def numbers_in(content):
    """Those that stand as text, and those in stored arrays."""
    arrays = (np.load(BytesIO(b64decode(text))).ravel() for text in re.findall(rb'"array": ?"([^"]+)"', content))
    written = np.array(re.findall(rb"-?\d+\.\d+(?:[eE][-+]?\d+)?", content), float)
    return np.sort(np.concatenate([written, [-np.inf, np.inf], *(one for one in arrays if one.dtype.kind == "f")]))


def rows_in(content, table):
    """How many rows have nine in ten of their values there. A range or a decile shows a value, but not a row."""
    numbers, table = numbers_in(content), table[:, np.ptp(table, axis=0) > 0]
    margin = 1e-6 * np.abs(table)
    is_there = numbers.searchsorted(table - margin) < numbers.searchsorted(table + margin, "right")
    return int((is_there.mean(axis=1) >= 0.9).sum())


def leaks(files, tables):
    assert any(str(name).endswith("report.html") for name in files)
    found = {(name, what): rows_in(content, table) for name, content in files.items() for what, table in tables.items()}
    for name, content in files.items():
        found[name, "the user's own file"] = NOTE in content
        found[name, "a profiler's rows"] = b'"support":' in content
        found[name, "a chart of rows"] = str(name).endswith(".html") and b'<figure class="rows"' in content
    return {place: count for place, count in found.items() if count}


def files_under(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def served_from(folder):
    """Each page and document, and each file of each result that the service gives when asked for it."""
    client, paths = TestClient(create_app(folder), "http://localhost"), ["/", "/openapi.json"]
    for result in folder.glob("[!.]*/"):
        paths += [f"/openscoring/model/{result.name}", f"/openscoring/model/{result.name}/pmml"]
        names = ["", *(path.relative_to(result).as_posix() for path in result.rglob("*"))]
        paths += [f"/{place}/{result.name}/{name}" for place in ("models", "results") for name in names]
    return {path: reply.content for path in paths if (reply := client.get(path)).status_code == 200}


def test_the_search_finds_the_rows_that_stay_at_home(plant):
    out, tables = plant
    found = leaks(files_under(out.parent), tables)
    assert {what for _, what in found} >= {*tables, "the user's own file", "a chart of rows"}
    assert rows_in((out / "health/memory.json").read_bytes(), tables["windows"]) > 20


@pytest.mark.parametrize("within", ["", "y/versions", "health/versions"])
def test_the_service_gives_no_row(plant, within):
    out, tables = plant
    assert leaks(served_from(out / within), tables) == {}


def test_a_file_leaves_only_if_it_is_declared_and_as_it_was_built(plant, tmp_path):
    folder = shutil.copytree(plant[0] / "strokes", tmp_path / "strokes")
    assert {path.split("/")[3] for path in served_from(tmp_path) if path.startswith("/results/")} == {
        *("", "cycles.json", "model.pmml", "report.html", "summary.json")
    }
    report = served_from(tmp_path)["/results/strokes/report.html"].decode()
    assert set(re.findall(r'<a href="([^#"]+)"', report)) == {"cycles.json", "model.pmml", "summary.json"}
    assert report.count("<figure") == (folder / "report.html").read_text().count("<figure") - 1
    (folder / "report.html").write_bytes(NOTE)
    assert "/results/strokes/report.html" not in served_from(tmp_path)


def test_no_package_holds_a_row(plant, tmp_path, monkeypatch):
    (out, tables), files = plant, {}
    monkeypatch.setenv("MM2NN_KB", str(tmp_path / "base"))
    for result in out.glob("[!.]*/"):
        package = mm2nn.package(result, tmp_path / result.name).folder
        with ZipFile(package / "shell.aasx") as shell:
            files |= {f"{result.name}/{name}": shell.read(name) for name in shell.namelist()}
        files |= files_under(package / "models")
    assert leaks(files, tables) == {}


@pytest.mark.skipif(not find_spec("mlflow"), reason="needs the extra mlflow")
def test_mlflow_gets_no_row(plant, tmp_path):
    (out, tables), code = plant, "import sys, pathlib; from mm2nn.results.tracking import log_run\n"
    code += "for folder in sys.argv[1:]: log_run(pathlib.Path(folder))"
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MLFLOW")}
    environment |= {"MLFLOW_TRACKING_URI": f"sqlite:///{tmp_path}/runs.db", "MLFLOW_DISABLE_TELEMETRY": "true"}
    subprocess.run([sys.executable, "-c", code, *out.glob("[!.]*/")], env=environment, cwd=tmp_path, check=True)
    logged = files_under(tmp_path / "mlartifacts")
    assert {"model.pmml", "automaton.json", "cycles.json", "purity.pmml", "classifier.json"} <= {p.name for p in logged}
    assert leaks(logged, tables) == {}


def test_results_of_format_1_lose_their_rows_on_the_way_out(tmp_path, monkeypatch):
    monkeypatch.setenv("MM2NN_KB", str(tmp_path / "base"))
    with tarfile.open(ROOT / "tests/stored/format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="tar")
    out = tmp_path / "chosen"
    for name in ("energy", "health", "strokes", "quality"):
        shutil.move(tmp_path / "out" / name, out / name)
    cuts = pd.concat(pd.read_csv(tmp_path / lot / "cuts.csv") for lot in ("first", "second"))
    tables = {
        "cuts": cuts[["Feed (mm/min)", "Depth", "Length (cm)"]].to_numpy(),
        "windows": WindowClassifier.read(out / "health").familiar.examples,
    }
    assert {what for _, what in leaks(files_under(out), tables)} == {*tables, "a profiler's rows"}
    assert rows_in((out / "energy/versions/1/model.pmml").read_bytes(), tables["cuts"]) > 4

    served = served_from(out)
    assert leaks(served, tables) == leaks(served_from(out / "energy/versions"), tables) == {}
    assert not any(b"ModelVerification" in content for content in served.values())
    assert b'id="ranges-only"' in served["/models/energy/"]
    for name, charts_of_rows in {"strokes": 1, "quality": 4}.items():
        stored = (out / name / "report.html").read_bytes().count(b"<figure")
        assert served[f"/results/{name}/report.html"].count(b"<figure") == stored - charts_of_rows

    energy, health = (mm2nn.package(out / name) for name in ("energy", "health"))
    assert (leaks(files_under(energy.folder / "models"), tables), energy.caveat) == ({}, "")
    assert health.caveat and health.caveat in health.account
    assert mm2nn.package(tmp_path / "out/gaussian").caveat


@pytest.mark.parametrize("count", [2, 3, 5, 6, 100])
def test_a_prototype_is_the_mean_of_three_rows_or_more(count):
    shares = microaggregate(np.eye(count), np.ones(count))
    assert len(shares) == count // 3 and (shares <= 1 / 3).all()
    assert ((shares > 0).sum(axis=0) == (count >= 3)).all()


def test_the_build_says_where_a_model_cannot_do_without_rows(plant, tmp_path):
    def owns_up(summary):
        return bool(re.search("files (hold|show|can)", summary["verdict"]))

    assert not any(owns_up(json.loads(path.read_bytes())) for path in plant[0].glob("[!y]*/summary.json"))
    assert owns_up(build(tmp_path, MODELS[3].replace("linear", "gaussian"), lots=lots()).summary)

    step = np.repeat([1, 2, 3] * 20 + [4] + [1, 2, 3] * 5, 10)
    log = pd.DataFrame({"t": np.arange(len(step)) / 10, "step": step, "power": 100 * step})
    assert owns_up(build(tmp_path, MODELS[1], log=log).summary)

    shapes = pd.DataFrame(np.linspace(0, 1, 20) ** np.array([1] * 20 + [8])[:, None]).add_prefix("s")
    shapes += np.random.default_rng(0).normal(0, 0.005, shapes.shape)
    model = 'data "shapes.csv" process P { signal x from 1 .. 20 } cycles c of x { clusters 2 }'
    assert owns_up(build(tmp_path, model, shapes=shapes).summary)
