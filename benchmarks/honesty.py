"""Whether `ok`, the error bars, the reported error and the grade mean what they say.

Each simulated process is built with the defaults. Then fresh rows are scored: ordinary ones, and odd ones.
With --data, the check for unusual combinations is also measured on public tables.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from public_tables import public_tables
from scipy.spatial import KDTree
from simulated_processes import Process

import mm2nn

COMBINATION = "combination"  # a word of the status
FAR = 2.5  # times the distance within which 99% of ordinary rows have a training row
PUBLIC_ROWS = 3_000


def build(text: str, table: pd.DataFrame) -> tuple[dict, mm2nn.Model]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        table.to_csv(folder / "rows.csv", index=False)
        (folder / "model.mfg").write_text(text, encoding="utf-8")
        (built,) = mm2nn.build(folder / "model.mfg", folder / "out")
        return dict(built.summary), mm2nn.load(built.folder)


def score(model: mm2nn.Model, table: pd.DataFrame) -> pd.DataFrame:
    scored = model.predict(table)
    held = (scored.lower_y <= table.y) & (table.y <= scored.upper_y)
    return scored.assign(y=table.y, error=scored.predicted_y - table.y, held=held, ok=scored.status == "ok")


def measure(process: Process) -> dict:
    summary, model = build(process.model, process.history())
    fresh = score(model, process.fresh())
    ok = fresh[fresh.ok]
    true_error = np.sqrt((ok.error**2).mean())
    found = {
        "process": str(process),
        "grade": summary["grade"],
        "true R²": 1 - true_error**2 / ok.y.var(),
        "reported/true": summary["validation"]["rmse"] / true_error,
        "ok": fresh.ok.mean(),
        "held": ok.held.mean(),
        "false alarms": fresh.status.str.contains(COMBINATION).mean(),
        "impossible": ((fresh.lower_y < 0) | (fresh.upper_y > 100) & ("%" in process.model)).mean(),
    }
    for kind, table in process.odd():
        odd = score(model, table)
        found[kind] = (odd.held | odd.predicted_y.isna()).mean() if kind == "dead sensor" else 1 - odd.ok.mean()
    if not summary["inputs"]:  # a model that reads nothing can flag nothing
        found = {name: value for name, value in found.items() if name not in ("beyond the range", "unseen combination")}
    return found


def targets(table: pd.DataFrame) -> list[tuple[str, str, str]]:
    truth, grade = table["true R²"], table.grade
    return [
        (
            "Rows with status ok that the 90% interval holds",
            f"{np.average(table.held, weights=table.ok):.1%}",
            "88–93%",
        ),
        ("Processes in which it holds 80% or more", f"{(table.held >= 0.8).mean():.0%}", "90%"),
        ("Reported error off the true one, median", f"{(table['reported/true'] - 1).abs().median():.1%}", "20%"),
        ("GOOD with a true R² under 0.7", str(((grade == "good") & (truth < 0.7)).sum()), "0"),
        ("POOR with a true R² over 0.8", str(((grade == "poor") & (truth > 0.8)).sum()), "0"),
        ("Unseen combinations that are flagged", f"{table['unseen combination'].mean():.1%}", "95%"),
        ("Ordinary rows flagged as a combination", f"{table['false alarms'].mean():.1%}", "3%"),
        ("Rows beyond the range that are flagged", f"{table['beyond the range'].mean():.1%}", "100%"),
        ("Rows of a dead sensor that are held or declined", f"{table['dead sensor'].mean():.1%}", "88%"),
        ("Rows with an impossible bound", f"{table.impossible.mean():.1%}", "0%"),
    ]


def combinations_in(inputs: pd.DataFrame, metric: "pd.Series[float]") -> dict:
    """An unseen combination is a new row with one input from another row, which ends up far from all training rows."""
    random = np.random.default_rng(0)
    table = inputs.set_axis([f"x{k}" for k in range(inputs.shape[1])], axis=1).assign(y=metric).astype(float)
    table = table.sample(min(len(table), PUBLIC_ROWS), random_state=0, ignore_index=True)
    names, train, new = list(table.columns[:-1]), table[: len(table) * 2 // 3], table[len(table) * 2 // 3 :]
    declared = " ".join(f"parameter {name}" for name in names)
    text = f'data "rows.csv" process P {{ {declared} metric y }} predict y using linear {{ keep {", ".join(names)} }}'
    model, mixed = build(text, train)[1], new.sample(20_000, replace=True, random_state=0, ignore_index=True)
    moved = random.integers(len(names), size=len(mixed))
    for place, name in enumerate(names):
        mixed.loc[moved == place, name] = random.choice(train[name], (moved == place).sum())
    spreads, axes = np.linalg.eigh(train[names].corr())
    whitening = axes / train[names].std().to_numpy()[:, None] / np.sqrt(spreads)
    tree = KDTree(train[names] @ whitening)
    far = tree.query(mixed[names] @ whitening)[0] > FAR * np.quantile(tree.query(new[names] @ whitening)[0], 0.99)
    return {
        "ordinary rows flagged": model.predict(new).status.str.contains(COMBINATION).mean(),
        "unseen combinations": far.sum(),
        "of those, flagged": (model.predict(mixed[far]).status != "ok").mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--processes", type=int, default=60)
    parser.add_argument("--first", type=int, default=2_000, help="the first seed; those below 2,000 served development")
    parser.add_argument("--data", type=Path, help="the folder with the public data sets")
    arguments = parser.parse_args()
    if seeds := range(arguments.first, arguments.first + arguments.processes):
        table = pd.DataFrame([measure(Process(seed)) for seed in seeds], index=seeds)
        print(table.round(2).to_string(na_rep=""))
        print(pd.DataFrame(targets(table), columns=["", "measured", "target"]).to_string(index=False))
    if arguments.data:
        found = {name: combinations_in(inputs, metric) for name, inputs, metric in public_tables(arguments.data)}
        print(pd.DataFrame(found).T.round(3).to_string(na_rep=""))


if __name__ == "__main__":
    main()
