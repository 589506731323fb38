"""The soft sensor of samples/column, whose true delays are known, on every way of running it."""

import runpy
import shutil
from io import StringIO

import numpy as np
import pandas as pd
import pytest
from starlette.testclient import TestClient

import mm2nn
import runtimes
from columns import LAB, OUTPUTS, SAMPLE, as_they_arrive, expected, new_log
from judges import assert_valid_pmml, pypmml_scores, titus_scores
from mm2nn.generators.portable.listing import Listing
from mm2nn.pipeline.logs.history import TOO_SHORT
from mm2nn.service import create_app
from predictors import assert_same
from support import run, summary_of

pytestmark = pytest.mark.slow
SIMULATOR = runpy.run_path(str(SAMPLE / "simulate.py"))


def rough_log():
    """With a missing reading, lost rows, a long outage, a repeated time and a spike."""
    log = new_log(480)
    log.loc[100:102, "Feed (m3/h)"], log.loc[150, "Reflux (m3/h)"] = np.nan, 900
    return pd.concat([log[:120], log[123:170], log[169:200], log[440:]], ignore_index=True)


def in_seconds(log):
    return log.assign(Time=(pd.to_datetime(log.Time) - pd.Timestamp(0)).dt.total_seconds(), sampled_at=np.nan)


def test_the_sample_is_what_its_script_writes(tmp_path):
    SIMULATOR["write"](tmp_path)
    for path in tmp_path.iterdir():
        pd.testing.assert_frame_equal(pd.read_csv(path), pd.read_csv(SAMPLE / path.name), atol=0.011)


def test_the_true_delays_are_recovered(column):
    found = {one["signal"]: one for one in summary_of(column)["soft_sensor"]["responses"]}
    names = ("reflux", "tray_temperature", "feed")
    assert found.keys() == set(names)
    for name, (_, _, dead_time, time_constant, gain) in zip(names, SIMULATOR["SIGNALS"].values(), strict=False):
        assert found[name]["dead_time"] / 60 == pytest.approx(dead_time, abs=2)
        assert found[name]["time_constant"] / 60 == pytest.approx(time_constant, rel=0.3)
        assert found[name]["gain"] == pytest.approx(gain, rel=0.15)


def test_a_new_log_has_the_promised_error_and_coverage(column):
    log = SIMULATOR["simulate"](6_000, seed=2)
    outputs = expected(column, log.assign(**{LAB: log[LAB][::10]}))[300:]
    truth, promised = log[LAB][300:], summary_of(column)["validation"]["rmse"]
    assert np.sqrt(((outputs.predicted_butane - truth) ** 2).mean()) == pytest.approx(promised, rel=0.3)
    assert 0.85 < truth.between(outputs.lower_butane, outputs.upper_butane).mean() < 0.95


def test_no_value_is_used_before_it_is_known(column):
    log, changed = new_log(), new_log()
    changed.loc[100, LAB] += 0.1
    changed.loc[180:, "Feed (m3/h)"] += 3
    before = expected(column, log)
    assert_same(expected(column, changed)[:145], before[:145])
    assert (expected(column, changed).predicted_butane[147:180] > before.predicted_butane[147:180]).all()


def test_the_interval_widens_as_the_last_lab_value_ages(column):
    log = new_log(480)
    fresh, stale = (expected(column, one).iloc[-1] for one in (log, log.assign(**{LAB: log[LAB][:200]})))
    assert stale.upper_butane - stale.lower_butane > 1.2 * (fresh.upper_butane - fresh.lower_butane)


def test_the_status_tells_a_short_history_and_a_frozen_sensor(column):
    log = new_log(480)
    log.loc[200:, "Tray temperature (°C)"] = 78.0
    status = expected(column, log).status
    assert (status[0], status[150]) == (TOO_SHORT.strip(), "ok")
    assert status[479] != "ok"
    assert "tray_temperature" in status[479]


