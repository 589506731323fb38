import csv
import io

import numpy as np
import pandas as pd
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mm2nn.data import write_csv


def written(table):
    file = io.BytesIO()
    write_csv(table, file)
    return file.getvalue().decode()


def test_types_gaps_and_repeated_names(tmp_path):
    table = pd.DataFrame({0: [0.1, np.nan], 1: pd.Categorical(["01", None]), 2: [16777217, 2], 3: ["a,b", None]})
    write_csv(table.set_axis(["x", "Code", "Code", "°C"], axis=1), tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_bytes().decode() == 'x,Code,Code,°C\n0.1,01,16777217,"a,b"\n,,2,\n'


@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0")), max_size=8))
def test_texts_are_verbatim(texts):
    rows = csv.reader(io.StringIO(written(pd.DataFrame({"t": pd.Series(texts, dtype=object)})), newline=""))
    assert list(rows) == [["t"], *([text] for text in texts)]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.floats(allow_infinity=False), min_size=1, max_size=20))
def test_numbers_read_back_exactly(read, numbers):
    np.testing.assert_array_equal(read(written(pd.DataFrame({"x": numbers})), "x").table["x"], numbers)
