"""Lays one window over another by dynamic time warping. A window is samples × channels."""

import numpy as np
from dtaidistance import dtw_cc

from mm2nn.ir.columns import Numbers

LONGEST_SOFT = 128  # soft-DTW takes the square of this in time and memory
BAND = 24  # samples by which two long windows may run apart
SOFTNESS = 1.0  # soft-DTW's gamma, for channels of unit spread


def distances(window: Numbers, others: Numbers) -> Numbers:
    """The DTW distance from the window to each of the others; soft-DTW for short windows."""
    if len(window) <= LONGEST_SOFT:
        own = _soft_sums(_costs(others, others))[:, -1, -1]
        # Soft-DTW alone would find a flat window nearer than the window itself.
        return np.asarray(_soft_sums(_costs(window[None], others))[:, -1, -1] - own / 2)
    return np.array([dtw_cc.distance_ndim(window, other, window=BAND) for other in others])


def align_windows(window: Numbers, others: Numbers) -> tuple[Numbers, Numbers]:
    """For each of the others and each sample of the window: the sum of the samples that match it, and their count."""
    if len(window) <= LONGEST_SOFT:
        matches = soft_alignments(window, others)
        return matches @ others, matches.sum(axis=2, keepdims=True)
    sums, counts = np.zeros(others.shape), np.zeros((*others.shape[:2], 1))
    for other, own_sums, own_counts in zip(others, sums, counts, strict=True):
        here, there = np.array(dtw_cc.warping_path_ndim(window, other, window.shape[1], window=BAND)).T
        np.add.at(own_sums, here, other[there])
        np.add.at(own_counts, here, 1)
    return sums, counts


def soft_alignments(window: Numbers, others: Numbers) -> Numbers:
    """The chance that each pair of samples is matched, when a path counts for less the more it costs."""
    costs = _costs(window[None], others)
    before, after = _soft_sums(costs), _soft_sums(costs[:, ::-1, ::-1])[:, ::-1, ::-1]
    return np.asarray(np.exp(before[:, -1:, -1:] - (before + after - costs)))


def _costs(left: Numbers, right: Numbers) -> Numbers:
    squares = (left**2).sum(axis=2)[:, :, None] + (right**2).sum(axis=2)[:, None]
    return np.asarray((squares - 2 * left @ right.swapaxes(1, 2)) / SOFTNESS)


def _soft_sums(costs: Numbers) -> Numbers:
    """The soft minimum over the paths to each cell, one anti-diagonal at a time."""
    size = costs.shape[1]
    sums = np.full((len(costs), size + 1, size + 1), np.inf)
    sums[:, 0, 0] = 0
    for diagonal in range(2 * size - 1):
        i = np.arange(max(0, diagonal - size + 1), min(size, diagonal + 1))
        j = diagonal - i
        sides = np.logaddexp(-sums[:, i, j + 1], -sums[:, i + 1, j])
        sums[:, i + 1, j + 1] = costs[:, i, j] - np.logaddexp(sides, -sums[:, i, j])
    return sums[:, 1:, 1:]
