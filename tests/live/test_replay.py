import json
from types import SimpleNamespace

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mm2nn
from mm2nn.data import Clock, Query, files, load
from mm2nn.ir.program import Field, Program
from mm2nn.live.records import MessageReader
from mm2nn.scoring.feeder import Feeder
from mm2nn.scoring.input_spec import InputSpec
from mm2nn.scoring.sampler import Tally
from mm2nn.scoring.score_recordings import replay
from presses import faulty, log
from support import run

X = Program((Field("x", "x"),))


def recorder(recipe):
    """A feeder, and the times that reach its watcher, with None for the end of a recording."""
    times, fed = [], []

    def feed(samples):
        fed.append(samples)
        return times.extend(samples.seconds.tolist()) or []

    watcher = SimpleNamespace(recipe=recipe, feed=feed, finish=lambda: times.append(None) or [], fed=fed)
    return Feeder(watcher, Tally()), times


@pytest.mark.slow
def test_the_command_prints_json_lines_each_time_and_keeps_nothing(out, tmp_path):
    faulty(7).to_csv(tmp_path / "new.csv", index=False)
    first, second = (run("monitor", out / "cycle", tmp_path / "new.csv") for _ in range(2))
    (line,) = map(json.loads, first.stdout.splitlines())
    assert (first.returncode, second.stdout) == (0, first.stdout)
    assert (line["time"], line["kind"], line["state"], line["remedy"]) == (6, "unknown_state", "7", "allow step == 7")
    assert not list(out.glob("*.monitor"))


@pytest.mark.parametrize(
    "save",
    [
        lambda table, path: table.to_csv(path, sep=";", decimal=",", index=False, encoding="utf-16"),
        lambda table, path: table.to_parquet(path),
        lambda table, path: table.to_json(path, orient="records", lines=True),
        lambda table, path: (
            table.assign(power=table.power / 1e3, t=table.t * 1e3)
            .rename(columns={"power": "power [kW]", "t": "t [ms]"})
            .to_csv(path, index=False)
        ),
    ],
)
def test_other_formats_and_units_give_the_same_findings(built, tmp_path, save):
    save(faulty(7, 8), tmp_path / "new")
    assert [line["state"] for line in mm2nn.monitor(built / "cycle", tmp_path / "new")] == ["7", "8"]


def test_the_end_of_a_file_is_no_transition(built, tmp_path):
    log([1, 2, 3, 1]).to_csv(tmp_path / "a.csv", index=False)
    log([3, 1, 2, 9, 1], 4).to_csv(tmp_path / "b.csv", index=False)
    (line,) = mm2nn.monitor(built / "cycle", tmp_path / "*.csv")
    assert (line["state"], line["file"]) == ("9", str(tmp_path / "b.csv"))


def test_damaged_rows_are_counted_and_passed_over(built, tmp_path, caplog):
    lines = faulty(7).to_csv(index=False).splitlines()
    lines[30:30] = ["3.0,1", "soon,9,1,1,1", "0.5,9,1,1,1", ",9,1,1,1"]
    (tmp_path / "new.csv").write_text("\n".join(lines))
    caplog.set_level("INFO", "mm2nn")
    assert [line["state"] for line in mm2nn.monitor(built / "cycle", tmp_path / "new.csv")] == ["7"]
    assert "samples 100, findings 1, malformed 3, late 1" in caplog.text


def test_predictions_are_those_of_scoring_in_any_order(built, tmp_path):
    (tmp_path / "new.csv").write_text("t,load\n5,1.5\n2,40\n3,oops\n4,\n")
    lines = pd.DataFrame(mm2nn.monitor(built / "force", tmp_path / "new.csv"))
    (scored,) = mm2nn.load(built / "force").score(tmp_path / "new.csv")
    assert lines.time.tolist() == [5, 2, 3, 4]
    assert lines.status.tolist() == scored.status.tolist()
    assert lines.predicted_force.tolist() == pytest.approx(scored.predicted_force.tolist(), nan_ok=True)


