"""What speed.py times: for each analysis a model, and simulated data of a size that can be multiplied.

Each function writes model.mfg, the data that it names, and new.csv to be scored.
"""

import runpy
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

SAMPLES = Path(__file__).resolve().parent.parent / "samples"


def simulation(sample: str, folder: Path, model: str = "model.mfg") -> dict[str, Any]:
    """Copies a sample's model, and gives what its script defines."""
    shutil.copy(SAMPLES / sample / model, folder / "model.mfg")
    return runpy.run_path(str(SAMPLES / sample / "simulate.py"))


def predict(folder: Path, times: int) -> None:
    """The demo: 360 cuts for two predictions; 50,000 are scored."""
    cuts, random = simulation("milling", folder)["cuts"], np.random.default_rng(1)
    cuts(24 * times, 15, random).to_csv(folder / "cuts.csv", index=False)
    cuts(50, 1000 * times, random).to_csv(folder / "new.csv", index=False)


def soft_sensor(folder: Path, times: int) -> None:
    """Three days of a column's log; 20,000 minutes are scored."""
    simulate = simulation("column", folder)["simulate"]
    log = simulate(3 * 1440 * times, 5)
    log.drop(columns="Butane (%)").to_csv(folder / "log.csv", index=False)
    log[["Time", "Butane (%)"]][::10].rename(columns={"Time": "Sampled"}).to_csv(folder / "lab.csv", index=False)
    simulate(20_000 * times, 6).drop(columns="Butane (%)").to_csv(folder / "new.csv", index=False)


def anomalies(folder: Path, times: int) -> None:
    """A week of a pump's log; as much is scored."""
    pump = simulation("pump", folder)["pump"]
    for seed, name in enumerate(("normal.csv", "new.csv"), 5):
        pump(7 * 1440 * times, seed).to_csv(folder / name, index=False)


def automaton(folder: Path, times: int) -> None:
    """Eight hours of an engraver; two are scored."""
    log, random = simulation("engraver", folder)["log"], np.random.default_rng(5)
    log(8 * times, random)[0].to_csv(folder / "normal.csv", index=False)
    log(2 * times, random, faulty=True)[0].to_csv(folder / "new.csv", index=False)


def cycles(folder: Path, times: int) -> None:
    """Four recordings of 20 runs of an actuator; one more is scored."""
    write = simulation("actuator", folder)["write"]
    write(folder, files=5, runs=20 * times, seed=5)
    (folder / "recordings/shift5.csv").rename(folder / "new.csv")


def batches(folder: Path, times: int, keys: str = 'batch "batch"  phase "phase"  time "time"') -> None:
    """120 batches of a reactor; 20 are scored."""
    plant = simulation("reactor", folder)["plant"]
    signals = "signal temperature  signal pressure  signal feed  signal torque  signal level"
    text = f'data "history.csv" {{ {keys} }} process P {{ {signals} }} batches review {{ compare by "product" }}'
    (folder / "model.mfg").write_text(text)
    plant(120 * times, 5)[0].to_csv(folder / "history.csv", index=False)
    plant(20 * times, 6, prefix="N")[0].to_csv(folder / "new.csv", index=False)


def no_phases(folder: Path, times: int) -> None:
    """The same batches, whose phases are not told."""
    batches(folder, times, 'batch "batch"  time "time"')


def classify(folder: Path, times: int) -> None:
    """22 recordings of a spindle's vibration; 30 seconds are scored."""
    script, random = simulation("spindle", folder), np.random.default_rng(5)
    for number in range(22 * times):
        health = ("good", "bad")[number % 2]
        script["write"](folder / f"runs/M01/{health}/{number}.csv", script["vibration"](health, random))
    script["write"](folder / "new.csv", script["vibration"]("bad", random, seconds=30 * times))


def optimize(folder: Path, times: int) -> None:
    """The best settings and a trade-off, from 90 cuts."""
    cuts = simulation("milling", folder, "optimum.mfg")["cuts"]
    cuts(6 * times, 15, np.random.default_rng(5)).to_csv(folder / "cuts.csv", index=False)


def large_table(folder: Path, times: int) -> None:
    """100,000 rows of 30 inputs, all of which matter; a tenth is scored."""
    random, inputs = np.random.default_rng(0), [f"x{k}" for k in range(30)]
    x = random.uniform(-1, 1, (100_000 * times, len(inputs))).round(4)
    y = x.sum(axis=1) / 2 + 2 * np.sin(3 * x[:, 0]) * x[:, 1] + random.normal(0, 0.2, len(x))
    (table := pd.DataFrame(x, columns=inputs).assign(y=y.round(4))).to_csv(folder / "rows.csv", index=False)
    table[::10].to_csv(folder / "new.csv", index=False)
    parameters = " ".join(f"parameter {name}" for name in inputs)
    (folder / "model.mfg").write_text(f'data "rows.csv" process P {{ {parameters} metric y }} predict y')


USUAL = (predict, soft_sensor, anomalies, automaton, cycles, batches, no_phases, classify, optimize)
WORKLOADS: dict[str, Callable[[Path, int], None]] = {one.__name__: one for one in (*USUAL, large_table)}
