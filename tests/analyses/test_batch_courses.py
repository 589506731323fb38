"""Forecasts, the LSTM autoencoder, and windows of a continuous log, as a user asks for them."""

import json
import subprocess
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import mm2nn
from mm2nn.analyses.batches.runtime.arima import stretches
from mm2nn.analyses.batches.runtime.trajectory import find_departures, stretch_means
from mm2nn.common.errors import InputError
from mm2nn.live.monitor import monitor
from mm2nn.signals.runs import Run
from support import charts, needs_keras, warm_python

pytestmark = pytest.mark.usefixtures("blank_charts")
SAMPLES = 48


def batches(count, seed):
    """In phase `hold`, the three flows rise and fall together, and `heat` is smooth."""
    random, frames = np.random.default_rng(seed), []
    for number in range(count):
        level, noise = random.normal(), random.normal(size=(5, 2 * SAMPLES))
        heat = np.minimum(np.arange(2 * SAMPLES), SAMPLES) + lfilter([1], [1, -0.8], noise[0])
        flows = {name: 10 + level + 0.05 * own for name, own in zip("abc", noise[1:], strict=False)}
        steps = np.repeat(["fill", "hold"], SAMPLES)
        frames.append(pd.DataFrame({"lot": f"L{number}", "step": steps, "heat": heat, **flows, "off": 0.0}))
    return pd.concat(frames, ignore_index=True)


def built(folder, data, settings, block='batch "lot" phase "step"', signals=("heat", "a", "b", "c", "off")):
    data.to_csv(folder / "old.csv", index=False)
    declared = " ".join(f"signal {name}" for name in signals)
    (folder / "m.mfg").write_text(f'data "old.csv" {{ {block} }} process P {{ {declared} }} batches r {{ {settings} }}')
    return mm2nn.build(folder / "m.mfg", folder / "out")[0].folder


def verdicts(result, data):
    data.to_csv(path := result.parent / "new.csv", index=False)
    return pd.DataFrame(line for line in monitor(result, str(path)) if line["kind"] == "prediction").set_index("batch")


def holding(data, lot):
    return (data["lot"] == lot) & (data["step"] == "hold")


@pytest.mark.parametrize(
    ("points", "expected"),
    [([0, 9, -7, 1, 8, -6, 0, 0], (1, 6, True)), ([0, 9, 8, 9, 0, -3, 0, 0], (1, 4, False))],
)
def test_a_sensor_that_leaves_its_band_on_both_sides_swings(points, expected):
    layout = SimpleNamespace(phases=["heat"], points=8, sensors=["torque"])
    (found,) = find_departures(stretch_means(np.array(points)[None, :, None], layout).T, layout, 5)
    assert (found.start, found.stop, found.swings) == expected


def test_a_phase_that_returns_is_two_series():
    batch = Run(np.arange(5.0), np.arange(5.0)[:, None], np.array(list("aabaa"), object))
    assert [one.ravel().tolist() for one in stretches(batch, "a")] == [[0, 1], [3, 4]]


@pytest.mark.slow
@charts(printed=True)
def test_forecasts_are_reported_and_find_a_sensor_that_strays(tmp_path):
    result = built(tmp_path, batches(40, 0), "detector forecast  forecasts of heat, off")
    found = json.loads((result / "summary.json").read_text())["forecasts"]
    fill, hold = found["models"]
    assert (found["learned_from"], found["tried_on"]) == (30, 10)
    assert fill["error"] < fill["error_last_reading"] / 4 and 0.75 < hold["within_band"] < 0.99
    assert found["left_out"] == ["off in phase fill", "off in phase hold"]
    assert "heat in phase hold: ARIMA" in (result / "report.html").read_text()

    new = batches(100, 1)
    new.loc[holding(new, "L3"), "heat"] += 1.5 * (-1) ** np.arange(SAMPLES)
    judged = verdicts(result, new)
    assert judged["reason"]["L3"].startswith("heat in phase hold strays from its forecast")
    assert judged["anomalous"].drop("L3").sum() <= 4


@needs_keras
@pytest.mark.slow
def test_the_autoencoder_finds_sensors_that_part_within_their_ranges_and_scores_without_keras(tmp_path):
    old = batches(60, 2).assign(product="one")
    result = built(tmp_path, old, 'detector lstm  compare by "product"', signals="abc")
    new = batches(100, 3).assign(product="one")
    for name, level in zip("abc", (10.7, 10.7, 9.3), strict=True):
        new.loc[holding(new, "L3"), name] += level - new.loc[holding(new, "L3"), name].mean()
    judged = verdicts(result, new)
    assert judged["reason"]["L3"].startswith("c in phase hold takes an unusual course")
    assert judged["anomalous"].drop("L3").sum() <= 5

    script = "import sys; sys.modules['keras'] = sys.modules['tensorflow'] = None; from mm2nn.cli import main; main()"
    command = [*warm_python(), "-c", script, "score", result, result.parent / "new.csv", "-o", tmp_path / "s.csv"]
    subprocess.run(command, check=True, capture_output=True)
    assert pd.read_csv(tmp_path / "s.csv")["anomaly_score"].tolist() == judged["anomaly_score"].tolist()


@pytest.mark.slow
def test_a_continuous_log_is_cut_by_the_clock(tmp_path):
    times, random = pd.date_range("2024-05-01 08:00", periods=2_400, freq="s"), np.random.default_rng(4)
    log = pd.DataFrame({"at": times, "flow": random.normal(size=len(times))})
    log.loc[2_100:2_159, "flow"] += 2
    result = built(tmp_path, log[:1_800], "detector forecast", 'time "at"  batch every 1 min', ["flow"])
    names = pd.read_csv(result / "batches.csv")["batch"]
    assert len(names) == 30 and names[1] == "2024-05-01 08:01:00"
    judged = verdicts(result, log[1_800:])
    assert len(judged) == 10 and judged["reason"]["2024-05-01 08:35:00"].startswith("flow rises above its forecast")


@pytest.mark.parametrize(
    ("settings", "block", "message"),
    [
        ("", "batch every 1 min", "needs a `time`"),
        ("", 'time "a" batch every 0 s', "takes 0.001 to"),
        ("", 'time "a" batch every 1 s batch "lot"', "given twice"),
        ("forecasts of of", 'batch "lot"', "off"),
        ("detector forecast", 'batch "lot"', "a signal that varies"),
    ],
)
def test_faults_are_named(tmp_path, settings, block, message):
    with pytest.raises(InputError, match=message):
        built(tmp_path, batches(8, 5), settings, block, ["off"])
