"""Simulates a batch reactor that makes two products, with a lab result for most batches and a few faults."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

FAULTS = {  # and the sensor and phase in which each shows
    "runs hot": ("temperature", "react"),
    "pressure spike": ("pressure", "react"),
    "worn stirrer": ("torque", "heat"),
    "slow cooling": ("", "cool"),
    "feed drifts": ("feed", "react"),
}


def batch(random, product, fault="", size=1.0):
    """Its samples, one a minute, and its purity."""
    assay, heat, load = random.normal([98, 0, 0], [0.6, 0.5, 1])
    lengths = random.normal([20, 50, 25], [1, 2, 1.2]) * [1, 1, 1 + 0.5 * size * (fault == "slow cooling")]
    phase = np.repeat(["heat", "react", "cool"], lengths.round().astype(int))
    along = np.concatenate([np.linspace(0, 1, round(length)) for length in lengths])
    heating, reacting = phase == "heat", phase == "react"

    def noise(scale):
        return random.normal(0, scale, len(phase))

    top = {"resin": 80, "binder": 95}[product] + heat
    temperature = np.select([heating, reacting], [25 + (top - 25) * along, top], 30 + (top - 30) * np.exp(-3 * along))
    temperature += 5 * size * reacting * (fault == "runs hot")
    spike = np.exp(-(((along - 0.6) / 0.04) ** 2)) * reacting * (fault == "pressure spike")
    feed = reacting * ({"resin": 12, "binder": 9}[product] + 0.1 * load + 1.2 * size * along * (fault == "feed drifts"))
    torque = 40 + load + 8 * reacting * along + noise(0.8) * (1 + 4 * size * heating * (fault == "worn stirrer"))
    samples = {
        "phase": phase,
        "temperature": (temperature + noise(0.3)).round(1),
        "pressure": (1 + 0.02 * (temperature - 25) + 0.4 * size * spike + noise(0.02)).round(3),
        "feed": (feed + reacting * noise(0.1)).round(2),
        "torque": torque.round(1),
        "level": (60 + load + feed.cumsum() / 30 + noise(0.4)).round(),
    }
    excess = temperature[reacting].mean() - top + heat
    purity = {"resin": 96, "binder": 94}[product] - 0.6 * excess + 0.5 * (assay - 98) + random.normal(0, 0.15)
    return pd.DataFrame(samples).assign(product=product, assay=round(assay, 2)), round(purity, 2)


def plant(count, seed, faulty=0.08, size=1.0, prefix="B"):
    """The samples, the lab results, and each batch's fault."""
    random, tables, truth, start = np.random.default_rng(seed), [], [], pd.Timestamp("2025-03-03 06:00")
    faults = dict(zip(random.permutation(count)[: round(faulty * count)], [*FAULTS] * count, strict=False))
    for number in range(count):
        name, fault = f"{prefix}{number + 1:03}", faults.get(number, "")
        samples, purity = batch(random, ("resin", "binder")[number // 15 % 2], fault, size)
        samples.insert(0, "time", pd.date_range(start, periods=len(samples), freq="min"))
        samples.insert(0, "batch", name)
        tables.append(samples)
        truth.append((name, purity, fault))
        start += pd.Timedelta(hours=3)
    table = pd.DataFrame(truth, columns=["batch", "purity", "fault"])
    return pd.concat(tables, ignore_index=True), table[["batch", "purity"]], table.set_index("batch")["fault"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=Path(__file__).parent)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    samples, lab, faults = plant(120, seed=1)
    samples.to_csv(folder / "history.csv", index=False)
    lab[:-3].to_csv(folder / "lab.csv", index=False)  # the lab is three batches behind
    faults.to_csv(folder / "truth.csv")
    plant(10, seed=2, faulty=0.2, prefix="N")[0][:-40].to_csv(folder / "new.csv", index=False)
