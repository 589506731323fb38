"""How often the checks on feedback alarm by chance, and how soon they find a shift of one typical error.

    python benchmarks/feedback.py [--runs 100]

A run has 600 measured rows of a model whose errors are as in validation. The checks look after every fifth row.
"""

import argparse
from dataclasses import replace

import numpy as np
from scipy.signal import lfilter

from mm2nn.feedback.checks import Track
from mm2nn.feedback.control import wander_of
from mm2nn.feedback.store import FeedbackRow
from mm2nn.results.summary import Target

ROWS, EVERY = 600, 5
TARGET = Target("y", "", (), error=1.0, guess_error=10**0.5, coverage=0.9)


def running_on(random, persistence):
    return lfilter([(1 - persistence**2) ** 0.5], [1, -persistence], random.normal(size=ROWS + 200))[200:]


ERRORS = {
    "independent": lambda random: running_on(random, 0),
    "long tails": lambda random: random.standard_t(4, ROWS) / 2**0.5,
    "autocorrelation 0.3": lambda random: running_on(random, 0.3),
    "autocorrelation 0.6": lambda random: running_on(random, 0.6),
    "autocorrelation 0.9": lambda random: running_on(random, 0.9),
    "half noise, half 0.95": lambda random: (running_on(random, 0.95) + running_on(random, 0)) / 2**0.5,
}


def first_alarm(simulate, random, looks, shift_at=ROWS):
    errors = simulate(random) + (np.arange(ROWS) >= shift_at)
    target = replace(TARGET, wander=wander_of(simulate(random)))
    predicted = 3 * random.normal(size=ROWS)
    rows = [
        FeedbackRow("", {}, "", said, said + error, None, None, lower=said - 1.645, upper=said + 1.645)
        for said, error in zip(predicted.tolist(), errors.tolist(), strict=True)
    ]
    return next((at for at in looks if any(one.fails for one in Track(target, rows[:at]).checks())), None)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    runs = parser.parse_args().runs
    print("errors                  rows to a false alarm   shifts found within 30 rows, after 0, 60 and 500 rows")
    for name, simulate in ERRORS.items():
        random = np.random.default_rng(0)
        alarms = [first_alarm(simulate, random, range(20, ROWS + 1, EVERY)) for _ in range(runs)]
        watched, count = sum(at or ROWS for at in alarms), sum(map(bool, alarms))
        found = [
            np.mean([bool(first_alarm(simulate, random, range(at + 20, at + 31, 2), at)) for _ in range(runs)])
            for at in (0, 60, 500)
        ]
        between = f"{watched / count:,.0f}" if count else f"over {watched:,}"
        print(f"{name:24}{between:>21}   {'  '.join(f'{share:.0%}' for share in found)}", flush=True)


if __name__ == "__main__":
    main()
