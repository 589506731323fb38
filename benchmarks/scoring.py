"""Scoring beside pypmml on its jpype bridge, bare numpy and LightGBM. Needs Java and the extra `dev`. For Linux."""

import argparse
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter, thread_time
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from pypmml import Model as JavaModel
from pypmml import PMMLContext
from threadpoolctl import threadpool_limits

import mm2nn
from mm2nn.generators import pmml
from mm2nn.ir.estimators import Estimator, Forest, Layer, Network
from mm2nn.ir.expressions import Constant, Reference
from mm2nn.ir.predictor import OK, STATUS, Metric, Predictor
from mm2nn.ir.program import Define, Estimate, Field, Program
from mm2nn.learning.boosting import trees_of

DEMO = Path(__file__).resolve().parent.parent / "samples/milling"
MM2NN = str(Path(sys.executable).with_name("mm2nn"))
INPUTS = [f"x{k}" for k in range(20)]
RANDOM = np.random.default_rng(0)
Job = tuple[Callable[[], object], int]  # and its number of rows
FIRST_SCORE = "import sys, mm2nn, pandas; mm2nn.load(sys.argv[1]).predict(pandas.read_csv(sys.argv[2], nrows=1))"
PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def microseconds(jobs: dict[str, Job], rounds: int) -> dict[str, float]:
    """CPU time a row, the median of rounds in turn after two to warm up. Java's other threads are not charged."""

    def timed(job: Callable[[], object], rows: int) -> float:
        start = thread_time()
        job()
        return (thread_time() - start) / rows * 1e6

    times = [{name: timed(*job) for name, job in jobs.items()} for _ in range(2 + rounds)][2:]
    return {name: median(each[name] for each in times) for name in jobs}


