"""The watch over a continuous log, on a simulated pump whose faults are known."""

import runpy

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from scipy import stats

import mm2nn
from mm2nn.analyses.anomalies.runtime.judge import disturbed_for
from mm2nn.analyses.anomalies.runtime.model import Baseline
from mm2nn.analyses.anomalies.runtime.shift import MARKS, shift_of
from mm2nn.analyses.anomalies.runtime.watcher import ADVICE
from mm2nn.analyses.anomalies.summary import AnomaliesSummary
from mm2nn.learning.alarm_limits import shared_limits
from mm2nn.scoring.feeder import Feeder
from mm2nn.scoring.sampler import Tally
from mm2nn.scoring.score_recordings import replay, score_units
from mm2nn.service import create_app
from support import ROOT, Forgetful, summary_of

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("blank_charts")]
pump = runpy.run_path(str(ROOT / "samples/pump/simulate.py"))["pump"]
NORMAL, NEW, FAULT = pump(4 * 1440, 0), pump(1440, 1), slice(600, 699)


def build(folder, log=NORMAL, clauses="", data='time "time"'):
    log.to_csv(folder / "log.csv", index=False)
    signals = " ".join(f"signal {name}" for name in log.columns[1:])
    (folder / "m.mfg").write_text(
        f'data "log.csv" {{ {data} }} process P {{ {signals} {clauses} }} anomalies watch {{ false alarms 1% }}'
    )
    return mm2nn.build(folder / "m.mfg", folder)[0].folder


def score(result, log):
    log.to_csv(result.parent / "new.csv", index=False)
    return pd.concat(score_units(result, str(result.parent / "new.csv")), ignore_index=True)


def with_fault(name, change, log=NEW):
    log = log.copy()
    log.loc[FAULT, name] = change(log.loc[FAULT, name])
    return log


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    return build(tmp_path_factory.mktemp("pump"))


def test_new_samples_have_the_promised_false_alarms_through_changes_of_mode(result):
    summary, scored = summary_of(result), score(result, pump(4 * 1440, 2))
    assert (summary["grade"], len(summary["modes"]), len(scored)) == ("good", 2, 4 * 1440)
    assert [one["name"] for one in summary["signals"] if one["holds_value"]] == ["conductivity"]
    assert 0.002 < scored.anomalous.mean() == pytest.approx(summary["measured_false_alarms"], rel=0.5)
    assert summary["measured_false_alarms"] < 0.015
    assert (scored.anomalous == (scored.anomaly_score > 1)).all() and scored.anomaly_score[
        scored.anomalous == 1
    ].max() < 5


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("pressure", lambda values: values - 0.07),  # within its range
        ("temperature", lambda values: values + np.linspace(2, 5, 100)),
        ("current", lambda values: values + 0.25 * (-1) ** np.arange(100)),
        ("flow", lambda values: values.iloc[0]),
        ("temperature", lambda values: np.nan),
        ("conductivity", lambda values: values + 40),
    ],
    ids=["relation", "drift", "ringing", "frozen", "silent", "analyser"],
)
def test_a_fault_is_one_episode_that_names_its_signal(result, name, change):
    scored = score(result, with_fault(name, change)).loc[FAULT]
    assert scored.anomalous.mean() > 0.85 and scored.episode[15:].nunique() == 1
    assert scored.reason[scored.anomalous == 1].str.contains(name).mean() > 0.85


def share_of_steps_found(result, log, name, size, onsets):
    """Steps of 30 samples, up and down in turn."""
    steps = sum((-1) ** turn * log.index.isin(range(at, at + 30)) for turn, at in enumerate(onsets))
    scored = score(result, log.assign(**{name: log[name] + size * steps}))
    is_alarm = (scored.anomalous == 1) & (scored.episode.fillna("") != "")
    return np.mean([is_alarm[at : at + 30].any() for at in onsets])


