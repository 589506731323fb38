"""Simulates a cooling pump that runs at two speeds. No machine recorded this data.

    python samples/pump/simulate.py [FOLDER]

normal.csv is a week of one-minute samples. new.csv is the next day, with a leak from 08:00 to 10:00 and a temperature
sensor that freezes at 18:00.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd


def settling(values, samples):
    return pd.Series(values).ewm(alpha=1 / samples).mean().to_numpy()


def pump(minutes, seed, start="2026-03-02"):
    """It runs fast from 06:00 to 22:00. The conductivity is analysed every five minutes."""
    random, times = np.random.default_rng(seed), pd.date_range(start, periods=minutes, freq="min")

    def noise(size, samples=1):
        return size * settling(random.normal(size=minutes + 200), samples)[200:] * np.sqrt(2 * samples - 1)

    speed = settling(np.where((times.hour >= 6) & (times.hour < 22), 1.0, 0.6), 2)
    demand = noise(1, 15)
    flow = 80 * speed + 2 * demand + noise(0.3)
    table = {
        "flow": flow,
        "pressure": 5 * speed**2 - 0.08 * demand + noise(0.015),
        "current": 12 * speed + 0.1 * flow + noise(0.08),
        "temperature": 35 + 10 * settling(speed, 3) + noise(0.4, 10) + noise(0.1),
        "conductivity": (420 + noise(6, 20))[np.arange(minutes) // 5 * 5],
    }
    return pd.DataFrame({"time": times, **table}).round(dict.fromkeys(table, 3))


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent
    pump(7 * 1440, 0).to_csv(folder / "normal.csv", index=False)
    new = pump(1440, 1, "2026-03-09")
    new.loc[480:599, "pressure"] -= 0.06
    new.loc[1080:, "temperature"] = new.temperature[1080]
    new.round({"pressure": 3}).to_csv(folder / "new.csv", index=False)
