"""Finds the operating modes of a log, and fits the normal behaviour in each."""

from collections.abc import Iterable, Sequence

import numpy as np

from mm2nn.analyses.anomalies.runtime.mode import FARTHEST, WANDERING, Mode, first_state, history, shifts, smooth
from mm2nn.analyses.anomalies.runtime.model import nearest_mode
from mm2nn.ir.columns import Mask, Numbers
from mm2nn.learning.clustering import separate_clusters
from mm2nn.signals.deviates import as_student

MOST_MODES, MOST_CLUSTERED, LEAST_SHARE, FEWEST_SAMPLES = 6, 3_000, 0.03, 50
FEWEST_MARKED = 20  # samples
LEAST_STAY = 10  # samples, on average. A signal that merely flickers between two values makes no modes.
HELD = 0.7  # a signal that changes in fewer of its samples holds its value
SHRINKAGE = 0.01  # of a correlation matrix towards the identity
INDEPENDENT = 0.5  # degrees of freedom for each independent sample; a short log understates its autocorrelation
BLOCKS, TREND = 20, 0.8  # von Neumann's ratio of so many means; it is near 2 if they are independent
TIE = 1e4  # samples' worth, for each one
BEYOND, SPIKE = 1.5, 6.0  # times the farthest reading so far; standard deviations
BOUND, TREND_BOUND, MOST_BOUND, RARE = 4.0, 16.0, 25.0, 0.001  # standard deviations; the last is a share
STRIDES, LEAST_STRIDE, MOST_STRIDE, USUAL = 180, 2, 40, 0.99  # in a log; samples; a share
STRIDES_IN_A_STRETCH = 6  # at least, since the first three show no shift
FROZEN, LEAST_FROZEN = 3, 10  # times the longest wait for a change; samples


def find_modes(values: Numbers, scale: Numbers, most: int, seed: int) -> Numbers:
    """Their centres: the most k-means clusters that lie clearly apart, are common, and last."""
    mean, step = values.mean(axis=0), len(values) // MOST_CLUSTERED + 1
    points, following = ((part[::step] - mean) / scale for part in (values[:-1], values[1:]))

    def are_modes(means: Numbers) -> bool:
        now, then = (((one[:, None] - means) ** 2).sum(axis=2).argmin(axis=1) for one in (points, following))
        sizes, leaving = np.bincount(now, minlength=len(means)), np.bincount(now, now != then, len(means))
        is_common = sizes >= max(LEAST_SHARE * len(points), FEWEST_SAMPLES / step)
        return bool((is_common & (LEAST_STAY * leaving <= sizes)).all())

    return np.asarray(mean + scale * separate_clusters(points, most, seed, are_modes))


def with_marked_modes(centres: Numbers, episodes: Iterable[Numbers], values: Numbers, scale: Numbers) -> Numbers:
    """An episode that was marked as normal is a mode however rare it is, if it lies apart from all other samples."""
    for episode in episodes:
        far = (((episode - centres[nearest_mode(episode, centres, scale)]) / scale) ** 2).sum(axis=1)
        trial = np.vstack([centres, episode[far >= np.quantile(far, 0.9) / 4].mean(axis=0)])  # less its dying away
        own, every = (np.sum(nearest_mode(one, trial, scale) == len(centres)) for one in (episode, values))
        if own >= FEWEST_MARKED and every <= 3 * own:
            centres = trial
    return centres


