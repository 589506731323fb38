"""Batches that fell far short: in the length of a phase, or in what a running total reached."""

from dataclasses import dataclass

import numpy as np

from mm2nn.analyses.batches.runtime.detectors import BatchFeatures
from mm2nn.analyses.batches.runtime.norms import Norms
from mm2nn.ir.columns import Indices, Numbers


@dataclass(frozen=True, eq=False)
class Totals:
    """They are judged by their logarithms: a tenth of the usual is far off, however much the usual scatters."""

    places: Indices  # among the features
    norms: Norms

    def shortfalls(self, values: Numbers, groups: Indices) -> Numbers:
        """Batches × totals, in standard deviations; 0 for one that is not short."""
        return np.maximum(-self.norms.deviations(logarithms(values[:, self.places]), groups), 0)

    def scores(self, batches: BatchFeatures) -> Numbers:
        return np.asarray(self.shortfalls(batches.values, batches.groups).max(axis=1, initial=0))


def logarithms(totals: Numbers) -> Numbers:
    """A total of 0 is unknown here, since the count of a phase or the band tells of it."""
    return np.log(np.where(totals > 0, totals, np.nan))
