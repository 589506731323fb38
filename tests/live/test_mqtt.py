import subprocess
from types import SimpleNamespace

import pytest
from paho.mqtt.client import MQTTv5, MQTTv311

from mm2nn.live import journal
from mm2nn.live.mqtt import _Losses
from mm2nn.scoring.sampler import Tally
from presses import faulty, until
from support import require

pytestmark = pytest.mark.slow


def test_duplicate_late_and_malformed_messages_change_no_finding(out, broker, watch):
    broker.start()
    running, rows = watch(out / "cycle", broker.address).tells("Watching"), faulty(7, 8).to_dict("records")
    noise = [rows[60], {**rows[3], "step": 9}, b"{oops", b"\xff\x00", [1], {"step": 9}, {"t": "soon", "step": 9}]
    broker.send([*rows[:100], *noise, rows[100:]])
    assert [(line["time"], line["state"]) for line in (running.next(), running.next())] == [(6, "7"), (16, "8")]
    running.stop()
    assert all(count in running.told for count in ("samples 200", "duplicate 1", "late 1", "malformed 5"))


def test_no_prediction_is_lost_or_doubled_by_kills_or_a_restart_of_the_broker(out, broker, start, watch):
    broker.start()
    printed = []
    for part in range(2):
        running = start(out / "force", broker.address).tells("Watching")
        broker.send({"t": 400 * part + t, "load": 1.5} for t in range(200))
        running.stop("kill")
        printed += running.findings
        broker.send({"t": 400 * part + t, "load": 1.5} for t in range(200, 400))
    running = watch(out / "force", broker.address).tells("Watching")
    broker.stop()
    running.tells("trying again")
    broker.start()
    broker.send([{"t": 800, "load": 1.5}])
    until(lambda: running.next()["time"] == 800)
    assert {line["id"]: line["time"] for line in printed + running.findings} == {t + 1: t for t in range(801)}
    assert "not read" not in running.told
    with journal.open_journal(out / "force") as book:
        assert len(book.recent(2000)) == 801


def test_one_value_to_a_topic_and_a_stuck_step(out, broker, watch):
    broker.start()
    running = watch(out / "cycle", broker.address).tells("Watching")
    broker.send([100.0], "power")
    broker.send([b"warm"], "other")
    broker.send([1], "step")
    assert "is still in state 1" in running.next()["message"]


@pytest.fixture(params=[MQTTv5, MQTTv311], ids=["5", "3.1.1"])
def protocol(request, monkeypatch):
    monkeypatch.setattr("mm2nn.live.broker.FIRST_PROTOCOL", request.param)


def test_retained_messages_neither_block_a_resumed_session_nor_come_twice(out, broker, watch, protocol):
    broker.start()
    broker.publish([(f"plant/{t}", f'{{"t": {t}, "load": 1.5}}', 1, True) for t in range(25)])
    first = watch(out / "force", broker.address)
    assert sorted(first.next()["time"] for _ in range(25)) == list(range(25))
    first.stop()
    again = watch(out / "force", broker.address).tells("Watching")
    broker.send([{"t": 25, "load": 1.5}])
    assert again.next()["time"] == 25
    assert "not read" not in again.stop().told


def test_a_full_queue_and_a_lost_session_are_told(out, broker, watch, protocol, tmp_path):
    broker.start("allow_anonymous true\nmax_queued_messages 50")
    watch(out / "force", broker.address).tells("Watching").stop()
    broker.send({"t": t, "load": 1.5} for t in range(130))
    running = watch(out / "force", broker.address).tells("Watching")
    until(lambda: running.next()["time"] == 49)
    broker.send([{"t": 130, "load": 1.5}])
    until(lambda: running.next()["time"] == 130)
    assert len(running.findings) < 131
    running.tells(f"dropped {131 - len(running.findings)} messages")
    broker.stop()
    (tmp_path / "mosquitto.db").unlink()
    broker.start()
    assert "not read 2" in running.tells("lost this monitor's session").stop().told


def test_a_retained_value_makes_up_for_a_change_that_was_not_queued(out, broker, watch):
    broker.start()
    broker.send([1.0], "load", qos=0, retain=True)
    first = watch(out / "force", broker.address)
    assert first.next()["predicted_force"] == pytest.approx(3, abs=0.01)
    first.stop()
    assert watch(out / "force", broker.address).tells("Watching").stop().findings == []
    broker.send([2.0], "load", qos=0, retain=True)
    again = watch(out / "force", broker.address)
    assert again.next()["predicted_force"] == pytest.approx(6, abs=0.01)
    broker.send([1.5], "load", qos=0)
    again.tells("QoS 0")


@pytest.mark.parametrize(
    ("connections", "losses"),
    [
        ([[*range(65_500, 65_536), *range(1, 30)]], 0),
        ([range(1, 90), range(60, 120)], 0),  # the unacknowledged come again
        ([range(1, 90), range(1, 30)], 0),  # each connection counts anew
        ([[*range(1, 50), *range(1, 30), *range(50, 90)]], 0),  # the lowest id that is free
        ([[7, 300, 12, 4000]], 0),
        ([range(1, 90), range(95, 99)], 1),
    ],
)
def test_other_ways_of_numbering_packets_are_not_taken_for_losses(connections, losses):
    tally, position = Tally(), {}
    for numbers in connections:
        _Losses(tally, position, True).note([SimpleNamespace(qos=1, mid=number) for number in numbers], ())
    assert tally.counts["not read"] == losses


def test_tls_and_a_password_come_from_the_environment_and_go_nowhere(out, broker, watch, tmp_path, monkeypatch):
    key, certificate, users = (str(tmp_path / name) for name in ("key", "certificate", "users"))
    request = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=x -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run([require("openssl"), *request.split(), "-keyout", key, "-out", certificate], check=True)
    subprocess.run([require("mosquitto_passwd"), "-c", "-b", users, "press", "sesame"], check=True)
    both = f"certfile {certificate}\nkeyfile {key}\ncafile {certificate}\nrequire_certificate true"
    broker.start(f"{both}\npassword_file {users}")
    arguments = out / "force", broker.address.replace("mqtt", "mqtts")
    assert "whom to trust" in watch(*arguments).refusal()
    monkeypatch.setenv("MM2NN_MQTT_CA", certificate)
    watch(*arguments).tells("MM2NN_MQTT_CERT").stop()
    for name, value in {"CERT": certificate, "KEY": key, "USER": "press", "PASSWORD": "wrong"}.items():
        monkeypatch.setenv(f"MM2NN_MQTT_{name}", value)
    assert "Not authorized" in watch(*arguments).refusal()
    monkeypatch.setenv("MM2NN_MQTT_PASSWORD", "sesame")
    running = watch(*arguments, publish=arguments[1].replace("#", "force")).tells("Publishing")
    until(lambda: "Watching" in running.told)
    files = {"ca_certs": certificate, "certfile": certificate, "keyfile": key}
    broker.send([{"load": 1.5}] * 2, auth={"username": "press", "password": "sesame"}, tls=files)
    assert [running.next()["predicted_force"] for _ in range(2)] == pytest.approx([4.5, 4.5], abs=0.01)
    running.stop()
    assert "sesame" not in running.told
    assert not any(b"sesame" in path.read_bytes() for path in (out / "force.monitor").iterdir())