def compare(name: str, path: Path, frame: pd.DataFrame, bare: Callable[[], object], java_rows: int, rounds: int) -> str:
    ours, java = mm2nn.load(path), JavaModel.fromFile(str(path))
    frame = frame[[field.column for field in ours.predictor.program.fields]]
    few, predicted = frame[:java_rows], ours.predictor.outputs[0]
    records: Any = few[: java_rows // 4].to_dict("records")
    np.testing.assert_allclose(ours.predict(few)[predicted], java.predict(few)[predicted], rtol=1e-6, atol=1e-6)
    jobs: dict[str, Job] = {
        "ours": (lambda: ours.predict(frame), len(frame)),
        "bare": (bare, len(frame)),
        "java": (lambda: java.predict(few), len(few)),
        "row": (lambda: [ours.predict_row(record) for record in records], len(records)),
        "java row": (lambda: [java.predict(record) for record in records], len(records)),
    }
    t = microseconds(jobs, rounds)
    return (
        f"| {name} | {t['ours']:.2f} | {t['java'] / t['ours']:.0f}× | {t['ours'] / t['bare']:.2f} "
        f"| {t['row']:.0f} | {t['java row'] / t['row']:.1f}× |"
    )


def bare_numpy(path: Path, rows: int) -> Callable[[], object]:
    """The document's networks alone, on a matrix that is ready."""
    estimators = [step.estimator for step in mm2nn.load(path).predictor.program.steps if isinstance(step, Estimate)]
    networks = [each.layers for each in estimators if isinstance(each, Network)]
    features = RANDOM.normal(size=(rows, len(networks[0][0].weights)))

    def forward(layers: tuple[Layer, ...]) -> Any:
        values = features
        for layer in layers[:-1]:
            values = np.tanh(values @ layer.weights + layer.biases)
        return values @ layers[-1].weights + layers[-1].biases

    return lambda: sum(map(forward, networks)) / len(networks)


def exported(estimator: Estimator, frame: pd.DataFrame, path: Path) -> Path:
    steps = (
        Estimate(("estimate",), estimator, tuple(INPUTS)),
        Define("predicted_y", Reference("estimate")),
        Define(STATUS, Constant(OK)),
    )
    program = Program(tuple(Field(name, name) for name in INPUTS), steps)
    path.write_bytes(pmml.render(Predictor(Metric("y", "y"), program, ("predicted_y", STATUS)), frame[:5]))
    return path


def cuts(rows: int) -> pd.DataFrame:
    """The demo's cuts drawn again. In one row of a hundred, the feed is outside the training range."""
    frame = pd.read_csv(DEMO / "cuts.csv").sample(rows, replace=True, random_state=0, ignore_index=True)
    frame.loc[::100, "Feed rate (mm/min)"] = 1000
    return frame


def speeds(results: Path, folder: Path, rounds: int) -> None:
    PMMLContext.getOrCreate(gateway="jpype")
    print("| Model | Batch, µs a row | Faster than pypmml | Time ÷ bare | One row, µs | Faster than pypmml |")
    print("|---|---|---|---|---|---|")
    demo = cuts(200_000)
    for metric in ("energy", "roughness"):
        path = results / metric / "model.pmml"
        print(compare(f"Demo, {metric}", path, demo, bare_numpy(path, len(demo)), 4000, rounds), flush=True)

    frame = pd.DataFrame(RANDOM.normal(size=(100_000, len(INPUTS))).round(4), columns=INPUTS)
    shapes = ((len(INPUTS), 32, "tanh"), (32, 16, "tanh"), (16, 1, "identity"))
    network = Network(tuple(Layer(RANDOM.normal(size=(a, b)) / 4, RANDOM.normal(size=b), f) for a, b, f in shapes))
    path = exported(network, frame, folder / "network.pmml")
    print(compare("Plain network, 20-32-16-1", path, frame, bare_numpy(path, len(frame)), 2000, rounds), flush=True)

    frame = frame[:5000]
    x = frame.to_numpy()
    y = x.sum(axis=1) / 2 + 2 * np.sin(3 * x[:, 0]) * x[:, 1] + RANDOM.normal(0, 0.2, len(x))
    booster = lightgbm.train({"num_threads": 1, "verbosity": -1}, lightgbm.Dataset(x, y), 500)
    path = exported(Forest(trees_of(booster.model_to_string())), frame, folder / "trees.pmml")
    print(compare("500 trees of 31 leaves", path, frame, lambda: booster.predict(x, num_threads=1), 400, rounds))


def cold_start(result: Path, rounds: int) -> None:
    def timed() -> tuple[float, float]:
        start, before = perf_counter(), sum(os.times()[2:4])
        subprocess.run([sys.executable, "-c", FIRST_SCORE, result, DEMO / "new_cuts.csv"], check=True)
        return perf_counter() - start, sum(os.times()[2:4]) - before

    clock, cpu = map(median, zip(*(timed() for _ in range(rounds)), strict=True))
    print(f"From a new Python to the first score: {clock:.2f} s, {cpu:.2f} s of CPU")


def memory(result: Path, folder: Path, rows: int) -> None:
    header, _, body = cuts(rows).to_csv(index=False).partition("\n")
    for times in (1, 10):
        (data := folder / "cuts.csv").write_text(f"{header}\n{body * times}", encoding="utf-8")
        command = [sys.executable, "-c", PEAK, MM2NN, "score", result, data, "-o", os.devnull]
        peak = int(subprocess.run(command, check=True, capture_output=True).stdout) * 1024
        print(f"`mm2nn score`, {rows * times:,} rows in {data.stat().st_size / 1e6:.0f} MB: peak {peak / 1e6:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="the median of these is shown")
    parser.add_argument("--results", type=Path, help="a build of the milling demo; without it, one is made")
    parser.add_argument("--only", choices=["speed", "start", "memory"])
    parser.add_argument("--rows", type=int, default=500_000, help="in the smaller file whose memory is measured")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        results = options.results or folder / "demo"
        if not options.results:
            subprocess.run([MM2NN, "build", DEMO / "model.mfg", "-o", results], check=True, capture_output=True)
        if options.only in (None, "start"):
            cold_start(results / "energy", options.rounds)
        if options.only in (None, "memory"):
            memory(results / "energy", folder, options.rows)
        if options.only in (None, "speed"):
            with threadpool_limits(1):
                speeds(results, folder, options.rounds)


if __name__ == "__main__":
    main()
