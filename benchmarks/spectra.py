"""The default on wide tables, against the best PLS: scikit-learn's, with components and scaling cross-validated.

A number is judged by its RMSE, and a category by the share of rows that are wrong. Simulated tables get 400 new rows;
a real one is cut into folds. `--growth` times a fit on 200 and on 2,000 columns instead.
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
from simulated_spectra import KINDS
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import KFold

import mm2nn

MOST_COMPONENTS, NEW_ROWS = 25, 400
Folds = list[tuple[np.ndarray, np.ndarray]]


def pls_path(x: np.ndarray, y: np.ndarray, new: np.ndarray, count: int, scale: bool) -> np.ndarray:
    """Components × rows × targets. The first components of a fit are those of a smaller one."""
    spread = np.where(scale & (x.std(axis=0) > 0), x.std(axis=0), 1)
    with warnings.catch_warnings(action="ignore"):
        pls = PLSRegression(count, scale=False).fit(x / spread, y)
    return np.cumsum(pls.transform(new / spread).T[:, :, None] * pls.y_loadings_.T[:, None], axis=0) + y.mean(axis=0)


def best_pls(x: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    levels = np.unique(y) if y.dtype.kind != "f" else None
    targets = y[:, None] if levels is None else (y[:, None] == levels).astype(float)
    count, folds = min(MOST_COMPONENTS, len(x) * 4 // 5 - 2), list(KFold(5, shuffle=True, random_state=0).split(x))
    errors = np.array(
        [
            sum(((pls_path(x[a], targets[a], x[b], count, scale) - targets[b]) ** 2).sum(axis=(1, 2)) for a, b in folds)
            for scale in (False, True)
        ]
    )
    scale, components = divmod(int(errors.argmin()), count)
    found = pls_path(x, targets, new, components + 1, bool(scale))[-1]
    return found[:, 0] if levels is None else levels[found.argmax(axis=1)]


def ours(x: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    return (mm2nn.Regressor() if y.dtype.kind == "f" else mm2nn.Classifier()).fit(x, y).predict(new)


def simulated(rows: int, columns: int, seed: int) -> Iterator[tuple[str, np.ndarray, np.ndarray, Folds]]:
    for number, (name, make) in enumerate(KINDS.items()):
        x, y = make(np.random.default_rng([seed, number]), rows + NEW_ROWS, columns)
        yield name, x, y, [(np.arange(rows), np.arange(rows, len(x)))]


def real(folder: Path, folds: int) -> Iterator[tuple[str, np.ndarray, np.ndarray, Folds]]:
    for path in sorted(folder.glob("*.csv")):
        table = pd.read_csv(path)
        y = table.iloc[:, 0].to_numpy(float if table.iloc[:, 0].dtype.kind in "fi" else str)
        yield path.stem, table.iloc[:, 1:].to_numpy(float), y, list(KFold(folds, shuffle=True, random_state=0).split(y))


def growth() -> None:
    for kind in ("scatter", "five matter"):
        seconds = []
        for columns in (30, 200, 2_000):  # the first warms up
            x, y = KINDS[kind](np.random.default_rng(0), 500, columns)
            start = process_time()
            mm2nn.Regressor().fit(x, y)
            seconds.append(process_time() - start)
        print(f"{kind}: {seconds[1]:.1f} s on 200 columns, {seconds[2]:.1f} s on 2,000: {seconds[2] / seconds[1]:.1f}×")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=Path, help="a folder of CSV files: the metric, and then the spectrum")
    parser.add_argument("--folds", type=int, default=3)
    parser.add_argument("--rows", type=int, default=120)
    parser.add_argument("--columns", type=int, default=250)
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--growth", action="store_true")
    options = parser.parse_args()
    if options.growth:
        growth()
        return
    ratios = []
    for name, x, y, folds in (
        real(options.tables, options.folds)
        if options.tables
        else simulated(options.rows, options.columns, options.seed)
    ):
        measured = np.concatenate([y[test] for _, test in folds])
        found = (np.concatenate([learner(x[a], y[a], x[b]) for a, b in folds]) for learner in (ours, best_pls))
        if y.dtype.kind == "f":
            own, peer = (np.sqrt(np.mean((one - measured) ** 2)) for one in found)
            ratios.append(own / peer)
            print(f"{name:22} RMSE {own:.4g}, PLS {peer:.4g}: {own / peer:.2f}×", flush=True)
        else:
            own, peer = (np.mean(one != measured) for one in found)
            print(f"{name:22} wrong {own:.1%}, PLS {peer:.1%}", flush=True)
    print(f"numbers, geometric mean: {np.exp(np.mean(np.log(ratios))):.2f}×")


if __name__ == "__main__":
    main()
