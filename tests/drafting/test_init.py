"""A draft reads as an engineer would have written it, and builds as it stands."""

import csv
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import mm2nn
from mm2nn.analyses.registry import analysis_of
from mm2nn.language import read_model
from plants import uniform
from support import ROOT, examples, run

ROWS = 60
INPUTS, NOISE = uniform(ROWS, "ab")
BASE = INPUTS.assign(y=INPUTS.a + INPUTS.b + 0.3 * NOISE).round(4)
HOURS = pd.Series(pd.date_range("2024-03-01", periods=ROWS, freq="h"))


@pytest.fixture
def draft(tmp_path_factory):
    """The lines of the draft without their padding, and the data set that it reads."""

    def draft(table, metric="y", options=None, **saving):
        folder = tmp_path_factory.mktemp("draft")
        if isinstance(table, str):
            (folder / "rows.csv").write_text(table, encoding="utf-8")
        else:
            table.to_csv(folder / "rows.csv", index=False, **saving)
        text = mm2nn.init(folder / "rows.csv", metric, folder / "models/draft.mfg", **options or {})
        checked = read_model(folder / "models/draft.mfg")
        analysis_of(checked.analyses[0]).prepare(checked, checked.analyses[0], 0)
        (dataset,) = checked.datasets.values()
        return re.sub(r"(?m)^ +| (?= )", "", text), dataset

    return draft


@pytest.mark.parametrize(
    ("heading", "declaration"),
    [
        ("Feed rate (mm/min)", 'feed_rate [mm/min] from "Feed rate (mm/min)"'),
        ("Hardness [HRC]", 'hardness [HRC] from "Hardness [HRC]"'),
        ("Usage_kWh", 'usage [kWh] from "Usage_kWh"'),
        ("Melt (Deg C)", 'melt [Deg C] from "Melt (Deg C)"'),
        ("Melt（℉）", 'melt [℉] from "Melt（℉）"'),
        ("Head in mmWC", 'head [mmWC] from "Head in mmWC"'),
        ("Press / PSIG", 'press [PSIG] from "Press / PSIG"'),
        ("zone_f", "zone_f //"),
        ("cost_per_kg", "cost_per_kg //"),
        ("Offset (left)", 'offset from "Offset (left)"'),
        ("TypeOfSteel", 'type_of_steel from "TypeOfSteel"'),
        ("Ra", "Ra //"),
        ("2nd zone", 'x_2nd_zone from "2nd zone"'),
        ("status", 'plant_status from "status"'),
        ("not", 'plant_not from "not"'),
        ("predicted_y", 'plant_predicted_y from "predicted_y"'),
        ('Bore 2" */ }\npredict a', 'bore_2_predict_a from "Bore 2"" */ } predict a"'),
        ("???", 'column_4 from "???"'),
        ("", "column_4 from 4"),
    ],
)
def test_a_heading_gives_a_name_and_a_unit(draft, heading, declaration):
    values = NOISE[::-1].round(4)
    text, data = draft(BASE.assign(**{heading: values}))
    assert f"\nparameter {declaration}" in text
    assert data.table[re.match(r"\w+", declaration)[0]].tolist() == values.tolist()


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=examples(25))
@given(st.lists(st.text("aA_ 2()[]\"'/*\n\t°²m%é", max_size=6), min_size=3, max_size=3))
def test_any_headings_read_their_own_columns(draft, headings):
    table = pd.concat([BASE.y.rename("outcome"), BASE.a, BASE.b, BASE.a[::-1].reset_index(drop=True)], axis=1)
    data = draft(table.set_axis(["outcome", *headings], axis=1), "outcome", quoting=csv.QUOTE_ALL)[1]
    assert sorted(data.table.to_numpy().T.tolist()) == sorted(table.to_numpy().T.tolist())


def test_min_beside_max_is_no_unit(draft):
    text, _ = draft(BASE.rename(columns={"a": "Force (min)", "b": "Force (max)"}))
    assert 'force_min from "Force (min)"' in text
    assert 'force_max from "Force (max)"' in text


