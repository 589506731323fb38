"""The loop of feedback and `learn` on three public logs, each taken in the order of its time.

    python benchmarks/relearning.py --data FOLDER [turbine] [forgetful] [steel] [flotation] [--every 1] [--using FAMILY]

turbine    Built on 2011. Each later year is predicted and then sent as feedback; `learn` runs if the advice says so.
           The error on 2015 stands beside that of never relearning, and that of a build on 2011 to 2014.
forgetful  The same, but `learn` is given --forget, so that a version rests on the latest year alone.
steel      Built on January to October, from the calendar and the load type. The advice through the rest of the year.
flotation  Built on the first half. Each further eighth is offered to `learn`, and the next one shows what came of it.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from starlette.testclient import TestClient

import mm2nn
from mm2nn.service import create_app


def numbered(inputs, y):
    """Plain names, and the order of the rows as a column."""
    table = inputs.set_axis([f"x{place}" for place in range(inputs.shape[1])], axis=1)
    return table.assign(y=y, t=np.arange(len(table))).reset_index(drop=True)


def build(table, output, using):
    kinds = {name: "" if one.dtype.kind in "fi" else ": category" for name, one in table.filter(like="x").items()}
    declared = " ".join(f"parameter {name}{kind}" for name, kind in kinds.items())
    model = f'data "rows.csv" {{ order by "t" }}\nprocess P {{ {declared} metric y }}\npredict y {using}'
    return mm2nn.build(model, output, table)[0].folder


def error(folder, table):
    return float(np.sqrt(np.nanmean((mm2nn.load(folder).predict(table).predicted_y - table.y) ** 2)))


def send(folder, table, rows_at_once=10_000):
    """The service's answer to each request."""
    client = TestClient(create_app(folder, token="t"), "http://localhost", headers={"Authorization": "Bearer t"})
    rows = [{"id": row.pop("t"), "measured": row.pop("y"), "arguments": row} for row in table.to_dict("records")]
    requests = (rows[start : start + rows_at_once] for start in range(0, len(rows), rows_at_once))
    return [client.patch("/feedback/y", json={"rows": one}).raise_for_status().json() for one in requests]


def turbine(data, home, every, using, forget=False):
    years = [pd.read_csv(path).rename(columns=str.strip) for path in sorted(data.glob("gas-turbine-emissions/*.csv"))]
    whole = pd.concat(years, keys=range(2011, 2016))[::every]
    table, year = numbered(whole.drop(columns=["CO", "NOX"]), whole.NOX), whole.index.get_level_values(0)
    folder = build(table[year == 2011], home / "loop", using)
    never = {one: error(folder, table[year == one]) for one in range(2012, 2016)}
    for one in range(2012, 2015):
        own, advice = error(folder, table[year == one]), send(folder, table[year == one])[-1]["advice"]
        learned = mm2nn.learn(folder, forget=forget) if advice == "relearn" else None
        outcome = learned.summary["learning"]["verdict"].replace("\n", " ") if learned else ""
        print(f"{one}: error {own:.2f}, never relearned {never[one]:.2f}; {advice}. {outcome}", flush=True)
    loop, rebuilt = (error(one, table[year == 2015]) for one in (folder, build(table[year < 2015], home, using)))
    print(f"2015: error {loop:.2f}; {loop / never[2015]:.2f} times never ({never[2015]:.2f}), ", end="")
    print(f"{loop / rebuilt:.2f} times a rebuild ({rebuilt:.2f})")


def forgetful(*arguments):
    turbine(*arguments, forget=True)


def steel(data, home, every, using):
    whole = pd.read_csv(data / "steel-industry-energy/Steel_industry_data.csv")
    table = numbered(whole[["NSM", "WeekStatus", "Day_of_week", "Load_Type"]], whole.Usage_kWh)
    is_later = pd.to_datetime(whole.date, dayfirst=True).dt.month > 10
    folder, later = build(table[~is_later][::every], home, using), table[is_later]
    answers, last = send(folder, later, 192), later[-200:]
    print("advice every second day:", " ".join(one["advice"] for one in answers))
    bias = (mm2nn.load(folder).predict(last).predicted_y - last.y).mean()
    print(f"last 200 rows: bias {bias:+.1f} on a mean of {last.y.mean():.1f}.", *answers[-1]["reasons"])


def flotation(data, home, every, using):
    whole = pd.read_csv(data / "iron-ore-flotation/Data_grouped_by_date.csv")[::every]
    table = numbered(whole.iloc[:, 1:-2], whole.iloc[:, -1])
    eighths = [table.iloc[rows] for rows in np.array_split(np.arange(len(table)), 8)]
    folder = build(pd.concat(eighths[:4]), home, using)
    for place in range(4, 7):
        before, learned = error(folder, eighths[place + 1]), mm2nn.learn(folder, pd.concat(eighths[4 : place + 1]))
        outcome = "made current" if learned.is_current else "held back"
        print(
            f"version {learned.version}, {outcome}: {error(learned.folder, eighths[place + 1]):.3f} on the next", end=""
        )
        print(f" {len(eighths[place + 1])} rows, against {before:.3f}", flush=True)


def main():
    parser, logs = (
        argparse.ArgumentParser(description=__doc__),
        {one.__name__: one for one in (turbine, forgetful, steel, flotation)},
    )
    parser.add_argument("logs", nargs="*", default=list(logs))
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--every", type=int, default=1, help="Take only each so-manyth row.")
    parser.add_argument("--using")
    asked = parser.parse_args()
    for name in asked.logs:
        print(f"== {name}", flush=True)
        with TemporaryDirectory() as home:
            logs[name](asked.data, Path(home), asked.every, f"using {asked.using}" if asked.using else "")


if __name__ == "__main__":
    main()
