"""The payloads in tahu.json are from Eclipse Tahu's own encoder; see tahu.js."""

import json
import zlib
from base64 import b64decode
from pathlib import Path

import pytest

import mm2nn
from edge_node import EdgeNode
from mm2nn.live.sparkplug_payload import COMPRESSED, Payload, decode, rebirth_request, value_of
from presses import until

TAHU = {key: b64decode(text) for key, text in json.loads(Path(__file__).with_name("tahu.json").read_text()).items()}


def test_each_type_and_the_request_for_rebirth_are_as_tahu_has_them():
    assert [value_of(one, one.datatype) for one in decode(TAHU["types"]).metrics] == [
        *(-23, -300, -70_000, -5 * 10**9, 200, 60_000, 4 * 10**9, 2**50, 34.6, 0.1, False, "Öl", "long"),
        "2024-05-01T00:00:00.250000+00:00",
    ]
    assert rebirth_request(1714521600) == TAHU["rebirth"]


def test_a_sign_in_the_types_own_bits_is_read_but_never_guessed():
    metric = Payload(metrics=[{"int_value": 233}]).metrics[0]  # as Tahu's Python library writes the Int8 -23
    assert [value_of(metric, datatype) for datatype in (1, 2, 5)] == [-23, 233, 233]
    with pytest.raises(ValueError, match="sign"):
        value_of(metric, 0)


@pytest.mark.parametrize("body", [b"oops", zlib.compress(b"\xff"), zlib.compress(bytes(17 * 2**20), 1)], ids=len)
def test_a_damaged_or_huge_payload_is_refused(body):
    with pytest.raises(ValueError, match="MiB" if len(body) > 100 else "not Sparkplug"):
        decode(Payload(uuid=COMPRESSED, body=body).SerializeToString())


@pytest.fixture
def node(broker, monkeypatch):
    monkeypatch.setattr("mm2nn.live.sparkplug.BIRTH_SECONDS", 0.2)
    broker.start()
    return EdgeNode(broker)


def loads(running, count):
    """With None for a prediction that is not to be trusted."""
    lines = [running.next() for _ in range(count)]
    return [round(line["predicted_force"] / 3, 1) if line["status"] == "ok" else None for line in lines]


@pytest.mark.slow
def test_templates_aliases_qualities_and_compression_from_tahu(out, broker, node, watch):
    commands, running = broker.listen("spBv1.0/+/NCMD/#"), watch(out / "force", node.address).tells("no birth")
    data = [("spBv1.0/Plant/NDATA/Line", content) for content in list(TAHU.values())[3:]]
    broker.publish([("spBv1.0/Plant/NBIRTH/Line", TAHU["birth"]), data[0], (data[0][0], b"{}"), *data])
    assert loads(running, 7) == [1.1, 1.2, None, 1.5, None, 1.6, None]
    assert [line["time"] for line in running.findings] == [f"2024-05-01T00:00:0{at}.000Z" for at in "0124567"]
    assert "late 1" in running.stop().told and "malformed 1" in running.told and "not read" not in running.told
    assert commands == []


@pytest.mark.slow
def test_swapped_messages_are_put_in_order_and_a_lost_one_voids_the_aliases(out, broker, node, watch, monkeypatch):
    commands, running = broker.listen("spBv1.0/+/NCMD/#"), watch(out / "force", node.address).tells("no birth")
    node.add("NBIRTH", 1, {"load": 1.0})
    for at in range(300):
        node.add("NDATA", 2 + at, {"load": 1.1 + at % 8 / 10})
    node.waiting[255:257] = node.waiting[256], node.waiting[255]
    node.send()
    assert loads(running, 301)[1:] == [round(1.1 + at % 8 / 10, 1) for at in range(300)]
    monkeypatch.setattr("mm2nn.live.sparkplug.REORDER_SECONDS", 0.1)
    node.add("NDATA", 400, {"load": 1.2}).waiting.clear()
    node.add("NDATA", 401, {"load": 1.3}).send()
    running.tells("not read: 1 message").tells("no birth")
    node.add("NDATA", 402, {"load": 1.4}, named=True).send()
    assert loads(running, 1) == [1.4]
    assert commands == []


@pytest.mark.slow
def test_a_rebirth_is_asked_for_once_and_a_death_ends_the_recording(out, broker, node, watch):
    commands, running = broker.listen("spBv1.0/+/NCMD/#"), watch(out / "cycle", f"{node.address}/Press", rebirth=True)
    until(lambda: commands)
    node.add("NDATA", 1, {"step": 9}).add("NBIRTH", 1, {"step": 9}, session=4)
    node.add("DBIRTH", 1, {"step": 9, "power": 0.0}, "Saw").add("DBIRTH", 1, {"step": 1, "power": 100.0}, "Press")
    node.add("NDEATH", session=3).add("DDEATH", 1, device="Saw")
    for second, step in enumerate([2, 3, 1, 3, 1], 2):
        node.add("DDATA", second, {"step": step, "power": 100.0 * step}, "Press")
    node.add("DDEATH", 6.5, device="Press").send()
    assert (running.next()["time"], running.findings[0]["kind"]) == ("1970-01-01T00:00:05.000Z", "unknown_transition")
    running.tells("Press is offline")
    node.add("DBIRTH", 6.6, {"step": 3, "power": 300.0}, "Press").add("NDEATH", session=4)
    node.add("NBIRTH", 6.7, session=5).add("DBIRTH", 6.7, {"step": 2, "power": 200.0}, "Press").send()
    assert "is still in state 2" in running.next()["message"]
    assert [(one.topic, one.qos, one.retain) for one in commands] == [("spBv1.0/Plant/NCMD/Line", 0, False)]


@pytest.mark.slow
def test_a_metric_that_is_absent_or_ambiguous_is_named(out, node, watch):
    running = watch(out / "force", node.address).tells("no birth")
    node.add("NBIRTH", 1, {"lead": 1.0}).send()
    running.tells('no metric "load"')
    node.add("DBIRTH", 1, {"A/Load": 1.1, "B/Load": 1.2}, "Press").send()
    assert "Press/A/Load and Press/B/Load" in running.refusal()
    running = watch(out / "force", node.address, nodes={"load": "Press/B/Load"}).tells("no birth")
    node.add("NBIRTH", 1).add("DBIRTH", 1, {"A/Load": 1.1, "B/Load": 1.2}, "Press")
    node.add("DDATA", 2, {"B/Load": {"double_value": 1.3, "timestamp": 500}}, "Press").send()
    assert loads(running, 2) == [1.2, 1.3]
    assert running.findings[-1]["time"] == "1970-01-01T00:00:02.000Z"


@pytest.mark.slow
@pytest.mark.parametrize("topic", ["spBv1.0/#", "spBv1.0/Plant/+/+", "spBv1.0/Plant/Line/Press", "plant/#"])
def test_an_address_names_one_node(out, broker, topic):
    with pytest.raises(mm2nn.InputError, match="GROUP/"):
        next(mm2nn.monitor(out / "force", f"{broker.host}/{topic}", rebirth=True))
