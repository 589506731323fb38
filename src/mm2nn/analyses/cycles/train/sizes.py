"""The amplitudes and durations that the cycles of each cluster may have."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy import stats

from mm2nn.analyses.cycles.runtime.model import SIZES
from mm2nn.analyses.cycles.train.ward import FEWEST
from mm2nn.ir.columns import Array, Indices, Numbers

Limits: TypeAlias = dict[str, tuple[float, float]]
LEAST_MARGIN = 0.05  # of the logarithm


def find_limits(
    labels: Indices, sizes: Mapping[str, Numbers], files: Indices, count: int, marks: Array | None = None
) -> list[Limits]:
    """Fences outside the deciles of the logarithms, so that a tenth of faulty cycles does not widen them.

    `marks` has, for each cycle, the status of the alarm with which it was marked as normal, or else an empty text.
    Marked cycles move only the fence of that status, unless their cluster has too few others.
    """
    marks = np.full(len(labels), "") if marks is None else marks
    is_plain = marks == ""
    is_basis = is_plain | (np.bincount(labels[is_plain], minlength=count) < FEWEST)[labels]
    limits = [Limits() for _ in range(count)]
    for name, values in sizes.items():
        members = [(labels == label) & (values > 0) for label in range(count)]
        groups = {k: np.log(own) for k in range(count) if len(own := values[members[k] & is_basis])}
        # A few cycles scatter less than new ones will, so no cluster has a smaller margin than the largest.
        least = max(_margin(max(groups.values(), key=len)), LEAST_MARGIN) if groups else 0
        allowance = _between_files(np.where(is_plain, values, np.nan), labels, files)
        for label in range(count) if groups else ():
            own = groups.get(label, max(groups.values(), key=len))
            fences = np.quantile(own, [0.1, 0.9]) + (max(_margin(own), least) + allowance) * np.array([-1, 1])
            for side, (sign, status) in enumerate(zip((-1, 1), SIZES[name], strict=True)):
                marked = members[label] & (marks == status)
                fences[side] = sign * _moved(sign * fences[side], sign * np.log(values[marked]), files[marked], least)
            limits[label][name] = float(np.exp(fences[0])), float(np.exp(fences[1]))
    return limits


def _moved(fence: float, marked: Numbers, files: Indices, margin: float) -> float:
    """An upper fence, beyond the cycles that raised each marked alarm and those that join on to them without a gap.

    A mark's stretch runs on after its alarm, and may hold a burst of another size that nobody has called normal.
    """
    marked, files = marked[marked > fence], files[marked > fence]
    for file in np.unique(files) if len(marked) >= FEWEST else ():
        ranked, first = np.sort(own := marked[files == file]), np.quantile(own[:FEWEST], 0.5, method="lower")
        runs = np.cumsum(np.diff(ranked, prepend=ranked[0]) > margin)
        fence = max(fence, float(np.quantile(ranked[runs == runs[ranked.searchsorted(first)]], 0.9)) + margin)
    return fence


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
