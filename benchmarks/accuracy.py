"""Test error, interval coverage and build time on nine public process tables, beside scikit-learn on the same folds.

The error is the root mean square on the tested rows, in standard deviations of the metric.
"""

import argparse
import json
import subprocess
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import pandas as pd
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from sklearn.linear_model import RidgeCV
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mm2nn

PEERS = {
    "MLPRegressor": MLPRegressor(max_iter=500, random_state=0),
    "ExtraTrees": ExtraTreesRegressor(200, random_state=0),
}
SMALL_PEERS = {
    "ridge": RidgeCV(np.logspace(-3, 3, 13)),
    "Gaussian process": GaussianProcessRegressor(ConstantKernel() * Matern(3.0, nu=2.5) + WhiteKernel(0.1)),
}


def tables(data: Path) -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame | None]]:
    """Each table has its metric last, and comes with the columns that group its rows."""
    files = [data / "berkeley-milling-energy/metered" / name for name in ("Training1_from_mat.csv", "Training4.csv")]
    cuts = pd.concat(map(pd.read_csv, files)).query("`Cut / No Cut` == 'Cut with Feed' and `Energy (J)` > 0")
    starts = ("Feed", "Spindle speed", "Depth", "Volume", "dX", "dY", "dZ", "Length of Cut XYZ", "Cutting", "Energy")
    yield "milling-energy", cuts[[next(name for name in cuts if name.startswith(start)) for start in starts]], None
    turning = pd.read_csv(data / "turning-aisi12l14/data.csv")
    yield "turning-roughness", turning.iloc[:, 1:7].join(turning["Ra"]), turning.iloc[:, 1:7]
    wear = pd.read_csv(data / "nasa-milling/mill.csv").dropna(subset="VB")
    yield "tool-wear", wear.iloc[:, 4:].join(wear["VB"]), wear[["case"]]
    yield "printer-roughness", pd.read_csv(data / "printer-3d-roughness/first50.csv").iloc[:, :10], None
    barrels = pd.read_csv(data / "printed-crossed-barrel/Crossed barrel_dataset.csv")
    yield "barrel-toughness", barrels, barrels.iloc[:, :4]
    yield "concrete", pd.read_csv(data / "uci-concrete/Concrete_Data.csv", sep=";"), None
    lab = pd.read_csv(data / "pharma-tablets/Laboratory.csv", sep=";")
    assays = lab.iloc[:, 10:49].apply(pd.to_numeric, errors="coerce")
    yield "tablet-dissolution", lab[["strength"]].join(assays).join(lab["dissolution_av"]), None
    yield "turbine-nox", pd.read_csv(data / "gas-turbine-emissions/gt_2015.csv").drop(columns="CO"), None
    yield "power-plant", pd.read_excel(data / "ccpp-power-plant/Folds5x2_pp.xlsx"), None


