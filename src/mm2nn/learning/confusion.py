"""Which levels were taken for which."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mm2nn.ir.columns import Indices, Numbers


@dataclass(frozen=True, eq=False)
class Confusion:
    """A confusion matrix, and the figures that follow from it."""

    counts: Indices  # a row for each true level, a column for each predicted one

    @classmethod
    def of(cls, measured: Indices, predicted: Indices, levels: int) -> "Confusion":
        return cls(np.bincount(measured * levels + predicted, minlength=levels**2).reshape(levels, levels))

    def scores(self) -> dict[str, Any]:
        """Its figures, under the names that a summary gives them."""
        return {
            **{name: getattr(self, name) for name in ("accuracy", "balanced_accuracy", "macro_f1")},
            **{name: getattr(self, name).tolist() for name in ("precision", "recall", "f1")},
            "confusion": self.counts.tolist(),
        }

    @property
    def support(self) -> Indices:
        return np.asarray(self.counts.sum(axis=1))

    @property
    def recall(self) -> Numbers:
        return np.asarray(self.counts.diagonal() / np.maximum(self.support, 1))

    @property
    def precision(self) -> Numbers:
        return np.asarray(self.counts.diagonal() / np.maximum(self.counts.sum(axis=0), 1))

    @property
    def f1(self) -> Numbers:
        return np.asarray(2 * self.counts.diagonal() / np.maximum(self.support + self.counts.sum(axis=0), 1))

    @property
    def accuracy(self) -> float:
        return float(self.counts.trace() / self.counts.sum())

    @property
    def balanced_accuracy(self) -> float:
        return float(self.recall[self.support > 0].mean())

    @property
    def macro_f1(self) -> float:
        return float(self.f1[self.support > 0].mean())

    @property
    def skill(self) -> float:
        """0 for guessing and 1 for no error: the lesser of Cohen's kappa, and balanced accuracy rescaled alike."""
        chance, by_level = (
            self.support @ self.counts.sum(axis=0) / self.counts.sum() ** 2,
            1 / np.count_nonzero(self.support),
        )
        if max(chance, by_level) == 1:
            return 0.0
        return float(min((self.accuracy - chance) / (1 - chance), (self.balanced_accuracy - by_level) / (1 - by_level)))
