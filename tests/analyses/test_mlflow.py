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
from types import SimpleNamespace

import pytest
import yaml

import mm2nn
from mm2nn.results import tracking
from mm2nn.results.summary import Summary
from mm2nn.shipping import mlflow_project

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
def test_mlflow_runs_the_project_and_the_build_is_logged(model, tmp_path, monkeypatch):
    project, programs = mm2nn.export(model, "mlflow", tmp_path / "project"), Path(sys.executable).parent
    data = (tmp_path / "rows.csv").rename(tmp_path / "March's rows.csv")
    for name in [name for name in os.environ if name.startswith("MLFLOW")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", str(programs), prepend=os.pathsep)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv(tracking.URI, f"sqlite:///{tmp_path}/runs.db")
    mm2nn.build(model, "first", data=data)
    command = [sys.executable, "-m", "mlflow", "run", project, "--env-manager", "local", "-P", f"data={data}"]
    subprocess.run([*command, "-P", "seed=3"], check=True)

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
        """Lets a run begin and end, and takes none of its figures."""

        def do_GET(self):
            asked.append(self.path.partition("?")[0].rpartition("/")[2])
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if asked[-1] == "log-batch":
                return self.send_error(403)
            self.send_response(200)
            self.end_headers()
            run = {"info": {"run_id": "1", "experiment_id": "1", "lifecycle_stage": "active"}}
            return self.wfile.write(json.dumps({"experiment": {"experiment_id": "1"}, "run": run}).encode())

        do_POST = do_GET

    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")  # as a pipe has on Windows
    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv(tracking.URI, f"http://engineer:hunter2@127.0.0.1:{server.server_port}")
        folder = mm2nn.build(model, tmp_path / "out")[0].folder
        server.shutdown()
    assert asked[-1] == "update" and "(PERMISSION_DENIED); set MLFLOW_TRACKING_TOKEN" in caplog.text
    assert mm2nn.load(folder).predict_row({"x": 10})["predicted_y"] == pytest.approx(22, abs=1)
    assert "hunter2" not in caplog.text + "".join(capfd.readouterr())
    assert not any(b"hunter2" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("origin", "source"),
    [
        (None, "==1.2"),
        ({"url": "file:///C:/My%20wheels/mm2nn.whl", "archive_info": {}}, " @ file:///C:/My%20wheels/mm2nn.whl"),
        ({"url": "file:///repo", "vcs_info": {"vcs": "git", "commit_id": "abc"}}, " @ git+file:///repo@abc"),
    ],
)
def test_a_project_installs_mm2nn_from_where_it_came(model, monkeypatch, origin, source):
    installed = SimpleNamespace(version="1.2", read_text=lambda _: origin and json.dumps(origin))
    monkeypatch.setattr(mlflow_project, "distribution", lambda _: installed)
    written = yaml.safe_load((mm2nn.export(model, "mlflow", "project") / "python_env.yaml").read_bytes())
    assert written["dependencies"] == [f"mm2nn[all]{source}"]
    assert sys.version.startswith(f"{written['python']}.")


@pytest.mark.slow
def test_a_classifiers_scores_are_logged(sample):
    summary = Summary.read(sample("spindle") / "out/health")
    assert tracking._metrics(summary)["macro_f1"] == summary.per_window.macro_f1


def test_a_project_refuses_a_file_that_it_would_not_find(model):
    model.write_text(
        'data "log.csv" { rate 1 Hz }\nprocess P {\nsignal x\n}\ncycles strokes of x {\nevents "events.csv"\n}\n'
    )
    with pytest.raises(mm2nn.InputError, match="absolute path"):
        mm2nn.export(model, "mlflow", "project")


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
