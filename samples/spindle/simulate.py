"""Simulates the vibration of two drilling spindles. None of it was measured.

A worn drill chatters: it rings near 620 Hz, once in each turn. Run this file to write runs/ and new/ beside it.
"""

import sys
from pathlib import Path

import numpy as np

RATE, SECONDS = 2_000, 1.3
GAINS = {"M01": 1.0, "M02": 1.2}


def vibration(health, random, gain=1.0, rate=RATE, seconds=SECONDS):
    """Samples × 3 axes, in thousandths of g."""
    time = np.arange(round(seconds * rate))[:, None] / rate
    turns = random.normal(125, 2) * time + random.random(3)
    tones = 200 * np.sin(2 * np.pi * turns) + 90 * np.sin(4 * np.pi * turns)
    chatter = random.uniform(25, 80) if health == "bad" else random.uniform(0, 8)
    ringing = chatter * (1 + np.cos(2 * np.pi * turns)) * np.sin(2 * np.pi * random.normal(620, 8) * time)
    noise = random.normal(0, 40 * np.sqrt(rate / RATE), tones.shape)
    return gain * random.normal(1, 0.08) * ((tones + ringing) * [1, 0.8, 0.3] + noise) + [0, 0, -1000]


def write(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, values, "%.0f", ",", header="x,y,z", comments="")


def simulate(folder, seed=0):
    random = np.random.default_rng(seed)
    for machine, gain in GAINS.items():
        for health, count in (("good", 6), ("bad", 5)):
            for number in range(1, count + 1):
                write(folder / "runs" / machine / health / f"{number}.csv", vibration(health, random, gain))
    for health in ("good", "bad"):
        write(folder / "new" / f"{health}.csv", vibration(health, random))
    write(folder / "new" / "loose_sensor.csv", vibration("good", random, gain=4))


if __name__ == "__main__":
    simulate(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