def fit_mode(stretches: Sequence[Numbers], noise: Numbers, jumps: Numbers) -> Mode:
    """From unbroken stretches of samples. `noise` is each signal's rounding error, below which no spread may fall.

    `jumps` are its usual moves into this mode. A set point may move as far within the mode, and has not shifted oddly.
    """
    values = np.vstack(stretches)
    centre, scale, signals = values.mean(axis=0), np.maximum(values.std(axis=0), noise), values.shape[1]
    runs, floor = [(stretch - centre) / scale for stretch in stretches], noise / scale
    past = np.vstack([history(run, first_state(run[0]))[1:] for run in runs])
    present = np.vstack([run[1:] for run in runs])
    changed = present != past[:, :signals]
    is_held = changed.sum(axis=0) < HELD * len(present)

    relations = _relations((values - centre) / scale, floor)
    level = np.vstack(levels := [smooth(run, "level", 0 * centre) for run in runs])
    lengths = [len(run) for run in runs]
    usual_length = int(np.median(np.repeat(lengths, lengths)))
    stride = max(min(len(values) // STRIDES, usual_length // STRIDES_IN_A_STRETCH, MOST_STRIDE), LEAST_STRIDE)
    shift = np.vstack([shifts(one, first_state(one[0]), stride)[0] for one in levels])
    shows_shifts = usual_length >= STRIDES_IN_A_STRETCH * stride
    both = level, level @ relations
    freedom = np.array(list(map(_freedom, both)))
    weights = _autoregression(past, present, np.where(is_held, changed, True), freedom[0] <= WANDERING)
    innovations = (present - past @ weights) * (changed | ~is_held)
    spike = as_student(np.array(SPIKE), freedom[0]).clip(max=FARTHEST)
    farthest = np.maximum(BEYOND * np.abs(values - centre).max(axis=0) / scale, spike)
    waits = [np.diff(np.flatnonzero(np.r_[True, column, True])).max() for column in changed.T]
    return Mode(
        centre,
        scale,
        weights,
        is_held,
        _whitening(innovations, floor),
        relations,
        np.maximum([np.sqrt((one**2).mean(axis=0)) for one in both], floor),
        freedom,
        stride,
        _shifting(shift, floor, np.maximum(floor * 12**0.5, is_held * jumps / scale)) * shows_shifts,
        np.where(changed.any(axis=0), np.maximum(FROZEN * np.array(waits), LEAST_FROZEN), np.inf),
        farthest,
        _bounds(level),
        np.quantile(values, [0.025, 0.975], axis=0),
    )


def _bounds(level: Numbers) -> Numbers:
    """Beyond all that was seen, with room for the range to grow as it did while the log doubles three times more.

    From half a log to the whole, the range of a signal that comes back stays as it is. That of a random walk grows by
    √2, and that of a trend by 2 (Hurst, 1951).
    """
    means = _block_means(level, 2 * BLOCKS)
    half = np.mean([np.ptp(means[len(means) * at // 4 :][: len(means) // 2], axis=0) for at in range(3)], axis=0)
    growth = (np.ptp(means, axis=0) / (half + 1e-300)).clip(1, 2)
    seen = np.quantile(np.abs(level), 1 - RARE, axis=0)
    return np.asarray(np.clip(BEYOND * seen, np.minimum(BOUND * growth**3, TREND_BOUND), MOST_BOUND))


def _shifting(shift: Numbers, floor: Numbers, least: Numbers) -> Numbers:
    """Quantiles scale it, so that one signal's spikes blunt neither its own check nor those of the others."""
    usual = np.quantile(np.abs(shift), USUAL, axis=0)
    relations = _relations(shift.clip(-usual, usual), floor)
    return np.asarray(relations / np.maximum(np.quantile(np.abs(shift @ relations), USUAL, axis=0), least))


def _relations(values: Numbers, floor: Numbers) -> Numbers:
    """From the columns to what the others do not explain of each."""
    whitening = _whitening(values, floor)
    precision = whitening @ whitening.T
    return np.asarray(precision / precision.diagonal())


def _block_means(values: Numbers, blocks: int) -> Numbers:
    return np.array([block.mean(axis=0) for block in np.array_split(values, min(blocks, len(values)))])


def _autoregression(past: Numbers, present: Numbers, counts: Mask, wanders: Mask) -> Numbers:
    """A ridge regression for each signal, on the samples that count for it. Its own past is hardly penalised.

    For one that wanders the weights are tied, so that no lasting shift in any such signal changes its errors.
    """
    signals, gram = present.shape[1], past.T @ past
    weights = np.empty((past.shape[1], signals))
    shifts = np.vstack([np.eye(signals), np.eye(signals), np.zeros(signals)]) * wanders
    ties = shifts @ shifts.T
    for place, rows in enumerate(counts.T):
        penalty = np.append(np.where(np.arange(2 * signals) % signals == place, 1.0, signals), 1e-6)
        own, tie = past if rows.all() else past[rows], TIE * len(past) * wanders[place]
        weights[:, place] = np.linalg.solve(
            (gram if rows.all() else own.T @ own) + np.diag(penalty) + tie * ties,
            own.T @ present[rows, place] + tie * shifts[:, place],
        )
    return weights


def _whitening(values: Numbers, floor: Numbers) -> Numbers:
    spread = np.maximum(np.sqrt((values**2).sum(axis=0) / max(len(values), 1)), floor)
    correlations = (values / spread).T @ (values / spread) / max(len(values), 1)
    np.fill_diagonal(correlations, 1 + SHRINKAGE)
    powers, axes = np.linalg.eigh(correlations)
    return np.asarray((axes / np.sqrt(powers)) @ axes.T / spread[:, None])


def _freedom(values: Numbers) -> Numbers:
    """Of each column's spread. A trend leaves it few degrees, however small it is so far beside the noise."""
    means = _block_means(values, BLOCKS)
    trends = (np.diff(means, axis=0) ** 2).sum(axis=0) < TREND * (len(means) - 1) * means.var(axis=0)
    return np.asarray(np.minimum(INDEPENDENT * _independent_samples(values), np.where(trends, WANDERING, np.inf)))


def _independent_samples(values: Numbers) -> Numbers:
    """The effective sample size of each column, from its autocorrelation up to where that dies away."""
    spectrum = np.fft.rfft(values - values.mean(axis=0), 2 * len(values), axis=0)
    covariances = np.fft.irfft(np.abs(spectrum) ** 2, axis=0)[: len(values) // 2 + 1]
    correlations = covariances / (covariances[0] + 1e-300)
    return np.asarray(len(values) / (2 * (correlations * np.cumprod(correlations > 0.05, 0)).sum(axis=0) - 1).clip(1))
