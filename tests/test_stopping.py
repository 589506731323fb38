"""Ctrl-C, kill, a full disk and a newer format: one line, earlier results whole, and nothing left behind."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest

import mm2nn
from mm2nn.learning.cross_validation import MANY_ROWS
from mm2nn.service.catalogue import Catalogue
from mm2nn.service.results import scan_results
from plants import uniform, write_model
from support import warm_python

pytestmark = pytest.mark.slow
COMMAND = Path(sys.executable).with_name("mm2nn")
STOPPED = "Stopped; what was not finished was not saved."


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder, (table, noise) = tmp_path_factory.mktemp("built"), uniform(MANY_ROWS, "ab")  # which get workers at once
    mm2nn.build(write_model(folder, table.assign(y=table.a + noise / 9), "predict y using linear"), folder / "out")
    (folder / "long.csv").write_text("a,b\n" + "0.5,0.25\n" * 2_000_000)
    (folder / "scores.csv").write_text("earlier scores")
    return folder


@pytest.fixture
def plant(built, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(built, tmp_path / "plant"))
    return Path()


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def start(command, largest_file=resource.RLIM_INFINITY, *, warm=False):
    def prepare():
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))

    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    words = [*(warm_python() if warm else ()), COMMAND, *command.split()]
    return subprocess.Popen(words, start_new_session=True, preexec_fn=prepare, **streams)


def said(process):
    """This waits for workers too, since they hold the same pipes."""
    lines = process.communicate(timeout=60)[1].splitlines()
    return [line for line in lines if not line.startswith(("y: ", "still working"))]


@pytest.mark.parametrize(("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGKILL)])
def test_a_stopped_build_takes_its_workers_along(plant, with_workers, send, number):
    before, process = contents(plant), start("build model.mfg -o out --seed 1")
    assert any("training on" in line for line in process.stderr)
    time.sleep(0.15)  # they are starting
    send(process.pid, number)
    lines = said(process)
    assert number == signal.SIGKILL or (process.returncode, lines) == (130, [STOPPED])
    assert contents(plant) == before


def test_a_closed_terminal_ends_the_service_quietly(plant):
    service = start("serve out --port 0")
    address = next(line for line in service.stderr if line.startswith("Serving")).split()[-1]
    assert httpx.get(f"{address}/v2/health/ready", trust_env=False).is_success
    service.send_signal(signal.SIGHUP)
    assert (said(service), service.returncode) == ([], 0)


def test_killed_scoring_leaves_the_earlier_scores(plant):
    before, process = contents(plant), start("score out/y long.csv -o scores.csv")
    while not list(plant.glob(".*.writing")) and process.poll() is None:
        time.sleep(0.01)
    process.terminate()
    assert (said(process), process.returncode) == ([STOPPED], 143)
    assert contents(plant) == before


def test_a_reader_that_has_had_enough_gets_no_message(plant):
    process = start("score out/y long.csv", warm=True)
    assert process.stdout.readline().startswith("a,b,predicted_y")
    process.stdout.close()
    assert [line for line in process.stderr if not line.startswith("still working")] == []


@pytest.mark.parametrize(
    ("command", "room", "named"),
    [
        ("build model.mfg -o out --seed 1", 4096, "out/y"),
        ("score out/y long.csv -o scores.csv", 4096, "scores.csv"),
        ("export out/y --to xlsx", 4096, "model.xlsx"),
        ("init rows.csv --metric y -o draft.mfg", 100, "draft.mfg"),
    ],
)
def test_a_full_disk_changes_nothing(plant, command, room, named):
    before, process = contents(plant), start(command, room, warm=True)
    (line,) = said(process)
    assert line.endswith(f"{named}: File too large") and process.returncode == 1
    assert contents(plant) == before


def test_a_journal_with_no_room_is_one_line(plant):
    (line,) = said(start("monitor out/y long.csv --follow", 100))
    assert line.startswith("can't use the journal")


def test_a_result_of_a_newer_format_is_refused_on_every_path(plant):
    summary = plant / "out/y/summary.json"
    summary.write_text(json.dumps(json.loads(summary.read_bytes()) | {"format_version": 99}))
    before = contents(plant / "out")
    for use in (
        lambda: mm2nn.load("out/y"),
        lambda: mm2nn.build("model.mfg", "out"),
        lambda: mm2nn.export("out/y", "c"),
        lambda: next(mm2nn.monitor("out/y", "rows.csv")),
        lambda: mm2nn.learn("out/y", "rows.csv"),
        lambda: mm2nn.package("out/y", "packed"),
        lambda: mm2nn.diagnose("out/y"),
    ):
        with pytest.raises(mm2nn.InputError, match="result of format 99, and this mm2nn reads format 2"):
            use()
    (catalogue := Catalogue(plant / "out")).scan()
    assert "format 99" in catalogue.faults["y"]
    assert "format 99" in scan_results(catalogue.folder)["y"].summary.verdict
    assert contents(plant / "out") == before


def test_scores_never_replace_a_part_of_the_result(plant):
    before = contents(plant)
    assert "is being read" in said(start("score out/y rows.csv -o out/y/model.pmml", warm=True))[0]
    assert contents(plant) == before


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_standard_output_is_named(plant):
    with Path("/dev/full").open("wb") as full:
        words = [*warm_python(), COMMAND, "score", "out/y", "rows.csv"]
        done = subprocess.run(words, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1 and done.stderr.endswith("the output can't be written: No space left on device\n")
