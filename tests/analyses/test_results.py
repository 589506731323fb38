import json
import os
import subprocess
import sys

import pytest

from mm2nn import InputError
from mm2nn.analyses import results
from mm2nn.analyses.job import Result


def result(**files):
    return Result({"kind": "test"}, files, "")


def content(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != "summary.json"}


def test_a_rebuild_replaces_our_files_and_keeps_the_users(tmp_path):
    folder = tmp_path / "y"
    results.write(folder, result(a=b"1", b=b"1", c=b"1"))
    (folder / "notes").write_bytes(b"mine")
    (folder / "b").write_bytes(b"edited")
    results.write(folder, result(a=b"2", b=b"2"))
    assert content(folder) == {"a": b"2", "b": b"2", "b.edited": b"edited", "notes": b"mine"}
    assert json.loads((folder / "summary.json").read_bytes())["format_version"] == 1


def test_a_failed_write_leaves_the_earlier_result(tmp_path):
    def full_disk(path):
        raise OSError(28, "No space left on device")

    results.write(tmp_path / "y", result(a=b"1"))
    with pytest.raises(OSError, match="No space"):
        results.write(tmp_path / "y", result(a=b"2", b=full_disk))
    assert content(tmp_path / "y") == {"a": b"1"}
    assert [path.name for path in tmp_path.iterdir() if path.is_dir()] == ["y"]


@pytest.mark.skipif(os.name != "posix", reason="needs kill -9")
def test_a_killed_build_leaves_the_earlier_result(tmp_path):
    results.write(tmp_path / "y", result(a=b"1"))
    script = (
        "import os, pathlib; from mm2nn.analyses import job, results; "
        "results.write(pathlib.Path('y'), job.Result({}, {'a': b'2', 'b': lambda _: os.kill(os.getpid(), 9)}, ''))"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -9
    assert content(tmp_path / "y") == {"a": b"1"}
    results.write(tmp_path / "y", result(a=b"3"))
    assert content(tmp_path / "y") == {"a": b"3"}


def test_somebody_elses_folder_is_refused(tmp_path):
    (tmp_path / "summary.json").write_text("{}")
    with pytest.raises(InputError, match="not a result of mm2nn"):
        results.claim(tmp_path)
