"""Writes first.csv and second.csv, of two mills of one family. The data is simulated: no machine recorded it.

The laws are those of samples/milling. Each mill has its own losses, tools and stiffness, so they differ in shape too.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

TEETH = 3


def cuts(mill: int, rows: int, random: np.random.Generator) -> pd.DataFrame:
    own = np.random.default_rng(mill)
    base, friction, force, finish, marks, bending = (350, 0.09, 1_400, 0.35, 70, 0.08) * own.lognormal(0, 0.2, 6)
    exponent, drags = own.uniform(0.2, 0.3), np.array([1, own.uniform(1.15, 1.35)])

    speed, feed = random.integers(150, 451, rows) * 10, random.integers(30, 181, rows) * 5
    depth, length = random.integers(5, 31, rows) / 10, random.integers(60, 161, rows)
    strategy = random.integers(2, size=rows)
    chip, drag = feed / speed / TEETH, drags[strategy]
    power = base + friction * speed + force * chip**-exponent * drag * depth * 16 * feed / 60_000
    roughness = (finish + marks * chip**2 + bending * depth) * drag
    return pd.DataFrame(
        {
            "speed": speed,
            "feed": feed,
            "depth": depth,
            "length": length,
            "strategy": np.array(["Climb", "Conventional"])[strategy],
            "energy": (power * length / feed * 60 * random.normal(1, 0.03, rows)).round(),
            "roughness": (roughness * random.lognormal(0, 0.06, rows)).round(3),
        }
    )


def main(folder: Path) -> None:
    random = np.random.default_rng(0)
    for mill, (name, rows) in enumerate((("first", 300), ("second", 30))):
        cuts(mill, rows, random).to_csv(folder / f"{name}.csv", index=False, lineterminator="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
