from datetime import UTC, datetime, timedelta

import pytest
from asyncua import ua
from asyncua.sync import Server

from mm2nn.live import journal
from presses import free_port, until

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


def test_a_server_that_sends_only_changes_is_watched_through_a_kill_and_an_outage(out, machine, start):
    assert start(out / "cycle", machine.address).tells('no variables named "power"').process.wait() == 1
    arguments = out / "cycle", machine.address, "--node", "power=ns=2;s=P"
    first = start(*arguments).tells("Watching")
    for second, step in enumerate([2, 3, 1, 3, 1, 2], 1):
        machine.enter(step, second)
    found = first.next()
    assert (found["time"], found["kind"]) == ("2024-05-01T00:00:04.000Z", "unknown_transition")
    assert "is still in 2" in first.next()["message"]
    with journal.open_journal(out / "cycle") as book:
        until(lambda: not list(book.database.execute("SELECT 1 FROM printed WHERE id < 2")))
    first.stop("kill")

    again = start(*arguments).tells("Watching")
    machine.enter(7, 20)
    assert again.next()["state"] == "7"
    machine.server.tloop.post(machine.server.aio_obj.stop())
    again.tells("trying again")
    machine.enter(8, 30)
    machine.server.start()
    assert again.next()["state"] == "8"
    assert again.stop() == 0
    assert [line["id"] for line in first.findings + again.findings] == [1, 2, 3, 4]
