"""The default network as the pupil of a blend, derived inputs in a whole build, and shrinking."""

import numpy as np
import pandas as pd
import pytest

import mm2nn
from judges import pypmml_scores
from mm2nn.common.errors import InputError
from mm2nn.shipping.shrinking import count_weights
from support import ROOT, few_trees, run, summary_of

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("blank_charts")]
MILLING = ROOT / "samples/milling"


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    """The demo's energy, with no hand-written cut_time."""
    lines = (MILLING / "model.mfg").read_text("utf-8").splitlines()
    model = "\n".join(line for line in lines if "cut_time" not in line and "predict roughness" not in line)
    return mm2nn.build(model, tmp_path_factory.mktemp("found"), data=MILLING / "cuts.csv")[0].folder


def test_the_time_of_a_cut_is_found_and_is_as_good_as_the_hand_written_one(found, demo):
    summary = summary_of(found)
    assert any(one["rule"] == "derive_inputs" and "= length / feed" in one["text"] for one in summary["trace"])
    assert summary["validation"]["rmse"] < 1.1 * summary_of(demo / "out/energy")["validation"]["rmse"]


def test_the_export_works_out_the_derived_input_itself(found):
    cuts = pd.read_csv(MILLING / "new_cuts.csv")
    ours = mm2nn.load(found).predict(cuts).predicted_energy
    np.testing.assert_allclose(pypmml_scores(found / "model.pmml", cuts).predicted_energy, ours, rtol=1e-9)


def test_a_shrunk_result_keeps_its_size_and_is_validated_on_the_same_rows(found):
    done = run("export", found, "--to", "st", "--weights", 60)
    small = found.with_name("energy-60")
    assert done.returncode == 0, done.stderr
    assert (small / "model.st").is_file() and not (found / "model.st").exists()
    assert 40 < count_weights(small) <= 60 < count_weights(found)
    was, now = (summary_of(folder)["validation"] for folder in (found, small))
    assert (now["scheme"], now["rows"]) == (was["scheme"], was["rows"])
    assert now["rmse"] < 2 * was["rmse"] and f"{now['rmse'] / was['rmse'] - 1:+.0%}" in done.stdout
    assert mm2nn.shrink(small, 60).folder == small


@few_trees()
def test_a_category_is_shrunk_too_and_too_few_weights_are_refused(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 2)), columns=["a", "b"])
    table["y"] = np.where(table.a > table.b, "good", "bad")
    model = 'data "x.csv" process P { parameter a parameter b metric y: category } predict y using trees'
    folder = mm2nn.build(model, tmp_path, data=table)[0].folder
    shrunk = mm2nn.shrink(folder, 20)
    assert shrunk.weights <= 20 and shrunk.validation.accuracy >= shrunk.before.accuracy - 0.03
    with pytest.raises(InputError):
        mm2nn.shrink(folder, 3)
    assert not (tmp_path / "y-3").exists()
