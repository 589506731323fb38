"""The remarks on a metric that is mostly zero."""

import re

import numpy as np
import pandas as pd

from mm2nn.analyses.predict.report.zeros import remark_on_zeros
from mm2nn.language import read_model
from mm2nn.pipeline.scores import Score

ROWS = np.arange(200)
SCRAP = 3.0 * ((ROWS >= 150) & (ROWS % 2 == 0) | (ROWS < 150) & (ROWS % 50 == 0))


def remarks(measured, predicted):
    measured, predicted = measured[:, None], predicted[:, None]
    score = Score("shuffled", ROWS, ROWS % 3, measured, predicted, predicted, 0 * ROWS, ROWS >= 0, 0)
    return list(remark_on_zeros(score, "y", ["a"]))


def test_the_risk_is_told_only_if_the_predictions_show_it():
    for predicted, figures in ((ROWS, ["86%", "50%", "2%"]), (-ROWS, ["86%"]), (0 * ROWS, ["86%"])):
        assert re.findall(r"\d+%", remarks(SCRAP, predicted)[0]) == figures
    assert remarks(SCRAP + 1, ROWS) == remarks(-SCRAP, ROWS) == []


def test_the_advised_lines_predict_whether_there_is_any(tmp_path):
    metric, statement = re.findall("`(.*?)`", remarks(SCRAP, ROWS)[1])
    pd.DataFrame({"a": ROWS, "y": SCRAP}).to_csv(tmp_path / "d.csv", index=False)
    (tmp_path / "m.mfg").write_text(f'data "d.csv" process P {{ parameter a metric y [kg] {metric} }} {statement}')
    assert (read_model(tmp_path / "m.mfg").datasets["any_y"].table.any_y == "some").tolist() == (SCRAP > 0).tolist()