def test_the_smallest_step_raises_an_alarm_in_new_samples_and_a_quarter_of_it_seldom_does(result):
    for signal in summary_of(result)["signals"]:
        whole, quarter = (
            share_of_steps_found(result, NEW, signal["name"], share * signal["smallest_step"], range(50, 1_400, 130))
            for share in (1, 0.25)
        )
        assert whole > 0.8 and quarter < 0.6, signal


def test_a_jumpy_signal_that_wanders_shows_its_stated_step_and_any_drift_far_beyond_its_log(tmp_path):
    random, minute = np.random.default_rng(0), np.arange(4_000)
    noise = random.standard_t(2.5, (2, 4_000)) / 20
    log = pd.DataFrame({"minute": minute, "fill": np.cos(minute / 320) + noise[0], "force": noise[1]})
    result, new = build(tmp_path, log[:2_000], data='time "minute" [min]'), log[2_000:].reset_index(drop=True)
    fill = summary_of(result)["signals"][0]
    assert fill["wanders"] and fill["farthest_drift"] < 8 * fill["deviation"]
    assert share_of_steps_found(result, new, "fill", fill["smallest_step"], range(50, 1_950, 100)) > 0.8
    for side in (-1, 1):
        drifted = new.fill + side * np.linspace(0, 12 * fill["deviation"], len(new))
        is_far = (drifted - fill["mean"]).abs() > 1.05 * fill["farthest_drift"]
        assert is_far.sum() > 300 and score(result, new.assign(fill=drifted)).anomalous[is_far].mean() > 0.99


def test_a_step_or_drift_shows_in_wandering_signals_though_another_has_spikes(tmp_path):
    random, minute = np.random.default_rng(0), np.arange(4_000)
    walks = random.normal(size=(2, 4_000)).cumsum(axis=1) / 20 + random.normal(size=(2, 4_000)) / 4
    speed = random.normal(size=4_000) - 300 * (minute % 350 == 100)
    log = pd.DataFrame({"minute": minute, "speed": speed, "fill": walks[0], "force": walks[1]})
    result, new = build(tmp_path, log[:2_000], data='time "minute" [min]'), log[2_000:].reset_index(drop=True)
    assert score(result, new).anomalous.mean() < 0.01
    for fault in (np.full(100, 3.0), np.linspace(0, -5, 100)):
        faults = np.tile(np.r_[np.zeros(300), fault], 5) * log.fill[:2_000].std()
        scored = score(result, new.assign(fill=new.fill + faults))
        assert (scored.anomalous.to_numpy().reshape(5, 400)[:, 300:].mean(axis=1) > 1 / 3).all()
        assert scored.reason[(faults != 0) & (scored.anomalous == 1)].str.contains("fill").mean() > 0.9


def test_a_signal_that_comes_back_is_bound_more_closely_than_one_that_trends(tmp_path):
    noise, minute = np.random.default_rng(0).normal(size=(2, 2_800)) / 10, np.arange(2_800)
    log = pd.DataFrame({"minute": minute, "air": np.sin(minute / 100) + noise[0], "wear": minute / 300 + noise[1]})
    result, new = build(tmp_path, log[:1_000], data='time "minute" [min]'), log[1_000:].reset_index(drop=True)
    air, wear = (one["farthest_drift"] / one["deviation"] for one in summary_of(result)["signals"])
    assert air < 5 and wear > 14 and score(result, new).anomalous.mean() < 0.01
    crept = new.air + np.linspace(0, 8 * log.air.std(), len(new))
    assert score(result, new.assign(air=crept)).anomalous[-400:].all()


@pytest.mark.parametrize("stride", [1, 3, 40])
def test_a_shift_is_from_the_median_of_earlier_levels_however_the_samples_come(stride):
    level, marks, found = np.random.default_rng(stride).normal(size=(900, 2)), np.zeros((MARKS, 2)), []
    for rows in np.split(np.arange(900), [1, 2, 39, 40, 41, 500, 501]):
        shift, marks = shift_of(level[rows], int(rows[0]), marks, stride)
        found.append(shift)
    earlier = (level[stride - 1 : row : stride][-MARKS:] for row in range(900))
    usual = [np.quantile(own, 0.5, 0, method="higher") if len(own) > 2 else level[at] for at, own in enumerate(earlier)]
    assert np.array_equal(np.vstack(found), level - usual)


