"""Test error, interval coverage and build time on nine public process tables, beside scikit-learn on the same folds.

The error is the root mean square over three folds, in standard deviations of the metric.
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
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mm2nn

PEERS = {
    "MLPRegressor": TransformedTargetRegressor(
        make_pipeline(StandardScaler(), MLPRegressor(max_iter=500, random_state=0)), transformer=StandardScaler()
    ),
    "ExtraTrees": ExtraTreesRegressor(200, random_state=0),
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


def measure(table: pd.DataFrame, keys: pd.DataFrame | None, using: str) -> dict[str, float]:
    table = table.set_axis([*(f"x{k}" for k in range(table.shape[1] - 1)), "y"], axis=1).reset_index(drop=True)
    unit = np.arange(len(table)) if keys is None else keys.groupby(list(keys)).ngroup().to_numpy()
    fold, x = (
        np.random.RandomState(0).permutation(unit.max() + 1)[unit] % 3,
        pd.get_dummies(table.iloc[:, :-1], dtype=float),
    )
    predicted, covered, seconds = pd.DataFrame(np.nan, table.index, ["mm2nn", *PEERS]), [], []
    for test in (fold == k for k in range(3)):
        scored, took = ours((table if keys is None else table.assign(group=unit))[~test], table[test], using)
        predicted.loc[test, "mm2nn"] = scored.predicted_y.fillna(table.y[~test].mean())
        covered += table.y[test].between(scored.lower_y, scored.upper_y).tolist()
        seconds.append(took)
        filled = x.fillna(x[~test].median())
        for name, peer in PEERS.items():
            predicted.loc[test, name] = peer.fit(filled[~test], table.y[~test]).predict(filled[test])
    errors = np.sqrt((predicted.sub(table.y, axis=0) ** 2).mean()) / table.y.std()
    return {**errors.to_dict(), "coverage": float(np.mean(covered)), "seconds": float(np.mean(seconds))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("using", help="the family, such as network or best")
    parser.add_argument("tables", nargs="*", help="only these")
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data sets")
    parser.add_argument(
        "--peers", type=Path, help="JSON of further peers' errors on these folds: {table: {peer: error}}"
    )
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    chosen = (found for found in tables(options.data) if found[0] in (options.tables or [found[0]]))
    results = pd.DataFrame({name: measure(table, keys, options.using) for name, table, keys in chosen}).T
    peers = results[list(PEERS)]
    if options.peers:
        recorded = pd.DataFrame(json.loads(options.peers.read_bytes())).T
        peers = peers.join(recorded.assign(**{"best recorded": recorded.min(axis=1)}))
    report = results[["mm2nn", "coverage", "seconds"]].join(peers.rdiv(results["mm2nn"], axis=0).add_prefix("÷ "))
    report.loc["mean"] = np.exp(np.log(report).mean()).mask(report.columns.isin(["coverage", "seconds"]), report.mean())
    print(report.round(3).to_string())


if __name__ == "__main__":
    main()