def test_batches_phases_and_midnight_are_as_in_training_across_blocks(tmp_path, monkeypatch):
    stamps = pd.date_range("2024-01-01 23:45", periods=1800, freq="s").strftime("%H:%M:%S")
    table = pd.DataFrame({"t": stamps, "x": 1, "lot": ["A"] * 450 + ["B"] * 1350, "phase": ["fill", "", "heat"] * 600})
    table.to_csv(tmp_path / "a.csv", index=False)
    query = Query(str(tmp_path / "a.csv"), X, time=Clock(("t",)), batch="lot", phase="phase")
    trained = load(query)
    monkeypatch.setattr(files, "CHUNK", 2000)
    feeder, times = recorder(InputSpec.of(query, ["x"]))
    list(replay(query.path, feeder))
    fed = feeder.watcher.fed
    assert len(fed) > 2
    assert times == [*trained.times.seconds, None]
    assert [label for part in fed for label in part.batches.objects()] == list(trained.batches)
    assert [label for part in fed for label in part.phases.objects()] == ["fill", None, "heat"] * 600


def test_training_settles_whether_the_day_comes_first(tmp_path):
    (tmp_path / "a.csv").write_text("t,x\n01/12/2024 10:00,1\n01/13/2024 10:00,1\n")
    (tmp_path / "b.csv").write_text("t,x\n02/03/2024 00:00,1\n")
    feeder, times = recorder(InputSpec.of(load(Query(str(tmp_path / "a.csv"), X, time=Clock(("t",)))).query, ["x"]))
    list(replay(str(tmp_path / "b.csv"), feeder))
    assert times[0] == pd.Timestamp("2024-02-03").timestamp()


@given(st.sets(st.integers(1, 259), max_size=4))
def test_a_late_sample_is_dropped_but_a_clock_that_is_set_back_loses_none(cuts):
    sent = [*range(50), 20, *range(50, 130), *range(5, 134)]
    feeder, times = recorder(InputSpec(X, time=Clock(("t",))))
    records, edges = MessageReader(feeder.sampler, "a message"), [0, *sorted(cuts), len(sent)]
    for place, end in enumerate(edges[1:]):
        for samples in records.samples([{"t": t, "x": 1} for t in sent[edges[place] : end]]):
            feeder.feed(samples)
    assert times == [*range(130), None, *range(5, 134)]


@pytest.mark.parametrize("at_once", [1, 5, 40])
@pytest.mark.parametrize(("day", "kept"), [("2025-10-26", 18), ("2025-10-19", 13)])
def test_with_no_zone_the_hour_that_repeats_in_autumn_is_not_late(at_once, day, kept):
    minutes = [*range(90, 180, 10), *range(120, 210, 10)]
    sent = [{"t": f"{day} {minute // 60:02}:{minute % 60:02}", "x": 1} for minute in minutes]
    feeder, times = recorder(InputSpec(X, time=Clock(("t",))))
    records = MessageReader(feeder.sampler, "a message")
    for start in range(0, len(sent), at_once):
        for samples in records.samples(sent[start : start + at_once]):
            feeder.feed(samples)
    assert (len(times), feeder.tally.counts["late"]) == (kept, len(sent) - kept)
    assert times[-1] - times[0] == 60 * (170 if kept == len(sent) else 110)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("absent.csv", "there is no file"),
        ("mqtt://me:secret@127.0.0.1/t", "holds no user or password"),
        ("mqtt://127.0.0.1:port/t", "an address looks like"),
        ("mqtt://127.0.0.1", "needs a topic"),
        ("ftp://127.0.0.1/t", "a source is a file"),
    ],
)
def test_a_wrong_source_is_named(out, source, words):
    with pytest.raises(mm2nn.InputError, match=words) as caught:
        next(mm2nn.monitor(out / "cycle", source))
    assert "secret" not in str(caught.value)
