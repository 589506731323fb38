import csv
import io
import subprocess

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from openpyxl import load_workbook

from mm2nn.data import write_csv
from mm2nn.ir.program import Field
from support import libreoffice

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", '=HYPERLINK("a","b")']


def written(table):
    file = io.BytesIO()
    write_csv(table, file)
    return file.getvalue().decode()


def test_types_gaps_and_repeated_names(tmp_path):
    table = pd.DataFrame({0: [0.1, np.nan], 1: pd.Categorical(["01", None]), 2: [16777217, 2], 3: ["a,b", None]})
    write_csv(table.set_axis(["x", "Code", "Code", "°C"], axis=1), tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_bytes().decode() == 'x,Code,Code,°C\n0.1,01,16777217,"a,b"\n,,2,\n'


@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0")), max_size=8))
def test_texts_are_verbatim_but_for_a_space_before_a_formula(texts):
    rows = csv.reader(io.StringIO(written(pd.DataFrame({"t": pd.Series(texts, dtype=object)})), newline=""))
    for (cell,), text in zip(rows, ["t", *texts], strict=True):
        assert cell == text or (cell == f" {text}" and text.lstrip()[0] in "=+-@")


def test_formulas_keep_their_meaning_and_signed_numbers_their_spelling(read):
    numbers = ["-1.5", "+5", "-1 234,5", "-1e-3", "-5%", "-", "--", "-inf"]
    text = written(pd.DataFrame({"=t": FORMULAS + numbers}))
    assert [cell for (cell,) in csv.reader(io.StringIO(text))] == [" =t", *(f" {one}" for one in FORMULAS), *numbers]
    assert read(text, Field("t", "=t", "category")).table["t"].tolist() == FORMULAS + numbers


@pytest.mark.slow
def test_a_spreadsheet_runs_no_cell(tmp_path):
    write_csv(pd.DataFrame({"=2+2": FORMULAS, "x": -1.5}), tmp_path / "ours.csv")
    (tmp_path / "plain.csv").write_text("=1+1")
    convert = [*libreoffice(), "--convert-to", "xlsx"]
    subprocess.run([*convert, "ours.csv", "plain.csv"], cwd=tmp_path, check=True, capture_output=True, timeout=120)
    ours, plain = (load_workbook(tmp_path / name).active for name in ("ours.xlsx", "plain.xlsx"))
    assert (plain["A1"].data_type, {cell.data_type for cell in ours["A"]}, ours["B2"].value) == ("f", {"s"}, -1.5)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.floats(allow_infinity=False), min_size=1, max_size=20))
def test_numbers_read_back_exactly(read, numbers):
    np.testing.assert_array_equal(read(written(pd.DataFrame({"x": numbers})), "x").table["x"], numbers)
