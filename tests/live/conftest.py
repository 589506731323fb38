import getpass
import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from queue import Queue
from threading import Thread

import pytest
from paho.mqtt import publish

from presses import build, free_port, until
from support import require


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    return build(tmp_path_factory.mktemp("press"))


@pytest.fixture
def out(built, tmp_path):
    return shutil.copytree(built, tmp_path / "out")


class Running:
    def __init__(self, *arguments, **environment):
        command = [Path(sys.executable).with_name("mm2nn"), "monitor", *map(str, arguments)]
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


class Broker:
    def __init__(self, folder):
        self.folder, self.port, self.process = folder, free_port(), None
        self.address = f"mqtt://127.0.0.1:{self.port}/plant/#"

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

    def send(self, payloads, topic="press", **options):
        texts = [payload if isinstance(payload, bytes) else json.dumps(payload) for payload in payloads]
        publish.multiple([(f"plant/{topic}", text, 1) for text in texts], "127.0.0.1", self.port, **options)


@pytest.fixture
def broker(tmp_path):
    broker = Broker(tmp_path)
    yield broker
    broker.stop()