def test_files_in_any_order_and_a_lab_file_score_as_the_frame_does(column, tmp_path):
    log, sensor = new_log(480), mm2nn.load(column)
    outputs, shuffled = expected(column, log), log.sample(frac=1, random_state=0)
    shuffled.to_csv(tmp_path / "shuffled.csv", index=False)
    log[:250].to_csv(tmp_path / "day_b.csv", index=False)
    log[250:].to_csv(tmp_path / "day_a.csv", index=False)
    assert_same(pd.concat(sensor.score(tmp_path / "shuffled.csv"))[OUTPUTS], outputs.loc[shuffled.index])
    assert_same(pd.concat(sensor.score(tmp_path / "day_*.csv")).sort_values("Time")[OUTPUTS], outputs)
    done = run("score", column, SAMPLE / "new_log.csv", "--lab", SAMPLE / "new_lab.csv", "-o", tmp_path / "out.csv")
    assert done.returncode == 0
    assert_same(pd.read_csv(tmp_path / "out.csv")[OUTPUTS], outputs)


def test_a_sample_between_two_rows_counts_alike_from_a_lab_file_and_live(column, tmp_path):
    log, sensor = new_log().drop(columns=LAB), mm2nn.load(column)
    log.to_csv(tmp_path / "log.csv", index=False)
    (tmp_path / "lab.csv").write_text(f"Sampled,{LAB}\n2026-03-05 01:02:50,1.9\n")
    stream, rows = sensor.stream(), log.to_dict("records")
    live = stream.predict_rows(rows[:80])
    stream.stream.report(stream.seconds_at("2026-03-05 01:02:50"), 1.9)
    live += stream.predict_rows(rows[80:])
    assert_same(pd.concat(sensor.score(tmp_path / "log.csv", lab=tmp_path / "lab.csv"))[OUTPUTS], pd.DataFrame(live))


def test_a_lab_file_with_a_time_zone_is_not_set_beside_a_log_with_none(column, tmp_path):
    (tmp_path / "lab.csv").write_text(f"Sampled,{LAB}\n2026-03-05T01:02:00Z,1.9\n")
    with pytest.raises(mm2nn.InputError, match="`zone"):
        list(mm2nn.load(column).score(SAMPLE / "new_log.csv", lab=tmp_path / "lab.csv"))


def test_a_stream_of_single_rows_scores_as_the_frame_does(column):
    log, stream = rough_log(), mm2nn.load(column).stream()
    assert_same(pd.DataFrame(map(stream.predict_row, log.to_dict("records"))), expected(column, log))


@pytest.mark.parametrize("runtime", [runtimes.in_python, runtimes.in_c, runtimes.in_structured_text])
def test_the_exports_with_state_agree(column, runtime, tmp_path):
    log, listing = rough_log(), Listing(mm2nn.load(column).predictor)
    assert_same(runtime(listing, in_seconds(log), tmp_path), expected(column, log))


def test_a_plc_can_be_given_each_lab_value_late_and_again(column, tmp_path):
    log, listing = new_log(), Listing(mm2nn.load(column).predictor)
    late = in_seconds(log)
    late["sampled_at"] = late.Time.where(late[LAB].notna())
    late[["sampled_at", LAB]] = late[["sampled_at", LAB]].shift(30).ffill()
    assert_same(runtimes.in_python(listing, late, tmp_path), expected(column, log))


def test_the_python_export_reads_the_log_as_it_is_written(column, tmp_path):
    log = new_log()
    assert_same(
        runtimes.in_python(Listing(mm2nn.load(column).predictor), log.assign(sampled_at=None), tmp_path),
        expected(column, log),
    )


def test_pfa_carries_the_state(column):
    log = rough_log()
    assert_same(expected(column / "model.pfa", log), expected(column, log))
    assert_same(titus_scores(column / "model.pfa", in_seconds(log[:130])), expected(column, log[:130]))


