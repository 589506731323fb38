"""Units that a table states, and lab values beyond a limit."""

import re

import numpy as np
import pandas as pd
import pytest

import mm2nn
from judges import pypmml_scores
from mm2nn.data.conversion import Conversion
from mm2nn.data.stated_units import stated_units
from mm2nn.ir.program import Field
from mm2nn.language import read_model
from plants import uniform


def read(folder, declared, *tables, settings=""):
    for number, table in enumerate(tables):
        (folder / f"{number}.csv").write_text(table, encoding="utf-8")
    (folder / "m.mfg").write_text(
        f'data "*.csv" {{ {settings} }} process P {{ parameter a {declared} metric y }} predict y', encoding="utf-8"
    )
    return read_model(folder / "m.mfg").datasets["y"]


@pytest.mark.parametrize(
    ("declared", "table", "value"),
    [
        ('[mm/min] from "Feed (m/min)"', "Feed (m/min),y\n2,1\n", 2000),
        ('[mm/min] from "Feed (mm/min)"', "Feed [m/min],y\n2,1\n", 2000),
        ('from "Feed (mm/min)"', "Feed (m/min),y\n2,1\n", 2000),
        ("[°C]", "a (°F),y\n212,1\n", 100),
        ("[MPa]", "a,y\nbar,mm\n30,1\n", 3),
        ("[s]", "a,y\n[min],[mm]\n2,1\n", 120),
        ('[rpm] from "a (RPM)"', "a (RPM),y\n2,1\n", 2),
        ('[bar] from "a (max)"', "a (max),y\n2,1\n", 2),
        ('[bar] from "a (min)"', "a (min),y\n2,1\n", 2),
        ('[%] from "a (1)"', "a (1),y\n2,1\n", 2),
    ],
)
def test_values_arrive_in_the_models_unit(tmp_path, declared, table, value):
    assert read(tmp_path, declared, table).table.a.tolist() == pytest.approx([value])


def test_each_file_has_its_own_unit_and_markers_come_first(tmp_path):
    dataset = read(tmp_path, "[mm] missing -1", "a (m),y\n2,1\n-1,1\n", "a (cm),y\n3,1\n-1,1\n")
    np.testing.assert_allclose(dataset.table.a, [2000, np.nan, 30, np.nan])
    assert dataset.notes == ('a is converted to mm from the m of "a (m)".',)


def test_another_dimension_is_refused(tmp_path):
    with pytest.raises(mm2nn.InputError, match=r'"a \(kg\)" is in kg, which can\'t be converted to mm'):
        read(tmp_path, "[mm]", "a (kg),y\n2,1\n")


@pytest.mark.slow
def test_scoring_converts_too(tmp_path):
    table, noise = uniform(40, "a")
    table = pd.DataFrame({"a (m)": 2 + table.a, "y (kJ)": 3 * table.a + 0.01 * noise})
    table.to_csv(tmp_path / "rows.csv", index=False)
    (tmp_path / "m.mfg").write_text(
        'data "rows.csv" process P { parameter a [mm] metric y [J] } predict y { hidden 2 }'
    )
    folder = mm2nn.build(tmp_path / "m.mfg", tmp_path)[0].folder
    (tmp_path / "new.csv").write_text("a,b\ncm,s\n250,1\n")
    (again,) = mm2nn.build(folder / "network.xmi", tmp_path / "again", folder / "data.csv")
    predictions = [
        pypmml_scores(folder / "model.pmml", pd.DataFrame({"a (m)": [2.5]})),
        mm2nn.load(folder).predict(pd.DataFrame({"a (mm)": [2500]})),
        mm2nn.load(again.folder).predict(pd.DataFrame({"a (m)": [2.5]})),
        next(mm2nn.load(folder / "model.pfa").score(tmp_path / "new.csv")),
    ]
    assert [one.predicted_y[0] for one in predictions] == pytest.approx([1500] * 4, rel=0.03)
    with pytest.raises(mm2nn.InputError, match="can't be converted"):
        mm2nn.load(folder).predict(pd.DataFrame({"a (s)": [2.5]}))


def test_a_trained_field_has_the_unit_of_its_own_heading():
    """Also where an earlier version did not read that unit, and so trained on the values as they stand."""
    field = Field("a", "a (mmH2O)", unit="bar")
    found = [stated_units([field], [name], (), {field.column: 0}, "") for name in (field.column, "a (mbar)")]
    assert [(one.conversions, one.problems) for one in found] == [({}, []), ({"a": Conversion("mbar", 0.001)}, [])]


@pytest.mark.parametrize(
    ("heading", "seconds"), [("t (MS)", 0.05), ("t_ms", 0.05), ("Zeit in min", 3000), ("t (UTC)", 50)]
)
def test_a_clock_has_its_stated_unit(tmp_path, heading, seconds):
    dataset = read(tmp_path, "", f"{heading},a,y\n50,1,1\n", settings=f'time "{heading}"')
    assert dataset.times.seconds.tolist() == pytest.approx([seconds])


def test_the_line_that_a_refusal_names_settles_it(tmp_path):
    for table, declared in (("a (ΔK),y", "[°C]"), ("a (mmFoo),y", '[bar] from "a (mmFoo)"')):
        with pytest.raises(mm2nn.InputError) as refusal:
            read(tmp_path, declared, f"{table}\n2,1\n")
        assert read(tmp_path, re.search("`a (.*)`", str(refusal.value))[1], f"{table}\n2,1\n").table.a[0] == 2
    with pytest.raises(mm2nn.InputError, match=r'`time "t \(m\)" \[s\]`'):
        read(tmp_path, "", "t (m),a,y\n2,1,1\n", settings='time "t (m)"')
    assert read(tmp_path, "", "t (m),a,y\n2,1,1\n", settings='time "t (m)" [min]').times.seconds[0] == 120


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_table_of_numbers_with_one_accented_level(tmp_path, encoding):
    (tmp_path / "oil.csv").write_bytes(
        ("a;y\n" + "".join(f"{k if k % 5 else 'Öl'};0,{k}\n" for k in range(200))).encode(encoding)
    )
    assert read(tmp_path, ": category").table.a[0] == "Öl"


def test_a_censored_value_names_its_cell_and_the_setting(tmp_path):
    with pytest.raises(mm2nn.InputError, match=r'row 3, column "a": "<0.002" is not a number.*`censored "half"`'):
        read(tmp_path, "", "a,y\n0.1,1\n<0.002,1\n")


@pytest.mark.parametrize(
    ("rule", "values"), [("half", [0.001, 500]), ("limit", [0.002, 500]), ("zero", [0, 500]), ("missing", [np.nan] * 2)]
)
@pytest.mark.parametrize("table", ["a,y\n<0.002,1\n> 500,1\n7,1\n", "a;y\n≤0,002;1\n>=500;1\n7;1\n"])
def test_censored_values(tmp_path, rule, values, table):
    np.testing.assert_allclose(read(tmp_path, "", table, settings=f'censored "{rule}"').table.a, [*values, 7])


def test_a_header_in_capitals_has_the_models_unit(values):
    fields = Field("length", "Length (mm)", unit="mm"), Field("time", "Time (s)", unit="s")
    assert values("LENGTH (MM),TIME (S)\n2,3\n", *fields) == {"length": [2], "time": [3]}
