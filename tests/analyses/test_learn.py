"""`learn`: new versions from new data alone."""

import json
import runpy
import shutil

import numpy as np
import pandas as pd
import pytest

import mm2nn
from mm2nn import metamodels
from mm2nn.analyses import results
from mm2nn.learning.network.constraints import network_faults
from mm2nn.pipeline.memory import Memory
from plants import built, uniform, write_model
from support import run

pytestmark = pytest.mark.slow


def cuts(seed, start=0.0, tools=("A", "B"), rows=240):
    table, noise = uniform(rows, "ab", seed)
    table["a"] += start
    table["tool"], table["part"] = np.resize(tools, rows), np.arange(rows) // 10
    offsets = table.tool.str.upper().map({"A": 0, "B": 1, "C": -2})
    return table.assign(y=2 * np.sin(1.5 * table.a) + table.b + offsets + 0.05 * noise)


def saved(table, path):
    table.to_csv(path, index=False)
    return path


def error(folder, table):
    return np.sqrt(np.mean((mm2nn.load(folder).predict(table).predicted_y.to_numpy() - table.y) ** 2))


def memory(folder):
    return Memory.read((folder / "memory.json").read_bytes())


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    home = tmp_path_factory.mktemp("first")
    folder = built(home, cuts(0), "predict y { hidden 8 }", 'group by "part"  where y < 50', ["part"]).folder
    (home / "rows.csv").unlink()
    return folder


@pytest.fixture
def folder(first, tmp_path):
    return shutil.copytree(first, tmp_path / "out" / "y")


@pytest.fixture
def wider(tmp_path):
    return saved(cuts(1, 2, ("A", "C")), tmp_path / "march.csv")


def test_a_wider_range_and_a_new_level_are_learned_and_the_old_stays(folder, wider):
    old, new = cuts(8), cuts(9, 2, ("A", "C"))
    assert mm2nn.load(folder).predict(new).predicted_y.isna().any()
    learned = mm2nn.learn(folder, wider)
    assert (learned.version, learned.is_current) == (2, True)
    assert max(error(folder, old), error(folder, new)) < 0.2
    both = pd.concat([old, new], ignore_index=True)
    scored = mm2nn.load(folder).predict(both)
    assert (scored.status == "ok").mean() > 0.9
    assert both.y.between(scored.lower_y, scored.upper_y).mean() > 0.85
    pd.testing.assert_frame_equal(mm2nn.load(folder / "model.pfa").predict(both), scored)
    assert network_faults(metamodels.load(folder / "network.xmi", "network")) == []
    assert set(learned.summary["files"]) == set(results.summary_of(folder / "versions/1")["files"])
    assert "march.csv" in (folder / "report.html").read_text(encoding="utf-8")
    exported = runpy.run_path(str(mm2nn.export(folder, "python")))["predict"](new.iloc[1].to_dict())
    assert exported["predicted_y"] == pytest.approx(scored.predicted_y[len(old) + 1])


def test_the_table_is_scored_on_whole_groups_that_shape_nothing(folder, wider, first, tmp_path):
    learned = mm2nn.learn(folder, wider)
    table, task = cuts(1, 2, ("A", "C")), memory(folder).experiences[1]
    held = table.a.isin(task.held.a)
    assert held.sum() == 60
    assert not set(table.part[held]) & set(table.part[~held])
    assert not task.buffer.a.isin(task.held.a).any()
    assert learned.summary["learning"]["table"][1]["errors"][1] == pytest.approx(error(folder, table[held]))

    twin = shutil.copytree(first, tmp_path / "twin")
    spoiled = table.assign(y=table.y + 9 * held, b=table.b + 9 * held)
    other = mm2nn.learn(twin, saved(spoiled, tmp_path / "spoiled.csv"))
    assert np.array_equal(memory(other.folder).members[0].weights, memory(folder).members[0].weights)


def test_each_strategy_forgets_less_than_fine_tuning_whose_harm_is_not_made_current(folder, wider):
    before = (folder / "model.pmml").read_bytes()
    tuned = mm2nn.learn(folder, wider, "transfer")
    assert not tuned.is_current
    assert "It harms first build" in tuned.account
    assert (folder / "model.pmml").read_bytes() == before
    for strategy in ("ewc", "si", "replay"):
        mm2nn.rollback(folder, 1)
        assert error(mm2nn.learn(folder, wider, strategy).folder, cuts(8)) < 0.8 * error(tuned.folder, cuts(8))


