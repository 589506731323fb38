import getpass
import json
import logging
import os
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from queue import Queue
from threading import Thread, current_thread

import numpy as np
import pandas as pd
import pytest
from paho.mqtt import publish
from paho.mqtt.client import CallbackAPIVersion, Client

import mm2nn
from mm2nn.live.monitor import SilenceTimer
from presses import build, free_port, until
from support import MM2NN, require, warm_python


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    return build(tmp_path_factory.mktemp("press"))


@pytest.fixture
def out(built, tmp_path):
    return shutil.copytree(built, tmp_path / "out")


@pytest.fixture(scope="session")
def built_fan(tmp_path_factory):
    folder, power = tmp_path_factory.mktemp("fan"), np.random.default_rng(0).normal(100, 1, 600)
    model = 'data "log.csv" { time "t" } process Fan { signal power } anomalies fan'
    return mm2nn.build(model, folder, data=pd.DataFrame({"t": np.arange(600) / 10, "power": power}))[0].folder


@pytest.fixture
def fan(built_fan, tmp_path, monkeypatch):
    """An `anomalies` result, of ten samples a second."""
    monkeypatch.setattr("mm2nn.live.timeline.TRANSIT_SECONDS", 0.1)
    return shutil.copytree(built_fan, tmp_path / "fan")


class Running:
    def __init__(self, *arguments, **environment):
        command = [*warm_python(), MM2NN, "monitor", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.process = subprocess.Popen(command, text=True, env=os.environ | environment, **pipes)
        self._out, self._err, self.findings, self.told = Queue(), Queue(), [], ""
        for pipe, queue in ((self.process.stdout, self._out), (self.process.stderr, self._err)):
            Thread(target=lambda pipe, queue: [*map(queue.put, pipe), queue.put("")], args=(pipe, queue)).start()

    def next(self):
        line = self._out.get(timeout=30)
        assert line, "".join(self._err.queue)
        self.findings.append(json.loads(line))
        return self.findings[-1]

    def tells(self, words):
        while True:
            line = self._err.get(timeout=30)
            self.told += line
            assert line, self.told
            if words in line:
                return self

    def stop(self, how="terminate"):
        getattr(self.process, how)()
        self.findings += map(json.loads, iter(self._out.get, ""))
        self.told += "".join(iter(self._err.get, ""))
        assert "Traceback" not in self.told
        return self.process.wait()


@pytest.fixture
def start():
    started = []
    yield lambda *arguments, **environment: started.append(Running(*arguments, **environment)) or started[-1]
    for one in started:
        one.process.kill()
        one.process.wait()


class Watching(Thread):
    """A monitor within this process, which saves the seconds of a start."""

    def __init__(self, *arguments, **options):
        super().__init__(daemon=True)
        self._lines, self._out, self.findings = mm2nn.monitor(*arguments, **options), Queue(), []
        self.told, self._heard, self.fault, self.must_stop = "", 0, None, False

    def run(self):
        try:
            for line in self._lines:
                self._out.put(line)
        except Exception as fault:
            self.fault = fault
        except SystemExit:
            pass
        self._out.put(None)

    def next(self):
        self.findings.append(self._out.get(timeout=30))
        assert self.findings[-1], self.fault
        return self.findings[-1]

    def tells(self, words):
        with suppress(AssertionError):
            until(lambda: words in self.told[self._heard :] or not self.is_alive())
        assert words in self.told[self._heard :], (self.fault, self.told)
        self._heard = self.told.index(words, self._heard) + len(words)
        return self

    def refusal(self):
        self.join(30)
        assert isinstance(self.fault, mm2nn.InputError), (self.fault, self.told)
        return str(self.fault)

    def stop(self):
        self.must_stop = True
        self.join(30)
        assert self.fault is None
        self.findings += iter(self._out.get, None)
        return self


@pytest.fixture
def watch(monkeypatch, caplog):
    started, after, listener = [], SilenceTimer.after, logging.Handler()

    def begin(*arguments, **options):
        started.append(Watching(*arguments, **options))
        started[-1].start()
        return started[-1]

    def hear(record):
        started[-1].told += f"{record.getMessage()}\n"

    monkeypatch.setattr(
        SilenceTimer, "after", lambda *given: sys.exit() if current_thread().must_stop else after(*given)
    )
    monkeypatch.setattr("mm2nn.live.arrivals.RETRY_SECONDS", 0.2)
    caplog.set_level(logging.INFO, "mm2nn")
    listener.emit = hear
    logging.getLogger("mm2nn").addHandler(listener)
    yield begin
    for one in started:
        one.must_stop = True
        one.join(30)
    logging.getLogger("mm2nn").removeHandler(listener)


class Broker:
    def __init__(self, folder):
        self.folder, self.port, self.process = folder, free_port(), None
        self.host, self.listeners = f"mqtt://127.0.0.1:{self.port}", []
        self.address = f"{self.host}/plant/#"

    def start(self, settings="allow_anonymous true"):
        own = f"user {getpass.getuser()}\npersistence true\npersistence_location {self.folder}/"
        (self.folder / "conf").write_text(f"{own}\nlistener {self.port} 127.0.0.1\n{settings}\n")
        self.process = subprocess.Popen([require("mosquitto"), "-c", self.folder / "conf"], stderr=subprocess.DEVNULL)
        until(self._answers)

    def _answers(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.wait()

    def send(self, payloads, topic="press", qos=1, retain=False, **options):
        texts = [payload if isinstance(payload, bytes) else json.dumps(payload) for payload in payloads]
        self.publish([(f"plant/{topic}", text, qos, retain) for text in texts], **options)

    def publish(self, messages, **options):
        publish.multiple(messages, "127.0.0.1", self.port, **options)

    def listen(self, topic):
        """A list that gathers the messages, also after a restart of the broker."""
        client, heard, granted = Client(CallbackAPIVersion.VERSION2, f"screen {len(self.listeners)}", False), [], []
        client.on_message = lambda _, __, message: heard.append(message)
        client.on_subscribe = lambda *_: granted.append(True)
        client.connect("127.0.0.1", self.port)
        client.subscribe(topic, 1)
        client.loop_start()
        self.listeners.append(client)
        until(lambda: granted)
        return heard


@pytest.fixture
def broker(tmp_path):
    broker = Broker(tmp_path)
    yield broker
    for client in broker.listeners:
        client.disconnect()
    broker.stop()
