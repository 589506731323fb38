"""Random ordinary models and tables go all the way: build, report, score and export."""

import json
import os

import numpy as np
import pandas as pd
import pytest

import mm2nn
import runtimes
from mm2nn.generators.portable.listing import Listing
from predictors import assert_same
from support import few_trees

pytestmark = pytest.mark.slow
FAMILIES = ("linear", "network { hidden 2 }", "linear", "gaussian", "bayes", "trees")
METRICS = ("number", "count", "percentage", "category")


def write_plant(folder, seed):
    """Returns the model, the rows with their metric, and how many of those can be used."""
    random = np.random.default_rng(seed)

    def maybe(chance=0.4):
        return bool(random.random() < chance)

    rows, family = int(random.choice([20, 45, 120])), FAMILIES[seed % len(FAMILIES)]
    kind = str(random.choice(METRICS[: 3 if family == "gaussian" else 4]))
    speed, feed = random.uniform(1000, 3000, rows).round(), random.choice([0.1, 0.2, 0.4], rows)
    table = pd.DataFrame({"Part": np.arange(rows) + 1, "Speed (rpm)": speed, "feed": feed})
    table["load"] = (speed / 100 * maybe() + random.lognormal(size=rows)).round(2)
    table["tool"] = random.choice(["T1", "T2", "Ø 8"], rows, p=[0.55, 0.4, 0.05])
    table["Day"] = pd.Timestamp("2025-03-01") + pd.to_timedelta(np.arange(rows) // 4, "D")
    law = maybe(0.9) * (speed / 600 + 5 * feed + (table.tool == "T2") - 4.5) + 0.3 * random.normal(size=rows)
    table["y"] = {
        "number": 40 * law,
        "count": random.poisson(np.exp(law)),
        "percentage": np.minimum(97 + 3 * law, 100),
        "category": np.where(law > np.median(law), "pass", "fail"),
    }[kind]
    for name in ("load", "tool", "y"):
        table[name] = table[name].mask(maybe(0.3) & (random.random(rows) < 0.08))
    table.loc[5, "Speed (rpm)"] = 32767 if maybe(0.3) else speed[5]

    settings, used = [str(random.choice(["", 'group by "Day"', 'order by "Day"']))], table.y.notna()
    if maybe(0.6):
        has_result = np.arange(rows) != (random.integers(rows) if maybe(0.7) else -1)
        table.loc[has_result, ["Part", "y"]].sample(frac=1, random_state=seed).to_csv(folder / "lab.csv", index=False)
        settings, used = [*settings, 'join "lab.csv" on "Part"'], used & has_result
    if maybe():
        settings, used = [*settings, 'where column("Part") > 2'], used & (table.Part > 2)
    rest = table.drop(columns="y") if (folder / "lab.csv").exists() else table
    rest.to_csv(folder / "rows.csv", index=False, **{"sep": ";", "decimal": ","} if maybe() else {})
    metric = {"percentage": "[%] in 0 .. 100", "category": ": category"}.get(kind, "")
    variables = [
        'parameter speed [rpm] from "Speed (rpm)"',
        "parameter feed" + " in 0.1 .. 1" * maybe(),
        "parameter tool: category",
    ]
    variables += ["parameter load" + " measured" * maybe(), *["parameter rate = speed * feed"] * maybe()]
    lines = [f'data "rows.csv" {{ {" ".join(settings)} }}', "process Cut {", *variables, f"metric y {metric} }}"]
    (folder / "m.mfg").write_text("\n".join([*lines, f"predict y using {family}"]), encoding="utf-8")
    return folder / "m.mfg", table, int(used.sum())


@pytest.mark.parametrize("seed", range(int(os.environ.get("MM2NN_ROUND_TRIPS", 12))))
@few_trees()
def test_an_ordinary_model_goes_all_the_way(tmp_path, seed):
    path, table, usable = write_plant(tmp_path, seed)
    (built,) = mm2nn.build(path, tmp_path / "out")
    summary = json.loads((built.folder / "summary.json").read_bytes())
    assert (summary["rows"], summary["rows_read"]) == (usable, len(table))
    assert sum(summary["left_out"].values()) == len(table) - usable
    assert f"{len(table)}" in (built.folder / "report.html").read_text(encoding="utf-8").partition("The data")[2]

    model = mm2nn.load(built.folder)
    scored = model.predict(table)
    assert_same(pd.concat(model.score(tmp_path / "rows.csv"))[list(scored)], scored)
    assert_same(mm2nn.load(built.folder / "model.pfa").predict(table), scored)
    assert scored.predicted_y[scored.status == "ok"].notna().all()
    if "lower_y" in scored:
        bounds = scored.dropna()[["lower_y", "predicted_y", "upper_y"]].to_numpy()
        assert (np.diff(bounds) >= 0).all()
        assert (bounds.min() >= 0) or table.y.min() < 0
    for form in ("python", "c", "st")[: 2 if "tree_nodes" in summary else 3]:  # trees may be too large for a PLC
        assert mm2nn.export(built.folder, form).stat().st_size
    assert_same(runtimes.in_python(Listing(model.predictor), table, tmp_path), scored)
