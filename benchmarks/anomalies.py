"""`anomalies` on SKAB (github.com/waico/SKAB), Tennessee Eastman and other real logs, beside Hotelling's T²."""

import argparse
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np
import pandas as pd
from scipy.stats import chi2
from threadpoolctl import threadpool_limits

import mm2nn
from mm2nn.scoring.score_recordings import score_recordings

SKAB_TRAINS, ONSET, LASTS = 400, 160, 300  # rows
PRESS = ["tbl_speed", "main_comp", "tbl_fill", "SREL", "cyl_main", "stiffness", "ejection"]
SUBTLE = (3, 9, 15)  # faults that barely show in any sensor, and are left out by custom


def built(normal: pd.DataFrame, folder: Path) -> Path:
    """The first column is the time."""
    normal.to_csv(folder / "normal.csv", index=False)
    signals = " ".join(f'signal s{place} from "{name}"' for place, name in enumerate(normal.columns[1:]))
    (folder / "m.mfg").write_text(f'data "normal.csv" {{ time 1 }} process Plant {{ {signals} }} anomalies watch')
    return mm2nn.build(folder / "m.mfg", folder)[0].folder


def flagged(result: Path, new: pd.DataFrame) -> np.ndarray:
    new.to_csv(path := result.parent / "new.csv", index=False)
    return np.array([line["anomalous"] == 1 for line in mm2nn.monitor(result, path) if line["kind"] == "prediction"])


def hotelling(values: np.ndarray, cut: int, lagged: bool, has_spikes: bool = False) -> np.ndarray:
    """The later rows that T² flags, of the readings or of what the row before leaves unexplained.

    Its limit is a scaled chi-square of five held-out blocks; or their quantile, where spikes would blow that up.
    A signal that was constant is scaled by 0.1% of its value.
    """
    centre = values[:cut].mean(axis=0)
    x = (values - centre) / np.where(np.ptp(values[:cut], axis=0), values[:cut].std(axis=0), 1e-3 * abs(centre) + 1e-6)

    def squares(known: np.ndarray, new: np.ndarray) -> np.ndarray:
        identity = np.eye(x.shape[1])
        weights = lagged * np.linalg.solve(known[:-1].T @ known[:-1] + identity, known[:-1].T @ known[1:])
        known, new = (one[1:] - one[:-1] @ weights for one in (known, new))
        new = new - known.mean(axis=0)
        return (new @ np.linalg.inv(np.cov(known.T) + 1e-3 * identity) * new).sum(axis=1)

    blocks = np.array_split(np.arange(cut), 5)
    held = np.concatenate([squares(np.delete(x[:cut], block, 0), x[block]) for block in blocks])
    limit = held.var() / (2 * held.mean()) * chi2.isf(0.01, 2 * held.mean() ** 2 / held.var())
    return squares(x[:cut], x[cut - 1 :]) > (np.quantile(held, 0.99) if has_spikes else limit)


def skab(data: Path, folder: Path) -> Iterator[str]:
    """By the protocol of its leaderboard: the first rows of each file train, and the counts of all files are pooled."""
    logs = [pd.read_csv(path, sep=";") for path in sorted(data.glob("skab/*/*.csv")) if path.stem != "anomaly-free"]
    faulty = np.concatenate([log.anomaly[SKAB_TRAINS:] == 1 for log in logs])
    logs = [log.drop(columns=["anomaly", "changepoint"]) for log in logs]
    found = np.concatenate([flagged(built(log[:SKAB_TRAINS], folder), log[SKAB_TRAINS:]) for log in logs])
    f1 = 2 * (faulty & found).sum() / (faulty.sum() + found.sum())
    yield f"F1 {f1:.3f}; false alarms {found[~faulty].mean():.1%}; missed {1 - found[faulty].mean():.1%}"


def tennessee(data: Path, folder: Path) -> Iterator[str]:
    result = built(pd.read_csv(data / "tennessee-eastman/d00.csv"), folder)
    found = {int(path.stem[1:3]): flagged(result, pd.read_csv(path)) for path in sorted(data.glob("tenn*/d*_te.csv"))}
    shares = pd.Series({fault: own[ONSET:].mean() for fault, own in found.items() if fault})
    normal = np.concatenate([own[: ONSET if fault else None] for fault, own in found.items()])
    yield f"found {shares.drop(list(SUBTLE)).mean():.1%}; false {normal.mean():.1%}"
    yield f"by fault {shares.round(2).to_dict()}"


