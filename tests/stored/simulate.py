"""The model files and the data behind the stored fixtures. All of it is simulated: no machine recorded it."""

from pathlib import Path
from runpy import run_path

import numpy as np
import pandas as pd

SAMPLES = Path(__file__).resolve().parents[2] / "samples"

MILL = """
machine %s: mill {
    runs Milling
    capability spinning, moving, milling_cutter
    sensor Meter: wattmeter measures energy
    operation Facing { needs milling  setting coolant = "flood" }
}
process Milling {
    equipment Spindle { parameter speed [rpm] in 1500 .. 4500 from "Speed (rpm)" }
    parameter feed [mm/min] in 150 .. 900 from "Feed (mm/min)"
    parameter depth [mm] from "Depth" missing -9999
    material Stock { parameter length [mm] from "Length (cm)" }
    parameter tool in (T1, T2, "T3 & Ü") from "Tool"
    parameter cut_time [s] = length / feed
    parameter concentration from "Concentration"
    metric energy [J] from "Energy"
    metric roughness [µm] from "Ra"
    metric hum from "Hum"
    metric finish: category from "Finish"
}
"""
CUTS = """
data "%s/cuts.csv" {
    where energy > 0 and column("Kind") == "cut"
    group by "Part"
    time "Time"
    join "%s/lab.csv" on "Cut" = "Sample" { decimal "," }
    join "%s/coolant.csv" on "Time" after "Mixed" within 2 days
}
"""
LINE = """
data "line.csv" { order by "Shot" }
process Drying { parameter dryer [°C]  parameter supplier: category  metric moisture [ppm] }
process Moulding { parameter melt [°C]  metric shrinkage [%]  metric defect: category }
flow Drying -> Moulding
"""
REACTOR = """
data "history.csv" { batch "batch"  phase "phase"  time "time"  join "lab.csv" on "batch" }
process Reactor {
    signal temperature [°C]  signal pressure [bar]
    parameter product: category  parameter assay [%%]
    %s
}
"""
MODELS = {
    "mill": CUTS % (("first",) * 3)
    + MILL % "Mill1"
    + """
predict energy { hidden 4  keep depth, tool, cut_time }
predict finish { inputs speed, feed, tool  hidden 3 }
predict roughness using linear as linear
predict roughness using trees as trees { inputs speed, feed, tool }
predict roughness using gaussian as gaussian { inputs speed, feed }
predict roughness using best as best { inputs speed, feed }
predict finish using linear as logistic
predict hum using linear as mean { inputs speed }
""",
    "other_mill": CUTS % (("other",) * 3) + MILL % "Mill2" + "predict energy as reused\n",
    "optimum": CUTS % (("first",) * 3)
    + MILL % "Mill1"
    + """
predict energy using linear as energy_surface
predict roughness using linear as roughness_surface
optimize frugal { minimize energy  subject to roughness <= 1.2 [µm]  hold depth = 2  experiments 3 }
""",
    "line": LINE + "predict moisture using linear\npredict shrinkage { hidden 2 }\npredict defect using bayes\n",
    "drying": LINE + "predict moisture using linear\n",
    "press": """
data "press.csv" { time "t" }
process Press { state step  signal power [W]  counter meter [kWh] }
automaton cycle { accepting step == 1  allow step == 2 for 0.5 .. 2 s  product Lid in 1 .. 3 }
""",
    "actuator": """
data "strokes.csv" { time "t" }
process Actuator { signal force [mV] from "v" }
cycles strokes of force { samples 40 }
""",
    "lab": REACTOR % "metric purity [%]  metric grade: category"
    + "batches quality { compare by product  using linear  lstm  forecasts of temperature }\n",
    "reactor": REACTOR % ""
    + "batches limits\n"
    + "".join(
        f"batches {one} {{ compare by product  detector {one} }}\n" for one in ("pca", "forest", "forecast", "lstm")
    ),
    "spindle": """
data "runs/M1/{health}/*.csv" { rate 2 kHz }
process Drilling { signal x  signal y  metric health: category }
classify health from x, y { window 128 }
classify health from x, y as health_trees { window 128  using trees }
classify health from x, y as health_cnn { window 128  using cnn  trials 1 }
""",
}


def cuts(count, seed, deeper=0.0, gain=1.0):
    random = np.random.default_rng(seed)
    speed, feed, depth, length = random.uniform([1500, 150, 0.5, 4], [4500, 900, 2.5, 12], (count, 4)).round(2).T
    tool, depth = random.choice(3, count), (depth + deeper).round(2)
    roughness = 0.3 + 4 * feed / speed + 0.15 * tool + random.normal(0, 0.04, count)
    energy = gain * 600 * length / feed * (300 + 0.3 * feed * depth + 60 * tool) * random.normal(1, 0.02, count)
    return pd.DataFrame(
        {
            "Cut": 1000 * seed + np.arange(count),
            "Time": pd.date_range(f"2025-{seed:02}-03", periods=count, freq="h"),
            "Part": [f"P{seed}-{place // 4}" for place in range(count)],
            "Kind": np.where(np.arange(count) % 30 == 7, "air", "cut"),
            "Speed (rpm)": speed,
            "Feed (mm/min)": feed,
            "Depth": np.where(np.arange(count) % 16 == 3, -9999, depth),
            "Length (cm)": length,
            "Tool": np.array(["T1", "T2", "T3 & Ü"])[tool],
            "Energy": energy.round(),
            "Ra": roughness.round(3),
            "Hum": random.normal(50, 1, count).round(1),
            "Finish": np.array(["fine", "fair", "coarse"])[np.digitize(roughness, [0.95, 1.35])],
        }
    )


