"""The time to read a clean table of 1,000,000 simulated rows, as a ratio to a peer's in the same run."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter, process_time

import numpy as np
import pandas as pd

from mm2nn.data import Query, load, write_csv
from mm2nn.ir.program import Field, Program


def simulated(rows: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(100, 30, (rows, 8)).round(4), columns=[f"x{k}" for k in range(8)])
    return table.assign(count=random.integers(0, 5000, rows), tool=random.choice(["drill", "mill", "tap"], rows))


def timed(read: Callable[[], object]) -> tuple[float, float]:
    clock, processor = perf_counter(), process_time()
    read()
    return perf_counter() - clock, process_time() - processor


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    table = simulated(options.rows)
    fields = tuple(Field(name, name, "category" if name == "tool" else "number") for name in table.columns)
    print("| Format | Peer | Ours, s | Peer, s | Ours ÷ peer | In CPU time |\n|---|---|---|---|---|---|")
    with TemporaryDirectory() as folder:
        write_csv(table, Path(folder, "CSV"))
        table.to_parquet(Path(folder, "Parquet"))
        for name, peer in (("CSV", pd.read_csv), ("Parquet", pd.read_parquet)):
            path = Path(folder, name)
            ours = partial(load, Query(str(path), Program(fields)))
            if not np.allclose(ours().table["x0"], peer(path)["x0"], rtol=1e-12):
                raise SystemExit(f"{name} was misread")
            rounds = [(*timed(ours), *timed(partial(peer, path))) for _ in range(options.rounds)]
            clock, processor, peer_clock, peer_processor = map(median, zip(*rounds, strict=True))
            ratios = f"{clock / peer_clock:.2f} | {processor / peer_processor:.2f}"
            print(f"| {name} | `pandas.{peer.__name__}` | {clock:.2f} | {peer_clock:.2f} | {ratios} |")


if __name__ == "__main__":
    main()
