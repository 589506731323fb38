"""Makes up windows of the rarer classes, as weighted DTW averages of a window and its neighbours.

Windows are windows × samples × channels. Give it training windows only: what it makes is close to what it is given.
"""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import cdist

from mm2nn.core.columns import Array, Indices, Numbers
from mm2nn.signals.warping import distances, laid_over

OWN_WEIGHT, NEIGHBOUR_WEIGHTS = 0.5, (0.15, 0.15, 0.2 / 3, 0.2 / 3, 0.2 / 3)
CANDIDATES = 12  # only so many windows, those most alike in level and spectrum, are compared by DTW
BANDS = 16


def made_up(windows: Array, classes: Indices, seed: int) -> tuple[Array, Indices]:
    """The windows that bring each class up to the largest, and for each the given window that it started from."""
    random, counts = np.random.default_rng(seed), np.bincount(classes)
    made, origins = [windows[:0]], [np.zeros(0, np.intp)]
    for short in np.flatnonzero((counts > 0) & (counts < counts.max())):
        own = np.flatnonzero(classes == short)
        starts = np.sort(np.resize(random.permutation(len(own)), counts.max() - len(own)))
        made.append(np.array(list(_averages(windows[own], starts, random)), np.result_type(windows, np.float32)))
        origins.append(own[starts])
    return np.concatenate(made), np.concatenate(origins)


def _averages(windows: Array, starts: Indices, random: np.random.Generator) -> Iterator[Numbers]:
    centre, spread = windows.mean(axis=(0, 1), dtype=np.float64), windows.std(axis=(0, 1), dtype=np.float64)
    spread[spread == 0] = 1
    scaled = np.ascontiguousarray((windows - centre) / spread)
    sketches = np.array([_sketch(window) for window in scaled])
    for start, times in zip(*np.unique(starts, return_counts=True), strict=True):
        window, neighbours = scaled[start], scaled[nearest(scaled, sketches, start)]
        sums, counts = laid_over(window, neighbours)
        for _ in range(times):
            shares = random.permutation(NEIGHBOUR_WEIGHTS[: len(neighbours)])
            matched = OWN_WEIGHT + np.tensordot(shares, counts, 1)
            average = (OWN_WEIGHT * window + np.tensordot(shares, sums, 1)) / matched
            yield centre + spread * _restored(average, np.array([window, *neighbours]), np.append(OWN_WEIGHT, shares))


def nearest(windows: Numbers, sketches: Numbers, start: int) -> Indices:
    alike = np.argsort(cdist(sketches[[start]], sketches)[0], kind="stable")
    candidates = alike[alike != start][:CANDIDATES]
    order = np.argsort(distances(windows[start], windows[candidates]))
    return np.asarray(candidates[order[: len(NEIGHBOUR_WEIGHTS)]])


def _sketch(window: Numbers) -> Numbers:
    power = np.abs(np.fft.rfft(window, axis=0, norm="forward")[1:]) ** 2
    bands = [np.sqrt(2 * band.sum(axis=0)) for band in np.array_split(power, BANDS)]
    return np.concatenate([window.mean(axis=0), *bands])


def _restored(average: Numbers, members: Numbers, weights: Numbers) -> Numbers:
    """Averaging calms a signal, and a learner would take the calm for a mark of the class."""
    level, swing = (np.average(of(members, axis=1), axis=0, weights=weights) for of in (np.mean, np.std))
    return np.asarray(level + (average - average.mean(axis=0)) * swing / np.maximum(average.std(axis=0), 1e-12))
