"""Writes before.csv and after.csv, with a row for each day. The data is simulated: no meter recorded it.

A curing oven uses more energy for more load, for the thick product and on cold days. It is insulated between the two
periods, which saves 8%. The load rises too, so the meter shows no saving.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd


def days(first: str, count: int, usual_load: float, saving: float, random: np.random.Generator) -> pd.DataFrame:
    dates = pd.date_range(first, periods=count)
    load = random.uniform(usual_load - 8, usual_load + 8, count).clip(10, 26).round(1)
    outside = (
        9 - 9 * np.cos(2 * np.pi * (dates.day_of_year.to_numpy() - 20) / 365) + random.normal(0, 3, count)
    ).round(1)
    product = random.choice(["Thin", "Thick"], count)
    energy = 900 - 11 * outside + load * np.where(product == "Thick", 95, 80)
    measured = (1 - saving) * energy + random.normal(0, 60, count)
    return pd.DataFrame(
        {
            "Day": dates.strftime("%Y-%m-%d"),
            "Load (t)": load,
            "Outside (°C)": outside,
            "Product": product,
            "Energy (kWh)": measured.round().astype(int),
        }
    )


def main(folder: Path) -> None:
    random = np.random.default_rng(1)
    days("2024-01-01", 366, 18, 0, random).to_csv(folder / "before.csv", index=False, lineterminator="\n")
    days("2025-01-01", 181, 20.5, 0.08, random).to_csv(folder / "after.csv", index=False, lineterminator="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
