"""Writes recordings/*.csv, events.csv and truth.csv. The data is simulated: no machine recorded it.

A pneumatic actuator makes runs of 6 to 8 cycles of 1.56 s ± 1%, with idle spells and now and then a jam between them.
Its force rises to a peak and falls away, in one of four shapes; a rebound makes up 1% of the cycles, most of them late.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

RATE, PERIOD, RISE = 200, 1.56, 0.06


def bump(phase: np.ndarray, at: float, width: float) -> np.ndarray:
    return np.exp(-(((phase - at) / width) ** 2))


SHAPES = {  # over the phase after the peak
    "smooth": lambda p: np.exp(-p / 0.16),
    "slow": lambda p: (1 - p / 0.9).clip(0) ** 1.3,
    "shoulder": lambda p: np.exp(-p / 0.1) + 0.45 * bump(p, 0.28, 0.1),
    "rebound": lambda p: np.exp(-p / 0.16) + 0.55 * bump(p, 0.6, 0.06),
}


def cycle(shape: str, phase: np.ndarray) -> np.ndarray:
    return np.where(phase < RISE, (phase / RISE) ** 1.5, SHAPES[shape]((phase - RISE).clip(0)))


def recording(runs: int, rare: float, random: np.random.Generator) -> tuple[np.ndarray, list[tuple[float, str]]]:
    """The force, and the second of each cycle's peak with its shape."""
    parts, truth, count, gain = [], [], 0, random.uniform(60, 140)
    for _ in range(runs):
        own = [np.zeros(int(random.uniform(2.5, 8) * RATE))]
        if random.random() < 0.1:
            jam = np.convolve(random.normal(0, 1, int(random.uniform(1, 4) * RATE)), np.hanning(9) / 2, "same")
            own += [np.abs(jam), np.zeros(3 * RATE)]
        for _ in range(random.integers(6, 9)):
            shape, length = (
                random.choice(list(SHAPES), p=[0.6 - rare, 0.25, 0.15, rare]),
                PERIOD * random.uniform(0.99, 1.01),
            )
            truth.append(((count + sum(map(len, own))) / RATE + RISE * length, str(shape)))
            own.append(random.uniform(0.8, 1.2) * cycle(shape, np.arange(0, 1, 1 / RATE / length)))
        parts, count = parts + own, count + sum(map(len, own))
    force = np.concatenate([*parts, np.zeros(3 * RATE)])
    return gain * (force + random.normal(0, 0.03, len(force))) + 5, truth


def write(folder: Path, files: int, runs: int, seed: int) -> None:
    random, truths, start = np.random.default_rng(seed), [], 0.0
    (folder / "recordings").mkdir(parents=True, exist_ok=True)
    for number in range(files):
        force, truth = recording(runs, 0.02 * (number + 0.5) / files, random)
        table = pd.DataFrame({"t": (start + np.arange(len(force)) / RATE).round(3), "v": force.round(2)})
        table.to_csv(folder / f"recordings/shift{number + 1}.csv", index=False)
        truths += [(round(start + second, 3), shape) for second, shape in truth]
        start += len(force) / RATE + 600
    pd.DataFrame(truths, columns=["start", "shape"]).to_csv(folder / "truth.csv", index=False)
    pd.DataFrame({"t": [round(start - 500)], "event": ["seal replaced"]}).to_csv(folder / "events.csv", index=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=Path(__file__).parent)
    write(parser.parse_args().folder, files=6, runs=40, seed=1)
