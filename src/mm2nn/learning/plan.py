"""What every family of learners has in common."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from mm2nn.core.columns import Numbers
from mm2nn.core.program import Step
from mm2nn.learning.preparation import Feature, Preparation
from mm2nn.learning.rows import Rows


@dataclass(frozen=True, eq=False)
class Trained:
    features: tuple[Feature, ...]
    steps: tuple[Step, ...]  # from the features to the estimates
    estimates: tuple[str, ...]  # the metric in its unit, or a probability for each level

    @property
    def members(self) -> tuple["Trained", ...]:
        """The models that it is made of."""
        return (self,)

    @property
    def pooled(self) -> Mapping[str, tuple[str, ...]]:
        """By input, the levels that it does not tell apart."""
        return {}


class Plan(Protocol):
    """A learner with its settings chosen."""

    @property
    def name(self) -> str: ...

    @property
    def held_out(self) -> Numbers:
        """What these settings predicted for the held-out rows of the trial that chose them."""

    def train(self, rows: Rows, preparation: Preparation, random: np.random.Generator) -> Trained: ...
