"""Scoring beside pypmml on its jpype bridge, bare numpy and LightGBM. Needs Java and the extra `dev`."""

import argparse
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import thread_time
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
INPUTS = [f"x{k}" for k in range(20)]
RANDOM = np.random.default_rng(0)
Job = tuple[Callable[[], object], int]  # and its number of rows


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
    path = exported(Forest(trees_of(booster)), frame, folder / "trees.pmml")
    print(compare("500 trees of 31 leaves", path, frame, lambda: booster.predict(x, num_threads=1), 400, rounds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="the median of these is shown")
    parser.add_argument("--results", type=Path, help="a build of the milling demo; without it, one is made")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch, threadpool_limits(1):
        results = options.results or Path(scratch, "demo")
        if not options.results:
            mm2nn.build(DEMO / "model.mfg", results)
        speeds(results, Path(scratch), options.rounds)


if __name__ == "__main__":
    main()
