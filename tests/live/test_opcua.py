import subprocess
import time
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from asyncua import ua
from asyncua.crypto.validator import CertificateValidator
from asyncua.server.user_managers import User, UserRole
from asyncua.sync import Server

import mm2nn
from mm2nn.live import journal
from presses import free_port, until
from support import require

pytestmark = pytest.mark.slow
START = datetime(2024, 5, 1, tzinfo=UTC)


class Machine:
    """Its variables are read-only to clients."""

    def __init__(self):
        self.address, self.server = f"opc.tcp://127.0.0.1:{free_port()}", Server()
        self.server.set_endpoint(self.address)
        self.server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
        press = self.server.nodes.objects.add_object(2, "Press")
        self.step = press.add_variable("ns=2;s=Step", "2:Step", 1)
        self.power = press.add_variable("ns=2;s=P", "2:Active", 100.0)
        self.enter(1, 0)
        self.server.start()

    def enter(self, step, second):
        for node, value in ((self.step, step), (self.power, 100.0 * step)):
            node.write_value(ua.DataValue(ua.Variant(value), SourceTimestamp=START + timedelta(seconds=second)))


@pytest.fixture
def machine():
    machine = Machine()
    yield machine
    machine.server.stop()


def test_a_server_that_sends_only_changes_is_watched_through_a_kill_and_an_outage(out, machine, start, watch):
    assert 'no variables named "power"' in watch(out / "cycle", machine.address).refusal()
    arguments = out / "cycle", machine.address, "--node", "power=ns=2;s=P"
    first = start(*arguments).tells("Watching")
    for second, step in enumerate([2, 3, 1, 3, 1, 2], 1):
        machine.enter(step, second)
    found = first.next()
    assert (found["time"], found["kind"]) == ("2024-05-01T00:00:04.000Z", "unknown_transition")
    assert "is still in state 2" in first.next()["message"]
    with journal.open_journal(out / "cycle") as book:
        until(lambda: not list(book.database.execute("SELECT 1 FROM printed WHERE id < 2")))
    first.stop("kill")

    again = watch(out / "cycle", machine.address, nodes={"power": "ns=2;s=P"}).tells("Watching")
    machine.enter(7, 20)
    assert again.next()["state"] == "7"
    machine.server.tloop.post(machine.server.aio_obj.stop())
    again.tells("trying again")
    machine.enter(8, 30)
    machine.server.start()
    assert again.next()["state"] == "8"
    again.stop()
    assert [line["id"] for line in first.findings + again.findings] == [1, 2, 3, 4]


def test_a_value_that_stands_still_is_judged_now_and_no_time_twice_after_a_restart(fan, guarded, settings, watch):
    runs = []
    for _ in range(2):
        runs.append(watch(fan, guarded[0], nodes={"power": "ns=2;s=heat"}))
        end = time.time() + 0.5
        while pd.Timestamp(runs[-1].next()["time"]).timestamp() < end:
            assert time.time() < end + 30
        runs[-1].stop()
    times = [line["time"] for run in runs for line in run.findings if line["kind"] == "prediction"]
    assert times == sorted(set(times)) and pd.Timestamp(times[-1]).timestamp() < time.time()


@pytest.fixture(scope="module")
def oven(tmp_path_factory):
    """Its levels are spelled as a historian exports them."""
    folder, random = tmp_path_factory.mktemp("oven"), np.random.default_rng(0)
    choices = {"heat": [34.6, 40, 50, 62.76], "door": [0, 1], "fan": ["OFF", "ON"], "mode": ["Auto", "Hand"]}
    rows = pd.DataFrame({name: random.choice(values, 60) for name, values in choices.items()})
    rows["loss"] = rows.heat + 10 * rows.door + 20 * (rows.fan == "ON") + 30 * (rows["mode"] == "Hand")
    rows.assign(loss=rows.loss + random.normal(0, 0.01, 60)).to_csv(folder / "oven.csv", index=False)
    parameters = "".join(f"parameter {name}: category " for name in ("door", "fan", "mode"))
    model = f'data "oven.csv" process Oven {{ parameter heat {parameters} metric loss }} predict loss using linear'
    (folder / "m.mfg").write_text(model)
    mm2nn.build(folder / "m.mfg", folder)
    return folder / "loss"


def test_true_and_false_match_the_levels_of_training_in_records_frames_and_typed_files(oven, tmp_path):
    spelled = pd.DataFrame({"heat": 40, "door": ["0", "1"], "fan": ["ON", "OFF"], "mode": "Auto"})
    typed, model = spelled.assign(door=[False, True], fan=[True, False]), mm2nn.load(oven)
    typed.to_parquet(tmp_path / "typed.parquet")
    for found in (
        model.predict(typed),
        pd.DataFrame(model.predict_rows(typed.to_dict("records"))),
        mm2nn.score(oven, tmp_path / "typed.parquet"),
        pd.DataFrame(mm2nn.monitor(oven, tmp_path / "typed.parquet")),
    ):
        assert found.predicted_loss.tolist() == pytest.approx([60, 50], abs=0.05)


