"""The installed command, as a user runs it."""

import filecmp
import io
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pandas as pd
import pytest

from support import ROOT, one_small_network, require, run, warm_python

pytestmark = pytest.mark.slow
MILLING = ROOT / "samples/milling"


def test_build_prints_the_trace_and_the_verdict(demo):
    stdout, stderr = ((demo / name).read_text() for name in ("stdout", "stderr"))
    for line in ("inputs: removed tool_diameter", "removed humidity", "2^n - 1", "energy is predicted well"):
        assert line in stdout
    overruled, voted = stdout.split("== roughness")
    assert "the 5 neurons that rules of thumb" in overruled and "vote for" not in overruled and "2^n - 1" in voted
    trace = json.loads((demo / "out/energy/summary.json").read_bytes())["trace"]
    assert len(rules := {one["rule"] for one in trace}) > 5 and not any(rule in stdout for rule in rules)
    assert re.search(r"(?s)GOOD: .* [67]\d\d J.*What matters.*\n +feed [\d,]+ J; .*Next: .*rows: read", overruled)
    assert "fits done" in stderr
    assert "departure from the blend" not in stdout
    assert "departure from the blend" in (demo / "out/energy/report.html").read_text()


@pytest.mark.parametrize("model", ["energy", "energy/model.pmml", "energy/model.pfa"])
def test_score_adds_columns(demo, model):
    done = run("score", demo / "out" / model, MILLING / "new_cuts.csv")
    scored, given = pd.read_csv(io.StringIO(done.stdout)), pd.read_csv(MILLING / "new_cuts.csv")
    assert done.returncode == 0
    pd.testing.assert_frame_equal(scored.iloc[:, : given.shape[1]], given)
    assert (scored.columns[given.shape[1]], scored.columns[-1]) == ("predicted_energy", "status")
    assert (scored.status == "ok").tolist() == [True] * 5 + [False]


def test_exit_statuses(demo, tmp_path):
    given = pd.read_csv(MILLING / "new_cuts.csv")
    given.assign(Strategy="Plunge").to_csv(tmp_path / "declined.csv", index=False)
    given.drop(columns="Strategy").to_csv(tmp_path / "absent.csv", index=False)
    (tmp_path / "bad.mfg").write_text("process P { parameter speed metric y = sped }")
    for status, message, *arguments in [
        (3, "6 declined\n    6 rows: strategy (Strategy) has a level", "score", demo / "out/energy", "declined.csv"),
        (1, 'no column "Strategy"', "score", demo / "out/energy", "absent.csv", "-o", "scored.csv"),
        (1, 'bad.mfg:1:40: no variable is called "sped"; did you mean "speed"?', "check", "bad.mfg"),
        (1, "is data, not a model; `mm2nn init", "build", "absent.csv"),
        (1, "is a folder; name a model file", "check", demo),
        (1, "bad.mfg is not trained yet", "score", "bad.mfg", "absent.csv"),
        (2, "Missing option", "export", demo / "out/energy"),
        (2, "from b.csv on. Put quotation marks", "score", "out", "a.csv", "b.csv"),
        (2, "`predict` is a line in a model file", "predict", "energy"),
        (2, "give either --data FILE", "learn", demo / "out/energy", "new.csv"),
    ]:
        done = run(*arguments, cwd=tmp_path)
        assert (done.returncode, message in done.stderr, "Traceback" in done.stderr) == (status, True, False)
    assert not (tmp_path / "scored.csv").exists()


def test_the_wrong_table_has_its_columns_listed_once(demo):
    faults = run("score", demo / "out/energy", ROOT / "samples/moulding/shots.csv").stderr
    assert faults.count("has no column") > 1
    assert faults.count("; it has") == 1


@pytest.mark.parametrize("script", sorted(ROOT.glob("samples/*/simulate.py")), ids=lambda path: path.parent.name)
def test_samples_are_what_their_scripts_write(script, tmp_path):
    subprocess.run([*warm_python(), script, tmp_path], check=True)
    shipped = [path.name for path in script.parent.glob("*.csv")]
    assert any(tmp_path.iterdir())
    assert filecmp.cmpfiles(script.parent, tmp_path, shipped, shallow=False)[0] == shipped


def source_files(package=ROOT / "src/mm2nn"):
    found = os.walk(package, followlinks=True)
    return [Path(folder, name) for folder, _, names in found for name in names if not name.endswith((".pyc", ".md"))]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_demo_from_another_folder(demo, source, tmp_path):
    """Only mm2nn itself is installed afresh. The wheel comes from a clone as Windows makes it."""
    git, clone, environment = require("git"), tmp_path / "clone", tmp_path / "env"
    windows = ["--config", "core.symlinks=false", "--config", "core.autocrlf=true"] if source == "wheel" else []
    subprocess.run([git, "clone", "--quiet", *windows, ROOT, clone], check=True)
    assert (clone / "src/mm2nn/generators").is_dir() == (not windows)
    venv.create(environment, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--quiet"]
    if source == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path, clone], check=True)
    (packages,) = environment.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    what = next(tmp_path.glob("*.whl")) if source == "wheel" else f"git+{clone.as_uri()}"
    python = environment / "bin/python"
    subprocess.run(
        [python, *pip[1:], "install", "--no-compile", "--no-deps", "--no-build-isolation", "--ignore-installed", what],
        check=True,
    )
    shutil.copytree(clone / MILLING.relative_to(ROOT), tmp_path / "work")
    (tmp_path / "work/model.mfg").write_text(one_small_network((MILLING / "model.mfg").read_text("utf-8")), "utf-8")
    shutil.rmtree(clone)
    sources = {path.relative_to(ROOT / "src") for path in source_files()}
    assert sources == {path.relative_to(packages) for path in source_files(packages / "mm2nn")}

    home = run("-c", "import mm2nn.generators as g; print(g.__file__)", cwd=tmp_path / "work", program=python)
    assert home.stdout.startswith(str(packages))
    runs = ["build model.mfg -o out"] if source == "wheel" else []  # both have the same files
    for arguments in (*runs, f"score {'out' if runs else demo / 'out'}/energy new_cuts.csv"):
        done = run(*arguments.split(), cwd=tmp_path / "work", program=environment / "bin/mm2nn")
        assert done.returncode == 0, done.stderr
    assert "predicted_energy" in done.stdout
