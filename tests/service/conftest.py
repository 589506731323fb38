import os
import re
import shutil
import socket
import subprocess
import threading
from contextlib import ExitStack
from http.client import HTTPConnection
from types import SimpleNamespace

import httpx
import numpy as np
import pandas as pd
import pytest
from starlette.testclient import TestClient

import mm2nn
from mm2nn.service import create_app, queueing, server
from support import MM2NN, warm_python

MODEL = """data "rows.csv"
process Line {
    parameter feed from "Feed (mm)"
    parameter speed
    parameter tool: category
    parameter load = feed * speed
    metric force from "Force"
}
predict force using linear
"""


@pytest.fixture(scope="session")
def plant():
    def rows(count, seed):
        random = np.random.default_rng(seed)
        feed, speed = random.uniform(1, 2, (2, count))
        return pd.DataFrame({"Feed (mm)": feed, "speed": speed, "tool": random.choice(["01", "A&B"], count)})

    return rows


@pytest.fixture(scope="session")
def build(plant, tmp_path_factory):
    def into(output, offset):
        folder, table = tmp_path_factory.mktemp("plant"), plant(400, 0)
        feed, speed, noise = table["Feed (mm)"], table.speed, np.random.default_rng(1).normal(0, 0.05, 400)
        table["Force"] = offset + feed - speed + 5 * feed * speed + (table.tool == "01") + noise
        table.to_csv(folder / "rows.csv", index=False)
        (folder / "model.mfg").write_text(MODEL)
        return mm2nn.build(folder / "model.mfg", output)[0].folder

    return into


@pytest.fixture(scope="session")
def results(build, tmp_path_factory):
    """Two versions of one model, which differ by 100."""
    return [build(tmp_path_factory.mktemp("out"), offset) for offset in (0, 100)]


@pytest.fixture
def folder(results, tmp_path):
    shutil.copytree(results[0], tmp_path / "served" / "force")
    shutil.copy(results[0] / "model.pmml", tmp_path / "served" / "bare.pmml")
    return tmp_path / "served"


@pytest.fixture
def client(folder):
    with TestClient(create_app(folder, token="secret"), "http://localhost") as client:
        yield client


@pytest.fixture
def start(folder):
    """Starts the command on a free port, and gives its process and a client."""
    processes = []

    def started():
        command = [*warm_python(), MM2NN, "serve", folder, "--port", "0"]
        process = subprocess.Popen(
            command, stderr=subprocess.PIPE, text=True, env=os.environ | {"MM2NN_TOKEN": "secret"}
        )
        processes.append(process)
        url = next(found[0] for line in process.stderr if (found := re.search(r"http://\S+", line)))
        return process, httpx.Client(base_url=url, timeout=60, trust_env=False)

    yield started
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture(params=["uvloop", "asyncio"])  # Windows has no uvloop
def serve(request, folder, monkeypatch):
    """Starts the server with these limits, and gives the means to call it."""

    def start(**limits):
        for name, value in {"LOOK_SECONDS": 0.02, **limits}.items():
            monkeypatch.setattr(server if hasattr(server, name) else queueing, name, value)
        running = server.create_server(create_app(folder))
        running.config.loop = request.param
        listener = ending.enter_context(server.listen("127.0.0.1", 0))
        address = listener.getsockname()
        (thread := threading.Thread(target=running.run, args=([listener],))).start()

        def stop():
            running.should_exit = True
            thread.join(30)
            assert not thread.is_alive()

        def connect(sent=b""):
            connection = ending.enter_context(socket.create_connection(address, timeout=30))
            connection.sendall(sent)
            return connection

        def post(path, body, **headers):
            connection = HTTPConnection(*address, timeout=30)
            ending.callback(connection.close)
            connection.request("POST", path, body, headers)
            (reply := connection.getresponse()).read()
            return reply

        ending.callback(stop)
        return SimpleNamespace(
            connect=connect, post=post, stop=stop, state=running.server_state, address="{}:{}".format(*address)
        )

    with ExitStack() as ending:
        yield start
