"""What every family of learners has in common, and the simplest of them: the mean."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from mm2nn.ir.columns import Numbers
from mm2nn.ir.estimators import Linear
from mm2nn.ir.program import Estimate, Step
from mm2nn.learning.preparation import Feature, Preparation
from mm2nn.learning.rows import Rows


@dataclass(frozen=True, eq=False)
class Trained:
    """What every learner returns: program steps from its features to its estimates."""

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


class Candidate(Protocol):
    """A learner with its settings chosen."""

    @property
    def name(self) -> str: ...

    @property
    def held_out(self) -> Numbers:
        """What these settings predicted for the held-out rows of the trial that chose them."""

    def train(self, rows: Rows, preparation: Preparation, random: np.random.Generator) -> Trained: ...


def train_mean(rows: Rows) -> Trained:
    """The model with no inputs."""
    means = rows.targets.mean(axis=0).tolist()
    steps = tuple(Estimate((f"mean.{place}",), Linear(np.zeros(0), mean), ()) for place, mean in enumerate(means))
    return Trained((), steps, tuple(step.gives[0] for step in steps))
