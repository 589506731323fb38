"""Simulates a distillation column's historian log and its lab's results. No plant recorded this data.

Run it to write log.csv, lab.csv, new_log.csv and new_lab.csv anew.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

# For each signal: its usual value and spread, its dead time and time constant in minutes, and its gain on butane.
SIGNALS = {
    "Reflux (m3/h)": (42.0, 2.0, 6, 10, -0.09),
    "Tray temperature (°C)": (78.0, 1.2, 14, 4, 0.2),
    "Feed (m3/h)": (110.0, 5.0, 30, 15, 0.035),
    "Top pressure (bar)": (9.5, 0.1, 0, 0, 0.0),
}
TRAINING, NEW, LAB_EVERY = 3 * 1440, 480, 10  # minutes


def first_order(values: np.ndarray, time_constant: float) -> np.ndarray:
    kept = np.exp(-1 / time_constant) if time_constant else 0.0
    return lfilter([1 - kept], [1, -kept], values, zi=[kept * values[0]])[0]


def simulate(minutes: int, seed: int) -> pd.DataFrame:
    """A row a minute. Operators move each set point now and then, and the column fouls slowly."""
    random = np.random.default_rng(seed)
    log = pd.DataFrame({"Time": pd.date_range("2026-03-02", periods=minutes, freq="min").strftime("%Y-%m-%d %H:%M")})
    butane = 1.6 + first_order(np.append(0, random.normal(0, 4, minutes - 1)), 900) + random.normal(0, 0.02, minutes)
    for name, (usual, spread, dead_time, time_constant, gain) in SIGNALS.items():
        set_points = random.uniform(-1.5, 1.5, minutes)[np.cumsum(random.random(minutes) < 1 / 40)]
        moves = spread * (set_points + first_order(np.append(0, random.normal(0, 0.6, minutes - 1)), 3))
        delayed = np.append(np.full(dead_time, moves[0]), moves)[:minutes]
        butane += gain * first_order(delayed, time_constant)
        log[name] = (usual + moves + random.normal(0, 0.02 * spread, minutes)).round(2)
    return log.assign(**{"Butane (%)": butane.round(3)})


def write(folder: Path) -> None:
    whole = simulate(TRAINING + NEW, seed=1)
    for prefix, part in (("", whole[:TRAINING]), ("new_", whole[TRAINING:])):
        part.drop(columns="Butane (%)").to_csv(folder / f"{prefix}log.csv", index=False, lineterminator="\n")
        lab = part[["Time", "Butane (%)"]][::LAB_EVERY].rename(columns={"Time": "Sampled"})
        lab.to_csv(folder / f"{prefix}lab.csv", index=False, lineterminator="\n")


if __name__ == "__main__":
    write(Path(sys.argv[1] if sys.argv[1:] else Path(__file__).parent))
