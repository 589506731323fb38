"""Small simulated recordings with a model to match, one kind for each analysis that reads them."""

import numpy as np
import pandas as pd

import mm2nn


def pump(seed, level=0.0, samples=800, start=0):
    random = np.random.default_rng(seed)
    flow = 10 + level + random.normal(0, 0.1, samples)
    return pd.DataFrame({"t": start + np.arange(samples), "flow": flow, "head": 5 + random.normal(0, 0.1, samples)})


def press(seed, level=0.0, cycles=60):
    """With a `level`, each cycle has a further step."""
    random, steps = np.random.default_rng(seed), [1, 2, 3, 4] if level else [1, 2, 3]
    step = np.repeat(np.tile(steps, cycles), random.integers(9, 12, cycles * len(steps)))
    return pd.DataFrame({"t": np.arange(len(step)) / 10, "step": step})


def strokes(seed, level=0.0, cycles=60):
    turn = np.arange(40 * cycles) / 40
    force = np.sin(np.pi * turn) ** 4 + level * np.exp(-(((turn % 1 - 0.72) / 0.05) ** 2)) / 5
    return pd.DataFrame({"t": turn, "force": force + np.random.default_rng(seed).normal(0, 0.005, len(turn))})


def reactor(seed, level=0.0, batches=24):
    random = np.random.default_rng(seed)
    heat = random.normal(0, 1, batches).repeat(20)
    table = pd.DataFrame({"lot": np.arange(batches).repeat(20) + 100 * seed, "t": np.tile(np.arange(20), batches)})
    temperature = 50 + table.t + heat + random.normal(0, 0.2, len(table))
    purity = 90 + heat + level + random.normal(0, 0.1, batches).repeat(20)
    return table.assign(temperature=temperature, purity=purity)


def spindle(seed, level=0.0, runs=48):
    """With a `level`, a sound spindle hums as a worn one did, and a worn one higher."""
    random, run = np.random.default_rng(seed), np.arange(runs).repeat(128)
    hertz = 50 + 130 * (run % 2 + bool(level))
    x = np.sin(2 * np.pi * hertz * np.arange(len(run)) / 1000) + random.normal(0, 0.3, len(run))
    return pd.DataFrame({"run": run + 100 * seed, "x": x, "health": np.where(run % 2, "worn", "good")})


MODELS = {
    pump: 'data "old.csv" { time "t" }\nprocess P { signal flow  signal head }\nanomalies watch',
    press: 'data "old.csv" { time "t" }\nprocess P { state step }\n// automaton watch\nautomaton watch',
    strokes: 'data "old.csv" { time "t" }\nprocess P { signal force }\ncycles strokes of force',
    reactor: 'data "old.csv" { time "t"  batch "lot" }\nprocess P { signal temperature  metric purity }\n'
    "batches review { using linear }",
    spindle: 'data "old.csv" { rate 1 kHz  batch "run" }\nprocess P { signal x  metric health: category }\n'
    "classify health from x { using linear  window 64 }",
}


def build(simulate, home):

    simulate(0).to_csv(home / "old.csv", index=False)
    (home / "model.mfg").write_text(MODELS[simulate], "utf-8")
    folder = mm2nn.build(home / "model.mfg", home / "out")[0].folder
    (home / "old.csv").unlink()
    (home / "model.mfg").unlink()
    return folder
