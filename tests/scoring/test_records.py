import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mm2nn.common.errors import InputError
from mm2nn.scoring import Model
from mm2nn.scoring.records import FEW_ROWS
from predictors import FIELDS, PREDICTORS, RAW
from support import examples

TEMP, SIZE, TOOL = (field.column for field in FIELDS)
GOOD = {TEMP: 20.0, SIZE: 2, TOOL: "01"}
MODELS = [
    Model(replace(PREDICTORS["network"], reading=reading))
    for reading in ({}, {"decimal": ","}, {"decimal": ".", "censored": "half"})
]
NUMBERS = st.floats(-100, 100) | st.sampled_from(
    [
        *(None, "", " ", np.nan, np.inf, -np.inf, 3, True, -9999, np.float32(2.5), np.int64(4), np.float64("nan")),
        *("12", "1.5", "1,5", "1.500", "1,500", " 7 ", "1e1", "1e999", "-9999.0", "n/a", "NaN", "inf", "<2", "12 mm"),
    ]
)
LEVELS = st.sampled_from([None, np.nan, "", " ", "01", "1", 1, 1.0, 7, True, " A&B <5>", "NA", "?", "not set", "C"])
RECORDS = st.fixed_dictionaries({TEMP: NUMBERS, SIZE: NUMBERS, TOOL: LEVELS})


def by_frame(model, record):
    (outputs,) = model.predict(pd.DataFrame([record])).to_dict("records")
    return {name: None if pd.isna(value) else value for name, value in outputs.items()}


@settings(max_examples=examples(120), derandomize=True, deadline=None)
@given(st.sampled_from(MODELS), st.lists(RECORDS, min_size=1, max_size=3))
def test_records_score_as_frames_do_alone_or_among_many(model, records):
    expected = [pytest.approx(by_frame(model, record), abs=1e-9) for record in records]
    assert [model.predict_row(record) for record in records] == expected
    many = model.predict_rows(records * (FEW_ROWS + 1))
    assert many == expected * (FEW_ROWS + 1)
    assert json.loads(json.dumps(many, allow_nan=False)) == many


@pytest.mark.parametrize("value", [[1], {"a": 1}, 10**400, "\ud800"], ids=["list", "object", "huge", "half"])
@pytest.mark.parametrize("column", [TEMP, TOOL])
def test_odd_json_declines_its_row_only(column, value):
    bad, good = MODELS[0].predict_rows([{**GOOD, column: value}, GOOD])
    assert (bad["predicted_energy"], good["status"]) == (None, "ok")
    assert bad["status"].encode().startswith((b"temp is", b"tool is"))


def test_keys_match_as_columns_do_and_convert_their_unit():
    other = {TOOL.upper(): "01", "spare": [], "Temp (K)": 293.15, SIZE: 2}
    assert MODELS[0].predict_row(other) == pytest.approx(MODELS[0].predict_row(GOOD))


@pytest.mark.parametrize("record", [{TEMP: 1, TOOL: "1"}, {}])
def test_an_absent_key_is_named(record):
    with pytest.raises(InputError, match=f'no column "{SIZE}"'):
        MODELS[0].predict_rows([GOOD, record])


def test_no_records():
    assert MODELS[0].predict_rows([]) == []


@pytest.mark.parametrize("name", ["committee", "forest", "classifier"])
def test_eight_threads_on_a_fresh_model_equal_one(name):
    def score(model, seed):
        frame = RAW.sample(200, replace=True, random_state=seed)
        records = frame.to_dict("records")
        return model.predict(frame).to_csv(), model.predict_rows(records), list(map(model.predict_row, records))

    shared = Model(replace(PREDICTORS[name]))
    with ThreadPoolExecutor(8) as threads:
        found = list(threads.map(score, [shared] * 8, range(8)))
    assert found == [score(Model(PREDICTORS[name]), seed) for seed in range(8)]
