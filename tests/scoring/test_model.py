from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from mm2nn.common.errors import InputError
from mm2nn.data import files
from mm2nn.ir.expressions import Constant, Reference, as_level, call
from mm2nn.ir.predictor import Metric, Predictor
from mm2nn.ir.program import Define, Field, Program
from mm2nn.scoring import Model, load

FEED = Field("feed", "Feed rate", missing=("-9999",))
TOOL = Field("tool", "Tool", "category")
DOUBLE = call("*", Reference("feed"), 2)


def model_of(fields, prediction, **reading):
    status = call("if", call("isMissing", Reference("predicted_y")), "declined", "ok")
    program = Program(fields, (Define("predicted_y", prediction), Define("status", status)))
    return Model(Predictor(Metric("y", "y"), program, ("predicted_y", "status"), reading))


ONE = model_of((FEED,), DOUBLE)
TWO = model_of((FEED, TOOL), call("if", call("isIn", as_level(Reference("tool")), "01", "a"), DOUBLE))


@pytest.fixture
def scored(tmp_path):
    def scored(model, text):
        (tmp_path / "new.csv").write_text(text, "utf-8")
        return pd.concat(model.score(tmp_path / "new.csv"))

    return scored


def test_any_column_order_spare_columns_and_the_same_index():
    frame = pd.DataFrame({"spare": 0, "Tool": [" A", "c", "01"], "Feed rate": [1, 2, 3]}, index=[7, 7, 2])
    outputs = TWO.predict(frame)
    assert outputs.index.tolist() == [7, 7, 2]
    np.testing.assert_array_equal(outputs["predicted_y"], [2, np.nan, 6])


@pytest.mark.parametrize("dtype", ["int64", "Int64", "float32", "object", "string", "category"])
def test_any_dtype(dtype):
    frame = pd.DataFrame({"Feed rate": [1, -9999], "Tool": [1, 1]}).astype({"Feed rate": dtype})
    np.testing.assert_array_equal(TWO.predict(frame)["predicted_y"], [2, np.nan])


def test_text_or_infinity_declines_that_row_only():
    outputs = ONE.predict(pd.DataFrame({"Feed rate": [0.1, "12 mm", np.inf, None, "1,234"]}))
    assert outputs["predicted_y"].notna().tolist() == [True, False, False, False, False]
    assert outputs["status"][:4].tolist() == [
        "ok",
        'feed is "12 mm", not a number',
        'feed is "inf", not a number',
        "declined",
    ]
    assert "inf" in ONE.predict(pd.DataFrame({"Feed rate": [np.inf]}))["status"][0]


def test_the_reading_settings_apply(scored):
    model = model_of((FEED,), DOUBLE, decimal=",")
    assert scored(model, "Feed rate\n1,234\n")["predicted_y"].tolist() == [2.468]
    assert model.predict(pd.DataFrame({"Feed rate": ["1,234", 1.234]}))["predicted_y"].tolist() == [2.468] * 2


def test_an_absent_column_is_named(scored):
    with pytest.raises(InputError, match='no column "Tool"'):
        TWO.predict(pd.DataFrame({"Feed rate": [1]}))
    with pytest.raises(InputError, match='no column "Tool"'):
        scored(TWO, "Feed rate\n")


def test_no_rows(scored):
    assert TWO.predict(pd.DataFrame({"Feed rate": [], "Tool": []})).shape == (0, 2)
    assert scored(TWO, "Feed rate,Tool\n").shape == (0, 4)


def test_threads_agree():
    frames = [pd.DataFrame({"Feed rate": np.arange(500.0) + shift, "Tool": 1}) for shift in range(16)]
    with ThreadPoolExecutor(8) as pool:
        for frame, outputs in zip(frames, pool.map(TWO.predict, frames), strict=True):
            assert outputs["predicted_y"].tolist() == (2 * frame["Feed rate"]).tolist()


def test_a_file_keeps_its_cells_and_colliding_columns(scored, monkeypatch):
    monkeypatch.setattr(files, "CHUNK", 30)
    result = scored(TWO, "Code;Code;status;Tool;Feed rate\nx;007;new;01;1,50\n;;old;a;?\n;;;a;1;2\n")
    assert list(result) == ["Code", "Code", "input_status", "Tool", "Feed rate", "predicted_y", "status"]
    assert result.loc[0].tolist() == ["x", "007", "new", "01", "1,50", 3, "ok"]
    assert result["status"][1:].tolist() == ['feed is "?", not a number', "the row has 6 cells where the table has 5"]
    assert result["Feed rate"][2] == "1;2"


def test_a_blank_line_in_one_column_is_a_row(scored):
    assert scored(ONE, "Feed rate\n1\n\n2\n")["status"].tolist() == ["ok", "declined", "ok"]


def test_a_predictor_with_no_fields(scored):
    mean = model_of((), Constant(5.0))
    assert scored(mean, "a;b\n1,5;2\n3;4\n").to_numpy().tolist() == [["1,5", "2", 5, "ok"], ["3", "4", 5, "ok"]]
    assert mean.predict(pd.DataFrame(index=[3, 4]))["predicted_y"].tolist() == [5, 5]


def test_load_says_what_it_takes(tmp_path):
    (tmp_path / "energy").mkdir()
    (tmp_path / "energy" / "summary.json").touch()
    (tmp_path / "a.txt").touch()
    for name, message in {"": "name one of .*energy", "a.txt": "not a .pmml", "b.pfa": "no file"}.items():
        with pytest.raises(InputError, match=message):
            load(tmp_path / name)
