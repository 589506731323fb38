import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from queue import Queue
from threading import Thread

import pytest

from presses import build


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