def test_lots_in_which_signals_wander_are_no_modes_and_the_last_is_no_gross_fault(tmp_path):
    noise, minute = np.random.default_rng(0).normal(size=(3, 1_500)), np.arange(1_500)
    speed = np.select([minute < 800, minute < 1_250], [0, 60], 45) + noise[0]
    log = pd.DataFrame({"minute": minute, "speed": speed, "fill": noise[1], "force": noise[2]})
    log[["fill", "force"]] += np.cos(minute[:, None] / [60, 45])
    summary = summary_of(result := build(tmp_path, log[:1_000], data='time "minute" [min]'))
    assert (len(summary["modes"]), summary["passing_states"]) == (1, 2)
    assert score(result, log[1_000:]).anomalous.mean() < 0.01


def test_signals_that_stepped_together_once_are_not_tied_but_a_step_still_shows(tmp_path):
    noise, minute = np.random.default_rng(0).normal(size=(4, 1_800)), np.arange(1_800)
    gas, air = 30.0 * ((minute < 850) | (minute >= 1_100)), np.select([minute < 850, minute < 1_100], [30, 0], 20)
    log = pd.DataFrame({"minute": minute, "gas": gas + noise[0], "air": air + noise[1]})
    log[["heat", "oil"]] = noise[2:].T + 4 * np.cos(minute[:, None] / [100, 70])
    summary = summary_of(result := build(tmp_path, log[:1_000], data='time "minute" [min]'))
    assert (summary["passing_states"], summary["grade"] == "good") == (2, False)
    flags = score(result, log.assign(air=log.air + 30 * (minute >= 1_700))).anomalous
    assert flags[1_200:1_700].mean() < 0.02 and flags[1_700:1_730].all()


def test_a_set_point_may_move_within_a_mode_as_far_as_between_modes(tmp_path):
    points = np.repeat([50, 53, 5, 8, 56, 54, 10, 6, 52, 55, 8, 11, 48, 60, 48, 2, 14, 2], 150)
    noise = np.random.default_rng(0).normal(size=len(points))
    log = pd.DataFrame({"minute": np.arange(len(points)), "power": points, "air": noise})
    result = build(tmp_path, log[:1_800], data='time "minute" [min]')
    assert len(summary_of(result)["modes"]) == 2
    assert not score(result, log[1_800:]).reason.str.contains("power has shifted").any()


def test_a_lasting_episode_is_told_once_with_its_cause(result, caplog):
    with caplog.at_level("INFO", "mm2nn"):
        score(result, NEW.assign(temperature=NEW.temperature + 20 * (NEW.index >= 600)))
    told = [message for message in caplog.messages if ADVICE in message]
    assert len(told) == 1 and "temperature is high" in told[0]


def test_a_jump_is_no_change_of_mode_where_those_are_gradual(tmp_path):
    noise, minute = np.random.default_rng(0).normal(size=(2, 3_000)), np.arange(3_000)
    heat = pd.Series(40.0 * (minute % 1_000 > 600)).ewm(alpha=0.05).mean()
    log = pd.DataFrame({"minute": minute, "wall": heat + noise[0] / 4, "core": heat + noise[1] / 4})
    result = build(tmp_path, log[:2_000], data='time "minute" [min]')
    scored = score(result, log.assign(wall=log.wall + 15 * ((minute >= 2_400) & (minute < 2_420))))
    assert set(scored.status[2_400:2_420]) == {"anomalous"}
    assert "changing mode" in set(scored.status[2_600:2_650]) and scored.anomalous[2_600:2_700].mean() < 0.1


def test_a_mode_seen_once_is_placed_by_its_stay_and_not_by_stray_samples(tmp_path):
    noise, minute = np.random.default_rng(0).normal(size=(2, 900)), np.arange(900)
    log = pd.DataFrame({"minute": minute, "feed": noise[0] + 40 * ((minute < 2) | (minute >= 700)), "air": noise[1]})
    mode = summary_of(build(tmp_path, log, data='time "minute" [min]'))["modes"][1]
    assert (mode["visits"], mode["first_seen"][:3], mode["last_seen"][:3]) == (1, "700", "899")


