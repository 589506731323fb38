"""Conditions on dates choose the rows that pandas chooses."""

import pandas as pd
import pytest

import mm2nn
from mm2nn.data.frames import Frame
from mm2nn.language import read_model
from mm2nn.language.source import AS_TEXT

HOURS = pd.date_range("2026-03-27", periods=96, freq="h")  # Europe's clocks skip an hour on the 29th
DAY = '"2026-03-28"'


def chosen(stamps, condition, declared="", settings=""):
    table = pd.DataFrame({"Stamp": stamps, "a": range(len(stamps))}).assign(y=lambda table: table.a % 7)
    text = f"""data "rows" {{ {settings} where {condition} }}
    process P {{ parameter a {declared} metric y }} predict y"""
    (dataset,) = read_model(AS_TEXT, Frame(table), text=text).datasets.values()
    return dataset.table.a.tolist()


@pytest.mark.parametrize(
    "stamps",
    [HOURS, HOURS.strftime("%d.%m.%Y %H:%M"), HOURS.strftime("%Y-%m-%d"), HOURS.as_unit("s").asi8],
    ids=["ISO", "day first", "days", "Unix"],
)
def test_a_date_stands_for_its_day_in_any_column(stamps):
    assert chosen(stamps, f'column("Stamp") == {DAY}') == list(range(24, 48))
    assert chosen(stamps, f'column("Stamp") in ({DAY}, "2026-03-30", "rework")') == [*range(24, 48), *range(72, 96)]
    others = [*range(24), *range(48, 96)]
    assert chosen(stamps, f"{DAY} != stamp", 'parameter stamp: category from "Stamp"') == others
    assert chosen(stamps, f"not (time in ({DAY}))", settings='time "Stamp"') == others


def test_levels_that_look_like_dates_are_still_levels():
    for lots in (
        ["2026-03-28", "2026-03-27", "2026-03-28", "rework"],
        ["2026-03-28", "2026-03-28-B", "2026-03-28", "7"],
    ):
        assert chosen(lots * 5, f'column("Stamp") == {DAY}') == list(range(0, 20, 2))
        assert chosen(lots * 5, f'column("Stamp") != "{lots[1]}"') == [row for row in range(20) if row % 4 != 1]
    with pytest.raises(mm2nn.InputError) as refusal:
        chosen(["03/04/2026 10:00", "04/03/2026 10:00"] * 10, 'column("Stamp") != "2026-03-04"')
    assert refusal.value.faults[0].check == "ambiguous-date"


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "Europe/Berlin", "America/St_Johns", "UTC"])
def test_a_time_that_gives_its_offset_counts_as_it_is_written(zone):
    stamps, rows = HOURS.tz_localize("UTC").tz_convert(zone), pd.RangeIndex(96)
    assert chosen(stamps, 'hour(column("Stamp")) < 6') == rows[stamps.hour < 6].tolist()
    assert chosen(stamps, f"time <= {DAY}", settings='time "Stamp"') == rows[stamps.day <= 28].tolist()
    assert chosen(stamps, "hour(time) < 6", settings='time "Stamp" zone "UTC"') == rows[HOURS.hour < 6].tolist()


def test_expressions_under_every_keep_the_written_clock():
    settings = 'time "Stamp" every 12 h'
    assert chosen(HOURS.tz_localize("Asia/Tokyo"), f"time == {DAY} and hour(time) < 6", settings=settings) == [29.5]


def test_a_formula_compares_dates_only_where_they_are_written_alike():
    declared = f'parameter off = column("Stamp") == {DAY}'
    assert chosen(HOURS.strftime("%Y-%m-%d"), "off", declared) == list(range(24, 48))
    assert chosen(HOURS.strftime("%d.%m.%Y"), 'column("Stamp") == "28.03.2026"') == list(range(24, 48))
    for stamps, *model in (
        (HOURS, "a >= 0", declared),
        (HOURS.strftime("%d.%m.%Y"), "off", declared),
        (HOURS, f"day != {DAY}", 'parameter day: category = column("Stamp")'),
        (HOURS.strftime("%d.%m.%Y %H:%M"), 'column("Stamp") != "28.03.2026"'),
    ):
        with pytest.raises(mm2nn.InputError) as refusal:
            chosen(stamps, *model)
        assert [fault.check for fault in refusal.value.faults] == ["bad-date"]


def test_the_zone_is_asked_for_where_the_written_clock_is_lost():
    table = pd.DataFrame({"Stamp": HOURS.tz_localize("Asia/Tokyo"), "y": HOURS.hour})
    text = 'data "rows" { time "Stamp" %s } process P { parameter h = hour(time) metric y } predict y'
    with pytest.raises(mm2nn.InputError, match="zone"):
        mm2nn.check(text % "", table)
    assert mm2nn.check(text % 'zone "Asia/Tokyo"', table) == ["y"]


@pytest.mark.parametrize("settings", ["", 'time "Other"'])
@pytest.mark.parametrize("formula", [f'column("Stamp") > {DAY}', 'hour(column("Stamp"))'])
def test_an_input_reads_no_time_but_the_data_blocks(formula, settings):
    with pytest.raises(mm2nn.InputError) as refusal:
        chosen(HOURS, "a >= 0", f"parameter late = {formula}", settings)
    assert refusal.value.faults[0].check == "needs-log"
