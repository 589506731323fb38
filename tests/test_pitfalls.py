"""Inputs that hurt users of comparable tools, where no test of a single package shows the whole way."""

import numpy as np
import pandas as pd
import pytest

import mm2nn
from judges import pypmml_scores, titus_scores
from mm2nn.language import read_model
from plants import built, uniform, write_model
from predictors import assert_same


def test_a_unit_typed_in_a_cell_is_named_with_its_file_row_and_column(tmp_path):
    table, noise = uniform(50, ["depth"])
    model = write_model(tmp_path, table.assign(y=noise))
    table = table.assign(y=noise).astype(object)
    table.loc[35, "depth"] = "12 mm"
    table.to_csv(tmp_path / "rows.csv", index=False)
    with pytest.raises(mm2nn.InputError, match=r'rows\.csv, row 37, column "depth": "12 mm" is not a number'):
        mm2nn.check(model)


def test_twelve_shuffled_steps_are_put_in_order(tmp_path):
    steps = np.random.default_rng(0).permutation(12)
    table = pd.DataFrame({"step": [f"Step {step + 1}" for step in steps], "x": steps, "y": steps})
    model = write_model(tmp_path, table, data='order by "step"', hidden_columns=["step"])
    assert read_model(model).datasets["y"].order.tolist() == steps.tolist()


@pytest.mark.slow
def test_levels_that_look_like_gaps_and_a_prediction_above_all_training_targets(tmp_path):
    table, noise = uniform(60, "a")
    table["region"] = [None, *np.resize(["NA", "None", "EU"], 59)]
    table["y"] = 10 * table.a + 4 * (table.region == "NA") - 4 * (table.region == "None") + 0.05 * noise
    folder = built(tmp_path, table, "predict y { hidden 3  keep region }").folder
    rows = pd.DataFrame({"a": [0, 0, 0, 1.3], "region": ["NA", "None", "EU", "NA"]})
    ours = mm2nn.load(folder).predict(rows)
    assert ours.predicted_y[:3].tolist() == pytest.approx([4, -4, 0], abs=0.5)
    assert ours.predicted_y[3] > table.y.max()
    assert_same(pypmml_scores(folder / "model.pmml", rows), ours)
    assert_same(titus_scores(folder / "model.pfa", rows), ours)
    assert read_model(tmp_path / "model.mfg").datasets["y"].table.region.isna().sum() == 1
