"""Writing files whole, naming extras, and the wording of counts."""

import stat
import tomllib

import pytest
from packaging.requirements import Requirement

from mm2nn.common.errors import EXTRAS, InputError, require_extra
from mm2nn.common.files import replace_file, replacing
from mm2nn.common.text import counted, listed
from support import ROOT


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "scores.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert [(found.name, found.read_text()) for found in tmp_path.iterdir()] == [("scores.csv", "old")]


def test_a_replaced_file_keeps_its_permissions_and_its_links(tmp_path):
    (path := tmp_path / "private.csv").touch(0o600)
    (link := tmp_path / "link.csv").symlink_to(path)
    replace_file(link, b"new")
    assert link.is_symlink()
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (b"new", 0o600)


def test_a_missing_extra_names_the_libraries_that_the_project_declares():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    for extra, libraries in EXTRAS.items():
        here = [line for line in declared[extra] if not (marker := Requirement(line).marker) or marker.evaluate()]
        assert list(libraries) == [line.partition(";")[0] for line in here]
    require_extra("onnx", "this", "json")
    with pytest.raises(InputError, match=r'^this needs the extra `onnx`: pip install "onnx>=[\d.]+"$'):
        require_extra("onnx", "this", "json", "absent_module")


def test_counts_and_lists_read_as_english():
    counts = [counted(1, "row"), counted(1200, "row"), counted(0, "batch"), counted(2, "class")]
    assert counts == ["1 row", "1,200 rows", "0 batches", "2 classes"]
    assert [listed("abc"[:count], "or") for count in range(4)] == ["", "a", "a or b", "a, b or c"]
