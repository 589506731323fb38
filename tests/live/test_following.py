import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mm2nn
from mm2nn.data import Clock
from mm2nn.ir.program import Field, Program
from mm2nn.live import follow, journal
from mm2nn.live.arrivals import Arrival
from mm2nn.live.monitor import SilenceTimer
from mm2nn.scoring.feeder import Feeder
from mm2nn.scoring.input_spec import InputSpec
from mm2nn.scoring.sampler import Sampler, Tally
from mm2nn.scoring.watcher import Samples
from presses import build, faulty, log, until
from support import examples, run

RECIPE = InputSpec(Program((Field("x", "x"),)), time=Clock(("t",)))


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(follow, "sleep", lambda _: None)


def append(path, content):
    with path.open("ab") as file:
        file.write(content if isinstance(content, bytes) else content.encode())


def values(arrivals, polls=3):
    return [x for _ in range(polls) for samples in next(arrivals).samples for x in samples.columns["x"]]


@settings(max_examples=examples(15))
@given(st.sets(st.integers(0, 1000), max_size=5), st.sampled_from(["utf-8-sig", "utf-16", "cp1252"]))
def test_however_a_file_is_written_each_row_is_read_once(tmp_path_factory, cuts, encoding):
    rows = [f'{t};"ä\u00b5";{t},{500 if t else 5}\r\n' for t in range(130)]
    whole, path = "".join(["t;note;x\r\n", *rows]).encode(encoding), tmp_path_factory.mktemp("log") / "a.csv"
    path.touch()
    read, position = [], {}
    for cut in [*sorted(cuts), 1000]:
        append(path, whole[path.stat().st_size : cut * len(whole) // 1000])
        read += values(follow.follow(path, Sampler(RECIPE, Tally()), position), 2)
    assert read == [t + 0.5 for t in range(130)]


@pytest.mark.parametrize("rotate", [shutil.move, shutil.copy])
def test_a_rotated_file_is_read_to_its_end_and_then_the_new_one(tmp_path, rotate):
    path = tmp_path / "a.csv"
    path.write_text("t,x\n1,1\n")
    arrivals = follow.follow(path, Sampler(RECIPE, Tally()), {})
    assert values(arrivals) == [1]
    append(path, '2,2\n2,"broken\n3,3\n')
    rotate(path, tmp_path / "a.csv.1")
    path.write_text("x,t\n4,4\n5,5\n6,6\n7,7\n8,8\n9,9\n")
    assert values(arrivals) == [2, 3, 4, 5, 6, 7, 8, 9]


def test_json_lines_are_followed_past_a_broken_one(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"t": 1, "x": 1}\n{"t": 2,\n{"t": 3, "x": 3}\n{"t": 4, "x": 4')
    assert values(follow.follow(tmp_path / "a.jsonl", Sampler(RECIPE, Tally()), {})) == [1, 3]


def test_the_wait_between_a_loggers_bundles_is_no_silence():
    now = 0
    silence = SilenceTimer(lambda: now)
    for now in range(0, 100, 20):
        silence.after(Arrival([Samples({}, np.arange(now - 20.0, now + 1), str)]))
    now = 100
    assert silence.after(Arrival()) == 0
    now = 130
    assert silence.after(Arrival()) == pytest.approx(30, abs=1)
    assert silence.after(Arrival(trouble="lost")) == 0


def test_a_finding_that_was_committed_but_not_printed_comes_next_time(out, tmp_path):
    faulty(7, 8).to_csv(tmp_path / "a.csv", index=False)
    for expected in ([(1, "7"), (2, "8")], [(2, "8")]):
        findings = mm2nn.monitor(out / "cycle", tmp_path / "a.csv", follow=True)
        assert [(line["id"], line["state"]) for _, line in zip(expected, findings, strict=False)] == expected
        findings.close()


@pytest.mark.slow
def test_a_killed_monitor_resumes_and_a_second_one_is_refused(out, tmp_path, start):
    path, text = tmp_path / "a.csv", faulty(7).to_csv(index=False) + log([1], 10).to_csv(index=False, header=False)
    path.write_text(text)
    first = start(out / "cycle", path, "--follow")
    assert first.next()["state"] == "7"
    assert "is still in state 1" in first.next()["message"]
    assert "already watching" in run("monitor", out / "cycle", path, "-f").stderr
    first.stop("kill")
    append(path, log([3, 1, 2, 3, 8, 1], 11).to_csv(index=False, header=False))
    second = start(out / "cycle", path, "--follow")
    assert [second.next()["kind"], second.next()["kind"]] == ["unknown_transition", "unknown_state"]
    assert second.stop() == 0
    assert [line["id"] for line in first.findings + second.findings][:4] == [1, 2, 3, 4]


@pytest.mark.slow
def test_a_rebuilt_result_takes_over_and_the_journal_stays(out, tmp_path, start):
    path = tmp_path / "a.csv"
    faulty(7).to_csv(path, index=False)
    running = start(out / "cycle", path, "--follow")
    build(tmp_path, running.next()["remedy"], out)
    running.tells("built anew")
    with journal.open_journal(out / "cycle") as book:
        until(lambda: book.sources()[0]["status"] == {"Press": "not known yet"})
        append(path, faulty(7, 8, start=10).to_csv(index=False, header=False))
        until(lambda: any(line["state"] == "8" for line in book.recent(9)))
        assert [line["state"] for line in book.recent(9) if line["kind"] == "unknown_state"] == ["8", "7"]


def test_tags_hold_their_values_through_a_restart_and_a_rotation(tmp_path):
    recipe = InputSpec(Program((Field("x", "x"), Field("y", "y"))), {"scan": "0.5"}, Clock(("t",)))
    path, position = tmp_path / "a.csv", {}
    path.write_text("Tag,t,Value\nx,1,7\ny,1,1\ny,2,2\n")
    assert values(follow.follow(path, Sampler(recipe, Tally()), position)) == [7]
    append(path, "y,3,3\ny,soon,0\n")
    shutil.move(path, tmp_path / "a.csv.1")
    path.write_text("y,4,4\nx,5,8\ny,5,5\n")
    assert values(follow.follow(path, Sampler(recipe, Tally()), json.loads(json.dumps(position))), 4) == [7, 7, 7, 8]


def test_a_stated_code_page_and_a_change_of_order(tmp_path):
    recipe = InputSpec(Program((Field("x", "表"),)), time=Clock(("t",)))
    sampler = Feeder(SimpleNamespace(recipe=recipe, feed=None), Tally(), encoding="shift_jis").sampler
    append(path := tmp_path / "a.csv", "t,表\n1,5\n2,6\n".encode("cp932"))
    arrivals = follow.follow(path, sampler, {})
    assert values(arrivals) == [5, 6]
    append(path, "表,t\n7,3\n".encode("cp932"))
    with pytest.raises(mm2nn.InputError, match="order"):
        next(arrivals)
