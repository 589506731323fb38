"""Workers start only where they pay, and a command that takes long says so."""

import logging
import os
import time

import pytest

from mm2nn.cli import progress
from mm2nn.common.parallel import parallel_map, workers


@pytest.fixture
def two_cores(with_workers):
    if workers() < 2:
        pytest.skip("needs two cores")


def until_there_is(path):
    while not path.exists():
        time.sleep(0.01)
    return os.getpid()


def test_quick_calls_get_no_workers(two_cores):
    assert list(parallel_map([(os.getpid,)] * 4, may_be_quick=True)) == [os.getpid()] * 4


@pytest.mark.slow
def test_workers_join_in_while_a_slow_call_runs_and_end_with_its_fault(two_cores, monkeypatch, tmp_path, recwarn):
    monkeypatch.setattr("mm2nn.common.parallel.STARTING", 0)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "2")
    calls = [(until_there_is, tmp_path / "a"), (os.getpid,), ((tmp_path / "a").touch,), (abs, -3)]
    here, there, _, last = parallel_map(calls, may_be_quick=True)
    assert (here, last) == (os.getpid(), 3) and there != here

    def fail():
        raise ValueError(until_there_is(tmp_path / "b"))

    with pytest.raises(ValueError, match=str(here)):
        list(parallel_map([(fail,), ((tmp_path / "b").touch,), *[(time.sleep, 600)] * 2], may_be_quick=True))
    with pytest.raises(ProcessLookupError):
        os.kill(there, 0)
    assert not recwarn.list


def test_silence_is_broken_until_the_command_waits_for_others(monkeypatch, capfd):
    monkeypatch.setattr(progress, "LONGEST_SILENCE", 0.01)
    monkeypatch.setattr(logging.getLogger("mm2nn"), "handlers", [])
    with progress.showing_progress():
        while "still working" not in capfd.readouterr().err:
            time.sleep(0.01)
        progress.allow_silence()
        time.sleep(0.05)
        capfd.readouterr()
        logging.getLogger("mm2nn.any").info("said")
        time.sleep(0.05)
    logging.getLogger("mm2nn").setLevel(logging.NOTSET)
    assert capfd.readouterr().err == "said\n"
