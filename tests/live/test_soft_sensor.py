"""A soft sensor on live sources, with lab values that come late, and through kills."""

import shutil

import pandas as pd
import pytest
from asyncua import ua
from asyncua.sync import Server

import mm2nn
from columns import LAB, OUTPUTS, as_they_arrive, expected, new_log
from edge_node import EdgeNode
from predictors import assert_same
from presses import free_port, until

pytestmark = pytest.mark.slow


@pytest.fixture
def result(column, tmp_path):
    return shutil.copytree(column, tmp_path / "butane")


def assert_as_scored(result, log, runs):
    found = {line["id"]: line for running in runs for line in running.findings}
    assert len({line["time"] for line in found.values()}) == len(found)
    assert_same(pd.DataFrame(found.values())[OUTPUTS], expected(result, log))


def test_with_no_zone_the_history_runs_on_through_the_hour_that_repeats(column, tmp_path):
    log = new_log()
    times = pd.date_range("2025-10-25 23:30", periods=len(log), freq="min", tz="UTC").tz_convert("Europe/Berlin")
    log.assign(Time=times.strftime("%F %T")).to_csv(tmp_path / "log.csv", index=False)
    assert_same(pd.DataFrame(mm2nn.monitor(column, tmp_path / "log.csv"))[OUTPUTS], expected(column, log))


def test_a_growing_file(result, start, watch, tmp_path):
    log, path, runs = new_log(), tmp_path / "log.csv", []
    lines = pd.DataFrame(as_they_arrive(log)).to_csv(index=False).splitlines(keepends=True)
    path.write_text("".join(lines[:110]))
    runs.append(start(result, path, "--follow"))
    until(lambda: runs[0].next()["id"] == 90)
    runs[0].stop("kill")
    with path.open("a") as file:
        file.writelines(lines[110:])
    runs.append(watch(result, path, follow=True))
    until(lambda: runs[1].next()["id"] == len(log))
    assert_as_scored(result, log, runs)


def test_mqtt(result, broker, start, watch):
    log = new_log()
    records = as_they_arrive(log)
    broker.start()
    first = start(result, broker.address).tells("Watching")
    broker.send(records[:110])
    until(lambda: first.next()["id"] == 90)
    first.stop("kill")
    broker.send(records[110:])
    again = watch(result, broker.address)
    until(lambda: again.next()["id"] == len(log))
    assert_as_scored(result, log, [first, again])


def test_sparkplug(result, broker, watch):
    log, node = new_log(130), EdgeNode(broker)
    broker.start()
    running = watch(result, node.address).tells("no birth")
    for place, record in enumerate(as_they_arrive(log)):
        moment = pd.Timestamp(record.pop("Time"), tz="UTC").timestamp()
        node.add("NDATA" if place else "NBIRTH", moment, record if place else record | {LAB: None})
    node.send()
    until(lambda: running.next()["id"] == len(log))
    assert_as_scored(result, log, [running])


def test_opc_ua(result, watch):
    log, server, address = new_log(130), Server(), f"opc.tcp://127.0.0.1:{free_port()}"
    server.set_endpoint(address)
    server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
    unit = server.nodes.objects.add_object(2, "Column")
    nodes = {name: unit.add_variable(f"ns=2;i={k + 100}", f"2:{name}", 0.0) for k, name in enumerate(log.columns[1:])}
    nodes[LAB].write_value(ua.DataValue(StatusCode=ua.StatusCode(ua.StatusCodes.BadWaitingForInitialData)))

    def write(record):
        moment = pd.Timestamp(record["Time"], tz="UTC").to_pydatetime()
        for name in record.keys() & nodes:
            nodes[name].write_value(ua.DataValue(ua.Variant(record[name]), SourceTimestamp=moment))

    records, cut = as_they_arrive(log), 92
    write(records[0])
    server.start()
    try:
        first = watch(result, address).tells("Watching")
        for record in records[1:cut]:
            write(record)
        until(lambda: first.next()["id"] == sum(LAB not in record for record in records[:cut]))
        first.stop()
        again = watch(result, address).tells("Watching")
        for record in records[cut:]:
            write(record)
        until(lambda: again.next()["id"] == len(log))
        again.stop()
    finally:
        server.stop()
    assert_as_scored(result, log, [first, again])
