"""Writes normal.csv, faulty.csv and faults.csv. The data is simulated: no machine recorded it.

A laser engraver has 113 steps: idle, three products and a reference run. Step and power are sampled every 100 ms.
Each step has a time and a course of power of its own; the first and last of a product wait for the operator.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

PERIOD, IDLE = 0.1, 0
CHAINS = [
    list(range(first, first + 10 * length, 10)) for first, length in ((1000, 32), (2000, 32), (3000, 32), (4000, 16))
]
WAITING = {IDLE, *(chain[end] for chain in CHAINS[:3] for end in (0, -1))}
FAULTS = ("unknown_state", "unknown_transition", "timing", "stuck", "signal")
_design = np.random.default_rng(0)
STEPS = {  # seconds, watts, and the height of the surge at the start
    step: (_design.uniform(1, 6), _design.uniform(150, 900), _design.uniform(0, 0.6))
    for step in (IDLE, 9999, *(step for chain in CHAINS for step in chain))
}


def log(hours: float, random: np.random.Generator, faulty: bool = False) -> tuple[pd.DataFrame, pd.DataFrame, int]:
    """The samples, the faults and the number of cycles. If faulty, every second cycle has one fault."""
    visits, faults, now, cycles = [], [], 0.0, 0
    while now < 3600 * hours:
        steps = [IDLE, *CHAINS[random.choice(4, p=[0.35, 0.3, 0.3, 0.05])]]
        fault, at = FAULTS[cycles // 2 % 5] if faulty and cycles % 2 else "", random.integers(3, len(steps) - 3)
        steps[at : at + 1] = {"unknown_state": [9999, steps[at]], "unknown_transition": []}.get(fault, [steps[at]])
        for place, step in enumerate(steps):
            own = fault if place == at else ""
            seconds = STEPS[step][0] * (random.lognormal(0.5, 0.6) if step in WAITING else random.normal(1, 0.015))
            seconds = seconds * (1.3 if own == "timing" else 1) + 60 * (own == "stuck")
            visits.append((now, seconds, step, random.normal(1, 0.01) * (1.15 if own == "signal" else 1)))
            faults += [(own, step, round(now, 2), round(now + seconds, 2))] if own else []
            now += seconds
        cycles += 1

    start, length, step, gain = (np.array(column) for column in zip(*visits, strict=True))
    times = np.arange(0, now - PERIOD, PERIOD) + PERIOD / 2
    times += random.uniform(-0.005, 0.005, len(times))
    visit = np.searchsorted(start, times) - 1
    _, watts, surge = np.array([STEPS[one] for one in step])[visit].T
    elapsed = times - start[visit]
    course = 1 + surge * np.exp(-elapsed / 0.4) - 0.3 * np.exp((elapsed - length[visit]) / 0.2)
    power = watts * gain[visit] * course * random.normal(1, 0.03, len(times))
    samples = pd.DataFrame({"t": times.round(3), "step": step[visit], "power": power.round(1)})
    return samples, pd.DataFrame(faults, columns=["fault", "step", "start", "end"]), cycles


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=Path(__file__).parent)
    parser.add_argument("--hours", type=float, default=8, help="of the normal log")
    options, random = parser.parse_args(), np.random.default_rng(1)
    log(options.hours, random)[0].to_csv(options.folder / "normal.csv", index=False)
    samples, faults, _ = log(1, random, faulty=True)
    samples.to_csv(options.folder / "faulty.csv", index=False)
    faults.to_csv(options.folder / "faults.csv", index=False)


if __name__ == "__main__":
    main()
