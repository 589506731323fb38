"""How often the checks on feedback alarm by chance, and how soon they find a shift of one typical error.

    python benchmarks/feedback.py [--runs 100]

A run has 600 measured rows of a model whose errors are as in validation. The checks look after every fifth row.

Beside them stand two tests that are told the errors' spread and autocorrelation, and may alarm once in 370 rows:
the generalised likelihood ratio (GLR) of a step in the whitened errors; and the bound of Neyman and Pearson, for a test
of either sign that is also told the row at which the shift would begin.
"""

import argparse
from dataclasses import replace

import numpy as np
from scipy.signal import lfilter
from scipy.stats import norm

from mm2nn.feedback.checks import Track
from mm2nn.feedback.control import ROWS_TO_A_FALSE_ALARM, wander_of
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


def likelihood_ratios(errors, persistence, longest=40):
    """For each run and row, of the likeliest onset. A step shows in whitened errors as a jump, and then a rest."""
    white, rest = (errors[:, 1:] - persistence * errors[:, :-1]) / (1 - persistence**2) ** 0.5, 1 - persistence
    sums, best = white.cumsum(axis=1), np.zeros_like(white)
    for since in range(longest):
        onsets = white.shape[1] - since
        matched = white[:, :onsets] + rest * (sums[:, since:] - sums[:, :onsets])
        best[:, since:] = np.maximum(best[:, since:], np.abs(matched) / (1 + since * rest**2) ** 0.5)
    return best


def what_is_possible(persistence, random, runs=1_000):
    errors = np.array([running_on(random, persistence) for _ in range(runs)])
    highest = np.maximum.accumulate(likelihood_ratios(errors, persistence), axis=1)
    limit = next(
        one
        for one in np.arange(2, 6, 0.01)
        if (highest <= one).sum() >= ROWS_TO_A_FALSE_ALARM * (highest[:, -1] > one).sum()
    )
    found = likelihood_ratios(errors[:, :90] + (np.arange(90) >= 60), persistence)[:, -30:].max(axis=1) > limit
    distance = ((1 + 29 * (1 - persistence) ** 2) / (1 - persistence**2)) ** 0.5
    return found.mean(), norm.sf(norm.isf(-np.expm1(-30 / ROWS_TO_A_FALSE_ALARM) / 2) - distance)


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
    for persistence in (0, 0.3, 0.6, 0.9):
        glr, bound = what_is_possible(persistence, np.random.default_rng(0))
        print(f"autocorrelation {persistence}: the GLR finds {glr:.0%}, and the bound is {bound:.0%}")


if __name__ == "__main__":
    main()
