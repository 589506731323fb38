"""The feedback stores of the first release keep every value through their migration."""

import shutil
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

import mm2nn
from mm2nn.feedback import store as feedback

TABLES = "SELECT id, row FROM predictions ORDER BY rowid", "SELECT * FROM outcomes ORDER BY received"


@pytest.mark.parametrize(("result", "unit", "versions"), [("energy", "J", 2), ("finish", "", 1)])
def test_every_row_stays_and_gains_its_units(tmp_path, result, unit, versions):
    def rows(path):
        with closing(sqlite3.connect(path)) as database:
            return [[row[:8] for row in database.execute(query)] for query in TABLES]

    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(
            tmp_path, [one for one in archive if result in one.name or "/mean" in one.name], filter="tar"
        )
    folder = tmp_path / "out" / result
    before = rows(folder.with_name(f".{result}.feedback.sqlite"))
    if result == "finish":  # it is renamed, and another result takes its name
        folder = folder.rename(folder.with_name("polish"))
        other = shutil.copytree(tmp_path / "out" / "mean", folder.with_name(result))
        twin, file = shutil.copytree(folder, folder.with_name("twin")), folder.with_name(".finish.feedback.sqlite")
        assert not any(map(feedback.is_kept, (other, twin, folder)))  # either of two may own it
        assert file.name in mm2nn.gather_feedback(folder).account
        with pytest.raises(mm2nn.InputError, match="--adopt"):
            mm2nn.gather_feedback(other, file)
        shutil.rmtree(twin)
    with feedback.open_store(folder) as store:
        signatures = [store.signature(version) for version in {one.version for one in store.since(0)}]
    assert rows(feedback.path_of(folder)) == before and all(before)
    assert [(one.unit, one.input_units["Feed (mm/min)"]) for one in signatures] == [(unit, "mm/min")] * versions
