"""Sources that send only changes: what holds between them, and timestamps that can't be right."""

import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient

import mm2nn
from edge_node import EdgeNode
from mm2nn.data import Clock
from mm2nn.ir.program import Field, Program
from mm2nn.live.changes import Change, HeldValues
from mm2nn.live.records import MessageReader
from mm2nn.live.timeline import Timeline
from mm2nn.scoring.feeder import Feeder
from mm2nn.scoring.input_spec import InputSpec
from mm2nn.scoring.sampler import Sampler, Tally
from mm2nn.scoring.watcher import open_watcher
from mm2nn.service.app import create_app
from presses import until

LOG = InputSpec(Program((Field("x", "x", "number"),)), time=Clock(("t",)), period=10, in_order=False, is_log=True)
NOW, DAY = 1_700_000_000, 86_400


class Source:
    """With a clock that the test turns. Times count from NOW."""

    def __init__(self, start=0, recipe=LOG, **options):
        self.now, self.tally = 0, Tally()
        clocks = {"clock": lambda: self.now, "wall": lambda: NOW + self.now}
        self.line = Timeline(recipe, self.tally, NOW + start, **clocks, **options)

    def run(self, end, changes=()):
        """`changes` has their timestamps by the second in which they come."""
        times = []
        while self.now < end:
            self.now += 1
            times += [one for stamp in dict(changes).get(self.now, ()) for one in self.line.until(NOW + stamp)]
            times += self.line.due()
        return [one - NOW for one in times]


@pytest.mark.parametrize("off", [0, -DAY, DAY])
def test_a_value_that_holds_is_repeated_in_time_and_only_once_whatever_the_sources_clock(off):
    source = Source(off)
    assert source.run(57, {11: [off + 10]}) == [off + at for at in (10, 20, 30, 40)]
    assert source.run(80, {71: [off + 70]}) == [off + at for at in (50, 60, 70)]
    assert not source.tally.counts.total()


def test_the_time_since_a_change_from_before_the_start_is_not_made_up():
    assert Source(-DAY, is_now=False).run(40) == [10, 20, 30]
    assert Source(-15, is_now=False).run(5, {5: [DAY]}) == [-5, 5]


@pytest.mark.parametrize("wrong", [DAY, 60, -3600, -NOW])
def test_one_wrong_timestamp_costs_no_sample_and_invents_none(wrong):
    source = Source()
    assert source.run(40, {10: [10], 20: [wrong], 30: [30], 40: [40]}) == [10, 20, 30, 40]
    assert source.tally.counts["clock jump"] == 1


def test_a_clock_that_stays_wrong_keeps_its_spacing_and_one_that_is_put_right_is_followed():
    assert Source().run(33, {10: [DAY + 10], 21: [DAY + 20], 33: [DAY + 30]}) == [10, 20, 30]
    assert Source(DAY).run(20, {10: [10], 20: [20]}) == [10, 20]


def test_repeats_learn_to_wait_for_a_gateway_that_sends_in_bundles():
    source, bundles = Source(), {at: range(at - 30, at + 1, 10) for at in range(40, 241, 40)}
    assert source.run(240, bundles) == list(range(10, 241, 10))
    assert source.tally.counts["late"] == 3


def test_only_a_log_is_repeated_before_the_next_change():
    source = Source(recipe=replace(LOG, is_log=False))
    assert source.run(39) == [] and source.run(40, {40: [40]}) == [10, 20, 30, 40]


def test_the_value_that_came_last_holds_also_after_one_from_the_future():
    now = time.time()
    held = HeldValues(MessageReader(Sampler(LOG, Tally()), "a node"), (), {"x": Change(now, "x", 1.0)})
    held.first()
    (samples,) = held.after([Change(now + DAY, "x", 2.0), Change(now + 5, "x", 3.0)])
    assert samples.columns["x"].tolist() == [2, 3] and samples.seconds.max() < now + 60


@pytest.mark.slow
def test_skipped_scans_score_as_in_the_file_and_a_silence_alarms_once(fan):
    log = pd.DataFrame({"t": np.arange(60) / 10, "power": np.random.default_rng(1).normal(100, 1, 60)})
    log, feeder = log.drop([7, 20, 21]), Feeder(open_watcher(fan), Tally())
    first, *changes = (Change(NOW + t, "power", power) for t, power in log.to_numpy())
    held = HeldValues(MessageReader(feeder.sampler, "a node"), (), {"power": first})
    lines = [line for samples in held.first() + held.after(changes) for line in feeder.feed(samples)]
    scores = [line["anomaly_score"] for line in lines if line["kind"] == "prediction"]
    assert scores == mm2nn.score(fan, log).anomaly_score.tolist()
    assert [[line["kind"] for line in feeder.idle(seconds)] for seconds in (5, 11, 12)] == [[], ["silent"], []]


@pytest.mark.slow
@pytest.mark.parametrize("sparkplug", [True, False])
def test_a_plc_that_hangs_behind_a_live_gateway_alarms_while_it_hangs(fan, broker, watch, sparkplug):
    broker.start()
    if sparkplug:
        running = watch(fan, (node := EdgeNode(broker)).address).tells("no birth")
        node.add("NBIRTH", time.time(), {"power": 100.0}).send()
    else:
        running = watch(fan, broker.address).tells("Watching")
        broker.send([100.0], "power")
    until(lambda: running.next()["kind"] == "anomaly")
    assert "no new value" in running.findings[-1]["message"]


@pytest.mark.slow
def test_text_for_a_number_is_read_as_the_service_reads_it(built):
    sent = [{"load": value} for value in (1.5, "1.5", "1,5", "1,25", "1,000", "1.000", "abc", "", " 1e0 ")]
    expected = mm2nn.load(built / "force").predict_rows(sent)
    for parts in ([sent], [[one] for one in sent]):
        feeder = Feeder(open_watcher(built / "force"), Tally())
        records = MessageReader(feeder.sampler, "a message")
        blocks = [samples for part in parts for samples in records.samples([one | {"t": 1} for one in part])]
        lines = [line for samples in blocks for line in feeder.feed(samples)]
        assert [line["status"] for line in lines] == [one["status"] for one in expected]
        assert [line["predicted_force"] for line in lines] == pytest.approx(
            [one["predicted_force"] for one in expected]
        )
        assert lines[2]["predicted_force"] is None


@pytest.mark.slow
def test_the_service_points_from_the_apis_for_rows_to_that_for_recordings(fan):
    reply = TestClient(create_app(fan.parent), "http://localhost").get("/v2/models/fan")
    assert reply.status_code == 404 and "/results/fan/scores" in reply.json()["error"]
