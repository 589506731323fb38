"""The detectors of `batches` on SKAB (github.com/waico/SKAB), under the protocol of its outlier leaderboard.

In each of the 34 files the first 400 rows train and the others are judged. The counts of all files are pooled.
A row takes the verdict of its window. The labels are read for nothing but the counts.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pandas as pd

import mm2nn
from mm2nn.cli import app

TRAINING_ROWS = 400
LEADERBOARD = {
    "Conv-AE": (0.78, 0.1355, 0.2802),
    "MSET": (0.78, 0.3973, 0.1413),
    "T² + Q": (0.76, 0.2662, 0.2492),
    "LSTM-AE": (0.74, 0.2996, 0.2592),
    "isolation forest": (0.29, 0.0256, 0.8289),
}


def alarms(log: pd.DataFrame, detector: str, window: int, folder: Path) -> np.ndarray:
    """For each row after those that train."""
    log[:TRAINING_ROWS].to_csv(folder / "normal.csv", index=False)
    log[TRAINING_ROWS:].to_csv(folder / "new.csv", index=False)
    signals = "\n".join(f'signal s{place} from "{name}"' for place, name in enumerate(log.columns[1:]))
    (folder / "rig.mfg").write_text(
        f'data "normal.csv" {{ time "datetime"  batch every {window} s }}\n'
        f"process Rig {{ {signals} }}\n"
        f"batches review {{ detector {detector} }}"
    )
    # The report's charts and its comparison of detectors would take most of the time, and change no verdict.
    with (
        patch("mm2nn.analyses.batches.build.draw_figures"),
        patch("mm2nn.reporting.report.render", return_value=""),
        patch("mm2nn.analyses.batches.train.review.ALWAYS", ("limits", "pca")),
    ):
        result = mm2nn.build(folder / "rig.mfg", folder)[0].folder
    app(["score", str(result), str(folder / "new.csv"), "-o", str(folder / "scored.csv")], standalone_mode=False)
    verdicts = pd.read_csv(folder / "scored.csv", parse_dates=["batch"]).set_index("batch")["anomalous"]
    return verdicts[pd.to_datetime(log["datetime"][TRAINING_ROWS:]).dt.floor(f"{window}s")].to_numpy() == 1


def rates(faulty: np.ndarray, found: np.ndarray) -> tuple[float, float, float]:
    return 2 * (faulty & found).sum() / (faulty.sum() + found.sum()), found[~faulty].mean(), 1 - found[faulty].mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds skab/")
    parser.add_argument("--detectors", nargs="+", default=["limits", "pca", "forest", "forecast", "lstm"])
    parser.add_argument("--window", type=int, default=20, help="seconds; 20 leaves about 20 windows to learn from")
    options = parser.parse_args()
    paths = sorted(path for path in (options.data / "skab").glob("*/*.csv") if path.stem != "anomaly-free")
    logs = [pd.read_csv(path, sep=";") for path in paths]
    faulty = np.concatenate([log["anomaly"][TRAINING_ROWS:] == 1 for log in logs])

    def show(name: str, f1: float, false: float, missed: float) -> None:
        print(f"{name:32}{f1:6.3f}{false:14.1%}{missed:15.1%}", flush=True)

    print(f"{len(logs)} files, {len(faulty):,} rows judged, {faulty.sum():,} of them anomalous")
    print(f"{'':32}{'F1':>6}{'false alarms':>14}{'missed alarms':>15}")
    show("every row called anomalous", *rates(faulty, np.ones_like(faulty)))
    for name, published in LEADERBOARD.items():
        show(f"published: {name}", *published)
    unlabelled = [log.drop(columns=["anomaly", "changepoint"]) for log in logs]
    for detector in options.detectors:
        with TemporaryDirectory() as folder:
            found = np.concatenate([alarms(log, detector, options.window, Path(folder)) for log in unlabelled])
        show(f"detector {detector}", *rates(faulty, found))


if __name__ == "__main__":
    main()
