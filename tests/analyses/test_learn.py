"""`learn`: a network that is trained on, and the versions of a result."""

import json
import runpy
import shlex
import shutil
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st
from lxml import html
from typer.testing import CliRunner

import mm2nn
from mm2nn import metamodels
from mm2nn.cli import app
from mm2nn.common import folders
from mm2nn.ir.predictor import Metric
from mm2nn.learning.network.constraints import network_faults
from mm2nn.learning.network.continual import Member, with_fisher
from mm2nn.learning.network.expansion import grow_network, widen_inputs
from mm2nn.learning.network.structure import Structure
from mm2nn.learning.preparation import Preparation
from mm2nn.learning.rows import Rows
from mm2nn.pipeline.continual.checkpoint import Checkpoint
from mm2nn.pipeline.continual.experience import split_off_test_rows
from mm2nn.relearning.scorecard import Scorecard, TaskPredictions
from mm2nn.relearning.trial import Contest
from mm2nn.relearning.verdict import TRUST
from mm2nn.results.summary import Target
from mm2nn.service import create_app
from plants import built, uniform, write_model
from support import charts, fisher_of_classes, summary_of

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("blank_charts")]


def cuts(seed, start=0.0, tools=("A", "B"), rows=240):
    table, noise = uniform(rows, "ab", seed)
    table["a"] += start
    table["tool"], table["part"] = np.resize(tools, rows), np.arange(rows) // 10
    offsets = table.tool.str.upper().map({"A": 0, "B": 1, "C": -2})
    return table.assign(y=2 * np.sin(1.5 * table.a) + table.b + offsets + 0.05 * noise)


def learn(folder, data, strategy="replay", **options):
    return mm2nn.learn(folder, data, strategy, **options)


def saved(table, path):
    table.to_csv(path, index=False)
    return path


def error(folder, table):
    return np.sqrt(np.mean((mm2nn.load(folder).predict(table).predicted_y.to_numpy() - table.y) ** 2))


def memory(folder):
    return Checkpoint.read((folder / "memory.json").read_bytes())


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


@charts(printed=True)
def test_a_wider_range_and_a_new_level_are_learned_and_the_old_stays(folder, wider):
    old, new = cuts(8), cuts(9, 2, ("A", "C"))
    assert mm2nn.load(folder).predict(new).predicted_y.isna().any()
    learned = learn(folder, wider)
    assert (learned.version, learned.is_current) == (2, True)
    assert "New to it: tool C." in learned.account
    assert learned.summary["verdict"].splitlines()[1] == TRUST[learned.summary["grade"]]
    assert max(error(folder, old), error(folder, new)) < 0.2
    both = pd.concat([old, new], ignore_index=True)
    scored = mm2nn.load(folder).predict(both)
    assert (scored.status == "ok").mean() > 0.9
    assert both.y.between(scored.lower_y, scored.upper_y).mean() > 0.85
    pd.testing.assert_frame_equal(mm2nn.load(folder / "model.pfa").predict(both), scored)
    assert network_faults(metamodels.load(folder / "network.xmi", "network")) == []
    assert set(learned.summary["files"]) == set(summary_of(folder / "versions/1")["files"])
    assert "march.csv" in (folder / "report.html").read_text(encoding="utf-8")
    exported = runpy.run_path(str(mm2nn.export(folder, "python")))["predict"](new.iloc[1].to_dict())
    assert exported["predicted_y"] == pytest.approx(scored.predicted_y[len(old) + 1])