class Users:
    def get_user(self, _, username=None, password=None, certificate=None):
        return User(role=UserRole.User) if (username, password) == ("press", "sesame") else None


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """A server that takes only encryption and a login, and holds a client to its certificate. With its folder."""
    folder, address = tmp_path_factory.mktemp("keys"), f"opc.tcp://127.0.0.1:{free_port()}"
    for name in ("server", "own"):
        request = f"req -x509 -newkey rsa:2048 -subj /CN={name} -addext subjectAltName=URI:urn:plant:{name}"
        files = f"-keyout {name}.pem -outform DER -out {name}.der " + (
            "-nodes" if name == "server" else "-passout pass:hush"
        )
        subprocess.run([require("openssl"), *f"{request} {files}".split()], cwd=folder, check=True, capture_output=True)
    server = Server()
    server.set_endpoint(address)
    server.set_security_policy([ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt])
    server.aio_obj.set_identity_tokens([ua.UserNameIdentityToken])
    server.aio_obj.set_certificate_validator(CertificateValidator())
    server.aio_obj.iserver.set_user_manager(Users())
    server.tloop.post(server.aio_obj.load_certificate(folder / "server.der"))
    server.tloop.post(server.aio_obj.load_private_key(folder / "server.pem"))
    unit = server.nodes.objects.add_object("ns=2;s=Oven", "2:Oven")
    values = {
        "heat": ua.Variant(34.6, ua.VariantType.Float),
        "door": True,
        "fan": True,
        "mode": ua.LocalizedText("Hand"),
    }
    nodes = {name: unit.add_variable(f"ns=2;s={name}", f"2:{name}", value) for name, value in values.items()}
    server.start()
    yield address, nodes, folder
    server.stop()


SECURITY = "Basic256Sha256,SignAndEncrypt,own.der,own.pem::hush,server.der"


@pytest.fixture
def settings(guarded, monkeypatch):
    monkeypatch.chdir(guarded[2])
    for name, value in {"SECURITY": SECURITY, "USER": "press", "PASSWORD": "sesame"}.items():
        monkeypatch.setenv(f"MM2NN_OPCUA_{name}", value)


def test_typed_values_and_their_quality_come_encrypted_and_after_a_login(oven, guarded, settings, watch, monkeypatch):
    monkeypatch.setattr("mm2nn.live.opcua.PATIENT_POLLS", 6)
    address, nodes, _ = guarded
    running = watch(oven, address)
    assert (running.next()["status"], running.findings[0]["predicted_loss"]) == ("ok", pytest.approx(94.6, abs=0.05))
    nodes["door"].write_value(False)
    assert running.next()["predicted_loss"] == pytest.approx(84.6, abs=0.05)
    moment = datetime.now(UTC)
    for name, value in {"door": True, "fan": False}.items():  # made together, and published apart
        nodes[name].write_value(ua.DataValue(ua.Variant(value), SourceTimestamp=moment))
        time.sleep(0.11)
    assert running.next()["predicted_loss"] == pytest.approx(74.6, abs=0.05)
    for code, is_good in {0x4090_0000: False, 0x0096_0000: True, 0x808C_0000: False, 0x0480: True}.items():
        nodes["heat"].write_value(ua.DataValue(ua.Variant(50.0, ua.VariantType.Float), ua.StatusCode(code)))
        assert (running.next()["status"] == "ok") == is_good
    running.tells('not read: "heat"').stop()
    assert not any(b"sesame" in path.read_bytes() for path in journal.journal_home(oven).iterdir())


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("SECURITY", "", "it takes Basic256Sha256,SignAndEncrypt"),
        ("SECURITY", SECURITY.replace("AndEncrypt", ""), "it takes Basic256Sha256,SignAndEncrypt"),
        ("SECURITY", SECURITY.replace(",", ";"), "five parts"),
        ("SECURITY", SECURITY.removesuffix(",server.der"), "five parts"),
        ("SECURITY", SECURITY.replace("Basic", "Base"), "the policy"),
        ("SECURITY", SECURITY.replace("own.der", "."), "can't read the certificate"),
        ("SECURITY", SECURITY.replace("hush", "hush!"), "can't read the key"),
        ("SECURITY", SECURITY.replace("own.pem::hush", "server.pem"), "not that of the certificate"),
        ("SECURITY", SECURITY.replace("server.der", "own.der"), "its certificate is not"),
        ("USER", "", "needs a login"),
        ("PASSWORD", "sesame!", "BadUserAccessDenied"),
    ],
)
def test_a_setting_that_can_never_work_stops_it(oven, guarded, settings, watch, monkeypatch, name, value, cause):
    monkeypatch.setenv(f"MM2NN_OPCUA_{name}", value)
    if name == "SECURITY":  # the server leaves some of these unanswered
        monkeypatch.setattr("mm2nn.live.opcua.ANSWER_SECONDS", 0.3)
    told = watch(oven, guarded[0]).refusal()
    assert cause in told and "hush" not in told and "sesame" not in told


@pytest.mark.parametrize("node", ["ns=2;s=Oven", "ns=2;s=absent"])
def test_a_node_that_is_no_variable_stops_it(oven, guarded, settings, watch, node):
    assert "must be a variable" in watch(oven, guarded[0], nodes={"heat": node}).refusal()
