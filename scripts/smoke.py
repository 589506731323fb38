"""Tries the installed mm2nn as a user would, on any system: python scripts/smoke.py

It needs nothing but mm2nn. On Windows, where the test suite does not run, it also rebuilds over a file that is open.
"""

import csv
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import chdir
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import ProxyHandler, Request, build_opener

from mm2nn.editing.worker import Worker
from mm2nn.editing.worker_process import Order

SAMPLE = Path(__file__).resolve().parent.parent / "samples/milling"
MM2NN = [sys.executable, "-c", "from mm2nn.cli import main; main()"]
OUT = "Öl & Späne"
RESULT = Path(OUT, "energy")


def start(*words: object) -> subprocess.Popen[str]:
    print("mm2nn", *map(ascii, map(str, words)), flush=True)
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    return subprocess.Popen([*MM2NN, *map(str, words)], text=True, errors="replace", **streams)


def run(*words: object, status: int = 0) -> str:
    said = (process := start(*words)).communicate()[1]
    assert process.returncode == status and "Traceback" not in said, said
    return said


def line_of(process: subprocess.Popen[str], beginning: str) -> str:
    said = []
    for line in process.stderr:
        if line.startswith(beginning):
            return line
        said.append(line)
    raise AssertionError("".join(said))


def seed() -> int:
    return json.loads((RESULT / "summary.json").read_bytes())["seed"]


def build_and_score() -> None:
    model = Path("model.mfg").read_text("utf-8").partition("predict energy")[0]
    Path("model.mfg").write_text(model + "predict energy { hidden 3 }", "utf-8", newline="\r\n")
    run("build", "model.mfg", "-o", OUT)
    shutil.copy("new_cuts.csv", "new_again.csv")
    run("score", RESULT, "new_*.csv", "-o", "scores.csv")
    with Path("scores.csv").open(encoding="utf-8-sig") as scores:
        assert [float(row["predicted_energy"]) > 0 for row in csv.DictReader(scores)] == [True] * 12
    run("export", RESULT, "--to", "xlsx")


def write_over_open_files() -> None:
    with Path("scores.csv").open("rb"):
        assert "open in another program" in run("score", RESULT, "new_cuts.csv", "-o", "scores.csv", status=1)
    with (RESULT / "model.xlsx").open("rb"):
        line_of(build := start("build", "model.mfg", "-o", OUT, "--seed", 1), "Waiting for you to close")
        build.kill()
        build.communicate()  # which waits for its workers too, since they hold the same pipe
        assert seed() == 0
    run("export", RESULT, "--to", "st")
    assert seed() == 1 and not (RESULT / "model.xlsx").exists()


def serve() -> None:
    service = start("serve", OUT, "--port", 0)
    try:
        address = line_of(service, "Serving").split()[-1]
        ask = partial(build_opener(ProxyHandler({})).open, timeout=60)
        for page in ("", "/models/energy/", "/models/energy/report.html", "/openapi.json", "/metrics"):
            ask(address + page).close()
        with Path("new_cuts.csv").open(encoding="utf-8") as cuts:
            body = json.dumps({"arguments": next(csv.DictReader(cuts))}).encode()
        with ask(Request(f"{address}/openscoring/model/energy", body, {"Content-Type": "application/json"})) as reply:
            assert json.load(reply)["results"]["predicted_energy"] > 0
    finally:
        service.terminate()
        service.communicate()


def check_in_an_editor() -> None:
    print("the editors' worker", flush=True)
    with Worker() as worker:
        outcome = worker.start(Order(".", "model.mfg", text=Path("model.mfg").read_text("utf-8")))
        deadline = time.monotonic() + 300
        while outcome.is_running and time.monotonic() < deadline:
            time.sleep(0.1)
        assert outcome.results == ["energy"], outcome


if __name__ == "__main__":
    with TemporaryDirectory() as folder, chdir(shutil.copytree(SAMPLE, Path(folder, "milling"))):
        build_and_score()
        if os.name == "nt":
            write_over_open_files()
        serve()
        check_in_an_editor()
    print("All is well.")
