"""Faults found, false findings and speed of `automaton`, on a simulated engraver and on a real conveyor."""

import argparse
import runpy
import shutil
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np
import pandas as pd

import mm2nn
from mm2nn.analyses.automaton.runtime.model import Machine, Signal
from mm2nn.analyses.automaton.train.log import read_log, with_sampling
from mm2nn.analyses.automaton.train.otala import learn
from mm2nn.data import load
from mm2nn.scoring.recordings import recordings
from mm2nn.scoring.watcher import open_watcher

SAMPLES = Path(__file__).resolve().parent.parent / "samples"
DRIVES = {"BLO": "BLO_Axis", "BHL": "BHL_Axis", "BHR": "BHR_Axis", "BRU": "BRU_Axis", "HR": "HAR", "HL": "HAL"}
CONVEYOR_FAULTS = {  # the factors of a visit's time and of its power
    "unknown state": (1, 1),
    "30% slow": (1.3, 1),
    "three times too slow": (3, 1),
    "power 15% high": (1, 1.15),
    "power 50% high": (1, 1.5),
}


def findings(result: Path, samples: pd.DataFrame, folder: Path) -> tuple[pd.DataFrame, float]:
    """With the CPU seconds of reading the file and replaying it."""
    samples.to_csv(folder / "new.csv", index=False)
    start, watching = process_time(), open_watcher(result)
    parts = recordings(load(watching.recipe.query(str(folder / "new.csv"))))
    found = [
        (float(one.time), one.kind, one.details["equipment"])
        for part in parts
        for one in watching.feed(part) + watching.finish()
    ]
    return pd.DataFrame(found, columns=["time", "kind", "equipment"]), process_time() - start


def engraver(folder: Path, hours: float) -> None:
    simulate, random = runpy.run_path(str(SAMPLES / "engraver/simulate.py"))["log"], np.random.default_rng(7)
    normal = simulate(hours, random)[0]
    normal.to_csv(folder / "normal.csv", index=False)
    model = shutil.copy(SAMPLES / "engraver/model.mfg", folder)
    mm2nn.build(model, folder)  # so that imports are not timed
    start = process_time()
    result = mm2nn.build(model, folder)[0].folder
    building = process_time() - start
    print(f"build: {len(normal) / building:,.0f} samples a second, with reading, its own trial and the report")

    later, _, cycles = simulate(hours, random)
    false, seconds = findings(result, later, folder)
    print(f"replay: {len(later) / seconds:,.0f} samples a second; {len(false)} false findings in {cycles:,} cycles")
    faulty, faults, _ = simulate(hours, random, faulty=True)
    found = findings(result, faulty, folder)[0]
    during = [found[found.time.between(one.start - 0.2, one.end + 0.2)] for one in faults.itertuples()]
    faults["found"] = [len(own) > 0 for own in during]
    faults["as its kind"] = [
        fault.replace("stuck", "timing") in own.kind.tolist() for fault, own in zip(faults.fault, during, strict=True)
    ]
    print(faults.groupby("fault")[["found", "as its kind"]].mean().join(faults.fault.value_counts()).round(3))
    print(f"{len(found)} findings for {len(faults)} faults")

    parts = list(recordings(load(open_watcher(result).recipe.query(str(folder / "normal.csv")))))
    power = (Signal("power", "W", False, "Engraver"),)
    for signals in ((), power):
        start, machine = process_time(), with_sampling(Machine("Engraver", ("step",), ("step",), signals), parts)
        learn(machine, read_log(machine, parts))
        ours = process_time() - start
        print(f"learning in memory, with {len(signals)} signals: {len(normal) / ours:,.0f} samples a second")
        if find_spec("ml4cps"):
            from ml4cps.automata.learn import simple_learn_from_signal_vectors

            start = process_time()
            simple_learn_from_signal_vectors([normal.set_index("t")[["step"]]])
            print(
                f"    ml4cps, which learns states and times alone, takes {(process_time() - start) / ours:.1f}× as long"
            )


def conveyor(folder: Path, path: Path) -> None:
    """Each whole active visit of each drive in the last 30% gets each fault in turn."""
    log = pd.read_csv(path)
    early, late = log[: int(0.7 * len(log))], log[int(0.7 * len(log)) :].reset_index(drop=True).astype(float)
    early.to_csv(folder / "log1.csv", index=False)
    result = mm2nn.build(shutil.copy(SAMPLES / "conveyor/drives.mfg", folder), folder)[0].folder
    usual = findings(result, late, folder)[0]
    print(f"conveyor: {len(usual)} findings in the last 30%: {usual.kind.value_counts().to_dict()}")
    hits, random = [], np.random.default_rng(0)
    for drive, word in DRIVES.items():
        control, power = f"O_w_{word}_Ctrl", f"O_w_{drive}_power"
        visits = [rows for _, rows in late.groupby(late[control].diff().ne(0).cumsum())][1:-1]
        active = [rows for rows in visits if len(rows) > 10 and rows[power].mean() > late[power].mean()]
        for rows in (active[k] for k in random.permutation(len(active))[:5]):
            start, end = rows.timestamp.iloc[0], late.timestamp[rows.index[-1] + 1]
            for fault, (time, gain) in CONVEYOR_FAULTS.items():
                faulty = late[["timestamp", control, power]].copy()
                faulty.timestamp += (time - 1) * (faulty.timestamp.clip(start, end) - start)
                faulty.loc[rows.index, power] *= gain
                if fault == "unknown state":
                    faulty.loc[rows.index, control] = 9999
                found = findings(result, late.assign(**faulty), folder)[0]
                during = found.time.between(start, start + max(time, 1.3) * (end - start) + 0.2)
                hits.append((fault, (during & (found.equipment == drive)).any()))
    print(pd.DataFrame(hits, columns=["fault", "found"]).groupby("fault").found.agg(["mean", "count"]).round(2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of public data sets")
    parser.add_argument("--hours", type=float, default=48)
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        engraver(Path(folder), options.hours)
        if options.data:
            conveyor(Path(folder), options.data / "ml4cps-conveyor/log1.csv")


if __name__ == "__main__":
    main()
