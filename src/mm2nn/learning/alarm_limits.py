"""Alarm limits, from the scores of held-out samples or batches."""

import numpy as np
import scipy  # which loads `stats` on first use

from mm2nn.ir.columns import Numbers

TRIM = 3.0  # standard deviations of the logarithms of the scores
OVERLAP = 0.7  # checks of one process often fail together, so each may have more than its share of the rate


def share_of(rate: float, checks: int) -> float:
    """The rate of false alarms that each of several checks may have."""
    return float(rate / checks**OVERLAP)


def robust_limit(scores: Numbers, rate: float) -> float:
    """What a new normal score exceeds at this rate, by a log-normal fitted to the bulk. Faults do not raise it."""
    logs = np.log(scores.clip(min=1e-9))
    low, centre = np.quantile(logs, [0.16, 0.5])
    scale, bulk = max(centre - low, scipy.stats.median_abs_deviation(logs, scale="normal")), logs
    for _ in range(3):
        bulk = logs[np.abs(logs - centre) <= TRIM * scale * (1 + 4 / len(logs)) + 1e-12]
        centre, scale = bulk.mean(), bulk.std(ddof=len(bulk) > 1)
    return float(np.exp(centre + scipy.stats.t.isf(rate, max(len(bulk) - 1, 1)) * scale * np.sqrt(1 + 1 / len(bulk))))


def shared_limits(scores: Numbers, rate: float) -> Numbers:
    """For many normal samples × checks: scaled chi-squares (Box, 1954), raised until at most this share fails any."""
    mean, variance = scores.mean(axis=0) + 1e-9, scores.var(axis=0) + 1e-18
    for share in np.geomspace(share_of(rate, scores.shape[1]), 1e-15, 400):
        limits = np.maximum(variance / (2 * mean) * scipy.stats.chi2.isf(share, 2 * mean**2 / variance), 1)
        if (scores > limits).any(axis=1).mean() <= rate:
            break
    return np.asarray(limits)
