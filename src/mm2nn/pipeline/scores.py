"""What a model predicted for rows that it never saw, and the figures that follow."""

import math
from dataclasses import dataclass, replace

import numpy as np

from mm2nn.ir.columns import Indices, Mask, Numbers
from mm2nn.learning.confusion import Confusion
from mm2nn.learning.inspection import UNSTATED, Inspection
from mm2nn.pipeline.schemes import Scheme

FEW, MUCH_OF_THE_SPREAD = 0.02, 0.5
FEWEST_OK = 20
SURPRISING, MOST_SURPRISES = 8.0, 0.05  # times the median error; of the rows


@dataclass(frozen=True, eq=False)
class Score:
    """Arrays run over the held-out rows that got a prediction. Values are shaped like `Rows.targets`."""

    scheme: Scheme
    rows: Indices
    fold: Indices
    measured: Numbers
    predicted: Numbers
    linear: Numbers  # what a linear fit on the same inputs predicted
    chosen: Indices  # the predicted level of a category, as its place
    is_ok: Mask  # the status
    declined: int
    inspection: Inspection = UNSTATED
    levels: tuple[str, ...] = ()

    @property
    def losses(self) -> Numbers:
        losses: Numbers = ((self.predicted - self.measured) ** 2).sum(axis=1)
        return losses

    @property
    def rmse(self) -> float:
        return float(np.sqrt(self.losses.mean()))

    @property
    def mae(self) -> float:
        return float(np.abs(self.predicted - self.measured).sum(axis=1).mean())

    @property
    def linear_rmse(self) -> float:
        return float(np.sqrt(((self.linear - self.measured) ** 2).sum(axis=1).mean()))

    @property
    def spread(self) -> float:
        """The error of always guessing the mean."""
        return float(np.sqrt(self.measured.var(axis=0).sum()))

    @property
    def r2(self) -> float:
        return 1 - (self.rmse / self.spread) ** 2 if self.spread else 0.0

    @property
    def is_category(self) -> bool:
        return bool(self.measured.shape[1] > 1)

    @property
    def confusion(self) -> Confusion:
        return Confusion.of(self.measured.argmax(axis=1), self.chosen, self.measured.shape[1])

    @property
    def is_bad(self) -> Mask:
        return np.asarray(self.inspection.is_bad(self.levels)[self.measured.argmax(axis=1)])

    @property
    def is_rejected(self) -> Mask:
        return self.inspection.is_bad(self.levels)[self.chosen]

    @property
    def skill(self) -> float:
        """0 for guessing and 1 for no error. What it saves on passing or rejecting all can count instead."""
        if self.inspection.has_costs:
            least = min(self.inspection.cost(self.is_bad, np.full(len(self.rows), choice)) for choice in (False, True))
            saved = 1 - self.inspection.cost(self.is_bad, self.is_rejected) / least if least else 0.0
            likeliest = replace(self, chosen=self.predicted.argmax(axis=1))
            return max(saved, likeliest.confusion.skill) if saved > 0 else saved
        return self.confusion.skill if self.is_category else self.r2

    @property
    def ordinary(self) -> "Score":
        """Without the few extreme rows that make up much of the spread, and so of R², if there are such rows."""
        deviations = ((self.measured - self.measured.mean(axis=0)) ** 2).sum(axis=1)
        ranked, few = np.argsort(-deviations, kind="stable"), math.ceil(FEW * len(deviations))
        weighty = deviations[ranked[:few]].sum() >= MUCH_OF_THE_SPREAD * deviations.sum()
        if self.is_category or len(deviations) < 20 or not weighty:
            return self
        return self.only(np.sort(ranked[few:]))

    @property
    def without_surprises(self) -> "Score":
        """Without the few rows whose errors are far beyond all others, as those of wrong readings are."""
        errors = np.sqrt(self.losses)
        limit = max(SURPRISING * np.median(errors), np.quantile(errors, 1 - MOST_SURPRISES, method="lower"))
        return self if self.is_category else self.only(errors <= limit)

    @property
    def where_ok(self) -> "Score":
        """The rows whose status was ok, if those are enough to judge by."""
        return self.only(self.is_ok) if self.is_ok.sum() >= max(FEWEST_OK, len(self.rows) / 3) else self

    def only(self, kept: Indices | Mask) -> "Score":
        arrays = {name: value[kept] for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return replace(self, **arrays)  # type: ignore[arg-type]
