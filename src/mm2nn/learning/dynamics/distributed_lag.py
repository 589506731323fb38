"""Networks with no hidden layer on the terms of a log: a few FOPDT terms, or a ridge over a bank of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, takewhile

import numpy as np

from mm2nn.data.splits import Split
from mm2nn.ir.columns import Indices, Numbers
from mm2nn.ir.stateful import Tap
from mm2nn.learning.dynamics.search import Dictionary, Whitening, least_squares

BANK = (
    *(
        Tap(delay, float(f"{delay / 4:.1g}") * (delay > 3))
        for delay in (0, 1, 2, 3, 5, 8, 12, 17, 25, 40, 60, 100, 160)
    ),
    *(Tap(0, constant) for constant in (3.0, 9.0, 27.0, 80.0, 240.0, 720.0)),
)
PENALTIES = np.logspace(-5, 2, 15)  # for each row
MEMORY_PRICES = (0.0, 0.5, 1.5)  # a term's prior variance falls with this power of its reach
MOST_TERMS, LEAST_GAIN = 14, 4.0
WORTH_A_TERM = 0.99


@dataclass(frozen=True, eq=False)
class LinearFits:
    """A linear model for each fold, and last the one for all rows."""

    weights: Numbers  # fits × columns
    estimates: Numbers  # fits × rows

    @classmethod
    def of(cls, weights: Sequence[Numbers], x: Numbers, y: Numbers, splits: Sequence[Split]) -> "LinearFits":
        used = np.flatnonzero(np.any(weights, axis=0))
        sums = np.array(weights)[:, used] @ x[used]
        intercepts = [(y[0] - own)[rows].mean() for own, rows in zip(sums, training_rows(splits, y), strict=True)]
        return cls(np.array(weights), sums + np.array(intercepts)[:, None])

    def out_of_fold(self, splits: Sequence[Split]) -> Numbers:
        """As 1 × rows."""
        found = np.empty((1, self.estimates.shape[1]))
        for estimates, split in zip(self.estimates, splits, strict=False):
            found[0, split.test] = estimates[split.test]
        return found


def training_rows(splits: Sequence[Split], y: Numbers) -> list[Indices]:
    """Those of each fold, and then all."""
    return [*(split.train for split in splits), np.arange(y.shape[1])]


def bank_of(main: Tap, dead_times: tuple[int, int], reach: int) -> list[Tap]:
    """Smooth terms at ever wider lags, which can add up to any response; and the main term with its neighbours."""
    low, high = dead_times
    spread = (Tap(low + tap.delay, tap.time_constant) for tap in BANK if tap.delay + tap.time_constant <= reach)
    near = (Tap(main.delay, float(f"{factor * main.time_constant:.2g}")) for factor in (0.4, 2.5))
    return sorted({main, *near, *(tap for tap in spread if tap.delay <= high)})


def fit_few_terms(dictionary: Dictionary, y: Numbers, splits: Sequence[Split], whitening: Whitening) -> LinearFits:
    """Each fold selects terms of its own, and the held-out rows decide how many."""
    paths = []
    for rows in training_rows(splits, y):
        steps = islice(dictionary.select(y, whitening, rows).path(dictionary.given), MOST_TERMS)
        paths.append([[], *(chosen for chosen, _ in takewhile(lambda step: step[1] > LEAST_GAIN, steps))])

    def of_size(size: int) -> LinearFits:
        weights = np.zeros((len(paths), len(dictionary.x)))
        for own, path, rows in zip(weights, paths, training_rows(splits, y), strict=True):
            if used := [*dictionary.given, *path[min(size, len(path) - 1)]]:
                own[used] = least_squares(whitening(dictionary.x[used].astype(float), rows), whitening(y, rows))[:, 0]
        return LinearFits.of(list(weights), dictionary.x, y, splits)

    fits = [of_size(size) for size in range(len(paths[-1]))]
    errors = [_error(y - one.out_of_fold(splits), whitening)[0] / WORTH_A_TERM**size for size, one in enumerate(fits)]
    return fits[int(np.argmin(errors))]


def fit_ridge(
    x: Numbers, owners: Indices, reaches: Numbers, y: Numbers, splits: Sequence[Split], whitening: Whitening
) -> LinearFits:
    """Ridge regression. The penalty, its rise with a term's reach, and whether to weigh the inputs by their relevance
    (one round of automatic relevance determination) are those that do best on the held-out rows."""
    scales = (x.std(axis=1) > 1e-12 * np.abs(x).max(axis=1)) / (x.std(axis=1) + 1e-300)
    scales /= whitening(x * scales[:, None]).std(axis=1).max() or 1.0
    moments = []
    for rows in training_rows(splits, y):
        white = whitening(x, rows) * scales[:, None]
        moments.append((white @ white.T / white.shape[1], white @ whitening(y, rows)[0] / white.shape[1]))

    def tuned(priors: Sequence[Numbers]) -> tuple[float, list[Numbers], Sequence[Numbers]]:
        paths = [_ridge_path(*own, prior) for own, prior in zip(moments, priors, strict=True)]
        residuals = np.empty((len(PENALTIES), x.shape[1]))
        for path, split in zip(paths, splits, strict=False):
            left = y - (path * scales) @ x
            residuals[:, split.test] = left[:, split.test] - left[:, split.train].mean(axis=1, keepdims=True)
        errors = _error(residuals, whitening)
        return float(errors.min()), [path[errors.argmin()] for path in paths], priors

    def relevance(weights: Numbers, products: Numbers) -> Numbers:
        effects = np.bincount(owners, weights * ((products * (owners == owners[:, None])) @ weights)).clip(0)
        return np.asarray(np.sqrt(effects / (effects.max() or 1))[owners])

    tried = [tuned([(1 + reaches / 4) ** (-price / 2)] * len(moments)) for price in MEMORY_PRICES]
    _, weights, priors = best = min(tried, key=lambda found: found[0])
    weighed = tuned([one * relevance(own, pair[0]) for one, own, pair in zip(priors, weights, moments, strict=True)])
    weights = min(best, weighed, key=lambda found: found[0])[1]
    return LinearFits.of([own * scales for own in weights], x, y, splits)


def _ridge_path(products: Numbers, matches: Numbers, prior: Numbers) -> Numbers:
    """The weights under each penalty, as penalties × columns."""
    powers, axes = np.linalg.eigh(products * np.outer(prior, prior))
    return np.asarray((axes.T @ (matches * prior) / (powers.clip(0) + PENALTIES[:, None])) @ axes.T * prior)


def _error(residuals: Numbers, whitening: Whitening) -> Numbers:
    return np.asarray(((whitening(residuals) if whitening.correlation else residuals) ** 2).mean(axis=1))