def test_an_odd_fifth_of_the_log_does_not_count_as_the_usual_false_alarms(tmp_path):
    noise, minute = np.random.default_rng(0).normal(size=(2, 1_000)), np.arange(1_000)
    oil = np.cos(minute / 150) + 10 * np.sin(np.pi * minute / 200) ** 2 * (minute // 200 == 1) + noise[0] / 2
    log = pd.DataFrame({"minute": minute, "oil": oil, "air": noise[1]})
    summary = AnomaliesSummary.read(build(tmp_path, log, data='time "minute" [min]'))
    assert summary.measured_false_alarms > 0.03 and summary.usual_false_alarms < 0.02
    assert np.argmax(summary.alarms_by_fifth) == 1


def test_a_state_between_the_modes_may_pass_but_not_stay(result):
    stuck = NEW.copy()
    stuck.iloc[600:700, 1:] = NEW.iloc[600:700, 1:].to_numpy() * 0.7 + NEW.iloc[100:200, 1:].to_numpy() * 0.3
    assert score(result, stuck).status[[602, 690]].tolist() == ["changing mode", "anomalous"]


def test_a_change_of_mode_is_not_excused_anew_after_each_normal_sample():
    is_odd = np.r_[np.tile([True, True, False], 20), [False] * 4, True]
    first, quiet = disturbed_for(is_odd[:30])
    rest = disturbed_for(is_odd[30:], first[-1], quiet)[0]
    assert np.r_[first, rest][is_odd][-3:].tolist() == [58, 59, 1]


@pytest.mark.parametrize("name", ["flow", "pressure", "current", "temperature"])
@pytest.mark.parametrize("factor", [0.01, -3])
def test_a_broken_sensor_changes_no_mode_and_takes_the_blame_alone(result, name, factor):
    scored = score(result, with_fault(name, lambda values: factor * values)).loc[610:699]
    assert set(scored["mode"]) == {1} and set(scored.status) == {"anomalous"}
    assert {reason.split()[0] for reason in scored.reason} == {name} and scored.reason.str.contains(";").mean() < 0.1


def test_a_brief_fault_in_the_one_signal_that_tells_the_modes_is_not_learned_as_a_change(tmp_path):
    noise, minute = np.random.default_rng(0).normal(size=(2, 3_000)), np.arange(3_000)
    heat = pd.Series(40.0 * (minute % 1_000 > 600)).ewm(alpha=0.05).mean() + noise[0] / 4
    log = pd.DataFrame({"minute": minute, "heat": heat + 90 * (abs(minute - 1_400) < 3), "air": noise[1]})
    first = summary_of(build(tmp_path, log, data='time "minute" [min]'))["episodes"][0]
    assert (first["start"][:4], first["left_out"]) == ("1398", True)


def test_a_fault_in_training_is_named_and_raises_no_limit(result, tmp_path):
    spoilt = build(tmp_path, with_fault("current", lambda values: values + 2, NORMAL))
    first, (own, clean) = summary_of(spoilt)["episodes"][0], map(Baseline.read, (spoilt, result))
    assert (first["start"], first["left_out"], first["signals"][0]) == ("2026-03-02 10:00:00", True, "current")
    assert own.limits == pytest.approx(clean.limits, rel=0.06)
    assert own.modes[0].spreads * own.modes[0].scale == pytest.approx(
        clean.modes[0].spreads * clean.modes[0].scale, rel=0.05
    )


def three_loads(seed):
    """A pump that ramps from one to another every 400 minutes. It is at the lowest from minute 2,000 to 2,400."""
    load = pd.Series(np.tile(np.repeat([0.3, 0.6, 1, 0.6, 1], 400), 3)).rolling(12, min_periods=1).mean().to_numpy()
    values = np.outer(load, [100, 30, 15, 1]) + np.random.default_rng(seed).normal(0, [1, 0.4, 0.5, 0.08], (6_000, 4))
    return pd.DataFrame(values, columns=["flow", "current", "heat", "shake"]).reset_index(names="time")


def test_one_sensor_that_reads_as_in_another_mode_is_neither_a_mode_nor_a_change_of_it(tmp_path):
    result, new = build(tmp_path, three_loads(0)), three_loads(1)[:2_400]
    assert summary_of(result)["smallest_step"] < 3
    for name, step in (("current", 21), ("shake", 0.65)):
        scored = score(result, new.assign(**{name: new[name] + step * (new.time >= 2_040)}))[2_045:]
        assert scored["mode"].value_counts(normalize=True).max() > 0.99
        assert scored.anomalous.mean() > 0.9 and scored.anomalous[:25].sum() > 20
        assert scored.reason[scored.anomalous == 1].str.startswith(name).mean() > 0.99


def test_a_wild_stretch_in_training_merges_no_modes(tmp_path):
    log = three_loads(0)
    log.loc[2_550:2_570, "heat"] = 999
    assert len(summary_of(build(tmp_path, log))["modes"]) == 3


def test_an_error_code_neither_blinds_a_signal_nor_hides_a_later_fault(result, tmp_path):
    codes = pd.Series([9.9e37, 2**31 - 1, -9999], [700, 2_700, 4_700])
    spoilt = build(tmp_path, NORMAL.assign(flow=codes.combine_first(NORMAL.flow)))
    steps = [[one["smallest_step"] for one in summary_of(folder)["signals"]] for folder in (spoilt, result)]
    assert steps[0] == pytest.approx(steps[1], rel=0.3)
    for code in codes:
        new = NEW.assign(flow=NEW.flow.mask(NEW.index == 500, code))
        scored = score(spoilt, with_fault("temperature", lambda values: values + 5, new)[:700])
        assert scored.anomalous[500] and scored.anomalous[560:600].mean() < 0.2
        assert scored.episode[500] != scored.episode[650]


def test_every_sample_of_a_log_at_another_rate_or_with_a_clock_set_back_has_a_row(result):
    coarse = score(result, NEW[400:1300:15].assign(temperature=np.nan))
    assert "ok" not in set(coarse.status[5:]) and coarse.reason[15:].str.contains("temperature").all()
    back = with_fault("current", lambda values: values + 3).assign(
        time=NEW.time - pd.to_timedelta(60 * (NEW.index >= 600), "min")
    )
    assert score(result, back).anomalous[600:660].all()


def test_an_episode_is_placed_by_its_run_and_row_where_the_clock_starts_again(tmp_path):
    log = pd.DataFrame({"time": np.arange(600) % 100, "flow": np.random.default_rng(0).normal(size=600)})
    log.loc[340:344, "flow"] += 50
    summary = summary_of(result := build(tmp_path, log))
    assert (summary["runs"], summary["episodes"][0]["start"]) == (6, "run 4, row 342")
    client = TestClient(create_app(result), "http://localhost")
    address = f"/results/watch/conclusion?stamp={client.get('/stamps').json()['watch']}"
    log.loc[450:454, "flow"] += 500
    for rows, is_numbered in ((log.assign(time=log.time + log.index / 1e4), True), (log.assign(time=log.index), False)):
        page = client.post(address, content=rows.to_csv(index=False)).json()["conclusion"]
        assert ("(from sample 451)" in page, '"sample 600"' in page) == (is_numbered, is_numbered)


def test_a_log_that_drifts_is_not_good(tmp_path):
    log = NORMAL[400:1300].assign(current=lambda log: log.current + np.linspace(0, 1, 900) ** 4 * 3)
    assert summary_of(build(tmp_path, log))["grade"] != "good"


def test_signals_that_wander_raise_no_alarms_until_they_jump_and_are_not_graded_good(tmp_path):
    noise, minute = np.random.default_rng(0).normal(size=(4, 4_000)), np.arange(4_000)
    warming = 10 * (1 - np.exp(-minute / 3_000))
    log = pd.DataFrame({"minute": minute, "oil": warming + noise[0] / 5, "hall": -minute / 500 + noise[1]})
    log = log.assign(load=noise[2], current=noise[2] + noise[3] / 3)
    summary = summary_of(result := build(tmp_path, log[:800], data='time "minute" [min]'))
    assert (summary["grade"], [one["wanders"] for one in summary["signals"]]) == ("fair", [True, True, False, False])
    oil, current = (2 * summary["signals"][place]["smallest_step"] for place in (0, 3))
    faulty = log.assign(oil=log.oil + oil * (minute >= 3_000), current=log.current + current * (minute >= 3_500))
    flags = score(result, faulty).anomalous
    assert flags[800:3_000].mean() < 0.015 and flags[3_000:3_003].all() and flags[3_500:].mean() > 0.7


def test_states_that_are_seen_once_are_no_modes_if_a_signal_creeps_in_each(tmp_path):
    noise, minute = np.random.default_rng(0).normal(size=(4, 4_000)), np.arange(4_000)
    load = np.repeat([0, 60, 30, 30], 1_000)
    log = pd.DataFrame({"minute": minute, "feed": load + noise[0], "heat": load + noise[1], "air": noise[2]})
    log["wear"] = load + minute / 400 + noise[3]
    result = build(tmp_path, log[:3_000], data='time "minute" [min]')
    assert len(summary_of(result)["modes"]) == 1 and score(result, log[3_000:]).anomalous.mean() < 0.05


@pytest.mark.parametrize(
    ("trim", "swell", "modes"), [(0, 0, 3), (1.5, 0, 1), (0, 3, 1)], ids=["few", "many", "unsteady"]
)
def test_states_that_are_seen_once_are_modes_only_if_they_are_few_and_steady(tmp_path, trim, swell, modes):
    noise, minute = np.random.default_rng(0).normal(size=(3, 1_500)), np.arange(1_500)
    feed = np.repeat([0, 60, 30, 15, 45], 300) + noise[0]
    air = np.repeat([0, 1, 3, -3, -2, 1, 3, 2, -1, 0, 2, -2, 1, 0, -1], 100) * trim + noise[1]
    feed += swell * noise[1] * (minute % 300 > 150)
    log = pd.DataFrame({"minute": minute, "feed": feed, "air": air, "heat": feed + noise[2]})
    summary = summary_of(result := build(tmp_path, log[:900], data='time "minute" [min]'))
    assert (len(summary["modes"]), summary["passing_states"] >= 3) == (modes, modes == 1)
    assert summary["grade"] != "good"
    flags = score(result, log.assign(heat=log.heat + 8 * (minute >= 1_420))).anomalous
    assert (flags[900:1_420].mean() < 0.1) == (modes == 1) and flags[1_425:].mean() > 0.9


def test_a_counter_is_judged_by_its_rise_and_a_constant_by_any_change(tmp_path):
    log = NORMAL[400:1300].assign(setting=5.0, total=lambda log: (log.flow.cumsum() % 30_000).round(3))
    result, new = build(tmp_path, log[["time", "setting", "total"]], "counter"), NEW[400:800]
    flow = with_fault("flow", lambda values: values / 2, new).flow
    scored = score(result, new.assign(setting=5.0 + (new.index >= 780), total=1e6 + flow.cumsum()))
    assert scored.anomalous[:200].mean() < 0.05 and scored.anomalous[210:300].all() and scored.anomalous[380:].all()


def test_the_order_of_rows_and_their_division_among_files_change_nothing(result, tmp_path):
    for number, part in enumerate(np.split(np.arange(len(NORMAL)), 2)):
        NORMAL.iloc[part[::-1]].to_csv(tmp_path / f"part{1 - number}.csv", index=False)
    (tmp_path / "m.mfg").write_text((result.parent / "m.mfg").read_text().replace("log.csv", "part*.csv"))
    pd.testing.assert_frame_equal(score(mm2nn.build(tmp_path / "m.mfg", tmp_path)[0].folder, NEW), score(result, NEW))


def test_a_watcher_goes_on_from_its_memory_and_alarms_once_for_an_episode(result):
    with_fault("pressure", lambda values: values - 0.2).drop(range(900, 950)).to_csv(path := result.parent / "new.csv")
    lines = list(mm2nn.monitor(result, path))
    assert (
        list(
            replay(
                str(path),
                Feeder(Forgetful(result, lambda rows: np.split(rows, [1, 2, 361, 362, 601, 650, 900])), Tally()),
            )
        )
        == lines
    )
    alarms = [line for line in lines if line["kind"] == "anomaly" and "10:00" <= line["time"][11:] < "11:40"]
    assert [line["signals"][0] for line in alarms] == ["pressure"]


@pytest.mark.parametrize("log", [NORMAL[:30], NORMAL[:200].assign(flow=np.nan), NORMAL[:200].assign(time=5)])
def test_a_log_with_too_little_is_refused(tmp_path, log):
    with pytest.raises(mm2nn.InputError):
        build(tmp_path, log)


def test_the_limit_of_a_chi_square_is_its_quantile():
    scores = np.random.default_rng(0).chisquare(6, (50_000, 1))
    assert shared_limits(scores, 0.01) == pytest.approx([stats.chi2.isf(0.01, 6)], rel=0.03)


def test_tennessee_eastman(shared, tmp_path):
    folder = shared / "data/tennessee-eastman"
    result = build(tmp_path, pd.read_csv(folder / "d00.csv"), data='time "minute" [min]')
    for fault in ("05", "11", "19"):
        flags = score(result, pd.read_csv(folder / f"d{fault}_te.csv")).anomalous
        assert flags[:160].mean() < 0.02 and flags[160:].mean() > 0.95


def short_cycles(seed, count, length=40):
    """Each has a level of its own, and a ramp."""
    random = np.random.default_rng(seed)
    levels, turn = random.normal(size=(count, 2)).repeat(length, axis=0), np.tile(np.arange(length), count)
    values = levels + 0.05 * np.minimum(turn, 40)[:, None] + 0.1 * random.normal(size=levels.shape)
    return pd.DataFrame({"cycle": np.arange(count).repeat(length), "heat": values[:, 0], "load": values[:, 1]})


@pytest.mark.parametrize("length", [8, 40])
def test_short_batches_on_a_clock_that_runs_on_are_judged_as_in_training(tmp_path, length):
    result = build(tmp_path, short_cycles(0, 6_000 // length, length), data='rate 1 Hz batch "cycle"')
    new = short_cycles(1, 2_000 // length, length)
    scored = score(result, new)
    assert scored.anomalous.mean() < 0.03
    assert (
        scored.anomaly_score[length:][:length].tolist() == score(result, new[length:][:length]).anomaly_score.tolist()
    )
    assert max(one["smallest_step"] for one in summary_of(result)["signals"]) < 10


def test_files_with_no_times_are_each_a_recording_as_in_training(tmp_path):
    for number, own in short_cycles(0, 40).groupby("cycle"):
        own.to_csv(tmp_path / f"run{number:02}.csv", index=False)
    (tmp_path / "m.mfg").write_text('data "run*.csv" { rate 1 Hz } process P { signal heat  signal load } anomalies w')
    result = mm2nn.build(tmp_path / "m.mfg", tmp_path)[0].folder
    together, alone = (mm2nn.score(result, tmp_path / name).anomaly_score for name in ("run*.csv", "run01.csv"))
    assert together[40:80].tolist() == alone.tolist() and (together > 1).mean() < 0.03


def test_a_batch_that_lasts_longer_than_any_in_training_has_not_shifted(tmp_path):
    log = pd.DataFrame(np.random.default_rng(0).normal(size=(9_000, 2)), columns=["heat", "load"])
    log.insert(0, "cycle", log.index // 60)
    result = build(tmp_path, log[:7_200], data='rate 1 Hz batch "cycle"')
    assert score(result, log[7_200:].assign(cycle=0)).anomalous.mean() < 0.03
