"""Starts found, agreement with the true shapes, and scale of `cycles`: on a simulated actuator and on real data."""

import argparse
import resource
import runpy
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import ward
from sklearn.metrics import adjusted_rand_score, f1_score

import mm2nn
from mm2nn.analyses.cycles.train.clustering import cluster_shapes
from mm2nn.signals.resampling import standardise

SAMPLE = Path(__file__).resolve().parent.parent / "samples/actuator"
SIMULATION = runpy.run_path(str(SAMPLE / "simulate.py"))


def cycles(folder: Path, model: str) -> pd.DataFrame:
    (folder / "m.mfg").write_text(model, encoding="utf-8")
    return pd.read_csv(mm2nn.build(folder / "m.mfg", folder)[0].folder / "cycles.csv")


def actuator(folder: Path, seed: int) -> None:
    SIMULATION["write"](folder, files=6, runs=50, seed=seed)
    found = pd.read_csv(mm2nn.build(shutil.copy(SAMPLE / "model.mfg", folder), folder)[0].folder / "cycles.csv")
    truth = pd.merge_asof(pd.read_csv(folder / "truth.csv"), found, on="start", direction="nearest", tolerance=0.08)
    matched, rare = truth.dropna(subset="cluster"), truth["shape"] == "rebound"
    own = truth.cluster[rare].mode()[0]
    agreement, false = adjusted_rand_score(matched["shape"], matched.cluster), len(found) - len(matched)
    caught, size = (truth.cluster[rare] == own).sum(), (found.cluster == own).sum()
    print(f"actuator, seed {seed}: {len(matched) / len(truth):.1%} of {len(truth):,} starts, {false} false")
    print(f"    {found.cluster.nunique()} clusters, adjusted Rand {agreement:.3f}")
    print(f"    {caught} of {rare.sum()} rebounds are in one cluster, of {size}")


def real(folder: Path, data: Path) -> None:
    strokes = f'data "{data}/pneumatic-cylinder/*.csv" {{ time 1 [ms] }} process P {{ signal x from 5 }} cycles c of x'
    print(
        "pneumatic cylinder, recordings by strokes found:",
        cycles(folder, strokes).file.value_counts().value_counts().to_dict(),
    )
    wafers = f'data "{data}/ucr-wafer/Wafer_TRAIN.tsv" process P {{ signal x from 2 .. 153  parameter label from 1 }}'
    for settings in ("", "{ clusters 16 }"):
        found = cycles(folder, f"{wafers} cycles c of x {settings}")
        abnormal = found.label == found.label.value_counts().idxmin()
        score = f1_score(abnormal, abnormal.groupby(found.cluster).transform("mean") > 0.5)
        print(f"wafers {settings}: F1 {score:.3f} with {found.cluster.nunique()} clusters")


def scale(count: int) -> None:
    random, phase = np.random.default_rng(0), np.linspace(0, 0.95, 110)
    kinds = random.choice(4, count, p=[0.59, 0.25, 0.15, 0.01])
    shapes = np.array([SIMULATION["cycle"](name, phase) for name in SIMULATION["SHAPES"]], np.float32)[kinds]
    for part in np.array_split(shapes, 40):
        part[:] = standardise(part + random.normal(0, 0.03, part.shape))
    start = perf_counter()
    labels = cluster_shapes(shapes, None, "ward", 0).labels
    seconds, peak = perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    start = perf_counter()
    ward(shapes[:10_000])
    ratio, agreement = seconds / (perf_counter() - start), adjusted_rand_score(kinds, labels)
    print(f"{count:,} cycles: {seconds:.0f} s, {ratio:.1f}× that of plain Ward on 10,000")
    print(f"    {peak:.2f} GB in the main process; adjusted Rand {agreement:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of public data sets")
    parser.add_argument("--cycles", type=int, default=400_000, help="for the test of scale")
    options = parser.parse_args()
    if options.cycles:
        scale(options.cycles)
    with TemporaryDirectory() as folder:
        for seed in range(2, 8):
            actuator(Path(folder), seed)
        if options.data:
            real(Path(folder), options.data.absolute())


if __name__ == "__main__":
    main()
