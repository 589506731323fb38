"""`balance dtw`: makes up windows of the rarer classes, as weighted DTW averages of a window and its neighbours."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from mm2nn.analyses.classify.learners import Windows
from mm2nn.analyses.classify.train.warping import align_windows, distances
from mm2nn.ir.columns import Array, Indices, Numbers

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
        window, neighbours = scaled[start], _nearest(scaled, sketches.reshape(len(scaled), -1), start)
        sums, counts = align_windows(window, scaled[neighbours])
        for _ in range(times):
            shares = random.permutation(NEIGHBOUR_WEIGHTS[: len(neighbours)])
            matched = OWN_WEIGHT + np.tensordot(shares, counts, 1)
            average = (OWN_WEIGHT * window + np.tensordot(shares, sums, 1)) / matched
            yield centre + spread * _restored(average, sketches[[start, *neighbours]], np.append(OWN_WEIGHT, shares))


def _nearest(windows: Numbers, sketches: Numbers, start: int) -> Indices:
    alike = np.argsort(cdist(sketches[[start]], sketches)[0], kind="stable")
    candidates = alike[alike != start][:CANDIDATES]
    order = np.argsort(distances(windows[start], windows[candidates]))
    return np.asarray(candidates[order[: len(NEIGHBOUR_WEIGHTS)]])


def _sketch(window: Numbers) -> Numbers:
    """Level and amplitudes × channels."""
    power = np.abs(np.fft.rfft(window, axis=0, norm="forward")[1:]) ** 2
    return np.array([window.mean(axis=0), *(np.sqrt(2 * band.sum(axis=0)) for band in np.array_split(power, BANDS))])


def _restored(average: Numbers, sketches: Numbers, weights: Numbers) -> Numbers:
    """Band by band: averaging calms high frequencies most, and a learner would take that for a mark of the class."""
    spectrum = np.fft.rfft(average, axis=0, norm="forward")
    gains = np.sqrt(np.average(sketches[:, 1:] ** 2, axis=0, weights=weights)) / np.maximum(_sketch(average)[1:], 1e-12)
    spectrum[0] = np.average(sketches[:, 0], axis=0, weights=weights)
    for band, gain in zip(np.array_split(spectrum[1:], BANDS), gains, strict=True):
        band *= gain
    return np.fft.irfft(spectrum, len(average), axis=0, norm="forward")


def oversample(windows: Windows, seed: int) -> Windows:
    """The windows, followed by synthetic ones of the rarer classes."""
    made, origins = made_up(windows.values, windows.classes, seed)
    every = windows.take(np.append(np.arange(len(windows)), origins))
    return replace(every, values=np.concatenate([windows.values, made]))