@pytest.mark.parametrize("served", ["..", "../y", "."])
def test_the_page_gives_a_command_that_learns_and_notices_each_version(folder, wider, served, monkeypatch):
    monkeypatch.chdir(folder)
    client = TestClient(create_app(served, token="t"), "http://localhost", headers={"Authorization": "Bearer t"})
    rows = pd.read_csv(wider).to_dict("records")
    words = [{"id": place, "measured": row.pop("y") + 50, "arguments": row} for place, row in enumerate(rows[:40])]
    assert client.patch("/feedback/y", json={"rows": words}).json()["advice"] == "relearn"
    command = html.fromstring(client.get("/models/y/").text).get_element_by_id("learn").text
    if served != ".":  # the command differs only in its path
        assert Path(shlex.split(command)[2]).samefile(folder) and shlex.split(command)[3:] == ["--feedback"]
        return

    def stamp():
        return TestClient(create_app(folder), "http://localhost").get("/stamps").json()["y"]

    first = stamp()
    ended = CliRunner().invoke(app, [*shlex.split(command)[1:], "--forget"])
    assert ended.exit_code == 0, ended.output
    assert stamp() != first
    mm2nn.rollback(folder)
    assert stamp() == first


def test_a_version_is_served_without_its_stored_rows(folder, wider):
    grade = learn(folder, wider).summary["grade"]
    client = TestClient(create_app(folder.parent), "http://localhost")
    page = client.get("/models/y/").text
    assert "version 2 has a typical error" in page
    told = " ".join(one.text_content() for one in html.fromstring(page).find_class("verdict"))
    assert TRUST[grade] in told and not any(word in told for word in ("replay", "margin", "feedback 1"))
    files = "report.html", "memory.json", "data.csv"
    assert [client.get(f"/models/y/{name}").status_code for name in files] == [200, 404, 404]


def test_the_table_is_scored_on_whole_groups_that_shape_nothing(folder, wider, first, tmp_path):
    learned = learn(folder, wider)
    table, task = cuts(1, 2, ("A", "C")), memory(folder).experiences[1]
    held = table.a.isin(task.held.a)
    assert held.sum() == 60
    assert not set(table.part[held]) & set(table.part[~held])
    assert not task.buffer.a.isin(task.held.a).any()
    assert learned.summary["learning"]["table"][1]["errors"][1] == pytest.approx(error(folder, table[held]))

    twin = shutil.copytree(first, tmp_path / "twin")
    spoiled = table.assign(y=table.y + 9 * held, b=table.b + 9 * held)
    other = learn(twin, saved(spoiled, tmp_path / "spoiled.csv"))
    assert np.array_equal(memory(other.folder).members[0].weights, memory(folder).members[0].weights)


def test_each_strategy_forgets_less_than_fine_tuning_whose_harm_is_not_made_current(folder, wider):
    before = (folder / "model.pmml").read_bytes()
    tuned = learn(folder, wider, "transfer")
    assert not tuned.is_current
    assert "On the data of the first build, R² falls" in tuned.account
    assert (folder / "model.pmml").read_bytes() == before
    allowed = learn(folder, wider, "transfer", margin=100).account
    assert "for some of the earlier data" in allowed and "data of the first build has risen" in allowed
    for strategy in ("ewc", "si", "replay"):
        mm2nn.rollback(folder, 1)
        assert error(learn(folder, wider, strategy).folder, cuts(8)) < 0.8 * error(tuned.folder, cuts(8))


def test_a_version_that_only_loses_is_not_made_current_though_within_the_margin(folder, tmp_path):
    """A few noisy rows of what it knows already, which even widen the range."""
    table, before = cuts(6, rows=40), (folder / "model.pmml").read_bytes()
    table.loc[0, "b"] = cuts(0).b.max() + 0.01
    table["y"] += np.random.default_rng(0).normal(0, 0.25, 40)
    learned = learn(folder, saved(table, tmp_path / "noisy.csv"), "transfer", margin=1)
    was, now = (np.array(row["scores"]) for row in learned.summary["learning"]["table"])
    assert (now < was).all() and not learned.summary["learning"]["harms"]
    assert not learned.is_current
    assert "is no better than version 1" in learned.account
    assert (folder / "model.pmml").read_bytes() == before


def marks(*scores):
    """Of one task, with each row's own R²."""
    rows = np.arange(len(scores))
    return TaskPredictions(rows, np.zeros(len(rows)), np.sqrt(1 - np.array(scores)), rows, 0, 1.0)


