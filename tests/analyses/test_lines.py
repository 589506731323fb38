"""A downstream model takes the predictions of those upstream."""

import numpy as np
import pytest

import mm2nn
from judges import pypmml_scores, titus_scores
from plants import uniform
from predictors import assert_same

pytestmark = pytest.mark.slow
MODEL = """
data "rows.csv" { group by "run" }
process Mix { parameter a  metric viscosity  metric lumps: category }
process Bake { parameter b  parameter thin = 1 / viscosity  metric y }
flow Mix -> Bake
predict viscosity using linear
predict lumps using linear
predict y { inputs thin, lumps, b  hidden 4 }
predict y using linear as inline { measured viscosity, lumps }
"""


@pytest.fixture(scope="module")
def line(tmp_path_factory):
    folder, (table, noise) = tmp_path_factory.mktemp("line"), uniform(240, "ab")
    table["viscosity"] = 3 + table.a + 0.2 * noise
    table["lumps"] = np.where(table.a > 0.3, "yes", "no")
    table["y"] = 9 / table.viscosity + table.b + (table.lumps == "yes") + 0.01 * noise[::-1]
    table.assign(run=range(240)).to_csv(folder / "rows.csv", index=False)
    (folder / "m.mfg").write_text(MODEL)
    return {one.folder.name: one for one in mm2nn.build(folder / "m.mfg", folder)}, table


def test_the_line_is_validated_from_its_settings_alone(line):
    results, table = line
    scored = mm2nn.load(results["y"].folder).predict(table[["a", "b"]])
    assert results["y"].summary["validation"]["rmse"] == pytest.approx((scored.predicted_y - table.y).std(), rel=0.25)
    assert results["y"].summary["validation"]["rmse"] > 4 * results["inline"].summary["validation"]["rmse"]
    np.testing.assert_allclose(scored.predicted_viscosity, 3 + table.a, atol=0.08)


def test_one_export_holds_the_whole_line(line):
    folder, rows = line[0]["y"].folder, line[1][["a", "b"]].head(6).copy()
    rows.loc[0, "a"], rows.loc[1, "a"] = np.nan, 1.5
    ours = mm2nn.load(folder).predict(rows)
    assert np.isnan(ours.predicted_y[0])
    assert ours.status[1].startswith("a is outside")
    assert_same(pypmml_scores(folder / "model.pmml", rows), ours)
    assert_same(titus_scores(folder / "model.pfa", rows), ours)
