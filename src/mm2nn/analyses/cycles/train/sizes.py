"""The amplitudes and durations that the cycles of each cluster may have."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy import stats

from mm2nn.analyses.cycles.train.ward import FEWEST
from mm2nn.ir.columns import Indices, Mask, Numbers

Limits: TypeAlias = dict[str, tuple[float, float]]
LEAST_MARGIN = 0.05  # of the logarithm


def find_limits(
    labels: Indices, sizes: Mapping[str, Numbers], files: Indices, count: int, marked: Mask | None = None
) -> list[Limits]:
    """Fences outside the deciles of the logarithms, so that a tenth of faulty cycles does not widen them.

    A few cycles beyond a fence that are marked as normal move that fence.
    """
    marked = np.zeros(len(labels), bool) if marked is None else marked
    limits = [Limits() for _ in range(count)]
    for name, values in sizes.items():
        groups = {k: np.log(own) for k in range(count) if len(own := values[(labels == k) & (values > 0)])}
        # A few cycles scatter less than new ones will, so no cluster has a smaller margin than the largest.
        least = max(_margin(max(groups.values(), key=len)), LEAST_MARGIN) if groups else 0
        allowance = _between_files(np.where(marked, np.nan, values), labels, files)
        for label in range(count) if groups else ():
            own = groups.get(label, max(groups.values(), key=len))
            fences = np.quantile(own, [0.1, 0.9]) + (max(_margin(own), least) + allowance) * np.array([-1, 1])
            normal = np.log(values[(labels == label) & (values > 0) & marked])
            for side, sign in enumerate((-1, 1)):
                if len(beyond := normal[sign * normal > sign * fences[side]]) >= FEWEST:
                    fences[side] = np.median(beyond) + sign * least
            limits[label][name] = float(np.exp(fences[0])), float(np.exp(fences[1]))
    return limits


def _between_files(values: Numbers, labels: Indices, files: Indices) -> float:
    """A few recordings that differ show only part of how far the next may: Student's t, beyond the normal quantile."""
    logarithms = pd.Series(np.log(np.where(values > 0, values, np.nan)))
    offsets = (logarithms - logarithms.groupby(labels).transform("median")).groupby(files).median().dropna()
    if (count := len(offsets)) < 2:
        return 0.0
    wider = stats.t.ppf(0.975, max(count - 1, 2)) * np.sqrt(1 + 1 / count) - stats.norm.ppf(0.975)
    return float(wider * stats.median_abs_deviation(offsets, scale="normal"))


def _margin(values: Numbers) -> float:
    """For fences 4.5 standard deviations out. Where two sizes are usual, their scatter counts and not their gap."""
    lowest, low, high, highest = np.quantile(values, [0.1, 0.25, 0.75, 0.9])
    return float(min(1.25 * (highest - lowest), 5 * (low - lowest + highest - high)))
