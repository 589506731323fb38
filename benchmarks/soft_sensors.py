"""Soft sensors: accuracy on public logs, the build of a year's log, and the cost of a live row as its stream ages."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from scipy.signal import lfilter
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import scale
from speed import MM2NN, run

import mm2nn

# The file, the columns of the signals and the metric, the rows between lab samples, and the rows until each is known.
LOGS = {
    "sulphur H2S": ("sulphur-recovery/SRU_data.txt", slice(5), 5, 10, 15),
    "sulphur SO2": ("sulphur-recovery/SRU_data.txt", slice(5), 6, 10, 15),
    "flotation silica": ("iron-ore-flotation/Data_grouped_by_date.csv", slice(1, -2), -1, 1, 2),
    "turbine NOx": ("gas-turbine-emissions/gt_2015.csv", slice(-2), -1, 8, 4),
}
TRAINING, MINUTES_IN_A_YEAR, SIGNALS = 0.6, 525_600, 50


def write_model(folder: Path, signals: pd.DataFrame, y: pd.Series, delay: int | None) -> Path:
    """Rows count as minutes."""
    as_log(signals, y).to_csv(folder / "log.csv", index=False)
    declared = " ".join(f"signal s{place}" for place in range(signals.shape[1]))
    metric = f"metric y reported after {delay} min" if delay else "metric y"
    (folder / "m.mfg").write_text(f'data "log.csv" {{ time "t" [min] }} process P {{ {declared} {metric} }} predict y')
    return folder / "m.mfg"


def as_log(signals: pd.DataFrame, y: pd.Series) -> pd.DataFrame:
    return signals.set_axis([f"s{place}" for place in range(signals.shape[1])], axis=1).assign(t=y.index, y=y)


def peers(signals: pd.DataFrame, y: pd.Series, cut: int, delay: int | None) -> dict[str, pd.Series]:
    """Ridge and boosted trees on lags and moving means. With a lab, each adds the recent mean of its errors."""
    terms = [signals.shift(lag).bfill() for lag in (0, 1, 2, 4, 8, 16)] + [signals.ewm(4**k).mean() for k in (1, 2, 3)]
    x, known = scale(np.hstack(terms)), y[:cut].dropna()
    learners = {"ridge": RidgeCV(np.logspace(-1, 4, 6)), "trees": LGBMRegressor(n_jobs=1, verbose=-1)}
    found = {name: pd.Series(one.fit(x[known.index], known).predict(x)) for name, one in learners.items()}
    if not delay:
        return found
    found = {name: own + (y - own).ewm(alpha=0.3, ignore_na=True).mean().shift(delay) for name, own in found.items()}
    return found | {"last value": y.ffill().shift(delay)}


def accuracy(data: Path) -> None:
    rows = {}
    for name, (file, inputs, metric, every, wait) in LOGS.items():
        table = pd.read_csv(data / file, sep=r"\s+" if file.endswith(".txt") else ",")
        signals, truth, cut = table.iloc[:, inputs], table.iloc[:, metric], int(TRAINING * len(table))
        for delay, y in ((None, truth.where(truth.index < cut)), (wait, truth.where(truth.index % every == 0))):
            with TemporaryDirectory() as folder:
                (built,) = mm2nn.build(write_model(Path(folder), signals[:cut], y[:cut], delay), Path(folder, "out"))
                outputs = mm2nn.load(built.folder).predict(as_log(signals, y))
            guesses = {"mm2nn": outputs.predicted_y.fillna(y[:cut].mean()), **peers(signals, y, cut, delay)}
            errors = {
                who: ((guess - truth)[cut:] ** 2).mean() ** 0.5 / truth[cut:].std() for who, guess in guesses.items()
            }
            held = truth.between(outputs.lower_y, outputs.upper_y)[cut:].mean()
            ratio = errors["mm2nn"] / min(list(errors.values())[1:])
            rows[f"{name}, {'with' if delay else 'no'} lab"] = errors | {"ratio": ratio, "in the interval": held}
    table = pd.DataFrame(rows).T
    print(table.round(2).to_string(), f"geometric mean {np.exp(np.log(table.ratio).mean()):.2f}", sep="\n")


def simulate(minutes: int) -> tuple[pd.DataFrame, pd.Series]:
    """Ten of the signals act, each after a delay of its own. The lab samples once an hour."""
    random = np.random.default_rng(0)
    signals = pd.DataFrame(lfilter([0.2], [1, -0.98], random.normal(size=(minutes, SIGNALS)), axis=0).round(3))
    y = sum(signals[k].shift(5 * k).bfill().ewm(1 + 2 * k).mean() for k in range(10)) + random.normal(0, 0.3, minutes)
    return signals, y.round(3).where(signals.index % 60 == 0)


def year() -> None:
    first = 0.0
    for minutes in (MINUTES_IN_A_YEAR // 10, MINUTES_IN_A_YEAR):
        with TemporaryDirectory() as folder:
            model = write_model(Path(folder), *simulate(minutes), 90)
            cost = run([*MM2NN, "build", model.name, "-o", "out"], model.parent)
        seconds, gigabytes = cost.clock, cost.gigabytes
        first = first or seconds
        print(f"{minutes:,} rows: {seconds:.0f} s ({seconds / first:.1f}×), {gigabytes:.2f} GB")


def live() -> None:
    signals, y = simulate(300_000)
    with TemporaryDirectory() as folder:
        (built,) = mm2nn.build(write_model(Path(folder), signals.iloc[:9000, :5], y[:9000], 90), Path(folder, "out"))
        stream, rows, done = mm2nn.load(built.folder).stream(), as_log(signals.iloc[:, :5], y).to_dict("records"), 0
    for age in (100, len(rows) - 200):
        stream.predict_rows(rows[done:age])
        start = process_time()
        for row in rows[age : (done := age + 200)]:
            stream.predict_row(row)
        print(f"after {age:,} rows: {(process_time() - start) / 200 * 1000:.1f} ms a row")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["accuracy", "year", "live"])
    parser.add_argument("--data", type=Path, help="the folder of the public data, for accuracy")
    arguments = parser.parse_args()
    if arguments.part == "accuracy" and not arguments.data:
        parser.error("accuracy needs --data")
    {"accuracy": lambda: accuracy(arguments.data), "year": year, "live": live}[arguments.part]()


if __name__ == "__main__":
    main()
