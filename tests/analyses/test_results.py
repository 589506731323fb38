import json
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest

from mm2nn import InputError
from mm2nn.common import files as disk
from mm2nn.common import folders
from mm2nn.results import store
from mm2nn.results.folder import files_of, require_manifest
from mm2nn.shipping import package
from support import full_disk


def result(**files):
    return {"format_version": 2}, files


def content(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file() and path.name != "summary.json"}


def test_a_rebuild_replaces_our_files_and_keeps_the_users(tmp_path):
    folder = tmp_path / "y"
    store.write(folder, *result(a=b"1", b=b"1", c=b"1"))
    (folder / "notes").write_bytes(b"mine")
    (folder / "b").write_bytes(b"edited")
    store.write(folder, *result(a=b"2", b=b"2"))
    assert content(folder) == {"a": b"2", "b": b"2", "b.edited": b"edited", "notes": b"mine"}
    assert json.loads((folder / "summary.json").read_bytes())["format_version"] == 2


def test_a_failed_write_leaves_the_earlier_result(tmp_path):
    def full_disk(path):
        raise OSError(28, "No space left on device")

    store.write(tmp_path / "y", *result(a=b"1"))
    with pytest.raises(OSError, match="No space"):
        store.write(tmp_path / "y", *result(a=b"2", b=full_disk))
    assert content(tmp_path / "y") == {"a": b"1"}
    assert [path.name for path in tmp_path.iterdir() if path.is_dir()] == ["y"]