def test_the_stateless_exports_take_the_listed_terms(column, shared, tmp_path):
    sensor, log = mm2nn.load(column).predictor, new_log(480)
    terms, core = pd.read_csv(column / "terms.csv"), sensor.core
    raw = {"reflux": "Reflux (m3/h)", "tray_temperature": "Tray temperature (°C)", "feed": "Feed (m3/h)"}
    inputs = {}
    for name, signal, dead_time, time_constant, period, *_ in terms.itertuples(index=False):
        shifted = log[raw[signal]].shift(round(dead_time / period)).bfill()
        inputs[name] = shifted.ewm(
            alpha=1 - np.exp(-period / time_constant) if time_constant else 1, adjust=False
        ).mean()
    table = pd.DataFrame(inputs).reindex(columns=[field.column for field in core.program.fields])[400:410]
    blind = expected(column, log.drop(columns=LAB))[400:410][OUTPUTS[:3]]
    assert_valid_pmml(column / "model.pmml", shared)
    assert_same(pypmml_scores(column / "model.pmml", table)[OUTPUTS[:3]], blind)
    assert_same(runtimes.in_onnx(Listing(core), table, tmp_path)[OUTPUTS[:3]], blind)
    assert_same(next(runtimes.in_workbooks([(Listing(core), table)], tmp_path))[OUTPUTS[:3]], blind)


def test_the_stateless_exports_check_every_term(column, tmp_path):
    core, terms = mm2nn.load(column).predictor.core, pd.read_csv(column / "terms.csv", index_col="input")
    usual = ((terms["held above"] + terms["held below"]) / 2).to_dict() | {"butane_error_bar": -0.5}
    assert len(terms) > 2 * terms.signal.nunique()
    rows = [usual, *(usual | {name: value} for value in (np.nan, 1e6, -1e6) for name in terms.index)]
    table = pd.DataFrame(rows).reindex(columns=[field.column for field in core.program.fields])
    found = core.evaluate(table)
    assert found.upper_butane[0] - found.lower_butane[0] == pytest.approx(1)
    assert found.predicted_butane.isna().tolist() == [False] + [True] * len(terms) + [False] * 2 * len(terms)
    for status, signal, word in zip(
        found.status[1:], [*terms.signal] * 3, np.repeat(["empty", "outside", "outside"], len(terms)), strict=True
    ):
        assert f"{signal} is {word}" in status
    assert_same(pypmml_scores(column / "model.pmml", table[::4])[OUTPUTS], found[::4][OUTPUTS])
    assert_same(runtimes.in_onnx(Listing(core), table, tmp_path)[OUTPUTS], found[OUTPUTS])


def test_the_service_keeps_a_stream_for_each_id_and_feedback_corrects_it(column, tmp_path):
    shutil.copytree(column, tmp_path / "butane")
    log = new_log(120)
    rows = [{name: value for name, value in row.items() if value == value} for row in log.to_dict("records")]
    with TestClient(create_app(tmp_path, token="secret"), "http://localhost") as client:

        def predict(id, row):
            reply = client.post("/openscoring/model/butane", json={"id": id, "arguments": row})
            assert reply.status_code == 200, reply.text
            return reply.json()["results"]

        found = pd.DataFrame([[predict(id, row) for id in "AB"] for row in rows[:-1]])
        for id in found:
            assert_same(pd.DataFrame(found[id].tolist())[OUTPUTS], expected(column, log[:-1]))
        told = {"id": "A", "time": rows[-5]["Time"], "measured": found[0].iloc[-4]["predicted_butane"] + 0.2}
        reply = client.patch("/feedback/butane", json={"rows": [told]}, headers={"Authorization": "Bearer secret"})
        assert reply.status_code == 200, reply.text
        assert predict("A", rows[-1])["predicted_butane"] > predict("B", rows[-1])["predicted_butane"] + 0.02
        for page in ("/", "/models/butane/", "/models/butane/report.html", "/openscoring/model/butane"):
            assert client.get(page).status_code == 200


def test_a_replay_with_late_lab_values_scores_as_the_frame_does(column, tmp_path):
    result, log = shutil.copytree(column, tmp_path / "butane"), new_log()
    pd.DataFrame(as_they_arrive(log)).to_csv(tmp_path / "log.csv", index=False)
    done = run("monitor", result, tmp_path / "log.csv")
    found = pd.read_json(StringIO(done.stdout), lines=True, precise_float=True)
    assert_same(found[OUTPUTS], expected(column, log))
