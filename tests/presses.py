"""A small simulated press, for the tests of `monitor`."""

import socket
import time

import numpy as np
import pandas as pd

import mm2nn

MODEL = """
data "normal.csv" { time "t" }
process Press { state step  signal power [W]  parameter load  metric force [kN] }
automaton cycle { %s }
predict force using linear { inputs load }
"""


def log(steps, start=0.0):
    """A second of each step, at ten samples a second."""
    step, random = np.repeat(steps, 10), np.random.default_rng(len(steps))
    load = random.uniform(1, 2, len(step)).round(3)
    return pd.DataFrame(
        {
            "t": (start + np.arange(len(step)) / 10).round(1),
            "step": step,
            "power": (100 * step + random.normal(0, 1, len(step))).round(1),
            "load": load,
            "force": (3 * load + random.normal(0, 0.01, len(step))).round(3),
        }
    )


def faulty(*unknown, start=0.0):
    """Three normal cycles around each unknown step."""
    return log([step for odd in unknown for step in (1, 2, 3, 1, 2, 3, odd, 1, 2, 3)], start)


def build(folder, rules="", output=None):
    log([1, 2, 3] * 40).to_csv(folder / "normal.csv", index=False)
    (folder / "m.mfg").write_text(MODEL % rules)
    mm2nn.build(folder / "m.mfg", output or folder / "out")
    return folder / "out"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
