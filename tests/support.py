"""Helpers that tests of several packages share."""

import atexit
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import typer
from hypothesis import settings
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.layout_engine import ConstrainedLayoutEngine

from mm2nn.cli import app
from mm2nn.scoring.watcher import open_watcher

ROOT = Path(__file__).resolve().parent.parent
MM2NN = Path(sys.executable).with_name("mm2nn")
DEMO = "mm2nn build samples/milling/model.mfg -o out"
DATABASE_PASSWORD = "hunter2-secret"
PRINTING = ConstrainedLayoutEngine.execute, FigureCanvasSVG.print_svg
needs_keras = pytest.mark.skipif(
    not find_spec("keras") and os.environ.get("CI") != "true", reason="the extra `deep` is not installed"
)


def examples(count):
    """So many for a property test in the whole suite, and as much fewer as Hypothesis' profile has."""
    return max(count * settings().max_examples // settings.get_profile("seeded").max_examples, 2)


def summary_of(folder):
    """summary.json, as a user's program reads it."""
    return json.loads((folder / "summary.json").read_bytes())


def one_small_network(demo):
    """The demo's model text, made quick to build."""
    return demo.partition("predict energy")[0] + "predict energy { hidden 4 }"


def require(program):
    """The path of a system program. Where it is absent the test skips, but fails in CI."""
    path = shutil.which(program)
    if path is None:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"{program} is not installed")
    return path


class Forgetful:
    """A watcher that is opened anew from its memory after each part of the samples."""

    def __init__(self, result, divide):
        self.result, self.divide, self.inner = result, divide, open_watcher(result)
        self.recipe, self.finish = self.inner.recipe, lambda: self.inner.finish()

    def feed(self, samples):
        findings = []
        for rows in self.divide(np.arange(len(samples.seconds))):
            findings += self.inner.feed(samples.only(rows))
            memory, self.inner = json.dumps(self.inner.get_state(), allow_nan=False), open_watcher(self.result)
            self.inner.set_state(json.loads(memory))
        return findings


def parse_command(words):
    """Raises unless mm2nn takes these arguments. Nothing runs."""
    command = typer.main.get_command(app)
    while hasattr(command, "commands"):
        command, words = command.commands[words[0]], words[1:]
    command.make_context("mm2nn", words)


@contextmanager
def full_disk(room=1000):
    """No file can be written past its first bytes, by this process or by those that it starts."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@contextmanager
def charts(*, printed):
    """If not, our code still draws each chart, but matplotlib neither lays it out nor prints it."""
    execute, print_svg = PRINTING if printed else (lambda *_: None, lambda _, to, **__: to.write("<svg/>"))
    with (
        patch.object(ConstrainedLayoutEngine, "execute", execute),
        patch.object(FigureCanvasSVG, "print_svg", print_svg),
    ):
        yield


@contextmanager
def few_trees():
    """For a test of what is done with a model, and not of how good it is."""
    with (
        patch("mm2nn.learning.boosting.MOST_ROUNDS", 60),
        patch.multiple("mm2nn.learning.forest", MOST_TREES=10, TRIAL_TREES=6),
        patch("mm2nn.learning.bayes.table.TREES", 4),
    ):
        yield


@cache
def libreoffice():
    """The command, with one profile for this process, since making one takes longer than most conversions."""
    atexit.register((profile := tempfile.TemporaryDirectory()).cleanup)
    return [require("soffice"), f"-env:UserInstallation={Path(profile.name).as_uri()}", "--headless"]


@cache
def warm_python():
    """The command that runs a script by way of warm.py."""
    folder = tempfile.TemporaryDirectory()
    words = [str(ROOT / "tests/warm.py"), f"{folder.name}/socket"]
    server = subprocess.Popen([sys.executable, *words], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    server.stdout.readline()
    atexit.register(lambda: (server.stdin.close(), folder.cleanup()))
    return [sys.executable, "-S", *words]


def run(*arguments, cwd=None, program=None):
    """Runs the installed command, as a user would. A `program` that is named starts cold."""
    command = [program] if program else [*warm_python(), MM2NN]
    return subprocess.run([*command, *map(str, arguments)], cwd=cwd, capture_output=True, text=True, timeout=600)


def fisher_of_classes(slopes, said):
    """The variance of each weight's score, from the slopes of the probabilities as weights × rows × classes."""
    scores, chances = slopes / said, (len(said) * said + 1) / sum(said.shape)
    return ((chances * scores**2).sum(axis=2) - (chances * scores).sum(axis=2) ** 2).mean(axis=1)