def test_titles_a_units_row_and_decimal_commas(draft):
    text, data = draft("Line 4\n\na;b;y\nmm;°C;kN\n" + BASE.to_csv(sep=";", decimal=",", index=False, header=False))
    assert all(line in text for line in ('data "../rows.csv"', 'decimal ","', "b [°C]", "metric y [kN]"))
    assert data.table.y.tolist() == BASE.y.tolist()


@pytest.mark.parametrize("labels", [{}, {"tool": ["A", "B"] * 30}])
def test_no_header(draft, labels):
    text, data = draft(BASE.assign(**labels), 3, header=False)
    assert "metric column_3 from 3" in text
    assert data.table.column_3.tolist() == BASE.y.tolist()


@pytest.mark.parametrize(
    ("heading", "values", "line"),
    [
        ("x", "", r"// parameter x // is empty"),
        ("x", 20, r"// parameter x // is always 20"),
        ("x", range(7, 67), r"// parameter x // an id"),
        ("x", [f"S{n}" for n in range(ROWS)], r"// parameter x: category // an id"),
        ("x", HOURS, r"// parameter x: category // a timestamp"),
        ("x", (BASE.y * 3).round(2), r"// parameter x // likely a leak"),
        ("y_max", NOISE[::-1], r"// parameter y_max // likely a leak"),
        ("x", ["01", "02", "1"] * 20, r"parameter x: category"),
        ("machine", [1, 2, 3] * 20, r"parameter machine: category"),
        ("batch_size", [100, 200, 300] * 20, r"parameter batch_size // 100 to 300"),
        ("x", ["Bad", *NOISE[1:][::-1]], r'parameter x missing "Bad" //.*check'),
        ("x", [-9999, *NOISE[1:][::-1]], r"parameter x missing -9999 //.*check"),
    ],
)
def test_what_a_column_is_taken_for(draft, heading, values, line):
    assert re.search(f"(?m)^{line}", draft(BASE.assign(**{heading: values}))[0])


@pytest.mark.parametrize("code", ["+9.90000000E+37", "-9.9E+37", "3.4028235E+38", "32767", "-32768", "65535", "99999"])
@pytest.mark.parametrize("mark", ".,")
def test_an_instruments_error_code_is_a_gap_and_hides_no_leak(draft, code, mark):
    table = BASE.assign(copy=2 * BASE.y).map(lambda value: str(value).replace(".", mark))
    table.loc[[3, 9], "a"] = table.loc[5, "copy"] = code
    data = draft(table, sep=";")[1]
    np.testing.assert_array_equal(data.table.a, BASE.a.mask(BASE.index.isin([3, 9])))
    assert set(data.table) == {"a", "b", "y"}


@pytest.mark.parametrize("others", [np.linspace(0, 30_000, ROWS - 1), [0] * (ROWS - 1)])
def test_a_code_that_may_be_a_reading_stays(draft, others):
    assert draft(BASE.assign(x=[*others[:7], 32767, *others[7:]]))[1].table.x.max() == 32767


def test_a_units_row_above_the_names(draft):
    text, _ = draft("DEG F,PSIG,g\n" + BASE.to_csv(index=False), "3")
    assert all(line in text for line in ("parameter a [DEG F]", "parameter b [PSIG]", "metric y [g]"))


def test_a_lab_value_is_a_number(draft):
    text, data = draft(BASE.assign(lead=["<0.002", "0.004", "<0.002"] * 20))
    assert '\ncensored "half"' in text
    assert data.table.lead[:2].tolist() == [0.001, 0.004]


def test_flags_of_one_outcome(draft):
    kinds = pd.Series(np.array(["dent", "scratch", "stain"])[np.arange(ROWS) % 3])
    table = pd.concat([INPUTS.assign(night=np.arange(ROWS) % 2), pd.get_dummies(kinds, dtype=int)], axis=1)
    assert set(draft(table, "dent")[1].table) == {"a", "b", "night", "dent"}
    assert set(draft(table.assign(fault=kinds), "fault")[1].table) == {"a", "b", "night", "fault"}


