"""A program that logs one result folder. It prints the run's id, or else the kind of error and nothing more of it."""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import time
from typing import Any

from mm2nn.results.folder import SUMMARY
from mm2nn.results.sharing import read_shared, shared_files
from mm2nn.results.summary import Summary

LONGEST_VALUE, SQLITE = 5000, "sqlite:///"


def send(folder: Path) -> str:
    from mlflow import MlflowClient
    from mlflow.entities import Metric, Param

    summary, client = Summary.read(folder), MlflowClient()
    tags = summary.model_dump(include={"mm2nn", "grade", "model_sha256", "data_sha256"})
    tags["mlflow.note.content"] = summary.verdict[:LONGEST_VALUE]
    if parent := os.environ.get("MLFLOW_RUN_ID"):  # set by `mlflow run`
        tags["mlflow.parentRunId"] = parent
    experiment = client.get_run(parent).info.experiment_id if parent else _experiment(client)
    run, status = str(client.create_run(experiment, tags=tags, run_name=summary.name).info.run_id), "FAILED"
    try:
        metrics = [Metric(name, value, int(time() * 1000), 0) for name, value in _figures(summary).items()]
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


def _experiment(client: Any) -> str:
    if given := os.environ.get("MLFLOW_EXPERIMENT_ID"):
        return given
    name, uri = os.environ.get("MLFLOW_EXPERIMENT_NAME") or "mm2nn", os.environ["MLFLOW_TRACKING_URI"]
    if found := client.get_experiment_by_name(name):
        return str(found.experiment_id)
    if not uri.startswith(SQLITE):
        return str(client.create_experiment(name))
    # MLflow would put a local database's files wherever the first build happened to run.
    beside = Path(uri.removeprefix(SQLITE).partition("?")[0]).resolve().with_name("mlartifacts").as_uri()
    return str(client.create_experiment(name, beside))


def _figures(summary: Summary) -> dict[str, float]:
    figures = summary.validation.to_json().items() if summary.validation else ()
    return {name: value for name, value in figures if type(value) in (int, float)}


if __name__ == "__main__":
    try:
        print(send(Path(sys.argv[1])))
    except Exception as error:
        print(type(error).__name__)
        sys.exit(1)
