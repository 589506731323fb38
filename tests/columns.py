"""The new log of samples/column, and the outputs that every way of running its soft sensor must give."""

import pandas as pd

import mm2nn
from support import ROOT

SAMPLE = ROOT / "samples" / "column"
LAB = "Butane (%)"
OUTPUTS = ["predicted_butane", "lower_butane", "upper_butane", "status"]


def new_log(rows=200):
    """With each lab value in the row of its sample."""
    lab = pd.read_csv(SAMPLE / "new_lab.csv").rename(columns={"Sampled": "Time"})
    return pd.read_csv(SAMPLE / "new_log.csv").merge(lab, how="left")[:rows]


def expected(result, log):
    return mm2nn.load(result).predict(log)


def as_they_arrive(log):
    """Rows without the lab. Its values come as records of their own, up to 40 minutes late and out of order."""
    arrivals = list(enumerate(log.drop(columns=LAB).to_dict("records")))
    for place, row in log[["Time", LAB]].dropna().iterrows():
        arrivals.append((place + (40.5 if place % 20 else 3.5), row.to_dict()))
    return [record for _, record in sorted(arrivals, key=lambda pair: pair[0])]
