"""The real server on loopback, with short limits."""

import gzip
import json
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from http.client import HTTPResponse
from types import SimpleNamespace

import pytest
from fastapi import Response

from mm2nn.service import server
from mm2nn.service.routers import openscoring

pytestmark = pytest.mark.slow
FORCE, BATCH = "/openscoring/model/force", "/openscoring/model/force/batch"
ROW = json.dumps({"arguments": {"Feed (mm)": 1.5, "speed": 1.25, "tool": "01"}}).encode()
MEDIUM, LARGE = (b'{"requests": [%b]}' % ROW + b" " * spaces for spaces in (20_000, 1_100_000))


@pytest.fixture
def scoring(monkeypatch):
    """Holds each batch in its thread until `go` is set, and notes how many were there at once."""
    seen = SimpleNamespace(go=threading.Event(), now=[], most=0, reply=b"{}")

    def score_batch(_, body):
        seen.now.append(body)
        seen.most = max(seen.most, len(seen.now))
        assert seen.go.wait(30)
        seen.now.remove(body)
        return Response(seen.reply)

    monkeypatch.setattr(openscoring, "score_batch", score_batch)
    yield seen
    seen.go.set()


def message(path, body):
    return f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


def reply_on(connection):
    (reply := HTTPResponse(connection)).begin()
    return reply.status, reply.read()


def is_dropped(connection):
    with suppress(ConnectionError):
        return connection.recv(1) == b""
    return True


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_callers_who_stall_or_trickle_are_dropped_but_not_one_who_waits_for_us(serve, scoring):
    service, whole = serve(PATIENCE_SECONDS=0.3), message(FORCE, ROW + b" " * 9000)
    waiting = service.connect(message(BATCH, MEDIUM))
    stalled = [service.connect(whole[:end]) for end in (0, 20, -9)]
    for start in (whole[:42] + b"X", whole[:-9000]):  # within a header, and within the body
        trickling = service.connect(start)
        with pytest.raises(ConnectionError):
            for _ in range(1000):
                trickling.sendall(b"x")
                time.sleep(0.02)
    assert all(map(is_dropped, stalled))
    scoring.go.set()
    assert reply_on(waiting)[0] == 200


def test_a_slow_but_steady_caller_is_served(serve):
    steady, whole = serve(PATIENCE_SECONDS=0.5).connect(), message(BATCH, LARGE)
    for start in range(0, len(whole), 70_000):
        steady.sendall(whole[start : start + 70_000])
        time.sleep(0.04)
    assert reply_on(steady)[0] == 200


def test_idle_connections_give_way_and_endless_headers_are_refused(serve):
    service = serve(MOST_CONNECTIONS=8)
    idle = [service.connect() for _ in range(40)]
    assert service.post(FORCE, ROW).status == 200
    assert all(map(is_dropped, idle[:30])) and len(service.state.connections) == 8
    assert reply_on(service.connect(b"GET / HTTP/1.1\r\nX: " + b"x" * server.STRIDE))[0] == 400


def test_a_caller_who_is_being_served_never_gives_way(serve, scoring):
    service = serve(MOST_CONNECTIONS=2)
    served = [service.connect(message(BATCH, MEDIUM)) for _ in range(2)]
    until(lambda: len(scoring.now) == 2)
    assert service.post(FORCE, ROW).status == 503
    scoring.go.set()
    assert [reply_on(one)[0] for one in served] == [200, 200]


def test_a_caller_who_half_closes_gets_the_whole_reply(serve):
    service, table = serve(), b"tool,speed,Feed (mm)\n" + b"01,1.5,1.5\n" * 3000
    for path, body, word, count in [
        (FORCE, ROW, b"predicted_force", 1),
        (BATCH, LARGE, b"predicted_force", 1),
        ("/models/force/scores?file=rows.csv", table, b"ok", 3000),
    ]:
        (caller := service.connect(message(path, body))).shutdown(socket.SHUT_WR)
        status, content = reply_on(caller)
        assert (status, content.count(word), is_dropped(caller)) == (200, count, True)
    (cut := service.connect(message(FORCE, ROW)[:-9])).shutdown(socket.SHUT_WR)
    assert is_dropped(cut)


def test_large_batches_take_turns_however_they_come_and_too_many_are_refused(serve, scoring):
    service, packed = serve(MOST_WAITING=2), gzip.compress(LARGE)
    bodies = [(LARGE, {}), ([LARGE], {}), (packed, {"Content-Encoding": "gzip"})] * 3  # a list goes in chunks
    with ThreadPoolExecutor(len(bodies)) as pool:
        sent = [pool.submit(service.post, BATCH, body, **headers) for body, headers in bodies]
        until(lambda: sum(one.done() for one in sent) == 3 and scoring.now)
        assert (service.post(FORCE, ROW).status, scoring.most) == (200, 1)
        medium = service.connect(message(BATCH, MEDIUM))
        until(lambda: MEDIUM in scoring.now)
        scoring.go.set()
    replies = sorted((one.result().status, one.result().getheader("Retry-After")) for one in sent)
    assert replies == [(200, None)] * 6 + [(503, "10")] * 3
    assert (reply_on(medium)[0], scoring.most, service.post(BATCH, LARGE).status) == (200, 2, 200)


def test_an_unread_reply_keeps_its_place_until_its_caller_is_dropped(serve, scoring):
    service, scoring.reply = serve(LONGEST_WAIT=0.05), bytes(20_000_000)
    scoring.go.set()
    deaf = [service.connect(message(BATCH, LARGE)) for _ in range(4)]
    assert [one.recv(12, socket.MSG_PEEK) for one in deaf] == [b"HTTP/1.1 200"] * 4
    assert service.post(BATCH, LARGE).status == 503
    assert reply_on(deaf[0]) == (200, scoring.reply)
    for connection in list(service.state.connections):
        connection._patience = 0.1
    until(lambda: not service.state.tasks)
    assert service.post(BATCH, LARGE).status == 200


def test_stopping_waits_for_work_but_not_for_a_stalled_caller(serve, scoring):
    service = serve(PATIENCE_AT_STOP=0.05, STOP_SECONDS=60)
    stalled, working = service.connect(message(FORCE, ROW)[:-9]), service.connect(message(BATCH, MEDIUM))
    until(lambda: scoring.now and len(service.state.tasks) == 2)
    with ThreadPoolExecutor() as pool:
        stopping, _ = pool.submit(service.stop), stalled.settimeout(10)
        assert is_dropped(stalled) and not stopping.done()
        scoring.go.set()
        assert reply_on(working)[0] == 200
        stopping.result()


ENDLESS = """
import sys, threading
from mm2nn.cli import main
from mm2nn.service import server
from mm2nn.service.routers import openscoring
server.STOP_SECONDS = 0.2
openscoring.score_batch = lambda *_: print(flush=True) or threading.Event().wait()
main()
"""


def test_sigterm_ends_the_command_whatever_is_under_way(folder):
    command = [sys.executable, "-c", ENDLESS, "serve", folder, "--port", "0"]
    with ExitStack() as ending:
        process = ending.enter_context(subprocess.Popen(command, stdout=-1, stderr=-1, text=True))
        ending.callback(process.kill)
        port = int(next(line for line in process.stderr if "Serving" in line).rpartition(":")[2])
        for sent in (message(FORCE, ROW)[:-9], message(BATCH, MEDIUM)):
            ending.enter_context(socket.create_connection(("127.0.0.1", port))).sendall(sent)
        process.stdout.readline()
        process.terminate()
        assert (process.wait(20), process.stderr.read()) == (0, "")
