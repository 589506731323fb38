"""Models of logs as engineers write them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import mm2nn
import runtimes
from judges import titus_scores
from mm2nn.analyses.predict.report.step_response import StepResponse
from mm2nn.common.errors import InputError
from mm2nn.generators.portable.listing import Listing
from mm2nn.ir.predictor import Metric
from mm2nn.ir.stateful import Tap
from mm2nn.learning.blend import BlendCandidate
from mm2nn.learning.dynamics.correction import Correction, Reports
from mm2nn.learning.dynamics.course import Log
from mm2nn.learning.rows import Rows
from mm2nn.pipeline.leakage import giveaways
from mm2nn.transforms.race_dynamics import FEW
from predictors import assert_same
from support import summary_of

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("blank_charts")]


def make_log(rows=600, seed=0, every="min"):
    """y follows a after seven rows."""
    random = np.random.default_rng(seed)
    a, b = (pd.Series(random.normal(size=rows)).ewm(alpha=0.4).mean() * 2 + 10 for _ in "ab")
    y = 2 * a.shift(7).bfill() + random.normal(0, 0.1, rows)
    return pd.DataFrame(
        {"t": pd.date_range("2024-02-26", periods=rows, freq=every).astype(str), "a": a, "b": b, "y": y}
    )


@pytest.fixture
def build(tmp_path):
    def built(log, process, statement="predict y", data='time "t"'):
        log.to_csv(tmp_path / "log.csv", index=False)
        (tmp_path / "model.mfg").write_text(f'data "log.csv" {{ {data} }}\nprocess P {{ {process} }}\n{statement}\n')
        return mm2nn.build(tmp_path / "model.mfg", tmp_path / "out")[0].folder

    return built


def dead_times(result):
    return {one["signal"]: one["dead_time"] for one in summary_of(result)["soft_sensor"]["responses"]}


def error(result, log):
    return (mm2nn.load(result).predict(log.drop(columns="y")).predicted_y - log.y)[50:].std()


@pytest.mark.parametrize("using", ["", "using linear", "using network", "using trees"])
def test_each_family_learns_from_the_history(build, using):
    result = build(make_log(), "signal a signal b metric y", f"predict y {using}")
    assert dead_times(result)["a"] == 420
    assert error(result, make_log(seed=1)) < (0.4 if "trees" in using else 0.15)
    assert summary_of(result)["grade"] == "good"  # a cause that acts later is no leak


def test_the_account_names_an_equations_delays_and_a_signal_that_repeats_the_metric(tmp_path):
    log = make_log(200).assign(b=lambda log: 3 * log.y)
    text = 'data "log" { time "t" } process P { signal %s metric y } predict y using linear'
    delayed, leaking = (mm2nn.build(text % name, tmp_path, log)[0].account for name in "ab")
    assert "where a is delayed by 7 min" in delayed and "computed from" not in delayed
    assert "computed from" in leaking


@pytest.mark.parametrize(("stated", "low", "high"), [("4 min", 240, 240), ("10 .. 20 min", 600, 1200)])
def test_a_stated_delay_holds(build, stated, low, high):
    assert (
        low <= dead_times(build(make_log(), f"signal a delay {stated} metric y", "predict y using linear"))["a"] <= high
    )


def test_a_flow_delays_what_is_upstream(build):
    upstream = "process Mixer { parameter a }\nflow Mixer -> P delay 7 min\npredict y using linear"
    assert error(build(make_log(), "parameter b metric y", upstream), make_log(seed=1)) < 0.15


def test_a_rate_stands_in_for_the_clock_and_each_batch_has_its_own_history(build):
    log = pd.concat([make_log(150, seed).assign(run=f"r{seed}") for seed in range(5)], ignore_index=True).drop(
        columns="t"
    )
    result = build(log, "signal a metric y", "predict y using linear", 'rate 2 [Hz] batch "run"')
    assert dead_times(result) == {"a": 3.5}
    sensor = mm2nn.load(result)
    assert_same(sensor.predict(log)[150:300], sensor.predict(log[150:300]))


def test_uneven_rows_and_an_outage_leave_the_delay(build):
    log = make_log(1500).drop(range(700, 800)).sample(frac=0.8, random_state=0).sort_index()
    assert dead_times(build(log, "signal a signal b metric y", "predict y using linear"))["a"] == pytest.approx(
        420, abs=60
    )


def test_expressions_look_back(build, tmp_path):
    def with_y(log):
        return log.assign(y=log.a.shift(3) + log.b.rolling(5).mean() + 2 * log.a.diff(2))[5:]

    terms = 'parameter p = delay("a", 3 min) parameter q = mean("b", 5 min) parameter r = slope("a", 2 min)'
    terms = terms.replace('"a"', 'column("a")').replace('"b"', 'column("b")')
    result, log = build(with_y(make_log()), f"{terms} metric y", "predict y using linear"), with_y(make_log(seed=1))
    assert error(result, log) < 0.02
    sensor = mm2nn.load(result)
    assert_same(runtimes.in_python(Listing(sensor.predictor), log, tmp_path), sensor.predict(log))


def test_the_calendar_gives_inputs_and_dates_choose_rows(build, tmp_path):
    log = make_log(24 * 40, every="h")
    times = pd.to_datetime(log.t)
    log["y"] = 0.5 * times.dt.hour + 3 * (times.dt.weekday + 1) + 2 * times.dt.month + (times >= "2024-04-01") * 99
    calendar = "parameter h = hour(time) parameter d = weekday(time) parameter m = month(time) metric y"
    result = build(log, calendar, 'predict y using linear { where time < "2024-04-01" }')
    assert summary_of(result)["rows"] == (times < "2024-04-01").sum()
    sensor, known = mm2nn.load(result), log[times < "2024-04-01"]
    assert (sensor.predict(known).predicted_y - known.y).abs().max() < 0.2
    assert_same(runtimes.in_python(Listing(sensor.predictor), known, tmp_path), sensor.predict(known))
    with pytest.raises(InputError, match="zone"):
        sensor.predict(known.assign(t=known.t + "+09:00"))


def test_a_date_chooses_the_rows_of_a_plain_table(build):
    result = build(
        make_log(), "parameter a metric y", 'predict y using linear { where column("t") < "2024-02-26 05:00" }', ""
    )
    assert summary_of(result)["rows"] == 300


def test_a_category_follows_its_signal(build):
    log, new = (one.assign(y=np.where(one.y > 20, "high", "low")) for one in (make_log(), make_log(seed=1)))
    result = build(log, "signal a signal b metric y: category")
    assert (mm2nn.load(result).predict(new).predicted_y == new.y).mean() > 0.9


def test_the_lab_alone_is_followed_where_no_signal_helps(build):
    def walk(seed):
        return make_log(seed=seed).assign(y=np.random.default_rng(seed).normal(size=600).cumsum())

    result, new = build(walk(0), "signal b metric y reported after 2 min"), walk(1)
    assert (mm2nn.load(result).predict(new).predicted_y - new.y)[20:].std() < 1.2 * new.y.diff(2).std()


def test_a_jump_is_followed_though_training_had_none(build):
    sparse = [one.assign(y=one.y[::5]) for one in (make_log(), make_log(seed=1))]
    result = build(sparse[0], "signal a metric y reported after 10 min", "predict y using linear")
    jumped = sparse[1].assign(y=sparse[1].y + 2 * (sparse[1].index > 300))
    assert (mm2nn.load(result).predict(jumped).predicted_y - jumped.y)[450:].abs().mean() < 0.25


def test_a_jump_is_followed_through_errors_that_wander():
    def reports(seed):
        noise = lfilter([0.6], [1, -0.8], np.random.default_rng(seed).normal(size=3000))
        return Reports(np.arange(3000.0), noise, np.zeros((0, 3000)))

    usual, log = reports(0), Log(pd.DataFrame(), np.ones(3000), 60, {}, reported_after=30)
    correct, new = Correction.unfitted(log, usual.clock, 10 * usual.residuals).fit(usual), reports(1)
    left = correct(replace(new, residuals=new.residuals + 5 * (new.clock >= 1000)))
    assert left[1060:1160].mean() < 2 and left[1300:1800].mean() < 0.9


def test_a_signal_that_the_model_does_not_use_has_no_delay_and_no_check(build, monkeypatch):
    def only_few(plans, *_):
        return BlendCandidate(tuple(plans), np.array([plan.name == FEW for plan in plans], float))

    monkeypatch.setattr("mm2nn.transforms.race_dynamics.fit_blend", only_few)
    monkeypatch.setattr("mm2nn.learning.dynamics.distributed_lag.MOST_TERMS", 1)
    monkeypatch.setattr("mm2nn.transforms.find_delays._without_idle", lambda state, _: state)
    log = make_log(200).assign(c=lambda log: log.b[::-1].to_numpy())
    result = build(log, "signal a signal b signal c metric y", "predict y { keep c }")
    facts, sensor = summary_of(result), mm2nn.load(result)
    assert [one["name"] for one in facts["removed"] if one["rule"] == "race_dynamics"] == ["b"]
    assert {one["signal"]: one["is_shown"] for one in facts["soft_sensor"]["responses"]} == {"a": True, "c": False}
    assert_same(sensor.predict(log.drop(columns="b")), sensor.predict(log.assign(b=99)))
    assert sensor.predict(log.assign(c=13 + log.c / 10)).status[100].startswith("c ")


@pytest.mark.parametrize(("found", "delay"), [(Tap(), 0), (Tap(2, 0.2), 0), (Tap(), 6), (Tap(20, 3), 6)])
def test_a_dead_time_is_where_its_curve_begins(found, delay):
    assert StepResponse(1, -1.0 * (np.arange(40) >= delay), found).as_drawn().tap == Tap(delay)


def test_a_change_that_passes_is_told_from_one_that_lasts():
    fading = np.exp(-np.arange(1, 40) / 4)
    lasting, passing = (StepResponse(1, changes, Tap(0, 4)) for changes in (1 - fading, fading))
    assert passing.is_passing and not lasting.is_passing and lasting.as_drawn() is lasting


def test_foreseen_peaks_are_no_suspects_and_the_verdict_compares_on_one_set_of_rows(build):
    random, log = np.random.default_rng(0), make_log(1000)
    log["a"] = random.normal(size=1000) + 15 * (log.index % 80 == 40)
    log["y"] = log.a + random.normal(0, 0.7, 1000) + (log.a > 8) * np.linspace(0, 14, 1000)
    log.loc[803, "y"] += 9
    facts = summary_of(build(log, "signal a metric y", "predict y using linear"))
    assert [one["rows"] for one in facts["suspects"]] == [["log.csv:805"]]
    ordinary = log.y.diff()[500:].drop((log.y[500:] - log.y[500:].mean()).abs().nlargest(10).index)
    assert float(facts["key_figures"][0]["note"].split()[-1]) == pytest.approx((ordinary**2).mean() ** 0.5, rel=0.01)


def test_a_gain_that_fades_is_refitted_alike_in_the_exports(build, tmp_path):
    log = make_log(1800)
    truth = 20 + (log.y - 20) * np.linspace(1.6, 0.2, len(log)) + log.b
    log = log.assign(y=truth[::4])
    result = build(log[:1200], "signal a signal b metric y reported after 10 min", "predict y using linear")
    sensor, part = mm2nn.load(result), log[1000:1200]
    errors = (sensor.predict(log).predicted_y - truth)[1200:]
    fixed = np.linalg.lstsq(np.column_stack([log.a.shift(7).bfill(), log.b, log.b**0])[:1200], truth[:1200])[0]
    assert errors.std() < 0.4 * (truth - fixed[0] * log.a.shift(7) - fixed[1] * log.b)[1200:].std()
    assert_same(pd.DataFrame(map(sensor.stream().predict_row, part.to_dict("records"))), sensor.predict(part))
    in_seconds = part.assign(t=60.0 * part.index, sampled_at=np.nan)
    assert_same(runtimes.in_c(Listing(sensor.predictor), in_seconds, tmp_path), sensor.predict(part))
    assert_same(titus_scores(result / "model.pfa", in_seconds[:60]), sensor.predict(part[:60]))


@pytest.mark.parametrize("form", ["%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M:%S"])
def test_the_python_export_reads_dates_as_training_did(build, form, tmp_path):
    log = make_log(200, every="h")
    log["t"] = pd.to_datetime(log.t).dt.strftime(form)
    sensor = mm2nn.load(build(log, "signal a metric y", "predict y using linear"))
    assert_same(runtimes.in_python(Listing(sensor.predictor), log, tmp_path), sensor.predict(log))


def test_times_headed_minute_are_not_taken_for_seconds(build):
    with pytest.raises(InputError):
        build(make_log().assign(minute=range(600)), "signal a metric y", data='time "minute"')


def test_a_table_in_order_is_compared_with_its_last_value(shared, tmp_path):
    (built,) = mm2nn.build(shared / "cases" / "predict" / "last-value-wins" / "model.mfg", tmp_path)
    summary = summary_of(built.folder)
    assert summary["validation"]["last_value_rmse"] == pytest.approx(0.118, abs=0.01)
    assert summary["grade"] != "good"


def test_optimize_searches_the_settings_of_a_log(build):
    log = make_log().assign(s=np.random.default_rng(0).uniform(0, 4, 600))
    log["y"] += (log.s - 3) ** 2 * 5
    statements = "predict y using network { hidden 4 }\noptimize { minimize y }"
    result = build(log, "signal a parameter s in 0 .. 4 metric y", statements).parent
    (best,) = (path for path in result.iterdir() if path.name.startswith("optim"))
    assert pd.read_csv(next(best.glob("*.csv"))).s[0] == pytest.approx(3, abs=0.6)


@pytest.mark.parametrize(
    ("process", "data"),
    [
        ("parameter a metric y reported after 5 min", ""),
        ('parameter a = delay(column("a"), 90 s) metric y', 'time "t"'),
    ],
)
def test_a_history_needs_a_clock_that_fits(build, process, data):
    with pytest.raises(InputError):
        build(make_log(), process, data=data)


def test_an_earlier_lab_value_is_no_leak():
    random = np.random.default_rng(0)
    y = pd.Series(random.normal(size=2000).cumsum()).round(3)
    late = y.to_numpy()[np.maximum(np.arange(2000) - random.integers(1, 4, 2000), 0)]
    table = pd.DataFrame({"y": y, "last": y.shift(2), "late": late, "held": y[::5].reindex(y.index).ffill().shift(1)})
    table = table.assign(copy=y, offset=y + 1, noisy=(y + random.normal(0, 0.002, 2000)).round(3), next=y.shift(-1))
    rows = Rows(table, Metric("y", ""), np.arange(2000))
    assert set(giveaways(rows, table.columns[1:])) == {"copy", "offset", "noisy", "next"}