@pytest.mark.parametrize(
    ("first", "new", "accepted"),
    [
        (marks(0.94), marks(*[0.89] * 20), False),
        (marks(0.98), marks(*[0.9] * 20), False),  # a tie
        (marks(0.98), marks(*[0.99, 0.86] * 10), True),
        (marks(0.98), marks(*[0.99] * 3, *[0.89] * 17), False),  # a gain that may be chance
        (marks(0.92), marks(*[0.95] * 20), True),
        (marks(0.94), marks(*[0.9] * 20, 0.1), False),  # one row of a new level proves nothing
        (marks(0.94), marks(*[0.9] * 20, *[0.1] * 5), True),  # though hard, they are better than a guess
        (marks(0.85), marks(*[0.99] * 25), False),
        (marks(0.94), marks(*[0.9] * 20, *[-1.5] * 9), False),  # better than a guess, but poor
    ],
)
def test_which_versions_are_made_current(first, new, accepted):
    was = marks(*[0.9] * 20)
    said = pd.concat([pd.Series(one.predicted) for one in (was, new)], axis=1)
    contest = Contest.of(Target("y", "", (), None), pd.Series(new.measured), said, None, pd.DataFrame({"y": [2.0]}))
    card = Scorecard({1: [marks(0.98), was], 2: [first, new]}, 0.05, 0.95, ("first", "new"), (), contest)
    assert card.is_accepted == accepted


@pytest.mark.parametrize(
    ("was", "now", "miss", "gains"),
    [(100, 0, 0.1, True), (100, 0, 0.5, False), (100, 100, 0.1, False), (4, 0, 0.1, False), (0, 100, 0.1, False)],
)
def test_ending_many_flags_with_right_answers_is_a_gain(was, now, miss, gains):
    measured = pd.Series(np.linspace(0, 10, 100), name="y")
    flagged = np.random.default_rng(0).permutation(100)[:, None] < [was, now]
    said = pd.concat([measured + miss] * 2, axis=1)
    contest = Contest.of(Target("y", "", (), 0.1), measured, said, None, measured.to_frame(), flagged)
    assert contest.gains() == contest.after(contest).gains() == gains


@pytest.mark.parametrize("strategy", ["replay", "refit"])
def test_a_range_that_was_predicted_well_but_flagged_is_taken_in(tmp_path, strategy):
    table, noise = uniform(240, "ab")
    table["b"] = np.where(table.index < 120, table.b, table.b + 2.5)
    table["y"] = table.a + noise / 50
    folder = built(tmp_path, table[:120], "predict y { hidden 2  keep b }").folder
    learned = learn(folder, table[120:], strategy)
    assert learned.is_current and "against 100% for version 1" in learned.account


def test_versions_outlast_a_rollback_and_a_build(folder, wider, tmp_path):
    built_first = (folder / "model.pmml").read_bytes()
    learn(folder, wider)
    third = learn(folder, saved(cuts(2, 1), tmp_path / "april.csv"))
    assert [len(row["scores"]) for row in third.summary["learning"]["table"]] == [3, 3, 3]
    assert [mm2nn.rollback(folder).version for _ in range(2)] == [2, 1]
    assert (folder / "model.pmml").read_bytes() == built_first

    mm2nn.rollback(folder, 3)
    (again,) = mm2nn.build(write_model(tmp_path, cuts(3, rows=40), hidden_columns=["part"]), folder.parent)
    assert "The earlier versions (1, 2, 3) are kept" in again.account
    rebuilt = (folder / "model.pmml").read_bytes()
    assert mm2nn.rollback(folder, 3).summary["files"] == third.summary["files"]
    assert (folder / "versions/4/model.pmml").read_bytes() == rebuilt


def test_numbers_go_on_when_the_kept_versions_were_deleted(folder, wider, tmp_path):
    learn(folder, wider)
    shutil.rmtree(folder / "versions")
    table = learn(folder, saved(cuts(2, 1), tmp_path / "april.csv")).summary["learning"]["table"]
    assert [(row["version"], row["scores"][0] is None) for row in table] == [(1, True), (2, False), (3, False)]


