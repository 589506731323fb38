"""A log that is rotated while its monitor is down: each row that can be found comes once and in order."""

import bz2
import gzip
import json
import lzma
import os
import random
import subprocess
import time
from itertools import count

import pyarrow as pa
import pytest

from mm2nn.ir.program import Field, Program
from mm2nn.live import arrivals, follow
from mm2nn.scoring.input_spec import InputSpec
from mm2nn.scoring.sampler import Sampler, Tally
from support import require

RECIPE = InputSpec(Program((Field("x", "x"),)))
PACKERS = {
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
    ".zst": lambda content: pa.compress(content, "zstd", asbytes=True),
}


class Plant:
    """A log, and a monitor that starts from its stored position each time."""

    def __init__(self, folder):
        self.folder, self.log, self.stored, self.clock = folder, folder / "a.csv", "{}", count(1_700_000_000)

    def write(self, name, *values, header="note,x\n"):
        """Adds rows, a second after the last were written."""
        path = self.folder / name
        is_new = not path.exists() or not path.stat().st_size
        with path.open("a") as file:
            file.write(header * is_new + "".join(f"fine,{value}\n" for value in values))
        os.utime(path, (next(self.clock),) * 2)

    def rotate(self, name):
        """Compresses as the name says, which gives the file the time of today."""
        path = self.folder / name
        if path.suffix in PACKERS:
            path.write_bytes(PACKERS[path.suffix](self.log.read_bytes()))
            self.log.unlink()
        else:
            self.log.rename(path)

    def watch(self, polls=20):
        position, tally = json.loads(self.stored), Tally()
        source = follow.follow(self.log, Sampler(RECIPE, tally), position)
        read = [x for _ in range(polls) for samples in next(source).samples for x in samples.columns["x"]]
        self.stored, self.losses = json.dumps(position), tally.counts["not read"]
        return read


@pytest.fixture
def plant(tmp_path, monkeypatch):
    for module in (follow, arrivals):
        monkeypatch.setattr(module, "sleep", lambda _: None)
    return Plant(tmp_path)


def rotated(plant, older, *names):
    """The monitor has read 1. Then come 2, a rotation, 3, a rotation, and so on."""
    plant.write(older, -1)
    plant.write("a.csv", 1)
    assert plant.watch() == [1]
    for value, name in enumerate(names, 2):
        plant.write("a.csv", value)
        plant.rotate(name)
    plant.write("a.csv", len(names) + 2)


@pytest.mark.parametrize(
    "names",
    [
        "a.csv.11 a.csv.10 a.csv.9 a.csv.8 a.csv.7 a.csv.6 a.csv.5 a.csv.4 a.csv.3 a.csv.2 a.csv.1",
        "a.csv.6 a.csv.5.gz a.csv.4.bz2 a.csv.3.xz a.csv.2.zst a.csv.1",
        "a.3.csv a.2.csv a.1.csv",
        "a_1.csv a_2.csv a_3.csv",
        "a.csv-20241230 a.csv-20241231.gz a.csv-20250101",
        "a.csv.2024-12-31_22 a.csv.2024-12-31_23 a.csv.2025-01-01_00",
        "a-30.12.2024.csv a-31.12.2024.csv a-01.01.2025.csv",
    ],
)
def test_rotated_files_are_read_in_order_wherever_the_monitor_stops(plant, names):
    rotated(plant, *names.split())
    for stranger in ("a-2.csv", "a2.csv", "a_scored.csv", "a-2-20250102.csv"):
        plant.write(stranger, -2)
    expected, stored = list(range(2, len(names.split()) + 2)), plant.stored
    assert (plant.watch(30), plant.losses) == (expected, 0)
    plant.stored = stored
    assert [x for _ in range(30) for x in plant.watch(polls=1)] == expected


@pytest.mark.parametrize(
    ("damage", "expected", "named"),
    [
        (lambda folder: (folder / "a.csv.2.gz").unlink(), [2, 4, 5], "a.csv.2"),
        (lambda folder: (folder / "a.csv.1").unlink(), [2, 3, 5], "a.csv.1"),
        (lambda folder: (folder / "a.csv.3").unlink(), [3, 4, 5], "a.csv"),
        (lambda folder: os.truncate(folder / "a.csv.2.gz", 20), [2, 4, 5], "a.csv.2.gz"),
        (lambda folder: (folder / "a.csv.2.gz").rename(folder / "a.csv.2.zip"), [2, 4, 5], "a.csv.2.zip"),
        (lambda folder: (folder / "a.csv.1").write_text("other,y\nfine,1\nfine,2\n"), [2, 3, 5], "a.csv.1"),
        (lambda folder: (folder / "a.csv.1").write_text("note,x\nfine,4\nfine,4"), [2, 3, 4, 5], "a.csv.1"),
    ],
)
def test_what_cannot_be_read_is_named_and_the_rest_is_read(plant, caplog, damage, expected, named):
    rotated(plant, "a.csv.4", "a.csv.3", "a.csv.2.gz", "a.csv.1")
    damage(plant.folder)
    assert (plant.watch(), plant.losses) == (expected, 1)
    assert f"{plant.folder / named} " in caplog.text