def test_a_column_called_table_is_an_input_unless_influxdb_wrote_it(draft):
    table = BASE.assign(table=np.arange(ROWS) // 20)
    assert "table" in draft(table)[1].table
    assert "table" not in draft(table.assign(result="_result", _time=HOURS))[1].table


def test_a_lone_input_that_fixes_the_metric_stays(draft):
    assert re.search(r"\nparameter a .*check: likely a leak", draft(BASE[["a"]].assign(y=2 * BASE.a))[0])


@pytest.mark.parametrize("layout", ["%Y-%m-%d", "%d.%m.%Y", "%Y-%m-%d 00:00:00"])
def test_a_date_and_the_time_beside_it_order_together(draft, layout):
    stamps = HOURS.sample(frac=1, random_state=0)
    table = BASE.assign(Date=stamps.dt.strftime(layout).to_numpy(), Time=stamps.dt.strftime("%H:%M").to_numpy())
    text, data = draft(table)
    assert '\norder by "Date", "Time"' in text
    assert data.order.tolist() == stamps.index.tolist()


def test_a_whole_timestamp_takes_no_duration_beside_it(draft):
    text, _ = draft(
        BASE.assign(Start=HOURS + pd.Timedelta(minutes=5), Took=[f"0:{10 + at % 40}" for at in range(ROWS)])
    )
    assert '\norder by "Start"\n' in text


def test_batches_are_grouped_and_else_times_are_ordered(draft):
    text, data = draft(BASE.assign(Time=HOURS, Lot=np.arange(ROWS) // 6))
    assert len(set(data.groups)) == 10
    assert '// order by "Time"' in text
    assert draft(BASE.assign(Time=HOURS[::-1].to_numpy()))[1].order.tolist() == list(range(ROWS))[::-1]


def test_files_are_groups(tmp_path):
    for number in range(3):
        BASE[number::3].to_csv(tmp_path / f"run{number}.csv", index=False)
    mm2nn.init(tmp_path / "run*.csv", "y", tmp_path / "draft.mfg")
    assert len(set(read_model(tmp_path / "draft.mfg").datasets["y"].groups)) == 3


def test_parts_of_a_path_are_columns(tmp_path):
    for number, seal in enumerate(["PK", "KDN"]):
        BASE[number::2].to_csv(tmp_path / f"{seal}.csv", index=False, header=False)
    assert "parameter seal: category" in mm2nn.init(tmp_path / "{seal}.csv", 3, tmp_path / "draft.mfg")
    assert set(read_model(tmp_path / "draft.mfg").datasets["column_3"].table.seal) == {"PK", "KDN"}


def test_a_workbook_with_two_tables(tmp_path):
    with pd.ExcelWriter(tmp_path / "rows.xlsx") as book:
        BASE.to_excel(book, sheet_name="May", index=False)
        BASE[:20].to_excel(book, sheet_name="June", index=False)
    with pytest.raises(mm2nn.InputError, match='`--sheet "'):
        mm2nn.init(tmp_path / "rows.xlsx", "y")
    mm2nn.init(tmp_path / "rows.xlsx", "y", tmp_path / "draft.mfg", sheet="June")
    assert read_model(tmp_path / "draft.mfg").datasets["y"].table.y.tolist() == BASE.y[:20].tolist()


def test_what_the_file_leaves_open_is_asked(draft):
    dated = BASE.assign(Day=[f"{1 + n % 12:02}/{1 + n // 12:02}/24" for n in range(ROWS)])
    with pytest.raises(mm2nn.InputError, match='`--dates "day first"`'):
        draft(dated)
    assert draft(dated, options={"dates": "day first"})[1].order.tolist() == list(range(ROWS))
    thousands = "a;y\n" + "".join(f"{n * n % 7};{1 + n % 5},{100 + n}\n" for n in range(ROWS))
    with pytest.raises(mm2nn.InputError, match='`--decimal ","`'):
        draft(thousands)
    assert draft(thousands, options={"decimal": "."})[1].table.y[0] == 1100


def test_a_wild_reading_hides_no_leak(draft):
    inputs, noise = uniform(600, "ab")
    table = inputs.assign(y=inputs.a + inputs.b + 0.3 * noise)
    table["copy"] = 2 * table.y
    table.loc[7, "y"] += 10 * table.y.std()
    text = draft(table.round(4))[0]
    assert re.findall(r"// parameter (\w+) // likely a leak", text) == ["copy"]


def test_a_word_of_a_long_heading_names_the_metric(draft):
    table = BASE.rename(columns={"y": "Concrete compressive strength (MPa)"})
    assert "predict concrete_compressive_strength" in draft(table, "Strength")[0]
    titled = "Report,Energy log,June\n" + BASE.rename(columns={"y": "Energy"}).to_csv(index=False)
    assert "predict energy\n" in draft(titled, "Energy")[0]


@pytest.mark.parametrize(
    ("table", "metric", "message"),
    [
        (BASE.rename(columns={"y": "Yield"}), "yeild", 'did you mean "Yield"'),
        (BASE.set_axis(["Oil temp", "Air temp", "y"], axis=1), "temp", "matches the columns 1"),
        (BASE, "9", 'no column "9"; it has "a", "b" and "y"'),
        (BASE.set_axis(["a", "y", "y"], axis=1), "y", "matches the columns 2"),
        (BASE.to_csv(header=False, index=False), "y", "no header"),
        (BASE.assign(y=1), "y", "the same in every row"),
        (BASE[:5], "y", "at least 12"),
        (BASE.assign(y=HOURS), "y", "60 different texts"),
        (BASE.assign(a=1, b=""), "y", "no column to predict y from"),
    ],
)
def test_refusals(draft, table, metric, message):
    with pytest.raises(mm2nn.InputError, match=message):
        draft(table, metric)


@pytest.mark.slow
def test_the_command_prints_writes_once_and_its_draft_builds(tmp_path):
    command = ("init", ROOT / "samples/milling/cuts.csv", "--metric", "Energy")
    printed = run(*command, cwd=tmp_path).stdout
    assert run(*command, "-o", "draft.mfg", cwd=tmp_path).returncode == 0
    assert (tmp_path / "draft.mfg").read_text(encoding="utf-8") == printed
    edited = printed.rstrip() + " using linear\n"
    (tmp_path / "draft.mfg").write_text(edited, encoding="utf-8")
    with pytest.raises(mm2nn.InputError, match="exists already"):
        mm2nn.init(command[1], "Energy", tmp_path / "draft.mfg")
    assert (tmp_path / "draft.mfg").read_text(encoding="utf-8") == edited
    assert "energy is predicted" in mm2nn.build(tmp_path / "draft.mfg", tmp_path / "out")[0].account


@pytest.mark.parametrize(
    ("file", "metric", "line"),
    [
        ("injection-moulding-machine-export/machine_parameters.xls", "Materialepude", "parameter lukkekraft [kN]"),
        ("pharma-tablets/Laboratory.csv", "dissolution_av", "// parameter dissolution_min"),
        ("steel-plates-faults/SteelPlatesFaults_Clean.csv", "Bumps_Fault", "// parameter other_faults"),
        ("pneumatic-cylinder/PK_1bar.csv", 2, "time 1"),
    ],
)
def test_real_tables(shared, tmp_path, file, metric, line):
    assert f"\n    {line}" in mm2nn.init(shared / "data" / file, metric, tmp_path / "draft.mfg")
    assert mm2nn.check(tmp_path / "draft.mfg")


def test_another_kind_of_table_among_the_files_is_one_fault(tmp_path):
    for name, text in {"run1": "a,b,y\n1,2,3\n2,5,4\n", "summary": "no,result\n1,2\n"}.items():
        (tmp_path / f"{name}.csv").write_text(text)
    with pytest.raises(mm2nn.InputError, match=r'^[^\n]*summary.csv has no column "y"; narrow the pattern[^\n]*$'):
        mm2nn.init(tmp_path / "*.csv", "y")