@pytest.mark.parametrize("swaps", [0, 1, 2])
def test_an_interruption_at_any_write_leaves_the_old_version_whole(folder, wider, monkeypatch, swaps):
    before, swap, allowed = summary_of(folder), folders._commit, iter(range(swaps))

    def interrupted(*paths):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        swap(*paths)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(folders, "_commit", interrupted)
        learn(folder, wider)
    assert summary_of(folder) == before
    assert error(folder, cuts(8)) < 0.2


def test_new_data_is_read_as_the_first_was_and_known_rows_are_left_out(folder, tmp_path):
    longer = pd.concat([cuts(0), cuts(4, 1)], ignore_index=True)
    longer.loc[300, "y"] = 99
    learned = learn(folder, saved(longer, tmp_path / "grown.csv"))
    assert learned.summary["left_out"] == {"`where` is false": 1, "an earlier task had the same row": 240}
    with pytest.raises(mm2nn.InputError, match="nothing new to learn"):
        learn(folder, tmp_path / "grown.csv")


def test_a_committee_learns_a_new_class(tmp_path):
    def parts(seed, kinds):
        table, _ = uniform(120, "ab", seed)
        table["y"], table["part"] = np.resize(kinds, 120), np.arange(120) // 10
        return table.assign(a=table.a + table.y.map({"good": 0, "burr": 2.5, "crack": 5}))

    folder = built(
        tmp_path, parts(0, ["good", "burr"]).drop(columns="b"), "predict y", 'group by "part"', ["part"]
    ).folder
    learned = learn(folder, saved(parts(1, ["crack"]), tmp_path / "cracks.csv"))
    test = parts(2, ["good", "burr", "crack"])
    scored = mm2nn.load(folder).predict(test)
    assert learned.summary["members"] > 1
    assert (scored.predicted_y == test.y).mean() > 0.95
    assert scored.probability_crack[test.y == "crack"].mean() > 0.8


def test_what_can_not_be_learned_is_refused_and_changes_nothing(folder, wider, tmp_path):
    refusals = {
        "at least two": lambda: learn(folder, saved(cuts(5).assign(part=1), tmp_path / "one.csv")),
        "at least 12": lambda: learn(folder, saved(cuts(5, rows=5), tmp_path / "few.csv")),
        '"b"': lambda: learn(folder, saved(cuts(5).drop(columns="b"), tmp_path / "short.csv")),
        'did you mean "replay"': lambda: learn(folder, wider, "reply"),
        "name one of": lambda: learn(folder.parent, wider),
        "no other version": lambda: mm2nn.rollback(folder),
    }
    for words, attempt in refusals.items():
        with pytest.raises(mm2nn.InputError, match=words):
            attempt()
    assert not (folder / "versions").exists()

    (folder / "memory.json").write_text(json.dumps({}))
    with pytest.raises(mm2nn.InputError, match="missing or was changed"):
        learn(folder, wider)
    linear = built(tmp_path, cuts(0, rows=40), "predict y using linear").folder
    with pytest.raises(mm2nn.InputError, match="no network"):
        learn(linear, wider)


def test_the_command_tells_harm_by_its_status_and_restores_a_version_by_number(folder, wider):
    def run(*arguments):
        return CliRunner().invoke(app, ["learn", str(folder), *map(str, arguments)])

    done = run("--data", wider, "--strategy", "transfer")
    assert (done.exit_code, "was not made current" in done.stdout) == (1, True)
    assert run("--rollback", 2).stdout == "Version 2 is current, and version 1 is kept.\n"
    assert run(2).exit_code == 2


