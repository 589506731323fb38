"""Logs results to MLflow, if MLFLOW_TRACKING_URI is set."""

import logging
import os
import subprocess
import sys
from pathlib import Path

from mm2nn.common.errors import InputError, require_extra

URI = "MLFLOW_TRACKING_URI"
LONGEST_WAIT = 120  # seconds
PATIENCE = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_TIMEOUT": "30"}

log = logging.getLogger(__name__)


def track(folder: Path) -> None:
    """Never raises. MLflow runs in a process of its own, since it may hang, and its messages quote the URI."""
    if not os.environ.get(URI):
        return
    try:
        require_extra("mlflow", f"logging to {URI}", "mlflow")
    except InputError as error:
        log.warning("%s", error)
        return
    command = [sys.executable, "-P", str(Path(__file__).with_name("mlflow_run.py")), str(folder.resolve())]
    environment = {**PATIENCE, **os.environ, "MLFLOW_DISABLE_TELEMETRY": "true"}
    try:
        done = subprocess.run(command, env=environment, capture_output=True, timeout=LONGEST_WAIT, check=False)
        failed, word = bool(done.returncode), (done.stdout.split() or [b""])[-1].decode(errors="replace")
    except (OSError, subprocess.TimeoutExpired) as error:
        failed, word = True, type(error).__name__
    if failed:
        cause = word if word.isidentifier() else "it stopped"
        log.warning("%s is written, but could not be logged to MLflow (%s); check %s", folder, cause, URI)
    else:
        log.info("%s: logged to MLflow as run %s", folder, word)
