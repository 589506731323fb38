from datetime import UTC, datetime

import pytest

from mm2nn.data import Clock, Query, load
from mm2nn.ir.program import Field, Program

NOON = datetime(2023, 4, 13, 12, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("header", "cell", "clock", "seconds"),
    [
        ("t", "2023-04-13T12:00:00.25", Clock(("t",)), NOON + 0.25),
        ("t", "2023-04-13 14:00:00+02:00", Clock(("t",)), NOON),
        ("t", "13/04/2023 12:00", Clock(("t",)), NOON),
        ("d;t", "13.04.23;12.00.01", Clock(("d", "t")), NOON + 1),
        ("d;t", "2023-04-13 00:00:00;12:00:00", Clock(("d", "t")), NOON),
        ("d;t", "20230413;120000", Clock(("d", "t"), format="%Y%m%d %H%M%S"), NOON),
        ("t", "1500", Clock((1,), "ms"), 1.5),
        ("t [min]", "2,5", Clock(("t [min]",)), 150),
        ("t", "0.25", Clock(("t",)), 0.25),
        ("t", "01:00:30", Clock(("t",)), 3630),
    ],
)
def test_times_in_seconds_and_as_written(read, header, cell, clock, seconds):
    data = read(f"{header};x\n{';' * header.count(';')};0\n{cell};1\n", "x", time=clock)
    assert data.times.seconds.tolist() == [seconds]
    assert data.times.written(0) == cell.replace(";", " ").replace(" 00:00:00", "")
    assert data.left_out == {"the `time` value is empty": 1}


def test_times_of_day_run_past_midnight(read):
    seconds = read("t,x\n23:59:59,1\n00:00:01,2\n", "x", time=Clock(("t",))).times.seconds
    assert seconds[1] - seconds[0] == 2


@pytest.mark.parametrize(
    ("cells", "clock", "check", "words"),
    [
        (("1", "2", "soon"), Clock(("t",)), "bad-date", 'row 4, column "t": "soon"'),
        (("2023-02-01", "2023-02-30"), Clock(("t",)), "bad-date", "row 3"),
        (("03/04/23 10:00",), Clock(("t",)), "ambiguous-date", "day first"),
        (("999", '"1,250"'), Clock(("t",)), "ambiguous-number", "row 3"),
        (("2023", "23-1"), Clock(("t",), format="%Y"), "bad-date", "row 3"),
    ],
)
def test_what_is_no_time_is_refused(faults, cells, clock, check, words):
    assert words in faults("t,x\n" + "".join(f"{cell},1\n" for cell in cells), "x", time=clock)["t", check]


def test_a_rate_restarts_in_each_file(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text("x\n5\n6\n")
    data = load(Query(str(tmp_path / "*.csv"), Program((Field("x", "x"),)), rate=2000, batch_by_file=True))
    assert data.times.seconds.tolist() == [0, 0.0005, 0, 0.0005]
    assert data.times.written(1) == "0.0005 s"
    assert data.groups.tolist() == [0, 0, 1, 1]
    assert list(data.table) == ["x"]
