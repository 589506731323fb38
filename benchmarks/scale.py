"""Time and peak memory of a build on 100,000 and on 1,000,000 simulated rows of 30 inputs. For Linux."""

import argparse
import json
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, sleep

import numpy as np
import pandas as pd

from mm2nn.data import write_csv

INPUTS = [f"x{k}" for k in range(30)]


def memory(process: int) -> int:
    """Bytes of a process and all below it, with shared pages counted once."""
    with suppress(OSError, StopIteration):
        lines = Path(f"/proc/{process}/smaps_rollup").read_text().splitlines()
        own = next(int(line.split()[1]) * 1024 for line in lines if line.startswith("Pss:"))
        children = " ".join(path.read_text() for path in Path(f"/proc/{process}/task").glob("*/children"))
        return own + sum(memory(int(child)) for child in children.split())
    return 0


def measure_build(model: Path) -> tuple[float, float]:
    """Seconds and peak gigabytes of the command, which writes to `out` beside the model."""
    start, peak = perf_counter(), 0
    command = [Path(sys.executable).with_name("mm2nn"), "build", model.name, "-o", "out"]
    with subprocess.Popen(command, cwd=model.parent, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, memory(process.pid))
            sleep(0.1)
    if process.returncode:
        sys.exit("the build failed")
    return perf_counter() - start, peak / 1e9


def build(rows: int, using: str) -> tuple[float, float, float]:
    """Seconds, peak gigabytes and R². Every input matters, so that none is dropped."""
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, (rows, len(INPUTS))).round(4)
    y = x.sum(axis=1) / 2 + 2 * np.sin(3 * x[:, 0]) * x[:, 1] + random.normal(0, 0.2, rows)
    with TemporaryDirectory() as folder:
        write_csv(pd.DataFrame(x, columns=INPUTS).assign(y=y.round(4)), Path(folder, "rows.csv"))
        parameters = " ".join(f"parameter {name}" for name in INPUTS)
        Path(folder, "m.mfg").write_text(
            f'data "rows.csv" process P {{ {parameters} metric y }} predict y using {using}'
        )
        seconds, gigabytes = measure_build(Path(folder, "m.mfg"))
        summary = json.loads(Path(folder, "out/y/summary.json").read_bytes())
    return seconds, gigabytes, summary["validation"]["r2"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("using", nargs="?", default="network", help="the family")
    using = parser.parse_args().using
    results = {rows: build(rows, using) for rows in (100_000, 1_000_000)}
    for rows, (seconds, gigabytes, r2) in results.items():
        print(f"{rows:,} rows: {seconds:.0f} s ({seconds / results[100_000][0]:.1f}×), {gigabytes:.2f} GB, R² {r2:.3f}")


if __name__ == "__main__":
    main()
