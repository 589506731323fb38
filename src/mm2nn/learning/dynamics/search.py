"""Finds first-order-plus-dead-time (FOPDT) terms, by forward selection with exchanges."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TypeAlias

import numpy as np

from mm2nn.ir.columns import Array, Indices, Mask, Numbers
from mm2nn.ir.stateful import Tap
from mm2nn.learning.dynamics.course import Course

Term: TypeAlias = tuple[str, Tap]  # a signal, and how it is delayed and filtered

DELAYS = (0, 1, 2, 3, 4, 6, 8, 11, 15, 20, 27, 36, 48, 64, 90, 128, 180, 256, 360, 512, 720, 1000, 1400, 2000)
TIME_CONSTANTS = (0, 1.5, 4, 10, 25, 64, 160, 400, 1000, 2500)
FINER = (0, 0.35, 0.5, 0.63, 0.8, 0.9, 1, 1.12, 1.25, 1.6, 2)  # times a time constant
MOST_CORRELATION = 0.99
COLLINEAR = 1e-4  # of a term's variance, which those that are chosen leave


def coarse_taps(dead_times: tuple[int, int], reach: int) -> list[Tap]:
    """A grid that comes close to any FOPDT response within these dead times. Wide filters cover the long delays."""
    low, high = dead_times
    return [
        Tap(low + delay, float(constant))
        for delay in DELAYS
        for constant in TIME_CONSTANTS
        if delay <= min(high - low, reach) and constant <= reach and (delay <= 11 or constant >= delay / 10)
    ]


def finer_taps(tap: Tap, dead_times: tuple[int, int], reach: int, width: float) -> list[Tap]:
    """The neighbours of a tap, whose delays differ by up to `width` times its mean lag."""
    span = max(width * (tap.delay + tap.time_constant), 3)
    low, high = max(tap.delay - span, dead_times[0]), min(tap.delay + span, dead_times[1], dead_times[0] + reach)
    delays = {tap.delay, *np.linspace(low, high, 25).round().astype(int).tolist()}
    constants = {float(f"{min(factor * (tap.time_constant or 1), reach):.2g}") for factor in FINER}
    return sorted({tap, *(Tap(delay, constant) for delay in delays for constant in constants)})


@dataclass(frozen=True, eq=False)
class Whitening:
    """Takes the autocorrelation out of rows in time (Cochrane–Orcutt), so that a slow drift passes for no effect."""

    follows: Mask  # whether each row but the first continues the one before
    correlation: float = 0.0

    def of(self, residuals: Numbers) -> "Whitening":
        """The one that these residuals, as targets × rows, call for."""
        later, earlier = residuals[:, 1:][:, self.follows], residuals[:, :-1][:, self.follows]
        found = (later * earlier).sum() / ((earlier**2).sum() or 1)
        return Whitening(self.follows, float(np.clip(found, 0, MOST_CORRELATION)))

    def __call__(self, values: Numbers, rows: Indices | None = None) -> Numbers:
        """Of columns × rows, or of some of those rows. The result is centred."""
        rows = np.arange(values.shape[1]) if rows is None else rows
        paired = rows[1:][(np.diff(rows) == 1) & self.follows[rows[:-1]]]
        if not self.correlation or 2 * len(paired) < len(rows):
            white = values[:, rows]
        else:
            white = values[:, paired] - values.dtype.type(self.correlation) * values[:, paired - 1]
        white -= white.mean(axis=1, keepdims=True)
        return white


class Selection:
    """Orthogonal least squares on centred columns × rows. Each term has a `toll`, in units of the noise's variance."""

    def __init__(self, x: Numbers, y: Numbers, tolls: Numbers) -> None:
        self._rows, self._tolls, self._total = x.shape[1], tolls, float((y**2).sum()) or 1.0
        self._sizes, self._matches = np.einsum("ij,ij->i", x, x).astype(float), (x @ y.T.astype(x.dtype)).astype(float)
        self._products = cache(lambda term: (x @ x[term]).astype(float))

    def gains(self, chosen: Sequence[int]) -> Numbers:
        """For each further term, twice the log-likelihood that it would add, less its toll."""
        sizes, matches, left = self._sizes, self._matches, self._total
        if len(chosen):
            products = np.array([self._products(term) for term in chosen])
            powers, axes = np.linalg.eigh(products[:, chosen] / np.sqrt(np.outer(*[sizes[chosen] + 1e-300] * 2)))
            basis = (axes[:, powers > 1e-6] / np.sqrt(powers[powers > 1e-6])).T / np.sqrt(sizes[chosen] + 1e-300)
            along, fitted = basis @ products, basis @ matches[chosen]
            sizes, matches, left = sizes - (along**2).sum(axis=0), matches - along.T @ fitted, left - (fitted**2).sum()
        is_new, floor = sizes > COLLINEAR * self._sizes, 1e-5 * self._total
        explained = (matches**2).sum(axis=1) / np.where(is_new, sizes, np.inf)
        ratio = max(left, floor) / np.maximum(left - explained, floor)
        return np.where(is_new, self._rows * np.log(ratio) - self._tolls, -np.inf)

    def path(self, given: Sequence[int], owners: Indices | None = None) -> Iterator[tuple[list[int], float]]:
        """Ever more terms besides the `given` ones, with the gain of the last. No two have one of the `owners`."""

        def best(others: list[int]) -> tuple[int, float]:
            gains = self.gains([*given, *others])
            if owners is not None:
                gains[np.isin(owners, owners[others])] = -np.inf
            return int(gains.argmax()), float(gains.max())

        chosen: list[int] = []
        while len(chosen) + len(given) < self._rows / 4 and (found := best(chosen))[1] > -np.inf:
            chosen = [*chosen, found[0]]
            for _ in range(len(chosen) - 1):  # each earlier term may give way to a better one
                chosen = [*chosen[1:], best(chosen[1:])[0]]
            yield chosen, found[1]


