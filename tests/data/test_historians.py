"""Exports with one tag to a row, and rows that are put together by period. pandas is the judge."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from mm2nn.data import Clock, Query, files, load
from mm2nn.data.historian import spool
from mm2nn.data.historian.opening import open_source, regroup_new_rows
from mm2nn.data.historian.table import Regrouping
from mm2nn.data.reader import open_sheet
from mm2nn.data.unit_mentions import in_heading
from mm2nn.ir.program import Field, Program
from mm2nn.scoring.input_spec import InputSpec
from mm2nn.scoring.sampler import Sampler, Tally

START = pd.Timestamp("2025-03-14 06:00")
READINGS = [("a", 0, 1.5), ("b", 0, 10), ("a", 1, 2.5), ("a", 2, None), ("b", 2, 30), ("a", 3, 4.5)]
WIDE = {"a": [1.5, 2.5, None, 4.5], "b": [10, 10, 30, 30]}
INFLUX = """#group,false,false,true,true,false,false,true,true
#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,dateTime:RFC3339,double,string,string
#default,_result,,,,,,,
,result,table,_start,_stop,_time,_value,_field,_measurement"""
EXPORTS = {  # the header, a good row and a bad one
    "PI": ("Tag,Timestamp,Value", "{tag},{t:%d-%b-%y %H:%M:%S},{v}", "{tag},{t:%d-%b-%y %H:%M:%S},I/O Timeout"),
    "state text": ("Time,Name,Value", "{t},{tag},{v}", "{t},{tag},Störung"),
    "no header": ("", "{tag},{t},{v}", "{tag},{t},Bad Input"),
    "own words": ("Wann,Was,Zahl", "{t},{tag},{v}", "{t},{tag},"),
    "two columns": (
        "Date,Time,Tag,Value,Status",
        "{t:%d.%m.%Y,%H:%M},{tag},{v},Good",
        "{t:%d.%m.%Y,%H:%M},{tag},0,Bad",
    ),
    "WinCC": (
        '"VarName";"TimeString";"VarValue";"Validity";"Time_ms"',
        '"{tag}";"{t:%d.%m.%Y %H:%M:%S}";{comma};1;45730250000,0',
        '"{tag}";"{t:%d.%m.%Y %H:%M:%S}";0;0;45730250000,0\n"$RT_OFF$";"{t:%d.%m.%Y %H:%M:%S}";0;2;45730250000,0',
    ),
    "Ignition": (
        "tagpath,intvalue,floatvalue,dataintegrity,t_stamp",
        "{tag},NULL,{v},192,{ms}",
        "{tag},0,NULL,516,{ms}",
    ),
    "Kepware": ("id,_NAME,_NUMERICID,_VALUE,_TIMESTAMP,_QUALITY", "{ms},{tag},0,{v},{t},192", "{ms},{tag},0,0,{t},24"),
    "OPC UA": ("NodeId,SourceTime,Value,StatusCode", "{tag},{t}Z,{v},0", "{tag},{t}Z,0,0x80050000"),
    "InfluxDB": (INFLUX, ",,0,{first},{first},{t:%FT%TZ},{v},{tag},line", ",,0,{first},{first},{t:%FT%TZ},,{tag},line"),
}


def export(system, readings):
    header, good, bad = EXPORTS[system]
    rows = [header] if header else []
    for tag, minute, value in readings:
        time = START + pd.Timedelta(minutes=minute)
        cells = {"comma": str(value).replace(".", ","), "ms": time.value // 10**6, "first": f"{START:%FT%TZ}"}
        rows.append((bad if value is None else good).format(tag=tag, t=time, v=value, **cells))
    return "\n".join(rows) + "\n"


@pytest.mark.parametrize(("system", "order"), [*((one, sorted) for one in EXPORTS), ("PI", list), ("PI", reversed)])
def test_tags_become_columns_whose_values_hold(values, system, order):
    assert values(export(system, order(READINGS)), "a", "b") == WIDE


def test_a_sampled_value_does_not_hold(values):
    assert values(export("PI", READINGS), "a", "b", sampled=("b",))["b"] == [10, None, 30, None]


def test_the_tags_of_a_scan_share_a_row_unless_states_change(values):
    text = export("state text", [(tag, n + late, n) for n in range(3) for tag, late in (("a", 0), ("b", 0.125))])
    assert values(text, "a", "b") == {"a": [0, 1, 2], "b": [0, 1, 2]}
    assert values(text, "a", "b", has_states=True)["b"] == [None, 0, 0, 1, 1, 2]


def test_a_model_that_names_the_columns_reads_them_as_they_stand(values):
    assert values(export("PI", READINGS[:3]), Field("Tag", "Tag", "category"), "Value")["Value"] == [1.5, 10, 2.5]


def test_texts_of_a_digital_tag_are_levels_and_its_system_states_are_gaps(values):
    text = export("PI", [("pump", 0, "Running"), ("pump", 1, None), ("pump", 2, "Stopped")])
    assert values(text, Field("pump", "pump", "category")) == {"pump": ["Running", None, "Stopped"]}


def test_qualities_on_which_systems_differ_must_be_named(values, faults):
    text = "Tag,Time,Value,Quality\na,2025-03-14 06:00,1,1\na,2025-03-14 06:01,2,0\n"
    assert list(faults(text, "a")) == [(None, "ambiguous-quality")]
    assert values(text, "a", reading={"goodQualities": "0"}) == {"a": [None, 2]}


def test_machines_side_by_side_keep_their_tags_apart_and_a_lot_stays_a_column(values):
    rows = [f"M{m},L{n // 4},a,{START + pd.Timedelta(minutes=n)},{n + m / 2}" for n in range(8) for m in (0, 1)]
    found = values("Machine,Lot,Tag,Time,Value\n" + "\n".join(rows), "M1.a", Field("Lot", "Lot", "category"))
    assert found == {"M1.a": [n + 0.5 for n in range(8)], "Lot": ["L0"] * 4 + ["L1"] * 4}


def test_a_tag_has_the_unit_of_its_rows(values, faults):
    text = "Tag,Time,Value,Unit\na,2025-03-14 06:00,212,°F\nb,2025-03-14 06:00,2,bar\n"
    assert values(text, Field("a", "a", unit="°C"))["a"] == [pytest.approx(100)]
    assert list(faults(text + "a,2025-03-14 06:01,100,°C\n", "a")) == [("a", "unit-clash")]


@pytest.mark.parametrize("part", [lambda one: one[0], lambda one: one[1] > 0], ids=["by tag", "by time"])
def test_the_files_of_a_glob_are_one_table(tmp_path, part):
    for key in set(map(part, READINGS)):
        (tmp_path / f"{key}.csv").write_text(export("PI", [one for one in READINGS if part(one) == key]))
    table = load(Query(str(tmp_path / "*.csv"), Program((Field("a", "a"), Field("b", "b"))))).table
    pd.testing.assert_frame_equal(table, pd.DataFrame(WIDE, dtype=float))


def test_a_late_row_settles_whether_the_day_is_first(read, monkeypatch):
    monkeypatch.setattr(files, "CHUNK", 200)
    text = "Tag,Time,Value\n" + "".join(f"a,{day:02}/03/2025 06:00,{day}\n" for day in range(1, 20))
    assert (np.diff(read(text, "a", time=Clock(("Time",))).times.seconds) == 86_400).all()


def every(seconds, way="mean", **more):
    return {"periodSeconds": str(seconds), "summary a": way, **more}


@pytest.mark.parametrize("way", ["mean", "sum", "minimum", "maximum", "last", "increase"])
def test_days_follow_the_plants_clock(read, way):
    times = pd.date_range("2025-10-25", "2025-10-28", freq="15min", tz="Europe/Berlin")
    meter = pd.Series(np.random.default_rng(0).integers(1, 9, len(times)).cumsum(), times, float)
    text = meter.tz_localize(None).rename("a").rename_axis("t").to_csv()
    found = read(text, "a", reading=every(86_400, way, zone="Europe/Berlin"), time=Clock(("t",)))
    days = meter.resample("D")
    wanted = days.first().diff().shift(-1) if way == "increase" else days.agg(way.removesuffix("imum"))
    assert found.table["a"][:3].tolist() == pytest.approx(wanted[:3].tolist())
    assert np.diff(found.times.seconds).tolist() == [86_400, 90_000, 86_400]
    assert np.isnan(found.table["a"][3]) == (way in ("sum", "increase"))


def log_in(zone, start):
    stamps = pd.date_range(start, periods=300, freq="20min", tz="UTC").tz_convert(zone)
    return pd.Series(np.arange(300.0), stamps.rename("t"), name="a")


@pytest.mark.parametrize(
    ("zone", "start", "period"),
    [
        ("Asia/Tokyo", "2025-03-28", "1D"),
        ("Europe/Berlin", "2025-03-28", "1D"),
        ("Europe/Berlin", "2025-10-24", "1D"),
        ("Europe/Berlin", "2025-10-24", "1h"),
        ("Asia/Kolkata", "2025-03-28", "1h"),
    ],
)
@pytest.mark.parametrize("is_named", [False, True])
def test_periods_and_windows_follow_the_offsets_of_a_log(read, zone, start, period, is_named):
    log, seconds, named = log_in(zone, start), pd.Timedelta(period).total_seconds(), {"zone": zone} if is_named else {}
    expected = log.resample(period)
    found = read(log.to_csv(), "a", reading=every(seconds, **named), time=Clock(("t",)))
    assert found.table["a"].tolist() == pytest.approx(expected.mean().tolist())
    assert found.times.seconds.tolist() == [start.timestamp() for start in expected.mean().index]
    found = read(log.to_csv(), "a", reading=named, time=Clock(("t",)), batch_seconds=seconds)
    assert found.batches.codes.tolist() == np.arange(len(expected.size())).repeat(expected.size()).tolist()
    sampler = Sampler(InputSpec.of(found.query, ["a"]), Tally())
    (samples,) = sampler.read(open_sheet(Path(found.query.path), sampler.fields, {})[0])
    assert samples.batches.objects().tolist() == found.batches.tolist()


def test_the_offsets_of_two_clocks_give_no_periods_until_the_zone_is_named(read, faults):
    text = log_in("Asia/Tokyo", "2025-03-28").to_csv() + log_in("UTC", "2025-03-28 00:10").to_csv(header=False)
    assert list(faults(text, "a", reading=every(86_400))) == [(None, "bad-setting")]
    assert len(read(text, "a", reading=every(86_400, zone="Asia/Tokyo")).table) == 5


def test_a_glob_is_regrouped_no_more_often_for_having_more_files(tmp_path, monkeypatch):
    calls, sheet = [], Regrouping.sheet
    monkeypatch.setattr(Regrouping, "sheet", lambda self: calls.append(1) or sheet(self))
    for minute in range(8):
        (tmp_path / f"{minute}.csv").write_text(export("PI", [("a", minute, minute), ("b", minute, 1)]))
    assert load(Query(str(tmp_path / "*.csv"), Program((Field("a", "a"),)))).table["a"].tolist() == list(range(8))
    assert len(calls) <= 2


def test_a_file_of_tags_behind_an_ordinary_one_keeps_its_rows(tmp_path):
    (tmp_path / "1.csv").write_text("Timestamp,a,b\n2025-03-13 06:00,0.5,5\n")
    (tmp_path / "2.csv").write_text(export("PI", READINGS))
    table = load(Query(str(tmp_path / "*.csv"), Program((Field("a", "a"), Field("b", "b"))))).table
    assert table["b"].tolist() == [5, *WIDE["b"]]


def test_the_rows_of_tags_are_not_searched_for_units(read):
    before = in_heading.cache_info().misses
    read(export("PI", [(tag, minute, minute) for minute in range(100) for tag in ("TI101", "TI102")]), "TI101")
    assert in_heading.cache_info().misses - before < 20


def test_a_growing_file_keeps_the_offsets_that_it_has_shown(tmp_path):
    log, path, fields = log_in("Europe/Berlin", "2025-03-28"), tmp_path / "a.csv", (Field("a", "a"),)
    reading, memory, days = every(86_400, scan="0"), {}, []
    for start in range(0, len(log), 40):
        log[start : start + 40].to_csv(path)
        source, _, layout = open_source(path, fields, reading)
        sheet, memory = regroup_new_rows(source, layout, fields, reading, json.loads(json.dumps(memory)))
        days += [block.cells(row) for block in sheet.blocks() for row in range(len(block.rows))]
    assert [(start, float(mean)) for start, mean in days] == [
        (str(start), mean) for start, mean in log.resample("1D").mean()[:-1].items()
    ]


def test_a_sum_with_a_hole_and_a_meter_that_was_reset_are_gaps(values):
    text = "t,a\n" + "".join(f"{t},{t % 45}\n" for t in range(91) if t not in (70, 71, 72))
    assert values(text, "a", reading=every(30, "sum"))["a"][:3] == [435, 660, None]
    assert values(text, "a", reading=every(30, "increase"))["a"][:2] == [30, None]


def test_a_wrong_reading_of_a_meter_spoils_both_periods_and_a_standstill_is_none(values):
    meter = [("a", n, 0 if n == 60 else 1_000 + n) for n in range(181)] + [("a", 330, 1_181), ("a", 360, 1_182)]
    assert values(export("PI", meter), "a", reading=every(3_600, "increase"))["a"][:6] == [None, None, 60, 0, 0, 2]


def test_an_amount_that_is_stored_on_change_counts_at_each_step(values):
    amounts = [("a", 10 * n, amount) for n, amount in ((0, 1), (1, 2), (4, 3), (5, 4), (7, 0), (30, 5), (31, 6))]
    assert values(export("PI", amounts), "a", reading=every(3_600, "sum"))["a"] == [14, 4, 0, 0, 0, None]


def test_the_usual_quality_is_the_good_one_whatever_training_had(values):
    text = "Tag,Time,Value,Quality\n" + "".join(f"a,2025-03-14 06:0{n},{n},{100 * (n < 4)}\n" for n in range(5))
    assert values(text, "a") == values(text, "a", reading={"usual qualities": "Good"}) == {"a": [0, 1, 2, 3, None]}
    assert values(text.replace("100", "192"), "a", reading={"usual qualities": "0"})["a"][-1] is None


def test_a_mean_weighs_each_value_by_how_long_it_holds(values):
    text = export("PI", [("a", 0, 10), ("a", 45, 30), ("a", 190, 0), ("b", 30, 1), ("b", 170, 2)])
    found = values(text, "a", "b", reading=every(3_600), sampled=("b",))
    assert found == {"a": [15, 30, 30, 30], "b": [1, None, 2, None]}


def test_a_marker_is_no_part_of_a_mean_and_energy_needs_its_summary(values, faults):
    text, reading = "t,a (kWh)\n0,1\n1,-9999\n2,3\n", {"periodSeconds": "10"}
    assert list(faults(text, "a (kWh)", reading=reading)) == [("a (kWh)", "ambiguous-summary")]
    field = Field("a", "a (kWh)", missing=("-9999",))
    assert values(text, field, reading=reading | {"summary a (kWh)": "mean"}) == {"a": [2]}


some_readings = st.lists(
    st.tuples(st.sampled_from("ab"), st.integers(0, 60), st.none() | st.integers(0, 99)),
    min_size=8,
    unique_by=lambda one: one[:2],
).map(lambda rest: [("a", -1, 5), ("b", -1, 7), *rest])


@settings(max_examples=12, derandomize=True, phases=[Phase.generate])
@given(some_readings)
def test_any_readings_in_small_windows(tmp_path_factory, readings):
    (path := tmp_path_factory.mktemp("tags") / "a.csv").write_text(export("PI", readings))
    query = Query(str(path), Program((Field("a", "a"), Field("b", "b"))), has_states=True)
    with pytest.MonkeyPatch.context() as patch:
        for module, name, size in ((files, "CHUNK", 150), (spool, "PAGE", 2), (spool, "CELLS_IN_A_WINDOW", 20)):
            patch.setattr(module, name, size)
        table = load(query).table
    wide = pd.DataFrame(readings).fillna(-1).pivot(index=1, columns=0, values=2).ffill().replace(-1, np.nan)
    np.testing.assert_array_equal(table, wide)


@settings(max_examples=12, derandomize=True, phases=[Phase.generate])
@given(some_readings, st.sampled_from([{"scan": "30"}, *(every(420, way, scan="0") for way in ("mean", "increase"))]))
def test_a_file_that_grows_gives_the_rows_of_the_whole(tmp_path_factory, readings, reading):
    path, fields = tmp_path_factory.mktemp("tags") / "a.csv", (Field("a", "a"), Field("b", "b"))
    readings, memory, rows = sorted(readings, key=lambda one: one[1]), {}, []
    for start in range(0, len(readings), 3):
        path.write_text(export("PI", readings[start : start + 3]))
        source, _, layout = open_source(path, fields, reading)
        sheet, memory = regroup_new_rows(source, layout, fields, reading, json.loads(json.dumps(memory)))
        rows += [
            [block.cells(n)[sheet.places[tag]] for tag in "ab"]
            for block in sheet.blocks()
            for n in range(len(block.rows))
        ]
    path.write_text(export("PI", readings))
    whole = load(Query(str(path), Program(fields), reading=reading)).table
    assert len(whole) - 2 <= len(rows)
    grown = np.array([[float(cell or "nan") for cell in row] for row in rows]).reshape(-1, 2)
    whole = whole.to_numpy()[: len(rows)].copy()
    if "increase" in reading.values():  # only a later reading shows a standstill, or a wrong reading
        either = np.isnan(grown[:, 0] + whole[:, 0])
        grown[either, 0] = whole[either, 0] = np.nan
    np.testing.assert_allclose(grown[1:], whole[1:])


def test_under_every_a_position_counts_the_columns_of_the_file(values, faults):
    reading, second = {"periodSeconds": "10"}, Field("x", "x", position=2)
    assert values("a,b,t\n1,5,0\n3,7,1\n", second, reading=reading) == {"x": [6]}
    assert list(faults("t,b,b\n0,1,5\n1,3,7\n", second, reading=reading)) == [("x", "ambiguous-column")]