def test_a_file_that_only_may_be_a_rotation_is_named_and_not_read(plant, caplog):
    rotated(plant, "a.csv.old", "a.csv.old", "a.csv.old")
    assert (plant.watch(), plant.losses) == ([4], 2)
    assert "a.csv.old" in caplog.text


@pytest.mark.parametrize("start", [None, "", "note,x\n"])
@pytest.mark.parametrize("is_first", [True, False])
def test_a_monitor_that_stopped_before_a_files_first_row_misses_none(plant, start, is_first):
    if is_first:
        plant.write("a.csv-20250101", -1)
    else:
        plant.write("a.csv", 1)
        assert plant.watch() == [1]
        plant.rotate("a.csv-20250101")
    if start is not None:
        plant.write("a.csv", header=start)
    assert plant.watch() == []
    for value, name in ((2, "a.csv-20250102"), (None, "a.csv-20250103"), (3, "a.csv-20250104")):
        plant.write("a.csv", *[value] * bool(value))
        plant.rotate(name)
    plant.write("a.csv", 4)
    assert (plant.watch(), plant.losses) == ([2, 3, 4], 0)


def test_files_that_begin_alike_are_told_apart(plant):
    plant.write("a.csv", 0)
    assert plant.watch() == [0]
    for value, name in ((1, "a.csv.2"), (2, "a.csv.1")):
        plant.write("a.csv", value)
        plant.rotate(name)
        plant.write("a.csv", 0)
    assert plant.watch() == [1, 0, 2, 0]


def test_a_copy_that_leaves_the_log_as_it_is_repeats_no_row(plant):
    plant.write("a.csv", 1)
    assert plant.watch() == [1]
    plant.write("a.csv", 2)
    plant.write("a.csv.1", 1, 2)
    plant.write("a.csv", 3)
    assert plant.watch() == [2, 3]


def test_a_logger_that_writes_on_after_a_hole_is_followed(plant, monkeypatch):
    monkeypatch.setattr("mm2nn.live.tail.LONGEST_ROW", 100)
    plant.write("a.csv", 1)
    assert plant.watch() == [1]
    plant.rotate("a.csv.1")
    plant.log.write_bytes(bytes(20_000) + b"fine,2\n")
    assert plant.watch() == [2]
    plant.write("a.csv", 3)
    assert plant.watch() == [3]


def test_a_position_of_the_first_release_goes_on_through_rotations(plant):
    rotated(plant, "a.csv.3", "a.csv.2", "a.csv.1")
    plant.stored = json.dumps({key: json.loads(plant.stored)[key] for key in ("offset", "mark", "head", "rows")})
    assert (plant.watch(), plant.losses) == ([2, 3, 4], 0)


@pytest.mark.parametrize(
    "settings",
    ["create", "copytruncate", "nocreate; compress", "copytruncate; compress; delaycompress; extension .csv"],
)
def test_logrotate_at_random_moments_loses_and_repeats_no_row(plant, tmp_path_factory, settings):
    """Under copytruncate the logger knows of no new file, so it writes no new header."""
    own, chance, read, values = tmp_path_factory.mktemp("logrotate"), random.Random(settings), [], count(1)
    (own / "conf").write_text("\n".join([f'"{plant.log}" {{', "rotate 99", "missingok", *settings.split("; "), "}"]))
    plant.clock = iter(time.time, None)
    plant.write("a.csv", next(values))
    read += plant.watch()
    for _ in range(40):
        match chance.choice(["write", "write", "rotate", "rotate", "watch"]):
            case "write":
                plant.write("a.csv", next(values), header="" if "copytruncate" in settings else "note,x\n")
            case "rotate":
                subprocess.run([require("logrotate"), "-f", "-s", own / "state", own / "conf"], check=True)
            case "watch":
                read += plant.watch(polls=chance.randint(1, 4))
                assert not plant.losses
    assert read + plant.watch(60) == list(range(1, next(values)))