@dataclass(frozen=True, eq=False)
class Dictionary:
    """Candidate terms as columns × rows, after the columns of the inputs that have no history."""

    terms: list[Term]
    x: Array  # in single precision

    @classmethod
    def of(cls, courses: Mapping[str, Course], taps: Mapping[str, Sequence[Tap]], static: Numbers) -> "Dictionary":
        terms = [(name, tap) for name, own in taps.items() for tap in own]
        x = np.empty((len(static) + len(terms), static.shape[1]), np.float32)
        x[: (start := len(static))] = static
        for name, own in taps.items():
            x[start : (start := start + len(own))] = courses[name].terms(own, np.float32)
        return cls(terms, x)

    @property
    def given(self) -> list[int]:
        return list(range(len(self.x) - len(self.terms)))

    def term(self, place: int) -> Term:
        return self.terms[place - len(self.x)]

    def select(self, y: Numbers, whitening: Whitening, rows: Indices | None = None) -> Selection:
        """A long memory must earn its place, since slow terms fit any drift by chance."""
        tolls = np.append(np.zeros(len(self.given)), [np.log1p(tap.reach) for _, tap in self.terms])
        return Selection(whitening(self.x, rows), whitening(y, rows), tolls)

    def residuals(self, y: Numbers, chosen: Sequence[int], whitening: Whitening) -> Numbers:
        """Of the generalised least-squares fit on these terms."""
        x = self.x[[*self.given, *chosen]].astype(float)
        left = y - least_squares(whitening(x), whitening(y)).T @ x
        return np.asarray(left - left.mean(axis=1, keepdims=True))


def least_squares(x: Numbers, y: Numbers) -> Numbers:
    """The weights for centred columns × rows, steadied by a trace of ridge."""
    products = x @ x.T
    return np.asarray(np.linalg.solve(products + np.diag(1e-7 * products.diagonal() + 1e-200), x @ y.T), float)
