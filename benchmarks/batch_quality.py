"""Error of the lab results that `batches` predicts, beside tsfresh features with XGBoost on the same batches.

uci-hydraulic holds out every third block of 105 neighbouring cycles; pharma-tablets, the last third of each product's
batches. Errors are root mean squares. Needs tsfresh and xgboost.
"""

import argparse
import subprocess
import sys
import warnings
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from joblib import Memory

BLOCK = 105
PAPER = {"n_estimators": 500, "learning_rate": 0.05, "max_depth": 6, "min_child_weight": 4}  # the middle of its grid


@dataclass(frozen=True)
class Plant:
    samples: pd.DataFrame  # batch, second, and the sensors
    lab: pd.DataFrame  # by batch: the results, and `code` or `block`
    results: list[str]
    held_out: pd.Index


def hydraulic(data: Path, every: int) -> Plant:
    folder = data / "uci-hydraulic"
    files = [folder / f"{name}.txt" for name in ("TS1", "TS2", "TS3", "TS4", "VS1", "CE", "CP", "SE")]
    files += sorted(folder.glob("downsampled_1hz/*.csv"))
    sensors = {file.stem.split("_")[0]: np.loadtxt(file)[::every] for file in files}
    results = ["cooler", "valve", "pump", "accumulator"]
    lab = pd.read_csv(folder / "profile.txt", sep="\t", header=None, usecols=range(4), names=results)[::every]
    lab = lab.rename_axis("batch").assign(block=lab.index // BLOCK)
    rows = pd.MultiIndex.from_product([lab.index, range(60)], names=["batch", "second"])
    samples = pd.DataFrame({name: values.ravel() for name, values in sensors.items()}, rows).reset_index()
    return Plant(samples, lab, results, lab.index[lab.block % 3 == 1])


def tablets(data: Path, every: int) -> Plant:
    folder = data / "pharma-tablets"
    samples = pd.concat(pd.read_csv(file, sep=";") for file in sorted(folder.glob("Process/*.csv")))
    samples = samples.sort_values(["batch", "timestamp"], kind="stable").drop(columns=["timestamp", "campaign", "code"])
    samples = samples.apply(pd.to_numeric, errors="coerce").dropna()
    samples.insert(1, "second", samples.groupby("batch").cumcount() * 10)
    samples = samples[samples.second % (10 * every) == 0]
    results = ["dissolution_av", "impurities_total", "tbl_av_hardness"]
    lab = pd.read_csv(folder / "Laboratory.csv", sep=";", index_col="batch").loc[samples.batch.unique()]
    lab = lab[["code"]].join(lab[results].apply(pd.to_numeric, errors="coerce")).dropna()
    place, size = lab.groupby("code").cumcount(), lab.groupby("code").code.transform("size")
    return Plant(samples[samples.batch.isin(lab.index)], lab, results, lab.index[place >= np.ceil(size * 2 / 3)])


def tsfresh_features(samples: pd.DataFrame) -> pd.DataFrame:
    from tsfresh.feature_extraction import EfficientFCParameters, extract_features

    return extract_features(
        samples, EfficientFCParameters(), column_id="batch", column_sort="second", n_jobs=0, disable_progressbar=True
    )


def peer(plant: Plant, features: pd.DataFrame) -> pd.DataFrame:
    """As tsfresh advises, the features are filtered by its tests of relevance. The product's code always stays."""
    from tsfresh import select_features
    from xgboost import XGBRegressor

    known, predicted = plant.lab.drop(plant.held_out), {}
    features = features.replace([np.inf, -np.inf], np.nan).clip(-1e30, 1e30).dropna(axis=1)
    codes = pd.get_dummies(plant.lab.filter(["code"]).astype(str), dtype=float) if "code" in known else plant.lab[[]]
    for name in plant.results:
        kept = select_features(features.loc[known.index], known[name].astype(float), ml_task="regression", n_jobs=0)
        x = features[kept.columns].join(codes)
        model = XGBRegressor(**PAPER, subsample=0.7, colsample_bytree=0.7, max_bin=64, n_jobs=1, random_state=0)
        model.fit(x.loc[known.index].to_numpy(), known[name])
        predicted[name] = model.predict(x.loc[plant.held_out].to_numpy())
    return pd.DataFrame(predicted, plant.held_out)


def ours(plant: Plant) -> pd.DataFrame:
    """Built on the known batches with no settings, and scored on the others by `mm2nn score`."""
    by_product = "code" in plant.lab
    samples = plant.samples.join(plant.lab.drop(columns=plant.results), on="batch")
    validation = 'order by "batch"' if by_product else 'group by "block"'
    members = [f"signal {name}" for name in plant.samples.columns[2:]] + [f"metric {name}" for name in plant.results]
    model = f"""
        data "known.csv" {{ batch "batch"  time "second" [s]  join "lab.csv" on "batch"  {validation} }}
        process Plant {{ {" ".join(members)} {"parameter code: category" * by_product} }}
        batches review {'{ compare by "code" }' * by_product}
    """
    with TemporaryDirectory() as folder:
        new = samples.batch.isin(plant.held_out)
        samples[~new].to_csv(Path(folder, "known.csv"), index=False)
        samples[new].to_csv(Path(folder, "new.csv"), index=False)
        plant.lab.drop(plant.held_out)[plant.results].to_csv(Path(folder, "lab.csv"))
        Path(folder, "model.mfg").write_text(model, encoding="utf-8")
        for command in ("build model.mfg -o out", "score out/review new.csv -o scored.csv"):
            program = Path(sys.executable).with_name("mm2nn")
            subprocess.run([program, *command.split()], cwd=folder, check=True, stdout=sys.stderr)
        scored = pd.read_csv(Path(folder, "scored.csv"), index_col="batch")
    return pd.DataFrame({name: scored[f"predicted_{name}"] for name in plant.results}).loc[plant.held_out]


def means(plant: Plant) -> pd.DataFrame:
    """Of the product, where there are products."""
    product = plant.lab.get("code", pd.Series(0, plant.lab.index))
    known = plant.lab.drop(plant.held_out)[plant.results]
    return known.groupby(product).mean().loc[product[plant.held_out]].set_axis(plant.held_out)


PLANTS = {"uci-hydraulic": hydraulic, "pharma-tablets": tablets}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plant", choices=PLANTS)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data sets")
    parser.add_argument("--every", type=int, default=1, help="every nth cycle, or nth sample of a tablet batch")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the peer's slow work between runs")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    plant, cached = PLANTS[options.plant](options.data, options.every), Memory(options.cache, verbose=0).cache
    predictions = {"mean": means(plant), "peer": cached(peer)(plant, cached(tsfresh_features)(plant.samples))}
    predictions["mm2nn"] = ours(plant)
    measured = plant.lab.loc[plant.held_out, plant.results]
    errors = pd.DataFrame(
        {name: ((one - measured) ** 2).mean(skipna=False) ** 0.5 for name, one in predictions.items()}
    )
    print(f"{len(plant.lab) - len(measured)} batches to learn from, {len(measured)} held out")
    print(errors.assign(spread=measured.std(ddof=0), ratio=errors.mm2nn / errors.peer).round(3).to_string())


if __name__ == "__main__":
    main()