def write_cuts(folder, table):
    """The lab and the coolant have files of their own."""
    folder.mkdir()
    table.drop(columns="Ra").to_csv(folder / "cuts.csv", index=False)
    lab = table[["Cut", "Ra"]].rename(columns={"Cut": "Sample"})
    lab.to_csv(folder / "lab.csv", index=False, sep=";", decimal=",")
    mixed = table.Time[::12] - pd.Timedelta(minutes=5)
    pd.DataFrame({"Mixed": mixed, "Concentration": 6 + mixed.index % 5}).to_csv(folder / "coolant.csv", index=False)


def odd_cuts():
    """Ordinary rows, and one each beyond the range, with a new level, a new gap, and a text for a number."""
    table = cuts(24, 9).assign(Concentration=7).astype(object)
    for row, (column, value) in enumerate(
        [("Feed (mm/min)", 1100), ("Tool", "T9"), ("Feed (mm/min)", None), ("Feed (mm/min)", "fast")], start=4
    ):
        table.loc[row, column] = value
    return table


def shots(count, seed):
    random = np.random.default_rng(seed)
    dryer, melt = random.uniform([60, 240], [100, 300], (count, 2)).round(1).T
    supplier = random.choice(["A", "B"], count)
    moisture = (900 - 7 * dryer + 80 * (supplier == "B") + random.normal(0, 10, count)).round()
    shrinkage = (0.002 * moisture + 0.01 * (melt - 240) + random.normal(0, 0.02, count)).round(3)
    defect = np.where(moisture + 3 * (melt - 270) + random.normal(0, 25, count) > 430, "splay", "none")
    columns = {"dryer": dryer, "supplier": supplier, "melt": melt, "moisture": moisture, "shrinkage": shrinkage}
    return pd.DataFrame({"Shot": np.arange(count), **columns, "defect": defect})


def press(steps, seed):
    """A second of each step, at ten samples a second."""
    step = np.repeat(steps, 10)
    power = (100 * step + np.random.default_rng(seed).normal(0, 1, len(step))).round(1)
    meter = (power.cumsum() / 36e6).round(9)
    return pd.DataFrame({"t": np.arange(len(step)) / 10, "step": step, "power": power, "meter": meter})


def write(folder):
    """The rows in new/ are for scoring. second/, third/ and runs/M2, M3 are for learning on."""
    actuator, reactor, spindle = (
        run_path(str(SAMPLES / name / "simulate.py")) for name in ("actuator", "reactor", "spindle")
    )
    random = np.random.default_rng(0)

    def strokes(runs):
        force = actuator["recording"](runs, 0.1, random)[0][::4]
        return pd.DataFrame({"t": np.arange(len(force)) / 50, "v": force.round(1)})

    def batches(count, seed, faulty):
        samples, lab, _ = reactor["plant"](count, seed, faulty, size=2, prefix=f"B{seed}-")
        lab = lab.assign(grade=np.where(samples.groupby("batch").assay.first() > 98, "A", "B"))
        return samples[::3].drop(columns=["feed", "torque", "level"]), lab

    def vibration(health, gain, seconds=0.2):
        values = spindle["vibration"](health, random, gain, seconds=seconds)
        return pd.DataFrame(values[:, :2].round().astype(int), columns=["x", "y"])

    for name, text in MODELS.items():
        (folder / f"{name}.mfg").write_text(text, encoding="utf-8")
    lots = {"first": cuts(120, 1), "second": cuts(60, 2, 1), "third": cuts(40, 3, 3), "other": cuts(24, 4, gain=1.1)}
    for name, table in lots.items():
        write_cuts(folder / name, table)
    history, lab = batches(36, 1, 0.05)
    tables = {
        "line": shots(200, 1),
        "press": press([1, 2, 3] * 30, 1),
        "strokes": strokes(10),
        "history": history,
        "lab": lab,
        "new/cuts": odd_cuts(),
        "new/line": shots(12, 2),
        "new/press": press([1, 2, 3, 1, 2, 7, 1, 2, 3, 1, 2, 3, 3, 3, 3, 1, 2, 3, 1, 2, 3, 1, 3, 1, 2, 3, 1], 2),
        "new/strokes": strokes(3),
        "new/batches": batches(5, 2, 0.4)[0][:-8],
        "new/vibration": pd.concat([vibration("good", 1), vibration("bad", 1), vibration("good", 4, 0.5)]),
    }
    for machine, gain in (("M1", 1), ("M2", 1.5), ("M3", 0.6)):
        for health in ("good", "bad"):
            tables |= {f"runs/{machine}/{health}/{run}": vibration(health, gain) for run in range(5)}
    for name, table in tables.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        table.to_csv(folder / f"{name}.csv", index=False)
