"""Detectors that model each sensor's course in each phase, and compare a batch's misfit with that of its peers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from mm2nn.analyses.batches.runtime.detectors import BatchFeatures
from mm2nn.ir.columns import Numbers
from mm2nn.signals.deviates import as_normal


@dataclass(frozen=True, eq=False)
class ResidualDetector(ABC):
    """Scores a batch by its largest residual statistic, standardised within its peer group."""

    centres: Numbers  # peer groups × (phases × sensors × measures)
    scales: Numbers
    freedom: Numbers

    WORDS: ClassVar[tuple[tuple[str, str], ...]]  # for each measure, when it is low and when high; none if no fault

    @abstractmethod
    def misfits(self, batches: BatchFeatures) -> Numbers:
        """Batches × phases × sensors × measures, with NaN where there is nothing to judge."""

    @classmethod
    def telling(cls, deviations: Numbers) -> Numbers:
        """With 0 for those on a side that is no fault."""
        lowest = [-np.inf if low else 0 for low, _ in cls.WORDS]
        return np.asarray(deviations.reshape(-1, len(lowest)).clip(min=lowest).reshape(deviations.shape))

    def deviations(self, batches: BatchFeatures) -> Numbers:
        misfits, groups = self.misfits(batches), batches.groups
        ratios = (misfits.reshape(len(groups), -1) - self.centres[groups]) / self.scales[groups]
        return self.telling(as_normal(ratios, self.freedom[groups])).reshape(misfits.shape)

    def scores(self, batches: BatchFeatures) -> Numbers:
        return np.asarray(np.abs(self.deviations(batches)).max(axis=(1, 2, 3)))
