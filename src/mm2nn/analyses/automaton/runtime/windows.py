"""A visit to a state is cut into windows of the time since entry, and each signal is averaged over each."""

from dataclasses import dataclass

import numpy as np

from mm2nn.ir.columns import Indices, Numbers

FULL = 0.6  # share of a window; the mean over less is too noisy to judge alone


@dataclass(frozen=True, eq=False)
class VisitWindows:
    """The windows of many visits, as parallel arrays."""

    visit: Indices
    place: Indices  # in its visit, from 0
    last: Indices  # its last sample
    amounts: Numbers  # a row for each signal
    weights: Numbers

    @classmethod
    def of(
        cls, visit: Indices, elapsed: Numbers, width: Numbers, period: float, amounts: Numbers, weights: Numbers
    ) -> "VisitWindows":
        """All but the period run over the samples. Windows end between samples, so that jitter moves none across."""
        place = ((elapsed + period / 2) / width).astype(np.intp)
        starts = np.flatnonzero(np.diff(visit, prepend=-1) | np.diff(place, prepend=-1))
        sums = (np.add.reduceat(values, starts, axis=1) for values in (amounts, weights))
        return cls(visit[starts], place[starts], np.append(starts[1:], len(visit)) - 1, *sums)

    @property
    def means(self) -> Numbers:
        return np.divide(self.amounts, self.weights, out=np.full_like(self.amounts, np.nan), where=self.weights > 0)

    def offsets(self, expected: Numbers, trust: Numbers, visits: int) -> Numbers:
        """For each signal and visit: the sums of its amounts, of what was expected, and of the weights."""
        parts = np.array([self.amounts, expected * self.weights, self.weights]) * trust
        return np.array([[np.bincount(self.visit, row, visits) for row in part] for part in parts]).reshape(
            3, -1, visits
        )
