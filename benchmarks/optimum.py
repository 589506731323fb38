"""How near `optimize` lands: on simulated processes with a known best, and on printed barrels that it has not seen."""

import argparse
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

import mm2nn

LAWS: dict[str, Callable[[Any], Any]] = {
    "bowl": lambda t: (
        10 + 5 * (t.a - 0.3) ** 2 + 3 * (t.b - 0.6) ** 2 + 4 * (t.a - 0.3) * (t.c - 0.5) + 2 * (t.c - 0.5) ** 2
    ),
    "two valleys": lambda t: 10 + 2 * np.sin(9 * t.a) + 2 * t.a + 6 * (t.b - t.c) ** 2 + t.c,
    "cost of cutting": lambda t: 2 / (0.3 + t.a) / (0.5 + t.b) + 3 * t.a**3 + 2 * t.b**2 + (t.c - 0.4) ** 2,
}


def picked(table: pd.DataFrame, ranges: dict[str, str], goal: str, seed: int) -> pd.Series:
    parameters = " ".join(f"parameter {name} in {allowed}" for name, allowed in ranges.items())
    with TemporaryDirectory() as folder:
        table.to_csv(Path(folder, "rows.csv"), index=False)
        Path(folder, "m.mfg").write_text(
            f'data "rows.csv" process P {{ {parameters} metric y }} optimize {{ {goal} y }}'
        )
        return pd.Series(mm2nn.optimize(Path(folder, "m.mfg"), folder, seed=seed)[0].summary["settings"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of public data sets")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    grid = pd.DataFrame(np.mgrid[0:1:101j, 0:1:101j, 0:1:101j].reshape(3, -1).T, columns=list("abc"))
    for name, law in LAWS.items():
        excess = []
        for seed in range(options.seeds):
            random = np.random.default_rng(seed)
            runs = pd.DataFrame(random.random((100, 3)), columns=list("abc"))
            runs["y"] = law(runs) * random.normal(1, 0.01, 100)
            excess.append(law(picked(runs, dict.fromkeys("abc", "0 .. 1"), "minimize", seed)) / law(grid).min() - 1)
        print(f"{name}: above the true least by {', '.join(f'{one:.2%}' for one in excess)}")
    if options.data:
        prints = pd.read_csv(options.data / "printed-crossed-barrel/Crossed barrel_dataset.csv").rename(
            columns={"toughness": "y"}
        )
        keys = list(prints.columns[:4])
        designs, ranges = (
            prints.groupby(keys).y.mean(),
            {key: str(tuple(np.unique(prints[key]).tolist())) for key in keys},
        )
        for seed in range(options.seeds):
            seen = designs.sample(frac=1 / 3, random_state=seed)
            pick = tuple(picked(prints[prints.set_index(keys).index.isin(seen.index)], ranges, "maximize", seed)[keys])
            steps = (designs.index.to_frame() - list(pick)) / prints[keys].std()
            nearest = tuple(map(float, (steps**2).sum(axis=1).idxmin()))
            stand_in = "" if nearest == pick else f" was never printed; the nearest design, {nearest},"
            rank, known = designs.rank(ascending=False)[nearest], "seen" if nearest in seen else "not seen"
            print(f"crossed barrel: {pick}{stand_in} has the true rank {rank:.0f} of {len(designs)}, and was {known}")


if __name__ == "__main__":
    main()
