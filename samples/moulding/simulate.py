"""Writes shots.csv. The data is simulated: no machine recorded it.

Resin that is dried too cool or too briefly stays moist, and moist resin gives splay. A cold melt at a low
pressure gives short shots. The supplier and the cooling time have no effect.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit


def shots(rows: int, random: np.random.Generator) -> pd.DataFrame:
    dryer_temp = random.choice(np.arange(90, 126, 5), rows)
    drying_time = random.choice([2, 3, 4, 5], rows)
    moisture = 900 * np.exp(-0.035 * (dryer_temp - 90) - 0.25 * drying_time) * random.lognormal(0, 0.12, rows)
    melt_temp = random.integers(265, 311, rows)
    pressure = random.choice(np.arange(600, 1001, 25), rows)
    splay = random.random(rows) < 0.01 + 0.9 * expit((moisture - 350) / 20)
    short = random.random(rows) < 0.01 + 0.9 * expit((278 - melt_temp) / 1.5) * expit((780 - pressure) / 15)
    return pd.DataFrame(
        {
            "Supplier": random.choice(["North", "South"], rows),
            "Dryer (C)": dryer_temp,
            "Drying time (h)": drying_time,
            "Moisture (ppm)": moisture.round().astype(int),
            "Melt (C)": melt_temp,
            "Pressure (bar)": pressure,
            "Cooling (s)": random.integers(12, 25, rows),
            "Defect": np.select([short, splay], ["short shot", "splay"], "good"),
        }
    )


def main(folder: Path) -> None:
    shots(1_200, np.random.default_rng(1)).to_csv(folder / "shots.csv", index=False, lineterminator="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