def ours(train: pd.DataFrame, test: pd.DataFrame, using: str) -> tuple[pd.DataFrame, float]:
    """The scores of the exported PMML, and the seconds of the whole `mm2nn build`."""
    inputs = [name for name in train if name.startswith("x")]
    parameters = (f"parameter {name}{'' if train[name].dtype.kind in 'if' else ': category'}" for name in inputs)
    grouping = '{ group by "group" }' if "group" in train else ""
    with TemporaryDirectory() as folder:
        train.to_csv(Path(folder, "rows.csv"), index=False)
        model = f'data "rows.csv" {grouping} process Line {{ {" ".join(parameters)} metric y }} predict y using {using}'
        Path(folder, "model.mfg").write_text(model, encoding="utf-8")
        start, command = perf_counter(), [Path(sys.executable).with_name("mm2nn"), "build", "model.mfg", "-o", "out"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        seconds = perf_counter() - start
        return mm2nn.load(Path(folder, "out/y")).predict(test), seconds


def thirds(table: pd.DataFrame, unit: np.ndarray) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Each third of the rows or groups is tested once."""
    fold = np.random.RandomState(0).permutation(unit.max() + 1)[unit] % 3
    return ((table[fold != k], table[fold == k]) for k in range(3))


def few(table: pd.DataFrame, _: np.ndarray) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Three times, 40 different settings are learned, or two thirds of a small table's."""
    for seed in range(3):
        rows = table.drop(columns="group", errors="ignore").sample(frac=1, random_state=seed)
        setting = rows.groupby(list(rows.columns[:-1]), sort=False, dropna=False).ngroup()
        is_learned = setting < min(40, 2 * setting.nunique() // 3)
        yield rows[is_learned & ~setting.duplicated()], rows[~is_learned][:1_000]


def beyond(table: pd.DataFrame, _: np.ndarray) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """The top fifth of the input that goes most with the metric is tested, after up to 600 of the other rows."""
    rows = table.drop(columns="group", errors="ignore").sample(frac=1, random_state=0)
    numbers = rows.drop(columns="y").select_dtypes("number")
    values = rows[numbers.loc[:, numbers.nunique() > 2].corrwith(rows.y, method="spearman").abs().idxmax()]
    is_top = values >= values.quantile(0.8, interpolation="higher")
    yield rows[~is_top][:600], rows[is_top][:1_000]


SPLITS = {"thirds": thirds, "few": few, "beyond": beyond}


def measure(table: pd.DataFrame, keys: pd.DataFrame | None, using: str, split: str) -> dict[str, float]:
    table = table.set_axis([*(f"x{k}" for k in range(table.shape[1] - 1)), "y"], axis=1).reset_index(drop=True)
    unit = np.arange(len(table)) if keys is None else keys.groupby(list(keys)).ngroup().to_numpy()
    x, squares, covered, seconds = pd.get_dummies(table.iloc[:, :-1], dtype=float), [], [], []
    for train, test in SPLITS[split](table if keys is None else table.assign(group=unit), unit):
        scored, took = ours(train, test, using)
        predicted = pd.DataFrame({"mm2nn": scored.predicted_y.fillna(train.y.mean())})
        covered += test.y.between(scored.lower_y, scored.upper_y).tolist()
        seconds.append(took)
        filled = x.fillna(x.loc[train.index].median().fillna(0))
        for name, peer in (PEERS | (SMALL_PEERS if split != "thirds" else {})).items():
            scaled = TransformedTargetRegressor(make_pipeline(StandardScaler(), peer), transformer=StandardScaler())
            predicted[name] = scaled.fit(filled.loc[train.index], train.y).predict(filled.loc[test.index])
        squares.append(predicted.sub(test.y, axis=0) ** 2)
    errors = (
        np.sqrt(pd.concat(squares).mean())
        if split == "thirds"
        else pd.DataFrame(np.sqrt(one.mean()) for one in squares).mean()
    )
    return {
        **(errors / table.y.std()).to_dict(),
        "coverage": float(np.mean(covered)),
        "seconds": float(np.mean(seconds)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("using", help="the family, such as network or best")
    parser.add_argument("tables", nargs="*", help="only these")
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data sets")
    parser.add_argument(
        "--peers", type=Path, help="JSON of further peers' errors on these folds: {table: {peer: error}}"
    )
    parser.add_argument("--split", choices=SPLITS, default="thirds", help="which rows are learned, and which tested")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    chosen = (found for found in tables(options.data) if found[0] in (options.tables or [found[0]]))
    results = pd.DataFrame({name: measure(table, keys, options.using, options.split) for name, table, keys in chosen}).T
    peers = results.drop(columns=["mm2nn", "coverage", "seconds"])
    if options.peers:
        recorded = pd.DataFrame(json.loads(options.peers.read_bytes())).T
        peers = peers.join(recorded)
    peers = peers.assign(**{"best peer": peers.min(axis=1)})
    report = results[["mm2nn", "coverage", "seconds"]].join(peers.rdiv(results["mm2nn"], axis=0).add_prefix("÷ "))
    report.loc["mean"] = np.exp(np.log(report).mean()).mask(report.columns.isin(["coverage", "seconds"]), report.mean())
    print(report.round(3).to_string())


if __name__ == "__main__":
    main()
