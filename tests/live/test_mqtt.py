import subprocess

import pytest

from mm2nn.live import journal
from presses import faulty, until
from support import require

pytestmark = pytest.mark.slow


def test_duplicate_late_and_malformed_messages_change_no_finding(out, broker, start):
    broker.start()
    running, rows = start(out / "cycle", broker.address).tells("Watching"), faulty(7, 8).to_dict("records")
    noise = [rows[60], {**rows[3], "step": 9}, b"{oops", b"\xff\x00", [1], {"step": 9}, {"t": "soon", "step": 9}]
    broker.send([*rows[:100], *noise, rows[100:]])
    assert [(line["time"], line["state"]) for line in (running.next(), running.next())] == [(6, "7"), (16, "8")]
    assert running.stop() == 0
    assert all(count in running.told for count in ("samples 200", "duplicate 1", "late 1", "malformed 5"))


def test_no_prediction_is_lost_or_doubled_by_kills_or_a_restart_of_the_broker(out, broker, start):
    broker.start()
    printed = []
    for part in range(3):
        running = start(out / "force", broker.address).tells("Watching")
        broker.send({"t": 400 * part + t, "load": 1.5} for t in range(200))
        running.stop("kill")
        printed += running.findings
        broker.send({"t": 400 * part + t, "load": 1.5} for t in range(200, 400))
    running = start(out / "force", broker.address).tells("Watching")
    broker.stop()
    running.tells("trying again")
    broker.start()
    broker.send([{"t": 1200, "load": 1.5}])
    until(lambda: running.next()["time"] == 1200)
    assert {line["id"]: line["time"] for line in printed + running.findings} == {t + 1: t for t in range(1201)}
    with journal.open_journal(out / "force") as book:
        assert len(book.recent(2000)) == 1201


def test_one_value_to_a_topic_and_a_stuck_step(out, broker, start):
    broker.start()
    running = start(out / "cycle", broker.address).tells("Watching")
    broker.send([100.0], "power")
    broker.send([b"warm"], "other")
    broker.send([1], "step")
    assert "is still in 1" in running.next()["message"]


def test_tls_and_a_password_come_from_the_environment_and_go_nowhere(out, broker, start, tmp_path):
    key, certificate, users = (str(tmp_path / name) for name in ("key", "certificate", "users"))
    request = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=x -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run([require("openssl"), *request.split(), "-keyout", key, "-out", certificate], check=True)
    subprocess.run([require("mosquitto_passwd"), "-c", "-b", users, "press", "sesame"], check=True)
    broker.start(f"certfile {certificate}\nkeyfile {key}\npassword_file {users}")
    arguments = out / "force", broker.address.replace("mqtt", "mqtts")
    known = {"MM2NN_MQTT_CA": certificate, "MM2NN_MQTT_USER": "press"}
    assert start(*arguments).tells("whom to trust").process.wait() == 1
    assert start(*arguments, **known, MM2NN_MQTT_PASSWORD="wrong").tells("Not authorized").process.wait() == 1
    running = start(*arguments, **known, MM2NN_MQTT_PASSWORD="sesame").tells("Watching")
    broker.send([{"load": 1.5}] * 2, auth={"username": "press", "password": "sesame"}, tls={"ca_certs": certificate})
    assert [running.next()["predicted_force"] for _ in range(2)] == pytest.approx([4.5, 4.5], abs=0.01)
    running.stop()
    assert "sesame" not in running.told
    assert not any(b"sesame" in path.read_bytes() for path in (out / "force.monitor").iterdir())