def test_versions_outlast_a_rollback_and_a_build(folder, wider, tmp_path):
    built_first = (folder / "model.pmml").read_bytes()
    mm2nn.learn(folder, wider)
    third = mm2nn.learn(folder, saved(cuts(2, 1), tmp_path / "april.csv"))
    assert [len(row["scores"]) for row in third.summary["learning"]["table"]] == [3, 3, 3]
    assert [mm2nn.rollback(folder).version for _ in range(2)] == [2, 1]
    assert (folder / "model.pmml").read_bytes() == built_first

    mm2nn.rollback(folder, 3)
    (again,) = mm2nn.build(write_model(tmp_path, cuts(3, rows=40), hidden_columns=["part"]), folder.parent)
    assert "The earlier versions (1, 2, 3) are kept" in again.account
    rebuilt = (folder / "model.pmml").read_bytes()
    assert mm2nn.rollback(folder, 3).summary["files"] == third.summary["files"]
    assert (folder / "versions/4/model.pmml").read_bytes() == rebuilt


@pytest.mark.parametrize("swaps", [0, 1, 2])
def test_an_interruption_at_any_write_leaves_the_old_version_whole(folder, wider, monkeypatch, swaps):
    before, swap, allowed = results.summary_of(folder), results._swap, iter(range(swaps))

    def interrupted(*paths):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        swap(*paths)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(results, "_swap", interrupted)
        mm2nn.learn(folder, wider)
    assert results.summary_of(folder) == before
    assert error(folder, cuts(8)) < 0.2


def test_new_data_is_read_as_the_first_was_and_known_rows_are_left_out(folder, tmp_path):
    grown = pd.concat([cuts(0), cuts(4, 1)], ignore_index=True)
    grown.loc[300, "y"] = 99
    learned = mm2nn.learn(folder, saved(grown, tmp_path / "grown.csv"))
    assert learned.summary["left_out"] == {"`where` is false": 1, "an earlier task had the same row": 240}
    with pytest.raises(mm2nn.InputError, match="nothing new to learn"):
        mm2nn.learn(folder, tmp_path / "grown.csv")


def test_a_committee_learns_a_new_class(tmp_path):
    def parts(seed, kinds):
        table, _ = uniform(120, "ab", seed)
        table["y"] = np.resize(kinds, 120)
        return table.assign(a=table.a + table.y.map({"good": 0, "burr": 2.5, "crack": 5}))

    folder = built(tmp_path, parts(0, ["good", "burr"]), "predict y").folder
    learned = mm2nn.learn(folder, saved(parts(1, ["crack"]), tmp_path / "cracks.csv"))
    test = parts(2, ["good", "burr", "crack"])
    scored = mm2nn.load(folder).predict(test)
    assert learned.summary["members"] > 1
    assert (scored.predicted_y == test.y).mean() > 0.95
    assert scored.probability_crack[test.y == "crack"].mean() > 0.8


def test_what_can_not_be_learned_is_refused_and_changes_nothing(folder, wider, tmp_path):
    refusals = {
        "at least two": lambda: mm2nn.learn(folder, saved(cuts(5).assign(part=1), tmp_path / "one.csv")),
        "at least 12": lambda: mm2nn.learn(folder, saved(cuts(5, rows=5), tmp_path / "few.csv")),
        '"b"': lambda: mm2nn.learn(folder, saved(cuts(5).drop(columns="b"), tmp_path / "short.csv")),
        'did you mean "replay"': lambda: mm2nn.learn(folder, wider, "reply"),
        "name one of": lambda: mm2nn.learn(folder.parent, wider),
        "no other version": lambda: mm2nn.rollback(folder),
    }
    for words, attempt in refusals.items():
        with pytest.raises(mm2nn.InputError, match=words):
            attempt()
    assert not (folder / "versions").exists()

    (folder / "memory.json").write_text(json.dumps({}))
    with pytest.raises(mm2nn.InputError, match="missing or was changed"):
        mm2nn.learn(folder, wider)
    linear = built(tmp_path, cuts(0, rows=40), "predict y using linear").folder
    with pytest.raises(mm2nn.InputError, match="no dense network"):
        mm2nn.learn(linear, wider)


def test_the_command_tells_harm_by_its_status_and_restores_a_version_by_number(folder, wider):
    done = run("learn", folder, "--data", wider, "--strategy", "transfer")
    assert (done.returncode, "did not make it current" in done.stdout) == (1, True), done.stderr
    assert run("learn", folder, "--rollback", 2).stdout == "Version 2 is current, and version 1 is kept.\n"
    assert run("learn", folder, 2).returncode == 2