def test_a_classifier_learns_a_new_fault_by_whole_groups_and_no_longer_calls_it_drift(tmp_path, monkeypatch):
    monkeypatch.setattr("mm2nn.analyses.classify.train.validation.FOLDS", 2)
    random = np.random.default_rng(0)

    def record(place, health, hertz, runs=8, load=1):
        (tmp_path / place / health).mkdir(parents=True)
        for run in range(runs):
            x = np.sin(2 * np.pi * hertz * np.arange(640) / 1000) + 0.3 * random.normal(size=640)
            saved(pd.DataFrame({"x": load * x, "day": f"{health}{run // 4}"}), tmp_path / place / health / f"{run}.csv")

    def told(health):
        printed = CliRunner().invoke(app, ["score", str(folder), str(tmp_path / "test" / health / "0.csv")]).stdout
        return pd.read_csv(StringIO(printed))

    for place, health, hertz in [("old", "good", 50), ("old", "worn", 180), ("new", "loose", 400)]:
        record(place, health, hertz)
        record("test", health, hertz, runs=1)
    (tmp_path / "model.mfg").write_text(
        'data "old/{health}/*.csv" { rate 1 kHz  group by "day" }\n'
        "process Drilling { signal x  metric health: category }\nclassify health from x { window 64 }"
    )
    folder = mm2nn.build(tmp_path / "model.mfg", tmp_path / "out")[0].folder
    assert (told("loose").status != "ok").all()
    learned = learn(folder, tmp_path / "new/{health}/*.csv")
    assert learned.is_current
    assert learned.summary["learning"]["tasks"][1]["held"] == 40
    for health in ("good", "worn", "loose"):
        scored = told(health)
        assert (scored.predicted_health == health).mean() >= 0.9
        assert (scored.status == "ok").mean() >= 0.7
    assert learned.summary["grade"] == "fair"  # one day was tested

    for health, hertz in [("good", 50), ("worn", 180)]:
        record("loaded", health, hertz, load=1.5)
    loaded = learn(folder, tmp_path / "loaded/{health}/*.csv")
    assert [row["scores"][-1] for row in loaded.summary["learning"]["table"][1:]] == [1, 1]
    assert loaded.is_current and "rows" not in loaded.summary["verdict"]


@given(st.lists(st.tuples(st.integers(0, 9), st.sampled_from("abc")), min_size=1), st.integers(0, 99))
def test_no_unit_is_split(pairs, seed):
    units, classes = map(np.array, zip(*pairs, strict=True))
    rows = Rows(pd.DataFrame({"y": pd.Categorical(classes, list("abc"))}), Metric("y", "y", "", tuple("abc")), units)
    split = split_off_test_rows(rows, np.random.default_rng(seed))
    assert not set(units[split.train]) & set(units[split.test])
    assert len(split.train) + len(split.test) == len(units)
    assert len(split.train)


def small(outputs):
    table = cuts(0, rows=20).astype({"tool": "category"})
    preparation = Preparation.learn(table, ["a", "tool"])
    structure = Structure.dense(preparation.features(), (3, 2), "tanh", outputs)
    member = Member.of(structure, structure.network(structure.initial(np.random.default_rng(0))))
    return table, preparation, member, preparation.matrix(table, structure.features)


@pytest.mark.parametrize("outputs", [1, 2])
def test_growing_changes_nothing_for_earlier_rows(outputs):
    table, preparation, member, x = small(outputs)
    roomy = widen_inputs(preparation, cuts(1, 5, ("C",)).astype({"tool": "category"}))
    larger = grow_network(member, roomy, 2 * outputs - 1, True, np.random.default_rng(1))
    assert (len(larger.structure.features), larger.structure.hidden) == (4, (11, 10))
    after = larger.network(roomy.matrix(table, larger.structure.features))
    assert after[:, :outputs] == pytest.approx(member.network(x), abs=2e-3 if outputs > 1 else 1e-12)


@pytest.mark.parametrize("outputs", [1, 3])
def test_the_fisher_information_is_that_of_finite_differences(outputs):
    _, _, member, x = small(outputs)
    said, nudges = member.network(x), 1e-6 * np.eye(len(member.weights))
    slopes = np.array([member.structure.network(member.weights + nudge)(x) - said for nudge in nudges]) / 1e-6
    expected = fisher_of_classes(slopes, said) if outputs > 1 else (slopes**2).sum(axis=2).mean(axis=1)
    assert with_fisher(member, x).fisher == pytest.approx(expected, rel=1e-3, abs=1e-8)
