import json
import os
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.util import find_spec
from pathlib import Path

import pytest

import mm2nn
from mm2nn.results import tracking

MODEL = 'data "rows.csv"\nprocess P {\nparameter x\nmetric y\n}\npredict y using linear\n'
needs_mlflow = pytest.mark.skipif(not find_spec("mlflow"), reason="needs the extra mlflow")


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rows.csv").write_text("x,y\n" + "".join(f"{x},{2 * x + x * 7 % 5}\n" for x in range(40)))
    (tmp_path / "model.mfg").write_text(MODEL)
    return tmp_path / "model.mfg"


@needs_mlflow
@pytest.mark.slow
def test_mlflow_runs_the_project_and_the_build_is_logged(model, tmp_path):
    project, programs = mm2nn.export(model, "mlflow", tmp_path / "project"), Path(sys.executable).parent
    data = (tmp_path / "rows.csv").rename(tmp_path / "March's rows.csv")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MLFLOW")} | {
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
        "MLFLOW_DISABLE_TELEMETRY": "true",
        tracking.URI: f"sqlite:///{tmp_path}/runs.db",
    }
    subprocess.run([programs / "mm2nn", "build", model, "--data", data, "-o", "first"], env=environment, check=True)
    command = [sys.executable, "-m", "mlflow", "run", project, "--env-manager", "local", "-P", f"data={data}"]
    subprocess.run([*command, "-P", "seed=3"], env=environment, check=True)

    with closing(sqlite3.connect(tmp_path / "runs.db")) as database:
        runs = "SELECT run_uuid, status FROM runs WHERE name = 'y' ORDER BY start_time"
        (first, status), (second, _) = database.execute(runs)
        metrics, parameters, tags = (
            dict(database.execute(f"SELECT key, value FROM {table} WHERE run_uuid = ?", [second]))
            for table in ("metrics", "params", "tags")
        )
    summary = json.loads((project / "out/y/summary.json").read_bytes())
    assert status == "FINISHED" and "mlflow.parentRunId" in tags
    assert (metrics["rmse"], parameters["seed"]) == (summary["validation"]["rmse"], "3")
    sent = {path.name for path in (tmp_path / "mlartifacts" / first / "artifacts").iterdir()}
    assert {"model.pmml", "report.html", "summary.json"} <= sent and "data.csv" not in sent


@needs_mlflow
@pytest.mark.slow
def test_a_failing_tracker_loses_no_build_and_shows_no_secret(model, tmp_path, monkeypatch, caplog, capfd):
    asked = []

    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(403)

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv(tracking.URI, f"http://engineer:hunter2@127.0.0.1:{server.server_port}")
        folder = mm2nn.build(model, tmp_path / "out")[0].folder
        server.shutdown()
    assert asked and "could not be logged to MLflow (MlflowException)" in caplog.text
    assert mm2nn.load(folder).predict_row({"x": 10})["predicted_y"] == pytest.approx(22, abs=1)
    assert "hunter2" not in caplog.text + "".join(capfd.readouterr())
    assert not any(b"hunter2" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_a_missing_extra_is_named(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv(tracking.URI, f"sqlite:///{tmp_path}/runs.db")
    monkeypatch.setattr("mm2nn.common.errors.find_spec", lambda name: None)
    tracking.track(tmp_path)
    assert "extra `mlflow`" in caplog.text


def test_a_project_replaces_no_file(model, tmp_path):
    with pytest.raises(mm2nn.InputError, match="not an empty folder"):
        mm2nn.export(model, "mlflow", tmp_path)
    with pytest.raises(mm2nn.InputError, match="from a model file"):
        mm2nn.export(tmp_path, "mlflow", tmp_path / "project")