@pytest.mark.skipif(os.name != "posix", reason="needs kill -9")
def test_a_killed_build_leaves_the_earlier_result(tmp_path):
    store.write(tmp_path / "y", *result(a=b"1"))
    script = (
        "import os, pathlib; from mm2nn.results import store; "
        "store.write(pathlib.Path('y'), {}, {'a': b'2', 'b': lambda _: os.kill(os.getpid(), 9)})"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -9
    assert content(tmp_path / "y") == {"a": b"1"}
    store.write(tmp_path / "y", *result(a=b"3"))
    assert content(tmp_path / "y") == {"a": b"3"}


@pytest.mark.parametrize("damage", [b"", b'{"format_version": 2, "files": {}, "r2": NaN}', b"[" * 100_000], ids=len)
def test_a_result_whose_summary_is_past_reading_can_be_built_again(tmp_path, damage):
    store.write(folder := tmp_path / "y", *result(a=b"1"))
    (folder / "summary.json").write_bytes(damage)
    with pytest.raises(InputError, match="build it again"):
        require_manifest(folder)
    store.claim(folder)
    store.write(folder, *result(a=b"2"))
    assert content(folder) == {"a": b"2", "a.edited": b"1"}


def test_somebody_elses_folder_is_refused(tmp_path):
    (tmp_path / "summary.json").write_text("{}")
    with pytest.raises(InputError, match="not a result of mm2nn"):
        store.claim(tmp_path)


@pytest.mark.parametrize(
    "write",
    [
        lambda folder, **files: store.write(folder, *result(**files)),
        lambda folder, **files: package.write(folder, files),
    ],
    ids=["result", "package"],
)
def test_other_programs_go_on_writing_in_the_folder(tmp_path, monkeypatch, write):
    folder = tmp_path / "y"
    write(folder, a=b"1")
    (folder / "logs").mkdir()
    monkeypatch.chdir(folder)
    with (
        Path("findings").open("ab", buffering=0) as log,
        Path("logs/more").open("ab", buffering=0) as deeper,
        closing(sqlite3.connect("logs/plant.db", isolation_level=None)) as database,
    ):
        database.executescript("PRAGMA journal_mode = WAL; CREATE TABLE rows (x)")
        for turn in range(3):
            log.write(b"x"), deeper.write(b"x"), database.execute("INSERT INTO rows VALUES (1)")
            write(folder, a=b"%d" % turn)
    assert (folder / "findings").read_bytes() == (folder / "logs/more").read_bytes() == b"xxx"
    with closing(sqlite3.connect(folder / "logs/plant.db")) as database:
        assert database.execute("SELECT count(*) FROM rows").fetchone() == (3,)
    assert Path("a").read_bytes() == b"2"  # as a shell that stands in the folder sees it


def test_a_private_result_stays_private(tmp_path):
    store.write(folder := tmp_path / "y", *result(a=b"1"))
    folder.chmod(0o700), (folder / "a").chmod(0o600)
    store.write(folder, *result(a=b"2"))
    assert [path.stat().st_mode & 0o777 for path in (folder, folder / "a")] == [0o700, 0o600]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("ending", ["killed", "interrupted"])
def test_stopped_at_any_step_a_result_is_the_old_or_the_new_and_the_users_files_are_there(tmp_path, ending):
    old = {"a": b"1", "b": b"edited", "c": b"1", "x.py": b"edited", "meanwhile": b"mine"}
    new = {"a": b"2", "b": b"2", "d": b"2", "b.edited": b"edited", "x.edited.py": b"edited", "meanwhile": b"mine"}

    def is_stopped(folder, step):
        if child := os.fork():
            return os.waitpid(child, 0)[1] != 0
        steps = count()

        def stop(event, _):
            if event in ("os.rename", "os.remove") and next(steps) == step:
                (folder / "meanwhile").write_bytes(b"mine")
                os._exit(9) if ending == "killed" else signal.raise_signal(signal.SIGINT)

        try:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            sys.addaudithook(stop)
            store.write(folder, *result(a=b"2", b=b"2", d=b"2"))
            os._exit(0)
        finally:
            os._exit(1)

    outcomes = []
    for step in count():
        store.write(folder := tmp_path / str(step), *result(a=b"1", b=b"1", c=b"1"))
        store.add_export(folder / "x.py", b"1", lambda: True)
        (folder / "b").write_bytes(b"edited"), (folder / "x.py").write_bytes(b"edited")
        if not is_stopped(folder, step):
            break
        assert ending == "killed" or not (folder / folders.INCOMING).exists()
        outcomes.append(is_new := "d" in files_of(folder))
        assert content(folder) == (new if is_new else old)
        store.write(folder, *result(a=b"3"))
        assert not list(tmp_path.glob("**/.*ing"))
    assert outcomes == sorted(outcomes) and set(outcomes) == {False, True}


@pytest.fixture
def open_in_excel(monkeypatch):
    """A set of files that can't be renamed, replaced or deleted, as on Windows."""
    held = set()

    def refusing(change):
        def changed(*paths, **options):
            if held.intersection(map(Path, paths)):
                raise type("Refusal", (PermissionError,), {"winerror": 32 if Path(paths[0]) in held else 5})()
            return change(*paths, **options)

        return changed

    for name in ("rename", "replace", "unlink"):
        monkeypatch.setattr(os, name, refusing(getattr(os, name)))
    for module, name, value in (disk, "ON_WINDOWS", True), (disk, "PAUSES", (0, 0)), (folders, "PATIENCE", 0):
        monkeypatch.setattr(module, name, value)
    return held


@pytest.mark.parametrize("name", ["a", "b", "x.xlsx", "summary.json"])
def test_a_rebuild_outlasts_a_file_that_is_open(tmp_path, open_in_excel, name):
    store.write(folder := tmp_path / "y", *result(a=b"1", b=b"1"))
    store.add_export(folder / "x.xlsx", b"1", lambda: True)
    open_in_excel.add(folder / name)
    for attempt in (lambda: store.write(folder, *result(a=b"2", c=b"2")), lambda: store.claim(folder)):
        with pytest.raises(InputError, match=f"{name} is open"):
            attempt()
        assert (list(files_of(folder)), content(folder)) == (["a", "b"], {"a": b"1", "b": b"1", "x.xlsx": b"1"})
    open_in_excel.clear()
    assert (list(files_of(folder)), content(folder)) == (["a", "c"], {"a": b"2", "c": b"2"})
    assert not list(tmp_path.glob("**/.*ing"))


def test_a_rebuild_goes_on_once_the_file_is_closed(tmp_path, open_in_excel, monkeypatch):
    store.write(folder := tmp_path / "y", *result(a=b"1"))
    open_in_excel.add(folder / "a")
    monkeypatch.setattr(folders, "PATIENCE", 60)
    monkeypatch.setattr(folders, "sleep", lambda _: open_in_excel.clear())
    store.write(folder, *result(a=b"2"))
    assert content(folder) == {"a": b"2"}


def test_an_output_that_is_open_is_refused_before_the_work(tmp_path, open_in_excel):
    disk.replace_file(path := tmp_path / "scores.csv", b"old")
    open_in_excel.add(path)
    with pytest.raises(PermissionError, match=r"open in another program.*scores\.csv"), disk.replacing(path):
        pytest.fail("it began")
    assert content(tmp_path) == {"scores.csv": b"old"}


def test_a_place_that_takes_no_result_is_refused_before_training(tmp_path, monkeypatch):
    with full_disk(0), pytest.raises(InputError, match="can't be written to"):
        store.claim(tmp_path / "y")
    assert not list(tmp_path.iterdir())
    monkeypatch.setattr(store, "ON_WINDOWS", True)
    store.claim(tmp_path / "auxiliary")
    with pytest.raises(InputError, match="device"):
        store.claim(tmp_path / "Aux")


def test_an_edited_summary_removes_nothing_outside_the_folder(tmp_path):
    summary = store.write(tmp_path / "y", *result(a=b"1"))
    (tmp_path / "mine").write_bytes(b"1")
    (tmp_path / "y/summary.json").write_text(json.dumps({**summary, "files": {"../mine": summary["files"]["a"]}}))
    store.write(tmp_path / "y", *result(a=b"2"))
    assert (tmp_path / "mine").exists()