def later(data: Path, folder: Path) -> Iterator[str]:
    """Real logs that mark no faults: a first part trains, and the rest is judged. Rows count as evenly spaced."""
    turbine = [pd.read_csv(path).to_numpy() for path in sorted(data.glob("gas-turbine-emissions/*.csv"))]
    rig = pd.read_csv(data / "skab/anomaly-free/anomaly-free.csv", sep=";", index_col=0).to_numpy()
    line = pd.read_csv(data / "liveline-multistage/continuous_factory_process.csv", index_col=0)
    logs = {
        "SKAB": (rig, (500, 1_500, 3_000, 4_700)),
        "turbine, 2011 and 2012": (np.vstack(turbine[:2]), (len(turbine[0]),)),
        "turbine, 2013 and 2014": (np.vstack(turbine[2:4]), (len(turbine[2]),)),
        "sulphur": (np.loadtxt(data / "sulphur-recovery/SRU_data.txt", skiprows=1), (2_000, 5_000)),
        "steel": (pd.read_csv(data / "steel-industry-energy/Steel_industry_data.csv").iloc[:, 1:7], (8_760, 17_520)),
        "Liveline": (line.sort_index(kind="stable").iloc[:, :41].to_numpy(), (2_250,)),
    }
    for name, (values, cuts) in logs.items():
        log = pd.DataFrame(values).add_prefix("s").reset_index()
        for cut in cuts:
            result = built(log[:cut], folder)
            grade = json.loads((result / "summary.json").read_text())["grade"]
            own, peers = flagged(result, log[cut:]), (hotelling(np.asarray(values), cut, lag) for lag in (False, True))
            shares = "; ".join(f"{flags.mean():.1%}" for flags in (own, *peers))
            yield f"{name}, from {cut:,} of {len(log):,} rows: {grade}; flagged by mm2nn, T² and AR T²: {shares}"


def added_faults(log: pd.DataFrame, cut: int, flag: Callable[[pd.DataFrame], np.ndarray]) -> list[float]:
    """The share of later rows that are flagged; and of the steps and drifts, those that add three flags to these."""
    spans = np.linspace(LASTS, len(log) - cut - LASTS, 6).astype(int)[:, None] + np.arange(LASTS)
    shares = [(clean := flag(log)).mean()]
    for fault in (np.full(LASTS, 3.0), np.linspace(0, 5, LASTS)):
        added = np.zeros(len(log))
        added[cut + spans] = np.outer((-1) ** np.arange(len(spans)), fault)
        flags = np.array([flag(log.assign(**{name: log[name] + added * log[name][:cut].std()})) for name in PRESS])
        shares.append(((flags & ~clean)[:, spans].sum(axis=2) >= 3).mean())
    return shares


def tablets(data: Path, folder: Path) -> Iterator[str]:
    """A press whose signals wander, while it runs. Half of each product's first 20,000 rows train.

    Steps of 3 standard deviations and drifts to 5 go into each signal in turn. One amid false alarms counts as missed.
    """
    figures = {}
    for path in sorted(data.glob("pharma-tablets/Process/*.csv"), key=lambda path: int(path.stem)):
        log = (
            pd.read_csv(path, sep=";")
            .sort_values("timestamp", kind="stable")[PRESS]
            .apply(pd.to_numeric, errors="coerce")
        )
        log = log.dropna().query("tbl_speed > 0")[:20_000].reset_index(drop=True).reset_index()
        result = built(log[: (cut := len(log) // 2)], folder)

        def own(new: pd.DataFrame, result: Path = result, cut: int = cut) -> np.ndarray:
            return mm2nn.score(result, new[cut:]).anomalous.to_numpy() == 1

        def peer(new: pd.DataFrame, cut: int = cut) -> np.ndarray:
            return hotelling(new[PRESS].to_numpy(), cut, lagged=False, has_spikes=True)

        figures[path.stem] = added_faults(log, cut, own) + added_faults(log, cut, peer)
    table = pd.DataFrame(
        figures, [f"{who} {what}" for who in ("mm2nn", "T²") for what in ("false", "steps", "drifts")]
    ).T
    yield from (100 * pd.concat([table, table.agg(["median", "mean"])])).round(1).to_string().splitlines()


def speed(data: Path, folder: Path) -> Iterator[str]:
    """The peer reads the file, scores each row by its Mahalanobis distance, and writes the scores."""
    for rows in (10_000, 500_000):
        random = np.random.default_rng(0)
        log = pd.DataFrame(random.normal(size=(rows, 10)) @ random.normal(size=(10, 30))).ewm(alpha=0.2).mean()
        log = (log + random.normal(size=log.shape) / 5).round(3).add_prefix("s").reset_index()
        log.to_csv(folder / "new.csv", index=False)
        times, result = [process_time()], built(log, folder)
        times.append(process_time())
        score_recordings(result, str(folder / "new.csv"), folder / "scored.csv")
        times.append(process_time())
        x = pd.read_csv(folder / "new.csv", index_col=0)
        (((x := x - x.mean()) @ np.linalg.inv(x.cov()) * x.to_numpy()).sum(axis=1)).to_csv(folder / "peer.csv")
        build, score, peer = np.diff([*times, process_time()])
        yield f"{rows:,} × 30: writing and building {build:.1f} s; scoring {score:.1f} s, {score / peer:.1f}× the peer"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of public data sets")
    given = parser.parse_args().data
    for part in (skab, tennessee, later, tablets, speed) if given else (speed,):
        with TemporaryDirectory() as scratch, threadpool_limits(1):
            for line in part(given, Path(scratch)):
                print(f"{part.__name__}: {line}", flush=True)
