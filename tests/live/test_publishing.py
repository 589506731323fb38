import json
import subprocess

import pytest
from paho.mqtt import subscribe

import mm2nn
from mm2nn.live.publishing import _login
from presses import faulty, until
from support import require

pytestmark = pytest.mark.slow


def on(heard, level):
    return [json.loads(one.payload) for one in heard if one.topic.endswith(level)]


def test_a_screen_gets_each_prediction_and_learns_of_a_kill(out, broker, start):
    broker.start()
    heard = broker.listen("plant/force/#")
    running = start(out / "force", broker.address, "--publish", f"{broker.host}/plant/force").tells("Watching")
    broker.send({"t": t, "load": 1.5} for t in range(30))
    printed = [running.next() for _ in range(30)]
    until(lambda: on(heard, "prediction") == printed and on(heard, "status")[-1] == {"monitor": "watching"})
    running.stop("kill")
    assert "malformed" not in running.told  # it watches plant/#, but does not hear itself
    until(lambda: on(heard, "status")[-1] == {"monitor": "stopped"})
    later = broker.listen("plant/force/#")
    until(lambda: len(later) == 2)
    assert (on(later, "prediction"), on(later, "status")) == (printed[-1:], [{"monitor": "stopped"}])


def test_alarms_wait_for_an_absent_broker_through_a_restart_and_old_ones_are_not_sent(out, broker, watch, tmp_path):
    path, rows = tmp_path / "log.csv", faulty(7, 8, 9).to_csv(index=False).splitlines(keepends=True)
    for part, options in ((rows[:100], {}), (rows[100:200], {"publish": f"{broker.host}/press"})):
        with path.open("a") as file:
            file.writelines(part)
        running = watch(out / "cycle", path, follow=True, **options)
        assert running.next()["kind"] == "unknown_state"
        running.stop()
    assert "Can't publish" in running.told
    broker.start()
    heard, running = broker.listen("press/#"), watch(out / "cycle", path, follow=True, **options)
    with path.open("a") as file:
        file.writelines(rows[200:])
    until(lambda: any(one.get("state") == "9" for one in on(heard, "alarm")))
    running.stop()
    assert [one["state"] for one in on(heard, "alarm") if one["kind"] == "unknown_state"] == ["8", "9"]
    later = broker.listen("press/#")
    until(lambda: later)
    assert [(one.topic, json.loads(one.payload)) for one in later] == [("press/status", {"monitor": "stopped"})]


def test_a_topic_that_is_forbidden_stops_it_and_the_screen_is_told(out, broker, watch, tmp_path, monkeypatch):
    subprocess.run([require("mosquitto_passwd"), "-c", "-b", tmp_path / "users", "press", "sesame"], check=True)
    (tmp_path / "rights").write_text("user press\ntopic readwrite plant/#\ntopic write screen/status\ntopic read #\n")
    broker.start(f"password_file {tmp_path}/users\nacl_file {tmp_path}/rights")
    monkeypatch.setenv("MM2NN_MQTT_USER", "press")
    monkeypatch.setenv("MM2NN_MQTT_PASSWORD", "sesame")
    login = {"username": "press", "password": "sesame"}
    running = watch(out / "force", broker.address, publish=f"{broker.host}/screen")
    until(lambda: "Watching" in running.told and "Publishing" in running.told)
    broker.send([{"load": 1.5}], auth=login)
    assert "/screen: Not authorized" in running.refusal()
    until(
        lambda: (
            b"stopped" in subscribe.simple("screen/status", hostname="127.0.0.1", port=broker.port, auth=login).payload
        )
    )


def test_the_login_of_one_broker_is_not_shown_to_another():
    sources = "mqtts://127.0.0.1:8883/b", "log.csv", "mqtt://127.0.0.1:8883/b", "mqtts://127.0.0.1:1/b"
    assert [_login("mqtts://127.0.0.1/a", one) for one in sources] == ["MM2NN_MQTT"] * 2 + ["MM2NN_PUBLISH"] * 2


@pytest.mark.parametrize("address", ["HOST", "HOST/a/#", "HOST/spBv1.0/a", "HOST/$SYS", "HOST/a", "screen", "LOGIN/b"])
def test_a_faulty_address_is_refused(out, broker, address):
    address = address.replace("HOST", broker.host).replace("LOGIN", broker.host.replace("//", "//press:sesame@"))
    with pytest.raises(mm2nn.InputError) as raised:
        next(mm2nn.monitor(out / "force", f"{broker.host}/a/status", publish=address))
    assert "sesame" not in str(raised.value)


def test_a_replay_is_not_published(out, broker):
    with pytest.raises(mm2nn.InputError, match="live source"):
        next(mm2nn.monitor(out / "force", faulty(7), publish=f"{broker.host}/a"))
