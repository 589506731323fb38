"""The files that `make generated` writes are current, and its stubs catch mistakes."""

import re
import runpy
import subprocess
import sys

import pytest

from support import ROOT

MISTAKES = """\
from mm2nn.metamodels import manufacturing as mfg

cycles = mfg.Cycles(samples=64)
name: str = cycles.signal.eContainer().name
print(cycles.sampels)
cycles.stretsh = True
cycles.method = "kmeans"
mfg.Cycles(clusers=3)
print(cycles.clusters + 1)
"""


def test_no_generated_file_is_stale():
    files = runpy.run_path(str(ROOT / "scripts/generate.py"))["generate_files"]()
    assert {path.suffix for path in files} == {".pyi", ".json", ".md"}
    stale = [path.name for path, content in files.items() if path.read_text(encoding="utf-8") != content]
    assert stale == [], "run `make generated`"


@pytest.mark.slow
def test_mypy_rejects_a_misspelt_feature(tmp_path):
    (tmp_path / "mistakes.py").write_text(MISTAKES)
    (tmp_path / "mm2nn/metamodels").mkdir(parents=True)  # the stub alone, so that mypy reads no other source
    (tmp_path / "mm2nn/metamodels/manufacturing.pyi").write_bytes((ROOT / "metamodels/manufacturing.pyi").read_bytes())
    for package in ("mm2nn", "mm2nn/metamodels"):
        (tmp_path / package / "__init__.pyi").touch()
    (tmp_path / "mypy.ini").write_text(f"[mypy]\nstrict = True\nmypy_path = {ROOT / 'stubs'}\n")
    done = subprocess.run([sys.executable, "-m", "mypy", "mistakes.py"], cwd=tmp_path, capture_output=True, text=True)
    found = re.findall(r":(\d+): error: .*\[([a-z-]+)\]$", done.stdout, re.MULTILINE)
    assert found == [
        ("5", "attr-defined"),
        ("6", "attr-defined"),
        ("7", "assignment"),
        ("8", "call-arg"),
        ("9", "operator"),
    ]
