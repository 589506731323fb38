"""Simulates a central composite experiment on a heat sealer. No machine recorded this data.

Run it to write runs.csv anew.
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd


def simulate() -> pd.DataFrame:
    random = np.random.default_rng(3)
    coded = np.vstack([list(product((-1, 1), repeat=3)), np.eye(3), -np.eye(3), np.zeros((3, 3))])
    heat, dwell, pressure = random.permutation(coded).T
    strength = 24 + 3 * heat + 2 * dwell + 0.8 * pressure - 2.5 * heat * dwell - 4 * heat**2
    width = 5 + 0.25 * heat + 0.35 * pressure
    return pd.DataFrame(
        {
            "Jaw temperature (°C)": 150 + 20 * heat,
            "Dwell (s)": (0.8 + 0.4 * dwell).round(1),
            "Pressure (bar)": 3 + pressure,
            "Strength (N)": (strength + random.normal(0, 0.5, len(heat))).round(1),
            "Width (mm)": (width + random.normal(0, 0.04, len(heat))).round(2),
        }
    )


if __name__ == "__main__":
    folder = Path(sys.argv[1] if sys.argv[1:] else Path(__file__).parent)
    simulate().to_csv(folder / "runs.csv", index=False, lineterminator="\n")
