"""A weighted mean of several learners, with the weights that do best on held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mm2nn.ir.columns import Numbers
from mm2nn.ir.estimators import Linear
from mm2nn.ir.program import Estimate
from mm2nn.learning.plan import Candidate, Trained
from mm2nn.learning.preparation import Preparation
from mm2nn.learning.rows import InnerFolds, Rows

RESAMPLES = 40
LEAST_WEIGHT = 0.04


@dataclass(frozen=True, eq=False)
class TrainedBlend(Trained):
    """The weighted mean of trained models."""

    parts: tuple[Trained, ...]

    @property
    def members(self) -> tuple[Trained, ...]:
        return self.parts


@dataclass(frozen=True, eq=False)
class BlendCandidate:
    """Candidates and their weights in a blend."""

    plans: tuple[Candidate, ...]
    weights: Numbers
    name: str = "blend"

    @property
    def held_out(self) -> Numbers:
        return np.asarray(np.tensordot(self.weights, [plan.held_out for plan in self.plans], 1))

    def train(self, rows: Rows, preparation: Preparation, random: np.random.Generator) -> Trained:
        used = np.flatnonzero(self.weights).tolist()
        parts = tuple(self.plans[place].train(rows, preparation, random) for place in used)
        if len(parts) == 1:
            return parts[0]
        means = [
            Estimate((f"blend.{k}",), Linear(self.weights[used], 0.0), estimates)
            for k, estimates in enumerate(zip(*(part.estimates for part in parts), strict=True))
        ]
        features = tuple(dict.fromkeys(feature for part in parts for feature in part.features))
        steps = (*(step for part in parts for step in part.steps), *means)
        return TrainedBlend(features, steps, tuple(mean.gives[0] for mean in means), parts)


def fit_blend(
    plans: Sequence[Candidate], trial: InnerFolds, random: np.random.Generator, shrinkage: float = 0
) -> BlendCandidate:
    """Weights are averaged over resamples of the groups, so that a narrow lead does not take all.

    `shrinkage` takes that share of each candidate's squared error as its own alone, which evens the weights out.
    """
    errors = np.stack([plan.held_out - trial.rows.targets[trial.held_out] for plan in plans], axis=-1)
    errors /= np.sqrt((errors**2).mean(axis=(0, 1))).min() or 1
    groups, group = np.unique(trial.rows.groups[trial.held_out], return_inverse=True)
    draws = (np.sqrt(random.exponential(size=len(groups)))[group, None, None] for _ in range(RESAMPLES))
    weights = np.mean([_best_shares((errors * draw).reshape(-1, len(plans)), shrinkage) for draw in draws], axis=0)
    weights[weights < LEAST_WEIGHT] = 0
    return BlendCandidate(tuple(plans), weights / weights.sum())


def _best_shares(errors: Numbers, shrinkage: float) -> Numbers:
    """A last row asks for a sum of 1; it scales the best shares, and does not bend them."""
    from scipy.optimize import nnls

    errors = errors / np.sqrt(len(errors))
    if shrinkage:
        errors = np.vstack([errors, np.diag(np.sqrt(shrinkage * (errors**2).sum(axis=0)))])
    weights = nnls(np.vstack([errors, np.ones(errors.shape[1])]), np.append(np.zeros(len(errors)), 1))[0]
    return np.asarray(weights / weights.sum())
