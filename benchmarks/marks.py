"""False alarms and faults found on a new product, once some of its alarms have been marked as normal.

    python benchmarks/marks.py --data FOLDER [--seeds 3]

A review is built on normal batches of one condition. Alarms on another condition are marked at random, and the review
is fitted again as `learn` fits it. It is tested on batches that it has not seen.

The peer takes each sensor's mean and spread in each phase, and their largest z-score in the condition that fits best.
Its limit is what 1% of the first condition's batches pass, each left out in turn.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from batches import ETCH, model
from threadpoolctl import threadpool_limits

from mm2nn.analyses.batches.dataset import load_batches
from mm2nn.analyses.batches.job import prepare_job
from mm2nn.analyses.batches.runtime.judgement import judge_batch
from mm2nn.analyses.batches.train.review import review_batches
from mm2nn.language import read_model

MARKS, MOST_LEARNED, MOST_TESTED, FEWEST_TESTED = (4, 8, 12, 24), 100, 60, 5
KEYS = ["batch", "t", "phase", "condition", "faulty"]


def skab(data: Path) -> pd.DataFrame:
    """Thirty samples are a batch, and each day is a condition. Normal batches that follow a fault are left out."""
    parts = []
    for path in sorted((data / "skab").rglob("*.csv")):
        log = pd.read_csv(path, sep=";")
        faulty, place = log.get("anomaly", 0 * log.index.to_series()), log.index.to_series()
        own = faulty.groupby(place // 30)
        is_used = (own.transform("nunique") == 1) & (own.transform("size") == 30) & (faulty == faulty.cummax())
        batch = f"{path.parent.name} {path.stem} " + (place // 30).astype(str)
        keys = {"batch": batch, "t": place % 30, "phase": "run", "condition": log["datetime"].str[:10]}
        parts.append(log.iloc[:, 1:9].set_axis(list("abcdefgh"), axis=1).assign(**keys, faulty=faulty > 0)[is_used])
    return pd.concat(parts)


def hydraulic(data: Path) -> pd.DataFrame:
    """The cooler's state is the condition. A fault is a leaking pump, or a valve with a severe lag."""
    folder = data / "uci-hydraulic"
    cooler, valve, pump, _, unstable = np.loadtxt(folder / "profile.txt").repeat(60, axis=0).T
    files = sorted([*folder.glob("[A-Z]*.txt"), *folder.glob("downsampled_1hz/*")])
    table = pd.DataFrame({path.stem: np.loadtxt(path).ravel() for path in files})
    faulty = (valve <= 80) | (pump > 0)
    table = table.assign(batch=table.index // 60, t=table.index % 60, phase="run", condition=cooler, faulty=faulty)
    return table[(unstable == 0) & (faulty | (valve == 100))]


def etch(data: Path) -> pd.DataFrame:
    """Each campaign is a condition."""
    table = pd.read_csv(data / ETCH).rename(columns={"wafer": "batch", "Time": "t", "Step Number": "phase"})
    return table.assign(condition=table["batch"].str[1:3], faulty=table.pop("fault").notna())


def largest_z(values: np.ndarray, peers: np.ndarray, least: np.ndarray) -> np.ndarray:
    return (np.abs(values - peers.mean(axis=0)) / np.maximum(peers.std(axis=0, ddof=1), least)).max(axis=-1)


def trials(table: pd.DataFrame, folder: Path, seeds: int) -> Iterator[dict[str, object]]:
    """For each ordered pair of conditions."""
    sensors = list(table.columns.drop(KEYS))
    table, path = (
        table.astype({"batch": str}),
        model(folder, "all.csv", 'batch "batch" time "t" phase "phase"', sensors),
    )

    def read(part: pd.DataFrame):
        part.to_csv(folder / "all.csv", index=False)
        checked = read_model(path, None)
        return (job := prepare_job(checked, checked.analyses[0], 0)), load_batches(job)

    def fit(names: list[str], marked: list[str]):
        job, batches = read(table[table["batch"].isin([*names, *marked])])
        return review_batches(job, replace(batches, is_marked=np.isin(batches.names, marked))).model

    def alarms(fitted, names: list[str]) -> np.ndarray:
        return np.array([judge_batch(fitted, runs[name], {}, running=False).anomalous for name in names])

    every = read(table)[1]
    runs, labels = {every.names[place]: run for place, run in every.runs()}, table.groupby("batch")[KEYS[3:]].first()
    plain = table.groupby(["batch", "phase"])[sensors].agg(["mean", "std"]).unstack().fillna(0)
    for seed in range(seeds):
        shuffled = labels.sample(frac=1, random_state=seed)
        of = {key: list(own.index) for key, own in shuffled.groupby(KEYS[3:])}
        for first, new in permutations(labels["condition"].unique(), 2):
            learned = of[first, False][: min(MOST_LEARNED, len(of[first, False]) * 3 // 5)]
            before, usual, normal = fit(learned, []), plain.loc[learned].to_numpy(), of[new, False][: 2 * MOST_TESTED]
            least, odd = 0.1 * usual.std(axis=0) + 1e-9, list(np.array(normal)[alarms(before, normal)])
            limit = np.quantile([largest_z(one, np.delete(usual, at, 0), least) for at, one in enumerate(usual)], 0.99)
            for marked in (odd[:count] for count in MARKS if count + FEWEST_TESTED <= len(odd)):
                after, found = fit(learned, marked), {}
                for product, condition in (("first", first), ("new", new)):
                    for what, faulty in (("false alarms", False), ("found", True)):
                        names = [one for one in of[condition, faulty] if one not in {*learned, *marked}][:MOST_TESTED]
                        values, groups = plain.loc[names].to_numpy(), (usual, plain.loc[marked].to_numpy())
                        theirs = np.min([largest_z(values, peers, least) for peers in groups], axis=0) > limit
                        found[f"{product}, {what}"] = alarms(after, names).mean()
                        beside = ("before", alarms(before, names)) if product == "first" else ("peer", theirs)
                        found[f"{product}, {what}, {beside[0]}"] = beside[1].mean()
                yield {"marks": len(marked), **found}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data sets")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    for load in (skab, hydraulic, etch):
        with TemporaryDirectory() as scratch, threadpool_limits(1):
            results = pd.DataFrame(trials(load(arguments.data), Path(scratch), arguments.seeds))
        print(f"== {load.__name__}, in %\n{(100 * results.groupby('marks').mean()).round().T.to_string()}", flush=True)
