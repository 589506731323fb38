"""Logs results to MLflow, if MLFLOW_TRACKING_URI is set."""

import logging
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import time
from typing import Any

from mm2nn.common.errors import InputError, require_extra
from mm2nn.results.folder import SUMMARY
from mm2nn.results.sharing import read_shared, shared_files
from mm2nn.results.summary import Summary

URI = "MLFLOW_TRACKING_URI"
LONGEST_WAIT = 120  # seconds
PATIENCE = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_TIMEOUT": "30"}
LONGEST_VALUE, SQLITE = 5000, "sqlite:///"
# MLflow prints emoji before it ends a run, which a pipe on Windows would refuse.
SETTINGS = {"MLFLOW_DISABLE_TELEMETRY": "true", "PYTHONIOENCODING": "utf-8"}
LOGIN = "set MLFLOW_TRACKING_TOKEN, or MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, to a login that may write"
ADVICE = {  # by the kind of error
    "DeletedExperiment": "restore the experiment, or name another in MLFLOW_EXPERIMENT_NAME",
    "INVALID_PARAMETER_VALUE": f"check {URI}: MLflow takes a server or a database, such as {SQLITE}mlflow.db",
    "RESOURCE_DOES_NOT_EXIST": f"check MLFLOW_EXPERIMENT_ID; under `mlflow run`, a path in {URI} must be absolute",
    **dict.fromkeys(("PERMISSION_DENIED", "UNAUTHENTICATED", "CUSTOMER_UNAUTHORIZED"), LOGIN),
}

log = logging.getLogger(__name__)


class DeletedExperiment(Exception):
    """MLflow keeps its name, and takes no run for it."""


def track(folder: Path) -> None:
    """Logs a result, and never raises. MLflow gets its own process: it may hang, and its messages quote the URI."""
    if not os.environ.get(URI):
        return
    try:
        require_extra("mlflow", f"logging to {URI}", "mlflow")
    except InputError as error:
        log.warning("%s", error)
        return
    command = [sys.executable, "-P", __file__, str(folder.resolve())]
    environment = {**PATIENCE, **os.environ, **SETTINGS}
    try:
        done = subprocess.run(command, env=environment, capture_output=True, timeout=LONGEST_WAIT, check=False)
        failed, word = bool(done.returncode), (done.stdout.split() or [b""])[-1].decode(errors="replace")
    except (OSError, subprocess.TimeoutExpired) as error:
        failed, word = True, type(error).__name__
    if failed:
        cause = word if word.isidentifier() else "it stopped"
        advice = ADVICE.get(cause, f"check {URI}")
        log.warning("%s is written, but could not be logged to MLflow (%s); %s", folder, cause, advice)
    else:
        log.info("%s: logged to MLflow as run %s", folder, word)


def log_run(folder: Path) -> str:
    """Makes an MLflow run of a result's parameters, scores and shareable files, and returns its id."""
    from mlflow import MlflowClient
    from mlflow.entities import Metric, Param

    summary, client = Summary.read(folder), MlflowClient()
    tags = summary.model_dump(include={"mm2nn", "grade", "model_sha256", "data_sha256"})
    tags["mlflow.note.content"] = summary.verdict[:LONGEST_VALUE]
    if parent := os.environ.get("MLFLOW_RUN_ID"):  # set by `mlflow run`
        tags["mlflow.parentRunId"] = parent
    experiment = client.get_run(parent).info.experiment_id if parent else _find_experiment(client)
    run, status = str(client.create_run(experiment, tags=tags, run_name=summary.name).info.run_id), "FAILED"
    try:
        metrics = [Metric(name, value, int(time() * 1000), 0) for name, value in _metrics(summary).items()]
        parameters = [Param(name, str(one)[:LONGEST_VALUE]) for name, one in summary.marked_fields("logged").items()]
        client.log_batch(run, metrics, parameters)
        client.log_artifact(run, str(folder / SUMMARY))
        with TemporaryDirectory() as copies:
            for name in shared_files(summary):
                (copy := Path(copies, name)).write_bytes(read_shared(folder, summary, name))
                client.log_artifact(run, str(copy))
        status = "FINISHED"
    finally:
        client.set_terminated(run, status)
    return run


def _find_experiment(client: Any) -> str:
    from mlflow.exceptions import MlflowException

    if given := os.environ.get("MLFLOW_EXPERIMENT_ID"):
        found = client.get_experiment(given)
    elif not (found := client.get_experiment_by_name(name := os.environ.get("MLFLOW_EXPERIMENT_NAME") or "mm2nn")):
        try:
            return str(client.create_experiment(name, _artifact_location()))
        except MlflowException:
            if not (found := client.get_experiment_by_name(name)):  # or another build has just made it
                raise
    if found.lifecycle_stage == "deleted":
        raise DeletedExperiment
    return str(found.experiment_id)


def _artifact_location() -> str | None:
    """MLflow would put a local database's files wherever the first build happened to run."""
    if not (uri := os.environ[URI]).startswith(SQLITE):
        return None
    return Path(uri.removeprefix(SQLITE).partition("?")[0]).resolve().with_name("mlartifacts").as_uri()


def _metrics(summary: Summary) -> dict[str, float]:
    figures = summary.validation.to_json().items() if summary.validation else ()
    return {name: value for name, value in figures if type(value) in (int, float)} | summary.headline_scores


if __name__ == "__main__":  # prints the run's id, or else the kind of error and nothing more of it
    try:
        print(log_run(Path(sys.argv[1])))
    except Exception as error:
        print(getattr(error, "error_code", None) or type(error).__name__)
        sys.exit(1)
